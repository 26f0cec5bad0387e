"""Shortens the trace of a deep model. Its layers are mostly alike, and the first of a run makes all the calls that the
others would."""

import functools
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from torch.utils import _pytree as pytree

_SETTINGS = (bool, int, float, str, type(None))
_PLACES = ("idx", "index", "_id")  # how the names of the attributes end that only number a layer


def _outline(value: object) -> object:
    if isinstance(value, Tensor):
        return value.shape, value.stride(), value.dtype, value.requires_grad
    if isinstance(value, tuple | list):
        return [_outline(each) for each in value]
    if isinstance(value, dict):  # Those with numbers for keys hold hooks.
        return {
            name: _outline(each) for name, each in value.items() if isinstance(name, str) and not name.endswith(_PLACES)
        }
    return value if isinstance(value, _SETTINGS) else type(value)


def _kind(layer: nn.Module) -> object:
    return [(type(module), _outline(vars(module))) for module in layer.modules()]


class _Run:
    """The layers of one list, and what the last of them to run was given and gave."""

    def __init__(self) -> None:
        self.given: object = None
        self.results: Any = None

    def forward(self, kind: object, own_forward: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        given = kind, _outline((args, kwargs))
        if given != self.given:
            self.given, self.results = given, own_forward(*args, **kwargs)
            return self.results
        return pytree.tree_map_only(Tensor, Tensor.clone, self.results)  # which the model may change in place


def skip_twins(model: nn.Module) -> None:
    """From now on, a layer that is like the one before it, and gets like inputs, gives that one's results."""
    lists = [each for each in model.modules() if isinstance(each, nn.ModuleList | nn.Sequential)]
    for run, layers in [(_Run(), [(layer, _kind(layer)) for layer in each.children()]) for each in lists]:
        for layer, kind in layers:
            layer.forward = functools.partial(run.forward, kind, layer.forward)

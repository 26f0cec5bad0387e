"""Compiling a model's kernels ahead. A copy of it runs on fake tensors, which have shapes and no data."""

import concurrent.futures
import contextlib
import copy
import itertools
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from .. import _devices
from .._errors import ArgumentError
from .._operations import Preparation
from . import _dispatch
from ._route import REFUSALS
from ._twins import skip_twins

# A kernel is chosen for real tensors, if empty ones. Large calls take turns, so that those on all cores fit in memory.
_SMALL_CALL_BYTES = 64 << 20


class _Outline(NamedTuple):
    """All of a tensor that the choice of a kernel depends on."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    dtype: torch.dtype
    device: torch.device

    @classmethod
    def of(cls, x: Tensor) -> "_Outline":
        return cls(tuple(x.shape), x.stride(), int(x.storage_offset()) % 256, x.dtype, x.device)

    def elements(self) -> int:
        return self.offset + 1 + sum(max(n - 1, 0) * step for n, step in zip(self.shape, self.strides, strict=True))

    def make(self) -> Tensor:
        storage = torch.empty(self.elements(), dtype=self.dtype, device=self.device)
        return storage.as_strided(self.shape, self.strides, self.offset)


class _Call(NamedTuple):
    overload: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def outlines(self) -> list[_Outline]:
        return [each for each in (*self.args, *self.kwargs.values()) if isinstance(each, _Outline)]

    def device(self) -> torch.device:
        return self.outlines()[0].device

    def input_bytes(self) -> int:
        return sum(each.elements() * each.dtype.itemsize for each in self.outlines())


def _most_bytes_at_once(device: torch.device, cores: int) -> int:
    share = torch.cuda.mem_get_info(device)[0] // (2 * cores) if device.type == "cuda" else 0  # half is for results
    return max(share, _SMALL_CALL_BYTES)


def _each(kind: type, function: Callable[[Any], Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    def apply(value: Any) -> Any:
        return function(value) if isinstance(value, kind) else value

    return tuple(map(apply, args)), {name: apply(value) for name, value in kwargs.items()}


class _Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: dict[str, _Call] = {}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        overload = func.name().removeprefix("aten::")
        if overload in _dispatch.HANDLERS:
            call = _Call(overload, *_each(Tensor, _Outline.of, args, kwargs or {}))
            self.calls[repr(call)] = call
        elif func.namespace == "aten" and func.has_kernel_for_dispatch_key("CompositeImplicitAutograd"):
            # Under inference_mode, linear and its like arrive whole.
            with self:
                return func.decompose(*args, **(kwargs or {}))
        return func(*args, **(kwargs or {}))


def _trace(model: nn.Module, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> list[_Call]:
    fakes, recorder = FakeTensorMode(allow_non_fake_inputs=True), _Recorder()

    def fake(x: Tensor) -> Tensor:
        """A leaf, since the backward pass cannot go on into what computed a real tensor."""
        return fakes.from_tensor(x if x.is_leaf else x.detach().requires_grad_())

    # weight_norm and pruning leave a computed weight as a plain attribute, which deepcopy would refuse.
    attributes = [each for module in model.modules() for each in vars(module).values() if isinstance(each, Tensor)]
    computed = [each for each in attributes if not each.is_leaf]
    state = {id(each): fake(each) for each in itertools.chain(model.parameters(), model.buffers(), computed)}
    double = copy.deepcopy(model, dict(state))  # so that whatever a pass caches, the model itself has no fake tensor
    skip_twins(double)
    inputs, keywords = pytree.tree_map_only(Tensor, fake, (inputs, keywords))
    with fakes, recorder:
        results = [
            x for x in pytree.tree_leaves(double(*inputs, **keywords)) if isinstance(x, Tensor) and x.requires_grad
        ]
        if results:
            torch.autograd.backward(results, [torch.ones_like(x) for x in results])
    return list(recorder.calls.values())


def _compile(call: _Call) -> int:
    key = call.device().type.upper()
    if key != "CUDA" and not (key == "CPU" and _devices.has_simulator()):
        return 0
    args, kwargs = _each(_Outline, _Outline.make, call.args, call.kwargs)
    preparation = Preparation(None)
    with contextlib.suppress(*REFUSALS):
        _dispatch.HANDLERS[call.overload](_dispatch.route_for(key)._replace(stream=preparation), *args, **kwargs)
    return int(preparation.kernels > 0)


def prepare(model: nn.Module, /, *inputs: Any, **keywords: Any) -> int:
    """Compiles, on all cores, the kernels that model(*inputs, **keywords) would use, and those of its backward pass if
    gradients are enabled. Returns the number of distinct calls that Dirk would take. The model does not run."""
    _dispatch.check_version()
    if any(map(nn.parameter.is_lazy, itertools.chain(model.parameters(), model.buffers()))):
        raise ArgumentError("the model has lazy modules whose shapes are not known yet; run it once before prepare")
    cores = len(os.sched_getaffinity(0))
    traced = _trace(model, inputs, keywords)
    limits = {device: _most_bytes_at_once(device, cores) for device in {call.device() for call in traced}}
    calls = [(call, call.input_bytes() <= limits[call.device()]) for call in traced]
    with concurrent.futures.ThreadPoolExecutor(cores) as pool:
        small = pool.map(_compile, [call for call, is_small in calls if is_small])
        return sum(_compile(call) for call, is_small in calls if not is_small) + sum(small)

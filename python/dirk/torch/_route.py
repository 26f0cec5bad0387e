"""What the dispatcher and the handlers of PyTorch's operators say to each other."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from .._errors import ArgumentError, UnsupportedError
from .._operations import Maker


class Route(NamedTuple):
    is_cuda: bool
    follows_rule: bool  # otherwise Dirk takes all that it can
    is_batch_invariant: bool = False
    stream: Any = None  # or a Preparation


class Pass(Exception):
    """PyTorch's own kernel should have the call, for this reason. Nothing that the caller can see has changed."""


REFUSALS = (Pass, ArgumentError, UnsupportedError)  # each leaves the call to PyTorch

# It takes the operator's arguments.
Plan = Callable[..., Any]


@dataclasses.dataclass(frozen=True)
class Planner:
    """Handles an operator in two steps, since programs repeat their calls and the host's time is dear.

    `plan` takes a Route and the operator's arguments. It makes every check, and returns a Plan or raises Pass. The
    answer is kept for all calls that differ only in their tensors' addresses and contents, so it holds no tensor."""

    plan: Callable[..., Plan]
    switches: tuple[Callable[[], object], ...] = ()  # each gives a setting of PyTorch's that the answer depends on
    precision: str | None = None  # "matmul" or "conv", whose switch for TF32 it also depends on in float32

    def switches_for(self, is_float32: bool) -> tuple[Callable[[], object], ...]:
        """The switch for TF32 is slow to read, so other types leave it out."""
        if not (is_float32 and self.precision):
            return self.switches
        return *self.switches, functools.partial(torch._C._get_fp32_precision_getter, "cuda", self.precision)

    def __call__(self, route: Route, /, *args: Any, **kwargs: Any) -> Any:
        return self.plan(route, *args, **kwargs)(*args, **kwargs)


def maker_of(
    shape: Sequence[int],
    dtype: torch.dtype,
    device: torch.device,
    layout: torch.memory_format | tuple[int, ...] = torch.contiguous_format,
) -> Maker:
    """For a Plan. Inductor's allocator goes round the dispatcher, which saves a quarter of a small product's time."""
    strides = layout if isinstance(layout, tuple) else torch.empty(shape, device="meta", memory_format=layout).stride()
    if device.type == "cuda" and device.index == torch.cuda.current_device():
        return Maker(torch._C._dynamo.guards._empty_strided_cuda, tuple(shape), strides, dtype)
    return Maker(torch.empty_strided, shape, strides, dtype=dtype, device=device)

"""What the dispatcher and the handlers of PyTorch's operators say to each other."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from .._errors import ArgumentError, UnsupportedError
from .._operations import Maker

REDUCTION_SWITCHES = {
    torch.float16: torch._C._get_cublas_allow_fp16_reduced_precision_reduction,
    torch.bfloat16: torch._C._get_cublas_allow_bf16_reduced_precision_reduction,
}


class Route(NamedTuple):
    is_cuda: bool
    follows_rule: bool  # otherwise Dirk takes all that it can
    is_batch_invariant: bool = False
    stream: Any = None  # or a Preparation


class Pass(Exception):
    """PyTorch's own kernel should have the call, for this reason. Nothing that the caller can see has changed."""


REFUSALS = (Pass, ArgumentError, UnsupportedError)  # each leaves the call to PyTorch

# It takes the operator's arguments. Only the first call of a kind runs it. Later ones get new results like that one's,
# and the same launches. So it may make results and call Dirk's operations, and must do nothing else but take views.
# One that gives an operation a copy of a tensor is noticed, and runs every time.
Plan = Callable[..., Any]


@dataclasses.dataclass(frozen=True)
class Finished:
    """A Plan that also has work for PyTorch's operators."""

    plan: Plan
    finish: Callable[[Any, tuple[Any, ...]], Any]  # takes the plan's result and the positional arguments

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.finish(self.plan(*args, **kwargs), args)


def then(plan: Plan, finish: Callable[[Any, tuple[Any, ...]], Any]) -> Plan:
    if not isinstance(plan, Finished):
        return Finished(plan, finish)
    return Finished(plan.plan, lambda result, args: finish(plan.finish(result, args), args))


Switch = Callable[[], object]  # gives a setting of PyTorch's


@dataclasses.dataclass(frozen=True)
class Planner:
    """Handles an operator in two steps, since programs repeat their calls and the host's time is dear.

    `plan` takes a Route and the operator's arguments. It makes every check, and returns a Plan or raises Pass. The
    answer is kept for all calls that differ only in their tensors' addresses and contents, so it holds no tensor."""

    plan: Callable[..., Plan]
    switches: tuple[Switch, ...] = ()  # that the answer depends on
    precision: str | None = None  # "matmul" or "conv", whose switches for the operands' type it also depends on

    def switches_for(self, dtype: torch.dtype) -> tuple[Switch, ...]:
        if dtype == torch.float32 and self.precision:
            return *self.switches, functools.partial(torch._C._get_fp32_precision_getter, "cuda", self.precision)
        if dtype in REDUCTION_SWITCHES and self.precision == "matmul":
            return *self.switches, REDUCTION_SWITCHES[dtype]
        return self.switches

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


def maker_like(x: torch.Tensor, workspace_bytes: int) -> Maker:
    """For a replay: of a result like x, or else of a workspace on x's device."""
    if workspace_bytes:
        return maker_of((workspace_bytes,), torch.uint8, x.device, (1,))
    return maker_of(x.shape, x.dtype, x.device, x.stride())

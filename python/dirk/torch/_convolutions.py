"""PyTorch's convolution and its backward, by Dirk's."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _native
from . import _rule
from ._operators import math_of
from ._route import Pass, Plan, Planner, Route, maker_of, then

_conv = _native.operations["conv"]
_FORWARD, _DATA_GRADIENT, _WEIGHT_GRADIENT = range(3)
_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_INVALID = "PyTorch has an error for these arguments"


class _Layer(NamedTuple):
    axes: tuple[tuple[int, int, int, int], ...]  # each one's padding before and after, stride and dilation
    groups: int
    y_shape: tuple[int, ...]
    layout: torch.memory_format


def _study(route: Route, x: Tensor, w: Tensor, bias: Tensor | None, *geometry: Any) -> _Layer:
    stride, padding, dilation, is_transposed, output_padding, groups = geometry
    if x.dtype not in _FLOATS or w.dtype != x.dtype or (bias is not None and bias.dtype != x.dtype):
        raise Pass("Dirk lacks the types")
    if not x.numel() or not w.numel():
        raise Pass("the convolution is empty")
    rank = x.dim() - 2
    try:  # PyTorch's choice of a backend checks the shapes, and decides the layout of the results.
        backend = torch._C._select_conv_backend(x, w, bias, *geometry)
    except RuntimeError:
        raise Pass(_INVALID) from None
    layout = torch._C._conv_determine_backend_memory_format(x, w, backend)
    if route.follows_rule:
        reason = _rule.against_gpu(x.get_device()) or _rule.against_convolution(x.dtype)
        if reason:
            raise Pass(reason)
    if rank == 1 and w.stride(1) == 1 and not w.is_contiguous():
        raise Pass("a 1-D weight with its channels last leaves the result's layout to PyTorch")
    stride, padding, dilation, output_padding = (
        list(steps) * (rank if len(steps) == 1 else 1) for steps in (stride, padding, dilation, output_padding)
    )
    y_shape = [x.shape[0], w.shape[1] * groups if is_transposed else w.shape[0]]
    for i, (extent, taps) in enumerate(zip(x.shape[2:], w.shape[2:], strict=True)):
        reach = (taps - 1) * dilation[i] + 1 - 2 * padding[i]
        if is_transposed and output_padding[i] >= stride[i]:
            raise Pass("Dirk lacks an output padding that is as large as the stride")
        y_shape.append(
            (extent - 1) * stride[i] + reach + output_padding[i] if is_transposed else (extent - reach) // stride[i] + 1
        )
    if min(y_shape) < 1:
        raise Pass(_INVALID)
    return _Layer(tuple(zip(padding, padding, stride, dilation, strict=True)), groups, tuple(y_shape), layout)


def _readable(x: Tensor, layer: _Layer) -> Tensor:
    """An implicit GEMM takes each operand in either layout, and copies faster than PyTorch where it must."""
    if layer.groups == 1 and (x.is_contiguous() or x.movedim(1, -1).is_contiguous()):
        return x
    return x.contiguous(memory_format=layer.layout)


def _convolver(route: Route, layer: _Layer, kind: int, x: Tensor, shape: Sequence[int]) -> Callable[..., Tensor]:
    stream, axes, groups, shape = route.stream, layer.axes, layer.groups, tuple(shape)
    out, math = maker_of(shape, x.dtype, x.device, layer.layout), math_of(x, is_conv=True)

    def convolve(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
        result: Tensor = _conv(stream, kind, a, b, shape, axes, groups, bias, None, out, None, 1.0, None, None, math)
        return result

    return convolve


def _plan_forward(route: Route, x: Tensor, w: Tensor, bias: Tensor | None, *geometry: Any) -> Plan:
    if torch._C._is_tracing():  # It records what this operator calls, and would see only an empty result being made.
        raise Pass("torch.jit.trace is recording")
    layer, is_transposed = _study(route, x, w, bias, *geometry), geometry[3]
    convolve = _convolver(route, layer, _DATA_GRADIENT if is_transposed else _FORWARD, x, layer.y_shape)

    def forward(x: Tensor, w: Tensor, bias: Tensor | None, *geometry: Any) -> Tensor:
        return convolve(_readable(x, layer), _readable(w, layer), None if bias is None else bias.contiguous())

    return forward


def _plan_backward(route: Route, dy: Tensor, x: Tensor, w: Tensor, bias_sizes: object, *rest: Any) -> Plan:
    *geometry, (wants_dx, wants_dw, wants_bias) = rest
    layer, is_transposed = _study(route, x, w, None, *geometry), geometry[3]
    if dy.shape != layer.y_shape or dy.dtype != x.dtype:
        raise Pass(_INVALID)
    data_gradient = _convolver(route, layer, _FORWARD if is_transposed else _DATA_GRADIENT, x, x.shape)
    weight_gradient = _convolver(route, layer, _WEIGHT_GRADIENT, x, w.shape)
    all_but_channels = 0, *range(2, dy.dim())

    def backward(dy: Tensor, x: Tensor, w: Tensor, *rest: Any) -> tuple[Tensor | None, ...]:
        dy, dx, dw = _readable(dy, layer), None, None
        if wants_dx:
            dx = data_gradient(dy, _readable(w, layer))
        if wants_dw:
            x = _readable(x, layer)
            dw = weight_gradient(x, dy) if is_transposed else weight_gradient(dy, x)
        return dx, dw, None

    def add_bias_gradient(results: tuple[Tensor | None, ...], args: tuple[Any, ...]) -> tuple[Tensor | None, ...]:
        return *results[:2], args[0].sum(all_but_channels, dtype=args[0].dtype)

    return then(backward, add_bias_gradient) if wants_bias else backward


_SWITCHES = torch._C._get_cudnn_enabled, torch._C._get_mkldnn_enabled
HANDLERS: dict[str, Planner] = {
    "convolution": Planner(_plan_forward, (*_SWITCHES, torch._C._is_tracing), "conv"),
    "convolution_backward": Planner(_plan_backward, _SWITCHES, "conv"),
}

"""The operators torch.ops.dirk.*. Each gradient is made of them again, so it can be compiled and differentiated too."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._operations import conv as convolutions
from .._operations.gemm import gemm

Gradients = tuple[Tensor | None, ...]
_library = torch.library.Library("dirk", "DEF")
register_fake = functools.partial(torch.library.register_fake, lib=_library)
register_autograd = functools.partial(torch.library.register_autograd, lib=_library)


def define(schema: str, function: Callable[..., Any]) -> Any:
    """torch.library.custom_op would cost more for each call, and seconds to import the compiler at the first."""
    name = _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    _library.impl(name, function, "CompositeExplicitAutograd")
    return getattr(torch.ops.dirk, name).default


def _operator(function: Callable[..., Tensor]) -> Any:
    return define(function.__name__ + torch.library.infer_schema(function, mutates_args=()), function)


def math_of(x: Tensor, is_conv: bool = False) -> str | None:
    """Follows PyTorch's own switches for TF32."""
    if x.dtype != torch.float32 or not x.is_cuda:
        return None
    backend: Any = torch.backends.cudnn if is_conv else torch.backends.cuda.matmul
    precision = getattr(getattr(backend, "conv", backend) if is_conv else backend, "fp32_precision", None)
    return "tf32" if (backend.allow_tf32 if precision is None else precision == "tf32") else None


def as_matrices(x: Tensor) -> Tensor:
    """Copies only what is neither row- nor column-major, or has a batch that may not merge."""
    (rows, columns), (down, across) = x.shape[-2:], x.stride()[-2:]
    is_strided = (across == 1 and down >= columns) or (down == 1 and across >= rows)
    return x.resolve_neg() if is_strided and x.dim() <= 4 else x.resolve_neg().contiguous()


def _refuse_activation(activation: str) -> None:
    if activation != "identity":
        raise NotImplementedError("a fused activation has no gradient; the functions of dirk.torch apply it apart")


@_operator
def matmul(a: Tensor, b: Tensor) -> Tensor:
    if max(a.dim(), b.dim()) > 4:
        batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        a, b = a.expand(*batch, -1, -1), b.expand(*batch, -1, -1)
    return gemm(as_matrices(a), as_matrices(b), math=math_of(a))


@register_fake(matmul)
def _(a: Tensor, b: Tensor) -> Tensor:
    torch._check(a.shape[-1] == b.shape[-2], lambda: f"cannot multiply {tuple(a.shape)} by {tuple(b.shape)}")
    return a.new_empty((*torch.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]))


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    """Each operand's gradient needs the other operand, and only the shape of its own."""
    (a, b), (a_needs, b_needs) = inputs[:2], ctx.needs_input_grad[:2]
    ctx.save_for_backward(a if b_needs else None, b if a_needs else None)
    ctx.shapes = a.shape, b.shape
    ctx.others = [each if not isinstance(each, Tensor) else None for each in inputs[2:]]


def _matmul_backward(ctx: Any, dy: Tensor) -> Gradients:
    (a, b), needs = ctx.saved_tensors, ctx.needs_input_grad
    return (
        matmul(dy, b.mH).sum_to_size(ctx.shapes[0]) if needs[0] else None,
        matmul(a.mH, dy).sum_to_size(ctx.shapes[1]) if needs[1] else None,
    )


@_operator
def linear(x: Tensor, weight: Tensor, bias: Tensor | None, residual: Tensor | None, activation: str) -> Tensor:
    """x and residual are matrices."""
    return gemm(
        as_matrices(x),
        as_matrices(weight).t(),
        bias=None if bias is None else bias.contiguous(),
        residual=None if residual is None else as_matrices(residual),
        activation=activation,  # type: ignore[arg-type]
        math=math_of(x),
    )


@register_fake(linear)
def _(x: Tensor, weight: Tensor, bias: Tensor | None, residual: Tensor | None, activation: str) -> Tensor:
    torch._check(x.shape[1] == weight.shape[1], lambda: f"x has {x.shape[1]} features, and weight {weight.shape[1]}")
    return x.new_empty((x.shape[0], weight.shape[0] // (2 if activation == "swiglu" else 1)))


def _linear_backward(ctx: Any, dy: Tensor) -> Gradients:
    (x, weight), needs = ctx.saved_tensors, ctx.needs_input_grad
    _refuse_activation(ctx.others[-1])
    return (
        matmul(dy, weight) if needs[0] else None,
        matmul(dy.t(), x) if needs[1] else None,
        dy.sum(0) if needs[2] else None,
        dy if needs[3] else None,
        None,
    )


def _without_repeats(x: Tensor) -> Tensor:
    """The library takes any strides but 0, which an expanded gradient has."""
    return x.contiguous() if 0 in x.stride() else x


def _has_channels_last(*tensors: Tensor) -> bool:
    """As in PyTorch, whose models view the result: it has if an operand of two or three axes is in just that order."""
    return any(
        x.dim() > 3 and not x.is_contiguous() and x.stride(1) == 1 and _descends(x.stride(0), *x.stride()[2:])
        for x in tensors
    )


def _descends(*strides: int) -> bool:
    return all(outer >= inner for outer, inner in itertools.pairwise(strides))


def _empty(like: Tensor, shape: Sequence[int], channels_last: bool) -> Tensor:
    if not channels_last:
        return like.new_empty(shape)
    return torch.empty_permuted(shape, (0, *range(2, len(shape)), 1), dtype=like.dtype, device=like.device)


def _convolve(
    operation: Callable[..., Tensor], a: Tensor, b: Tensor, shape: Sequence[int], geometry: list[int], **options: Any
) -> Tensor:
    groups, stride, before, after, dilation = geometry[0], *(geometry[i::4] for i in range(1, 5))
    options.update(stride=stride, padding=list(zip(before, after, strict=True)), dilation=dilation, groups=groups)
    out = _empty(a, shape, _has_channels_last(a, b))
    given = () if operation is convolutions.conv else (shape,)
    operation(_without_repeats(a), _without_repeats(b), *given, math=math_of(a, True), out=out, **options)
    return out


# A geometry is the number of groups, and then for each axis its stride, its padding before and after, and its dilation.
@_operator
def conv(x: Tensor, w: Tensor, bias: Tensor | None, shape: list[int], geometry: list[int], activation: str) -> Tensor:
    bias = None if bias is None else bias.contiguous()
    return _convolve(convolutions.conv, x, w, shape, geometry, bias=bias, activation=activation)


@_operator
def conv_data_gradient(dy: Tensor, w: Tensor, bias: Tensor | None, shape: list[int], geometry: list[int]) -> Tensor:
    bias = None if bias is None else bias.contiguous()
    return _convolve(convolutions.conv_data_gradient, dy, w, shape, geometry, bias=bias)


@_operator
def conv_weight_gradient(dy: Tensor, x: Tensor, shape: list[int], geometry: list[int]) -> Tensor:
    return _convolve(convolutions.conv_weight_gradient, dy, x, shape, geometry)


def _sum_of_channels(x: Tensor) -> Tensor:
    return x.sum([0, *range(2, x.dim())])


def _conv_backward(ctx: Any, dy: Tensor) -> Gradients:
    (x, w), (_, _, geometry, activation), needs = ctx.saved_tensors, ctx.others, ctx.needs_input_grad
    _refuse_activation(activation)
    return (
        conv_data_gradient(dy, w.conj(), None, ctx.shapes[0], geometry) if needs[0] else None,
        conv_weight_gradient(dy, x.conj(), ctx.shapes[1], geometry) if needs[1] else None,
        _sum_of_channels(dy) if needs[2] else None,
        *[None] * 3,
    )


def _data_gradient_backward(ctx: Any, ddx: Tensor) -> Gradients:
    (dy, w), geometry, needs = ctx.saved_tensors, ctx.others[-1], ctx.needs_input_grad
    return (
        conv(ddx, w.conj(), None, ctx.shapes[0], geometry, "identity") if needs[0] else None,
        conv_weight_gradient(dy.conj(), ddx, ctx.shapes[1], geometry) if needs[1] else None,
        _sum_of_channels(ddx) if needs[2] else None,
        *[None] * 2,
    )


def _weight_gradient_backward(ctx: Any, ddw: Tensor) -> Gradients:
    (dy, x), geometry, needs = ctx.saved_tensors, ctx.others[-1], ctx.needs_input_grad
    return (
        conv(x.conj(), ddw, None, ctx.shapes[0], geometry, "identity") if needs[0] else None,
        conv_data_gradient(dy.conj(), ddw, None, ctx.shapes[1], geometry) if needs[1] else None,
        *[None] * 2,
    )


register_fake(conv)(lambda x, w, bias, shape, geometry, activation: _empty(x, shape, _has_channels_last(x, w)))
register_fake(conv_data_gradient)(lambda dy, w, bias, shape, geometry: _empty(dy, shape, _has_channels_last(dy, w)))
register_fake(conv_weight_gradient)(lambda dy, x, shape, geometry: _empty(dy, shape, _has_channels_last(dy, x)))

for _each, _backward in [
    (matmul, _matmul_backward),
    (linear, _linear_backward),
    (conv, _conv_backward),
    (conv_data_gradient, _data_gradient_backward),
    (conv_weight_gradient, _weight_gradient_backward),
]:
    register_autograd(_each, _backward, setup_context=_save)

"""A mixture of experts. docs/experts.md is the manual, and lib/kernels/experts/ explains the terms."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from .. import _native
from .._errors import ArgumentError, UnsupportedError, wrong_type
from .._operations import Activation
from .._operations.grouped_gemm import grouped_gemm
from .._operations.pack import Packed
from ._functions import _ACTIVATIONS, _operands, _refuse_tangents
from ._operators import Gradients, _operator, as_matrices, math_of, register_fake

_step = functools.partial(_native.operations["experts_step"], None)
_TYPES = (torch.float16, torch.bfloat16, torch.float32)
# The loaders gather only 16-bit rows. That is free while the weights' loads bound a product, but with so many rows for
# each expert the tensor cores do, and then it costs a tenth, which is more than a copy.
_ROWS_WORTH_A_COPY = 512
_TMA_ELEMENTS = 8  # of 16 bits, in the shortest row that TMA can load


@_operator
def route(choices: Tensor, experts: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each slot's row, where each expert's rows end, and each row's token."""
    slot_rows, ends, row_tokens = results = _empty_routes(choices, experts)
    _step(slot_rows, choices.contiguous(), ends, row_tokens, None, None, None, None, None, "route")
    return results


@register_fake(route)
def _empty_routes(choices: Tensor, experts: int) -> tuple[Tensor, Tensor, Tensor]:
    empty = functools.partial(choices.new_empty, dtype=torch.int32)
    return empty(choices.shape), empty(experts), empty(choices.numel())


def _packed(x: Tensor | None) -> Tensor | None:
    return None if x is None else x.resolve_neg().contiguous()


@_operator
def combine(rows: Tensor, slot_rows: Tensor, weights: Tensor | None) -> Tensor:
    tokens = rows.new_empty((slot_rows.shape[0], rows.shape[1]))
    _step(slot_rows, None, None, None, tokens, _packed(rows), _packed(weights), None, None, "combine")
    return tokens


@register_fake(combine)
def _(rows: Tensor, slot_rows: Tensor, weights: Tensor | None) -> Tensor:
    return rows.new_empty((slot_rows.shape[0], rows.shape[1]))


@_operator
def spread(tokens: Tensor, slot_rows: Tensor, weights: Tensor | None, others: Tensor | None) -> tuple[Tensor, Tensor]:
    """The rows and, if there are other rows, each slot's dot product of its token with its row of those."""
    rows, dots = _empty_rows(tokens, slot_rows, weights, others)
    products = (None, None) if others is None else (_packed(others), dots)
    _step(slot_rows, None, None, None, _packed(tokens), rows, _packed(weights), *products, "spread")
    return rows, dots


@register_fake(spread)
def _empty_rows(
    tokens: Tensor, slot_rows: Tensor, weights: Tensor | None, others: Tensor | None
) -> tuple[Tensor, Tensor]:
    dots = tokens.new_empty(0) if weights is None or others is None else weights.new_empty(weights.shape)
    return tokens.new_empty((slot_rows.numel(), tokens.shape[1])), dots


@_operator
def project(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    ends: Tensor,
    row_tokens: Tensor | None,
    activation: str,
    keeps: bool,
) -> tuple[Tensor, Tensor]:
    """The experts' linear layers, and the activation's input if it `keeps` that. With row_tokens, x has the tokens."""
    y, kept = _empty_projection(x, weight, row_tokens, activation, keeps)
    grouped_gemm(
        as_matrices(x) if row_tokens is None else x.resolve_neg().contiguous(),
        as_matrices(weight).mT,
        ends,
        bias=_packed(bias),
        activation=activation,
        preactivation=kept if keeps else None,
        a_rows=row_tokens,
        math=math_of(x),
        out=y,
    )
    return y, kept


@register_fake(project)
def _(x: Tensor, weight: Tensor, bias: Tensor | None, ends: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    return _empty_projection(x, weight, *rest)


def _empty_projection(
    x: Tensor, weight: Tensor, row_tokens: Tensor | None, activation: str, keeps: bool
) -> tuple[Tensor, Tensor]:
    rows, outputs = (x if row_tokens is None else row_tokens).shape[0], weight.shape[1]
    y = x.new_empty((rows, outputs // 2 if activation == "swiglu" else outputs))
    return y, x.new_empty((rows if keeps else 0, outputs))


@_operator
def project_back(dy: Tensor, weight: Tensor, ends: Tensor, activation: str, kept: Tensor | None) -> Tensor:
    """The gradient of the layers' input or, with an activation, of the input of the activation that made it."""
    options: dict[str, Any] = {"activation": activation, "gradient_at": kept, "math": math_of(dy)}
    return grouped_gemm(as_matrices(dy), as_matrices(weight), ends, **options)


@register_fake(project_back)
def _(dy: Tensor, weight: Tensor, ends: Tensor, activation: str, kept: Tensor | None) -> Tensor:
    return dy.new_empty((dy.shape[0], weight.shape[2]) if kept is None else kept.shape)


@_operator
def sum_outer_products(a: Tensor, b: Tensor, ends: Tensor) -> Tensor:
    """For each expert, over its rows of a and b."""
    return grouped_gemm(as_matrices(a).T, as_matrices(b), ends, math=math_of(a))


@register_fake(sum_outer_products)
def _(a: Tensor, b: Tensor, ends: Tensor) -> Tensor:
    return a.new_empty((ends.shape[0], a.shape[1], b.shape[1]))


def _weight_gradient(weight: Tensor, x: Tensor, dy: Tensor, ends: Tensor) -> Tensor:
    """It lies in memory as the weight does, or autograd would copy it."""
    gradient: Tensor = sum_outer_products(x, dy, ends).mT if weight.stride(1) == 1 else sum_outer_products(dy, x, ends)
    return gradient


def _bias_gradient(dy: Tensor, ends: Tensor) -> Tensor:
    sums: Tensor = sum_outer_products(dy.new_ones((dy.shape[0], _TMA_ELEMENTS)), dy, ends)
    return sums[:, 0]


def _project_tokens(
    x: Tensor, weight: Tensor, bias: Tensor | None, routes: tuple[Tensor, ...], activation: str, keeps: bool
) -> Any:
    slot_rows, ends, row_tokens = routes
    if x.dtype == torch.float32 or slot_rows.numel() >= _ROWS_WORTH_A_COPY * weight.shape[0]:
        return project(spread(x, slot_rows, None, None)[0], weight, bias, ends, None, activation, keeps)
    return project(x, weight, bias, ends, row_tokens, activation, keeps)


class _Up(torch.autograd.Function):
    """From the tokens to the activation and its input. The gradient arrives for that input, since _Down has fused the
    activation's. Without an activation there is no input, and the gradient is the output's."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, activation: str, *routes: Tensor) -> Any:
        ctx.is_fused = activation != "identity"
        hidden, kept = _project_tokens(x, weight, bias, routes, activation, ctx.is_fused)
        ctx.save_for_backward(x if ctx.needs_input_grad[1] else None, weight, *routes[:2])
        ctx.mark_non_differentiable(hidden if ctx.is_fused else kept)
        ctx.set_materialize_grads(False)
        return hidden, kept

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Tensor) -> Gradients:
        (x, weight, slot_rows, ends), needs = ctx.saved_tensors, ctx.needs_input_grad
        dy = gradients[1] if ctx.is_fused else gradients[0]
        return (
            combine(project_back(dy, weight, ends, "identity", None), slot_rows, None) if needs[0] else None,
            _weight_gradient(weight, spread(x, slot_rows, None, None)[0], dy, ends) if needs[1] else None,
            _bias_gradient(dy, ends) if needs[2] else None,
            *[None] * 4,
        )


class _Down(torch.autograd.Function):
    """From the activation to the tokens. If `kept` is the activation's input, that gets the gradient."""

    @staticmethod
    def forward(
        ctx: Any,
        hidden: Tensor,
        kept: Tensor | None,
        weight: Tensor,
        bias: Tensor | None,
        weights: Tensor,
        activation: str,
        slot_rows: Tensor,
        ends: Tensor,
    ) -> Any:
        rows, needs = project(hidden, weight, bias, ends, None, "identity", False)[0], ctx.needs_input_grad
        ctx.activation = activation
        needed = hidden if needs[2] else None, rows if needs[4] else None
        ctx.save_for_backward(*needed, kept, weight, weights, slot_rows, ends)
        return combine(rows, slot_rows, weights)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> Gradients:
        (hidden, rows, kept, weight, weights, slot_rows, ends), needs = ctx.saved_tensors, ctx.needs_input_grad
        dy, dots = spread(gradient, slot_rows, weights, rows)
        return (
            project_back(dy, weight, ends, "identity", None) if needs[0] else None,
            project_back(dy, weight, ends, ctx.activation, kept) if needs[1] else None,
            _weight_gradient(weight, hidden, dy, ends) if needs[2] else None,
            _bias_gradient(dy, ends) if needs[3] else None,
            dots if needs[4] else None,
            *[None] * 3,
        )


def _check_shape(name: str, x: Tensor | None, *shape: int) -> None:
    if x is not None and x.shape != shape:
        raise ArgumentError(f"{name} has the shape {tuple(x.shape)}, and must have {shape}")


def _check_layer(x: Tensor, choices: Tensor, weights: Tensor, up: Tensor, down: Tensor, activation: object) -> None:
    if not callable(activation) and not isinstance(activation, str):
        raise wrong_type(activation, "activation", f"a function, or one of {', '.join(_ACTIVATIONS)}")
    if isinstance(activation, str) and activation not in ("identity", *_ACTIVATIONS):
        raise ArgumentError(f"activation must be a function, or one of {', '.join(_ACTIVATIONS)}, not {activation!r}")
    if x.dim() < 1 or choices.dim() != x.dim() or up.dim() != 3 or down.dim() != 3 or not up.shape[0]:
        shapes = ", ".join(str(tuple(each.shape)) for each in (x, choices, up, down))
        raise ArgumentError(
            f"x, choices, up and down have the shapes {shapes}; they must be (..., features), (..., top_k), "
            "(experts, outputs, features) and (experts, features, inputs), with one expert or more"
        )
    if x.dtype not in _TYPES or weights.dtype not in _TYPES:
        raise UnsupportedError(f"x is {x.dtype} and weights {weights.dtype}; each must be float16, bfloat16 or float32")
    if choices.dtype not in (torch.int32, torch.int64):
        raise ArgumentError(f"choices are {choices.dtype}, and must be int32 or int64")
    inputs = down.shape[2]
    outputs = up.shape[1] if callable(activation) else 2 * inputs if activation == "swiglu" else inputs
    _check_shape("choices", choices, *x.shape[:-1], choices.shape[-1])
    _check_shape("weights", weights, *choices.shape)
    _check_shape("up", up, up.shape[0], outputs, x.shape[-1])
    _check_shape("down", down, up.shape[0], down.shape[1], inputs)


def _packed_experts(
    x: Tensor, choices: Tensor, weights: Tensor, layers: list[tuple[Any, Tensor | None]], activation: Any
) -> Tensor:
    """`layers` has the weights and the bias of the up and of the down projection."""
    (up, up_bias), (down, down_bias) = layers
    if not (isinstance(up, Packed) and isinstance(down, Packed)):
        raise ArgumentError("up and down must both be packed weights, or both be tensors")
    x = _operands(x, x)[0]
    if torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in (x, weights, up_bias, down_bias)):
        raise UnsupportedError("packed weights have no gradients; call this under torch.no_grad()")
    stand_ins = [torch.empty(each.shape, device="meta").mT for each in (up, down)]
    _check_layer(x, choices, weights, stand_ins[0], stand_ins[1], activation)
    _check_shape("up_bias", up_bias, *stand_ins[0].shape[:2])
    _check_shape("down_bias", down_bias, *stand_ins[1].shape[:2])
    leading = x.shape[:-1]
    x, choices, weights = (each.reshape(leading.numel(), each.shape[-1]) for each in (x, choices, weights))

    slot_rows, ends, _ = route(choices, up.shape[0])
    fused: Any = "identity" if callable(activation) else activation
    hidden = grouped_gemm(spread(x, slot_rows, None, None)[0], up, ends, bias=_packed(up_bias), activation=fused)
    if callable(activation):
        hidden = as_matrices(activation(hidden).to(x.dtype))
        _check_shape("the activation's result", hidden, choices.numel(), down.shape[1])
    y: Tensor = combine(grouped_gemm(hidden, down, ends, bias=_packed(down_bias)), slot_rows, weights)
    return y.view(*leading, down.shape[2])


def experts(
    x: Tensor,
    choices: Tensor,
    weights: Tensor,
    up: Tensor | Packed,
    down: Tensor | Packed,
    *,
    up_bias: Tensor | None = None,
    down_bias: Tensor | None = None,
    activation: Activation | Callable[[Tensor], Tensor] = "swiglu",
) -> Tensor:
    """For each token of x, the sum over its choices e of weight * linear(activation(linear(token, up[e])), down[e]).

    choices and weights are (..., top_k), and a choice that is no expert's number is left out. With SwiGLU, up has each
    expert's gate projection and then its up projection. A named activation is fused, and a function of the rows is not.
    For inference, up and down may be quantised weights from dirk.pack.
    """
    if isinstance(up, Packed) or isinstance(down, Packed):
        return _packed_experts(x, choices, weights, [(up, up_bias), (down, down_bias)], activation)
    x, up, up_bias, down_bias = _operands(x, up, up_bias, down_bias)
    down = _operands(x, down)[1]
    _refuse_tangents(weights)
    _check_layer(x, choices, weights, up, down, activation)
    _check_shape("up_bias", up_bias, *up.shape[:2])
    _check_shape("down_bias", down_bias, *down.shape[:2])
    leading, tokens = x.shape[:-1], x.shape[:-1].numel()
    if x.dim() != 2:
        x, choices, weights = (each.reshape(tokens, each.shape[-1]) for each in (x, choices, weights))

    routes = route(choices, up.shape[0])
    fused = "identity" if callable(activation) else activation
    if torch.is_grad_enabled() and any(each is not None and each.requires_grad for each in (x, up, up_bias)):
        hidden, kept = _Up.apply(x, up, up_bias, fused, *routes)
        kept = None if fused == "identity" else kept
    else:
        hidden, kept = _project_tokens(x, up, up_bias, routes, fused, False)[0], None
    if callable(activation):
        hidden = activation(hidden).to(x.dtype)
        _check_shape("the activation's result", hidden, choices.numel(), down.shape[2])
    y: Tensor = _Down.apply(hidden, kept, down, down_bias, weights, fused, *routes[:2])
    return y if len(leading) == 1 else y.view(*leading, down.shape[1])

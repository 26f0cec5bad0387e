"""dirk.torch.attention, and the two operators that it is made of."""

from typing import Any

import torch
from torch import Tensor

from .._errors import ArgumentError, UnsupportedError
from .._operations import attention as operations
from . import _operators
from ._functions import _is_cast, _refuse_tangents


def empty_in_order_of(like: Tensor, width: int) -> Tensor:
    """Its dimensions lie in the order of `like`'s, so a model that has its tokens before its heads need not copy it."""
    shape = (*like.shape[:-1], width)
    if like.dim() in (3, 4) and like.stride(-3) < like.stride(-2):
        return like.new_empty((*shape[:-3], shape[-2], shape[-3], width)).transpose(-3, -2)
    return like.new_empty(shape)


def readable(x: Tensor) -> Tensor:
    """Copies only a batch that may not merge, and rows that are not contiguous, such as the gradient of a sum."""
    return x if x.dim() <= 4 and x.stride(-1) == 1 and not x.is_neg() else x.resolve_neg().contiguous()


def _results(q: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    like = torch.empty_like(q, dtype=torch.bfloat16) if q.dtype.itemsize == 1 else q
    return empty_in_order_of(like, v.shape[-1]), q.new_empty(q.shape[:-1], dtype=torch.float32)


def _gradients(q: Tensor, k: Tensor, v: Tensor) -> list[Tensor]:
    return [empty_in_order_of(x, x.shape[-1]) for x in (q, k, v)]


def _shared_options(*values: Any) -> dict[str, Any]:
    """Those of _SHARED from the sinks to the soft cap."""
    names = ["sinks", "bias", "query_starts", "key_starts", "key_lengths", "max_queries", "max_keys"]
    names += ["causal", "scale", "align_ends"]
    *plain, before, after, soft_cap = values
    return dict(zip(names, plain, strict=True), window=(before, after), soft_cap=soft_cap)


_SHARED = (
    "Tensor q, Tensor k, Tensor v, Tensor? sinks, Tensor? bias, Tensor? query_starts, Tensor? key_starts, "
    "Tensor? key_lengths, SymInt? max_queries, SymInt? max_keys, bool causal, float? scale, bool align_ends, "
    "SymInt? before, SymInt? after, float? soft_cap, bool unordered"
)
_SHARED_TENSORS, _SHARED_COUNT = 8, _SHARED.count(",") + 1
_FORWARD_ONLY = ("page_table", "function", "function_data", "q_scale", "k_scale", "v_scale")


def _forward(q: Tensor, k: Tensor, v: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    *shared, _, batch_invariant = rest[: -len(_FORWARD_ONLY)]
    options = _shared_options(*shared) | dict(zip(_FORWARD_ONLY, rest[-len(_FORWARD_ONLY) :], strict=True))
    out, lse = _results(q, v)
    if options["query_starts"] is not None:  # for the tokens that no sequence has
        out.zero_()
        lse.zero_()
    q, k, v = map(readable, (q, k, v))
    operations.attention(q, k, v, out=out.data, lse=lse.data, batch_invariant=batch_invariant, **options)
    return out, lse


def _backward(d_out: Tensor, d_lse: Tensor | None, out: Tensor, lse: Tensor, *rest: Any) -> list[Tensor]:
    q, k, v, *shared, unordered = rest
    options, (d_q, d_k, d_v) = _shared_options(*shared), _gradients(q, k, v)
    if any(options[name] is not None for name in ("query_starts", "key_starts", "max_keys")):
        torch._foreach_zero_([d_q, d_k, d_v])
    d_lse = None if d_lse is None else d_lse.contiguous()
    results = operations.attention_backward(
        readable(d_out), readable(q), readable(k), readable(v), out, lse,
        d_lse=d_lse, unordered=unordered, d_q=d_q.data, d_k=d_k.data, d_v=d_v.data, **options,
    )  # fmt: skip
    return [d_q, d_k, d_v, *results[3:]]


_attention = _operators.define(
    f"attention({_SHARED}, bool batch_invariant, Tensor? page_table, str? function, Tensor? function_data, "
    "Tensor? q_scale, Tensor? k_scale, Tensor? v_scale) -> (Tensor, Tensor)",
    _forward,
)
_attention_backward = _operators.define(
    f"attention_backward(Tensor d_out, Tensor? d_lse, Tensor out, Tensor lse, {_SHARED}) -> Tensor[]", _backward
)


@_operators.register_fake(_attention)
def _(q: Tensor, k: Tensor, v: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    return _results(q, v)


@_operators.register_fake(_attention_backward)
def _(d_out: Tensor, d_lse: Tensor | None, out: Tensor, lse: Tensor, *rest: Any) -> list[Tensor]:
    q, k, v, sinks = rest[:4]
    return _gradients(q, k, v) + ([] if sinks is None else [sinks.new_empty(sinks.shape)])


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*output, *inputs[:_SHARED_TENSORS])
    ctx.set_materialize_grads(False)
    ctx.options = inputs[_SHARED_TENSORS:_SHARED_COUNT]
    given = zip(_FORWARD_ONLY, inputs[-len(_FORWARD_ONLY) :], strict=True)
    ctx.forward_only = [name for name, value in given if value is not None]


def _differentiate(ctx: Any, d_out: Tensor | None, d_lse: Tensor | None) -> _operators.Gradients:
    if ctx.forward_only:
        raise UnsupportedError(f"attention with a {ctx.forward_only[0]} has no gradient")
    out, *others = ctx.saved_tensors
    gradients = _attention_backward(
        torch.zeros_like(out) if d_out is None else d_out, d_lse, out, *others, *ctx.options
    )
    return *gradients, *[None] * (len(ctx.needs_input_grad) - len(gradients))


def _refuse_second_derivative(ctx: Any, *gradients: Any) -> _operators.Gradients:
    raise UnsupportedError("attention has no second derivative")


_operators.register_autograd(_attention, _differentiate, setup_context=_save)
_operators.register_autograd(_attention_backward, _refuse_second_derivative)


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    causal: bool = False,
    scale: float | None = None,
    *,
    align_ends: bool | None = None,
    window: operations.Window = None,
    soft_cap: float | None = None,
    sinks: Tensor | None = None,
    bias: Tensor | None = None,
    function: str | None = None,
    function_data: Tensor | None = None,
    q_scale: Tensor | None = None,
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
    query_starts: Tensor | None = None,
    key_starts: Tensor | None = None,
    key_lengths: Tensor | None = None,
    max_queries: int | None = None,
    max_keys: int | None = None,
    page_table: Tensor | None = None,
    batch_invariant: bool = False,
    unordered: bool = False,
    lse: bool = False,
) -> Any:
    """dirk.attention, with the gradients of q, k, v and the sinks. They have the same bits each time, unless
    `unordered` allows a faster sum."""
    _refuse_tangents(q, k, v, sinks, bias)
    if min(q.dim(), k.dim(), v.dim()) < 2:
        raise ArgumentError("q, k and v must each have the dimensions (..., heads, tokens, head size), or the last two")
    if bias is not None and bias.requires_grad and torch.is_grad_enabled():
        raise UnsupportedError("attention has no gradient for its bias; detach it")
    if q.device.type != "meta" and torch.is_autocast_enabled(q.device.type):
        kind = torch.get_autocast_dtype(q.device.type)
        q, k, v = [x.to(kind) if _is_cast(x) and x.dtype.itemsize > 1 else x for x in (q, k, v)]
    if page_table is None and query_starts is None and key_starts is None and q.dim() >= max(k.dim(), v.dim(), 3):
        # Autograd then adds up the gradients of what is broadcast.
        heads = max(x.shape[-3] if x.dim() > 2 else 1 for x in (k, v))
        k, v = [x.expand(*q.shape[:-3], heads, -1, -1) for x in (k, v)]
    results = _attention(
        q, k, v, None if sinks is None else sinks.float().contiguous(), bias,
        query_starts, key_starts, key_lengths, max_queries, max_keys,
        causal, scale, page_table is not None if align_ends is None else align_ends,
        *operations.window_sides(window, causal), soft_cap, unordered,
        batch_invariant, page_table, function, function_data, q_scale, k_scale, v_scale,
    )  # fmt: skip
    return results if lse else results[0]

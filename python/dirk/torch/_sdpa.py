"""scaled_dot_product_attention, which arrives as the operator of one of PyTorch's fused kernels.

Each handler gives what that kernel would, so either library's backward pass can follow the other's forward pass.
"""

from typing import Any

import torch
from torch import Tensor

from .._operations.attention import attention, attention_backward
from . import _rule
from ._attention import empty_in_order_of, readable
from ._route import Handler, Pass, Route

_LSE_MULTIPLE = 32  # to which the memory-efficient kernel pads its queries


def _check(
    route: Route, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, dropout: float, is_backward: bool
) -> None:
    if dropout:
        raise Pass("Dirk's attention has no dropout")
    if q.dtype not in (torch.float16, torch.bfloat16) or k.dtype != q.dtype or v.dtype != q.dtype:
        raise Pass("Dirk lacks the types")
    if (q.dim(), k.dim(), v.dim()) != (4, 4, 4) or not q.shape[0] == k.shape[0] or k.shape[:3] != v.shape[:3]:
        raise Pass("PyTorch has an error for these arguments")
    if not q.numel() or not k.numel() or not v.numel():
        raise Pass("the attention is empty")
    if route.follows_rule and (
        reason := _rule.against_gpu(q.get_device())
        or _rule.against_attention(q.shape[2], k.shape[2], q.shape[3], bias is not None, is_backward)
    ):
        raise Pass(reason)


def _forward(
    route: Route, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, out: Tensor, lse: Tensor | None, **options: Any
) -> None:
    # Through .data, the writes are not counted, and the results have version 0 as PyTorch's do.
    filled = False if lse is None else lse.data
    attention(
        readable(q), readable(k), readable(v), bias=bias, out=out.data, lse=filled, stream=route.stream, **options
    )
    if bias is not None and lse is not None:  # PyTorch's backward kernels need a finite one for a row that sees no key
        lse.data.masked_fill_(lse == -torch.inf, 0)


def _backward(route: Route, tensors: tuple[Tensor, ...], results: list[Tensor], **options: Any) -> list[Tensor]:
    """The tensors are d_out, q, k, v, out and lse. As in PyTorch's kernels, the sums have an order only on request."""
    d_q, d_k, d_v = [x.data for x in results]
    options["unordered"] = not torch.are_deterministic_algorithms_enabled()
    attention_backward(
        *map(readable, tensors[:5]), tensors[5], d_q=d_q, d_k=d_k, d_v=d_v, stream=route.stream, **options
    )
    return results


def _empty_like(x: Tensor, width: int | None = None) -> Tensor:
    return torch.empty_like(x) if width in (None, x.shape[3]) else empty_in_order_of(x, width)


def _tokens_first(x: Tensor, width: int | None = None) -> Tensor:
    batch, heads, tokens, own = x.shape
    return x.new_empty(batch, tokens, heads, width or own).transpose(1, 2)


def _empty_lse(q: Tensor, *shape: int) -> Tensor:
    return q.new_empty(shape, dtype=torch.float32)


def _cudnn(
    route: Route, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, wants_lse: bool, dropout: float = 0,
    causal: bool = False, wants_mask: bool = False, *, scale: float | None = None,
) -> tuple[Any, ...]:  # fmt: skip
    _check(route, q, k, v, bias, dropout or wants_mask, False)
    out, lse = _empty_like(q, v.shape[3]), _empty_lse(q, *q.shape[:3], 1) if wants_lse else None
    _forward(route, q, k, v, bias, out, None if lse is None else lse[..., 0], causal=causal, scale=scale)
    seed, offset = q.new_empty((), dtype=torch.long), q.new_empty((), dtype=torch.long)
    return out, lse, None, None, q.shape[2], k.shape[2], seed, offset, None


def _cudnn_backward(route: Route, *args: Any, scale: float | None = None) -> tuple[Any, ...]:
    d_out, q, k, v, out, lse, _, _, bias, _, _, _, _, dropout, causal = args
    _check(route, q, k, v, bias, dropout, True)
    tensors, results = (d_out, q, k, v, out, lse.reshape(q.shape[:3])), [_empty_like(x) for x in (q, k, v)]
    return tuple(_backward(route, tensors, results, bias=bias, causal=causal, scale=scale))


def _flash(
    route: Route, q: Tensor, k: Tensor, v: Tensor, dropout: float = 0, causal: bool = False, wants_mask: bool = False,
    *, scale: float | None = None,
) -> tuple[Any, ...]:  # fmt: skip
    """Only this kernel aligns the ends of a causal mask."""
    _check(route, q, k, v, None, dropout or wants_mask, False)
    if causal and q.shape[2] > k.shape[2]:
        raise Pass("PyTorch's flash kernel has its own mark for a query that sees no key")
    out, lse = _empty_like(q, v.shape[3]), _empty_lse(q, *q.shape[:3])
    _forward(route, q, k, v, None, out, lse, causal=causal, align_ends=causal, scale=scale)
    state, unused = q.new_empty(2, dtype=torch.uint64), q.new_empty((), dtype=torch.uint64)
    return out, lse, None, None, q.shape[2], k.shape[2], state, unused, q.new_empty(0)


def _flash_backward(route: Route, *args: Any, scale: float | None = None) -> tuple[Any, ...]:
    _, q, k, v, _, _, query_starts, _, _, _, dropout, causal, _, _ = args
    _check(route, q, k, v, None, dropout, True)
    if query_starts is not None and query_starts.numel():
        raise Pass("the batch is packed")
    results = [_empty_like(x) for x in (q, k, v)]
    return tuple(_backward(route, args[:6], results, causal=causal, align_ends=causal, scale=scale))


def _efficient(
    route: Route, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, wants_lse: bool, dropout: float = 0,
    causal: bool = False, *, scale: float | None = None,
) -> tuple[Any, ...]:  # fmt: skip
    _check(route, q, k, v, bias, dropout, False)
    padded = -(-q.shape[2] // _LSE_MULTIPLE) * _LSE_MULTIPLE if wants_lse else 0
    out, lse = _tokens_first(q, v.shape[3]), q.new_full((*q.shape[:2], padded), torch.inf, dtype=torch.float32)
    _forward(route, q, k, v, bias, out, lse[..., : q.shape[2]] if wants_lse else None, causal=causal, scale=scale)
    return out, lse, torch.empty((), dtype=torch.long), torch.empty((), dtype=torch.long)


def _efficient_backward(
    route: Route, d_out: Tensor, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, out: Tensor, lse: Tensor,
    seed: Tensor, offset: Tensor, dropout: float, wanted: list[bool], causal: bool = False,
    *, scale: float | None = None,
) -> tuple[Any, ...]:  # fmt: skip
    _check(route, q, k, v, bias, dropout, True)
    if bias is not None and wanted[3]:
        raise Pass("Dirk's attention has no gradient for its bias")
    tensors, results = (d_out, q, k, v, out, lse[..., : q.shape[2]]), [_tokens_first(x) for x in (q, k, v)]
    return *_backward(route, tensors, results, bias=bias, causal=causal, scale=scale), None


def _cpu(
    route: Route, q: Tensor, k: Tensor, v: Tensor, dropout: float = 0, causal: bool = False,
    *, attn_mask: Tensor | None = None, scale: float | None = None,
) -> tuple[Any, ...]:  # fmt: skip
    _check(route, q, k, v, attn_mask, dropout, False)
    out, lse = _empty_like(q, v.shape[3]), _empty_lse(q, q.shape[0], q.shape[2], q.shape[1]).transpose(1, 2)
    _forward(route, q, k, v, attn_mask, out, lse, causal=causal, scale=scale)
    return out, lse


def _cpu_backward(route: Route, *args: Any, attn_mask: Tensor | None = None, scale: float | None = None) -> Any:
    _, q, k, v, _, _, dropout, causal = args
    _check(route, q, k, v, attn_mask, dropout, True)
    results = [_tokens_first(x) for x in (q, k, v)]
    return tuple(_backward(route, args[:6], results, bias=attn_mask, causal=causal, scale=scale))


_FORWARD: dict[str, Handler] = {
    "_scaled_dot_product_cudnn_attention": _cudnn,
    "_scaled_dot_product_flash_attention": _flash,
    "_scaled_dot_product_efficient_attention": _efficient,
    "_scaled_dot_product_flash_attention_for_cpu": _cpu,
}
_BACKWARD: list[Handler] = [_cudnn_backward, _flash_backward, _efficient_backward, _cpu_backward]
HANDLERS = _FORWARD | {f"{name}_backward": handler for name, handler in zip(_FORWARD, _BACKWARD, strict=True)}
# Which kernel PyTorch chose is of no interest in the counts.
COUNTED_AS = {name: "scaled_dot_product_attention" + "_backward" * (name not in _FORWARD) for name in HANDLERS}

"""scaled_dot_product_attention, which arrives as the operator of one of PyTorch's fused kernels.

Each plan gives what that kernel would, so either library's backward pass can follow the other's forward pass.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._operations import Maker
from .._operations.attention import attention, attention_backward
from . import _rule
from ._attention import empty_in_order_of, readable
from ._route import Pass, Plan, Planner, Route, maker_of, then

_LSE_MULTIPLE = 32  # to which the memory-efficient kernel pads its queries

# Lays out a result like a tensor, with rows of this width.
Layout = Callable[[Tensor, int], Tensor]


def _like(x: Tensor, width: int) -> Tensor:
    return torch.empty_like(x) if width == x.shape[3] else empty_in_order_of(x, width)


def _tokens_first(x: Tensor, width: int) -> Tensor:
    batch, heads, tokens, _ = x.shape
    return x.new_empty(batch, tokens, heads, width).transpose(1, 2)


def _maker(layout: Layout, x: Tensor, width: int) -> Maker:
    result = layout(x, width)  # On the meta device, PyTorch would work the strides out in Python, and slowly.
    return maker_of(result.shape, x.dtype, x.device, result.stride())


def _check(route: Route, inputs: tuple[Tensor, ...], bias: Tensor | None, dropout: float, is_backward: bool) -> None:
    q, k, v = inputs
    if dropout:
        raise Pass("Dirk's attention has no dropout")
    if q.dtype not in (torch.float16, torch.bfloat16) or k.dtype != q.dtype or v.dtype != q.dtype:
        raise Pass("Dirk lacks the types")
    if (q.dim(), k.dim(), v.dim()) != (4, 4, 4) or q.shape[0] != k.shape[0] or k.shape[:3] != v.shape[:3]:
        raise Pass("PyTorch has an error for these arguments")
    if not q.numel() or not k.numel() or not v.numel():
        raise Pass("the attention is empty")
    if route.follows_rule and not route.is_batch_invariant:
        reason = _rule.against_gpu(q.get_device()) or _rule.against_attention(q, k.shape[2], bias, is_backward)
        if reason:
            raise Pass(reason)


def _forward(
    route: Route, inputs: tuple[Tensor, ...], bias: Tensor | None, dropout: float, layout: Layout, **options: Any
) -> Callable[..., Any]:
    """The function takes q, k, v, the bias, and the `lse` of dirk.attention, and returns what that does."""
    _check(route, inputs, bias, dropout, False)
    options.update(out=_maker(layout, inputs[0], inputs[2].shape[3]), stream=route.stream)
    options.update(batch_invariant=route.is_batch_invariant)
    return lambda q, k, v, bias, lse: attention(readable(q), readable(k), readable(v), bias=bias, lse=lse, **options)


def _with_finite_lse(plan: Plan, is_needed: bool) -> Plan:
    """For a row in which a mask hides every key, PyTorch's backward needs a finite one."""

    def finish(results: tuple[Any, ...], _: object) -> tuple[Any, ...]:
        results[1].data.nan_to_num_(torch.nan, torch.inf, 0)
        return results

    return then(plan, finish) if is_needed else plan


def _backward(
    route: Route, inputs: tuple[Tensor, ...], bias: Tensor | None, dropout: float, layout: Layout, **options: Any
) -> Callable[..., Any]:
    """As in PyTorch's kernels, the sums have an order only on request."""
    _check(route, inputs, bias, dropout, True)
    d_q, d_k, d_v = [_maker(layout, x, x.shape[3]) for x in inputs]
    options.update(d_q=d_q, d_k=d_k, d_v=d_v, stream=route.stream)
    options.update(unordered=not torch.are_deterministic_algorithms_enabled())

    def backward(d_out: Tensor, q: Tensor, k: Tensor, v: Tensor, out: Tensor, lse: Tensor, bias: Tensor | None) -> Any:
        d_out, q, k, v, out = map(readable, (d_out, q, k, v, out))
        return attention_backward(d_out, q, k, v, out, lse, bias=bias, **options)

    return backward


def _cudnn(
    route: Route, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, wants_lse: bool, dropout: float = 0,
    causal: bool = False, wants_mask: bool = False, *, scale: float | None = None,
) -> Plan:  # fmt: skip
    forward = _forward(route, (q, k, v), bias, dropout or wants_mask, _like, causal=causal, scale=scale)
    new_seed, lengths = maker_of((), torch.long, q.device), (q.shape[2], k.shape[2])
    new_lse = maker_of((*q.shape[:3], 1), torch.float32, q.device)

    def plan(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, *_: Any, **__: Any) -> tuple[Any, ...]:
        lse = new_lse() if wants_lse else None
        out = forward(q, k, v, bias, False) if lse is None else forward(q, k, v, bias, lse.data[..., 0])[0]
        return out, lse, None, None, *lengths, new_seed(), new_seed(), None

    return _with_finite_lse(plan, wants_lse and bias is not None)


def _cudnn_backward(route: Route, *args: Any, scale: float | None = None) -> Plan:
    _, q, k, v, _, _, _, _, bias, _, _, _, _, dropout, causal = args
    backward, rows = _backward(route, (q, k, v), bias, dropout, _like, causal=causal, scale=scale), q.shape[:3]
    return lambda *args, **_: backward(*args[:5], args[5].reshape(rows), args[8])


def _flash(
    route: Route, q: Tensor, k: Tensor, v: Tensor, dropout: float = 0, causal: bool = False, wants_mask: bool = False,
    *, scale: float | None = None,
) -> Plan:  # fmt: skip
    """Only this kernel aligns the ends of a causal mask."""
    forward = _forward(
        route, (q, k, v), None, dropout or wants_mask, _like, causal=causal, align_ends=True, scale=scale
    )
    if causal and q.shape[2] > k.shape[2]:
        raise Pass("PyTorch's flash kernel has its own mark for a query that sees no key")
    lse, lengths = maker_of(q.shape[:3], torch.float32, q.device), (q.shape[2], k.shape[2])
    unused = [maker_of(shape, torch.uint64, q.device) for shape in ([2], [])] + [maker_of([0], q.dtype, q.device)]
    return lambda *args, **_: (*forward(*args[:3], None, lse), None, None, *lengths, *[new() for new in unused])


def _flash_backward(route: Route, *args: Any, scale: float | None = None) -> Plan:
    _, q, k, v, _, _, query_starts, _, _, _, dropout, causal, _, _ = args
    if query_starts is not None and query_starts.numel():
        raise Pass("the batch is packed")
    backward = _backward(route, (q, k, v), None, dropout, _like, causal=causal, align_ends=True, scale=scale)
    return lambda *args, **_: backward(*args[:6], None)


def _efficient(
    route: Route, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, wants_lse: bool, dropout: float = 0,
    causal: bool = False, *, scale: float | None = None,
) -> Plan:  # fmt: skip
    forward = _forward(route, (q, k, v), bias, dropout, _tokens_first, causal=causal, scale=scale)
    queries = q.shape[2]
    padded = -(-queries // _LSE_MULTIPLE) * _LSE_MULTIPLE * wants_lse
    new_lse = maker_of((*q.shape[:2], padded), torch.float32, q.device)
    new_seed = maker_of((), torch.long, torch.device("cpu"))

    def launch(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, *_: Any, **__: Any) -> tuple[Any, ...]:
        lse = new_lse()
        out = forward(q, k, v, bias, lse.data[..., :queries])[0] if wants_lse else forward(q, k, v, bias, False)
        return out, lse, new_seed(), new_seed()

    def fill_padding(results: tuple[Any, ...], _: object) -> tuple[Any, ...]:
        results[1].data[..., queries:] = torch.inf
        return results

    return _with_finite_lse(then(launch, fill_padding) if padded > queries else launch, wants_lse and bias is not None)


def _efficient_backward(route: Route, *args: Any, scale: float | None = None) -> Plan:
    _, q, k, v, bias, _, _, _, _, dropout, wanted, *causal = args
    if bias is not None and wanted[3]:
        raise Pass("Dirk's attention has no gradient for its bias")
    backward = _backward(route, (q, k, v), bias, dropout, _tokens_first, causal=any(causal), scale=scale)
    queries = q.shape[2]
    return lambda *args, **_: (*backward(*args[:4], args[5], args[6][..., :queries], args[4]), None)


def _cpu(
    route: Route, q: Tensor, k: Tensor, v: Tensor, dropout: float = 0, causal: bool = False,
    *, attn_mask: Tensor | None = None, scale: float | None = None,
) -> Plan:  # fmt: skip
    forward = _forward(route, (q, k, v), attn_mask, dropout, _like, causal=causal, scale=scale)
    _, heads, queries, _ = q.shape
    lse = maker_of(q.shape[:3], torch.float32, q.device, (queries * heads, 1, heads))
    return _with_finite_lse(
        lambda *args, attn_mask=None, **_: forward(*args[:3], attn_mask, lse), attn_mask is not None
    )


def _cpu_backward(route: Route, *args: Any, attn_mask: Tensor | None = None, scale: float | None = None) -> Plan:
    _, q, k, v, _, _, dropout, causal = args
    backward = _backward(route, (q, k, v), attn_mask, dropout, _tokens_first, causal=causal, scale=scale)
    return lambda *args, attn_mask=None, **_: backward(*args[:6], attn_mask)


_KERNELS: dict[str, tuple[Callable[..., Plan], Callable[..., Plan]]] = {
    "_scaled_dot_product_cudnn_attention": (_cudnn, _cudnn_backward),
    "_scaled_dot_product_flash_attention": (_flash, _flash_backward),
    "_scaled_dot_product_efficient_attention": (_efficient, _efficient_backward),
    "_scaled_dot_product_flash_attention_for_cpu": (_cpu, _cpu_backward),
}
HANDLERS: dict[str, Planner] = {}
for _name, (_plan_forward, _plan_backward) in _KERNELS.items():
    HANDLERS[_name] = Planner(_plan_forward)
    HANDLERS[f"{_name}_backward"] = Planner(_plan_backward, (torch._C._get_deterministic_algorithms,))

# Which kernel PyTorch chose is of no interest in the counts.
COUNTED_AS = {name: "scaled_dot_product_attention" + "_backward" * (name not in _KERNELS) for name in HANDLERS}

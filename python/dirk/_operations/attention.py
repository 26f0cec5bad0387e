"""Attention. docs/attention.md is the manual."""

from typing import Any

from .. import _native
from .._errors import ArgumentError
from . import Tensor

_forward = _native.operations["attention"]
_backward = _native.operations["attention_backward"]

Window = int | tuple[int | None, int | None] | None


def window_sides(window: Window, causal: bool) -> tuple[int | None, int | None]:
    """The keys that a query sees, counting back and counting forward from its own."""
    if not isinstance(window, tuple | list):
        return window, None if causal else window
    if len(window) != 2:
        raise ArgumentError(f"window must be a number of keys or a pair (before, after), not {window!r}")
    return window


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    causal: bool = False,
    scale: float | None = None,
    *,
    align_ends: bool | None = None,
    window: Window = None,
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
    lse: Tensor | bool = False,
    out: Tensor | None = None,
    dtype: Any = None,
    stream: Any = None,
) -> Any:
    """softmax(scale * q k') v, for tensors of (..., heads, tokens, head size). Heads are shared where k has fewer.

    A causal query sees no key after its own. The first key is the first query's own, as in PyTorch, unless `align_ends`
    makes the last key the last query's. That is the default with a `page_table`. A `window` is the keys that a query
    sees, its own included, counting back and forward. A `bias` of bool is a mask. With `lse`, which is True or a tensor
    to fill, the result is a pair: the output, and the log-sum-exp of each query's scores.
    """
    align_ends = page_table is not None if align_ends is None else align_ends
    return _forward(
        stream, q, k, v, causal, scale, align_ends, *window_sides(window, causal), soft_cap, sinks, bias,
        query_starts, key_starts, max_queries, max_keys, key_lengths, out, lse,
        page_table, function, function_data, q_scale, k_scale, v_scale, batch_invariant, dtype,
    )  # fmt: skip


def attention_backward(
    d_out: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    lse: Tensor,
    causal: bool = False,
    scale: float | None = None,
    *,
    align_ends: bool = False,
    window: Window = None,
    soft_cap: float | None = None,
    sinks: Tensor | None = None,
    bias: Tensor | None = None,
    query_starts: Tensor | None = None,
    key_starts: Tensor | None = None,
    key_lengths: Tensor | None = None,
    max_queries: int | None = None,
    max_keys: int | None = None,
    d_lse: Tensor | None = None,
    unordered: bool = False,
    d_q: Tensor | None = None,
    d_k: Tensor | None = None,
    d_v: Tensor | None = None,
    stream: Any = None,
) -> Any:
    """The gradients of q, k and v, and then that of the sinks if there are any. `out` and `lse` are what `attention`
    gave for the same arguments. The same call gives the same bits, unless `unordered` allows a faster sum."""
    return _backward(
        stream, q, k, v, causal, scale, align_ends, *window_sides(window, causal), soft_cap, sinks, bias,
        query_starts, key_starts, max_queries, max_keys, key_lengths, out, lse,
        d_out, d_lse, unordered, d_q, d_k, d_v,
    )  # fmt: skip

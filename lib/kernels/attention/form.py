"""What a kernel knows of a problem while it is compiled. Every attention kernel's plan has a Form, which
src/ops/attention/form.c makes."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Form:
    """The names are those of dirk_attention_args."""

    head_size: int
    value_size: int
    limits_before: bool  # there is a window_before
    limits_after: bool  # there is a window_after, or the problem is causal
    aligns_ends: bool
    has_soft_cap: bool
    has_function: bool  # the module user_text defines the function of the scores
    has_positive_scale: bool
    has_query_starts: bool
    has_key_starts: bool
    has_key_lengths: bool
    has_page_table: bool
    has_function_data: bool

    # Each tensor's type is a key of ELEMENTS, or "void" if the problem lacks the tensor.
    q: str
    k: str
    v: str
    out: str
    d_out: str
    d_q: str
    d_k: str
    d_v: str
    lse: str
    d_lse: str
    bias: str
    sinks: str
    d_sinks: str
    q_scale: str
    k_scale: str
    v_scale: str

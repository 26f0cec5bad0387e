"""All that Hopper's backward pass is specialised on. src/ops/attention/backward/hopper.c makes it."""

from __future__ import annotations

from dataclasses import dataclass

from ..form import Form

TILE = 128  # rows that a block keeps, 64 for each consumer
CONSUMERS = 2


@dataclass(frozen=True)
class Plan:
    """One run of the main kernel. If it sums d_k or d_v its rows are keys, and otherwise they are queries."""

    form: Form
    sums_d_q: bool
    sums_d_k: bool
    sums_d_v: bool
    block: int  # the columns of one step
    stages: tuple[int, int]  # blocks that shared memory holds at once: of q or k, and of d_out or v
    is_ordered: bool  # tiles of keys add their shares of d_q in a fixed order

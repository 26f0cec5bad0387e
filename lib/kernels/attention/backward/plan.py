"""All that Hopper's backward pass is specialised on. src/ops/attention/backward/hopper.c makes it."""

from __future__ import annotations

from dataclasses import dataclass

from ..form import Form

TILE = 128  # rows that a block keeps, 64 for each consumer
CONSUMERS = 2
CONSUMER_WARPS = 8


@dataclass(frozen=True)
class Plan:
    """One run of the main kernel. If it sums d_k or d_v its rows are keys, and otherwise they are queries."""

    form: Form
    sums_d_q: bool
    sums_d_k: bool
    sums_d_v: bool
    block: int  # the columns of one step
    slot_queries: int  # of the statistics. If the rows are keys, it is the block
    holds_tile: bool  # the consumers read their rows into registers once, which spares shared memory
    stages: tuple[int, int]  # blocks that shared memory holds at once: of q or k, and of d_out or v
    is_ordered: bool  # tiles of keys add their shares of d_q in a fixed order
    splits_queries: bool  # d_k and d_v go through partials.py

    @property
    def rows_are_keys(self) -> bool:
        return self.sums_d_k or self.sums_d_v

    @property
    def needs_d_scores(self) -> bool:
        return self.sums_d_q or self.sums_d_k

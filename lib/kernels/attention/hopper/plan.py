"""All that Hopper's forward kernel is compiled for. src/ops/attention/hopper/forward.c makes it."""

from __future__ import annotations

from dataclasses import dataclass

from ..form import Form


@dataclass(frozen=True)
class Plan:
    form: Form
    consumers: int  # warpgroups, each of which has 64 queries of the tile
    block_keys: int
    stages: int  # blocks of K, and of V, that shared memory holds at once
    bias_rows: int  # that TMA loads for each block: the tile's, or 8 if all are alike. With 0, threads load any bias
    q_stages: int  # 2 if the next tile's queries can arrive while this one's are in use, or else 1
    producer_registers: int
    consumer_registers: int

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
    cluster_heads: int  # 2 if a pair of thread blocks takes two heads that share their keys
    cluster_tiles: int  # 2 if it takes two neighbouring tiles of one head
    holds_q: bool  # Q waits in registers, so that wgmma reads only K from shared memory
    producer_registers: int
    consumer_registers: int

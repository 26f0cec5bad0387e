"""q, k, v or d_out on its way through shared memory."""

from __future__ import annotations

from dirk import Int32, Int64, utils
from dirk.pipeline import PipelineState

from ...common import rings
from ..hopper.tiles import Stages, TileLoader
from ..problem import Problem
from .plan import CONSUMER_WARPS
from .work import Work


class Operand:
    """Its tensor map, and its ring of `stages` tiles of `height` tokens. Make it in the host function."""

    def __init__(self, problem: Problem, name: str, height: int, stages: int) -> None:
        form = problem.form
        self.has_keys = name in ("k", "v")
        self.size = form.head_size if name in ("q", "k") else form.value_size
        is_ragged = form.has_key_starts or form.has_key_lengths if self.has_keys else form.has_query_starts
        self.tiles = Stages(problem.q.dtype, height, self.size, stages)
        self.loader = TileLoader(getattr(problem, name), self.size, self.tiles, is_ragged)

    def make_ring(self, smem: utils.SmemAllocator, other_bytes: int) -> None:
        """The whole block calls this, and waits here. A stage is full when `other_bytes` have arrived too."""
        stages, stage_bytes = self.tiles.count, self.tiles.stage_bytes + other_bytes
        barriers = smem.allocate_array(Int64, rings.BARRIERS_PER_STAGE * stages)
        self.ring = rings.make_tma_ring(barriers, stages, stage_bytes, CONSUMER_WARPS, (1, 1, 1))

    def start(self, is_producer: bool) -> None:
        self.position = (rings.producer_position if is_producer else rings.consumer_position)(self.tiles.count)

    def _place(self, work: Work, head: Int32) -> tuple:
        if self.has_keys:
            return work.key_batch, head, work.first_key, work.keys
        return work.query_batch, head, work.first_query, work.queries

    def prefetch(self, work: Work, head: Int32, first: Int32) -> None:
        self.loader.prefetch(self._place(work, head), first)

    def load(self, work: Work, head: Int32, first: Int32) -> tuple:
        """The producer loads the tokens from `first` on. Gives the stage and its mbarrier."""
        self.ring.producer_acquire(self.position)
        stage, barrier = self.position.index, self.ring.producer_get_barrier(self.position)
        self.loader.load(self._place(work, head), first, stage, barrier)
        self.position.advance()
        return stage, barrier

    def wait(self) -> Int32:
        """A consumer waits for the next stage, and gets its number."""
        self.ring.consumer_wait(self.position)
        self.taken = self.position.clone()
        self.position.advance()
        return self.taken.index if self.tiles.count > 1 else 0

    def release(self, taken: PipelineState | None = None) -> None:
        """Gives a stage back, by default the one that was last waited for."""
        self.ring.consumer_release(taken or self.taken)

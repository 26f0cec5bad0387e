"""The warps that bring K and V to the consumers: one that loads them, and two that widen values of FP8."""

from __future__ import annotations

from dirk import Float16, Int32, Int64, Uint32, pipeline, utils
from dirk.cute import arch

from ...common import rings
from ...common.warpgroups import WARPGROUP_WARPS
from ..problem import Problem
from .bias import StagedBias
from .plan import Plan
from .tiles import Stages, TileLoader
from .widen import WIDENING_THREADS, widen_block
from .work import Work, WorkQueue

PAGE_ROWS = 16  # which divides every size of page


class KeyFeed:
    """Make it in the host function. The consumers read the stages `k` and `v`, by the rings `k_ring` and `v_ring`."""

    def __init__(self, problem: Problem, plan: Plan) -> None:
        form = plan.form
        self.problem, self.plan = problem, plan
        self.widening_warps = WIDENING_THREADS // arch.WARP_SIZE if problem.v.dtype.bytes == 1 else 0
        self.k = Stages(problem.k.dtype, plan.block_keys, form.head_size, plan.stages)
        self.v = self.loaded_v = Stages(problem.v.dtype, plan.block_keys, form.value_size, plan.stages)
        if self.widening_warps:
            self.v = Stages(Float16, plan.block_keys, form.value_size, plan.stages)
        is_ragged = form.has_key_starts or form.has_key_lengths or form.has_page_table
        boxes = is_ragged, PAGE_ROWS * form.has_page_table
        self.k_loader = TileLoader(problem.k, form.head_size, self.k, *boxes)
        self.v_loader = TileLoader(problem.v, form.value_size, self.loaded_v, *boxes)
        self.bias = StagedBias(problem, plan) if plan.bias_rows else None

    def allocate(self, smem: utils.SmemAllocator) -> None:
        for stages in (self.k, self.v, self.loaded_v) if self.widening_warps else (self.k, self.v):
            stages.allocate(smem)
        if self.bias:
            self.bias.stages.allocate(smem)

    def make_rings(self, smem: utils.SmemAllocator) -> None:
        consumer_warps = self.plan.consumers * WARPGROUP_WARPS
        self.k_ring = self.k.make_ring(smem, consumer_warps)
        self.loaded_v_ring = self.loaded_v.make_ring(smem, self.widening_warps or consumer_warps)
        self.v_ring = self.loaded_v_ring
        if self.bias:
            self.bias.make_ring(smem)
        if self.widening_warps:
            barriers = smem.allocate_array(Int64, rings.BARRIERS_PER_STAGE * self.v.count)
            groups = [pipeline.CooperativeGroup(pipeline.Agent.Warp, n) for n in (self.widening_warps, consumer_warps)]
            self.v_ring = pipeline.PipelineAsync.create(self.v.count, *groups, barriers, defer_sync=True)

    def load(self, queue: WorkQueue) -> None:
        """Runs as far ahead of the consumers as the rings allow."""
        position = rings.producer_position(self.plan.stages)

        def load_block(work: Work, block: Int32) -> None:
            first = block * self.plan.block_keys
            places = [(work.key_batch, work.kv_head, work.first_key, work.keys)]
            if self.problem.page_table:
                places = self._find_pages(work, first)
            for ring, loader in ((self.k_ring, self.k_loader), (self.loaded_v_ring, self.v_loader)):
                ring.producer_acquire(position)
                for box, place in enumerate(places):
                    row = box * PAGE_ROWS
                    loader.load(place, first + row, position.index, ring.producer_get_barrier(position), row)
            if self.bias:
                self.bias.ring.producer_acquire(position)
                self.bias.load(work, first, position.index, self.bias.ring.producer_get_barrier(position))
            position.advance()

        self.k_loader.prefetch_map()
        self.v_loader.prefetch_map()
        arch.griddepcontrol_wait()
        queue.each_block(load_block)

    def _find_pages(self, work: Work, first: Int32) -> list:
        """The place of each of the block's boxes. A lane looks each one up."""
        key = max(min(first + arch.lane_idx() * PAGE_ROWS, work.keys - 1), 0)
        number = Int32(Uint32(key) // Uint32(self.problem.page_size))
        page, start = work.page(number), -number * self.problem.page_size
        boxes = range(self.plan.block_keys // PAGE_ROWS)
        return [(arch.shuffle_sync(page, i), work.kv_head, arch.shuffle_sync(start, i), work.keys) for i in boxes]

    def widen(self, queue: WorkQueue) -> None:
        source, target = rings.consumer_position(self.plan.stages), rings.producer_position(self.plan.stages)

        def widen_one(work: Work, block: Int32) -> None:
            self.loaded_v_ring.consumer_wait(source)
            self.v_ring.producer_acquire(target)
            widen_block(self.loaded_v, source.index, self.v, target.index, arch.thread_idx()[0] % WIDENING_THREADS)
            self.v_ring.producer_commit(target)
            arch.sync_warp()
            self.loaded_v_ring.consumer_release(source)
            source.advance()
            target.advance()

        queue.each_block(widen_one)

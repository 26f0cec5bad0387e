"""Brings a bias or a mask to the consumers through shared memory. Loading it straight into the layout of the scores
would fetch half sectors, and only once they were needed."""

from __future__ import annotations

import _core
from dirk import Int32, cute, utils
from dirk.cute import arch

from ...common.warpgroups import WARPGROUP_WARPS
from ..problem import ALIGNMENT, Problem
from ..rows import column_of, first_own_column, half_of, own_rows
from .plan import Plan
from .tiles import PANEL_BYTES, SWIZZLE_ROWS, Stages, TileLoader
from .work import Work


class StagedBias:
    """Make it in the host function. If all queries have the same row, a stage has that one, and then zeros."""

    def __init__(self, problem: Problem, plan: Plan) -> None:
        self.plan, self.repeats_row = plan, plan.bias_rows == SWIZZLE_ROWS
        self.stages = Stages(problem.bias.dtype, plan.bias_rows, plan.block_keys, plan.stages)
        self.loader = TileLoader(problem.bias, problem.bias.extents[3], self.stages, False)

    def make_ring(self, smem: utils.SmemAllocator) -> None:
        self.ring = self.stages.make_ring(smem, self.plan.consumers * WARPGROUP_WARPS)

    def load(self, work: Work, first_key: Int32, stage: Int32, barrier: cute.Pointer) -> None:
        first_query = 0 if self.repeats_row else work.tile_start
        self.loader.load((work.index, work.head, 0, 0), first_query, stage, barrier, column=first_key)

    def read(self, stage: Int32, first_row: Int32) -> list:
        """The values of each of a thread's two rows, if its warp's begin at the tile's `first_row`."""
        dtype, rows, own = self.stages.dtype, [[], []], first_own_column() * self.stages.dtype.bytes
        row = 0 if self.repeats_row else own_rows(first_row)[0]
        start = self.stages.vector_address(stage, 0, row, own // ALIGNMENT) + own % ALIGNMENT
        for value in range(0, self.plan.block_keys // 2, 2):
            panel, offset = divmod(column_of(value) * dtype.bytes, PANEL_BYTES)
            rows_on = panel * self.stages.rows + (0 if self.repeats_row else half_of(value) * SWIZZLE_ROWS)
            # Swizzling last leaves ptxas no addresses to hold in registers throughout the loop.
            address = _core.assume((start ^ offset // ALIGNMENT * ALIGNMENT) + offset % ALIGNMENT, 2 * dtype.bytes)
            pair = cute.make_ptr(dtype, address + rows_on * PANEL_BYTES, cute.AddressSpace.smem)
            rows[half_of(value)] += pair.read((0, 1))
        return rows

    def finish_reading(self) -> None:
        """Before the warp releases a stage, which TMA will then overwrite."""
        arch.fence_view_async_shared()
        arch.sync_warp()

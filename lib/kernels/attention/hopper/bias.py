"""Brings a bias or a mask to the consumers through shared memory. Loading it straight into the layout of the scores
would fetch half sectors, and only once they were needed."""

from __future__ import annotations

import _core
from dirk import Int32, cute, utils
from dirk.cute import arch

from ...common.warpgroups import WARPGROUP_WARPS
from ..problem import ALIGNMENT, Problem
from ..rows import column_of, first_own_column, own_rows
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
        dtype, rows = self.stages.dtype, [[], []]
        for values, row in zip(rows, (0, 0) if self.repeats_row else own_rows(first_row)):
            for pair in range(0, self.plan.block_keys // 2, 4):
                panel, offset = divmod(column_of(pair) * dtype.bytes, PANEL_BYTES)
                offset += first_own_column() * dtype.bytes
                address = self.stages.vector_address(stage, panel, row, offset // ALIGNMENT) + offset % ALIGNMENT
                values += cute.make_ptr(dtype, _core.assume(address, 2 * dtype.bytes), cute.AddressSpace.smem).read(
                    (0, 1)
                )
        return rows

    def finish_reading(self) -> None:
        """Before the warp releases a stage, which TMA will then overwrite."""
        arch.fence_view_async_shared()
        arch.sync_warp()

"""How a block's tile is divided among its consumers, and where their accumulators belong in D.

A tile is one to four MMA rows, of 64 rows each. A consumer's share is one or two of them, across all the columns.

In a gated product (SwiGLU), the left half of a tile's accumulators are the gates and the right half are the ups. The
epilogue combines the two halves, so the tile of D is half as wide."""

from __future__ import annotations

from dirk import Int32, cute
from dirk.cute import Tensor, arch

from ...common import wgmma
from ...common.warpgroups import WARPGROUP_THREADS, WARPGROUP_WARPS, thread_in_warpgroup
from ...common.wgmma import MMA_M
from .plan import Plan
from .schedulers import Work


class Tile:
    def __init__(self, plan: Plan, is_gated: bool) -> None:
        self.m, self.n, self.k = plan.tile
        self.is_gated = is_gated
        self.is_in_tensor_memory = plan.loop == "tcgen05"
        self.halves = 2 if is_gated else 1
        self.d_columns = self.n // self.halves
        self.consumers = 1 if plan.ping_pong else plan.consumers  # that work on one tile
        self.mma_rows = self.m // MMA_M
        self.share_mma_rows = self.mma_rows // self.consumers
        self.share_rows = self.share_mma_rows * MMA_M
        self.share_shape = (self.share_rows, self.d_columns)
        assert self.share_rows * self.consumers == self.m, f"{self.consumers} consumers cannot share {self.m} rows"
        assert plan.consumers == 2 or not plan.ping_pong, "ping-pong needs two consumers"

    def renumber(self, warp: Int32) -> Int32:
        """The number by which a consumer's warp takes its rows, which is usually its own. Warp w can reach only the
        32 rows from 32 (w % 4) of tensor memory, so there the warps that are four apart become neighbours."""
        if not self.is_in_tensor_memory:
            return warp
        return WARPGROUP_WARPS + warp % WARPGROUP_WARPS * 2 + (warp // WARPGROUP_WARPS - 1)

    def thread(self) -> Int32:
        """The calling thread's number in its consumer."""
        if not self.is_in_tensor_memory:
            return thread_in_warpgroup()
        warp, lane = divmod(arch.thread_idx()[0], arch.WARP_SIZE)
        return self.renumber(warp) % WARPGROUP_WARPS * arch.WARP_SIZE + lane

    def first_mma_row(self, work: Work, share: Int32) -> Int32:
        """Where a consumer's share begins, in MMA rows from the top of D."""
        return work.row * self.mma_rows + share * self.share_mma_rows

    def corner_of(self, work: Work, share: Int32) -> tuple:
        """The row and column of D at which a consumer's share begins."""
        return self.first_mma_row(work, share) * MMA_M, work.column * self.d_columns

    def subtile_values(self, values: Tensor, subtile: Int32, subtiles: int) -> list:
        """Given a thread's values of an MMA row, returns those behind one of the `subtiles` across the tile of D. The
        list has a tensor for each half: one, or the gates and then the ups."""
        return [
            wgmma.subtile_values(values, half * subtiles + subtile, self.halves * subtiles)
            for half in range(self.halves)
        ]

    def subtile_partition(
        self, mma_row: Int32, tile_column: Int32, subtile: Int32, subtiles: int, thread: Int32 | None = None
    ) -> object:
        """The function that takes any matrix shaped like D to a thread's elements of one subtile. `mma_row` counts
        from the top of D. `thread` is a number in the consumer's warpgroup, by default the caller's."""
        if thread is None:
            thread = self.thread()
        where = (mma_row, tile_column * subtiles + subtile)
        return wgmma.subtile_partition(self.d_columns // subtiles, where, thread)

    def element_of(self, accumulator: Int32, first_mma_row: Int32, tile_column: Int32) -> tuple:
        """The row and column of D to which one of the thread's accumulators belongs, and whether it is an up."""
        value, mma_row = cute.idx2crd(accumulator, (wgmma.values_per_thread(self.n), self.share_mma_rows))
        # The shuffle changes nothing, but keeps ptxas from working all this out early and holding it in registers.
        thread = arch.shuffle_sync(arch.thread_idx()[0], arch.lane_idx()) % WARPGROUP_THREADS
        offset = wgmma.accumulator_layout(self.n)((thread, value))
        row, column = cute.idx2crd(offset, (MMA_M, self.n))
        is_up = self.is_gated and column >= self.d_columns
        d_row = (first_mma_row + mma_row) * MMA_M + row
        d_column = tile_column * self.d_columns + column % self.d_columns
        return d_row, d_column, is_up

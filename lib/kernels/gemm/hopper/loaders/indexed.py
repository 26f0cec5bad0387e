"""The loader for an A whose rows a_rows picks. TMA cannot gather, so the producer's whole warpgroup copies those rows
by cp.async, and its first warp loads the other operand by TMA. A stage's mbarrier waits for both."""

from __future__ import annotations

from dirk import Boolean, Int32, cute
from dirk.cute import Tensor, arch
from dirk.kernels.common.bounds import copy_or_zero
from dirk.kernels.common.rings import make_tma_ring
from dirk.kernels.common.tma import TmaSource
from dirk.kernels.common.warpgroups import WARPGROUP_THREADS, WARPGROUP_WARPS
from dirk.kernels.gemm.indexed import ABSENT, IndexedRows
from dirk.pipeline import PipelineAsync, PipelineState

from ..schedulers import Work
from .tma import TmaLoader

COPY_BYTES = 16


class RowCopies:
    """Copies any k-tile of the rows from `first_row` on into `buffers`, which are (row, k, stage).

    In each pass, a warp copies a few neighbouring rows. Its lanes hold the stored numbers of all its rows between them,
    and shuffle them out, since the producer has too few registers for each thread to hold its own."""

    def __init__(self, matrix: IndexedRows, first_row: Int32, buffers: Tensor) -> None:
        self.matrix = matrix
        self.buffers = buffers
        self.rows, self.tile_k, _ = cute.product_each(buffers.shape)
        self.vector = COPY_BYTES // buffers.dtype.bytes
        self.lanes_per_row = self.tile_k // self.vector
        self.warp_rows = arch.WARP_SIZE // self.lanes_per_row  # in a pass
        self.first_row_of_warp = arch.warp_idx() * self.warp_rows
        places = range(0, self.rows // WARPGROUP_WARPS, arch.WARP_SIZE)
        self.stored_rows = [matrix.stored_row(first_row + self._row_at(place + arch.lane_idx())) for place in places]

    def _row_at(self, place: Int32) -> Int32:
        """The row of the tile that has this place among the warp's rows."""
        return (
            place // self.warp_rows * self.warp_rows * WARPGROUP_WARPS + self.first_row_of_warp + place % self.warp_rows
        )

    def issue(self, k_tile: Int32, stage: Int32) -> None:
        row_in_pass, vector = divmod(arch.lane_idx(), self.lanes_per_row)
        k = k_tile * self.tile_k + vector * self.vector
        for place in range(0, self.rows // WARPGROUP_WARPS, self.warp_rows):
            register, lane = divmod(place, arch.WARP_SIZE)
            stored_row = arch.shuffle_sync(self.stored_rows[register], lane + row_in_pass)
            where = (self._row_at(place) + row_in_pass, vector * self.vector, stage)
            destination = cute.domain_offset(where, self.buffers).iterator._swizzled_address()
            source = self.matrix.row_address(stored_row) + k * self.buffers.dtype.bytes
            copy_or_zero(destination, source, COPY_BYTES, (stored_row != ABSENT) & (k < Int32(self.matrix.shape[1])))


class IndexedLoader(TmaLoader):
    def make_tensor_maps(self) -> None:
        self.side = int(self.plan.transposes)  # of the indexed operand
        other = self.operands[1 - self.side]
        policy = self.cache_policies[other.side]
        self.sources = [[], []]
        self.sources[other.side] = [TmaSource(other, i, self.cluster, policy) for i in range(len(other.sources))]

    def make_ring(self, barriers: cute.Pointer, releasing_warps: int) -> PipelineAsync:
        """Each warp arrives as it acquires the stage, to expect its share of TMA's bytes. Each thread arrives when its
        own copies have landed."""
        if arch.warp_idx() == WARPGROUP_WARPS:
            self.prefetch_tensor_maps()
        share = self.operands[1 - self.side].stage_bytes // WARPGROUP_WARPS
        arrivals = WARPGROUP_WARPS + WARPGROUP_THREADS
        return make_tma_ring(barriers, self.plan.stages, share, releasing_warps, self.plan.cluster, arrivals)

    def is_loading_warp(self, warp: Int32) -> Boolean:
        return True

    def start(self, ring: PipelineAsync, stages: list) -> None:
        super().start(ring, stages)
        self.is_first_warp = arch.make_warp_uniform(arch.warp_idx()) == 0

    def start_tile(self, work: Work, position: PipelineState) -> tuple:
        tma_copies = super().start_tile(work, position)
        matrix = self.problem.matrices_of(work.batch)["ab"[self.side]]
        first_row = (work.row, work.column)[self.side] * self.plan.tile[self.side]
        return tma_copies, RowCopies(matrix, first_row, self.stages[self.side])

    def load(self, copies: tuple, k_tile: Int32, position: PipelineState) -> None:
        tma_copies, row_copies = copies
        if self.is_first_warp:
            super().load(tma_copies, k_tile, position)
        row_copies.issue(k_tile, position.index)
        arch.cp_async_mbarrier_arrive_noinc(self.ring.producer_get_barrier(position))

    def finish(self, position: PipelineState) -> None:
        arch.cp_async_commit_group()
        arch.cp_async_wait_group(0)
        super().finish(position)

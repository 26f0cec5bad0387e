"""The loader for an A whose rows a_rows picks. TMA cannot gather, so the producer's whole warpgroup copies those rows
by cp.async, and its first warp loads the other operand by TMA. A stage's mbarrier waits for both."""

from __future__ import annotations

import _core
from dirk import Boolean, Int32, Int64, Uint32, cute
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
    """Copies any k-tile of the rows from `first_row` on into `buffers`, which are (row, k, stage). In each pass,
    neighbouring threads copy neighbouring vectors of a few rows.

    A warp that runs alone takes several cycles for each instruction, and a k-tile must not take it longer than it takes
    the tensor cores. So a thread looks its rows up once, and each address then costs one multiply-add of 32 bits."""

    def __init__(self, matrix: IndexedRows, first_row: Int32, buffers: Tensor) -> None:
        self.matrix = matrix
        self.buffers = buffers
        rows, self.tile_k, _ = cute.product_each(buffers.shape)
        vector = COPY_BYTES // buffers.dtype.bytes
        threads_per_row = self.tile_k // vector
        self.own_row, own_vector = divmod(arch.thread_idx()[0], threads_per_row)
        self.own_k = own_vector * vector
        passes = range(0, rows, WARPGROUP_THREADS // threads_per_row)
        self.stored_rows = {row: matrix.stored_row(first_row + self.own_row + row) for row in passes}

    def issue(self, k_tile: Int32, stage: Int32) -> None:
        element_bytes = self.buffers.dtype.bytes
        k = k_tile * self.tile_k + self.own_k
        in_first_row = self.matrix.addresses[0] + Int64(k) * element_bytes
        pitch = Uint32(self.matrix.ld * element_bytes)
        for row, stored_row in self.stored_rows.items():
            destination = cute.domain_offset((self.own_row + row, self.own_k, stage), self.buffers).iterator
            source = _core.asm(
                "mad.wide.u32 $0, $1, $2, $3;", stored_row, pitch, in_first_row, result=Int64, effects="none"
            )
            is_inside = (stored_row != ABSENT) & (k < Int32(self.matrix.shape[1]))
            copy_or_zero(destination._swizzled_address(), source, COPY_BYTES, is_inside)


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

"""The loader for operands whose lines are aligned to only 4 or 8 bytes, which TMA cannot take. The producer's whole
warpgroup copies by cp.async. It also transposes 32-bit elements, which wgmma can read only if they are k-major."""

from __future__ import annotations

from math import gcd

import dirk
from dirk import Boolean, Int32, cute
from dirk.cute import Tensor, arch
from dirk.kernels.common.bounds import copy_or_zero
from dirk.kernels.common.rings import make_thread_ring, producer_position
from dirk.kernels.common.tma import StagedOperand
from dirk.kernels.common.warpgroups import WARPGROUP_THREADS
from dirk.kernels.gemm.matrices import Matrix
from dirk.kernels.gemm.problem import Problem
from dirk.pipeline import PipelineAsync, PipelineState
from dirk.utils import LayoutEnum

from ..plan import Plan
from ..schedulers import Work
from . import Loader

MOST_IN_FLIGHT = 3  # k-tiles


def _copy_tile(matrix: Tensor, corner: tuple, stage: Tensor, copy_bytes: int) -> None:
    """Copies the tile of (rows, k) at `corner`, with zeros for what lies beyond the matrix. A line is a row or a
    column, whichever is contiguous in global memory. Neighbouring threads copy neighbouring vectors of a line."""
    is_k_major = isinstance(matrix.stride[1], int) and matrix.stride[1] == 1
    shape = cute.product_each(stage.shape)
    lines, line_length = shape if is_k_major else shape[::-1]
    element_bytes = matrix.dtype.bytes
    transposes = element_bytes == 4 and not is_k_major
    vector = 1 if transposes else copy_bytes // element_bytes

    threads_per_line = gcd(line_length // vector, WARPGROUP_THREADS)
    lines_at_once = WARPGROUP_THREADS // threads_per_line
    thread_in_line, first_line = cute.idx2crd(arch.thread_idx()[0], (threads_per_line, lines_at_once))
    remaining = tuple([Int32(extent - start) for extent, start in zip(matrix.shape, corner)])
    tile = cute.domain_offset(corner, matrix)
    for line in dirk.range(first_line, lines, lines_at_once, unroll=4):
        for start in range(0, line_length, threads_per_line * vector):
            along = start + thread_in_line * vector
            where = (line, along) if is_k_major else (along, line)
            destination = cute.domain_offset(where, stage).iterator
            source = cute.domain_offset(where, tile).iterator
            copy_or_zero(
                destination._swizzled_address(),
                source.address,
                vector * element_bytes,
                cute.elem_less(where, remaining),
            )


class CpAsyncLoader(Loader):
    """A thread can only wait for its own copies, so it commits each stage a few k-tiles after it began to fill it."""

    @classmethod
    def stage_operand(cls, problem: Problem, plan: Plan, matrix: Matrix, side: int) -> StagedOperand:
        operand = super().stage_operand(problem, plan, matrix, side)
        if operand.dtype.width == 32:
            operand.order = LayoutEnum.ROW_MAJOR
        return operand

    def __init__(self, problem: Problem, plan: Plan, operands: list) -> None:
        super().__init__(problem, plan, operands)
        assert len(operands) == 2, "cp.async loads only A and B"
        # The consumers hold up to two stages, and would wait for ever for one that is kept back beyond that.
        self.in_flight = min(plan.stages - 2, MOST_IN_FLIGHT)

    def make_ring(self, barriers: cute.Pointer, releasing_warps: int) -> PipelineAsync:
        return make_thread_ring(barriers, self.plan.stages, releasing_warps)

    def is_loading_warp(self, warp: Int32) -> Boolean:
        return True

    def start(self, ring: PipelineAsync, stages: list) -> None:
        super().start(ring, stages)
        self.oldest = producer_position(self.plan.stages)  # the first stage that has not been committed
        arch.griddepcontrol_wait()

    def start_tile(self, work: Work, position: PipelineState) -> list:
        product = self.problem.at(work.batch)
        return [(product.a.planes()[0], work.row), (product.b.planes()[0], work.column)]

    def load(self, copies: list, k_tile: Int32, position: PipelineState) -> None:
        for operand, buffers, (matrix, row_tile) in zip(self.operands, self.stages, copies):
            corner = (row_tile * operand.tile[0], k_tile * operand.tile[1])
            _copy_tile(matrix, corner, buffers[None, None, position.index], self.plan.copy_bytes)
        arch.cp_async_commit_group()

    def commit_landed(self, position: PipelineState) -> None:
        if position.count > self.in_flight:
            self.commit_oldest(self.in_flight)

    def finish(self, position: PipelineState) -> None:
        while self.oldest.count < position.count:
            self.commit_oldest(0)

    def commit_oldest(self, still_in_flight: int) -> None:
        arch.cp_async_wait_group(still_in_flight)
        arch.fence_view_async_shared()  # between these writes and wgmma's reads
        self.ring.producer_commit(self.oldest)
        self.oldest.advance()

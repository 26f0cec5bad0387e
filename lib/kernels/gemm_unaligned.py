"""A loader and a store for the GEMM that move single elements, so any address, stride and extent will do."""

from __future__ import annotations

import dirk
from dirk import Boolean, Int32, cute, pipeline, utils
from dirk.cute import Tensor, arch

from .edges import read_inside, write_inside
from .gemm import WARPGROUP, StagedStore, threads, tile_of


def _share_of(matrix: Tensor, tile: tuple, where: tuple) -> tuple:
    """Functions that give a thread's elements of a tile, and of the matrix's tile at `where`. The warpgroup's threads
    lie side by side along the matrix's contiguous mode."""
    if utils.LayoutEnum.from_tensor(matrix) is utils.LayoutEnum.ROW_MAJOR:
        lanes = cute.make_layout((WARPGROUP // tile[1], tile[1]), (tile[1], 1))
    else:
        lanes = cute.make_layout((tile[0], WARPGROUP // tile[0]))

    def of_tile(whole: Tensor) -> Tensor:
        return cute.local_partition(whole, lanes, arch.thread_idx()[0] % WARPGROUP)

    return of_tile, lambda whole: of_tile(cute.local_tile(whole, tile, where))


class DirectLoader:
    """All threads of the producer load, a square of a stage at a time."""

    registers = 88
    SQUARE = (64, 64)

    def __init__(self, operands: tuple, layouts: tuple, cluster: tuple) -> None:
        assert cluster == (1, 1), "only TMA can multicast"
        self.operands = operands

    def make_ring(self, barriers: cute.Pointer, stages: int, consumers: int) -> pipeline.PipelineAsync:
        return pipeline.PipelineAsync.create(stages, threads(WARPGROUP), threads(consumers), barriers)

    def is_active(self, warp: Int32) -> bool:
        return True

    def releases(self, warp: Int32) -> Boolean:
        return arch.thread_idx()[0] % WARPGROUP == 0

    def start_tile(self, buffers: tuple, tile: tuple) -> list:
        return list(zip(self.operands, buffers, tile))

    def load(self, copies: list, step: Int32, stage: Int32, barrier: cute.Pointer) -> None:
        for matrix, buffer, index in copies:
            squares = tile_of(buffer)[0] // self.SQUARE[0]
            for square in dirk.range(squares, unroll=1):
                of_tile, of_matrix = _share_of(matrix, self.SQUARE, (index * squares + square, step))
                destination = cute.local_tile(buffer[None, None, stage], self.SQUARE, (square, 0))
                of_tile(destination).store(read_inside(matrix, of_matrix))
        arch.fence_view_async_shared()


class DirectStore(StagedStore):
    """The consumer's threads read a piece back line by line, so that each warp's stores are contiguous."""

    def drain(self, buffer: Tensor, where: tuple) -> None:
        self.barrier.arrive_and_wait()
        for half in dirk.range(2, unroll=1):  # the addresses of a whole piece would not fit beside the accumulators
            rows = (self.piece[0] // 2, self.piece[1])
            of_tile, of_matrix = _share_of(self.d, rows, (where[0] * 2 + half, where[1]))
            write_inside(self.d, of_matrix, of_tile(cute.local_tile(buffer, rows, (half, 0))).load())

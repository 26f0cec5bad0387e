"""Shares D out among threads that work alone. Each has a thread tile: a few columns of a few neighbouring rows."""

from __future__ import annotations

from _core import target_has
from dirk import Int32, Int64, Uint64, cute
from dirk.cute import Tensor, arch

from ..common.launches import follow_previous_kernel
from .matrices import lines_are_rows
from .problem import Problem

THREADS = 256


def row_partition(row: Int32, column: Int32, columns: int) -> object:
    """The function that takes any matrix to `columns` neighbouring elements of one row."""

    def partition(matrix: Tensor) -> Tensor:
        start = cute.domain_offset((row, column), matrix).iterator
        return cute.make_tensor(start, cute.make_layout(columns, matrix.stride[1]))

    return partition


class ThreadTiles:
    """The grid's threads take the thread tiles in the order of D's lines, product after product. A `team` of
    neighbouring threads, which is a power of two up to a warp, takes each tile together."""

    def __init__(self, problem: Problem, thread_tile: tuple, team: int = 1) -> None:
        self.team = team
        self.is_batched = problem.is_batched
        self.goes_down = not lines_are_rows(problem.d.layout)
        self.rows, self.columns = thread_tile
        self.down, self.across = cute.ceil_div((problem.m, problem.n), thread_tile)
        self.count = Int64(self.across) * self.down * problem.count

    def launch(self, work: object, stream: Uint64) -> None:
        """Each thread calls work(its product's number, its first row, its first column)."""
        blocks = Int32(cute.ceil_div(self.count, THREADS // self.team))
        self.by_thread_tiles(work).launch(blocks, THREADS, stream=stream, use_pdl=target_has("dependent_launch"))

    @cute.kernel
    def by_thread_tiles(self, work: object) -> None:
        tile = Uint64(arch.block_idx()[0]) * (THREADS // self.team) + arch.thread_idx()[0] // self.team
        length, lines = (self.down, self.across) if self.goes_down else (self.across, self.down)
        line_in_batch, position = divmod(tile, Uint64(length))
        number, line = divmod(line_in_batch, Uint64(lines)) if self.is_batched else (0, line_in_batch)
        row, column = (position, line) if self.goes_down else (line, position)
        follow_previous_kernel()
        if tile < Uint64(self.count):
            work(Int32(number), Int32(row) * self.rows, Int32(column) * self.columns)


class BlockTiles(ThreadTiles):
    """Each block takes the thread tiles within one larger tile of D. There must be a single product."""

    def __init__(self, problem: Problem, thread_tile: tuple, block_tile: tuple) -> None:
        super().__init__(problem, thread_tile)
        self.threads = (block_tile[1] // self.columns, block_tile[0] // self.rows)  # across and down

    def launch(self, work: object, stream: Uint64) -> None:
        self.blocks = cute.ceil_div((self.across, self.down), self.threads)
        self.by_block_tiles(work).launch(cute.size(self.blocks), cute.size(self.threads), stream=stream)

    @cute.kernel
    def by_block_tiles(self, work: object) -> None:
        block = cute.idx2crd(arch.block_idx()[0], self.blocks)
        thread = cute.idx2crd(arch.thread_idx()[0], self.threads)
        column = block[0] * self.threads[0] + thread[0]
        row = block[1] * self.threads[1] + thread[1]
        if (column < self.across) & (row < self.down):
            work(Int32(0), row * self.rows, column * self.columns)

"""A scheduler deals the tiles of D out to blocks.

The host makes it and launches its `grid`. Each block calls run(work), which calls work(number, corner) for each of
the block's tiles. `number` is the product's, and `corner` is the row and column of the tile's first element."""

from __future__ import annotations

from dirk import Int32, Int64, cute
from dirk.cute import arch
from dirk.kernels import gemm
from dirk.utils.tile_scheduler import in_bands

from ..problem import Problem

BAND = 8  # rows of tiles, so that those in flight together form a near square and share their operands in L2
LONGEST_GRID_Y = 65535


def corner_of(tile_coordinate: tuple, tile: tuple) -> tuple:
    return tuple([Int32(index * extent) for index, extent in zip(tile_coordinate, tile)])


def _banded_corner(index: Int32, shape: tuple, tile: tuple) -> tuple:
    rows, columns = cute.ceil_div(shape[:2], tile)
    return corner_of(in_bands(index, columns, rows, BAND), tile)


class TileScheduler:
    """There is a block for each tile of each product. The grid's x counts tiles, and its y and z count products."""

    def __init__(self, problem: Problem, tile: tuple, resident_blocks: Int32) -> None:
        self.problem = problem
        self.tile = tile
        z = (problem.count - 1) // LONGEST_GRID_Y + 1
        y = (problem.count - 1) // z + 1
        self.grid = (cute.size(cute.ceil_div((problem.m, problem.n), tile)), y, z)

    def run(self, work: object) -> None:
        index, y, z = arch.block_idx()
        number = Int64(z) * self.grid[1] + y if self.problem.is_batched else 0
        if number < self.problem.count:
            self.run_block(work, Int32(number), index)

    def run_block(self, work: object, number: Int32, index: Int32) -> None:
        """`index` is the block's number within its product."""
        work(number, _banded_corner(index, (self.problem.m, self.problem.n), self.tile))


class GroupScheduler:
    """For groups, whose sizes are in device memory. Persistent blocks take the tiles of all the groups in turn."""

    def __init__(self, problem: Problem, tile: tuple, resident_blocks: Int32) -> None:
        self.problem = problem
        self.tile = tile
        self.grid = Int32(min(gemm.groups.most_tiles(problem, tile), resident_blocks))

    def run(self, work: object) -> None:
        finder = gemm.groups.GroupFinder(self.problem, self.tile)
        turn = Int32(arch.block_idx()[0])
        while finder.has_tile(turn):
            group, index = finder.find(turn)
            work(group, _banded_corner(index, self.problem.shape_of(group), self.tile))
            arch.sync_threads()  # the next tile's loads overwrite the store's buffer
            turn += self.grid

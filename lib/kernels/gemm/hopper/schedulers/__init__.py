"""A scheduler decides which tiles of D, and which of their k-tiles, each cluster computes.

It deals out cluster tiles: the tiles of a cluster's blocks, side by side. They are numbered product by product through
the batch. Within a product the numbers run down bands of a few rows, so that the tiles that are in flight together form
a near square, and share their operands in L2."""

from __future__ import annotations

import dirk
from dirk import Boolean, Int32, Uint32, cute
from dirk.cute import arch
from dirk.kernels import gemm
from dirk.kernels.common.calls import argument
from dirk.kernels.gemm.problem import Problem
from dirk.utils.tile_scheduler import in_bands

from ..plan import Plan

__deferred__ = {"data_parallel": "", "grouped": "", "split_k": "", "triangular": ""}

MOST_CLUSTERS = 2**30  # in a grid that is not persistent


class Work:
    """What one block does in one turn: the k-tiles from `first_k_tile` to before `end_k_tile` of one tile.

    `row` and `column` count a block's tiles, and `batch` is the product's number, or its Range. If the result
    `is_partial`, it goes to the workspace, into the slot with the number `slot`."""

    def __init__(self, tile: tuple, k_tiles: tuple, is_partial: Boolean = False, slot: Int32 = 0) -> None:
        self.row, self.column, self.batch = tile
        self.first_k_tile, self.end_k_tile = k_tiles
        self.is_partial = is_partial
        self.slot = slot

    def k_tile_at(self, step: Int32) -> Int32:
        """The order of the k-tiles. `step` goes through their numbers."""
        return step


def quotient(a: Int32, b: Int32) -> Int32:
    """a // b for numbers that are not negative, without the instructions that round a negative quotient down."""
    return Int32(Uint32(a) // Uint32(b))


class RectangleOfTiles:
    """Numbers all the tiles of a matrix, as TriangleOfTiles does those of a triangle."""

    def __init__(self, shape: tuple, tile: tuple) -> None:
        self.rows, self.columns = cute.ceil_div(shape, tile)
        self.count = self.rows * self.columns

    def at(self, number: Int32, band: Int32) -> tuple:
        """A tile's row and column. A band has `band` rows of tiles or, if that is negative, as many columns."""
        length, lines = (self.rows, self.columns) if band < 0 else (self.columns, self.rows)
        line, position = in_bands(number, length, lines, abs(band))
        return (position, line) if band < 0 else (line, position)


class Scheduler:
    """The interface. The host makes a scheduler and asks for its `grid`. In the kernel, the producer and each consumer
    loop over `turns`, and ask for the `work` of each. They do not talk to each other, so both methods must give the
    same answers to every thread of a block. The producer calls them before it has waited for the stream's previous
    kernel, so a scheduler that reads global memory must call griddepcontrol_wait itself.

    A subclass defines `work`. The other methods here give each cluster every so-many-th tile."""

    def __init__(self, problem: Problem, plan: Plan, tile: object) -> None:
        self.cluster = plan.cluster
        self.is_persistent = plan.is_persistent
        self.is_batched = problem.is_batched
        self.cluster_tile = (tile.m * plan.cluster[0], tile.d_columns * plan.cluster[1])
        self.k_tiles = cute.ceil_div(Int32(problem.k), tile.k)  # of a whole tile
        if problem.d.triangle:
            triangle = problem.matrices_of(0)["d"].triangle
            self.numbering = gemm.triangles.TriangleOfTiles(triangle, problem.n, self.cluster_tile)
        else:
            self.numbering = RectangleOfTiles((problem.m, problem.n), self.cluster_tile)
        self.tiles = self.numbering.count * problem.count  # cluster tiles, in the whole batch
        self.band = argument(Int32, "band")

    def grid(self, resident_clusters: Int32) -> tuple:
        """In blocks. `resident_clusters` is how many clusters the GPU can run at once."""
        return (self.cluster[0] * self.clusters_to_launch(resident_clusters), self.cluster[1], self.cluster[2])

    def turns(self, first: Int32 = 0, stride: int = 1) -> object:
        """Something to loop over, with an item for every `stride`th of this cluster's turns, from its `first`."""
        cluster, clusters = self.cluster_in_grid()
        end = self.end_of_turns(cluster, clusters)
        return dirk.range(cluster + first * clusters, end, stride * clusters, unroll=1)

    def has_work(self, turn: Int32) -> Boolean:
        """It is asked at the start of each turn. If it says no, that turn and all after it are dropped."""
        return True

    def work(self, turn: Int32) -> Work:
        """What this block does in one of the `turns`."""
        raise NotImplementedError

    # The rest is for subclasses to use or to override.

    def clusters_to_launch(self, resident_clusters: Int32) -> Int32:
        return min(self.tiles, resident_clusters if self.is_persistent else MOST_CLUSTERS)

    def end_of_turns(self, cluster: Int32, clusters: Int32) -> Int32:
        return self.tiles

    def cluster_in_grid(self) -> tuple:
        """This cluster's number, and how many there are."""
        return arch.block_idx()[0] // self.cluster[0], arch.grid_dim()[0] // self.cluster[0]

    def block_in_cluster(self) -> tuple:
        """This block's row and column in its cluster."""
        return arch.block_idx()[0] % self.cluster[0], arch.block_idx()[1]

    def coordinates_of(self, number: Int32) -> tuple:
        """The row and column of a cluster tile, from its number within its product."""
        return self.numbering.at(number, self.band)

    def tile_at(self, number: Int32, block: tuple) -> tuple:
        """The row, column and batch of the tile that the block at `block` in its cluster has in a cluster tile."""
        batch = quotient(number, self.numbering.count) if self.is_batched else 0
        row, column = self.coordinates_of(number - batch * self.numbering.count)
        return row * self.cluster[0] + block[0], column * self.cluster[1] + block[1], batch

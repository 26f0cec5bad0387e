"""The schedule for groups, whose sizes only the device knows. The tiles of all the groups are numbered in turn, and
each is computed by one block."""

from __future__ import annotations

from dirk import Boolean, Int32, Int64, cute
from dirk.cute import arch
from dirk.kernels.gemm import hopper
from dirk.kernels.gemm.groups import GroupFinder, most_tiles
from dirk.kernels.gemm.problem import Problem

from ..batches import has_own_maps, left_sizes
from ..plan import Plan
from ..tile import Tile
from . import MOST_CLUSTERS, RectangleOfTiles, Scheduler, Work


class GroupScheduler(Scheduler):
    """A turn is the number of a cluster tile. `tiles` is only a bound, so the turns end early."""

    def __init__(self, problem: Problem, plan: Plan, tile: Tile) -> None:
        self.has_own_k = problem.is_grouped and problem.ranged_side is None
        if plan.reduction != "none":
            raise ValueError("in groups, tiles cannot share their k")
        if plan.ping_pong and self.has_own_k:
            raise ValueError("if each group has its own k, the consumers cannot alternate")
        super().__init__(problem, plan, tile)
        self.problem = problem
        self.tile_k = tile.k
        self.left_sizes = left_sizes() if has_own_maps(plan.form) else None
        self.tiles = Int32(min(most_tiles(problem, self.cluster_tile), MOST_CLUSTERS))

    def turns(self, first: Int32 = 0, stride: int = 1) -> object:
        arch.griddepcontrol_wait()  # the stream's previous kernel may be the one that writes the sizes
        self.finder = GroupFinder(self.problem, self.cluster_tile, self._has_maps)
        return super().turns(first, stride)

    def _has_maps(self, group: Int32) -> Boolean:
        return self.left_sizes is None or (self.left_sizes + Int64(group) * 3).read((0,))[0] == 0

    def has_work(self, turn: Int32) -> Boolean:
        return self.finder.has_tile(turn)

    def work(self, turn: Int32) -> Work:
        group, number = self.finder.find(turn)
        m, n, k = self.problem.shape_of(group)
        row, column = RectangleOfTiles((m, n), self.cluster_tile).at(number, self.band)
        block = self.block_in_cluster()
        tile = (row * self.cluster[0] + block[0], column * self.cluster[1] + block[1], group)
        if self.problem.has_whole_operands:
            return hopper.edges.EdgesFirst(tile, self.problem.ranged_extent)
        # A group with no k still has a D. It multiplies one k-tile of the zeros that lie beyond its edge.
        k_tiles = max(cute.ceil_div(Int32(k), self.tile_k), 1) if self.has_own_k else self.k_tiles
        return Work(tile, (0, k_tiles))

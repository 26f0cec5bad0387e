"""Groups: the products of a batch whose sizes are in device memory.

Either an array has every product's m, n and k, or the products are consecutive ranges of one axis, and an array has
where each ends. No kernel runs ahead to count their tiles: each warp that needs to know finds its own."""

from __future__ import annotations

import _core
from dirk import Boolean, Int32, Int64, Uint32, cute
from dirk.cute import arch

from ..common.memory import CACHE_LINE, pointer
from .problem import Problem, Range

WINDOW = arch.WARP_SIZE  # groups
TOP_RANK = 3  # of a range of k, which has rank r if it is at least 2^r times as long as the mean


def _scan(value: Int32, combine: object) -> Int32:
    """Combines the values of this lane and of all before it."""
    for distance in (1, 2, 4, 8, 16):
        before = arch.shuffle_sync_up(value, distance)
        value = combine(value, before) if arch.lane_idx() >= distance else value
    return value


def _before_lane(values: Int32, lane: Int32, before_first: Int32) -> Int32:
    """The value of the lane before this one."""
    shuffled = arch.shuffle_sync(values, max(lane - 1, 0))
    return shuffled if lane > 0 else before_first


def byte_mask(first: Int32, end: Int32) -> Uint32:
    """The bits of a word's bytes from `first` to before `end`. Either may lie outside the word."""
    below_first, below_end = [Uint32((Int64(1) << 8 * min(max(x, 0), 4)) - 1) for x in (first, end)]
    return below_end & ~below_first


def most_tiles(problem: Problem, tile: tuple) -> Int64:
    """A bound on the tiles of all the groups, for the host. Each range may end in a tile that is partly empty."""
    extents = (problem.m, problem.n)
    counts = [Int64(count) for count in cute.ceil_div(extents, tile)]
    side = problem.ranged_side
    if side is None:
        return min(counts[0] * counts[1], 2**31) * problem.count
    return min(counts[side] + problem.count - 1, extents[side]) * counts[1 - side]


class GroupFinder:
    """Numbers the tiles of all the groups in turn, and finds those that a warp asks for, in rising order.

    The warp looks at a window of 32 groups, one in each lane. So a group that is empty, or belongs to other blocks,
    costs a fraction of a load. A whole warp makes the finder and calls its methods, after any griddepcontrol_wait.

    Tiles are dealt out in turn, which is fair only if neighbours take about as long. So ranges of k are gone through
    once for each rank, starting with the longest."""

    def __init__(self, problem: Problem, tile: tuple, is_wanted: object = None) -> None:
        """With `is_wanted`, a function of a group's number, it passes over the other groups."""
        self.problem = problem
        self.is_wanted = is_wanted or (lambda group: True)
        self.tile = tile
        self.has_ranks = problem.has_ranges_of_k
        self.rank = Int32(TOP_RANK) if self.has_ranks else 0
        if problem.has_ranges:  # the later windows then come from L1
            entry = min(arch.lane_idx() * (CACHE_LINE // 4), problem.count - 1)
            _core.asm("prefetch.global.L1 [$0];", (self._ends() + entry).address)
        self._look_at(Int32(0), Int32(0), Int32(0))

    def has_tile(self, number: Int32) -> Boolean:
        """Moves the window on to that tile's group, or else to the last."""
        tiles = arch.shuffle_sync(self.tile_ends, WINDOW - 1)
        while (number >= tiles) & (self._has_next_window() | (self.rank > 0)):
            first_group, end_before = self.first_group + WINDOW, arch.shuffle_sync(self.ends, WINDOW - 1)
            if self.has_ranks and not self._has_next_window():
                first_group, end_before = Int32(0), Int32(0)
                self.rank -= 1
            self._look_at(first_group, tiles, end_before)
            tiles = arch.shuffle_sync(self.tile_ends, WINDOW - 1)
        return number < tiles

    def find(self, number: Int32) -> tuple:
        """After has_tile. Gives the tile's product, as Problem.at takes it, and the tile's number within that."""
        lane = arch.popc(arch.vote_ballot_sync(self.tile_ends <= number))
        group = self.first_group + lane
        if self.problem.has_ranges:
            first = _before_lane(self.ends, lane, self.end_before)
            group = Range(group, first, arch.shuffle_sync(self.ends, lane) - first)
        return group, number - _before_lane(self.tile_ends, lane, self.tiles_before)

    def _has_next_window(self) -> Boolean:
        return self.problem.count - self.first_group > WINDOW

    def _is_due(self, group: Range) -> Boolean:
        mean = max(self.problem.ranged_extent // self.problem.count, 1)
        return sum([Int32(group.size >> rank >= mean) for rank in range(1, TOP_RANK + 1)]) == self.rank

    def _ends(self) -> cute.Pointer:
        return pointer(Int32, self.problem.addresses["group_ends"])

    def _look_at(self, first_group: Int32, tiles_before: Int32, end_before: Int32) -> None:
        """Each lane learns where its group's range and its tiles end. A lane beyond the last group has no tiles."""
        problem = self.problem
        lane = arch.lane_idx()
        last_lane = problem.count - 1 - first_group
        group = first_group + min(lane, last_lane)
        self.first_group = first_group
        self.tiles_before = tiles_before
        self.end_before = end_before
        self.ends = Int32(0)
        if problem.has_ranges:
            # An end that falls counts as the greatest before it, so that the ranges never overlap or leave the matrix.
            given = self._ends().read((group,))[0]
            self.ends = _scan(max(min(given, problem.ranged_extent), end_before), max)
            first = _before_lane(self.ends, lane, end_before)
            group = Range(group, first, self.ends - first)
        tiles = Int32(cute.size(cute.ceil_div(problem.shape_of(group)[:2], self.tile)))
        has_tiles = (lane <= last_lane) & self.is_wanted(group) & (not self.has_ranks or self._is_due(group))
        self.tile_ends = tiles_before + _scan(tiles if has_tiles else Int32(0), lambda a, b: a + b)

"""Which tiles each cluster computes, and in what order. Nothing is shared out at run time, so no counter is needed.

A column is all the tiles of one head of one sequence, or of a pair of heads if a cluster takes two. Tiles that run at
the same time should be of few columns, so that their keys stay in L2, and all clusters should finish together."""

from __future__ import annotations

import dirk
from dirk import Int32, Uint32, cute
from dirk.cute import arch

from ..problem import Problem, Sequence

SECTION_COLUMNS = 16  # of a ragged sequence, that run at the same time


def divide(number: Int32, divisor: Int32) -> tuple:
    """divmod of numbers that are not negative."""
    quotient = Int32(Uint32(number) // Uint32(divisor))
    return quotient, number - quotient * divisor


def snake(turn: Int32, cluster: Int32, clusters: Int32) -> Int32:
    """The place of a cluster's tile in a list that is dealt out forwards and backwards by turns. That evens out a list
    whose costs fall."""
    return turn * clusters + (cluster if turn % 2 == 0 else clusters - 1 - cluster)


class PlainOrder:
    """For tiles that all cost the same. Make an order in the host function."""

    def __init__(self, problem: Problem, tile_queries: int, cluster_heads: int, most_clusters: Int32) -> None:
        self.problem, self.tile_queries = problem, tile_queries
        self.head_columns = problem.heads // cluster_heads
        self.columns = problem.sequences * self.head_columns
        self.tiles = cute.ceil_div(problem.queries, tile_queries)
        self.clusters = Int32(min(dirk.Int64(self.columns) * self.tiles, most_clusters))

    def each(self, cluster: Int32, visit: object) -> None:
        """A whole warp calls this, which calls visit(sequence, column of its heads, tile) for each of the cluster's."""
        for number in dirk.range(cluster, self.columns * self.tiles, self.clusters, unroll=1):
            self._visit(*divide(number, self.tiles), visit)

    def _visit(self, column: Int32, tile: Int32, visit: object) -> None:
        sequence, head_column = divide(column, self.head_columns)
        visit(Sequence(self.problem, sequence), head_column, tile)


class CausalOrder(PlainOrder):
    """For tiles whose cost rises along a column. A long tile and a short one make a pair, and all pairs cost the same,
    so they are dealt out column by column. The last one or two rounds would leave clusters idle. So the tiles of those
    pairs, the tail, are dealt out singly, from the longest to the shortest."""

    def __init__(self, problem: Problem, tile_queries: int, cluster_heads: int, most_clusters: Int32) -> None:
        super().__init__(problem, tile_queries, cluster_heads, most_clusters)
        self.column_pairs = cute.ceil_div(self.tiles, 2)
        pairs = self.columns * self.column_pairs
        self.rounds = max(pairs // self.clusters - 1, 0)
        self.tail_pairs = pairs - self.rounds * self.clusters
        self.tail_columns, self.odd_pairs = divide(self.tail_pairs, self.column_pairs)  # whole ones, and one part

    def each(self, cluster: Int32, visit: object) -> None:
        turns = 2 * self.rounds + cute.ceil_div(2 * self.tail_pairs, self.clusters)
        for turn in dirk.range(turns, unroll=1):
            if turn < 2 * self.rounds:
                column, from_last = divide(turn // 2 * self.clusters + cluster, self.column_pairs)
                pair, is_long = self.column_pairs - 1 - from_last, turn % 2 == 0
            else:
                place = snake(turn - 2 * self.rounds, cluster, self.clusters)
                is_long = place < self.tail_pairs
                column, pair = self._in_tail(place if is_long else 2 * self.tail_pairs - 1 - place)
            # With an odd number of tiles, the longest is a pair by itself.
            tile = self.tiles - 1 - pair if is_long else pair - self.tiles % 2
            if tile >= 0:
                self._visit(column, tile, visit)

    def _in_tail(self, place: Int32) -> tuple:
        """The column and pair at a place in the tail, which is sorted by pair. A place below 0 gives the pair -1."""
        in_taller = self.odd_pairs * (self.tail_columns + 1)  # the first pairs also come from the partial column
        is_taller = place < in_taller
        pair, from_last = divide(place if is_taller else place - self.odd_pairs, self.tail_columns + Int32(is_taller))
        return self.columns - 1 - from_last, pair if place >= 0 else -1


class RaggedOrder(PlainOrder):
    """For lengths that only the device knows. Each 32 sequences go from the longest to the shortest, and so do the
    tiles of each section of their columns."""

    @cute.jit
    def each(self, cluster: Int32, visit: object) -> None:
        problem, lane = self.problem, arch.lane_idx()
        turn, place = (
            Int32(0),
            cluster,
        )  # of the cluster's next tile, which is counted from the current sequence's first
        for first in dirk.range(0, problem.sequences, arch.WARP_SIZE, unroll=1):
            count = min(problem.sequences - first, arch.WARP_SIZE)
            own = Sequence(problem, first + min(lane, count - 1))
            rank = (own.keys >> 4) * arch.WARP_SIZE + lane if lane < count else -1
            for _ in dirk.range(count, unroll=1):
                longest = arch.warp_redux_sync(rank, "max") % arch.WARP_SIZE
                rank = -1 if lane == longest else rank
                tiles = cute.ceil_div(arch.shuffle_sync(own.queries, longest), self.tile_queries)
                while place < tiles * self.head_columns:
                    section, within = divide(place, tiles * SECTION_COLUMNS)
                    from_last, column = divide(
                        within, min(self.head_columns - section * SECTION_COLUMNS, SECTION_COLUMNS)
                    )
                    visit(Sequence(problem, first + longest), section * SECTION_COLUMNS + column, tiles - 1 - from_last)
                    place += 2 * (self.clusters - cluster) - 1 if turn % 2 == 0 else 2 * cluster + 1  # as `snake` steps
                    turn += 1
                place -= tiles * self.head_columns


def order_class(problem: Problem) -> type:
    form = problem.form
    if form.has_query_starts or form.has_key_starts or form.has_key_lengths:
        return RaggedOrder
    return CausalOrder if form.limits_after else PlainOrder

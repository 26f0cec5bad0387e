"""Which tiles each thread block computes, and in what order. Nothing is claimed at run time, so no counter is needed.

A column is all the tiles of one head of one sequence. Tiles that run at the same time should be of few columns, so that
their keys stay in L2, and all thread blocks should finish together.

Under a causal mask, the cost of a tile rises along its column. A long tile and a short one then make a pair, and all
of a column's pairs cost the same."""

from __future__ import annotations

import dirk
from dirk import Boolean, Int32, Int64, Uint32, cute
from dirk.cute import arch

from ..problem import Problem, Sequence


def divide(number: Int32, divisor: Int32) -> tuple:
    """divmod of numbers that are not negative."""
    quotient = Int32(Uint32(number) // Uint32(divisor))
    return quotient, number - quotient * divisor


def tile_of_pair(pair: Int32, is_long: Boolean, tiles: Int32) -> Int32:
    """With an odd number of tiles, the longest is a pair by itself, whose short tile is -1."""
    return tiles - 1 - pair if is_long else pair - tiles % 2


class PlainOrder:
    """For tiles that all cost the same. Make an order in the host function."""

    def __init__(self, problem: Problem, tile_queries: int, most_workers: Int32) -> None:
        self.problem, self.tile_queries = problem, tile_queries
        self.columns = problem.sequences * problem.heads
        self.tiles = cute.ceil_div(problem.queries, tile_queries)
        self.workers = Int32(min(Int64(self.columns) * self.tiles, most_workers))

    def each(self, worker: Int32, visit: object) -> None:
        """A whole warp calls this, which calls visit(sequence, head, tile) for each tile of that thread block."""
        for number in dirk.range(worker, self.columns * self.tiles, self.workers, unroll=1):
            self._visit(*divide(number, self.tiles), visit)

    def _visit(self, column: Int32, tile: Int32, visit: object) -> None:
        sequence, head = divide(column, self.problem.heads)
        visit(Sequence(self.problem, sequence), head, tile)

    def _snake(self, turn: Int32, worker: Int32) -> Int32:
        """The place of a worker's item in a list that is dealt out forwards and backwards by turns. That evens out a
        list whose costs fall."""
        return turn * self.workers + (worker if turn % 2 == 0 else self.workers - 1 - worker)


class CausalOrder(PlainOrder):
    """Deals out pairs, column by column. The last one or two rounds would leave workers idle. So the tiles of those
    pairs, the tail, are dealt out singly, from the longest to the shortest."""

    def __init__(self, problem: Problem, tile_queries: int, most_workers: Int32) -> None:
        super().__init__(problem, tile_queries, most_workers)
        self.column_pairs = cute.ceil_div(self.tiles, 2)
        pairs = self.columns * self.column_pairs
        self.rounds = max(pairs // self.workers - 1, 0)
        self.tail_pairs = pairs - self.rounds * self.workers
        self.tail_columns, self.odd_pairs = divide(self.tail_pairs, self.column_pairs)  # whole ones, and one part

    def each(self, worker: Int32, visit: object) -> None:
        turns = 2 * self.rounds + cute.ceil_div(2 * self.tail_pairs, self.workers)
        for turn in dirk.range(turns, unroll=1):
            if turn < 2 * self.rounds:
                column, from_last = divide(turn // 2 * self.workers + worker, self.column_pairs)
                pair, is_long = self.column_pairs - 1 - from_last, turn % 2 == 0
            else:
                place = self._snake(turn - 2 * self.rounds, worker)
                is_long = place < self.tail_pairs
                column, pair = self._in_tail(place if is_long else 2 * self.tail_pairs - 1 - place)
            tile = tile_of_pair(pair, is_long, self.tiles)
            if tile >= 0:
                self._visit(column, tile, visit)

    def _in_tail(self, place: Int32) -> tuple:
        """The column and pair at a place in the tail, which is sorted by pair. A place below 0 gives the pair -1."""
        in_taller = self.odd_pairs * (self.tail_columns + 1)  # the first pairs also come from the partial column
        is_taller = place < in_taller
        pair, from_last = divide(place if is_taller else place - self.odd_pairs, self.tail_columns + Int32(is_taller))
        return self.columns - 1 - from_last, pair if place >= 0 else -1


class RaggedOrder(PlainOrder):
    """For lengths that only the device knows. Each 32 sequences are dealt out from the longest to the shortest, in
    pairs where the costs of a sequence's tiles differ much, and otherwise in single tiles."""

    @cute.jit
    def each(self, worker: Int32, visit: object) -> None:
        problem, lane = self.problem, arch.lane_idx()
        turn, dealt = Int32(0), Int32(0)  # this worker's turns, and the items of the sequences so far
        for first in dirk.range(0, problem.sequences, arch.WARP_SIZE, unroll=1):
            count = min(problem.sequences - first, arch.WARP_SIZE)
            own = Sequence(problem, first + min(lane, count - 1))
            rank = (own.keys >> 4) * arch.WARP_SIZE + lane if lane < count else -1
            for _ in dirk.range(count, unroll=1):
                longest = arch.warp_redux_sync(rank, "max") % arch.WARP_SIZE
                rank = -1 if lane == longest else rank
                queries, keys = arch.shuffle_sync(own.queries, longest), arch.shuffle_sync(own.keys, longest)
                tiles = cute.ceil_div(queries, self.tile_queries)
                item_tiles = 2 if problem.form.limits_after and keys < 2 * queries else 1
                items = (tiles + item_tiles - 1) >> item_tiles - 1  # in each column
                while self._snake(turn, worker) - dealt < items * problem.heads:
                    head, item = divide(self._snake(turn, worker) - dealt, items)
                    for second in dirk.range(item_tiles, unroll=1):
                        tile = tile_of_pair(item, second == 0, tiles)
                        if tile >= 0:
                            visit(Sequence(problem, first + longest), head, tile)
                    turn += 1
                dealt += items * problem.heads


def order_class(problem: Problem) -> type:
    form = problem.form
    if form.has_query_starts or form.has_key_starts or form.has_key_lengths:
        return RaggedOrder
    return CausalOrder if form.limits_after else PlainOrder

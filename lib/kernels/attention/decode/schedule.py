"""Shares the keys out among the blocks, by lengths that only the device knows.

A row is one query of one head. A unit is the rows that share a KV head of a sequence, with the tiles of keys that they
see. The units lie end to end on a line, and each block, a worker, takes an equal stretch of it. What a worker has of
one unit is a piece. If the rows are too many for a block, each tile of rows has a line and workers of its own.

Adding up the parts of a unit takes time, and a few idle SMs cost little while the others keep memory busy. So no unit
is cut if the workers are nearly even without that."""

from __future__ import annotations

import dirk
from dirk import Boolean, Int32, Uint32
from dirk.cute import arch

from ...common.calls import argument
from ..masks import Window
from ..problem import Problem, Sequence
from .plan import Plan

UNIT_OVERHEAD = 1  # the time to start and finish a unit, in tiles
MERGE_OVERHEAD = 1  # likewise, to add up its parts
LOADS_AT_ONCE = 4  # of lengths, by each lane


def quotient(dividend: Int32, divisor: Int32) -> Int32:
    """Of numbers that are not negative, which takes fewer instructions."""
    return Int32(Uint32(dividend) // Uint32(divisor))


def running_sums(value: Int32) -> Int32:
    """The sum over this lane and those below it."""
    for step in (1, 2, 4, 8, 16):
        below = arch.shuffle_sync_up(value, step)
        value += below if arch.lane_idx() >= step else 0
    return value


class RowTile:
    """The rows that a block takes of every unit. Making it reads no memory, so it need not wait for the previous
    kernel."""

    def __init__(self, problem: Problem, rows: int, index: Int32) -> None:
        self.index, self.first_row = index, index * rows
        self.first_query = quotient(self.first_row, problem.group)
        self.end_query = quotient(self.first_row + rows - 1, problem.group) + 1


class Unit:
    """Its tiles are those from `first` up to `end`, and they hold the keys from `first_key` up to `end_key`."""

    def __init__(self, schedule: Schedule, row_tile: RowTile, index: Int32, kv_head: Int32 = 0) -> None:
        problem, plan = schedule.problem, schedule.plan
        self.sequence = Sequence(problem, index)
        self.window = Window(self.sequence)
        self.row_tile, self.kv_head = row_tile, kv_head
        self.rows = min(self.sequence.queries * problem.group - row_tile.first_row, plan.rows)  # it may be under 1
        self.first_key = self.window.keys_of(row_tile.first_query)[0]
        self.end_key = self.window.keys_of(min(row_tile.end_query, self.sequence.queries) - 1)[1]
        self.first = quotient(self.first_key, plan.tile_keys)
        self.end = quotient(self.end_key - 1, plan.tile_keys) + 1 if self.end_key > self.first_key else self.first
        self.length = Int32(self.end - self.first + UNIT_OVERHEAD if self.rows > 0 else 0)  # on the line


class Piece:
    """The tiles of a unit from `first` up to `end`. If `is_partial`, its result goes to a `slot` of the workspace. A
    unit's `parts` have consecutive slots."""

    def __init__(self, unit: Unit, first: Int32, end: Int32, slot: Int32, parts: Int32) -> None:
        self.unit, self.first, self.end, self.slot, self.parts = unit, first, end, slot, parts
        self.is_first, self.is_last = first == unit.first, end == unit.end
        self.is_partial = parts > 1


class Line:
    """Each worker has a `stretch` of it, and no unit takes less than `least_length`."""

    def __init__(self, total: Int32, stretch: Int32, least_length: Int32, cuts_units: Boolean) -> None:
        self.total, self.stretch, self.least_length, self.cuts_units = total, stretch, least_length, cuts_units


class Schedule:
    """Make it in the host function. Every warp works the schedule out for itself, which needs no barrier."""

    def __init__(self, problem: Problem, plan: Plan) -> None:
        self.problem, self.plan = problem, plan
        self.workers, self.row_tiles = argument(Int32, "workers"), argument(Int32, "row_tiles")
        self.turns = argument(Int32, "turns")  # the units of a worker, if they are dealt out by number
        self.slack_shift = argument(Int32, "slack_shift")  # to avoid cuts, a stretch may grow by its 2^-shift
        self.least_stretch = argument(Int32, "least_stretch")
        self.slots = argument(Int32, "slots")  # for each tile of rows. Without any, a worker takes only whole units
        if plan.is_invariant:
            self.piece_tiles, self.most_parts = argument(Int32, "piece_tiles"), argument(Int32, "most_parts")

    def grid(self) -> tuple:
        return self.row_tiles, self.workers

    def worker(self) -> Int32:
        return arch.block_idx()[1]

    def start(self) -> None:
        """In the kernel. The last rows of a causal problem see the most keys, so they go first."""
        self.row_tile = RowTile(self.problem, self.plan.rows, self.row_tiles - 1 - arch.block_idx()[0])

    def for_each_piece(self, visit: object) -> None:
        """Calls visit(piece) for each of this block's. A whole warp calls it."""
        first_lengths = self.unit_length(arch.lane_idx())
        line = self.lay_out(first_lengths)
        begin, end = self.worker() * line.stretch, min((self.worker() + 1) * line.stretch, line.total)
        if begin >= end:
            return
        index, kv_head, position = self.find_unit(line, begin, first_lengths)
        for _ in dirk.range(self.problem.sequences * self.problem.kv_heads, unroll=1):
            unit = Unit(self, self.row_tile, index, kv_head)
            first, last = self.cut(line, unit, begin - position), self.cut(line, unit, end - position)
            # A unit without keys still has zeros to write. It belongs to the worker that has its start.
            is_own = (unit.rows > 0) & ((first < last) | ((unit.first == unit.end) & (position >= begin)))
            if self.plan.is_invariant:
                while is_own:
                    piece = self.fixed_piece(line, unit, first)
                    visit(piece)
                    first, is_own = piece.end, piece.end < last
            elif is_own:
                visit(self.even_piece(line, unit, first, last, position))
            length = max(unit.length, line.least_length)
            position += length
            kv_head += 1
            if position >= end:
                break
            if (kv_head == self.problem.kv_heads) | (length == 0):
                index, kv_head = index + 1, Int32(0)

    def unit_length(self, index: Int32) -> Int32:
        """That of each of a sequence's units, or 0 past the last sequence."""
        unit = Unit(self, self.row_tile, min(index, self.problem.sequences - 1))
        return unit.length if index < self.problem.sequences else 0

    def lay_out(self, first_lengths: Int32) -> Line:
        """Each lane has the length for the sequence of its own number already."""
        problem, total, longest = self.problem, first_lengths, first_lengths
        for first in dirk.range(arch.WARP_SIZE, problem.sequences, LOADS_AT_ONCE * arch.WARP_SIZE, unroll=1):
            lengths = [self.unit_length(first + i * arch.WARP_SIZE + arch.lane_idx()) for i in range(LOADS_AT_ONCE)]
            total, longest = total + sum(lengths), max(longest, *lengths)
        total, longest = arch.warp_redux_sync(total, "add") * problem.kv_heads, arch.warp_redux_sync(longest, "max")
        stretch = max(quotient(total + self.workers - 1, self.workers), self.least_stretch)
        slack = (stretch >> self.slack_shift) + MERGE_OVERHEAD
        if self.turns * longest <= stretch + slack:  # so they may all count as the longest
            return Line(problem.sequences * problem.kv_heads * longest, self.turns * longest, longest, Boolean(False))
        return Line(total, stretch, Int32(0), (self.slots > 0) & (longest > slack))

    def find_unit(self, line: Line, point: Int32, first_lengths: Int32) -> tuple:
        """The sequence, the KV head and the position of the unit that covers a point of the line."""
        kv_heads, first, position = self.problem.kv_heads, Int32(0), Int32(0)
        if line.least_length > 0:
            number = self.worker() * self.turns
            index = quotient(number, kv_heads)
            return index, number - index * kv_heads, point
        lengths = first_lengths
        for following in dirk.range(arch.WARP_SIZE, self.problem.sequences, arch.WARP_SIZE, unroll=1):
            end = position + arch.warp_redux_sync(lengths, "add") * kv_heads
            if end > point:
                break
            first, position, lengths = Int32(following), end, self.unit_length(following + arch.lane_idx())
        lane = Int32(arch.popc(arch.vote_ballot_sync(position + running_sums(lengths) * kv_heads <= point)))
        start = position + arch.warp_redux_sync(lengths if arch.lane_idx() < lane else 0, "add") * kv_heads
        length = arch.shuffle_sync(lengths, lane)
        kv_head = quotient(point - start, length)
        return first + lane, kv_head, start + kv_head * length

    def cut(self, line: Line, unit: Unit, offset: Int32) -> Int32:
        """The first tile at which the unit may be cut, from `offset` tiles into it."""
        tile = unit.first + max(offset, 0)
        if self.plan.is_invariant:
            tile = quotient(tile + self.piece_tiles - 1, self.piece_tiles) * self.piece_tiles
        return unit.first if offset <= 0 else min(tile, unit.end) if line.cuts_units else unit.end

    def even_piece(self, line: Line, unit: Unit, first: Int32, end: Int32, position: Int32) -> Piece:
        """No two units have the same sum of their first worker and one of their others, so that is the slot."""
        first_worker = quotient(position, line.stretch)
        last_worker = quotient(position + max(unit.end - unit.first - 1, 0), line.stretch)
        parts = last_worker + 1 - first_worker if line.cuts_units else 1
        return Piece(unit, first, end, first_worker + self.worker(), Int32(parts))

    def fixed_piece(self, line: Line, unit: Unit, first: Int32) -> Piece:
        """It ends at a multiple of `piece_tiles`, whichever workers take its neighbours."""
        number, first_number = quotient(first, self.piece_tiles), quotient(unit.first, self.piece_tiles)
        parts = quotient(unit.end + self.piece_tiles - 1, self.piece_tiles) - first_number if line.cuts_units else 1
        slot = self.number_of(unit) * self.most_parts + number - first_number
        return Piece(unit, first, min((number + 1) * self.piece_tiles, unit.end), slot, Int32(parts))

    def number_of(self, unit: Unit) -> Int32:
        return unit.sequence.index * self.problem.kv_heads + unit.kv_head

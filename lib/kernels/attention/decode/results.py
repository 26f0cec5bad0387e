"""Writes rows: those of a whole unit to the output, and those of a part to the workspace. A second kernel adds up each
unit's parts, in an order that depends only on the lengths."""

from __future__ import annotations

import _core
import dirk
from dirk import Boolean, Float32, Int32, Int64, Uint64, cute
from dirk.cute import arch

from ...common.calls import argument
from ...common.memory import SECTOR, pointer
from .rows import VECTOR, Row, Total, state_of, state_or_empty
from .schedule import Piece, RowTile, Schedule, Unit, quotient

STATE = SECTOR // 4  # the f32 that a row's state takes in the workspace, after its accumulators
MERGING_WARPS = 4  # of a block


class Results:
    """A note tells the second kernel of a unit that has parts: its number, its first slot, and their count. There is a
    note for each unit, or for each worker if those are fewer, since only a worker's last unit can go on past it."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule, self.problem, self.plan = schedule, schedule.problem, schedule.plan
        self.columns = self.plan.form.value_size
        self.lane_vectors = cute.ceil_div(self.columns, arch.WARP_SIZE * VECTOR)  # of each part, for a merging lane
        self.parts_in_flight = 8 if self.lane_vectors == 1 else 4
        self.partials = pointer(Float32, argument(Int64, "partials", SECTOR))
        self.notes = pointer(Int32, argument(Int64, "notes", 16))
        self.note_count = argument(Int32, "note_count")  # for each tile of rows
        self.column_lanes = argument(Int32, "column_lanes")  # the lanes of a merging warp that load one part

    def partial_at(self, row: Row, slot: Int32, column: Int32) -> cute.Pointer:
        slot = Int64(row.unit.row_tile.index * self.schedule.slots + slot)
        return self.partials + (slot * self.plan.rows + row.index) * (self.columns + STATE) + column

    def note_at(self, row_tile: RowTile, index: Int32) -> cute.Pointer:
        return self.notes + (row_tile.index * self.note_count + index) * VECTOR

    def has_note_for_each_unit(self) -> Boolean:
        return self.note_count == self.problem.sequences * self.problem.kv_heads

    def clear_note(self) -> None:
        """One thread calls this, and then `note` for each piece."""
        if (self.note_count > 0) & ~self.has_note_for_each_unit():
            self.note_at(self.schedule.row_tile, self.schedule.worker()).write(range(VECTOR), [Int32(0)] * VECTOR)

    def note(self, piece: Piece) -> None:
        number = self.schedule.number_of(piece.unit)
        if piece.is_first & (self.has_note_for_each_unit() | piece.is_partial):
            index = number if self.has_note_for_each_unit() else self.schedule.worker()
            self.note_at(piece.unit.row_tile, index).write(range(VECTOR), [number, piece.slot, piece.parts, Int32(0)])

    def write(self, piece: Piece, row: Row, total: Total, columns: list) -> None:
        """The total's accumulators are equal runs that start at the `columns`, which may lie past the row's end."""
        if piece.is_partial:
            for column, values in runs_of(total.values, columns):
                if column < self.columns:
                    self.partial_at(row, piece.slot, column).write(range(len(values)), values)
            if columns[0] == 0:
                self.partial_at(row, piece.slot, self.columns).write(range(VECTOR), state_of(total))
        else:
            self.write_output(row, total, columns)

    def write_output(self, row: Row, total: Total, columns: list) -> None:
        out = self.problem.out
        multiplier, lse = total.finish(row.scores.sink())
        multiplier *= row.scores.value_scale
        for column, values in runs_of(total.values, columns):
            rounded = (cute.TensorSSA(values, len(values), Float32) * multiplier).to(out.dtype)
            if column < self.columns:
                row.at(out, column).write(range(len(values)), rounded.values)
        if self.problem.lse and columns[0] == 0:
            row.at(self.problem.lse).store(lse)

    def launch_merge(self, stream: Uint64) -> None:
        if self.note_count > 0:
            rows = min(self.problem.queries * self.problem.group, self.plan.rows)
            grid = (self.note_count, cute.ceil_div(rows * self.warps_per_row(), MERGING_WARPS), self.schedule.row_tiles)
            threads = MERGING_WARPS * arch.WARP_SIZE
            use_pdl = _core.target_has("dependent_launch")
            self.merge_parts().launch(grid, threads, stream=stream, min_blocks_per_mp=4, use_pdl=use_pdl)

    def warps_per_row(self) -> Int32:
        return quotient(
            cute.ceil_div(self.columns, VECTOR * self.lane_vectors) + self.column_lanes - 1, self.column_lanes
        )

    @cute.kernel
    def merge_parts(self) -> None:
        """A warp takes some columns of one row. Where parts are many, its lanes form teams that share them out."""
        lane, lanes = arch.lane_idx(), self.column_lanes
        note, block, _ = arch.block_idx()
        row_tile = RowTile(self.problem, self.plan.rows, arch.block_idx()[2])
        warp = block * MERGING_WARPS + arch.warp_idx()
        index = quotient(warp, self.warps_per_row())
        first_vector = (warp - index * self.warps_per_row()) * self.lane_vectors * lanes + (lane & lanes - 1)
        columns = [(first_vector + i * lanes) * VECTOR for i in range(self.lane_vectors)]
        team, teams = quotient(lane, lanes), quotient(arch.WARP_SIZE, lanes)
        if _core.target_has("dependent_launch"):
            arch.griddepcontrol_launch_dependents()
            arch.griddepcontrol_wait()

        # A unit that has no rows here has no note either.
        number, first_slot, parts, _ = self.note_at(row_tile, note).read(range(VECTOR))
        number = Int32(note) if self.has_note_for_each_unit() else number
        sequence = quotient(number, self.problem.kv_heads)
        unit = Unit(self.schedule, row_tile, sequence, number - sequence * self.problem.kv_heads)
        if index >= unit.rows or parts <= 1:
            return
        row = Row(unit, index)

        def load(part: Int32) -> tuple:
            slot = first_slot + min(part, parts - 1)
            state = self.partial_at(row, slot, self.columns).read(range(VECTOR))
            starts = [self.partial_at(row, slot, min(column, self.columns - VECTOR)) for column in columns]
            values = [x for start in starts for x in start.read(range(VECTOR))]
            return state_or_empty(state, part < parts), [x if part < parts else Float32(0) for x in values]

        total = Total(row, len(columns) * VECTOR)
        for first in dirk.range(0, parts, teams * self.parts_in_flight, unroll=1):
            loaded = [load(first + i * teams + team) for i in range(self.parts_in_flight)]
            for together in [[part] for part in loaded] if self.plan.is_invariant else [loaded]:
                total.add(together)
        while lanes < arch.WARP_SIZE:
            total.add([[[arch.shuffle_sync_bfly(x, lanes) for x in own] for own in (state_of(total), total.values)]])
            lanes *= 2
        if team == 0:
            self.write_output(row, total, columns)


def runs_of(values: list, columns: list) -> list:
    length = len(values) // len(columns)
    return [(column, values[i * length : (i + 1) * length]) for i, column in enumerate(columns)]

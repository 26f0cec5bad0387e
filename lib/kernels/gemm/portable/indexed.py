"""The loader for an A whose rows a_rows picks."""

from __future__ import annotations

from dirk import Int32, Int64

from ..indexed import ABSENT, IndexedRows
from .loader import Loader


class IndexedLoader(Loader):
    """A thread loads the same rows in every k-tile, so it looks them up once. A cursor is the thread's first k."""

    def point_at(self, matrix: IndexedRows, plane: int, first_row: Int32) -> None:
        self.matrix = matrix
        self.last_byte_mask = None
        lines = range(0, self.lines, self.pass_shape[1])
        self.rows = {line: matrix.stored_row(first_row + self.thread_offset[1] + line) for line in lines}

    def cursor_at(self, k_tile: Int32) -> Int64:
        return Int64(k_tile) * self.line_length + self.thread_offset[0]

    def next_pass(self, cursor: Int64) -> Int64:
        return cursor

    def locate(self, first_k: Int64, along: int, line: int, folded: int) -> tuple:
        row = self.rows[line + folded]
        k = first_k + along
        return self.matrix.row_address(row) + k * self.dtype.bytes, (row != ABSENT) & (k < self.matrix.shape[1])

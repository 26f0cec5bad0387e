"""An A whose rows are picked from a stored matrix by a_rows, as an expert's are from the tokens."""

from __future__ import annotations

from dirk import Int32, Int64, Uint32

from ..common.memory import pointer
from .matrices import Matrix

ABSENT = -1


class IndexedRows(Matrix):
    """Row i is row `table[i]` of the row-major matrix at its address, which has `stored_rows` of them. A row that the
    stored matrix lacks is zeros. Only the loaders read one, through `stored_row`."""

    def __init__(self, matrix: Matrix, table: Int64, first: Int32, stored_rows: Int32) -> None:
        super().__init__(matrix.element, matrix.layout, matrix.addresses, matrix.ld, matrix.shape)
        self.table = pointer(Int32, table) + first
        self.stored_rows = stored_rows

    def stored_row(self, row: Int32) -> Int32:
        """The number of a row in the stored matrix, or ABSENT if there is none. This matrix must not be empty."""
        stored = self.table.read((min(row, self.shape[0] - 1),))[0]
        return stored if (row < self.shape[0]) & (Uint32(stored) < Uint32(self.stored_rows)) else Int32(ABSENT)

    def row_address(self, stored_row: Int32) -> Int64:
        return self.addresses[0] + Int64(Uint32(stored_row)) * (self.ld * self.element.dtype.bytes)

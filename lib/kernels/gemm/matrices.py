"""A matrix in global memory, of any type and layout that dirk_gemm takes.

A line is a stretch of the matrix that is contiguous in memory: a row of a row-major matrix, or a column of a
column-major one. A component is the real or the imaginary part of an element, and a real element has only one."""

from __future__ import annotations

import _core
from dirk import Boolean, Int64, Uint8, Uint32, cute
from dirk.kernels import common, gemm

from ..common.elements import Element
from ..common.memory import CACHE_LINE, pointer

_TRANSPOSED = {
    "row": "column",
    "column": "row",
    "row_interleaved": "column_interleaved",
    "column_interleaved": "row_interleaved",
}
INTERLEAVING = 32  # the bytes of a line that an interleaved layout keeps together


def lines_are_rows(layout: str) -> bool:
    """Whether the neighbours of an element in memory lie in its row."""
    return layout in ("row", "column_interleaved")


class Matrix:
    """`addresses` has one address, or the two of a planar complex matrix. They and `ld` carry their known alignment.

    `fetch` and `write` take a `partition`: a function that takes any tensor shaped like the matrix to the calling
    thread's elements of it. Those elements' values come as a list, with an entry for each component."""

    view = None  # a Gathered matrix has one
    table = None  # and IndexedRows have one of these

    def __init__(
        self,
        element: Element,
        layout: str,
        addresses: tuple,
        ld: Int64,
        shape: tuple,
        is_conjugate: bool = False,
        triangle: gemm.triangles.Triangle | None = None,
    ) -> None:
        self.element = element
        self.layout = layout
        self.addresses = addresses
        self.ld = ld
        self.shape = shape
        self.is_conjugate = is_conjugate
        self.triangle = triangle

    def transposed(self) -> Matrix:
        layout = _TRANSPOSED[self.layout]
        triangle = self.triangle.transposed() if self.triangle else None
        return Matrix(self.element, layout, self.addresses, self.ld, self.shape[::-1], self.is_conjugate, triangle)

    def is_strided(self) -> bool:
        """Whether a tensor with two strides can address its elements. Otherwise they are accessed as bytes."""
        return self.element.bits >= 8 and "interleaved" not in self.layout

    def _in_line_order(self, pair: tuple) -> tuple:
        """Takes (row, column) to (position along a line, line), and the reverse."""
        return pair[::-1] if lines_are_rows(self.layout) else pair

    def _offset_of(self, coordinate: tuple) -> Int64:
        along, line = self._in_line_order(coordinate)
        if "interleaved" not in self.layout:
            return Int64(line) * self.ld + along
        width = INTERLEAVING * 8 // self.element.bits
        return Int64(along // width) * self.ld + Int64(line) * width + along % width

    def _bytes_in(self, elements: Int64) -> Int64:
        bits = self.element.bits
        return elements * (bits // 8) if bits >= 8 else elements // (8 // bits)

    def _address_of(self, coordinate: tuple, plane: int = 0) -> Int64:
        return self.addresses[plane] + self._bytes_in(self._offset_of(coordinate))

    def halves(self, mode: int) -> list:
        """The matrix cut in two along a mode, which separates a gated product's gates from its ups."""
        half = self.shape[mode] // 2
        shape = (self.shape[0], half) if mode == 1 else (half, self.shape[1])
        second = (self._address_of((0, half) if mode == 1 else (half, 0)),)
        return [Matrix(self.element, self.layout, addresses, self.ld, shape) for addresses in (self.addresses, second)]

    def starting_at(self, corner: tuple) -> Matrix:
        """A matrix of the same shape, whose first element is the one that this one would have at `corner`."""
        addresses = tuple([self._address_of(corner, plane) for plane in range(len(self.addresses))])
        return Matrix(self.element, self.layout, addresses, self.ld, self.shape, self.is_conjugate)

    def columns(self, first: Int64, end: Int64) -> Matrix:
        """A range of its columns, as a full matrix even if this one is a triangle."""
        addresses = tuple([self._address_of((0, first), plane) for plane in range(len(self.addresses))])
        return Matrix(self.element, self.layout, addresses, self.ld, (self.shape[0], end - first), self.is_conjugate)

    def lines(self, plane: int) -> tuple:
        """One plane as a tensor of (position along a line, line), and that tensor's extents. It counts real numbers,
        or bytes if the elements are narrower."""
        length, count = self._in_line_order(self.shape)
        if self.element.bits < 8:
            dtype = Uint8
            length = cute.ceil_div(length, 8 // self.element.bits)
            ld = self._bytes_in(self.ld)
        else:
            dtype = self.element.dtype
            length = Int64(length) << self.element.is_complex
            ld = Int64(self.ld) << self.element.is_complex
        if "interleaved" in self.layout:
            line_shape = (INTERLEAVING, cute.ceil_div(length, INTERLEAVING))
            layout = cute.make_layout((line_shape, count), ((1, ld), INTERLEAVING))
        else:
            layout = cute.make_layout((length, count), (1, ld))
        return cute.make_tensor(pointer(dtype, self.addresses[plane]), layout), (length, count)

    def last_byte_mask(self) -> Uint32 | None:
        """The bits of a line's last byte that belong to the matrix, if its elements are narrower than a byte."""
        bits = self.element.bits
        if bits >= 8:
            return None
        length = self._in_line_order(self.shape)[0]
        return Uint32(0xFF) >> (Uint32(-length) * bits & 7)

    def has_aligned_lines(self, size: int) -> Boolean:
        """Whether `size` bytes divide the address and the length of every line."""
        length_and_ld = Int64(self._in_line_order(self.shape)[0]) | self.ld
        are_whole = length_and_ld % (8 * size // self.element.bits) == 0
        return are_whole & all([address % size == 0 for address in self.addresses])

    def planes(self) -> list:
        """A tensor of real numbers for each component."""
        step = 2 if self.element.is_complex else 1
        strides = (self.ld * step, step) if self.layout == "row" else (step, self.ld * step)
        starts = [pointer(self.element.dtype, address) + i for address in self.addresses for i in range(step)]
        return [cute.make_tensor(start, cute.make_layout(self.shape, strides)) for start in starts]

    def read(self, coordinate: tuple) -> tuple:
        """One element's components as memory has them, and whether the element exists. The coordinate must lie within
        the shape."""
        return [plane[coordinate] for plane in self.planes()], True

    def fetch(self, partition: object, is_wanted: Boolean = True) -> list:
        """Starts the loads, and returns fragments. What lies beyond the edges, or is not wanted, reads as zero."""
        if not self.is_strided():
            return [self._fetch_bytes(partition, is_wanted)]
        fragments = [common.bounds.fetch_inside(plane, partition, is_wanted, self.triangle) for plane in self.planes()]
        if self.triangle:
            self._complete_triangle(fragments, partition)
        return fragments

    def write(self, partition: object, components: list) -> None:
        """If the matrix is not strided, the partition's first mode must be an aligned vector along a line."""
        if not self.is_strided():
            self._write_bytes(partition, components[0])
            return
        for component, (plane, values) in enumerate(zip(self.planes(), components)):
            if self.triangle:
                values = self.triangle.with_diagonal(values, self.coordinates(partition), component)
            common.bounds.write_inside(plane, partition, values, self.triangle)

    def coordinates(self, partition: object) -> cute.TensorSSA:
        """The row and column of each of the thread's elements."""
        return partition(cute.make_identity_tensor(self.shape)).load()

    def prefetch(self, corner: tuple, shape: tuple, threads: int) -> None:
        """Brings a rectangle into L2. Each of that many neighbouring threads asks for a few of its cache lines."""
        length, lines = self._in_line_order(shape)
        per_cache_line = CACHE_LINE * 8 // self.element.bits
        per_line = cute.ceil_div(length, per_cache_line)
        for first in range(0, per_line * lines, threads):
            number = first + cute.arch.thread_idx()[0] % threads
            row, column = self._in_line_order((number % per_line * per_cache_line, number // per_line))
            coordinate = (corner[0] + row, corner[1] + column)
            address = self._address_of(coordinate)
            is_wanted = (number < per_line * lines) & cute.elem_less(coordinate, self.shape)
            _core.asm("@$0 prefetch.global.L2 [$1];", is_wanted, address)

    def _complete_triangle(self, fragments: list, partition: object) -> None:
        """Puts in what the diagonal counts as, and the mirror image of a real symmetric matrix."""
        coordinates = self.coordinates(partition)
        for component, fragment in enumerate(fragments):
            fragment.store(self.triangle.with_diagonal(fragment.load(), coordinates, component))
        if self.triangle.is_mirrored:
            mirror = self.transposed()
            image = common.bounds.fetch_inside(mirror.planes()[0], partition, True, mirror.triangle)
            for i, coordinate in enumerate(coordinates.values):
                fragments[0][i] = fragments[0][i] if self.triangle.holds(coordinate) else image[i]

    def _byte_at(self, coordinate: tuple) -> cute.Pointer:
        return pointer(Uint8, self._address_of(coordinate))

    def _fetch_bytes(self, partition: object, is_wanted: Boolean) -> cute.Tensor:
        dtype = self.element.dtype
        coordinates = self.coordinates(partition)
        fragment = cute.make_rmem_tensor(coordinates.shape, dtype)
        for i, coordinate in enumerate(coordinates.values):
            is_inside = is_wanted & cute.elem_less(coordinate, self.shape)
            byte = self._byte_at(coordinate).read((0,))[0] if is_inside else Uint8(0)
            if self.element.bits < 8:  # the nibble goes to the top and back, which extends its sign
                nibble = self._in_line_order(coordinate)[0] % 2
                fragment[i] = dtype(byte << (4 - nibble * 4)) >> 4
            else:
                fragment[i] = dtype(byte)
        return fragment

    def _write_bytes(self, partition: object, values: cute.TensorSSA) -> None:
        coordinates = self.coordinates(partition)
        per_byte = 8 // self.element.bits
        vector = cute.size(coordinates.shape, 0)
        data = values.to(Uint8).values
        for first in range(0, len(data), vector):
            start = self._byte_at(coordinates.values[first])
            packed = data[first : first + vector]
            if per_byte > 1:
                packed = [low & 0xF | high << 4 for low, high in zip(packed[::2], packed[1::2])]
            is_inside = [cute.elem_less(x, self.shape) for x in coordinates.values[first : first + vector]]
            if is_inside[-1]:
                start.write(range(len(packed)), packed)
                continue
            for i, byte in enumerate(packed):
                if is_inside[i * per_byte + per_byte - 1]:
                    start.write((i,), (byte,))
                elif per_byte > 1 and is_inside[2 * i]:  # the other nibble is not the matrix's, and must stay
                    start.write((i,), (start.read((i,))[0] & 0xF0 | byte & 0xF,))

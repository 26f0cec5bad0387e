"""A convolution's operand as a matrix, whose elements are gathered from a tensor. src/ops/gemm/view.h makes the view.

The index of a row or column is a mixed-radix number. The outer index has the digits of a pixel or a filter, and the
inner index has those of a channel and a filter tap. Each digit has a stride in the tensor.

An element's offset is the sum of a contribution from its row and one from its column. So is its position along each
spatial axis, which says whether it lies in the padding. A kernel can therefore work out each contribution once, and
reuse it for a whole row or column."""

from __future__ import annotations

import _core
from dirk import Boolean, Int32, Int64, Uint8, Uint32, Uint64, cute

from ..common.bounds import load_or_zero, unpack_words
from ..common.calls import argument
from ..common.memory import pointer
from .form import ViewForm
from .matrices import Matrix, lines_are_rows

FAR = 1 << 30  # a position that is beyond any bound


class Digit(cute.FastDivmodDivisor):
    """It runs from 0 to before `extent`. The host works out the multiplier and shift that divide by that."""

    def __init__(self, operand: str, number: int, offset_type: type) -> None:
        self.extent = argument(Int32, f"{operand}_digit_extent{number}")
        self.divisor = self.extent
        self.shift = 31 + argument(Int32, f"{operand}_digit_bits{number}")
        self.multiplier = Uint32(((Uint64(1) << self.shift) - 1) // Uint64(self.extent) + 1)
        self.stride = argument(offset_type, f"{operand}_digit_stride{number}")


class Index:
    """The outer or the inner index. Its digits are listed fastest first.

    If it `is_padded`, only the first `used` values of its first digit stand for an element."""

    def __init__(self, operand: str, name: str, digit_numbers: range, offset_type: type, is_padded: bool) -> None:
        self.digits = [Digit(operand, number, offset_type) for number in digit_numbers]
        self.is_padded = is_padded
        self.used = argument(Int32, f"{operand}_{name}_used") if is_padded else self.digits[0].extent
        extents = tuple([digit.extent for digit in self.digits])
        self.size = Int32(cute.size(extents))  # C has checked that it fits

    def split(self, index: Int32) -> list:
        """The value of each digit."""
        values = []
        for digit in self.digits[:-1]:
            index, value = divmod(index, digit)
            values.append(value)
        return [*values, index]

    def offset(self, values: list, first: int = 0) -> Int32:
        """In elements, leaving out the digits before the `first`."""
        return sum([digit.stride * value for digit, value in zip(self.digits[first:], values[first:])])


class Bound:
    """Along one spatial axis, an element lies in the tensor if first + pixel * pixel_step + tap * tap_step is from 0
    to before `extent`."""

    def __init__(self, operand: str, axis: int) -> None:
        self.first = argument(Int32, f"{operand}_axis_first{axis}")
        self.pixel_step = argument(Int32, f"{operand}_axis_pixel_step{axis}")
        self.tap_step = argument(Int32, f"{operand}_axis_tap_step{axis}")
        self.extent = argument(Int32, f"{operand}_axis_extent{axis}")


class Contribution:
    """What a row, or a column, gives to an element's offset and to its position along each bounded axis."""

    def __init__(self, offset: Int32, positions: list, is_inside: Boolean) -> None:
        self.offset = offset
        self.positions = positions
        self.is_inside = is_inside


class View:
    """A ViewForm, which describes these attributes, joined with its run-time arguments."""

    def __init__(self, operand: str, form: ViewForm) -> None:
        self.is_transposed = form.is_transposed
        self.is_split = form.is_split
        self.has_gaps = form.has_gaps
        self.has_taps_first = form.has_taps_first
        self.box = form.box
        self.slides = form.slides
        self.slide_step = form.slide_step
        offset_type = Int64 if form.is_wide else Int32
        self.first = argument(offset_type, f"{operand}_first")  # the offset where every digit is 0
        inner_digits = range(form.outer_digits, form.outer_digits + form.inner_digits)
        self.outer = Index(operand, "outer", range(form.outer_digits), offset_type, form.pads_outer)
        self.inner = Index(operand, "inner", inner_digits, offset_type, form.pads_inner)
        self.bounds = [Bound(operand, axis) for axis in range(form.bounded_axes)]

    def matrix(self, operand: object, address: Int64, shape: tuple, batch_index: tuple, corner: tuple) -> Gathered:
        outer_mode = 1 if self.is_transposed else 0
        if self.is_split:
            first_outer = Int32(batch_index[1]) * Int32(shape[outer_mode])
            corner = (0, first_outer) if outer_mode else (first_outer, 0)
        return Gathered(operand, operand.layout, address, shape, outer_mode, corner)

    def pixel_positions(self, outer_digits: list) -> list:
        """The first of the outer digits are the pixel's coordinates along the bounded axes."""
        return [bound.first + pixel * bound.pixel_step for bound, pixel in zip(self.bounds, outer_digits)]

    def tap_positions(self, inner_digits: list) -> list:
        taps = inner_digits if self.has_taps_first else inner_digits[len(inner_digits) - len(self.bounds) :]
        return [tap * bound.tap_step for bound, tap in zip(self.bounds, taps)]


class Gathered(Matrix):
    """A matrix that is seen through a view. It starts at the view's `corner`, and the view's outer index counts its
    `outer_mode`."""

    def __init__(
        self, operand: object, layout: str, address: Int64, shape: tuple, outer_mode: int, corner: tuple = (0, 0)
    ) -> None:
        super().__init__(operand.element, layout, (address,), operand.ld, shape)
        self.operand = operand
        self.view = operand.view
        self.outer_mode = outer_mode
        self.corner = corner
        self.contiguous_mode = 1 if lines_are_rows(layout) else 0  # along which neighbours may be contiguous

    def transposed(self) -> Gathered:
        layout = "column" if self.contiguous_mode == 1 else "row"
        shape = self.shape[::-1]
        return Gathered(self.operand, layout, self.addresses[0], shape, 1 - self.outer_mode, self.corner[::-1])

    def halves(self, mode: int) -> list:
        """The mode's index must have one digit."""
        half = self.shape[mode] // 2
        index = self.view.outer if mode == self.outer_mode else self.view.inner
        shape = (self.shape[0], half) if mode == 1 else (half, self.shape[1])
        offsets = (0, self._bytes_in(Int64(index.offset([half]))))
        return [Gathered(self.operand, self.layout, self.addresses[0] + x, shape, self.outer_mode) for x in offsets]

    def contribution(self, mode: int, index: Int32) -> Contribution:
        """Of a row (mode 0) or a column (mode 1)."""
        view = self.view
        is_outer = mode == self.outer_mode
        is_inside = index < Int32(self.shape[mode])
        index += self.corner[mode]
        radix = view.outer if is_outer else view.inner
        digits = radix.split(index)
        if radix.is_padded:
            is_inside &= digits[0] < radix.used
        if is_outer and view.is_split:
            is_inside &= index < radix.size
        positions = view.pixel_positions(digits) if is_outer else view.tap_positions(digits)
        if positions:  # folding the flag into a position saves a predicate for each contribution that a loop keeps
            positions[0] = positions[0] if is_inside else -FAR
            is_inside = True
        offset = radix.offset(digits) + (view.first if is_outer else 0)
        return Contribution(offset, positions, is_inside)

    def join(self, one: Contribution, other: Contribution) -> tuple:
        """The address of the element where a row and a column meet, and whether it exists."""
        is_inside = one.is_inside & other.is_inside
        for bound, x, y in zip(self.view.bounds, one.positions, other.positions):
            is_inside &= Uint32(x) + Uint32(y) < Uint32(bound.extent)
        return self.addresses[0] + self._bytes_in(Int64(one.offset + other.offset)), is_inside

    def locate(self, coordinate: tuple) -> tuple:
        """An element's address, and whether it exists."""
        return self.join(self.contribution(0, coordinate[0]), self.contribution(1, coordinate[1]))

    def number_at(self, coordinate: tuple) -> Int32:
        """An element's address as a number, or 0 if there is no such element."""
        address, is_inside = self.locate(coordinate)
        return Int32(address) if is_inside else Int32(0)

    def _is_vector(self, coordinates: list) -> bool:
        """Whether the compiler can tell that they are neighbours along the contiguous mode, and start aligned."""
        first = [_core.split_offset(x) for x in coordinates[0]]  # for each mode, a run-time base and a constant
        for distance, coordinate in enumerate(coordinates):
            for mode, (first_base, first_constant) in enumerate(first):
                base, constant = _core.split_offset(coordinate[mode])
                expected = distance if mode == self.contiguous_mode else 0
                if base is not first_base or constant - first_constant != expected:
                    return False
        return _core.divisor(coordinates[0][self.contiguous_mode]) % len(coordinates) == 0

    def _vector_length(self, coordinates: list) -> int:
        """The most elements that one access can move, if the coordinates are taken in order."""
        count = len(coordinates)
        length = max(max(self.operand.alignment, 1) * 8 // self.element.bits, 1)
        while length > 1 and not all([self._is_vector(coordinates[i : i + length]) for i in range(0, count, length)]):
            length //= 2
        return min(length, count & -count)

    def _load_vector(self, coordinate: tuple, length: int, is_wanted: Boolean) -> list:
        dtype = self.element.dtype
        address, is_inside = self.locate(coordinate)
        size = max(length * self.element.bits // 8, 1)
        values = unpack_words(load_or_zero(address, size, is_inside & is_wanted), size, dtype)
        if self.element.bits >= 8:
            return values
        nibbles = [dtype(byte << shift) >> 4 for byte in values for shift in (4, 0)]
        if length > 1:
            return nibbles
        return [nibbles[1] if coordinate[self.contiguous_mode] % 2 else nibbles[0]]

    def read(self, coordinate: tuple) -> tuple:
        coordinate = [Int32(x) for x in coordinate]
        if self.view.slides:  # the inner index then also has a tap along the width, which is some pixels further on
            inner_mode = 1 - self.outer_mode
            rest, channel = divmod(coordinate[inner_mode], self.view.box)
            rest, tap = divmod(rest, self.view.slides)
            coordinate[self.outer_mode] += tap * self.view.slide_step
            coordinate[inner_mode] = rest * self.view.box + channel
        return self._load_vector(coordinate, 1, True), self.locate(coordinate)[1]

    def fetch(self, partition: object, is_wanted: Boolean = True) -> list:
        dtype = self.element.dtype
        coordinates = self.coordinates(partition)
        length = self._vector_length(coordinates.values)
        values = [x for first in coordinates.values[::length] for x in self._load_vector(first, length, is_wanted)]
        components = 2 if self.element.is_complex else 1
        fragments = []
        for component in range(components):
            fragment = cute.make_rmem_tensor(coordinates.shape, dtype)
            fragment.store(cute.TensorSSA(values[component::components], coordinates.shape, dtype))
            fragments.append(fragment)
        return fragments

    def write(self, partition: object, components: list) -> None:
        """Elements of 4 bits must come in aligned pairs."""
        dtype = self.element.dtype
        coordinates = self.coordinates(partition).values
        length = self._vector_length(coordinates)
        for first in range(0, len(coordinates), length):
            values = [component.values[i] for i in range(first, first + length) for component in components]
            if self.element.bits < 8:
                values = [dtype(Uint8(low) & 0xF | Uint8(high) << 4) for low, high in zip(values[::2], values[1::2])]
            address, is_inside = self.locate(coordinates[first])
            if is_inside:
                aligned = _core.assume(address, len(values) * dtype.bytes)
                pointer(dtype, aligned).write(range(len(values)), values)

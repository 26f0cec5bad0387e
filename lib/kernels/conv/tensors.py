"""A convolution's tensors, for the kernels that address them directly. src/ops/conv/tensor.c binds their arguments.

Whatever has an item for each axis starts with the width. A row is a pixel's place along the other two axes."""

from __future__ import annotations

from dataclasses import dataclass

import _core
from dirk import Boolean, Float32, Int32, Int64, Uint32

from ..common.bounds import load_or_zero, unpack_words
from ..common.calls import argument
from ..common.conversions import convert
from ..common.elements import ELEMENTS
from ..common.memory import pointer


@dataclass(frozen=True)
class Access:
    type: str
    vector: int  # the most elements that one access moves. Each such vector is aligned, and all inside or all outside
    is_along_width: bool  # the width is contiguous, and vectors run along that rather than the channels


def advanced(address: Int64, stride: Int32, steps: Int32) -> Int64:
    """If neither factor is a constant, it takes one instruction. The compiler would widen both first."""
    if isinstance(stride, int) or isinstance(steps, int):
        return address + Int64(stride) * Int64(steps)
    return _core.asm("mad.wide.s32 $0, $1, $2, $3;", Int32(stride), Int32(steps), address, result=Int64, effects="none")


class Tensor:
    """Its strides are in bytes. All but the one between images, or between filters, have 32 bits."""

    def __init__(self, name: str, element_type: str) -> None:
        self.dtype = ELEMENTS[element_type].dtype
        self.address = argument(Int64, f"{name}_data")
        self.outer_stride = argument(Int64, f"{name}_outer_stride")
        self.channel_stride = argument(Int32, f"{name}_channel_stride")
        self.strides = [argument(Int32, f"{name}_stride{axis}") for axis in range(3)]
        self.extents = [argument(Int32, f"{name}_extent{axis}") for axis in range(3)]

    def address_of(self, outer: Int32, channel: Int32, pixel: list) -> Int64:
        address = self.address + self.outer_stride * Int64(Uint32(outer))
        for stride, position in zip((self.channel_stride, *self.strides), (channel, *pixel)):
            address = advanced(address, stride, position)
        return address

    def load_values(self, address: Int64, count: int, exists: Boolean) -> list:
        """As f32, or zeros."""
        size = count * self.dtype.bytes
        return [convert(x, Float32) for x in unpack_words(load_or_zero(address, size, exists), size, self.dtype)]


class Weights(Tensor):
    def __init__(self, element_type: str) -> None:
        super().__init__("w", element_type)

    def load(self, filter_number: Int32, channel: Int32, tap: tuple, exists: Boolean) -> Float32:
        return self.load_values(self.address_of(filter_number, channel, tap), 1, exists)[0]


class Activations(Tensor):
    """x or y, of which a thread takes so many neighbouring `channels`."""

    def __init__(self, name: str, access: Access, channels: int) -> None:
        super().__init__(name, access.type)
        self.channels = channels
        self.width_vector = access.vector if access.is_along_width else 1
        self.channel_vector = 1 if access.is_along_width else access.vector
        if access.is_along_width:
            self.strides[0] = self.dtype.bytes
        elif access.vector > 1:
            self.channel_stride = self.dtype.bytes

    def at(self, image: Int32, corner: list, channel: Int32) -> Window:
        return Window(self, image, corner, channel)


class Window:
    """A thread's channels of the pixels around a corner. Positions and rows are constants that count from there."""

    def __init__(self, tensor: Activations, image: Int32, corner: list, channel: Int32) -> None:
        self.tensor, self.image, self.corner, self.channel = tensor, image, corner, channel
        self.address = tensor.address_of(image, channel, corner)
        self.is_inside = False  # set it to promise that the tensor has every pixel that will be asked for

    def has(self, position: int, row: tuple) -> Boolean:
        if self.is_inside:
            return True
        places = zip(self.corner, (position - position % self.tensor.width_vector, *row), self.tensor.extents)
        along_width, *others = [Uint32(first + offset) < Uint32(extent) for first, offset, extent in places]
        return along_width & (others[0] & others[1])

    def number_of(self, position: int, row: tuple) -> Int32:
        """Of a pixel, among those of all the images."""
        number = self.image
        for axis, offset in reversed(list(enumerate((position, *row)))):
            number = number * self.tensor.extents[axis] + self.corner[axis] + offset
        return number

    def _address_of(self, position: int, row: tuple, channel: int) -> Int64:
        tensor = self.tensor
        address = self.address
        for stride, offset in zip((*tensor.strides[:0:-1], tensor.channel_stride), (*row[::-1], channel)):
            address += Int64(stride) * offset
        return address + Int64(tensor.strides[0]) * position

    def prefetch(self, position: int, row: tuple) -> None:
        _core.asm("@$0 prefetch.global.L2 [$1];", self.has(position, row), self._address_of(position, row, 0))

    def _runs(self, positions: list) -> list:
        """The first position and the length of the shortest aligned vectors that hold the positions."""
        vector, runs = self.tensor.width_vector, []
        for number in sorted({position // vector for position in positions}):
            own = [position for position in positions if position // vector == number]
            length = 1 << (min(own) ^ max(own)).bit_length()
            runs.append((min(own) - min(own) % length, length))
        return runs

    def read(self, row: tuple, positions: list) -> dict:
        """For each of the positions, a list of its channels' values in f32. Outside the tensor they are zeros."""
        tensor, values = self.tensor, {}
        for first, length in self._runs(positions):
            for channel in range(0, tensor.channels, tensor.channel_vector):
                address = self._address_of(first, row, channel)
                loaded = tensor.load_values(address, length * tensor.channel_vector, self.has(first, row))
                for i, value in enumerate(loaded):
                    values.setdefault(first + i % length, []).append(value)
        return values

    def write(self, row: tuple, values: list) -> None:
        """`values` has a list of the channels for each position from 0 on."""
        tensor = self.tensor
        for first, length in self._runs(list(range(len(values)))):
            for channel in range(0, tensor.channels, tensor.channel_vector):
                pixels = values[first : first + length]
                vector = [value for pixel in pixels for value in pixel[channel : channel + tensor.channel_vector]]
                address = _core.assume(self._address_of(first, row, channel), len(vector) * tensor.dtype.bytes)
                if self.has(first, row):
                    pointer(tensor.dtype, address).write(range(len(vector)), vector)

"""FP6. Four numbers fill three bytes from the lowest bit, so a pointer to them has the address of such a group."""

from __future__ import annotations

import _core

from .narrow import _bytes_at, _Coded
from .numeric import BY_NAME, Float, Float32, Int32, Uint8, Uint32
from .pointer import Pointer

GROUP, GROUP_BYTES = 4, 3
_MASK, _SIGN = 63, 32


class _SixBits(_Coded, Float):
    """A subclass gives `fraction_bits` and `bias`. Every code is a number."""

    width = 6

    @classmethod
    def encode(cls, number: object) -> Uint32:
        """The bits of a number after conversion to this type."""
        x, dropped = Float32(number), 23 - cls.fraction_bits
        size = min(abs(x), cls.largest)
        # Adding a number whose last place is the result's makes the hardware round.
        exponent = max(size.bitcast(Uint32) & 0x7F800000, Uint32((128 - cls.bias) << 23))
        big = Uint32(exponent + (dropped << 23)).bitcast(Float32)
        magnitude = ((size + big - big) * 2.0 ** (cls.bias - 127)).bitcast(Uint32) >> dropped
        return Uint32(_SIGN - 1) if x != x else magnitude | x.bitcast(Uint32) >> 31 << 5

    def decoded(self) -> Float32:
        """The same number as a Float32."""
        code = Uint32(self.code)
        bits = (code & _SIGN - 1) << 23 - self.fraction_bits | code >> 5 << 31
        return bits.bitcast(Float32) * 2.0 ** (127 - self.bias)

    __float__ = decoded


class Float6E2M3FN(_SixBits):
    """A float of 6 bits, from 0.125 to 7.5. A conversion rounds to nearest even and saturates; NaN becomes 7.5."""

    ptx, fraction_bits, bias, largest = "e2m3", 3, 1, 7.5


class Float6E3M2FN(_SixBits):
    """A float of 6 bits, from 0.0625 to 28. A conversion rounds to nearest even and saturates; NaN becomes 28."""

    ptx, fraction_bits, bias, largest = "e3m2", 2, 3, 28.0


for _type in (Float6E2M3FN, Float6E3M2FN):
    _type.zero, _type.mlir_type, BY_NAME[_type.__name__] = _type(0), _type, _type


def to_bytes(values: tuple) -> list:
    if len(values) % GROUP:
        raise TypeError(f"{len(values)} values of 6 bits do not make whole bytes")
    words = [sum([Uint32(x.code) << 6 * i for i, x in enumerate(group)]) for group in _groups(values, GROUP)]
    return [Uint8(word >> 8 * i & 255) for word in words for i in range(GROUP_BYTES)]


def from_bytes(data: tuple, dtype: type) -> tuple:
    if len(data) % GROUP_BYTES:
        raise TypeError(f"{len(data)} bytes do not make whole values of 6 bits")
    words = [sum([Uint32(x) << 8 * i for i, x in enumerate(group)]) for group in _groups(data, GROUP_BYTES)]
    return tuple([dtype.from_code(Uint8(word >> 6 * i & _MASK)) for word in words for i in range(GROUP)])


def _groups(items: tuple, length: int) -> list:
    return [items[first : first + length] for first in range(0, len(items), length)]


def _window(memory: Pointer, place: Int32) -> tuple:
    """The offsets of an element's first and last byte, which may be one, their 16 bits, and its shift in those."""
    first, shift = divmod(6 * place, 8)
    offsets = (first, (6 * place + 5) // 8)
    low, high = [Uint32(Uint8(memory.read((offset,))[0])) for offset in offsets]
    return offsets, low | high << 8, Uint32(shift)


def read(pointer: Pointer, offsets: tuple) -> tuple:
    windows = [_window(_bytes_at(pointer), pointer.half + offset) for offset in offsets]
    return tuple([pointer.dtype.from_code(Uint8(bits >> shift & _MASK)) for _, bits, shift in windows])


def _is_group(places: list) -> bool:
    steps = [place - places[0] for place in places]
    return _core.divisor(places[0]) % GROUP == 0 and _core.is_static(tuple(steps)) and steps == list(range(GROUP))


def write(pointer: Pointer, offsets: tuple, values: tuple) -> None:
    values, memory = list(map(pointer.dtype, values)), _bytes_at(pointer)
    all_places = [pointer.half + offset for offset in offsets]
    for places, group in zip(_groups(all_places, GROUP), _groups(values, GROUP)):
        if _is_group(places):
            (memory + places[0] // GROUP * GROUP_BYTES).write(range(GROUP_BYTES), to_bytes(group))
            continue
        if pointer.space != "rmem" and _core.stage() != "script":
            _core.fail(
                "alignment",
                f"four {pointer.dtype.__name__} share three bytes, and storing one would race with another's thread; "
                "store fours at offsets that 4 is known to divide",
            )
        for place, value in zip(places, group):
            (first, last), bits, shift = _window(memory, place)
            bits = bits & ~(Uint32(_MASK) << shift) | Uint32(value.code) << shift
            memory.write((last,), (Uint8(bits >> 8),))
            memory.write((first,), (Uint8(bits & 255),))  # which counts, if the two are one

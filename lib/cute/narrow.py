"""Numbers that no instruction computes with: those of four bits, and the scale factors that are powers of two.

Each holds its code in a byte, and converts in ordinary arithmetic, so it works on every GPU."""

from __future__ import annotations

import operator

import _core
from dirk import cute

from .numeric import BY_NAME, Float, Float32, Int8, Int32, Integer, Uint8, Uint32, typed
from .pointer import Pointer


class _Coded:
    """Arithmetic is done on `decoded()`, and gives an Int8 or a Float32."""

    is_coded, signed, bytes = True, True, 1

    def __init__(self, number: object) -> None:
        self.code = number.code if type(number) is type(self) else Uint8(self.encode(number))

    @classmethod
    def from_code(cls, code: Uint8) -> _Coded:
        """The number that has these bits."""
        number = object.__new__(cls)
        number.code = code
        return number

    value = property(lambda self: self.decoded().value if _core.is_static(self.code) else self)

    def __bool__(self) -> bool:
        return self.decoded() != 0

    def __neg__(self) -> object:
        return -self.decoded()

    def __abs__(self) -> object:
        return abs(self.decoded())

    def __repr__(self) -> str:
        return str(self.decoded())


def _operand(number: object) -> object:
    return number.decoded() if isinstance(number, _Coded) else number


def _define_operator(name: str) -> None:
    function = getattr(operator, name + "_" * (name in ("and", "or")))
    setattr(_Coded, f"__{name}__", lambda a, b: function(a.decoded(), _operand(b)))
    setattr(_Coded, f"__r{name}__", lambda a, b: function(b, a.decoded()))


for _name in "add sub mul truediv floordiv mod lshift rshift and or xor eq ne lt le gt ge".split():
    _define_operator(_name)


class Int4(_Coded, Integer):
    """An integer of 4 bits, from -8 to 7. A conversion keeps the low four bits."""

    width, ptx = 4, "s4"

    @staticmethod
    def encode(number: object) -> Int32:
        """The bits of a number after conversion to this type."""
        return Int32(number) & 15

    def decoded(self) -> Int8:
        """The same number as an Int8."""
        return Int8((Int32(self.code) ^ 8) - 8)

    __index__ = decoded


class Float4E2M1FN(_Coded, Float):
    """A float of 4 bits: 0, 0.5, 1, 1.5, 2, 3, 4 or 6, with a sign. A conversion rounds to nearest even and saturates;
    NaN becomes 6."""

    width, ptx = 4, "e2m1"

    @staticmethod
    def encode(number: object) -> Uint32:
        """The bits of a number after conversion to this type."""
        x = Float32(number)
        size = abs(x)
        passed = [size > 0.25, size >= 0.75, size > 1.25, size >= 1.75, size > 2.5, size >= 3.5, size > 5]
        return Uint32(7) if x != x else Uint32(sum(map(Int32, passed))) | x.bitcast(Uint32) >> 31 << 3

    def decoded(self) -> Float32:
        """The same number as a Float32. The code's bits go to the bottom of a Float32's exponent, so only the bias is
        left to correct."""
        code = Uint32(self.code)
        return ((code & 7) << 22 | code >> 3 << 31).bitcast(Float32) * 2.0**126

    __float__ = decoded


class Float8E8M0FNU(_Coded, Float):
    """A power of two from 2^-127 to 2^127, or NaN. A conversion drops the sign, rounds up and saturates."""

    width, ptx, signed = 8, "ue8m0", False

    @staticmethod
    def encode(number: object) -> Uint32:
        """The bits of a number after conversion to this type."""
        x = Float32(number)
        bits = abs(x).bitcast(Uint32)
        return Uint32(255) if x != x else Uint32(0) if bits <= 1 << 22 else min((bits + 0x7FFFFF) >> 23, 254)

    def decoded(self) -> Float32:
        """The same number as a Float32."""
        code = Uint32(self.code)
        return (code << 23 | (Uint32(1 << 22) if code == 0 or code == 255 else Uint32(0))).bitcast(Float32)

    __float__ = decoded


for _type in (Int4, Float4E2M1FN, Float8E8M0FNU):
    _type.zero, _type.mlir_type, BY_NAME[_type.__name__] = _type(0), _type, _type


def _joined(low: _Coded, high: _Coded) -> Uint8:
    return low.code | high.code << 4


def repack(values: tuple, dtype: type) -> tuple:
    """As _core.repack, where either type is one of these."""
    source = type(typed(values[0])) if values else dtype
    if source.is_coded and dtype.is_coded and source.width == dtype.width:
        return tuple([dtype.from_code(value.code) for value in values])
    if source.width == 6:
        values = cute.six_bits.to_bytes(values)
    elif source.width == 4:
        if len(values) % 2:
            raise TypeError(f"{len(values)} values of 4 bits do not make whole bytes")
        values = list(map(_joined, values[::2], values[1::2]))
    elif source.is_coded:
        values = [value.code for value in values]
    if not dtype.is_coded:
        return _core.repack(values, dtype)
    codes = _core.repack(values, Uint8)
    if dtype.width == 6:
        return cute.six_bits.from_bytes(codes, dtype)
    return tuple(map(dtype.from_code, codes if dtype.width == 8 else [x for c in codes for x in (c & 15, c >> 4)]))


def _bytes_at(pointer: Pointer) -> Pointer:
    return Pointer(Uint8, pointer.address, pointer.space, pointer.swizzle, pointer.anchor)


def _is_pair(first: object, second: object) -> bool:
    """Whether two places are known to be the halves of one byte."""
    distance = second - first
    return _core.divisor(first) % 2 == 0 and _core.is_static(distance) and distance == 1


def _runs(pointer: Pointer, offsets: tuple) -> list:
    """(position among the offsets, place in halves of a byte, whether the next is the other half) of each access."""
    places, runs, i = [pointer.half + offset for offset in offsets], [], 0
    while i < len(places):
        is_pair = i + 1 < len(places) and bool(_is_pair(places[i], places[i + 1]))
        runs.append((i, places[i], is_pair))
        i += 2 if is_pair else 1
    return runs


def _byte_offsets(runs: list) -> list:
    """Each is one run-time value and a constant, so that neighbouring bytes are seen to be, and move as a vector."""
    parts = [
        (place, 0) if isinstance(place, int) or not is_pair else _core.split_offset(place) for _, place, is_pair in runs
    ]
    return [(rest + constant % 2) // 2 + constant // 2 for rest, constant in parts]


def read(pointer: Pointer, offsets: tuple) -> tuple:
    dtype, memory = pointer.dtype, _bytes_at(pointer)
    if dtype.width == 6:
        return cute.six_bits.read(pointer, offsets)
    if dtype.width == 8:
        return tuple([dtype.from_code(Uint8(code)) for code in memory.read(offsets)])
    runs, codes = _runs(pointer, offsets), []
    for (_, place, is_pair), byte in zip(runs, map(Uint8, memory.read(_byte_offsets(runs)))):
        codes += [byte & 15, byte >> 4] if is_pair else [byte >> Uint8(place % 2 * 4) & 15]
    return tuple(map(dtype.from_code, codes))


def write(pointer: Pointer, offsets: tuple, values: tuple) -> None:
    if pointer.dtype.width == 6:
        cute.six_bits.write(pointer, offsets, values)
        return
    values, memory = list(map(pointer.dtype, values)), _bytes_at(pointer)
    if pointer.dtype.width == 8:
        memory.write(offsets, [value.code for value in values])
        return
    runs = _runs(pointer, offsets)
    whole, halves = [run for run in runs if run[2]], [run for run in runs if not run[2]]
    memory.write(_byte_offsets(whole), [_joined(values[i], values[i + 1]) for i, _, _ in whole])
    if halves and pointer.space != "rmem" and _core.stage() != "script":
        _core.fail(
            "alignment",
            f"two {pointer.dtype.__name__} share a byte, and storing one would race with the other's thread; "
            "store pairs at offsets that are known to be even",
        )
    for i, place, _ in halves:
        shift, at = Uint8(place % 2 * 4), (place // 2,)
        memory.write(at, (Uint8(memory.read(at)[0]) & ~(Uint8(15) << shift) | values[i].code << shift,))

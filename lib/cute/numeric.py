"""Typed numbers. Their arithmetic is built in, and calling a type converts to it."""

from __future__ import annotations

import _core
from dirk import cute


class Numeric:
    """The base of the typed numbers, whose values may be known only at run time. Calling a type converts to it."""

    width = 0  # in bits
    is_integer = is_float = False
    is_coded = False  # whether it is one of narrow.py's

    @property
    def dtype(self) -> type:
        return type(self)

    @property
    def value(self) -> object:
        return _core.constant(self, "a value") if _core.is_static(self) else self

    @classmethod
    def is_same_kind(cls, other: type) -> bool:
        """Whether both types are floats, or neither is."""
        return cls.is_float == other.is_float

    @classmethod
    def recast_width(cls, width: int) -> type:
        """The type of the same kind that has this width."""
        return dtype(f"{'Float' if cls.is_float else 'Int' if cls.signed else 'Uint'}{width}")

    @staticmethod
    def from_mlir_type(mlir_type: type) -> type:
        """The type itself, since Dirk's types are their own MLIR types."""
        return mlir_type

    def to(self, dtype: type) -> Numeric:
        """Converts to another type. A constant also converts to Python's int, float or bool."""
        return dtype(self.value if dtype in (int, float, bool) else self)

    def ir_value(self) -> Numeric:
        """The number itself. In the CuTe DSL this unwraps an MLIR value."""
        return self

    type = dtype

    def bitcast(self, dtype: type) -> Numeric:
        """The same bits as another type of the same width."""
        if dtype.width != self.width:
            raise TypeError(f"{type(self).__name__} has {self.width} bits, and {dtype.__name__} has {dtype.width}")
        return repack((self,), dtype)[0]


class Integer(Numeric):
    """The base of the integer types and Boolean."""

    is_integer = True


class Float(Numeric):
    """The base of the floating-point types."""

    is_float = True
    zero = 0.0
    inf, nan = float("inf"), float("nan")


BY_NAME = {}
_FIELDS = {
    "f16": (5, 10),
    "bf16": (8, 7),
    "tf32": (8, 10),
    "f32": (8, 23),
    "f64": (11, 52),
    "e4m3": (4, 3),
    "e5m2": (5, 2),
}


def _define(name: str, ptx: str, width: int) -> type:
    cls = type(name, (Float if ptx[0] in "fbet" else Integer,), {"width": width, "ptx": ptx, "signed": ptx[0] != "u"})
    _core.bind_class(cls, ptx)
    cls.zero, cls.mlir_type, cls.bytes = cls(0), cls, width // 8
    if ptx in _FIELDS:
        cls.exponent_width, cls.mantissa_width = _FIELDS[ptx]
    elif ptx != "pred":
        cls.min = -(1 << width - 1) * cls.signed
        cls.max = cls.min + (1 << width) - 1
    BY_NAME[name] = cls
    return cls


Boolean = _define("Boolean", "pred", 8)
"""True or False. It takes a byte wherever it is stored."""
Int8 = _define("Int8", "s8", 8)
"""A signed integer of 8 bits."""
Int16 = _define("Int16", "s16", 16)
"""A signed integer of 16 bits."""
Int32 = _define("Int32", "s32", 32)
"""A signed integer of 32 bits."""
Int64 = _define("Int64", "s64", 64)
"""A signed integer of 64 bits."""
Uint8 = _define("Uint8", "u8", 8)
"""An unsigned integer of 8 bits."""
Uint16 = _define("Uint16", "u16", 16)
"""An unsigned integer of 16 bits."""
Uint32 = _define("Uint32", "u32", 32)
"""An unsigned integer of 32 bits."""
Uint64 = _define("Uint64", "u64", 64)
"""An unsigned integer of 64 bits."""
Float16 = _define("Float16", "f16", 16)
"""IEEE's float of 16 bits."""
BFloat16 = _define("BFloat16", "bf16", 16)
"""A float of 16 bits, with the exponent of a Float32."""
Float32 = _define("Float32", "f32", 32)
"""IEEE's float of 32 bits."""
Float64 = _define("Float64", "f64", 64)
"""IEEE's float of 64 bits."""

# Arithmetic on these is done in Float32. Conversion to the 8-bit ones saturates.
TFloat32 = _define("TFloat32", "tf32", 32)
"""The tensor cores' float with 10 bits of fraction, which is stored in 32 bits."""
Float8E4M3FN = _define("Float8E4M3FN", "e4m3", 8)
"""A float with 4 bits of exponent and 3 of fraction, which has no infinity."""
Float8E5M2 = _define("Float8E5M2", "e5m2", 8)
"""A float with 5 bits of exponent and 2 of fraction."""


def dtype(name: str) -> type:
    """The type that has this name, such as "Float32"."""
    if name not in BY_NAME and name not in cute.six_bits.BY_NAME:  # which adds the narrow types as it loads
        raise TypeError(f"there is no type {name!r}; choose from {', '.join(BY_NAME)}")
    return BY_NAME[name]


def numeric_named(ptx: str) -> type:
    """The type that PTX calls "f32", say. Its untyped bits, such as "b32", are unsigned."""
    ptx = "u" + ptx[1:] if ptx[1:].isdigit() and ptx[0] == "b" else ptx
    for cls in (cute.six_bits.BY_NAME if ptx in ("s4", "e2m1", "e2m3", "e3m2", "ue8m0") else BY_NAME).values():
        if cls.ptx == ptx:
            return cls
    raise TypeError(f"there is no type {ptx!r}")


def typed(number: object) -> Numeric:
    """A Python number becomes a Boolean, a Float32, or an Int32 unless it needs more than 32 bits."""
    if isinstance(number, Numeric):
        return number
    if isinstance(number, int) and not -(2**31) <= number < 2**32:
        return Int64(number)
    return (Boolean if isinstance(number, bool) else Float32 if isinstance(number, float) else Int32)(number)


as_numeric = typed


def bytes_of(dtype: type) -> int:
    """Rounded up, so it is also the type's alignment."""
    if not isinstance(dtype, type) or not hasattr(dtype, "ptx"):
        raise TypeError(f"a numeric type such as Float32 is needed here, not {dtype!r}")
    return dtype.bytes


def bytes_for(count: int, dtype: type) -> int:
    """Of so many elements side by side."""
    return count * bytes_of(dtype) if getattr(dtype, "width", 8) >= 8 else (count * dtype.width + 7) // 8


def whole_bytes(dtype: type) -> tuple:
    """Of a type under a byte: the fewest elements that fill whole bytes, and those bytes."""
    return (4, 3) if dtype.width == 6 else (2, 1)


def repack(values: tuple, dtype: type) -> tuple:
    """The same bits, lowest first, as values of another type."""
    if getattr(dtype, "is_coded", False) or (values and getattr(values[0], "is_coded", False)):
        return cute.narrow.repack(values, dtype)
    return _core.repack(values, dtype)


def expect(value: object, kind: type, name: str, wanted: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be {wanted}, not {type(value).__name__}")


def assume(src: Integer, divby: int = 1) -> Integer:
    """The value, with a promise that it is a multiple of `divby`, which may allow wider loads and stores."""
    return _core.promise(src, divby, "the argument of cute.assume")

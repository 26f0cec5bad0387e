"""Typed numbers. Their arithmetic is built in, and calling a type converts to it."""

from __future__ import annotations

import _core


class Numeric:
    width = 0  # in bits
    is_integer = is_float = False

    @property
    def dtype(self) -> type:
        return type(self)

    @property
    def value(self) -> object:
        return _core.constant(self, "a value") if _core.is_static(self) else self

    def to(self, dtype: type) -> Numeric:
        return dtype(self)

    def bitcast(self, dtype: type) -> Numeric:
        if dtype.width != self.width:
            raise TypeError(f"{type(self).__name__} has {self.width} bits, and {dtype.__name__} has {dtype.width}")
        return _core.repack((self,), dtype)[0]


class Integer(Numeric):
    is_integer = True


class Float(Numeric):
    is_float = True


def _define(name: str, ptx: str, width: int) -> type:
    cls = type(name, (Float if "f" in ptx else Integer,), {"width": width, "ptx": ptx, "signed": ptx[0] != "u"})
    return _core.bind_class(cls, ptx)


Boolean = _define("Boolean", "pred", 1)
Int8 = _define("Int8", "s8", 8)
Int16 = _define("Int16", "s16", 16)
Int32 = _define("Int32", "s32", 32)
Int64 = _define("Int64", "s64", 64)
Uint8 = _define("Uint8", "u8", 8)
Uint16 = _define("Uint16", "u16", 16)
Uint32 = _define("Uint32", "u32", 32)
Uint64 = _define("Uint64", "u64", 64)
Float16 = _define("Float16", "f16", 16)
BFloat16 = _define("BFloat16", "bf16", 16)
Float32 = _define("Float32", "f32", 32)
Float64 = _define("Float64", "f64", 64)


def bytes_of(dtype: type) -> int:
    """In memory, where a Boolean takes a byte."""
    return (dtype.width + 7) // 8


def assume(value: Integer, divby: int = 1) -> Integer:
    return _core.assume(value, divby)

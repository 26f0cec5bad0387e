"""MLIR's types, which programs know as T. A scalar type is one of Dirk's, and a vector type is (count, dtype)."""

from __future__ import annotations

from dirk import (
    BFloat16,
    Boolean,
    Float8E4M3FN,
    Float8E5M2,
    Float16,
    Float32,
    Float64,
    Int8,
    Int16,
    Int32,
    Int64,
    dtype,
)


def _maker(numeric: type) -> object:
    return lambda: numeric


bool, i8, i16, i32, i64 = map(_maker, (Boolean, Int8, Int16, Int32, Int64))
f16, bf16, f32, f64, f8E4M3FN, f8E5M2 = map(_maker, (Float16, BFloat16, Float32, Float64, Float8E4M3FN, Float8E5M2))
ui8, ui16, ui32, ui64 = [_maker(dtype(f"Uint{width}")) for width in (8, 16, 32, 64)]
si8, si16, si32, si64, index, tf32 = i8, i16, i32, i64, i64, _maker(dtype("TFloat32"))


def f4E2M1FN() -> type:
    return dtype("Float4E2M1FN")


def f8E8M0FNU() -> type:
    return dtype("Float8E8M0FNU")


def vector(count: int, element_type: type) -> tuple:
    return count, element_type

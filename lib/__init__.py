"""The package `dirk`, which `cutlass` also names: numeric types and compile-time control."""

from dirk.cute.control import Constexpr, const_expr, dynamic_expr, max, min, range, range_constexpr
from dirk.cute.numeric import (
    BFloat16,
    Boolean,
    Float,
    Float16,
    Float32,
    Float64,
    Int8,
    Int16,
    Int32,
    Int64,
    Integer,
    Numeric,
    Uint8,
    Uint16,
    Uint32,
    Uint64,
)
from dirk.cute.pointer import AddressSpace

"""Loads and stores of several neighbouring elements, which pointers and arrays share."""

from __future__ import annotations

import _core
from dirk import Boolean, Pointer, Vector
from dirk.cute import TensorSSA, arch
from dirk.cute.numeric import bytes_for

_WIDEST_ACCESS = 16


def _promised(pointer: Pointer, alignment: int | None, count: int) -> Pointer:
    """No more is taken on trust than the access can use."""
    if not alignment or pointer.space == "rmem":
        return pointer
    size = bytes_for(count, pointer.dtype)
    return pointer.at(_core.promise(pointer.address, min(alignment, size & -size, _WIDEST_ACCESS), "the address"))


def _elements(value: object, dtype: type) -> tuple:
    """A vector is stored as it is, so that words can be written to an array of narrower numbers."""
    return (value.dtype, value.values) if isinstance(value, TensorSSA) else (dtype, (dtype(value),))


def _as(pointer: Pointer, dtype: type) -> Pointer:
    return pointer if dtype is pointer.dtype else Pointer(pointer, dtype=dtype)


def load(pointer: Pointer, count: int | None, alignment: int | None, is_volatile: bool) -> object:
    pointer = _promised(pointer, alignment, count or 1)
    if is_volatile:
        values = [arch.load(pointer + i, pointer.dtype, sem="volatile") for i in range(count or 1)]
    else:
        values = pointer.read(tuple(range(count or 1)))
    return values[0] if count is None else Vector(values, (count,), pointer.dtype)


def store(pointer: Pointer, value: object, alignment: int | None, is_volatile: bool) -> None:
    dtype, values = _elements(value, pointer.dtype)
    if dtype is not pointer.dtype and dtype.width == pointer.dtype.width and not dtype.is_same_kind(pointer.dtype):
        raise TypeError(f"a vector of {dtype.__name__} is stored through a pointer to {pointer.dtype.__name__}")
    pointer = _promised(_as(pointer, dtype), alignment, len(values))
    if not is_volatile:
        pointer.write(tuple(range(len(values))), values)
    for i, each in enumerate(values if is_volatile else ()):
        arch.store(pointer + i, each, sem="volatile")


def masked_read(pointer: Pointer, offsets: tuple, mask: object, default: object) -> list:
    """The elements whose flags are set, and `default`, a number or a vector, in place of the others."""
    flags, dtype = _flags(mask, len(offsets)), pointer.dtype
    others = getattr(default, "values", (0 if default is None else default,) * len(offsets))
    return [pointer.read((at,))[0] if flag else dtype(other) for at, flag, other in zip(offsets, flags, others)]


def masked_write(pointer: Pointer, offsets: tuple, values: tuple, mask: object) -> None:
    for offset, flag, value in zip(offsets, _flags(mask, len(offsets)), values):
        if flag:
            pointer.write((offset,), (pointer.dtype(value),))


def _flags(mask: object, count: int) -> list:
    flags = [Boolean(flag) for flag in mask]
    if len(flags) != count:
        _core.fail("layout", f"a mask of {len(flags)} flags does not fit {count} elements")
    return flags


def masked_load(pointer: Pointer, mask: object, default: object, alignment: int | None) -> Vector:
    count = len(list(mask))
    values = masked_read(_promised(pointer, alignment, count), tuple(range(count)), mask, default)
    return Vector(values, (count,), pointer.dtype)


def masked_store(pointer: Pointer, value: TensorSSA, mask: object, alignment: int | None) -> None:
    count = len(value.values)
    masked_write(_promised(pointer, alignment, count), tuple(range(count)), value.values, mask)


def in_space(pointer: Pointer, space: str) -> Pointer:
    """A generic address of global memory is the same number, and one of shared memory is not."""
    address, pair = pointer.address, {pointer.space, space}
    if pair == {"smem", "generic"}:
        converted = arch.memory.convert_shared_address(address)
        address = _core.assume(converted, pointer.alignment)
    elif len(pair) == 2 and pair != {"gmem", "generic"}:
        _core.fail("address-space", f"a pointer to {pointer.space} cannot become one to {space}")
    return Pointer(pointer.dtype, address, space, pointer.swizzle, pointer.anchor)

"""Functions that make a cutlass.Vector."""

from __future__ import annotations

from dirk import Boolean, Vector, cute
from dirk.cute import where as where
from dirk.cute.tuples import wrap


def full(shape: object, fill_value: object, dtype: type) -> Vector:
    """A vector whose elements all have one value."""
    return Vector(cute.full(wrap(shape), fill_value, dtype), shape)


def full_like(a: Vector, fill_value: object, dtype: type | None = None) -> Vector:
    """As full, with the shape of another vector and by default its type."""
    return full(a.shape, fill_value, dtype or a.dtype)


def broadcast_to(a: Vector, shape: object) -> Vector:
    """Repeats a vector's dimensions of size 1, and adds missing ones at the start."""
    return a.broadcast_to(shape)


def outerproduct(a: Vector, b: Vector) -> Vector:
    """The matrix of the product of each element of `a` with each element of `b`."""
    products = [x * y for x in a for y in b]
    return Vector(products, (len(a), len(b)), type(products[0]))


def create_mask(shape: object, sizes: object) -> Vector:
    """A vector of flags, which are set where each index is under its size."""
    flags = [Boolean(True)]
    for extent, size in zip(wrap(shape), wrap(sizes)):
        flags = [flag & (index < size) for flag in flags for index in range(extent)]
    return Vector(flags, shape, Boolean)

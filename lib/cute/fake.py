"""Tensors without memory, to compile for."""

from __future__ import annotations

import math

from dirk import cute

from .numeric import Int64, bytes_of
from .pointer import AddressSpace, Pointer


class SymInt:
    """An extent or stride that is known only at run time. It is the same number wherever it is used."""

    def __init__(self, width: int = 32, divisibility: int = 1) -> None:
        if width not in (32, 64):
            raise ValueError(f"a symbolic integer has 32 or 64 bits, not {width}")
        self.width, self.divisibility = width, divisibility

    def _result(self, other: object, divisibility: int) -> SymInt:
        """Arithmetic gives another symbol, which keeps only what it is a multiple of."""
        return SymInt(max(self.width, getattr(other, "width", 32)), divisibility)

    def __mul__(self, other: object) -> SymInt:
        return self._result(other, self.divisibility * _least(other))

    def __add__(self, other: object) -> SymInt:
        return self._result(other, math.gcd(self.divisibility, _least(other)))

    def __floordiv__(self, other: int) -> SymInt:
        return self._result(other, 1 if self.divisibility % other else self.divisibility // other)

    __rmul__, __radd__, __sub__ = __mul__, __add__, __add__


def sym_int32(divisibility: int = 1) -> SymInt:
    """A symbolic extent or stride of 32 bits, which is a multiple of `divisibility`."""
    return SymInt(32, divisibility)


def sym_int64(divisibility: int = 1) -> SymInt:
    """A symbolic extent or stride of 64 bits, which is a multiple of `divisibility`."""
    return SymInt(64, divisibility)


sym_int = SymInt


def _least(number: object) -> int:
    return getattr(number, "divisibility", number)


def _example_extent(extent: object) -> int:
    """A function takes extents of 64 bits where its example has one that needs them."""
    return _least(extent) << 31 if isinstance(extent, SymInt) and extent.width == 64 else _least(extent)


def make_fake_tensor(
    dtype: type, shape: tuple, stride: tuple, memspace: AddressSpace | None = None, assumed_align: int | None = None
) -> cute.Tensor:
    """A tensor without memory, as an example for cute.compile. Its extents and strides may be symbolic."""
    pointer = Pointer(dtype, Int64(assumed_align or bytes_of(dtype)), (memspace or AddressSpace.gmem).name)
    tensor = cute.runtime.FakeTensor(
        pointer, cute.make_layout(tuple(map(_example_extent, shape)), tuple(map(_least, stride)))
    )
    tensor._given = tuple(shape), tuple(stride)
    tensor.multiples = [getattr(number, "divisibility", None) for number in (*shape, *stride)]
    tensor.symbols = [number if isinstance(number, SymInt) else None for number in (*shape, *stride)]
    return tensor


def make_fake_compact_tensor(
    dtype: type,
    shape: tuple,
    stride_order: tuple | None = None,
    memspace: AddressSpace | None = None,
    assumed_align: int | None = None,
) -> cute.Tensor:
    """A fake tensor whose strides leave no gaps. stride_order ranks the modes from fastest to slowest. The default is
    column-major."""
    order, strides = stride_order or range(len(shape)), []
    for rank in order:
        faster = [extent for extent, other in zip(shape, order) if other < rank]
        step = cute.size(tuple(map(_least, faster)))
        strides.append(SymInt(64, step) if any([isinstance(extent, SymInt) for extent in faster]) else step)
    return make_fake_tensor(dtype, shape, strides, memspace, assumed_align)

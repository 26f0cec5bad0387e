"""Tensors that a script makes in device memory."""

from __future__ import annotations

import _core

from .numeric import Float32, Int64, bytes_of
from .pointer import Pointer, make_ptr
from .tensor import Tensor
from .tuples import is_tuple, wrap

__all__ = ["DeviceTensor", "empty", "from_list", "make_ptr", "zeros"]


class DeviceTensor(Tensor):
    """A compiled function is specialised to its layout, unless that is marked dynamic."""

    def mark_layout_dynamic(self, leading_dim: int | None = None, divisibility: int = 1) -> DeviceTensor:
        """Every extent and stride becomes a run-time value, except the stride of 1 of the leading dimension. The other
        strides and the leading extent are multiples of `divisibility`."""
        if leading_dim is None and 1 in self.stride:
            leading_dim = self.stride.index(1)
        leading = [leading_dim is not None and i == leading_dim % len(self.shape) for i in range(len(self.shape))]
        self.multiples = [divisibility if x else 1 for x in leading] + [None if x else divisibility for x in leading]
        return self

    def _rows_first(self) -> Tensor:
        return Tensor(self.iterator, _core.make_layout(self.shape[::-1], self.stride[::-1]))

    def tolist(self) -> list:
        """Nested lists of Python numbers, as NumPy's."""
        items = list(self._rows_first().load().values)
        for extent in self.shape[:0:-1]:
            items = [items[i : i + extent] for i in range(0, len(items), extent or 1)]
        return items


def empty(shape: object, dtype: type = Float32, order: tuple | None = None) -> DeviceTensor:
    """Row-major, unless `order` ranks the modes from fastest to slowest. It lasts as long as the script."""
    shape = wrap(shape)
    order = tuple(range(len(shape)))[::-1] if order is None else order
    strides = [_core.size([max(shape[j], 1) for j in range(len(shape)) if order[j] < rank]) for rank in order]
    address = _core.allocate_global(_core.size(shape) * bytes_of(dtype))
    return DeviceTensor(Pointer(dtype, Int64(address), "gmem"), _core.make_layout(shape, strides))


def zeros(shape: object, dtype: type = Float32, order: tuple | None = None) -> DeviceTensor:
    tensor = empty(shape, dtype, order)
    Tensor(tensor.iterator, _core.make_layout(_core.size(shape))).fill(0)
    return tensor


def from_list(items: list, dtype: type = Float32, order: tuple | None = None) -> DeviceTensor:
    shape, items = [], [items]
    while items and is_tuple(items[0]):
        shape.append(len(items[0]))
        if any([not is_tuple(row) or len(row) != shape[-1] for row in items]):
            raise ValueError(f"the lists at depth {len(shape)} are not all of length {shape[-1]}")
        items = [item for row in items for item in row]
    tensor = empty(shape, dtype, order)
    tensor.iterator.write(tensor._rows_first().offsets(), items)
    return tensor

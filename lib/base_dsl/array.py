"""Memory as CUDA C sees it: arrays that are row-major, and are indexed without layouts."""

from __future__ import annotations

import _core
from dirk import AddressSpace, Pointer, cute
from dirk.cute.numeric import bytes_for, bytes_of
from dirk.cute.tuples import flatten_to_tuple, wrap

from . import accesses

_TMA_ALIGNMENT = 128


def _row_major(shape: tuple) -> tuple:
    return tuple([cute.size(shape[i + 1 :] or 1) for i in range(len(shape))])


def _allocate(dtype: type, count: int, space: AddressSpace, alignment: int | None) -> Pointer:
    size = bytes_for(count, dtype)
    if space is AddressSpace.smem:  # programs load a tile by TMA without having asked for its alignment
        alignment = alignment or (_TMA_ALIGNMENT if size >= _TMA_ALIGNMENT else min(size & -size, 16))
        return cute.arch.alloc_smem(dtype, count, max(alignment, bytes_of(dtype)))
    if space is not AddressSpace.rmem:
        _core.fail("address-space", f"a new array lies in smem or in rmem, not in {space.name}")
    return Pointer(dtype, _core.allocate_registers(size), "rmem")


class Array:
    """`Array(dtype, shape)` is a new array in registers or shared memory, and `Array(pointer, shape)` is a view.
    A tensor that is passed for a parameter with this annotation becomes one.

    `a[i, j]` is an element, `a[i, :]` a view, `a[i]` the element at an offset, and `a[i:n]` a vector of n from
    there."""

    def __init__(
        self,
        base: object = None,
        shape: object = None,
        space: AddressSpace | None = None,
        alignment: int | None = None,
        dtype: type | None = None,
        strides: tuple | None = None,
        name: str | None = None,
    ) -> None:
        self.shape = wrap(getattr(base, "shape", 1) if shape is None else shape)
        self.strides = _row_major(self.shape) if strides is None else wrap(strides)
        if base is None or isinstance(base, type):
            self._pointer = _allocate(base or dtype, cute.size(self.shape), space or AddressSpace.rmem, alignment)
            return
        pointer = Pointer(getattr(base, "_pointer", base), dtype=dtype, space=space)
        self._pointer = pointer.at(_core.promise(pointer.address, alignment or 1, "the address"))

    def __class_getitem__(cls, _: object) -> type:
        return cls

    def __from_argument__(self) -> object:
        """`self` is whatever object was passed."""
        return make_array_view(self) if isinstance(self, cute.Tensor) else self

    dtype = element_type = property(lambda self: self._pointer.dtype)
    space = property(lambda self: self._pointer.memspace)

    def data_ptr(self, idx: int = 0) -> Pointer:
        """A pointer to the element at this offset or coordinate."""
        if not isinstance(idx, tuple):
            return self._pointer + idx
        if len(idx) != len(self.shape):
            _core.fail("layout", f"an array of shape {self.shape} takes {len(self.shape)} indexes, not {len(idx)}")
        return self._pointer + _core.offset(cute.make_layout(self.shape, self.strides), idx, self._pointer.is_wide)

    def ir_value(self) -> int:
        """The address, as an operation of a dialect takes it."""
        return self._pointer.toint()

    def subview(self, offset: int) -> Array:
        """The array with the same shape that starts so many elements later."""
        return Array(self.data_ptr(offset), self.shape, strides=self.strides)

    __add__ = subview

    def load(
        self,
        idx: int = 0,
        vector_size: int | None = None,
        alignment: int | None = None,
        is_volatile: bool = False,
        is_invariant: bool = False,
    ) -> object:
        """An element, or a vector of neighbouring ones. `alignment` is a promise, in bytes."""
        return self.data_ptr(idx).load(vector_size, alignment, is_volatile, is_invariant)

    def store(
        self,
        value: object,
        idx: int = 0,
        vector_size: int | None = None,
        alignment: int | None = None,
        is_volatile: bool = False,
    ) -> None:
        """Writes an element or a vector. With `vector_size`, one number fills so many elements."""
        if vector_size is not None and not isinstance(value, cute.TensorSSA):
            value = cute.full(vector_size, value, self.dtype)
        if vector_size is not None and len(value.values) != vector_size:
            _core.fail("layout", f"a vector of {len(value.values)} elements does not fit {vector_size}")
        accesses.store(self.data_ptr(idx), value, alignment, is_volatile)

    def masked_load(self, idx: int, vector_size: int, mask: object, default: object = None) -> object:
        """A vector of the elements whose flags are set, with `default` or zero in place of the others."""
        return accesses.masked_load(self.data_ptr(idx), [mask[i] for i in range(vector_size)], default, None)

    def masked_store(self, idx: int, value: object, mask: object) -> None:
        """Writes the elements of a vector whose flags are set."""
        accesses.masked_store(self.data_ptr(idx), value, mask, None)

    def _run(self, key: object) -> tuple | None:
        """The start and the length of the vector that a key names, if it ends in `start:length`."""
        *first, last = wrap(key)
        if not isinstance(last, slice) or last.stop is None:
            return None
        if last.step is not None:
            raise ValueError("an array's vector is start:length, with no step")
        start = 0 if last.start is None else last.start
        return (*first, start) if first else start, last.stop

    def __getitem__(self, key: object) -> object:
        if run := self._run(key):
            return self.load(*run)
        kept = [i for i, entry in enumerate(wrap(key)) if isinstance(entry, slice)]
        if not kept:
            return self.load(key)
        if any([(wrap(key)[i].start, wrap(key)[i].stop, wrap(key)[i].step) != (None,) * 3 for i in kept]):
            raise ValueError("a view of an array keeps whole dimensions, as in a[i, :]")
        start = self.data_ptr(tuple([0 if i in kept else entry for i, entry in enumerate(wrap(key))]))
        return Array(start, cute.select(self.shape, kept), strides=cute.select(self.strides, kept))

    def __setitem__(self, key: object, value: object) -> None:
        self.store(value, *(self._run(key) or (key,)))

    def __iter__(self) -> object:
        return iter(self._tensor().load().values)

    def _tensor(self) -> cute.Tensor:
        return cute.make_tensor(self._pointer, cute.make_layout(self.shape[::-1], self.strides[::-1]))

    def print_runtime(self, max_elements: int | None = None) -> None:
        """Prints the elements at run time, with at most so many along each dimension."""
        shape = tuple([min(extent, max_elements or extent) for extent in self.shape])
        cute.print_tensor(cute.make_tensor(self._pointer, cute.make_layout(shape, self.strides)))

    def __repr__(self) -> str:
        return f"array<{self._pointer} o {self.shape}>"


def make_array_view(tensor: cute.Tensor) -> Array:
    """The array of a tensor's elements, with a dimension for each leaf of its layout."""
    return Array(tensor._start, flatten_to_tuple(tensor.shape), strides=flatten_to_tuple(tensor.stride))


def inttoptr(value: int, mem_space: AddressSpace | int, dtype: type) -> Pointer:
    """A pointer to `dtype` at an address."""
    return cute.make_ptr(dtype, value, AddressSpace(mem_space))


class GridConstant:
    """Marks a kernel's parameter that it reads in place. Dirk passes every tensor map so."""

    def __class_getitem__(cls, _: object) -> type:
        return cls

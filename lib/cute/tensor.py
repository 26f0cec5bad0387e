"""A tensor is an iterator and a layout."""

from __future__ import annotations

import _core
import dirk

from .algebra import recast_layout
from .layout import (
    ComposedLayout,
    Layout,
    Swizzle,
    cosize,
    is_static,
    leading_dim,
    make_identity_layout,
    make_layout_like,
    plain,
)
from .numeric import Int64, Integer, bytes_for, bytes_of, expect
from .pointer import Coordinates, Gathered, Pointer, recast_ptr
from .swizzles import ANY_BITS, bits_of, bits_of_sum, period, rescaled, without_swizzle
from .tuples import add, flatten_to_tuple, is_constant, map_leaves, may_pass_32_bits, repeat_like
from .vector import TensorSSA


class Tensor:
    """An iterator and a layout. Indexing it reads or writes an element, and a coordinate with None in it gives a
    slice."""

    __printf__ = True  # printf shows more of it than its text does

    def __init__(self, iterator: object, layout: Layout) -> None:
        # An element lies at `_start + _plain(coord)`. They are the iterator and the layout, unless that is composed.
        self._start, self._plain = iterator, layout

    iterator = property(lambda self: self._start)
    """The pointer, or the coordinate, that the layout's offsets count from."""
    value = property(lambda self: self)
    """Itself, as an operation of a dialect takes it."""
    layout = property(lambda self: self._plain)
    """The map from a coordinate to an offset."""
    shape = property(lambda self: _core.shape(self._plain))
    """The extents, as a number or nested tuples."""
    stride = property(lambda self: _core.stride(self._plain))
    """The strides in elements, nested as the shape is."""
    element_type = dtype = _dtype = property(lambda self: self._start.dtype)
    memspace = property(lambda self: self._start.memspace)
    leading_dim = property(lambda self: leading_dim(self.shape, self.stride))
    type = property(str)

    def _offset(self, coord: object) -> object:
        return _core.offset(self._plain, coord, self._start.is_wide)

    def _view(self, layout: Layout, coord: object = None) -> Tensor:
        return Tensor(self._start if coord is None else self._start + self._offset(coord), layout)

    def offsets(self) -> tuple:
        """The offset of every element from the iterator, in the shape's order."""
        return _core.offsets(self._plain, self._start.is_wide)

    def __getitem__(self, coord: object) -> object:
        if _core.is_slice(coord):
            return self if coord is None else self._view(_core.slice(self._plain, coord), coord)
        return self._start.read((self._offset(coord),))[0]

    def __setitem__(self, coord: object, value: object) -> None:
        if _core.is_slice(coord):
            self[coord].store(value)
        else:
            self._start.write((self._offset(coord),), (value,))

    def load(self, mask: TensorSSA | None = None, pass_thru: TensorSSA | None = None) -> TensorSSA:
        """Reads every element into a vector, or with a mask those whose flags are set, and takes the others from
        `pass_thru`. The shape must be known at compile time."""
        if mask is not None:
            values = dirk.base_dsl.accesses.masked_read(self._start, self.offsets(), mask, pass_thru)
            return TensorSSA(values, self.shape, self.dtype)
        return TensorSSA(self._start.read(self.offsets()), self.shape, self.dtype)

    def store(self, data: TensorSSA, mask: TensorSSA | None = None) -> None:
        """Writes a vector of the same size and element type, or with a mask the elements whose flags are set."""
        offsets = self.offsets()
        if not isinstance(data, TensorSSA):
            raise TypeError(
                f"store needs a vector, not {type(data).__name__}; use load() on a tensor, or fill() for a number"
            )
        if len(data.values) != len(offsets):
            _core.fail("layout", f"a vector of shape {data.shape} does not fit a tensor of shape {self.shape}")
        if data.dtype is not self.dtype:
            name = self.dtype.__name__
            raise TypeError(
                f"a vector of {data.dtype.__name__} is stored in a tensor of {name}; convert it with .to({name})"
            )
        if mask is None:
            self._start.write(offsets, data.values)
        else:
            dirk.base_dsl.accesses.masked_write(self._start, offsets, data.values, mask)

    def fill(self, value: object) -> None:
        """Sets every element to one value."""
        offsets = self.offsets()
        self._start.write(offsets, (self.dtype(value),) * len(offsets))

    def __iter__(self) -> object:
        return iter(self.load().values)

    def __repr__(self) -> str:
        return f"tensor<{self.iterator} o {self.layout}>"


class _ComposedTensor(Tensor):
    """It shows the pointer and the composed layout that it was made with. `_start` holds the layout's function and
    offset, so that copies and MMAs need to know only plain layouts."""

    def __init__(
        self, pointer: Pointer, layout: ComposedLayout, start: object, offset_bits: int, is_slice: bool = False
    ) -> None:
        super().__init__(start, layout.outer)
        self._pointer, self._composed, self._offset_bits, self._is_slice = pointer, layout, offset_bits, is_slice

    def _shown(self) -> tuple:
        """As in CuTe, a slice shows the address of its first element and a plain layout, if it has one."""
        layout = self._composed
        if is_constant(self._is_slice, True) and isinstance(self._offset_bits, int) and self._offset_bits != ANY_BITS:
            distances = without_swizzle(layout, self._offset_bits)
            if distances is not None:
                return self._pointer + layout.inner(layout.offset), distances
        return self._pointer, layout

    iterator = property(lambda self: self._shown()[0])
    layout = property(lambda self: self._shown()[1])

    def _view(self, layout: Layout, coord: object = None) -> Tensor:
        pointer, start, inner, offset = self._pointer, self._start, self._composed.inner, self._composed.offset
        bits, slices = self._offset_bits, coord is not None and _core.is_slice(coord)
        if coord is not None:
            step = self._offset(coord)
            start += step
            # Whole periods pass through a swizzle, so a stage of a buffer has a pointer of its own.
            if isinstance(inner, Swizzle) and _core.divisor(step) % period(inner) == 0:
                pointer += step
            else:
                offset, bits = add(offset, step), bits_of_sum(bits, self._bits_of_step(step, layout, slices))
        return _ComposedTensor(pointer, ComposedLayout(inner, offset, layout), start, bits, self._is_slice | slices)

    def _bits_of_step(self, step: object, rest: Layout, slices: bool) -> int:
        swizzle = self._composed.inner
        if isinstance(swizzle, Swizzle) and isinstance(step, int):
            return step % period(swizzle)
        before = bits_of(self._plain, swizzle) if isinstance(swizzle, Swizzle) and slices else ANY_BITS
        return before if before == ANY_BITS else before & ~bits_of(rest, swizzle)


def _composed_tensor(pointer: Pointer, layout: ComposedLayout) -> Tensor:
    """A layout's swizzle counts elements, and a pointer's counts bytes."""
    if not isinstance(layout.inner, Swizzle):
        return _ComposedTensor(pointer, layout, Gathered(pointer, layout.inner, layout.offset), ANY_BITS)
    swizzle = rescaled(layout.inner, pointer.dtype.width, 8)
    anchor = None if pointer.alignment >= period(swizzle) else pointer.address
    start = Pointer(pointer.dtype, pointer.address, pointer.space, swizzle, anchor) + layout.offset
    bits = layout.offset % period(layout.inner) if isinstance(layout.offset, int) else ANY_BITS
    return _ComposedTensor(Pointer(pointer.dtype, pointer.address, pointer.space), layout, start, bits)


def make_tensor(iterator: object, layout: object) -> Tensor:
    """A tensor of a layout or shape, over a pointer or a coordinate."""
    if isinstance(iterator, Pointer) and iterator.space == "smem" and is_static(plain(layout)):
        # Kernels reuse several neighbouring fields of a struct as one buffer.
        iterator = iterator.at(_core.cover_fields(iterator.address, cosize(layout) * iterator.dtype.width // 8))
    return tensor_in_place(iterator, layout)


def tensor_in_place(iterator: object, layout: object) -> Tensor:
    """As make_tensor, but it must lie inside the field or allocation that the iterator points into."""
    if not hasattr(iterator, "is_wide"):
        expect(iterator, (tuple, int, Integer), "a tensor's iterator", "a pointer or a coordinate")
        iterator = Coordinates(iterator, is_wide=True)
    if isinstance(layout, ComposedLayout):
        return _composed_tensor(iterator, layout)
    layout = plain(layout)
    is_global = iterator.is_wide and not isinstance(iterator, Coordinates)
    if is_global and not all(map(_core.is_static, flatten_to_tuple(layout.stride))):
        # Nearly every multiple of such a stride needs 64 bits, so it is widened once.
        layout = _core.make_layout(
            layout.shape, map_leaves(lambda s: s if _core.is_static(s) else Int64(s), layout.stride)
        )
    return Tensor(iterator, layout)


def make_identity_tensor(shape: object) -> Tensor:
    """A tensor whose elements are their own coordinates. Partition it like the data to check bounds."""
    is_wide = any(map(may_pass_32_bits, flatten_to_tuple(shape)))
    return Tensor(Coordinates(repeat_like(0, shape), is_wide), make_identity_layout(shape))


def make_rmem_tensor(layout_or_shape: object, dtype: type) -> Tensor:
    """A new tensor in the thread's registers, which is not cleared."""
    layout = plain(layout_or_shape)
    if not _core.is_static(_core.cosize(layout)):
        _core.fail("layout", f"a register tensor's layout must be known at compile time, and this is {layout}")
    return Tensor(Pointer(dtype, _core.allocate_registers(bytes_for(_core.cosize(layout), dtype)), "rmem"), layout)


def make_rmem_tensor_like(src: object, dtype: type | None = None) -> Tensor:
    """A new tensor in registers, with the shape of another and by default its type. The first mode is contiguous, as
    instructions need it; the others keep their order."""
    layout = plain(getattr(src, "shape", src) if isinstance(src, TensorSSA) else src)
    first, *rest = _core.modes(layout)
    if rest:
        like, step = make_layout_like(_core.concatenate(*rest)), _core.size(first)
        strides = (_core.make_layout(first.shape).stride, *map_leaves(lambda stride: stride * step, like.stride))
    return make_rmem_tensor(_core.make_layout(layout.shape, strides if rest else None), dtype or src.dtype)


make_fragment, make_fragment_like = make_rmem_tensor, make_rmem_tensor_like


def domain_offset(coord: object, tensor: Tensor) -> Tensor:
    """The tensor with the same layout that starts at this coordinate."""
    return tensor._view(tensor._plain, coord)


def recast_tensor(src: Tensor, dtype: type) -> Tensor:
    """The same memory as elements of another type. If their width differs, so does the contiguous extent."""
    old = src._start
    pointer = Pointer(dtype, old.address, old.space, old.swizzle, old.anchor)
    bytes_of(dtype)
    if not old.alignment:
        _core.fail("alignment", "this tensor may start in the middle of a byte, so it cannot be recast")
    old_bits, new_bits = old.dtype.width, dtype.width
    if not isinstance(src, _ComposedTensor):
        return Tensor(pointer, recast_layout(new_bits, old_bits, src._plain))
    composed = recast_layout(new_bits, old_bits, src._composed)
    return _ComposedTensor(recast_ptr(src._pointer, dtype=dtype), composed, pointer, ANY_BITS)

"""Layouts, and the functions that rearrange their modes.

Most functions also take a tensor or a composed layout. Those have `_plain`, their ordinary layout, and `_view`, which
gives the same thing over another layout at an offset."""

from __future__ import annotations

import _core

from .numeric import bytes_of
from .tuples import add, find, flatten_to_tuple, is_constant, is_tuple, map_leaves, unflatten, wrap


def _gcd(a: int, b: int) -> int:
    return _gcd(b, a % b) if b else a


class Layout:
    """A shape and a stride, which map a coordinate or an index to an offset. Call it to apply it."""

    shape = property(_core.shape)
    """The extents, as a number or nested tuples."""
    stride = property(_core.stride)
    """The strides, nested as the shape is."""

    def __call__(self, *coord: object) -> object:
        coord = coord[0] if len(coord) == 1 else coord
        return _core.slice(self, coord) if _core.is_slice(coord) else _core.offset(self, coord)

    def __getitem__(self, mode: int) -> Layout:
        return _core.modes(self)[mode]

    def __len__(self) -> int:
        return len(_core.modes(self))

    @property
    def _plain(self) -> Layout:
        return self

    def _view(self, layout: Layout, coord: object = None) -> Layout:
        return layout

    type = property(str)

    @property
    def max_alignment(self) -> int:
        """The most elements that are known to be contiguous and aligned together, everywhere in the layout."""
        flat, alignment = _core.coalesce(self, None), 0
        for extent, stride in zip(wrap(flat.shape), wrap(flat.stride)):
            alignment = _gcd(alignment, _core.divisor(extent if is_constant(stride, 1) else stride))
        return alignment if find(wrap(flat.stride), 1) is not None else 1

    def with_shape(self, shape: object) -> Layout:
        """The same function of an index, over another shape."""
        return _core.composition(self, _core.make_layout(shape))

    def get_hier_coord(self, offset: int) -> object:
        """The coordinate at which a compact layout has this value."""

        def entry(extent: int, stride: int) -> int:
            return 0 if is_constant(extent, 1) or is_constant(stride, 0) else offset // stride % extent

        return map_leaves(entry, self.shape, self.stride)

    def get_flat_coord(self, offset: int) -> object:
        """As get_hier_coord, with one index for each top-level mode."""
        coord, extents = self.get_hier_coord(offset), self.shape
        return tuple([crd2idx(entry, mode) for entry, mode in zip(coord, extents)]) if is_tuple(extents) else coord


class ScaledBasis:
    """A stride that steps along one entry of a coordinate: 64@1."""

    def __new__(cls, value: int, mode: object) -> ScaledBasis:
        return _core.basis(value, wrap(mode))

    value = property(lambda self: _core.basis_parts(self)[0])
    mode = property(lambda self: list(_core.basis_parts(self)[1]))

    def __mul__(self, factor: int) -> ScaledBasis:
        return _core.basis(_core.size((self.value, factor)), self.mode)

    __rmul__ = __mul__


_core.bind_class(Layout, "Layout")
_core.bind_class(ScaledBasis, "ScaledBasis")


def E(mode: object) -> ScaledBasis:
    """The stride that steps by 1 along this entry of a coordinate."""
    return _core.basis(1, wrap(mode))


class Swizzle:
    """XORs the `num_bits` bits at `num_base + num_shift` into those at `num_base`."""

    def __init__(self, num_bits: int, num_base: int, num_shift: int) -> None:
        self.num_bits, self.num_base, self.num_shift = self.parameters = (num_bits, num_base, num_shift)
        _core.swizzle(0, self.parameters)  # refuses fields that overlap

    @staticmethod
    def from_name(name: str) -> Swizzle:
        """One of TMA's swizzles of an address: "none", "s32b", "s64b" or "s128b"."""
        names = ["none", "s32b", "s64b", "s128b"]
        if name not in names:
            raise ValueError(f"a swizzle's name is one of {names}, not {name!r}")
        return Swizzle(names.index(name), 4, 3)

    def __call__(self, offset: int) -> int:
        return _core.swizzle(offset, self.parameters)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Swizzle) and self.parameters == other.parameters

    def __repr__(self) -> str:
        return f"S<{self.num_bits},{self.num_base},{self.num_shift}>"


def make_swizzle(b: int, m: int, s: int) -> Swizzle:
    """The swizzle of `b` bits, with the base `m` and the shift `s`."""
    return Swizzle(b, m, s)


class ComposedLayout:
    """A layout followed by an offset and a function, usually a swizzle: `inner(offset + outer(coord))`."""

    def __init__(self, inner: object, offset: object, outer: Layout) -> None:
        self.inner, self.offset, self.outer = inner, offset, outer

    shape = property(lambda self: self.outer.shape)
    is_normal = property(
        lambda self: isinstance(self.inner, Swizzle) and not self.inner.num_bits and is_constant(self.offset, 0)
    )
    """Whether it is only its outer layout."""
    _plain = property(lambda self: self.outer)
    value = property(lambda self: self)
    """Itself, as an operation of a dialect takes it."""
    type = property(str)

    def _view(self, layout: Layout, coord: object = None) -> ComposedLayout:
        return ComposedLayout(
            self.inner, self.offset if coord is None else add(self.offset, _core.offset(self.outer, coord)), layout
        )

    def __call__(self, *coord: object) -> object:
        coord = coord[0] if len(coord) == 1 else coord
        return (
            slice_(self, coord)
            if _core.is_slice(coord)
            else self.inner(add(self.offset, _core.offset(self.outer, coord)))
        )

    def __getitem__(self, mode: int) -> ComposedLayout:
        return self._view(self.outer[mode])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ComposedLayout) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return f"{self.inner} o {self.offset} o {self.outer}"


make_composed_layout = ComposedLayout


def plain(value: object) -> Layout:
    """The ordinary layout of a tensor or composed layout; a shape stands for its compact layout."""
    return value._plain if hasattr(value, "_plain") else _core.make_layout(value)


def make_layout(shape: object, stride: object = None) -> Layout:
    """A layout of this shape. Without strides it is compact and column-major."""
    return _core.make_layout(shape, stride)


def make_ordered_layout(shape: object, order: object) -> Layout:
    """A compact layout whose modes vary fastest to slowest in ascending `order`."""

    def spread(mode: object, rank: object) -> object:
        if is_tuple(rank) and (not is_tuple(mode) or len(mode) != len(rank)):
            _core.fail("layout", f"the order {order} is not nested like the shape {shape}")
        return tuple(map(spread, mode, rank)) if is_tuple(rank) else map_leaves(lambda _: rank, mode)

    extents, ranks = flatten_to_tuple(shape), flatten_to_tuple(spread(shape, order))
    fastest_first = sorted(range(len(extents)), key=lambda i: ranks[i])
    strides = _core.make_layout([extents[i] for i in fastest_first]).stride
    return _core.make_layout(shape, unflatten([strides[fastest_first.index(i)] for i in range(len(extents))], shape))


def make_layout_like(input: object) -> Layout:
    """A compact layout with the modes in the same order. Stride-0 modes stay so, and run-time strides go last."""
    layout = plain(input)
    order = map_leaves(lambda stride: stride if isinstance(stride, int) else 1 << 62, layout.stride)
    extents = map_leaves(lambda extent, rank: extent if rank else 1, layout.shape, order)
    return _core.make_layout(layout.shape, make_ordered_layout(extents, order).stride)


def make_identity_layout(shape: object) -> Layout:
    """The layout that maps each coordinate of the shape to itself."""

    def basis(mode: object, path: tuple) -> object:
        return (
            tuple([basis(item, (*path, i)) for i, item in enumerate(mode)]) if is_tuple(mode) else _core.basis(1, path)
        )

    return _core.make_layout(shape, basis(shape, ()))


def shape(input: object, mode: object = None) -> object:
    """The shape of a layout or tensor, or of one of its modes."""
    return get(getattr(input, "shape", input), () if mode is None else wrap(mode))


def _mode(modes: tuple, index: int) -> object:
    if not -len(modes) <= index < len(modes):
        _core.fail("layout", f"there is no mode {index} in {modes}")
    return modes[index]


def get(input: object, mode: object) -> object:
    """The part of a tuple, layout or tensor that a path of mode numbers leads to."""
    for index in mode:
        if hasattr(input, "_plain"):
            input = input._view(_mode(_core.modes(input._plain), index))
        else:
            input = _mode(wrap(input), index)
    return input


def size(a: object, mode: object = ()) -> int:
    """The number of elements of a shape, layout or tensor, or of one of its modes. Of a tiled copy or MMA, its
    threads."""
    if hasattr(a, "thread_count") and not wrap(mode):
        return a.thread_count
    whole = getattr(a, "shape", a)
    return _core.size(whole if mode == () else get(whole, wrap(mode)))


def cosize(a: object, mode: object = ()) -> int:
    """One more than the layout's last offset, which is the number of elements of memory that it spans."""
    return _core.cosize(get(plain(a), mode))


def size_in_bytes(dtype: type, layout: object) -> int:
    """The bytes that a tensor of this type and layout spans. With no layout, none."""
    if layout is None:
        return 0
    return _core.size((cosize(layout), bytes_of(dtype))) if dtype.width >= 8 else (cosize(layout) + 1) // 2


def rank(a: object, mode: object = ()) -> int:
    """The number of top-level modes."""
    return len(wrap(shape(a, mode)))


def depth(a: object) -> int:
    """How deeply the shape's tuples nest. A number has depth 0."""
    extents = shape(a)
    return 1 + max(map(depth, extents), default=0) if is_tuple(extents) else 0


def crd2idx(coord: object, layout: object) -> object:
    """The offset of a coordinate in a layout, or its column-major index in a shape."""
    return layout(coord) if isinstance(layout, ComposedLayout) else _core.offset(plain(layout), coord)


def idx2crd(idx: int, shape: object) -> object:
    """The coordinate of a column-major index in a shape."""
    return _core.idx2crd(idx, shape)


def _rearrange(value: object, arrange: object) -> object:
    """Applies a function from a tuple of modes to a tuple of modes."""
    if not hasattr(value, "_plain"):
        return arrange(wrap(value))
    layout = value._plain
    return value._view(_core.make_layout(arrange(wrap(layout.shape)), arrange(wrap(layout.stride))))


def select(input: object, mode: object) -> object:
    """Keeps these top-level modes, in this order."""
    return _rearrange(input, lambda modes: tuple([_mode(modes, i) for i in wrap(mode)]))


def group_modes(input: object, begin: int, end: int | None = None) -> object:
    """Nests the modes from `begin` up to `end` into one."""
    return _rearrange(
        input, lambda modes: (*modes[:begin], modes[begin:end], *(modes[end:] if end is not None else ()))
    )


def flatten(a: object) -> object:
    """Makes every leaf a top-level mode."""
    return _rearrange(a, flatten_to_tuple) if is_tuple(shape(a)) else a


def _extend(value: object, before: tuple, after: tuple, up_to_rank: int | None) -> object:
    count = 1 if up_to_rank is None else up_to_rank - rank(value)
    if not count:
        return value
    if hasattr(value, "_plain"):
        return value._view(_core.concatenate(*before * count, *_core.modes(value._plain), *after * count))
    return (*before * count, *wrap(value), *after * count)


def append(input: object, elem: object, up_to_rank: int | None = None) -> object:
    """Adds a mode at the end, or as many copies of it as make the rank `up_to_rank`."""
    return _extend(input, (), (elem,), up_to_rank)


def prepend(input: object, elem: object, up_to_rank: int | None = None) -> object:
    """Adds a mode at the start, or as many copies of it as make the rank `up_to_rank`."""
    return _extend(input, (elem,), (), up_to_rank)


def _pick(value: object, coord: object, keeps_none: bool) -> tuple:
    if not is_tuple(coord):
        return (value,) if (coord is None) == keeps_none else ()
    if not is_tuple(value) or len(value) != len(coord):
        _core.fail("layout", f"the coordinate {coord} is not nested like {value}")
    return tuple([kept for mode, entry in zip(value, coord) for kept in _pick(mode, entry, keeps_none)])


def slice_(src: object, coord: object) -> object:
    """Keeps the modes where the coordinate is None."""
    if coord is None:
        return src
    return src._view(_core.slice(src._plain, coord), coord) if hasattr(src, "_plain") else _pick(src, coord, True)


def dice(src: object, dicer: object) -> object:
    """Keeps the modes where the coordinate is not None."""
    return _rearrange(src, lambda modes: _pick(modes, wrap(dicer), False))


def make_layout_image_mask(lay: Layout, coord: tuple, mode: int) -> int:
    """A bit for each value that the layout takes along one mode through the coordinate."""
    line = tuple([None if i == mode else entry for i, entry in enumerate(coord)])
    return sum({1 << offset for offset in _core.offsets(_core.slice(lay, line), False)}) << _core.offset(
        lay, line, False
    )


def append_ones(t: object, up_to_rank: int | None = None) -> object:
    """As append, with a mode of extent 1."""
    return append(t, _core.make_layout(1) if hasattr(t, "_plain") else 1, up_to_rank)


def prepend_ones(t: object, up_to_rank: int | None = None) -> object:
    """As prepend, with a mode of extent 1."""
    return prepend(t, _core.make_layout(1) if hasattr(t, "_plain") else 1, up_to_rank)


def slice_and_offset(coord: object, src: object) -> tuple:
    """The modes where the coordinate is None, and the offset of its other entries."""
    return slice_(src, coord), _core.offset(plain(src), coord)


def get_leaves(value: object) -> list:
    """The leaves of nested tuples, or a layout's modes of one extent each."""
    return list(_core.modes(flatten(value)) if isinstance(value, Layout) else flatten_to_tuple(value))


def front(input: object) -> object:
    """The first leaf."""
    return front(get(input, (0,))) if is_tuple(shape(input)) else input


def is_static(x: object) -> bool:
    """Whether every number in a layout or nested tuple is known at compile time."""
    if isinstance(x, ComposedLayout):
        return is_static(x.outer) and is_static(x.offset)
    leaves = flatten_to_tuple((x.shape, x.stride) if isinstance(x, Layout) else x)
    return all([_core.is_static(_core.basis_parts(leaf)[0]) for leaf in leaves])


def is_major(mode: object, stride: object) -> bool:
    """Whether this mode of the strides starts with the constant 1."""
    return is_constant(front(get(stride, wrap(mode))), 1)


def leading_dim(shape: object, stride: object) -> object:
    """Which mode has the stride 1, preferring one whose extent is not 1; None if there is none."""
    mode = find(map_leaves(lambda extent, step: 0 if is_constant(extent, 1) else step, shape, stride), 1)
    return find(stride, 1) if mode is None else mode

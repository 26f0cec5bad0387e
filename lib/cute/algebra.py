"""The layout algebra, on layouts, composed layouts and tensors alike. docs/layouts.md defines each operation."""

from __future__ import annotations

import _core

from .layout import ComposedLayout, Layout, Swizzle, append, dice, make_ordered_layout, plain, slice_
from .numeric import Integer, expect
from .swizzles import rescaled
from .tuples import ceil_div, is_constant, is_tuple, map_leaves, product_each, wrap

_LOGICAL, _ZIPPED, _TILED, _FLAT = range(4)


def _apply(operation: object, value: object, *arguments: object) -> object:
    if not hasattr(value, "_plain"):
        value = _core.make_layout(value)
    return value._view(operation(value._plain, *arguments))


def coalesce(input: object, target_profile: object = None) -> object:
    """The same function of an index with the fewest modes. With a profile, each of its modes is coalesced apart."""
    return _apply(_core.coalesce, input, target_profile)


def filter(input: object) -> object:
    """Drops the modes of stride 0, and coalesces the rest."""
    return _apply(_core.filter, input)


def filter_zeros(input: object, target_profile: object = None) -> object:
    """Gives every stride-0 mode the extent 1."""
    layout = input._plain
    strides = layout.stride if target_profile is None else target_profile
    extents = map_leaves(lambda extent, stride: 1 if is_constant(stride, 0) else extent, layout.shape, strides)
    return input._view(_core.make_layout(extents, layout.stride))


def composition(lhs: object, rhs: object) -> object:
    """`lhs` after `rhs`: it takes the coordinates of `rhs`, which may be a layout, a shape or a tuple of them."""
    return ComposedLayout(lhs, 0, rhs) if isinstance(lhs, Swizzle) else _apply(_core.composition, lhs, rhs)


def complement(input: Layout, cotarget: object = 1) -> Layout:
    """The increasing layout of the offsets at which copies of this one fill a range of at least `cotarget`."""
    return _core.complement(input, _core.size(cotarget))


def right_inverse(input: Layout) -> Layout:
    """A layout r for which `input(r(i))` is i, up to the first offset that the layout does not take."""
    return _core.right_inverse(input)


def left_inverse(input: Layout) -> Layout:
    """A layout l for which `l(input(i))` is i."""
    return _core.left_inverse(input)


def _division(grouping: int) -> object:
    return lambda target, tiler: _apply(_core.divide, target, tiler, grouping)


def _product(grouping: int) -> object:
    return lambda block, tiler: _apply(_core.product, block, tiler, grouping)


logical_divide = _division(_LOGICAL)
"""Splits each mode that the tiler names into (within a tile, among the tiles)."""
zipped_divide = _division(_ZIPPED)
"""Divides into tiles, as ((the modes of a tile), (the modes among tiles))."""
tiled_divide = _division(_TILED)
"""Divides into tiles, as ((the modes of a tile), each mode among tiles)."""
flat_divide = _division(_FLAT)
"""Divides into tiles, as (each mode of a tile, each mode among tiles)."""
logical_product = _product(_LOGICAL)
"""Repeats a layout as the tiler says, so that each mode becomes (within a copy, among the copies)."""
zipped_product = _product(_ZIPPED)
"""Repeats a layout, as ((the modes of a copy), (the modes among copies))."""
tiled_product = _product(_TILED)
"""Repeats a layout, as ((the modes of a copy), each mode among copies)."""
flat_product = _product(_FLAT)
"""Repeats a layout, as (each mode of a copy, each mode among copies)."""


def blocked_product(block: object, tiler: Layout) -> object:
    """Repeats the block as `tiler` says, keeping each copy together along every mode."""
    return _apply(_core.blocked_product, block, tiler)


def raked_product(block: object, tiler: Layout) -> object:
    """Repeats the block as `tiler` says, interleaving the copies along every mode."""
    return _apply(_core.raked_product, block, tiler)


def tile_to_shape(atom: object, trg_shape: object, order: object = None) -> object:
    """Repeats the atom until it covers the shape, placing the copies in `order`."""
    extents = product_each(trg_shape)
    block = append(plain(atom), _core.make_layout(1), len(extents))
    if any([_core.is_static(whole) and whole % part for whole, part in zip(extents, product_each(block.shape))]):
        _core.fail("layout", f"copies of the atom {plain(atom)} do not fill the shape {trg_shape}")
    counts = ceil_div(extents, product_each(block.shape))
    copies = make_ordered_layout(counts, tuple(range(len(counts))) if order is None else order)
    return atom._view(_core.blocked_product(block, copies))


def local_tile(input: object, tiler: object, coord: object, proj: tuple | None = None) -> object:
    """The tile at `coord`, followed by the modes that the coordinate leaves open."""
    if proj is not None:
        tiler, coord = dice(tiler, proj), (*dice(coord[: len(proj)], proj), *coord[len(proj) :])
    tiles = zipped_divide(input, tiler)
    inside, among = tiles.shape
    if is_tuple(coord) and is_tuple(among):
        coord = append(coord, None, len(among))
    elif is_tuple(coord) and len(coord) == 1:
        coord = coord[0]
    return slice_(tiles, ((None,) * len(inside) if is_tuple(tiler) else None, coord))


def local_partition(target: object, tiler: object, index: int, proj: object = 1) -> object:
    """The elements that thread `index` gets when threads laid out as `tiler` cover the target again and again."""
    expect(index, (int, Integer), "index", "one integer")
    if not is_tuple(proj) and proj not in (1, None):
        raise TypeError(f"proj must be a tuple with a 1 or a None for each mode, not {proj!r}")
    threads = plain(tiler)
    extents, coord = product_each(threads.shape), wrap(threads.get_flat_coord(index))
    if is_tuple(proj):
        extents, coord = dice(extents, proj), dice(coord, proj)
    tiles = zipped_divide(target, extents)
    return slice_(tiles, (coord, (None,) * len(tiles.shape[1])))


def max_common_layout(a: object, b: object) -> Layout:
    """The indexes at which both layouts count 0, 1, 2, ... together."""
    inverse = _core.contiguous_inverse(plain(b))
    run = _core.modes(_core.coalesce(_core.composition(plain(a), inverse), None))[0]
    return _core.composition(inverse, run) if is_constant(run.stride, 1) else _core.make_layout(1)


def max_common_vector(a: object, b: object) -> int:
    """The number of leading elements that are contiguous in both layouts, which bounds a copy's vector."""
    return _core.size(max_common_layout(a, b))


def upcast(factor: int, layout: Layout) -> Layout:
    """The same layout over elements that are `factor` times as wide."""

    def fewer(extent: int, stride: int) -> int:
        return _core.ceil_div(extent, _core.ceil_div(factor, stride)) if isinstance(stride, int) and stride else extent

    strides = map_leaves(lambda stride: _core.ceil_div(stride, factor), layout.stride)
    return _core.make_layout(map_leaves(fewer, layout.shape, layout.stride), strides)


def recast_layout(new_type_bits: int, old_type_bits: int, src_layout: Layout) -> Layout:
    """The layout of the same memory, counted in elements of another width."""
    if isinstance(src_layout, ComposedLayout):
        swizzle, offset = src_layout.inner, src_layout.offset * old_type_bits // new_type_bits
        if not isinstance(swizzle, Swizzle) or old_type_bits << swizzle.num_base < new_type_bits:
            _core.fail(
                "layout", f"the layout {src_layout} may not keep the {new_type_bits} bits of an element together"
            )
        outer = recast_layout(new_type_bits, old_type_bits, src_layout.outer)
        return ComposedLayout(rescaled(swizzle, old_type_bits, new_type_bits), offset, outer)
    if new_type_bits % old_type_bits and old_type_bits % new_type_bits:  # as with 6 and 8
        return recast_layout(new_type_bits, 1, recast_layout(1, old_type_bits, src_layout))
    if new_type_bits >= old_type_bits:
        return upcast(new_type_bits // old_type_bits, src_layout)
    factor = old_type_bits // new_type_bits
    extents = map_leaves(
        lambda extent, stride: _core.size((extent, factor)) if is_constant(stride, 1) else extent,
        src_layout.shape,
        src_layout.stride,
    )
    return _core.make_layout(
        extents,
        map_leaves(lambda stride: 1 if is_constant(stride, 1) else _core.size((stride, factor)), src_layout.stride),
    )

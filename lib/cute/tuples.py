"""Nested tuples of integers: shapes, strides and coordinates."""

import _core


def is_tuple(value: object) -> bool:
    return isinstance(value, (tuple, list))


def wrap(value: object) -> tuple:
    return tuple(value) if is_tuple(value) else (value,)


def flatten_to_tuple(value: object) -> tuple:
    return tuple([leaf for item in value for leaf in flatten_to_tuple(item)]) if is_tuple(value) else (value,)


def map_leaves(function: object, value: object, *others: object) -> object:
    if is_tuple(value):
        return tuple([map_leaves(function, *items) for items in zip(value, *others)])
    return function(value, *others)


def unflatten(leaves: object, profile: object) -> object:
    rest = list(leaves)
    return map_leaves(lambda _: rest.pop(0), profile)


def repeat(value: object, count: int) -> object:
    return value if count == 1 else (value,) * count


def repeat_like(value: object, profile: object) -> object:
    return map_leaves(lambda _: value, profile)


def product(shape: object) -> int:
    return _core.size(shape)


def product_each(shape: object) -> tuple:
    return tuple([_core.size(mode) for mode in wrap(shape)])


def ceil_div(extent: object, tile: object) -> object:
    if is_tuple(extent) and is_tuple(tile):
        return (*[ceil_div(a, b) for a, b in zip(extent, tile)], *extent[len(tile) :])
    return _core.ceil_div(_core.size(extent), _core.size(tile))


def round_up(extent: object, step: object) -> object:
    return map_leaves(lambda a, b: _core.ceil_div(a, b) * b, extent, step)


def elem_less(coord: object, shape: object) -> bool:
    """Whether every entry of the coordinate is below the shape's."""
    if not is_tuple(coord):
        return coord < _core.size(shape)
    inside = True
    for entry, extent in zip(coord, wrap(shape)):
        inside &= elem_less(entry, extent)
    return inside


def add(a: object, b: object) -> object:
    """Coordinates add entry by entry, and a missing entry is 0."""
    if not is_tuple(a) or not is_tuple(b):
        return a if is_tuple(a) else b if is_tuple(b) else a + b
    return (*[add(x, y) for x, y in zip(a, b)], *a[len(b) :], *b[len(a) :])


def is_constant(value: object, number: int) -> bool:
    return _core.is_static(value) and bool(value == number)

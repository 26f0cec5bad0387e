"""Nested tuples of integers: shapes, strides and coordinates."""

import _core

from .numeric import Int32, Int64, Uint32, Uint64


def is_tuple(value: object) -> bool:
    return isinstance(value, (tuple, list))


def wrap(x: object) -> tuple:
    """A tuple as it is, and anything else in a tuple of one item."""
    return tuple(x) if isinstance(x, (tuple, list)) else (x,)  # as is_tuple, but this is called very often


def flatten_to_tuple(a: object) -> tuple:
    """The leaves of nested tuples, in order."""
    return tuple([leaf for item in a for leaf in flatten_to_tuple(item)]) if is_tuple(a) else (a,)


def map_leaves(function: object, value: object, *others: object) -> object:
    """Applies a function to each leaf, with the same leaf of each of the others, and keeps the nesting."""
    if is_tuple(value):
        return tuple([map_leaves(function, *items) for items in zip(value, *others)])
    return function(value, *others)


def unflatten(sequence: object, profile: object) -> object:
    """Nests a sequence of leaves as the profile is nested."""
    rest = list(sequence)
    return map_leaves(lambda _: rest.pop(0), profile)


def repeat(x: object, n: int) -> object:
    """A tuple of `n` copies of the value, or for a count of 1 the value itself."""
    return x if n == 1 else (x,) * n


def repeat_like(x: object, target: object) -> object:
    """The profile, with the value in place of each leaf."""
    return map_leaves(lambda _: x, getattr(target, "shape", target))


def product(a: object) -> int:
    """The product of all the leaves."""
    return _core.size(a)


def product_each(a: object) -> tuple:
    """The product of each top-level mode's leaves, as a tuple."""
    return tuple([_core.size(mode) for mode in wrap(a)])


def ceil_div(input: object, tiler: object) -> object:
    """The number of tiles that cover an extent, for numbers or for each mode of two tuples."""
    if is_tuple(input) and is_tuple(tiler):
        return (*[ceil_div(a, b) for a, b in zip(input, tiler)], *input[len(tiler) :])
    return _core.ceil_div(_core.size(input), _core.size(tiler))


def round_up(a: object, b: object) -> object:
    """Rounds each leaf of `a` up to a multiple of the same leaf of `b`."""
    return map_leaves(lambda extent, step: _core.size((_core.ceil_div(extent, step), step)), a, b)


def elem_less(lhs: object, rhs: object) -> bool:
    """Whether every entry of the coordinate is below the shape's."""
    if not is_tuple(lhs):
        return lhs < _core.size(rhs)
    if len(lhs) > len(wrap(rhs)):
        _core.fail("layout", f"the coordinate {lhs} has more entries than the shape {rhs}")
    inside = True
    for entry, extent in zip(lhs, wrap(rhs)):
        inside &= elem_less(entry, extent)
    return inside


def add(a: object, b: object, is_wide: bool = True) -> object:
    """Coordinates add entry by entry, and a missing entry is 0. Without `is_wide`, sums are known to fit in 32 bits."""
    if is_tuple(a) != is_tuple(b):
        return a if is_tuple(a) else b
    if not is_tuple(a):
        return _core.add(a, b) if is_wide else a + b
    return (*[add(x, y, is_wide) for x, y in zip(a, b)], *a[len(b) :], *b[len(a) :])


def is_constant(value: object, number: int) -> bool:
    return _core.is_static(value) and bool(value == number)


transform_leaf = map_leaves


def repeat_as_tuple(x: object, n: int) -> tuple:
    """A tuple of `n` copies of the value."""
    return (x,) * n


def product_like(a: object, target_profile: object) -> object:
    """Multiplies out the modes of a shape until it is nested as the profile is."""
    return tuple(map(product_like, a, target_profile)) if is_tuple(target_profile) else _core.size(a)


def is_congruent(a: object, b: object) -> bool:
    """Whether two tuples or shapes are nested alike."""
    return repeat_like(0, a) == repeat_like(0, b)


def is_weakly_congruent(a: object, b: object) -> bool:
    """Whether b is nested at least as deeply as a, and alike as far as a goes."""
    a, b = getattr(a, "shape", a), getattr(b, "shape", b)
    return not is_tuple(a) or (is_tuple(b) and len(a) == len(b) and all(map(is_weakly_congruent, a, b)))


def find(t: object, x: int) -> object:
    """The position of the first leaf that is this constant: an index, a tuple of them if it is nested, or None."""
    return find_if(t, lambda leaf, _: is_constant(leaf, x))


def find_if(t: object, pred_fn: object) -> object:
    """As find, for the first leaf of which `pred_fn(leaf, position)` holds."""

    def search(modes: tuple, path: tuple) -> object:
        for i, mode in enumerate(modes):
            position = (*path, i) if path else i
            found = search(mode, (*path, i)) if is_tuple(mode) else position if pred_fn(mode, position) else None
            if found is not None:
                return found
        return None

    return search(wrap(t), ())


def unwrap(x: object) -> object:
    """What lies inside any tuples of one item."""
    return unwrap(x[0]) if is_tuple(x) and len(x) == 1 else x


def tuple_cat(*tuples: object) -> tuple:
    """The items of all the tuples, in one."""
    return tuple([item for each in tuples for item in wrap(each)])


def transform_apply(*args: object, f: object, g: object) -> object:
    """Calls `f` with each top-level mode of the arguments, and then `g` with all that it gave."""
    return g(*map(f, *map(wrap, args)))


def filter_tuple(*args: object, f: object) -> tuple:
    """Joins the tuples that `f` gives for each top-level mode of the arguments."""
    return transform_apply(*args, f=f, g=tuple_cat)


def has_underscore(a: object) -> bool:
    """Whether a coordinate has a None in it."""
    return _core.is_slice(a)


def shape_div(lhs: object, rhs: object) -> object:
    """Divides a shape's leaves in turn, from the first, until the divisor is used up."""
    if is_tuple(rhs) and is_tuple(lhs):
        return tuple(map(shape_div, lhs, rhs))
    rest, leaves = _core.size(rhs), []
    for extent in flatten_to_tuple(lhs):
        leaves.append(_core.ceil_div(extent, rest))
        rest = _core.ceil_div(rest, extent)
    return unflatten(leaves, lhs)


def may_pass_32_bits(number: object) -> bool:
    """Whether it is a constant that no Int32 holds, or a run-time value of 64 bits."""
    return number >= 2**31 if isinstance(number, int) else number.width == 64


class FastDivmodDivisor:
    """Divides a number that is not negative: by a multiplication if it is under 2^31. Make it on the host."""

    def __init__(self, divisor: int) -> None:
        self.exact, self.divisor = divisor, Int32(divisor)
        if may_pass_32_bits(divisor):
            divisor = min(divisor, 2**31)  # any larger one also leaves every Int32 as the remainder
        self.shift = 31 + sum([Int32((1 << bit) < divisor) for bit in range(31)])
        self.multiplier = Uint32(((Uint64(1) << self.shift) + Uint64(divisor) - 1) // Uint64(divisor))

    def __rfloordiv__(self, dividend: int) -> int:
        if not may_pass_32_bits(dividend):
            return self._multiply(dividend)
        if isinstance(dividend, int):
            return dividend // self.exact
        long = Uint64(dividend)
        if type(dividend) is Int64:  # a wide index must stay one, so that it can meet an Int32 round a loop
            return Int64(self._multiply(long)) if long < 2**31 else dividend // Int64(self.exact)
        return type(dividend)(Uint64(self._multiply(long)) if long < 2**31 else long // Uint64(self.exact))

    def _multiply(self, dividend: int) -> Int32:
        return Int32((Uint64(Uint32(dividend)) * Uint64(self.multiplier)) >> self.shift)

    def __rmod__(self, dividend: int) -> int:
        return self.__rdivmod__(dividend)[1]

    def __rdivmod__(self, dividend: int) -> tuple:
        quotient = dividend // self
        return quotient, dividend - quotient * (self.exact if may_pass_32_bits(dividend) else self.divisor)


fast_divmod_create_divisor = fast_divmod_create_divisor_v2 = FastDivmodDivisorV2 = FastDivmodDivisor

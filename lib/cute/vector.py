"""Values with a shape, held by one thread."""

from __future__ import annotations

from enum import Enum

import _core

from .numeric import bytes_for, bytes_of, expect, repack, typed
from .pointer import Pointer
from .tuples import map_leaves, wrap


class ReductionOp(Enum):
    """The ways in which TensorSSA.reduce can combine values."""

    ADD = "add"
    MUL = "mul"
    MAX = "max"
    MIN = "min"


_REDUCERS = {"add": lambda a, b: a + b, "mul": lambda a, b: a * b, "max": max, "min": min}


class TensorSSA:
    """A vector: values with a shape that one thread holds, on which operators work element by element. It is immutable.
    Its values are in the shape's own order, the first mode fastest."""

    __printf__ = True  # printf shows more of it than its text does

    def __init__(self, value: object, shape: object, dtype: type) -> None:
        self.values, self.shape, self.dtype = tuple(value), shape, dtype

    element_type = property(lambda self: self.dtype)

    def to(self, dtype: type) -> TensorSSA:
        """Converts each element to another type."""
        bytes_of(dtype)
        return self if dtype is self.dtype else type(self)(map(dtype, self.values), self.shape, dtype)

    def reshape(self, shape: object) -> TensorSSA:
        """The same values, in the same order, with another shape."""
        if _core.size(shape) != len(self.values):
            _core.fail("layout", f"a vector of shape {self.shape} cannot take the shape {shape}")
        return TensorSSA(self.values, shape, self.dtype)

    def broadcast_to(self, target_shape: object) -> TensorSSA:
        """Repeats the modes of size 1. Missing modes are added at the end."""
        have, want = wrap(self.shape), wrap(target_shape)
        have = [_core.size(mode) for mode in have + (1,) * (len(want) - len(have))]
        want = [_core.size(mode) for mode in want]
        if have == want:
            return self.reshape(target_shape)
        if len(have) != len(want) or any([a not in (1, b) for a, b in zip(have, want)]):
            _core.fail("layout", f"a vector of shape {self.shape} does not broadcast to {target_shape}")
        positions = _core.offsets(_core.make_layout(want, _core.make_layout(have).stride), False)
        return TensorSSA([self.values[i] for i in positions], target_shape, self.dtype)

    def __getitem__(self, coord: object) -> object:
        layout = _core.make_layout(self.shape)
        first = _core.offset(layout, coord)
        if not _core.is_slice(coord):
            if not _core.is_static(first):  # registers can be indexed at run time, and a tuple cannot
                array = Pointer(self.dtype, _core.allocate_registers(bytes_for(len(self.values), self.dtype)), "rmem")
                array.write(range(len(self.values)), self.values)
                return array.read((first,))[0]
            if not 0 <= first < len(self.values):
                _core.fail("bounds", f"{coord} is outside a vector of shape {self.shape}")
            return self.values[first]
        part = _core.slice(layout, coord)
        return TensorSSA([self.values[first + i] for i in _core.offsets(part, False)], part.shape, self.dtype)

    def apply_op(self, op: object, other: object, flip: bool = False) -> TensorSSA:
        """Applies a function of two numbers to each element and that of `other`, which with `flip` comes first."""
        return elementwise(op, other, self) if flip else elementwise(op, self, other)

    def __iter__(self) -> object:
        return iter(self.values)

    def reduce(self, op: ReductionOp, init_val: object, reduction_profile: object) -> object:
        """Keeps the modes where the profile is None, and folds the others in order. Any number folds them all."""
        expect(op, ReductionOp, "op", "a cute.ReductionOp")
        combine = _REDUCERS[op.value]
        layout = _core.make_layout(self.shape)
        kept = _core.slice(layout, reduction_profile) if _core.is_slice(reduction_profile) else None
        others = map_leaves(lambda entry: 0 if entry is None else None, reduction_profile)
        steps, totals = _core.offsets(_core.slice(layout, others), False), []
        for first in (0,) if kept is None else _core.offsets(kept, False):
            total = self.dtype(init_val)
            for step in steps:
                total = combine(total, self.values[first + step])
            totals.append(total)
        return totals[0] if kept is None else TensorSSA(totals, kept.shape, self.dtype)

    def bitcast(self, dtype: type) -> TensorSSA:
        """The same bits as elements of another type. If their width differs, the result is flat."""
        values = repack(self.values, dtype)
        return TensorSSA(values, self.shape if len(values) == len(self.values) else len(values), dtype)

    def ir_value(self) -> TensorSSA:
        """The vector itself. In the CuTe DSL this unwraps an MLIR value."""
        return self

    type = property(lambda self: (len(self.values), self.dtype))  # as T.vector spells it

    def __elementwise_max__(self, other: object) -> TensorSSA:
        """What Python's max gives for a vector and another, or a number."""
        return elementwise(max, self, other)

    def __elementwise_min__(self, other: object) -> TensorSSA:
        return elementwise(min, self, other)

    def __bool__(self) -> bool:
        raise TypeError("a vector has no single truth value")

    def __repr__(self) -> str:
        return f"vector<{self.dtype.ptx}> o {self.shape}"


def _joint_shape(a: object, b: object) -> object:
    if a == b:
        return a
    a, b = wrap(a), wrap(b)
    return (*[x if _core.size(x) >= _core.size(y) else y for x, y in zip(a, b)], *a[len(b) :], *b[len(a) :])


def elementwise(function: object, *operands: object) -> object:
    """Applies a function of scalars to vectors, broadcasting them and any scalars."""
    vectors = [operand for operand in operands if isinstance(operand, TensorSSA)]
    if not vectors:
        return function(*operands)
    shape = vectors[0].shape
    for other in vectors[1:]:
        shape = _joint_shape(shape, other.shape)
    count = _core.size(shape)
    columns = [
        (x.values if x.shape == shape else x.broadcast_to(shape).values) if isinstance(x, TensorSSA) else (x,) * count
        for x in operands
    ]
    values = tuple(map(function, *columns))
    dtype = type(typed(values[0]))
    return type(vectors[0])(values if dtype is type(values[0]) else map(dtype, values), shape, dtype)


def full(shape: object, fill_value: object, dtype: type) -> TensorSSA:
    """A vector whose elements all have one value."""
    bytes_of(dtype)
    return TensorSSA((dtype(fill_value),) * _core.size(shape), shape, dtype)


def full_like(a: object, fill_value: object, dtype: type | None = None) -> TensorSSA:
    """As full, with the shape of a vector or tensor and by default its type."""
    return full(a.shape, fill_value, dtype or a.dtype)


def zeros_like(a: object, dtype: type | None = None) -> TensorSSA:
    """As full_like, with zeros."""
    return full_like(a, 0, dtype)


def ones_like(a: object, dtype: type | None = None) -> TensorSSA:
    """As full_like, with ones."""
    return full_like(a, 1, dtype)


empty_like = zeros_like


def where(cond: object, x: object, y: object) -> TensorSSA:
    """The elements of x where the condition holds, and those of y elsewhere."""
    return elementwise(lambda condition, a, b: a if condition else b, cond, x, y)


def any_(x: TensorSSA) -> bool:
    """Whether any element of a vector is not zero."""
    return any(x.values)


def all_(x: TensorSSA) -> bool:
    """Whether no element of a vector is zero."""
    return all(x.values)


def _define(name: str, function: object) -> None:
    setattr(TensorSSA, f"__{name}__", lambda *operands: elementwise(function, *operands))
    setattr(TensorSSA, f"__r{name}__", lambda a, b: elementwise(function, b, a))


for _name, _function in {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "truediv": lambda a, b: a / b,
    "floordiv": lambda a, b: a // b,
    "mod": lambda a, b: a % b,
    "pow": lambda a, b: a**b,
    "lshift": lambda a, b: a << b,
    "rshift": lambda a, b: a >> b,
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "eq": lambda a, b: a == b,
    "ne": lambda a, b: a != b,
    "lt": lambda a, b: a < b,
    "le": lambda a, b: a <= b,
    "gt": lambda a, b: a > b,
    "ge": lambda a, b: a >= b,
    "neg": lambda a: -a,
    "pos": lambda a: a,
    "invert": lambda a: ~a,
    "abs": abs,
}.items():
    _define(_name, _function)

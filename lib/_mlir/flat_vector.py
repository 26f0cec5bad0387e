"""cutlass.Vector."""

from __future__ import annotations

import _core
from dirk.cute import ReductionOp, TensorSSA
from dirk.cute.tuples import wrap

_BITWISE = {"and": lambda a, b: a & b, "or": lambda a, b: a | b, "xor": lambda a, b: a ^ b}


class Vector(TensorSSA):
    """A vector with the operators of any other. It is indexed and sliced as NumPy's arrays are."""

    def __init__(self, values: object, shape: object = None, dtype: type | None = None) -> None:
        """From another vector, it keeps the shape and the type unless they are given."""
        shape = wrap(_core.size(values.shape) if shape is None else shape)
        super().__init__(values, shape, dtype or values.dtype)

    @staticmethod
    def from_elements(elements: tuple, dtype: type) -> Vector:
        """Converts each element to the type."""
        return Vector(map(dtype, elements), len(elements), dtype)

    def to_elements(self) -> tuple:
        """The elements, as a tuple."""
        return self.values

    def bitcast(self, dtype: type) -> Vector:
        """The same bits, as more or fewer elements. The first element has the lowest ones."""
        return Vector.from_elements(super().bitcast(dtype).values, dtype)

    def _at(self, choices: list, shape: tuple) -> Vector:
        """The elements at every combination of the indexes that are listed for each dimension."""
        places = [0]
        for extent, indexes in zip(self.shape, choices):
            places = [place * extent + index for place in places for index in indexes]
        return Vector([self.values[place] for place in places], shape, self.dtype)

    def broadcast_to(self, target_shape: object) -> Vector:
        """Repeats the dimensions of size 1. Missing dimensions are added at the start."""
        want = wrap(target_shape)
        have = (1,) * (len(want) - len(self.shape)) + self.shape
        if len(have) != len(want) or any([a not in (1, b) for a, b in zip(have, want)]):
            _core.fail("layout", f"a vector of shape {self.shape} does not broadcast to {want}")
        return Vector(self.values, have, self.dtype)._at([[i % a for i in range(b)] for a, b in zip(have, want)], want)

    def __getitem__(self, key: object) -> object:
        if len(self.shape) == 1 and not isinstance(key, (slice, tuple)):
            return super().__getitem__(key + len(self) if isinstance(key, int) and key < 0 else key)
        keys = (*wrap(key), *[slice(None)] * (len(self.shape) - len(wrap(key))))
        if len(keys) != len(self.shape):
            _core.fail("layout", f"a vector of shape {self.shape} takes {len(self.shape)} indexes, not {len(keys)}")
        picked = [list(range(extent))[entry] for extent, entry in zip(self.shape, keys)]
        shape = [len(each) for each in picked if isinstance(each, list)]
        part = self._at(list(map(wrap, picked)), shape or 1)
        return part if shape else part.values[0]

    def reduce(self, op: str | ReductionOp, init_val: object = None) -> object:
        """Folds all the elements with "add", "mul", "min", "max", "and", "or" or "xor"."""
        total, *rest = self.values if init_val is None else (self.dtype(init_val), *self.values)
        if op not in _BITWISE:
            return TensorSSA(rest, len(rest), self.dtype).reduce(ReductionOp(op), total, 0) if rest else total
        for value in rest:
            total = _BITWISE[op](total, value)
        return total

    def __len__(self) -> int:
        return self.shape[0]

"""The parts of the CuTe DSL's `experimental` packages that Dirk has."""

from dirk.cute import compile as compile
from dirk.cute import jit as jit
from dirk.cute import kernel as kernel

__deferred__ = {"cuda": "", "iket": "", "primitives": "", "tensors": "allocate"}

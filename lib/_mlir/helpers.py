"""The CuTe DSL's own wrappers of the arith dialect, which take the value before the type."""

from __future__ import annotations

from dirk import Numeric

from .dialects import llvm

ArithValue = Numeric


def bitcast(src: object, res_elem_type: type) -> object:
    """Of a number, or of each element of a vector."""
    return llvm.bitcast((len(src.values), res_elem_type) if hasattr(src, "values") else res_elem_type, src)


def recast_type(src_type: object, res_elem_type: type) -> object:
    """The type of a number or vector like this one, with other elements."""
    return (src_type[0], res_elem_type) if isinstance(src_type, tuple) else res_elem_type


def DialectAutoConvertProxy(dialect: object) -> object:
    """The dialect itself, whose operations take Dirk's values as they are."""
    return dialect

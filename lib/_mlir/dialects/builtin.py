"""Casts between two spellings of one value."""

from __future__ import annotations

from . import llvm


def unrealized_conversion_cast(outputs: list, inputs: list) -> object:
    """A pointer becomes its address, and a number keeps its bits."""
    (res,), (value,) = outputs, inputs
    return res(value.address) if hasattr(value, "address") else llvm.bitcast(res, value)

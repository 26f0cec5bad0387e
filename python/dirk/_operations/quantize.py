"""Quantising to FP8."""

from typing import Any

from .. import _native
from .._errors import wrong_type
from . import T

_quantize = _native.operations["quantize"]


def quantize(
    x: T,
    *,
    block: tuple[int, int] = (1, 128),
    power_of_two: bool = False,
    dtype: Any = None,
    out: T | None = None,
    scale_out: T | None = None,
    stream: Any = None,
) -> tuple[T, T]:
    """x in FP8, and a float32 scale for each block of its rows and columns, as gemm takes them for a and a_scale.

    A block's scale is its largest magnitude over the type's largest number. The type is float8_e4m3fn by default.
    Leading dimensions are a batch. The FP8 result is row-major, and the scales are column-major if x is.
    """
    if not isinstance(block, (tuple, list)) or len(block) != 2:
        raise wrong_type(block, "block", "a pair of rows and columns, such as (1, 128)")
    results: tuple[T, T] = _quantize(stream, x, out, scale_out, dtype, *block, power_of_two)
    return results

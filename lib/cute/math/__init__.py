"""Functions of floats and of vectors of them, on the host and in kernels. Narrow types compute in Float32.

With fastmath, a Float32 in a kernel takes the hardware's approximation, where there is one."""

from __future__ import annotations

from enum import Enum

import _core

from ..numeric import Float32, Float64, Numeric, typed
from ..vector import elementwise
from . import series

_abs, _max, _min = abs, max, min  # Python's, which this module's own hide


def _flushed(x: Float32) -> Float32:
    return series.with_sign_of(Float32(0), x) if _abs(x) < 2.0**-126 else x


def _on_numbers(accurate: object, fast: object, operands: tuple, fastmath: bool, ftz: bool) -> Numeric:
    dtypes = [type(x) for x in operands if isinstance(x, Numeric) and x.is_float] or [Float32]
    dtype = _max(dtypes, key=lambda t: t.width)
    working = dtype if dtype is Float64 else Float32
    is_fast = fastmath and fast is not None and working is Float32 and _core.stage() == "kernel"
    if ftz and working is Float64:
        raise TypeError("ftz flushes the subnormal numbers of Float32, and Float64 has no such mode")
    # The hardware's approximations flush by themselves.
    flush = _flushed if ftz and not is_fast else lambda x: x
    result = (fast if is_fast else accurate)(*[flush(working(x)) for x in operands])
    return dtype(flush(working(result)))


def _function(accurate: object, fast: object = None) -> object:
    def apply(a: object, fastmath: bool = False, approx: bool = False, ftz: bool = False) -> object:
        return elementwise(lambda x: _on_numbers(accurate, fast, (x,), fastmath or approx, ftz), a)

    return apply


def _function_of_two(accurate: object, fast: object = None) -> object:
    def apply(a: object, b: object, fastmath: bool = False, approx: bool = False, ftz: bool = False) -> object:
        return elementwise(lambda x, y: _on_numbers(accurate, fast, (x, y), fastmath or approx, ftz), a, b)

    return apply


_ex2, _lg2, _sin, _cos = map(series.approximately, ("ex2", "lg2", "sin", "cos"))

exp = _function(series.exp, lambda x: _ex2(x * (1 / series.LN2)))
"""e to the power of x."""
exp2 = _function(series.exp2, _ex2)
"""2 to the power of x."""
log = _function(series.log, lambda x: _lg2(x) * series.LN2)
"""The natural logarithm."""
log2 = _function(series.log2, _lg2)
"""The logarithm to base 2."""
log10 = _function(lambda x: series.log(x) * 0.4342944819032518, lambda x: _lg2(x) * 0.3010299956639812)
"""The logarithm to base 10."""
sqrt = _function(_core.sqrt, series.approximately("sqrt"))
"""The square root."""
rsqrt = _function(lambda x: 1 / _core.sqrt(x), series.approximately("rsqrt"))
"""The reciprocal of the square root."""
sin = _function(lambda x: series.sine(x, 0), _sin)
"""The sine of an angle in radians."""
cos = _function(lambda x: series.sine(x, 1), _cos)
"""The cosine of an angle in radians."""
tan = _function(lambda x: series.sine(x, 0) / series.sine(x, 1), lambda x: _sin(x) / _cos(x))
"""The tangent of an angle in radians."""
tanh = _function(series.tanh, series.approximately("tanh"))
"""The hyperbolic tangent."""
atan = _function(series.atan)
"""The inverse tangent, in radians."""
atan2 = _function_of_two(series.atan2)
"""Given y and x, the angle of the point (x, y), from -pi to pi."""
asin = _function(lambda x: series.atan2(x, series.other_side(x)))
"""The inverse sine, in radians."""
acos = _function(lambda x: series.atan2(series.other_side(x), x))
"""The inverse cosine, in radians."""
erf = _function(series.erf)
"""The error function."""
pow = _function_of_two(series.pow)
"""The first operand to the power of the second."""
floor = _function(_core.floor)
"""Rounds down to a whole number, which stays a float."""
ceil = _function(lambda x: -_core.floor(-x))
"""Rounds up to a whole number, which stays a float."""
absf = _function(_abs)
"""The magnitude of a float."""
rcp = _function(lambda x: 1 / x, series.approximately("rcp"))
"""The reciprocal."""
copysign = _function_of_two(lambda x, sign: series.with_sign_of(_abs(x), sign))
"""The magnitude of the first operand, with the sign of the second."""
roundeven = _function(series.round_even)
"""Rounds to the nearest whole number, with ties to even."""
expm1 = _function(series.expm1)
"""exp(x) - 1, which stays accurate near 0."""
log1p = _function(series.log1p)
"""log(1 + x), which stays accurate near 0."""
trunc = _function(lambda x: series.with_sign_of(_core.floor(_abs(x)), x))
"""Rounds towards zero to a whole number, which stays a float."""


class RoundingMode(Enum):
    """The direction in which add, sub, mul and div round."""

    NEAREST_EVEN = "rn"
    ZERO = "rz"
    NEGATIVE_INF = "rm"
    POSITIVE_INF = "rp"


def _arithmetic(name: str, accurate: object, fast: object = None) -> object:
    plain = _function_of_two(accurate, fast)

    def rounded(a: Numeric, b: Numeric, modes: str) -> Numeric:
        dtype = type(typed(a + b))
        if dtype not in (Float32, Float64):
            raise TypeError(f"only Float32 and Float64 have a choice of rounding, not {dtype.__name__}")
        return _core.asm(f"{name}.{modes}.{dtype.ptx} $0, $1, $2;", dtype(a), dtype(b), result=dtype, effects="none")

    def apply(
        a: object,
        b: object,
        fastmath: bool = False,
        approx: bool = False,
        ftz: bool = False,
        rounding: RoundingMode | None = None,
    ) -> object:
        if rounding is None:
            is_whole = not type(typed(_one_of(a) + _one_of(b))).is_float and name != "div"
            return accurate(a, b) if is_whole else plain(a, b, fastmath=fastmath, approx=approx, ftz=ftz)
        return elementwise(lambda x, y: rounded(x, y, rounding.value + ".ftz" * ftz), a, b)

    return apply


def _one_of(x: object) -> object:
    return getattr(x, "values", (x,))[0]


def _fast_quotient(a: Float32, b: Float32) -> Float32:
    return _core.asm("div.approx.ftz.f32 $0, $1, $2;", a, b, result=Float32, effects="none")


add, sub, mul = map(_arithmetic, ("add", "sub", "mul"), (lambda a, b: a + b, lambda a, b: a - b, lambda a, b: a * b))
"""The sum, the difference or the product. With `rounding`, it is one instruction, which is never fused."""
div = _arithmetic("div", lambda a, b: a / b, _fast_quotient)
"""The quotient, as a float."""


def sincos(x: object, fastmath: bool = False, approx: bool = False, ftz: bool = False) -> tuple:
    """The sine and the cosine of x."""
    return tuple([function(x, fastmath=fastmath, approx=approx, ftz=ftz) for function in (sin, cos)])


def _fused(a: Numeric, b: Numeric, c: Numeric) -> Numeric:
    dtype = type(typed(a * b + c))
    if dtype in (Float32, Float64) and _core.stage() == "kernel":
        text = f"fma.rn.{dtype.ptx} $0, $1, $2, $3;"
        return _core.asm(text, dtype(a), dtype(b), dtype(c), result=dtype, effects="none")
    return a * b + c


def fma(a: object, b: object, c: object) -> object:
    """a * b + c. Floats of 32 or 64 bits round once in a kernel."""
    return elementwise(_fused, a, b, c)


def abs(x: object) -> object:
    """The magnitude of a float or an integer, in the same type."""
    return elementwise(_abs, x)


def _extreme(plain: object) -> object:
    def extreme(a: object, b: object, propagate_nan: bool = False, ftz: bool = False) -> object:
        def of_numbers(x: object, y: object) -> object:
            result = _flushed(plain(x, y)) if ftz else plain(x, y)
            return x + y if propagate_nan and (x != x or y != y) else result

        return elementwise(of_numbers if propagate_nan or ftz else plain, a, b)

    return extreme


max, min = _extreme(_max), _extreme(_min)
"""The larger or the smaller of two floats or integers. A NaN loses to a number, unless it is to propagate."""


def clamp(x: object, lo: object, hi: object) -> object:
    """x, or the nearer bound if it lies outside them."""
    return min(max(x, lo), hi)


def isnan(x: object) -> object:
    """Whether x is not a number."""
    return x != x


def isinf(x: object) -> object:
    """Whether x is an infinity of either sign."""
    return abs(x) == float("inf")


def isfinite(x: object) -> object:
    """Whether x is neither an infinity nor a NaN."""
    return abs(x) < float("inf")

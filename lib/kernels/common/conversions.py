"""Conversions between number types on any GPU. One that lacks the instruction gets the same bits from integer steps."""

from __future__ import annotations

import dirk
from _core import target_has
from dirk import BFloat16, Float16, Float32, Numeric, TFloat32, Uint8, Uint16, Uint32
from dirk.cute import TensorSSA

TF32_BITS = 0xFFFFE000
# Bits of fraction, the exponent's bias, and the largest number.
_FP8 = {dirk.Float8E4M3FN: (3, 7, 448.0), dirk.Float8E5M2: (2, 15, 57344.0)}


def tf32_low_part(values: TensorSSA) -> TensorSSA:
    """What wgmma ignores of each f32."""
    high = (values.bitcast(Uint32) & TF32_BITS).bitcast(Float32)
    return (values - high).to(TFloat32)


def _from_fp8(x: Numeric) -> Float32:
    bits = Uint32(x.bitcast(Uint8))
    if x.dtype is dirk.Float8E5M2:
        return Float32(Uint16(bits << 8).bitcast(Float16))
    scaled = Uint16((bits & 0x80) << 8 | (bits & 0x7F) << 7).bitcast(Float16)  # f16's bias is 8 more
    return Float32(Float32.nan) if bits & 0x7F == 0x7F else Float32(scaled) * 256.0


def _to_fp8(x: Float32, dtype: type) -> Numeric:
    fraction, bias, largest = _FP8[dtype]
    size = min(abs(x), largest)
    dropped = 23 - fraction  # bits
    # Adding a number whose last place is the result's makes the hardware round.
    exponent = max(size.bitcast(Uint32) & 0x7F800000, (128 - bias) << 23)
    big = Uint32(exponent + (dropped << 23)).bitcast(Float32)
    rounded = size + big - big
    unsigned = (rounded * 2.0 ** (bias - 127)).bitcast(Uint32) >> dropped
    bits = unsigned | (x.bitcast(Uint32) >> 24 & 0x80)
    return Uint8(bits if x == x else Uint32(0x7F)).bitcast(dtype)


def _shortened(x: Float32, dtype: type) -> Numeric:
    """Rounds to TF32 or bf16, which are f32 with fewer bits of fraction. Ties go to even."""
    bits = x.bitcast(Uint32) if x == x else Uint32(0x7FFF0000)
    dropped = 13 if dtype is TFloat32 else 16
    bits += (1 << (dropped - 1)) - 1 + (bits >> dropped & 1)
    kept = bits & TF32_BITS if dtype is TFloat32 else Uint16(bits >> 16)
    return kept.bitcast(dtype)


def convert(x: Numeric, dtype: type) -> Numeric:
    """As dtype(x), except for TFloat32: ties round to even, and the 13 lowest bits of one from memory are ignored."""
    if x.dtype is dtype:
        return x
    if x.dtype is TFloat32:
        x = (x.bitcast(Uint32) & TF32_BITS).bitcast(Float32)
    elif x.dtype in _FP8 and not target_has("fp8"):
        x = _from_fp8(x)
    if dtype in _FP8 and not target_has("fp8"):
        return _to_fp8(Float32(x), dtype)
    if dtype is TFloat32 or (dtype is BFloat16 and not target_has("bf16")):
        return _shortened(Float32(x), dtype)
    return dtype(x)


def _is_native(dtype: type) -> bool:
    """Whether `convert` leaves this type to the target's own instructions."""
    if dtype in _FP8:
        return target_has("fp8")
    if dtype is BFloat16:
        return target_has("bf16")
    return dtype is not TFloat32


def convert_vector(values: TensorSSA, dtype: type) -> TensorSSA:
    """Converts each of the values. Deciding once for them all takes less time to compile."""
    if _is_native(values.dtype) and _is_native(dtype):
        return values.to(dtype)
    return TensorSSA([convert(x, dtype) for x in values.values], values.shape, dtype)

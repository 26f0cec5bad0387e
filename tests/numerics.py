"""The number formats in NumPy: their values as f64 or complex, their encodings, and rounding to them."""

from __future__ import annotations

import io
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Format:
    bits: int
    item: type  # holds one encoding
    lowest: float
    highest: float
    precision: int = 0  # significant bits; 0 for integers
    least_exponent: int = 0  # of a normal number
    has_infinity: bool = False


def floating(bits, item, precision, exponent_bits):
    most = 2 ** (exponent_bits - 1) - 1
    highest = (2 - 2.0 ** (1 - precision)) * 2.0**most
    return Format(bits, item, -highest, highest, precision, 1 - most, True)


FORMATS = {
    "f16": floating(16, np.uint16, 11, 5),
    "bf16": floating(16, np.uint16, 8, 8),
    "f32": floating(32, np.uint32, 24, 8),
    "f64": floating(64, np.uint64, 53, 11),
    "tf32": floating(32, np.uint32, 11, 8),
    "e4m3": Format(8, np.uint8, -448, 448, 4, -6),
    "e5m2": floating(8, np.uint8, 3, 5),
    "e2m1": Format(4, np.uint8, -6, 6, 2),
    "ue8m0": Format(8, np.uint8, 2.0**-127, 2.0**127, 1, -127),
    "s8": Format(8, np.uint8, -128, 127),
    "u8": Format(8, np.uint8, 0, 255),
    "s4": Format(4, np.uint8, -8, 7),
    "u4": Format(4, np.uint8, 0, 15),
    "b1": Format(1, np.uint8, 0, 1),
    "s32": Format(32, np.uint32, -(2**31), 2**31 - 1),
    "cf32": floating(64, np.complex64, 24, 8),
    "cf64": floating(128, np.complex128, 53, 11),
}
FP8, COMPLEX = ("e4m3", "e5m2"), ("cf32", "cf64")
FP4_VALUES = np.array([sign * size for sign in (1.0, -1.0) for size in (0, 0.5, 1, 1.5, 2, 3, 4, 6)])
TF32_IGNORED = np.uint32(0x1FFF)


def is_integer(kind):
    return not FORMATS[kind].precision


def last_place(values, kind):
    form = FORMATS[kind]
    exponents = np.frexp(np.maximum(np.abs(values), 2.0**form.least_exponent))[1]
    return np.ldexp(1.0, exponents - form.precision)


def rounded(values, kind, saturate=False):
    """The nearest values of this type, ties to even, as f64 or complex. Integers and FP8 always saturate."""
    if np.iscomplexobj(values):
        return rounded(values.real, kind, saturate) + 1j * rounded(values.imag, kind, saturate)
    form, values = FORMATS[kind], np.asarray(values, np.float64)
    if saturate or FORMATS[kind].bits <= 8 or is_integer(kind):
        values = np.clip(values, form.lowest, form.highest)
    if is_integer(kind):
        return np.rint(values)
    unit = last_place(values, kind)
    values = np.rint(values / unit) * unit
    return np.where(np.abs(values) > form.highest, np.copysign(np.inf, values), values)


def values_of_fp8(kind):
    """The value of each of the 256 encodings."""
    form = FORMATS[kind]
    exponent, fraction = np.divmod(np.arange(128), 2 ** (form.precision - 1))
    significand = (exponent > 0) + fraction / 2 ** (form.precision - 1)
    values = np.ldexp(significand, np.maximum(exponent, 1) - 1 + form.least_exponent)
    first_special = np.argmax(values > form.highest)
    values[first_special:] = np.nan
    values[first_special] = np.inf if form.has_infinity else np.nan
    return np.concatenate([values, -values])


FP8_VALUES = {kind: values_of_fp8(kind) for kind in FP8}


def to_bits(values, kind):
    """The encodings of values that the type holds exactly, one in each item."""
    form = FORMATS[kind]
    if kind in COMPLEX:
        return values.astype(form.item)
    if is_integer(kind):
        return (values.astype(np.int64) & (2**form.bits - 1)).astype(form.item)
    if kind in FP8:
        return (np.searchsorted(FP8_VALUES[kind][:128], np.abs(values)) + 128 * np.signbit(values)).astype(form.item)
    if kind == "e2m1":
        return (np.searchsorted(FP4_VALUES[:8], np.abs(values)) + 8 * np.signbit(values)).astype(form.item)
    if kind == "ue8m0":
        return (np.frexp(values)[1] + 126).astype(form.item)
    if kind == "bf16":
        return (to_bits(values, "f32") >> 16).astype(form.item)
    return values.astype(f"f{form.bits // 8}").view(form.item)


def from_bits(bits, kind):
    form = FORMATS[kind]
    if kind in COMPLEX:
        return bits.astype(np.complex128)
    if is_integer(kind):
        return bits - (bits > form.highest) * 2.0**form.bits
    if kind in FP8:
        return FP8_VALUES[kind][bits]
    if kind == "e2m1":
        return FP4_VALUES[bits]
    if kind == "ue8m0":
        return np.where(bits == 255, np.nan, 2.0 ** (bits - 127.0))
    if kind in ("bf16", "tf32"):
        return from_bits(bits.astype(np.uint32) << 16 if kind == "bf16" else bits & ~TF32_IGNORED, "f32")
    with np.errstate(invalid="ignore"):
        return bits.view(f"f{form.bits // 8}").astype(np.float64)


def packed(items, kind):
    """The bytes of a flat array of encodings. Narrow ones fill a byte from its lowest bit."""
    bits = FORMATS[kind].bits
    if bits == 1:
        return np.packbits(items, bitorder="little")
    return items[::2] | items[1::2] << 4 if bits == 4 else items.view(np.uint8)


def unpacked(data, kind):
    form = FORMATS[kind]
    if form.bits == 1:
        return np.unpackbits(data, bitorder="little")
    return np.stack([data & 15, data >> 4], -1).ravel() if form.bits == 4 else data.view(form.item)


def npy(array, version=None):
    """The bytes of its .npy file."""
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def assert_rounded(got, kind, expected, error, saturate=False, name="D"):
    """Each of got must be what rounding to kind makes of some number within error of expected."""
    assert got.shape == expected.shape
    if np.iscomplexobj(expected):
        assert_rounded(got.real, kind, expected.real, error, saturate, f"{name}.real")
        assert_rounded(got.imag, kind, expected.imag, error, saturate, f"{name}.imag")
        return
    least, most = (rounded(bound, kind, saturate) for bound in (expected - error, expected + error))
    is_right = (least <= got) & (got <= most)
    if not is_right.all():
        wrong = np.argwhere(~is_right)
        first = tuple(wrong[0])
        raise AssertionError(
            f"{len(wrong)} of {got.size} wrong, within {wrong.min(0)} to {wrong.max(0)}; "
            f"{name}{wrong[0]} is {got[first]}, not {expected[first]} ({least[first]} to {most[first]})"
        )


def assert_product(got, kind, a, b, c=None, alpha=1.0, beta=0.0):
    """got must be alpha a b + beta c, summed in f32 in any order and with any rounding, then rounded once to kind."""
    a, b, got = (np.asarray(matrix, np.float64) for matrix in (a, b, got))
    added = beta * np.asarray(c, np.float64) if beta else 0.0
    summing = (a.shape[1] + 4) * 2.0**-23 * (abs(alpha) * (np.abs(a) @ np.abs(b)) + np.abs(added))
    assert_rounded(got, kind, alpha * (a @ b) + added, summing)

"""Rounding and error bounds, for checking products against NumPy's in f64."""

import numpy as np

ITEM_TYPES = {"f16": np.uint16, "bf16": np.uint16, "f32": np.uint32}
PRECISION = {"f16": (11, -14), "bf16": (8, -126), "f32": (24, -126)}  # significant bits, least normal exponent


def last_place(values, kind):
    bits, least = PRECISION[kind]
    return np.ldexp(1.0, np.maximum(np.frexp(np.maximum(np.abs(values), 2.0**least))[1] - 1, least) - bits + 1)


def rounded(values, kind):
    """The nearest values of this type, ties to even, as f64. They must be in its range."""
    unit = last_place(values, kind)
    return np.rint(values / unit) * unit


def to_bits(values, kind):
    """The encodings of values that the type holds exactly."""
    if kind == "f16":
        return values.astype(np.float16).view(np.uint16)
    bits = values.astype(np.float32).view(np.uint32)
    return (bits >> 16).astype(np.uint16) if kind == "bf16" else bits


def from_bits(bits, kind):
    if kind == "f16":
        return bits.view(np.float16).astype(np.float64)
    return (bits.astype(np.uint32) << 16 if kind == "bf16" else bits).view(np.float32).astype(np.float64)


def assert_product(got, kind, a, b, c=None, alpha=1.0, beta=0.0):
    """got must be alpha a b + beta c, summed in f32 in any order and with any rounding, then rounded once to kind."""
    a, b, got = (np.asarray(matrix, np.float64) for matrix in (a, b, got))
    added = beta * np.asarray(c, np.float64) if beta else 0.0
    expected = alpha * (a @ b) + added
    assert got.shape == expected.shape
    summing = (a.shape[1] + 4) * 2.0**-23 * (abs(alpha) * (np.abs(a) @ np.abs(b)) + np.abs(added))
    wrong = np.argwhere(~(np.abs(got - expected) <= summing + last_place(np.abs(expected) + summing, kind) / 2))
    assert not len(wrong), (
        f"{len(wrong)} of {got.size} wrong, within {wrong.min(0)} to {wrong.max(0)}; "
        f"D{wrong[0]} is {got[tuple(wrong[0])]}, not {expected[tuple(wrong[0])]}"
    )

"""The element types of dirk.h, by the names that plans give them."""

from __future__ import annotations

import dirk


class Element:
    """An element takes `bits` in memory. `dtype` holds its value, or the real or imaginary part of a complex one.
    Conversion to the type may saturate at `limits`."""

    def __init__(self, name: str, dtype: type, bits: int, limits: tuple) -> None:
        self.name = name
        self.dtype = dtype
        self.bits = bits
        self.limits = limits
        self.is_complex = bits > dtype.width


def _within(largest: float) -> tuple:
    return -largest, largest


ELEMENTS = {
    name: Element(name, *row)
    for name, row in {
        "f16": (dirk.Float16, 16, _within(65504.0)),
        "bf16": (dirk.BFloat16, 16, _within((2 - 2.0**-7) * 2.0**127)),
        "f32": (dirk.Float32, 32, _within((2 - 2.0**-23) * 2.0**127)),
        "f64": (dirk.Float64, 64, _within((2 - 2.0**-52) * 2.0**1023)),
        "tf32": (dirk.TFloat32, 32, _within((2 - 2.0**-10) * 2.0**127)),
        "e4m3": (dirk.Float8E4M3FN, 8, _within(448.0)),
        "e5m2": (dirk.Float8E5M2, 8, _within(57344.0)),
        "ue8m0": (dirk.Float8E8M0FNU, 8, (2.0**-127, 2.0**127)),
        "s8": (dirk.Int8, 8, (-128, 127)),
        "u8": (dirk.Uint8, 8, (0, 255)),
        "s4": (dirk.Int8, 4, (-8, 7)),
        "u4": (dirk.Uint8, 4, (0, 15)),
        "b1": (dirk.Uint8, 1, (0, 1)),
        "s32": (dirk.Int32, 32, (-(2**31), 2**31 - 1)),
        "cf32": (dirk.Float32, 64, _within((2 - 2.0**-23) * 2.0**127)),
        "cf64": (dirk.Float64, 128, _within((2 - 2.0**-52) * 2.0**1023)),
    }.items()
}

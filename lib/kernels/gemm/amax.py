"""The largest magnitude among a product's results, from which FP8's next scale is chosen. An earlier kernel has set it
to zero. Magnitudes are compared as integers, so that a NaN wins."""

from __future__ import annotations

import _core
from dirk import Float32, Int64, Uint32, cute
from dirk.cute import TensorSSA, arch

from ..common.memory import pointer

MAGNITUDE_BITS = 0x7FFFFFFF


class Amax:
    """Atomics on one address take turns, so a thread makes one only if it has something larger than it knows of."""

    def __init__(self, address: Int64) -> None:
        self.pointer = pointer(Uint32, address)
        self.known = arch.load(self.pointer, Uint32, "relaxed", "gpu")

    def include(self, values: TensorSSA, coordinates: TensorSSA, shape: tuple) -> None:
        """Counts those of the thread's values that lie inside D. Any lanes of a warp may call it."""
        largest = Uint32(0)
        for x, coordinate in zip(values.values, coordinates.values):
            magnitude = Float32(x).bitcast(Uint32) & MAGNITUDE_BITS
            largest = max(largest, magnitude if cute.elem_less(coordinate, shape) else Uint32(0))
        if largest > self.known:
            is_first = True
            if _core.target_has("cp_async"):  # which came with redux.sync
                lanes = _core.asm("activemask.b32 $0;", result=Uint32)
                largest = arch.warp_redux_sync(largest, "max", lanes)
                is_first = lanes & (Uint32(1) << arch.lane_idx()) - 1 == 0
            if is_first:
                arch.red(self.pointer, largest, "max", sem="relaxed", scope="gpu")
            self.known = largest

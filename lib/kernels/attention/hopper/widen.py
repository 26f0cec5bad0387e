"""Widens blocks of FP8 values to f16, which is exact.

wgmma reads FP8 only with the keys contiguous, so V has to pass through registers anyway. In f16 the weights keep 11
bits in place of 4, and the sum over all the keys has f32's accumulators in place of FP8's short ones."""

from __future__ import annotations

import _core
from dirk import Int32, Uint16, Uint32, cute
from dirk.cute import arch

from ..problem import ALIGNMENT
from .tiles import PANEL_BYTES, SWIZZLE_ROWS, Stages

WIDENING_THREADS = 64
PANEL_VECTORS = PANEL_BYTES // ALIGNMENT
LOADS_IN_FLIGHT = 4


def _vector(address: Int32) -> cute.Pointer:
    return cute.make_ptr(Uint32, _core.assume(address, ALIGNMENT), cute.AddressSpace.smem)


def _widened(pair: Uint16) -> Uint32:
    return _core.asm("cvt.rn.f16x2.e4m3x2 $0, $1;", pair, result=Uint32, effects="none", needs="fp8", ptx=81)


def widen_block(narrow: Stages, source: Int32, wide: Stages, target: Int32, thread: Int32) -> None:
    """Eight neighbouring threads take the same vector of eight rows, which the swizzle spreads over all the banks."""
    half = PANEL_VECTORS // 2  # the narrow vectors that fill a wide panel's row
    vector = thread // SWIZZLE_ROWS % half
    first_row = thread % SWIZZLE_ROWS + thread // arch.WARP_SIZE * SWIZZLE_ROWS
    for panel in range(wide.panels):
        start = narrow.vector_address(source, panel // 2, first_row, panel % 2 * half + vector)
        ends = [wide.vector_address(target, panel, first_row, 2 * vector + i) for i in range(2)]
        step = WIDENING_THREADS // half * PANEL_BYTES
        # Loads are slow while wgmma has shared memory busy, so several are in flight.
        for first in range(0, wide.rows * PANEL_BYTES, LOADS_IN_FLIGHT * step):
            offsets = range(first, min(first + LOADS_IN_FLIGHT * step, wide.rows * PANEL_BYTES), step)
            for offset, loaded in [(offset, _vector(start + offset).read(range(4))) for offset in offsets]:
                pairs = _core.repack(loaded, Uint16)
                for i, end in enumerate(ends):
                    _vector(end + offset).write(range(4), [_widened(pair) for pair in pairs[4 * i : 4 * i + 4]])
    arch.fence_view_async_shared()  # wgmma reads the one buffer next, and TMA writes the other

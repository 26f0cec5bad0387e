"""Widens blocks of FP8 values to f16, which is exact.

wgmma reads FP8 only with the keys contiguous, so V has to pass through registers anyway. In f16 the weights keep 11
bits in place of 4, and the sum over all the keys has f32's accumulators in place of FP8's short ones."""

from __future__ import annotations

import _core
import dirk
from dirk import Float8E4M3FN, Float16, Int32, Uint32, cute
from dirk.cute import arch

from ..problem import ALIGNMENT
from .tiles import SWIZZLE_ROWS, Stages

WIDENING_THREADS = 64
PANEL_VECTORS = 8


def _vector(address: Int32) -> cute.Pointer:
    return cute.make_ptr(Uint32, _core.assume(address, ALIGNMENT), cute.AddressSpace.smem)


def widen_block(narrow: Stages, source: Int32, wide: Stages, target: Int32, thread: Int32) -> None:
    """Eight neighbouring threads take the same vector of eight rows, which the swizzle spreads over all the banks."""
    half = PANEL_VECTORS // 2  # the narrow vectors that fill a wide panel's row
    vector = thread // SWIZZLE_ROWS % half
    first_row = thread % SWIZZLE_ROWS + thread // arch.WARP_SIZE * SWIZZLE_ROWS
    for panel in range(wide.panels):
        start = narrow.vector_address(source, panel // 2, first_row, panel % 2 * half + vector)
        ends = [wide.vector_address(target, panel, first_row, 2 * vector + i) for i in range(2)]
        step = WIDENING_THREADS // half * PANEL_VECTORS * ALIGNMENT  # bytes
        for offset in dirk.range(0, wide.stage_bytes // wide.panels, step, unroll=2):
            values = _core.repack(_vector(start + offset).read(range(4)), Float8E4M3FN)
            words = _core.repack(cute.TensorSSA(values, len(values), Float8E4M3FN).to(Float16).values, Uint32)
            for i, end in enumerate(ends):
                _vector(end + offset).write(range(4), words[4 * i : 4 * i + 4])
    arch.fence_view_async_shared()  # wgmma reads the one buffer next, and TMA writes the other

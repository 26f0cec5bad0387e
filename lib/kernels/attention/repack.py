"""Copies a tensor of any strides, an element at a time. It is for the rare tensor that no kernel can take as it is."""

from __future__ import annotations

from dataclasses import dataclass

import dirk
from dirk import Int32, Int64, Uint8, Uint16, Uint64, cute
from dirk.cute import arch

from ..common.calls import compile_call
from .problem import HeadTensor

BLOCK_WARPS = 8


@dataclass(frozen=True)
class Plan:
    element_bytes: int


@cute.kernel
def attention_repack(source: HeadTensor, target: HeadTensor) -> None:
    """A warp takes a row. Where the source's is the shorter, the rest are zeros."""
    sequences, heads, tokens, elements = target.extents
    first = Int64(arch.block_idx()[0]) * BLOCK_WARPS + arch.warp_idx()
    for row in dirk.range(first, Int64(sequences) * heads * tokens, arch.grid_dim()[0] * BLOCK_WARPS, unroll=1):
        where = row // tokens // heads, row // tokens % heads, row % tokens
        for element in range(arch.lane_idx(), elements, arch.WARP_SIZE):
            value = target.dtype(0)
            if element < source.extents[3]:
                value = source.load(*where, element)
            target.at(*where, element).store(value)


def specialise(plan: Plan) -> object:
    def launch(resident_blocks: Int32, stream: Uint64) -> None:
        source, target = [
            HeadTensor(name, Uint8 if plan.element_bytes == 1 else Uint16) for name in ("source", "target")
        ]
        rows = Int64(target.extents[0]) * target.extents[1] * target.extents[2]
        blocks = Int32(min(cute.ceil_div(rows, BLOCK_WARPS), resident_blocks))
        attention_repack(source, target).launch(blocks, BLOCK_WARPS * arch.WARP_SIZE, stream=stream)

    return compile_call("attention_repack", launch)

"""Copies a batch of block scales to the workspace as Blackwell's tiles, which follow each other along k, then down the
lines, and then through the batch. What lies beyond k becomes 0. It runs before the GEMM."""

from __future__ import annotations

from dataclasses import dataclass

from dirk import Int32, Int64, Uint8, Uint64, cute
from dirk.cute import arch

from ...common.calls import argument, compile_call
from ...common.memory import pointer
from ..form import ScalesForm
from ..scales import TILE, TILE_DEPTH, TILE_LINES, ScalesOperand


@dataclass(frozen=True)
class Plan:
    scales: ScalesForm


@cute.kernel
def tile_scales(source: ScalesOperand, shape: tuple, tiles: tuple, address: Int64) -> None:
    """A block writes one tile, and a thread one line of it."""
    arch.griddepcontrol_launch_dependents()
    tile, line_in_tile = arch.block_idx()[0], arch.thread_idx()[0]
    along, down, *batch_index = cute.idx2crd(tile, tiles)
    scales = source.at(batch_index, shape)
    line = cute.recast_ptr(scales.start, dtype=Uint8) + scales.line_offset(down * TILE_LINES + line_in_tile)

    def code_at(k: Int64) -> Uint8:
        return (line + scales.depth_offset(k)).read((0,))[0] if k < shape[1] else Uint8(0)

    arch.griddepcontrol_wait()
    codes = [code_at(Int64(along * TILE_DEPTH + i) * source.form.depth) for i in range(TILE_DEPTH)]
    (pointer(Uint8, address) + Int64(tile) * cute.size(TILE) + TILE((line_in_tile, 0))).write(range(TILE_DEPTH), codes)


def specialise(plan: Plan) -> object:
    def launch(resident_clusters: Int32, stream: Uint64) -> None:
        source = ScalesOperand("scales", plan.scales)
        lines, k = argument(Int32, "lines"), argument(Int32, "k")
        batches = [argument(Int32, f"batches{level}") for level in range(2)]
        tiles = (cute.ceil_div(k, TILE_DEPTH * plan.scales.depth), cute.ceil_div(lines, TILE_LINES), *batches)
        kernel = tile_scales(source, (lines, k), tiles, argument(Int64, "tiles", 16))
        kernel.launch(cute.size(tiles), TILE_LINES, stream=stream, use_pdl=True)

    return compile_call("tile_scales", launch)

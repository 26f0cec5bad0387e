"""Copies tiles of keys and values into the ring, by cp.async. Unlike TMA, that can stop at any key, so what lies past a
length is never read, and small pages cost no more than large ones."""

from __future__ import annotations

import dirk
from dirk import Boolean, Int32, Int64, cute, utils
from dirk.cute import arch
from dirk.pipeline import PipelineAsync, PipelineState

from ...common.bounds import copy_or_zero
from ...common.warpgroups import WARPGROUP_WARPS
from ..hopper.tiles import PANEL_BYTES, Stages
from ..problem import HeadTensor, Problem
from .plan import Plan
from .schedule import Piece

CHUNK = 16  # bytes that a lane copies at once, and that the swizzle keeps together
PANEL_CHUNKS = PANEL_BYTES // CHUNK
ROWS_AT_ONCE = arch.WARP_SIZE // PANEL_CHUNKS
PAGE_MULTIPLE = 16  # keys


class CopiedStages(Stages):
    """Stages that threads fill, with zeros from each row's end to the end of its last panel."""

    def __init__(self, dtype: type, rows: int, size: int, count: int) -> None:
        super().__init__(dtype, rows, size, count)
        self.chunks = cute.ceil_div(size * dtype.bytes, CHUNK)  # of a row

    def copy_row(self, stage: Int32, row: Int32, source: Int64, is_inside: Boolean) -> None:
        """Eight neighbouring lanes copy the row that starts at `source`, or else zeros."""
        chunk = arch.lane_idx() % PANEL_CHUNKS
        for panel in range(self.panels):
            chunks = self.chunks - panel * PANEL_CHUNKS
            is_wanted = is_inside if chunks >= PANEL_CHUNKS else is_inside & (chunk < chunks)
            destination = self.vector_address(stage, panel, row, chunk)
            copy_or_zero(destination, source + chunk * CHUNK + panel * PANEL_BYTES, CHUNK, is_wanted)


class Loader:
    """Each warp of the block's first warpgroup copies a quarter of every tile, in runs of keys that share a page."""

    def __init__(self, problem: Problem, plan: Plan) -> None:
        self.plan = plan
        self.keys = CopiedStages(problem.k.dtype, plan.tile_keys, plan.form.head_size, plan.stages)
        self.values = self.keys
        self.sources = [(self.keys, problem.k)]
        if not plan.values_are_keys:
            self.values = CopiedStages(problem.v.dtype, plan.tile_keys, plan.form.value_size, plan.stages)
            self.sources.append((self.values, problem.v))
        self.warp_keys = plan.tile_keys // WARPGROUP_WARPS
        self.run_keys = min(self.warp_keys, PAGE_MULTIPLE)
        self.runs = self.warp_keys // self.run_keys

    def allocate(self, smem: utils.SmemAllocator) -> None:
        for stages, _ in self.sources:
            stages.allocate(smem)

    def load(self, piece: Piece, ring: PipelineAsync, position: PipelineState, warp: Int32) -> None:
        unit, lane = piece.unit, arch.lane_idx()
        tiles_at_once = arch.WARP_SIZE // self.runs
        for first in dirk.range(piece.first, piece.end, tiles_at_once, unroll=1):
            # Each lane finds one run, so the warp waits for the page table only once in many tiles.
            key = (first + lane // self.runs) * self.plan.tile_keys + self.first_row(warp, lane % self.runs)
            key = min(key, (unit.end_key - 1) & -self.run_keys)
            starts = [unit.sequence.key_at(tensor, unit.kv_head, key).address for _, tensor in self.sources]

            for tile in dirk.range(first, min(first + tiles_at_once, piece.end), unroll=1):
                ring.producer_acquire(position)  # the consumers have finished with what this stage held
                for run in range(self.runs):
                    for (stages, tensor), start in zip(self.sources, starts):
                        source = arch.shuffle_sync(start, (tile - first) * self.runs + run)
                        self.copy_run(piece, stages, tensor, source, tile, self.first_row(warp, run), position.index)
                arch.cp_async_mbarrier_arrive_noinc(ring.producer_get_barrier(position))
                position.advance()

    def first_row(self, warp: Int32, run: Int32) -> Int32:
        return warp * self.warp_keys + run * self.run_keys

    def copy_run(
        self,
        piece: Piece,
        stages: CopiedStages,
        tensor: HeadTensor,
        source: Int64,
        tile: Int32,
        row: Int32,
        stage: Int32,
    ) -> None:
        """A key that no row of the unit sees becomes zeros, since it may hold NaN."""
        for step in range(0, self.run_keys, ROWS_AT_ONCE):
            offset = step + arch.lane_idx() // PANEL_CHUNKS
            key = tile * self.plan.tile_keys + row + offset
            is_seen = (key >= piece.unit.first_key) & (key < piece.unit.end_key)
            stages.copy_row(stage, row + offset, source + offset * tensor.strides[2] * tensor.dtype.bytes, is_seen)

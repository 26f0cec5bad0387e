"""Copies tiles of keys and values into the ring, in runs of 16 keys, which always share a page.

TMA takes a whole run, and marks it as the first to leave L2. cp.async can stop at any key, so it takes the runs at a
unit's two ends, whose other keys may hold NaN. Before Hopper it takes them all. It never gets a cache policy, which
some releases of ptxas turn into an illegal instruction."""

from __future__ import annotations

import _core
import dirk
from dirk import Boolean, Int32, Int64, Uint64, cute, utils
from dirk.cute import arch
from dirk.pipeline import PipelineAsync, PipelineState

from ...common.bounds import copy_or_zero
from ...common.calls import argument
from ...common.tma import EVICT_FIRST
from ...common.warpgroups import WARPGROUP_WARPS
from ..hopper.tiles import PANEL_BYTES, Stages, TileLoader
from ..problem import HeadTensor, Problem
from .plan import Plan
from .schedule import Piece, Unit, quotient

CHUNK = 16  # bytes that a lane copies at once, and that the swizzle keeps together
PANEL_CHUNKS = PANEL_BYTES // CHUNK
ROWS_AT_ONCE = arch.WARP_SIZE // PANEL_CHUNKS
RUN = 16  # keys
EVICT_NORMAL = 0x1000000000000000


class CopiedStages(Stages):
    """Stages that threads can fill, with zeros from each row's end to the end of its last panel."""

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


class Cache(CopiedStages):
    """The stages of k or of v. A run's `place` in the tensor is its page or sequence, its head, and its first token."""

    def __init__(self, tensor: HeadTensor, size: int, plan: Plan) -> None:
        super().__init__(tensor.dtype, plan.tile_keys, size, plan.stages)
        self.source = tensor
        self.tma = TileLoader(tensor, size, Stages(tensor.dtype, RUN, size, 1), False) if plan.uses_tma else None

    def load_run(self, place: tuple, stage: Int32, row: Int32, barrier: cute.Pointer, policy: Uint64) -> None:
        """One lane calls this."""
        batch, head, token = place
        outer = [token, min(head, self.tma.last_head), min(batch, self.tma.last_sequence)]
        name = "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
        for panel in range(self.panels):
            target, coordinates = self.row_address(stage, panel, row), [Int32(panel * self.panel_size), *outer]
            operands = target, self.tma.map, coordinates, barrier.address, policy
            _core.asm(name + " [$0], [$1, {$2}], [$3], $4;", *operands, arch="sm_90", ptx=80)

    def copy_run(self, place: tuple, stage: Int32, row: Int32, first: Int32, end: Int32) -> None:
        """The whole warp copies the run's keys from `first` up to `end`, and zeros for the others."""
        batch, head, token = place
        for step in range(0, RUN, ROWS_AT_ONCE):
            key = step + arch.lane_idx() // PANEL_CHUNKS
            self.copy_row(
                stage, row + key, self.source.at(batch, head, token + key).address, (key >= first) & (key < end)
            )


class Loader:
    """The first `warps` of the block share out the runs of each tile."""

    def __init__(self, problem: Problem, plan: Plan) -> None:
        self.problem, self.plan = problem, plan
        self.keys = Cache(problem.k, plan.form.head_size, plan)
        self.values = self.keys if plan.values_are_keys else Cache(problem.v, plan.form.value_size, plan)
        self.caches = [self.keys] if plan.values_are_keys else [self.keys, self.values]
        self.warps = min(plan.tile_keys // RUN, WARPGROUP_WARPS)
        self.runs = plan.tile_keys // RUN // self.warps  # of a warp
        self.policy = Uint64(EVICT_FIRST) if argument(Int32, "reads_once") != 0 else Uint64(EVICT_NORMAL)

    def allocate(self, smem: utils.SmemAllocator) -> None:
        for cache in self.caches:
            cache.allocate(smem)

    def prefetch_maps(self) -> None:
        for cache in self.caches if self.plan.uses_tma else ():
            cache.tma.prefetch_map()

    def load(self, piece: Piece, ring: PipelineAsync, position: PipelineState, warp: Int32) -> None:
        unit, lane = piece.unit, arch.lane_idx()
        tiles_at_once = arch.WARP_SIZE // self.runs
        for first in dirk.range(piece.first, piece.end, tiles_at_once, unroll=1):
            # Each lane finds one run, so the warp waits for the page table only once in many tiles.
            own = (first + lane // self.runs) * self.plan.tile_keys + (warp * self.runs + lane % self.runs) * RUN
            batches, tokens = self.find(unit, min(own, (unit.end_key - 1) & -RUN))

            for tile in dirk.range(first, min(first + tiles_at_once, piece.end), unroll=1):
                ring.producer_acquire(position)  # the consumers have finished with what this stage held
                barrier = ring.producer_get_barrier(position)
                for run in range(self.runs):
                    batch, token = [arch.shuffle_sync(x, (tile - first) * self.runs + run) for x in (batches, tokens)]
                    row = (warp * self.runs + run) * RUN
                    self.load_run(unit, tile, row, (batch, unit.kv_head, token), position.index, barrier)
                arch.cp_async_mbarrier_arrive_noinc(barrier)
                position.advance()

    def find(self, unit: Unit, key: Int32) -> tuple:
        """The page or sequence that has the key, and its token there."""
        if not self.plan.form.has_page_table:
            return Int32(unit.sequence.key_batch), unit.sequence.first_key + key
        number = quotient(key, self.problem.page_size)
        return unit.sequence.page(number), key - number * self.problem.page_size

    def load_run(self, unit: Unit, tile: Int32, row: Int32, place: tuple, stage: Int32, barrier: cute.Pointer) -> None:
        key = tile * self.plan.tile_keys + row
        if self.plan.uses_tma and (key >= unit.first_key) & (key + RUN <= unit.end_key):
            with arch.elect_one():
                arch.mbarrier_expect_tx(barrier, sum([cache.panels for cache in self.caches]) * RUN * PANEL_BYTES)
                for cache in self.caches:
                    cache.load_run(place, stage, row, barrier, self.policy)
        else:
            for cache in self.caches:
                cache.copy_run(place, stage, row, unit.first_key - key, unit.end_key - key)

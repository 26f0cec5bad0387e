"""The MMA loop for sm_100, whose tensor cores accumulate in tensor memory.

The second warp of the producer's warpgroup issues every MMA, for a tile of 128 rows. When a tile is complete, the two
consumers move it to their registers, and that frees its columns. So the next tile's MMAs run under the epilogue.

    ring of stages -- issuing warp --> ring of accumulators, in tensor memory -- consumers --> registers"""

from __future__ import annotations

import _core
import dirk
from dirk import Float32, Int32, Int64, cute, pipeline, utils
from dirk.cute import Tensor, arch
from dirk.cute.nvgpu import tcgen05
from dirk.cute.nvgpu.tcgen05.memory import COLUMNS, LANES, NEEDS, lane_stride
from dirk.kernels.common import rings
from dirk.kernels.common.warpgroups import WARPGROUP_THREADS, WARPGROUP_WARPS
from dirk.pipeline import PipelineAsync, PipelineState
from dirk.utils import blackwell_helpers

from ..hopper.schedulers import Scheduler
from ..scales import TILE_DEPTH
from .loop import BlackwellLoop

ISSUING_WARP = 1
CONSUMERS = 2
WARP_ROWS = 16
LOAD_COLUMNS = 8  # in one repeat of tcgen05.ld.16x256b, which leaves its values as mma.sync does
MOST_REPEATS = 8
SCALE_COLUMNS = 32  # for a k-tile's scales of A, and as many for B's, at the end of tensor memory
TILE_ROWS, TILE_ROW_BYTES = 32, 16  # of a tile of scales, as tcgen05.cp sees it


def _fence(side: str) -> None:
    """Orders tcgen05's work with the barriers by which threads hand it over. `side` is "before" or "after"."""
    _core.asm(f"tcgen05.fence::{side}_thread_sync;", **NEEDS)


class Tcgen05Loop(BlackwellLoop):
    def allocate(self, smem: utils.SmemAllocator, stages: list, warp: Int32) -> None:
        assert (self.tile.m, self.tile.consumers) == (LANES, CONSUMERS), "two consumers must share 128 rows"
        self.depth = min((COLUMNS - len(self.scales) * SCALE_COLUMNS) // self.tile.n, 2)  # of the accumulators' ring
        barriers = smem.allocate_array(Int64, rings.BARRIERS_PER_STAGE * self.depth)
        sides = [pipeline.CooperativeGroup(pipeline.Agent.Thread, size) for size in (1, CONSUMERS * WARPGROUP_THREADS)]
        self.results = pipeline.PipelineUmmaAsync.create(self.depth, *sides, barriers, defer_sync=True)

        # A block takes all of its SM's registers, so it may as well take all the columns.
        self.allocation = smem.allocate_array(Int32, 1)
        if warp == ISSUING_WARP:
            arch.alloc_tmem(COLUMNS, self.allocation)
            arch.relinquish_tmem_alloc_permit()
        _fence("before")

    def count_releases(self) -> int:
        return 1

    def _first_column(self) -> cute.Pointer:
        _fence("after")
        return arch.retrieve_tmem_ptr(Float32, 16, self.allocation)

    # The issuing warp.

    def assist(self, ring: PipelineAsync, stages: list, scheduler: Scheduler, warp: Int32) -> None:
        if warp == ISSUING_WARP:
            memory = self._first_column()
            self._issue_tiles(ring, stages, scheduler, memory)
            _fence("after")
            arch.dealloc_tmem(memory, COLUMNS)

    def _make_instruction(self) -> cute.TiledMma:
        majors = [operand.order.mma_major_mode() for operand in self.operands[:2]]
        rest = (tcgen05.CtaGroup.ONE, (self.tile.m, self.tile.n))
        if not self.scales:
            return blackwell_helpers.make_trivial_tiled_mma(*self.dtypes, *majors, Float32, *rest)
        scaling = (self.scales[0].scale_dtype, self.scales[0].depth)
        return blackwell_helpers.make_blockscaled_trivial_tiled_mma(*self.dtypes, *majors, *scaling, *rest)

    def _issue_tiles(self, ring: PipelineAsync, stages: list, scheduler: Scheduler, memory: cute.Pointer) -> None:
        """When it returns, the consumers have read every tile."""
        mma = self._make_instruction()
        a, b = self.as_elements(stages)
        a = mma.make_fragment_A(mma.get_slice(0).partition_A(a))  # (descriptor, 1, k-block, stage)
        b = mma.make_fragment_B(mma.get_slice(0).partition_B(b))
        layout = mma.make_fragment_C(mma.partition_shape_C((self.tile.m, self.tile.n))).layout
        position = rings.consumer_position(self.plan.stages)
        result = rings.producer_position(self.depth)
        for turn in scheduler.turns():
            work = scheduler.work(turn)
            accumulators = cute.make_tensor(memory + result.index * self.tile.n, layout)
            self.results.producer_acquire(result)  # the consumers have read what these columns held
            for k_tile in dirk.range(work.first_k_tile, work.end_k_tile, unroll=1):
                ring.consumer_wait(position)  # the producer has filled this stage
                _fence("after")
                operands = [descriptors[None, None, None, position.index] for descriptors in (a, b)]
                for side, buffers in enumerate(stages[2:]):
                    operands[side] = [
                        operands[side],
                        self._copy_scales(side, buffers[None, None, position.index], memory),
                    ]
                mma.set(tcgen05.Field.ACCUMULATE, k_tile > work.first_k_tile)
                cute.gemm(mma, accumulators, *operands, accumulators)
                self._release_when_read(ring, position)
                position.advance()
            self.results.producer_commit(result)
            result.advance()
        self.results.producer_tail(result)

    def _copy_scales(self, side: int, buffer: Tensor, memory: cute.Pointer) -> Tensor:
        """Starts to copy one stage's scales to tensor memory, and returns them there, by k-block. Copies and MMAs run
        in order, so every k-tile can use the same columns."""
        scales = self.scales[side]
        dtype = scales.scale_dtype
        source = cute.recast_ptr(buffer.iterator, dtype=dtype)
        destination = cute.recast_ptr(memory + (COLUMNS - (side + 1) * SCALE_COLUMNS), dtype=dtype)
        tile_bytes = TILE_ROWS * TILE_ROW_BYTES
        word_stride = scales.down * TILE_ROW_BYTES  # in tensor memory, a word's tiles for all the lines are adjacent
        assert scales.along * word_stride <= 4 * SCALE_COLUMNS, "a k-tile has too many scales for tensor memory"
        shape = ((TILE_ROWS, TILE_ROW_BYTES), scales.down, scales.along)
        in_stage = cute.make_layout(shape, ((TILE_ROW_BYTES, 1), scales.along * tile_bytes, tile_bytes))
        in_memory = cute.make_layout(shape, ((lane_stride(dtype), 1), TILE_ROW_BYTES, word_stride))
        atom = cute.make_copy_atom(tcgen05.Cp4x32x128bOp(), dtype)
        atom.op.copy(atom, cute.make_tensor(source, in_stage), cute.make_tensor(destination, in_memory))
        per_word = self.k_blocks // scales.along
        by_k_block = cute.make_layout((1, 1, (per_word, scales.along)), (0, 0, (TILE_DEPTH // per_word, word_stride)))
        return cute.make_tensor(destination, by_k_block)

    def _release_when_read(self, ring: PipelineAsync, position: PipelineState) -> None:
        """The tensor cores arrive once they have finished with the stage."""
        with arch.elect_one():
            tcgen05.commit(ring.consumer_get_barrier(position))

    # The consumers.

    def start(self, ring: PipelineAsync, stages: list, share: Int32, warp: Int32) -> Tensor:
        first_row = (warp - WARPGROUP_WARPS) * WARP_ROWS
        self.own_rows = self._first_column() + first_row * lane_stride(Float32)
        self.result = rings.consumer_position(self.depth)
        return self.make_accumulators()

    def multiply(self, accumulators: Tensor, position: PipelineState, k_tiles: Int32, meanwhile: object) -> None:
        repeats = max([count for count in (2, 4, MOST_REPEATS) if self.tile.n % (count * LOAD_COLUMNS) == 0])
        atom = cute.make_copy_atom(tcgen05.Ld16x256bOp(tcgen05.Repetition(repeats)), Float32)
        width = repeats * LOAD_COLUMNS
        layout = cute.make_layout((width, WARP_ROWS, self.tile.n // width), (1, lane_stride(Float32), width))
        self.results.consumer_wait(self.result)  # the tile's MMAs are complete
        _fence("after")
        atom.op.copy(atom, cute.make_tensor(self.own_rows + self.result.index * self.tile.n, layout), accumulators)
        _fence("before")
        self.results.consumer_release(self.result)
        self.result.advance()

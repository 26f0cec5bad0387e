"""The MMA loop for sm_120, which has TMA but neither wgmma nor tcgen05. Without block scales it also runs on Hopper.

Each warp loads fragments from a stage by ldmatrix, and multiplies 16 rows of each MMA row by all the tile's columns."""

from __future__ import annotations

import dirk
from dirk import Float32, Int32, cute
from dirk.cute import Tensor, arch
from dirk.cute.nvgpu import warp
from dirk.kernels.common.warpgroups import WARPGROUP_WARPS, warp_in_warpgroup
from dirk.kernels.common.wgmma import MMA_M
from dirk.pipeline import PipelineAsync, PipelineState

from ..scales import TILE_DEPTH
from .loop import BlackwellLoop, by_warpgroup

MMA_N = 8
WARP_ROWS = 16
MMA_VALUES = 4  # the accumulators that a thread has of one instruction


class _Fragments:
    """A thread's fragments of A or B, for one k-tile. Both tensors are (value, MMA row or column, k-block)."""

    def __init__(self, name: str, mma: cute.TiledMma, stages: Tensor, is_k_major: bool, thread: Int32) -> None:
        atom = cute.make_copy_atom(warp.LdMatrix8x8x16bOp(not is_k_major, 4), stages.dtype)
        self.copy = getattr(cute, f"make_tiled_copy_{name}")(atom, mma)
        self.sources = self.copy.get_slice(thread).partition_S(stages)
        partition = getattr(mma.get_slice(thread), f"partition_{name}")(stages[None, None, 0])
        self.registers = getattr(mma, f"make_fragment_{name}")(partition)

    def load(self, k_block: int, stage: Int32) -> None:
        destinations = self.copy.retile(self.registers)
        cute.copy(self.copy, self.sources[None, None, k_block, stage], destinations[None, None, k_block])


class MmaSyncLoop(BlackwellLoop):
    releasing_warps = WARPGROUP_WARPS  # each reads the stage by itself

    def start(self, ring: PipelineAsync, stages: list, share: Int32, warp: Int32) -> Tensor:
        self.ring = ring
        self.instruction = by_warpgroup(self._make_op())
        a, b = self.as_elements(stages)
        own_rows = cute.local_tile(a, (self.tile.share_rows, cute.size(a, 1)), (share, 0))
        self.fragments = [
            _Fragments(name, self.instruction, buffers, operand.order.is_k_major_a(), self.tile.thread())
            for name, buffers, operand in zip("AB", (own_rows, b), self.operands)
        ]
        self.scale_stages = stages[2:]
        # Of each four lanes, two give the scales of their two rows of A, and one those of their column of B.
        quad, lane = divmod(arch.lane_idx(), 4)
        first_row = share * self.tile.share_rows + warp_in_warpgroup(warp) * WARP_ROWS
        self.first_scaled_lines = (first_row + quad + lane % 2 * (WARP_ROWS // 2), quad)
        return self.make_accumulators()

    def multiply(self, accumulators: Tensor, position: PipelineState, k_tiles: Int32, meanwhile: object) -> None:
        values, mma_rows, _ = accumulators.shape
        by_instruction = cute.make_layout((MMA_VALUES, mma_rows, self.tile.n // MMA_N), (1, values, MMA_VALUES))
        accumulators.fill(0)
        for _ in dirk.range(k_tiles, unroll=1):
            self.ring.consumer_wait(position)  # the producer has filled this stage
            self._multiply_k_tile(cute.make_tensor(accumulators.iterator, by_instruction), position.index)
            arch.sync_warp()  # one lane releases the stage for all
            self.ring.consumer_release(position)
            meanwhile()
            position.advance()

    def _make_op(self) -> object:
        a, b = self.dtypes
        if not self.scales:
            return warp.MmaSyncOp(a, Float32, (WARP_ROWS, MMA_N, self.plan.mma_k), b)
        scales = self.scales[0]
        if a.width == 8:
            return warp.MmaMXF8F6F4Op(a, b, Float32, scales.scale_dtype)
        return (warp.MmaMXF4Op if scales.depth == 32 else warp.MmaMXF4NVF4Op)(a, Float32, scales.scale_dtype)

    def _multiply_k_tile(self, accumulators: Tensor, stage: Int32) -> None:
        """The k-blocks are unrolled, so that ptxas can load the next one's fragments under this one's MMAs."""
        for k_block in range(self.k_blocks):
            for fragments in self.fragments:
                fragments.load(k_block, stage)
            a, b = [fragments.registers[None, None, k_block] for fragments in self.fragments]
            if not self.scales:
                cute.gemm(self.instruction, accumulators, a, b, accumulators)
                continue
            word, byte = divmod(k_block * self.scales[0].along * TILE_DEPTH // self.k_blocks, TILE_DEPTH)
            if byte == 0:
                words = [self._load_scales(side, stage, word) for side in range(2)]
            a_scales, b_scales = [[scales >> 8 * byte for scales in side] for side in words]
            self.instruction.op.multiply_by_words(accumulators, a, b, accumulators, a_scales, b_scales)

    def _load_scales(self, side: int, stage: Int32, word: int) -> list:
        """The word that this thread gives to each of its MMAs along one side."""
        words = self.scales[side].words_in(self.scale_stages[side], stage)[None, word]
        first = self.first_scaled_lines[side]
        if side == 0:
            return [words[first + MMA_M * mma_row] for mma_row in range(self.tile.share_mma_rows)]
        # Columns that are 32 apart have neighbouring words, so each load fetches those of four MMAs.
        by_mma = cute.composition(words, cute.make_layout((MMA_N, 4, self.tile.n // 32)))
        loaded = [by_mma[first, i, None].load() for i in range(4)]
        return [loaded[i % 4][i // 4] for i in range(self.tile.n // MMA_N)]

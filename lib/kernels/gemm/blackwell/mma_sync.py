"""The MMA loop for sm_120, which has TMA but neither wgmma nor tcgen05. Without block scales it also runs on Hopper.

Each warp loads fragments from a stage by ldmatrix, and multiplies 16 rows of each MMA row by all the tile's columns."""

from __future__ import annotations

import dirk
from dirk import Float32, Int32, cute
from dirk.cute import Tensor, arch
from dirk.cute.nvgpu import warp
from dirk.kernels.common.warpgroups import WARPGROUP_WARPS
from dirk.pipeline import PipelineAsync, PipelineState

from .loop import BlackwellLoop, by_warpgroup

MMA_N = 8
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
        return warp.MmaSyncOp(self.dtypes[0], Float32, (16, MMA_N, self.plan.mma_k), self.dtypes[1])

    def _multiply_k_tile(self, accumulators: Tensor, stage: Int32) -> None:
        """The k-blocks are unrolled, so that ptxas can load the next one's fragments under this one's MMAs."""
        for k_block in range(self.tile.k // self.plan.mma_k):
            for fragments in self.fragments:
                fragments.load(k_block, stage)
            a, b = [fragments.registers[None, None, k_block] for fragments in self.fragments]
            cute.gemm(self.instruction, accumulators, a, b, accumulators)

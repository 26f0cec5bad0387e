"""The MMA loop for 3xTF32 that needs no copy of B, whichever way it lies. Convolutions use it.

The producer's warpgroup has three warps that load nothing. When a stage is full, they write B's low part to a second
buffer. If B is not k-major, they also transpose it where it is. The consumers then multiply as in ThreeProductLoop."""

from __future__ import annotations

import dirk
from dirk import Float32, Int32, Int64, Uint32, cute, utils
from dirk.cute import Tensor, arch
from dirk.cute.nvgpu import OperandMajorMode
from dirk.kernels.common import rings
from dirk.kernels.common.conversions import tf32_low_part
from dirk.kernels.common.memory import shared_words
from dirk.kernels.common.tma import StagedOperand
from dirk.kernels.common.warpgroups import WARPGROUP_WARPS
from dirk.kernels.gemm.problem import Problem
from dirk.pipeline import PipelineAsync, PipelineState

from ..schedulers import Scheduler
from .converting import ThreeProductLoop
from .transposing import SIDE, VECTOR, k_major_squares, vector_in_square

SPLITTING_WARPS = WARPGROUP_WARPS - 1
BATCH = 4  # vectors that a lane loads together


def _low_parts(words: list) -> list:
    values = cute.TensorSSA(list(words), len(words), Uint32).bitcast(Float32)
    return tf32_low_part(values).bitcast(Uint32).values


class SplittingLoop(ThreeProductLoop):
    def choose_operands(self, problem: Problem, a: StagedOperand, b: StagedOperand) -> list:
        self.transposes_b = b.order.mma_major_mode() is not OperandMajorMode.K
        return [a, b]

    def instruction_arguments(self, a: StagedOperand, b: StagedOperand) -> tuple:
        return (*super().instruction_arguments(a, b)[:-1], OperandMajorMode.K)

    def allocate(self, smem: utils.SmemAllocator, stages: list, warp: Int32) -> None:
        self.is_split = smem.allocate_array(Int64, self.plan.stages)  # an mbarrier for each stage
        self.low = self.operands[1].allocate(smem, self.plan.stages)
        if arch.thread_idx() == (0, 0, 0):
            for stage in range(self.plan.stages):
                arch.mbarrier_init(self.is_split + stage, SPLITTING_WARPS)

    def assist(self, ring: PipelineAsync, stages: list, scheduler: Scheduler, warp: Int32) -> None:
        if warp > 0:
            position = rings.consumer_position(self.plan.stages)
            for turn in scheduler.turns():
                if not scheduler.has_work(turn):
                    break
                work = scheduler.work(turn)
                for _ in dirk.range(work.first_k_tile, work.end_k_tile, unroll=1):
                    ring.consumer_wait(position)
                    self.split_stage(stages[1], position.index, warp - 1)
                    position.advance()

    def split_stage(self, b: Tensor, stage: Int32, first_piece: Int32) -> None:
        """A warp takes a piece at a time, which has a batch of vectors for each lane."""
        words = self.tile.n * self.tile.k
        piece_words = arch.WARP_SIZE * VECTOR * BATCH
        assert words % piece_words == 0, "B's tile must be whole pieces"
        high, low = shared_words(b) + stage * words, shared_words(self.low) + stage * words
        for piece in dirk.range(first_piece, words // piece_words, SPLITTING_WARPS, unroll=1):
            if self.transposes_b:
                self.split_half_square(high, low, piece)
            else:
                first = piece * piece_words + arch.lane_idx() * VECTOR
                offsets = [first + i * arch.WARP_SIZE * VECTOR for i in range(BATCH)]
                vectors = [(high + offset).read(range(VECTOR)) for offset in offsets]
                for offset, vector in zip(offsets, vectors):
                    (low + offset).write(range(VECTOR), _low_parts(vector))
        rings.hand_over(self.is_split, stage)

    def split_half_square(self, high: cute.Pointer, low: cute.Pointer, piece: Int32) -> None:
        """A lane takes a block of 4 x 4, and each eight lanes a diagonal of blocks. The even diagonals are transposed
        into each other, and so are the odd ones."""
        per_line = SIDE // VECTOR
        square, parity = divmod(piece, 2)
        diagonal, across = divmod(arch.lane_idx(), per_line)
        down = (across + 2 * diagonal + parity) % per_line
        start = square * (SIDE * SIDE)
        block = [
            (high + (start + vector_in_square(down * VECTOR + i, across))).read(range(VECTOR)) for i in range(VECTOR)
        ]
        arch.sync_warp()
        for i, values in enumerate(zip(*block)):
            offset = start + vector_in_square(across * VECTOR + i, down)
            (high + offset).write(range(VECTOR), values)
            (low + offset).write(range(VECTOR), _low_parts(values))

    def start(self, ring: PipelineAsync, stages: list, share: Int32, warp: Int32) -> Tensor:
        parts = [k_major_squares(x) if self.transposes_b else x for x in (stages[1], self.low)]
        return super().start(ring, [stages[0], *parts], share, warp)

    def multiply_k_tile(self, accumulators: Tensor, position: PipelineState) -> None:
        arch.mbarrier_wait(self.is_split + position.index, position.phase)
        super().multiply_k_tile(accumulators, position)

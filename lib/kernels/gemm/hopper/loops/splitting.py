"""The MMA loop for 3xTF32 that needs no copy of B, whichever way it lies. Convolutions use it.

The producer's warpgroup has three warps that load nothing. When a stage is full, they write B's low part to a second
buffer. If B is not k-major, they also transpose it where it is. The consumers then multiply as in ThreeProductLoop."""

from __future__ import annotations

import dirk
from dirk import Float32, Int32, Int64, Uint32, cute, utils
from dirk.cute import Tensor, arch
from dirk.cute.nvgpu import OperandMajorMode, warpgroup
from dirk.kernels.common import rings
from dirk.kernels.common.conversions import tf32_low_part
from dirk.kernels.common.tma import StagedOperand
from dirk.kernels.common.warpgroups import WARPGROUP_WARPS
from dirk.kernels.common.wgmma import MMA_M, make_accumulators
from dirk.kernels.gemm.problem import Problem
from dirk.pipeline import PipelineAsync, PipelineState

from ..schedulers import Scheduler
from . import at_stage
from .converting import ThreeProductLoop
from .transposing import SIDE, VECTOR, k_major_squares, vector_in_square

SPLITTING_WARPS = WARPGROUP_WARPS - 1
BATCH = 4  # vectors that a lane loads together


def _words_of(buffers: Tensor) -> cute.Pointer:
    return cute.make_ptr(Uint32, buffers.iterator.address, cute.AddressSpace.smem, 16)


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
        """Each stage gets an mbarrier for each consumer, which tells it when to issue its wgmmas."""
        self.turns = smem.allocate_array(Int64, self.plan.consumers * self.plan.stages)
        self.low = self.operands[1].allocate(smem, self.plan.stages)
        if arch.thread_idx() == (0, 0, 0):
            for share in range(self.plan.consumers):
                for stage in range(self.plan.stages):
                    arch.mbarrier_init(self.turn_of(share, stage), WARPGROUP_WARPS if share else SPLITTING_WARPS)

    def turn_of(self, share: Int32, stage: Int32) -> cute.Pointer:
        return self.turns + (share * self.plan.stages + stage)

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
        high, low = _words_of(b) + stage * words, _words_of(self.low) + stage * words
        for piece in dirk.range(first_piece, cute.ceil_div(words, piece_words), SPLITTING_WARPS, unroll=1):
            if self.transposes_b:
                self.split_half_square(high, low, piece)
            else:
                assert words % piece_words == 0, "B's tile must be whole pieces"
                first = piece * piece_words + arch.lane_idx() * VECTOR
                offsets = [first + i * arch.WARP_SIZE * VECTOR for i in range(BATCH)]
                vectors = [(high + offset).read(range(VECTOR)) for offset in offsets]
                for offset, vector in zip(offsets, vectors):
                    (low + offset).write(range(VECTOR), _low_parts(vector))
        arch.fence_view_async_shared()  # between those stores and wgmma's reads
        arch.sync_warp()
        with arch.elect_one():
            arch.mbarrier_arrive(self.turn_of(0, stage))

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
        assert self.tile.share_mma_rows == 1 and not self.plan.ping_pong, "a consumer takes 64 rows of every tile"
        self.share = share
        parts = [k_major_squares(x) if self.transposes_b else x for x in (stages[1], self.low)]
        return super().start(ring, [stages[0], *parts], share, warp)

    def multiply(self, accumulators: Tensor, position: PipelineState, k_tiles: Int32, meanwhile: object) -> None:
        """The consumers issue in turn, so that one adds up and splits A while the other's wgmmas run."""
        accumulators.fill(0)
        partial = make_accumulators(self.mma, MMA_M, self.tile.n)
        a = cute.make_rmem_tensor(at_stage(self.a, 0).shape, Float32)
        self.read_a(a, position)
        parts = self.split(a)
        for k_tile in dirk.range(k_tiles, unroll=1):
            arch.mbarrier_wait(self.turn_of(self.share, position.index), position.phase)
            self.issue_products(partial, *parts, position.index)
            warpgroup.commit_group()
            if self.share + 1 < self.plan.consumers:
                with arch.elect_one():
                    arch.mbarrier_arrive(self.turn_of(self.share + 1, position.index))
            current = position.clone()
            position.advance()
            if k_tile + 1 < k_tiles:
                self.read_a(a, position)
            warpgroup.wait_group(0)
            self.ring.consumer_release(current)
            for part, of_next in zip(parts, self.split(a)):  # here, or ptxas would move it after the wait
                part.store(of_next.load())
            accumulators.store(accumulators.load() + partial.load())
            meanwhile()

    def read_a(self, a: Tensor, position: PipelineState) -> None:
        self.ring.consumer_wait(position)
        a.store(at_stage(self.a, position.index).load())
        arch.fence_view_async_shared()  # between these reads and TMA's next write
        arch.sync_warp()

"""The MMA loop for TF32 in which neither operand is k-major, as in a weight gradient with the channels last.

wgmma reads TF32 from shared memory only if it is k-major. A goes through registers. B lies in its stage as squares of
32 x 32, which have the same swizzle either way round, so the consumers' warps transpose each square where it is."""

from __future__ import annotations

import dirk
from dirk import Int32, cute, pipeline
from dirk.cute import Tensor, arch
from dirk.cute.nvgpu import OperandMajorMode, warpgroup
from dirk.kernels.common.memory import shared_words
from dirk.kernels.common.tma import StagedOperand
from dirk.kernels.common.warpgroups import CONSUMERS_BARRIER, WARPGROUP_THREADS, WARPGROUP_WARPS, warp_in_warpgroup
from dirk.kernels.common.wgmma import issue_wgmmas
from dirk.pipeline import PipelineAsync, PipelineState

from . import MmaLoop, at_stage
from .converting import ThroughRegisters

SIDE = 32  # elements of a square, which make one line of the swizzle
VECTOR = 4  # elements


def k_major_squares(b: Tensor) -> Tensor:
    """B's buffers, as they are once each square is transposed."""
    rows, k, stages = [cute.size(b, mode) for mode in range(3)]
    assert k == SIDE and [b.layout(at) for at in ((1, 0, 0), (0, 1, 0))] == [1, SIDE], "B must lie as squares"
    assert rows == SIDE or b.layout((SIDE, 0, 0)) == SIDE * SIDE, "B's squares must follow each other"
    return cute.make_tensor(b.iterator, cute.make_layout((rows, SIDE, stages), (SIDE, 1, rows * SIDE)))


def vector_in_square(line: Int32, number: Int32) -> Int32:
    """The offset of one of a line's vectors, under the swizzle."""
    return line * SIDE + (number ^ line % (SIDE // VECTOR)) * VECTOR


class TransposingLoop(ThroughRegisters, MmaLoop):
    """The next stage is transposed while this one's wgmmas run."""

    def instruction_arguments(self, a: StagedOperand, b: StagedOperand) -> tuple:
        return (*super().instruction_arguments(a, b)[:-1], OperandMajorMode.K)

    def start(self, ring: PipelineAsync, stages: list, share: Int32, warp: Int32) -> Tensor:
        b = stages[1]
        assert not self.plan.ping_pong, "all the consumers share the squares"
        self.squares = shared_words(b)
        self.first_square = share * WARPGROUP_WARPS + warp_in_warpgroup(warp)
        self.barrier = pipeline.NamedBarrier(CONSUMERS_BARRIER, self.plan.consumers * WARPGROUP_THREADS)
        return super().start(ring, [stages[0], k_major_squares(b)], share, warp)

    def multiply(self, accumulators: Tensor, position: PipelineState, k_tiles: Int32, meanwhile: object) -> None:
        accumulators.fill(0)
        self.transpose(position)
        for k_tile in dirk.range(k_tiles, unroll=1):
            staged = at_stage(self.a, position.index)
            a = self.make_a_fragment(staged.shape, staged.load().bitcast(self.mma.op.a_dtype))
            self.barrier.arrive_and_wait()  # every square of this stage is k-major
            warpgroup.fence()
            issue_wgmmas(self.mma, accumulators, a, at_stage(self.b, position.index), accumulates=True)
            warpgroup.commit_group()
            current = position.clone()
            position.advance()
            if k_tile + 1 < k_tiles:
                self.transpose(position)
            warpgroup.wait_group(0)
            self.release(current)
            meanwhile()

    def transpose(self, position: PipelineState) -> None:
        """A lane takes two blocks of 4 x 4. Each eight lanes take a diagonal of blocks, and so use all the banks."""
        self.ring.consumer_wait(position)
        squares, per_line = self.tile.n // SIDE, SIDE // VECTOR
        diagonal, across = divmod(arch.lane_idx(), per_line)
        downs = [(across + diagonal + half * per_line // 2) % per_line for half in range(2)]
        for square in dirk.range(self.first_square, squares, self.plan.consumers * WARPGROUP_WARPS, unroll=1):
            start = self.squares + (position.index * squares + square) * (SIDE * SIDE)

            def vector_at(line: Int32, number: Int32, start: cute.Pointer = start) -> cute.Pointer:
                return start + vector_in_square(line, number)

            blocks = [
                [vector_at(down * VECTOR + i, across).read(range(VECTOR)) for i in range(VECTOR)] for down in downs
            ]
            arch.sync_warp()
            for down, block in zip(downs, blocks):
                for i, values in enumerate(zip(*block)):
                    vector_at(across * VECTOR + i, down).write(range(VECTOR), values)
        arch.fence_view_async_shared()  # between those stores and wgmma's reads

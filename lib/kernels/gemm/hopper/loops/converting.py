"""MMA loops that read A into registers and convert it there. wgmma allows that of A only."""

from __future__ import annotations

import _core
from dirk import Float16, Float32, Int32, Int64, TFloat32, Uint16, Uint32, cute
from dirk.cute import Tensor, arch
from dirk.cute.nvgpu import warpgroup
from dirk.kernels.common.calls import argument
from dirk.kernels.common.conversions import TF32_BITS
from dirk.kernels.common.memory import pointer
from dirk.kernels.common.tma import MatrixBatch, StagedOperand
from dirk.kernels.common.warpgroups import WARPGROUP_WARPS
from dirk.kernels.common.wgmma import issue_wgmmas, select_mma_row
from dirk.kernels.gemm.problem import Problem
from dirk.pipeline import PipelineState

from . import at_stage
from .promoting import PromotingLoop, SynchronousLoop

TF32_HALF_ULP = 0x1000  # in the bits of an f32


class ThroughRegisters:
    """A mixin for an MmaLoop. Every warp reads its own rows of A, so every warp must release the stage."""

    releasing_warps = WARPGROUP_WARPS
    a_source = warpgroup.OperandSource.RMEM

    def make_a_fragment(self, shape: tuple, values: cute.TensorSSA) -> Tensor:
        fragment = cute.make_rmem_tensor(shape, self.mma.op.a_dtype)
        fragment.store(values)
        return fragment

    def release(self, position: PipelineState) -> None:
        arch.fence_view_async_shared()  # between these reads and TMA's next write
        arch.sync_warp()
        self.ring.consumer_release(position)


class WideningLoop(ThroughRegisters, SynchronousLoop):
    """A holds 8-bit integers, which are converted to B's type, f16 or bf16. Or it holds TF32 that is not k-major,
    which wgmma cannot read from shared memory."""

    def multiply_k_tile(self, accumulators: Tensor, position: PipelineState) -> None:
        narrow = at_stage(self.a, position.index)
        a = self.make_a_fragment(narrow.shape, _widen(narrow.load(), self.mma.op.a_dtype))
        warpgroup.fence()
        issue_wgmmas(self.mma, accumulators, a, at_stage(self.b, position.index), accumulates=True)
        warpgroup.commit_group()
        warpgroup.wait_group(0)
        self.release(position)


def _widen(values: cute.TensorSSA, dtype: type) -> cute.TensorSSA:
    """Conversion instructions are slow. This writes two integers at a time into the fractions of powers of two, and
    then subtracts those powers."""
    if dtype is TFloat32:
        return values.bitcast(dtype)
    widen_pair = _pair_to_f16 if dtype is Float16 else _pair_to_bf16
    words = [widen_pair(Int32(pair), values.dtype.signed) for pair in values.bitcast(Uint16).values]
    return cute.TensorSSA(words, len(words), Uint32).bitcast(dtype)


def _packed(instruction: str, x: Uint32, y: Uint32) -> Uint32:
    return _core.asm(f"{instruction} $0, $1, $2;", x, Uint32(y), result=Uint32, effects="none", arch="sm_90")


def _pair_to_f16(pair: Int32, is_signed: bool) -> Uint32:
    """The f16 with the bits 0x64xx is 1024 + xx. Flipping a signed byte's top bit adds another 128."""
    top_bits = 0x00800080 if is_signed else 0
    biased = Uint32(arch.prmt(pair, 0x64, 0x4140))
    return _packed("sub.f16x2", biased ^ top_bits, 0x64006400 + top_bits)


def _pair_to_bf16(pair: Int32, is_signed: bool) -> Uint32:
    """bf16's fraction has room for only seven bits, so a byte's top bit is converted apart."""
    spread = Uint32(arch.prmt(pair, 0x43, 0x4140))
    low = spread & 0xFF7FFF7F  # 128 + the seven low bits
    top = spread & 0xFF80FF80  # 256 if the top bit is set, and otherwise 128
    if is_signed:
        return _packed("sub.bf16x2", low, top)
    return _packed("add.bf16x2", low, _packed("sub.bf16x2", top, 0x43804380))  # 0x4380 is 256


class ThreeProductLoop(ThroughRegisters, PromotingLoop):
    """3xTF32. Each f32 is the sum of two TF32 numbers, a high and a low one, and the product of the two low ones is
    left out. A is split here. B serves as its own high part, since wgmma ignores the other bits, and an earlier kernel
    has written its low part to the workspace."""

    def choose_operands(self, problem: Problem, a: StagedOperand, b: StagedOperand) -> list:
        start = pointer(Float32, argument(Int64, "low_data", 16))
        ld = argument(Int64, "low_ld", 4)
        strides = [argument(Int64, f"low_stride{level}", 4) for level in range(2)]
        batch_strides = strides if problem.is_batched else []
        rows, k = b.sources[0].tensor.shape[:2]
        layout = cute.make_layout((rows, k), (ld, 1))
        halves = [cute.make_tensor(start + half * ld * rows, layout) for half in range(len(b.sources))]
        sources = [MatrixBatch(half, problem.batches, batch_strides) for half in halves]
        return [a, b, StagedOperand(sources, b.tile, b.side)]

    def issue_mma_row(self, partial: Tensor, mma_row: int, stage: Int32) -> None:
        a = select_mma_row(at_stage(self.a, stage), mma_row)
        exact = a.load()
        high = ((exact.bitcast(Uint32) + TF32_HALF_ULP) & TF32_BITS).bitcast(Float32)
        low = exact - high
        a_high = self.make_a_fragment(a.shape, high.bitcast(TFloat32))
        a_low = self.make_a_fragment(a.shape, low.bitcast(TFloat32))
        b_low = self.mma.make_fragment_B(self.thread_mma.partition_B(self.stages[2]))
        warpgroup.fence()
        # The small terms come first, so that less of them is truncated away.
        issue_wgmmas(self.mma, partial, a_low, at_stage(self.b, stage), accumulates=False)
        issue_wgmmas(self.mma, partial, a_high, at_stage(b_low, stage), accumulates=True)
        issue_wgmmas(self.mma, partial, a_high, at_stage(self.b, stage), accumulates=True)

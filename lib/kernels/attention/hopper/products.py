"""A consumer's two products, Q K' and P V, and the registers that they use."""

from __future__ import annotations

from dirk import Boolean, Float32, Int32, Uint32, cute
from dirk.cute.nvgpu import OperandMajorMode, warpgroup
from dirk.cute.nvgpu.warpgroup import OperandSource
from dirk.utils import hopper_helpers as sm90

from ...common.wgmma import MMA_M, issue_wgmmas, values_per_thread
from ..rows import half_of
from .plan import Plan
from .tiles import Stages

STEP_BYTES = 32  # of k, in one wgmma


def _mma(dtype: type, columns: int, b_major: OperandMajorMode, source: OperandSource) -> cute.TiledMma:
    return sm90.make_trivial_tiled_mma(
        dtype, dtype, OperandMajorMode.K, b_major, Float32, (1, 1, 1), (MMA_M, columns), source
    )


class Products:
    def __init__(self, plan: Plan, q: Stages, k: Stages, v: Stages) -> None:
        form, self.block_keys = plan.form, plan.block_keys
        self.steps = cute.ceil_div(form.head_size * q.dtype.bytes, STEP_BYTES)
        self.qk = _mma(q.dtype, plan.block_keys, OperandMajorMode.K, OperandSource.SMEM)
        self.q = self.qk.make_fragment_A(self.qk.get_slice(0).partition_A(q.tensor))
        self.k = self.qk.make_fragment_B(self.qk.get_slice(0).partition_B(k.tensor))
        self.scores = cute.make_rmem_tensor((values_per_thread(plan.block_keys), 1, 1), Float32)

        # V's descriptors are those of its whole panels, though the product leaves the padding out.
        padded = _mma(v.dtype, v.width, OperandMajorMode.MN, OperandSource.RMEM)
        self.v = padded.make_fragment_B(padded.get_slice(0).partition_B(v.transposed()))
        self.pv = _mma(v.dtype, form.value_size, OperandMajorMode.MN, OperandSource.RMEM)
        self.weights = self.pv.make_fragment_A(self.pv.partition_shape_A((MMA_M, plan.block_keys)))
        self.out = cute.make_rmem_tensor((values_per_thread(form.value_size), 1, 1), Float32)
        self.out.fill(0)
        self.scores.fill(0)

    def issue_scores(self, q_stage: Int32, k_stage: Int32) -> None:
        warpgroup.fence()
        for step in range(self.steps):  # which leaves the panels' padding out
            self.qk.set(warpgroup.Field.ACCUMULATE, step > 0)
            q, k = self.q[None, None, step, q_stage], self.k[None, None, step, k_stage]
            cute.gemm(self.qk, self.scores, q, k, self.scores)
        warpgroup.commit_group()

    def set_weights(self, words: list) -> None:
        """Accumulators that are packed in pairs have the layout of an A."""
        cute.recast_ptr(self.weights.iterator, dtype=Uint32).write(range(len(words)), words)

    def issue_values(self, stage: Int32, accumulates: Boolean) -> None:
        warpgroup.fence()
        issue_wgmmas(self.pv, self.out, self.weights, self.v[None, None, None, stage], accumulates)
        warpgroup.commit_group()

    def correct(self, corrections: tuple) -> None:
        values = [x * corrections[half_of(i)] for i, x in enumerate(self.out.load().values)]
        self.out.store(cute.TensorSSA(values, self.out.shape, Float32))

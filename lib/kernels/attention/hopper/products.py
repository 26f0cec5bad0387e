"""A consumer's two products, Q K' and P V, and the registers that they use."""

from __future__ import annotations

import _core
from dirk import Boolean, Float32, Int32, Uint32, cute
from dirk.cute import Tensor, arch
from dirk.cute.nvgpu import OperandMajorMode, warpgroup
from dirk.cute.nvgpu.warpgroup import OperandSource
from dirk.utils import hopper_helpers as sm90

from ...common.wgmma import MMA_M, issue_wgmmas, values_per_thread
from ..rows import half_of
from .plan import Plan
from .tiles import PANEL_BYTES, Stages

STEP_BYTES = 32  # of k, in one wgmma
STEP_WORDS = 4  # that a thread holds of its A


def _mma(dtype: type, columns: int, b_major: OperandMajorMode, holds_a: bool) -> cute.TiledMma:
    source = OperandSource.RMEM if holds_a else OperandSource.SMEM
    return sm90.make_trivial_tiled_mma(
        dtype, dtype, OperandMajorMode.K, b_major, Float32, (1, 1, 1), (MMA_M, columns), source
    )


def _a_fragment(dtype: type, steps: int) -> Tensor:
    return cute.make_rmem_tensor((STEP_WORDS * 4 // dtype.bytes, 1, steps), dtype)


def _set_words(fragment: Tensor, words: list) -> None:
    cute.recast_ptr(fragment.iterator, dtype=Uint32).write(range(len(words)), words)


class Products:
    def __init__(self, plan: Plan, q: Stages, k: Stages, v: Stages, consumer: Int32) -> None:
        form = plan.form
        self.q_stages, self.consumer, self.holds_q = q, consumer, plan.holds_q
        self.block_keys = plan.block_keys
        self.steps = cute.ceil_div(form.head_size * q.dtype.bytes, STEP_BYTES)
        self.qk = _mma(q.dtype, plan.block_keys, OperandMajorMode.K, plan.holds_q)
        self.k = self.qk.make_fragment_B(self.qk.get_slice(0).partition_B(k.tensor))
        if plan.holds_q:
            self.q = _a_fragment(q.dtype, self.steps)
        else:
            self.q = self.qk.make_fragment_A(self.qk.get_slice(0).partition_A(q.tensor))[None, None, None, consumer]
        self.scores = cute.make_rmem_tensor((values_per_thread(plan.block_keys), 1, 1), Float32)

        # V's descriptors are those of its whole panels, though the product leaves the padding out.
        padded = _mma(v.dtype, v.width, OperandMajorMode.MN, True)
        self.v = padded.make_fragment_B(padded.get_slice(0).partition_B(v.transposed()))
        self.pv = _mma(v.dtype, form.value_size, OperandMajorMode.MN, True)
        self.weights = _a_fragment(v.dtype, plan.block_keys * v.dtype.bytes // STEP_BYTES)
        self.out = cute.make_rmem_tensor((values_per_thread(form.value_size), 1, 1), Float32)
        self.out.fill(0)
        self.scores.fill(0)

    def read_q(self, warp_in_consumer: Int32) -> None:
        lane, words = arch.lane_idx(), []
        for step in range(self.steps):
            panel, within = divmod(step, PANEL_BYTES // STEP_BYTES)
            row, vector = warp_in_consumer * 16 + lane % 16, 2 * within + lane // 16
            address = self.q_stages.vector_address(self.consumer, panel, row, vector)
            text = "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {$0, $1, $2, $3}, [$4];"
            words += _core.asm(text, address, result=(Uint32,) * STEP_WORDS)
        _set_words(self.q, words)

    def issue_scores(self, stage: Int32) -> None:
        warpgroup.fence()
        for step in range(self.steps):  # which leaves the panels' padding out
            self.qk.set(warpgroup.Field.ACCUMULATE, step > 0)
            cute.gemm(self.qk, self.scores, self.q[None, None, step], self.k[None, None, step, stage], self.scores)
        warpgroup.commit_group()

    def set_weights(self, words: list) -> None:
        """Accumulators that are packed in pairs have the layout of an A."""
        _set_words(self.weights, words)

    def issue_values(self, stage: Int32, accumulates: Boolean) -> None:
        warpgroup.fence()
        issue_wgmmas(self.pv, self.out, self.weights, self.v[None, None, None, stage], accumulates)
        warpgroup.commit_group()

    def correct(self, corrections: tuple) -> None:
        values = [x * corrections[half_of(i)] for i, x in enumerate(self.out.load().values)]
        self.out.store(cute.TensorSSA(values, self.out.shape, Float32))

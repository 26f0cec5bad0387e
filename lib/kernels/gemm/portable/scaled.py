"""The multiplier for block-scaled FP8. Each MMA starts from zero, and its result is added to the accumulators times its
row's scale and its column's. Each thread reads the scales that it needs straight from global memory."""

from __future__ import annotations

from math import gcd

import _core
import dirk
from dirk import Float32, Int32, Int64, Uint32, cute
from dirk.cute import Tensor, arch
from dirk.cute.mma_atom import MmaOp

from ..groups import byte_mask
from ..problem import Problem, Product
from ..scales import Scales
from .multipliers import TensorCoreMultiplier, in_registers, serpentine
from .plan import Plan

MMA_LINES = 2  # the rows, and also the columns, in which a thread has accumulators of one MMA
WORD_TERMS = 4  # neighbours along k in one register of a fragment


class ThreadScales:
    """The scales of the thread's `lines` in the current block along k. Without `scales`, they are all 1."""

    def __init__(self, scales: Scales | None, lines: list) -> None:
        self.scales = scales
        self.lines = lines
        self.values = cute.make_rmem_tensor(len(lines), Float32)
        self.values.fill(1)

    def move_to(self, k: Int64, is_first: bool) -> None:
        scales = self.scales
        if scales is not None and k < scales.shape[1] and (is_first or (scales.corner[1] + k) % scales.form.depth == 0):
            for i, line in enumerate(self.lines):
                self.values[i] = scales.read(line, k)

    def at(self, mma: int, line: int) -> Float32:
        """`mma` counts the thread's MMAs along this side, and `line` its lines in one."""
        return self.values[(mma * MMA_LINES + line) % len(self.lines)]


class ScalingMultiplier(TensorCoreMultiplier):
    def __init__(self, op: MmaOp, problem: Problem, plan: Plan) -> None:
        super().__init__(op, (op.a_dtype, op.b_dtype), plan.warps, 1)
        self.tile = plan.tile[:2]
        self.is_gated = problem.is_gated
        self.has_ranges_of_k = problem.has_ranges_of_k

    def start(self, product: Product, corner: tuple, stages: list) -> None:
        super().start(product, corner, stages)
        self.k = Int64(0)
        self.sides = [ThreadScales(product.scales[side], self.lines_of(product, corner, side)) for side in range(2)]
        for side in self.sides:
            side.move_to(self.k, is_first=True)

    def lines_of(self, product: Product, corner: tuple, side: int) -> list:
        """The thread's rows of A or of B, or only the tile's first if they all have one scale."""
        scales = product.scales[side]
        is_gated = side == 1 and self.is_gated
        is_aligned = scales is not None and isinstance(scales.corner[0], int) and not is_gated
        if scales is None or (is_aligned and scales.form.lines % self.tile[side] == 0):
            return [corner[side]]
        own = self.tiled_mma.get_slice(arch.thread_idx()[0]).partition_C(cute.make_identity_tensor(self.tile))
        mmas = range(cute.size(own, 1 + side))
        if side == 0:
            return [corner[0] + own[MMA_LINES * line, mma, 0][0] for mma in mmas for line in range(MMA_LINES)]
        columns = [own[line, 0, mma][1] for mma in mmas for line in range(MMA_LINES)]
        if not is_gated:
            return [corner[1] + column for column in columns]
        half = self.tile[1] // 2  # the tile's right half has the ups, which follow all the gates in B
        return [corner[1] + column % half + Int32(column // half) * product.n for column in columns]

    def multiply(self, accumulators: Tensor, a: Tensor, b: Tensor) -> None:
        """A range of k may begin anywhere, so a k-block may have terms of two blocks of scales. It is then multiplied
        twice, each time with the other block's terms cleared."""
        if not self.has_ranges_of_k:
            self.add_terms(accumulators, a, b, self.block_k)
            return
        scaled = [side.scales for side in self.sides if side.scales is not None]
        depth = gcd(scaled[0].form.depth, scaled[-1].form.depth)
        seam = min(Int32(depth - Uint32(scaled[0].corner[1] + self.k) % depth), self.block_k)
        for part in dirk.range(1 + Int32(seam < self.block_k), unroll=1):
            first, end = (Int32(0), seam) if part == 0 else (seam, Int32(self.block_k))
            self.add_terms(accumulators, self.kept(a, 0, first, end), self.kept(b, 1, first, end), end - first)

    def kept(self, fragments: Tensor, side: int, first: Int32, end: Int32) -> Tensor:
        """A's or B's fragments, with zeros for all but the terms from `first` to before `end` of the k-block."""
        thread_mma = self.tiled_mma.get_slice(arch.thread_idx()[0])
        partition = (thread_mma.partition_A, thread_mma.partition_B)[side]
        where = partition(cute.make_identity_tensor((self.tile[side], self.block_k)))
        words = _core.repack(fragments.load().values, Uint32)
        starts = [where[i * WORD_TERMS][1] for i in range(len(words))]
        words = [word & byte_mask(first - start, end - start) for word, start in zip(words, starts)]
        return in_registers(cute.TensorSSA(_core.repack(words, fragments.dtype), fragments.shape, fragments.dtype))

    def add_terms(self, accumulators: Tensor, a: Tensor, b: Tensor, terms: Int32) -> None:
        of_a, of_b = self.sides
        for i, j in serpentine(cute.size(accumulators, 1), cute.size(accumulators, 2)):
            total = accumulators[None, i, j]
            partial = in_registers(cute.zeros_like(total.load()))
            self.issue(partial, a[None, i, 0], b[None, j, 0])
            for value in range(cute.size(total)):
                total[value] += partial[value] * (of_a.at(i, value // MMA_LINES) * of_b.at(j, value % MMA_LINES))
        self.k += terms
        for side in self.sides:
            side.move_to(self.k, is_first=False)

"""Chooses how a problem's types are multiplied: a multiplier for the plan's instruction, an algebra on top of it, and
the conversions that the loaders must make for it."""

from __future__ import annotations

from dirk import Float16, Float32, Float64, Int32, TFloat32, Uint8
from dirk.cute.nvgpu import warp
from dirk.kernels.gemm import portable

from ...common.conversions import convert
from ...common.elements import ELEMENTS
from ..problem import Problem
from . import algebras, precise
from .multipliers import HalfPairMultiplier, Multiplier, SimtMultiplier, TensorCoreMultiplier
from .plan import Plan


def _mma_type_names(problem: Problem) -> list:
    """The types in which the tensor cores take A and B."""
    names = [operand.element.name.removeprefix("c") for operand in (problem.a, problem.b)]
    if names[0] == "f32":  # the math names the type that it is rounded to
        return [problem.math.removeprefix("3x")] * 2
    for name in names:
        if name in ("f16", "bf16"):  # an 8-bit operand beside it is widened
            return [name, name]
    return names


def _tensor_core_multiplier(problem: Problem, plan: Plan, side_by_side: int) -> Multiplier:
    if plan.multiplier == "quad_pairs":
        op = warp.MmaQuadPairsOp(problem.accumulator)
        return TensorCoreMultiplier(op, (Float16, Float16), plan.warps, side_by_side)

    names = _mma_type_names(problem)
    a, b = [name if ELEMENTS[name].bits < 8 else ELEMENTS[name].dtype for name in names]  # narrow ones go by name
    if problem.is_sparse:
        return portable.sparse.make_multiplier(problem, plan, a, b)

    saturates = problem.accumulator is Int32 and a != "b1"
    bit_operation = "xor" if problem.math == "xor_popc" else "and"
    op = warp.MmaSyncOp(a, problem.accumulator, plan.instruction, b, saturates, bit_operation)
    if problem.a.element.dtype is Float32 and a is TFloat32:
        multiplier_class = precise.ThreeProductMultiplier if problem.math == "3xtf32" else precise.RoundingMultiplier
        return multiplier_class(op, (Float32, Float32), plan.warps, side_by_side)
    if any(problem.scales):
        return portable.scaled.ScalingMultiplier(op, problem, plan)
    promotes = names[0] in ("e4m3", "e5m2") and problem.math != "fast_accum"
    multiplier_class = precise.PromotingMultiplier if promotes else TensorCoreMultiplier
    return multiplier_class(op, (op.a_dtype, op.b_dtype), plan.warps, side_by_side)


def _simt_multiplier(problem: Problem, plan: Plan, side_by_side: int) -> Multiplier:
    if plan.multiplier == "dp4a":
        a_sign, b_sign = [operand.element.name[0] for operand in (problem.a, problem.b)]
        return SimtMultiplier(f"dp4a.{a_sign}32.{b_sign}32", Uint8, Int32, plan.warps, plan.tile, side_by_side)
    if plan.multiplier == "half2":
        return HalfPairMultiplier(plan.warps, plan.tile)
    dtype = problem.accumulator if problem.accumulator in (Int32, Float64) else Float32
    instruction = "mad.lo.s32" if dtype is Int32 else f"fma.rn.{dtype.ptx}"
    return SimtMultiplier(instruction, dtype, dtype, plan.warps, plan.tile, side_by_side)


def _converter(given: type, staged: type) -> object:
    if given is staged or given.width == staged.width == 8:
        return None
    return lambda x: convert(x, staged)


class Arithmetic:
    """`converters` are for the loaders of A and of B. Each is a function of one value, or None."""

    def __init__(self, problem: Problem, plan: Plan) -> None:
        self.tile_k = plan.tile[2]
        operands = (problem.a, problem.b)
        uses_tensor_cores = plan.multiplier in ("mma", "quad_pairs")
        side_by_side = 2 if problem.a.element.is_complex else 1
        make_multiplier = _tensor_core_multiplier if uses_tensor_cores else _simt_multiplier
        self.multiplier = make_multiplier(problem, plan, side_by_side)
        staged_dtypes = self.multiplier.staged_dtypes
        self.converters = [_converter(x.element.dtype, staged) for x, staged in zip(operands, staged_dtypes)]

        conjugates = [operand.form.is_conjugate for operand in operands]
        if plan.has_long_sums:
            self.algebra = algebras.LongIntegers()
        elif not problem.a.element.is_complex and not problem.a.form.is_planar:
            self.algebra = algebras.Real()
        elif problem.math == "gaussian" and uses_tensor_cores:
            self.algebra = algebras.Gaussian(conjugates)
        else:
            self.algebra = algebras.Complex(conjugates)

    def make_accumulators(self, tile: tuple) -> list:
        return [self.multiplier.make_accumulators(tile) for _ in range(self.algebra.accumulator_count)]

    def multiply(self, accumulators: list, fragments: list) -> None:
        """Adds the product of one k-block, whose `fragments` the multiplier has read."""
        a, b = fragments
        self.algebra.multiply(self.multiplier.multiply, accumulators, a, b)

    def end_k_tile(self, accumulators: list, k_tile: Int32) -> None:
        if isinstance(self.algebra, algebras.LongIntegers):
            period = self.algebra.BYTES_PER_CARRY // self.tile_k
            if k_tile % period == period - 1:
                self.algebra.carry(accumulators)

    def toggle_conjugation(self, side: int, accumulators: list) -> None:
        """Conjugates A or B, or stops doing so, in the products that are still to be added to the accumulators."""
        results = self.results(accumulators)
        conjugates = list(self.algebra.conjugates)
        conjugates[side] = not conjugates[side]
        self.algebra = type(self.algebra)(conjugates)
        for tensor, values in zip(accumulators, self.algebra.accumulated_for(results)):
            tensor.store(values)

    def results(self, accumulators: list) -> list:
        """The thread's values of the product, with a vector for each component."""
        accumulated = [self.multiplier.load_accumulators(tensor) for tensor in accumulators]
        return self.algebra.results([x.to(Float32) if x.dtype is Float16 else x for x in accumulated])

"""How a tensor map describes all of an operand's matrices."""

from __future__ import annotations

from ...common.tma import MatrixBatch, RangedMatrix
from ..matrices import Matrix
from ..problem import Operand, Problem


def batch_for_tma(problem: Problem, operand: Operand, first: Matrix) -> MatrixBatch | RangedMatrix:
    """`first` is the operand's matrix in problem.matrices_of(0), or a part of that."""
    if operand.form.ranged:  # C has made sure that the ranges have whole lines
        return RangedMatrix(first.planes()[0], 0 if first.layout == "row" else 1)
    return MatrixBatch(first.planes()[0], problem.batches, operand.strides)

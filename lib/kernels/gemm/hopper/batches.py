"""How tensor maps describe all of an operand's matrices."""

from __future__ import annotations

from dirk import Int32, Int64, cute
from dirk.cute import Tensor
from dirk.cute.nvgpu import cpasync

from ...common.calls import argument
from ...common.memory import pointer
from ...common.tma import STRIDE_UNIT, MatrixBatch, RangedMatrix
from ..form import Form
from ..matrices import Matrix, lines_are_rows
from ..problem import Operand, Problem

TENSOR_MAP_BYTES = 128
MAP_SLOTS = (("d", 0), ("a", 0), ("b", 0), ("b", 1))  # each product's tensor maps, by matrix and half


def has_own_maps(form: Form) -> bool:
    """Whether each product has its own tensor maps, which maps.py makes."""
    return form.has_group_sizes or any([x.is_indirect or x.has_own_lds for x in (form.a, form.b, form.d)])


def left_sizes() -> cute.Pointer:
    """The m, n and k of each product that maps.py has left to the portable kernel, and zeros for the others."""
    return pointer(Int32, argument(Int64, "left_sizes"))


def first_matrices(problem: Problem) -> dict:
    """For the host: the first product's A, B and D. If it cannot know those, they have only their types and layouts."""
    if not has_own_maps(problem.form):
        return problem.matrices_of(0)
    matrices = {}
    for name in "abd":
        operand = getattr(problem, name)
        is_row_major = lines_are_rows(operand.layout) != (problem.transposes != (name == "b"))
        matrices[name] = Matrix(operand.element, "row" if is_row_major else "column", (Int64(0),), Int64(0), (2, 2))
    return matrices


class MapTable(MatrixBatch):
    """Stands for a MatrixBatch whose matrices each have a tensor map in the workspace. The host makes only the pattern
    for those, which describes a tiny matrix that nothing ever reads."""

    def __init__(self, problem: Problem, first: Matrix, slot: tuple) -> None:
        self.problem = problem
        self.slot = slot
        self.table = argument(Int64, "tensor_maps", TENSOR_MAP_BYTES)
        extent = min(problem.m, STRIDE_UNIT)  # not a constant, which would have to be as large as a tile
        self.tensor = Matrix(first.element, first.layout, (self.table,), Int64(STRIDE_UNIT), (extent, extent)).planes()[
            0
        ]

    def select(self, tensor: Tensor, batch_index: tuple) -> Tensor:
        return cute.make_tensor(tensor.iterator, cute.make_layout((2**30, 2**30), tensor.stride))

    def acquire(self, batch_index: tuple) -> None:
        cpasync.fence_tma_desc_acquire(self.tensor_map(batch_index))

    def tensor_map(self, batch_index: tuple) -> cute.Pointer:
        return self.tensor_map_of(batch_index[0] + batch_index[1] * self.problem.batches[0] if batch_index else 0)

    def tensor_map_of(self, number: Int32) -> cute.Pointer:
        offset = (Int64(number) * len(MAP_SLOTS) + MAP_SLOTS.index(self.slot)) * TENSOR_MAP_BYTES
        return pointer(Int64, self.table + offset)

    def matrix_of(self, number: Int32) -> Matrix:
        name, half = self.slot
        matrix = self.problem.matrices_of(number)[name]
        return matrix.halves(0)[half] if name == "b" and self.problem.is_gated else matrix


def batch_for_tma(problem: Problem, operand: Operand, first: Matrix, slot: tuple | None = None) -> MatrixBatch:
    """`first` is the operand's matrix in first_matrices, or a part of that. `slot` is one of MAP_SLOTS."""
    if has_own_maps(problem.form):
        return MapTable(problem, first, slot)
    if operand.form.ranged:  # C has made sure that the ranges have whole lines
        return RangedMatrix(first.planes()[0], 0 if first.layout == "row" else 1)
    return MatrixBatch(first.planes()[0], problem.batches, operand.strides)

"""Copies the activations with their columns in the order of packed weights whose g_idx scatters the groups.

It is described as a product whose A is read, whose B has the order, and whose D is the copy. A block takes one row at
a time. It reads the row into shared memory, where picking elements at random costs least."""

from __future__ import annotations

from dataclasses import dataclass

import dirk
from _core import target_has
from dirk import Int32, Uint64, cute
from dirk.cute import arch

from ..common.calls import argument, compile_call
from ..gemm.form import Form
from ..gemm.portable import schedulers
from ..gemm.problem import Problem
from ..gemm.thread_tiles import row_partition

THREADS = 512
VECTOR = 8  # elements that a thread reads or writes together


@dataclass(frozen=True)
class Plan:
    form: Form


class Reordering:
    def __init__(self, problem: Problem, resident_blocks: Int32) -> None:
        self.problem = problem
        self.columns = argument(Int32, "columns")  # of A
        scheduler_class = schedulers.GroupScheduler if problem.is_grouped else schedulers.TileScheduler
        self.scheduler = scheduler_class(problem, (1, problem.n), resident_blocks)

    def launch(self, stream: Uint64) -> None:
        smem = cute.round_up(self.columns, VECTOR) * self.problem.a.element.dtype.bytes
        is_dependent = target_has("dependent_launch")
        self.reorder_columns().launch(self.scheduler.grid, THREADS, smem=smem, stream=stream, use_pdl=is_dependent)

    @cute.kernel
    def reorder_columns(self) -> None:
        if target_has("dependent_launch"):
            arch.griddepcontrol_launch_dependents()
            arch.griddepcontrol_wait()
        self.scheduler.run(self.copy_row)

    def copy_row(self, number: Int32, corner: tuple) -> None:
        matrices = self.problem.matrices_of(number)
        source, weights, copy = matrices["a"], matrices["b"], matrices["d"]
        source.shape = (source.shape[0], self.columns)
        dtype = source.element.dtype
        row = arch.get_dyn_smem(dtype, 16)
        first = arch.thread_idx()[0] * VECTOR
        for column in dirk.range(first, self.columns, THREADS * VECTOR, unroll=1):
            values = source.fetch(row_partition(corner[0], column, VECTOR))[0].load()
            (row + column).write(range(VECTOR), values.values)
        arch.sync_threads()
        for column in dirk.range(first, self.problem.n, THREADS * VECTOR, unroll=1):
            order = (weights.packing.order(weights.address) + column).read(range(VECTOR))
            picked = [row.read((max(k, 0),))[0] for k in order]
            values = [value if k >= 0 else dtype(0) for value, k in zip(picked, order)]
            copy.write(row_partition(corner[0], column, VECTOR), [cute.TensorSSA(values, VECTOR, dtype)])


def specialise(plan: Plan) -> object:
    def launch(resident_blocks: Int32, stream: Uint64) -> None:
        Reordering(Problem(plan.form), resident_blocks).launch(stream)

    return compile_call("reorder", launch)

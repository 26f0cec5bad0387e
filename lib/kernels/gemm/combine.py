"""A small kernel that makes D from matrices of D's own shape. It has two tasks:

add    D is the epilogue of the sum of several matrices like A, which are the partial results of split-K.
fill   D is the epilogue of zeros, for a product that has no terms."""

from __future__ import annotations

from dataclasses import dataclass

import dirk
from dirk import Float16, Float32, Int32, Int64, Uint32, Uint64, cute

from ..common.calls import argument, compile_call
from .form import Form
from .matrices import Matrix
from .problem import Problem
from .thread_tiles import ThreadTiles, row_partition

TERMS_IN_FLIGHT = 8  # matrices that a thread loads together


@dataclass(frozen=True)
class Plan:
    form: Form
    task: str  # "add" or "fill"
    thread_tile: tuple[int, int]  # the rows and columns of D that one thread writes
    team: int  # neighbouring threads that share out the terms of one thread tile


def _fill(problem: Problem, partitions: list, columns: int) -> None:
    product = problem.at(0)
    dtype = Float32 if problem.accumulator is Float16 else problem.accumulator
    zeros = [cute.full(columns, 0, dtype)] * product.epilogue.components
    for partition in partitions:
        product.d.write(partition, product.epilogue(zeros, partition))


def _add(problem: Problem, plan: Plan, number: Int32, partition: object, terms: Int32, term_bytes: Int64) -> None:
    """Product `number` has `terms` matrices to add, each `term_bytes` after the one before."""

    def term(index: Int32) -> Matrix:
        matrix = problem.matrices_of(number)["a"]
        matrix.addresses = (matrix.addresses[0] + term_bytes * index,)
        return matrix

    product = problem.at(number)
    dtype = problem.a.element.dtype  # the accumulator's, but f64 for integers that may overflow s32
    member = cute.arch.thread_idx()[0] % plan.team
    reduced = [cute.full(plan.thread_tile[1], 0, dtype)] * product.epilogue.components
    for first in dirk.range(member, terms, TERMS_IN_FLIGHT * plan.team, unroll=1):
        indexes = [first + i * plan.team for i in range(TERMS_IN_FLIGHT)]
        loaded = [term(index).fetch(partition, index < terms) for index in indexes]
        for fragments in loaded:
            reduced = [old + fragment.load() for old, fragment in zip(reduced, fragments)]
    reduced = [_add_across_team(component, plan.team) for component in reduced]
    if member == 0:
        product.d.write(partition, product.epilogue(reduced, partition))


def _add_across_team(values: cute.TensorSSA, team: int) -> cute.TensorSSA:
    """Other teams of the warp may be beyond D, so the shuffles name only this team's lanes."""
    lanes = Uint32((1 << team) - 1) << cute.arch.lane_idx() // team * team
    for step in range(team.bit_length() - 1):
        values = values + cute.arch.shuffle_sync_bfly(values, 1 << step, lanes)
    return values


def specialise(plan: Plan) -> object:
    rows, columns = plan.thread_tile

    def launch(resident_clusters: Int32, stream: Uint64) -> None:
        problem = Problem(plan.form)
        if plan.task == "add":
            terms = argument(Int32, "terms")
            term_bytes = argument(Int64, "term_bytes", 16)

        def work(number: Int32, row: Int32, column: Int32) -> None:
            partitions = [row_partition(row + i, column, columns) for i in range(rows)]
            if plan.task == "fill":
                _fill(problem, partitions, columns)
            else:
                _add(problem, plan, number, partitions[0], terms, term_bytes)

        ThreadTiles(problem, plan.thread_tile, plan.team).launch(work, stream)

    return compile_call("combine", launch)

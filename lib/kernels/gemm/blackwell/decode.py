"""Multiplies a batch of FP4 or FP8 operands by their block scales, into copies of bf16, for a card that has no
instruction for them. Its problem's A is the source, as bytes, and its D is the destination."""

from __future__ import annotations

from dataclasses import dataclass

from dirk import BFloat16, Float4E2M1FN, Float32, Int32, Uint64, cute

from ...common.calls import compile_call
from ...common.conversions import convert_vector
from ..form import Form
from ..problem import Problem
from ..thread_tiles import ThreadTiles, row_partition

VECTOR = 8  # the elements that a thread writes, which all have one scale


@dataclass(frozen=True)
class Plan:
    form: Form
    is_packed: bool  # each byte of A is two elements of FP4


def _decode(problem: Problem, is_packed: bool, number: Int32, row: Int32, column: Int32) -> None:
    matrices = problem.matrices_of(number)
    per_byte = 2 if is_packed else 1
    stored = matrices["a"].fetch(row_partition(row, column // per_byte, VECTOR // per_byte))[0]
    if is_packed:
        stored = cute.recast_tensor(stored, Float4E2M1FN)
    values = convert_vector(stored.load(), Float32)
    scales = problem.scales_of(number)[0]
    if scales:
        values = values * abs(scales.read(row, column))  # Blackwell's scales have no sign
    matrices["d"].write(row_partition(row, column, VECTOR), [convert_vector(values, BFloat16)])


def specialise(plan: Plan) -> object:
    def launch(resident_clusters: Int32, stream: Uint64) -> None:
        problem = Problem(plan.form)
        ThreadTiles(problem, (1, VECTOR)).launch(lambda *where: _decode(problem, plan.is_packed, *where), stream)

    return compile_call("decode", launch)

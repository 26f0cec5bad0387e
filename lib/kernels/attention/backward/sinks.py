"""The gradient of the sinks. A sink is a key whose value is 0, so each query adds -weight * delta to it."""

from __future__ import annotations

from dataclasses import dataclass

import dirk
from dirk import Float32, Int32, Uint64, cute, utils
from dirk.cute import arch

from ...common.calls import compile_call
from ..form import Form
from ..gradients import ROW_LANES, delta_of
from ..problem import Problem, Sequence
from ..scores import HIDDEN, LOG2_E
from .statistics import DELTAS, Statistics

WARPS = 32
THREADS = WARPS * arch.WARP_SIZE


@dataclass(frozen=True)
class Plan:
    form: Form
    block: int  # of the statistics in the workspace, or 0 if there are none


@cute.kernel
def attention_sink_gradients(problem: Problem, statistics: Statistics | None) -> None:
    """A block takes a head, and adds in a fixed order."""
    head, thread = arch.block_idx()[0], arch.thread_idx()[0]
    lanes = 1 if statistics else ROW_LANES  # for each query
    sink, total = problem.sinks.load(0, head), Float32(0)
    for index in dirk.range(problem.sequences if sink != HIDDEN else 0, unroll=1):
        sequence = Sequence(problem, index)
        for first in dirk.range(0, sequence.queries, THREADS // lanes, unroll=1):
            query = first + thread // lanes
            delta = None if statistics else delta_of(sequence, head, query)
            if (query < sequence.queries) & (thread % lanes == 0):
                power = min(sink - sequence.query_at(problem.lse, head, query).load(), Float32(0)) * LOG2_E
                total -= arch.exp2(power) * (
                    statistics.of_query(sequence, head, query, DELTAS).load() if statistics else delta
                )

    totals = utils.SmemAllocator().allocate_tensor(Float32, cute.make_layout(WARPS))
    total = arch.warp_reduction_sum(total)
    if arch.lane_idx() == 0:
        totals[arch.warp_idx()] = total
    arch.sync_threads()
    total = arch.warp_reduction_sum(totals[arch.lane_idx()])
    if thread == 0:
        problem.d_sinks.at(0, head).store(total)


def specialise(plan: Plan) -> object:
    def launch(resident_blocks: Int32, stream: Uint64) -> None:
        problem = Problem(plan.form)
        statistics = Statistics(problem, plan.block) if plan.block else None
        attention_sink_gradients(problem, statistics).launch(problem.heads, THREADS, stream=stream)

    return compile_call("attention_sink_gradients", launch)

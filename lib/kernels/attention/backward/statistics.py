"""What the backward pass needs to know of each query: its offset (../gradients.py) and its delta.

A first kernel puts them in the workspace. There each block of a head's queries has a slot, which is padded with queries
of no weight. That kernel also resets the counters of the kernels that follow."""

from __future__ import annotations

from dataclasses import dataclass

import _core
import dirk
from dirk import Float32, Int32, Int64, Uint32, Uint64, cute
from dirk.cute import arch

from ...common.calls import argument, compile_call
from ...common.memory import pointer
from ..form import Form
from ..gradients import ROW_LANES, delta_of, offset_of
from ..hopper.orders import divide
from ..masks import Window
from ..problem import ALIGNMENT, Problem, Sequence
from ..softmax import QUAD
from .plan import TILE

OFFSETS, DELTAS = 0, 1
GROUP = 16  # queries whose offsets lie together, and are followed by their deltas
QUERY_BYTES = 8
MOST_RUNS = 3  # of the main kernel, each of which has a counter of tickets
THREADS = 128


@dataclass(frozen=True)
class Plan:
    form: Form
    block: int  # the queries of a slot
    counts_shares: bool  # d_q is added up by query_sums.py


class Statistics:
    """The workspace's statistics and counters. Make it in the host function."""

    def __init__(self, problem: Problem, block: int) -> None:
        self.problem, self.block = problem, block
        self.values = pointer(Float32, argument(Int64, "statistics", ALIGNMENT))
        self.tickets = pointer(Int32, argument(Int64, "tickets"))
        self.shares = pointer(Int32, argument(Int64, "shares"))  # of d_q that each slot has had
        self.head_slots = argument(Int32, "head_slots")

    def slot(self, sequence: Sequence, head: Int32, block: Int32) -> Int32:
        if self.problem.form.has_query_starts:  # each sequence may need one more than its tokens alone would
            block += Int32(Uint32(sequence.first_query) // self.block) + sequence.index
        return (sequence.query_batch * self.problem.heads + head) * self.head_slots + block

    def of_slot(self, slot: Int32) -> cute.Pointer:
        return self.values + Int64(slot) * (2 * self.block)

    def of_query(self, sequence: Sequence, head: Int32, query: Int32, kind: int) -> cute.Pointer:
        """A group is shuffled so that the four which one lane has as columns of an MMA lie together."""
        place = query // GROUP * 2 * GROUP + kind * GROUP + query // 2 % QUAD * 4 + query // 8 % 2 * 2 + query % 2
        return self.of_slot(self.slot(sequence, head, 0)) + place


def load_bytes(target: cute.Pointer, source: cute.Pointer, size: int, barrier: cute.Pointer) -> None:
    """One thread starts a bulk copy from the workspace to shared memory."""
    text = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [$0], [$1], $2, [$3];"
    _core.asm(text, target.address, source.address, size, barrier.address, arch="sm_90", ptx=80)


def read_as_columns(slot: cute.Pointer, first: int, count: int, kind: int) -> list:
    """From a copy of a slot: the offset or the delta for each of a lane's accumulators, whose columns are
    `count` queries from `first` on."""
    own = slot + (arch.lane_idx() % QUAD * 4 + kind * GROUP)
    values = own.read([2 * group + i for group in range(first, first + count, GROUP) for i in range(4)])
    return [values[i // 4 * 2 + i % 2] for i in range(count // 2)]


def _fill_slot(plan: Plan, statistics: Statistics, sequence: Sequence, head: Int32, block: Int32) -> None:
    problem, thread = sequence.problem, arch.thread_idx()[0]
    queries = [block * plan.block + first + thread // ROW_LANES for first in range(0, plan.block, THREADS // ROW_LANES)]
    offsets = [offset_of(sequence, head, query) for query in queries]
    deltas = [delta_of(sequence, head, query) for query in queries]
    if thread % ROW_LANES == 0:
        for query, offset, delta in zip(queries, offsets, deltas):
            statistics.of_query(sequence, head, query, OFFSETS).store(offset)
            statistics.of_query(sequence, head, query, DELTAS).store(delta)

    if plan.counts_shares:
        if thread == 0:
            (statistics.shares + statistics.slot(sequence, head, block)).store(0)
        tiles = Window(sequence).key_blocks(block * plan.block, plan.block, TILE)
        if tiles.first == tiles.end:  # no tile of keys will come to write this block's d_q
            for query in queries:
                for element in range(
                    thread % ROW_LANES, problem.form.head_size if query < sequence.queries else 0, ROW_LANES
                ):
                    sequence.query_at(problem.d_q, head, query, element).store(0)


@cute.kernel
def attention_statistics(plan: Plan, problem: Problem, statistics: Statistics, blocks: Int32) -> None:
    """Each head of a sequence has `blocks` thread blocks, which take a slot at a time."""
    rest, first = divide(arch.block_idx()[0], blocks)
    index, head = divide(rest, problem.heads)
    arch.griddepcontrol_launch_dependents()
    arch.griddepcontrol_wait()
    if (arch.block_idx()[0] == 0) & (arch.thread_idx()[0] < MOST_RUNS):
        (statistics.tickets + arch.thread_idx()[0]).store(0)
    sequence = Sequence(problem, index)
    for block in dirk.range(first, cute.ceil_div(sequence.queries, plan.block), blocks, unroll=1):
        _fill_slot(plan, statistics, sequence, head, block)


def specialise(plan: Plan) -> object:
    def launch(resident_blocks: Int32, stream: Uint64) -> None:
        problem = Problem(plan.form)
        blocks = cute.ceil_div(argument(Int32, "usual_queries"), plan.block)
        kernel = attention_statistics(plan, problem, Statistics(problem, plan.block), blocks)
        kernel.launch(blocks * problem.heads * problem.sequences, THREADS, stream=stream, use_pdl=True)

    return compile_call("attention_statistics", launch)

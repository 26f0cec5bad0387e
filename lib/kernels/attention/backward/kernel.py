"""The main kernel of attention's backward pass on Hopper. It is persistent and warp-specialised, like the GEMM.

A block keeps a tile of 128 keys and values in shared memory, while its producer streams blocks of q and d_out past
them. Each of two consumers has 64 of the keys as the rows of its products, so that the weights and the scores'
gradients come out in registers just as the next products take their A:

    products  = k q'        ->  weights    d_v += weights d_out
    d_weights = v d_out'    ->  d_scores   d_k += d_scores q       d_q's share = d_scores' k

Only the last product needs both consumers' d_scores, which they exchange through shared memory.

A large head's sums do not fit the registers together, so the kernel then runs several times, for some of them each. The
run for d_q alone swaps the roles: it keeps q and d_out, streams k and v, and is otherwise the run for d_k."""

from __future__ import annotations

import dirk
from dirk import Float32, Int32, Uint64, cute, utils
from dirk.cute import arch

from ...common.calls import argument, compile_call
from ...common.warpgroups import WarpRoles
from ..problem import ALIGNMENT, Problem
from .consumer import Consumer
from .operands import Operand
from .orders import Order
from .partials import Partials
from .plan import CONSUMER_WARPS, CONSUMERS, TILE, Plan
from .query_sums import BUFFERS, QuerySums
from .statistics import QUERY_BYTES, Statistics, load_bytes
from .work import Step, Work, WorkQueue


class Backward:
    def __init__(self, plan: Plan) -> None:
        """Runs on the host."""
        self.plan = plan
        self.problem = problem = Problem(plan.form)
        self.roles = WarpRoles(CONSUMERS, producer_registers=24, consumer_registers=240)
        self.statistics = Statistics(problem, plan.slot_queries)
        self.order = Order(plan, problem, self.statistics.tickets + argument(Int32, "run"))
        kept, streamed = (("k", "v"), ("q", "d_out")) if plan.rows_are_keys else (("q", "d_out"), ("k", "v"))
        self.kept = [Operand(problem, name, TILE, 1) for name in kept[: 1 + plan.needs_d_scores]]
        self.streamed = [Operand(problem, name, plan.block, stages) for name, stages in zip(streamed, plan.stages)]
        self.query_sums = QuerySums(plan, self.statistics) if plan.sums_d_q and plan.rows_are_keys else None
        self.serving_warps = BUFFERS if self.query_sums else 0
        self.partials = Partials(problem) if plan.splits_queries else None

    def launch(self, resident_blocks: Int32, stream: Uint64) -> None:
        blocks, threads = min(self.order.most_tickets, resident_blocks), self.roles.block_threads
        self.attention_backward().launch(blocks, threads, stream=stream, min_blocks_per_mp=1, use_pdl=True)

    @cute.kernel
    def attention_backward(self) -> None:
        warp = arch.make_warp_uniform(arch.warp_idx())
        self.allocate(utils.SmemAllocator())
        arch.griddepcontrol_wait()
        arch.griddepcontrol_launch_dependents()

        if self.roles.is_producer(warp):
            self.roles.become_producer()
            if warp == 0:
                self.start_rings(is_producer=True)
                self.queue.fill(self.load_tile)
            elif self.query_sums and warp <= self.serving_warps:
                self.query_sums.serve(self.queue, buffer=warp - 1)
        else:
            self.roles.become_consumer()
            self.start_rings(is_producer=False)
            operands = self.kept, self.streamed
            consumer = Consumer(self.plan, operands, self.statistics, self.slots, self.query_sums, self.partials, warp)
            self.queue.each(consumer.compute_tile)

    def allocate(self, smem: utils.SmemAllocator) -> None:
        """The buffers that need the most alignment come first. The whole block waits here for its mbarriers."""
        plan = self.plan
        for operand in self.kept + self.streamed:
            operand.tiles.allocate(smem)
        if self.query_sums:
            self.query_sums.allocate(smem)
        # A block of q has its statistics beside it.
        self.slot_bytes = plan.block * QUERY_BYTES * plan.rows_are_keys
        shape = self.slot_bytes // Float32.bytes, plan.stages[0]
        self.slots = smem.allocate_tensor(Float32, cute.make_layout(shape), ALIGNMENT) if self.slot_bytes else None
        for operand in self.kept + self.streamed:
            operand.make_ring(smem, self.slot_bytes if operand is self.streamed[0] else 0)
        self.queue = WorkQueue(plan, self.order, smem, CONSUMER_WARPS + self.serving_warps)

    def start_rings(self, is_producer: bool) -> None:
        for operand in self.kept + self.streamed:
            operand.start(is_producer)

    def load_tile(self, work: Work) -> None:
        """The consumers still need the previous tile, so this one waits in L2 until its first block is on its way."""
        if work.steps > 0:
            for operand in self.kept:
                operand.prefetch(work, work.owner, work.first_row)
        step = Step(work)
        for number in dirk.range(work.steps, unroll=1):
            self.load_block(work, step)
            if number == 0:
                for operand in self.kept[::-1]:  # the second may be free sooner
                    operand.load(work, work.owner, work.first_row)
            step.advance()

    def load_block(self, work: Work, step: Step) -> None:
        head = step.head if self.plan.rows_are_keys else self.problem.kv_head_of(step.head)
        first = step.block * self.plan.block
        stage, barrier = self.streamed[0].load(work, head, first)
        if self.slot_bytes:
            slot = self.statistics.of_slot(self.statistics.slot(work, head, step.block))
            with arch.elect_one():
                load_bytes(self.slots[None, stage].iterator, slot, self.slot_bytes, barrier)
        self.streamed[1].load(work, head, first)


def specialise(plan: Plan) -> object:
    return compile_call("attention_backward", lambda blocks, stream: Backward(plan).launch(blocks, stream))

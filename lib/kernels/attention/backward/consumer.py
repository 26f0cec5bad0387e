"""A consumer of the main kernel: its 64 rows of each tile, and the order in which it issues their products."""

from __future__ import annotations

import copy
from functools import partial

import dirk
from dirk import Int32
from dirk.cute import Tensor, arch
from dirk.cute.nvgpu import warpgroup
from dirk.pipeline import PipelineState

from ...common.warpgroups import consumer_of, warp_in_warpgroup
from ...common.wgmma import MMA_M
from .. import rows
from ..gradients import RowWeights, score_gradients
from ..problem import HeadTensor
from .partials import Partials
from .plan import Plan
from .products import PANEL, Product, hidden_zero, read_rows, transposed, values_of, view
from .query_sums import QuerySums, Shares
from .statistics import DELTAS, OFFSETS, Statistics, read_as_columns
from .work import Step, Work


class Consumer:
    """`kept` and `streamed` each have the operand of the scores, and then that of d_weights. A block is multiplied in
    parts, whose scores fit the registers. `slots` are the copies of the statistics beside the first streamed one."""

    def __init__(
        self,
        plan: Plan,
        operands: tuple,
        statistics: Statistics,
        slots: Tensor | None,
        query_sums: QuerySums | None,
        partials: Partials | None,
        warp: Int32,
    ) -> None:
        self.plan, self.problem, self.dtype = plan, statistics.problem, statistics.problem.q.dtype
        self.kept, self.streamed = operands
        self.statistics, self.slots, self.partials = statistics, slots, partials
        self.first_row = consumer_of(warp) * MMA_M  # in the tile
        self.warp_row = self.first_row + warp_in_warpgroup(warp) * rows.WARP_ROWS
        self.shares = Shares(query_sums, self.kept[0].tiles, warp) if query_sums else None
        self.part = min(plan.block, PANEL)
        self.parts = plan.block // self.part

        own = [view(x.tiles, MMA_M, x.tiles.width, self.first_row) for x in self.kept]
        self.dots, self.weighings = [], []  # for each part, with each streamed operand
        for first in range(0, plan.block, self.part):
            blocks = [view(x.tiles, self.part, x.tiles.width, first) for x in self.streamed]
            pairs = zip(own, blocks, self.kept)
            self.dots.append([Product(None if plan.holds_tile else a, b, depth=x.size) for a, b, x in pairs])
            self.weighings.append([Product(None, transposed(b), x.size) for b, x in zip(blocks, self.streamed)])

    def compute_tile(self, work: Work) -> None:
        plan, problem = self.plan, self.problem
        d_head = self.weighings[0][0].make_zeros() if plan.needs_d_scores else None  # d_k or d_q
        d_v = self.weighings[0][1].make_zeros() if plan.sums_d_v else None
        if work.steps > 0:
            self.start_tile(work)
            (self.sum_with_shares if self.shares else self.sum_alone)(work, d_head, d_v)
        if plan.sums_d_v:
            self.store(work, problem.d_v, values_of(d_v))
        if plan.needs_d_scores:
            scaled = [x * problem.scale for x in values_of(d_head)]
            self.store(work, problem.d_k if plan.rows_are_keys else problem.d_q, scaled)

    def start_tile(self, work: Work) -> None:
        """Waits for the kept operands, and may read them into registers."""
        group = work.first_row + self.first_row, MMA_M
        self.weights = RowWeights(work, self.plan.rows_are_keys, work.first_row + self.warp_row, group, self.part)
        if not self.plan.rows_are_keys:
            self.of_rows = [self.read_by_row(work, kind) for kind in (OFFSETS, DELTAS)]
        for operand in self.kept:
            operand.wait()
        self.still_kept = self.kept
        if self.plan.holds_tile:
            pairs = zip(self.dots[0], self.kept)
            self.held = [dot.fragment_of(read_rows(x.tiles, self.warp_row, x.size)) for dot, x in pairs]
            finish_accesses()
            self.kept[1].release()
            self.still_kept = self.kept[:1]  # the shares of d_q need all the keys

    def sum_alone(self, work: Work, d_head: Tensor | None, d_v: Tensor | None) -> None:
        """The main loop of a run whose consumers need nothing from each other."""
        step = Step(work)
        for _ in dirk.range(work.steps, unroll=1):
            d_scores = self.multiply_block(step, d_head, d_v)
            if self.plan.needs_d_scores:
                self.add_last_part(d_head, d_scores)
            if self.plan.rows_are_keys:
                finish_accesses()  # to the statistics
            if self.plan.sums_d_v:
                warpgroup.wait_group(int(self.plan.needs_d_scores))
                self.streamed[1].release()
            warpgroup.wait_group(0)
            self.streamed[0].release()
            step.advance()
        for operand in self.still_kept:
            operand.release()

    def sum_with_shares(self, work: Work, d_k: Tensor, d_v: Tensor) -> None:
        """The main loop of a run that sums all three gradients. A step's last two products are issued with the next
        step's first, so that every stretch of arithmetic has a product to run beside it:

            d_k, share, scores | hand the share over | d_weights | weights | d_v | d_scores"""

        def take_step(meanwhile: object) -> list:
            d_scores = self.multiply_block(step, d_k, d_v, meanwhile)
            self.shares.write_d_scores(self.warp_row, self.plan.block - self.part, d_scores)
            finish_accesses()
            self.shares.publish_d_scores()
            warpgroup.wait_group(0)  # ptxas would serialise the loop if a wgmma were pending at its end
            self.streamed[1].release()
            return d_scores

        def finish_step(share: Tensor, finished: Step, its_q: PipelineState) -> None:
            warpgroup.wait_group(1)
            self.streamed[0].release(its_q)
            self.shares.hand_over(work, finished, share)

        step = Step(work)
        d_scores = take_step(None)
        for _ in dirk.range(work.steps - 1, unroll=1):
            self.add_last_part(d_k, d_scores)  # which gives the other consumer time to publish its d_scores
            share, previous, previous_q = self.shares.start(), copy.copy(step), self.streamed[0].taken
            step.advance()
            d_scores = take_step(partial(finish_step, share, previous, previous_q))

        self.add_last_part(d_k, d_scores)
        share = self.shares.start()
        warpgroup.wait_group(0)
        for operand in (self.streamed[0], *self.still_kept):
            operand.release()
        self.shares.hand_over(work, step, share)

    def multiply_block(self, step: Step, d_head: Tensor | None, d_v: Tensor | None, meanwhile: object = None) -> list:
        """Gives the last part's d_scores, which are not added yet. Its d_v may still be running. meanwhile() is called
        once the first scores are under way."""
        plan, d_scores = self.plan, None
        stage = self.streamed[0].wait()
        for part, (dots, weighings) in enumerate(zip(self.dots, self.weighings)):
            is_last = part == self.parts - 1
            products = dots[0].start(self.kept_operand(0, stage), stage)
            if meanwhile and part == 0:
                meanwhile()
            offsets = self.statistics_of(stage, part, OFFSETS)
            if part == 0:
                second_stage = self.streamed[1].wait()
            if plan.needs_d_scores:
                d_weights = dots[1].start(self.kept_operand(1, stage), second_stage)

            warpgroup.wait_group(int(plan.needs_d_scores))  # for the products
            weights, slopes = self.weights.of_block(
                values_of(products), offsets, step.head, step.block * self.parts + part
            )
            if plan.sums_d_v:
                weighings[1].start_adding(d_v, rows.pack(weights, self.dtype), second_stage)
            if not plan.needs_d_scores:
                continue

            deltas = self.statistics_of(stage, part, DELTAS)
            warpgroup.wait_group(int(plan.sums_d_v))  # for d_weights
            if is_last and not plan.sums_d_v:
                self.streamed[1].release()
            d_scores = score_gradients(slopes, values_of(d_weights), deltas, self.dtype)
            if not is_last:
                weighings[0].start_adding(d_head, d_scores, stage)
                if self.shares:
                    self.shares.write_d_scores(self.warp_row, part * self.part, d_scores)
        return d_scores

    def add_last_part(self, d_head: Tensor, d_scores: list) -> None:
        self.weighings[-1][0].start_adding(d_head, d_scores, self.streamed[0].taken.index)

    def kept_operand(self, number: int, stage: Int32) -> Tensor | Int32:
        return self.held[number] if self.plan.holds_tile else hidden_zero(stage)

    def read_by_row(self, work: Work, kind: int) -> list:
        queries = [min(query, work.queries - 1) for query in self.weights.rows]
        values = [self.statistics.of_query(work, work.head, query, kind).load() for query in queries]
        return [values[rows.half_of(i)] for i in range(self.part // 2)]

    def statistics_of(self, stage: Int32, part: int, kind: int) -> list:
        """The offset or the delta for each of the lane's products."""
        if not self.plan.rows_are_keys:
            return self.of_rows[kind]
        return read_as_columns(self.slots[None, stage].iterator, part * self.part, self.part, kind)

    def store(self, work: Work, tensor: HeadTensor, values: list) -> None:
        own = rows.own_rows(work.first_row + self.warp_row)
        if self.partials:
            self.partials.store(work, work.head, own, tensor, values)
        else:
            at, end = (work.key_at, work.key_room) if self.plan.rows_are_keys else (work.query_at, work.queries)
            starts = [at(tensor, work.head, row) for row in own]
            rows.store_rows(values, starts, [row < end for row in own], 2 * len(values))


def finish_accesses() -> None:
    """A warp's own accesses to shared memory must be over before one of its lanes lets TMA or wgmma at it."""
    arch.fence_view_async_shared()
    arch.sync_warp()

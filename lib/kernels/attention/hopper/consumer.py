"""A consumer: a warpgroup that computes 64 queries of each tile.

It issues the next block's Q K' together with this block's P V, waits for both, and weighs the new scores. Meanwhile the
tensor cores work for the other consumers. The pipeline runs on from one tile into the next: the last P V of a tile goes
with the first Q K' of the following one.

The blocks go from the last to the first. So the masked ones come first, and a causal row starts from the maximum of its
nearest keys."""

from __future__ import annotations

import dirk
from dirk import Boolean, Int32, cute, pipeline
from dirk.cute import arch
from dirk.cute.nvgpu import warpgroup

from ...common import rings
from ...common.warpgroups import consumer_of, warp_in_warpgroup
from ...common.wgmma import MMA_M
from ..rows import WARP_ROWS
from .feed import KeyFeed
from .products import Products
from .weights import Weigher
from .work import SLOTS, Work, WorkQueue


class Reader:
    """A consumer's side of a ring."""

    def __init__(self, ring: pipeline.PipelineAsync) -> None:
        self.ring, self.position = ring, rings.consumer_position(ring.num_stages)

    def wait(self) -> Int32:
        """Gives the stage."""
        self.ring.consumer_wait(self.position)
        return self.position.index

    def release(self) -> None:
        self.ring.consumer_release(self.position)
        self.position.advance()

    def skip(self, count: Int32) -> None:
        for _ in dirk.range(count, unroll=1):
            self.wait()
            self.release()


class Consumer:
    def __init__(
        self, products: Products, queue: WorkQueue, q_ring: pipeline.PipelineAsync, feed: KeyFeed, warp: Int32
    ) -> None:
        self.products, self.queue = products, queue
        self.number, self.warp = consumer_of(warp), warp_in_warpgroup(warp)
        self.q_ring, self.keys, self.values = q_ring, Reader(feed.k_ring), Reader(feed.v_ring)
        self.first_row = self.number * MMA_M + self.warp * WARP_ROWS
        self.bias, self.biases = feed.bias, Reader(feed.bias.ring) if feed.bias else None
        self.q_position = pipeline.PipelineState(self.q_ring.num_stages, Int32(0), self.number, Int32(0))

    @cute.jit
    def run(self) -> None:
        position = rings.consumer_position(SLOTS)
        arch.griddepcontrol_wait()
        work = self.next_work(position)
        if work.exists():
            self.start_tile(work, None)
        while work.exists():
            weigher = Weigher(work, work.tile_start + self.first_row, self.products)
            last = work.end_block - 1
            self.release_queries_if(last == work.first_block)
            weigher.weigh_first(self.logits(weigher, last))

            for done in dirk.range(last - work.first_block, unroll=1):
                self.multiply(scores=True, accumulates=done > 0)  # the first P V overwrites the accumulators
                self.release_queries_if(last - 1 - done == work.first_block)
                weigher.weigh(self.logits(weigher, last - 1 - done))

            accumulates, following = last > work.first_block, position.clone()
            following.advance()
            work = self.next_work(following)
            if work.exists():
                self.start_tile(work, accumulates)
            else:
                self.multiply(scores=False, accumulates=accumulates)
            weigher.store(self.queue.read(position))
            self.queue.release(position)

    def next_work(self, position: pipeline.PipelineState) -> Work:
        """It skips fewer blocks than the rings hold, since it has yet to release the values of the tile before."""
        work = self.queue.wait(position)
        work.narrow_to(self.number * MMA_M, MMA_M, self.products.block_keys, self.keys.ring.num_stages - 1)
        return work

    def start_tile(self, work: Work, accumulates: Boolean | None) -> None:
        """Its first Q K' goes with the last P V of the tile before, unless `accumulates` is None."""
        self.q_ring.consumer_wait(self.q_position)
        if self.products.holds_q:
            self.products.read_q(self.warp)
            self.release_queries()
        self.keys.skip(work.skipped)
        self.multiply(scores=True, accumulates=accumulates)
        self.values.skip(work.skipped)
        if self.bias:
            self.biases.skip(work.skipped)

    def logits(self, weigher: Weigher, block: Int32) -> list:
        if not self.bias:
            return weigher.logits(block)
        logits = weigher.logits(block, self.bias.read(self.biases.wait(), self.first_row))
        self.bias.finish_reading()
        self.biases.release()
        return logits

    def release_queries(self) -> None:
        self.q_ring.consumer_release(self.q_position)
        self.q_position.phase ^= 1

    def release_queries_if(self, has_all_scores: Boolean) -> None:
        if not self.products.holds_q and has_all_scores:
            self.release_queries()

    def multiply(self, scores: bool, accumulates: Boolean | None) -> None:
        """Q K' if `scores`, and P V unless `accumulates` is None."""
        has_values = accumulates is not None
        k_stage = self.keys.wait() if scores else None
        v_stage = self.values.wait() if has_values else None
        if scores:
            self.products.issue_scores(k_stage)
        if has_values:
            self.products.issue_values(v_stage, accumulates)
        if scores:
            warpgroup.wait_group(int(has_values))
            self.keys.release()
        if has_values:
            warpgroup.wait_group(0)
            self.values.release()

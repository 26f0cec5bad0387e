"""A consumer: a warpgroup that computes 64 queries of each tile.

It issues the next block's Q K' together with this block's P V, waits for both, and weighs the new scores. Meanwhile the
tensor cores work for the other consumers. The pipeline runs on from one tile into the next: the first Q K' of a tile
follows the last P V of the one before, and runs while that one's results are written.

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
    """A consumer's side of a ring, of whose stages it reads one in `step`."""

    def __init__(self, ring: pipeline.PipelineAsync, first: Int32 = 0, step: int = 1) -> None:
        self.ring, self.step = ring, step
        self.position = pipeline.PipelineState(ring.num_stages, Int32(0), Int32(first), Int32(0))

    def wait(self) -> Int32:
        """Gives the stage."""
        self.ring.consumer_wait(self.position)
        return self.position.index

    def release(self) -> None:
        self.ring.consumer_release(self.position)
        index = self.position.index + self.step
        wraps = index >= self.ring.num_stages
        self.position.index = index - self.ring.num_stages if wraps else index
        self.position.phase ^= Int32(wraps)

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
        self.queries = Reader(q_ring, self.number, feed.plan.consumers)
        self.keys, self.values = Reader(feed.k_ring), Reader(feed.v_ring)
        self.first_row = self.number * MMA_M + self.warp * WARP_ROWS
        self.bias, self.biases = feed.bias, Reader(feed.bias.ring) if feed.bias else None

    @cute.jit
    def run(self) -> None:
        position, products = rings.consumer_position(SLOTS), self.products
        arch.griddepcontrol_wait()
        work = self.start_tile(position)
        warpgroup.wait_group(0)
        while work.exists():
            weigher, last = Weigher(work, work.tile_start + self.first_row, products), work.end_block - 1
            self.release_keys(is_last=last == work.first_block)
            self.skip_values(work.skipped)
            weigher.weigh_first(self.logits(weigher, last))

            for done in dirk.range(last - work.first_block, unroll=1):
                block, k_stage, v_stage = last - 1 - done, self.keys.wait(), self.values.wait()
                products.issue_scores(self.queries.position.index, k_stage)
                products.issue_values(v_stage, accumulates=done > 0)
                warpgroup.wait_group(1)
                self.release_keys(is_last=block == work.first_block)
                warpgroup.wait_group(0)
                self.values.release()
                weigher.weigh(self.logits(weigher, block))

            products.issue_values(self.values.wait(), accumulates=last > work.first_block)
            following = position.clone()
            following.advance()
            work = self.start_tile(following)
            warpgroup.wait_group(1)
            self.values.release()
            weigher.store(self.queue.read(position))
            self.queue.release(position)
            warpgroup.wait_group(0)

    def start_tile(self, position: pipeline.PipelineState) -> Work:
        """Issues its first Q K'. At the end of the queue that multiplies whatever the stages hold, since a branch
        round a wgmma would make ptxas wait for every one.

        It skips fewer blocks than the rings hold, since it has yet to release the last values of the tile before."""
        work = self.queue.wait(position)
        work.narrow_to(self.number * MMA_M, MMA_M, self.products.block_keys, self.keys.ring.num_stages - 1)
        if work.exists():
            self.queries.wait()
            self.keys.skip(work.skipped)
            self.keys.wait()
        self.products.issue_scores(self.queries.position.index, self.keys.position.index)
        return work

    def release_keys(self, is_last: Boolean) -> None:
        """After the tile's last keys, its queries are free too."""
        self.keys.release()
        if is_last:
            self.queries.release()

    def skip_values(self, blocks: Int32) -> None:
        self.values.skip(blocks)
        if self.bias:
            self.biases.skip(blocks)

    def logits(self, weigher: Weigher, block: Int32) -> list:
        if not self.bias:
            return weigher.logits(block)
        logits = weigher.logits(block, self.bias.read(self.biases.wait(), self.first_row))
        self.bias.finish_reading()
        self.biases.release()
        return logits

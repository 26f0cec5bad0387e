"""Stores that pass each subtile through shared memory, so that D is written in whole lines.

If the plan defers the store, a finished tile waits in registers, and is written during the next tile's first k-tiles.
The tensor cores then stand idle only for the epilogue's arithmetic."""

from __future__ import annotations

import dirk
from dirk import Int32, cute, utils
from dirk.cute import Tensor
from dirk.kernels.common.subtile_buffers import SubtileBuffers, TmaDestination
from dirk.kernels.common.wgmma import MMA_M
from dirk.kernels.gemm.epilogue import other_output_names
from dirk.kernels.gemm.matrices import Matrix, lines_are_rows
from dirk.kernels.gemm.problem import Problem, Range
from dirk.utils import LayoutEnum

from ..batches import batch_for_tma, first_matrices, has_own_maps
from ..plan import Plan
from ..tile import Tile
from . import Store


class BufferedStore(Store):
    """The subtiles use a consumer's two buffers alternately, unless each has its own. A subclass defines `drain`."""

    def __init__(self, problem: Problem, plan: Plan, tile: Tile) -> None:
        super().__init__(problem, plan, tile)
        self.is_row_major = lines_are_rows(problem.d.layout) != problem.transposes
        order = LayoutEnum.ROW_MAJOR if self.is_row_major else LayoutEnum.COL_MAJOR
        self.subtile = (MMA_M, plan.subtile_n)
        count = self.subtiles if plan.buffers_whole_tile else 2
        self.buffers = SubtileBuffers(problem.d.element.dtype, order, self.subtile, count)
        self.shared_bytes = plan.consumers * self.buffers.bytes_per_consumer
        self.buffer_bytes = self.shared_bytes
        if self.source_ring:
            self.shared_bytes += self.source_ring.shared_bytes

    def allocate(self, smem: utils.SmemAllocator) -> None:
        self.store_buffers = smem.allocate(self.buffer_bytes, 1024)
        if self.source_ring:
            self.source_ring.allocate(smem)

    def start(self, mma: cute.TiledMma, consumer: Int32, warp: Int32) -> None:
        self.buffers.start(self.store_buffers, mma, consumer, warp, self.tile.thread)
        if self.source_ring:
            self.source_ring.start(consumer)
        # These describe the share that is being written, which may outlast its turn of the kernel's loop.
        self.first_buffer = 0
        self.corner = (Int32(0), Int32(0))
        self.batch = Range(Int32(0), Int32(0), Int32(0)) if self.problem.has_ranges else Int32(0)
        self.next_deferred = Int32(self.subtiles)  # none is waiting
        self.deferred = []
        if self.plan.defers_store:
            self.deferred = [self.buffers.make_fragment() for _ in range(self.subtiles)]
        for fragment in self.deferred:
            fragment.fill(0)

    def start_share(self, d: Matrix, corner: tuple, batch: Int32) -> None:
        self._write_all_deferred()  # a short main loop may have left some
        self.corner = corner
        self.batch = batch if self.problem.has_ranges else Int32(batch)
        self.first_buffer ^= self.subtiles * self.outputs % 2  # the buffers go on alternating from one tile to the next
        if self.plan.defers_store:
            self.next_deferred = Int32(0)

    def write_subtile(self, number: int, values: cute.TensorSSA, partition: object) -> None:
        if self.plan.defers_store:
            self.deferred[number].store(values)
        else:
            fragment = self.buffers.make_fragment()
            fragment.store(values)
            self.buffers.fill(self._buffer_of(number), fragment)
            self._drain_subtile(number)

    def write_deferred(self) -> None:
        if self.plan.defers_store and self.next_deferred < self.subtiles:
            for number, fragment in enumerate(self.deferred):  # registers cannot be indexed at run time
                if self.next_deferred == number:
                    self.buffers.fill(self._buffer_of(number), fragment)
            self._drain_subtile(self.next_deferred)
            self.next_deferred += 1

    def finish(self) -> None:
        self._write_all_deferred()

    def drain(self, buffer: Tensor, where: tuple, output: int) -> None:
        """Writes a buffer, of which this thread has just filled its part, to an output's subtile at `where`. When it
        returns, the other buffer must be free to fill."""
        raise NotImplementedError

    def _buffer_of(self, number: Int32) -> Int32:
        return number if self.plan.buffers_whole_tile else self.first_buffer ^ (number & 1)

    def _drain_subtile(self, number: Int32) -> None:
        down, across = cute.idx2crd(number // self.outputs, (self.tile.share_mma_rows, self.subtiles_across))
        buffer = self.buffers.buffer(self._buffer_of(number))
        self.drain(
            buffer, (self.corner[0] + down, self.corner[1] + across), number % self.outputs if self.outputs > 1 else 0
        )

    def _write_all_deferred(self) -> None:
        if self.plan.defers_store:
            for _ in dirk.range(self.next_deferred, self.subtiles, unroll=1):
                self.write_deferred()


class TmaStore(BufferedStore):
    """The usual store, for a D that is aligned to 16 bytes. It also takes other outputs that are like D."""

    def __init__(self, problem: Problem, plan: Plan, tile: Tile) -> None:
        super().__init__(problem, plan, tile)
        others = {name: problem.operands[name.removesuffix("_ups")] for name in other_output_names(plan.form)}
        if has_own_maps(plan.form) or any([operand.form != problem.d.form for operand in others.values()]):
            others = {}
        self.outputs = 1 + len(others)
        assert self.outputs == 1 or not plan.defers_store, "only D can be kept back"
        first = first_matrices(problem)
        self.destinations = [
            TmaDestination(self.buffers, batch_for_tma(problem, operand, first[name], (name, 0)))
            for name, operand in {"d": problem.d, **others}.items()
        ]

    def start_share(self, d: Matrix, corner: tuple, batch: Int32) -> None:
        super().start_share(d, corner, batch)
        if self.plan.buffers_whole_tile:  # TMA has had a whole main loop in which to read the previous tile
            self.destinations[0].wait_until_read()
            self.buffers.sync()
        if has_own_maps(self.plan.form) and self.buffers.is_first_warp:
            self.destinations[0].batch.acquire(self.problem.index_of(batch))

    def drain(self, buffer: Tensor, where: tuple, output: int) -> None:
        self.destinations[output].sync(frees_others=not self.plan.buffers_whole_tile)
        if self.buffers.is_first_warp:
            self.destinations[output].issue(buffer, where, self.problem.index_of(self.batch))

    def finish(self) -> None:
        super().finish()
        self.destinations[0].wait_until_read()

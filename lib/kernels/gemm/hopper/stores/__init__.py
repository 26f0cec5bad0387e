"""A store takes a consumer's finished accumulators through the epilogue, and writes the results to D."""

from __future__ import annotations

from dirk import Int32, cute, utils
from dirk.cute import Tensor
from dirk.kernels.common.wgmma import load_widened
from dirk.kernels.gemm import hopper
from dirk.kernels.gemm.matrices import Matrix
from dirk.kernels.gemm.problem import Problem, Product

from ..plan import Plan
from ..schedulers import Work
from ..tile import Tile

__deferred__ = {"buffered": "", "sources": "", "threads": ""}


class Store:
    """The interface. The host makes the store, and reads `shared_bytes`. The kernel calls the other methods in the
    order in which they are listed.

    A subclass defines `start_share` and `write_subtile`. This class itself serves a plan whose reduction writes every
    tile, so that `write_tile` is never called."""

    shared_bytes = 0
    outputs = (
        1  # that it writes: D alone, or also all the epilogue's others, which otherwise go straight from registers
    )

    def __init__(self, problem: Problem, plan: Plan, tile: Tile) -> None:
        assert tile.d_columns % plan.subtile_n == 0, f"subtiles of {plan.subtile_n} cannot cover {tile.d_columns}"
        self.problem = problem
        self.plan = plan
        self.tile = tile
        self.subtiles_across = tile.d_columns // plan.subtile_n
        self.subtiles = tile.share_mma_rows * self.subtiles_across  # in a consumer's share of a tile
        # The subtiles go down first. Those in one column share addresses, which would otherwise stay in registers.
        self.subtile_order = [
            (row, column) for column in range(self.subtiles_across) for row in range(tile.share_mma_rows)
        ]
        self.source_ring = hopper.stores.sources.SourceRing(problem, plan, tile) if plan.source_stages else None
        self.staged = self.source_ring.name if self.source_ring else None  # the matrix that the threads need not load

    def allocate(self, smem: utils.SmemAllocator) -> None:
        """By every thread of the block."""

    def start(self, mma: cute.TiledMma, consumer: Int32, warp: Int32) -> None:
        """By each consumer, before its first tile."""

    def write_deferred(self) -> None:
        """In each k-tile of the main loop. A store that has kept a tile back writes a little of it now."""

    def write_tile(self, accumulators: Tensor, product: Product, work: Work, share: Int32) -> None:
        """For each tile whose accumulators are complete. They may be overwritten as soon as it returns."""
        tile = self.tile
        epilogue = product.epilogue
        across = self.subtiles_across
        first_mma_row = tile.first_mma_row(work, share)
        subtiles = self.subtile_order
        partitions = [
            tile.subtile_partition(first_mma_row + mma_row, work.column, column, across) for mma_row, column in subtiles
        ]
        next_sources = epilogue.fetch(partitions[0], self.staged)
        self.start_share(product.d, (first_mma_row, work.column * across), work.batch)
        for i, (mma_row, column) in enumerate(subtiles):
            # If there are registers for it, the next subtile's C and biases are on their way while this one is done.
            sources = next_sources
            loads_ahead = self.plan.loads_subtile_ahead and i + 1 < len(subtiles)
            next_sources = epilogue.fetch(partitions[i + 1], self.staged) if loads_ahead else None
            if self.source_ring:
                sources = sources or epilogue.fetch(partitions[i], self.staged)
                sources = epilogue.supply(sources, self.staged, self.source_ring.take())
            halves = tile.subtile_values(accumulators[None, mma_row, 0], column, across)
            values = [load_widened(half) for half in halves]
            results, others = epilogue.compute(values[:1], partitions[i], values[1:], sources)
            if self.outputs == 1:
                epilogue.write_others(others, partitions[i])
            for output, result in enumerate([results[0], *others][: self.outputs]):
                self.write_subtile(i * self.outputs + output, result, partitions[i])

    def finish(self) -> None:
        """By each consumer, after its last tile. When it returns, the block may exit."""

    # What write_tile calls.

    def start_share(self, d: Matrix, corner: tuple, batch: Int32) -> None:
        """Before a share's first subtile. `corner` is where that lies in D, counted in subtiles."""
        raise NotImplementedError

    def write_subtile(self, number: int, values: cute.TensorSSA, partition: object) -> None:
        """`values` are the thread's results, in D's type. `partition` takes D to the elements where they belong.
        With several outputs, `number` counts through those of each subtile in turn."""
        raise NotImplementedError

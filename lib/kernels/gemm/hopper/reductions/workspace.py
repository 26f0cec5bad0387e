"""Split-K and stream-K through the workspace.

Each block writes its partial accumulators to a slot of the workspace, in the order in which its threads hold them. A
second kernel adds up the slots of each tile, applies the epilogue, and writes D."""

from __future__ import annotations

import _core
import dirk
from dirk import Int32, Int64, Uint64, cute
from dirk.cute import Tensor, arch
from dirk.kernels.common.calls import argument
from dirk.kernels.common.memory import CACHE_LINE, pointer
from dirk.kernels.common.warpgroups import WARPGROUP_THREADS, WARPGROUP_WARPS
from dirk.kernels.common.wgmma import load_widened, values_per_thread
from dirk.kernels.gemm.problem import Product

from ..schedulers import Work, quotient
from . import SUBTILE_VALUES, VECTOR, Reduction, count_subtiles

PARTIALS_IN_FLIGHT = 4  # that a thread of the second kernel loads together
MOST_REDUCING_WARPS = 16  # the launch fails if C asks for more
LANES_PER_LINE = CACHE_LINE // (VECTOR * 4)  # whose vectors fill one cache line


class SplitKReduction(Reduction):
    """Every tile goes through the workspace. It needs a scheduler from split_k.py, which numbers the slots.

    In the second kernel, what one warp of a consumer held of one subtile is added up by a team of `reducing_warps`
    warps. They share out the partial results, so that many of those do not make a long chain of waits for memory."""

    def set_up(self) -> None:
        self.workspace = pointer(self.dtype, argument(Int64, "partials", 16))
        self.reducing_warps = argument(Int32, "reducing_warps")
        self.subtiles_across = count_subtiles(self.tile)
        slot_bytes = self.tile.mma_rows * values_per_thread(self.tile.n) * WARPGROUP_THREADS * self.dtype.bytes
        needed = Int64(self.scheduler.count_partials()) * cute.size(self.plan.cluster) * slot_bytes
        assert needed == argument(Int64, "partials_bytes"), "the plan's workspace is not that of its tiles"

    def values_in_slot(self, slot: Int32, mma_row: Int32, thread: Int32) -> Tensor:
        """Where a consumer's thread keeps its values of one MMA row. Neighbouring threads' vectors are contiguous."""
        values = values_per_thread(self.tile.n)
        first = (slot * self.tile.mma_rows + mma_row) * (values * WARPGROUP_THREADS) + thread * VECTOR
        layout = cute.make_layout(((VECTOR, values // VECTOR),), ((1, VECTOR * WARPGROUP_THREADS),))
        return cute.make_tensor(self.workspace + first, layout)

    def finish_tile(self, accumulators: Tensor, product: Product, work: Work, share: Int32) -> None:
        first_mma_row = share * self.tile.share_mma_rows
        for mma_row in range(self.tile.share_mma_rows):
            destination = self.values_in_slot(work.slot, first_mma_row + mma_row, self.tile.thread())
            destination.store(load_widened(accumulators[None, mma_row, 0]))

    def launch_after(self, stream: Uint64) -> None:
        warps = max(self.reducing_warps, WARPGROUP_WARPS)  # small teams share a block
        block = (arch.WARP_SIZE, self.reducing_warps, quotient(warps, self.reducing_warps))
        blocks_per_subtile = quotient(WARPGROUP_WARPS * self.reducing_warps, warps)
        grid = (
            self.subtiles_across * blocks_per_subtile,
            self.tile.mma_rows * cute.size(self.plan.cluster),
            self.scheduler.tiles - self.scheduler.whole_tiles,
        )
        bytes_per_warp = arch.WARP_SIZE * SUBTILE_VALUES * self.tile.halves * self.dtype.bytes
        smem = warps * bytes_per_warp if self.reducing_warps > 1 else 0
        # Without both launch bounds, ptxas saves registers by waiting for each load before it starts the next.
        most_threads = arch.WARP_SIZE * MOST_REDUCING_WARPS
        self.sum_partials().launch(
            grid, block, smem=smem, stream=stream, min_blocks_per_mp=1, max_number_threads=most_threads, use_pdl=True
        )

    @cute.kernel
    def sum_partials(self) -> None:
        arch.griddepcontrol_launch_dependents()
        tile = self.tile
        cluster_size = cute.size(self.plan.cluster)

        # Find the accumulators that this team adds up: those of one `warp` of a consumer in the GEMM's `block`.
        x, y, split_tile = arch.block_idx()
        lane, member, team = arch.thread_idx()
        warp, subtile = cute.idx2crd(x * arch.block_dim()[2] + team, (WARPGROUP_WARPS, self.subtiles_across))
        mma_row, block = cute.idx2crd(y, (tile.mma_rows, cluster_size))
        number = self.scheduler.whole_tiles + split_tile
        row, column, batch = self.scheduler.tile_at(number, cute.idx2crd(block, self.plan.cluster))
        first_partial, partials = self.scheduler.partials_of(split_tile)

        def partition_for(lane: Int32) -> object:
            d_mma_row = row * tile.mma_rows + mma_row
            return tile.subtile_partition(
                d_mma_row, column, subtile, self.subtiles_across, warp * arch.WARP_SIZE + lane
            )

        def halves_of(partial: Int32, lane: Int32) -> list:
            """Beyond the last partial result it gives the last again, so that the loads need no predicate."""
            slot = (first_partial + min(partial, partials - 1)) * cluster_size + block
            values = self.values_in_slot(slot, mma_row, warp * arch.WARP_SIZE + lane)
            return tile.subtile_values(values, subtile, self.subtiles_across)

        partition = partition_for(lane)
        first_lanes_partition = partition_for(0)

        # All that overlapped the GEMM, whose results are needed from here on.
        arch.griddepcontrol_wait()
        product = self.problem.at(batch)
        warps_corner = first_lanes_partition(cute.make_identity_tensor(product.d.shape))[0]
        is_inside = cute.elem_less(warps_corner, product.d.shape)
        sources = product.epilogue.fetch(partition)

        # Each member of the team adds up its own partial results, a few at a time.
        reduced = [cute.full(SUBTILE_VALUES, 0, self.dtype)] * tile.halves
        own_first = member * PARTIALS_IN_FLIGHT
        end = partials if is_inside else 0
        for first in dirk.range(own_first, end, self.reducing_warps * PARTIALS_IN_FLIGHT, unroll=1):
            loaded = [
                [half.load().reshape(SUBTILE_VALUES) for half in halves_of(first + i, lane)]
                for i in range(PARTIALS_IN_FLIGHT)
            ]
            for i, halves in enumerate(loaded):
                reduced = [cute.where(first + i < partials, old + new, old) for old, new in zip(reduced, halves)]

            # The warp has read 32 cache lines of each half, which nothing will read again. Each lane discards one.
            arch.sync_warp()
            lines = (arch.WARP_SIZE // LANES_PER_LINE, SUBTILE_VALUES // VECTOR, PARTIALS_IN_FLIGHT)
            line, vector, i = cute.idx2crd(lane, lines)
            if first + i < partials:
                for half in halves_of(first + i, line * LANES_PER_LINE):
                    _discard(half.iterator + vector * VECTOR * WARPGROUP_THREADS)

        if self.reducing_warps > 1:
            reduced = self.add_across_team(reduced, lane, member, team)
        if is_inside & (member == 0):
            product.d.write(partition, product.epilogue(reduced[:1], partition, reduced[1:], sources))

    def add_across_team(self, reduced: list, lane: Int32, member: Int32, team: Int32) -> list:
        """Adds up the members' results through shared memory. Only the team's first member gets the answer."""
        first_warp = team * self.reducing_warps
        halves = self.tile.halves
        per_half = arch.WARP_SIZE * SUBTILE_VALUES
        value_shape = (VECTOR, SUBTILE_VALUES // VECTOR)
        strides = ((1, VECTOR * arch.WARP_SIZE), per_half, per_half * halves)
        layout = cute.make_layout((value_shape, halves, MOST_REDUCING_WARPS), strides)
        buffer = cute.make_tensor(arch.get_dyn_smem(self.dtype, 16) + lane * VECTOR, layout)  # (value, half, warp)
        for half, values in enumerate(reduced):
            buffer[None, half, first_warp + member].store(values.reshape((value_shape,)))
        arch.sync_threads()
        second_warp = first_warp + 1
        end = first_warp + self.reducing_warps if member == 0 else 0
        for warp in dirk.range(second_warp, end, unroll=4):
            reduced = [
                old + buffer[None, half, warp].load().reshape(SUBTILE_VALUES) for half, old in enumerate(reduced)
            ]
        return reduced


class StreamKReduction(SplitKReduction):
    """Only the tiles of the last wave go through the workspace. The others go to the store."""

    def finish_tile(self, accumulators: Tensor, product: Product, work: Work, share: Int32) -> None:
        if work.is_partial:
            super().finish_tile(accumulators, product, work, share)
        else:
            self.store.write_tile(accumulators, product, work, share)


def _discard(line: cute.Pointer) -> None:
    """Drops a cache line from L2, which would otherwise write it to memory when the next operands push it out."""
    _core.asm("discard.global.L2 [$0], 128;", line.address, arch="sm_80", ptx=74)

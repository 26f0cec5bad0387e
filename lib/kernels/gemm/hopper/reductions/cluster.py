"""Split-K within a cluster, through distributed shared memory. It needs no workspace and no second kernel.

The blocks along the cluster's third mode each compute one split of the same tile. A consumer's accumulators are cut
into subtiles, which are dealt to those blocks in rounds. Every thread sends its values of a subtile to the block that
owns it. There, the thread with the same number adds them up in the order of k, applies the epilogue, and writes D."""

from __future__ import annotations

import _core
import dirk
from dirk import Int32, Int64, cute, utils
from dirk.cute import Tensor, arch
from dirk.cute.arch.barriers import in_block, mbarrier_wait_cluster
from dirk.kernels.common.warpgroups import WARPGROUP_THREADS, thread_in_warpgroup
from dirk.kernels.common.wgmma import load_widened, values_per_thread
from dirk.kernels.gemm.problem import Product

from ..schedulers import Work
from . import SUBTILE_N, VECTOR, Reduction, count_subtiles

SUBTILES_IN_FLIGHT = 4  # whose epilogues wait for their loads together


class ClusterReduction(Reduction):
    """In every block, each consumer has an inbox, and an mbarrier that counts the bytes that arrive in it. Both are
    used once, since a cluster computes only one tile."""

    def set_up(self) -> None:
        assert not self.plan.ping_pong, "a cluster that splits k has one tile, so its consumers cannot alternate"
        self.splits = self.plan.cluster[2]
        self.subtiles_across = count_subtiles(self.tile) if self.tile.d_columns >= SUBTILE_N else 1
        self.values = values_per_thread(self.tile.d_columns // self.subtiles_across)  # of a subtile
        self.subtiles = self.subtiles_across * self.tile.share_mma_rows  # of one consumer
        self.rounds = cute.ceil_div(self.subtiles, self.splits)
        self.subtile_size = self.tile.halves * self.values * WARPGROUP_THREADS  # in accumulators
        self.inbox_size = self.rounds * self.splits * self.subtile_size
        self.shared_bytes = self.plan.consumers * (self.inbox_size * self.dtype.bytes + Int64.bytes)

    def allocate(self, smem: utils.SmemAllocator) -> None:
        consumers = self.plan.consumers
        self.inboxes = smem.allocate_array(self.dtype, consumers * self.inbox_size, 16)
        self.barriers = smem.allocate_array(Int64, consumers)
        if arch.thread_idx() == (0, 0, 0):
            for share in range(consumers):
                arch.mbarrier_init(self.barriers + share, 1)

    def finish_tile(self, accumulators: Tensor, product: Product, work: Work, share: Int32) -> None:
        split = arch.block_idx()[2]
        inbox = self._inbox(share)
        barrier = self.barriers + share
        self._send(accumulators, inbox[None, None, split, None], barrier, split)

        # This block gets each subtile that it owns from every other block.
        owned = cute.ceil_div(self.subtiles - split, self.splits)
        if thread_in_warpgroup() == 0:
            bytes_per_round = (self.splits - 1) * self.subtile_size * self.dtype.bytes
            arch.mbarrier_arrive_and_expect_tx(barrier, owned * bytes_per_round)

        together = min(SUBTILES_IN_FLIGHT // self.tile.halves, self.rounds)
        for first in dirk.range(0, owned, together, unroll=1):
            # The epilogue's loads start before the wait, so that they overlap it.
            rounds = [min(first + i, owned - 1) for i in range(together)]
            partitions = [self._partition(work, share, number * self.splits + split) for number in rounds]
            sources = [product.epilogue.fetch(partition) for partition in partitions]
            mbarrier_wait_cluster(barrier, 0)
            for i, number in enumerate(rounds):
                if first + i < owned:
                    reduced = [self._add_up(inbox[None, half, None, number]) for half in range(self.tile.halves)]
                    results = product.epilogue(reduced[:1], partitions[i], reduced[1:], sources[i])
                    product.d.write(partitions[i], results)

    def _inbox(self, share: Int32) -> Tensor:
        """This thread's part of its consumer's inbox, as (value, half, sender, round)."""
        shape = ((VECTOR, self.values // VECTOR), self.tile.halves, self.splits, self.rounds)
        value_strides = (1, VECTOR * WARPGROUP_THREADS)
        per_half = self.values * WARPGROUP_THREADS
        strides = (value_strides, per_half, self.subtile_size, self.subtile_size * self.splits)
        first = share * self.inbox_size + thread_in_warpgroup() * VECTOR
        return cute.make_tensor(self.inboxes + first, cute.make_layout(shape, strides))

    def _send(self, accumulators: Tensor, destinations: Tensor, barrier: cute.Pointer, split: Int32) -> None:
        """`destinations` is (value, half, round): where this thread's values go, in the inbox of any block."""
        blocks_per_split = cute.size(self.plan.cluster[:2])
        for subtile in range(self.subtiles):
            column, mma_row = cute.idx2crd(subtile, (self.subtiles_across, self.tile.share_mma_rows))
            round_number, owner = divmod(subtile, self.splits)
            halves = self.tile.subtile_values(accumulators[None, mma_row, 0], column, self.subtiles_across)
            for half, registers in enumerate(halves):
                values = load_widened(registers)
                destination = destinations[None, half, round_number]
                if owner == split:
                    destination.store(values.reshape(destination.shape))
                else:
                    rank = arch.block_idx_in_cluster() % blocks_per_split + owner * blocks_per_split
                    _store_remotely(destination, values.values, barrier, rank)

    def _partition(self, work: Work, share: Int32, subtile: Int32) -> object:
        column, mma_row = cute.idx2crd(subtile, (self.subtiles_across, self.tile.share_mma_rows))
        d_mma_row = self.tile.first_mma_row(work, share) + mma_row
        return self.tile.subtile_partition(d_mma_row, work.column, column, self.subtiles_across)

    def _add_up(self, received: Tensor) -> cute.TensorSSA:
        """`received` is (value, sender)."""
        first, *rest = [received[None, sender].load().reshape(self.values) for sender in range(self.splits)]
        return sum(rest, first)


def _store_remotely(destination: Tensor, values: tuple, barrier: cute.Pointer, rank: Int32) -> None:
    """Stores to the same addresses in the cluster's block `rank`, whose mbarrier counts the bytes. That count is a
    release at the cluster's scope, so a wait that acquires at that scope needs no fence."""
    dtype = destination.dtype
    base, offset = _core.split_offset(destination.iterator.address)
    text = f"st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.{dtype.ptx} [$0], {{$1}}, [$2];"
    for first in range(0, len(values), VECTOR):
        address = in_block(base, rank) + offset + destination.layout(first) * dtype.bytes
        _core.asm(text, address, values[first : first + VECTOR], in_block(barrier.address, rank), arch="sm_90", ptx=81)

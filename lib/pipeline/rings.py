"""Pipelines. A stage has two mbarriers: `full` ends a phase when it is written, and `empty` when it has been read."""

from __future__ import annotations

from dirk import Boolean, Int32, cute, pipeline
from dirk.cute import arch

from .barriers import pipeline_init_arrive, pipeline_init_wait
from .state import CooperativeGroup, PipelineState, PipelineUserType, make_pipeline_state


def _wait(barriers: cute.Pointer, state: PipelineState, passed: Boolean | None) -> None:
    if passed is None or not passed:
        arch.mbarrier_wait(barriers + state.index, state.phase)


def initialise(barriers: cute.Pointer, arrivals: list) -> None:
    if arch.thread_idx() == (0, 0, 0):
        for i, count in enumerate(arrivals):
            arch.mbarrier_init(barriers + i, count)


class PipelineAsync:
    """Every thread of both groups arrives for itself."""

    def __init__(
        self, storage: cute.Pointer, num_stages: int, producers: CooperativeGroup, consumers: CooperativeGroup
    ) -> None:
        storage = cute.Pointer(cute.Int64, arch.barriers.mbarrier_address(storage), "smem")
        self.num_stages, self.full, self.empty = num_stages, storage, storage + num_stages
        initialise(storage, [producers.size] * num_stages + [consumers.size] * num_stages)

    tx_count = 0
    producer_mask = consumer_mask = None
    sync_object_full = property(lambda self: pipeline.MbarrierArray.over(self.full, self.num_stages, self.tx_count))
    sync_object_empty = property(lambda self: pipeline.MbarrierArray.over(self.empty, self.num_stages, 0))

    def _synchronised(self, defer_sync: bool, cluster: object = None) -> PipelineAsync:
        if not defer_sync:
            pipeline_init_arrive(cluster, is_relaxed=True)
            pipeline_init_wait(cluster)
        return self

    @classmethod
    def create(
        cls,
        num_stages: int,
        producer_group: CooperativeGroup,
        consumer_group: CooperativeGroup,
        barrier_storage: cute.Pointer,
        defer_sync: bool = False,
    ) -> PipelineAsync:
        """barrier_storage holds 2 * num_stages Int64. The whole block calls this."""
        return cls(barrier_storage, num_stages, producer_group, consumer_group)._synchronised(defer_sync)

    def make_producer(self) -> pipeline.PipelineProducer:
        return pipeline.PipelineProducer(self, make_pipeline_state(PipelineUserType.Producer, self.num_stages))

    def make_consumer(self) -> pipeline.PipelineConsumer:
        return pipeline.PipelineConsumer(self, make_pipeline_state(PipelineUserType.Consumer, self.num_stages))

    def make_participants(self) -> tuple:
        return self.make_producer(), self.make_consumer()

    def producer_try_acquire(self, state: PipelineState) -> Boolean:
        return arch.mbarrier_try_wait(self.empty + state.index, state.phase)

    def producer_acquire(self, state: PipelineState, try_acquire_token: Boolean | None = None) -> None:
        _wait(self.empty, state, try_acquire_token)

    def producer_get_barrier(self, state: PipelineState) -> cute.Pointer:
        return self.full + state.index

    def producer_commit(self, state: PipelineState) -> None:
        arch.mbarrier_arrive(self.full + state.index)

    def producer_tail(self, state: PipelineState) -> None:
        """Waits for every stage to be released: a block must not exit while a peer can still arrive on its barriers."""
        for _ in range(self.num_stages):
            _wait(self.empty, state, None)
            state.advance()

    def consumer_try_wait(self, state: PipelineState) -> Boolean:
        return arch.mbarrier_try_wait(self.full + state.index, state.phase)

    def consumer_wait(self, state: PipelineState, try_wait_token: Boolean | None = None) -> None:
        _wait(self.full, state, try_wait_token)

    def consumer_release(self, state: PipelineState) -> None:
        arch.mbarrier_arrive(self.empty + state.index)


class PipelineCpAsync(PipelineAsync):
    """A producer's arrival comes when its cp.async copies have landed."""

    def producer_commit(self, state: PipelineState) -> None:
        arch.cp_async_mbarrier_arrive_noinc(self.full + state.index)


class PipelineOrder:
    """`length` groups take turns at each of `depth` sections of code, starting with group 0."""

    def __init__(self, barriers: cute.Pointer, depth: int, length: int, group_id: int) -> None:
        self.barriers, self.length, self.group_id = barriers, length, group_id
        self.state = PipelineState(depth, Int32(0), Int32(0), Int32(group_id == 0))

    @staticmethod
    def create(
        barrier_storage: cute.Pointer,
        depth: int,
        length: int,
        group_id: int,
        producer_group: CooperativeGroup,
        defer_sync: bool = False,
    ) -> PipelineOrder:
        initialise(barrier_storage, [producer_group.size] * (depth * length))
        if not defer_sync:
            pipeline_init_wait()
        return PipelineOrder(barrier_storage, depth, length, group_id)

    def wait(self) -> None:
        arch.mbarrier_wait(self.barriers + self.state.index * self.length + self.group_id, self.state.phase)

    def arrive(self) -> None:
        arch.mbarrier_arrive(self.barriers + self.state.index * self.length + (self.group_id + 1) % self.length)
        self.state.advance()


class PipelineTmaAsync(PipelineAsync):
    """One warp produces by TMA. Each warp that calls consumer_release arrives once in every block that shares a row or
    column of the cluster with it, since their multicasts write this block's stage too."""

    @staticmethod
    def create(
        num_stages: int,
        producer_group: CooperativeGroup,
        consumer_group: CooperativeGroup,
        tx_count: int,
        barrier_storage: cute.Pointer,
        cta_layout_vmnk: cute.Layout | None = None,
        tidx: int | None = None,
        mcast_mode_mn: tuple = (1, 1),
        defer_sync: bool = False,
    ) -> PipelineTmaAsync:
        """tx_count is the bytes that one stage receives."""
        self = PipelineTmaAsync(barrier_storage, num_stages, producer_group, consumer_group)
        lane = arch.lane_idx() if tidx is None else tidx % arch.WARP_SIZE
        self.tx_count, self.peer, self.signals = tx_count, None, lane == 0
        if cta_layout_vmnk is not None and cute.size(cta_layout_vmnk.shape[:3]) > 1:
            _, row, column, layer = cta_layout_vmnk.get_flat_coord(arch.block_idx_in_cluster())
            _, peer_row, peer_column, peer_layer = cta_layout_vmnk.get_flat_coord(lane)
            same_row, same_column = peer_row == row, peer_column == column
            shares = (
                (same_row & bool(mcast_mode_mn[0])) | (same_column & bool(mcast_mode_mn[1])) | (same_row & same_column)
            )
            self.peer, self.signals = lane, shares & (peer_layer == layer) & (lane < cute.size(cta_layout_vmnk))
        return self._synchronised(defer_sync, cta_layout_vmnk)

    def producer_acquire(self, state: PipelineState, try_acquire_token: Boolean | None = None) -> None:
        super().producer_acquire(state, try_acquire_token)
        with arch.elect_one():
            arch.mbarrier_arrive_and_expect_tx(self.full + state.index, self.tx_count)

    def producer_commit(self, state: PipelineState) -> None:
        """The bytes themselves end the phase."""

    def consumer_release(self, state: PipelineState) -> None:
        if self.signals:
            arch.mbarrier_arrive(self.empty + state.index, self.peer)


class PipelineTmaStore:
    """Buffers that TMA stores drain. Only the warp that issues the stores can wait for them."""

    def __init__(self, num_stages: int) -> None:
        self.num_stages = num_stages

    @staticmethod
    def create(num_stages: int, producer_group: CooperativeGroup | None = None) -> PipelineTmaStore:
        return PipelineTmaStore(num_stages)

    def producer_acquire(self) -> None:
        arch.cp_async_bulk_wait_group(self.num_stages - 1, read=True)

    def producer_commit(self) -> None:
        arch.cp_async_bulk_commit_group()

    def producer_tail(self) -> None:
        arch.cp_async_bulk_wait_group(0, read=True)

"""Pipelines. A stage has two mbarriers: `full` ends a phase when it is written, and `empty` when it has been read."""

from __future__ import annotations

from dataclasses import dataclass

import _core
from dirk import Boolean, Int32, cute, pipeline
from dirk.cute import arch

from .barriers import pipeline_init_wait, publish_barriers
from .mbarrier_array import MbarrierArray, PipelineOp, alloc_reserved_mbarrier
from .state import Agent, CooperativeGroup, PipelineState, PipelineUserType, make_pipeline_state


def _wait(barriers: MbarrierArray, state: PipelineState, passed: Boolean | None) -> None:
    if passed is None or not passed:
        barriers.wait(state.index, state.phase)


def _make_barriers(
    storage: cute.Pointer | None, stages: int, producer: tuple, consumer: tuple, tx_count: int = 0
) -> tuple:
    """The full ones and the empty ones. Each side is a PipelineOp and a group."""
    if storage is not None:  # which may be a struct's field for the full ones, with the empty ones in the next
        storage = storage.at(_core.cover_fields(arch.barriers.mbarrier_address(storage), 2 * stages * 8, stages * 8))
    full = MbarrierArray(alloc_reserved_mbarrier(stages) if storage is None else storage, stages, producer, tx_count)
    return full, MbarrierArray(full.get_barrier(stages), stages, consumer)


def _publish_barriers(defer_sync: bool, cluster: object = None) -> None:
    """Lets the cluster use the new mbarriers, unless the caller will see to that."""
    if not defer_sync:
        publish_barriers(cluster)


@dataclass(frozen=True)
class PipelineAsync:
    """A ring of stages, in which every thread of both groups arrives for itself."""

    sync_object_full: MbarrierArray
    sync_object_empty: MbarrierArray
    num_stages: int
    producer_mask: Int32 | None  # the rank of the block in which a producer arrives, or None for its own
    consumer_mask: Int32 | None  # and the same for a consumer

    _make_sync_object = MbarrierArray
    _producer_op = PipelineOp.AsyncThread

    @classmethod
    def create(
        cls,
        num_stages: int,
        producer_group: CooperativeGroup,
        consumer_group: CooperativeGroup,
        barrier_storage: cute.Pointer | None = None,
        defer_sync: bool = False,
        producer_mask: Int32 | None = None,
        consumer_mask: Int32 | None = None,
        name: str = "",
    ) -> PipelineAsync:
        """Sets up the pipeline, when the whole block calls it. barrier_storage holds 2 * num_stages Int64, and is
        allocated if it is None."""
        sides = (cls._producer_op, producer_group), (PipelineOp.AsyncThread, consumer_group)
        barriers = _make_barriers(barrier_storage, num_stages, *sides)
        _publish_barriers(defer_sync)
        return cls(*barriers, num_stages, producer_mask, consumer_mask)

    def make_producer(self) -> pipeline.PipelineProducer:
        """The producer's side, at the first stage."""
        return pipeline.PipelineProducer(self, make_pipeline_state(PipelineUserType.Producer, self.num_stages))

    def make_consumer(self) -> pipeline.PipelineConsumer:
        """The consumer's side, at the first stage."""
        return pipeline.PipelineConsumer(self, make_pipeline_state(PipelineUserType.Consumer, self.num_stages))

    def make_participants(self) -> tuple:
        """The producer's side and the consumer's."""
        return self.make_producer(), self.make_consumer()

    def producer_try_acquire(self, state: PipelineState) -> Boolean:
        """Whether the stage is free already, as a token for producer_acquire."""
        return self.sync_object_empty.try_wait(state.index, state.phase)

    def producer_acquire(self, state: PipelineState, try_acquire_token: Boolean | None = None) -> None:
        """Waits until the consumers have released the stage. A true token skips the wait."""
        _wait(self.sync_object_empty, state, try_acquire_token)

    def producer_get_barrier(self, state: PipelineState) -> cute.Pointer:
        """The mbarrier that says that the stage is full, which a TMA load takes."""
        return self.sync_object_full.get_barrier(state.index)

    def producer_commit(self, state: PipelineState) -> None:
        """Tells the consumers that the stage is written."""
        self.sync_object_full.arrive(state.index, self.producer_mask)

    def producer_tail(self, state: PipelineState) -> None:
        """Waits for every stage to be released: a block must not exit while a peer can still arrive on its barriers."""
        for _ in range(self.num_stages):
            _wait(self.sync_object_empty, state, None)
            state.advance()

    def consumer_try_wait(self, state: PipelineState) -> Boolean:
        """Whether the stage is written already, as a token for consumer_wait."""
        return self.sync_object_full.try_wait(state.index, state.phase)

    def consumer_wait(self, state: PipelineState, try_wait_token: Boolean | None = None) -> None:
        """Waits until the stage is written. A true token skips the wait."""
        _wait(self.sync_object_full, state, try_wait_token)

    def consumer_get_barrier(self, state: PipelineState) -> cute.Pointer:
        """The mbarrier that says that the stage is free."""
        return self.sync_object_empty.get_barrier(state.index)

    def consumer_release(self, state: PipelineState) -> None:
        """Gives the stage back to the producer."""
        self.sync_object_empty.arrive(state.index, self.consumer_mask)


class PipelineCpAsync(PipelineAsync):
    """A pipeline in which a producer's arrival comes when its cp.async copies have landed."""

    _producer_op = PipelineOp.AsyncLoad


@dataclass(frozen=True)
class PipelineOrder:
    """`length` groups take turns at each of `depth` sections of code, starting with group 0."""

    sync_object_full: MbarrierArray
    depth: int
    length: int
    group_id: int
    state: PipelineState

    @staticmethod
    def create(
        barrier_storage: cute.Pointer,
        depth: int,
        length: int,
        group_id: int,
        producer_group: CooperativeGroup,
        defer_sync: bool = False,
    ) -> PipelineOrder:
        """Sets up the barriers, when the whole block calls it. barrier_storage holds depth * length Int64."""
        storage = barrier_storage.at(
            _core.cover_fields(arch.barriers.mbarrier_address(barrier_storage), depth * length * 8)
        )
        barriers = MbarrierArray(storage, depth * length, (PipelineOp.AsyncThread, producer_group))
        if not defer_sync:
            pipeline_init_wait()
        state = PipelineState(depth, Int32(0), Int32(0), Int32(group_id == 0))
        return PipelineOrder(barriers, depth, length, group_id, state)

    def wait(self, state: PipelineState | None = None) -> None:
        """Waits for this group's turn at the current section. A program may keep the state itself."""
        state = state or self.state
        self.sync_object_full.wait(state.index * self.length + self.group_id, state.phase)

    def arrive(self, state: PipelineState | None = None) -> PipelineState:
        """Gives the turn to the next group, and returns the state, moved to the next section."""
        state = state or self.state
        self.sync_object_full.arrive(state.index * self.length + (self.group_id + 1) % self.length)
        state.advance()
        return state


def _peer_to_signal(cluster: cute.Layout | None, lane: Int32, modes: tuple) -> tuple:
    """Lane i arrives in block i, if that multicasts to this one. Gives the rank, and whether this lane arrives."""
    if cluster is None or cute.size(cluster.shape[:3]) == 1:
        return None, lane == 0
    _, row, column, layer = cluster.get_flat_coord(arch.block_idx_in_cluster())
    _, peer_row, peer_column, peer_layer = cluster.get_flat_coord(lane)
    same_row, same_column = peer_row == row, peer_column == column
    shares = (same_row & bool(modes[0])) | (same_column & bool(modes[1])) | (same_row & same_column)
    return lane, shares & (peer_layer == layer) & (lane < cute.size(cluster))


def _count_signalling_blocks(cluster: cute.Layout | None, modes: tuple) -> int:
    if cluster is None:
        return 1
    return 1 + bool(modes[0]) * (cute.size(cluster, 2) - 1) + bool(modes[1]) * (cute.size(cluster, 1) - 1)


@dataclass(frozen=True)
class PipelineTmaAsync(PipelineAsync):
    """A pipeline in which one warp produces by TMA. Each warp that calls consumer_release arrives once in every block
    that shares a row or column of the cluster with it, since their multicasts write this block's stage too."""

    is_signaling_thread: Boolean

    is_signalling_thread = property(lambda self: self.is_signaling_thread)  # its spelling in older programs

    @staticmethod
    def create(
        num_stages: int,
        producer_group: CooperativeGroup,
        consumer_group: CooperativeGroup,
        tx_count: int,
        barrier_storage: cute.Pointer | None = None,
        cta_layout_vmnk: cute.Layout | None = None,
        tidx: int | None = None,
        mcast_mode_mn: tuple = (1, 1),
        defer_sync: bool = False,
        enable_multicast_signaling: bool = False,
    ) -> PipelineTmaAsync:
        """Sets up the pipeline, when the whole block calls it. tx_count is the bytes that one stage receives. The
        consumer group's size is the number of arrivals on a stage. With enable_multicast_signaling the group is this
        block's consumers, and the arrivals are worked out."""
        arrivals = consumer_group.size
        if enable_multicast_signaling:
            warps = arrivals if consumer_group.agent is Agent.Warp else cute.ceil_div(arrivals, arch.WARP_SIZE)
            arrivals = warps * _count_signalling_blocks(cta_layout_vmnk, mcast_mode_mn)
        producer, consumers = (PipelineOp.TmaLoad, producer_group), CooperativeGroup(Agent.Thread, arrivals)
        barriers = _make_barriers(barrier_storage, num_stages, producer, (PipelineOp.AsyncThread, consumers), tx_count)
        lane = arch.lane_idx() if tidx is None else tidx % arch.WARP_SIZE
        peer, is_signaling = _peer_to_signal(cta_layout_vmnk, lane, mcast_mode_mn)
        _publish_barriers(defer_sync, cta_layout_vmnk)
        return PipelineTmaAsync(*barriers, num_stages, None, peer, is_signaling)

    @staticmethod
    def init_empty_barrier_arrive_signal(
        cta_layout_vmnk: cute.Layout, tidx: Int32, mcast_mode_mn: tuple = (1, 1)
    ) -> tuple:
        """For a subclass's own create: the rank of the block in which this consumer arrives, and whether it does."""
        return _peer_to_signal(cta_layout_vmnk, tidx % arch.WARP_SIZE, mcast_mode_mn)

    def producer_acquire(self, state: PipelineState, try_acquire_token: Boolean | None = None) -> None:
        """Waits until the stage is free, and makes its mbarrier expect tx_count bytes."""
        _wait(self.sync_object_empty, state, try_acquire_token)
        self.sync_object_full.arrive(state.index, self.producer_mask)

    def producer_commit(self, state: PipelineState) -> None:
        """Does nothing, since the bytes themselves end the phase."""

    def consumer_release(self, state: PipelineState) -> None:
        if self.is_signaling_thread:
            self.sync_object_empty.arrive(state.index, self.consumer_mask)


@dataclass(frozen=True)
class PipelineTmaStore:
    """Buffers that TMA stores drain. Only the warp that issues the stores can wait for them."""

    num_stages: int

    @staticmethod
    def create(num_stages: int, producer_group: CooperativeGroup | None = None) -> PipelineTmaStore:
        """A pipeline of so many buffers. It needs no mbarriers."""
        return PipelineTmaStore(num_stages)

    def producer_acquire(self) -> None:
        """Waits until TMA has read the oldest buffer."""
        arch.cp_async_bulk_wait_group(self.num_stages - 1, read=True)

    def producer_commit(self) -> None:
        """Makes a group of the stores from the current buffer."""
        arch.cp_async_bulk_commit_group()

    def producer_tail(self) -> None:
        """Waits until TMA has read every buffer."""
        arch.cp_async_bulk_wait_group(0, read=True)

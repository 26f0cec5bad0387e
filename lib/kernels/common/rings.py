"""The ring of shared-memory stages between a producer and its consumers, and the order in which consumers read it.

Each stage has two mbarriers: one says that it is full, and the other that it is empty again. Each side keeps a
position, which is a stage's index and the phase to wait for there."""

from __future__ import annotations

from dirk import Int32, Uint32, cute, pipeline
from dirk.cute import arch
from dirk.pipeline import PipelineState, PipelineUserType

from .warpgroups import WARPGROUP_THREADS, consumer_of

BARRIERS_PER_STAGE = 2
ORDER_BARRIERS = 2  # that PingPong needs


def _arrivals(count: int) -> pipeline.CooperativeGroup:
    return pipeline.CooperativeGroup(pipeline.Agent.Thread, count)


def make_tma_ring(
    barriers: cute.Pointer, stages: int, stage_bytes: int, releasing_warps: int, cluster: tuple, arrivals: int = 1
) -> pipeline.PipelineAsync:
    """A stage is full when TMA has written `stage_bytes` to it for each warp that has acquired it, and it has had
    that many `arrivals` in all. The whole cluster must call this, and waits here.

    A multicast writes the same stage of several blocks. So a stage is empty only when `releasing_warps` warps have
    released it in every block of this one's row and column of the cluster."""
    rows, columns, _ = cluster
    consumers = _arrivals(releasing_warps * (rows + columns - 1))
    blocks = cute.make_layout((1, *cluster))
    return pipeline.PipelineTmaAsync.create(stages, _arrivals(arrivals), consumers, stage_bytes, barriers, blocks)


def make_thread_ring(barriers: cute.Pointer, stages: int, releasing_warps: int) -> pipeline.PipelineAsync:
    """A stage is full when every thread of the producer's warpgroup has committed it. The whole block must call this,
    and waits here."""
    consumers = _arrivals(releasing_warps * arch.WARP_SIZE)
    return pipeline.PipelineAsync.create(stages, _arrivals(WARPGROUP_THREADS), consumers, barriers)


def hand_over(barriers: cute.Pointer, stage: Int32) -> None:
    """A warp that has read or written a stage arrives once on its mbarrier, after which TMA or wgmma may use it."""
    arch.fence_view_async_shared()
    arch.sync_warp()
    with arch.elect_one():
        arch.mbarrier_arrive(barriers + stage)


def producer_position(stages: int) -> PipelineState:
    return pipeline.make_pipeline_state(PipelineUserType.Producer, stages)


def consumer_position(stages: int) -> PipelineState:
    return pipeline.make_pipeline_state(PipelineUserType.Consumer, stages)


def skip_stages(position: PipelineState, count: Int32) -> None:
    """Advances a position by `count` stages at once."""
    index = Uint32(position.index + count)
    position.index = Int32(index % position.stages)
    position.phase ^= Int32(index // position.stages % 2)


class Cooperative:
    """All the consumers work on every tile, each on its own share of the rows. They need no order among themselves.

    This class is also the interface that PingPong implements."""

    tiles_in_flight = 1  # a consumer works on one tile out of this many

    def initialise(self, barriers: cute.Pointer, warp: Int32) -> None:
        """The whole block calls this before it makes the ring, whose wait then covers these barriers too."""

    def first_tile_of(self, consumer: Int32) -> Int32:
        return 0

    def share_of(self, consumer: Int32) -> Int32:
        """The consumer's number among those that work on one tile."""
        return consumer

    def start(self, consumer: Int32, position: PipelineState, stages_per_tile: Int32) -> None:
        """Moves the position to the first stage of the consumer's first tile."""

    def begin_mmas(self) -> None:
        """Waits until it is this consumer's turn to use the tensor cores."""

    def end_mmas(self, position: PipelineState, stages_per_tile: Int32) -> None:
        """Passes the turn on, and moves the position to the first stage of the consumer's next tile."""


class PingPong(Cooperative):
    """Two consumers take whole tiles alternately. Only one issues MMAs at a time, so that its main loop hides the
    other's epilogue. Every tile must take the same number of stages."""

    tiles_in_flight = 2

    def initialise(self, barriers: cute.Pointer, warp: Int32) -> None:
        warpgroup = _arrivals(WARPGROUP_THREADS)
        self.turn = pipeline.PipelineOrder.create(barriers, 1, 2, consumer_of(warp), warpgroup, defer_sync=True)

    def first_tile_of(self, consumer: Int32) -> Int32:
        return consumer

    def share_of(self, consumer: Int32) -> Int32:
        return 0

    def start(self, consumer: Int32, position: PipelineState, stages_per_tile: Int32) -> None:
        skip_stages(position, consumer * stages_per_tile)

    def begin_mmas(self) -> None:
        self.turn.wait()

    def end_mmas(self, position: PipelineState, stages_per_tile: Int32) -> None:
        self.turn.arrive()
        skip_stages(position, stages_per_tile)

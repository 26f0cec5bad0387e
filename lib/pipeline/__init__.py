"""Producers and consumers that pass stages of shared memory round a ring."""

from .barriers import (
    NamedBarrier,
    agent_sync,
    arrive,
    arrive_and_wait,
    arrive_unaligned,
    pipeline_init_arrive,
    pipeline_init_wait,
    sync,
    wait_unaligned,
)
from .mbarrier_array import MbarrierArray, PipelineOp, alloc_reserved_mbarrier
from .rings import PipelineAsync, PipelineCpAsync, PipelineOrder, PipelineTmaAsync, PipelineTmaStore
from .state import Agent, CooperativeGroup, PipelineState, PipelineUserType, make_pipeline_state

__deferred__ = {
    "blackwell": "PipelineAsyncUmma PipelineClcFetchAsync PipelineTmaMultiConsumersAsync"
    " PipelineTmaUmma PipelineUmmaAsync",
    "participants": "PipelineConsumer PipelineProducer",
}

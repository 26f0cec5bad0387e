"""Producers and consumers that pass stages of shared memory round a ring."""

from .barriers import NamedBarrier, pipeline_init_arrive, pipeline_init_wait, sync
from .rings import PipelineAsync, PipelineTmaAsync, PipelineTmaStore
from .state import Agent, CooperativeGroup, PipelineState, PipelineUserType, make_pipeline_state

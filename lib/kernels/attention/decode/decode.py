"""Attention for a few queries and many keys, as when a model decodes from its cache.

The work is to read every key and value once, on all SMs at once. So the queries of all the heads that share a KV head
are the rows of one product, and the keys are split among the blocks. A block's first warpgroup, the producer, loads
tiles of keys and values into a ring of stages. It runs ahead into the next piece while the consumers finish this one.

    schedule.py     which keys a block takes
    loader.py       how they get into a stage
    warps.py        the consumers for up to 32 rows, and for any GPU from sm_80
    warpgroups.py   those for more rows on Hopper
    results.py      how the parts of a row become the output"""

from __future__ import annotations

import _core
from dirk import Int32, Int64, Uint64, cute, pipeline, utils
from dirk.cute import arch
from dirk.pipeline import PipelineAsync

from ...common import rings
from ...common.calls import compile_call
from ...common.memory import CACHE_LINE
from ...common.warpgroups import WARPGROUP_THREADS, WARPGROUP_WARPS
from ..problem import Problem
from .loader import Loader
from .plan import Plan
from .results import Results
from .schedule import Piece, Schedule
from .warpgroups import Warpgroups
from .warps import Warps


def prefetch(address: Int64) -> None:
    _core.asm("prefetch.global.L2 [$0];", address)


class Decode:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.problem = Problem(plan.form)
        self.schedule = Schedule(self.problem, plan)
        self.loader = Loader(self.problem, plan)
        self.results = Results(self.schedule)
        self.consumers = (Warpgroups if plan.uses_wgmma else Warps)(self.results, self.loader)
        self.overlaps = _core.target_has("dependent_launch")

    def launch(self, stream: Uint64) -> None:
        threads = WARPGROUP_THREADS + self.consumers.warps * arch.WARP_SIZE
        self.decode().launch(
            self.schedule.grid(),
            threads,
            smem=self.plan.shared_bytes,
            stream=stream,
            min_blocks_per_mp=1,
            use_pdl=self.overlaps,
        )
        self.results.launch_merge(stream)

    @cute.kernel
    def decode(self) -> None:
        warp = arch.make_warp_uniform(arch.warp_idx())
        smem = utils.SmemAllocator()
        self.loader.allocate(smem)
        self.consumers.allocate(smem)
        barriers = smem.allocate_array(Int64, rings.BARRIERS_PER_STAGE * self.plan.stages)
        counts = self.loader.warps * arch.WARP_SIZE, self.consumers.releasing_warps
        groups = [pipeline.CooperativeGroup(pipeline.Agent.Thread, count) for count in counts]
        ring = PipelineAsync.create(self.plan.stages, *groups, barriers)

        self.schedule.start()
        if self.overlaps:
            arch.griddepcontrol_launch_dependents()
            self.prefetch_tables()
            if warp == 0:
                self.loader.prefetch_maps()
            arch.griddepcontrol_wait()

        if warp < WARPGROUP_WARPS:
            self.consumers.become_producer()
            if warp < self.loader.warps:
                self.produce(ring, warp)
        else:
            self.consumers.run(ring, warp - WARPGROUP_WARPS)

    def prefetch_tables(self) -> None:
        """A key's address takes two loads, one after the other. This brings their tables into L2, which is safe even
        while the stream's previous kernel is writing them."""
        problem = self.problem
        index = Int64(arch.thread_idx()[0] * self.schedule.workers + self.schedule.worker()) * (CACHE_LINE // 4)
        if problem.key_lengths and index < problem.sequences:
            prefetch((problem.key_lengths + index).address)
        if problem.page_table and index < Int64(problem.sequences) * problem.page_table_stride:
            prefetch((problem.page_table + index).address)

    def produce(self, ring: PipelineAsync, warp: Int32) -> None:
        position = rings.producer_position(self.plan.stages)
        is_first_thread = arch.thread_idx()[0] == 0
        if is_first_thread:
            self.results.clear_note()

        def load(piece: Piece) -> None:
            self.loader.load(piece, ring, position, warp)
            if is_first_thread:
                self.results.note(piece)

        self.schedule.for_each_piece(load)
        arch.cp_async_commit_group()
        arch.cp_async_wait_group(0)  # a thread must outlive its copies


def specialise(plan: Plan) -> object:
    return compile_call("decode", lambda resident_blocks, stream: Decode(plan).launch(stream))

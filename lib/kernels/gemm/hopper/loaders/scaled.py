"""The loader of a block-scaled product. Beside each stage's A and B, which go by TMA, the same warp copies their scales
by cp.async, which takes any strides. The stage's mbarrier waits for both."""

from __future__ import annotations

import _core
from dirk import Float32, Int32, Int64, Uint32, cute
from dirk.cute import Tensor, arch
from dirk.kernels.common.bounds import copy_or_zero
from dirk.kernels.common.rings import make_tma_ring
from dirk.kernels.common.warpgroups import WARPGROUP_WARPS
from dirk.kernels.gemm.scales import Scales
from dirk.pipeline import PipelineAsync, PipelineState

from ..schedulers import Work
from .tma import TmaLoader

SCALE_DEPTH = 128  # of k, for which a stage holds one scale
SCALES_IN_STAGES = 2  # where the list of stages has them: after A and B
MOST_ADDRESSES = 4  # that a lane has registers for. In place of more, it keeps the numbers of their blocks


def _stepped(address: Int64, step_bytes: Int32, steps: Int32) -> Int64:
    return _core.asm("mad.wide.u32 $0, $1, $2, $3;", step_bytes, steps, address, result=Int64, effects="none")


class ScaleCopies:
    """Copies the scales of the lines from `first_line` to before `end_line` into `buffers`, which are (scale, block
    along k, stage). Each scale serves `lines` lines. Those beyond the end repeat the last.

    Whatever this warp does for a k-tile delays the promotions of the consumers' warps that share its scheduler, and so
    the tensor cores. So each lane keeps its addresses for the whole tile."""

    def __init__(self, scales: Scales, first_line: Int32, end_line: Int32, lines: int, buffers: Tensor) -> None:
        self.scales = scales
        self.buffers = buffers
        self.count = cute.size(buffers, 0)
        lane = arch.lane_idx()
        own_lines = [first_line + (first + lane) * lines for first in range(0, self.count, arch.WARP_SIZE)]
        own_lines = [min(line, end_line - 1) for line in own_lines]
        self.keeps_addresses = len(own_lines) <= MOST_ADDRESSES
        if self.keeps_addresses:
            self.sources = [Int64(scales.pointer_to(line, 0).toint()) for line in own_lines]
        else:
            self.sources = [Int32(scales.block_of(line)) for line in own_lines]
        # The shuffles keep ptxas from working these out again in each k-tile.
        self.destination = arch.shuffle_sync((buffers.iterator + lane).toint(), lane)
        self.step_bytes = arch.shuffle_sync(Int32(scales.strides[1] * Float32.bytes), lane)

    def issue(self, first_k: Int32, stage: Int32, may_be_beyond: bool) -> None:
        """Blocks beyond the end of k get zeros. The k-tile's first is one only if it `may_be_beyond`."""
        for block in range(cute.size(self.buffers, 1)):
            k = first_k + block * SCALE_DEPTH
            has_block = (block == 0 and not may_be_beyond) or k < self.scales.shape[1]
            steps = Int32(Uint32(k) // self.scales.form.depth)
            for i, source in enumerate(self.sources):
                first = i * arch.WARP_SIZE
                if first + arch.WARP_SIZE <= self.count or arch.lane_idx() < self.count - first:
                    destination = self.destination + self.buffers.layout((first, block, stage)) * Float32.bytes
                    copy_or_zero(destination, self.address_of(source, steps), Float32.bytes, has_block)

    def address_of(self, source: Int64 | Int32, steps: Int32) -> Int64:
        if self.keeps_addresses:
            return _stepped(source, self.step_bytes, steps)
        first = _stepped(Int64(self.scales.start.toint()), self.step_bytes, steps)
        return _stepped(first, Int32(self.scales.strides[0] * Float32.bytes), source)


class ScaledLoader(TmaLoader):
    """The MMA loop adds the buffers for A's and B's scales to the list of stages."""

    def make_ring(self, barriers: cute.Pointer, releasing_warps: int) -> PipelineAsync:
        """Besides the arrival that expects TMA's bytes, each lane arrives when its own copies have landed."""
        if arch.warp_idx() == WARPGROUP_WARPS:
            self.prefetch_tensor_maps()
        plan = self.plan
        return make_tma_ring(barriers, plan.stages, self.stage_bytes, releasing_warps, plan.cluster, 1 + arch.WARP_SIZE)

    def start_tile(self, work: Work, position: PipelineState) -> tuple:
        scale_copies = []
        for side, scales in enumerate(self.problem.scales_of(work.batch)):
            if scales is not None:
                scale_copies += self.copies_of_scales(scales, side, (work.row, work.column)[side])
        return super().start_tile(work, position), scale_copies

    def copies_of_scales(self, scales: Scales, side: int, tile: Int32) -> list:
        """A gated tile has a section of gates, and one of the ups that follow all the gates in B."""
        sections = len(self.operands[side].sources)
        buffers = self.stages[SCALES_IN_STAGES + side]
        section_lines = scales.shape[0] // sections
        copies = []
        for section in range(sections):
            first = section * section_lines + tile * (self.plan.tile[side] // sections)
            own = cute.local_tile(buffers, (cute.size(buffers, 0) // sections,), (section,))
            copies.append(ScaleCopies(scales, first, (section + 1) * section_lines, self.plan.scale_lines[side], own))
        return copies

    def load(self, copies: tuple, k_tile: Int32, position: PipelineState) -> None:
        tma_copies, scale_copies = copies
        super().load(tma_copies, k_tile, position)
        for copy in scale_copies:
            copy.issue(k_tile * self.plan.tile[2], position.index, self.problem.has_whole_operands)
        arch.cp_async_mbarrier_arrive_noinc(self.ring.producer_get_barrier(position))

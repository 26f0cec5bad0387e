"""The loader of a block-scaled product. Beside each stage's A and B, which go by TMA, the same warp copies their scales
by cp.async, which takes any strides. The stage's mbarrier waits for both."""

from __future__ import annotations

import _core
from dirk import Float32, Int32, Int64, cute
from dirk.cute import Tensor, arch
from dirk.cute.arch.barriers import mbarrier_address
from dirk.kernels.common.bounds import copy_or_zero
from dirk.kernels.gemm.scales import Scales
from dirk.pipeline import PipelineState

from ..schedulers import Work
from .tma import TmaLoader

SCALE_DEPTH = 128  # of k, for which a stage holds one scale
SCALES_IN_STAGES = 2  # where the list of stages has them: after A and B


class ScaleCopies:
    """Copies the scales of the lines from `first_line` to before `end_line` into `buffers`, which are (scale, block
    along k, stage). Each scale serves `lines` lines. Those beyond the end become zeros."""

    def __init__(self, scales: Scales, first_line: Int32, end_line: Int32, lines: int, buffers: Tensor) -> None:
        self.scales = scales
        self.buffers = buffers
        self.count = cute.size(buffers, 0)
        own_line = first_line + arch.lane_idx() * lines
        self.lines_left = end_line - own_line
        self.source = scales.start + scales.line_offset(own_line)

    def issue(self, first_k: Int32, stage: Int32) -> None:
        """There are more scales than lanes only if each line has its own, so then they are a stride apart."""
        lane = arch.lane_idx()
        for block in range(cute.size(self.buffers, 1)):
            k = first_k + block * SCALE_DEPTH
            has_block = block == 0 or k < self.scales.shape[1]
            source = self.source + self.scales.depth_offset(k)
            for first in range(0, self.count, arch.WARP_SIZE):
                if first + arch.WARP_SIZE <= self.count or lane < self.count - first:
                    destination = cute.domain_offset((first + lane, block, stage), self.buffers).iterator
                    address = (source + first * self.scales.strides[0]).toint()
                    is_inside = has_block & (first < self.lines_left)
                    copy_or_zero(destination.toint(), Int64(address), Float32.bytes, is_inside)


class ScaledLoader(TmaLoader):
    """The MMA loop adds the buffers for A's and B's scales to the list of stages."""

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
        for copy in scale_copies:
            copy.issue(k_tile * self.plan.tile[2], position.index)
        # This adds an arrival to those that the stage waits for. The stage cannot fill before that, since this block's
        # own TMA copies have not begun.
        barrier = mbarrier_address(self.ring.producer_get_barrier(position))
        _core.asm("cp.async.mbarrier.arrive.shared.b64 [$0];", barrier, arch="sm_80")
        arch.sync_warp()
        super().load(tma_copies, k_tile, position)

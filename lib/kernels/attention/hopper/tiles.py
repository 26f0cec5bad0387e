"""Tiles of q, k or v in shared memory, and the tensor maps by which TMA fills them."""

from __future__ import annotations

import _core
import dirk
from dirk import Boolean, Int32, Int64, cute, pipeline, utils
from dirk.cute import Tensor, arch
from dirk.cute.nvgpu.cpasync.tma import MAP_TYPES
from dirk.utils import hopper_helpers as sm90

from ...common.rings import BARRIERS_PER_STAGE
from ..problem import ALIGNMENT, HeadTensor

PANEL_BYTES = 128  # of a row
SWIZZLE_ROWS = 8
SMALL_BOXES = (8, 1)  # their rows
OUTSIDE = -256  # a token from which every box is wholly outside the tensor
_LOAD = "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [$0], [$1, {$2}], [$3];"


class Stages:
    """Buffers of `rows` x `size` elements, each padded to whole swizzled panels of 128 bytes a row."""

    def __init__(self, dtype: type, rows: int, size: int, count: int) -> None:
        self.dtype, self.rows, self.count = dtype, rows, count
        self.panel_size = PANEL_BYTES // dtype.bytes
        self.panels = cute.ceil_div(size, self.panel_size)
        self.width = self.panels * self.panel_size
        self.stage_bytes = rows * self.panels * PANEL_BYTES

    def allocate(self, smem: utils.SmemAllocator) -> None:
        layout = sm90.make_smem_layout_b(
            utils.LayoutEnum.ROW_MAJOR, (None, self.rows, self.width), self.dtype, self.count
        )
        self.tensor = smem.allocate_tensor(self.dtype, layout.outer, SWIZZLE_ROWS * PANEL_BYTES, layout.inner)

    def make_ring(self, smem: utils.SmemAllocator, releasing_warps: int) -> pipeline.PipelineAsync:
        """For TMA to fill them by. The whole block must then synchronise."""
        barriers = smem.allocate_array(Int64, BARRIERS_PER_STAGE * self.count)
        groups = [pipeline.CooperativeGroup(pipeline.Agent.Thread, n) for n in (1, releasing_warps)]
        return pipeline.PipelineTmaAsync.create(self.count, *groups, self.stage_bytes, barriers, defer_sync=True)

    def transposed(self) -> Tensor:
        return cute.make_tensor(self.tensor.iterator, cute.select(self.tensor.layout, (1, 0, 2)))

    def row_address(self, stage: Int32, panel: int, row: Int32) -> Int32:
        return self.tensor.iterator.address + stage * self.stage_bytes + (panel * self.rows + row) * PANEL_BYTES

    def vector_address(self, stage: Int32, panel: int, row: Int32, vector: Int32) -> Int32:
        """Of one of the eight vectors of 16 bytes in a panel's row."""
        return self.row_address(stage, panel, row) + (vector ^ row % SWIZZLE_ROWS) * ALIGNMENT


class TileLoader:
    """Loads a sequence's tokens into Stages, with zeros past its end. Make it in the host function.

    A tensor map fills in zeros only outside its tensor, but a `ragged` sequence may end anywhere. So the box in which
    it ends is put together from smaller ones, and those that are past the end are taken from outside the tensor."""

    def __init__(self, tensor: HeadTensor, size: Int32, stages: Stages, is_ragged: bool, rows: int = 0) -> None:
        """`rows` is those of one box, if a stage takes several."""
        self.stages, self.is_ragged, self.rows = stages, is_ragged, rows or stages.rows
        # A map has no stride of 0, so a mode that repeats gets the extent 1.
        extents = [tensor.extents[i] if tensor.strides[i] != 0 else 1 for i in (2, 1, 0)]
        pitches = [max(tensor.strides[i] * tensor.dtype.bytes, Int64(ALIGNMENT)) for i in (2, 1, 0)]
        self.last_head, self.last_sequence = extents[1] - 1, extents[2] - 1
        described = MAP_TYPES[tensor.dtype.ptx], tensor.data, [size, *extents], pitches
        self.map, *self.small_maps = [
            _core.tensor_map(*described, [stages.panel_size, box_rows, 1, 1], PANEL_BYTES)
            for box_rows in (self.rows, *(SMALL_BOXES if is_ragged else ()))
        ]

    def prefetch_map(self) -> None:
        _core.asm("prefetch.tensormap [$0];", self.map, arch="sm_90", ptx=80)

    def _panels(self, place: tuple, token: Int32, column: Int32 = 0) -> list:
        """The coordinates of each one's box."""
        outer = [Int32(token), min(place[1], self.last_head), min(place[0], self.last_sequence)]
        return [[Int32(column + panel * self.stages.panel_size), *outer] for panel in range(self.stages.panels)]

    def load(
        self, place: tuple, first: Int32, stage: Int32, barrier: cute.Pointer, row: Int32 = 0, column: Int32 = 0
    ) -> None:
        """A whole warp calls this. `place` has the sequence's batch, head, start and length, and `first` counts from
        that start. The box begins at the tensor's `column`, and goes to the stage's `row`."""
        token, wanted = place[2] + first, place[3] - first

        def copy(tensor_map: object, offset: Int32, is_wanted: Boolean = True) -> None:
            for panel, coordinates in enumerate(self._panels(place, token + offset if is_wanted else OUTSIDE, column)):
                target = self.stages.row_address(stage, panel, row + offset)
                _core.asm(_LOAD, target, tensor_map, coordinates, barrier.address, arch="sm_90", ptx=80)

        with arch.elect_one():
            if not self.is_ragged or not 0 < wanted < self.rows:
                copy(self.map, 0, not self.is_ragged or wanted > 0)
            else:
                for offset in dirk.range(0, self.rows, SMALL_BOXES[0], unroll=1):
                    if offset < wanted < offset + SMALL_BOXES[0]:
                        for single in dirk.range(offset, offset + SMALL_BOXES[0], unroll=1):
                            copy(self.small_maps[1], single, single < wanted)
                    else:
                        copy(self.small_maps[0], offset, offset < wanted)

    def prefetch(self, place: tuple, first: Int32) -> None:
        """Brings the tile into L2 only."""
        text = "cp.async.bulk.prefetch.tensor.4d.L2.global [$0, {$1}];"
        with arch.elect_one():
            for coordinates in self._panels(place, place[2] + first):
                _core.asm(text, self.map, coordinates, arch="sm_90", ptx=80)

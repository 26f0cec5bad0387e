"""Tiles of q, k or v in shared memory, and the tensor maps by which TMA fills them."""

from __future__ import annotations

import _core
from dirk import Int32, Int64, cute, pipeline, utils
from dirk.cute import Tensor, arch
from dirk.cute.nvgpu.cpasync.tma import MAP_TYPES
from dirk.utils import hopper_helpers as sm90

from ...common.rings import BARRIERS_PER_STAGE
from ..problem import ALIGNMENT, HeadTensor

PANEL_BYTES = 128  # of a row
SWIZZLE_ROWS = 8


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

    A tensor map fills in zeros only past the end of a dimension, but a `ragged` sequence may end anywhere. So its map
    has two dimensions along the tokens. The first is as long as a box, and a box starts so far into it that the
    unwanted rows stick out. The second moves the box back to the right tokens."""

    def __init__(self, tensor: HeadTensor, size: Int32, stages: Stages, is_ragged: bool, rows: int = 0) -> None:
        """`rows` is those of one box, if a stage takes several."""
        self.stages, self.is_ragged, self.rows = stages, is_ragged, rows or stages.rows
        # A map has no stride of 0, so a mode that repeats gets the extent 1.
        extents = [tensor.extents[i] if tensor.strides[i] != 0 else 1 for i in (2, 1, 0)]
        pitches = [max(tensor.strides[i] * tensor.dtype.bytes, Int64(ALIGNMENT)) for i in (2, 1, 0)]
        self.last_head, self.last_sequence, address = extents[1] - 1, extents[2] - 1, tensor.data
        if is_ragged:
            address -= self.rows * pitches[0]
            extents, pitches = [self.rows, extents[0] + self.rows, *extents[1:]], [pitches[0], *pitches]
        box = [stages.panel_size, self.rows] + [1] * (len(extents) - 1)
        self.map = _core.tensor_map(MAP_TYPES[tensor.dtype.ptx], address, [size, *extents], pitches, box, PANEL_BYTES)

    def prefetch_map(self) -> None:
        _core.asm("prefetch.tensormap [$0];", self.map, arch="sm_90", ptx=80)

    def _coordinates(self, place: tuple, first: Int32) -> list:
        sequence, head, start, length = place
        outer = [min(head, self.last_head), min(sequence, self.last_sequence)]
        if not self.is_ragged:
            return [Int32(first), *outer]
        unwanted = min(max(first + self.rows - length, 0), self.rows)
        return [unwanted, start + first + self.rows - unwanted, *outer]

    def load(
        self, place: tuple, first: Int32, stage: Int32, barrier: cute.Pointer, row: Int32 = 0, column: Int32 = 0
    ) -> None:
        """A whole warp calls this. `place` has the sequence's batch, head, start and length, and `first` counts from
        that start. The box begins at the tensor's `column`, and goes to the stage's `row`."""
        coordinates = self._coordinates(place, first)
        text = f"cp.async.bulk.tensor.{1 + len(coordinates)}d.shared::cluster.global.mbarrier::complete_tx::bytes"
        text += " [$0], [$1, {$2}], [$3];"
        with arch.elect_one():
            for panel in range(self.stages.panels):
                target, start = self.stages.row_address(stage, panel, row), column + panel * self.stages.panel_size
                _core.asm(text, target, self.map, [Int32(start), *coordinates], barrier.address, arch="sm_90", ptx=80)

    def prefetch(self, place: tuple, first: Int32) -> None:
        """Brings the tile into L2 only."""
        coordinates = self._coordinates(place, first)
        text = f"cp.async.bulk.prefetch.tensor.{1 + len(coordinates)}d.L2.global [$0, {{$1}}];"
        with arch.elect_one():
            for panel in range(self.stages.panels):
                _core.asm(text, self.map, [Int32(panel * self.stages.panel_size), *coordinates], arch="sm_90", ptx=80)

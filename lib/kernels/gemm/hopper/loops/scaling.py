"""The MMA loop of block-scaled FP8. The tensor cores multiply 128 of k from zero, and the threads then promote that
partial result: they add it to the accumulators, times its row's scale and its column's."""

from __future__ import annotations

import _core
import dirk
from dirk import Boolean, Float32, Int32, cute, utils
from dirk.cute import Tensor, arch
from dirk.cute.arch.barriers import mbarrier_address
from dirk.cute.nvgpu import warpgroup
from dirk.kernels.common.warpgroups import WARPGROUP_WARPS, thread_in_warpgroup
from dirk.kernels.common.wgmma import MMA_M, issue_wgmmas, make_accumulators, values_per_thread
from dirk.pipeline import PipelineAsync, PipelineState

from ..loaders.scaled import SCALE_DEPTH, SCALES_IN_STAGES
from . import MmaLoop, at_stage

WIDEST_NARROW_PIECE = 64  # leaves registers for a second partial result, and for a scale for each column


class Piece:
    """What one run of wgmmas computes: an MMA row, as wide as one wgmma, for one block of the k-tile."""

    def __init__(self, block: int, mma_row: int, mma_column: int) -> None:
        self.block = block
        self.mma_row = mma_row
        self.mma_column = mma_column


class ScalingLoop(MmaLoop):
    releasing_warps = WARPGROUP_WARPS  # each reads scales for itself

    def allocate_scales(self, smem: utils.SmemAllocator, side: int) -> Tensor | None:
        """As (scale, block along k, stage)."""
        if not self.plan.scale_lines[side]:
            return None
        shape = (self.plan.tile[side] // self.plan.scale_lines[side], self.tile.k // SCALE_DEPTH, self.plan.stages)
        return smem.allocate_tensor(Float32, cute.make_layout(shape), 8)

    def allocate(self, smem: utils.SmemAllocator, stages: list, warp: Int32) -> None:
        stages += [self.allocate_scales(smem, side) for side in range(2)]

    def start(self, ring: PipelineAsync, stages: list, share: Int32, warp: Int32) -> Tensor:
        self.row_scales, self.column_scales = stages[SCALES_IN_STAGES:]
        self.first_mma_row = share * self.tile.share_mma_rows
        self.first_row = self.find_first_row()
        self.pieces = [
            Piece(block, mma_row, mma_column)
            for block in range(self.tile.k // SCALE_DEPTH)
            for mma_row in range(self.tile.share_mma_rows)
            for mma_column in range(self.tile.n // self.plan.mma_n)
        ]
        return super().start(ring, stages, share, warp)

    def find_first_row(self) -> Int32:
        """The thread's first row in the tile. The shuffle keeps ptxas from working it out again in each k-tile."""
        warp, lane = divmod(thread_in_warpgroup(), arch.WARP_SIZE)
        return arch.shuffle_sync(self.first_mma_row * MMA_M + warp * 16 + lane // 4, arch.lane_idx())

    def multiply(self, accumulators: Tensor, position: PipelineState, k_tiles: Int32, meanwhile: object) -> None:
        """Narrow pieces take turns in two partial results, so that one is multiplied while the other is promoted."""
        accumulators.fill(0)
        is_narrow = self.plan.mma_n <= WIDEST_NARROW_PIECE
        ahead = int(is_narrow and len(self.pieces) > 1)
        partials = [make_accumulators(self.mma, MMA_M, self.plan.mma_n) for _ in range(1 + ahead)]
        releases_early = self.plan.scale_lines[1] != 1 or is_narrow
        is_full = Boolean(False)
        for _ in dirk.range(k_tiles, unroll=1):
            self.ring.consumer_wait(position, is_full)
            current = position.clone()
            position.advance()
            held = [self.read_scales(piece, current.index) if releases_early else None for piece in self.pieces]
            if ahead:
                self.issue(partials[0], self.pieces[0], current.index)
            for i, piece in enumerate(self.pieces):
                is_last = piece is self.pieces[-1]
                if i + ahead < len(self.pieces):
                    self.issue(partials[(i + ahead) % len(partials)], self.pieces[i + ahead], current.index)
                if is_last:
                    is_full = self.is_full(position)
                warpgroup.wait_group(0 if is_last else ahead)
                if is_last and releases_early:
                    self.release(current)
                scales = held[i] or self.read_scales(piece, current.index)
                self.promote(accumulators, partials[i % len(partials)], piece, scales)
            if not releases_early:
                self.release(current)
            meanwhile()

    def is_full(self, position: PipelineState) -> Boolean:
        """Unlike try_wait, it never blocks. So it can be asked while the wgmmas run, and not after them."""
        barrier = mbarrier_address(self.ring.producer_get_barrier(position))
        text = "mbarrier.test_wait.parity.shared::cta.b64 $0, [$1], $2;"
        return _core.asm(text, barrier, position.phase, result=Boolean, arch="sm_80", ptx=78)

    def issue(self, partial: Tensor, piece: Piece, stage: Int32) -> None:
        """Starts the wgmmas that overwrite `partial` with a piece."""
        k_blocks = SCALE_DEPTH // self.plan.mma_k
        b = at_stage(self.b, stage)
        b = cute.local_tile(b, (cute.size(b, 0), 1, k_blocks), (0, piece.mma_column, piece.block))
        a = at_stage(self.a, stage)
        a = cute.local_tile(a, (cute.size(a, 0), 1, k_blocks), (0, piece.mma_row, piece.block))
        warpgroup.fence()
        issue_wgmmas(self.mma, partial, a, b, accumulates=False)
        warpgroup.commit_group()

    def read_scales(self, piece: Piece, stage: Int32) -> list:
        """The scale of each of the thread's values of a piece. Products that repeat are computed only once."""
        thread = thread_in_warpgroup()
        row_lines, column_lines = self.plan.scale_lines
        rows = [Float32(1)] * 2
        if row_lines:
            first = (self.first_mma_row + piece.mma_row) * MMA_M
            if row_lines == 1:
                own = self.first_row + piece.mma_row * MMA_M
                rows = [self.row_scales[own + 8 * i, piece.block, stage] for i in range(2)]
            else:
                rows = [self.row_scales[first // row_lines, piece.block, stage]] * 2

        scales, read = [], {}
        for column in range(piece.mma_column * self.plan.mma_n, (piece.mma_column + 1) * self.plan.mma_n, 8):
            if not column_lines:
                pair = [Float32(1)] * 2
            elif column_lines == 1:
                pairs = cute.local_tile(self.column_scales[None, piece.block, stage], (2,), (column // 2 + thread % 4,))
                pair = pairs.load().values
            else:
                if column // column_lines not in read:
                    read[column // column_lines] = self.column_scales[column // column_lines, piece.block, stage]
                pair = [read[column // column_lines]] * 2
            scales += [row * x for row in rows for x in pair]
        return scales

    def promote(self, accumulators: Tensor, partial: Tensor, piece: Piece, scales: list) -> None:
        count = values_per_thread(self.plan.mma_n)
        own = cute.local_tile(cute.coalesce(accumulators[None, piece.mma_row, 0]), (count,), (piece.mma_column,))
        terms = zip(own.load().values, partial.load().values, scales)
        own.store(cute.TensorSSA([total + x * scale for total, x, scale in terms], own.shape, Float32))

    def release(self, position: PipelineState) -> None:
        arch.sync_warp()  # every lane has read its scales
        self.ring.consumer_release(position)

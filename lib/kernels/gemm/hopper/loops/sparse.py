"""The MMA loops for an A with 2:4 sparsity. A stage holds the half of A's values that are kept, and their metadata,
which the threads read into registers for wgmma. sparse/format.py describes the blocks of metadata."""

from __future__ import annotations

import dirk
from dirk import Int32, Uint32, cute
from dirk.cute import Tensor, arch
from dirk.cute.nvgpu import warpgroup
from dirk.kernels.common.mma_sync import load_matrices
from dirk.kernels.common.tma import MatrixBatch, StagedOperand
from dirk.kernels.common.warpgroups import WARPGROUP_WARPS, warp_in_warpgroup
from dirk.kernels.common.wgmma import MMA_M
from dirk.kernels.gemm.problem import Problem
from dirk.kernels.sparse.format import BLOCK, BLOCK_WORDS, FLIP, group_columns, metadata_words
from dirk.pipeline import PipelineAsync, PipelineState

from . import at_stage
from .plain import PlainLoop
from .promoting import PromotingLoop


class StagedMetadata(StagedOperand):
    """It is row-major, and not swizzled."""

    def layout(self, tile: tuple, stages: int) -> cute.ComposedLayout:
        plain = cute.make_ordered_layout((*tile, stages), (1, 0, 2))
        return cute.make_composed_layout(cute.make_swizzle(0, 4, 3), 0, plain)


class Sparse:
    """A mixin for an MmaLoop. Every warp reads its own metadata, so every warp must release the stage."""

    releasing_warps = WARPGROUP_WARPS

    def choose_operands(self, problem: Problem, a: StagedOperand, b: StagedOperand) -> list:
        tile = self.tile
        bits = problem.a.element.bits
        self.blocks_per_k_tile = tile.k // (BLOCK * group_columns(bits))
        address = problem.matrices_of(0)["metadata"].addresses[0]
        words = metadata_words(address, bits, problem.m, Int32(problem.k))
        word_strides = [stride // 4 for stride in problem.operands["metadata"].strides]
        source = MatrixBatch(words, problem.batches, word_strides)
        metadata = StagedMetadata([source], (tile.m // BLOCK, BLOCK_WORDS * self.blocks_per_k_tile), a.side)
        values = StagedOperand(a.sources, (tile.m, tile.k // 2), a.side, a.dtype)
        return [values, b, metadata]

    def make_instruction(self, a: StagedOperand, b: StagedOperand) -> object:
        return warpgroup.MmaSparseOp(*self.instruction_arguments(a, b))

    def start(self, ring: PipelineAsync, stages: list, share: Int32, warp: Int32) -> Tensor:
        self.first_block_row = share * (self.tile.share_rows // BLOCK) + warp_in_warpgroup(warp)
        return super().start(ring, stages, share, warp)

    def read_metadata(self, stage: Int32, mma_rows: object) -> list:
        """The thread's word of each block of those MMA rows. It is read by ldmatrix, for which a block is one matrix,
        because ldmatrix needs no fence before TMA's next write, as ld would."""
        blocks = self.blocks_per_k_tile
        column = arch.lane_idx() % (8 * blocks) * 4  # each lane points at one row of a matrix, which is four words
        words = []
        for mma_row in mma_rows:
            block_row = self.first_block_row + mma_row * MMA_M // BLOCK
            source = cute.domain_offset((block_row, column, stage), self.stages[2])
            words += load_matrices(source.iterator._swizzled_address(), blocks)
        return words

    def make_metadata_fragment(self, words: list) -> Tensor:
        """As (1, MMA row, block). These registers belong to the wgmmas that are given them, until those end."""
        blocks = self.blocks_per_k_tile
        layout = cute.make_ordered_layout((1, len(words) // blocks, blocks), (0, 2, 1))
        fragment = cute.make_rmem_tensor(layout, Uint32)
        for i, word in enumerate(words):
            fragment[0, i // blocks, i % blocks] = word ^ FLIP
        return fragment

    def issue_sparse(self, accumulators: Tensor, a: Tensor, metadata: Tensor, b: Tensor, accumulates: bool) -> None:
        """Issues one k-tile's wgmmas. Where several share a block of metadata, the selector says which half to use."""
        wgmmas_per_block = cute.size(b, 2) // self.blocks_per_k_tile
        for k_block in range(cute.size(b, 2)):
            self.mma.set(warpgroup.Field.ACCUMULATE, k_block > 0 or accumulates)
            self.mma.set(warpgroup.Field.SELECTOR, k_block % wgmmas_per_block)
            sparse_a = (a[None, None, k_block], metadata[None, None, k_block // wgmmas_per_block])
            cute.gemm(self.mma, accumulators, sparse_a, b[None, None, k_block], accumulators)


class SparseLoop(Sparse, PlainLoop):
    """A k-tile's wgmmas must end before the next one's metadata can take their registers. That metadata is read from
    the stage while they run."""

    def multiply(self, accumulators: Tensor, position: PipelineState, k_tiles: Int32, meanwhile: object) -> None:
        self.previous = position.clone()
        for k_tile in dirk.range(k_tiles, unroll=1):
            self.ring.consumer_wait(position)
            words = self.read_metadata(position.index, range(self.tile.share_mma_rows))
            warpgroup.wait_group(0)
            metadata = self.make_metadata_fragment(words)
            warpgroup.fence()
            a = at_stage(self.a, position.index)
            b = at_stage(self.b, position.index)
            self.issue_sparse(accumulators, a, metadata, b, accumulates=k_tile > 0)
            warpgroup.commit_group()
            if k_tile > 0:
                self.release(self.previous)
            meanwhile()
            self.previous = position.clone()
            position.advance()


class SparsePromotingLoop(Sparse, PromotingLoop):
    def issue_mma_row(self, partial: Tensor, mma_row: int, stage: Int32) -> None:
        metadata = self.make_metadata_fragment(self.read_metadata(stage, [mma_row]))
        warpgroup.fence()
        a = cute.local_tile(at_stage(self.a, stage), (1, 1), (0, mma_row))
        self.issue_sparse(partial, a, metadata, at_stage(self.b, stage), accumulates=False)

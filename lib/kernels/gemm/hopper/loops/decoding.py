"""The MMA loop for packed weights. The kernel transposes, so the weights are its A, which wgmma can take from
registers. A stage holds their codes and entries as they are (packed/layout.py), and each warp decodes its own strips.

In a gated product, the gates' weights give the left half of the accumulators and the ups' give the right half. So the
tile is twice as wide as the activations that it takes, and the other parts find gates and ups where they always are."""

from __future__ import annotations

import dirk
from dirk import Int32, Int64, Uint32, Uint64, cute, utils
from dirk.cute import Tensor, arch
from dirk.cute.nvgpu import warpgroup
from dirk.kernels.common import wgmma
from dirk.kernels.common.memory import pointer
from dirk.kernels.common.mma_sync import load_matrices
from dirk.kernels.common.tma import MatrixBatch, StagedOperand
from dirk.kernels.common.warpgroups import WARPGROUP_WARPS, thread_in_warpgroup, warp_in_warpgroup
from dirk.kernels.gemm.problem import Problem
from dirk.kernels.packed.layout import BLOCK_K, STEP_K, STEPS, STRIP_ROWS, PackedMatrix
from dirk.pipeline import PipelineAsync, PipelineState

from ..batches import batch_for_tma
from ..plan import Plan
from ..schedulers import quotient
from ..tile import Tile
from . import MmaLoop

LINE_BYTES = 16  # of a matrix that ldmatrix reads, which has eight lines
MATRIX_BYTES = 8 * LINE_BYTES
MOST_MATRICES = 4  # that one ldmatrix reads
HALF_OF_SHARED = 120 << 10  # bytes, with a margin
FRAGMENT_VALUES = 8  # of A, that a thread gives to one wgmma


class StagedPart(StagedOperand):
    """The codes or the entries. They keep their order in memory, with no swizzle."""

    def __init__(self, problem: Problem, first: Tensor, tile: tuple, k_tiles_per_copy: int = 1) -> None:
        strides = [stride // (first.dtype.bytes // problem.a.element.dtype.bytes) for stride in problem.a.strides]
        super().__init__([MatrixBatch(first, problem.batches, strides)], tile, 0)
        self.k_tiles_per_copy = k_tiles_per_copy

    def copy_for(self, k_tile: Int32) -> Int32:
        return quotient(k_tile, self.k_tiles_per_copy)

    def layout(self, tile: tuple, stages: int) -> cute.ComposedLayout:
        plain = cute.make_ordered_layout((*tile, stages), (1, 0, 2) if self.order.is_k_major_a() else (0, 1, 2))
        return cute.make_composed_layout(cute.make_swizzle(0, 4, 3), 0, plain)


class StripReader:
    """Reads one warp's strip of one stage. It reads each thing once, when it is first asked for."""

    def __init__(self, loop: PackedLoop, codes: Int32, entries: Int32, first_words: tuple | None) -> None:
        """The addresses are those of the strip's first block and first entry. `first_words` are that block's codes and
        the first entries, if another reader has read them."""
        self.loop = loop
        self.codes = codes
        self.entries = entries
        self.blocks = {0: list(first_words[0])} if first_words else {}
        self.entry_words = list(first_words[1]) if first_words else []

    def read(self, block: int) -> None:
        """Starts the reads of a block's codes and entries."""
        packing = self.loop.packing
        if block in self.blocks:
            return
        self.blocks[block] = []
        for first in range(0, packing.encoding.bits, MOST_MATRICES):
            count = min(packing.encoding.bits - first, MOST_MATRICES)
            own_line = (arch.lane_idx() & 8 * count - 1) * LINE_BYTES
            address = self.codes + own_line + (block * packing.block_bytes + first * MATRIX_BYTES)
            self.blocks[block] += load_matrices(address, count)
        while len(self.entry_words) < (self.group_of(block, STEPS - 1) + 1) * self.loop.words_per_entry:
            self.read_entries()

    def read_entries(self) -> None:
        """A transposed matrix whose lines are the same two in turn gives every lane its own number from each."""
        loop = self.loop
        per_entry = loop.words_per_entry
        count = min(loop.groups * per_entry, MOST_MATRICES)
        group, word = divmod(arch.lane_idx() >> 3 & count - 1, per_entry)
        line = (2 * word + arch.lane_idx() % 2) % loop.packing.encoding.entry_bytes
        first_group = len(self.entry_words) // per_entry
        address = self.entries + (group * loop.group_bytes + line * LINE_BYTES) + first_group * loop.group_bytes
        self.entry_words += load_matrices(address, count, transposes=True)

    def group_of(self, block: int, step: int) -> int:
        return (block * BLOCK_K + step * STEP_K) // self.loop.packing.form.group_k

    def entry_of(self, block: int, step: int) -> list:
        first = self.group_of(block, step) * self.loop.words_per_entry
        return self.entry_words[first : first + self.loop.words_per_entry]

    def decode(self, block: int, steps: range) -> list:
        """The registers of A for those steps of a block that has been read."""
        decoder = self.loop.decoder
        registers = []
        for step in steps:
            registers += decoder.fragment(self.blocks[block], step, decoder.group(self.entry_of(block, step)))
        return registers

    def decode_unscaled(self, block: int, step: int) -> list:
        decoder = self.loop.decoder
        return decoder.unscaled_fragment(self.blocks[block], step, decoder.group(self.entry_of(block, step)))


class PackedLoop(MmaLoop):
    """What the loops for packed weights share: their stages, and how those are read."""

    releasing_warps = WARPGROUP_WARPS  # since each reads its own strips
    a_source = warpgroup.OperandSource.RMEM

    def __init__(self, problem: Problem, plan: Plan, tile: Tile, stage_operands: object) -> None:
        activations = batch_for_tma(problem, problem.b, problem.matrices_of(0)["b"])
        b = StagedOperand([activations], (tile.d_columns, tile.k), 1)
        super().__init__(problem, plan, tile, lambda problem, plan: (None, b))

    def choose_operands(self, problem: Problem, a: None, b: StagedOperand) -> list:
        """The gates' codes, the activations, any ups' codes, and then the entries of each."""
        tile = self.tile
        assert tile.k % BLOCK_K == 0, f"with packed weights, the tile's k must be a multiple of {BLOCK_K}"
        self.packing = problem.a.packing
        self.blocks = tile.k // BLOCK_K  # of a strip, in a k-tile
        self.groups = cute.ceil_div(tile.k, self.packing.form.group_k)  # likewise
        self.group_bytes = tile.m * self.packing.encoding.entry_bytes  # in a stage
        self.words_per_entry = cute.ceil_div(self.packing.encoding.entry_bytes, 2)
        weights = problem.matrices_of(0)["a"]
        halves = weights.halves(0) if tile.is_gated else [weights]
        codes = [self.stage_codes(problem, half) for half in halves]
        return [codes[0], b, *codes[1:], *[self.stage_entries(problem, half) for half in halves]]

    def stage_codes(self, problem: Problem, weights: PackedMatrix) -> StagedPart:
        """A row is a strip. A box may have only 256 elements along a side, so they are of the widest type."""
        packing = self.packing
        per_block = packing.block_bytes // Uint64.bytes
        start = packing.codes(weights.address, weights.first_row // STRIP_ROWS, 0, 0).address
        length = Int64(packing.blocks) * per_block
        layout = cute.make_layout((cute.ceil_div(weights.rows, STRIP_ROWS), length), (length, 1))
        codes = cute.make_tensor(pointer(Uint64, start), layout)
        return StagedPart(problem, codes, (self.tile.m // STRIP_ROWS, self.blocks * per_block))

    def stage_entries(self, problem: Problem, weights: PackedMatrix) -> StagedPart:
        """A column is a group. If it is deeper than a k-tile, several k-tiles each get a copy."""
        packing = self.packing
        per_strip = STRIP_ROWS * packing.encoding.entry_bytes // Uint32.bytes
        start = packing.entries(weights.address, weights.first_row // STRIP_ROWS, 0, 0).address
        shape = (cute.ceil_div(weights.rows, STRIP_ROWS) * per_strip, packing.groups)
        entries = cute.make_tensor(
            pointer(Uint32, start), cute.make_layout(shape, (1, Int64(packing.strips) * per_strip))
        )
        k_tiles_per_group = cute.ceil_div(packing.form.group_k, self.tile.k)
        return StagedPart(problem, entries, (self.group_bytes // Uint32.bytes, self.groups), k_tiles_per_group)

    def allocate(self, smem: utils.SmemAllocator, stages: list, warp: Int32) -> None:
        """Takes over half of the SM. If the stream's next kernel could start beside this one, some SMs would get two
        of its blocks, and others none."""
        if self.plan.buffer_bytes < HALF_OF_SHARED:
            smem.allocate(HALF_OF_SHARED - self.plan.buffer_bytes, 16)

    def start(self, ring: PipelineAsync, stages: list, share: Int32, warp: Int32) -> Tensor:
        self.ring = ring
        self.decoder = self.packing.decoder(self.mma.op.a_dtype)
        halves = self.tile.halves
        self.parts = list(zip([stages[0], *stages[2 : 1 + halves]], stages[1 + halves :]))
        self.first_strip = share * (self.tile.share_rows // STRIP_ROWS) + warp_in_warpgroup(warp)
        return wgmma.make_accumulators(self.mma, self.tile.share_rows, self.tile.n)

    def make_readers(self, stage: Int32, first_words: list | None = None) -> list:
        """One for each MMA row and each half, in the accumulators' order. `first_words` has those of each."""
        readers = []
        for mma_row in range(self.tile.share_mma_rows):
            strip = self.first_strip + mma_row * WARPGROUP_WARPS
            to_codes = strip * (self.blocks * self.packing.block_bytes)
            to_entries = strip * (STRIP_ROWS * self.packing.encoding.entry_bytes)
            for part in self.parts:
                codes, entries = [buffers[None, None, stage].iterator.address for buffers in part]
                own_words = first_words[len(readers)] if first_words else None
                readers.append(StripReader(self, codes + to_codes, entries + to_entries, own_words))
        return readers


class DecodingLoop(PackedLoop):
    """The work of a k-tile is cut into chunks of a few wgmmas. Two sets of registers take turns, so that one chunk is
    decoded while the tensor cores multiply the one before."""

    def start(self, ring: PipelineAsync, stages: list, share: Int32, warp: Int32) -> Tensor:
        self.b = self.mma.make_fragment_B(self.mma.get_slice(thread_in_warpgroup()).partition_B(stages[1]))

        # Wide wgmmas take long, and leave few registers, so their chunks are short. A k-tile needs an even number.
        strip_blocks = self.blocks * self.tile.share_mma_rows * self.tile.halves
        self.chunk_steps = STEPS // 2 if strip_blocks % 2 or self.plan.mma_n >= 128 else STEPS
        shape = (FRAGMENT_VALUES, 1, self.chunk_steps)
        self.fragments = [cute.make_rmem_tensor(shape, self.mma.op.a_dtype) for _ in range(2)]
        return super().start(ring, stages, share, warp)

    def multiply(self, accumulators: Tensor, position: PipelineState, k_tiles: Int32, meanwhile: object) -> None:
        self.previous = position.clone()
        for k_tile in dirk.range(k_tiles, unroll=1):
            self.ring.consumer_wait(position)  # a branch any later in the k-tile would serialise the wgmmas
            self.multiply_k_tile(accumulators, position.index, k_tile > 0)
            meanwhile()
            self.previous = position.clone()
            position.advance()

    def finish(self) -> None:
        warpgroup.wait_group(0)
        self.ring.consumer_release(self.previous)

    def multiply_k_tile(self, accumulators: Tensor, stage: Int32, follows_another: bool) -> None:
        readers = self.make_readers(stage)
        chunks = [
            (number, block, range(first, first + self.chunk_steps))
            for block in range(self.blocks)
            for first in range(0, STEPS, self.chunk_steps)
            for number in range(len(readers))
        ]
        values = wgmma.values_per_thread(self.plan.mma_n)
        for i, (number, block, steps) in enumerate(chunks):
            for coming, coming_block, _ in chunks[i : i + 2]:  # the reads run one chunk ahead
                readers[coming].read(coming_block)
            warpgroup.wait_group(1)  # the chunk before the last has finished with these registers
            if i == 1 and follows_another:  # and so has all of the previous k-tile with its stage
                self.ring.consumer_release(self.previous)
            a = self.fragments[i % 2]
            registers = readers[number].decode(block, steps)
            a.store(cute.TensorSSA(registers, len(registers), Uint32).bitcast(a.dtype).reshape(a.shape))
            own = cute.make_tensor(accumulators.iterator + number * values, cute.make_layout((values, 1, 1)))
            warpgroup.fence()
            for j, step in enumerate(steps):
                k_block = block * STEPS + step
                self.mma.set(warpgroup.Field.ACCUMULATE, k_block > 0 or follows_another)
                cute.gemm(self.mma, own, a[None, None, j], self.b[None, None, k_block, stage], own)
            warpgroup.commit_group()

"""The MMA loop for a few tokens and weights that are integers in long groups. It multiplies by mma.sync, whose results
the threads can read at once. So it can scale each group's sums, which takes far fewer instructions than scaling the
weights, and it is those that limit such a tile."""

from __future__ import annotations

import dirk
from dirk import Float32, Int32, cute
from dirk.cute import Tensor, arch
from dirk.kernels.common.mma_sync import load_matrices, multiply
from dirk.kernels.packed.layout import BLOCK_K, STEP_K, STEPS
from dirk.pipeline import PipelineAsync, PipelineState

from .decoding import LINE_BYTES, MOST_MATRICES, PackedLoop

MMA_N = 8
MMA_VALUES = 4  # the accumulators that a thread has of one instruction: two of its first row, and two of its second
STEPS_PER_READ = 2  # of the activations, that one ldmatrix brings for an MMA's columns
ZEROS = [0.0] * MMA_VALUES


class NarrowDecodingLoop(PackedLoop):
    def start(self, ring: PipelineAsync, stages: list, share: Int32, warp: Int32) -> Tensor:
        self.activations = stages[1]
        self.columns = self.tile.d_columns // MMA_N  # of MMAs
        self.group_steps = min(self.packing.form.group_k, self.tile.k) // STEP_K
        return super().start(ring, stages, share, warp)

    def begin_reading(self, position: PipelineState) -> tuple:
        """Waits for a stage, and starts the reads of its first block. That takes some 250 cycles, with too few warps to
        hide them, so the loop does it before it has finished with the stage before."""
        self.ring.consumer_wait(position)
        readers = self.make_readers(position.index)
        for reader in readers:
            reader.read(0)
        first_words = [(tuple(reader.blocks[0]), tuple(reader.entry_words)) for reader in readers]
        return first_words, self.read_activations(position.index, 0)

    def multiply(self, accumulators: Tensor, position: PipelineState, k_tiles: Int32, meanwhile: object) -> None:
        accumulators.fill(0)
        reads = self.begin_reading(position)
        for k_tile in dirk.range(k_tiles, unroll=1):
            following = position.clone()
            if k_tile + 1 < k_tiles:  # the last begins to read its own stage again, which saves a branch
                following.advance()
            reads = self.multiply_k_tile(accumulators, position.index, reads, following)
            arch.sync_warp()  # one lane releases the stage for all
            self.ring.consumer_release(position)
            position.advance()

    def multiply_k_tile(self, accumulators: Tensor, stage: Int32, reads: tuple, following: PipelineState) -> tuple:
        """`reads` is from begin_reading, and so is the result."""
        readers = self.make_readers(stage, reads[0])
        activations = {0: reads[1]}
        # With a single sum, each MMA would wait for the one before. So then the steps take turns at two.
        chains = 2 if len(readers) * self.columns == 1 and self.group_steps > 2 else 1
        sums = {}
        for number in range(self.blocks * STEPS):
            block, step = divmod(number, STEPS)
            if step == 0:  # all the reads run a block ahead
                activations[block] = [*activations[block], *self.read_activations(stage, number + STEPS_PER_READ)]
                if block + 1 == self.blocks:
                    next_reads = self.begin_reading(following)
                else:
                    activations[block + 1] = self.read_activations(stage, number + STEPS)
                    for reader in readers:
                        reader.read(block + 1)
            read, first = divmod(2 * step, MOST_MATRICES)
            b = [words[first : first + 2] for words in activations[block][read * self.columns :]]
            for i, reader in enumerate(readers):
                a = reader.decode_unscaled(block, step)
                chain = (i, number % chains)
                old = sums[chain] if number % self.group_steps >= chains else [ZEROS] * self.columns
                sums[chain] = [self.multiply_add(a, b[column], old[column]) for column in range(self.columns)]
                if number % self.group_steps + chains >= self.group_steps:
                    self.add_scaled(accumulators, i, sums[chain], self.decoder.scales(reader.entry_of(block, step)))
        return next_reads

    def read_activations(self, stage: Int32, first_step: int) -> list:
        """For each MMA column, two registers for that step of the k-tile and two for the next. For each block, a stage
        has a swizzled line of each token."""
        block, step = divmod(first_step, STEPS)
        element_bytes = self.activations.dtype.bytes
        token = arch.lane_idx() & MMA_N - 1
        in_line = ((arch.lane_idx() >> 3) + 2 * step ^ token) * LINE_BYTES
        start = self.activations[None, None, stage].iterator.address + (token * BLOCK_K * element_bytes + in_line)
        offsets = [self.activations.layout((column * MMA_N, block * BLOCK_K, 0)) for column in range(self.columns)]
        return [load_matrices(start + offset * element_bytes, MOST_MATRICES) for offset in offsets]

    def multiply_add(self, a: list, b: list, c: list) -> tuple:
        return multiply(a, b, list(map(Float32, c)), self.mma.op.a_dtype)

    def add_scaled(self, accumulators: Tensor, strip: int, sums: list, scales: list) -> None:
        """`strip` counts the warp's own, and `sums` has its values of each MMA column."""
        first = strip * self.columns * MMA_VALUES
        for i, value in enumerate([value for column in sums for value in column]):
            accumulators[first + i] = cute.math.fma(value, scales[i // 2 % 2], accumulators[first + i])

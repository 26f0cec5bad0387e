"""The consumers that multiply by wgmma, for so many rows that mma.sync could not keep up with memory.

One warpgroup, the scorer, multiplies 64 rows by a tile of keys and takes the softmax. It sends the weights to the
others, which each multiply them by up to 256 columns of the values, while the scorer goes on to the next tile. All hold
their rows alike, so a message goes from a thread to the thread of the same number."""

from __future__ import annotations

import dirk
from dirk import Float32, Int32, Int64, Uint32, cute, utils
from dirk.cute import arch
from dirk.cute.nvgpu import OperandMajorMode, warpgroup
from dirk.pipeline import PipelineAsync, PipelineState
from dirk.utils import hopper_helpers as sm90

from ...common import rings
from ...common.warpgroups import WARPGROUP_THREADS, WARPGROUP_WARPS, thread_in_warpgroup
from ...common.wgmma import MMA_M, issue_wgmmas, make_accumulators
from ..rows import WARP_ROWS, by_row, first_own_column, half_of, interleaved, own_rows, pack
from ..softmax import RowSoftmax
from .loader import PANEL_CHUNKS, CopiedStages, Loader
from .results import Results
from .rows import VECTOR, Row, Total, own_columns, state_of
from .schedule import Piece

MOST_COLUMNS = 256  # of one warpgroup
BARRIER = 1  # the scorer's. 0 is the whole block's
REGISTERS = {"producer": 64, "scorer": 96, "values": 176}  # of a thread, where there are four warpgroups


class Warpgroups:
    def __init__(self, results: Results, loader: Loader) -> None:
        plan = self.plan = results.plan
        self.results, self.problem, self.keys, self.values = results, results.problem, loader.keys, loader.values
        self.dtype = self.keys.dtype
        self.queries = CopiedStages(self.dtype, MMA_M, plan.form.head_size, 1)
        self.value_groups = cute.ceil_div(plan.form.value_size, MOST_COLUMNS)
        self.width = min(cute.round_up(plan.form.value_size, self.values.panel_size), MOST_COLUMNS)  # of a warpgroup
        self.warps = (1 + self.value_groups) * WARPGROUP_WARPS
        self.releasing_warps = self.value_groups * WARPGROUP_WARPS
        self.weight_vectors = plan.tile_keys // 16  # of a thread
        assert self.weight_vectors >= 2, "a piece's last message has the states of two rows in their place"

    def allocate(self, smem: utils.SmemAllocator) -> None:
        """The whole block calls this, and waits here."""
        self.queries.allocate(smem)
        self.weights = smem.allocate_array(Uint32, self.weight_vectors * WARPGROUP_THREADS * VECTOR, 16)
        self.corrections = smem.allocate_array(Float32, WARPGROUP_THREADS * 2, 8)
        barriers = smem.allocate_array(Int64, rings.BARRIERS_PER_STAGE)
        self.mail = rings.make_thread_ring(barriers, 1, self.releasing_warps)

    def vector_at(self, vector: int) -> cute.Pointer:
        return self.weights + (vector * WARPGROUP_THREADS + thread_in_warpgroup()) * VECTOR

    def own_corrections(self) -> cute.Pointer:
        return self.corrections + thread_in_warpgroup() * 2

    def become_producer(self) -> None:
        if self.value_groups > 1:
            arch.setmaxregister_decrease(REGISTERS["producer"])

    def run(self, ring: PipelineAsync, warp: Int32) -> None:
        """`warp` counts from the first consumer."""
        schedule = self.results.schedule
        position = rings.consumer_position(self.plan.stages)
        if warp < WARPGROUP_WARPS:
            if self.value_groups > 1:
                arch.setmaxregister_decrease(REGISTERS["scorer"])
            message = rings.producer_position(1)
            schedule.for_each_piece(lambda piece: self.score(piece, ring, position, message))
        else:
            if self.value_groups > 1:
                arch.setmaxregister_increase(REGISTERS["values"])
            message = rings.consumer_position(1)
            group = warp // WARPGROUP_WARPS - 1
            schedule.for_each_piece(lambda piece: self.add_values(piece, ring, position, message, group))

    def rows_of(self, piece: Piece) -> list:
        return [Row(piece.unit, index) for index in own_rows(thread_in_warpgroup() // arch.WARP_SIZE * WARP_ROWS)]

    def make_mma(self, columns: int, b_major: OperandMajorMode, a_source: warpgroup.OperandSource) -> cute.TiledMma:
        majors = OperandMajorMode.K, b_major
        return sm90.make_trivial_tiled_mma(
            self.dtype, self.dtype, *majors, Float32, (1, 1, 1), (MMA_M, columns), a_source
        )

    def load_queries(self, piece: Piece) -> None:
        arch.barrier(BARRIER, WARPGROUP_THREADS)  # no wgmma still reads those of the last piece
        for first in dirk.range(0, MMA_M, WARPGROUP_THREADS // PANEL_CHUNKS, unroll=1):
            row = Row(piece.unit, first + thread_in_warpgroup() // PANEL_CHUNKS)
            self.queries.copy_row(0, row.index, row.at(self.problem.q).address, row.is_valid)
        arch.cp_async_commit_group()
        arch.cp_async_wait_group(0)
        arch.fence_view_async_shared()
        arch.barrier(BARRIER, WARPGROUP_THREADS)

    def score(self, piece: Piece, ring: PipelineAsync, position: PipelineState, message: PipelineState) -> None:
        mma = self.make_mma(self.plan.tile_keys, OperandMajorMode.K, warpgroup.OperandSource.SMEM)
        thread_mma = mma.get_slice(thread_in_warpgroup())
        queries = mma.make_fragment_A(thread_mma.partition_A(self.queries.tensor))[None, None, None, 0]
        keys = mma.make_fragment_B(thread_mma.partition_B(self.keys.tensor))
        products = make_accumulators(mma, MMA_M, self.plan.tile_keys)
        self.load_queries(piece)
        rows = self.rows_of(piece)
        softmaxes = [RowSoftmax(row.scores) for row in rows]

        for tile in dirk.range(piece.first, piece.end, unroll=1):
            ring.consumer_wait(position)
            if not self.plan.uses_tma or (tile == piece.unit.first) | (tile == piece.unit.end - 1):
                arch.fence_view_async_shared()  # between cp.async's writes and wgmma's reads
            warpgroup.fence()
            issue_wgmmas(mma, products, queries, keys[None, None, None, position.index], accumulates=False)
            warpgroup.commit_group()
            warpgroup.wait_group(0)
            position.advance()
            first_key, halves = tile * self.plan.tile_keys, by_row(products.load().values)
            logits = [row.logits(own, first_key, branches=True) for row, own in zip(rows, halves)]
            weights, corrections = zip(*[softmax.update(x) for softmax, x in zip(softmaxes, logits)])
            self.send(message, pack(interleaved(weights), self.dtype), corrections)

        self.send(message, [x.bitcast(Uint32) for softmax in softmaxes for x in state_of(softmax)], None)

    def send(self, message: PipelineState, words: list, corrections: tuple | None) -> None:
        self.mail.producer_acquire(message)
        for first in range(0, len(words), VECTOR):
            self.vector_at(first // VECTOR).write(range(VECTOR), words[first : first + VECTOR])
        if corrections:
            self.own_corrections().write(range(2), corrections)
        self.mail.producer_commit(message)
        message.advance()

    def receive(self, message: PipelineState, vectors: int) -> tuple:
        self.mail.consumer_wait(message)
        words = [word for i in range(vectors) for word in self.vector_at(i).read(range(VECTOR))]
        corrections = self.own_corrections().read(range(2))
        self.mail.consumer_release(message)
        message.advance()
        return words, corrections

    def add_values(
        self, piece: Piece, ring: PipelineAsync, position: PipelineState, message: PipelineState, group: Int32
    ) -> None:
        # ptxas would refuse one wgmma of 256 columns, for the few registers with which the kernel starts.
        width = self.width
        mma = self.make_mma(
            width // 2 if width == MOST_COLUMNS else width, OperandMajorMode.MN, warpgroup.OperandSource.RMEM
        )
        by_column = cute.local_tile(self.values.transposed(), (width, self.plan.tile_keys), (group, 0))
        values = mma.make_fragment_B(mma.get_slice(thread_in_warpgroup()).partition_B(by_column))
        weights = cute.make_rmem_tensor(mma.partition_shape_A((MMA_M, self.plan.tile_keys)), self.dtype)
        accumulators = make_accumulators(mma, MMA_M, width)
        accumulators.fill(0)

        for _ in dirk.range(piece.first, piece.end, unroll=1):
            # The scorer has seen the stage full, and has finished with its keys.
            words, corrections = self.receive(message, self.weight_vectors)
            weights.store(cute.TensorSSA(words, len(words), Uint32).bitcast(self.dtype).reshape(weights.shape))
            if arch.vote_any_sync((corrections[0] != 1) | (corrections[1] != 1)):
                corrected = [x * corrections[half_of(i)] for i, x in enumerate(accumulators.load().values)]
                accumulators.store(cute.TensorSSA(corrected, accumulators.shape, Float32))
            warpgroup.fence()
            issue_wgmmas(mma, accumulators, weights, values[None, None, None, position.index], accumulates=True)
            warpgroup.commit_group()
            warpgroup.wait_group(0)
            if arch.lane_idx() == 0:
                ring.consumer_release(position)
            position.advance()

        states = [word.bitcast(Float32) for word in self.receive(message, 2)[0]]
        columns = [group * width + first_own_column() + column for column in own_columns(width // 4)[::2]]
        for half, row in enumerate(self.rows_of(piece)):
            total = Total(row, 0)
            total.maximum, total.power, total.sum, _ = states[half * VECTOR : (half + 1) * VECTOR]
            total.values = by_row(accumulators.load().values)[half]
            if row.is_valid:
                self.results.write(piece, row, total, columns)

"""The consumers that multiply by mma.sync. A warp takes 16 rows, some of each tile's keys, and some of the values'
columns. It has a softmax of its own, so warps that share out the keys meet only at the end of a piece, to add up their
results. Those that share out the columns share out the keys' elements too, and add up their products for every tile."""

from __future__ import annotations

import _core
import dirk
from dirk import Float16, Float32, Int32, Uint32, cute, utils
from dirk.cute import arch
from dirk.pipeline import PipelineAsync, PipelineState

from ...common.bounds import load_or_zero, unpack_words
from ...common.conversions import convert_vector
from ...common.mma_sync import MMA_K, load_matrices, multiply
from ...common.rings import consumer_position
from ..hopper.tiles import PANEL_BYTES
from ..rows import WARP_ROWS, own_rows, pack
from ..softmax import QUAD, RowSoftmax
from .loader import CHUNK, PANEL_CHUNKS, Loader
from .results import Results, runs_of
from .rows import VECTOR, Row, Total, state_of
from .schedule import Piece

STEP_BYTES = 2 * CHUNK  # of each of 16 keys, which one ldmatrix reads
BARRIER = 1  # 0 is the whole block's


def add_up(vectors: list) -> list:
    return [sum(terms[1:], terms[0]) for terms in zip(*vectors)]


def widen(word: Uint32) -> list:
    """Four e4m3 as two words of f16."""
    if _core.target_has("fp8"):
        text = "cvt.rn.f16x2.e4m3x2 $0, $1;"
        halves = _core.repack((word,), dirk.Uint16)
        return [_core.asm(text, half, result=Uint32, effects="none", needs="fp8", ptx=81) for half in halves]
    narrow = cute.TensorSSA(_core.repack((word,), dirk.Float8E4M3FN), 4, dirk.Float8E4M3FN)
    return list(_core.repack(convert_vector(narrow, Float16).values, Uint32))


class Warps:
    """An FP8 cache is widened to f16, which takes one instruction for two numbers, and q is then f16 too."""

    def __init__(self, results: Results, loader: Loader) -> None:
        plan = self.plan = results.plan
        self.results, self.problem, self.keys, self.values = results, results.problem, loader.keys, loader.values
        self.is_narrow = self.keys.dtype.bytes == 1
        self.dtype = Float16 if self.is_narrow else self.keys.dtype
        self.halves = 2 if plan.rows >= WARP_ROWS else 1  # of a lane's two rows, those that are in use
        self.row_warps = cute.ceil_div(plan.rows, WARP_ROWS)
        self.warps = self.releasing_warps = plan.key_warps * self.row_warps * plan.column_warps
        self.warp_keys = plan.tile_keys // plan.key_warps
        self.step_elements = STEP_BYTES // self.keys.dtype.bytes
        self.key_steps = cute.ceil_div(plan.form.head_size, self.step_elements * plan.column_warps)
        self.value_steps = cute.ceil_div(plan.form.value_size, self.step_elements * plan.column_warps)
        self.warp_columns = self.value_steps * self.step_elements
        assert plan.column_warps == 1 or (plan.column_warps, self.row_warps) == (PANEL_BYTES // STEP_BYTES, 1)
        self.state_column = self.warp_columns * plan.column_warps
        self.pitch = self.state_column + 2 * VECTOR  # of a row of the buffer, whose rows then start in different banks

    def allocate(self, smem: utils.SmemAllocator) -> None:
        """The buffer has the rows of each key warp, and in an invariant plan those of the unit's pieces so far."""
        layers = self.plan.key_warps + self.plan.is_invariant
        self.buffer = smem.allocate_array(Float32, layers * self.plan.rows * self.pitch, 16)
        if self.plan.column_warps > 1:  # two tiles' products, so that one barrier is enough for each
            self.traded = smem.allocate_array(Float32, 2 * self.warps * self.plan.rows * self.plan.tile_keys, 16)

    def buffer_at(self, layer: Int32, row: Int32, column: Int32) -> cute.Pointer:
        return self.buffer + (layer * self.plan.rows + row) * self.pitch + column

    def become_producer(self) -> None:
        """These warps need no registers from the producer."""

    def run(self, ring: PipelineAsync, warp: Int32) -> None:
        """`warp` counts from the first consumer."""
        self.warp = warp
        shape = (self.plan.key_warps, self.row_warps, self.plan.column_warps)
        self.key_warp, self.row_warp, self.column_warp = [
            x if n > 1 else 0 for x, n in zip(cute.idx2crd(warp, shape), shape)
        ]
        position = consumer_position(self.plan.stages)
        self.results.schedule.for_each_piece(lambda piece: self.consume(piece, ring, position))

    def consume(self, piece: Piece, ring: PipelineAsync, position: PipelineState) -> None:
        rows = [Row(piece.unit, index) for index in own_rows(self.row_warp * WARP_ROWS)[: self.halves]]
        queries, query_scales = zip(*[self.load_query(row) for row in rows])
        softmaxes = [RowSoftmax(row.scores) for row in rows]
        accumulators = [[Float32(0)] * (self.warp_columns // QUAD) for _ in range(2)]

        for tile in dirk.range(piece.first, piece.end, unroll=1):
            ring.consumer_wait(position)
            first_key = tile * self.plan.tile_keys + self.key_warp * self.warp_keys
            products = self.multiply_keys(queries, position.index)
            products = [
                own if scale is None else [x * scale for x in own] for own, scale in zip(products, query_scales)
            ]
            if self.plan.column_warps > 1:
                products = self.add_across_warps(products, position.count % 2)
            weights = []
            for half in range(self.halves):
                own, correction = softmaxes[half].update(rows[half].logits(products[half], first_key))
                weights.append(pack(own, self.dtype))
                accumulators[half] = [x * correction for x in accumulators[half]]
            accumulators = self.multiply_values(weights, accumulators, position.index)
            arch.sync_warp()
            if arch.lane_idx() == 0:
                ring.consumer_release(position)
            position.advance()

        self.meet()  # everybody has read what the last piece left in the buffer
        for row, softmax, values in zip(rows, softmaxes, accumulators):
            self.put_in_buffer(row, state_of(softmax), values)
        self.meet()
        for index in dirk.range(self.warp, piece.unit.rows, self.warps, unroll=1):
            self.finish_row(piece, Row(piece.unit, index))

    def meet(self) -> None:
        arch.barrier(BARRIER, self.warps * arch.WARP_SIZE)

    def first_chunk(self, step: int) -> Int32:
        """Of the two chunks of a key that one of this warp's steps takes. Column warps have a step of each panel."""
        return 2 * (step * self.plan.column_warps + self.column_warp)

    def load_query(self, row: Row) -> tuple:
        """Gives the lane's words of A for a row, two for each 16 elements, and what to multiply their products by, or
        None. A lane's elements are those that ldmatrix gives it of a key: four bytes of every 16."""
        dtype = self.problem.q.dtype
        run, period = 4 // self.keys.dtype.bytes, CHUNK // self.keys.dtype.bytes
        elements = []
        for chunk in range(2 * self.key_steps):
            element = (self.first_chunk(chunk // 2) + chunk % 2) * period + arch.lane_idx() % QUAD * run
            is_inside = row.is_valid & (element < self.plan.form.head_size)
            words = load_or_zero(row.at(self.problem.q, element).address, run * dtype.bytes, is_inside)
            elements += unpack_words(words, 4, dtype)
        if dtype is self.dtype:
            return _core.repack(elements, Uint32), None
        values = convert_vector(cute.TensorSSA(elements, len(elements), dtype), Float32).values
        if dtype.bytes == 1:
            return pack(values, self.dtype), None
        # A power of two brings the largest bf16 to the top of f16's range. Those within 2^-31 of it stay exact.
        largest = arch.warp_reduction_max(max([abs(x) for x in values]), QUAD)
        scale = Uint32(max(largest, 2.0**-100).bitcast(Uint32) & 0x7F800000).bitcast(Float32) * 2.0**-14
        inverse = Uint32(0x7F000000 - scale.bitcast(Uint32)).bitcast(Float32)
        return pack([x * inverse for x in values], self.dtype), scale

    def multiply_into(self, sums: list, first: int, a: list, k_block: int, b: list) -> None:
        """`sums` has a list for each of the lane's two rows, and `a` for each that is in use. This adds to two of each
        row's sums, from `first` on."""
        words = [a[half][2 * k_block + i] if half < self.halves else Uint32(0) for i in range(2) for half in range(2)]
        new = multiply(words, b, sums[0][first : first + 2] + sums[1][first : first + 2], self.dtype)
        sums[0][first : first + 2], sums[1][first : first + 2] = new[:2], new[2:]

    def multiply_keys(self, queries: list, stage: Int32) -> list:
        """Each MMA waits for the one that it adds to. So with few keys, the odd steps have sums of their own."""
        lane, keys = arch.lane_idx(), self.warp_keys
        row = self.key_warp * keys + lane // 16 * 8 + lane % 8
        chains = [[[Float32(0)] * (keys // QUAD) for _ in range(2)] for _ in range(2 if keys == MMA_K else 1)]
        for step in range(self.key_steps):
            panel, chunk = divmod(2 * step * self.plan.column_warps, PANEL_CHUNKS)
            address = self.keys.vector_address(stage, panel, row, chunk + self.first_chunk(0) + lane // 8 % 2)
            products = chains[step % len(chains)]
            for key in range(0, keys, MMA_K):
                words = load_matrices(address + key * PANEL_BYTES, transposes=False)
                for first, pair in ((key // QUAD, words[:2]), (key // QUAD + 2, words[2:])):
                    if self.is_narrow:
                        self.multiply_into(products, first, queries, 2 * step, widen(pair[0]))
                        self.multiply_into(products, first, queries, 2 * step + 1, widen(pair[1]))
                    else:
                        self.multiply_into(products, first, queries, step, pair)
        return [add_up(halves) for halves in zip(*chains)]

    def add_across_warps(self, products: list, side: Int32) -> list:
        """Every warp gets the same sums."""
        length = len(products[0])

        def at(warp: Int32, half: int, first: int) -> cute.Pointer:
            before = ((side * self.warps + warp) * self.halves + half) * length + first
            return self.traded + before * arch.WARP_SIZE + arch.lane_idx() * VECTOR

        def read(warp: int, half: int) -> list:
            return [x for first in range(0, length, VECTOR) for x in at(warp, half, first).read(range(VECTOR))]

        for half, own in enumerate(products):
            for first in range(0, length, VECTOR):
                at(self.warp, half, first).write(range(VECTOR), own[first : first + VECTOR])
        self.meet()
        return [add_up([read(warp, half) for warp in range(self.warps)]) for half in range(self.halves)]

    def multiply_values(self, weights: list, accumulators: list, stage: Int32) -> list:
        lane = arch.lane_idx()
        row = self.key_warp * self.warp_keys + lane % 16
        first_panel = self.column_warp * (self.value_steps * STEP_BYTES // PANEL_BYTES)
        for key in range(0, self.warp_keys, MMA_K):
            for step in range(self.value_steps):
                panel, chunk = divmod(2 * step, PANEL_CHUNKS)
                address = self.values.vector_address(stage, first_panel + panel, row, chunk + lane // 16)
                words = load_matrices(address + key * PANEL_BYTES, transposes=True)
                operands = [words[:2], words[2:]]
                if self.is_narrow:
                    # ldmatrix transposes pairs of bytes, so a word has two columns of two keys. One MMA takes the even
                    # columns, and the next the odd ones.
                    by_column = [widen(Uint32(arch.prmt(word, word, 0x3120))) for word in words]
                    operands = [*zip(*by_column[:2]), *zip(*by_column[2:])]
                for i, b in enumerate(operands):
                    self.multiply_into(accumulators, 2 * (step * len(operands) + i), weights, key // MMA_K, b)
        return accumulators

    def put_in_buffer(self, row: Row, state: list, values: list) -> None:
        order = (0, 2, 1, 3) if self.is_narrow else (0, 1)  # of the accumulators that hold neighbouring columns
        own = self.column_warp * self.warp_columns + arch.lane_idx() % QUAD * len(order)
        for first in range(0, len(values), len(order)):
            target = self.buffer_at(self.key_warp, row.index, own + first * QUAD)
            target.write(range(len(order)), [values[first + i] for i in order])
        if own == 0:
            self.buffer_at(self.key_warp, row.index, self.state_column).write(range(VECTOR), state)

    def finish_row(self, piece: Piece, row: Row) -> None:
        """One warp adds up the key warps' results, and writes them."""
        width = self.plan.form.value_size
        columns = [first + arch.lane_idx() * VECTOR for first in range(0, width, arch.WARP_SIZE * VECTOR)]

        def read(layer: int) -> tuple:
            vectors = [self.buffer_at(layer, row.index, min(x, width - VECTOR)).read(range(VECTOR)) for x in columns]
            state = self.buffer_at(layer, row.index, self.state_column).read(range(VECTOR))
            return state, [x for vector in vectors for x in vector]

        total = Total(row, len(columns) * VECTOR)
        total.add([read(layer) for layer in range(self.plan.key_warps)])
        if self.plan.is_invariant and not piece.is_partial:
            # This block has all the unit's pieces, and adds them up just as the second kernel would.
            so_far = Total(row, len(total.values))
            if not piece.is_first:
                so_far.add([read(self.plan.key_warps)])
            so_far.add([(state_of(total), total.values)])
            total = so_far
            if not piece.is_last:
                self.keep(row, total, columns)
                return
        self.results.write(piece, row, total, columns)

    def keep(self, row: Row, total: Total, columns: list) -> None:
        arch.sync_warp()  # every lane has read what this replaces
        for column, values in runs_of(total.values, columns):
            if column < self.plan.form.value_size:
                self.buffer_at(self.plan.key_warps, row.index, column).write(range(VECTOR), values)
        if arch.lane_idx() == 0:
            self.buffer_at(self.plan.key_warps, row.index, self.state_column).write(range(VECTOR), state_of(total))

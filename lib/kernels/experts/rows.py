"""Moves features between the tokens and the experts' rows. Each of these is the other's gradient.

combine   A token is the weighted sum of its slots' rows, added in the slots' order in f32.
spread    Each slot's row is its token, times its weight. It can also give the dot product of the token with the slot's
          row of another matrix, which is the gradient of combine's weight."""

from __future__ import annotations

from dataclasses import dataclass

import _core
import dirk
from dirk import Boolean, Float32, Int32, Int64, Uint32, Uint64, cute
from dirk.cute import arch

from ..common.calls import argument, compile_call
from ..common.conversions import convert
from ..common.elements import ELEMENTS
from ..common.memory import pointer
from ..norm.rms_norm import Rows

THREADS = 128
LOADS_IN_FLIGHT = 4  # of each thread, for each matrix


@dataclass(frozen=True)
class Plan:
    task: str  # "combine" or "spread"
    type: str  # of the tokens and the rows
    weight_type: str  # of the weights and the dot products; "void" if there are no weights
    has_dots: bool
    vector: int  # the elements that one access moves. It divides the features and every address


class Mover:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.dtype = ELEMENTS[plan.type].dtype
        self.count = argument(Int32, "tokens")
        self.top_k = argument(Int32, "top_k")
        self.features = argument(Int32, "features")
        self.slot_rows = pointer(Int32, argument(Int64, "slot_rows"))
        self.tokens, self.rows, self.other_rows = [
            Rows(argument(Int64, name), Int64(self.features), self.dtype, plan.vector)
            for name in ("token_data", "row_data", "other_row_data")
        ]
        self.weights = None
        if plan.weight_type != "void":
            self.weights = pointer(ELEMENTS[plan.weight_type].dtype, argument(Int64, "weights"))
            self.dots = pointer(self.weights.dtype, argument(Int64, "dots"))

    def launch(self, stream: Uint64) -> None:
        if self.plan.task == "combine":
            self.blocks_per_token = cute.ceil_div(self.features, THREADS * self.plan.vector)
            kernel, blocks = self.combine(), self.count * self.blocks_per_token
        else:
            kernel, blocks = self.spread(), cute.ceil_div(self.count * self.top_k, THREADS // arch.WARP_SIZE)
        kernel.launch(blocks, THREADS, stream=stream, use_pdl=_core.target_has("dependent_launch"))

    def wait_for_previous_kernel(self) -> None:
        if _core.target_has("dependent_launch"):
            arch.griddepcontrol_launch_dependents()
            arch.griddepcontrol_wait()

    def read_slot(self, slot: Int32) -> tuple:
        """Its row, whether it has one, and its weight."""
        row = self.slot_rows.read((slot,))[0]
        weight = convert(self.weights.read((slot,))[0], Float32) if self.weights is not None else Float32(1)
        return Int64(row), Uint32(row) < Uint32(self.count * self.top_k), weight

    def load(self, matrix: Rows, row: Int64, column: Int32, is_wanted: Boolean) -> list:
        return [convert(x, Float32) for x in matrix.load(row, column, is_wanted & (column < self.features))]

    def store(self, matrix: Rows, row: Int64, column: Int32, is_wanted: Boolean, values: list) -> None:
        matrix.store(row, column, is_wanted & (column < self.features), [convert(x, self.dtype) for x in values])

    @cute.kernel
    def combine(self) -> None:
        """A thread has one vector of one token."""
        token, part = divmod(arch.block_idx()[0], self.blocks_per_token)
        column = (part * THREADS + arch.thread_idx()[0]) * self.plan.vector
        self.wait_for_previous_kernel()
        sums = [Float32(0)] * self.plan.vector
        for first in dirk.range(0, self.top_k, LOADS_IN_FLIGHT, unroll=1):
            slots = [
                self.read_slot(token * self.top_k + min(first + i, self.top_k - 1)) for i in range(LOADS_IN_FLIGHT)
            ]
            terms = []
            for i, (row, has_row, weight) in enumerate(slots):
                counts = has_row & (first + i < self.top_k)
                terms.append((weight if counts else Float32(0), self.load(self.rows, row, column, counts)))
            for weight, values in terms:
                sums = [cute.math.fma(weight, x, total) for x, total in zip(values, sums)]
        self.store(self.tokens, Int64(token), column, True, sums)

    @cute.kernel
    def spread(self) -> None:
        """A warp has one slot."""
        slot = arch.block_idx()[0] * (THREADS // arch.WARP_SIZE) + arch.warp_idx()
        self.wait_for_previous_kernel()
        if slot < self.count * self.top_k:
            token = Int64(slot // self.top_k)
            row, has_row, weight = self.read_slot(slot)
            step = arch.WARP_SIZE * self.plan.vector
            dot = Float32(0)
            for first in dirk.range(0, self.features, LOADS_IN_FLIGHT * step, unroll=1):
                columns = [first + i * step + arch.lane_idx() * self.plan.vector for i in range(LOADS_IN_FLIGHT)]
                vectors = [self.load(self.tokens, token, column, has_row) for column in columns]
                if self.plan.has_dots:
                    others = [self.load(self.other_rows, row, column, has_row) for column in columns]
                    for vector, other in zip(vectors, others):
                        for x, y in zip(vector, other):
                            dot = cute.math.fma(x, y, dot)
                for column, values in zip(columns, vectors):
                    self.store(self.rows, row, column, has_row, [weight * x for x in values])
            if self.plan.has_dots:
                dot = arch.warp_reduction_sum(dot)
                if arch.lane_idx() == 0:
                    self.dots.write((slot,), (convert(dot, self.dots.dtype),))


def specialise(plan: Plan) -> object:
    return compile_call(plan.task, lambda resident_blocks, stream: Mover(plan).launch(stream))

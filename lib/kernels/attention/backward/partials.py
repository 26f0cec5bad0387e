"""Too few tiles of keys would leave SMs idle. The blocks of queries are then dealt out in turn to several splits, each
of which has tiles of its own. They write their d_k and d_v to the workspace in f32, and a last kernel adds them up."""

from __future__ import annotations

from dataclasses import dataclass

import dirk
from dirk import Float32, Int32, Int64, Uint64, cute
from dirk.cute import arch

from ...common.calls import argument, compile_call
from ...common.memory import pointer
from .. import rows
from ..form import Form
from ..hopper.orders import divide
from ..problem import ALIGNMENT, HeadTensor, Problem, Sequence

WARPS = 8
VECTOR = 4


@dataclass(frozen=True)
class Plan:
    form: Form


class Partials:
    """A row has a key's d_k and then its d_v. Make it in the host function."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.splits = problem, argument(Int32, "splits")
        self.values = pointer(Float32, argument(Int64, "partials", ALIGNMENT))
        self.row_size = problem.form.head_size + problem.form.value_size

    def row(self, sequence: Sequence, split: Int32, key: Int32) -> cute.Pointer:
        """`split` counts those of all the KV heads."""
        matrix = sequence.key_batch * self.problem.kv_heads * self.splits + split
        return self.values + (Int64(matrix) * self.problem.k.extents[2] + (sequence.first_key + key)) * self.row_size

    def store(self, sequence: Sequence, split: Int32, keys: tuple, tensor: HeadTensor, values: list) -> None:
        """Writes a lane's values of its two rows of d_k or d_v."""
        first = self.problem.form.head_size if tensor is self.problem.d_v else 0
        for key, own in zip(keys, rows.by_row(values)):
            if key < sequence.key_room:
                start = self.row(sequence, split, key) + (first + rows.first_own_column())
                start.write([i // 2 * 8 + i % 2 for i in range(len(own))], own)


def _add_row(partials: Partials, sequence: Sequence, kv_head: Int32, key: Int32) -> None:
    problem, head_size = partials.problem, partials.problem.form.head_size
    for vector in dirk.range(arch.lane_idx(), partials.row_size // VECTOR, arch.WARP_SIZE, unroll=1):
        element, total = vector * VECTOR, [Float32(0)] * VECTOR
        for split in dirk.range(kv_head * partials.splits, (kv_head + 1) * partials.splits):
            total = [x + y for x, y in zip(total, (partials.row(sequence, split, key) + element).read(range(VECTOR)))]
        rounded = [problem.k.dtype(x) for x in total]
        if element < head_size:
            sequence.key_at(problem.d_k, kv_head, key, element).write(range(VECTOR), rounded)
        else:
            sequence.key_at(problem.d_v, kv_head, key, element - head_size).write(range(VECTOR), rounded)


@cute.kernel
def attention_add_partials(problem: Problem, partials: Partials, blocks: Int32) -> None:
    """A warp takes a key at a time."""
    rest, block = divide(arch.block_idx()[0], blocks)
    index, kv_head = divide(rest, problem.kv_heads)
    arch.griddepcontrol_wait()
    sequence = Sequence(problem, index)
    for key in dirk.range(block * WARPS + arch.warp_idx(), sequence.key_room, blocks * WARPS, unroll=1):
        _add_row(partials, sequence, kv_head, key)


def specialise(plan: Plan) -> object:
    def launch(resident_blocks: Int32, stream: Uint64) -> None:
        problem = Problem(plan.form)
        blocks = cute.ceil_div(argument(Int32, "usual_keys"), WARPS)
        kernel = attention_add_partials(problem, Partials(problem), blocks)
        kernel.launch(
            blocks * problem.kv_heads * problem.sequences, WARPS * arch.WARP_SIZE, stream=stream, use_pdl=True
        )

    return compile_call("attention_add_partials", launch)

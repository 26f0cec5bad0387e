"""Copies one or two views of tensors to the rows of packed matrices, and pads the rows with zeros.

A thread writes one vector of each of a few rows. If the source is contiguous down its columns, as a channels-first
tensor is, the thread reads columns and transposes them in its registers. A warp covers whole sectors on both sides."""

from __future__ import annotations

from dataclasses import dataclass

from dirk import Int32, Int64, Uint64, cute
from dirk.cute import arch

from ..common.calls import argument, compile_call
from ..common.launches import follow_previous_kernel
from ..common.memory import pointer
from ..gemm.form import Form
from ..gemm.matrices import lines_are_rows
from ..gemm.problem import Operand

THREADS = 128
VECTOR_BYTES = 16
FEWEST_ROWS = 4  # of a thread, so that it has enough loads in flight


@dataclass(frozen=True)
class Plan:
    form: Form  # its A and B are the sources
    count: int  # of copies


class Copy:
    def __init__(self, form: Form, number: int) -> None:
        self.source = Operand("ab"[number], form)
        self.shape = (argument(Int32, f"rows{number}"), argument(Int32, f"columns{number}"))
        self.dtype = self.source.element.dtype
        self.vector = VECTOR_BYTES // self.dtype.bytes
        self.to, self.ld = argument(Int64, f"to{number}", VECTOR_BYTES), argument(Int32, f"ld{number}", self.vector)
        self.vectors_across = self.ld // self.vector

        # A thread takes `runs` runs of neighbouring rows, which are `lanes_down` runs apart.
        self.transposes = not lines_are_rows(self.source.layout)
        self.run = min(max(self.source.alignment // self.dtype.bytes, 1), 8) if self.transposes else 1
        self.runs = max(FEWEST_ROWS // self.run, 1)
        self.lanes_across = 1
        self.lanes_down = 1
        if self.transposes:
            self.lanes_across = 2 if self.run * self.dtype.bytes < 4 else 4
            self.lanes_down = arch.WARP_SIZE // self.lanes_across
        self.patch_rows = self.lanes_down * self.runs * self.run  # a patch is what those lanes take together
        self.patches_across = cute.ceil_div(self.vectors_across, self.lanes_across)
        patches = Int64(cute.ceil_div(self.shape[0], self.patch_rows)) * self.patches_across
        self.blocks = Int32(cute.ceil_div(patches, THREADS // (self.lanes_across * self.lanes_down)))
        self.divisor = cute.FastDivmodDivisor(self.patches_across)

    def run_block(self, block: Int32) -> None:
        thread, lanes = arch.thread_idx()[0], self.lanes_across * self.lanes_down
        across, down, patch = cute.idx2crd(thread, (self.lanes_across, self.lanes_down, THREADS // lanes))
        patch_row, patch_column = divmod(Int32(block * (THREADS // lanes) + patch), self.divisor)
        column = Int32(patch_column * self.lanes_across + across) * self.vector
        firsts = [patch_row * self.patch_rows + (i * self.lanes_down + down) * self.run for i in range(self.runs)]
        matrix = self.source.at(0, (), self.shape)
        follow_previous_kernel()
        rows = [(first + i, row) for first in firsts for i, row in enumerate(self.read(matrix, first, column))]
        for row, values in rows:
            if (row < self.shape[0]) & (column < self.ld):
                (pointer(self.dtype, self.to) + (Int64(row) * self.ld + column)).write(range(self.vector), values)

    def read(self, matrix: object, row: Int32, column: Int32) -> list:
        """The values of each row of a run."""

        def partition(tensor: cute.Tensor) -> cute.Tensor:
            start = cute.domain_offset((Int32(row), column), tensor).iterator
            return cute.make_tensor(start, cute.make_layout((self.run, self.vector), tensor.stride))

        values = matrix.fetch(partition)[0].load().values
        return [values[i :: self.run] for i in range(self.run)]


@cute.kernel
def copy(copies: list) -> None:
    block = arch.block_idx()[0]
    if len(copies) == 1 or block < copies[0].blocks:
        copies[0].run_block(block)
    else:
        copies[1].run_block(block - copies[0].blocks)


def specialise(plan: Plan) -> object:
    def launch(resident_blocks: Int32, stream: Uint64) -> None:
        copies = [Copy(plan.form, number) for number in range(plan.count)]
        blocks = sum([each.blocks for each in copies])
        # If it started early, its blocks would crowd onto the few SMs that a GEMM before it leaves free.
        copy(copies).launch(blocks, THREADS, stream=stream)

    return compile_call("copy", launch)

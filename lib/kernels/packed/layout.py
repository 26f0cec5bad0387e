"""Where packed weights lie. src/ops/packed/layout.c works out the sizes.

A row here is one output's weights, as in a checkpoint's (n, k). A matrix has up to four parts:

codes    A strip is 16 rows, and its blocks of 64 along k follow each other. A block has a few words for each lane of
         a warp, as (lane, word). They hold the weights that the lane gives to four MMAs as their A.
entries  For each group and then each strip, a few lines of 16 bytes. Number i of a line is for rows i and i + 8, which
         are one lane's. Two lines make one of the words that an encoding reads.
factors  An f32 for each row, which the epilogue multiplies by. Only NVFP4 has them.
order    For each k of the codes, the column of the activations that belongs to it, or -1 for padding. Only GPTQ has
         it, and only if g_idx scatters the groups."""

from __future__ import annotations

from dataclasses import dataclass

from dirk import Int32, Int64, Uint16, Uint32, cute
from dirk.cute import arch

from ..common.calls import argument
from ..common.memory import pointer
from .encodings import ENCODINGS, Decoder

STRIP_ROWS = 16
BLOCK_K = 64
STEP_K = 16  # of one MMA
STEPS = BLOCK_K // STEP_K  # in a block
LANES_PER_ROW = 4
WORD_BYTES = 4
LINE_NUMBERS = 8  # of 16 bits, in a line of entries


@dataclass(frozen=True)
class PackingForm:
    """What a kernel knows of packed weights while it is compiled."""

    encoding: str  # a key of ENCODINGS
    scale_type: str  # "f16" or "bf16", for the encodings whose scales have 16 bits
    group_k: int  # the weights along k that share an entry: 16, 32, 64 or 128
    is_reordered: bool  # the kernel must take the activations' columns in the weights' order


def weight_of(lane: Int32, pair: int, half: int) -> tuple:
    """The row within its strip, and the k within its block, of one half of a lane's pair."""
    step, register = divmod(pair, 4)
    row = lane // LANES_PER_ROW + 8 * (register % 2)
    return row, lane % LANES_PER_ROW * 2 + (STEP_K * step + 8 * (register // 2) + half)


class Packing:
    """The sizes that a batch of packed matrices has in common. Its arguments' names start with `prefix`."""

    def __init__(self, prefix: str, form: PackingForm) -> None:
        self.form = form
        self.encoding = ENCODINGS[form.encoding]
        self.block_bytes = self.encoding.bits * arch.WARP_SIZE * WORD_BYTES
        self.strips, self.blocks, self.groups = [argument(Int32, prefix + x) for x in ("strips", "blocks", "groups")]
        self.entries_offset, self.order_offset = [argument(Int64, prefix + x, 16) for x in ("entries", "order")]

    def decoder(self, dtype: type) -> Decoder:
        return Decoder(self.form.encoding, self.form.scale_type, dtype)

    def codes(self, matrix: Int64, strip: Int32, block: Int32, lane: Int32) -> cute.Pointer:
        """A lane's first word of a block, in the matrix at that address. Its others follow a warp's width apart."""
        return pointer(Uint32, matrix + (Int64(strip) * self.blocks + block) * self.block_bytes) + lane

    def entries(self, matrix: Int64, strip: Int32, group: Int32, lane: Int32) -> cute.Pointer:
        """A lane's number in the first line of a strip's entries. Its others follow a line apart."""
        first_line = (Int64(group) * self.strips + strip) * self.encoding.entry_bytes
        return pointer(Uint16, matrix + self.entries_offset) + first_line * LINE_NUMBERS + lane // LANES_PER_ROW

    def order(self, matrix: Int64) -> cute.Pointer:
        return pointer(Int32, matrix + self.order_offset)


class PackedMatrix:
    """Stands for a Matrix of packed weights, or for its part from `first_row` and `first_k` on. It has only one
    orientation, since no kernel needs another."""

    view = None

    def __init__(self, operand: object, address: Int64, rows: Int32, first_k: Int32 = 0, first_row: Int32 = 0) -> None:
        self.operand = operand
        self.packing = operand.packing
        self.element = operand.element  # of the activations, which the weights are decoded to
        self.address = address
        self.rows = rows
        self.first_k = first_k
        self.first_row = first_row

    def transposed(self) -> PackedMatrix:
        return self

    def halves(self, mode: int) -> list:
        """The gates' rows, and the ups'."""
        half = self.rows // 2
        return [PackedMatrix(self.operand, self.address, half, self.first_k, first) for first in (0, half)]

    def has_aligned_lines(self, size: int) -> bool:
        return True


def matrix_at(operand: object, batch_index: tuple, rows: Int32) -> PackedMatrix:
    """One matrix of a GEMM's Operand. If the batch's second level is the splits of k, its stride counts k."""
    offsets = [stride * i for stride, i in zip(operand.strides, batch_index)]
    first_k = Int32(offsets.pop()) if operand.splits_k else 0
    return PackedMatrix(operand, operand.addresses[0] + sum(offsets) * operand.element.dtype.bytes, rows, first_k)

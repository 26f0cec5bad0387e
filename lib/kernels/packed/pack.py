"""Packs quantised weights, from the tensors of a checkpoint (formats.py) into the GEMM's layout (layout.py).

Each warp makes one block at a time, with the entries of the groups that start in it. It runs once for a model, so it
reads each weight by itself, and leaves the rest to the caches."""

from __future__ import annotations

from dataclasses import dataclass

import _core
import dirk
from dirk import Boolean, Float32, Int32, Int64, Uint16, Uint32, Uint64, cute
from dirk.cute import Tensor, arch

from ..common.calls import argument, compile_call
from ..common.elements import ELEMENTS
from ..common.memory import pointer
from . import formats
from .encodings import HALF_BITS, PAIRS, E2M1WithE4M3Scales
from .layout import BLOCK_K, LANES_PER_ROW, LINE_NUMBERS, STRIP_ROWS, Packing, PackingForm, weight_of

WARPS = 4  # in a block of threads
TENSORS = ("data", "scales", "zeros", "g_idx", "global_scale")


@dataclass(frozen=True)
class Plan:
    """Each tensor has its type, which is a key of ELEMENTS, or "" if it is absent."""

    format: str  # a function of formats.py
    packing: PackingForm
    has_factors: bool
    data: str
    scales: str
    zeros: str
    g_idx: str
    global_scale: str


class StoredTensor:
    """A batch of matrices with any strides."""

    def __init__(self, name: str, type_name: str) -> None:
        self.start = pointer(ELEMENTS[type_name].dtype, argument(Int64, f"{name}_data"))
        self.shape = (argument(Int32, f"{name}_rows"), argument(Int32, f"{name}_columns"))
        self.strides = [argument(Int64, f"{name}_stride{mode}") for mode in range(3)]

    def at(self, number: Int64) -> Tensor:
        layout = cute.make_layout(self.shape, tuple(self.strides[1:]))
        return cute.make_tensor(self.start + number * self.strides[0], layout)


class Stored:
    """What a format reads: one matrix of each tensor, or None, and the rows and the k that a scale covers."""

    def __init__(self, tensors: dict, number: Int64, group: tuple) -> None:
        for name in TENSORS:
            setattr(self, name, tensors[name].at(number) if name in tensors else None)
        self.group_rows, self.group_k = group

    def group_of(self, k: Int32) -> Int32:
        return self.g_idx[0, k] if self.g_idx else k // self.group_k


class Packer:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.format = getattr(formats, plan.format)
        self.packing = Packing("packed_", plan.packing)
        self.tensors = {name: StoredTensor(name, getattr(plan, name)) for name in TENSORS if getattr(plan, name)}
        self.n, self.k, self.matrices = [argument(Int32, name) for name in ("n", "k", "matrices")]
        self.group = (argument(Int32, "group_rows"), argument(Int32, "group_k"))
        self.memory = argument(Int64, "packed_data", 16)
        self.matrix_bytes = argument(Int64, "packed_stride", 16)
        self.factors_offset = argument(Int64, "packed_factors", 16)

    def read(self, stored: Stored, matrix: Int64, row: Int32, k: Int32) -> tuple:
        """A weight's code and entry, and whether it exists. Padding reads the nearest weight, to need no branch."""
        if self.plan.packing.is_reordered:
            k = self.packing.order(matrix).read((k,))[0]
        exists = (row < self.n) & (k >= 0) & (k < self.k)
        nearest = (Uint32(min(row, self.n - 1)), Uint32(max(min(k, self.k - 1), 0)))
        return (*self.format(stored, *nearest), exists)

    def write_codes(self, stored: Stored, matrix: Int64, strip: Int32, block: Int32) -> None:
        encoding = self.packing.encoding
        lane = arch.lane_idx()
        words = [Uint32(0)] * encoding.bits
        for pair in range(PAIRS):
            codes = Uint32(0)
            for half in range(2):
                row, k = weight_of(lane, pair, half)
                code, _, exists = self.read(stored, matrix, strip * STRIP_ROWS + row, block * BLOCK_K + k)
                codes |= (code if exists else Uint32(0)) << HALF_BITS * half
            for word, bits in encoding.placed(codes, pair):
                words[word] |= bits
        self.packing.codes(matrix, strip, block, lane).write([i * arch.WARP_SIZE for i in range(len(words))], words)

    def has_nan(self, stored: Stored, matrix: Int64, row: Int32, first_k: Int32) -> Boolean:
        found = Boolean(False)
        for k in dirk.range(first_k, first_k + self.plan.packing.group_k, unroll=4):
            found |= self.read(stored, matrix, row, k)[0] & formats.E4M3_NAN == formats.E4M3_NAN
        return found

    def entry(self, stored: Stored, matrix: Int64, row: Int32, group: Int32) -> list:
        first_k = group * self.plan.packing.group_k
        _, entry, exists = self.read(stored, matrix, row, first_k)
        if self.plan.packing.encoding == "e4m3" and self.has_nan(stored, matrix, row, first_k):
            entry = [Float32(Float32.nan)]
        raw = [field.bitcast(dirk.dtype(f"Uint{field.dtype.width}")) for field in entry]
        return [field if exists else field.dtype(0) for field in raw]

    def write_entries(self, stored: Stored, matrix: Int64, strip: Int32, block: Int32) -> None:
        """The four lanes that share two rows each take one of the groups that start in the block."""
        lane = arch.lane_idx()
        group_k = self.plan.packing.group_k
        group = cute.ceil_div(block * BLOCK_K, group_k) + lane % LANES_PER_ROW
        if group * group_k < (block + 1) * BLOCK_K:
            rows = [strip * STRIP_ROWS + weight_of(lane, pair, 0)[0] for pair in range(2)]
            first, second = [self.entry(stored, matrix, row, group) for row in rows]
            numbers = [number for fields in zip(first, second) for number in _core.repack(fields, Uint16)]
            lines = [line * LINE_NUMBERS for line in range(len(numbers))]
            self.packing.entries(matrix, strip, group, lane).write(lines, numbers)

    def write_factors(self, stored: Stored, matrix: Int64, strip: Int32) -> None:
        row = strip * STRIP_ROWS + arch.lane_idx()
        if (arch.lane_idx() < STRIP_ROWS) & (row < self.n):
            scale = Float32(stored.global_scale[row, 0]) if stored.global_scale else Float32(1)
            factor = scale * 2.0**E2M1WithE4M3Scales.HEADROOM
            pointer(Float32, matrix + self.factors_offset).write((row,), (factor,))

    @cute.kernel
    def pack_weights(self, count: Int64) -> None:
        warp = Int64(arch.block_idx()[0]) * WARPS + arch.warp_idx()
        for index in dirk.range(warp, count, arch.grid_dim()[0] * WARPS, unroll=1):
            block, strip, number = cute.idx2crd(index, (self.packing.blocks, self.packing.strips, self.matrices))
            stored = Stored(self.tensors, number, self.group)
            matrix = self.memory + number * self.matrix_bytes
            self.write_codes(stored, matrix, Int32(strip), Int32(block))
            self.write_entries(stored, matrix, Int32(strip), Int32(block))
            if self.plan.has_factors and block == 0:
                self.write_factors(stored, matrix, Int32(strip))


def specialise(plan: Plan) -> object:
    def launch(resident_blocks: Int32, stream: Uint64) -> None:
        packer = Packer(plan)
        count = Int64(packer.packing.blocks) * packer.packing.strips * packer.matrices
        grid = Int32(min(cute.ceil_div(count, WARPS), Int64(resident_blocks)))
        packer.pack_weights(count).launch(grid, arch.WARP_SIZE * WARPS, stream=stream)

    return compile_call("pack", launch)

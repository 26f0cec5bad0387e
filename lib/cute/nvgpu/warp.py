"""Instructions that one warp executes together."""

from __future__ import annotations

import _core

from ..copy_atom import CopyOp
from ..layout import make_layout
from ..numeric import Uint32, bytes_of
from ..pointer import Pointer


def row_address(pointer: Pointer, offsets: tuple, space: str, what: str) -> int:
    """The address of elements that an instruction needs to be contiguous, and aligned to their total size."""
    if pointer.space != space:
        _core.fail("address-space", f"{what} must be in {space}, not {pointer.space}")
    parts = [_core.split_offset(offset) for offset in offsets]
    if any([constant != parts[0][1] + i for i, (_, constant) in enumerate(parts)]):
        _core.fail("layout", f"{what} must be {len(offsets)} contiguous elements, and their offsets are {offsets}")
    start, needed = pointer + offsets[0], len(offsets) * bytes_of(pointer.dtype)
    if start.alignment < needed:
        _core.fail(
            "alignment", f"{what} must be aligned to {needed} bytes, and is known to be aligned to {start.alignment}"
        )
    return start.toint()


class _MatrixOp(CopyOp):
    """8 x 8 matrices of 16-bit units. In shared memory, each lane supplies one row."""

    def __init__(self, transpose: bool = False, num_matrices: int = 1) -> None:
        if num_matrices not in (1, 2, 4):
            raise ValueError(f"num_matrices must be 1, 2 or 4, not {num_matrices}")
        self.transpose, self.num_matrices = transpose, num_matrices
        self.suffix = f"sync.aligned.m8n8.x{num_matrices}{'.trans' if transpose else ''}.shared.b16"

    def _sides(self) -> tuple:
        count = self.num_matrices
        rows = make_layout(((8 * count, 4 // count), 128), ((128, 0), 1))
        if self.transpose:
            return rows, make_layout(((4, 8), (16, 2, count)), ((256, 16), (1, 128, 1024)))
        return rows, make_layout((32, (32, count)), (32, (1, 1024)))


class LdMatrix8x8x16bOp(_MatrixOp):
    def layouts(self, bits: int) -> tuple:
        rows, registers = self._sides()
        return rows, registers, registers

    def issue(self, src: Pointer, sources: tuple, dst: Pointer, targets: tuple, guard: bool) -> None:
        if guard:
            address, count = row_address(src, sources, "smem", "a row for ldmatrix"), self.num_matrices
            results = ", ".join([f"${i}" for i in range(count)])
            words = _core.asm(
                f"ldmatrix.{self.suffix} {{{results}}}, [${count}];",
                address,
                result=(Uint32,) * count,
                effects="reads",
                arch="sm_75",
            )
            dst.write(targets, _core.repack(words, dst.dtype))


class StMatrix8x8x16bOp(_MatrixOp):
    def layouts(self, bits: int) -> tuple:
        rows, registers = self._sides()
        return registers, rows, registers

    def issue(self, src: Pointer, sources: tuple, dst: Pointer, targets: tuple, guard: bool) -> None:
        if guard:
            address = row_address(dst, targets, "smem", "a row for stmatrix")
            _core.asm(
                f"stmatrix.{self.suffix} [$0], {{$1}};", address, _core.repack(src.read(sources), Uint32), arch="sm_90"
            )

"""Instructions that one warp executes together."""

from __future__ import annotations

import _core

from ..copy_atom import CopyAtom, CopyOp, run_address
from ..layout import make_layout
from ..mma_atom import MmaAtom, MmaOp
from ..numeric import Float32, Float64, TFloat32, Uint32
from ..pointer import Pointer
from ..tensor import Tensor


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

    def issue(self, atom: CopyAtom, src: Pointer, sources: tuple, dst: Pointer, targets: tuple, guard: bool) -> None:
        if guard:
            address, count = run_address(src, sources, "smem", "a row for ldmatrix"), self.num_matrices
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

    def issue(self, atom: CopyAtom, src: Pointer, sources: tuple, dst: Pointer, targets: tuple, guard: bool) -> None:
        if guard:
            address = run_address(dst, targets, "smem", "a row for stmatrix")
            _core.asm(
                f"stmatrix.{self.suffix} [$0], {{$1}};", address, _core.repack(src.read(sources), Uint32), arch="sm_90"
            )


class LdMatrix8x16x8bOp(LdMatrix8x8x16bOp):
    """The same instruction, on bytes."""

    def __init__(self, transpose: bool = False, num_matrices: int = 1) -> None:
        if transpose:
            raise NotImplementedError("before Blackwell, ldmatrix transposes 16-bit units only")
        super().__init__(False, num_matrices)


# Input type: accumulator types, and for each K the first architecture and PTX version.
_SHAPES = {
    "f16": (("f16", "f32"), {8: ("sm_75", 65), 16: ("sm_80", 70)}),
    "bf16": (("f32",), {8: ("sm_80", 70), 16: ("sm_80", 70)}),
    "tf32": (("f32",), {4: ("sm_80", 70), 8: ("sm_80", 70)}),
    "f64": (("f64",), {4: ("sm_90", 78), 8: ("sm_90", 78), 16: ("sm_90", 78)}),
    "e4m3": (("f32", "f16"), {32: ("sm_89", 84)}),
    "e5m2": (("f32", "f16"), {32: ("sm_89", 84)}),
    "s8": (("s32",), {16: ("sm_80", 70), 32: ("sm_80", 70)}),
    "u8": (("s32",), {16: ("sm_80", 70), 32: ("sm_80", 70)}),
}


class MmaSyncOp(MmaOp):
    """mma.sync of shape 16 x 8 x K."""

    threads = 32

    def __init__(self, ab_dtype: type, acc_dtype: type, shape_mnk: tuple) -> None:
        accumulators, depths = _SHAPES.get(ab_dtype.ptx, ((), {}))
        if acc_dtype.ptx not in accumulators:
            raise TypeError(f"mma.sync does not accumulate {ab_dtype.__name__} in {acc_dtype.__name__}")
        m, n, k = self.shape_mnk = tuple(shape_mnk)
        if (m, n) != (16, 8) or k not in depths:
            _core.fail(
                "layout",
                f"for {ab_dtype.__name__}, mma.sync's shape is 16 x 8 x K with K in {list(depths)}, not {shape_mnk}",
            )
        self.a_dtype, self.b_dtype, self.acc_dtype = ab_dtype, ab_dtype, acc_dtype
        self.arch, self.version = depths[k]
        if ab_dtype.width == 8 and acc_dtype.width == 16:
            self.version = 87
        packed = max(32 // ab_dtype.width, 1)
        self.layouts = {
            "A": make_layout(((4, 8), (packed, 2, k // packed // 4)), ((16 * packed, 1), (16, 8, 64 * packed))),
            "B": make_layout(((4, 8), (packed, k // packed // 4)), ((8 * packed, 1), (8, 32 * packed))),
            "C": make_layout(((4, 8), (2, 2)), ((32, 1), (16, 8))),
        }

    def issue(self, atom: MmaAtom, d: Tensor, a: Tensor, b: Tensor, c: Tensor) -> None:
        self.check_types(d, a, b, c)
        word = Float64 if self.acc_dtype is Float64 else Uint32
        words = [_core.repack(fragment.load().values, word) for fragment in (a, b, c)]
        count, types = (
            len(words[2]),
            ".".join([t.ptx for t in (self.acc_dtype, self.a_dtype, self.b_dtype, self.acc_dtype)]),
        )
        lists = [", ".join([f"${i}" for i in range(count)]), *[f"${count + i}" for i in range(3)]]
        text = f"mma.sync.aligned.m16n8k{self.shape_mnk[2]}.row.col.{types} {{{'}, {'.join(lists)}}};"
        results = _core.asm(text, *words, result=(word,) * count, arch=self.arch, ptx=self.version)
        d.iterator.write(d.offsets(), _core.repack(results, self.acc_dtype))


MmaF16BF16Op = MmaFP8Op = MmaI8Op = MmaF64Op = MmaSyncOp


def MmaTF32Op(shape_mnk: tuple) -> MmaSyncOp:
    return MmaSyncOp(TFloat32, Float32, shape_mnk)

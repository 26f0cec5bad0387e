"""Instructions that one warp executes together."""

from __future__ import annotations

from enum import Enum

import _core

from ...copy_atom import CopyAtom, CopyOp, run_address
from ...layout import Layout, make_layout
from ...mma_atom import MmaAtom, MmaOp, selector_of
from ...numeric import Float16, Float32, Float64, TFloat32, Uint8, Uint32, repack
from ...pointer import Pointer, recast_ptr
from ...tensor import Tensor

__deferred__ = {
    "bytes_transposed": "LdMatrix16x16x8bOp StMatrix16x8x8bOp",
    "block_scaled": "MXF8F6F4_SUPPORTED_PAIRS MmaMXF4NVF4Op MmaMXF4Op MmaMXF8F6F4Op MmaMXF8Op",
}


class _MatrixOp(CopyOp):
    """8 x 8 matrices of 16-bit units. In shared memory, each lane supplies one row."""

    def __init__(self, transpose: bool = False, num_matrices: int = 1) -> None:
        if num_matrices not in (1, 2, 4):
            raise ValueError(f"num_matrices must be 1, 2 or 4, not {num_matrices}")
        self.transpose, self.num_matrices = transpose, num_matrices
        self.needs = {"arch": "sm_75"}
        self.fixed_bits = (32 * num_matrices, 128)  # of its registers, or of its row
        self.suffix = f"sync.aligned.m8n8.x{num_matrices}{'.trans' if transpose else ''}.shared.b16"

    def _sides(self) -> tuple:
        count = self.num_matrices
        rows = make_layout(((8 * count, 4 // count), 128), ((128, 0), 1))
        if self.transpose:
            return rows, make_layout(((4, 8), (16, 2, count)), ((256, 16), (1, 128, 1024)))
        return rows, make_layout((32, (32, count)), (32, (1, 1024)))


def _are_whole_words(nibbles: tuple) -> bool:
    return all([isinstance(at, int) and at == nibbles[i - i % 8] // 8 * 8 + i % 8 for i, at in enumerate(nibbles)])


class LdMatrix8x8x16bOp(_MatrixOp):
    """ldmatrix, which loads 1, 2 or 4 matrices of 8 x 8 16-bit units from shared memory into an MMA's fragments."""

    may_overlap = True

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
                **self.needs,
            )
            if dst.dtype.width < 8 and _are_whole_words(targets):
                for first, word in zip(targets[::8], words):  # which spares splitting them up and joining them again
                    recast_ptr(dst + first, dtype=Uint32).write((0,), (word,))
            else:
                dst.write(targets, repack(words, dst.dtype))


class StMatrix8x8x16bOp(_MatrixOp):
    """stmatrix, which stores 1, 2 or 4 matrices of 8 x 8 16-bit units from an MMA's fragments to shared memory."""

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
    """ldmatrix, on matrices of 8 x 16 bytes. On Blackwell, `unpack_bits` spreads padded elements over a byte each."""

    def __init__(self, transpose: bool = False, num_matrices: int = 1, unpack_bits: int | None = None) -> None:
        if transpose:
            raise NotImplementedError("before Blackwell, ldmatrix transposes 16-bit units only")
        if unpack_bits not in (None, 4, 6):
            raise ValueError(f"ldmatrix unpacks elements of 4 or 6 bits, not {unpack_bits}")
        super().__init__(False, num_matrices)
        if unpack_bits:
            self.suffix = f"sync.aligned.m8n16.x{num_matrices}.shared.b8x16.b{unpack_bits}x16_p{128 - 16 * unpack_bits}"
            self.needs = {"needs": "fp4", "ptx": 86}


# The types that may be A and B together: their accumulators, and for each M x 8 x K its first architecture and PTX
# version. The language has no types under a byte, so those go by name, lie in Uint8s, and count K in bytes.
_SHAPES = {
    ("f16",): (("f16", "f32"), {(16, 8): (75, 65), (16, 16): (80, 70)}),
    ("bf16",): (("f32",), {(16, 8): (80, 70), (16, 16): (80, 70)}),
    ("tf32",): (("f32",), {(16, 4): (80, 70), (16, 8): (80, 70)}),
    ("f64",): (("f64",), {(8, 4): (80, 70), (16, 4): (90, 78), (16, 8): (90, 78), (16, 16): (90, 78)}),
    ("e4m3", "e5m2"): (("f32", "f16"), {(16, 32): (89, 84)}),
    ("s8", "u8"): (("s32",), {(8, 16): (75, 65), (16, 16): (80, 70), (16, 32): (80, 70)}),
    ("s4", "u4"): (("s32",), {(8, 16): (75, 65), (16, 16): (80, 70), (16, 32): (80, 70)}),
    ("b1",): (("s32",), {(8, 16): (75, 70), (16, 16): (80, 70), (16, 32): (80, 70)}),
}
_SPARSE_SHAPES = {
    ("f16",): (("f16", "f32"), {(16, 16): (80, 71), (16, 32): (80, 71)}),
    ("bf16",): (("f32",), {(16, 16): (80, 71), (16, 32): (80, 71)}),
    ("tf32",): (("f32",), {(16, 8): (80, 71), (16, 16): (80, 71)}),
    ("e4m3", "e5m2"): (("f32",), {(16, 64): (89, 84)}),
    ("s8", "u8"): (("s32",), {(16, 32): (80, 71), (16, 64): (80, 71)}),
    ("s4", "u4"): (("s32",), {(16, 32): (80, 71), (16, 64): (80, 71)}),
}
_PER_BYTE = {"s4": 2, "u4": 2, "b1": 8}


def _issue(op: MmaOp, d: Tensor, fragments: tuple, *more: object) -> None:
    word = Float64 if op.acc_dtype is Float64 else Uint32
    words = [_core.repack(fragment.load().values, word) for fragment in fragments]
    count = len(words[2])
    operands = ["{" + ", ".join([f"${i}" for i in range(count)]) + "}", *[f"{{${count + i}}}" for i in range(3)]]
    text = ", ".join(operands + [f"${count + 3 + i}" for i in range(len(more))])
    results = _core.asm(f"{op.spelling} {text};", *words, *more, result=(word,) * count, arch=op.arch, ptx=op.version)
    d._start.write(d.offsets(), _core.repack(results, op.acc_dtype))


class MmaSyncOp(MmaOp):
    """mma.sync of shape 16 x 8 x K or 8 x 8 x K. An input type may also be "s4", "u4" or "b1"; `bit_op` is b1's."""

    threads, instruction, shapes = 32, "mma", _SHAPES

    def __init__(
        self,
        ab_dtype: type | str,
        acc_dtype: type,
        shape_mnk: tuple,
        b_dtype: type | str | None = None,
        satfinite: bool = False,
        bit_op: str = "and",
    ) -> None:
        inputs = (ab_dtype, b_dtype or ab_dtype)
        a, b = [t if t in _PER_BYTE else t.ptx for t in inputs]
        self.a_dtype, self.b_dtype = [Uint8 if t in _PER_BYTE else t for t in inputs]
        rows = [row for types, row in self.shapes.items() if a in types and b in types and acc_dtype.ptx in row[0]]
        names = [getattr(t, "__name__", t) for t in inputs]
        if not rows:
            raise TypeError(f"mma.sync does not multiply {names[0]} by {names[1]} into {acc_dtype.__name__}")
        if satfinite and (acc_dtype.is_float or a == "b1"):
            raise ValueError(f"satfinite is for integers of 8 or 4 bits, not {names[0]}")
        if bit_op not in (("and", "xor") if a == "b1" else ("and",)):
            raise ValueError(f"bit_op is 'and', or for b1 'xor', not {bit_op!r}")
        m, n, k = self.shape_mnk = tuple(shape_mnk)
        if n != 8 or (m, k) not in rows[0][1]:
            depths = {height: [shape[1] for shape in rows[0][1] if shape[0] == height] for height in (16, 8)}
            known = ", or ".join([f"{height} x 8 x K with K in {ks}" for height, ks in depths.items() if ks])
            _core.fail("layout", f"for {names[0]}, this mma.sync's shape is {known}, not {shape_mnk}")
        sm, self.version = rows[0][1][m, k]
        if a == "b1" and bit_op == "and":
            sm, self.version = 80, 71
        if self.a_dtype.width == 8 and acc_dtype.width == 16:
            self.version = 87
        self.ab_dtype, self.acc_dtype, self.arch = self.a_dtype, acc_dtype, f"sm_{sm}"
        types = f"{'.satfinite' * satfinite}.{acc_dtype.ptx}.{a}.{b}.{acc_dtype.ptx}{f'.{bit_op}.popc' * (a == 'b1')}"
        self.spelling = f"{self.instruction}.sync.aligned.m{m}n8k{k * _PER_BYTE.get(a, 1)}.row.col{types}"
        self.layouts = {
            "A": input_layout(self.a_dtype, m, k // 2 if self.is_sparse else k),
            "B": input_layout(self.b_dtype, 8, k),
            "C": make_layout(((4, 8), (2, 2)), ((32, 1), (16, 8)))
            if m == 16
            else make_layout(((4, 8), 2), ((16, 1), 8)),
        }

    def issue(self, atom: MmaAtom, d: Tensor, a: Tensor, b: Tensor, c: Tensor) -> None:
        self.check_types(d, a, b, c)
        _issue(self, d, (a, b, c))


class Field(Enum):
    """What a sparse MMA's atom can be set to: SELECTOR says which threads supply the metadata."""

    SELECTOR = "selector"


class MmaSparseOp(MmaSyncOp):
    """mma.sp, for a structured sparse A. K counts B's rows, and A has half as many columns. `ordered` promises that
    positions increase, which is faster after Hopper, but needs PTX 8.5."""

    is_sparse, shapes, fields = True, _SPARSE_SHAPES, ("selector",)

    def __init__(self, *arguments: object, ordered: bool = True, **named: object) -> None:
        self.instruction = "mma.sp::ordered_metadata" if ordered else "mma.sp"
        super().__init__(*arguments, **named)
        self.version = 85 if ordered else self.version
        self.selectors = 64 // (self.shape_mnk[2] * self.a_dtype.bytes) * (1 if self.a_dtype.width == 8 else 2)

    def issue(self, atom: MmaAtom, d: Tensor, a: Tensor, b: Tensor, c: Tensor, metadata: Tensor) -> None:
        self.check_types(d, a, b, c)
        _issue(self, d, (a, b, c), metadata[0], selector_of(atom, self.selectors))


def input_layout(dtype: type, rows: int, k: int) -> Layout:
    """Where each (thread, value) lies in an input of mma.sync that has 8 or 16 rows."""
    packed = max(32 // dtype.width, 1)
    if rows == 8:
        return make_layout(((4, 8), (packed, k // packed // 4)), ((8 * packed, 1), (8, 32 * packed)))
    return make_layout(((4, 8), (packed, 2, k // packed // 4)), ((16 * packed, 1), (16, 8, 64 * packed)))


class MmaQuadPairsOp(MmaOp):
    """Volta's mma.m8n8k4 on Float16. The warp's four pairs of quads stand 2 x 2, so the shape is 16 x 16 x 4."""

    threads, shape_mnk, a_dtype, b_dtype, arch, version = 32, (16, 16, 4), Float16, Float16, "sm_70", 64

    def __init__(self, acc_dtype: type) -> None:
        if acc_dtype not in (Float16, Float32):
            raise TypeError(f"mma.sync does not multiply Float16 by Float16 into {acc_dtype.__name__}")
        self.acc_dtype = acc_dtype
        self.spelling = f"mma.sync.aligned.m8n8k4.row.col.{acc_dtype.ptx}.f16.f16.{acc_dtype.ptx}"
        self.layouts = {
            "A": make_layout(((4, 2, 2, 2), 4), ((1, 8, 0, 4), 16)),
            "B": make_layout(((4, 2, 2, 2), 4), ((1, 0, 8, 4), 16)),
            "C": make_layout(((4, 2, 2, 2), 8), ((1, 8, 128, 4), 16))
            if acc_dtype is Float16
            else make_layout(((2, 2, 2, 2, 2), (2, 2, 2)), ((1, 32, 8, 128, 4), (16, 2, 64))),
        }

    issue = MmaSyncOp.issue


WarpMmaOp = MmaOp
MmaF16BF16Op = MmaFP8Op = MmaI8Op = MmaF64Op = MmaSyncOp


def MmaTF32Op(shape_mnk: tuple) -> MmaSyncOp:
    """mma.sync on TFloat32, which accumulates in Float32."""
    return MmaSyncOp(TFloat32, Float32, shape_mnk)

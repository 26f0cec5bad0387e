"""tcgen05.mma. A whole warp calls cute.gemm, and one of its lanes issues the instructions."""

from __future__ import annotations

from enum import Enum

import _core
from dirk import cute

from ... import mma_atom
from ...arch import elect_one
from ...layout import append_ones, make_layout, shape, size
from ...numeric import Boolean, Float32, Int32, TFloat32, Uint32, expect
from ...tensor import Tensor
from .. import OperandMajorMode
from ..warpgroup import Descriptor
from .descriptors import SmemLayoutAtomKind as SmemLayoutAtomKind
from .descriptors import descriptor_tensor
from .memory import NEEDS, CtaGroup, make_fragment, pointer_into

# For each kind of instruction: its K, and the codes of its inputs' types.
_NARROW = {"e4m3": 0, "e5m2": 1, "e2m3": 3, "e3m2": 4, "e2m1": 5}
_KINDS = {
    "f16": (16, {"f16": 0, "bf16": 1}),
    "tf32": (8, {"tf32": 2}),
    "i8": (32, {"u8": 0, "s8": 1}),
    "f8f6f4": (32, _NARROW),
    "mxf8f6f4": (32, _NARROW),
    "mxf4": (64, {"e2m1": 1}),
    "mxf4nvf4": (64, {"e2m1": 1}),
}
_ACCUMULATORS = {"f16": 0, "f32": 1, "s32": 2}


class OperandSource(Enum):
    """Where A lies. B is always in shared memory."""

    TMEM = 0
    SMEM = 1


class Field(Enum):
    """What `set` changes in an atom. ACCUMULATE starts as False. SFA and SFB point to scales in tensor memory."""

    ACCUMULATE = "accumulate"
    NEGATE_A = "negate_a"
    NEGATE_B = "negate_b"
    SFA = "sfa"
    SFB = "sfb"


def _accumulators(kind: str, a_dtype: type) -> tuple:
    if kind == "i8":
        return ("s32",)
    return ("f16", "f32") if kind == "f8f6f4" or a_dtype.ptx == "f16" else ("f32",)


def _bits_at_hand(descriptor: Descriptor) -> cute.Uint64:
    """Adds the step's constant beside the MMA. From a sum that is made earlier, ptxas keeps every step's descriptor in
    registers, and the issuing warp often has only 32."""
    start, step = _core.split_offset(descriptor.low)
    low = _core.asm(f"add.s32 $0, $1, {step};", start, result=Int32, effects="reads")
    return Descriptor(descriptor.dtype, low, descriptor.high).bits()


class MmaOp(mma_atom.MmaOp):
    """M x N over 32 bytes of K. Its "threads" are blocks: each of a pair holds half of the rows of A, B and C."""

    fields, issues_whole_gemm = ("accumulate", "negate_a", "negate_b"), True
    initial_fields = (("accumulate", False), ("negate_a", False), ("negate_b", False), ("sfa", None), ("sfb", None))

    def __init__(
        self,
        kind: str,
        dtypes: tuple,
        instruction_shape: tuple,
        cta_group: CtaGroup,
        a_src: OperandSource,
        a_major_mode: OperandMajorMode,
        b_major_mode: OperandMajorMode,
    ) -> None:
        expect(cta_group, CtaGroup, "cta_group", "a tcgen05.CtaGroup")
        expect(a_src, OperandSource, "a_src", "a tcgen05.OperandSource")
        for major in (a_major_mode, b_major_mode):
            expect(major, OperandMajorMode, "a major mode", "an OperandMajorMode")
        self.kind, self.cta_group, self.threads, self.a_src = kind, cta_group, cta_group.value, a_src
        self.a_dtype, self.b_dtype, self.acc_dtype = dtypes
        self.a_major_mode, self.b_major_mode = a_major_mode, b_major_mode
        m, n, k = self.shape_mnk = tuple(instruction_shape)
        self._check_types()
        self._check_shape()

        def halves(rows: int, columns: int) -> cute.Layout:
            return make_layout((self.threads, (rows // self.threads, columns)), (rows // self.threads, (1, rows)))

        self.layouts = {"A": halves(m, k), "B": halves(n, k), "C": halves(m, n)}

    def _check_types(self) -> None:
        a, b, codes = self.a_dtype, self.b_dtype, _KINDS[self.kind][1]
        is_known = a.ptx in codes and b.ptx in codes and (a is b or self.kind != "f16")
        if not is_known or self.acc_dtype.ptx not in _accumulators(self.kind, a):
            raise TypeError(
                f"{type(self).__name__} does not multiply {a.__name__} by {b.__name__} into {self.acc_dtype.__name__}"
            )
        for dtype, major in ((a, self.a_major_mode), (b, self.b_major_mode)):
            if dtype.width < 8 and major is not OperandMajorMode.K:
                _core.fail("layout", f"tcgen05 reads {dtype.__name__} only when it is K-major")
        if self.a_src is OperandSource.TMEM and self.a_major_mode is not OperandMajorMode.K:
            _core.fail("layout", "tcgen05 reads A from tensor memory only when it is K-major")

    def _check_shape(self) -> None:
        (m, n, k), depth = self.shape_mnk, _KINDS[self.kind][0]
        heights = [rows * self.threads for rows in ((128,) if self.kind.startswith("mx") else (64, 128))]
        is_byte_transposed = self.b_dtype.width == 8 and self.b_major_mode is OperandMajorMode.MN
        step = self.threads * (16 if is_byte_transposed or (self.kind == "i8" and n * self.threads > 32) else 8)
        if m not in heights or k != depth or n % step or not 0 < n <= 256:
            wanted = f"M x N x {depth}, where M is in {heights} and N is a multiple of {step} up to 256"
            _core.fail("layout", f"the shape of this {type(self).__name__} is {wanted}, not {self.shape_mnk}")

    def make_fragment(self, operand: str, partition: object) -> Tensor:
        """Descriptors for an operand in shared memory, and otherwise a tensor at column 0 of tensor memory."""
        in_tmem, is_pair = self.a_src is OperandSource.TMEM, self.threads == 2
        if operand == "C":
            arrangement = "folded" if is_pair else "spaced" if in_tmem else "interleaved"
            return make_fragment(shape(partition), self.acc_dtype, 32, arrangement)
        if operand == "A" and in_tmem:
            return make_fragment(
                shape(partition), self.a_dtype, self.a_dtype.width, "duplicated" if is_pair else "spaced"
            )
        expect(partition, Tensor, f"operand {operand}", "a tensor in shared memory")
        axis, major = (0, self.a_major_mode) if operand == "A" else (1, self.b_major_mode)
        rows, depth = self.shape_mnk[axis] // self.threads, self.shape_mnk[2]
        if size(partition, 0) != rows * depth:
            _core.fail("layout", f"the first mode of {operand} must be {rows} x {depth}, not {partition.shape[0]}")
        return descriptor_tensor(partition, rows, major is OperandMajorMode.K)

    def make_accumulator(self, partition: object) -> Tensor:
        """A tensor at column 0. Put its layout on the pointer that the allocation gave."""
        return self.make_fragment("C", partition)

    def _check_operands(self, d: Tensor, a: Tensor, b: Tensor) -> None:
        for name, fragment, dtype in (("a", a, self.a_dtype), ("b", b, self.b_dtype), ("d", d, self.acc_dtype)):
            is_padded = dtype.width < 8 and self.kind.endswith("f8f6f4")  # to a byte for each element
            is_right = fragment.dtype is dtype or (fragment.dtype, dtype) == (Float32, TFloat32)
            if not (fragment.dtype.width == 8 if is_padded else is_right):
                wanted = "padded to bytes" if is_padded else dtype.__name__
                raise TypeError(f"operand {name} of this MMA must be {wanted}, not {fragment.dtype.__name__}")
        for name, fragment, is_shared in (("A", a, self.a_src is OperandSource.SMEM), ("B", b, True)):
            if isinstance(fragment._start, Descriptor) != is_shared:
                raise TypeError(f"operand {name} of tcgen05 must come from this MMA's make_fragment_{name}")
        fits = (size(a, 1), size(b, 1), size(a, 2)) == (size(d, 1), size(d, 2), size(b, 2))
        if not fits or size(d, 0) * self.threads != self.shape_mnk[0] * self.shape_mnk[1]:
            shapes = f"a {a.shape}, b {b.shape} and d {d.shape}"
            _core.fail("layout", f"a {self.shape_mnk} MMA does not fit the shapes {shapes}")

    def _split_scales(self, operand: object) -> tuple:
        expect(operand, Tensor, "an operand of gemm", "a tensor")
        return append_ones(operand, 3), None

    def gemm(self, atom: mma_atom.MmaAtom, d: Tensor, a: object, b: object, c: Tensor) -> None:
        """The atom's ACCUMULATE applies to the first step along K, and the later steps add to it."""
        (a, a_scales), (b, b_scales) = self._split_scales(a), self._split_scales(b)
        total, addend = pointer_into(d, "tcgen05's accumulator"), pointer_into(c, "tcgen05's accumulator")
        assert total.address == addend.address, "tcgen05 accumulates in place, so c must be d"
        d = append_ones(d, 3)
        self._check_operands(d, a, b)
        with elect_one():
            for k in range(size(a, 2)):
                for i in range(size(d, 1)):
                    for j in range(size(d, 2)):
                        scales = (
                            atom.sfa if a_scales is None else a_scales[None, i, k]._start,
                            atom.sfb if b_scales is None else b_scales[None, j, k]._start,
                        )
                        self._issue(atom, d[None, i, j], a[None, i, k], b[None, j, k], scales, k > 0 or atom.accumulate)

    def _instruction_descriptor(self, atom: mma_atom.MmaAtom) -> Uint32:
        (m, n, _), codes = self.shape_mnk, _KINDS[self.kind][1]
        types = codes[self.a_dtype.ptx] << 7 | codes[self.b_dtype.ptx] << 10
        majors = self.a_major_mode.value << 15 | self.b_major_mode.value << 16
        signs = Uint32(Boolean(atom.negate_a)) << 13 | Uint32(Boolean(atom.negate_b)) << 14
        return signs | (types | majors | n // 8 << 17 | m // 16 << 24)

    def _variant(self, scales: tuple) -> tuple:
        """What this kind adds: qualifiers, bits of the instruction descriptor, and addresses."""
        return "", _ACCUMULATORS[self.acc_dtype.ptx] << 4, ()

    def _issue(self, atom: mma_atom.MmaAtom, d: Tensor, a: Tensor, b: Tensor, scales: tuple, adds: Boolean) -> None:
        qualifiers, bits, addresses = self._variant(scales)
        is_shared = self.a_src is OperandSource.SMEM
        more = "".join([f"[${5 + i}], " for i in range(len(addresses))])
        _core.asm(
            f"tcgen05.mma.cta_group::{self.threads}.kind::{self.kind}{qualifiers} "
            f"[$0], {'$1' if is_shared else '[$1]'}, $2, $3, {more}$4;",
            d._start.address,
            _bits_at_hand(a._start) if is_shared else pointer_into(a, "this MMA's A").address,
            _bits_at_hand(b._start),
            self._instruction_descriptor(atom) | bits,
            Boolean(adds),
            *addresses,
            **{**NEEDS, "needs": "tcgen05_int8" if self.kind == "i8" else "tcgen05"},
        )


class MmaF16BF16Op(MmaOp):
    """Float16 or BFloat16. After the types come the shape, cta_group, a_src, a_major_mode and b_major_mode."""

    def __init__(self, ab_dtype: type, acc_dtype: type, *others: object, **named: object) -> None:
        super().__init__("f16", (ab_dtype, ab_dtype, acc_dtype), *others, **named)


class MmaTF32Op(MmaOp):
    """TFloat32 into Float32."""

    def __init__(self, *others: object, **named: object) -> None:
        super().__init__("tf32", (TFloat32, TFloat32, Float32), *others, **named)


class MmaI8Op(MmaOp):
    """Int8 or Uint8 into Int32. The sum wraps."""

    fields = ("accumulate",)

    def __init__(self, ab_dtype: type, *others: object, **named: object) -> None:
        super().__init__("i8", (ab_dtype, ab_dtype, Int32), *others, **named)


class MmaF8F6F4Op(MmaOp):
    """Any two floats of 8 bits or fewer. In shared memory the narrower ones are padded, as TMA pads them."""

    def __init__(self, a_dtype: type, b_dtype: type, acc_dtype: type, *others: object, **named: object) -> None:
        super().__init__("f8f6f4", (a_dtype, b_dtype, acc_dtype), *others, **named)


class MmaFP8Op(MmaF8F6F4Op):
    """A and B have the same 8-bit type."""

    def __init__(self, ab_dtype: type, *others: object, **named: object) -> None:
        super().__init__(ab_dtype, ab_dtype, *others, **named)


class BlockScaledMmaOp(MmaOp):
    """Each `sf_vec_size` elements along K share a scale. Give gemm [values, scales], or set the fields SFA and SFB."""

    fields = (*MmaOp.fields, "sfa", "sfb")

    def __init__(
        self, kind: str, inputs: tuple, sf_dtype: type, sf_vec_size: int, *others: object, **named: object
    ) -> None:
        if sf_dtype.ptx not in (("ue8m0", "e4m3") if sf_vec_size == 16 else ("ue8m0",)):
            raise TypeError(f"blocks of {sf_vec_size} have no scales of {sf_dtype.__name__}")
        self.sf_dtype, self.sf_vec_size = sf_dtype, sf_vec_size
        super().__init__(kind, (*inputs, Float32), *others, **named)

    def _split_scales(self, operand: object) -> tuple:
        if not isinstance(operand, (tuple, list)):
            return super()._split_scales(operand)
        values, scales = [append_ones(part, 3) for part in operand]
        if (size(values, 1), size(values, 2)) != (size(scales, 1), size(scales, 2)):
            _core.fail("layout", f"scales of shape {scales.shape} do not fit an operand of shape {values.shape}")
        return values, scales

    def _variant(self, scales: tuple) -> tuple:
        for pointer in scales:
            if getattr(pointer, "space", None) != "tmem" or pointer.dtype is not self.sf_dtype:
                raise TypeError(f"this MMA needs scales of {self.sf_dtype.__name__} in tensor memory, not {pointer}")
        a, b = scales
        # The descriptor says at which byte of their words the scales start.
        bits = Uint32(a.part) << 29 | Uint32(b.part) << 4 | int(self.sf_dtype.ptx == "ue8m0") << 23
        # The first spelling is sm_100a's alone, and the second needs a later PTX.
        is_specific = _core.target_has("tcgen05_int8")
        block = f"scale_vec::{self.shape_mnk[2] // self.sf_vec_size}X" if is_specific else f"block{self.sf_vec_size}"
        return f".block_scale.{block}", bits, (a.address, b.address)


class MmaMXF8F6F4Op(BlockScaledMmaOp):
    """Any two floats of 8 bits or fewer, with a Float8E8M0FNU scale for each 32."""

    def __init__(self, a_dtype: type, b_dtype: type, *others: object, **named: object) -> None:
        super().__init__("mxf8f6f4", (a_dtype, b_dtype), cute.Float8E8M0FNU, 32, *others, **named)


class MmaMXF8Op(MmaMXF8F6F4Op):
    """MXFP8: A and B have the same 8-bit type."""

    def __init__(self, ab_dtype: type, *others: object, **named: object) -> None:
        super().__init__(ab_dtype, ab_dtype, *others, **named)


_K_MAJOR = (OperandMajorMode.K, OperandMajorMode.K)


class MmaMXF4Op(BlockScaledMmaOp):
    """MXFP4: packed Float4E2M1FN, with a Float8E8M0FNU scale for each 32."""

    def __init__(self, instruction_shape: tuple, cta_group: CtaGroup, a_src: OperandSource) -> None:
        inputs = (cute.Float4E2M1FN,) * 2
        super().__init__("mxf4", inputs, cute.Float8E8M0FNU, 32, instruction_shape, cta_group, a_src, *_K_MAJOR)


class MmaMXF4NVF4Op(BlockScaledMmaOp):
    """Packed Float4E2M1FN with a scale for each 16. With scales of Float8E4M3FN, that is NVFP4."""

    def __init__(self, sf_dtype: type, instruction_shape: tuple, cta_group: CtaGroup, a_src: OperandSource) -> None:
        inputs = (cute.Float4E2M1FN,) * 2
        super().__init__("mxf4nvf4", inputs, sf_dtype, 16, instruction_shape, cta_group, a_src, *_K_MAJOR)

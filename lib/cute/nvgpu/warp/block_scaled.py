"""sm_120's mma.sync with block scales."""

from __future__ import annotations

import _core

from ...algebra import filter_zeros
from ...layout import append_ones, make_layout, size
from ...mma_atom import MmaAtom, MmaOp
from ...narrow import Float4E2M1FN, Float8E8M0FNU
from ...numeric import Float8E4M3FN, Float8E5M2, Float32, Int8, Uint8, Uint32, expect, repack
from ...six_bits import Float6E2M3FN, Float6E3M2FN
from ...tensor import Tensor, make_rmem_tensor_like, recast_tensor
from . import input_layout

_FP8 = (Float8E4M3FN, Float8E5M2)
MXF8F6F4_SUPPORTED_PAIRS = [pair for wide in _FP8 for pair in ((Float4E2M1FN, wide), (wide, Float4E2M1FN))]


def _words(fragment: Tensor) -> tuple:
    return _core.repack(recast_tensor(fragment, Uint8).load().values, Uint32)


def _scale_word(scales: Tensor) -> Uint32:
    codes = repack(filter_zeros(scales).load().values, Uint8)
    return _core.repack((*codes, *[Uint8(0)] * (4 - len(codes))), Uint32)[0]


class _BlockScaledOp(MmaOp):
    """16 x 8 over 32 bytes of K. gemm takes each of a and b as [values, scales]."""

    threads, issues_whole_gemm = 32, True

    def __init__(self, kind: str, inputs: tuple, acc_dtype: type, sf_dtype: type, sf_vec_size: int) -> None:
        is_packed = kind != "mxf8f6f4"
        known_inputs = (Float4E2M1FN,) if is_packed else (Float4E2M1FN, Float6E2M3FN, Float6E3M2FN, *_FP8)
        known_scales = (Float8E8M0FNU, Float8E4M3FN) if sf_vec_size == 16 else (Float8E8M0FNU,)
        if not all([t in known_inputs for t in inputs]) or acc_dtype is not Float32 or sf_dtype not in known_scales:
            a, b, total, scales = [dtype.__name__ for dtype in (*inputs, acc_dtype, sf_dtype)]
            raise TypeError(f"{type(self).__name__} does not multiply {a} by {b} into {total} with scales of {scales}")
        (self.a_dtype, self.b_dtype), self.acc_dtype = inputs, acc_dtype
        self.sf_dtype, self.sf_vec_size = sf_dtype, sf_vec_size
        # Unless it is packed, FP4 takes a byte of a register, and lies in bits 2 to 5 of that. FP6 has 0 to 5.
        self._stored = {name: Int8 if t.width < 8 and not is_packed else t for name, t in zip("AB", inputs)}
        _, _, k = self.shape_mnk = (16, 8, 64 if is_packed else 32)
        types = f"f32.{self.a_dtype.ptx}.{self.b_dtype.ptx}.f32.{'ue8m0' if sf_dtype is Float8E8M0FNU else 'ue4m3'}"
        self.spelling = f"m16n8k{k}.row.col.kind::{kind}.block_scale.scale_vec::{k // sf_vec_size}X.{types}"
        self.layouts = {
            "A": input_layout(self._stored["A"], 16, k),
            "B": input_layout(self._stored["B"], 8, k),
            "C": make_layout(((4, 8), (2, 2)), ((32, 1), (16, 8))),
            "SFA": make_layout(((2, 2, 8), k), ((8, 0, 1), 16)),
            "SFB": make_layout(((4, 8), k), ((0, 1), 8)),
        }

    def make_fragment(self, operand: str, partition: Tensor) -> Tensor:
        return make_rmem_tensor_like(partition, self._stored[operand])

    def _split_scales(self, name: str, operand: object) -> tuple:
        expect(operand, (tuple, list), f"a block-scaled MMA's {name}", "the pair of values and scales")
        values, scales = [append_ones(part, 3) for part in operand]
        if values.dtype is not self._stored[name] or scales.dtype is not self.sf_dtype:
            wanted = f"{self._stored[name].__name__} with scales of {self.sf_dtype.__name__}"
            raise TypeError(
                f"{name} of this MMA must be {wanted}, not {values.dtype.__name__}, {scales.dtype.__name__}"
            )
        fits = (size(values, 0), size(values, 1), size(values, 2)) == (
            self.fragment_size(name),
            size(scales, 1),
            size(scales, 2),
        )
        if not fits or size(filter_zeros(scales), 0) * self.sf_vec_size != self.shape_mnk[2]:
            _core.fail("layout", f"{name} of shape {values.shape} and its scales {scales.layout} do not fit this MMA")
        return values, scales

    def gemm(self, atom: MmaAtom, d: Tensor, a: object, b: object, c: Tensor) -> None:
        """d = a * b + c, with each product scaled."""
        (a, a_scales), (b, b_scales) = self._split_scales("A", a), self._split_scales("B", b)
        d, c = append_ones(d, 3), append_ones(c, 3)
        for total in (c, d):
            if [size(total, mode) for mode in range(3)] != [4, size(a, 1), size(b, 1)] or size(a, 2) != size(b, 2):
                _core.fail("layout", f"this MMA does not fit the shapes a {a.shape}, b {b.shape} and {total.shape}")
            if total.dtype is not Float32:
                raise TypeError(f"the accumulator of this MMA must be Float32, not {total.dtype.__name__}")
        for k in range(size(a, 2)):
            words = [[_scale_word(side[None, i, k]) for i in range(size(side, 1))] for side in (a_scales, b_scales)]
            self.multiply_by_words(d, a[None, None, k], b[None, None, k], d if k else c, *words)

    def multiply_by_words(self, d: Tensor, a: Tensor, b: Tensor, c: Tensor, a_scales: list, b_scales: list) -> None:
        """One step of gemm along K. Each MMA down A and across B has a Uint32, whose lowest bytes are its scales."""
        text = (
            f"mma.sync.aligned.{self.spelling} {{$0, $1, $2, $3}}, {{$4}}, {{$5}}, {{$6}}, $7, {{0, 0}}, $8, {{0, 0}};"
        )
        right = [_words(b[None, j]) for j in range(size(b, 1))]
        for i, left_scale in enumerate(a_scales):
            left = _words(a[None, i])
            for j, (words, scale) in enumerate(zip(right, b_scales)):
                total = d[None, i, j]
                operands = (left, words, c[None, i, j].load().values, left_scale, scale)
                sums = _core.asm(text, *operands, result=(Float32,) * 4, needs="mma_block_scale", ptx=87)
                total._start.write(total.offsets(), sums)


class MmaMXF4Op(_BlockScaledOp):
    """MXFP4: 16 x 8 x 64 of packed Float4E2M1FN, with a Float8E8M0FNU scale for each 32."""

    def __init__(self, ab_dtype: type, acc_dtype: type, sf_type: type) -> None:
        super().__init__("mxf4", (ab_dtype, ab_dtype), acc_dtype, sf_type, 32)


class MmaMXF4NVF4Op(_BlockScaledOp):
    """NVFP4: 16 x 8 x 64 of packed Float4E2M1FN, with a scale for each 16."""

    def __init__(self, ab_dtype: type, acc_dtype: type, sf_type: type) -> None:
        super().__init__("mxf4nvf4", (ab_dtype, ab_dtype), acc_dtype, sf_type, 16)


class MmaMXF8F6F4Op(_BlockScaledOp):
    """16 x 8 x 32 of any two floats of 8 bits or fewer, with a Float8E8M0FNU scale for each 32."""

    def __init__(self, a_dtype: type, b_dtype: type, acc_dtype: type, sf_type: type) -> None:
        super().__init__("mxf8f6f4", (a_dtype, b_dtype), acc_dtype, sf_type, 32)


class MmaMXF8Op(MmaMXF8F6F4Op):
    """MXFP8: A and B have the same 8-bit type."""

    def __init__(self, ab_dtype: type, acc_dtype: type, sf_type: type) -> None:
        super().__init__(ab_dtype, ab_dtype, acc_dtype, sf_type)

"""wgmma: four warps multiply tiles that lie in shared memory."""

from __future__ import annotations

from enum import Enum

import _core
from _core import asm

from ..algebra import upcast
from ..layout import ComposedLayout, Layout, Swizzle, make_layout
from ..mma_atom import MmaAtom, MmaOp
from ..numeric import BFloat16, Boolean, Float16, Float32, Int32, Uint32, Uint64, bytes_of
from ..pointer import recast_ptr
from ..tensor import Tensor
from . import OperandMajorMode

_NEEDS = {"arch": "sm_90a", "ptx": 80}


class OperandSource(Enum):
    RMEM = 0
    SMEM = 1


class Field(Enum):
    ACCUMULATE = "accumulate"


class SmemLayoutAtomKind(Enum):
    """The contiguous mode, and the bytes of it that one row of the atom holds."""

    MN_INTER = (False, 16)
    MN_SW32 = (False, 32)
    MN_SW64 = (False, 64)
    MN_SW128 = (False, 128)
    K_INTER = (True, 16)
    K_SW32 = (True, 32)
    K_SW64 = (True, 64)
    K_SW128 = (True, 128)


def make_smem_layout_atom(kind: SmemLayoutAtomKind, element_type: type) -> ComposedLayout:
    """Its swizzle counts bytes, and belongs on the pointer: get_tensor(layout.outer, swizzle=layout.inner)."""
    is_k_major, row_bytes = kind.value
    width = row_bytes * 8 // element_type.width
    layout = make_layout((8, width), (width, 1)) if is_k_major else make_layout((width, 8), (1, width))
    return ComposedLayout(Swizzle(row_bytes.bit_length() - 5, 4, 3), 0, layout)


def fence() -> None:
    asm("wgmma.fence.sync.aligned;", **_NEEDS)


def commit_group() -> None:
    asm("wgmma.commit_group.sync.aligned;", **_NEEDS)


def wait_group(group: int) -> None:
    asm(f"wgmma.wait_group.sync.aligned {int(group)};", **_NEEDS)


class Descriptor:
    """An iterator over a shared-memory operand, in units of 16 bytes. Only the low word ever changes."""

    space, is_wide = "smem", False

    def __init__(self, dtype: type, low: Int32, high: int) -> None:
        self.dtype, self.low, self.high = dtype, low, high

    def __add__(self, offset: int) -> Descriptor:
        return Descriptor(self.dtype, self.low + offset, self.high)

    def bits(self) -> Uint64:
        return _core.repack((self.low, Int32(self.high)), Uint64)[0]


def _describe(tile: Layout, rows: int, is_k_major: bool, element_bytes: int, row_bytes: int) -> tuple:
    """The descriptor's leading and stride offsets in elements, for a tile of `rows` x 32 bytes of K."""
    width, depth = row_bytes // element_bytes, 32 // element_bytes

    def step(row: int, k: int) -> int:
        return tile(row + rows * k) if row < rows and k < depth else 0

    if is_k_major:
        leading, stride = step(0, width), step(8, 0)
        wanted = make_layout(
            ((8, rows // 8), (min(width, depth), max(depth // width, 1))), ((width, stride), (1, leading))
        )
    else:
        across, down = step(width, 0), step(0, 8)
        leading, stride = (across, down) if row_bytes > 16 else (down, across)
        wanted = make_layout(((min(width, rows), max(rows // width, 1)), (8, depth // 8)), ((1, across), (width, down)))
    if _core.coalesce(tile, None) != _core.coalesce(wanted, None) or (leading | stride) * element_bytes % 16:
        major = "K" if is_k_major else "MN"
        _core.fail(
            "layout",
            f"wgmma cannot read {tile} as {major}-major with rows of {row_bytes} bytes; build it from make_smem_layout_atom",
        )
    return leading, stride


def _descriptor_tensor(partition: Tensor, rows: int, is_k_major: bool) -> Tensor:
    pointer, (tile, *rest) = partition.iterator, _core.modes(partition.layout)
    if pointer.space != "smem":
        _core.fail("address-space", f"this operand of wgmma must be in smem, not {pointer.space}")
    bits, base, shift = pointer.swizzle.parameters if pointer.swizzle else (0, 4, 3)
    if bits and ((base, shift) != (4, 3) or bits > 3 or pointer.anchor is not None):
        _core.fail("layout", f"wgmma needs the swizzle S<0..3,4,3> on a pointer aligned to eight rows, not {pointer}")
    element_bytes = bytes_of(pointer.dtype)
    leading, stride = [
        offset * element_bytes // 16 for offset in _describe(tile, rows, is_k_major, element_bytes, 16 << bits)
    ]
    # The constant is kept apart, so that it folds with those of the stages and steps.
    address, constant = _core.split_offset(pointer.address)
    low = ((address & 0x3FFFF) >> 4) + (constant // 16 + (max(leading, 1) << 16))
    steps = [upcast(16 // element_bytes, mode) for mode in rest]
    return Tensor(Descriptor(pointer.dtype, low, stride | (-bits % 4) << 30), _core.concatenate(make_layout(1), *steps))


class MmaF16BF16Op(MmaOp):
    threads = 128

    def __init__(
        self,
        ab_dtype: type,
        acc_dtype: type,
        instruction_shape: tuple,
        a_src: OperandSource,
        a_major_mode: OperandMajorMode,
        b_major_mode: OperandMajorMode,
    ) -> None:
        m, n, k = self.shape_mnk = tuple(instruction_shape)
        if (ab_dtype, acc_dtype) not in ((Float16, Float16), (Float16, Float32), (BFloat16, Float32)):
            raise TypeError(f"wgmma does not accumulate {ab_dtype.__name__} in {acc_dtype.__name__}")
        if (m, k) != (64, 16) or n % 8 or not 8 <= n <= 256:
            _core.fail(
                "layout", f"wgmma's shape is 64 x N x 16, where N is a multiple of 8 up to 256, not {instruction_shape}"
            )
        self.a_dtype, self.b_dtype, self.acc_dtype = ab_dtype, ab_dtype, acc_dtype
        self.a_src, self.a_major_mode, self.b_major_mode = a_src, a_major_mode, b_major_mode

        def in_registers(columns: int) -> Layout:
            return make_layout(((4, 8, 4), (2, 2, columns // 8)), ((128, 1, 16), (64, 8, 512)))

        def in_shared(rows: int) -> Layout:
            return make_layout((128, (rows, k)), (0, (1, rows)))

        self.layouts = {
            "A": in_shared(m) if a_src is OperandSource.SMEM else in_registers(k),
            "B": in_shared(n),
            "C": in_registers(n),
        }

    def make_fragment(self, operand: str, partition: Tensor) -> Tensor:
        if operand == "A" and self.a_src is OperandSource.RMEM:
            return super().make_fragment(operand, partition)
        rows, major = (64, self.a_major_mode) if operand == "A" else (self.shape_mnk[1], self.b_major_mode)
        return _descriptor_tensor(partition, rows, major is OperandMajorMode.K)

    def _operand(self, name: str, fragment: Tensor, in_shared: bool) -> object:
        if isinstance(fragment.iterator, Descriptor) != in_shared or fragment.dtype is not self.a_dtype:
            raise TypeError(f"operand {name} of this wgmma must be {self.a_dtype.__name__} from make_fragment_{name}")
        return fragment.iterator.bits() if in_shared else _words(fragment)

    def issue(self, atom: MmaAtom, d: Tensor, a: Tensor, b: Tensor, c: Tensor) -> None:
        if d.dtype is not self.acc_dtype:
            raise TypeError(f"this wgmma accumulates in {self.acc_dtype.__name__}, not {d.dtype.__name__}")
        if c.iterator.address is not d.iterator.address:
            d.store(c.load())
        in_shared = self.a_src is OperandSource.SMEM
        majors = (self.a_major_mode, self.b_major_mode) if in_shared else (self.b_major_mode,)
        name = f"m64n{self.shape_mnk[1]}k16.{self.acc_dtype.ptx}.{self.a_dtype.ptx}.{self.b_dtype.ptx}"
        asm(
            f"wgmma.mma_async.sync.aligned.{name} {{$0}}, {'$1' if in_shared else '{$1}'}, $2, $3, 1, 1, $4;",
            _words(d),
            self._operand("A", a, in_shared),
            self._operand("B", b, True),
            Boolean(atom.accumulate),
            [major.value for major in majors],
            **_NEEDS,
        )


def _words(fragment: Tensor) -> tuple:
    """The fragment's own registers: a copy of one that wgmma is still using would make ptxas wait for it."""
    offsets, per_word = fragment.offsets(), 32 // fragment.dtype.width
    if per_word == 1:
        return fragment.iterator.registers(offsets)
    if any(
        [offset != offsets[i - i % per_word] // per_word * per_word + i % per_word for i, offset in enumerate(offsets)]
    ):
        _core.fail("layout", f"wgmma needs the values of {fragment.layout} packed {per_word} to a register")
    return recast_ptr(fragment.iterator, dtype=Uint32).registers([offset // per_word for offset in offsets[::per_word]])

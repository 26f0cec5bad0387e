"""Copies between tensor memory and registers, and into it from shared memory."""

from __future__ import annotations

from enum import Enum

import _core

from ...algebra import coalesce, composition
from ...arch import elect_one
from ...copy_atom import CopyAtom, CopyOp, TiledCopy, copy_over_part
from ...layout import Layout, cosize, make_layout, size
from ...numeric import Uint32, expect, repack
from ...tensor import Tensor
from ...tuples import flatten_to_tuple, product_each
from ..warpgroup import Descriptor
from .descriptors import descriptor_tensor
from .memory import NEEDS, CtaGroup, lane_stride, pointer_into

_MOST_REGISTERS = 128


class Repetition(Enum):
    """How many times a load or store repeats its shape along the columns."""

    x1 = 1
    x2 = 2
    x4 = 4
    x8 = 8
    x16 = 16
    x32 = 32
    x64 = 64
    x128 = 128


class Pack(Enum):
    """Whether a load packs the low halves of two columns into a register, as a 16-bit accumulator needs."""

    NONE = False
    PACK_16b_IN_32b = True


class Unpack(Enum):
    """Whether a store spreads a register over the low halves of two columns."""

    NONE = False
    UNPACK_32b_IN_16b = True


class _TensorMemoryOp(CopyOp):
    """A subclass gives `footprint`, the map from an instruction's values to their offsets in tensor memory."""

    takes_tensors = True

    def _addresses(self, atom: CopyAtom, tensor: Tensor, footprint: Layout | None = None) -> list:
        """Of each instruction."""
        start = pointer_into(tensor, f"this side of {type(self).__name__}")
        footprint = self.footprint(atom.value_type) if footprint is None else footprint
        if tensor.dtype.width != atom.value_type.width:
            raise TypeError(
                f"this atom copies {atom.value_type.__name__}, and the tensor holds {tensor.dtype.__name__}"
            )
        count = size(footprint)
        if size(tensor) % count or coalesce(composition(tensor._plain, make_layout(count))) != coalesce(footprint):
            _core.fail("layout", f"this instruction moves {footprint}, and {tensor.layout} does not start with that")
        return [(start + tensor._plain(first)).address for first in range(0, size(tensor), count)]


class _RegisterOp(_TensorMemoryOp):
    """A warp moves `num_dp` lanes of its own quarter. `shape` is PTX's name, and `columns` the width of one repeat."""

    def __init__(self, repeat: Repetition, packs: bool) -> None:
        expect(repeat, Repetition, "repeat", "a tcgen05.Repetition")
        self.repeat, self.packs = repeat, packs
        self.registers = self.num_dp * self.columns * repeat.value // 32
        self.fixed_bits = (32 * self.registers,)
        if self.registers > _MOST_REGISTERS:
            raise ValueError(f"{self.shape} repeats at most {_MOST_REGISTERS * repeat.value // self.registers} times")

    def footprint(self, dtype: type) -> Layout:
        """The offsets in tensor memory of one instruction's values."""
        if self.packs and dtype.width != 16:
            raise TypeError(f"only 16-bit types are packed and unpacked, not {dtype.__name__}")
        count = self.columns * self.repeat.value * 32 // dtype.width
        return make_layout((count, self.num_dp), (2 if self.packs else 1, lane_stride(dtype)))

    def layouts(self, bits: int) -> tuple:
        repeats = self.repeat.value
        row = 32 * self.columns * repeats
        whole = make_layout((32, self.num_dp * row), (0, 1))
        registers = make_layout(
            *{
                "32x32b": ((32, row), (row, 1)),
                "16x32bx2": (((16, 2), row // 2), ((row, row // 2), 1)),
                "16x64b": (((2, 2, 8), (32, repeats)), ((8 * row, 32, row), (1, 64))),
                "16x128b": (((4, 8), (32, 2, repeats)), ((32, row), (1, 8 * row, 128))),
                "16x256b": (((4, 8), (64, 2, repeats)), ((64, row), (1, 8 * row, 256))),
            }[self.shape]
        )
        return (whole, registers, whole) if isinstance(self, _LoadOp) else (registers, whole, whole)

    def _addresses_for_warp(self, atom: CopyAtom, tensor: Tensor) -> list:
        """NVIDIA's examples also partition tensor memory as they do registers, which gives each thread its own lane."""
        if self.shape != "32x32b" or cosize(tensor._plain) > lane_stride(tensor.dtype):
            return self._addresses(atom, tensor)
        in_lanes = self._addresses(atom, tensor, self.footprint(atom.value_type)[0])
        return [address - (address & (self.num_dp - 1) << 16) for address in in_lanes]

    def _pieces(self, atom: CopyAtom, memory: Tensor, registers: Tensor) -> list:
        """For each instruction, its address and the offsets of its values in the other tensor."""
        addresses, offsets = self._addresses_for_warp(atom, memory), registers.offsets()
        count = self.registers * 32 // atom.value_type.width
        if len(offsets) != count * len(addresses) or registers.dtype.width != memory.dtype.width:
            _core.fail("layout", f"{memory} is {len(addresses)} x {count} values for each thread, unlike {registers}")
        return [(address, offsets[i * count : (i + 1) * count]) for i, address in enumerate(addresses)]

    def _second_half(self) -> str:
        """The operand of 16x32bx2 that says where the upper 16 threads start."""
        return f", {self.repeat.value * (2 if self.packs else 1)}" if self.shape == "16x32bx2" else ""


class _LoadOp(_RegisterOp):
    def __init__(self, repeat: Repetition = Repetition.x1, pack: Pack = Pack.NONE) -> None:
        expect(pack, Pack, "pack", "a tcgen05.Pack")
        super().__init__(repeat, pack.value)
        self.pack = pack

    def copy(self, atom: CopyAtom, src: Tensor, dst: Tensor) -> None:
        """Loads the whole tensor into registers, and waits for them."""
        name = f"tcgen05.ld.sync.aligned.{self.shape}.{self.repeat.name}{'.pack::16b' * self.packs}.b32"
        results = ", ".join([f"${i}" for i in range(self.registers)])
        text = f"{name} {{{results}}}, [${self.registers}]{self._second_half()};"
        loaded = []
        for address, offsets in self._pieces(atom, src, dst):
            words = _core.asm(text, address, result=(Uint32,) * self.registers, **NEEDS)
            loaded.append((offsets, words))
        # The ISA lets nothing use the registers before this, and NVIDIA's examples leave it to the copy.
        _core.asm("tcgen05.wait::ld.sync.aligned;", **NEEDS)
        for offsets, words in loaded:
            dst._start.write(offsets, repack(words, dst.dtype))


class _StoreOp(_RegisterOp):
    def __init__(self, repeat: Repetition = Repetition.x1, unpack: Unpack = Unpack.NONE) -> None:
        expect(unpack, Unpack, "unpack", "a tcgen05.Unpack")
        super().__init__(repeat, unpack.value)
        self.unpack = unpack

    def copy(self, atom: CopyAtom, src: Tensor, dst: Tensor) -> None:
        """Starts to store the whole tensor from registers, and does not wait."""
        name = f"tcgen05.st.sync.aligned.{self.shape}.{self.repeat.name}{'.unpack::16b' * self.packs}.b32"
        for address, offsets in self._pieces(atom, dst, src):
            words = repack(src._start.read(offsets), Uint32)
            _core.asm(f"{name} [$0]{self._second_half()}, {{$1}};", address, words, **NEEDS)


class Ld32x32bOp(_LoadOp):
    """Each thread loads from a lane of its own."""

    shape, num_dp, columns = "32x32b", 32, 1


class Ld16x32bx2Op(_LoadOp):
    """Each of 16 lanes is loaded by two threads, which take half of the columns each."""

    shape, num_dp, columns = "16x32bx2", 16, 2


class Ld16x64bOp(_LoadOp):
    """Each of 16 lanes is loaded by two threads, which take alternate columns."""

    shape, num_dp, columns = "16x64b", 16, 2


class Ld16x128bOp(_LoadOp):
    """Loads 16 lanes, with the words arranged as stmatrix takes them."""

    shape, num_dp, columns = "16x128b", 16, 4


class Ld16x256bOp(_LoadOp):
    """Loads 16 lanes, arranged as the accumulator of mma.sync."""

    shape, num_dp, columns = "16x256b", 16, 8


class St32x32bOp(_StoreOp):
    """The reverse of Ld32x32bOp."""

    shape, num_dp, columns = "32x32b", 32, 1


class St16x32bx2Op(_StoreOp):
    """The reverse of Ld16x32bx2Op."""

    shape, num_dp, columns = "16x32bx2", 16, 2


class St16x64bOp(_StoreOp):
    """The reverse of Ld16x64bOp."""

    shape, num_dp, columns = "16x64b", 16, 2


class St16x128bOp(_StoreOp):
    """The reverse of Ld16x128bOp."""

    shape, num_dp, columns = "16x128b", 16, 4


class St16x256bOp(_StoreOp):
    """The reverse of Ld16x256bOp."""

    shape, num_dp, columns = "16x256b", 16, 8


class _FromSharedOp(_TensorMemoryOp):
    """tcgen05.cp of `rows` x `row_bits`. A whole warp calls it, and it runs in order with that warp's MMAs."""

    qualifier = ""

    def __init__(self, cta_group: CtaGroup = CtaGroup.ONE) -> None:
        expect(cta_group, CtaGroup, "cta_group", "a tcgen05.CtaGroup")
        self.cta_group, self.fixed_bits = cta_group, (self.rows * self.row_bits,)

    def footprint(self, dtype: type) -> Layout:
        """The offsets in tensor memory of one instruction's values."""
        return make_layout((self.rows, self.row_bits // dtype.width), (lane_stride(dtype), 1))

    def layouts(self, bits: int) -> tuple:
        return super().layouts(self.rows * self.row_bits)

    def copy(self, atom: CopyAtom, src: Tensor, dst: Tensor) -> None:
        """Starts to copy the whole tensor, from one lane of the warp."""
        sources = src if isinstance(src._start, Descriptor) else get_s2t_smem_desc_tensor(atom, src)
        addresses = self._addresses(atom, dst)
        if size(sources) != len(addresses):
            _core.fail("layout", f"cannot copy {size(sources)} tiles of shared memory to {len(addresses)} in {dst}")
        name = f"tcgen05.cp.cta_group::{self.cta_group.value}.{self.rows}x{self.row_bits}b{self.qualifier}"
        with elect_one():
            for address, offset in zip(addresses, sources.offsets()):
                _core.asm(f"{name} [$0], $1;", address, (sources._start + offset).bits(), **NEEDS)


class Cp128x256bOp(_FromSharedOp):
    """Copies 128 rows of 32 bytes from shared memory."""

    rows, row_bits = 128, 256


class Cp128x128bOp(_FromSharedOp):
    """Copies 128 rows of 16 bytes from shared memory."""

    rows, row_bits = 128, 128


class Cp4x32x128bOp(_FromSharedOp):
    """Copies 32 rows of 16 bytes into every quarter of the lanes, as scales need. Its tensor is the first quarter."""

    rows, row_bits, qualifier = 32, 128, ".warpx4"


def _as_indexes(offsets: Layout, data: Layout, may_overhang: bool) -> Layout:
    """The indexes at which `data` has these offsets. With `may_overhang`, a step that leaves it stands still."""
    leaves = list(zip(*map(flatten_to_tuple, (data.shape, data.stride, make_layout(data.shape).stride))))
    modes = []
    for extent, stride in zip(flatten_to_tuple(offsets.shape), flatten_to_tuple(offsets.stride)):
        while extent > 1:
            found = [
                (min(extent, count * step // stride), index * stride // step)
                for count, step, index in leaves
                if 0 < step <= stride < count * step and stride % step == 0
            ]
            taken, index = found[0] if found else (extent, 0)
            if taken == 1 or extent % taken or not (found or may_overhang):
                _core.fail("layout", f"this instruction moves {offsets}, and the tensor {data} does not hold that")
            modes.append((taken, index))
            extent, stride = extent // taken, stride * taken
    return coalesce(make_layout(*zip(*modes)))


def _tiled_over(atom: CopyAtom, threads: Layout | None, tensor: Tensor) -> TiledCopy:
    if pointer_into(tensor, "the tensor of this tiled copy").dtype.width != atom.value_type.width:
        raise TypeError(f"this atom copies {atom.value_type.__name__}, and the tensor holds {tensor.dtype.__name__}")
    data = tensor._plain
    by_thread = make_layout(1) if threads is None else _as_indexes(threads, data, may_overhang=True)
    by_value = _as_indexes(atom.op.footprint(atom.value_type), data, may_overhang=False)
    return copy_over_part(atom, product_each(data.shape), _core.concatenate(by_thread, by_value))


def make_tmem_copy(atom: CopyAtom, tmem_tensor: Tensor) -> TiledCopy:
    """A load or store by four warps, each in its own quarter of the tensor's lanes."""
    expect(atom.op, _RegisterOp, "the atom's operation", "a load or store of tensor memory")
    return _tiled_over(atom, make_layout((32, 4), (0, 32 * lane_stride(atom.value_type))), tmem_tensor)


def make_s2t_copy(atom: CopyAtom, tmem_tensor: Tensor) -> TiledCopy:
    """A copy from shared memory into this tensor. Partition both with get_slice(0)."""
    expect(atom.op, _FromSharedOp, "the atom's operation", "a copy from shared to tensor memory")
    return _tiled_over(atom, None, tmem_tensor)


def get_s2t_smem_desc_tensor(atom: CopyAtom, smem_tensor: Tensor) -> Tensor:
    """The descriptors of what partition_S gave."""
    expect(atom.op, _FromSharedOp, "the atom's operation", "a copy from shared to tensor memory")
    return descriptor_tensor(smem_tensor, atom.op.rows, is_k_major=True)


def is_tmem_load(atom: CopyAtom) -> bool:
    """Whether it copies from tensor memory to registers."""
    return isinstance(atom.op, _LoadOp)


def is_tmem_store(atom: CopyAtom) -> bool:
    """Whether it copies from registers to tensor memory."""
    return isinstance(atom.op, _StoreOp)


def get_tmem_copy_properties(atom: CopyAtom) -> tuple:
    """A load's or store's lanes, the bits in the name of its shape, its repeats, and its Pack or Unpack."""
    op = atom.op
    expect(op, _RegisterOp, "the atom's operation", "a load or store of tensor memory")
    bits = 32 if op.shape == "16x32bx2" else 32 * op.columns
    return op.num_dp, bits, op.repeat.value, op.pack if is_tmem_load(atom) else op.unpack

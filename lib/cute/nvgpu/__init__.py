"""The instructions behind atoms: `warp`, `warpgroup`, `tcgen05` and `cpasync` hold those of each generation."""

from __future__ import annotations

from enum import Enum

import _core
from dirk import cute

from ..copy_atom import CacheEvictionPriority as CacheEvictionPriority
from ..copy_atom import CopyAtom, CopyOp, move_elements, run_address
from ..layout import make_layout
from ..mma_atom import MmaAtom, MmaOp
from ..numeric import Int8, Int32, Uint8, Uint32
from ..pointer import Pointer
from ..tensor import Tensor

__deferred__ = {
    "global_copies": "CopyG2ROp CopyR2GOp MemoryOrder MemoryScope",
    "cpasync": "ReductionKind",
    "operand_loads": "make_tiled_tma_atom_A make_tiled_tma_atom_B",
    "tcgen05": "",
    "warp": "",
    "warpgroup": "",
}


class OperandMajorMode(Enum):
    """Which of an MMA operand's modes is contiguous."""

    K = 0
    MN = 1

    @classmethod
    def _missing_(cls, value: object) -> OperandMajorMode | None:
        """Programs also name one as "k" or "mn"."""
        return cls.__members__.get(str(value).upper())


class LoadCacheMode(Enum):
    """Where cp.async caches what it loads: ALWAYS at every level, and GLOBAL only in L2. The others are hints, with
    which it caches at every level."""

    ALWAYS = "ca"
    GLOBAL = "cg"
    STREAMING = "cs"
    LAST_USE = "lu"
    NONE = "cv"


class StoreCacheMode(Enum):
    """A hint of where a store should stay."""

    WRITE_BACK = "wb"
    GLOBAL = "cg"
    STREAMING = "cs"
    WRITE_THROUGH = "wt"
    NONE = ""


class L2PrefetchSize(Enum):
    """A hint of how much L2 should fetch with a load."""

    NONE = 0
    SIZE_64B = 64
    SIZE_128B = 128
    SIZE_256B = 256


class CopyUniversalOp(CopyOp):
    """Ordinary loads and stores. An atom of several elements insists on vectors; one of a single element uses them
    where the addresses are known to allow it."""

    moves_any_run = True

    def issue(self, atom: CopyAtom, src: Pointer, sources: tuple, dst: Pointer, targets: tuple, guard: bool) -> None:
        for pointer, offsets, what in ((src, sources, "a vector's source"), (dst, targets, "a vector's destination")):
            if atom.value_count > 1 and pointer.space != "rmem":
                run_address(pointer, offsets, pointer.space, what)
        if guard:
            move_elements(src, sources, dst, targets)

    def issue_by_element(
        self, atom: CopyAtom, src: Pointer, sources: tuple, dst: Pointer, targets: tuple, flags: tuple
    ) -> None:
        """A vector where every flag is set, and otherwise the flagged elements one by one."""
        is_whole = all(flags)
        self.issue(atom, src, sources, dst, targets, is_whole)
        if not is_whole:
            for source, target, flag in zip(sources, targets, flags):
                if flag:
                    move_elements(src, (source,), dst, (target,))


CopyS2ROp = CopyR2SOp = CopyUniversalOp


class MmaUniversalOp(MmaOp):
    """One thread's fused multiply-add."""

    threads, shape_mnk = 1, (1, 1, 1)

    def __init__(self, abacc_dtype: type) -> None:
        self.a_dtype = self.b_dtype = self.acc_dtype = abacc_dtype
        self.layouts = {operand: make_layout((1, 1)) for operand in "ABC"}

    def issue(self, atom: MmaAtom, d: Tensor, a: Tensor, b: Tensor, c: Tensor) -> None:
        d[0] = cute.math.fma(self.acc_dtype(a[0]), self.acc_dtype(b[0]), c[0])


class MmaDp4aOp(MmaOp):
    """One thread's dot product of four bytes. The sum wraps."""

    threads, shape_mnk, acc_dtype = 1, (1, 1, 4), Int32

    def __init__(self, a_dtype: type, b_dtype: type | None = None) -> None:
        self.a_dtype, self.b_dtype = a_dtype, b_dtype or a_dtype
        if self.a_dtype not in (Int8, Uint8) or self.b_dtype not in (Int8, Uint8):
            raise TypeError(f"dp4a multiplies Int8 and Uint8, not {a_dtype.__name__} by {self.b_dtype.__name__}")
        self.layouts = {"A": make_layout((1, 4)), "B": make_layout((1, 4)), "C": make_layout((1, 1))}

    def issue(self, atom: MmaAtom, d: Tensor, a: Tensor, b: Tensor, c: Tensor) -> None:
        self.check_types(d, a, b, c)
        words = [_core.repack(fragment.load().values, Uint32) for fragment in (a, b)]
        text = f"dp4a.{self.a_dtype.ptx[0]}32.{self.b_dtype.ptx[0]}32 $0, $1, $2, $3;"
        d[0] = _core.asm(text, *words, c[0], result=Int32, effects="none", arch="sm_61")

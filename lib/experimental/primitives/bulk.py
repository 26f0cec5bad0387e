"""Bulk copies and reductions from shared to global memory. They join the thread's open bulk group."""

from __future__ import annotations

from _core import asm
from dirk import Int32, Int64
from dirk.cute.arch.indexes import HOPPER
from dirk.cute.nvgpu.cpasync.tma import REDUCED_TYPES, ReductionKind

from .operands import global_address, shared_address, with_hint
from .synchronisation import ReductionType

CpReduceOp, CpReduceType = ReductionKind, ReductionType


def _issue(name: str, suffix: str, dst: object, src: object, size: Int32, cache_policy: Int64 | None) -> None:
    text = f"{name}.global.shared::cta.bulk_group{{}}{suffix} [$0], [$1], $2"
    asm(*with_hint(text, [global_address(dst), shared_address(src), Int32(size)], cache_policy), **HOPPER)


def cp_async_bulk_global_shared_cta(
    dst_mem: object, src_mem: object, size: Int32, l2_cache_hint: Int64 | None = None
) -> None:
    """Copies `size` bytes. That and both addresses are multiples of 16."""
    _issue("cp.async.bulk", "", dst_mem, src_mem, size, l2_cache_hint)


def cp_reduce_async_bulk_global_shared_cta(
    dst_mem: object,
    src_mem: object,
    size: Int32,
    op: CpReduceOp,
    type: CpReduceType,
    noftz: bool = False,
    l2_cache_hint: Int64 | None = None,
) -> None:
    """Combines `size` bytes with what global memory holds. A sum of 16-bit floats, and nothing else, takes noftz."""
    element = "u64" if op is CpReduceOp.ADD and type is CpReduceType.S64 else type.value
    if element not in REDUCED_TYPES[op.value]:
        raise TypeError(f"a bulk reduction has no {op.value} of {type.value}")
    element = f"b{element[1:]}" if op.value in ("and", "or", "xor") else element
    if noftz != (op is CpReduceOp.ADD and element in ("f16", "bf16")):
        raise ValueError("noftz is required for a sum of f16 or bf16, and is not for any other reduction")
    _issue("cp.reduce.async.bulk", f".{op.value}{'.noftz' * noftz}.{element}", dst_mem, src_mem, size, l2_cache_hint)

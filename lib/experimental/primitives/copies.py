"""Asynchronous copies into shared memory, and TMA through a tensor map's address."""

from __future__ import annotations

from enum import Enum

from _core import asm
from dirk import Int32, Int64, Uint16
from dirk.cute import arch
from dirk.cute.arch.indexes import HOPPER
from dirk.cute.nvgpu.cpasync import _own_shared_space
from dirk.cute.nvgpu.cpasync.tma import ReductionKind

from .operands import global_address, place, shared_address, with_hint, word

TMARedux = ReductionKind


class LoadCacheModifier(Enum):
    CA = "ca"
    CG = "cg"


class TMALoadMode(Enum):
    TILE = "tile"
    IM2COL = "im2col"


class TMAStoreMode(Enum):
    TILE = "tile"
    IM2COL = "im2col_no_offs"


class CTAGroup(Enum):
    """CTA_2 is Blackwell's."""

    CTA_1 = ""
    CTA_2 = ".cta_group::2"


class TensormapField(Enum):
    GLOBAL_ADDRESS = "global_address"
    BOX_DIM = "box_dim"
    GLOBAL_DIM = "global_dim"
    GLOBAL_STRIDE = "global_stride"
    ELEMENT_STRIDE = "element_stride"


def cp_async_shared_global(
    dst: object, src: object, size: int, modifier: LoadCacheModifier, cp_size: Int32 | None = None
) -> None:
    """Copies 4, 8 or 16 bytes. With cp_size it reads only so many, and fills the rest with zeros."""
    sizes = [int(size)] if cp_size is None else [int(size), Int32(cp_size)]
    text = f"cp.async.{word(modifier, LoadCacheModifier)}.shared.global [$0], [$1], $2;"
    asm(text, shared_address(dst), global_address(src), sizes, arch="sm_80")


def cp_async_mbarrier_arrive(addr: object, noinc: bool = False) -> None:
    """Arrives once this thread's cp.async copies have landed. Without noinc, the phase first counts one more."""
    asm(f"cp.async.mbarrier.arrive{'.noinc' * noinc}.shared.b64 [$0];", shared_address(addr), arch="sm_80")


def _multicast(text: str, operands: list, mask: Int32 | None) -> tuple:
    if mask is None:
        return text, operands
    return f"{text.replace('{}', '.multicast::cluster{}')}, ${len(operands)}", [*operands, Uint16(mask)]


def cp_async_bulk_shared_cluster_global(
    dst_mem: object,
    src_mem: object,
    mbar: object,
    size: Int32,
    multicast_mask: Int32 | None = None,
    l2_cache_hint: Int64 | None = None,
) -> None:
    """Copies `size` bytes from global memory, which the mbarrier counts."""
    text = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes{} [$0], [$1], $2, [$3]"
    operands = [shared_address(dst_mem), global_address(src_mem), Int32(size), shared_address(mbar)]
    asm(*with_hint(*_multicast(text, operands, multicast_mask), l2_cache_hint), **HOPPER)


def cp_async_bulk_shared_cluster_shared_cta(dst_mem: object, src_mem: object, mbar: object, size: Int32) -> None:
    """Copies `size` bytes to another block of the cluster, whose mbarrier counts them."""
    text = "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [$0], [$1], $2, [$3];"
    asm(text, shared_address(dst_mem), shared_address(src_mem), Int32(size), shared_address(mbar), **HOPPER)


def cp_async_bulk_prefetch(src_mem: object, size: Int32, l2_cache_hint: Int64 | None = None) -> None:
    """Brings `size` bytes into L2."""
    operands = [global_address(src_mem), Int32(size)]
    asm(*with_hint("cp.async.bulk.prefetch.L2.global{} [$0], $1", operands, l2_cache_hint), **HOPPER)


def _box(descriptor: object, coordinates: list) -> list:
    return [global_address(descriptor), [Int32(each) for each in coordinates]]


def _with_offsets(text: str, operands: list, offsets: list) -> tuple:
    return (f"{text}, {{${len(operands)}}}", [*operands, list(map(Uint16, offsets))]) if offsets else (text, operands)


def _load_box(space: str, mode: object, group: str, operands: list, offsets: list) -> tuple:
    name = f"cp.async.bulk.tensor.{len(operands[2])}d.{space}.global.{word(mode or 'tile', TMALoadMode)}"
    return _with_offsets(f"{name}.mbarrier::complete_tx::bytes{{}}{group} [$0], [$1, {{$2}}], [$3]", operands, offsets)


def cp_async_bulk_tensor_shared_cta_global(
    dst_mem: object,
    tma_descriptor: object,
    coordinates: list,
    mbar: object,
    im2col_offsets: list = (),
    l2_cache_hint: Int64 | None = None,
    mode: TMALoadMode | None = None,
) -> None:
    """A TMA load into this block's shared memory."""
    space, needs = _own_shared_space()
    operands = [shared_address(dst_mem), *_box(tma_descriptor, coordinates), shared_address(mbar)]
    asm(*with_hint(*_load_box(space, mode, "", operands, im2col_offsets), l2_cache_hint), **needs)


def cp_async_bulk_tensor_shared_cluster_global(
    dst_mem: object,
    tma_descriptor: object,
    coordinates: list,
    mbar: object,
    im2col_offsets: list = (),
    multicast_mask: Int32 | None = None,
    l2_cache_hint: Int64 | None = None,
    mode: TMALoadMode | None = None,
    group: CTAGroup | None = None,
) -> None:
    """A TMA load into one block of the cluster, or into all those of the mask."""
    pair = word(group, CTAGroup) or ""
    operands = [shared_address(dst_mem), *_box(tma_descriptor, coordinates), shared_address(mbar)]
    load = _multicast(*_load_box("shared::cluster", mode, pair, operands, im2col_offsets), multicast_mask)
    asm(*with_hint(*load, l2_cache_hint), **({"needs": "tcgen05", "ptx": 86} if pair else HOPPER))


def cp_async_bulk_tensor_prefetch(
    tma_descriptor: object, coordinates: list, im2col_offsets: list = (), l2_cache_hint: Int64 | None = None
) -> None:
    """Brings a box into L2."""
    mode = "im2col" if im2col_offsets else "tile"
    text = f"cp.async.bulk.prefetch.tensor.{len(coordinates)}d.L2.global.{mode}{{}} [$0, {{$1}}]"
    asm(*with_hint(*_with_offsets(text, _box(tma_descriptor, coordinates), im2col_offsets), l2_cache_hint), **HOPPER)


def _store_box(reduction: str, box: list, source: object, mode: object, cache_policy: Int64 | None) -> None:
    name = f"cp{'.reduce' * bool(reduction)}.async.bulk.tensor.{len(box[1])}d.global.shared::cta{reduction}"
    text = f"{name}.{word(mode or 'tile', TMAStoreMode)}.bulk_group{{}} [$0, {{$1}}], [$2]"
    asm(*with_hint(text, [*box, shared_address(source)], cache_policy), **HOPPER)


def cp_async_bulk_tensor_global_shared_cta(
    tma_descriptor: object,
    src_mem: object,
    coordinates: list,
    l2_cache_hint: Int64 | None = None,
    mode: TMAStoreMode | None = None,
) -> None:
    """A TMA store, which joins the thread's open bulk group."""
    _store_box("", _box(tma_descriptor, coordinates), src_mem, mode, l2_cache_hint)


def cp_async_bulk_tensor_reduce(
    tma_descriptor: object,
    src_mem: object,
    red_kind: TMARedux,
    coordinates: list,
    mode: TMAStoreMode | None = None,
    l2_cache_hint: Int64 | None = None,
) -> None:
    """A TMA store that combines the box with what global memory holds."""
    _store_box(f".{word(red_kind, TMARedux)}", _box(tma_descriptor, coordinates), src_mem, mode, l2_cache_hint)


def prefetch_tensormap(addr: object) -> None:
    """Starts to fetch a tensor map."""
    arch.prefetch(place(addr), tensormap=True)


def tensormap_replace(field: TensormapField, addr: object, new_value: object, ord: int | None = None) -> None:
    """Sets a field of a tensor map in global or shared memory. `ord` is the dimension, and a stride is in bytes."""
    name, (space, address) = word(field, TensormapField), arch.memory._qualifiers(place(addr), None, None)
    if (ord is None) != (name == "global_address"):
        raise ValueError("each field of a tensor map but its address is of one dimension, which ord names")
    value = (Int64 if name in ("global_address", "global_stride") else Int32)(new_value)
    text = f"tensormap.replace.tile.{name}{space.replace('shared', 'shared::cta')}.b1024.b{value.width} [$0], $1;"
    asm(text, address, [value] if ord is None else [int(ord), value], needs="tensormap_replace", ptx=85)


cp_async_commit_group, cp_async_wait_group = arch.cp_async_commit_group, arch.cp_async_wait_group
cp_async_bulk_commit_group, cp_async_bulk_wait_group = arch.cp_async_bulk_commit_group, arch.cp_async_bulk_wait_group

"""TMA: one thread moves a whole box between global and shared memory."""

from __future__ import annotations

from enum import Enum

import _core
from _core import asm

from ...algebra import coalesce, composition, logical_divide
from ...arch import block_idx_in_cluster, elect_one
from ...arch.barriers import in_block
from ...copy_atom import CopyAtom, CopyOp
from ...layout import (
    ComposedLayout,
    E,
    Layout,
    Swizzle,
    make_identity_layout,
    make_layout,
    make_layout_image_mask,
    make_layout_like,
    plain,
    size,
)
from ...numeric import Int32, Int64, Uint16, Uint64, bytes_of, expect, whole_bytes
from ...pointer import Coordinates, Pointer
from ...tensor import Tensor, domain_offset
from ...tuples import flatten_to_tuple, is_constant, unflatten, wrap
from ...vector import ReductionOp
from . import _own_shared_space

_NEEDS = {"arch": "sm_90", "ptx": 80}
_LARGEST_BOX, _MOST_DIMENSIONS = 256, 5
MAP_TYPES = {
    "pred": 0,
    "u8": 0,
    "s8": 0,
    "u16": 1,
    "s16": 1,
    "u32": 2,
    "s32": 3,
    "u64": 4,
    "s64": 5,
    "f16": 6,
    "f32": 7,
    "f64": 8,
    "bf16": 9,
    "tf32": 11,
    "e4m3": 0,
    "e5m2": 0,
    "ue8m0": 0,
    "e2m1": 0,
    "s4": 0,
}
_PADDED = {4: 14, 6: 15}  # by their bits, the map types that give each 16 elements 16 bytes of shared memory
_WIDE_ATOMS = (2, 5, 2)  # the 128-byte swizzle that keeps 32 bytes together


class TmaCopyOp(CopyOp):
    """The base of TMA's operations."""


class CopyBulkTensorTileG2SOp(TmaCopyOp):
    """A TMA load of a box from global to shared memory."""

    loads, multicasts = True, False

    def __init__(self, cta_group: object = None) -> None:
        """With tcgen05.CtaGroup.TWO, the bytes count on the mbarrier in the first block of each pair."""
        self.cta_group, self.is_paired = cta_group, cta_group is not None and cta_group.value == 2

    def _to_ir(self) -> CopyOp:
        return self


class CopyBulkTensorTileG2SMulticastOp(CopyBulkTensorTileG2SOp):
    """A TMA load that writes its box to several blocks of the cluster."""

    loads, multicasts = True, True


CopyG2STileBaseOp = CopyBulkTensorTileG2SOp


class CopyBulkTensorTileS2GOp(TmaCopyOp):
    """A TMA store of a box from shared to global memory."""

    loads, multicasts = False, False


class ReductionKind(Enum):
    """How a reducing store combines a value with what memory holds. INC counts up and wraps to 0 after the box's value,
    and DEC counts down and wraps to it."""

    ADD = "add"
    MIN = "min"
    MAX = "max"
    INC = "inc"
    DEC = "dec"
    AND = "and"
    OR = "or"
    XOR = "xor"


# The types that each reduction has, in TMA and in a bulk reduction.
_ORDERED, _WORDS = ("f16", "bf16", "s32", "u32", "s64", "u64"), ("s32", "u32", "s64", "u64", "b32", "b64")
REDUCED_TYPES = {
    "add": ("f16", "bf16", "f32", "f64", "s32", "u32", "u64"),
    "min": _ORDERED,
    "max": _ORDERED,
    "inc": ("u32",),
    "dec": ("u32",),
    "and": _WORDS,
    "or": _WORDS,
    "xor": _WORDS,
}


class CopyReduceBulkTensorTileS2GOp(CopyBulkTensorTileS2GOp):
    """A TMA store that combines the box with what global memory holds."""

    def __init__(self, reduction_kind: object = ReductionOp.ADD) -> None:
        if reduction_kind is ReductionOp.MUL:
            raise ValueError("TMA cannot multiply")
        self.reduction = reduction_kind.value


def _swizzle_parameters(swizzle: Swizzle | None) -> tuple:
    return swizzle.parameters if swizzle and swizzle.num_bits else (0, 4, 3)


class TmaAtom(CopyAtom):
    """Each of the `sharers` blocks of a multicast moves its own box, and together those make up `value_count`."""

    def __init__(
        self, op: CopyOp, value_type: type, tensor_map: object, leaves: list, box: list, sharers: int, swizzle: tuple
    ) -> None:
        """`leaves` says which leaf of the tensor's layout each dimension of the map is."""
        self.leaves = leaves
        # The map may count `packing` elements as one, and its first dimension may also span `merged` of other leaves.
        self.packing, self.merged = 1, 1
        self.op, self.value_type, self.tensor_map, self.rank = op, value_type, tensor_map, len(box)
        self.sharers, self.value_count, self.swizzle = sharers, _core.size(box) * sharers, swizzle
        # By the number of sharers. Only the host can make their maps, and those that no kernel uses are dropped.
        self.multicast_forms = {}

    def shared_among(self, blocks: int) -> TmaAtom:
        """A plain load as a multicast, whose box is split among as many of the blocks as it can be."""
        if not self.multicast_forms:
            _core.fail("signature", "tma_multicast needs an atom that was made with CopyBulkTensorTileG2SOp")
        return self.multicast_forms[max([sharers for sharers in self.multicast_forms if blocks % sharers == 0])]

    def _in_map(self, coordinate: tuple) -> list:
        first, *rest = [Int32(entry) for entry in coordinate]
        return [first // self.packing, *rest]

    def _check(self, shared: Tensor, coordinates: Tensor) -> None:
        if shared._start.space != "smem" or not isinstance(coordinates._start, Coordinates):
            _core.fail(
                "address-space", "a TMA copy is between shared memory and the tensor that make_tiled_tma_atom returned"
            )
        if size(shared) != size(coordinates) or size(shared, 0) % self.value_count:
            _core.fail(
                "layout",
                f"boxes of {self.value_count} do not fit {shared.shape} and {coordinates.shape}; use tma_partition",
            )
        swizzle = shared._start.swizzle
        if _swizzle_parameters(swizzle) != self.swizzle:
            _core.fail(
                "layout",
                f"this TMA atom is for the swizzle {Swizzle(*self.swizzle)}, and the tensor has {swizzle}",
            )

    def copy(
        self,
        src: Tensor,
        dst: Tensor,
        tma_bar_ptr: Pointer | None = None,
        mcast_mask: int | None = None,
        cache_policy: int | None = None,
        tma_desc_ptr: Pointer | None = None,
    ) -> None:
        """The whole warp calls this, and one lane issues it."""
        shared, coordinates = (dst, src) if self.op.loads else (src, dst)
        self._check(shared, coordinates)
        if self.op.loads and tma_bar_ptr is None:
            _core.fail("signature", "a TMA load needs tma_bar_ptr, the mbarrier that counts its bytes")
        if self.op.multicasts and mcast_mask is None:
            _core.fail("signature", "a multicast TMA load needs mcast_mask")
        if not self.op.loads and tma_bar_ptr is not None:
            _core.fail("signature", "a TMA store takes no tma_bar_ptr; wait for it with cp_async_bulk_wait_group")
        # Kernels pass the mask of their own block when their cluster has only that one along the multicast's mode.
        if not self.op.multicasts and mcast_mask is not None and is_constant(mcast_mask & (mcast_mask - 1) != 0, True):
            _core.fail("signature", "mcast_mask names several blocks, and this atom does not multicast")
        is_paired = self.op.loads and self.op.is_paired
        space, needs = ("shared::cluster", _NEEDS) if is_paired or self.op.multicasts else _own_shared_space()
        if self.op.loads:
            barrier = in_block(tma_bar_ptr.address, block_idx_in_cluster() & ~1) if is_paired else tma_bar_ptr.address
            text, operands = space + ".global.mbarrier::complete_tx::bytes{} [$0], [$1, {{$2}}], [$3]", [barrier]
        else:
            text, operands = "global.shared::cta.bulk_group{} [$1, {{$2}}], [$0]", []
        reduction = getattr(self.op, "reduction", None)
        text, qualifiers = text.replace(".bulk_group", f".{reduction}.bulk_group") if reduction else text, ""
        for qualifier, value, dtype in (
            (".multicast::cluster", mcast_mask if self.op.multicasts else None, Uint16),
            (".L2::cache_hint", cache_policy, Uint64),
        ):
            if value is not None:
                text, qualifiers = f"{text}, ${3 + len(operands)}", qualifiers + qualifier
                operands.append(dtype(value))
        name = f"cp{'.reduce' if reduction else ''}.async.bulk.tensor.{self.rank}d{'.cta_group::2' * is_paired}"
        text = f"{name}.{text.format(qualifiers)};"
        needs = {"needs": "tcgen05", "ptx": 86} if is_paired else needs
        tensor_map = self.tensor_map if tma_desc_ptr is None else tma_desc_ptr.address
        with elect_one():
            for first in range(0, size(shared), self.value_count):
                target = shared._start + shared._plain(first)
                if target._address_alignment < 128:
                    _core.fail(
                        "alignment",
                        f"a TMA box must be aligned to 128 bytes of shared memory, not {target._address_alignment}",
                    )
                asm(
                    text,
                    target.address,
                    tensor_map,
                    self._in_map(coordinates[first]),
                    *operands,
                    **needs,
                )

    def prefetch(self, coordinates: Tensor, cache_policy: int | None = None) -> None:
        hint, operand, policy = (
            ("", "", []) if cache_policy is None else (".L2::cache_hint", ", $2", [Uint64(cache_policy)])
        )
        text = f"cp.async.bulk.prefetch.tensor.{self.rank}d.L2.global{hint} [$0, {{$1}}]{operand};"
        with elect_one():
            for first in range(0, size(coordinates), self.value_count):
                asm(text, self.tensor_map, self._in_map(coordinates[first]), *policy, **_NEEDS)


def _choose_box(walk: Layout, paths: list, packing: int, longest_row: int) -> dict:
    """From the steps that a walk through shared memory takes in the tensor: {leaf of the tensor: extent of the box}."""
    box = {}
    for extent, stride in zip(wrap(walk.shape), wrap(walk.stride)):
        step, path = _core.basis_parts(stride)
        if step != 1 or paths.index(path) in box:
            break
        unit, most = (1, _LARGEST_BOX) if box else (packing, longest_row)
        if extent > most:
            parts = range(unit, most + 1, unit)
            box[paths.index(path)] = max([part for part in parts if extent % part == 0])
            break
        box[paths.index(path)] = extent
    return box


def _count_merged(dimensions: list, most: int) -> int:
    """How many of the first dimensions lie end to end, whole in the box, and are at most so many elements together."""
    elements = 1
    for count, (extent, stride, box) in enumerate(dimensions):
        if not (is_constant(extent, box) and is_constant(stride, elements)) or elements * box > most:
            return max(count, 1)
        elements *= box
    return len(dimensions)


def _map_type(dtype: type, internal_type: type | None) -> tuple:
    """The map's type, and how many elements it takes as one."""
    if dtype.width < 8 and internal_type is not None and internal_type.width == 8:
        return _PADDED[dtype.width], 1
    if dtype.width == 6:
        raise TypeError(f"TMA moves {dtype.__name__} only padded to bytes, which internal_type=Int8 asks for")
    internal_type = internal_type or dtype
    if internal_type.width < dtype.width:
        raise TypeError(f"internal_type must be at least as wide as {dtype.__name__}; recast the tensor instead")
    return MAP_TYPES[internal_type.ptx], max(internal_type.width, 8) // dtype.width


def _split_box(box: list, sharers: int) -> list | None:
    """Takes a multicast's share from the slowest dimensions. None if they do not divide."""
    share, rest = list(box), sharers
    for i in reversed(range(len(box))):
        factor = min(rest, box[i])
        if box[i] % factor or rest % factor:
            break
        share[i], rest = box[i] // factor, rest // factor
    return share if rest == 1 else None


@_core.staged
def _greatest_common_divisor(a: Int64, b: Int64) -> Int64:
    a, b = Int64(a), Int64(b)
    while b != 0:
        a, b = b, a % b
    return a


def _as_one_dimension(extents: list, strides: list, unit: int) -> tuple:
    """For modes beyond those that a map has. Gives an extent and a stride whose steps reach all of their elements, and
    each mode's stride in those steps. The stride is `unit` if no mode moves."""
    strides = [Int64(stride) if extent > 1 else Int64(0) for extent, stride in zip(extents, strides)]
    common = Int64(0)
    for stride in strides:
        common = _greatest_common_divisor(common, stride)
    common = Int64(unit) if common == 0 else common
    steps = [stride // common for stride in strides]
    return 1 + sum([(extent - 1) * step for extent, step in zip(extents, steps)]), common, list(map(Int32, steps))


def pitch_of(stride: int, dtype: type) -> Int64:
    """A stride in bytes."""
    if dtype.width >= 8:
        return Int64(stride) * bytes_of(dtype)
    group, group_bytes = whole_bytes(dtype)
    assert stride % group == 0 or stride == 1, "TMA needs strides that are whole bytes"
    return Int64(stride) // group * group_bytes


def _pitch(extent: int, pitch: Int64) -> Int64:
    """A mode of one element may have any stride, and a map needs a multiple of 16 bytes even there."""
    return pitch if _core.divisor(pitch) % 16 == 0 or extent != 1 else Int64(0)


class CopyBulkTensorTileG2SNonExecTrait:
    """Wraps an atom from the cute_nvgpu dialect. cute.CopyAtom(op, trait) is that atom again."""

    def __init__(self, atom: TmaAtom) -> None:
        self.atom = atom


class TmaInfo:
    """What make_tiled_tma_atom gives. It unpacks as the pair of `atom` and `tma_tensor`."""

    def __init__(self, atom: TmaAtom, tma_tensor: Tensor, smem_layout: object = None) -> None:
        self.atom, self.tma_tensor, self.smem_layout = atom, tma_tensor, smem_layout

    def __iter__(self) -> object:
        return iter((self.atom, self.tma_tensor))

    def __getitem__(self, index: int) -> object:
        return (self.atom, self.tma_tensor)[index]

    def __len__(self) -> int:
        return 2


def make_tiled_tma_atom(
    op: CopyOp,
    gmem_tensor: Tensor,
    smem_layout: object,
    cta_tiler: object,
    num_multicast: int = 1,
    internal_type: type | None = None,
) -> TmaInfo:
    """Makes a TMA atom on the host, and a tensor of the same shape that holds the map's coordinates. Tile that one."""
    expect(op, (CopyBulkTensorTileG2SOp, CopyBulkTensorTileS2GOp), "op", "a TMA operation")
    expect(gmem_tensor, Tensor, "gmem_tensor", "a tensor")
    if not isinstance(gmem_tensor._start, Pointer) or not gmem_tensor._start.is_wide:
        _core.fail("address-space", f"TMA needs a tensor in global memory, not {gmem_tensor}")
    pointer, identity = gmem_tensor._start, make_identity_layout(gmem_tensor.shape)
    bits, (map_type, packing) = pointer.dtype.width, _map_type(pointer.dtype, internal_type)
    if not pointer.alignment:
        _core.fail(
            "alignment", "TMA needs a tensor aligned to 16 bytes, and this one may start in the middle of a byte"
        )
    base, offset = _core.split_offset(pointer.address)
    if _core.divisor(base) % 16 == 0 and offset % 16:
        _core.fail("alignment", f"TMA needs a tensor aligned to 16 bytes, and this one starts {offset % 16} past that")
    tile, shared = composition(identity, cta_tiler), plain(smem_layout)
    if len(shared) == len(tile) + 1:  # it has stages
        shared = _core.concatenate(*_core.modes(shared)[:-1])
    if size(shared) != size(tile):
        _core.fail("layout", f"the shared layout {shared} does not have the tile's shape {tile.shape}")
    swizzle = _swizzle_parameters(smem_layout.inner if isinstance(smem_layout, ComposedLayout) else None)
    has_wide_atoms = swizzle == _WIDE_ATOMS and _core.target_has("tcgen05")
    if not has_wide_atoms and (swizzle[1:] != (4, 3) or swizzle[0] > 3):
        _core.fail("layout", f"TMA's swizzles are S<0..3,4,3>, and on sm_100 also S<2,5,2>, not {smem_layout.inner}")
    swizzle_bytes = (1 << swizzle[0] + swizzle[1] if swizzle[0] else 0, 32 if has_wide_atoms else 0)

    extents, strides = flatten_to_tuple(gmem_tensor.shape), flatten_to_tuple(gmem_tensor.stride)
    paths = [_core.basis_parts(stride)[1] for stride in flatten_to_tuple(identity.stride)]
    longest_row = _LARGEST_BOX * packing
    if swizzle[0] == 3:  # a row may not be wider than its swizzle, and 128 bytes are enough to start another box
        longest_row = min(longest_row, 8 * swizzle_bytes[0] // (8 if map_type in _PADDED.values() else bits))
    box = _choose_box(coalesce(composition(tile, _core.right_inverse(shared))), paths, packing, longest_row)
    order = [*box, *[leaf for leaf in range(len(extents)) if leaf not in box and not is_constant(strides[leaf], 0)]]
    if not box or not (is_constant(strides[order[0]], 1) or is_constant(extents[order[0]], 1)):
        _core.fail(
            "layout",
            f"TMA needs the contiguous mode of {shared} to have stride 1 in {gmem_tensor.layout}",
        )
    if hasattr(op, "reduction") and pointer.dtype.ptx not in REDUCED_TYPES[op.reduction]:
        raise TypeError(f"TMA has no {op.reduction} of {pointer.dtype.__name__}")
    dimensions = [(extents[leaf], strides[leaf], box.get(leaf, 1)) for leaf in order]
    # A row of a box is at least 16 bytes. Block scales, for one, come in shorter rows that lie end to end.
    count = _count_merged(dimensions, _LARGEST_BOX * packing) if box[order[0]] * bits < 128 else 1
    merged = _core.size([extent for extent, _, _ in dimensions[1:count]] or 1)
    steps = {leaf: strides[leaf] * E(0) for leaf in order[1:count]}
    order = [order[0], *order[count:]]
    steps.update({leaf: E(axis) for axis, leaf in enumerate(order)})
    if box[order[0]] * merged % packing:
        _core.fail("layout", f"a row of {box[order[0]] * merged} elements is no whole number of the map's type")
    length = extents[order[0]] * merged if packing == 1 else _core.ceil_div(extents[order[0]] * merged, packing)
    dimensions[:count] = [(length, 1, box[order[0]] * merged // packing)]
    if len(order) > _MOST_DIMENSIONS > len(box) - count + 1:
        last = _MOST_DIMENSIONS - 1
        extent, stride, counts = _as_one_dimension(*[*zip(*dimensions[last:])][:2], 128 // bits)
        dimensions[last:] = [(extent, stride, 1)]
        steps.update({leaf: count * E(last) for leaf, count in zip(order[last:], counts)})
    sizes, whole_box = [extent for extent, _, _ in dimensions], [count for _, _, count in dimensions]
    pitches = [_pitch(extent, pitch_of(stride, pointer.dtype)) for extent, stride, _ in dimensions[1:]]

    def make_atom(op: CopyOp, sharers: int) -> TmaAtom:
        share = _split_box(whole_box, sharers)
        if share is None:
            _core.fail("layout", f"a TMA box of {whole_box} cannot be shared among {sharers} blocks")
        tensor_map = _core.tensor_map(map_type, pointer.address, sizes, pitches, share, swizzle_bytes)
        made = TmaAtom(op, pointer.dtype, tensor_map, order, [share[0] * packing, *share[1:]], sharers, swizzle)
        made.packing, made.merged = packing, merged
        return made

    atom = make_atom(op, num_multicast)
    if op.loads and not op.multicasts:
        for sharers in (1, 2, 4):
            is_aligned = atom.value_count * bits % (1024 * sharers) == 0
            if sharers == 1 or (is_aligned and _split_box(whole_box, sharers)):
                atom.multicast_forms[sharers] = make_atom(CopyBulkTensorTileG2SMulticastOp(op.cta_group), sharers)
    for extent in sizes:
        assert extent <= 2**31, "TMA's coordinates have 32 bits, so no extent may pass 2^31"
    nested = unflatten([steps.get(leaf, 0) for leaf in range(len(extents))], gmem_tensor.shape)
    coordinates = Tensor(Coordinates((0,) * len(sizes)), make_layout(gmem_tensor.shape, nested))
    return TmaInfo(atom, coordinates, smem_layout)


def tma_partition(
    atom: TmaAtom, cta_coord: object, cta_layout: Layout, smem_tensor: Tensor, gmem_tensor: Tensor
) -> tuple:
    """The shared and the global tensor, arranged for a copy by this TMA atom. The first mode of both tensors is one
    tile. It becomes (box, boxes), starting at this block's share."""
    if size(smem_tensor, 0) != size(gmem_tensor, 0):
        _core.fail("layout", f"the first modes of {smem_tensor.shape} and {gmem_tensor.shape} must be the same tile")
    if size(cta_layout) != atom.sharers:
        _core.fail(
            "layout", f"this atom is shared among {atom.sharers} blocks, not the {size(cta_layout)} of {cta_layout}"
        )
    tile = smem_tensor._plain[0]
    if size(_core.right_inverse(tile)) % atom.value_count:
        _core.fail("layout", f"a TMA box of {atom.value_count} elements is not contiguous in the shared tile {tile}")
    # There may be gaps between the boxes, as in some of the rows of a larger tile.
    boxes = logical_divide(_core.right_inverse(make_layout_like(tile)), atom.value_count)
    start = cta_layout(cta_coord) * (atom.value_count // atom.sharers)

    def partition(tensor: Tensor) -> Tensor:
        tile, *rest = _core.modes(tensor._plain)
        boxed = tensor._view(_core.concatenate(coalesce(composition(tile, boxes), (1, 1)), *rest))
        return domain_offset(((start, 0), *[0] * len(rest)), boxed)

    return partition(smem_tensor), partition(gmem_tensor)


def prefetch_descriptor(tma_atom: TmaAtom) -> None:
    """Starts to fetch the atom's tensor map, so that its first copy need not wait for it."""
    asm("prefetch.tensormap [$0];", tma_atom.tensor_map, **_NEEDS)


def create_tma_multicast_mask(cta_layout_vmnk: Layout, cta_coord_vmnk: tuple, mcast_mode: int) -> Uint16:
    """The mask of the blocks that differ from this one only along `mcast_mode`."""
    return Uint16(make_layout_image_mask(cta_layout_vmnk, cta_coord_vmnk, mcast_mode))

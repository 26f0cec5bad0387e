"""A copy instruction, and how copies of it share out a tile among threads."""

from __future__ import annotations

from enum import Enum

import _core

from .algebra import composition, filter_zeros, raked_product, upcast, zipped_divide
from .layout import Layout, make_identity_layout, make_layout, plain, size, slice_
from .mma_atom import TiledMma
from .numeric import Boolean, Integer, bytes_for, bytes_of, expect, repack
from .pointer import Pointer
from .tensor import Tensor
from .tuples import flatten_to_tuple, is_constant, map_leaves, product_each


class CacheEvictionPriority(Enum):
    """A hint of how long the L1 cache should keep what a copy moves."""

    EVICT_NORMAL = 0
    EVICT_FIRST = 1
    EVICT_LAST = 2
    EVICT_UNCHANGED = 3
    NO_ALLOCATE = 4


def check_cache_hints(l1c_evict_priority: CacheEvictionPriority | None, invariant: bool = False) -> None:
    expect(l1c_evict_priority, (CacheEvictionPriority, type(None)), "l1c_evict_priority", "a CacheEvictionPriority")
    expect(invariant, bool, "invariant", "True or False")


class CopyOp:
    """One copy instruction, from which make_copy_atom makes an atom."""

    moves_any_run = False  # so that an atom of one element may move a whole tensor at once
    may_overlap = False  # so that one instruction may read more than its tile
    takes_tensors = False  # so that it has `copy`, of whole tensors, in place of `issue`
    fixed_bits = ()  # what num_bits_per_copy may be, if the instruction leaves no choice

    def layouts(self, bits: int) -> tuple:
        """Maps from (thread, bit) to a bit of the data: the source's, the destination's, and the one of those two that
        a tiled copy's own layout describes."""
        layout = make_layout((1, bits), (0, 1))
        return layout, layout, layout

    def ordered(self, order: object, scope: object) -> CopyOp:
        """The same operation with a memory order and scope, if it can have them."""
        raise TypeError(f"only CopyG2ROp and CopyR2GOp have a memory order and scope, not {order} and {scope}")

    def issue(self, atom: CopyAtom, src: Pointer, sources: tuple, dst: Pointer, targets: tuple, guard: bool) -> None:
        """Moves one thread's values, at these offsets from the two pointers, if the guard holds."""
        raise NotImplementedError(f"{type(self).__name__} has no instruction for an atom from make_copy_atom")

    def issue_by_element(
        self,
        atom: CopyAtom,
        src: Pointer,
        sources: tuple,
        dst: Pointer,
        targets: tuple,
        flags: tuple,
        **options: object,
    ) -> None:
        """`issue`, with a flag for each of the source's elements. Most instructions move all of those or none."""
        for flag in flags[1:]:
            assert flag == flags[0], "this copy instruction moves all its elements or none, and their flags differ"
        self.issue(atom, src, sources, dst, targets, flags[0], **options)


def run_address(pointer: object, offsets: tuple, space: str, what: str) -> int:
    """The address of elements that an instruction needs to be contiguous, and aligned to their total size."""
    if pointer.space != space:
        _core.fail("address-space", f"{what} must be in {space}, not {pointer.space}")
    constants = [constant for _, constant in map(_core.split_offset, offsets)]
    if constants != list(range(constants[0], constants[0] + len(constants))):
        _core.fail("layout", f"{what} must be {len(offsets)} contiguous elements, and their offsets are {offsets}")
    start, needed = pointer + offsets[0], min(bytes_for(len(offsets), pointer.dtype), 16)
    if start.alignment < needed:
        mend = "state what you know with assumed_align, divisibility or cute.assume"
        _core.fail(
            "alignment", f"{what} must be aligned to {needed} bytes, but only {start.alignment} is known; {mend}"
        )
    return start._swizzled_address()


def move_elements(src: Pointer, sources: tuple, dst: Pointer, targets: tuple) -> None:
    """Keeps their bits."""
    dst.write(targets, repack(src.read(sources), dst.dtype))


class CopyAtom:
    """A copy instruction for one element type, with the layouts of the values that each thread reads and writes."""

    def __init__(self, op: CopyOp, value_type: type, bits: int | None = None) -> None:
        if bits is None:  # in the place of the type is a trait, which holds a finished atom
            for name, value in vars(value_type.atom).items():
                setattr(self, name, value)
            self.copy, self.prefetch = value_type.atom.copy, value_type.atom.prefetch
            return
        self.op, self.value_type = op, value_type
        self.layout_src_tv, self.layout_dst_tv, self.layout_ref_tv = [
            upcast(value_type.width, layout) for layout in op.layouts(bits)
        ]
        self.value_count = size(self.layout_ref_tv, 1)

    value = _trait = property(lambda self: self)  # as an operation of a dialect takes it
    thr_id = property(lambda self: make_layout(size(self.layout_ref_tv, 0)))

    __repr__ = TiledMma.__repr__

    def copy(self, src: Tensor, dst: Tensor, pred: Tensor | None = None, **options: object) -> None:
        """Does the work of cute.copy."""
        if self.op.takes_tensors:
            expect(pred, type(None), "the predicate of this copy", "None")
            self.op.copy(self, src, dst, **options)
            return
        sources, targets = src.offsets(), dst.offsets()
        taken, given = size(self.layout_src_tv, 1), size(self.layout_dst_tv, 1)
        count = len(sources) // taken
        if len(sources) != count * taken or len(targets) != count * given:
            _core.fail("layout", f"cannot copy shape {src.shape} to shape {dst.shape} in pieces of {self.value_count}")
        if src.dtype.width != dst.dtype.width:
            raise TypeError(
                f"a copy does not convert {src.dtype.__name__} to {dst.dtype.__name__}; use load(), to() and store()"
            )
        if taken > 1 and src.dtype.width != self.value_type.width:
            raise TypeError(f"this atom copies {self.value_type.__name__}, and the tensors hold {src.dtype.__name__}")
        if pred is not None and size(pred) not in (count, len(sources)) and not _flags_whole_runs(pred, src, count):
            if size(filter_zeros(pred)) != count:
                _core.fail(
                    "layout", f"this copy is {count} pieces of {taken}, and its predicate has shape {pred.shape}"
                )
            pred = filter_zeros(pred)  # such as the flags of a whole tile, which are the same for each of its rows
        guards = None if pred is None else pred.load().to(Boolean).values
        if guards is None and self.op.moves_any_run and taken == 1:
            count, taken, given = 1, len(sources), len(targets)
        by_element = guards is not None and len(guards) > count and not _repeats_flags(pred, taken)
        for i in range(count):
            source = src._start, sources[i * taken : (i + 1) * taken]
            target = dst._start, targets[i * given : (i + 1) * given]
            if guards is None:
                self.op.issue(self, *source, *target, True, **options)
            elif by_element:
                self.op.issue_by_element(self, *source, *target, guards[i * taken : (i + 1) * taken], **options)
            else:
                self.op.issue(self, *source, *target, guards[i * len(guards) // count], **options)


def _flags_whole_runs(pred: Tensor, src: Tensor, count: int) -> bool:
    """Whether each flag is for several instructions of the first mode, as when it was made for a narrower type."""
    return count % size(pred) == 0 and size(pred) * size(src, 0) == size(src) * size(pred, 0)


def _repeats_flags(pred: Tensor, run: int) -> bool:
    """Whether each run of flags is one flag, repeated by a stride of 0."""
    offsets = pred.offsets()
    return all([is_constant(offset == offsets[i - i % run], True) for i, offset in enumerate(offsets)])


def _as_layout(mode: object) -> Layout | None:
    """Programs ask a tiler's modes for their shapes."""
    return make_layout(mode) if isinstance(mode, (int, Integer)) else mode


class TiledCopy(CopyAtom):
    """A copy atom that is repeated over threads and values to cover a tile. layout_tv_tiled maps (thread, value) to a
    column-major index into the tile."""

    def __init__(self, atom: CopyAtom, layout_tv: Layout, tiler_mn: tuple) -> None:
        expect(atom, CopyAtom, "atom", "what make_copy_atom returned")
        for name in ("op", "value_type", "layout_src_tv", "layout_dst_tv", "layout_ref_tv", "value_count"):
            setattr(self, name, getattr(atom, name))
        self.layout_tv_tiled, self.thread_count = layout_tv, size(layout_tv, 0)
        self.tiler_mn = map_leaves(_as_layout, tiler_mn) if isinstance(tiler_mn, tuple) else tiler_mn
        threads, values = product_each(self.layout_ref_tv.shape)
        if self.thread_count % threads or size(layout_tv, 1) % values:
            # An ldmatrix that is too wide for the tile goes on into the next one, which programs get away with.
            overlaps = self.op.may_overlap and self.thread_count % threads == 0 and values % size(layout_tv, 1) == 0
            (_core.warn if overlaps else _core.fail)(
                "layout",
                f"an atom of {threads} threads with {values} values each does not divide the layout {layout_tv}",
            )

    size = property(lambda self: self.thread_count)
    layout_src_tv_tiled = property(lambda self: self._side(self.layout_src_tv))
    layout_dst_tv_tiled = property(lambda self: self._side(self.layout_dst_tv))

    def _side(self, side: Layout) -> Layout:
        """(thread, (value in one instruction, instruction)) to an index into the tile, as that side sees it."""
        reference = self.layout_ref_tv
        in_atom, among = _core.modes(zipped_divide(self.layout_tv_tiled, product_each(reference.shape)))
        thread, value = _core.modes(composition(in_atom, composition(_core.right_inverse(reference), side)))
        more_threads, more_values = _core.modes(among)
        layout = _core.concatenate(_core.concatenate(thread, more_threads), _core.concatenate(value, more_values))
        return _core.coalesce(layout, (1, (1, 1)))

    def get_slice(self, thr_idx: int) -> ThrCopy:
        """One thread's view of the copy, which partitions tensors."""
        expect(thr_idx, (int, Integer), "thr_idx", "one integer")
        return ThrCopy(self, thr_idx)

    partition_S = partition_D = TiledMma.partition_A

    def retile(self, src: Tensor) -> Tensor:
        """Regroups a thread's registers, partitioned for an MMA, as this copy's partitions are grouped."""
        held, tile = size(src, 0), tuple([size(mode) for mode in self.tiler_mn])
        positions = composition(_core.right_inverse(self.layout_tv_tiled), make_layout(tile))
        repeats = upcast(self.thread_count * held, positions)  # of the fragment's first mode within one tile
        in_order = _core.product(make_layout(held), _core.right_inverse(repeats), 0)
        tiles = zipped_divide(src, (held, *product_each(repeats.shape)))
        regrouped = composition(tiles, (zipped_divide(in_order, self.value_count), None))
        return regrouped[None, (0, *(None,) * (len(src.shape) - 1))]


class ThrCopy:
    """One thread's view of a tiled copy. A partition is ((value, instruction), tiles along each mode...)."""

    def __init__(self, tiled: TiledCopy, thr_idx: int) -> None:
        self.tiled, self.thr_idx = tiled, thr_idx

    def __getattr__(self, name: str) -> object:
        return getattr(self.tiled, name)

    __repr__ = CopyAtom.__repr__

    def _partition(self, tensor: Tensor, layout_tv: Layout) -> Tensor:
        shared = composition(zipped_divide(tensor, self.tiled.tiler_mn), (layout_tv, None))
        rest = shared.shape[1]
        return slice_(shared, ((self.thr_idx, None), (None,) * len(rest) if isinstance(rest, tuple) else None))

    def partition_S(self, src: Tensor) -> Tensor:
        """The elements of the source that this thread reads."""
        return self._partition(src, self.tiled.layout_src_tv_tiled)

    def partition_D(self, dst: Tensor) -> Tensor:
        """The elements of the destination that this thread writes."""
        return self._partition(dst, self.tiled.layout_dst_tv_tiled)


def make_copy_atom(
    op: CopyOp,
    copy_internal_type: type,
    num_bits_per_copy: int = 0,
    memory_order: object = None,
    memory_scope: object = None,
    invariant: bool = False,
    l1c_evict_priority: CacheEvictionPriority | None = None,
    load_cache_mode: object = None,
    store_cache_mode: object = None,
    l2_prefetch_size: object = None,
) -> CopyAtom:
    """An atom whose instruction moves `num_bits_per_copy` bits for each thread, or by default one element."""
    expect(op, CopyOp, "op", "an operation such as CopyUniversalOp()")
    bytes_of(copy_internal_type)
    check_cache_hints(l1c_evict_priority, invariant)
    op = op if memory_order is None and memory_scope is None else op.ordered(memory_order, memory_scope)
    if num_bits_per_copy % copy_internal_type.width:
        _core.fail("layout", f"{num_bits_per_copy} bits are no whole number of {copy_internal_type.__name__}")
    if num_bits_per_copy and op.fixed_bits and num_bits_per_copy not in op.fixed_bits:
        _core.fail("layout", f"this instruction moves {op.fixed_bits[0]} bits for each thread, not {num_bits_per_copy}")
    return CopyAtom(op, copy_internal_type, num_bits_per_copy or copy_internal_type.width)


def make_tiled_copy(atom: CopyAtom, layout_tv: Layout, tiler_mn: tuple) -> TiledCopy:
    """A tiled copy from a map of (thread, value) to a column-major index into the tile."""
    return TiledCopy(atom, layout_tv, tiler_mn)


def make_layout_tv(thr_layout: Layout, val_layout: Layout) -> tuple:
    """The tile that the threads cover when each holds a block of values, and the map from (thread, value) into it."""
    tile = raked_product(thr_layout, val_layout)
    return product_each(tile.shape), composition(
        _core.right_inverse(tile), make_layout((size(thr_layout), size(val_layout)))
    )


def make_tiled_copy_tv(atom: CopyAtom, thr_layout: Layout, val_layout: Layout) -> TiledCopy:
    """A tiled copy in which threads stand as `thr_layout` says, and each holds a block of values like `val_layout`."""
    tiler_mn, layout_tv = make_layout_tv(thr_layout, val_layout)
    return TiledCopy(atom, layout_tv, tiler_mn)


def make_tiled_copy_A(atom: CopyAtom, tiled_mma: TiledMma) -> TiledCopy:
    """A tiled copy that gives each thread the values of A that the MMA gives it."""
    return TiledCopy(atom, tiled_mma.tv_layout_A_tiled, tiled_mma.tile_of("A"))


def make_tiled_copy_B(atom: CopyAtom, tiled_mma: TiledMma) -> TiledCopy:
    """A tiled copy that gives each thread the values of B that the MMA gives it."""
    return TiledCopy(atom, tiled_mma.tv_layout_B_tiled, tiled_mma.tile_of("B"))


def make_tiled_copy_C(atom: CopyAtom, tiled_mma: TiledMma) -> TiledCopy:
    """A tiled copy that gives each thread the accumulators that the MMA gives it."""
    return TiledCopy(atom, tiled_mma.tv_layout_C_tiled, tiled_mma.tile_of("C"))


def make_tiled_copy_S(atom: CopyAtom, tiled_copy: TiledCopy) -> TiledCopy:
    """A tiled copy that shares out the tile as the source of another does."""
    return TiledCopy(atom, tiled_copy.layout_src_tv_tiled, tiled_copy.tiler_mn)


def make_tiled_copy_D(atom: CopyAtom, tiled_copy: TiledCopy) -> TiledCopy:
    """A tiled copy that shares out the tile as the destination of another does."""
    return TiledCopy(atom, tiled_copy.layout_dst_tv_tiled, tiled_copy.tiler_mn)


def make_tiled_copy_C_atom(atom: CopyAtom, mma: TiledMma) -> TiledCopy:
    """A tiled copy over the smallest part of the accumulator's tile that gives every thread one instruction."""
    first = composition(mma.tv_layout_C_tiled, make_layout((mma.thread_count, atom.value_count)))
    return copy_over_part(atom, mma.tile_of("C"), first)


def make_cotiled_copy(atom: CopyAtom, atom_layout_tv: Layout, data_layout: Layout) -> TiledCopy:
    """A tiled copy from a map of (thread, value) to an offset in the data's memory."""
    data = plain(data_layout)
    return copy_over_part(atom, product_each(data.shape), composition(_core.left_inverse(data), atom_layout_tv))


def copy_over_part(atom: CopyAtom, tile: tuple, first: Layout) -> TiledCopy:
    """A copy whose tiler is just the part of the tile that `first` maps (thread, value) into."""
    reach = composition(make_identity_layout(tile), first)
    steps = [
        (_core.basis_parts(stride), extent)
        for extent, stride in zip(flatten_to_tuple(reach.shape), flatten_to_tuple(reach.stride))
    ]
    along = [
        sorted([(stride, extent) for (stride, path), extent in steps if stride and path == (axis,)])
        for axis in range(len(tile))
    ]
    tiler = tuple([_core.coalesce(make_layout([e for _, e in modes], [s for s, _ in modes]), None) for modes in along])
    return TiledCopy(atom, composition(_core.left_inverse(composition(make_layout(tile), tiler)), first), tiler)

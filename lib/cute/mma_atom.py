"""An MMA instruction, and how copies of it share out a tile among threads."""

from __future__ import annotations

import _core
from dirk import cute

from .algebra import composition, logical_divide, tiled_product, zipped_divide
from .layout import Layout, append, make_layout, plain, size
from .numeric import Integer, expect
from .tensor import Tensor, make_rmem_tensor, make_rmem_tensor_like
from .tuples import is_constant

# Which two of M, N and K each operand spans.
_AXES = {"A": (0, 2), "B": (1, 2), "C": (0, 1), "SFA": (0, 2), "SFB": (1, 2)}


class MmaOp:
    """One MMA instruction, from which make_tiled_mma makes an atom. A subclass gives shape_mnk, threads, acc_dtype, and
    `layouts`: for "A", "B" and "C", a map from (thread, value) to a column-major index into that operand.

    A sparse one stores half of A's columns, and its `issue` also takes the thread's word of metadata."""

    is_sparse = False
    fields = ()  # of its atom, which `issue` obeys
    initial_fields = (("accumulate", True), ("selector", 0))
    issues_whole_gemm = False  # so that it has `gemm`, of whole partitions, in place of `issue`

    def issue(self, atom: MmaAtom, d: Tensor, a: Tensor, b: Tensor, c: Tensor) -> None:
        """Does one instruction, on one fragment of each operand."""
        raise NotImplementedError(f"{type(self).__name__} has no instruction")

    def check_types(self, d: Tensor, a: Tensor, b: Tensor, c: Tensor) -> None:
        """Refuses fragments whose element types the instruction does not take."""
        for name, fragment, dtype in zip(
            "dabc", (d, a, b, c), (self.acc_dtype, self.a_dtype, self.b_dtype, self.acc_dtype)
        ):
            if fragment.dtype is not dtype and (fragment.dtype.ptx, dtype.ptx) != ("f32", "tf32"):
                raise TypeError(f"operand {name} of this MMA must be {dtype.__name__}, not {fragment.dtype.__name__}")

    def fragment_size(self, operand: str) -> int:
        """The number of values of "A", "B" or "C" that a thread gives to one instruction."""
        return size(self.layouts[operand], 1)

    def make_fragment(self, operand: str, partition: Tensor) -> Tensor:
        """The tensor in which the instruction takes this partition of "A" or "B"."""
        return make_rmem_tensor_like(partition, self.a_dtype if operand == "A" else self.b_dtype)

    def make_accumulator(self, partition: object) -> Tensor:
        """For a partition of C, or its shape."""
        return make_rmem_tensor(getattr(partition, "shape", partition), self.acc_dtype)


class Trait:
    """What the `_make_trait` of a program's own MmaOp returns. Its value is one of the library's operations."""

    def __init__(self, value: MmaOp) -> None:
        self.value = value


def make_atom(ty: MmaOp) -> MmaOp:
    """The operation that a type of the cute_nvgpu dialect stands for."""
    return ty


class _PackedShape(tuple):
    type = attribute = property(lambda self: self)


def _pack_shape(shape: tuple) -> tuple:
    """The same tuple, as a value and as an attribute of MLIR."""
    return _PackedShape(shape)


def selector_of(atom: MmaAtom, choices: int) -> int:
    if not isinstance(atom.selector, int) or not 0 <= atom.selector < choices:
        raise ValueError(f"this sparse MMA's selector is a constant under {choices}, not {atom.selector}")
    return atom.selector


class MmaAtom:
    """An MMA instruction, with the fields that may change between its uses."""

    def __init__(self, op: MmaOp) -> None:
        expect(op, MmaOp, "op", "an operation such as warp.MmaF16BF16Op(...)")
        self.op = op = op._make_trait().value if hasattr(op, "_make_trait") else op
        for name, value in op.initial_fields:
            setattr(self, name, value)

    shape_mnk = property(lambda self: self.op.shape_mnk)
    thr_id = property(lambda self: make_layout(self.op.threads))
    tv_layout_A = property(lambda self: self.op.layouts["A"])
    tv_layout_B = property(lambda self: self.op.layouts["B"])
    tv_layout_C = property(lambda self: self.op.layouts["C"])

    def __repr__(self) -> str:
        return cute.printing.describe_atom(self)

    def set(self, field: object, value: object) -> None:
        """Sets a field, such as warpgroup.Field.ACCUMULATE, for the instructions that follow."""
        if field.value not in self.op.fields and not is_constant(value, self.get(field)):
            raise ValueError(f"{type(self.op).__name__} has no field {field.name}")
        setattr(self, field.value, value)

    def get(self, field: object) -> object:
        """The value of a field."""
        return getattr(self, field.value)

    def make_fragment_A(self, input: object) -> Tensor:
        """Registers for a thread's partition of A, or descriptors where wgmma reads it from shared memory."""
        return self.op.make_fragment("A", input)

    def make_fragment_B(self, input: object) -> Tensor:
        """Registers for a thread's partition of B, or descriptors where wgmma reads it from shared memory."""
        return self.op.make_fragment("B", input)

    def make_fragment_C(self, input: object) -> Tensor:
        """Registers for the accumulators of a partition, or of its shape. They are not cleared."""
        return self.op.make_accumulator(input)


def _with_flat_repeats(shape: tuple) -> tuple:
    """Programs take the repeats for numbers, even where a permutation has split them."""
    return (shape[0], *map(_core.size, shape[1:]))


class TiledMma(MmaAtom):
    """An MMA atom that is repeated over threads to cover a tile."""

    def __init__(self, op: MmaOp, atom_layout_mnk: Layout, permutation_mnk: tuple) -> None:
        super().__init__(op)
        op = self.op
        self.thr_layout_vmnk = tiled_product(make_layout(op.threads), atom_layout_mnk)
        self.thread_count = _core.size(self.thr_layout_vmnk)
        self.counts = [_core.size(mode) for mode in self.thr_layout_vmnk.shape[1:]]
        self.permutation_mnk = tuple(
            [op.shape_mnk[i] * self.counts[i] if p is None else p for i, p in enumerate(permutation_mnk)]
        )

    size = property(lambda self: self.thread_count)
    tv_layout_A_tiled = property(lambda self: self._tv_layout("A"))
    tv_layout_B_tiled = property(lambda self: self._tv_layout("B"))
    tv_layout_C_tiled = property(lambda self: self._tv_layout("C"))

    def get_tile_size(self, mode_idx: int) -> int:
        """The tile's extent along M, N or K, which are numbered 0, 1 and 2."""
        return size(self.permutation_mnk[mode_idx])

    def _stored(self, operand: str, mnk: tuple) -> tuple:
        first, second = [mnk[axis] for axis in _AXES[operand]]
        if operand == "A" and self.op.is_sparse:
            expect(second, int, "a sparse MMA's permutation of K", "a size")
            return first, second // 2
        return first, second

    def tile_of(self, operand: str) -> tuple:
        """The two extents of the tile of "A", "B" or "C"."""
        return tuple([size(extent) for extent in self._stored(operand, self.permutation_mnk)])

    def share_out(self, operand: str, tile: object) -> object:
        """Rearranges a tile as ((thread in its atom, which atom), (value, rest...))."""
        i, j = _AXES[operand]
        permuted = logical_divide(tile, self._stored(operand, self.permutation_mnk))
        atoms = zipped_divide(permuted, self._stored(operand, self.op.shape_mnk))
        return zipped_divide(
            composition(atoms, (self.op.layouts[operand], None)), (None, (self.counts[i], self.counts[j]))
        )

    def _tv_layout(self, operand: str) -> Layout:
        threads, values = _core.modes(self.share_out(operand, make_layout(self.tile_of(operand))))
        in_atom, atoms = _core.modes(threads)
        along = dict(zip(_AXES[operand], _core.modes(atoms)))
        by_vmnk = _core.concatenate(in_atom, *[along.get(axis, make_layout(self.counts[axis], 0)) for axis in range(3)])
        return _core.concatenate(composition(by_vmnk, _core.right_inverse(self.thr_layout_vmnk)), values)

    def get_slice(self, thr_idx: int) -> ThrMma:
        """One thread's view of the MMA, which partitions tensors."""
        expect(thr_idx, (int, Integer), "thr_idx", "one integer")
        return ThrMma(self, thr_idx)

    def partition_A(self, input_mk: Tensor) -> None:
        """Refuses, since only a thread's view from get_slice can partition."""
        raise TypeError("a partition is one thread's; take get_slice(thread) first")

    partition_B = partition_C = partition_A

    def partition_shape_A(self, shape_mk: tuple) -> tuple:
        """The shape of a thread's partition of an A of this shape."""
        return _with_flat_repeats(ThrMma(self, 0).partition_A(make_layout(shape_mk)).shape)

    def partition_shape_B(self, shape_nk: tuple) -> tuple:
        """The shape of a thread's partition of a B of this shape."""
        return _with_flat_repeats(ThrMma(self, 0).partition_B(make_layout(shape_nk)).shape)

    def partition_shape_C(self, shape_mn: tuple) -> tuple:
        """The shape of a thread's partition of a C of this shape."""
        return _with_flat_repeats(ThrMma(self, 0).partition_C(make_layout(shape_mn)).shape)


class ThrMma:
    """One thread's view of a tiled MMA. A partition is (value, repeats along the first axis, along the second, further
    modes...)."""

    def __init__(self, tiled: TiledMma, thr_idx: int) -> None:
        self.tiled, self.thr_idx = tiled, thr_idx

    def __getattr__(self, name: str) -> object:
        return getattr(self.tiled, name)

    __repr__ = MmaAtom.__repr__

    def _partition(self, operand: str, tile: object) -> object:
        in_atom, *atom = self.tiled.thr_layout_vmnk.get_flat_coord(self.thr_idx)
        shared = self.tiled.share_out(operand, tile)
        coord = ((in_atom, tuple([atom[axis] for axis in _AXES[operand]])), (None, (None,) * len(tile.shape)))
        return shared._view(_core.slice(shared._plain, coord), coord)

    def partition_A(self, input_mk: Tensor) -> Tensor:
        """This thread's elements of a tile of A, which is (M, K, ...)."""
        return self._partition("A", input_mk)

    def partition_B(self, input_nk: Tensor) -> Tensor:
        """This thread's elements of a tile of B, which is (N, K, ...)."""
        return self._partition("B", input_nk)

    def partition_C(self, input_mn: Tensor) -> Tensor:
        """This thread's elements of a tile of C, which is (M, N, ...)."""
        return self._partition("C", input_mn)


def make_mma_atom(op: MmaOp) -> MmaAtom:
    """The atom of one MMA instruction."""
    return MmaAtom(op)


def make_tiled_mma(
    op_or_atom: object, atom_layout_mnk: object = (1, 1, 1), permutation_mnk: tuple | None = None
) -> TiledMma:
    """A tiled MMA whose atoms stand along M, N and K as `atom_layout_mnk` says. `permutation_mnk` gives the tile a
    larger extent, or another order, along each."""
    atoms = append(plain(atom_layout_mnk), make_layout(1), 3)
    tiled = TiledMma(getattr(op_or_atom, "op", op_or_atom), atoms, permutation_mnk or (None, None, None))
    if isinstance(op_or_atom, MmaAtom):
        for name, _ in tiled.op.initial_fields:
            setattr(tiled, name, getattr(op_or_atom, name))
    return tiled

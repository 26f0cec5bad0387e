"""A GEMM as a kernel sees it: its compile-time Form, joined with the run-time arguments that src/ops/gemm/form.c binds.

A Problem is the whole call, which is a batch of products, and an Operand is one of its batches of matrices. A kernel
asks the Problem for the Product that it is working on, and gets single matrices and an epilogue."""

from __future__ import annotations

import _core
from dirk import Float32, Float64, Int32, Int64, cute
from dirk.kernels import gemm, packed, sparse

from ..common.calls import argument
from ..common.elements import ELEMENTS
from ..common.memory import pointer
from .epilogue import Epilogue
from .form import Form
from .matrices import INTERLEAVING, Matrix

ADDRESSES = (
    "device_alpha",
    "device_beta",
    "a_scale",
    "b_scale",
    "d_scale",
    "group_sizes",
    "group_ends",
    "a_rows",
    "function_data",
    "amax",
)
VECTORS = ("row_scale", "column_scale", "row_bias", "column_bias")
OPERANDS = ("a", "b", "c", "d", "residual", "preactivation", *VECTORS, "metadata", "row_numbers", "column_numbers")
GIVEN = ("given_a", "given_b")  # the caller's f32 matrices, where a and b are copies in a narrower type
SCALES = ("a_scales", "b_scales")
BATCH_LEVELS = 2


class Range:
    """The product with this `number`, of those that group_ends makes. It has `size` rows, columns or terms, from
    `first` on. Only a scheduler can work those out, so it hands a Range on wherever a product's number is asked for."""

    def __init__(self, number: Int32, first: Int32, size: Int32) -> None:
        self.number = number
        self.first = first
        self.size = size

    def __iter__(self) -> object:
        """It is also its own index in the batch."""
        return iter((self.number, 0))


def number_of(product: Int32 | Range) -> Int32:
    return product.number if isinstance(product, Range) else product


class Operand:
    """A batch of matrices. Its ld and strides count elements, or in an array of addresses, addresses."""

    def __init__(self, name: str, gemm_form: Form) -> None:
        form = getattr(gemm_form, name)
        self.form = form
        self.element = ELEMENTS[form.type]
        self.layout = form.layout
        self.alignment = form.alignment
        # In groups, an ld of 0 means that each matrix is packed, whatever its size.
        self.may_be_packed = gemm_form.has_group_sizes and name not in VECTORS and not form.alignment

        planes = ("data", "imaginary") if form.is_planar else ("data",)
        self.addresses = [argument(Int64, f"{name}_{plane}", form.alignment) for plane in planes]
        aligned_elements = form.alignment * 8 // self.element.bits
        self.ld = argument(Int64, f"{name}_lds" if form.has_own_lds else f"{name}_ld", aligned_elements)
        levels = range(BATCH_LEVELS if gemm_form.is_batched and not form.ranged else 0)
        self.strides = [argument(Int64, f"{name}_stride{level}", aligned_elements) for level in levels]

        self.triangle = None
        if form.is_triangle:
            sign = argument(Int32, f"{name}_sign")
            diagonal = argument(Int32, f"{name}_diagonal")
            if name in ("c", "d") and not self.element.is_complex:  # nothing else is possible, so compile it in
                diagonal = gemm.triangles.STORED
            self.triangle = gemm.triangles.Triangle(sign, diagonal, form.is_mirrored)
        self.view = gemm.views.View(name, form.view) if form.view else None
        self.packing = packed.layout.Packing(f"{name}_", form.packing) if form.packing else None
        self.splits_k = gemm_form.splits_k
        # Where k is split, a view's second stride counts k. This is the mode along which that runs.
        self.split_mode = {"a": 1, "b": 0}.get(name) if form.view and gemm_form.splits_k else None

    def at(self, number: Int32, batch_index: tuple, shape: tuple) -> Matrix:
        """The matrix of the product that has this number, and this index at each level of the batch."""
        if self.packing:
            return packed.layout.matrix_at(self, batch_index, shape[1])
        bits = self.element.bits
        offsets = [stride * i for stride, i in zip(self.strides, batch_index)]
        corner = tuple([Int32(offsets.pop()) if mode == self.split_mode else 0 for mode in range(2)])
        offset = sum(offsets)
        if self.form.is_indirect:
            addresses = [(pointer(Int64, table) + offset).read((0,))[0] for table in self.addresses]
        else:
            byte_offset = offset * (bits // 8) if bits >= 8 else offset // (8 // bits)
            addresses = [address + byte_offset for address in self.addresses]
        if self.view:
            return self.view.matrix(self, addresses[0], shape, batch_index, corner)

        ld = pointer(Int64, self.ld).read((number,))[0] if self.form.has_own_lds else self.ld
        if self.may_be_packed:
            length = Int64(shape[1] if self.layout.startswith("row") else shape[0])
            if "interleaved" in self.layout:
                length *= INTERLEAVING * 8 // bits
            ld = ld if ld != 0 else cute.round_up(length, max(8 // bits, 1))
        matrix = Matrix(self.element, self.layout, tuple(addresses), ld, shape, self.form.is_conjugate, self.triangle)
        if self.form.ranged and isinstance(batch_index, Range):
            return matrix.starting_at((batch_index.first, 0) if self.form.ranged == "rows" else (0, batch_index.first))
        return matrix

    def halves(self, matrix: Matrix) -> list:
        """The gates and the ups of one of its matrices. C's alignment holds for both."""
        gates, ups = matrix.halves(1)
        ups.addresses = (_core.assume(ups.addresses[0], max(self.alignment, 1)),)
        return [gates, ups]


class Product:
    """One product of a batch: a is (M, K), b is (N, K), and d is (M, N).

    If it is gated, b has 2 N rows: first the gates' and then the ups'. If it is sparse, a has only its stored columns.
    `given_a` and `given_b` are the caller's own matrices, of which a and b may be rounded copies."""

    def __init__(self, shape: tuple, matrices: dict, scales: list, epilogue: Epilogue) -> None:
        self.m, self.n, self.k = shape
        self.a = matrices["a"]
        self.b = matrices["b"]
        self.d = matrices["d"]
        self.metadata = matrices.get("metadata")
        self.given_a = matrices.get("given_a", self.a)
        self.given_b = matrices.get("given_b", self.b)
        self.scales = scales  # of a and of b; each is a Scales or None
        self.epilogue = epilogue


class Problem:
    """Make it in the host function. If it `transposes`, the kernel computes D' = B' A'.

    Its m, n, k, a, b and d are as the kernel sees them, and n counts the columns of D. In groups, whose sizes are in
    device memory, m, n and k are upper bounds. `count` is the number of products."""

    def __init__(self, form: Form, transposes: bool = False) -> None:
        self.form = form
        self.transposes = transposes
        self.math = form.math
        self.accumulator = ELEMENTS[form.accumulator].dtype
        self.is_batched = form.is_batched
        self.is_gated = form.activation == "swiglu" and not form.takes_gradient
        self.stored_rows = argument(Int32, "a_stored_rows") if form.has_a_rows else None
        self.has_ranges = form.has_group_ends
        self.is_grouped = form.has_group_sizes or self.has_ranges
        self.is_sparse = form.metadata is not None

        self.sizes = (argument(Int32, "m"), argument(Int32, "n"), argument(Int64, "k"))  # the caller's
        self.whole_k = argument(Int64, "whole_k") if form.splits_k else None
        batches = (argument(Int32, "batches0"), argument(Int32, "batches1"))
        self.batches = batches if self.is_batched else (1, 1)
        alpha = (argument(Float64, "alpha"), argument(Float64, "alpha_imaginary"))
        beta = (argument(Float64, "beta"), argument(Float64, "beta_imaginary"))
        self.addresses = {name: argument(Int64, name) for name in ADDRESSES if getattr(form, f"has_{name}")}
        self.operands = {name: Operand(name, form) for name in OPERANDS + GIVEN if getattr(form, name)}

        self.a = self.operands["b" if transposes else "a"]
        self.b = self.operands["a" if transposes else "b"]
        self.d = self.operands["d"]
        scales = [(name, getattr(form, name)) for name in (SCALES[::-1] if transposes else SCALES)]
        self.scales = [gemm.scales.ScalesOperand(name, x) if x else None for name, x in scales]
        self.has_triangle = form.a.is_triangle or form.b.is_triangle or form.d.is_triangle
        self.m, self.n, self.k = self._as_kernel_sees(self.sizes)
        self.count = self.batches[0] * self.batches[1]
        self.ranged_side = None  # 0 or 1, if the groups are ranges of the kernel's m or n
        if self.has_ranges:
            self.ranged_axis = "mnk".index(form.group_axis)
            self.ranged_extent = Int32(self.sizes[self.ranged_axis])
            self.ranged_side = None if form.group_axis == "k" else self.ranged_axis ^ transposes
        # With ranges of k, C may leave A and B whole, for a kernel that finds each range's terms by itself.
        self.has_ranges_of_k = self.has_ranges and self.ranged_side is None
        self.has_whole_operands = self.has_ranges_of_k and not form.a.ranged

        needs_exact_integers = self.accumulator is Int32 and self.d.element.dtype in (Int32, Float64)
        self.epilogue_dtype = Float64 if needs_exact_integers or self.accumulator is Float64 else Float32
        self.alpha = [self.epilogue_dtype(x) for x in alpha]
        self.beta = [self.epilogue_dtype(x) for x in beta]

    def takes_shortcuts(self, uses_tensor_cores: bool) -> bool:
        """Whether a kernel's accumulators may come out infinite or NaN when they should not. See recompute.py."""
        if self.accumulator is Int32:
            return False
        given = self.operands.get("given_a", self.a).element
        rounds = uses_tensor_cores and (given.dtype is Float32 or self.math == "gaussian")
        has_absent_terms = any([x.triangle is not None or (x.view and x.view.has_gaps) for x in (self.a, self.b)])
        return rounds or has_absent_terms

    def _as_kernel_sees(self, sizes: tuple) -> tuple:
        m, n, k = sizes
        n = n // 2 if self.is_gated else n
        return (n, m, k) if self.transposes else (m, n, k)

    def sizes_of(self, number: Int32) -> tuple:
        """A product's m, n and k, as the caller has them. A group's sizes are clamped to their bounds, since the
        host could not check them."""
        if self.form.splits_k:
            m, n, k = self.sizes
            return m, n, min(k, self.whole_k - k * self.index_of(number)[1])
        if isinstance(number, Range):
            return tuple([type(x)(number.size) if i == self.ranged_axis else x for i, x in enumerate(self.sizes)])
        if not self.form.has_group_sizes:
            return self.sizes
        sizes = (pointer(Int32, self.addresses["group_sizes"]) + Int64(number) * 3).read((0, 1, 2))
        return tuple([min(type(bound)(max(size, 0)), bound) for size, bound in zip(sizes, self.sizes)])

    def shape_of(self, number: Int32) -> tuple:
        """A product's M, N and K."""
        return self._as_kernel_sees(self.sizes_of(number))

    def index_of(self, number: Int32) -> tuple:
        """A product's index at each level of the batch."""
        if isinstance(number, Range):
            return number
        return cute.idx2crd(number, self.batches) if self.is_batched else ()

    def _halved_operands(self) -> list:
        """Those that have SwiGLU's gates and ups side by side, which a kernel sees as two matrices."""
        if self.form.activation != "swiglu" or not self.form.preactivation:
            return []
        return ["preactivation", "d"] if self.form.takes_gradient else ["preactivation"]

    def matrices_of(self, number: Int32) -> dict:
        """A product's matrices by name, shaped as in a Product. The host may ask for them too, unless there are
        group_sizes or arrays of addresses. Of a matrix that is cut into ranges, it gets the whole."""
        m, n, k = self.sizes_of(number)
        d_shape = (m, n // 2 if self.is_gated else n)
        stored_k = k
        if self.is_sparse:
            stored_k = cute.round_up(k, sparse.format.group_columns(self.a.element.bits)) // 2
        a_shape = (m, stored_k)
        b_shape = (k, n)
        shapes = {"a": a_shape, "given_a": a_shape, "b": b_shape, "given_b": b_shape, "d": d_shape, "residual": d_shape}
        halved = self._halved_operands()
        if self.form.takes_gradient:
            for name in halved:
                shapes[name] = (m, 2 * n)
        batch_index = self.index_of(number)
        matrices = {
            name: x.at(number_of(number), batch_index, shapes.get(name, (m, n))) for name, x in self.operands.items()
        }
        for name in halved:
            matrices[name], matrices[f"{name}_ups"] = self.operands[name].halves(matrices[name])
        if self.form.has_a_rows:
            first = number.first if isinstance(number, Range) else 0
            whole = self.operands["a"].at(number_of(number), tuple(batch_index), a_shape)
            matrices["a"] = gemm.indexed.IndexedRows(whole, self.addresses["a_rows"], first, self.stored_rows)

        # A kernel takes B as (N, K). So to transpose the product, A and B merely change places.
        swapped = {}
        for a, b in (("a", "b"), GIVEN):
            if a in matrices:
                matrices[b] = matrices[b].transposed()
                swapped[a] = matrices[b]
                swapped[b] = matrices[a]
        if not self.transposes:
            return matrices
        return {name: swapped.get(name) or matrix.transposed() for name, matrix in matrices.items()}

    def scales_of(self, number: Int32) -> list:
        """The block scales of a product's a and b. Each is a Scales or None."""
        if not any(self.scales):
            return [None, None]
        m, n, k = self.sizes_of(number)
        batch_index = self.index_of(number)
        first_k = self.sizes[2] * batch_index[1] if self.form.splits_k else 0
        if self.has_whole_operands:
            k = self.sizes[2]
        elif self.has_ranges_of_k:
            first_k = Int64(number.first)
        sides = zip(self.scales, (n, m) if self.transposes else (m, n), self._origin_of(number))
        return [x.at(batch_index, (lines, k), (first, first_k)) if x else None for x, lines, first in sides]

    def _origin_of(self, number: Int32) -> list:
        """The row and column of the whole of D at which a product begins."""
        return [number.first if side == self.ranged_side else 0 for side in range(2)]

    def at(self, number: Int32) -> Product:
        """Call it in the kernel, after any griddepcontrol_wait. What the caller does not use is never loaded."""
        matrices = self.matrices_of(number)
        origin = self._origin_of(number)
        return Product(
            self.shape_of(number), matrices, self.scales_of(number), Epilogue(self, matrices, number_of(number), origin)
        )

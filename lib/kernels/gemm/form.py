"""What a kernel knows of a product while it is compiled: types, layouts and which operands there are, but no size or
address. Every GEMM kernel's plan has a Form. src/ops/gemm/form.c makes it."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class ViewForm:
    """Describes a matrix whose elements are gathered from a tensor. See views.py."""

    outer_digits: int  # in the number of a pixel or a filter
    inner_digits: int  # in the number of a channel and a tap
    bounded_axes: int  # along which a tap can reach past the tensor
    is_transposed: bool  # the matrix's rows are numbered by the inner index
    is_split: bool  # each product at the batch's second level goes on through the outer index where the last ended
    is_wide: bool  # offsets need 64 bits
    has_taps_first: bool  # the taps are the inner index's first digits, rather than its last
    pads_outer: bool  # the last values of the outer index's first digit stand for no element
    pads_inner: bool  # likewise
    has_gaps: bool  # what lies beyond the bounds is no term of the product, rather than a zero of padding
    box: int  # the channels that one TMA copy takes, or 0 for any number
    slides: int  # the taps that share one TMA copy, or 0
    slide_step: int  # the pixels from each of those taps to the next


@dataclass(frozen=True)
class OperandForm:
    """Describes a batch of matrices. A vector is a matrix of one row or column."""

    type: str  # a key of ELEMENTS
    layout: str  # "row", "column", "row_interleaved" or "column_interleaved"
    alignment: int  # bytes that divide every line's address: 16 or 4, or 0 if only an element's size does
    ranged: str  # "rows" or "columns" if it is one matrix, of which each product has a range of those; else ""
    is_indirect: bool  # its address is that of an array of addresses
    is_conjugate: bool
    is_planar: bool  # it is complex, with its imaginary parts in a second matrix
    has_own_lds: bool  # a device array has each product's leading dimension
    is_triangle: bool  # only one triangle of it is stored
    is_mirrored: bool  # the other triangle is that one's transpose, not zeros
    view: ViewForm | None
    packing: object  # a PackingForm (packed/layout.py) if it is packed weights, or None


@dataclass(frozen=True)
class ScalesForm:
    """Describes the scales of a block-scaled A or B. See scales.py."""

    type: str  # a key of ELEMENTS
    lines: int  # the rows of A, or columns of B, in a block
    depth: int  # a block's extent along k
    is_tiled: bool  # they lie in Blackwell's tiles of 128 x 4, and the strides separate those
    is_indirect: bool  # the address is that of an array of addresses
    is_packed: bool  # each group's own k gives the stride between its lines


@dataclass(frozen=True)
class Form:
    """The names are those of dirk_gemm_args and dirk_epilogue. An operand that the product lacks is None."""

    math: str
    accumulator: str  # "f16", "f32", "f64" or "s32"
    activation: str
    group_axis: str  # "m", "n" or "k"
    takes_gradient: bool  # of the activation, at the preactivation
    saturates: bool
    is_batched: bool
    splits_k: bool  # the batch's second level is the splits of a longer k, the last of which may be short
    is_in_place: bool  # one of A and B is triangular, and the other is D
    adds_swapped: bool  # the product is added again, with A and B' in each other's place
    has_alpha: bool  # the host's alpha is not 1
    has_function: bool  # the module user_text defines the epilogue's function
    has_device_alpha: bool
    has_device_beta: bool
    has_a_scale: bool
    has_b_scale: bool
    has_d_scale: bool
    has_group_sizes: bool
    has_group_ends: bool
    has_a_rows: bool
    has_function_data: bool
    has_amax: bool
    a_scales: ScalesForm | None
    b_scales: ScalesForm | None
    a: OperandForm
    b: OperandForm
    c: OperandForm | None
    d: OperandForm
    residual: OperandForm | None
    preactivation: OperandForm | None
    row_scale: OperandForm | None
    column_scale: OperandForm | None
    row_bias: OperandForm | None
    column_bias: OperandForm | None
    metadata: OperandForm | None  # of a sparse A
    row_numbers: OperandForm | None  # never read: an element's address is the row that the epilogue's function is told
    column_numbers: OperandForm | None  # likewise
    given_a: OperandForm | None  # the caller's f32 matrix, where a is a copy in a narrower type
    given_b: OperandForm | None  # likewise

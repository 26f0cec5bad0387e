"""PyTorch's matrix products, by Dirk's GEMM. Each takes only what PyTorch would, so that the errors stay PyTorch's."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _native
from .._errors import ArgumentError
from . import _rule
from ._operators import as_matrices, math_of
from ._route import REDUCTION_SWITCHES, Pass, Plan, Planner, Route, maker_of

_gemm = _native.operations["gemm"]
_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128)
_FP8 = (torch.float8_e4m3fn, torch.float8_e5m2)
_LONGEST_S8_SUM = 131071  # past which PyTorch's wraps, and Dirk's saturates
_SMALLEST_FACTOR, _LARGEST_FACTOR = 2.0**-149, 2.0**127  # past which PyTorch may take one as 0, or refuse it
_BLOCK = 128
_TENSOR_WISE, _ROW_WISE, _BY_1X128, _BY_128X128 = 0, 1, 4, 5  # of torch.nn.functional.ScalingType
_RECIPE_PAIRS = (
    (_TENSOR_WISE, _TENSOR_WISE),
    (_ROW_WISE, _ROW_WISE),
    (_BY_1X128, _BY_128X128),
    (_BY_1X128, _BY_1X128),
    (_BY_128X128, _BY_1X128),
)
_INVALID = "PyTorch has an error for these arguments, or a meaning of its own"


def _admit(route: Route, rank: int, a: Tensor, b: Tensor, math: str | None) -> None:
    left, right = a.shape, b.shape
    if len(left) != rank or len(right) != rank or left[-1] != right[-2] or left[:-2] != right[:-2]:
        raise Pass(_INVALID)
    if 0 in left or 0 in right:
        raise Pass("the product is empty")
    if route.follows_rule and not route.is_batch_invariant:  # the rule looks at m
        reason = _rule.against_gpu(a.get_device()) or _rule.against_product(a, b, bool(math))
        if reason:
            raise Pass(reason)


def _result(a: Tensor, b: Tensor, dtype: torch.dtype, out: Tensor) -> Tensor:
    """`out`, as the GEMM takes it. PyTorch's autograd has already counted the write, and must not see it again."""
    shape = (*a.shape[:-1], b.shape[-1])
    if out.dtype != dtype or out.device != a.device or (out.numel() and out.shape != shape) or out.is_conj():
        raise Pass(_INVALID)
    return (out if out.numel() else out.resize_(shape)).data


def _multiplier(
    route: Route,
    a: Tensor,
    b: Tensor,
    out_dtype: torch.dtype | None,
    math: str | None = None,
    alpha: complex = 1.0,
    beta: complex | None = None,
    scale_block: int | None = None,
) -> Callable[..., Tensor]:
    stream, dtype = route.stream, out_dtype or a.dtype
    maker = maker_of((*a.shape[:-1], b.shape[-1]), dtype, a.device)
    options = None, alpha, beta, None, math, None, scale_block, None, route.is_batch_invariant
    needs_copies = False

    def multiply(
        a: Tensor,
        b: Tensor,
        out: Tensor | None,
        bias: Tensor | None = None,
        c: Tensor | None = None,
        scales: tuple[Tensor | None, Tensor | None] = (None, None),
    ) -> Tensor:
        tail = None, bias, None, *scales, None, None, maker if out is None else _result(a, b, dtype, out), *options
        nonlocal needs_copies
        if not needs_copies:
            try:
                result: Tensor = _gemm(stream, a, b, c, *tail)
            except ArgumentError:  # The GEMM takes more strides than as_matrices does, so it is asked first.
                needs_copies = True
        if needs_copies:
            result = _gemm(stream, as_matrices(a), as_matrices(b), c if c is None else as_matrices(c), *tail)
        return result if out is None else out

    return multiply


def _admit_floats(route: Route, rank: int, a: Tensor, b: Tensor, out_dtype: torch.dtype | None) -> str | None:
    """Returns the math."""
    dtype = a.dtype
    if dtype not in _FLOATS:
        raise Pass("Dirk lacks the type")
    if b.dtype != dtype or not (out_dtype in (None, dtype) or (out_dtype == torch.float32 and dtype.itemsize == 2)):
        raise Pass(_INVALID)
    # Dirk adds the parts of a split k in f32, so only a ban on splitting concerns it.
    if dtype in REDUCTION_SWITCHES and REDUCTION_SWITCHES[dtype]() == (False, False) and not route.is_batch_invariant:
        raise Pass("splitting k is switched off")
    math = math_of(a)
    _admit(route, rank, a, b, math)
    return math


def _plain(
    rank: int, route: Route, a: Tensor, b: Tensor, out_dtype: torch.dtype | None = None, *, out: Tensor | None = None
) -> Plan:
    multiply = _multiplier(route, a, b, out_dtype, _admit_floats(route, rank, a, b, out_dtype))
    return lambda a, b, *_, out=None: multiply(a, b, out)


def _adding(
    rank: int,
    route: Route,
    term: Tensor,
    a: Tensor,
    b: Tensor,
    out_dtype: torch.dtype | None = None,
    *,
    beta: complex = 1,
    alpha: complex = 1,
    out: Tensor | None = None,
) -> Plan:
    math, dtype, given = _admit_floats(route, rank, a, b, out_dtype), term.dtype, term.shape
    if dtype != (out_dtype or a.dtype) or (not dtype.is_complex and complex in (type(alpha), type(beta))):
        raise Pass(_INVALID)
    if not alpha:
        raise Pass("alpha is 0")  # where PyTorch's kernels differ on whether a NaN in an operand shows
    if not _SMALLEST_FACTOR < abs(alpha) < _LARGEST_FACTOR or (
        beta and not _SMALLEST_FACTOR < abs(beta) < _LARGEST_FACTOR
    ):
        raise Pass("alpha or beta is beyond the range of float32")
    if beta == 1 and given == b.shape[-1:] and not dtype.is_complex and not out_dtype:
        add_bias = _multiplier(route, a, b, None, math, alpha)
        return lambda term, a, b, *_, out=None, **__: add_bias(a, b, out, term.contiguous())
    shape = (*a.shape[:-1], b.shape[-1])
    if len(given) > rank or any(own not in (1, whole) for own, whole in zip(given[::-1], shape[::-1], strict=False)):
        raise Pass(_INVALID)
    if (out_dtype and given != shape) or term.device != a.device:
        raise Pass(_INVALID)
    multiply = _multiplier(route, a, b, out_dtype, math, alpha, beta or None)
    if not beta:
        return lambda term, a, b, *_, out=None, **__: multiply(a, b, out)
    return lambda term, a, b, *_, out=None, **__: multiply(a, b, out, c=term.resolve_conj().expand(shape))


def _adding_in_place(rank: int, route: Route, term: Tensor, a: Tensor, b: Tensor, **scalars: complex) -> Plan:
    if not term.numel():
        raise Pass(_INVALID)
    add = _adding(rank, route, term, a, b, None, out=term, **scalars)
    return lambda term, a, b, **_: add(term, a, b, out=term)


def _integers(route: Route, a: Tensor, b: Tensor, *, out: Tensor | None = None) -> Plan:
    _admit(route, 2, a, b, None)
    (m, k), n = a.shape, b.shape[1]
    if a.dtype != torch.int8 or b.dtype != torch.int8 or (route.is_cuda and (m <= 16 or k % 8 or n % 8)):
        raise Pass(_INVALID)
    if k > _LONGEST_S8_SUM or (out is not None and (out.shape != (m, n) or not out.is_contiguous())):
        raise Pass(_INVALID)
    multiply = _multiplier(route, a, b, torch.int32)
    return lambda a, b, out=None: multiply(a, b, out)


def _scaled(
    route: Route,
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    bias: Tensor | None = None,
    scale_result: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
    *,
    out: Tensor | None = None,
) -> Plan:
    _admit(route, 2, a, b, None)
    (m, k), n = a.shape, b.shape[1]
    if a.dtype not in _FP8 or b.dtype not in _FP8 or out_dtype not in _FLOATS[:3] or scale_result is not None:
        raise Pass("Dirk takes FP8 operands, and a result of 16 or 32 bits")
    has_one_scale = a_scale.numel() == b_scale.numel() == 1
    has_vectors = a_scale.shape == (m, 1) and b_scale.shape == (1, n) and out_dtype == torch.bfloat16
    blocks = -(-k // _BLOCK)
    has_blocks = (a_scale.shape, b_scale.shape) in (
        ((m, blocks), (blocks, -(-n // _BLOCK))),
        ((m, blocks), (blocks, n)),
        ((-(-m // _BLOCK), blocks), (blocks, n)),
    )
    if not (has_one_scale or has_vectors or has_blocks) or not a_scale.dtype == b_scale.dtype == torch.float32:
        raise Pass("Dirk takes float32 scales for tensors, for blocks of 128, or for the lines of a bfloat16 result")
    if k % 16 or n % 16 or a.stride(1) != 1 or b.stride(0) != 1 or a.dtype == b.dtype == torch.float8_e5m2:
        raise Pass(_INVALID)
    if bias is not None and (bias.shape != (n,) or bias.dtype != out_dtype or out_dtype == torch.float32):
        raise Pass(_INVALID)
    if has_one_scale or has_vectors:
        multiply = _multiplier(route, a, b, out_dtype, "fast_accum" if use_fast_accum else None)
    else:  # use_fast_accum only permits, and each block must be scaled by itself
        multiply = _multiplier(route, a, b, out_dtype, scale_block=_BLOCK)
    return lambda a, b, a_scale, b_scale, bias=None, *_, out=None: multiply(a, b, out, bias, None, (a_scale, b_scale))


def _as_first_form(scale: Tensor, recipe: int, side: int, lines: int, k: int) -> Tensor:
    """A scale of _scaled_mm_v2, shaped as _scaled_mm has it. `side` is 0 for a's and 1 for b's."""
    blocks = -(-k // _BLOCK)
    if recipe == _TENSOR_WISE and scale.numel() == 1:
        return scale
    if recipe == _ROW_WISE and scale.shape == ((1, lines) if side else (lines, 1)):
        return scale
    if recipe == _BY_1X128 and scale.shape == (lines, blocks):
        return scale.t() if side else scale
    if recipe == _BY_128X128 and scale.shape == (-(-blocks // 4) * 4, -(-lines // _BLOCK)):
        return scale[:blocks] if side else scale[:blocks].t()
    raise Pass("Dirk lacks the recipe, or the scale's shape does not suit it")


def _scaled_by_recipes(
    route: Route,
    a: Tensor,
    b: Tensor,
    a_scales: list[Tensor],
    a_recipes: list[int],
    a_swizzles: list[int],
    b_scales: list[Tensor],
    b_recipes: list[int],
    b_swizzles: list[int],
    bias: Tensor | None,
    out_dtype: torch.dtype | None,
    contraction_dim: Sequence[int] = (),
    use_fast_accum: bool = False,
    *,
    out: Tensor | None = None,
) -> Plan:
    _admit(route, 2, a, b, None)
    if any(len(each) != 1 for each in (a_scales, a_recipes, b_scales, b_recipes)) or any([*a_swizzles, *b_swizzles]):
        raise Pass("Dirk takes one scale for each operand, with no swizzle")
    if (a_recipes[0], b_recipes[0]) not in _RECIPE_PAIRS or tuple(contraction_dim) not in ((), (1, 0)):
        raise Pass("Dirk lacks the recipe")
    (m, k), n = a.shape, b.shape[1]

    def in_first_form(a_scales: list[Tensor], b_scales: list[Tensor]) -> tuple[Tensor, Tensor]:
        return _as_first_form(a_scales[0], a_recipes[0], 0, m, k), _as_first_form(b_scales[0], b_recipes[0], 1, n, k)

    first_form = _scaled(route, a, b, *in_first_form(a_scales, b_scales), bias, None, out_dtype, use_fast_accum)

    def multiply(a: Tensor, b: Tensor, *rest: Any, out: Tensor | None = None) -> Any:
        a_scales, _, _, b_scales, _, _, bias = rest[:7]
        return first_form(a, b, *in_first_form(a_scales, b_scales), bias, out=out)

    return multiply


def _forms(operator: str, count: int, plan: Callable[..., Plan], *rank: int) -> dict[str, Planner]:
    planner = Planner(functools.partial(plan, *rank), precision="matmul")
    return {operator + form: planner for form in ("", ".out", ".dtype", ".dtype_out")[:count]}


HANDLERS = {
    **_forms("mm", 4, _plain, 2),
    **_forms("bmm", 4, _plain, 3),
    **_forms("addmm", 4, _adding, 2),
    **_forms("baddbmm", 4, _adding, 3),
    **_forms("addmm_", 1, _adding_in_place, 2),
    **_forms("baddbmm_", 1, _adding_in_place, 3),
    **_forms("_int_mm", 2, _integers),
    **_forms("_scaled_mm", 2, _scaled),
}
if hasattr(torch.ops.aten, "_scaled_mm_v2"):  # since PyTorch 2.10
    HANDLERS.update(_forms("_scaled_mm_v2", 2, _scaled_by_recipes))

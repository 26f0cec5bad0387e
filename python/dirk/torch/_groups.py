"""PyTorch's grouped products, by Dirk's GEMM. Each takes only what PyTorch would, so that the errors stay PyTorch's."""

import functools
from typing import Any

import torch
from torch import Tensor

from .._operations.gemm import gemm
from .._operations.grouped_gemm import grouped_gemm
from . import _rule
from ._operators import math_of
from ._products import _INVALID
from ._route import Pass, Plan, Planner, Route

_ALIGNMENT = 16  # bytes, which PyTorch asks of every address and stride, and gives to the result's rows


def _follows_rule(route: Route) -> bool:
    return route.follows_rule and not route.is_batch_invariant


def _is_aligned(x: Tensor) -> bool:
    unit, strides = _ALIGNMENT // x.itemsize, x.stride()
    by_columns = strides[-2] == 1 and strides[-1] >= max(x.shape[-2], 1)
    by_rows = strides[-1] == 1 and strides[-2] >= max(x.shape[-1], 1)
    ld = strides[-1] if by_columns else strides[-2]
    return (by_columns or by_rows) and ld % unit == 0 and (x.dim() == 2 or strides[0] % unit == 0)


def _result_shape(route: Route, a: Tensor, b: Tensor, ends: Tensor | None) -> tuple[int, ...]:
    ranks = a.dim(), b.dim()
    if not {*ranks} <= {2, 3} or (ends is None) != (ranks == (3, 3)) or a.shape[-1] != b.shape[-2]:
        raise Pass(_INVALID)
    if ends is not None and (ends.dim() != 1 or ends.dtype != torch.int32):
        raise Pass(_INVALID)
    groups = len(a if ends is None else ends)
    if any(x.dim() == 3 and len(x) != groups for x in (a, b)) or not (_is_aligned(a) and _is_aligned(b)):
        raise Pass(_INVALID)
    if not (groups and a.numel() and b.numel()):
        raise Pass("the product is empty")
    if _follows_rule(route) and (reason := _rule.against_gpu(a.get_device())):
        raise Pass(reason)
    return (groups,) * (ranks[0] == ranks[1]) + (a.shape[-2], b.shape[-1])


def _maker(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> functools.partial[Tensor]:
    row = shape[-1] + -shape[-1] % (_ALIGNMENT // dtype.itemsize)
    strides = (shape[-2] * row, row, 1)[-len(shape) :]
    return functools.partial(torch.empty_strided, shape, strides, dtype=dtype, device=device)


def _check_addresses(a: Tensor, b: Tensor) -> None:
    if (a.data_ptr() | b.data_ptr()) % _ALIGNMENT:
        raise Pass(_INVALID)


def _grouped(
    route: Route,
    a: Tensor,
    b: Tensor,
    ends: Tensor | None = None,
    bias: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
) -> Plan:
    if a.dtype not in (torch.float16, torch.bfloat16, torch.float32):
        raise Pass("Dirk lacks the type")
    if b.dtype != a.dtype or out_dtype not in (None, a.dtype) or bias is not None:
        raise Pass(_INVALID)
    make = _maker(_result_shape(route, a, b, ends), a.dtype, a.device)
    options: dict[str, Any] = {"math": math_of(a), "batch_invariant": route.is_batch_invariant, "stream": route.stream}
    if _follows_rule(route) and a.dtype == torch.float32:
        raise Pass("Dirk's groups have been measured only in 16 bits")

    def multiply(a: Tensor, b: Tensor, ends: Tensor | None) -> Tensor:
        _check_addresses(a, b)
        if ends is None:
            return gemm(a, b, out=make(), **options)
        return grouped_gemm(a, b, ends, out=make(), **options)

    return lambda a, b, ends=None, *_: multiply(a, b, ends)


HANDLERS = {"_grouped_mm": Planner(_grouped, precision="matmul")}

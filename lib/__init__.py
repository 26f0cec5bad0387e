"""The package `dirk`, which `cutlass` also names: numeric types and compile-time control."""

import _core
from dirk.cute.control import (
    Constexpr,
    all_,
    and_,
    any_,
    const_expr,
    dsl_user_op,
    dynamic_expr,
    extract_mlir_values,
    max,
    min,
    new_from_mlir_values,
    not_,
    or_,
    range,
    range_constexpr,
    range_dynamic,
    select_,
)
from dirk.cute.layout import ComposedLayout, Layout, Swizzle
from dirk.cute.numeric import (
    BFloat16,
    Boolean,
    Float,
    Float8E4M3FN,
    Float8E5M2,
    Float16,
    Float32,
    Float64,
    Int8,
    Int16,
    Int32,
    Int64,
    Integer,
    Numeric,
    TFloat32,
    Uint8,
    Uint16,
    Uint32,
    Uint64,
    as_numeric,
    dtype,
)
from dirk.cute.pointer import AddressSpace, Pointer

__version__ = f"4.7.0+dirk.{_core.version()}"  # the CuTe DSL's that it follows, which programs compare
__deferred__ = {
    "cute": "",
    "cute.narrow": "Float4E2M1FN Float8E8M0FNU Int4",
    "cute.six_bits": "Float6E2M3FN Float6E3M2FN",
    "kernels": "",
    "utils": "",
    "pipeline": "",
    "cuda": "",
    "cutlass_dsl": "",
    "base_dsl.common": "DSLCudaRuntimeError DSLRuntimeError",
    "base_dsl.control_flow": "for_generate if_generate while_generate yield_out",
    "base_dsl.array": "Array GridConstant inttoptr make_array_view",
    "base_dsl": "",
    "vector": "full full_like",
    "cute.typing": "Coord IntTuple Shape Stride Tile",
    "base_dsl.version": "CUDA_VERSION target_version",
    "experimental": "",
    "_mlir.flat_vector": "Vector",
}

"""What dirk_gemm compiles: the GEMM behind a function of plain numbers."""

from __future__ import annotations

from dirk import BFloat16, Float16, Float32, Int32, Int64, Uint64, cute, kernels

from .gemm import Gemm, TmaLoader, TmaStore

TYPES = {"f16": Float16, "bf16": BFloat16, "f32": Float32}


def _matrix(type_name: str, address: Int64, shape: tuple, stride: tuple) -> cute.Tensor:
    pointer = cute.make_ptr(TYPES[type_name], address, cute.AddressSpace.gmem)
    return cute.make_tensor(pointer, cute.make_layout(shape, stride))


def specialise(
    inputs: str,
    source: str,
    output: str,
    a_is_k_major: bool,
    b_is_k_major: bool,
    tile_m: int,
    tile_n: int,
    cluster_m: int,
    cluster_n: int,
    loads_by_tma: bool,
    stores_by_tma: bool,
) -> object:
    """`source` is C's type, or "void" when beta is 0."""
    loader = TmaLoader if loads_by_tma else kernels.gemm_unaligned.DirectLoader
    store = TmaStore if stores_by_tma else kernels.gemm_unaligned.DirectStore

    @cute.jit
    def gemm(
        a: Int64,
        lda: Int64,
        b: Int64,
        ldb: Int64,
        c: Int64,
        c_row_stride: Int64,
        c_column_stride: Int64,
        d: Int64,
        ldd: Int64,
        m: Int32,
        n: Int32,
        k: Int64,
        alpha: Float32,
        beta: Float32,
        resident_clusters: Int32,
        stream: Uint64,
    ) -> None:
        if loads_by_tma:
            k = Int32(k)
        Gemm((tile_m, tile_n), (cluster_m, cluster_n), loader, store)(
            _matrix(inputs, a, (m, k), (lda, 1) if a_is_k_major else (1, lda)),
            _matrix(inputs, b, (n, k), (ldb, 1) if b_is_k_major else (1, ldb)),
            _matrix(source, c, (m, n), (c_row_stride, c_column_stride)) if source != "void" else None,
            _matrix(output, d, (m, n), (ldd, 1)),
            alpha,
            beta,
            resident_clusters,
            stream,
        )

    return cute.compile(gemm, *[0] * 16)

"""What dirk_gemm compiles: the GEMM behind a function of plain numbers."""

from __future__ import annotations

from dirk import Float32, Int32, Int64, Uint64, cute, kernels

from .gemm import Epilogue, Gemm, TmaLoader, TmaStore
from .matrices import matrix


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
    is_split: bool = False,
    c_is_row_major: bool = True,
    d_is_row_major: bool = True,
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
        ldc: Int64,
        d: Int64,
        ldd: Int64,
        d_rows: Int32,
        d_columns: Int32,
        m: Int32,
        n: Int32,
        k: Int64,
        alpha: Float32,
        beta: Float32,
        splits: Int32,
        resident_clusters: Int32,
        stream: Uint64,
    ) -> None:
        if loads_by_tma:
            k = Int32(k)
        Gemm((tile_m, tile_n), (cluster_m, cluster_n), loader, store)(
            matrix(inputs, a_is_k_major, a, lda, (m, k)),
            matrix(inputs, b_is_k_major, b, ldb, (n, k)),
            matrix(output, d_is_row_major, d, ldd, (d_rows, d_columns)),
            Epilogue(alpha, beta, matrix(source, c_is_row_major, c, ldc, (m, n))),
            resident_clusters,
            splits if is_split else 1,
            stream,
        )

    return cute.compile(gemm, *[0] * 18)

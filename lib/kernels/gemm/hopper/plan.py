"""All that Hopper's GEMM is specialised on. src/ops/gemm/hopper/plan.c makes it, and the kernel only checks it."""

from __future__ import annotations

from dataclasses import dataclass

from ..form import Form


@dataclass(frozen=True)
class Plan:
    """A, B, m and n are the kernel's: if it transposes, its A is the form's B."""

    form: Form

    tile: tuple[int, int, int]  # m and n of one block's tile, and the depth of a k-tile
    cluster: tuple[int, int, int]  # in blocks. Those along m and n share loads, and those along k split a tile
    transposes: bool  # the kernel computes D' = B' A', which puts a small m on wgmma's narrow side
    stages: int  # k-tiles that shared memory holds at once
    buffer_bytes: int  # the shared memory that C has set aside for those, the store and the reduction

    consumers: int  # warpgroups that multiply
    ping_pong: bool  # consumers take whole tiles in turn, so one stores while the other multiplies
    is_persistent: bool  # a block computes tile after tile; otherwise there is a block for each
    producer_registers: int  # of a thread, after setmaxnreg; 0 if there is one consumer, which needs no more
    consumer_registers: int  # likewise

    loader: str  # "tma"; "im2col", for operands that are gathered from tensors; "indexed", with a_rows; or "cp_async"
    copy_bytes: int  # of one cp.async, or 0
    evicts_a_first: bool  # A is read once, so L2 need not keep it
    evicts_b_first: bool
    prefetches_a: bool  # A's first stages are prefetched into L2 while the stream's previous kernel is still running

    # For packed weights the loop is "decoding" or "narrow_decoding".
    # On Blackwell it is "mma_sync" or "tcgen05".
    # TF32 is "widening" too if A is not k-major, and "transposing" if B is not either.
    # 3xTF32 is "splitting" if the kernel itself works out B's low part.
    loop: str  # "plain"; "promoting" for FP8; "widening" for an 8-bit A beside a 16-bit B; "three_product" for 3xTF32
    mma_n: int  # of one wgmma. It divides the tile's n
    mma_k: int
    accumulates_in_f16: bool
    scale_lines: tuple[int, int]  # the rows of A, and of B, that each block scale in a stage serves; 0 without scales

    # How blocks that split a tile's k add up their results: "none"; "cluster", through shared memory; "split_k",
    # through the workspace for every tile; or "stream_k", through the workspace for the last tiles only.
    reduction: str

    # How D is written: by "tma", by "threads" or by a "scatter" over a tensor, all from shared memory; straight from
    # "registers"; or "none", if the reduction writes every tile.
    store: str
    subtile_n: int  # the columns of D that a consumer finishes and stores at a time
    defers_store: bool  # a finished tile waits in registers, and is stored during the next tile's first k-tiles
    buffers_whole_tile: bool  # each subtile has its own buffer, so storing a tile never waits for TMA
    loads_subtile_ahead: bool  # the epilogue starts the next subtile's loads before it finishes this one
    source_stages: int  # subtiles of C or the residual that TMA may load ahead for each consumer; 0 if its threads load
    prefetches_sources: bool  # what the threads will load for the epilogue is prefetched into L2 as a tile begins

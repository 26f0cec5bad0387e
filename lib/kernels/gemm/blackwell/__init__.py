"""The GEMMs for Blackwell. Each is Hopper's kernel (../hopper/gemm.py) with an MMA loop of its own.

Both loops leave their accumulators in registers as wgmma does, so the schedulers, loaders, reductions and stores
serve them as they are. Two small kernels may run first: tile_scales.py, and on other cards decode.py."""

__deferred__ = {"mma_sync": "", "scales": "", "tcgen05": ""}

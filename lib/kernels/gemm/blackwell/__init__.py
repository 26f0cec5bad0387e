"""The GEMMs for Blackwell. Each is Hopper's kernel (../hopper/gemm.py) with an MMA loop of its own.

Both loops leave their accumulators in registers as wgmma does, so the schedulers, loaders, reductions and stores
serve them as they are."""

__deferred__ = {"loop": "", "mma_sync": "", "scales": "", "tcgen05": ""}

"""The GEMM for sm_90a. Start with gemm.py, which is the kernel.

Each folder has one kind of part. Its __init__.py states the interface, and its other files implement it."""

__deferred__ = {"edges": "", "loaders": "", "loops": "", "reductions": "", "schedulers": "", "stores": ""}

"""The GEMM that any GPU can run, on any type. Start with gemm.py, which is the kernel."""

__deferred__ = {"decoding": "", "gather": "", "indexed": "", "scaled": "", "sparse": "", "triangular": ""}

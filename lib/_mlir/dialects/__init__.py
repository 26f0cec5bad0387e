"""One module for each dialect."""

__deferred__ = {"llvm": "", "math": "", "nvvm": "", "vector": ""}

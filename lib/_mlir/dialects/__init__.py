"""One module for each dialect."""

__deferred__ = {"arith": "", "cute_nvgpu": "", "llvm": "", "math": "", "nvvm": "", "vector": ""}

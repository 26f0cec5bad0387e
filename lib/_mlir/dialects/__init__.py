"""One module for each dialect."""

__deferred__ = {
    "arith": "",
    "builtin": "",
    "cute_nvgpu": "",
    "nvgpu": "",
    "llvm": "",
    "math": "",
    "nvvm": "",
    "vector": "",
}

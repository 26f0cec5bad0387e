"""The script's arguments, its exit, and where its modules are looked for."""

import os

import _sys

try:
    import __main__
except ImportError:  # source that is compiled from C has none
    __main__ = None

argv = _sys.arguments() or [""]
maxsize = (1 << 63) - 1
path = [
    os.path.dirname(getattr(__main__, "__file__", "")),
    *[folder for folder in os.getenv("PYTHONPATH", "").split(":") if folder],
]

# These are built on CPython's C API. Left missing, they fail only where they are used.
_NATIVE = ("cuda", "cupy", "jax", "numpy", "scipy", "torch", "triton", "tvm_ffi")


def _candidates(module: str) -> list:
    folders = [] if module.split(".")[0] in _NATIVE else path
    stems = [os.path.join(folder, module.replace(".", "/")) for folder in folders]
    return [stem + ending for stem in stems for ending in ("/__init__.py", ".py")] + [f"{stem}/" for stem in stems]


def exit(status: object = None) -> None:
    raise SystemExit(status)

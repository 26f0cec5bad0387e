"""Makes `import cutlass` mean Dirk."""

import enum
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import pathlib
import sys
import types
from typing import Any

from ._bridge.proxies import host
from ._errors import Error

_DISTRIBUTION = "nvidia-cutlass-dsl"


class _Alias(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: object = None, target: object = None) -> importlib.machinery.ModuleSpec | None:
        if name.partition(".")[0] != "cutlass" or not importlib.util.find_spec(_own_name(name)):
            return None
        return importlib.machinery.ModuleSpec(name, self)

    def find_distributions(self, context: Any) -> list[Any]:
        """Programs choose their code by the version of NVIDIA's package."""
        from importlib.metadata import Distribution  # which whoever asks has loaded, and which is slow to load

        class Metadata(Distribution):
            def read_text(self, filename: str) -> str | None:
                return f"Name: {_DISTRIBUTION}\nVersion: {_followed_version()}\n" if filename == "METADATA" else None

            def locate_file(self, path: Any) -> Any:
                return pathlib.Path(__file__).parent.parent / path

        return [Metadata()] if (context.name or "").lower().replace("_", "-") == _DISTRIBUTION else []

    def exec_module(self, module: types.ModuleType) -> None:
        own = sys.modules[module.__name__] = importlib.import_module(_own_name(module.__name__))
        if module.__name__ == "cutlass":
            vars(own)["__version__"] = _followed_version()


def _followed_version() -> str:
    return str(host("member", "dirk", "__version__"))


def _own_name(name: str) -> str:
    return "dirk" + name.removeprefix("cutlass")


class _Handle:
    """The classes from here on stand in for cuda-python's, where that is not installed."""

    def __init__(self, handle: int = 0) -> None:
        self._handle = int(handle)

    def __int__(self) -> int:
        return self._handle

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._handle:#x}>"


class CUstream(_Handle):
    __module__ = "cuda.bindings.driver"


class CUevent(_Handle):
    __module__ = "cuda.bindings.driver"


class cudaStream_t(_Handle):
    __module__ = "cuda.bindings.runtime"


class cudaEvent_t(_Handle):
    __module__ = "cuda.bindings.runtime"


_HANDLES = {"driver": (CUstream, CUevent), "runtime": (cudaStream_t, cudaEvent_t)}
_ENUMERATIONS = {
    "driver": {
        "CUstream_flags": {"CU_STREAM_DEFAULT": 0},
        "CUdevice_attribute": {"CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": 81},
        "CUresult": {"CUDA_SUCCESS": 0, "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE": 720},
    },
    "runtime": {"cudaError_t": {"cudaSuccess": 0, "cudaErrorCooperativeLaunchTooLarge": 720}},
}


def _supply(name: str) -> types.ModuleType | None:
    """A new, empty package, unless there is a module of that name."""
    if name in sys.modules or importlib.util.find_spec(name):
        return None
    module = sys.modules[name] = importlib.util.module_from_spec(
        importlib.machinery.ModuleSpec(name, None, is_package=True)
    )
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(importlib.import_module(parent), child, module)
    return module


def _supply_bindings() -> None:
    """Most kernels import cuda.bindings for the types of streams and events alone."""
    _supply("cuda")
    _supply("cuda.bindings")
    for part, handles in _HANDLES.items():
        module = _supply(f"cuda.bindings.{part}")
        for cls in handles if module else ():
            setattr(module, cls.__name__, cls)
        for name, members in _ENUMERATIONS[part].items() if module else ():
            setattr(module, name, enum.IntEnum(name, members, module=f"cuda.bindings.{part}"))


def alias_cutlass() -> None:
    """From now on in this process, `cutlass` and its submodules are Dirk's. Call it before they are imported."""
    if any(isinstance(finder, _Alias) for finder in sys.meta_path):
        return
    if "cutlass" in sys.modules:
        raise Error("another package has been imported as cutlass already; call dirk.alias_cutlass() before that")
    sys.meta_path.insert(0, _Alias())
    _supply_bindings()

"""For the results of cuda-python's calls."""

from __future__ import annotations

import cuda.bindings.driver as cuda  # noqa: F401 (programs reach the driver's constants through this module)
from dirk.base_dsl.common import DSLCudaRuntimeError


def checkCudaErrors(result: tuple) -> object:
    """Raises an error unless the status that starts the result is success, and returns the rest."""
    if int(result[0]):
        raise DSLCudaRuntimeError(f"a CUDA call failed with {result[0]!r}")
    return None if len(result) == 1 else result[1] if len(result) == 2 else tuple(result[1:])

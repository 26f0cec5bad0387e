"""Quantised weights."""

from typing import Any, NoReturn

from .. import _native
from . import Tensor

_pack = _native.operations["pack"]


class Packed:
    """Quantised weights, which dirk.gemm and dirk.grouped_gemm take as b. dirk.pack makes them.

    `shape` is that of the b they stand for: (k, n), or (groups, k, n). They cannot be saved."""

    __slots__ = ("_description", "_memory", "format", "nbytes", "shape")

    def __init__(self, format: str, memory: Tensor, description: bytes, shape: tuple[int, ...], nbytes: int) -> None:
        self._memory, self._description = memory, description
        self.format, self.shape, self.nbytes = format, shape, nbytes

    def __repr__(self) -> str:
        return f"dirk.Packed({self.format!r}, shape={self.shape}, nbytes={self.nbytes})"

    def __copy__(self) -> "Packed":
        return self

    def __deepcopy__(self, memo: object) -> "Packed":
        return self  # nothing ever writes them

    def __reduce__(self) -> NoReturn:
        raise TypeError("packed weights are for this process only; save the checkpoint's tensors, and pack them again")


def pack(
    format: str,
    data: Tensor,
    scales: Tensor | None = None,
    zeros: Tensor | None = None,
    g_idx: Tensor | None = None,
    *,
    global_scale: Tensor | None = None,
    group_size: int | None = None,
    stream: Any = None,
) -> Packed:
    """Packs quantised weights for n outputs, from the tensors that a checkpoint stores.

    format is "gptq", "gptq_v2", "awq", "mxfp4", "nvfp4", "fp8", or one of GGUF's names, such as "q4_0" or "q4_k". With
    one more leading dimension, the tensors are those of several experts.
    """
    notes: list[Any] = []
    memory = _pack(stream, format, data, scales, zeros, g_idx, global_scale, group_size, notes)
    return Packed(format, memory, *notes)

"""What DLPack leaves to each framework: its current stream, and making a tensor for a result."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from ._errors import ArgumentError, ArgumentTypeError, wrong_type

Shape = tuple[int, ...]


class Adapter(NamedTuple):
    export: Callable[[Any], object]
    current_stream: Callable[[int], int] | None  # without it, a call waits for its kernels
    allocate: Callable[[Any, Shape, Any, str], Any]  # (like, shape, dtype or None, "empty", "zeros" or "channels_last")
    exchange: object = None  # DLPack's table of C functions, which is faster than export
    is_negated: Callable[[Any], bool] | None = None  # lazily, which DLPack cannot say


def adapter(kind: type, name: str) -> Adapter:
    """The extension asks once for each type."""
    if not hasattr(kind, "__dlpack__"):
        raise ArgumentTypeError(f"{name} must be a tensor that supports DLPack, not {kind.__name__}")
    if "torch" in sys.modules and issubclass(kind, sys.modules["torch"].Tensor):
        return _torch_adapter(sys.modules["torch"])
    if "cupy" in sys.modules and issubclass(kind, sys.modules["cupy"].ndarray):
        return _cupy_adapter(sys.modules["cupy"])
    return Adapter(_export, None, _allocate_by_array_api)


def stream_number(stream: Any) -> int:
    """The CUstream in a framework's stream."""
    if hasattr(stream, "__cuda_stream__"):
        protocol = stream.__cuda_stream__
        return int((protocol() if callable(protocol) else protocol)[1])
    try:
        return int(getattr(stream, "cuda_stream", getattr(stream, "ptr", stream)))
    except (TypeError, ValueError):
        raise wrong_type(stream, "stream", "a framework's stream or a CUstream's number") from None


def _export(tensor: Any, **options: object) -> object:
    try:
        return tensor.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # from before DLPack 1.0
        return tensor.__dlpack__(**options)


def _allocate_in(space: Any, like: Any, shape: Shape, dtype: Any, manner: str, **options: object) -> Any:
    if isinstance(dtype, str) and not hasattr(space, dtype):
        raise ArgumentError(f"{space.__name__} has no {dtype}; give dtype or out")
    dtype = like.dtype if dtype is None else getattr(space, dtype) if isinstance(dtype, str) else dtype
    try:
        if manner == "channels_last":
            return space.moveaxis(space.empty((shape[0], *shape[2:], shape[1]), dtype=dtype, **options), -1, 1)
        return getattr(space, manner)(shape, dtype=dtype, **options)
    except TypeError as error:
        raise ArgumentTypeError(f"dtype must be a type of {space.__name__} or its name, not {dtype!r}") from error


def _allocate_by_array_api(like: Any, shape: Shape, dtype: Any, manner: str) -> Any:
    if "numpy" in sys.modules and isinstance(like, sys.modules["numpy"].ndarray):
        return _allocate_in(sys.modules["numpy"], like, shape, dtype, manner)
    if not hasattr(like, "__array_namespace__"):
        raise ArgumentError(f"Dirk cannot make a {type(like).__name__}; give the result's tensor as out")
    return _allocate_in(like.__array_namespace__(), like, shape, dtype, manner, device=like.device)


def _cupy_adapter(cupy: Any) -> Adapter:
    def allocate(like: Any, shape: Shape, dtype: Any, manner: str) -> Any:
        with like.device:
            return _allocate_in(cupy, like, shape, dtype, manner)

    def current_stream(gpu: int) -> int:
        return int(cupy.cuda.get_current_stream(gpu).ptr)

    return Adapter(lambda tensor: _export(tensor, stream=-1), current_stream, allocate)


def _torch_adapter(torch: Any) -> Adapter:
    def allocate(like: Any, shape: Shape, dtype: Any, manner: str) -> Any:
        if manner == "empty" and dtype is None:
            return like.new_empty(*shape)  # which PyTorch parses faster than a tuple
        return _allocate_in(torch, like, shape, dtype, manner, device=like.device)

    def current_stream(gpu: int) -> int:
        return int(torch.cuda.current_stream(gpu).cuda_stream)

    return Adapter(
        torch.utils.dlpack.to_dlpack,  # unlike __dlpack__, it takes a tensor that needs a gradient
        getattr(torch._C, "_cuda_getCurrentRawStream", current_stream),
        allocate,
        getattr(torch.Tensor, "__dlpack_c_exchange_api__", None),
        torch.Tensor.is_neg,
    )

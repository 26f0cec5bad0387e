"""What DLPack leaves to each framework: its streams, its allocator and its autograd."""

import enum
import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from ._errors import ArgumentError, ArgumentTypeError, wrong_type

Shape = tuple[int, ...]

_LEGACY_STREAM = 1  # DLPack's number for the default stream, since 0 is ambiguous
_NO_ORDERING = -1  # DLPack's number for a consumer that needs no wait
_DEVICES_WITH_STREAMS = (2, 13)  # DLPack's kDLCUDA and kDLCUDAManaged


class Making(enum.IntEnum):
    """How a result is made. python/native/native.h has the same numbers."""

    EMPTY, ZEROS, CHANNELS_LAST, COLUMN_MAJOR = range(4)


class Adapter(NamedTuple):
    """python/native/tensors.c reads the fields by position."""

    export: Callable[[Any], object]  # a DLPack capsule, for use in the framework's current stream
    export_to: Callable[[Any, int], object]  # for use in another stream, which is made to wait for the tensor
    allocate: Callable[[Any, Shape, Any, int], Any]  # (like, shape, dtype or None, a Making)
    current_stream: Callable[[int], int] | None = None  # of a GPU. Without it, a call waits for its kernels
    allocate_on: Callable[[Any, Shape, Any, int, Any], Any] | None = None  # in the order of the caller's stream
    # (tensor, the caller's stream) says whether the allocator now knows to wait for that stream before reusing it.
    record_use: Callable[[Any, Any], bool] | None = None
    is_negated: Callable[[Any], bool] | None = None  # lazily, which DLPack cannot say
    is_tracked: Callable[[Any], bool] | None = None  # by autograd, at this moment
    mark_written: Callable[[Any], None] | None = None
    exchange: object = None  # DLPack's table of C functions, which is faster than export


def adapter(kind: type, name: str) -> Adapter:
    """The extension asks once for each type."""
    if not hasattr(kind, "__dlpack__"):
        raise ArgumentTypeError(f"{name} must be a tensor that supports DLPack, not {kind.__name__}")
    if kind.__name__ == "FakeTensor":  # whose DLPack gives an address that is only its offset
        raise ArgumentError(f"{name} is a FakeTensor, which has no memory")
    if "torch" in sys.modules and issubclass(kind, sys.modules["torch"].Tensor):
        return _torch_adapter(sys.modules["torch"])
    if "cupy" in sys.modules and issubclass(kind, sys.modules["cupy"].ndarray):
        return _cupy_adapter(sys.modules["cupy"])
    return Adapter(_export_unknown, _export_unknown, _allocate_by_array_api)


def stream_number(stream: Any) -> int:
    """The CUstream in a framework's stream."""
    if hasattr(stream, "__cuda_stream__"):
        protocol = stream.__cuda_stream__
        return int((protocol() if callable(protocol) else protocol)[1])
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if isinstance(handle, bool | float) or not hasattr(handle, "__int__") or hasattr(handle, "__dlpack__"):
        raise wrong_type(stream, "stream", "a framework's stream or a CUstream's number")
    if not 0 <= int(handle) < 1 << 64:
        raise ArgumentError(f"stream is {handle}, which is not a CUstream's number")
    return int(handle)


def _export(tensor: Any, **options: object) -> object:
    """A producer from before DLPack 1.0 takes fewer keywords, and never copies."""
    try:
        try:
            return tensor.__dlpack__(max_version=(1, 0), copy=False, **options)
        except TypeError:
            pass
        try:
            return tensor.__dlpack__(max_version=(1, 0), **options)
        except TypeError:
            return tensor.__dlpack__(**options)
    except BufferError as error:
        raise ArgumentError(f"this {type(tensor).__name__} cannot be used where it lies: {error}") from error


def _export_unknown(tensor: Any, stream: int = 0) -> object:
    if hasattr(tensor, "__dlpack_device__") and tensor.__dlpack_device__()[0] in _DEVICES_WITH_STREAMS:
        return _export(tensor, stream=stream or _LEGACY_STREAM)
    return _export(tensor)


def _allocate_in(space: Any, like: Any, shape: Shape, dtype: Any, making: int, **options: object) -> Any:
    if isinstance(dtype, str) and not hasattr(space, dtype):
        raise ArgumentError(f"{space.__name__} has no {dtype}; give dtype or out")
    dtype = like.dtype if dtype is None else getattr(space, dtype) if isinstance(dtype, str) else dtype
    try:
        if making == Making.CHANNELS_LAST:
            return space.moveaxis(space.empty((shape[0], *shape[2:], shape[1]), dtype=dtype, **options), -1, 1)
        if making == Making.COLUMN_MAJOR:
            return space.moveaxis(space.empty((*shape[:-2], shape[-1], shape[-2]), dtype=dtype, **options), -1, -2)
        return (space.zeros if making == Making.ZEROS else space.empty)(shape, dtype=dtype, **options)
    except TypeError as error:
        raise ArgumentTypeError(f"dtype must be a type of {space.__name__} or its name, not {dtype!r}") from error


def _allocate_by_array_api(like: Any, shape: Shape, dtype: Any, making: int) -> Any:
    """Its export then makes the call's stream wait for whatever made or cleared it."""
    if "numpy" in sys.modules and isinstance(like, sys.modules["numpy"].ndarray):
        return _allocate_in(sys.modules["numpy"], like, shape, dtype, making)
    if not hasattr(like, "__array_namespace__"):
        raise ArgumentError(f"Dirk cannot make a {type(like).__name__}; give the result's tensor as out")
    return _allocate_in(like.__array_namespace__(), like, shape, dtype, making, device=like.device)


class _BareStream(NamedTuple):
    handle: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


@functools.cache
def _cupy_adapter(cupy: Any) -> Adapter:
    cuda = cupy.cuda

    def export(tensor: Any) -> object:
        return _export(tensor, stream=_NO_ORDERING)

    def export_to(tensor: Any, stream: int) -> object:
        with tensor.device:
            return _export(tensor, stream=stream or _LEGACY_STREAM)

    def allocate(like: Any, shape: Shape, dtype: Any, making: int) -> Any:
        with like.device:
            return _allocate_in(cupy, like, shape, dtype, making)

    def current_stream(gpu: int) -> int:
        return int(cuda.get_current_stream(gpu).ptr)

    def own_stream(handle: int) -> Any:
        if not handle:
            return cuda.Stream.null
        if hasattr(cuda.Stream, "from_external"):  # which replaces ExternalStream in CuPy 14
            return cuda.Stream.from_external(_BareStream(handle))
        return cuda.ExternalStream(handle)

    def allocate_on(like: Any, shape: Shape, dtype: Any, making: int, stream: Any) -> Any:
        with like.device:
            before = cuda.get_current_stream()
            try:
                with own_stream(stream_number(stream)):
                    return _allocate_in(cupy, like, shape, dtype, making)
            finally:
                before.use()  # leaving a `with` forgets a stream that was chosen by use()

    return Adapter(export, export_to, allocate, current_stream, allocate_on)


@functools.cache
def _torch_adapter(torch: Any) -> Adapter:
    cuda = torch.cuda
    export = torch.utils.dlpack.to_dlpack  # unlike __dlpack__, it takes a tensor that needs a gradient

    def own_stream(handle: int, device: Any) -> Any:
        return cuda.ExternalStream(handle, device) if handle > _LEGACY_STREAM else cuda.default_stream(device)

    def is_lasting(stream: Any) -> bool:
        """PyTorch never destroys its own streams. One that it only wraps has its handle for an id, and may be gone
        by the time that the allocator comes to wait for it."""
        return isinstance(stream, cuda.Stream) and (not stream.stream_id or stream.stream_id != stream.cuda_stream)

    def export_to(tensor: Any, stream: int) -> object:
        if tensor.is_cuda:
            own_stream(stream, tensor.device).wait_stream(cuda.current_stream(tensor.device))
        return export(tensor)

    def allocate(like: Any, shape: Shape, dtype: Any, making: int) -> Any:
        if dtype is None and not making:
            return like.new_empty(*shape)  # which PyTorch parses faster than a tuple
        return _allocate_in(torch, like, shape, dtype, making, device=like.device)

    def current_stream(gpu: int) -> int:
        return int(cuda.current_stream(gpu).cuda_stream)

    def allocate_on(like: Any, shape: Shape, dtype: Any, making: int, stream: Any) -> Any:
        if not isinstance(stream, cuda.Stream):
            stream = own_stream(stream_number(stream), like.device)
        if stream.device != like.device:
            raise ArgumentError(f"the stream is on {stream.device}, and the tensors on {like.device}")
        current = cuda.current_stream(like.device)
        if stream.cuda_stream == current.cuda_stream:
            return allocate(like, shape, dtype, making)
        with cuda.device(like.get_device()):  # `with cuda.stream(stream)` would take twice as long as the whole call
            cuda.set_stream(stream)
            try:
                made = allocate(like, shape, dtype, making)
            finally:
                cuda.set_stream(current)
        record_use(made, current)  # where the caller will most likely read it
        return made

    def record_use(tensor: Any, stream: Any) -> bool:
        if not is_lasting(stream):
            return False
        tensor.record_stream(stream)
        return True

    return Adapter(
        export,
        export_to,
        allocate,
        getattr(torch._C, "_cuda_getCurrentRawStream", current_stream),
        allocate_on,
        record_use,
        torch.Tensor.is_neg,
        lambda tensor: tensor.requires_grad and torch.is_grad_enabled(),
        torch.autograd.graph.increment_version,
        getattr(torch.Tensor, "__dlpack_c_exchange_api__", None),
    )

"""The driver's stream type."""

from dirk import Uint64


class CUstream_flags:
    CU_STREAM_DEFAULT = 0


class CUstream:
    """A stream is its handle, a run-time number."""

    def __new__(cls, handle: int = 0) -> Uint64:
        return Uint64(handle)

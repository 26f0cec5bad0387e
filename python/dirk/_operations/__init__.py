"""The library's operations, on any DLPack tensors: a module for each. docs/python.md is the manual."""

import functools
from collections.abc import Callable
from typing import Any, Literal, Protocol, TypeVar

from .._errors import ArgumentTypeError


class Tensor(Protocol):
    def __dlpack__(self) -> Any: ...


T = TypeVar("T", bound=Tensor)
Activation = Literal["identity", "relu", "gelu", "gelu_tanh", "silu", "swiglu"]


class Preparation:
    """Given as an operation's stream, it has the extension compile the kernels and launch nothing."""

    def __init__(self, stream: Any) -> None:
        self.stream, self.kernels = stream, 0


class Maker(functools.partial[Any]):
    """Given as an operation's `out`, it is called for a new tensor, which autograd need not be told about."""


def prepare(operation: Callable[..., Any], /, *args: Any, stream: Any = None, **kwargs: Any) -> int:
    """Compiles and loads the kernels that operation(*args, **kwargs) would launch, and returns their number."""
    if not str(getattr(operation, "__module__", "")).startswith(f"{__name__}."):
        raise ArgumentTypeError(f"prepare takes one of Dirk's operations, such as dirk.gemm, not {operation!r}")
    preparation = Preparation(stream)
    operation(*args, stream=preparation, **kwargs)
    return preparation.kernels

"""Tensor-core kernels: a library of them, and a compiler for your own. docs/python.md is the manual."""

import importlib as _importlib
from typing import Any as _Any

from . import _cuda, _native
from ._alias import alias_cutlass as alias_cutlass
from ._bridge import proxies as _proxies
from ._devices import simulate as simulate
from ._errors import ArgumentError as ArgumentError
from ._errors import ArgumentTypeError as ArgumentTypeError
from ._errors import CompileError as CompileError
from ._errors import CompileWarning as CompileWarning
from ._errors import DeviceError as DeviceError
from ._errors import Error as Error
from ._errors import KernelError as KernelError
from ._errors import OutOfMemoryError as OutOfMemoryError
from ._errors import UnsupportedError as UnsupportedError
from ._operations import prepare as prepare
from ._operations.attention import attention as attention
from ._operations.attention import attention_backward as attention_backward
from ._operations.blas import hemm as hemm
from ._operations.blas import her2k as her2k
from ._operations.blas import herk as herk
from ._operations.blas import symm as symm
from ._operations.blas import syr2k as syr2k
from ._operations.blas import syrk as syrk
from ._operations.blas import trmm as trmm
from ._operations.blas import trsm as trsm
from ._operations.conv import conv as conv
from ._operations.conv import conv_data_gradient as conv_data_gradient
from ._operations.conv import conv_weight_gradient as conv_weight_gradient
from ._operations.gemm import gemm as gemm
from ._operations.grouped_gemm import grouped_gemm as grouped_gemm
from ._operations.norm import rms_norm as rms_norm
from ._operations.pack import Packed as Packed
from ._operations.pack import pack as pack
from ._operations.quantize import quantize as quantize

__version__ = _native.version
_cuda.install()
# Libraries mark hundreds of functions with it, and none needs to travel to the evaluator for that.
dsl_user_op = _proxies.stands_for("dirk.cute.control", "dsl_user_op", lambda function: function)
_from_library, __dir__ = _proxies.forward(__name__)


def __getattr__(name: str) -> _Any:
    """The language's names, such as Float32 and Constexpr."""
    return (
        _importlib.import_module(f"{__name__}.{name}")
        if name in ("torch", "testing", "triton")
        else _from_library(name)
    )

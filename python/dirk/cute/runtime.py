"""Examples of a compiled function's arguments: a framework's tensors, and the library's pointers and fake tensors."""

import ctypes as _ctypes
from typing import Any as _Any

from .. import _arguments, _tensor
from .._bridge import proxies as _proxies
from .._compiled import load_module as load_module

_from_library, __dir__ = _proxies.forward(__name__)


def from_dlpack(
    tensor: _Any,
    assumed_align: int | None = None,
    use_32bit_stride: bool = False,
    enable_tvm_ffi: bool = False,
    force_tf32: bool = False,
) -> _tensor.Tensor:
    """A view of the tensor, which it keeps alive. assumed_align is in bytes, and is checked at each call. force_tf32
    reads Float32 as TFloat32. The other keywords are hints."""
    is_view = isinstance(tensor, _tensor.Tensor)
    view = _tensor.Tensor(tensor._source if is_view else tensor, assumed_align)
    if is_view:
        view.element_type = tensor.element_type
    if force_tf32 and view._ptx == "f32":
        view.element_type = _tensor.numeric("tf32")
    return view


def make_ptr(dtype: _Any, value: _Any, mem_space: _Any = None, assumed_align: int | None = None) -> _Any:
    """A pointer at an address, which may be a number, a ctypes pointer or anything that int() takes. A function is
    compiled for assumed_align, or else for the alignment that this address has."""
    if isinstance(value, _ctypes._Pointer):
        value = _ctypes.cast(value, _ctypes.c_void_p)
    address: _Any = _arguments.bare_address(value)
    if address is None:
        address = value if isinstance(value, _proxies.Value | float | str) else int(value)
    space = {} if mem_space is None else {"mem_space": mem_space}
    pointer = _proxies.call(vars(make_ptr)["_recipe"], (dtype, address), {**space, "assumed_align": assumed_align})
    if assumed_align or (type(address) is int and not address):
        vars(pointer)["_assumed_align"] = max(assumed_align or 1, dtype.bytes)
    vars(pointer)["_pointer"] = address
    return pointer


_proxies.stands_for("dirk.cute.pointer", "make_ptr", make_ptr)


def nullptr(dtype: _Any, mem_space: _Any = None, assumed_align: int | None = None) -> _Any:
    """A pointer at address 0, as an example or for an argument that is not used."""
    return make_ptr(dtype, 0, mem_space, assumed_align)


def make_fake_stream(use_tvm_ffi_env_stream: bool = False) -> _Any:
    """An example of a stream. With use_tvm_ffi_env_stream, a call leaves it out and uses the current one."""
    return _arguments.CurrentStream() if use_tvm_ffi_env_stream else _tensor.numeric("u64")(0)


def find_runtime_libraries(enable_tvm_ffi: bool = True) -> list[str]:
    """What an exported function must be linked with, which is nothing."""
    return []


def __getattr__(name: str) -> _Any:
    if name in ("empty", "zeros", "from_list", "load", "save"):
        raise AttributeError(f"{name} is for scripts under `dirk run`; in Python, pass NumPy's or PyTorch's tensors")
    return _from_library(name)

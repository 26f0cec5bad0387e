"""Tells CPython's values apart."""

import builtins
import collections
import functools
import inspect
import os
import sys
import types
from typing import Any

from .._errors import ArgumentError
from .guards import cell_contents

PLAIN = (type(None), bool, int, float, str)
DERIVABLE = (tuple, list, dict, set, int, float, str)  # the builtin classes that one in the evaluator may derive from

# Their source is no use to a kernel, and neither is the standard library's.
_UNFOLLOWED = {"cuda", "cupy", "dirk", "jax", "numpy", "scipy", "torch", "triton", "pytest", "_pytest", "IPython"}
_HOMES_OF_PROXIES = ("dirk._bridge.patches", "dirk._bridge.proxies", "dirk._jit")


@functools.cache
def _holds_kernels(module_name: str, count: int) -> bool:
    """Whether the module has imported the language or a kernel, as a few of PyTorch's have. Its count of variables
    tells a module that is still loading from the whole one."""
    values = list(vars(sys.modules[module_name]).values())[:count]
    return any(each is sys.modules["dirk"] or type(each).__module__ in _HOMES_OF_PROXIES for each in values)


def is_followed(module_name: str | None) -> bool:
    """Whether the module's functions and classes travel as their source."""
    package = (module_name or "").partition(".")[0]
    if package in _UNFOLLOWED:
        module = sys.modules.get(module_name or "")
        return package != "dirk" and module is not None and _holds_kernels(module_name, len(vars(module)))
    if package not in sys.stdlib_module_names:
        return True
    path = getattr(sys.modules.get(package), "__file__", None)
    return path is not None and not path.startswith(os.path.dirname(os.path.dirname(collections.__file__)))


def is_followed_class(cls: type) -> bool:
    """Before Python 3.12, make_dataclass leaves its classes in the module types."""
    own = vars(cls)
    if any(isinstance(own[name], types.GetSetDescriptorType) for name in own.keys() - {"__dict__", "__weakref__"}):
        return False  # it is written in C, as Cython's are
    return is_followed(cls.__module__) or (cls.__module__ == "types" and hasattr(cls, "__dataclass_fields__"))


def is_built_in_method(value: object) -> bool:
    """Of a collection, such as dict.__getitem__."""
    is_method = isinstance(value, types.MethodDescriptorType | types.WrapperDescriptorType)
    return is_method and getattr(value, "__objclass__", None) in (list, dict, set)


def is_tensor(value: object) -> bool:
    return hasattr(type(value), "__dlpack__")


def is_stream(value: object) -> bool:
    kind = type(value)
    return (
        kind.__name__ in ("CUstream", "cudaStream_t")
        or hasattr(kind, "__cuda_stream__")
        or hasattr(kind, "cuda_stream")
    )


def is_event(value: object) -> bool:
    return type(value).__name__ in ("CUevent", "cudaEvent_t") or hasattr(type(value), "cuda_event")


def event_number(event: Any) -> int:
    """PyTorch makes an event only when it is first recorded, and until then its number is 0."""
    number = int(getattr(event, "cuda_event", event))
    if not number:
        raise ArgumentError("this event has not been made yet; record it once before it is passed")
    return number


def plain_number(value: Any) -> Any:
    """NumPy's scalars count as Python's."""
    return value.item() if "numpy" in sys.modules and isinstance(value, sys.modules["numpy"].generic) else value


def annotations_of(owner: Any) -> dict[str, Any]:
    """Evaluated where they are strings, and None where that fails."""
    space = getattr(owner, "__globals__", None) or vars(sys.modules.get(owner.__module__, builtins))
    cells = zip(owner.__code__.co_freevars, owner.__closure__ or (), strict=True) if hasattr(owner, "__code__") else ()
    near = {name: cell_contents(cell) for name, cell in cells}
    found = {}
    for name, annotation in inspect.get_annotations(owner).items():
        try:
            found[name] = eval(annotation, space, near) if isinstance(annotation, str) else annotation
        except Exception:
            found[name] = None
    return found

"""The CuTe DSL's `experimental` packages. Their compiler is cute's own, and every other name is the library's."""

from typing import Any as _Any

from .._bridge import proxies as _proxies
from ..cute import compile as compile

_from_library, __dir__ = _proxies.forward(__name__)


def __getattr__(name: str) -> _Any:
    return _from_library(name)

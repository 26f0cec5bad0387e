"""Where an import from the library looks last: other paths to its modules, and names that it has yet to build.

The evaluator calls these two functions. Whatever a module really defines comes first."""

from __future__ import annotations

import _core

from .paths import PATHS
from .unbuilt import BLACKWELL, BLACKWELL_FAMILIES, INTERNALS

_BLACKWELL_REASON = "is for Blackwell, and Dirk does not have it yet"
_INTERNAL_REASON = "is a part of NVIDIA's compiler, which Dirk does not use"


class _Member:
    """Such as an enumeration's. It can be kept and compared, and cannot be called."""

    def __init__(self, name: str, message: str) -> None:
        self.name, self._message = name, message

    def __call__(self, *arguments: object, **keywords: object) -> None:
        _core.fail("unsupported", self._message)

    def __repr__(self) -> str:
        return self.name


class _Family(_Member):
    """A function, class or enumeration of a family that is not built at all, so it has any member."""

    def __getattr__(self, name: str) -> _Member:
        if name.startswith("_"):
            raise AttributeError(name)
        return _family_member(f"{self.name}.{name}")

    def __or__(self, _: object) -> _Member:
        return self

    __ror__ = __or__


_FAMILY_MEMBERS = {}


def _family_member(name: str) -> _Family:
    return _FAMILY_MEMBERS.setdefault(name, _Family(name, f"{name} {_BLACKWELL_REASON}"))


def _placeholder(module: str, entry: str, reason: str) -> type:
    """It is a class, so that it can be a base, an annotation or the subject of isinstance."""
    name, _, members = entry.partition(":")
    body = {each: _Member(each, f"{name}.{each} {reason}") for each in members.split(",") if each}
    return type(name, (), {**body, "__module__": module, "__init__": _Member(name, f"{name} {reason}").__call__})


_PLACEHOLDERS = {}
for _table, _reason in ((BLACKWELL, _BLACKWELL_REASON), (INTERNALS, _INTERNAL_REASON)):
    for _module, _entries in _table.items():
        _made = [_placeholder(_module, _entry, _reason) for _entry in _entries.split()]
        _PLACEHOLDERS.setdefault(_module, {}).update({each.__name__: each for each in _made})


def module_at(path: str) -> str | None:
    """For a path that has no file: the module that it stands for. That is itself if it has only placeholders."""
    return path if path in _PLACEHOLDERS else PATHS.get(path)


def name_in(module: str, name: str) -> object:
    """For a name that the module does not define. None if there is no such name."""
    found = _PLACEHOLDERS.get(module, {}).get(name)
    if found is None and any([name.startswith(prefix) for prefix in BLACKWELL_FAMILIES.get(module, "").split()]):
        return _family_member(name)
    return _core.look_up(PATHS[module], name, None) if found is None and module in PATHS else found

"""The environment, as it was when this module was first imported."""

from __future__ import annotations

import _core

environ = dict([entry.partition("=")[::2] for entry in _core.environment()])
getcwd = _core.current_folder
sep, pathsep = "/", ":"


def getenv(key: str, default: object = None) -> object:
    return environ.get(key, default)

"""What a program may ask of the compiler itself."""

from __future__ import annotations

import _core

from .arch import Arch

__deferred__ = {"accesses": "", "array": "", "common": "", "control_flow": "", "runtime": "", "version": ""}


def current_dsl() -> BaseDSL:
    """The compiler, whose target is the program's device."""
    return BaseDSL()


class BaseDSL:
    _get_dsl = staticmethod(current_dsl)

    def get_arch_enum(self) -> Arch:
        """The architecture that kernels are compiled for."""
        return Arch[_core.target()]


CuTeDSL = BaseDSL

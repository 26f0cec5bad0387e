"""The instructions behind atoms: `warp`, `warpgroup` and `cpasync` hold those of each generation."""

from __future__ import annotations

from enum import Enum

import _core

from ..copy_atom import CopyOp
from ..pointer import Pointer


class OperandMajorMode(Enum):
    K = 0
    MN = 1


class CopyUniversalOp(CopyOp):
    """Ordinary loads and stores, as wide as the addresses are known to allow."""

    def issue(self, src: Pointer, sources: tuple, dst: Pointer, targets: tuple, guard: bool) -> None:
        if guard:
            dst.write(targets, _core.repack(src.read(sources), dst.dtype))

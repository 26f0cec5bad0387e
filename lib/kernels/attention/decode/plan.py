"""All that the decoding kernel is compiled for. src/ops/attention/decode/ makes it."""

from __future__ import annotations

from dataclasses import dataclass

from ..form import Form


@dataclass(frozen=True)
class Plan:
    form: Form
    values_are_keys: bool  # as in MLA, so a stage holds only the keys
    is_invariant: bool  # the keys are cut at fixed places, and the pieces are added up one at a time
    uses_tma: bool  # for the runs of keys that are whole
    uses_wgmma: bool  # the consumers are those of warpgroups.py, and otherwise those of warps.py
    rows: int  # of a block: 8, or a multiple of 16
    tile_keys: int  # that a stage holds
    key_warps: int  # without wgmma: the warps that share out a tile's keys
    column_warps: int  # likewise for the elements of a value. Only one of the two may be above 1
    stages: int
    shared_bytes: int  # that a block takes, which may be more than it needs

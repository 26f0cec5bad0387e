"""Lets a kernel start while the stream's previous one is still running, on the GPUs that allow it."""

from __future__ import annotations

from _core import target_has
from dirk.cute import arch


def follow_previous_kernel(lets_next_start: bool = True) -> None:
    """A kernel that is launched with `use_pdl` calls this before it first touches global memory. Only then may the next
    kernel start in the same way, since blocks that start early crowd onto whichever SMs happen to have room."""
    if target_has("dependent_launch"):
        arch.griddepcontrol_wait()
        if lets_next_start:
            arch.griddepcontrol_launch_dependents()

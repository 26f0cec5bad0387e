"""Lets a kernel start while the stream's previous one is still running, on the GPUs that allow it."""

from __future__ import annotations

from _core import target_has
from dirk.cute import arch


def follow_previous_kernel() -> None:
    """A kernel that is launched with `use_pdl` calls this before it first touches global memory. The stream's next
    kernel may then start in the same way."""
    if target_has("dependent_launch"):
        arch.griddepcontrol_launch_dependents()
        arch.griddepcontrol_wait()

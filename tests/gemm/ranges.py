"""Groups that are ranges of one axis, as group_ends makes them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .memory import Memory
from .problem import VECTORS, Problem
from .reference import expected
from .trial import Trial

AXES = {"a": "mk", "b": "kn", "row_scale": " m", "row_bias": " m", "column_scale": " n", "column_bias": " n"}


def axes_of(name):
    """Of an operand's rows and columns. A vector is one row."""
    return AXES.get(name, "mn")


@dataclass(frozen=True, repr=False)
class Ranges(Problem):
    ends: tuple[int, ...] = ()
    axis: str = "m"

    def placed(self):
        """With a batch, in which the operands that have the axis are one matrix."""
        names = [name for name in (*"abcd", "residual", *VECTORS) if getattr(self, name) and self.axis in axes_of(name)]
        shared = {name: replace(getattr(self, name), broadcast=(0,)) for name in names}
        return replace(self, batches=(len(self.ends), 1), **shared)

    @property
    def ranges(self):
        """An end that falls counts as the greatest before it, and none passes the matrix."""
        ends = np.maximum.accumulate(np.clip([0, *self.ends], 0, self.shape["mnk".index(self.axis)]))
        return [slice(first, end) for first, end in zip(ends, ends[1:])]

    def part(self, name, matrix, span):
        return matrix[tuple(span if axis == self.axis else slice(None) for axis in axes_of(name))]


class RangesTrial(Trial):
    def __init__(self, handle, problem, memory):
        super().__init__(handle, problem.placed(), memory)
        self.before = self.operands["d"].fetch(may_change=True)[0]

    def sized_args(self):
        args = super().sized_args()
        args.group_ends = self.memory.hold(self.problem.ends, np.int32)
        args.group_axis = "mnk".index(self.problem.axis)
        return args

    def verify(self):
        problem = self.problem
        results = {name: operand.fetch(may_change=name == "d") for name, operand in self.operands.items()}["d"]
        self.verify_guards()
        for group, span in enumerate(problem.ranges):
            given = self.given(group)
            given.update({name: problem.part(name, given[name], span) for name in given.keys() - self.constants.keys()})
            got = problem.part("d", results[group if problem.axis == "k" else 0], span)
            origin = [span.start if axis == problem.axis else 0 for axis in "mn"]
            self.compare(got, *expected(problem, group, given, origin), f"group {group}'s D")
        if problem.axis != "k":
            rest = slice(problem.ranges[-1].stop, None)
            np.testing.assert_array_equal(*[problem.part("d", d, rest) for d in (results[0], self.before)])
        return results


def check_ranges(handle, problem, change=None, memory=None):
    memory = memory or Memory(handle)
    try:
        trial = RangesTrial(handle, problem, memory)
        if change:
            change(trial.args)
        trial.run()
        return trial.verify()
    finally:
        memory.release()

"""Groups that are ranges of one axis, as group_ends makes them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .problem import VECTORS
from .training import Training, TrainingTrial, check_training

AXES = {"a": "mk", "b": "kn", "row_scale": " m", "row_bias": " m", "column_scale": " n", "column_bias": " n"}


def axes_of(name):
    """Of an operand's rows and columns. A vector is one row."""
    return AXES.get(name, "mn")


@dataclass(frozen=True, repr=False)
class Ranges(Training):
    ends: tuple[int, ...] = ()
    axis: str = "m"

    def placed(self):
        """With a batch, in which the operands that have the axis are one matrix."""
        names = [
            name
            for name in (*"abcd", "residual", "preactivation", *VECTORS)
            if getattr(self, name) and self.axis in axes_of(name)
        ]
        shared = {name: replace(getattr(self, name), broadcast=(0,)) for name in names}
        for name in "ab":
            if (scaling := getattr(self, f"{name}_scales")) and self.axis in axes_of(name):
                shared[f"{name}_scales"] = replace(scaling, is_shared=True)
        return replace(self, batches=(len(self.ends), 1), **shared)

    @property
    def ranges(self):
        """An end that falls counts as the greatest before it, and none passes the matrix."""
        ends = np.maximum.accumulate(np.clip([0, *self.ends], 0, self.shape["mnk".index(self.axis)]))
        return [slice(first, end) for first, end in zip(ends, ends[1:])]

    def part(self, name, matrix, span):
        return matrix[tuple(span if axis == self.axis else slice(None) for axis in axes_of(name))]


class RangesTrial(TrainingTrial):
    def __init__(self, handle, problem, memory):
        super().__init__(handle, problem.placed(), memory)
        self.before = self.outputs()

    def sized_args(self):
        args = super().sized_args()
        args.group_ends = self.memory.hold(self.problem.ends, np.int32)
        args.group_axis = "mnk".index(self.problem.axis)
        return args

    def verify(self):
        problem, outputs = self.problem, self.outputs()
        for group, span in enumerate(problem.ranges):
            given = self.given(group)
            given.update({name: problem.part(name, given[name], span) for name in given.keys() - self.constants.keys()})
            own = {name: problem.part(name, x[group * (problem.axis == "k")], span) for name, x in outputs.items()}
            self.verify_product(group, given, own, [span.start if axis == problem.axis else 0 for axis in "mn"])
        rest = slice(problem.ranges[-1].stop, None)
        for name in outputs if problem.axis != "k" else ():
            np.testing.assert_array_equal(*[problem.part(name, x[name][0], rest) for x in (outputs, self.before)])


def check_ranges(handle, problem, change=None):
    check_training(handle, problem, change, RangesTrial)

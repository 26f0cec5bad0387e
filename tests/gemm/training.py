"""What training and experts add to a product: the activation's input, its gradient, and an A whose rows are picked."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numerics import assert_rounded

from .memory import Arrangement, Memory, Operand
from .problem import Problem, Storage
from .reference import SMOOTH_ACTIVATIONS, expected
from .trial import GUARD, Trial, draw_values

STEP = 2.0**-16  # of the central differences
DERIVATIVE_ERROR = 16 * 2.0**-23  # for each unit of the input's size, from the hardware's ex2 and rcp


def slopes(activation, x):
    """The derivatives by each half of the input, from differences of the activation itself."""
    if activation == "swiglu":
        gate, up = np.hsplit(x, 2)
        return np.hstack([slopes("silu", gate) * up, SMOOTH_ACTIVATIONS["silu"](gate)])
    if activation == "relu":
        return (x > 0) * 1.0
    return (SMOOTH_ACTIVATIONS[activation](x + STEP) - SMOOTH_ACTIVATIONS[activation](x - STEP)) / (2 * STEP)


@dataclass(frozen=True, repr=False)
class Training(Problem):
    preactivation: Storage | None = None
    gradient: bool = False
    stored_rows: int | None = None  # of the matrix from which a_rows picks

    def extents(self, name, shape):
        if self.gradient and name in ("d", "preactivation", "residual"):
            return shape[0], shape[1] * (2 if self.activation == "swiglu" else 1)
        return super().extents("c" if name == "preactivation" else name, shape)


class TrainingTrial(Trial):
    def place_operands(self):
        super().place_operands()
        problem, args = self.problem, self.args
        if problem.preactivation:
            operand = self.place("preactivation", problem.gradient)
            args.preactivation, args.preactivation_options = operand.matrix, operand.options
            args.activation_gradient = problem.gradient
        if problem.stored_rows is not None:
            self.pick_rows()

    def pick_rows(self):
        """Some rows are picked twice, and some numbers are of no row."""
        problem, (m, _, k) = self.problem, self.problem.shape
        extents = (problem.stored_rows, k)
        stored = draw_values(problem, "a", extents, self.random)
        picks = self.random.integers(-1, problem.stored_rows + 1, m, endpoint=True)
        picks[::17] = self.random.choice([-(2**31), 2**31 - 1], len(picks[::17]))
        arrangement = Arrangement(problem.a, problem.batches, [extents] * len(problem.shapes), extents, GUARD)
        operand = self.operands["a"] = Operand(self.memory, "a", arrangement, 1, GUARD, self.random)
        operand.fill([stored])
        operand.values = [np.vstack([stored, np.zeros(k)])[np.where(picks < 0, -1, np.minimum(picks, len(stored)))]]
        self.args.a, self.args.a_rows = operand.matrix, self.memory.hold(picks, np.int32)
        self.args.a_stored_rows = problem.stored_rows

    def outputs(self):
        """Each output's matrices by name, having checked that nothing else was written."""
        written = ["d", "preactivation"][: 1 + (self.problem.preactivation is not None and not self.problem.gradient)]
        fetched = {name: operand.fetch(may_change=name in written) for name, operand in self.operands.items()}
        self.verify_guards()
        return {name: fetched[name] for name in written}

    def verify_product(self, batch, given, outputs, origin=(0, 0)):
        problem, name = self.problem, f"product {batch}'s "
        linear = {key: value for key, value in given.items() if key not in ("residual", "d_scale")}
        x, error = expected(replace(problem, activation="identity", function=None), batch, linear)
        if "preactivation" in outputs:
            assert_rounded(outputs["preactivation"], problem.preactivation.kind, x, error, name=name + "preactivation")
        if not problem.gradient:
            self.compare(outputs["d"], *expected(problem, batch, given, origin), name + "D")
            return
        at, scale = given["preactivation"], given.get("d_scale", 1.0)
        slope, size = slopes(problem.activation, at), 1 + np.abs(at)
        if problem.activation == "swiglu":
            x, error, size = np.tile(x, 2), np.tile(error, 2), np.tile(np.prod(np.hsplit(size, 2), 0), 2)
        error = error * np.abs(slope) + (np.abs(x) + error) * size * DERIVATIVE_ERROR
        self.compare(outputs["d"], x * slope * scale, error * abs(scale), name + "D")

    def verify(self):
        outputs = self.outputs()
        for batch in range(len(self.problem.shapes)):
            self.verify_product(batch, self.given(batch), {name: each[batch] for name, each in outputs.items()})


def check_training(handle, problem, change=None, trial_class=TrainingTrial):
    memory = Memory(handle)
    try:
        trial = trial_class(handle, problem, memory)
        if change:
            change(trial.args)
        trial.run()
        trial.verify()
    finally:
        memory.release()

"""One problem on the device: its data, its arguments, and the check of what the call left."""

from __future__ import annotations

import math

import numpy as np
from libdirk import ACTIVATIONS, MATHS, TYPES, GemmArgs, Pair
from numerics import FORMATS, assert_rounded, is_integer, rounded

from .memory import Arrangement, Memory, Operand
from .problem import VECTORS
from .reference import FUNCTIONS, expected, sum_bits
from .scales import place_scales
from .sparsity import kept_values, place_metadata, pruned, stored_extents

GUARD = 4096  # elements before and after D, and bytes before and after the workspace
POWERS_OF_TWO = (-2, -1, 0.5, 1, 2)


def value_range(problem, name):
    """The least and greatest of an operand's whole numbers; None if it has normally distributed ones."""
    kind = (getattr(problem, name) or problem.d).kind
    if not problem.whole and not is_integer(kind):
        return None
    if name in VECTORS:
        most = 9
    elif problem.whole and name in "ab" and not problem.is_integer:
        terms = max(problem.shape[2], 1) * (4 if problem.is_complex else 1)
        most = min(max(math.isqrt(2 ** sum_bits(problem) // terms), 1), 8)
    else:
        most = 2**20 if is_integer(kind) and problem.is_integer else 255 if is_integer(kind) else 8
    return int(max(FORMATS[kind].lowest, -most)), int(min(FORMATS[kind].highest, most))


def deviation(problem, name):
    """Beside 8-bit integers an operand is small, so that sums stay within f16's range."""
    return 2.0**-5 if name in "ab" and is_integer(problem.a.kind) != is_integer(problem.b.kind) else 1.0


def draw_values(problem, name, extents, random):
    kind, limits = (getattr(problem, name) or problem.d).kind, value_range(problem, name)

    def part():
        if problem.whole and name.endswith("scale"):
            return rounded(random.choice(POWERS_OF_TWO, extents), kind)
        if limits:
            return random.integers(*limits, extents, endpoint=True).astype(np.float64)
        return rounded(random.standard_normal(extents) * deviation(problem, name), kind)

    return part() + 1j * part() if problem.is_complex else part()


class Trial:
    """Places a problem's operands. `args` may be changed before `run`, and `verify` then checks all of memory."""

    def __init__(self, handle, problem, memory):
        self.handle, self.problem, self.memory = handle, problem, memory
        self.random = np.random.default_rng([problem.seed, *problem.shape])
        self.operands, self.constants, self.guards = {}, {}, []
        self.args = self.sized_args()
        self.args.math, self.args.accumulator = MATHS[problem.math], TYPES.get(problem.accumulator, 0)
        for name in ("alpha", "beta"):
            self.set_scalar(name)
        self.place_operands()
        self.place_block_scales()
        self.set_epilogue()
        if problem.workspace:
            self.give_workspace()

    def sized_args(self):
        problem = self.problem
        args = GemmArgs(**dict(zip("mnk", problem.shape)))
        args.batches = Pair(*problem.batches)
        if problem.groups:
            args.group_sizes = self.memory.hold(problem.groups, np.int32)
        return args

    def set_scalar(self, name):
        problem, value = self.problem, getattr(self.problem, name)
        if name in problem.on_device:
            parts = np.array([value.real, value.imag], np.float64 if problem.is_double else np.float32)
            setattr(self.args, f"device_{name}", self.memory.hold(parts[: 1 + problem.is_complex], parts.dtype))
            value = complex(*parts) if problem.is_complex else float(parts[0])
        on_host = 0.0 if name in problem.on_device else value
        setattr(self.args, name, on_host.real)
        setattr(self.args, f"{name}_imaginary", on_host.imag)
        self.constants[name] = value

    def place(self, name, is_read):
        problem, guard = self.problem, GUARD * (name == "d")
        extents = [problem.extents(name, shape) for shape in problem.shapes]
        bound = problem.extents(name, problem.shape)
        storage = getattr(problem, name)
        arrangement = Arrangement(storage, problem.batches, extents, bound, guard)
        values = stored = [draw_values(problem, name, size, self.random) for size in arrangement.extents]
        if name == "a" and problem.sparse:
            values = [pruned(matrix, storage.kind, self.random) for matrix in values]
            stored = [kept_values(matrix, storage.kind) for matrix in values]
            bound, *extents = (stored_extents(size, storage.kind) for size in (bound, *extents))
            arrangement = Arrangement(storage, problem.batches, extents, bound, guard)
            self.args.a_metadata, self.args.a_metadata_strides = place_metadata(self.memory, problem, values)
        operand = self.operands[name] = Operand(self.memory, name, arrangement, 1 + problem.planar, guard, self.random)
        operand.values = values
        operand.fill(stored if is_read else None)
        return operand

    def place_operands(self):
        for name in "abdc":
            if getattr(self.problem, name):
                operand = self.place(name, self.problem.reads(name))
            setattr(self.args, name, operand.matrix)
            setattr(self.args, f"{name}_options", operand.options)

    def place_block_scales(self):
        self.block_scales = {}
        for side, name in enumerate("ab"):
            if getattr(self.problem, f"{name}_scales"):
                given, self.block_scales[name] = place_scales(self.memory, self.problem, side, self.random)
                setattr(self.args, f"{name}_scales", given)

    def set_epilogue(self):
        problem, epilogue = self.problem, self.args.epilogue
        epilogue.activation, epilogue.saturate = ACTIVATIONS[problem.activation], problem.saturate
        for name in (f"{letter}_scale" for letter in problem.scales):
            value = self.random.choice(POWERS_OF_TWO) if problem.whole else self.random.uniform(0.5, 1.5)
            self.constants[name] = float(np.float32(value))
            setattr(epilogue, name, self.memory.hold(value, np.float32))
        for name in VECTORS:
            if getattr(problem, name):
                setattr(epilogue, name, self.place(name, True).vector)
        if problem.residual:
            residual = self.place("residual", True)
            epilogue.residual, epilogue.residual_options = residual.matrix, residual.options
        if problem.function:
            self.constants["table"] = self.random.integers(-9, 10, problem.extents("d", problem.shape)[1])
            epilogue.function = FUNCTIONS[problem.function].source.encode()
            epilogue.function_data = self.memory.hold(self.constants["table"], np.float32)

    def give_workspace(self):
        size = self.args.workspace_bytes = int(self.handle.workspace_size(self.args) * self.problem.workspace)
        before = GUARD + self.problem.workspace_shift
        self.args.workspace = self.memory.hold(np.full(before + size + GUARD, 0xFF, np.uint8), np.uint8) + before
        self.guards = [self.args.workspace - GUARD, self.args.workspace + size]

    def run(self, stream=None):
        self.handle.gemm(self.args, stream)
        self.handle.synchronize(stream)

    def given(self, batch):
        """What one product reads."""
        problem, sources = self.problem, {"c": self.operands["d"], **self.operands}
        given = dict(self.constants)
        for name, operand in sources.items():
            if name != "d" and (name != "c" or problem.beta != 0):
                rows, columns = problem.extents(name, problem.shapes[batch])
                given[name] = operand.values[operand.arrangement.users[batch]][:rows, :columns]
        for name, scales in self.block_scales.items():
            given[name] = given[name] * scales[batch]
        return given

    def verify_guards(self):
        for address in self.guards:
            assert np.all(self.handle.download(address, GUARD, np.uint8) == 0xFF), "wrote outside the workspace"

    def compare(self, got, values, error, name="D"):
        if self.problem.d.kind == "tf32":  # the hardware's conversion rounds ties away from zero
            error = error + np.abs(values) * 2.0**-40
        assert_rounded(got, self.problem.d.kind, values, error, self.problem.saturate, name)

    def verify(self):
        """Returns each product's D."""
        problem = self.problem
        results = {name: operand.fetch(may_change=name == "d") for name, operand in self.operands.items()}["d"]
        self.verify_guards()
        for batch, got in enumerate(results):
            name = f"product {batch}'s D" if len(results) > 1 else "D"
            self.compare(got, *expected(problem, batch, self.given(batch)), name)
        return results


def check(handle, problem, change=None, memory=None):
    """Runs and verifies a problem, and returns each product's D. change may edit the arguments first."""
    memory = memory or Memory(handle)
    try:
        trial = Trial(handle, problem, memory)
        if change:
            change(trial.args)
        trial.run()
        return trial.verify()
    finally:
        memory.release()

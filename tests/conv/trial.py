"""One convolution on the device: its data, its arguments, and the check of what the call left."""

from functools import partial

import gemm
import numpy as np
from gemm.memory import Memory, poisoned, round_up, stored_bits
from gemm.reference import expected
from gemm.tilings import plan_of
from gemm.trial import GUARD, draw_values
from libdirk import TYPES
from numerics import FORMATS, from_bits, packed, unpacked

from .library import KINDS, ConvArgs, ConvAxis, ConvTensor
from .problem import ROLES
from .reference import convolved

FAR = 1 << 31  # elements


class Tensor:
    """Amid poison: NaN, or random bits where the type has no NaN."""

    def __init__(self, memory, storage, shape, is_filter, guard, random, spread):
        self.memory, self.kind, self.random, bits = memory, storage.kind, random, FORMATS[storage.kind].bits
        unit, last = max(8 // bits, 1), len(shape) - 1
        block = 256 // bits if storage.layout == "column_interleaved" else 1
        spatial = list(range(last - 1, 0, -1))
        order = [last, *spatial, 0] if storage.layout == "row" else [*spatial, last, 0]
        order = [0, *spatial, last] if block > 1 and is_filter else order
        strides, reach = [0] * len(shape), block
        for place, mode in enumerate(order):
            strides[mode] = reach + unit * (storage.gap if place > 1 else (storage.padding or 0) * place)
            reach = strides[mode] * max(shape[mode] // block if mode == last else shape[mode], 1)
        *others, channel = np.ix_(*map(np.arange, shape))
        first = guard + storage.shift * unit
        self.places = first + sum(i * stride for i, stride in zip(others, strides))
        self.places = self.places + channel // block * strides[-1] + channel % block
        size = -(-(self.places.max(initial=first) + 1 + guard) * bits // 8)
        self.image = poisoned(self.kind, size, random)
        extents = [*shape[:-1], shape[-1] // block]
        slowest = next((mode for mode in order[::-1] if extents[mode] > 1), 0)
        self.cuts = [(first + i * strides[slowest]) * bits // 8 for i in range(1, extents[slowest]) if spread]
        skipped = round_up(spread // max(len(self.cuts), 1), 256)  # between the pieces; the image leaves it out
        strides[slowest] += skipped
        address = memory.allocate(int(size) + len(self.cuts) * skipped * bits // 8)
        self.addresses = [address + cut + i * skipped * bits // 8 for i, cut in enumerate([0, *self.cuts])]
        self.argument = ConvTensor(address + first * bits // 8, TYPES[self.kind], block > 1)
        if storage.padding is not None or storage.gap or spread or storage.layout == "column":  # else they are packed
            self.argument.outer_stride, self.argument.channel_stride = strides[0], strides[-1]
            self.argument.strides[: last - 1] = strides[1:-1]

    def fill(self, values):
        """None leaves poison everywhere."""
        if values is not None:
            self.image[self.places] = stored_bits(values, self.kind, self.random)
        self.memory.upload_pieces(self.addresses, self.cuts, packed(self.image, self.kind))

    def fetch(self, name, may_change):
        """Its values, having checked that nothing else was written."""
        sent = packed(self.image, self.kind)
        image = unpacked(self.memory.download_pieces(self.addresses, self.cuts, sent), self.kind)
        values = from_bits(image[self.places], self.kind)
        if may_change:
            image[self.places] = self.image[self.places]
        assert np.array_equal(packed(image, self.kind), sent), f"bytes in or around {name} were wrongly written"
        return values


class Trial(gemm.Trial):
    def sized_args(self):
        problem = self.problem
        args = ConvArgs(**dict(zip("nck", problem.sizes)), kind=KINDS[problem.kind], flips=problem.flips)
        args.rank, args.groups = len(problem.axes), problem.group_count
        args.axes[: args.rank] = [ConvAxis(*axis) for axis in problem.axes]
        return args

    def place_operands(self):
        problem, roles, self.tensors = self.problem, ROLES[self.problem.kind], {}
        for name, role, field in zip("abdc", roles + roles[2], [*roles, "source"]):
            if storage := getattr(problem, name):
                shape, spread = problem.tensor_shape(role), FAR * (name in problem.spread)
                tensor = Tensor(self.memory, storage, shape, role == "w", GUARD * (name == "d"), self.random, spread)
                values, self.tensors[name] = draw_values(problem, name, shape, self.random), tensor
                tensor.fill(values if problem.reads(name) else None)
            if name != "d" and (name != "c" or problem.reads("c")):
                self.constants[name] = values.reshape(problem.shape[:2]) if name == "c" else values
            setattr(self.args, field, tensor.argument)

    def verify(self):
        """Returns the tensor that was written."""
        problem = self.problem
        result = {name: tensor.fetch(name, name == "d") for name, tensor in self.tensors.items()}["d"]
        self.verify_guards()
        given = {**self.constants, **{name: operand.values[0] for name, operand in self.operands.items()}}
        values, error = expected(problem, 0, given, times=partial(convolved, problem), k=problem.shape[2])
        self.compare(result.reshape(values.shape), values, error)
        return result


def check(handle, problem, tiling=None, change=None):
    """Runs and verifies a problem, and returns the library's own plan for it. change may edit the trial first."""
    memory = Memory(handle)
    try:
        trial = Trial(handle, problem, memory)
        if change:
            change(trial)
        handle.conv(trial.args, tiling)
        handle.synchronize()
        trial.verify()
        return plan_of(handle, "conv", trial.args)
    finally:
        memory.release()

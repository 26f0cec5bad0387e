"""One product with packed weights, through the C API."""

from __future__ import annotations

from ctypes import pointer
from dataclasses import dataclass

import numpy as np
from gemm.memory import Memory
from gemm.problem import Brief
from libdirk import ACTIVATIONS, LAYOUTS, TYPES, GemmArgs, Matrix, PackArgs, Packing, Stored, Vector
from numerics import FORMATS, assert_rounded, from_bits, rounded, to_bits

from .checkpoints import Weights, draw

UNWRITTEN = 0xFF
ACTIVATION_SLOPE = 1.1  # the most of SiLU's


@dataclass(frozen=True, repr=False)
class Product(Brief):
    weights: Weights
    m: int  # of each product, or of all the groups together
    kind: str = "bf16"  # of A
    d_kind: str = "f32"
    a_layout: str = "row"
    ends: tuple[int, ...] | None = None  # otherwise the weights' matrices are a batch
    has_bias: bool = False
    activation: str = "identity"  # or "relu" or "swiglu"
    has_residual: bool = False
    picks: bool = False  # each row of A is a single 1, so that D shows the decoded weights themselves
    has_workspace: bool = True


def pack_args(memory, checkpoint):
    args = PackArgs(format=checkpoint.format.encode(), group_size=checkpoint.group_size)
    for name, (kind, bits) in checkpoint.tensors.items():
        setattr(args, name, Stored(memory.hold(bits, bits.dtype), TYPES[kind], bits.shape))
    return args


def pack(handle, memory, args):
    """The address of the packed weights, and their description."""
    packing = Packing()
    handle.check(handle.library.dirk_pack_describe(handle.pointer, args, packing, None))
    address = memory.allocate(packing.bytes)
    handle.check(handle.library.dirk_pack(handle.pointer, args, address, packing.bytes, None))
    return address, packing


def decoding_error(checkpoint, kind):
    """A scale is rounded to f16 and then to A's type, and so is its product with a code."""
    form = FORMATS[kind]
    return checkpoint.magnitudes * (2.0 ** (1 - form.precision) + 2.0**-11) * 1.01 + 2.0**-20 * (checkpoint.values != 0)


def activated(values, error, activation):
    if activation != "swiglu":
        return np.maximum(values, 0) if activation == "relu" else values, error
    (gates, ups), (gate_error, up_error) = np.split(values, 2, -1), np.split(error, 2, -1)
    silu = gates * (1 + np.tanh(gates / 2)) / 2
    error = ACTIVATION_SLOPE * gate_error * (np.abs(ups) + up_error) + np.abs(silu) * up_error
    return silu * ups, error + 2.0**-18 * np.abs(gates * ups)


class Trial:
    def __init__(self, handle, product, memory):
        self.handle, self.product, self.memory = handle, product, memory
        weights = product.weights
        self.random = np.random.default_rng([weights.seed, product.m])
        self.checkpoint = draw(weights)
        address, self.packing = pack(handle, memory, pack_args(memory, self.checkpoint))
        args = self.args = GemmArgs(m=product.m, n=weights.n, k=weights.k, b_packing=pointer(self.packing))
        args.b.data, args.b_options.batch_strides[0], args.batches[0] = address, 1, weights.matrices
        if product.ends:
            args.group_ends = memory.hold(product.ends, np.int32)
        args.epilogue.activation = ACTIVATIONS[product.activation]

        count = 1 if product.ends else weights.matrices
        self.a = rounded(self.random.standard_normal((count, product.m, weights.k)), product.kind)
        if product.picks:
            self.a = np.eye(weights.k)[np.resize(self.random.permutation(weights.k), self.a.shape[:2])]
        args.a = self.place(self.a, product.kind, args.a_options, product.a_layout)
        self.d_shape = (count, product.m, weights.n // 2 if product.activation == "swiglu" else weights.n)
        self.d_bytes = np.prod(self.d_shape) * FORMATS[product.d_kind].bits // 8
        args.d = Matrix(memory.hold(np.full(self.d_bytes, UNWRITTEN), np.uint8), TYPES[product.d_kind])
        args.d_options.batch_strides[0] = np.prod(self.d_shape[1:]) * (count > 1)
        self.bias = rounded(self.random.standard_normal((weights.matrices, weights.n)), product.kind) * product.has_bias
        if product.has_bias:
            bias = memory.hold(to_bits(self.bias, product.kind), np.uint16)
            args.epilogue.column_bias = Vector(bias, TYPES[product.kind], (weights.n, 0))
        self.residual = rounded(self.random.standard_normal(self.d_shape), product.kind) * product.has_residual
        if product.has_residual:
            args.epilogue.residual = self.place(self.residual, product.kind, args.epilogue.residual_options)

    def place(self, values, kind, options, layout="row"):
        options.batch_strides[0] = values[0].size * (len(values) > 1)
        bits = np.ascontiguousarray(to_bits(values if layout == "row" else values.swapaxes(1, 2), kind))
        return Matrix(self.memory.hold(bits, bits.dtype), TYPES[kind], LAYOUTS[layout])

    def run(self):
        size = self.handle.workspace_size(self.args) * self.product.has_workspace
        self.args.workspace, self.args.workspace_bytes = self.memory.allocate(size) if size else None, size
        self.handle.upload(self.args.d.data, np.full(self.d_bytes, UNWRITTEN, np.uint8))
        self.handle.gemm(self.args)
        self.handle.synchronize()

    def verify(self):
        product, checkpoint = self.product, self.checkpoint
        bits = self.handle.download(self.args.d.data, np.prod(self.d_shape), FORMATS[product.d_kind].item)
        bits = bits.reshape(self.d_shape)
        errors = decoding_error(checkpoint, product.kind) + product.weights.k * 2.0**-23 * checkpoint.magnitudes
        for number, weights in enumerate(checkpoint.values):
            part = (0, slice(*(0, *product.ends)[number : number + 2])) if product.ends else number
            values = self.a[part] @ weights.T + self.bias[number]
            values, error = activated(
                values, np.abs(self.a[part]) @ errors[number].T + 2.0**-22 * np.abs(values), product.activation
            )
            values = values + self.residual[part]
            got = from_bits(bits[part], product.d_kind)
            assert_rounded(got, product.d_kind, values, error + 2.0**-22 * np.abs(values), name=f"D of matrix {number}")
        if product.ends:
            assert np.all(bits[0, product.ends[-1] :].view(np.uint8) == UNWRITTEN), "wrote beyond the last group"


def check(handle, product, tilings=None):
    """tilings(args) may give the tilings to try, for a handle that can force one."""
    memory = Memory(handle)
    try:
        trial = Trial(handle, product, memory)
        for tiling in tilings(trial.args) if tilings else [None]:
            if tilings:
                handle.force(tiling)
            trial.run()
            trial.verify()
    except AssertionError as error:
        error.args = (f"{product}{f' with {tiling}' if tilings and 'tiling' in locals() else ''}: {error}",)
        raise
    finally:
        memory.release()

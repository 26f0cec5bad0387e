"""cuBLAS and cuBLASLt through ctypes, whichever libraries the loader finds. Only a child of the tests imports this."""

import ctypes
import functools
import os
from ctypes import byref, c_int, c_int64, c_size_t, c_void_p

import numerics
import numpy as np

MAJOR = os.environ.get("CUDA_MAJOR", "13")
cuda, blas, lt = (ctypes.CDLL(name) for name in ("libcuda.so.1", f"libcublas.so.{MAJOR}", f"libcublasLt.so.{MAJOR}"))

SUCCESS, NOT_INITIALIZED, INVALID_VALUE, NOT_SUPPORTED = 0, 1, 7, 15
TYPES = {"f32": 0, "f64": 1, "f16": 2, "s8": 3, "cf32": 4, "cf64": 5, "s32": 10, "bf16": 14, "e4m3": 28, "e5m2": 29}
COMPUTE = {"f16": 64, "f32": 68, "cf32": 68, "f64": 70, "cf64": 70, "s32": 72}
FAST_TF32, TF32_MATH, MAX_WORKSPACE_BYTES = 77, 3, 1
PREFIXES = {"f32": "S", "f64": "D", "cf32": "C", "cf64": "Z", "f16": "H"}


def call(name, *args):
    """Every integer fills its register or stack slot, so one call suits both widths."""
    library = lt if name.startswith("Lt") else blas
    return getattr(library, f"cublas{name}")(*[c_int64(x) if isinstance(x, int | np.integer) else x for x in args])


def succeed(name, *args):
    status = call(name, *args)
    assert status == SUCCESS, f"cublas{name} gave {status}"


def create(name, *args):
    made = c_void_p()
    succeed(name, byref(made), *args)
    return made


def on_host(values, kind):
    return numerics.to_bits(np.atleast_1d(np.asarray(values, complex if kind in numerics.COMPLEX else float)), kind)


class Memory:
    """A copy of a flat array on the device."""

    def __init__(self, items):
        self.items = np.ascontiguousarray(items)
        self._as_parameter_ = c_void_p()
        assert cuda.cuMemAlloc_v2(byref(self._as_parameter_), c_size_t(max(self.items.nbytes, 1))) == 0
        self.address = self._as_parameter_.value
        assert cuda.cuMemcpyHtoD_v2(self, self.items.ctypes, c_size_t(self.items.nbytes)) == 0

    def read(self):
        items = np.empty_like(self.items)
        assert cuda.cuCtxSynchronize() == 0
        assert cuda.cuMemcpyDtoH_v2(items.ctypes, self, c_size_t(items.nbytes)) == 0
        return items


class Matrices(Memory):
    """Values of shape (batches, rows, columns), at the given offsets. The gaps between them must stay as they are."""

    GAP = 7

    def __init__(self, values, kind, ld=None, row_step=1, gap=0, offsets=None):
        self.values, self.kind = values, kind
        batches, rows, columns = values.shape
        self.ld = max(rows, 1) if ld is None else ld
        if offsets is None:
            first = (1 - rows) * row_step if row_step < 0 and rows else 0
            offsets = first + np.add.outer(np.arange(rows) * row_step, np.arange(columns) * self.ld)
        self.stride = int(offsets.max(initial=0)) + 1 + gap
        self.offsets = np.add.outer(np.arange(batches) * self.stride, offsets)
        self.whole = np.full(batches * self.stride, self.GAP, values.dtype)
        self.whole[self.offsets] = values
        super().__init__(on_host(self.whole, kind))

    def pointers(self):
        starts = np.arange(len(self.values)) * self.stride * self.items.itemsize
        return Memory(self.address + starts.astype(np.int64))

    def result(self):
        return numerics.from_bits(self.read(), self.kind)[self.offsets]

    def check(self, expected, error=0.0):
        whole, errors = self.whole.copy(), np.zeros(self.whole.shape)
        whole[self.offsets], errors[self.offsets] = expected, error
        numerics.assert_rounded(numerics.from_bits(self.read(), self.kind), self.kind, whole, errors)


def scalar(value, kind, is_on_device=False):
    bits = on_host(value, kind)
    return Memory(bits) if is_on_device else bits.ctypes


def whole_numbers(random, kind, *shape, most=3):
    """Small enough that sums of their products are exact in any order."""
    values = random.integers(-most, most + 1, shape).astype(float)
    return values + 1j * random.integers(-most, most + 1, shape) if kind in numerics.COMPLEX else values


def operated(values, operation):
    return values if operation == 0 else (values if operation == 1 else values.conj()).swapaxes(-1, -2)


# The number of each attribute, and its C type.
LAYOUT = {
    "order": (1, c_int),
    "batch_count": (5, c_int),
    "stride": (6, c_int64),
    "plane": (7, c_int64),
    "batch_mode": (8, c_int),
}
NARROW = {
    "pointer_mode": 2,
    "transa": 3,
    "transb": 4,
    "epilogue": 7,
    "aux_type": 22,
    "a_scale_mode": 31,
    "b_scale_mode": 32,
}
WIDE = {"bias": 8, "bias_stride": 10, "aux": 11, "aux_ld": 12, "aux_stride": 13, "aux_scale": 23, "aux_amax": 24}
WIDE |= {"a_scale": 17, "b_scale": 18, "c_scale": 19, "d_scale": 20, "d_amax": 21}
OPERATION = {name: (number, c_int if name in NARROW else c_int64) for name, number in (NARROW | WIDE).items()}
OPERATION["fast_accum"] = 25, ctypes.c_int8


def set_attributes(kind, descriptor, table, attributes):
    for name, given in attributes.items():
        number, c_type = table[name]
        value = c_type(getattr(given, "address", given))
        succeed(f"{kind}SetAttribute", descriptor, number, byref(value), ctypes.sizeof(value))
    return descriptor


def layout_of(matrices, **attributes):
    batches, rows, columns = matrices.values.shape
    layout = create("LtMatrixLayoutCreate", attributes.pop("type", TYPES[matrices.kind]), rows, columns, matrices.ld)
    return set_attributes(
        "LtMatrixLayout", layout, LAYOUT, {"batch_count": batches, "stride": matrices.stride, **attributes}
    )


def operation_of(compute_type, scale_kind, **attributes):
    return set_attributes(
        "LtMatmulDesc", create("LtMatmulDescCreate", compute_type, TYPES[scale_kind]), OPERATION, attributes
    )


@functools.cache
def _workspace():
    return Memory(np.zeros(1 << 20, np.uint8))


def matmul(handle, operation, alpha, beta, matrices, layouts=None, stream=None):
    """Asks the heuristic first, as programs do. `matrices` are A, B, C and D."""
    layouts = layouts or [layout_of(x) for x in matrices]
    heuristic, count = (c_int64 * 12)(), c_int(-1)
    preference, room = create("LtMatmulPreferenceCreate"), c_size_t(_workspace().items.nbytes)
    succeed("LtMatmulPreferenceSetAttribute", preference, MAX_WORKSPACE_BYTES, byref(room), ctypes.sizeof(room))
    status = call("LtMatmulAlgoGetHeuristic", handle, operation, *layouts, preference, 1, heuristic, byref(count))
    if status != SUCCESS:
        return status
    assert count.value == 1
    a, b, c, d = zip(matrices, layouts, strict=True)
    return call("LtMatmul", handle, operation, alpha, *a, *b, beta, *c, *d, heuristic, _workspace(), room, stream)

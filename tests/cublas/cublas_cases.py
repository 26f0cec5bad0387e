"""What drawn calls do not reach. cublas_cases.py NAME runs one case, on whichever libraries the loader finds."""

import ctypes
import sys
from ctypes import byref, c_char_p, c_float, c_int, c_size_t, c_void_p

import numerics
import numpy as np
from cublas_calls import (
    COMPUTE,
    INVALID_VALUE,
    MAJOR,
    NOT_INITIALIZED,
    NOT_SUPPORTED,
    SUCCESS,
    TF32_MATH,
    TYPES,
    Matrices,
    Memory,
    blas,
    call,
    create,
    cuda,
    layout_of,
    matmul,
    operated,
    operation_of,
    scalar,
    succeed,
    whole_numbers,
)

random = np.random.default_rng(1)
ONE, ZERO = scalar(1, "f32"), scalar(0, "f32")


def matrix(kind, rows, columns, **keywords):
    return Matrices(whole_numbers(random, kind, 1, rows, columns), kind, **keywords)


def gemm_ex(handle, a, b, c, alpha=ONE, beta=ZERO, compute=COMPUTE["f32"]):
    (_, m, k), n = a.values.shape, b.values.shape[2]
    a, b, c = ((x, TYPES[x.kind], x.ld) for x in (a, b, c))
    return call("GemmEx", handle, 0, 0, m, n, k, alpha, *a, *b, beta, *c, compute, -1)


def settings():
    handle, value, stream = create("Create_v2"), c_int(), c_void_p()
    for name, good, bad in (
        ("PointerMode_v2", 1, 2),
        ("MathMode", 19, 7),
        ("AtomicsMode", 1, 2),
        ("SmCountTarget", 8, -1),
    ):
        assert (call(f"Get{name}", handle, byref(value)), value.value) == (SUCCESS, 0)
        assert [call(f"Set{name}", *args) for args in ((handle, good), (handle, bad), (None, good))] == [
            SUCCESS,
            INVALID_VALUE,
            NOT_INITIALIZED,
        ]
        assert (call(f"Get{name}", handle, byref(value)), value.value) == (SUCCESS, good)
    succeed("SetStream_v2", handle, 2)
    assert (call("GetStream_v2", handle, byref(stream)), stream.value) == (SUCCESS, 2)
    assert call("SetWorkspace_v2", handle, Memory(np.zeros(512, np.int8)).address + 8, 256) == INVALID_VALUE
    assert (call("GetProperty", 0, byref(value)), value.value) == (SUCCESS, int(MAJOR))
    assert (call("GetVersion_v2", handle, byref(value)), value.value // 10000) == (SUCCESS, int(MAJOR))
    a = matrix("f32", 3, 3)
    assert gemm_ex(None, a, a, a) == NOT_INITIALIZED
    assert gemm_ex(handle, a, matrix("f16", 3, 3), a) == NOT_SUPPORTED
    assert gemm_ex(handle, a, a, matrix("f32", 3, 3), alpha=None) == INVALID_VALUE
    assert [call("Sdot_v2", handle, 3, a, 1, a, 1, a) for _ in range(3)] == [NOT_SUPPORTED] * 3
    succeed("Destroy_v2", handle)


def copies():
    create("Create_v2")
    host, device, back = np.arange(40, dtype=np.float32), Memory(np.zeros(40, np.float32)), np.zeros(40, np.float32)
    succeed("SetMatrix", 3, 4, 4, host.ctypes, 5, device, 7)
    assert (device.read()[:28].reshape(4, 7) == np.pad(host[:20].reshape(4, 5)[:, :3], ((0, 0), (0, 4)))).all()
    succeed("SetVectorAsync_64", 40, 4, host.ctypes, 1, device, 1, None)
    succeed("GetVector", 5, 4, device, 3, back.ctypes, 2)
    assert list(back[:10]) == [0, 0, 3, 0, 6, 0, 9, 0, 12, 0]
    assert call("GetVector", 5, 4, device, 0, back.ctypes, 2) == INVALID_VALUE


def unchecked_mistakes():
    """NVIDIA's library computes something for these, or fails to launch. Its manual has them as invalid."""
    a, y = (Matrices(np.arange(16.0).reshape(1, 4, 4) + start, "cf32") for start in (1, 2))
    handle, one, kind = create("Create_v2"), scalar(1, "cf32"), TYPES["cf32"]
    for trans, lda, incy in [(7, 4, 1), (0, 3, 1), (0, 4, 0)]:
        assert call("Cgemv_v2", handle, trans, 4, 4, one, a, lda, a, 1, one, y, incy) == INVALID_VALUE
    assert call("Cherk_v2", handle, 0, 1, 4, 4, one, a, 4, one, y, 4) == INVALID_VALUE
    assert call("Csyrk_v2", handle, 0, 2, 4, 4, one, a, 4, one, y, 4) == INVALID_VALUE
    assert call("Ctrmm_v2", handle, 0, 0, 0, 0, 4, 4, one, a, 4, a, 3, y, 4) == INVALID_VALUE
    operands = one, a, kind, 4, 0, a, kind, 4, 0, one, y, kind, 4, 16
    assert call("GemmStridedBatchedEx", handle, 0, 0, 4, 4, 4, *operands, -1, COMPUTE["cf32"], -1) == INVALID_VALUE
    y.check(y.values)


def precision():
    """1 + 2^-10 is an f16 and a TF32, and 1 + 2^-12 is neither."""
    handle = create("Create_v2")
    for kind, mode, given, expected in (
        ("f32", 0, 1 + 2**-12, 1 + 2**-12),
        ("f32", TF32_MATH, 1 + 2**-12, 1),
        ("f16", TF32_MATH, 1 + 2**-10, 1 + 2**-10),
    ):
        succeed("SetMathMode", handle, mode)
        a, b, c = Matrices(np.full((1, 16, 16), given), kind), Matrices(np.eye(16)[None], kind), matrix("f32", 16, 16)
        assert gemm_ex(handle, a, b, c) == SUCCESS
        c.check(expected)


def unread_matrices():
    """A factor of 0 hides NaN, also from the device, and a negative stride walks backwards."""
    handle, nan = create("Create_v2"), np.full((1, 4, 4), np.nan)
    succeed("SetPointerMode_v2", handle, 1)
    one, zero, a = scalar(1, "f32", True), scalar(0, "f32", True), matrix("f32", 4, 4)
    c = Matrices(nan, "f32")
    succeed("Sgeam", handle, 1, 0, 4, 4, one, a, 4, zero, c, 4, c, 4)
    c.check(operated(a.values, 1))
    a, b, c = (Matrices(whole_numbers(random, "f32", 3, 4, 4), "f32") for _ in range(3))
    succeed("SgemmStridedBatched", handle, 0, 0, 4, 4, 4, one, a.address + 128, 4, -16, b, 4, 0, zero, c, 4, 16, 3)
    c.check(a.values[::-1] @ b.values[0])


def graph():
    """A call with several kernels and scratch memory is captured, and its replay reads the scalars again."""
    handle, stream, captured, executable = create("Create_v2"), c_void_p(), c_void_p(), c_void_p()
    assert cuda.cuStreamCreate(byref(stream), 1) == 0
    succeed("SetStream_v2", handle, stream)
    succeed("SetPointerMode_v2", handle, 1)
    a, b, c = matrix("f16", 24, 40), matrix("f16", 40, 8), matrix("f16", 24, 8)
    alpha, beta = scalar(1, "f16", True), scalar(0, "f16", True)
    assert cuda.cuStreamBeginCapture_v2(stream, 0) == 0
    assert gemm_ex(handle, a, b, c, alpha, beta, COMPUTE["f16"]) == SUCCESS
    assert cuda.cuStreamEndCapture(stream, byref(captured)) == 0
    c.check(c.values)
    assert cuda.cuGraphInstantiateWithFlags(byref(executable), captured, c_size_t(0)) == 0
    for value in (2, -3):
        assert cuda.cuMemcpyHtoD_v2(alpha, scalar(value, "f16"), c_size_t(2)) == cuda.cuCtxSynchronize() == 0
        assert cuda.cuGraphLaunch(executable, stream) == 0
        c.check(value * a.values @ b.values)


def fp8():
    handle, m, n, k = create("LtCreate"), 32, 16, 48
    a, b, c, bias = matrix("e4m3", k, m), matrix("e5m2", k, n), matrix("bf16", m, n), matrix("bf16", m, 1)
    product = operated(a.values, 1) @ b.values
    scales = {f"{name}_scale": scalar(value, "f32", True) for name, value in (("a", 0.5), ("b", 4), ("d", 0.25))}
    for has_maximum in (False, True):
        d, maximum = matrix("e4m3", m, n), scalar(1e9, "f32", True)
        more = {"d_amax": maximum, "c_scale": scalar(3, "f32", True)} if has_maximum else {"fast_accum": 1}
        operation = operation_of(COMPUTE["f32"], "f32", transa=1, epilogue=6, bias=bias, **scales, **more)
        assert matmul(handle, operation, ONE, ONE, (a, b, c, d)) == SUCCESS
        x = np.maximum(2 * product + (3 if has_maximum else 1) * c.values + bias.values, 0)
        d.check(x / 4)
    assert maximum.read().view(np.float32) == x.max()

    aux, aux_maximum = matrix("e4m3", m, n), scalar(0, "f32", True)
    more = {
        "aux": aux,
        "aux_ld": m,
        "aux_type": TYPES["e4m3"],
        "aux_scale": scalar(8, "f32", True),
        "aux_amax": aux_maximum,
    }
    assert (
        matmul(handle, operation_of(COMPUTE["f32"], "f32", transa=1, epilogue=160, **more), ONE, ZERO, (a, b, c, d))
        == SUCCESS
    )
    aux.check(8 * product)
    assert aux_maximum.read().view(np.float32) == np.abs(product).max()

    rows, columns = matrix("f32", m, 1), matrix("f32", 1, n)
    operation = operation_of(
        COMPUTE["f32"], "f32", transa=1, a_scale=rows, b_scale=columns, a_scale_mode=3, b_scale_mode=3
    )
    assert matmul(handle, operation, ONE, ZERO, (a, b, c, c)) == SUCCESS
    c.check(rows.values * product * columns.values)
    assert (
        matmul(handle, operation_of(COMPUTE["f32"], "f32", transa=1, a_scale_mode=5), ONE, ZERO, (a, b, c, c))
        == NOT_SUPPORTED
    )


def vectors_of_factors():
    handle = create("LtCreate")
    a, b, c, d, alpha, beta = (matrix("f32", 9, columns) for columns in (9, 5, 5, 5, 1, 1))
    for mode, given, expected in ((2, beta, beta.values), (3, None, 0), (4, scalar(2, "f32"), 2)):
        assert (
            matmul(handle, operation_of(COMPUTE["f32"], "f32", pointer_mode=mode), alpha, given, (a, b, c, d))
            == SUCCESS
        )
        d.check(alpha.values * (a.values @ b.values) + expected * c.values)


def in_order(values, kind, order):
    """The tiled orders are described as arrays, whose axes are taken from the bits of the row and the column."""
    _, rows, columns = values.shape
    strips, numbers = -(-columns // 32), np.arange(-(-columns // 32) * 32 * rows)
    offsets = {
        1: lambda: np.arange(rows * columns),
        2: lambda: numbers.reshape(strips, rows, 32).transpose(1, 0, 2),
        3: lambda: numbers.reshape(strips, rows // 8, 2, 4, 2, 4, 4).transpose(1, 5, 2, 0, 3, 4, 6),
        4: lambda: numbers.reshape(strips, rows // 32, 4, 4, 2, 32).transpose(1, 3, 2, 4, 0, 5),
    }[order]()
    return Matrices(values, kind, columns if order == 1 else 32 * rows, offsets=offsets.reshape(rows, -1)[:, :columns])


def orders():
    handle, transform = create("LtCreate"), create("LtMatrixTransformDescCreate", TYPES["f32"])
    a, b = matrix("s8", 32, 40), matrix("s8", 64, 40)
    for b_order, other_order in ((1, 1), (3, 2), (4, 2)):
        tiled = [in_order(0 * x.values, "s8", order) for x, order in ((a, other_order), (b, b_order))]
        d = in_order(np.zeros((1, 32, 64)), "s32", other_order)
        layouts = [
            layout_of(x, order=order) for x, order in ((tiled[0], other_order), (tiled[1], b_order), (d, other_order))
        ]
        for plain, target, layout in zip((a, b), tiled, layouts, strict=False):
            succeed(
                "LtMatrixTransform",
                handle,
                transform,
                ONE,
                plain,
                layout_of(plain),
                ZERO,
                None,
                None,
                target,
                layout,
                None,
            )
            target.check(plain.values)
        operation = operation_of(COMPUTE["s32"], "s32", transb=1)
        assert (
            matmul(handle, operation, scalar(3, "s32"), scalar(0, "s32"), (*tiled, d, d), [*layouts, layouts[2]])
            == SUCCESS
        )
        d.check(3 * a.values @ operated(b.values, 1))


def planes_and_pointers():
    handle, zero = create("LtCreate"), scalar(0, "cf32")
    a, b, d = (Matrices(whole_numbers(random, "f16", 2, 8, 8), "f16") for _ in range(3))
    layouts = [layout_of(x, type=6, batch_count=1, plane=128) for x in (a, b, d, d)]
    assert (
        matmul(handle, operation_of(COMPUTE["f32"], "cf32", transb=2), scalar(1j, "cf32"), zero, (a, b, d, d), layouts)
        == SUCCESS
    )
    left, right = (x.values[0] + 1j * x.values[1] for x in (a, b))
    product = 1j * left @ operated(right, 2)
    d.check(np.stack([product.real, product.imag]))
    layouts, pointers = [layout_of(x, batch_mode=1) for x in (a, b, d, d)], [x.pointers() for x in (a, b, d, d)]
    assert matmul(handle, operation_of(COMPUTE["f32"], "f32"), ONE, ZERO, pointers, layouts) == SUCCESS
    d.check(a.values @ b.values)


def enter_context():
    context = c_void_p()
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(byref(context), 0) == cuda.cuCtxSetCurrent(context) == 0


def with_a_handle_that_is_never_read():
    """NVIDIA's cuBLASLt makes descriptors without a GPU, but no handle."""
    enter_context()
    a, b, d, bias = matrix("bf16", 64, 24), matrix("bf16", 64, 16), matrix("bf16", 24, 16, ld=32), matrix("bf16", 24, 1)
    operation = operation_of(COMPUTE["f32"], "f32", transa=1, epilogue=6, bias=bias)
    inputs, output = (a, layout_of(a), b, layout_of(b)), (d, layout_of(d))
    succeed("LtMatmul", 8, operation, ONE, *inputs, ONE, *output, *output, None, None, 0, None)
    d.check(np.maximum(operated(a.values, 1) @ b.values + d.values + bias.values, 0))


def beside_the_mock():
    """The mock computes nothing, so a result shows that Dirk took the call."""
    enter_context()
    handle = create("Create_v2")
    for kind, k in (("f16", 64), ("f16", 8), ("f64", 64)):
        a, b, c = matrix(kind, 16, k), matrix(kind, k, 16), matrix(kind, 16, 16)
        assert gemm_ex(handle, a, b, c, scalar(1, kind), scalar(0, kind), COMPUTE[kind]) == SUCCESS
        print(kind, k, "taken" if (c.result() == a.values @ b.values).all() else "passed")
    a.ld = 1
    print("bad", gemm_ex(handle, a, b, c))

    a, b, d, bias = matrix("bf16", 16, 64), matrix("bf16", 64, 16), matrix("bf16", 16, 16), matrix("bf16", 16, 1)
    light_handle, operation = create("LtCreate"), operation_of(COMPUTE["f32"], "f32", epilogue=4, bias=bias)
    for attempt in ("bias", "unknown"):
        d = matrix("bf16", 16, 16)
        assert matmul(light_handle, operation, ONE, ZERO, (a, b, d, d)) == SUCCESS
        print(
            attempt,
            "taken" if (d.result() == numerics.rounded(a.values @ b.values + bias.values, "bf16")).all() else "passed",
        )
        succeed("LtMatmulDescSetAttribute", operation, 60, byref(c_int(1)), 4)

    blas.cublasSasum.restype = c_float
    print(call("Sgbmv_v2", *range(1, 15)), blas.cublasSasum(3, np.float32([1, -2, 4]).ctypes, 1))
    x = np.float32([1, 2])
    blas.cublasSscal(2, c_float(1.5), x.ctypes, 1)
    print(*x)


def descriptors():
    """Prints how the functions that need no GPU answer."""
    for status in range(18):
        blas.cublasGetStatusName.restype = blas.cublasGetStatusString.restype = c_char_p
        print(blas.cublasGetStatusName(status), blas.cublasGetStatusString(status))
    kinds = {"MatrixLayout": (2, 5, 6, 7), "MatmulDesc": (68, 0), "MatrixTransformDesc": (0,), "MatmulPreference": ()}
    for kind, args in kinds.items():
        descriptor, size, buffer = create(f"Lt{kind}Create", *args), c_size_t(), ctypes.create_string_buffer(16)
        for number in range(40):
            size.value = 0
            if call(f"Lt{kind}GetAttribute", descriptor, number, None, 0, byref(size)) == SUCCESS:
                lengths = (size.value, size.value + 1, size.value - 1)
                got = [call(f"Lt{kind}GetAttribute", descriptor, number, buffer, n, None) for n in lengths]
                set_again = [call(f"Lt{kind}SetAttribute", descriptor, number, buffer, n) for n in lengths]
                print(kind, number, buffer.raw[: size.value].hex(), got, set_again)
        print(kind, call(f"Lt{kind}SetAttribute", descriptor, 9999, buffer, 4), call(f"Lt{kind}Destroy", descriptor))
        print(kind, call(f"Lt{kind}Create", None, *args), call(f"Lt{kind}Destroy", None))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        globals()[name]()

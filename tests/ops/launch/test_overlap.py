"""The C API refuses an output that overlaps another argument or itself, and accepts views that only interleave."""

import re
from ctypes import byref

import numpy as np
import pytest
from conv.library import ConvArgs, ConvAxis, ConvTensor
from level3 import ROUTINES, BlasArgs
from libdirk import (
    INVALID_ARGUMENT,
    LAYOUTS,
    MATHS,
    OK,
    POINTER_ARRAY,
    TYPES,
    UNSUPPORTED,
    GemmArgs,
    Handle,
    Matrix,
    Pair,
    SparseArgs,
)

F32 = TYPES["f32"]
A, B, C, D, ELSEWHERE = (number << 32 for number in range(1, 6))
IMPOSSIBLE = MATHS["gaussian"]  # is refused after the overlaps, so that nothing runs on these addresses


def matrix(address, kind="f32", layout="row", ld=0):
    return Matrix(address, TYPES[kind], LAYOUTS[layout], ld)


def changed(args, changes):
    for path, value in changes.items():
        *owners, field = path.split(".")
        owner = args
        for name in owners:
            owner = getattr(owner, name)
        setattr(owner, field, value)
    return args


def complaint(handle, function, args):
    """What the call says about overlaps, or None."""
    status = getattr(handle.library, function)(handle.pointer, byref(args), None)
    assert status in (INVALID_ARGUMENT, UNSUPPORTED)
    assert (status == INVALID_ARGUMENT) == bool(re.search("overlap|overwrite", handle.last_error())), (
        handle.last_error()
    )
    return handle.last_error() if status == INVALID_ARGUMENT else None


def assert_complains(found, words):
    assert found is None if words is None else re.search(words, found or ""), found


def gemm_args(**changes):
    """Each matrix is 8 x 8, and has 256 bytes."""
    matrices = {"a": matrix(A), "b": matrix(B), "c": matrix(C), "d": matrix(D)}
    return changed(GemmArgs(m=8, n=8, k=8, beta=1, math=IMPOSSIBLE, **matrices), changes)


def vector_at(name, address):
    return {f"epilogue.{name}.data": address, f"epilogue.{name}.type": F32}


TWO = {"batches": Pair(2, 1), "d_options.batch_strides": Pair(64, 0)}
ARRAYS = {"batches": Pair(2, 1)}
for operand in "abcd":
    ARRAYS |= {f"{operand}_options.flags": POINTER_ARRAY, f"{operand}_options.batch_strides": Pair(1, 0)}
TILE = {"m": 32, "n": 32, "d": matrix(D, "s8", "row_interleaved")}
NIBBLES = {"m": 2, "n": 2, "d": matrix(D, "s4")}

GEMMS = [
    ({}, None),
    *[({f"{name}.data": D + offset}, f"D overlaps {name.upper()}") for name in "abc" for offset in (-252, 4, 252)],
    *[({f"{name}.data": D + offset}, None) for name in "abc" for offset in (-256, 256)],
    ({"a.data": D}, "D overlaps A, which is still being read"),
    ({"a.data": D, "b.data": D, "alpha": 0}, None),
    ({"a.data": B, "c.data": B}, None),
    ({"c.data": D}, None),
    ({"c.data": D + 4, "beta": 0}, None),
    ({"c.data": D + 4, "beta": 0, "device_beta": ELSEWHERE}, "D overlaps C"),
    ({"c": matrix(D, layout="column")}, "D overlaps C; they must be the same elements in the same order"),
    ({"c": matrix(D, layout="column"), "m": 1}, None),
    ({"c": matrix(D, ld=9)}, "D overlaps C"),
    ({"c": matrix(D, "f16")}, "D overlaps C"),
    ({"c": matrix(D, "s32")}, None),
    ({"c": matrix(D, ld=8), "d.ld": 8, "epilogue.activation": 5}, "D overlaps C"),
    ({"epilogue.residual": matrix(D)}, None),
    ({"epilogue.residual": matrix(D + 32)}, "D overlaps the residual"),
    *[(vector_at(name, D - 28), name) for name in ("row_scale", "row_bias", "column_scale", "column_bias")],
    (vector_at("row_bias", D - 32), None),
    *[({f"epilogue.{name}": D + 252}, name) for name in ("a_scale", "b_scale", "d_scale")],
    *[({name: D}, name) for name in ("device_alpha", "device_beta")],
    ({"a_options.lds": D + 8}, "D overlaps an array of lds"),
    ({"a_metadata": D - 112}, "D overlaps a_metadata"),
    ({"a_metadata": D - 128}, None),
    ({"d_options.imaginary": D + 128}, "D overlaps D, which is also written"),
    ({"d_options.imaginary": ELSEWHERE, "a_options.imaginary": ELSEWHERE}, "D overlaps A"),
    ({"d_options.imaginary": ELSEWHERE, "c_options.imaginary": ELSEWHERE, "c.data": D}, None),
    ({"d_options.imaginary": ELSEWHERE, "c_options.imaginary": D}, "D overlaps C"),
    ({"workspace": D - 64, "workspace_bytes": 65}, "D overlaps the workspace"),
    ({"workspace": D - 64, "workspace_bytes": 64}, None),
    ({"workspace": B + 255, "workspace_bytes": 64}, "the workspace overlaps B"),
    ({"workspace": D + 32, "workspace_bytes": 32, "d.ld": 16}, None),
    ({**TWO, "c.data": D}, "D overlaps C"),
    ({**TWO, "c.data": D, "c_options.batch_strides": Pair(64, 0)}, None),
    ({**TWO, "a.data": D + 508}, "D overlaps A"),
    ({**TWO, "d_options.batch_strides": Pair(56, 0)}, "its elements overlap each other"),
    ({**TWO, "d_options.batch_strides": Pair(8, 0), "d.ld": 16}, None),
    ({"batches": Pair(2, 2), "d_options.batch_strides": Pair(64, 64)}, "its elements overlap each other"),
    ({**TILE, "c": matrix(D, "s8", "row_interleaved")}, None),
    ({**TILE, "c": matrix(D, "s8", "column_interleaved")}, "D overlaps C"),
    ({**TILE, "a.data": D + 1020}, "D overlaps A"),
    ({**TILE, "a.data": D + 1024}, None),
    ({**NIBBLES, "c": matrix(D, "s4")}, None),
    ({**NIBBLES, "c": matrix(D, "s4", "column")}, "D overlaps C"),
    ({**NIBBLES, "c": matrix(D + 2, "s4")}, None),
    # The host cannot read addresses or sizes that are on the device, so it refuses only what is certain.
    ({**ARRAYS, "a.data": D + 16, "c.data": D}, None),
    ({**ARRAYS, "a.data": D}, "D overlaps A"),
    ({**ARRAYS, "c.data": D + 8}, "D overlaps C"),
    ({**ARRAYS, "c": matrix(D, layout="column")}, "D overlaps C"),
    ({**TWO, "group_sizes": ELSEWHERE, "a.data": D + 4, "c.data": D}, None),
    ({**TWO, "group_sizes": ELSEWHERE, "a.data": D}, "D overlaps A"),
    ({**TWO, "group_sizes": D - 20}, "D overlaps group_sizes"),
    # Columns with unrelated strides, which first meet after 10,007 rows.
    ({"m": 10007, "n": 1, "k": 1, "d.ld": 10007, "a": matrix(D + 4 * 10005, ld=10009)}, "D overlaps A"),
    ({"m": 5000, "n": 1, "k": 1, "d.ld": 10007, "a": matrix(D + 4, ld=10009), "b.data": 4096}, None),
    # Every other row of a matrix, beside its other columns.
    ({"m": 1 << 26, "d.ld": 16, "a": matrix(D + 32, ld=32), "beta": 0}, None),
]


@pytest.mark.parametrize(("changes", "words"), GEMMS)
def test_gemm(handle, changes, words):
    assert_complains(complaint(handle, "dirk_gemm", gemm_args(**changes)), words)


def test_random_batches_agree_with_a_list_of_their_bytes(handle):
    random, verdicts = np.random.default_rng(0), []

    def place(args, name, rows, columns):
        size, by_rows = random.choice([2, 4]), random.integers(2)
        ld = (columns if by_rows else rows) + random.choice([0, 1, 5, 9, 21])
        strides, start = random.choice([4, 5, 12, 25, 48, 100, 240], 2), size * random.integers(60)
        setattr(args, name, matrix(D + int(start), f"f{8 * size}", "row" if by_rows else "column", ld))
        getattr(args, f"{name}_options").batch_strides = Pair(*strides)
        steps = np.array([*strides, *((ld, 1) if by_rows else (1, ld))]) * size
        return start + np.indices((*args.batches, rows, columns, size)).reshape(5, -1).T @ [*steps, 1]

    for _ in range(2000):
        m, n, k = random.integers(1, 5, 3)
        args = gemm_args(m=m, n=n, k=k, batches=Pair(*random.integers(1, 4, 2)))
        read, written = place(args, "a", m, k), place(args, "d", m, n)
        wanted = "each other" if len(set(written)) < len(written) else "D overlaps A" if {*read} & {*written} else None
        assert_complains(complaint(handle, "dirk_gemm", args), wanted)
        verdicts.append(wanted)
    assert all(verdicts.count(verdict) > 200 for verdict in ("each other", "D overlaps A", None))


@pytest.mark.parametrize(
    ("routine", "changes", "words"),
    [
        ("syrk", {"a.data": D + 252}, "D overlaps A"),
        ("syrk", {"b.data": D, "c.data": D}, None),
        ("syrk", {"c.data": D + 4}, "D overlaps C"),
        ("syrk", {"a": matrix(D + 32, ld=16), "d.ld": 16}, None),
        ("syr2k", {"b.data": D - 252}, "D overlaps B"),
        *[("symm", {"side": side, f"{x}.data": D + 4}, f"D overlaps {x.upper()}") for side in (0, 1) for x in "ab"],
        *[("trmm", {"side": side, "b.data": D}, None) for side in (0, 1)],
        *[("trmm", {"side": side, "a.data": D}, "D overlaps A") for side in (0, 1)],
        ("trmm", {"b.data": D + 32}, "D overlaps B"),
        ("trmm", {"b.data": D, "batches": 2, "d_stride": 64}, "D overlaps B"),
        ("symm", {"batches": 2, "d_stride": 63}, "each other"),
        ("symm", {"workspace": A, "workspace_bytes": 1}, "the workspace overlaps A"),
    ],
)
def test_blas(handle, routine, changes, words):
    matrices = {"a": matrix(A), "b": matrix(B), "c": matrix(C), "d": matrix(D)}
    args = BlasArgs(routine=ROUTINES[routine], m=8, n=8, k=8, beta=1, math=IMPOSSIBLE, **matrices)
    assert_complains(complaint(handle, "dirk_blas", changed(args, changes)), words)


CHANNELS_FIRST = {"source.channel_stride": 4, "source.strides": (1, 0, 0), "source.outer_stride": 16}
WIDE_PIXELS = {"x.strides": (8, 0, 0), "y.strides": (8, 0, 0)}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"x.data": D + 124}, "y overlaps x"),
        ({"x.data": D + 128}, None),
        ({"x.data": D, "alpha": 0}, None),
        ({"w.data": D - 60}, "y overlaps w"),
        ({"kind": 1, "y.data": A}, "x overlaps y"),
        ({"kind": 2, "x.data": B + 60}, "w overlaps x"),
        ({"kind": 2, "x.data": D}, None),
        ({"source.data": D}, None),
        ({"source.data": D + 16}, "y overlaps the source"),
        ({"source.data": D, **CHANNELS_FIRST}, "y overlaps the source"),
        ({"epilogue.residual": matrix(D)}, None),
        ({"epilogue.residual": matrix(D, layout="column")}, "y overlaps the residual"),
        ({"kind": 2, "epilogue.residual": matrix(B)}, None),
        (vector_at("column_bias", D - 12), "y overlaps column_bias"),
        ({**WIDE_PIXELS, "x.data": D + 16}, None),
        ({**WIDE_PIXELS, "x.data": D + 12}, "y overlaps x"),
        ({"workspace": A + 127, "workspace_bytes": 8}, "the workspace overlaps x"),
    ],
)
def test_conv(handle, changes, words):
    """x and y have 2 images of 4 pixels of 4 channels, or 128 bytes."""
    tensors = {name: ConvTensor(address, F32) for name, address in {"x": A, "w": B, "source": C, "y": D}.items()}
    args = ConvArgs(rank=1, axes=(ConvAxis(4, 1),), n=2, c=4, k=4, beta=1, math=IMPOSSIBLE, **tensors)
    assert_complains(complaint(handle, "dirk_conv", changed(args, changes)), words)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"values.data": A + 2046}, "values overlaps dense"),
        ({"metadata": A - 112}, "metadata overlaps dense"),
        ({"metadata": B + 1008}, "values overlaps metadata"),
        ({"dropped": C + 120}, "metadata overlaps dropped"),
        ({"dropped": A}, "dropped overlaps dense"),
        ({"batches": 2, "values_stride": 511, "metadata_stride": 128}, "values .* each other"),
    ],
)
def test_compress(handle, changes, words):
    args = SparseArgs(m=16, k=64, dense=matrix(A, "f16"), values=matrix(B, "f16"), metadata=C)
    assert_complains(complaint(handle, "dirk_sparse_compress", changed(args, changes)), words)


def test_a_trailing_update_works_in_place(handle):
    whole = np.random.default_rng(0).integers(-4, 5, (24, 24)).astype(np.float32)
    address = handle.malloc(whole.nbytes)
    handle.upload(address, whole)
    a, b, d = (matrix(address + 4 * (24 * row + column), ld=24) for row, column in ((5, 0), (0, 5), (5, 5)))
    handle.gemm(GemmArgs(m=19, n=19, k=5, alpha=-1, beta=1, a=a, b=b, c=d, d=d))
    whole[5:, 5:] -= whole[5:, :5] @ whole[:5, 5:]
    assert np.array_equal(handle.download(address, whole.size, np.float32), whole.ravel())
    handle.free(address)


@pytest.mark.parametrize("kind", range(3), ids=["forward", "data gradient", "weight gradient"])
def test_a_convolutions_residual_may_be_its_output(kind):
    random, shapes = np.random.default_rng(kind), {"x": (2, 130, 8), "w": (16, 3, 8), "y": (2, 64, 16)}
    values = {name: random.integers(-1, 2, shape).astype(np.float16) for name, shape in shapes.items()}
    x, w, y = (array.astype(float) for array in values.values())
    wanted = {"x": x.copy(), "w": w.copy(), "y": y.copy()}
    for tap in range(3):
        pixels = slice(tap, tap + 128, 2)
        wanted["y"] += x[:, pixels] @ w[:, tap].T
        wanted["x"][:, pixels] += y @ w[:, tap]
        wanted["w"][:, tap] += np.einsum("npk,npc->kc", y, x[:, pixels])
    with Handle(workspace_bytes=0) as handle:
        args = ConvArgs(kind=kind, rank=1, axes=(ConvAxis(130, 3, stride=2),), n=2, c=8, k=16)
        for name, array in values.items():
            setattr(args, name, ConvTensor(handle.malloc(array.nbytes), TYPES["f16"]))
            handle.upload(getattr(args, name).data, array)
        written = "yxw"[kind]
        address = getattr(args, written).data
        args.epilogue.residual = matrix(address, "f16")
        handle.check(handle.library.dirk_conv(handle.pointer, args, None))
        assert np.array_equal(handle.download(address, wanted[written].size, np.float16), wanted[written].ravel())


def test_sizing_and_preparing_take_addresses_that_stand_for_nothing(handle):
    args = GemmArgs(m=8, n=8, k=8, **dict.fromkeys("abd", matrix(256)))
    handle.workspace_size(args)
    assert handle.prepare(args) == 1


@pytest.mark.parametrize(
    ("function", "changes"),
    [
        ("dirk_gemm", {"d_options.batch_strides": Pair(64, 0)}),
        ("dirk_gemm", {"batches": Pair(1, 0), "d_options.batch_strides": Pair(0, 64)}),
        ("dirk_gemm", {"batches": Pair(0, 2), "d_options.batch_strides": Pair(64, 64), "a.data": None}),
        ("dirk_gemm", {"d_options.batch_strides": Pair(1, 0), "d_options.flags": POINTER_ARRAY}),
        ("dirk_blas", {"routine": ROUTINES["syrk"], "d_stride": 64}),
        ("dirk_blas", {"routine": ROUTINES["trmm"], "d_stride": 64}),
        ("dirk_sparse_compress", {"values_stride": 32}),
        ("dirk_sparse_compress", {"metadata_stride": 128}),
    ],
)
def test_a_count_of_0_with_a_stride_for_the_output_is_an_empty_batch(handle, function, changes):
    before = np.arange(256, dtype=np.float32)
    address = handle.malloc(before.nbytes)
    handle.upload(address, before)
    a, d = matrix(address), matrix(address + 256)
    if function == "dirk_sparse_compress":
        args = SparseArgs(m=8, k=8, dense=a, values=d, metadata=address + 512)
    else:
        args = (GemmArgs if function == "dirk_gemm" else BlasArgs)(m=8, n=8, k=8, a=a, b=a, d=d)
    assert getattr(handle.library, function)(handle.pointer, byref(changed(args, changes)), None) == OK
    assert np.array_equal(handle.download(address, before.size, np.float32), before)
    handle.free(address)

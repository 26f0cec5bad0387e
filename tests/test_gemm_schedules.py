"""The ways in which a GEMM is shared out: every tiling of the kernel, and what dirk_gemm does with a workspace."""

import numpy as np
import pytest
from conftest import DEVICE
from hypothesis import given, settings
from hypothesis import strategies as st
from libdirk import Handle
from numerics import assert_product
from test_gemm import COLUMN, ROW, Storage, multiply, problems

GUARD_BYTES = 512


@pytest.fixture(scope="module")
def handle():
    with Handle() as opened:
        yield opened


def multiply_with_workspace(handle, share=1.0, shift=0, **problem):
    """Offers this share of what the call asks for, full of NaN and between guard bands. Returns D and its size."""
    given = {}

    def offer(args):
        size = args.workspace_bytes = int(handle.workspace_size(args) * share)
        given["image"] = np.full(size + shift + 2 * GUARD_BYTES, 0xFF, np.uint8)
        given["memory"] = handle.malloc(given["image"].size)
        handle.upload(given["memory"], given["image"])
        args.workspace = given["memory"] + GUARD_BYTES + shift

    result = multiply(handle, **problem, change=offer)
    after = handle.download(given["memory"], given["image"].size, np.uint8)
    handle.free(given["memory"])
    assert np.all(after[: GUARD_BYTES + shift] == 0xFF) and np.all(after[-GUARD_BYTES:] == 0xFF)
    return result, np.count_nonzero(after != 0xFF)


TILINGS = [
    # tile, cluster, D's layout and type. An odd number of pieces in a tile reuses a store buffer soonest.
    ((128, 256), (2, 1), "column", "Float16"),
    ((128, 224), (1, 2), "row", "Float16"),
    ((128, 192), (2, 1), "column", "Float32"),
    ((128, 160), (1, 1), "row", "Float32"),
    ((128, 128), (2, 2), "row", "Float16"),
    ((128, 96), (1, 2), "column", "Float16"),
    ((64, 256), (1, 2), "row", "Float16"),
    ((64, 64), (2, 1), "row", "Float16"),
    ((64, 48), (2, 1), "column", "Float16"),
    ((64, 32), (1, 2), "row", "Float32"),
    ((64, 16), (1, 1), "column", "Float32"),
]


@pytest.mark.parametrize(("tile", "cluster", "layout", "output"), TILINGS, ids=str)
def test_tilings(dirk, tmp_path, tile, cluster, layout, output):
    random = np.random.default_rng(tile)
    a, b = (random.standard_normal((rows, 1096)).astype(np.float16) for rows in (392, 552))
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "b.npy", b)
    script = f"""
import dirk
from dirk.cute import runtime
from dirk.kernels.gemm import Epilogue, Gemm
d = runtime.zeros((392, 552), dirk.{output}, {(1, 0) if layout == "row" else (0, 1)})
Gemm({tile}, {cluster})(runtime.load("a.npy"), runtime.load("b.npy"), d, Epilogue(0.5), resident_clusters=3)
runtime.save("d.npy", d)
"""
    assert dirk("run", "-", input=script, cwd=tmp_path).stderr == ""
    assert_product(np.load(tmp_path / "d.npy"), "f" + output[-2:], a, b.T, alpha=0.5)


@pytest.mark.parametrize(
    ("shape", "part"),
    [
        ((40, 56, 8000), "_splitk"),
        ((70, 90, 333), "_repack"),
        ((3, 9000, 256), "_tnn_"),
        ((70, 91, 256), "_epi_direct"),
    ],
)
def test_these_shapes_reach_each_schedule(dirk, shape, part):
    sizes = [f"--{name}={size}" for name, size in zip("mnk", shape)]
    assert part in dirk("profile", *sizes, "--A=bf16:row", "--B=bf16:column").stdout


@pytest.mark.parametrize("shape", [(40, 56, 8000), (3, 701, 6001), (301, 5, 7000)], ids=str)
@pytest.mark.parametrize(
    ("c", "d"), [(ROW, ROW), (Storage("f32", "column"), Storage("f16", "row", 3, 1)), (None, COLUMN)]
)
def test_split_k_gives_the_same_bits_every_time(handle, shape, c, d):
    problem = {"shape": shape, "c": c, "d": d, "alpha": 0.75, "beta": -1.5}
    (first, used), (second, _) = (multiply_with_workspace(handle, **problem) for _ in range(2))
    assert used > 0
    assert np.array_equal(first, second)


@pytest.mark.parametrize("layout", ["row", "column"])
@pytest.mark.parametrize("name", "ab")
def test_an_unaligned_factor_is_repacked(handle, name, layout):
    _, used = multiply_with_workspace(
        handle, shape=(139, 267, 283), **{name: Storage(layout=layout, padding=1, shift=1)}
    )
    assert used > 139 * 283


@pytest.mark.parametrize(("share", "shift"), [(1, 1), (1, 255), (0.999, 0), (0.5, 16), (0.01, 0), (0, 0)])
def test_any_workspace_will_do(handle, share, shift):
    odd = Storage(padding=1)
    multiply_with_workspace(handle, share, shift, shape=(33, 70, 5001), a=odd, b=odd, beta=1)


@settings(max_examples=40 if DEVICE == "sim" else 20)
@given(problem=problems(), longer=st.tuples(*[st.sampled_from([1, 1, 3, 11])] * 2), share=st.sampled_from([1, 1, 0.6]))
def test_drawn_problems(handle, problem, longer, share):
    m, n, k = problem["shape"]
    multiply_with_workspace(handle, share, **{**problem, "shape": (m, n * longer[0], k * longer[1])})

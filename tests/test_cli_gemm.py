"""dirk gemm: .npy files in, a .npy file out."""

import io
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numerics import assert_product, rounded, to_bits

random = np.random.default_rng(1)
A, B, C = (random.standard_normal(shape) for shape in [(37, 24), (24, 56), (37, 56)])
A16, B16 = A.astype(np.float16), B.astype(np.float16)


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def with_header(header, data=b""):
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + data


@pytest.fixture
def gemm(dirk, tmp_path):
    """Multiplies arrays or files' bytes. Returns D and standard error; on failure, checks that nothing was left."""

    def run(*inputs, flags=(), status=0):
        names = [f"{name}.npy" for name in "ABC"[: len(inputs)]]
        for name, content in zip(names, inputs):
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else npy(content))
        before = sorted(os.listdir(tmp_path))
        result = dirk("gemm", *names, "-o", "D.npy", *flags, cwd=tmp_path, status=status)
        assert result.stdout == ""
        if status:
            assert sorted(os.listdir(tmp_path)) == before
        return None if status else np.load(tmp_path / "D.npy"), result.stderr

    return run


def test_f16(gemm):
    d, errors = gemm(A16, B16)
    assert (d.dtype, d.flags.c_contiguous, errors) == (np.float16, True, "")
    assert_product(d, "f16", A16, B16)


@pytest.mark.parametrize(
    ("orders", "dtype", "version"),
    [("FC", "<f2", (1, 0)), ("CF", ">f2", (2, 0)), ("FF", ">f4", (3, 0)), ("CC", ">f8", (1, 0)), ("CF", "<f8", (3, 0))],
)
def test_orders_byte_orders_and_versions(gemm, orders, dtype, version):
    files = [npy(matrix.astype(dtype, order=order), version) for matrix, order in zip((A16, B16), orders)]
    assert_product(gemm(*files, flags=["--A=f16", "--B", "f16"])[0], "f16", A16, B16)


@pytest.mark.parametrize("kind", ["f16", "bf16"])
def test_narrowing_rounds_once_to_nearest_even(gemm, kind):
    unit = 2.0 ** {"f16": -10, "bf16": -7}[kind]
    values = np.array([[1 + unit / 2, 1 + unit * 1.5, 1 + unit / 2 + 2.0**-40, -1 - unit / 2 + 2.0**-40]])
    d, _ = gemm(values, np.eye(4), flags=[f"--A={kind}", f"--B={kind}"])
    assert d.tolist() == [[1, 1 + 2 * unit, 1 + unit, -1]]


def test_bf16_comes_as_raw_items_and_goes_as_f32(gemm):
    a, b = rounded(A, "bf16"), rounded(B, "bf16")
    d, _ = gemm(to_bits(a, "bf16").view("V2"), b, flags=["--A=bf16", "--B=bf16"])
    assert d.dtype == np.float32
    assert np.array_equal(d, rounded(d, "bf16"))
    assert_product(d, "bf16", a, b)


def test_integers_and_booleans_convert_when_asked(gemm):
    a, b = np.arange(-6, 6, dtype=">i4").reshape(3, 4), B[:4] > 0
    assert np.array_equal(gemm(a, b, flags=["--A=f16", "--B=f16"])[0], a @ b)


@pytest.mark.parametrize(("flags", "alpha", "beta"), [([], 1, 1), (["--alpha", "-0.5", "--beta=2"], -0.5, 2)])
def test_c_and_scalars(gemm, flags, alpha, beta):
    c = C.astype(np.float32, order="F")
    d, _ = gemm(A16, B16, c, flags=["--D=f32", *flags])
    assert d.dtype == np.float32
    assert_product(d, "f32", A16, B16, c, alpha, beta)


@pytest.mark.parametrize(("m", "n", "k"), [(0, 3, 4), (3, 0, 4), (3, 4, 0), (0, 0, 0)])
def test_empty_matrices(gemm, m, n, k):
    d, _ = gemm(np.ones((m, k), np.float16), np.ones((k, n), np.float16))
    assert d.shape == (m, n)
    assert not d.any()


def test_headers_from_other_writers(gemm):
    header = '{"shape":(37L, 24L,),\n u"fortran_order" : False,"descr":"=f2"}'
    assert_product(gemm(with_header(header, A16.tobytes()), B16)[0], "f16", A16, B16)


def test_warnings(gemm):
    big, one = np.array([[1e5, np.inf, 3]]), np.ones((3, 1), np.float16)
    assert "1 of the 3 values in 'A.npy' overflowed f16" in gemm(big, one, flags=["--A=f16"])[1]
    assert "1 of the 1 values in D overflowed f16" in gemm(one.T * np.float16(300), one * np.float16(300))[1]
    assert f"'A.npy' has {len(npy(B16))} bytes after its first array" in gemm(npy(A16) + npy(B16), B16)[1]


def npz():
    stream = io.BytesIO()
    np.savez(stream, A16)
    return stream.getvalue()


def shaped(shape):
    return with_header(f"{{'descr': '<f2', 'fortran_order': False, 'shape': {shape}}}")


BAD_INPUTS = {
    "needs 1776 bytes of data, and it has 1775": (npy(A16)[:-1], B16),
    "header needs 128 bytes, and it has 60": (npy(A16)[:60], B16),
    "header needs 10 bytes, and it has 3": (npy(A16)[:3], B16),
    "'B.npy': it is empty": (A16, b""),
    "not a .npy file": (b"1,2\n3,4\n", B16),
    "zip archive": (npz(), B16),
    "version 4.0": (b"\x93NUMPY\x04" + npy(A16)[7:], B16),
    "no 'shape'": (with_header("{'descr': '<f2', 'fortran_order': False}"), B16),
    "expected a size": (shaped((-1, 24)), B16),
    "needs at least 9223372036854775808 bytes": (shaped((2**62, 2**62)), B16),
    "out of memory for D, which is 4611686018427387904 x 4": (shaped((2**62, 0)), shaped((0, 4))),
    "Python objects": (A.astype(object), B16),
    "records": (np.zeros((2, 2), "f2,f2"), B16),
    "holds complex128": (A.astype(complex), B16),
    "has 1 dimension,": (A16[0], B16),
    "has 3 dimensions": (A16[None], B16),
    "holds float32, and Dirk multiplies f16 or bf16; to round it, add --A=f16 --B=f16": (A.astype("f4"), B16),
    "add --B=bf16": (A16, B16.view("V2")),
    "add --C=f32": (A16, B16, C),
    "A is 37 x 24 and B is 56 x 24": (A16, B16.T),
    "C is 37 x 24, but the product of A and B is 37 x 56": (A16, B16, A16),
}


@pytest.mark.parametrize("message", BAD_INPUTS)
def test_bad_input(gemm, message):
    assert message in gemm(*BAD_INPUTS[message], status=1)[1]


@pytest.mark.parametrize(
    ("a", "flags", "status", "message"),
    [
        (A16, ["--A=bf16"], 1, "A is bf16 and B is f16"),
        (A16.view(np.uint16), ["--A=bf16"], 1, "numbers or the bits of bfloat16s"),
        (A16, ["--A=half"], 2, "--A must be f16 or bf16, not 'half'"),
        (A16, ["--beta=1"], 2, "--beta needs a third file"),
        (A16, ["--alpha=1,5"], 2, "--alpha must be a finite number, not '1,5'"),
    ],
)
def test_bad_flags(gemm, a, flags, status, message):
    assert message in gemm(a, B16, flags=flags, status=status)[1]


def test_an_older_output_survives_failure_and_keeps_its_mode_and_links(gemm, tmp_path):
    old = tmp_path / "old.npy"
    old.write_bytes(b"precious")
    old.chmod(0o640)
    (tmp_path / "D.npy").symlink_to("old.npy")
    gemm(A16, A16, status=1)
    assert old.read_bytes() == b"precious"
    gemm(A16, B16)
    assert (tmp_path / "D.npy").is_symlink()
    assert stat.S_IMODE(old.stat().st_mode) == 0o640
    assert_product(np.load(old), "f16", A16, B16)


@pytest.mark.parametrize("output", ["-", "/dev/stdout"])
def test_standard_input_and_output(dirk, tmp_path, output):
    np.save(tmp_path / "B.npy", B16)
    result = dirk("gemm", "-", tmp_path / "B.npy", "-o", output, input=npy(A16), text=False)
    assert_product(np.load(io.BytesIO(result.stdout)), "f16", A16, B16)


def test_output_to_a_named_pipe(dirk, tmp_path):
    np.save(tmp_path / "A.npy", A16[:24])
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(dirk, "gemm", "A.npy", "A.npy", "-o", "pipe", cwd=tmp_path)
        reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
        running.result()
    with open(reader, "rb") as stream:
        assert_product(np.load(io.BytesIO(stream.read())), "f16", A16[:24], A16[:24])


def test_files_that_cannot_be_opened(dirk, tmp_path):
    np.save(tmp_path / "A.npy", A16[:24])
    for words, message in [
        (["A.npy", "no.npy", "-oD.npy"], "cannot read 'no.npy': No such file"),
        ([".", "A.npy", "-oD.npy"], "cannot read '.': Is a directory"),
        (["A.npy", "A.npy", "-ono/D.npy"], "cannot write 'no/D.npy': No such file"),
        (["A.npy", "A.npy", "-o."], "cannot write '.': Is a directory"),
    ]:
        assert message in dirk("gemm", *words, cwd=tmp_path, status=1).stderr
    assert os.listdir(tmp_path) == ["A.npy"]

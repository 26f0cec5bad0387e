"""trsm, whose residual is held against that of plain substitution in the same type."""

import dataclasses
import itertools
from ctypes import byref

import level3
import numpy as np
import pytest
from gemm.memory import Memory
from level3 import Case, flipped
from libdirk import POINTER_ARRAY, Handle


def solved(handle, case, held, by_pointers=False):
    memory = Memory(handle)
    stored = {name: level3.Stored(memory, case, name, values) for name, values in held.items()}
    d = stored["d"] = stored[case.d_is or "d"]
    args = level3.arguments(case, stored)
    if by_pointers:  # in reverse, and after a spare pointer, so that no array is aligned to 16 bytes
        args.a_flags |= POINTER_ARRAY
        for x, names in itertools.groupby(sorted("abd", key=lambda name: id(stored[name])), stored.get):
            starts = x.address + x.stride * x.image.itemsize * np.arange(case.batches + 1, dtype=np.uint64)[::-1]
            array = memory.hold(starts, np.uint64) + 8
            for name in names:
                getattr(args, name).data = array
                setattr(args, f"{name}_stride", 1)
    handle.check(handle.library.dirk_blas(handle.pointer, byref(args), None))
    handle.synchronize()
    image = d.download()
    assert all(x.download().tobytes() == x.image.tobytes() for x in stored.values() if x is not d)
    memory.release()
    assert np.isnan(image[..., d.length :]).all(), "it wrote between D's lines"
    return d.view(image)


def substitute(triangle, sides, is_upper):
    """As reference BLAS does it, a column of the triangle at a time."""
    x, order = sides.copy(), triangle.shape[-1]
    for j in reversed(range(order)) if is_upper else range(order):
        x[:, j] /= triangle[:, j, j, None]
        rest = slice(0, j) if is_upper else slice(j + 1, order)
        x[:, rest] -= triangle[:, rest, j, None] * x[:, None, j]
    return x


def check(handle, case, off_diagonal=None, by_pointers=False):
    """Entries as large as the diagonal make the condition number grow exponentially with the order."""
    meant, held = level3.draw(case)
    dtype, order = level3.DTYPES[case.kind], case.shapes["a"][0]
    scale = np.where(np.eye(order), 1, off_diagonal or 2.0 ** -np.ceil(np.log2(order + 1)))
    shift = np.eye(order) * (0 if case.unit else np.sign(held["a"].real))
    held["a"] = (held["a"] * scale + np.nan_to_num(shift)).astype(dtype)
    a = np.where(np.isnan(held["a"]), meant["a"], held["a"].conj() if case.conjugates else held["a"])
    x, b = solved(handle, case, held, by_pointers), case.alpha * meant["b"]
    a, x, b = (flipped(each) if case.right else each for each in (a, x, b))
    a, b = np.broadcast_to(a, (len(x), order, order)), np.broadcast_to(b, x.shape)
    reference = substitute(a.astype(dtype), b.astype(dtype), case.upper != case.right)

    def residual(x):
        wide = np.result_type(dtype, np.longdouble)
        return np.linalg.norm((a.astype(wide) @ x.astype(wide) - b) / (abs(a) @ abs(x)))

    assert residual(x) <= 4 * residual(reference) + np.finfo(dtype).eps, case
    return np.linalg.cond(a[0])


@pytest.mark.parametrize(("right", "upper", "unit"), list(itertools.product([False, True], repeat=3)))
def test_each_side_fill_and_diagonal(handle, right, upper, unit):
    shape = (9, 77) if right else (77, 9)
    check(handle, Case("trsm", "f64", shape, "cccc", upper, right, unit, alpha=-1.5, padding=3))


@pytest.mark.parametrize(
    "case",
    [
        Case("trsm", "f32", (200, 40), "rrrr", d_is="b"),
        Case("trsm", "f32", (33, 70), "rcrr", upper=True, padding=1, alpha=2),
        Case("trsm", "cf32", (75, 5), "rccc", conjugates="a", upper=True, alpha=1 - 2j, d_is="b"),
        Case("trsm", "cf64", (6, 41), "crcc", right=True, conjugates="a", alpha=0.5j),
        Case("trsm", "cf64", (7, 19), batches=21, unit=True),
        Case("trsm", "f32", (3, 16), right=True, upper=True, batches=7, broadcasts="a"),
        Case("trsm", "f64", (70, 3), batches=3, broadcasts="b"),
        Case("trsm", "cf64", (29, 4), "cccc", batches=5, upper=True),
        Case("trsm", "f64", (1, 1)),
    ],
    ids=lambda case: f"{case.kind} {case.shape} x{case.batches}",
)
def test_types_layouts_and_batches(handle, case):
    check(handle, case)


def test_arrays_of_pointers(handle):
    check(handle, Case("trsm", "cf64", (7, 19), batches=21, upper=True, conjugates="a"), by_pointers=True)
    check(handle, Case("trsm", "f32", (5, 64), right=True, batches=3, d_is="b", alpha=2), by_pointers=True)
    nothing = Case("trsm", "f64", (5, 6), batches=2, alpha=0)
    assert not solved(handle, nothing, level3.draw(nothing)[1], by_pointers=True).any()
    with pytest.raises(Exception, match="up to 32 rows, and this has 33"):
        check(handle, Case("trsm", "cf32", (33, 1), batches=2), by_pointers=True)


@pytest.mark.parametrize("kind", ["f32", "f64", "cf32"])
def test_an_ill_conditioned_triangle(handle, kind):
    assert check(handle, Case("trsm", kind, (130, 8), "rrrr"), off_diagonal=1) > 1e8


@pytest.mark.sim_only
def test_an_old_card():
    with Handle(device="sim:t4") as old:
        check(old, Case("trsm", "f64", (70, 35), upper=True))


def test_an_alpha_of_zero_reads_nothing(handle):
    case = Case("trsm", "f32", (5, 6), alpha=0)
    assert not solved(handle, case, level3.draw(case)[1]).any()


def test_a_complex_pivot_whose_square_is_out_of_range(handle):
    case = Case("trsm", "cf32", (1, 1), batches=2)
    a = np.array([3e30 + 4e30j, 3e-30 - 4e-30j], "c8").reshape(2, 1, 1)
    held = {**level3.draw(case)[1], "a": a, "b": a * np.complex64(2 + 1j)}
    np.testing.assert_allclose(solved(handle, case, held), 2 + 1j, rtol=1e-6)


def test_an_infinite_complex_pivot_gives_zero(handle):
    case = Case("trsm", "cf32", (1, 1), batches=2)
    a = np.array([complex(np.inf, 2), complex(0, -np.inf)], "c8").reshape(2, 1, 1)
    held = {**level3.draw(case)[1], "a": a, "b": np.full_like(a, 2 + 1j)}
    np.testing.assert_array_equal(solved(handle, case, held), 0)


@pytest.mark.parametrize(
    ("change", "message"), [({"beta": 1}, "its beta must be 0"), ({"conjugates": "b"}, "cannot conjugate B")]
)
def test_refusals(handle, change, message):
    case = dataclasses.replace(Case("trsm", "cf32", (2, 2)), **change)
    with pytest.raises(Exception, match=message):
        solved(handle, case, level3.draw(case)[1])


@pytest.mark.parametrize(
    "flags",
    [
        "--m=70 --n=12 --A=f32",
        "--m=5 --n=40 --A=cf64:row --side_mode=right --fill_mode=upper --diag_type=unit --batch_count=2 --alpha=3",
    ],
)
def test_the_profiler_verifies_it(dirk, flags):
    assert "passed" in dirk("profile", "--operation=trsm", *flags.split()).stdout.lower()

"""Vectors, layouts' helpers, structs, printing, and what a script can do with tensors and compiled functions."""

import re

import numpy as np
import pytest
from environment import ROOT
from numerics import npy

RANDOM = np.random.default_rng
STAGES = pytest.mark.parametrize("stage", ["launch()", "on_host"])

# On a and b, which are floats, and i and j; then NumPy's spelling, where it differs.
VECTORS = [
    *[(f"a {op} b", None) for op in ("+", "-", "*", "/", "//", "%", "==", "!=", "<", "<=", ">", ">=")],
    *[(f"i {op} j", None) for op in ("//", "%", "<<", ">>", "&", "|", "^")],
    *[(text, None) for text in ("-a", "abs(a)", "~i", "a ** 3", "2 - a", "7 // j", "3 < i", "a * i", "i * 0.5")],
    ("dirk.max(+a, b, 1) + dirk.min((3, 2))", "np.maximum(a, b).clip(1) + 2"),
    ("max(a, b) + min(2, i, j) + max([b, 1])", "np.maximum(a, b) + np.minimum(i, j).clip(None, 2) + b.clip(1)"),
    ("Float32(2) / b", "2 / b"),
    ("a + b[None, 2]", "a + b[:, 2:3]"),
    ("a[None, 0] * b[1, None].reshape((1, 4))", "a[:, :1] * b[1]"),
    ("a[None, 1].broadcast_to((3, 4))", "a[:, 1:2]"),
    ("a.reshape(12)[7] + a[2, 3] + cute.zeros_like(a)", "a[1, 2] + a[2, 3]"),
    ("cute.where(a > b, a, 2.0)", "np.where(a > b, a, 2)"),
    ("cute.where((i > 0) & (a > 0), cute.ones_like(i), cute.full_like(i, -4))", "np.where((i > 0) & (a > 0), 1, -4)"),
    ("a.to(Int32) + a.bitcast(Int32) // 2**23", "a.astype(int) + a.view('i4') // 2**23"),
    ("b + a.reduce(cute.ReductionOp.ADD, 1.0, 0)", "b + a.sum() + 1"),
    ("b + a.reduce(cute.ReductionOp.MAX, -Float32.inf, (None, 1))", "b + a.max(1, keepdims=True)"),
    ("b + i.reduce(cute.ReductionOp.MIN, 0, (1, None)).reshape((1, 4))", "b + i.min(0, initial=0)"),
    ("b + j.reshape((3, (2, 2))).reduce(cute.ReductionOp.MUL, 1, (None, (1, 1)))", "b + j.prod(1, keepdims=True)"),
    ("b * cute.any_(i > 8) + cute.all_(j > 0) - 2 * cute.all_(i > 0)", "b * (i > 8).any() + 1 - 2 * (i > 0).all()"),
    ("b + sum(a) - max(j)", "b + a.sum() - j.max()"),
]


@STAGES
def test_vectors(run, stage):
    a, i = RANDOM(1).integers(-20, 20, (2, 3, 4))
    b, j = RANDOM(2).integers(1, 6, (2, 3, 4))
    arrays = {
        "a": a.astype("f4") / 2,
        "b": b.astype("f4") * np.array([1, -1, 1, 1], "f4"),
        "i": i.astype("i4"),
        "j": j.astype("i4"),
    }
    lines = [f"    out[{row}, None, None] = ({text}).to(Float32)" for row, (text, _) in enumerate(VECTORS)]
    source = "\n".join(
        [f"@{stage}\ndef apply(a, b, i, j, out):\n    a, b, i, j = [x.load() for x in (a, b, i, j)]", *lines]
    )
    out = run(source, out=np.zeros((len(VECTORS), 3, 4), "f4"), **arrays).out
    for got, (text, reference) in zip(out, VECTORS):
        assert np.all(got == eval(reference or text, {"np": np, **arrays})), text


def test_a_run_time_index_into_a_vector(run):
    source = """
        @launch(block=4)
        def kernel(a, out):
            values = a.load()
            for i in range(4):
                out[thread()] += values[i] * 100
            out[thread()] += values[3 - thread()]
    """
    result = run(source, a=np.array([1, 2, 4, 8]), out=np.zeros(4, "i8"), warnings=1)
    assert result.out.tolist() == [1508, 1504, 1502, 1501] and "local memory" in result.stderr


# With L = (4,(2,3)):(6,(1,2)), and S = S<2,0,2> o 0 o (4,4):(4,1). The algebra proper is in test_layout.py.
LAYOUTS = {
    "size(L), size(L, mode=[1, 1]), cosize(L), rank(L), rank(L, [1]), depth(L), depth(4)": "(24,3,24,2,2,2,0)",
    "shape(L, mode=1), get(L, [1, 0]), front(((5, 2), 3)), select(L, [1, 0])": "((2,3),2:1,5,((2,3),4):((1,2),6))",
    "flatten(L), group_modes(flatten(L), 0, 2), group_modes((1, 2, 3), 1)": (
        "((4,2,3):(6,1,2),((4,2),3):((6,1),2),(1,(2,3)))"
    ),
    "append(L[0], make_layout(5, 0)), prepend((2, 3), 7, up_to_rank=4)": "((4,5):(6,0),(7,7,2,3))",
    "append_ones((2,), 3), prepend_ones(L[0]).shape": "((2,1,1),(1,4))",
    "slice_(L, (None, (1, None))), dice((4, 5, 6), (1, None, 1))": "((4,3):(6,2),(4,6))",
    "slice_and_offset((2, None), L)[1], L(2, (1, 2)), L(9), crd2idx((1, 2), (4, 6)), idx2crd(9, (4, 6))": (
        "(12,17,8,9,(1,2))"
    ),
    "L.get_hier_coord(17), L.get_flat_coord(17), leading_dim(L.shape, L.stride)": "((2,(1,2)),(2,5),(1,0))",
    "make_ordered_layout((2, 3, 4), (2, 0, 1)), make_layout_like(make_layout((2, 3), (90, 7)))": (
        "((2,3,4):(12,1,3),(2,3):(3,1))"
    ),
    "make_identity_layout((2, 3)), 3 * E(1), ScaledBasis(2, [0]).value": "((2,3):(1@0,1@1),3@1,2)",
    "make_identity_tensor((4, 6))[9], domain_offset((1, 2), make_identity_tensor((4, 6)))[1, 1]": "((1,2),(2,3))",
    "coalesce(L), filter(make_layout((2, 3), (0, 1))), filter_zeros(make_layout((2, 3), (0, 1))).shape": (
        "((4,6):(6,1),3:1,(1,3))"
    ),
    "complement(make_layout(4, 2), 16), right_inverse(L), left_inverse(L)(L(13))": "((2,2):(1,8),(6,4):(4,1),13)",
    "tile_to_shape(make_layout((2, 2)), (4, 6), (1, 0))": "((2,2),(2,3)):((1,12),(2,4))",
    "[f(make_layout((4, 6)), (2, 3)).shape for f in (logical_divide, zipped_divide, tiled_divide, flat_divide)]": (
        "(((2,2),(3,2)),((2,3),(2,2)),((2,3),2,2),(2,3,2,2))"
    ),
    "[f(make_layout((2, 3)), make_layout((4, 5))).shape for f in (blocked_product, raked_product, flat_product)]": (
        "(((2,4),(3,5)),((4,2),(5,3)),(2,3,4,5))"
    ),
    "[f(L[1], make_layout(4)).shape for f in (logical_product, zipped_product, tiled_product)]": (
        "(((2,3),4),((2,3),4),((2,3),4))"
    ),
    "recast_layout(32, 16, L[1]), recast_layout(8, 16, L)": "((1,3):(1,1),(4,(4,3)):(12,(1,4)))",
    "max_common_vector(make_layout((4, 6)), make_layout((4, 6), (1, 8))), max_common_layout(L, L).shape": "(4,(6,4))",
    "make_layout((4, 3), (1, 12)).max_alignment, size_in_bytes(Float16, L)": "(4,48)",
    "S, [S(row, 1) for row in range(4)], slice_(S, (2, None))(1)": "(S<2,0,2> o 0 o (4,4):(4,1),(1,4,11,14),11)",
    "make_layout_tv(make_layout((2, 3), (3, 1)), make_layout((2, 2), (2, 1)))": "((4,6),((3,2),(2,2)):((8,2),(4,1)))",
    "make_layout_image_mask(make_layout((2, 4)), (1, 2), 1), get_divisibility(12)": "(170,12)",
    "product(L.shape), product_each(L.shape), product_like(((2, 3), (4, 5)), (1, (1, 1)))": "(24,(4,6),(6,(4,5)))",
    "ceil_div((9, 8, 7), (4, 4)), round_up((9, 8), (4, 4)), shape_div((4, 6), 8)": "((3,2,7),(12,8),(1,3))",
    "repeat(2, 1), repeat(2, 2), repeat_as_tuple(2, 1), repeat_like(0, L)": "(2,(2,2),(2),(0,(0,0)))",
    "unflatten(flatten_to_tuple(L.stride), L.shape), transform_leaf(abs, (-1, (2, -3))), find(L.shape, 3)": (
        "((6,(1,2)),(1,(2,3)),(1,1))"
    ),
    "is_congruent(L.shape, L.stride), is_congruent((1, 2), L), is_weakly_congruent((1, 2), L)": "(True,False,True)",
    "is_static(L), is_major(1, L.stride), is_major(0, L.stride)": "(True,True,False)",
    "elem_less((3, 5), L.shape), elem_less((3, (2, 0)), L.shape)": "(True,False)",
}


def test_layout_helpers(run):
    lines = ["from cutlass.cute.core import *", "L = make_layout((4, (2, 3)), stride=(6, (1, 2)))"]
    lines.append("S = composition(make_swizzle(2, 0, 2), make_layout((4, 4), (4, 1)))")
    printed = run("\n".join(lines + [f"print(pretty_str(({text})))" for text in LAYOUTS])).stdout
    assert dict(zip(LAYOUTS, printed.splitlines())) == LAYOUTS


def test_division_of_long_integers_that_may_be_short(run):
    source = """
        @cute.kernel
        def kernel(fast, a, b, out):
            x, y = a[thread()], b[thread()]
            for row, value in enumerate([*divmod(x, y), *divmod(abs(x), fast), Uint64(x) // Uint64(y)]):
                out[row, thread()] = Int64(value)

        @cute.jit
        def host(divisor: Int32, a, b, out):
            kernel(cute.FastDivmodDivisor(divisor), a, b, out).launch(block=64)

        host(7, a, b, out)
    """
    edges = [5, -5, 2**31 - 1, 2**31, 2**32 - 1, 2**32, -(2**32) + 1, 2**40 + 3]
    a, b = np.repeat(edges, 8), np.tile([3, *edges[1:]], 8)
    out = run(source, a=a, b=b, out=np.zeros((5, 64), "i8")).out
    assert np.array_equal(out, [*divmod(a, b), *divmod(abs(a), 7), (a.view("u8") // b.view("u8")).view("i8")])


def test_fast_division(run):
    source = """
        @cute.kernel
        def kernel(divisor, a, out):
            out[0, thread()], out[1, thread()] = divmod(a[thread()], divisor)

        @cute.jit
        def host(divisor: Int32, a, out):
            kernel(cute.FastDivmodDivisor(divisor), a, out).launch(block=64)

        for i, divisor in enumerate(divisors):
            host(divisor, a, out[i, None, None])
    """
    divisors = [1, 2, 3, 7, 640, 65537, 2**30 + 1, 2**31 - 1]
    a = np.append(RANDOM(3).integers(0, 2**31, 62) >> np.arange(62) // 2, [0, 2**31 - 1]).astype("i4")
    out = run(source, a=a, out=np.zeros((8, 2, 64), "i4"), divisors=divisors).out
    assert np.array_equal(out, [divmod(a, divisor) for divisor in divisors])


def test_a_struct_is_laid_out_as_in_c(run):
    source = """
        @cute.struct
        class Inner:
            flag: Int8
            count: Int32

        @cute.struct
        class Outer:
            tag: Int16
            inner: Inner
            values: cute.struct.Align[cute.struct.MemRange[Float64, 2], 16]
            last: Uint8

        @cute.native_struct
        class Tally:
            total: Float64
            count: Int32

        @launch()
        def kernel(raw):
            for record in (Outer(raw.iterator), utils.SmemAllocator().allocate(Outer)):
                for value, pointer in enumerate((record.tag, record.inner.flag, record.inner.count, record.last), 1):
                    cute.make_tensor(pointer, 1)[0] = value
                record.values.get_tensor(cute.make_layout(2)).fill(0.5)
            tally = Tally(count=1)
            for i in range(cute.make_tensor(record.inner.count, 1)[0]):
                tally.total += record.values.get_tensor(2)[1]
                tally.count += i
            cute.printf(
                "{} {} {} {}",
                Outer.size_in_bytes(),
                (record.last + 1).align(8).toint() - record.tag.toint(),
                tally.total,
                tally.count,
            )
    """
    result = run(source, raw=np.zeros(48, "u1"))
    fields = {"formats": ["i2", "i1", "i4", "2f8", "u1"], "offsets": [0, 4, 8, 16, 32], "itemsize": 48}
    wanted = np.zeros(1, {"names": list("abcde"), **fields})
    wanted[0] = 1, 2, 3, 0.5, 4
    assert result.raw.tobytes() == wanted.tobytes() and result.stdout == "48 40 1.500000 4\n"


@STAGES
def test_printing(run, stage):
    source = f"""
        @{stage}
        def show(a):
            n, x = Int32(a[0, 1]), a[1, 0]
            format = "%5d|%-4x|%+.2f|%e|%lld|%c|100%% {{}} {{}}"
            cute.printf(format, n, 255, x, x, Int64(n) << 40, 65, Uint32(-n), n > 0)
            cute.printf(cute.make_layout((n, 3)), (n, None), a[None, 2].load(), Float16(x), "text", True)
            cute.printf("{{}}" * 40, *[n] * 40)
            cute.print_tensor(a)
            cute.print_tensor(a[1, None].load().to(Int32), verbose=True)
    """
    lines = run(source, a=np.array([[1, 2, 3], [-4.5, 5, 6]], "f4")).stdout.splitlines()
    assert lines[:3] == [
        "    2|ff  |-4.50|-4.500000e+00|2199023255552|A|100% 4294967294 1",
        "(2,3):(1,2), (2,_), [3.000000, 6.000000], -4.500000, text, 1",
        "2" * 40,
    ]
    assert lines[3].startswith("tensor(raw_ptr(0x") and lines[3].endswith("gmem, align<16>) o (2,3):(3,1), data=")
    assert lines[4:6] == [
        "       [[ 1.000000,  2.000000,  3.000000, ],",
        "        [-4.500000,  5.000000,  6.000000, ]])",
    ]
    assert lines[7:] == ["\t(0)=-4", "\t(1)= 5", "\t(2)= 6", ")"]


def test_npy_files_of_every_kind_come_back_the_same(run, tmp_path):
    block = RANDOM(4).integers(0, 100, (2, 3, 5))
    arrays = [block.astype(order + kind) for kind in ("?", "i1", "u2", "i4", "u8", "f2", "f4", "f8") for order in "<>"]
    arrays += [np.asfortranarray(block), block[:, :1], block[:0], block[0, 0], np.array(2.5)]
    for i, array in enumerate(arrays):
        (tmp_path / f"in {i} é.npy").write_bytes(npy(array, (1 + i % 3, 0)))
    source = """
        for i in range(count):
            tensor = runtime.load(f"in {i} é.npy")
            runtime.save(f"out{i}.npy", tensor)
            print(tensor.tolist())
    """
    printed = run(source, count=len(arrays)).stdout.splitlines()
    for i, array in enumerate(arrays):
        got = np.load(tmp_path / f"out{i}.npy")
        assert got.dtype == array.dtype.newbyteorder("=") and np.array_equal(got, array)
        assert printed[i] == str(array.tolist())


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (npy(np.zeros(9))[:-3], "bad.npy"),
        (b"1,2\r\n3,4\r\n", "bad.npy"),
        (b"", "bad.npy"),
        (npy(np.zeros(2, complex)), "complex128"),
        (npy(np.array(["a"])), "bad.npy"),
        (None, "No such file"),
    ],
    ids=["cut", "text", "empty", "complex", "strings", "missing"],
)
def test_a_file_that_is_no_tensor(run, tmp_path, content, words):
    if content is not None:
        (tmp_path / "bad.npy").write_bytes(content)
    first = run("runtime.load('bad.npy')", status=1).stderr.splitlines()[0]
    assert first.startswith("script.py:") and words in first and first.endswith("[file]")


def test_a_script_makes_views_and_saves_them(run, tmp_path):
    source = """
        t = runtime.from_list([[1, 2, 3], [4, 5, 6]], BFloat16, order=(0, 1))
        t[1, 2] = 6.51
        runtime.save("turned.npy", t.permute(1, 0))
        runtime.save("row.npy", t[1, None])
        runtime.save("tiles.npy", cute.zipped_divide(runtime.from_dlpack(t), (2, 1)))
        z = runtime.zeros((2, 3, 4), Int8)
        z[1, None, 2].fill(7)
        print(t.layout, t.leading_dim, t.element_type.width, t.memspace.name, z.stride, z.tolist()[1][2])
        print(runtime.empty(5).shape, utils.LayoutEnum.from_tensor(t).name, utils.get_smem_capacity_in_bytes("sm_80"))
        print(
            utils.HardwareInfo().get_max_active_clusters(2)
            == utils.HardwareInfo().get_device_multiprocessor_count() // 2
        )
    """
    assert run(source).stdout == "(2,3):(1,2) 0 16 gmem (12, 4, 1) [0, 0, 7, 0]\n(5,) COL_MAJOR 166912\nTrue\n"
    assert np.load(tmp_path / "turned.npy").tolist() == [[1, 4], [2, 5], [3, 6.5]]
    assert np.load(tmp_path / "row.npy").tolist() == [4, 5, 6.5]
    assert np.load(tmp_path / "tiles.npy").ravel().tolist() == [1, 2, 3, 4, 5, 6.5]


def test_one_compiled_function_serves_many_sizes(run):
    source = """
        class Scale:
            @cute.kernel
            def kernel(self, x, factor, offset):
                row = arch.block_idx()[0]
                for i in range(thread(), x.shape[1] // 4, 32):
                    four = cute.local_tile(x[row, None], (4,), (i,))
                    four.store(four.load() * factor + offset)

            @cute.jit
            def __call__(self, x, factor: Float32, offset: dirk.Constexpr, stream=None):
                print("compiling", x.layout)
                self.kernel(x, factor, offset).launch(grid=x.shape[0], block=32, stream=stream)

        shape = cute.sym_int(), cute.sym_int(divisibility=4)
        fake = runtime.make_fake_compact_tensor(Float32, shape, stride_order=(1, 0), assumed_align=16)
        scale = cute.compile[cute.KeepPTX](
            Scale(), fake, 0, 1, stream=runtime.make_fake_stream(), options="--opt-level 2"
        )
        scale(a, 2.0)
        scale(b, -3)
        Scale()(a.mark_compact_shape_dynamic(1, divisibility=8), 1, 5)
        Scale()(b.mark_layout_dynamic(), 1, 0)
    """
    a, b = [RANDOM(5).integers(0, 99, shape).astype("f4") for shape in ((3, 8), (5, 260))]
    result = run(source, a=a, b=b)
    assert np.array_equal(result.a, 2 * a + 6) and np.array_equal(result.b, 1 - 3 * b)
    layouts = ["(?,?{div=4}):(?{div=4},1)", "(3,?{div=8}):(?{div=8},1)", "(?,?):(?,1)"]
    assert result.stdout.splitlines() == [f"compiling {layout}" for layout in layouts]


def test_records_are_arguments(run):
    source = """
        from dataclasses import dataclass
        from typing import NamedTuple

        @cute.native_struct
        class Shift:
            amount: Float32

        class Range(NamedTuple):
            first: Int32
            step: int

        @dataclass(frozen=True)
        class Job:
            data: cute.Tensor
            where: Range
            shift: Shift

        class Doubling(Job):
            factor = 2

        @cute.kernel
        def kernel(job):
            object.__setattr__(job, "__class__", Doubling)
            job.data[job.where.first + thread() * job.where.step] += job.shift.amount * job.factor

        @cute.jit
        def host(job):
            print(job.where)
            cute.testing.assert_(job.where.first < 9, "too far")
            kernel(job).launch(block=2)

        compiled = cute.compile(host, Job(a, Range(Int32(0), 3), Shift()))
        compiled(Job(a, Range(Int32(1), 3), Shift(0.5)))
        compiled(Job(b, Range(Int32(2), 3), Shift(4)))
    """
    result = run(source, a=np.zeros(6, "f4"), b=np.zeros(6, "f4"))
    assert result.a.tolist() == [0, 1, 0, 0, 1, 0] and result.b.tolist() == [0, 0, 8, 0, 0, 8]
    assert result.stdout == "Range(first=?, step=3)\n"


def test_what_atoms_and_helpers_say_of_themselves(run):
    """The layouts are those of the PTX manual's figures for m16n8k16 and ldmatrix."""
    source = """
        mma = cute.make_mma_atom(warp.MmaF16BF16Op(Float16, Float32, (16, 8, 16)))
        print(
            mma.shape_mnk,
            mma.thr_id,
            *[
                cute.idx2crd(x((5, 3)), shape)
                for x, shape in ((mma.tv_layout_A, (16, 16)), (mma.tv_layout_B, (8, 16)), (mma.tv_layout_C, (16, 8)))
            ],
        )
        tiled = cute.make_tiled_mma(mma, (2, 4, 1))
        print(tiled.size, tiled.get_tile_size(1), cute.idx2crd(tiled.tv_layout_C_tiled((3 * 32 + 5, 3)), (32, 32)))
        load = cute.make_copy_atom(warp.LdMatrix8x8x16bOp(num_matrices=2), Float16)
        print(load.thr_id, load.layout_src_tv((9, 3)), load.layout_dst_tv((9, 3)))
        order = utils.LayoutEnum.COL_MAJOR
        print(order.is_m_major_a(), order.is_k_major_b(), order.sm90_mma_major_mode().name)
        print(utils.sm90.compute_tile_shape_or_override((128, 256, 64), Float8E5M2))
        print(utils.sm90.get_smem_store_op(order, Float16, Float32).op.transpose)
        print(cute.product_each(utils.sm90.make_smem_layout_epi(Float16, order, (64, 32), 3).shape))
        print(Int8.is_same_kind(Uint32), Float16.is_integer, isinstance(Float16(1), dirk.Float), Int16(3).dtype)
    """
    assert run(source).stdout.splitlines() == [
        "(16, 8, 16) 32:1 (9, 3) (1, 11) (9, 3)",
        "256 32 (25, 11)",
        "32:1 75 83",
        "True False MN",
        "(64, 64)",
        "True",
        "(64, 32, 3)",
        "True False True Int16",
    ]


def test_modules_are_found_along_the_path(run, tmp_path):
    for path in ("first/one.py", "second/space/two.py", "second/one.py", "first/torch/__init__.py"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"print({path!r})")
    source = """
        import os, sys, torch, one
        here = os.path.dirname(os.path.abspath(__file__))
        sys.path.insert(0, os.path.join(here, "first/../second"))
        from space import two
        print(here, os.getenv("COLOUR"), os.environ.get("NO_SUCH_THING", 3))
    """
    printed = run(source, env={"PYTHONPATH": "nowhere:first", "COLOUR": "a=b"}).stdout
    assert printed == f"first/one.py\nsecond/space/two.py\n{tmp_path} a=b 3\n"


def test_the_standard_library_needs_none_of_the_kernels():
    sources = [path for path in (ROOT / "lib").rglob("*.py") if path.relative_to(ROOT / "lib").parts[0] != "kernels"]
    assert not [path for path in sources if re.search(r"^ *(from|import) .*\bkernels\b", path.read_text(), re.M)]


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        ("a, (b, a)", None),
        ("a, (a, a)", "extent 1 of 'x' and extent 0 of 'pair[0]'"),
        ("a, (b, b)", "extent 0 of 'x' and extent 0 of 'pair[1]'"),
    ],
)
def test_one_sym_int_is_one_number(run, call, complaint):
    source = f"""
        @cute.jit
        def main(x, pair):
            cute.printf("ran")

        m, k = cute.sym_int(), cute.sym_int()
        shapes = (m, k), (k, cute.sym_int()), (m, cute.sym_int())
        x, y, z = [runtime.make_fake_compact_tensor(Float32, shape, (1, 0)) for shape in shapes]
        cute.compile(main, x, (y, z))({call})
    """
    result = run(source, status=1 if complaint else 0, a=np.ones((2, 3), "f4"), b=np.ones((3, 5), "f4"))
    assert result.stdout == ("" if complaint else "ran\n")
    assert not complaint or f"{complaint} were compiled as one sym_int" in result.stderr


def test_annotations_protocols_and_missing_members_are_as_in_python(run):
    source = """
        from enum import Enum
        from typing import Protocol, runtime_checkable

        @runtime_checkable
        class Opens(Protocol):
            def open(self): ...

        class Door:
            width: Int32
            def open(self): ...

        class Side(Enum):
            LEFT = 0
            _missing_ = classmethod(lambda cls, value: cls.__members__.get(value))

        print(isinstance(Door(), Opens), isinstance(3, Opens), Door.__annotations__ == {"width": Int32}, Side("LEFT"))
    """
    assert run(source).stdout == "True False True Side.LEFT\n"

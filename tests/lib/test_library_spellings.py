"""The keywords and the smaller names by which the CuTe DSL's public reference knows the library."""

import shutil
import subprocess

import numpy as np
import pytest

RANDOM = np.random.default_rng(1)


def test_the_algebra_takes_the_public_keywords(run):
    source = """
        a, b = cute.make_layout((4, 6), stride=(6, 1)), cute.make_layout(2, stride=2)
        print(cute.composition(lhs=a, rhs=b), cute.coalesce(input=cute.make_layout((2, 3))),
              cute.complement(input=b, cotarget=8))
        print(cute.local_tile(input=a, tiler=(2, 3), coord=(0, 0)), cute.logical_divide(target=a, tiler=b).shape)
        print(cute.logical_product(block=b, tiler=cute.make_layout(2)), cute.make_swizzle(b=2, m=3, s=3))
        print(cute.size(a=a, mode=[1]), cute.cosize(a=a), cute.rank(a=a), cute.select(input=a, mode=[1]))
        print(cute.append(input=(1,), elem=2), cute.slice_(src=a, coord=(None, 1)),
              cute.dice(src=(7, 8), dicer=(None, 1)))
        print(cute.idx2crd(idx=5, shape=(2, 3)), cute.ceil_div(input=7, tiler=2), cute.round_up(a=7, b=4),
              cute.repeat(x=1, n=2))
    """
    assert run(source).stdout.splitlines() == [
        "2:12 6:1 (2,2):(1,4)",
        "(2,3):(6,1) (2, (2, 6))",
        "(2,2):(2,1) S<2,3,3>",
        "6 24 2 (6):(1)",
        "(1, 2) (4):(6) (8,)",
        "(1, 2) 4 8 (1, 1)",
    ]


def test_functions_of_tuples(run):
    source = """
        t = (2, (3, 8), 8)
        print(cute.find(t, 8), cute.find_if(t, lambda leaf, position: leaf > 2 and position != (1, 0)), cute.find(t, 5))
        print(cute.unwrap(((4,),)), cute.wrap(4), cute.tuple_cat((1, 2), 3, ((4,),)),
              cute.has_underscore((1, (None, 2))))
        print(cute.transform_apply((1, 2), (3, 4), f=lambda a, b: a * b, g=max),
              cute.filter_tuple((1, 2, 3), f=lambda a: (a,) * (a % 2)))
    """
    assert run(source).stdout.splitlines() == ["(1, 1) (1, 1) None", "4 (4,) (1, 2, 3, (4,)) True", "8 (1, 3)"]


def test_gemm_takes_matrices_and_vectors_without_a_mode_of_values(run):
    source = """
        @launch()
        def kernel(a, b, product, outer):
            atom = cute.make_mma_atom(cute.nvgpu.MmaUniversalOp(Float32))
            cute.gemm(atom, product, a, b, product)
            cute.gemm(atom, outer, a[None, 1], b[None, 2], outer)
    """
    a, b = [RANDOM.integers(-9, 9, (rows, 4)).astype("f4") for rows in (3, 2)]
    result = run(source, a=a, b=b, product=np.ones((3, 2), "f4"), outer=np.ones((3, 2), "f4"))
    np.testing.assert_array_equal([result.product, result.outer], [a @ b.T + 1, np.outer(a[:, 1], b[:, 2]) + 1])


def test_a_mask_keeps_a_tensors_accesses_inside_it(run):
    source = """
        @launch()
        def kernel(x, out):
            longer = cute.make_tensor(x.iterator, cute.make_layout(8))
            mask = cute.TensorSSA(map(Int32, range(8)), 8, Int32) < 5
            values = longer.load(mask=mask, pass_thru=cute.full(8, -1, Float32))
            out.store(values)
            longer.store(values * 2, mask=mask)
    """
    result = run(source, x=np.arange(5, dtype="f4"), out=np.zeros(8, "f4"))
    assert (result.x.tolist(), result.out.tolist()) == ([0, 2, 4, 6, 8], [0, 1, 2, 3, 4, -1, -1, -1])


def test_single_instructions_on_bits_and_lanes(run):
    source = """
        @launch(block=32)
        def kernel(x, out):
            word = x[thread()]
            results = [arch.brev(word), arch.bfind(Uint32(word)), arch.lanemask_lt(), arch.lanemask_ge()]
            for row, result in enumerate([*results, arch.match_sync(-1, word % 3), arch.activemask()]):
                out[row, thread()] = result
            if thread() > 3:
                arch.exit()
            x[thread()] = 0
    """
    x = RANDOM.integers(1, 2**31, 32).astype("i4")
    result, lanes = run(source, x=x, out=np.zeros((6, 32), "u4")), 2 ** np.arange(32)
    expected = [[int(f"{each:032b}"[::-1], 2) for each in x], np.floor(np.log2(x)), lanes - 1, 2**32 - lanes]
    np.testing.assert_array_equal(result.out, [*expected, (x[:, None] % 3 == x % 3) @ lanes, [2**32 - 1] * 32])
    np.testing.assert_array_equal(result.x, np.where(np.arange(32) > 3, x, 0))


def test_a_block_sends_words_to_its_peer(run):
    source = """
        @launch(grid=2, cluster=2, block=32)
        def kernel(out):
            words, barrier = arch.alloc_smem(Int32, 64, 16), arch.alloc_smem(Int64, 1)
            rank = arch.block_idx_in_cluster()
            if thread() == 0:
                arch.mbarrier_init(barrier, 3)
                arch.mbarrier_expect_tx(barrier, 256)
            arch.mbarrier_init_fence()
            arch.cluster_arrive()
            arch.cluster_wait()
            arch.store_async_dsmem(words + 2 * thread(), (thread(), rank), barrier, 1 - rank)
            if thread() == 0:
                arch.mbarrier_arrive(arch.mapa(barrier, 1 - rank), arrive_count=3)
            while not arch.mbarrier_test_wait(barrier, 0):
                pass
            out[rank, thread()] = words[2 * thread()] + 100 * words[2 * thread() + 1]
            arch.cluster_arrive()
            arch.cluster_wait()
    """
    np.testing.assert_array_equal(run(source, out=np.zeros((2, 32), "i4")).out, np.add.outer([100, 0], range(32)))


def test_a_programs_own_mma_operation(run):
    source = """
        from dataclasses import dataclass
        import cutlass
        from cutlass._mlir.dialects import cute_nvgpu

        @dataclass(frozen=True)
        class Mine(warp.WarpMmaOp):
            shape_mnk: tuple

            def _make_trait(self, **options):
                shape, tf32 = cute.core._pack_shape(self.shape_mnk).type.attribute, cutlass.TFloat32.mlir_type
                return cute.Trait(cute.make_atom(cute_nvgpu.MmaAtomSM80Type.get(shape, tf32, tf32, Float32.mlir_type)))

        @launch(block=32)
        def kernel(a, b, c):
            mma = cute.make_tiled_mma(Mine((16, 8, 8))).get_slice(thread())
            parts = mma.partition_A(a), mma.partition_B(b), mma.partition_C(c)
            held = [cute.make_rmem_tensor_like(part) for part in parts]
            for part, registers in zip(parts, held):
                cute.autovec_copy(part, registers)
            cute.gemm(mma, held[2], *held)
            cute.autovec_copy(held[2], parts[2])
    """
    a, b, c = [RANDOM.integers(-9, 9, (rows, 8)).astype("f4") for rows in (16, 8, 16)]
    np.testing.assert_array_equal(run(source, a=a, b=b, c=c).c, a @ b.T + c)


def test_tma_splits_a_row_that_is_wider_than_its_swizzle(run):
    source = """
        @cute.kernel
        def kernel(atom, coordinates, layout, x):
            tile = utils.SmemAllocator().allocate_tensor(Float32, layout.outer, 1024, layout.inner)
            for row in range(8):
                tile[row, thread()] = x[row, thread()]
            arch.fence_view_async_shared()
            arch.sync_threads()
            parts = [cute.group_modes(each, 0, 2) for each in (tile, coordinates)]
            if thread() < 32:
                cute.copy(atom, *cpasync.tma_partition(atom, 0, cute.make_layout(1), *parts))
                arch.cp_async_bulk_commit_group()
                arch.cp_async_bulk_wait_group(0)

        @cute.jit
        def store(x, out):
            layout = cute.make_composed_layout(cute.make_swizzle(3, 4, 3), 0, cute.make_layout((8, 64), stride=(64, 1)))
            made = cpasync.make_tiled_tma_atom(cpasync.CopyBulkTensorTileS2GOp(), out, layout, (8, 64))
            kernel(*made, layout, x).launch(block=64)

        store(x, out)
    """
    x = RANDOM.random((8, 64), "f4")
    np.testing.assert_array_equal(run(source, x=x, out=np.zeros_like(x)).out, x)


def test_comparisons_vectors_and_memory_in_the_dialects(run):
    source = """
        from cutlass._mlir.dialects import arith, llvm, nvvm, vector
        from cutlass._mlir.extras import types as T

        @launch()
        def kernel(x, words, tests):
            a, b = x[0, None].load(), x[1, None].load()
            for row, name in enumerate(("OLT", "ULT", "ONE", "UNE", "ORD", "UNO")):
                tests[row, None].store(arith.cmpf(getattr(arith.CmpFPredicate, name), a, b).to(Int32))
            four = llvm.load(T.vector(4, T.i32()), words.iterator.llvm_ptr, alignment=16)
            tests[6, None].store(arith.cmpi(arith.CmpIPredicate.ult, four, 3).to(Int32))
            middle = vector.extract_strided_slice(T.vector(2, T.i32()), four, [1], [2], [1])
            shuffled = vector.shuffle(four, middle, [5, 4, 3, 0])
            changed = llvm.insertelement(shuffled, llvm.zext(T.i32(), Int8(-1)), Int32(2))
            later = llvm.getelementptr(llvm.PointerType.get(1), words.iterator.llvm_ptr, [], [4], T.i32())
            llvm.store(changed, later)
            nvvm.atomicrmw(T.i32(), nvvm.AtomicOpKind.CAS, later, Int32(2), b=Int32(9), syncscope=nvvm.MemScopeKind.GPU)
    """
    x, words = np.array([[1, 2, np.nan, 4], [2, 2, 3, 1]], "f4"), np.array([7, -1, 2, 0] * 2, "i4")
    result, (a, b) = run(source, x=x, words=words, tests=np.zeros((7, 4), "i4")), x
    expected = [a < b, ~(a >= b), (a < b) | (a > b), a != b, ~np.isnan(a), np.isnan(a), words[:4].view("u4") < 3]
    np.testing.assert_array_equal(result.tests, expected)
    assert result.words[4:].tolist() == [9, -1, 255, 7]


def test_bytes_under_predicates_do_not_spoil_their_neighbours(run):
    source = """
        @launch()
        def kernel(x):
            held, flags = cute.make_rmem_tensor(8, Uint8), cute.make_rmem_tensor(8, Boolean)
            for i in range(8):
                flags[i] = (x[0] >> i & 1) == 1
            atom = cute.make_copy_atom(nvgpu.CopyUniversalOp(), Uint8)
            cute.copy(atom, x, held, pred=flags)
            held.store(255 - held.load())
            cute.copy(atom, held, x, pred=flags)
    """
    x = np.array([0b1101001, 1, 2, 3, 4, 5, 6, 7], "u1")
    np.testing.assert_array_equal(run(source, x=x).x, np.where(x[0] >> np.arange(8) & 1, 255 - x, x))


def test_inline_ptx_counts_its_operands_as_the_constraints_do(run):
    source = """
        from cutlass._mlir.dialects import llvm

        @launch()
        def kernel(x):
            x[2] = llvm.inline_asm(Int32, [x[0], x[1]], "sub.s32 $2, $0, ${1};", "r,r,=r")
            x[3] = llvm.inline_asm(Int32, [x[0], x[1]], "shl.b32 $1, $1, $0;", "r,=r,1")
    """
    assert run(source, x=np.array([3, 10, 0, 0], "i4")).x.tolist() == [3, 10, -7, 80]


@pytest.mark.parametrize(
    ("slip", "warning"),
    [
        ("for _ in dirk.range(2, unfoll_full=True): x[0] = 7", "range() has no parameter 'unfoll_full'"),
        ("x[0] = llvm.inline_asm(Int32, [7, 8], 'mov.b32 $0, $1;', '=r,r')", "do not fit 1 results and 2 operands"),
        (
            "p = cute.make_ptr(Int32, arch.alloc_smem(Int32, 32).toint() + 64, cute.AddressSpace.smem, 128); "
            "p[0] = 7; x[0] = p[0] + (p.toint() & 64) - 64",
            "not a multiple of 128, as promised, so Dirk does not rely on that",
        ),
    ],
)
def test_a_harmless_slip_earns_a_warning(run, slip, warning):
    source = f"""
        from cutlass._mlir.dialects import llvm

        @launch()
        def kernel(x):
            {slip}
    """
    result = run(source, x=np.zeros(1, "i4"), warnings=1)
    assert warning in result.stderr and result.x[0] == 7


def test_a_struct_has_the_fields_that_are_added_to_its_annotations(run):
    source = """
        class Storage:
            first: Int32

        class Other(Storage):
            pass

        Storage.__annotations__["second"] = cute.struct.MemRange[Int64, 3]
        print(cute.struct(Storage).size_in_bytes(), Other.__annotations__)
    """
    assert run(source).stdout == "32 {}\n"


@pytest.mark.parametrize(("counts", "status"), [((64, 64), 0), ((64, 32), 1)])
def test_two_warps_may_make_the_same_mbarrier(run, counts, status):
    source = """
        @launch(block=64)
        def kernel():
            barrier = arch.alloc_smem(Int64, 1)
            with arch.elect_one():
                arch.mbarrier_init(barrier, counts[arch.warp_idx()])
            arch.sync_threads()
            arch.mbarrier_arrive(barrier)
            arch.mbarrier_wait(barrier, 0)
    """
    assert ("[race]" in run(source, counts=counts, status=status).stderr) == bool(status)


@pytest.mark.parametrize(("flag", "status"), [(0, 0), (1, 1)])
def test_a_cp_async_of_no_bytes_does_not_use_its_source(run, flag, status):
    source = """
        @launch()
        def kernel(x):
            unset, shared = cute.make_rmem_tensor(1, Int32), arch.alloc_smem(Int32, 1)
            prims = dirk.experimental.primitives
            prims.cp_async_shared_global(shared, x.iterator + unset[0], 4, "ca", cp_size=4 * x[0])
            arch.cp_async_commit_group()
            arch.cp_async_wait_group(0)
            x[1] = shared[0]
    """
    result = run(source, x=np.array([flag, 5], "i4"), status=status)
    assert "[uninitialized]" in result.stderr if status else result.x[1] == 0


@pytest.mark.parametrize("arrival", ["pass", "pipeline.pipeline_init_arrive(cluster)"])
def test_the_barrier_after_a_pipelines_set_up_in_either_spelling(run, arrival):
    source = f"""
        @launch(grid=2, cluster=2, block=32)
        def kernel(out):
            cluster = cute.make_layout((1, 2, 1, 1))
            {arrival}
            pipeline.pipeline_init_wait(cluster)
            out[arch.block_idx_in_cluster()] = 1
    """
    assert run(source, out=np.zeros(2, "i4")).out.tolist() == [1, 1]


def test_arithmetic_in_each_direction_of_rounding(run):
    source = """
        @launch()
        def kernel(x, out):
            for i, mode in enumerate(cute.math.RoundingMode):
                out[i] = cute.math.div(x[0], x[1], rounding=mode)
    """
    nearest = np.float32(-1) / 3
    inner = np.nextafter(nearest, np.float32(0))
    assert run(source, x=np.array([-1, 3], "f4"), out=np.zeros(4, "f4")).out.tolist() == [
        nearest,
        inner,
        nearest,
        inner,
    ]


def test_atoms_print_their_layouts(run):
    source = """
        print(cute.make_tiled_mma(warp.MmaF16BF16Op(Float16, Float32, (16, 8, 16)), (2, 2, 1)).get_slice(0))
        atom = cute.make_copy_atom(nvgpu.CopyUniversalOp(), Float16, num_bits_per_copy=128)
        print(cute.make_tiled_copy_tv(atom, cute.make_layout((32, 4), stride=(4, 1)), cute.make_layout((1, 8))))
    """
    lines = run(source).stdout.splitlines()
    assert lines[:2] == ["Tiled MMA", "  Thr Layout VMNK: (32,2,2,1):(1,32,64,0)"]
    assert "  TV Layout C:     ((4,8),(2,2)):((32,1),(16,8))" in lines
    assert lines[9:12] == ["Tiled Copy", "  Tiler MN:        (32:1,32:1)", "  TV Layout tiled: ((4,32),8):((256,1),32)"]


def test_the_fields_of_a_union_share_their_bytes(run):
    source = """
        @cute.union
        class Either:
            words: cute.struct.MemRange[Int32, 3]
            real: Float64

        @launch()
        def kernel(x):
            held = utils.SmemAllocator().allocate(Either)
            held.real = 1.0
            x[0], x[1] = held.words[1], Either.size_in_bytes()
    """
    assert run(source, x=np.zeros(2, "i4")).x.tolist() == [np.ones(1).view("i4")[1], 16]


def test_what_a_type_says_of_itself(run):
    source = """
        print(Int8.min, Int8.max, Uint8.max, Float16.exponent_width, Float16.mantissa_width)
        print(Uint8.recast_width(32) is Uint32, cute.math.exp2(a=3.0))
        print(utils.HardwareInfo().get_l2_cache_size_in_bytes() > 0)
    """
    assert run(source).stdout.split() == ["-128", "127", "255", "5", "10", "True", "8.0", "True"]


def test_a_fill_for_an_empty_product_does_not_serialise_wgmma(run, tmp_path):
    source = """
        @cute.kernel
        def kernel(out, k_tiles: Int32):
            majors = [nvgpu.OperandMajorMode.K] * 2
            mma = utils.hopper_helpers.make_trivial_tiled_mma(Float16, Float16, *majors, Float32, (1, 1, 1), (64, 64))
            layout = utils.hopper_helpers.make_smem_layout_a(utils.LayoutEnum.ROW_MAJOR, (64, 64, 16), Float16, 1)
            tile = utils.SmemAllocator().allocate_tensor(Float16, layout.outer, 1024, layout.inner)[None, None, 0]
            if thread() == 0:
                tile.fill(1)
            arch.fence_view_async_shared()
            arch.sync_threads()
            mine = mma.get_slice(thread())
            a, b = mma.make_fragment_A(mine.partition_A(tile)), mma.make_fragment_B(mine.partition_B(tile))
            sums = mma.make_fragment_C(mine.partition_C(out))
            if k_tiles == 0:
                sums.fill(0)
            for k in range(k_tiles):
                mma.set(warpgroup.Field.ACCUMULATE, k > 0)
                warpgroup.fence()
                cute.gemm(mma, sums, a, b, sums)
                warpgroup.commit_group()
            warpgroup.wait_group(0)
            cute.autovec_copy(sums, mine.partition_C(out))

        compiled = cute.compile(cute.jit(lambda out, n: kernel(out, n).launch(block=128)), none, Int32(0))
        compiled(none, 0), compiled(two, 2)
        print(compiled.__ptx__)
    """
    result = run(source, none=np.ones((64, 64), "f4"), two=np.ones((64, 64), "f4"))
    assert (result.none == 0).all() and (result.two == 32).all()
    if shutil.which("ptxas"):
        (tmp_path / "kernel.ptx").write_text(result.stdout)
        assembled = subprocess.run(
            ["ptxas", "-arch=sm_90a", "kernel.ptx"], cwd=tmp_path, capture_output=True, check=True
        )
        assert b"serialized" not in assembled.stderr


def test_the_sign_of_a_reduction_and_of_a_selection(run):
    source = """
        @launch(block=32)
        def kernel(x, out):
            value = x[thread()]
            out[0], out[1] = arch.warp_redux_sync(value, "umax"), arch.warp_redux_sync(value, "umin")
            out[2] = dirk.select_(x[0] > 99, x[0], Uint32(x[1])) >> 1
    """
    assert run(source, x=np.arange(-9, 23, dtype="i4"), out=np.zeros(3, "i4")).out.tolist() == [-1, 0, -4]


def test_symbolic_extents_have_arithmetic_and_a_launch_may_choose_its_overlap_at_run_time(run):
    source = """
        @cute.kernel
        def kernel(x):
            x[0] += cute.size(x)

        @cute.jit
        def twice(x, overlaps: Boolean):
            kernel(x).launch(use_pdl=overlaps)

        n = cute.sym_int(divisibility=4)
        print((n * 3).divisibility, (n + 6).divisibility, (n // 2).divisibility, (n // 3).divisibility)
        compiled = cute.compile(twice, runtime.make_fake_compact_tensor(Float32, (3 * n,)), True)
        compiled(x, True), compiled(x, False)
    """
    result = run(source, x=np.zeros(24, "f4"))
    assert (result.stdout, result.x[0]) == ("12 2 2 1\n", 48)


def test_a_mode_of_a_composed_layout_keeps_the_swizzle(run):
    source = """
        layout = cute.make_composed_layout(cute.make_swizzle(2, 0, 2), 0, cute.make_layout((4, 4), stride=(4, 1)))
        print([layout[0](row) for row in (0, 1, 2, 3)], cute.size(layout[1]))
    """
    assert run(source).stdout == "[0, 5, 10, 15] 4\n"

"""Kernels in the language for Blackwell, on numbers whose products and sums every type holds exactly."""

import numpy as np
import pytest
from tools import mock_driver

pytestmark = pytest.mark.sim_only
B200, RTX_5090 = {"DIRK_DEVICE": "sim:b200"}, {"DIRK_DEVICE": "sim:rtx5090"}
FP4 = np.array([sign * size for sign in (1, -1) for size in (0, 0.5, 1, 1.5, 2, 3, 4, 6)])

# One tile of C for each block or pair, over k-tiles that pass through a ring of two stages.
GEMM = """
    from dirk.cute.nvgpu import tcgen05
    from dirk.utils import LayoutEnum, blackwell_helpers as helpers, blockscaled_layout as scales

    blocks = 2 if tile[0] == 256 or is_pair else 1
    cluster_vmnk = cute.tiled_divide(cute.make_layout((*cluster, 1)), (blocks,))

    def ring_of(load, mma, operand, tiles, place):
        atom, coordinates, layout = load
        buffer = shared(atom.value_type, getattr(layout, "outer", layout), 1024, getattr(layout, "inner", None))
        mode, extent, index = (2, tile[0], tiles[0]) if operand == "A" else (1, tile[1], tiles[1])
        part = getattr(mma, f"partition_{operand}")(cute.local_tile(coordinates, (extent, tile[2]), (index, None)))
        boxes = [cute.group_modes(tensor, 0, 3) for tensor in (buffer, part)]
        sharers = cute.make_layout(cute.size(cluster_vmnk, mode))
        target, source = cpasync.tma_partition(atom, place[mode], sharers, *boxes)
        return buffer, atom, source, target, cpasync.create_tma_multicast_mask(cluster_vmnk, place, mode)

    def to_tensor_memory(buffer, tensor):
        atom = cute.make_copy_atom(tcgen05.Cp4x32x128bOp(), tensor.dtype)
        copy = tcgen05.make_s2t_copy(atom, cute.filter_zeros(tensor))
        mine = copy.get_slice(0)
        cute.copy(copy, mine.partition_S(cute.filter_zeros(buffer)), mine.partition_D(cute.filter_zeros(tensor)))

    @cute.kernel
    def kernel(mma, loads, stage_bytes, out):
        place, tiles = cluster_vmnk.get_flat_coord(arch.block_idx_in_cluster()), arch.block_idx()
        tiles, mine = (tiles[0] // blocks, tiles[1]), mma.get_slice(place[0])
        group = lambda count: pipeline.CooperativeGroup(pipeline.Agent.Thread, count)
        leaders = cute.size(cluster_vmnk, 1) + cute.size(cluster_vmnk, 2) - 1
        memory = utils.TmemAllocator(
            arch.alloc_smem(Int32, 1), pipeline.NamedBarrier(1, 128), 0, blocks == 2, 0, arch.alloc_smem(Int64, 1)
        )
        ring = pipeline.PipelineTmaUmma.create(2, group(1), group(leaders), stage_bytes, None, cluster_vmnk)
        producer, consumer = ring.make_participants()
        accumulators = pipeline.PipelineUmmaAsync.create(1, group(1), group(128), None, cluster_vmnk)
        done, results = accumulators.make_participants()
        rings = [ring_of(load, mine, operand, tiles, place) for load, operand in zip(loads, "ABAB")]
        a, b = mma.make_fragment_A(rings[0][0]), mma.make_fragment_B(rings[1][0])
        memory.allocate(512)
        memory.wait_for_alloc()
        start = memory.retrieve_ptr(mma.op.acc_dtype)
        total = cute.make_tensor(start, mma.make_fragment_C(mma.partition_shape_C(tile[:2])).layout)
        if arch.warp_idx() == 0:
            for k in range(cute.size(rings[0][2], 1)):
                stage = producer.acquire_and_advance()
                for _, atom, source, target, mask in rings:
                    sides = source[None, k], target[None, stage.index]
                    cute.copy(atom, *sides, tma_bar_ptr=stage.barrier, mcast_mask=mask)
            producer.tail()
        if arch.warp_idx() == 1 and place[0] == 0:
            for k in range(cute.size(rings[0][2], 1)):
                stage = consumer.wait_and_advance()
                at = (None, None, None, stage.index)
                operands = [a[at], b[at]]
                for i, (buffer, *_) in enumerate(rings[2:]):
                    layout = scales.make_tmem_layout_sfa(mma, tile, block, buffer[at].layout)
                    in_tmem = cute.make_tensor(cute.recast_ptr(start + 256 + 64 * i, dtype=buffer.dtype), layout)
                    to_tensor_memory(buffer[at], in_tmem)
                    operands[i] = [operands[i], in_tmem]
                mma.set(tcgen05.Field.NEGATE_A, negates)
                mma.set(tcgen05.Field.ACCUMULATE, k > 0)
                cute.gemm(mma, total, *operands, total)
                stage.release()
            done.commit()
        results.wait()
        op = getattr(tcgen05, load_op)(tcgen05.Repetition.x2, tcgen05.Pack(total.dtype.width == 16))
        total = total[(None, None), 0, 0]
        load = tcgen05.make_tmem_copy(cute.make_copy_atom(op, total.dtype), total).get_slice(thread())
        target = load.partition_D(mine.partition_C(cute.local_tile(out, tile[:2], tiles))[(None, None), 0, 0])
        values = cute.make_rmem_tensor(target.shape, total.dtype)
        cute.copy(load, (load.partition_D if by_lane else load.partition_S)(total), values)
        target.store(values.load().to(out.dtype))
        arch.sync_threads()
        memory.free(start)

    def load_of(mma, operand, tensor, layout, **options):
        op = getattr(helpers, f"cluster_shape_to_tma_atom_{operand}")(cluster, mma.thr_id)
        make = getattr(nvgpu, f"make_tiled_tma_atom_{operand}")
        return (*make(op, tensor, layout, tile, mma, cluster_vmnk.shape, **options), layout)

    @cute.jit
    def multiply(a, b, out, a_scales=None, b_scales=None):
        if is_transposed:
            a, b = [cute.make_tensor(x.iterator, cute.select(x.layout, (1, 0))) for x in (a, b)]
        majors, group = [LayoutEnum.from_tensor(x).mma_major_mode() for x in (a, b)], tcgen05.CtaGroup(blocks)
        if block:
            a, b = [cute.recast_tensor(x, dirk.Float4E2M1FN) for x in (a, b)]
            scale = Float8E4M3FN if block == 16 else dirk.Float8E8M0FNU
            mma = helpers.make_blockscaled_trivial_tiled_mma(a.dtype, *majors, scale, block, group, tile[:2])
        else:
            mma = helpers.make_trivial_tiled_mma(a.dtype, *majors, dirk.dtype(total_type), group, tile[:2])
        loads = [
            load_of(mma, "A", a, helpers.make_smem_layout_a(mma, tile, a.dtype, 2)),
            load_of(mma, "B", b, helpers.make_smem_layout_b(mma, tile, b.dtype, 2)),
        ]
        if block:
            for operand, x, codes in (("A", a, a_scales), ("B", b, b_scales)):
                layout = scales.tile_atom_to_shape_SF(x.shape, block)
                tensor = cute.make_tensor(cute.recast_ptr(codes.iterator, dtype=scale), layout)
                make = getattr(scales, f"make_smem_layout_sf{operand.lower()}")
                loads.append(load_of(mma, operand, tensor, make(mma, tile, block, 2), internal_type=Int16))
        stage_bytes = sum([cute.size_in_bytes(atom.value_type, layout) for atom, _, layout in loads]) // 2 * blocks
        grid = (out.shape[0] // tile[0] * blocks, out.shape[1] // tile[1], 1)
        kernel(mma, loads, stage_bytes, out).launch(grid=grid, block=128, cluster=(*cluster, 1))

    multiply(a, b, out, *([a_scales, b_scales] if block else []))
"""
USUAL = {"cluster": (1, 1), "is_pair": False, "is_transposed": False, "negates": False, "block": 0}
USUAL |= {"total_type": "Float32", "load_op": "Ld32x32bOp", "by_lane": False}


@pytest.mark.parametrize(
    ("dtype", "tile", "options"),
    [
        ("Float16", (128, 32, 64), {}),
        ("Float16", (128, 32, 16), {"total_type": "Float16", "load_op": "Ld16x128bOp", "negates": True}),
        ("BFloat16", (64, 48, 32), {"load_op": "Ld16x256bOp", "is_transposed": True}),
        ("Float32", (64, 32, 32), {"load_op": "Ld16x64bOp", "is_transposed": True}),
        ("Int8", (128, 16, 128), {"total_type": "Int32", "load_op": "Ld16x32bx2Op", "cluster": (1, 2)}),
        ("Float8E4M3FN", (128, 32, 64), {"is_pair": True, "cluster": (2, 1)}),
        ("Float16", (256, 32, 64), {"cluster": (4, 2), "by_lane": True}),
    ],
)
def test_a_gemm_on_tcgen05(run, dtype, tile, options):
    settings, random = USUAL | options, np.random.default_rng(sum(tile))
    a, b = [
        random.integers(-3, 5, (2 * rows, 3 * tile[2])).astype("i1" if dtype == "Int8" else "f4") for rows in tile[:2]
    ]
    given = {name: np.ascontiguousarray(x.T if settings["is_transposed"] else x) for name, x in (("a", a), ("b", b))}
    out = np.zeros((len(a), len(b)), "f4")
    out = run(GEMM, {"a": dtype, "b": dtype}, env=B200, tile=tile, out=out, **given, **settings).out
    assert np.array_equal(out, a.astype("f8") @ b.T * (-1 if settings["negates"] else 1))


def draw_fp4(random, rows, k, block):
    """Packed codes, the codes of their scales, and the numbers that they stand for."""
    codes, powers = random.integers(0, 16, (rows, k)), random.integers(-2, 3, (rows, k // block))
    scales = (powers + 7) * 8 if block == 16 else powers + 127
    packed = codes[:, 0::2] | codes[:, 1::2] << 4
    return packed.astype("u1"), scales.astype("u1"), FP4[codes] * np.repeat(2.0**powers, block, axis=1)


def in_chunks(scales):
    return np.ascontiguousarray(scales.reshape(-1, 4, 32, scales.shape[1] // 4, 4).transpose(0, 3, 2, 1, 4)).ravel()


@pytest.mark.parametrize(("block", "columns"), [(16, 128), (32, 256)])
def test_block_scales_on_tcgen05(run, block, columns):
    random = np.random.default_rng(block)
    (a, a_scales, x), (b, b_scales, y) = [draw_fp4(random, rows, 512, block) for rows in (256, columns)]
    given = {"a": a, "b": b, "a_scales": in_chunks(a_scales), "b_scales": in_chunks(b_scales)}
    out = np.zeros((256, columns), "f4")
    out = run(GEMM, env=B200, tile=(128, columns, 256), out=out, **given, **USUAL | {"block": block}).out
    assert np.array_equal(out, x @ y.T)


@pytest.mark.parametrize("block", [16, 32])
def test_block_scales_on_mma_sync(run, block):
    source = """
        from dirk.utils import blackwell_helpers as helpers

        @launch(block=32)
        def kernel(a, b, a_scales, b_scales, out):
            scale = Float8E4M3FN if block == 16 else dirk.Float8E8M0FNU
            op = (warp.MmaMXF4NVF4Op if block == 16 else warp.MmaMXF4Op)(dirk.Float4E2M1FN, Float32, scale)
            mine, operands = cute.make_tiled_mma(op).get_slice(thread()), []
            for name, packed, codes in (("A", a, a_scales), ("B", b, b_scales)):
                part = getattr(mine, f"partition_{name}")(cute.recast_tensor(packed, op.a_dtype))
                values = getattr(mine, f"make_fragment_{name}")(part)
                cute.autovec_copy(part, values)
                rows, count = codes.shape
                layout = cute.make_layout((rows, (block, count)), (count, (0, 1)))
                spread = cute.make_tensor(cute.recast_ptr(codes.iterator, dtype=scale), layout)
                scales = getattr(helpers, f"partition_fragment_SF{name}")(spread, mine, thread())
                tile = (op.shape_mnk["AB".index(name)], 64)
                by_thread = getattr(helpers, f"get_layoutSF{name}_TV")(mine.tiled)
                copy = cute.make_tiled_copy(cute.make_copy_atom(nvgpu.CopyUniversalOp(), scale), by_thread, tile)
                sides = copy.get_slice(thread()).partition_S(spread), copy.retile(scales)
                cute.copy(copy, *map(cute.filter_zeros, sides))
                operands.append([values, scales])
            total = mine.make_fragment_C(mine.partition_C(out))
            total.fill(0)
            cute.gemm(mine, total, *operands, total)
            mine.partition_C(out).store(total.load())
    """
    random = np.random.default_rng(block)
    (a, a_scales, x), (b, b_scales, y) = [draw_fp4(random, rows, 128, block) for rows in (32, 24)]
    given = {"a": a, "b": b, "a_scales": a_scales, "b_scales": b_scales, "out": np.zeros((32, 24), "f4")}
    assert np.array_equal(run(source, env=RTX_5090, block=block, **given).out, x @ y.T)


def test_ldmatrix_and_stmatrix_transpose_bytes(run):
    source = """
        @launch(block=32)
        def kernel(a, out, stored):
            mma = cute.make_tiled_mma(warp.MmaI8Op(Int8, Int32, (16, 8, 32)), permutation_mnk=(16, 32, 32))
            mine, buffer = mma.get_slice(thread()), shared(Int8, cute.make_layout((16, 32)))
            buffer[None, thread()].store(a[None, thread()].load())
            arch.sync_threads()
            load = cute.make_tiled_copy_A(cute.make_copy_atom(warp.LdMatrix16x16x8bOp(True, 2), Int8), mma)
            values = mine.make_fragment_A(mine.partition_A(out))
            cute.copy(load, load.get_slice(thread()).partition_S(buffer), load.retile(values))
            mine.partition_A(out).store(values.load())
            arch.sync_threads()
            store = cute.make_tiled_copy_C(cute.make_copy_atom(warp.StMatrix16x8x8bOp(True, 4), Int8), mma)
            values = cute.make_rmem_tensor(mine.partition_C(a).shape, Int8)
            values.store(mine.partition_C(a).load() ^ Int8(1))
            cute.copy(store, store.retile(values), store.get_slice(thread()).partition_D(buffer))
            arch.sync_threads()
            stored[None, thread()].store(buffer[None, thread()].load())
    """
    a = np.random.default_rng(0).integers(-128, 128, (16, 32)).astype("i1")
    result = run(source, env=RTX_5090, a=a, out=np.zeros_like(a), stored=np.zeros_like(a))
    assert np.array_equal(result.out, a)
    assert np.array_equal(result.stored, a ^ 1)


@pytest.mark.parametrize(("swizzle", "along_m"), [(1, True), (2, False)])
def test_launch_control_deals_each_tile_once(run, swizzle, along_m):
    source = """
        params = utils.ClcDynamicPersistentTileSchedulerParams(visits.shape, (2, 1, 1), swizzle, along_m)

        @launch(block=32, grid=params.get_grid_shape(), cluster=(2, 1, 1))
        def kernel(visits, most):
            group = lambda count: pipeline.CooperativeGroup(pipeline.Agent.Thread, count)
            cluster = cute.make_layout((1, 2, 1, 1))
            ring = pipeline.PipelineClcFetchAsync.create(1, group(1), group(64), 16, None, cluster)
            asking, reading = ring.make_participants()
            answer, is_first = arch.alloc_smem(Int32, 4, 16), arch.block_idx_in_cluster() == 0
            tiles = utils.ClcDynamicPersistentTileScheduler.create(params, arch.block_idx(), arch.grid_dim(), answer)
            work = tiles.initial_work_tile_info()
            while work.is_valid_tile:
                arch.atomic_add(visits.iterator + visits.layout(work.tile_idx), 1)
                if is_first:
                    tiles.advance_to_next_work(asking.acquire_and_advance().barrier)
                stage = reading.wait_and_advance()
                work = tiles.get_current_work()
                stage.release()
            if is_first:
                asking.tail()
            arch.atomic_max(most.iterator, tiles.num_tiles_executed)
    """
    given = {"visits": np.zeros((6, 5, 2), "i4"), "most": np.zeros(1, "i4")}
    result = run(source, env=B200, swizzle=swizzle, along_m=along_m, **given)
    assert (result.visits == 32).all()
    assert result.most[0] > 1


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("tcgen05.MmaF16BF16Op(Float16, Float32, (96, 8, 16), *usual)", "M is in [64, 128]"),
        ("tcgen05.MmaF16BF16Op(BFloat16, Float16, (64, 8, 16), *usual)", "does not multiply BFloat16"),
        ("arch.alloc_tmem(96, arch.alloc_smem(Int32, 1))", "powers of two from 32 to 512 columns, not 96"),
        ("total[0]", "only by the copies of tcgen05"),
        ("tcgen05.make_tmem_copy(cute.make_copy_atom(tcgen05.Ld32x32bOp(), Float32), total)", "does not hold that"),
        ("mma.make_fragment_B(shared(Float16, cute.make_layout(((8, 16), 1, 1))))", "use make_smem_layout_atom"),
    ],
)
def test_a_mistake_is_named(run, statement, message):
    source = f"""
        from dirk.cute.nvgpu import tcgen05
        usual = (tcgen05.CtaGroup.ONE, tcgen05.OperandSource.SMEM, *[nvgpu.OperandMajorMode.K] * 2)

        @launch(block=32)
        def kernel():
            mma = cute.make_tiled_mma(tcgen05.MmaF16BF16Op(Float16, Float32, (64, 8, 16), *usual))
            total = mma.make_fragment_C(mma.partition_shape_C((64, 8)))
            {statement}
    """
    assert message in run(source, status=1, env=B200).stderr


@pytest.mark.parametrize(("card", "target"), [("sim:b200", "sm_100a"), ("sim:rtx5090", "sm_120a")])
def test_on_a_real_card_only_a_users_kernels_get_its_own_target(run, dirk, tmp_path, card, target):
    driver = {**mock_driver(tmp_path), "MOCK_CARD": card}
    source = """
        from cutlass.cutlass_dsl import BaseDSL
        print(BaseDSL._get_dsl().get_arch_enum().name)
    """
    assert run(source, env=driver).stdout == f"{target}\n"
    assert "Mock GPU 0; sm_90," in dirk("doctor", env=driver).stdout


def test_a_counter_that_steps_by_the_grids_size_keeps_its_coordinates_round_a_loop(run):
    source = """
        divisors = [cute.FastDivmodDivisor(Int32(extent)) for extent in visits.shape]

        @launch(block=1, grid=4)
        def kernel(visits):
            def tile_at(number):
                rest, row = divmod(number, divisors[0])
                return row, divmod(rest, divisors[1])[1]

            number = arch.block_idx()[0]
            tile = tile_at(number)
            while number < cute.size(visits):
                visits[tile] = Int32(number)
                number += cute.size(arch.grid_dim())
                tile = tile_at(number)
    """
    assert np.array_equal(run(source, visits=np.zeros((3, 5), "i4")).visits, np.arange(15).reshape(5, 3).T)


@pytest.mark.parametrize("merges", [True, False])
def test_the_arms_of_a_branch_may_share_their_shared_memory(run, merges):
    source = """
        @launch(block=1, grid=2, smem_merge_branch_allocs=merges)
        def kernel(starts):
            block = arch.block_idx()[0]
            if block == 0:
                starts[block, 0] = arch.alloc_smem(Int32, 300).toint()
            else:
                starts[block, 0] = arch.alloc_smem(Int32, 100).toint()
            starts[block, 1] = arch.alloc_smem(Int32, 1).toint()
    """
    starts = run(source, merges=merges, starts=np.zeros((2, 2), "i4")).starts
    assert (starts - starts[0, 0]).tolist() == ([[0, 1200], [0, 1200]] if merges else [[0, 1600], [1200, 1600]])

"""The DSL's lower level: arrays, raw pointers, vectors, tensor maps, and one function for each instruction."""

import numpy as np
import pytest

RANDOM = np.random.default_rng(2)
IMPORTS = """
        import cutlass
        from cutlass.experimental import cuda, primitives as prims
        SHARED = cutlass.AddressSpace.smem
"""


def test_an_annotation_makes_a_tensor_a_row_major_array(run):
    source = """
        @launch(block=4)
        def kernel(x: cutlass.Array, out: cutlass.Array):
            tile, i = cutlass.Array(Float32, (4, 8), space=SHARED), thread()
            tile[8 * i : 8] = x[8 * i : 8]
            prims.barrier_cta_sync()
            row = out[i, :]
            row[0], row[1], row[2] = tile[3 - i, 5], tile[i], tile.subview(16).load(i)
            out.store(tile.load(4 * i, 4, alignment=16)[1:3] * 2, (i, 4), is_volatile=True)
            out[i, 3] = x.masked_load(30 + i, 2, [30 + i + j < 32 for j in range(2)], default=-1).reduce("add")
    """
    x = RANDOM.integers(0, 99, (4, 8)).astype("f4")
    flat, padded = x.ravel(), np.append(x[3, 6:], [-1] * 3)
    columns = [x[::-1, 5], flat[:4], flat[16:20], padded[:4] + padded[1:], 2 * flat[1:16:4], 2 * flat[2:16:4]]
    np.testing.assert_array_equal(run(IMPORTS + source, x=x, out=np.zeros((4, 6), "f4")).out.T, columns)


def test_a_vector_is_indexed_as_numpys_are(run):
    source = """
        a, b = cutlass.Vector.from_elements((1, 2), Int32), cutlass.Vector.from_elements((3, 5, 6), Int32)
        matrix = cutlass.vector.outerproduct(a, b) + cutlass.vector.broadcast_to(b, (2, 3))
        print(matrix[1, 0], list(matrix[:, 1:]), list(matrix[0]), b[-1], b.reduce("xor"), b.reduce("max"))
        print(list(cutlass.vector.where(cutlass.vector.create_mask([3], [2]), b, cutlass.full([3], 0, Int32))))
    """
    assert run(IMPORTS + source).stdout.splitlines() == ["9 [10, 12, 15, 18] [6, 10, 12] 6 0 6", "[3, 5, 0]"]


@pytest.mark.parametrize("swizzle", ["none", "s128b"])
def test_tma_by_a_map_that_is_made_by_hand(run, swizzle):
    source = """
        @cute.kernel
        def kernel(source: cutlass.GridConstant[cuda.TensorMap], target, out: cutlass.Array):
            tile = cutlass.Array(Float32, (8, 32), space=SHARED, alignment=1024)
            barrier = cutlass.Array(Int64, 1, space=SHARED)
            if prims.elect_sync():
                prims.prefetch_tensormap(source.get_ptr())
                prims.mbarrier_init(barrier, 1)
                prims.fence_mbarrier_init()
                prims.mbarrier_arrive_expect_tx(barrier, source.global_tx_bytes())
                prims.cp_async_bulk_tensor_shared_cta_global(tile, source.get_ptr(), (32, 4), barrier)
            prims.barrier_cta_sync(0)
            while not prims.mbarrier_try_wait_parity(barrier, 0, time_limit=1000):
                pass
            row = tile.data_ptr(8 * thread())
            out[8 * thread() : 8] = row.load_swizzled(cutlass.Swizzle.from_name(swizzle), count=8)
            if prims.elect_sync():
                prims.cp_async_bulk_tensor_reduce(target.get_ptr(), tile, "add", (0, 0))
                prims.cp_async_bulk_commit_group()
                prims.cp_async_bulk_wait_group(0)

        @cute.jit
        def move(x, total, out):
            mode = cuda.TensorMapSwizzle[swizzle]
            source = cuda.create_tensor_map_tiled_from_view(x, box_dims=(8, 32), swizzle=mode)
            target = cuda.create_tensor_map_tiled(total.iterator.toint(), Float32, [32, 8], [8], [32, 8], swizzle=mode)
            kernel(source, target, out).launch(block=32)

        move(x, total, out)
    """
    x = RANDOM.integers(0, 99, (10, 64)).astype("f4")
    result = run(IMPORTS + source, x=x, total=np.ones((8, 32), "f4"), out=np.zeros((8, 32), "f4"), swizzle=swizzle)
    box = np.pad(x[4:, 32:], ((0, 2), (0, 0)))
    np.testing.assert_array_equal([result.out, result.total], [box, box + 1])


def test_a_product_from_cp_async_ldmatrix_and_mma(run):
    source = """
        @launch(block=32)
        def kernel(x: cutlass.Array, out: cutlass.Array):
            tile, lane = cutlass.Array(Float16, (32, 16), space=SHARED), thread()
            for half in (0, 8):
                prims.cp_async_shared_global(tile.data_ptr((lane, half)), x.data_ptr((lane, half)), 16, "cg")
            prims.cp_async_commit_group()
            prims.cp_async_wait_group(0)
            prims.bar_warp_sync(-1)
            a = prims.ldmatrix(tile.data_ptr((lane % 16, lane // 16 * 8)), 4, prims.MMALayout.ROW)
            b = prims.ldmatrix(tile.data_ptr((16 + lane % 16, 0)), 2, prims.MMALayout.COL)
            sums = prims.mma_sync([Float32] * 4, (16, 8, 16), "row", "col", list(a), list(b), [Float32(1)] * 4)
            for i, each in enumerate(sums):
                out[lane // 4 + i // 2 * 8, lane % 4 * 2 + i % 2] = each
    """
    x = RANDOM.integers(-9, 9, (32, 16)).astype("f2")
    expected = x[:16].astype("f8") @ x[16:, :8] + 1
    np.testing.assert_array_equal(run(IMPORTS + source, x=x, out=np.zeros((16, 8), "f4")).out, expected)


def test_votes_shuffles_and_reductions(run):
    source = """
        @launch(block=64)
        def kernel(x, out, total):
            value = x[thread()]
            below, is_valid = prims.shfl_sync(-1, value, 3, 0, prims.Shfl.UP, return_value_and_is_valid=True)
            results = [below, is_valid, prims.barrier_cta_red(value > 50, 1, "popc")]
            results.append(prims.vote_sync(-1, value > 2, "all"))
            for row, result in enumerate(results):
                out[row, thread()] = result
            prims.red("max", prims.ReductionType.S32, total.iterator, value, mem_scope=prims.MemScope.GPU)
    """
    x = RANDOM.integers(0, 99, 64).astype("i4")
    result, is_valid = (
        run(IMPORTS + source, x=x, out=np.zeros((4, 64), "i4"), total=np.zeros(1, "i4")),
        np.arange(64) % 32 >= 3,
    )
    votes = np.repeat((x > 2).reshape(2, 32).all(1), 32)
    np.testing.assert_array_equal(
        result.out, [np.where(is_valid, np.roll(x, 3), x), is_valid, [sum(x > 50)] * 64, votes]
    )
    assert result.total == x.max()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("cutlass.Array(Float32, (2, 2))[0, 0, 0]", "takes 2 indexes, not 3"),
        ("cutlass.Array(Float32, 4, space=cutlass.AddressSpace.gmem)", "lies in smem or in rmem"),
        ("prims.mbarrier_init(x.iterator, 1)", "a pointer to shared memory is needed"),
        ("prims.vote_sync(-1, True, 'most')", "a VoteSync is one of all, any, ballot, uni, not 'most'"),
        ("x.iterator.store(cutlass.full([2], 1, Int32))", "a vector of Int32 is stored through a pointer to Float32"),
    ],
)
def test_mistakes_are_refused(run, mistake, message):
    source = f"""
        @launch()
        def kernel(x):
            {mistake}
    """
    assert message in run(IMPORTS + source, x=np.zeros(4, "f4"), status=1).stderr

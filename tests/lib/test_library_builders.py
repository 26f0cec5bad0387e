"""What programs build by hand: the arith dialect, Vector and the primitives; block_copy; subclasses of pipelines."""

import numpy as np
import pytest

RANDOM = np.random.default_rng(0)
A, B = RANDOM.integers(-(2**31), 2**31, 32).astype("i4"), RANDOM.integers(1, 31, 32).astype("i4")
SIGNED = np.where(np.arange(32) % 3, B, -B).astype("i4")


def test_arith_takes_signs_from_the_operation(run):
    source = """
        from cutlass._mlir.dialects import arith, llvm
        from cutlass._mlir.extras import types as T

        @launch(block=32)
        def kernel(a, b, signed, out):
            x, y, z = a[thread()], b[thread()], signed[thread()]
            results = [arith.shrui(x, y), arith.shrsi(Uint32(x), y), arith.divsi(x, z), arith.remsi(x, z)]
            results += [arith.divui(x, y), arith.maxui(x, y), arith.extui(T.i64(), x), arith.extsi(T.i64(), Uint32(x))]
            results += [arith.trunci(T.i8(), x), llvm.intr_ctlz(y, False), llvm.intr_cttz(y << 3, True)]
            for row, result in enumerate(results):
                out[row, thread()] = result
    """
    out = run(source, a=A, b=B, signed=SIGNED, out=np.zeros((11, 32), "i8")).out
    unsigned, count = A.view("u4"), B.view("u4")
    expected = [(unsigned >> count).view("i4"), (A >> B).view("u4"), np.trunc(A / SIGNED), np.fmod(A, SIGNED)]
    expected += [(unsigned // count).view("i4"), np.maximum(unsigned, count).view("i4"), unsigned, A, A.astype("i1")]
    np.testing.assert_array_equal(out, [*expected, 31 - np.floor(np.log2(B)), 3 + np.log2(B & -B)])


def test_extremes_differ_in_what_they_make_of_nan(run):
    source = """
        from cutlass._mlir.dialects import arith

        @launch()
        def kernel(x, out):
            for row, function in enumerate((arith.maximumf, arith.minimumf, arith.maxnumf, arith.minnumf)):
                out[row, None].store(function(x[0, None].load(), x[1, None].load()))
    """
    x = np.array([[1, np.nan, -3, 4], [2, 5, np.nan, -4]], "f4")
    expected = [function(*x) for function in (np.maximum, np.minimum, np.fmax, np.fmin)]
    np.testing.assert_array_equal(run(source, x=x, out=np.zeros((4, 4), "f4")).out, expected)


def test_the_host_counts_bits(run):
    source = """
        @cute.jit
        def show(x: Int32, y: Int64):
            cute.printf("{} {} {} {}", arch.clz(x), arch.popc(x), arch.clz(y), arch.popc(y))
        for x in (0, 1000, -2):
            show(x, x)
    """
    assert run(source).stdout.splitlines() == ["32 0 64 0", "22 6 54 6", "0 31 0 63"]


def test_vectors_and_the_primitives_on_registers(run):
    source = """
        from cutlass._mlir import ir
        from cutlass.experimental import primitives as prims

        @launch(block=32)
        def kernel(a, signed, counter, out):
            x, y = a[thread()], signed[thread()]
            pair = dirk.Vector.from_elements((x, y), Int32)
            assert ir.VectorType(pair.type).shape == [2] and ir.Type.parse("vector<2xi32>") == pair.type
            results = [pair.bitcast(Int64).to_elements()[0], prims.prmt(x, 0x4321, prims.PermuteMode.DEFAULT, hi=y)]
            results += [prims.convert_and_pack_integer(x, y, Int16, is_signed=True)]
            results += [prims.redux_sync(x, kind, -1) for kind in (prims.ReductionKind.MIN, prims.ReductionKind.UMIN)]
            for row, result in enumerate(results):
                out[row, thread()] = result
            prims.atomicrmw(prims.AtomicOp.INC, counter.iterator.llvm_ptr, Int32(4))
    """
    result = run(source, a=A, signed=SIGNED, counter=np.zeros(1, "i4"), out=np.zeros((5, 32), "i8"))
    pairs = np.stack([A, SIGNED], axis=1).view("i8")[:, 0]
    packed = np.stack([SIGNED, A.clip(-(2**15), 2**15 - 1)], axis=1).astype("i2").view("u4")[:, 0]
    expected = [pairs, (pairs >> 8).astype("i4"), packed, [A.min()] * 32, [A.view("u4").min()] * 32]
    assert result.out.tolist() == [list(row) for row in expected] and result.counter[0] == 32 % 5


@pytest.mark.parametrize(("op", "kind", "function"), [("ADD", "f4", np.add), ("MIN", "i4", np.minimum)])
def test_bulk_reductions(run, op, kind, function):
    source = """
        from cutlass.experimental import primitives as prims

        @launch(block=32)
        def kernel(x, out):
            staged = shared(x.dtype, 32)
            staged[thread()] = x[thread()]
            arch.fence_view_async_shared()
            arch.sync_threads()
            if thread() == 0:
                how = {"op": prims.CpReduceOp[op], "type": prims.CpReduceType(x.dtype.ptx)}
                prims.cp_reduce_async_bulk_global_shared_cta(out.iterator, staged.iterator.llvm_ptr, 128, **how)
                prims.cp_async_bulk_global_shared_cta(out.iterator + 32, staged.iterator.llvm_ptr, 128)
                arch.cp_async_bulk_commit_group()
                arch.cp_async_bulk_wait_group(0)
    """
    x, out = SIGNED.astype(kind), np.arange(-20, 44).astype(kind)
    assert run(source, op=op, x=x, out=out).out.tolist() == [*function(x, out[:32]), *x]


LOAD_A_TILE = """
    @cute.kernel
    def kernel(atom, tiles, out):
        staged, barrier = shared(Int32, cute.make_layout((32, 8)), 128), new_mbarrier()
        row, column, _ = arch.block_idx()
        arch.cluster_arrive()
        arch.cluster_wait()
        if thread() == 0:
            arch.mbarrier_arrive_and_expect_tx(barrier, 32 * 8 * 4)
        source = cute.group_modes(choose(tiles, row, column), 0, 2)
        utils.block_copy(atom, source, cute.group_modes(staged, 0, 2), tma_multicast=sharing, tma_bar_ptr=barrier)
        arch.mbarrier_wait(barrier, 0)
        out[row, column, None, thread()].store(staged[thread(), None].load())
        arch.cluster_arrive()
        arch.cluster_wait()

    @cute.jit
    def host(x, out):
        info = cpasync.make_tiled_tma_atom(cpasync.CopyBulkTensorTileG2SOp(), x, cute.make_layout((32, 8)), (32, 8))
        kernel(info.atom, info.tma_tensor, out).launch(grid=(2, 3), block=32, cluster=(2, 3))
"""


@pytest.mark.parametrize("mode", "MN")
def test_block_copy_multicasts(run, mode):
    source = f"""{LOAD_A_TILE}
    sharing = {{"cluster_shape": (2, 3), "multicast_dim": mode}}
    choose = lambda tiles, row, column: tiles[None, None, row if mode == "M" else column]
    host(x.permute(2, 1, 0), out)
    """
    x = RANDOM.integers(0, 1000, (3, 8, 32)).astype("i4")
    out = run(source, mode=mode, x=x, out=np.zeros((2, 3, 8, 32), "i4")).out
    np.testing.assert_array_equal(out, np.broadcast_to(x[:2, None] if mode == "M" else x, out.shape))


def test_tma_takes_a_tensor_of_more_than_five_modes(run):
    source = f"""{LOAD_A_TILE}
    sharing = None
    choose = lambda tiles, row, column: cute.local_tile(tiles[None, None, 1, 0, row, 0, column], (32, 8), (0, 0))
    host(x.permute(6, 5, 4, 3, 0, 2, 1).mark_layout_dynamic(divisibility=4), out)
    """
    x = RANDOM.integers(0, 1000, (2, 3, 1, 2, 2, 8, 32)).astype("i4")
    np.testing.assert_array_equal(run(source, x=x, out=np.zeros((2, 3, 8, 32), "i4")).out, x[:, :, 0, 0, 1])


def test_tma_takes_any_stride_in_a_mode_of_one_element(run):
    source = f"""{LOAD_A_TILE}
    sharing, choose = None, lambda tiles, row, column: tiles[None, None, 0]
    host(cute.make_tensor(x.iterator, cute.make_layout((32, 8, 1), (1, 32, 3))), out)
    """
    x = RANDOM.integers(0, 1000, (8, 32)).astype("i4")
    assert (run(source, x=x, out=np.zeros((2, 3, 8, 32), "i4")).out == x).all()


def test_a_subclass_of_a_pipeline_adds_a_field(run):
    source = """
        from dataclasses import dataclass, fields

        @dataclass(frozen=True)
        class Scaling(pipeline.PipelineAsync):
            factor: int = 1

            def take(self, state, stages):
                self.sync_object_full.wait(state._index, state._phase)
                value = stages[state.index] * self.factor
                self.consumer_release(state)
                return value

        @launch(block=64)
        def kernel(x, out):
            warp_group = pipeline.CooperativeGroup(pipeline.Agent.Warp)
            plain = pipeline.PipelineAsync.create(num_stages=2, producer_group=warp_group, consumer_group=warp_group)
            ring, stages = Scaling(*[getattr(plain, each.name) for each in fields(plain)], 3), shared(Int32, 2)
            producer, state = ring.make_producer(), pipeline.make_pipeline_state(pipeline.PipelineUserType.Consumer, 2)
            for i in range(32):
                if thread() < 32:
                    stage = producer.acquire_and_advance()
                    if thread() == 5:
                        stages[stage.index] = x[i]
                    stage.commit()
                else:
                    out[i, thread() - 32] = ring.take(state, stages)
                    state.advance()
    """
    assert (run(source, x=SIGNED, out=np.zeros((32, 32), "i4")).out == 3 * SIGNED[:, None]).all()


def test_one_flag_may_cover_several_instructions(run):
    source = """
        @launch()
        def kernel(x, out):
            flags = cute.make_rmem_tensor((1, 4), Boolean)
            flags.store(cute.TensorSSA([x[0] != 0, x[0] == 0, x[0] == 0, x[0] != 0], (1, 4), Boolean))
            atom = cute.make_copy_atom(nvgpu.CopyUniversalOp(), Int32, num_bits_per_copy=128)
            cute.copy(atom, cute.zipped_divide(x, 8), cute.zipped_divide(out, 8), pred=flags)
    """
    assert run(source, x=SIGNED, out=np.zeros(32, "i4")).out.tolist() == [*SIGNED[:8], *[0] * 16, *SIGNED[24:]]


@pytest.mark.parametrize(("stored", "status"), [("x[0]", 0), ("quotient", 1)])
def test_a_division_by_a_constant_zero_is_an_error_if_it_is_used(run, stored, status):
    source = f"""
        @launch()
        def kernel(x):
            quotient = x[0] // 0
            x[1] = {stored}
    """
    result = run(source, status=status, x=SIGNED)
    assert "error: integer division by zero [value]" in result.stderr if status else result.x[1] == SIGNED[0]


@pytest.mark.parametrize(("stored", "status"), [("7 if zero == 0 else quotient", 0), ("quotient", 1)])
def test_dividing_a_64_bit_quotient_again_is_no_use_of_it(run, stored, status):
    source = f"""
        @launch()
        def kernel(x):
            zero = x[0]
            quotient = x[1] % zero // x[2]
            x[0] = {stored}
    """
    result = run(source, status=status, x=np.array([0, 5, 3], "i8"))
    assert "error: integer division by zero" in result.stderr if status else result.x[0] == 7

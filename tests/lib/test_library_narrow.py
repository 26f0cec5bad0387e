"""Int4, Float4E2M1FN and Float8E8M0FNU, and the conversions of small vectors."""

import numpy as np
import pytest

E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6], "f4")
INT4 = np.array([*range(8), *range(-8, 0)], "f4")
E8M0 = np.array([*2.0 ** np.arange(-127, 128), np.nan], "f4")
BYTES = np.random.default_rng(0).permutation(256).astype("u1")


def halves(data):
    return np.stack([data & 15, data >> 4], axis=-1).reshape(-1)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("Int4", INT4[halves(BYTES)]), ("Float4E2M1FN", E2M1[halves(BYTES)]), ("Float8E8M0FNU", E8M0[BYTES])],
)
def test_every_code_is_read_alone_and_in_vectors(run, name, expected):
    source = """
        @launch(block=32)
        def kernel(data, out):
            numbers = cute.recast_tensor(data, dirk.dtype(name))
            for i in range(thread(), cute.size(numbers), 32):
                out[0, i] = Float32(numbers[i])
            share = (cute.size(numbers) // 32,)
            mine, target = [cute.local_tile(x, share, (thread(),)) for x in (numbers, out[1, None])]
            held = cute.make_rmem_tensor_like(mine)
            cute.autovec_copy(mine, held)
            target.store(held.load().to(Float32))
    """
    out = run(source, name=name, data=BYTES, out=np.zeros((2, expected.size), "f4")).out
    np.testing.assert_array_equal(out, [expected, expected])
    assert (np.signbit(out) == np.signbit(expected)).all()


def test_conversions_round_and_saturate(run):
    source = """
        @launch(block=32)
        def kernel(x, small, scales, integers):
            mine = cute.local_tile(x, (8,), (thread(),)).load()
            for out, dtype in ((small, dirk.Float4E2M1FN), (scales, dirk.Float8E8M0FNU)):
                cute.local_tile(cute.recast_tensor(out, dtype), (8,), (thread(),)).store(mine.to(dtype))
            counted = cute.TensorSSA([Int32(thread() * 3 - i) for i in range(8)], 8, Int32)
            integers[thread()] = counted.to(dirk.Int4).bitcast(Uint32)[0]
    """
    x = np.array([*np.arange(-120, 120) / 16, 1e30, 3e38, -np.inf, np.nan, *2.0 ** np.arange(-131, -119)], "f4")
    result = run(source, x=x, small=np.zeros(128, "u1"), scales=np.zeros(256, "u1"), integers=np.zeros(32, "u4"))
    evens_first = np.array([0, 2, 4, 6, 1, 3, 5, 7])
    nearest = evens_first[np.abs(np.minimum(np.abs(x), 6)[:, None] - E2M1[evens_first]).argmin(axis=1)]
    np.testing.assert_array_equal(halves(result.small), np.where(np.isnan(x), 7, nearest + 8 * np.signbit(x)))
    above = np.minimum(np.searchsorted(E8M0[:-1], np.abs(x)), 254)
    np.testing.assert_array_equal(result.scales, np.where(np.isnan(x), 255, above))
    assert halves(result.integers.view("u1")).tolist() == [(3 * t - i) % 16 for t in range(32) for i in range(8)]


def test_a_script_holds_them_and_passes_them(run):
    source = """
        x = runtime.from_list([[1, -2, 3, 7], [-8, 0, 5, -1]], dirk.Int4)
        x[0, 1] = -3
        print(x.tolist(), cute.size_in_bytes(dirk.Int4, x.layout), dirk.Float4E2M1FN(2.6) * 2, dirk.Int4(9) < 0)

        @cute.jit
        def show(x):
            cute.kernel(lambda: cute.printf("{} {} {}", x.shape[1], x.stride[0], x[1, 2] + x[0, 1]))().launch()

        show(x.mark_layout_dynamic())
    """
    assert run(source).stdout.split("\n")[:2] == ["[[1, -3, 3, 7], [-8, 0, 5, -1]] 4 6.0 True", "4 4 2"]


def test_they_go_through_shared_memory_by_cp_async(run):
    source = """
        @launch(block=8)
        def kernel(data, out):
            staged = utils.SmemAllocator().allocate_tensor(dirk.Int4, cute.make_layout((64, 8)), 16)
            source = cute.zipped_divide(cute.recast_tensor(data, dirk.Int4), 64)
            atom = cute.make_copy_atom(cpasync.CopyG2SOp(), dirk.Int4, num_bits_per_copy=128)
            cute.copy(atom, source[None, thread()], staged[None, thread()])
            arch.cp_async_commit_group()
            arch.cp_async_wait_group(0)
            arch.sync_threads()
            out[thread(), None].store(staged[None, 7 - thread()].load().to(Float32))
    """
    out = run(source, data=BYTES, out=np.zeros((8, 64), "f4")).out
    np.testing.assert_array_equal(out, INT4[halves(BYTES)].reshape(8, 64)[::-1])


def test_half_a_byte_of_memory_is_not_stored(run):
    source = """
        @launch(block=32)
        def kernel(data):
            cute.recast_tensor(data, dirk.Int4)[thread()] = 1
    """
    assert "two Int4 share a byte" in run(source, status=1, data=BYTES).stderr


def test_the_named_conversions(run):
    source = """
        @launch()
        def kernel(data, out):
            four, two = [cute.local_tile(data, (count,), (1,)).load() for count in (4, 2)]
            results = [
                arch.cvt_i8x4_to_f32x4(four),
                arch.cvt_i8x2_to_bf16x2(two),
                arch.cvt_i8_bf16_intrinsic(four, 4),
                arch.cvt_i4_bf16_intrinsic(four.bitcast(dirk.Int4), 8),
                arch.cvt_i4_bf16_intrinsic(four.bitcast(dirk.Int4), 8, with_shuffle=True),
                arch.cvt_f4e2m1x8_to_f16x8(four.bitcast(dirk.Float4E2M1FN)),
                arch.sext_unpacked_i4_i8_intrinsic(four, 4),
                arch.cvt_f32x2_bf16x2(two.to(Float32) * 0 + 257),
                [arch.cvt_f32_tf32(Float32(data[0]) * 0 + 2049).bitcast(Float32)],
            ]
            for i, value in enumerate([value for result in results for value in result]):
                out[i] = Float32(value)
    """
    signed, codes = BYTES.view("i1"), halves(BYTES[4:8])
    expected = [*signed[4:8], *signed[2:4], *signed[4:8], *INT4[codes], *INT4[codes[[0, 2, 1, 3, 4, 6, 5, 7]]]]
    expected += [*E2M1[codes], *INT4[BYTES[4:8] & 15], 256, 256, 2050]
    assert run(source, data=BYTES, out=np.zeros(len(expected), "f4")).out.tolist() == expected


@pytest.mark.parametrize(("name", "fraction_bits", "bias"), [("Float6E2M3FN", 3, 1), ("Float6E3M2FN", 2, 3)])
def test_six_bits(run, name, fraction_bits, bias):
    source = """
        @launch(block=32)
        def kernel(data, decoded, x, encoded):
            numbers = cute.recast_tensor(data, dirk.dtype(name))
            for i in range(thread(), cute.size(numbers), 32):
                decoded[i] = Float32(numbers[i])
            held = cute.make_rmem_tensor(8, numbers.dtype)
            held.fill(0)
            for i in (5, 2, 7, 0, 3, 6, 1, 4):
                held[i] = x[thread() * 8 + i]
            cute.local_tile(cute.recast_tensor(encoded, numbers.dtype), (8,), (thread(),)).store(held.load())
    """

    def codes_in(data):
        return np.unpackbits(data, bitorder="little").reshape(-1, 6) @ 2 ** np.arange(6)

    exponent, fraction = np.divmod(np.arange(32), 2**fraction_bits)
    sizes = ((exponent > 0) + fraction / 2**fraction_bits) * 2.0 ** (np.maximum(exponent, 1) - bias)
    ties = (sizes[1:] + sizes[:-1]) / 2
    x = np.resize(np.concatenate([sizes, -ties, ties * 1.001, ties * -0.999, [1e9, -np.inf, np.nan]]), 256).astype("f4")
    given = {"data": BYTES[:192], "decoded": np.zeros(256, "f4"), "x": x, "encoded": np.zeros(192, "u1")}
    result = run(source, name=name, **given)
    np.testing.assert_array_equal(result.decoded, np.concatenate([sizes, -sizes])[codes_in(BYTES[:192])])
    evens_first = np.array([*range(0, 32, 2), *range(1, 32, 2)])
    nearest = evens_first[np.abs(np.minimum(np.abs(x), sizes[-1])[:, None] - sizes[evens_first]).argmin(axis=1)]
    np.testing.assert_array_equal(codes_in(result.encoded), np.where(np.isnan(x), 31, nearest + 32 * np.signbit(x)))

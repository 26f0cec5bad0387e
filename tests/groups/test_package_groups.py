"""dirk.grouped_gemm with lists of matrices, with sizes on the device, and with scales along ranges of k."""

import numpy as np
import pytest
from built import ON_SIMULATOR, TORCH_DEVICE

torch = pytest.importorskip("torch")
import dirk  # noqa: E402
from torch.nn import functional  # noqa: E402

SHAPES = [(33, 40, 72), (1, 8, 8), (0, 16, 16), (7, 24, 0), (20, 1, 9), (5, 18, 1)]


@pytest.fixture(autouse=True)
def device():
    torch.manual_seed(0)
    if ON_SIMULATOR:
        with dirk.simulate():
            yield
    else:
        yield


def draw(*shape, dtype=torch.bfloat16):
    return torch.randn(shape, device=TORCH_DEVICE).to(dtype)


def operands(shapes=SHAPES, dtype=torch.bfloat16):
    return [draw(m, k, dtype=dtype) for m, _, k in shapes], [draw(k, n, dtype=dtype) for _, n, k in shapes]


def integers(numbers):
    return torch.tensor(numbers, dtype=torch.int32, device=TORCH_DEVICE)


def assert_near(got, exact, error=2**-8):
    assert got.shape == exact.shape
    assert (got.double() - exact).norm() <= error * exact.norm()


def assert_products(results, a, b):
    assert isinstance(results, list)
    for d, left, right in zip(results, a, b, strict=True):
        assert_near(d, left.double() @ right.double())


@pytest.mark.parametrize(
    "shapes",
    [SHAPES, SHAPES[:1], [], [(9, 16, 24)] * 3, [(1 + i % 5, 8, 8 + i) for i in range(45)], [(0, 4, 4), (3, 0, 4)]],
    ids=["uneven", "one", "none", "pointer arrays", "a long table", "empty"],
)
def test_lists(shapes):
    a, b = operands(shapes)
    assert_products(dirk.grouped_gemm(a, b), a, b)


def test_lists_on_wgmma():
    """The bounds are large enough for it, and TMA cannot take the last product."""
    a, b = operands([(520, 8, 16), (8, 520, 16), (8, 8, 520), (70, 21, 13)])
    assert dirk.prepare(dirk.grouped_gemm, a, b) == 4
    assert_products(dirk.grouped_gemm(a, b), a, b)


def test_lists_of_views_with_an_epilogue_in_place():
    x, weights, whole = draw(12, 40), draw(56, 40), draw(12, 56, dtype=torch.float32)
    a, b = [x, x[2:, :24]], [weights[:32].T, weights[32:, 8:32].T]
    c, bias = [whole[:, :32], whole[2:, 32:]], draw(2, 32)
    exact = [(2 * a[g].double() @ b[g].double() + 0.5 * c[g] + bias[g, : c[g].shape[1]]).relu() for g in range(2)]
    untouched, two = whole[:2, 32:].clone(), torch.tensor(2.0, device=TORCH_DEVICE)
    results = dirk.grouped_gemm(tuple(a), b, c=c, out=c, beta=0.5, bias=bias, a_scale=two, activation="relu")
    for g in range(2):
        assert results[g] is c[g]
        assert_near(c[g], exact[g], 2**-20)
    assert torch.equal(whole[:2, 32:], untouched)


def test_lists_with_swiglu():
    a, b = operands([(9, 32, 16), (20, 12, 24)])
    for d, left, right in zip(dirk.grouped_gemm(a, b, activation="swiglu"), a, b):
        gate, up = (left.double() @ right.double()).chunk(2, -1)
        assert_near(d, functional.silu(gate) * up)


@pytest.mark.skipif(not ON_SIMULATOR, reason="NumPy's arrays are on the CPU")
def test_lists_of_integers_in_numpy():
    random = np.random.default_rng(0)
    a, b = ([random.integers(-128, 128, (s[i], s[j]), np.int8) for s in SHAPES] for i, j in ((0, 2), (2, 1)))
    for d, left, right in zip(dirk.grouped_gemm(a, b), a, b):
        np.testing.assert_array_equal(d, left.astype(np.int32) @ right, strict=True)


def restored(values, scale, block):
    by_element = scale.repeat_interleave(block[0], -2).repeat_interleave(block[1], -1)
    return values.double() * by_element[..., : values.shape[-2], : values.shape[-1]]


def test_lists_with_block_scales():
    shapes = [(1, 1, 130), (20, 140, 272), (5, 16, 128)]
    a, a_scale = zip(*[dirk.quantize(draw(m, k)) for m, _, k in shapes])
    w, w_scale = zip(*[dirk.quantize(draw(n, k), block=(128, 128)) for _, n, k in shapes])
    results = dirk.grouped_gemm(a, [x.T for x in w], a_scale=a_scale, b_scale=[x.T for x in w_scale])
    b = [restored(*pair, (128, 128)).T for pair in zip(w, w_scale)]
    assert_products(results, [restored(*pair, (1, 128)) for pair in zip(a, a_scale)], b)


def second(name, make):
    return lambda given: {name: [given[name][0], make(given)]}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda given: {"b": given["b"][:1]}, "a has 2 matrices, and b has 1"),
        (lambda given: {"b": draw(2, 8, 8)}, "b must be one too"),
        (lambda given: {"a": draw(2, 8, 8)}, "either ends or sizes"),
        (lambda given: {"ends": integers([1, 2])}, "do not go with ends"),
        (lambda given: {"a_scale": draw(8, dtype=torch.float32)}, "one float32, or a list"),
        (lambda given: {"scale_block": 128}, "describes block scales"),
        (lambda given: {"dtype": torch.float32}, "or dtype, not both"),
        (second("a", lambda given: None), r"a\[1\] must be a tensor"),
        (second("a", lambda given: draw(1, 8, 8)), r"a\[1\] has 3 dimensions"),
        (second("a", lambda given: draw(8, 8).half()), r"a\[0\] and a\[1\] differ in their type"),
        (second("a", lambda given: draw(8, 8).T), r"a\[1\] and a\[0\] differ in their layout"),
        (second("a", lambda given: draw(8, 16)[:, ::2]), "make both contiguous"),
        (second("b", lambda given: draw(9, 8)), r"b\[1\] has the shape \(9, 8\), and must be 8 x 8"),
        (second("out", lambda given: draw(7, 8)), r"out\[1\] has the shape \(7, 8\)"),
        (second("out", lambda given: given["out"][0]), r"out\[.\] overlaps out\[.\]"),
        (second("out", lambda given: given["a"][0]), r"out\[1\] overlaps a\[0\]"),
        (lambda given: {"c": given["out"][::-1]}, r"out\[.\] overlaps c\[.\]"),
    ],
)
def test_refusals_of_lists(change, words):
    given = {name: [draw(8, 8), draw(8, 8)] for name in ("a", "b", "out")}
    with pytest.raises(dirk.ArgumentError, match=words):
        dirk.grouped_gemm(**given | change(given))


def test_sizes_on_the_device():
    a, b, out = draw(4, 20, 40), draw(40, 24), draw(4, 20, 24)
    exact = out.double()
    for g, (m, n, k) in enumerate([(20, 24, 40), (0, 24, 40), (3, 10, 17), (20, 0, 0)]):
        exact[g, :m, :n] = a[g, :m, :k].double() @ b[:k, :n].double()
    dirk.grouped_gemm(a, b, sizes=integers([(99, 24, 99), (-1, 24, 40), (3, 10, 17), (20, 0, 0)]), out=out)
    assert_near(out, exact)
    for wrong in (integers([(1, 1, 1)] * 3), integers([[1] * 4] * 3).T, integers([(1, 1, 1)] * 4).float()):
        with pytest.raises(dirk.ArgumentError, match="must be contiguous int32 of 4 x 3"):
            dirk.grouped_gemm(a, b, sizes=wrong)


def test_sizes_with_block_scales():
    (a, a_scale), (w, w_scale) = dirk.quantize(draw(2, 20, 256)), dirk.quantize(draw(2, 136, 256), block=(128, 128))
    sizes = integers([(7, 136, 256), (20, 136, 256)])
    d = dirk.grouped_gemm(a, w.mT, sizes=sizes, a_scale=a_scale, b_scale=w_scale.mT)
    exact = restored(a, a_scale, (1, 128)) @ restored(w, w_scale, (128, 128)).mT
    assert_near(d[0, :7], exact[0, :7])
    assert_near(d[1], exact[1])


@pytest.mark.parametrize("ends", [[5, 304], [5, 200, 304]], ids=["two groups", "as many groups as blocks"])
def test_the_weights_gradient_in_fp8(ends):
    (dy, dy_scale), (x, x_scale) = dirk.quantize(draw(304, 24).T), dirk.quantize(draw(304, 40).T)
    dw = dirk.grouped_gemm(dy, x.T, integers(ends), a_scale=dy_scale, b_scale=x_scale.T)
    left, right = restored(dy, dy_scale, (1, 128)), restored(x, x_scale, (1, 128)).T
    assert_near(dw, torch.stack([left[:, span] @ right[span] for span in map(slice, [0, *ends], ends)]))


def test_scales_that_could_be_for_blocks_or_for_groups():
    a, b, ends = draw(8, 256, dtype=torch.float8_e4m3fn), draw(16, 256, dtype=torch.float8_e4m3fn).T, integers([7, 256])
    scale, spans = draw(2, 16, dtype=torch.float32), (slice(7), slice(7, 256))
    by_groups = torch.stack([a.double()[:, span] @ b.double()[span] for span in spans]) * scale[:, None]
    by_blocks = torch.stack([a.double()[:, span] @ restored(b, scale, (128, 1))[span] for span in spans])
    ones = torch.ones(2, 8, device=TORCH_DEVICE)
    assert_near(dirk.grouped_gemm(a, b, ends, b_scale=scale[:, None]), by_groups)
    assert_near(dirk.grouped_gemm(a, b, ends, b_scale=scale, a_scale=ones), by_groups)
    assert_near(dirk.grouped_gemm(a, b, ends, b_scale=scale, scale_block=128), by_blocks)
    with pytest.raises(dirk.ArgumentError, match="could be for blocks or for groups"):
        dirk.grouped_gemm(a, b, ends, b_scale=scale)


def test_ranges_with_the_rest_of_the_epilogue():
    """The rows after the last end are the largest, and do not count for amax."""
    a, b, residual, row_bias = draw(20, 16), draw(2, 16, 24), draw(20, 24), draw(20)
    a[13:] *= 100
    amax, half = draw(1, dtype=torch.float32), torch.tensor(0.5, device=TORCH_DEVICE)
    d = dirk.grouped_gemm(a, b, integers([4, 13]), residual=residual, row_bias=row_bias, d_scale=half, amax=amax)
    exact = torch.cat([a[:4].double() @ b[0].double(), a[4:13].double() @ b[1].double()])
    exact += residual[:13].double() + row_bias[:13, None]
    assert_near(d[:13], exact / 2)
    assert_near(amax[0], exact.abs().max(), 2**-20)
    for empty in (b[:0], b[0]):
        dirk.grouped_gemm(a, empty, integers([]), amax=amax.fill_(1))
        assert amax == 0


@pytest.mark.gpu
def test_a_graph_keeps_the_lists_and_replays_with_new_sizes():
    a, b = operands([(100 + 37 * i, 256, 264 + 8 * i) for i in range(30)])
    batch, sizes = draw(3, 512, 512), integers([(0, 0, 0)] * 3)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results, d = dirk.grouped_gemm(a, b), dirk.grouped_gemm(batch, batch, sizes=sizes)
    for m, n, k in ((512, 512, 512), (77, 264, 30)):
        dirk.grouped_gemm(b, [x.T for x in b])  # which has another table
        sizes.copy_(integers([m, n, k]))
        a[-1].normal_()
        graph.replay()
        assert_products(results, a, b)
        assert_near(d[:, :m, :n], batch[:, :m, :k].double() @ batch[:, :k, :n].double())

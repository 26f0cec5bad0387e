"""batch_invariant and amax, of dirk.gemm."""

import dirk as package
import dirk.torch as ours
import pytest
import torch
from built import ON_SIMULATOR, TORCH_DEVICE

E4M3 = torch.float8_e4m3fn
# D is small and k is long, so that the usual choice splits k for few rows and not for many.
ROWS, N, K = (140, 32, 1024) if ON_SIMULATOR else (2500, 1024, 4096)
SLICES = [slice(5, 6), slice(3, 20), slice(ROWS // 2, ROWS - 1)]


def drawn(*shape, dtype=torch.bfloat16):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape))).to(TORCH_DEVICE, dtype)


def with_epilogue(x, w, **options):
    residual = x[:, :N].float()
    return package.gemm(x, w.T, residual * 3, alpha=0.3, bias=w[0, :N], activation="gelu", residual=residual, **options)


def with_block_scales(x, w, **options):
    (a, a_scale), (b, b_scale) = package.quantize(x), package.quantize(w, block=(128, 128))
    return package.gemm(a, b.T, a_scale=a_scale, b_scale=b_scale.T, **options)


def with_packed_weights(x, w, **options):
    # With powers of two, bf16 holds the decoded weights, which only some of the kernels round to it.
    scales = (2 ** w[:, ::32, None].round() / 8).half().contiguous().view(torch.uint8)
    blocks = torch.cat([scales, w.contiguous().view(torch.uint8)[:, ::4].reshape(N, -1, 16)], 2)
    return package.gemm(x, package.pack("q4_0", blocks.flatten(1)), **options)


PRODUCTS = {
    "bf16": lambda x, w, **options: package.gemm(x, w.T, **options),
    "unaligned": lambda x, w, **options: package.gemm(x[:, :27].contiguous(), w[:, :27].T, **options),
    "f32": lambda x, w, **options: package.gemm(x.float() / 3, w.T.float() / 3, **options),
    "3xtf32": lambda x, w, **options: package.gemm(x.float() / 3, w.T.float() / 3, math="3xtf32", **options),
    "e4m3": lambda x, w, **options: package.gemm(x.to(E4M3), w.to(E4M3).T, **options),
    "epilogue": with_epilogue,
    "block scales": with_block_scales,
    "packed": with_packed_weights,
}


@pytest.mark.parametrize("name", PRODUCTS)
def test_a_row_has_the_same_bits_among_any_others(name):
    x, w, multiply = drawn(ROWS, K), drawn(N, K), PRODUCTS[name]
    whole = multiply(x, w, dtype=torch.float32, batch_invariant=True)
    for rows in SLICES:
        assert torch.equal(multiply(x[rows], w, dtype=torch.float32, batch_invariant=True), whole[rows]), rows
    usual = multiply(x[:1], w, dtype=torch.float32)
    assert (usual - whole[:1]).norm() < 1e-3 * usual.norm()


def test_under_enable():
    x, w = drawn(ROWS, K, dtype=torch.float32), drawn(N, K, dtype=torch.float32)
    with ours.enable(batch_invariant=True):
        whole = x @ w.T
        assert torch.equal(x[7:8] @ w.T, whole[7:8])
        assert torch.equal(torch.bmm(x[:6].view(3, 2, K), w.T.expand(3, K, N)).flatten(0, 1), whole[:6])
        with ours.enable(force=True):
            assert not torch.equal(x[7:8] @ w.T, whole[7:8])


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((2, 70, 40, 64), torch.bfloat16),
        ((1, 9, 24, 2048), torch.bfloat16),
        ((1, 35, 21, 40), torch.float32),
        ((1, 2, 50, 300), torch.float32),
    ],
)
def test_amax_comes_before_d_scale_and_counts_only_d(shape, dtype):
    """Beyond D's edges the epilogue sees zeros, which the function makes larger than any result."""
    batch, m, n, k = shape
    a, b = drawn(batch, m, k, dtype=dtype).abs(), drawn(k, n, dtype=dtype).abs()
    amax, quarter = torch.full((1,), 1e9, device=TORCH_DEVICE), torch.tensor(0.25, device=TORCH_DEVICE)
    function = "def epilogue(x):\n    return x - 4096\n"
    d = package.gemm(a, b, epilogue=function, d_scale=quarter, amax=amax, dtype=torch.float32)
    assert amax.item() == 4 * d.abs().max().item() < 4096
    a[-1, -1, 3] = torch.nan
    package.gemm(a, b, epilogue=function, d_scale=quarter, amax=amax, dtype=torch.float32)
    assert amax.isnan()
    for empty in (a[:, :0], a[:0]):
        package.gemm(empty, b, amax=amax.fill_(1))
        assert amax.item() == 0


def test_amax_is_refused():
    a, d = drawn(8, 8, dtype=torch.float32), torch.empty(8, 8, device=TORCH_DEVICE)
    with pytest.raises(package.ArgumentError, match="amax must be one float32"):
        package.gemm(a, a, amax=d[0])
    with pytest.raises(package.ArgumentError, match="amax"):
        package.gemm(a, a, amax=d[2, 2], out=d)
    with pytest.raises(package.UnsupportedError, match="amax is for real products"):
        package.gemm(a.cfloat(), a.cfloat(), amax=d[2, 2])

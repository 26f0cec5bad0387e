"""Block-scaled FP8 from Python and under PyTorch's operators, against PyTorch in f64."""

import dirk as package
import dirk.torch as ours
import pytest
import torch
from built import TORCH_DEVICE
from torch.nn import functional

E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2


def drawn(*shape, dtype=torch.bfloat16):
    """Each run of 32 along a row has a size of its own."""
    generator = torch.Generator().manual_seed(sum(shape))
    sizes = torch.rand(*shape[:-1], shape[-1], generator=generator).mul(6).exp2().repeat_interleave(32, -1)
    return (torch.randn(*shape, generator=generator) * sizes[..., : shape[-1]]).to(TORCH_DEVICE, dtype)


def by_element(scale, block, shape):
    return scale.repeat_interleave(block[0], -2).repeat_interleave(block[1], -1)[..., : shape[-2], : shape[-1]]


def quantized(x, block=(1, 128), dtype=E4M3, power_of_two=False):
    padded = functional.pad(x.float(), (0, -x.shape[-1] % block[1], 0, -x.shape[-2] % block[0]))
    largest = padded.abs().unflatten(-1, (-1, block[1])).unflatten(-3, (-1, block[0])).amax((-3, -1))
    scale = (largest.double() / torch.finfo(dtype).max).float().clamp(min=2.0**-126)
    scale = scale.cpu().double().log2().ceil().exp2().to(scale) if power_of_two else scale
    return (x.float() / by_element(scale, block, x.shape)).to(dtype), scale


def restored(values, scale, block):
    return values.double() * by_element(scale, block, values.shape).double()


def assert_product(d, a, b):
    """The tensor cores keep 13 bits of each block's sum."""
    assert d.shape == (a @ b).shape
    assert ((d.double() - a @ b).abs() <= 2**-11 * (a.abs() @ b.abs()) + torch.finfo(d.dtype).eps * (a @ b).abs()).all()


@pytest.mark.parametrize(
    ("shape", "source", "options"),
    [
        ((70, 384), torch.bfloat16, {}),
        ((2, 3, 5, 203), torch.float32, {"dtype": E5M2, "block": (1, 32), "power_of_two": True}),
        ((2, 140, 200), torch.float16, {"block": (128, 128)}),
        ((130, 136), torch.bfloat16, {"block": (128, 64)}),
    ],
)
def test_quantize(shape, source, options):
    x = drawn(*shape, dtype=source)
    x[..., 1, :128] = 0
    y, scale = package.quantize(x, **options)
    wanted, wanted_scale = quantized(x, **options)
    assert y.dtype == wanted.dtype and torch.equal(y.view(torch.uint8), wanted.view(torch.uint8))
    assert torch.equal(scale, wanted_scale)


@pytest.mark.parametrize(
    ("shape", "block"), [((200, 136), (1, 128)), ((2, 70, 131), (1, 32)), ((140, 264), (128, 128))]
)
def test_quantize_transposes(shape, block):
    x = drawn(*shape).mT
    (y, scale), (wanted, wanted_scale) = package.quantize(x, block=block), quantized(x, block)
    assert y.is_contiguous() and scale.mT.is_contiguous() and torch.equal(y.view(torch.uint8), wanted.view(torch.uint8))
    assert torch.equal(scale, wanted_scale)


def test_quantize_takes_any_strides_and_keeps_what_is_not_finite():
    x = drawn(256, 9).T
    x[2, 5], x[3, 200] = torch.nan, torch.inf
    scale_out = torch.empty(2, 12, device=TORCH_DEVICE).T[:9]
    y, scale = package.quantize(x, scale_out=scale_out)
    assert scale is scale_out and torch.equal(scale, quantized(x.nan_to_num(0, torch.inf))[1])
    assert y[2].float().isnan().nonzero().tolist() == [[5]] and y[3, 200].float().isnan()
    assert package.quantize(x[:0])[1].shape == (0, 2)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"block": 128}, "a pair"),
        ({"block": (0, 128)}, "extent of 0"),
        ({"block": (2, 128)}, "1 or 128 rows"),
        ({"dtype": torch.float16}, "it must be e4m3 or e5m2"),
        ({"scale_out": torch.empty(1, 1, device=TORCH_DEVICE).expand(4, 2)}, "scale"),
    ],
)
def test_quantize_refuses(options, words):
    with pytest.raises(package.Error, match=words):
        package.quantize(drawn(4, 256), **options)


def test_a_batch_with_shared_weights():
    a, a_scale = package.quantize(drawn(2, 20, 304))
    w, w_scale = package.quantize(drawn(150, 304), block=(128, 128))
    for keywords in ({"scale_block": 128}, {}):
        d = package.gemm(a, w.T, a_scale=a_scale, b_scale=w_scale.T, **keywords)
        assert_product(d, restored(a, a_scale, (1, 128)), restored(w, w_scale, (128, 128)).T)


def test_blocks_beside_one_number():
    a, w, w_scale = drawn(8, 128).clamp(-9, 9).to(E4M3), *quantized(drawn(40, 128), (1, 64))
    half = torch.tensor(0.5, device=TORCH_DEVICE)
    d = package.gemm(a, w.T, a_scale=half, b_scale=w_scale.T, scale_block=64, dtype=torch.float32)
    assert_product(d, a.double() / 2, restored(w, w_scale, (1, 64)).T)


@pytest.mark.parametrize(
    ("shapes", "options", "words"),
    [
        (((8, 3), (2, 1)), {}, r"a_scale has the shape \(8, 3\),.* \(8, 2\) or \(1, 2\)"),
        (((8, 2), (1, 2)), {}, r"b_scale has the shape \(1, 2\),.* \(2, 16\) or \(2, 1\)"),
        (((8,), (16,)), {"scale_block": 128}, "neither a_scale nor b_scale has blocks"),
        (((8, 2), (2, 1)), {"scale_block": 0}, "scale_block is 0"),
        (((8, 2), (2, 1)), {"scale_layout": "tiled"}, "has 16 elements, and its tiles have 512"),
    ],
)
def test_gemm_refuses(shapes, options, words):
    a_scale, b_scale = (torch.ones(shape, device=TORCH_DEVICE) for shape in shapes)
    with pytest.raises(package.ArgumentError, match=words):
        package.gemm(drawn(8, 256).to(E4M3), drawn(16, 256).to(E4M3).T, a_scale=a_scale, b_scale=b_scale, **options)


@pytest.mark.parametrize(("ends", "lines"), [([3, 3, 150, 161], 1), ([1, 9, 9], 1), ([70, 140], 128)])
def test_groups(ends, lines):
    a, a_scale = package.quantize(drawn(ends[-1], 272), block=(lines, 128))
    w, w_scale = package.quantize(drawn(len(ends), 136, 272), block=(128, 128))
    on_device = torch.tensor(ends, dtype=torch.int32, device=TORCH_DEVICE)
    d = package.grouped_gemm(a, w.mT, on_device, a_scale=a_scale, b_scale=w_scale.mT, scale_block=128)
    transposed = package.grouped_gemm(w, a.T, on_device, a_scale=w_scale, b_scale=a_scale.T)
    a, w = restored(a, a_scale, (lines, 128)), restored(w, w_scale, (128, 128))
    for group, rows in enumerate(map(slice, [0, *ends], ends)):
        assert_product(d[rows], a[rows], w[group].T)
        assert_product(transposed.T[rows], a[rows], w[group].T)


def by_columns(scale):
    return scale.T.contiguous().T


@pytest.mark.parametrize("lines", [(1, 128), (1, 1), (128, 1)])
def test_scaled_mm(lines):
    blocks = [(each, 128) for each in lines]
    (a, a_scale), (w, w_scale) = quantized(drawn(128, 256), blocks[0]), quantized(drawn(256, 256), blocks[1])
    recipes = {1: functional.ScalingType.BlockWise1x128, 128: functional.ScalingType.BlockWise128x128}
    a_recipe, w_recipe = (
        (by_columns(scale) if each == 1 else functional.pad(scale, (0, 2), value=torch.nan).T, recipes[each])
        for scale, each in zip((a_scale, w_scale), lines)
    )
    ours.counts(reset=True)
    with ours.enable(force=True):
        first = torch._scaled_mm(a, w.T, by_columns(a_scale), w_scale.T, out_dtype=torch.bfloat16)
        second = functional.scaled_mm(a, w.T, *a_recipe, *w_recipe, output_dtype=torch.bfloat16)
    assert ours.counts()["_scaled_mm"].taken == ours.counts()["_scaled_mm_v2"].taken == 1
    assert torch.equal(first, second)
    assert_product(first, restored(a, a_scale, blocks[0]), restored(w, w_scale, blocks[1]).T)

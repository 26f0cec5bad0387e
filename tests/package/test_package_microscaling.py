"""MXFP8, MXFP4 and NVFP4 from Python, against PyTorch in f64."""

import dirk as package
import pytest
import torch
from built import TORCH_DEVICE

FP4 = torch.tensor([sign * size for sign in (1, -1) for size in (0, 0.5, 1, 1.5, 2, 3, 4, 6)], dtype=torch.float64)


def drawn(shape, dtype, block, scale_dtype):
    """An operand whose rows run along k, its scales, and the numbers that they stand for."""
    generator = torch.Generator().manual_seed(sum(shape))
    codes = torch.randint(16, shape, generator=generator)
    scales = torch.randint(-2, 3, (*shape[:-1], shape[-1] // block), generator=generator).double().exp2()
    if dtype is torch.float4_e2m1fn_x2:
        stored = (codes[..., ::2] | codes[..., 1::2] << 4).to(TORCH_DEVICE, torch.uint8).view(dtype)
    else:
        stored = FP4[codes].to(TORCH_DEVICE, dtype)
    return stored, scales.float().to(TORCH_DEVICE, scale_dtype), FP4[codes] * scales.repeat_interleave(block, -1)


@pytest.mark.parametrize(
    "form",
    [
        (torch.float8_e4m3fn, 32, torch.float8_e8m0fnu),
        (torch.float4_e2m1fn_x2, 32, torch.float8_e8m0fnu),
        (torch.float4_e2m1fn_x2, 16, torch.float8_e4m3fn),
    ],
    ids=["MXFP8", "MXFP4", "NVFP4"],
)
def test_a_batch_of_products(form):
    (a, a_scale, x), (w, w_scale, y) = drawn((2, 5, 96), *form), drawn((2, 24, 96), *form)
    d = package.gemm(a, w.mT, a_scale=a_scale, b_scale=w_scale.mT, scale_block=form[1], dtype=torch.float32)
    assert torch.equal(d.cpu().double(), x @ y.mT)


def test_fp4_is_refused_as_an_output_and_in_a_convolution():
    a, _, _ = drawn((8, 32), torch.float4_e2m1fn_x2, 32, torch.float32)
    assert package.gemm(a, a.T).dtype is torch.bfloat16
    with pytest.raises(package.Error, match="e2m1"):
        package.gemm(a, a.T, out=torch.empty_like(a)[:, :8])
    with pytest.raises(package.UnsupportedError, match="e2m1"):
        package.conv(a.view(1, 8, 4, 4), a.view(1, 8, 4, 4))

"""dirk.pack, and its results in dirk.gemm and dirk.grouped_gemm."""

import copy
import pickle

import dirk as package
import gguf
import numpy as np
import pytest
import torch
from built import TORCH_DEVICE
from packed import Weights, draw

DTYPES = {"u8": torch.uint8, "s32": torch.int32, "f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32}
DTYPES["e4m3"] = torch.float8_e4m3fn


def stored(weights):
    """The tensors as a checkpoint has them, and the weights that they stand for, as (matrix, k, n)."""
    checkpoint = draw(weights)
    tensors = {}
    for name, (kind, bits) in checkpoint.tensors.items():
        tensor = torch.from_numpy(bits.view(np.uint8).copy()).view(DTYPES[kind]).to(TORCH_DEVICE)
        tensor = tensor.squeeze((1, 2)) if name in ("g_idx", "global_scale") else tensor
        tensors[name] = tensor if weights.matrices > 1 else tensor[0]
    return checkpoint.format, tensors, torch.from_numpy(checkpoint.values).mT.to(TORCH_DEVICE)


def drawn(*shape, dtype=torch.bfloat16):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape))).to(TORCH_DEVICE, dtype)


def assert_close(got, exact):
    assert got.shape == exact.shape
    assert (got - exact).norm() <= 2 * torch.finfo(got.dtype).eps * exact.norm()


@pytest.mark.parametrize(
    "weights",
    [
        Weights("gptq", 40, 256, g_idx="shuffled"),
        Weights("awq", 40, 256),
        Weights("nvfp4", 40, 256, scale_rows=0),
        Weights("fp8", 136, 200, scale_rows=128),
        Weights("q4_k", 40, 256),
    ],
    ids=lambda weights: weights.format,
)
def test_a_linear_layer(weights):
    format, tensors, (values,) = stored(weights)
    packed = package.pack(format, **tensors)
    assert (packed.format, packed.shape) == (format, (weights.k, weights.n))
    x, bias = drawn(3, 1, weights.k), drawn(weights.n)
    assert_close(package.gemm(x, packed, bias=bias), x.double() @ values + bias)


def test_numpy_arrays_that_gguf_quantised():
    if TORCH_DEVICE != "cpu":
        pytest.skip("NumPy's arrays are for the simulator")
    random = np.random.default_rng(0)
    kind = gguf.GGMLQuantizationType.Q4_0
    data = gguf.quantize(random.standard_normal((24, 96), np.float32), kind)
    data.flags.writeable = False  # as GGUFReader maps it
    x = random.standard_normal((2, 96)).astype(np.float16)
    got = package.gemm(x, package.pack("q4_0", data))
    assert_close(torch.from_numpy(got), torch.from_numpy(x.astype(float) @ gguf.dequantize(data, kind).T))


def test_experts_as_gpt_oss_stores_them():
    _, tensors, values = stored(Weights("mxfp4", 64, 96, 3))
    packed = package.pack("mxfp4", tensors["data"].unflatten(-1, (3, 16)), tensors["scales"])
    assert packed.shape == (3, 96, 64)
    x, bias = drawn(9, 96), drawn(3, 64)
    ends = torch.tensor([4, 4, 9], dtype=torch.int32, device=TORCH_DEVICE)
    gates, ups = torch.cat([x[:4].double() @ values[0] + bias[0], x[4:].double() @ values[2] + bias[2]]).chunk(2, 1)
    assert_close(package.grouped_gemm(x, packed, ends, bias=bias, activation="swiglu"), gates * gates.sigmoid() * ups)
    assert_close(package.gemm(x, packed), x.double() @ values)


def test_an_expert_layer():
    (_, up_tensors, up), (_, down_tensors, down) = (stored(Weights("q4_0", n, k, 3)) for n, k in ((64, 96), (96, 32)))
    layers = [package.pack("q4_0", **tensors) for tensors in (up_tensors, down_tensors)]
    x, weights, bias = drawn(1, 4, 96, dtype=torch.float16), drawn(1, 4, 2, dtype=torch.float32), drawn(3, 96)
    choices = torch.tensor([[[0, 2], [2, 1], [2, 0], [0, 2]]], device=TORCH_DEVICE)
    gates, ups = torch.einsum("btk,btckn->btcn", x.double(), up[choices]).chunk(2, -1)
    outputs = torch.einsum("btck,btckn->btcn", gates * gates.sigmoid() * ups, down[choices]) + bias[choices]
    got = package.torch.experts(x, choices, weights, *layers, down_bias=bias)
    assert_close(got, (outputs * weights[..., None]).sum(2))
    with pytest.raises(package.UnsupportedError, match="packed weights have no gradients"):
        package.torch.experts(x.requires_grad_(), choices, weights, *layers)


def test_each_expert_has_its_own_global_scale():
    _, tensors, values = stored(Weights("nvfp4", 24, 64, 2, scale_rows=0))
    x = drawn(2, 3, 64)
    assert_close(package.gemm(x, package.pack("nvfp4", **tensors)), x.double() @ values)
    with pytest.raises(package.UnsupportedError, match="nvfp4 weights have a scale for each column already"):
        package.gemm(x, package.pack("nvfp4", **tensors), b_scale=drawn(24))


def test_tensors_of_any_strides_and_a_scale_for_each_output():
    _, tensors, (values,) = stored(Weights("fp8", 24, 80))
    data = tensors["data"].T.contiguous().T
    x = drawn(2, 80)
    assert_close(package.gemm(x, package.pack("fp8", data, tensors["scales"][:, 0])), x.double() @ values)


def test_mistakes_are_refused_with_the_sizes():
    _, tensors, _ = stored(Weights("gptq", 24, 256))
    with pytest.raises(package.ArgumentError, match=r"scales is 24 x 2, but data is 32 x 24"):
        package.pack("gptq", tensors["data"], tensors["scales"].T)
    with pytest.raises(package.ArgumentError, match=r"data has the shape \(24,\)"):
        package.pack("gptq", tensors["data"][0], tensors["scales"])
    with pytest.raises(package.ArgumentError, match="g_idx has elements of 64 bits"):
        package.pack("gptq", **tensors, g_idx=torch.zeros(256, dtype=torch.int64, device=TORCH_DEVICE))
    packed = package.pack("gptq", **tensors)
    with pytest.raises(package.ArgumentError, match=r"b has the shape \(256, 24\), and must be 128 x 24"):
        package.gemm(drawn(2, 128), packed)
    with pytest.raises(package.UnsupportedError, match="A is f32"):
        package.gemm(drawn(2, 256, dtype=torch.float32), packed)
    with pytest.raises(TypeError, match="for this process only"):
        pickle.dumps(packed)
    assert copy.deepcopy([packed])[0] is packed
    assert package.gemm(drawn(0, 256), packed).shape == (0, 24)

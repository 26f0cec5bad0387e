"""GPT-2 with 4-bit layers gives the logits of its dequantised twin. GPT2_WEIGHTS names model.safetensors of
openai-community/gpt2."""

import json
import os

import dirk as package
import gguf
import numpy as np
import pytest
import torch
from built import TORCH_DEVICE
from packed.checkpoints import nibbles
from torch.nn import functional

PROMPT = [464, 3139, 286, 4881, 318]  # "The capital of France is"
LAYERS, HEADS, GROUP = 12, 12, 128


def read_safetensors(path):
    data = np.memmap(path, mode="c")
    start = 8 + int(data[:8].view("<u8")[0])
    header = json.loads(bytes(data[8:start]))
    header.pop("__metadata__", None)
    body = np.array(data[start:])  # a copy, which is aligned
    return {name: body[slice(*x["data_offsets"])].view("f4").reshape(x["shape"]) for name, x in header.items()}


def on_device(array):
    return torch.from_numpy(array).to(TORCH_DEVICE)


def as_q4_0(weights):
    """Each of these takes weights of (k, n), and gives them packed, and as the numbers that they then stand for."""
    data = gguf.quantize(np.ascontiguousarray(weights.T), gguf.GGMLQuantizationType.Q4_0)
    return package.pack("q4_0", on_device(data)), on_device(gguf.dequantize(data, gguf.GGMLQuantizationType.Q4_0).T)


def as_gptq(weights):
    """It rounds to nearest."""
    groups = weights.reshape(-1, GROUP, weights.shape[1])
    scales = (np.ptp(groups, 1) / 15).astype(np.float16)[:, None]
    zeros = np.rint(-groups.min(1, keepdims=True) / scales).clip(1, 15)
    codes = (np.rint(groups / scales) + zeros).clip(0, 15)
    words = nibbles(codes.reshape(weights.shape), 0, np.uint32), nibbles(zeros[:, 0] - 1, 1, np.uint32)
    data, stored_zeros = (on_device(x.view(np.int32)) for x in words)
    packed = package.pack("gptq", data, on_device(scales[:, 0]), stored_zeros)
    return packed, on_device(((codes - zeros) * scales).reshape(weights.shape))


def logits_of(tensors, linear):
    def norm(x, name):
        return functional.layer_norm(x, x.shape[-1:], tensors[f"{name}.weight"], tensors[f"{name}.bias"])

    x = tensors["wte.weight"][PROMPT] + tensors["wpe.weight"][: len(PROMPT)]
    for layer in (f"h.{i}" for i in range(LAYERS)):
        heads = linear(norm(x, f"{layer}.ln_1"), f"{layer}.attn.c_attn").view(len(x), 3, HEADS, -1).permute(1, 2, 0, 3)
        attended = functional.scaled_dot_product_attention(*heads, is_causal=True).transpose(0, 1).flatten(1)
        x = x + linear(attended, f"{layer}.attn.c_proj")
        hidden = functional.gelu(linear(norm(x, f"{layer}.ln_2"), f"{layer}.mlp.c_fc"), approximate="tanh")
        x = x + linear(hidden, f"{layer}.mlp.c_proj")
    return norm(x, "ln_f") @ tensors["wte.weight"].T


@pytest.mark.skipif("GPT2_WEIGHTS" not in os.environ, reason="needs GPT2_WEIGHTS")
def test_the_logits_are_those_of_the_dequantised_twin():
    arrays = read_safetensors(os.environ["GPT2_WEIGHTS"])
    tensors = {name: on_device(array) for name, array in arrays.items()}
    names = [name.removesuffix(".weight") for name in arrays if ".c_" in name and name.endswith(".weight")]
    layers = {name: (as_gptq if "mlp" in name else as_q4_0)(arrays[f"{name}.weight"]) for name in names}
    assert len(layers) == 4 * LAYERS

    def packed_linear(x, name):
        return package.gemm(x.half().contiguous(), layers[name][0], bias=tensors[f"{name}.bias"], dtype=torch.float32)

    got = logits_of(tensors, packed_linear)
    twin = logits_of(tensors, lambda x, name: x @ layers[name][1] + tensors[f"{name}.bias"])
    original = logits_of(tensors, lambda x, name: x @ tensors[f"{name}.weight"] + tensors[f"{name}.bias"])
    error, quantising = (got - twin).abs().max(), (twin - original).abs().max()
    print(f"the logits differ by up to {error:.4f} from the twin's, and those by {quantising:.1f} from the original's")
    assert error < quantising / 100
    assert torch.equal(got.argmax(-1), twin.argmax(-1))

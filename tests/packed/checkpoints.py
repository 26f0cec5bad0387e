"""Random quantised weights, as checkpoints store them, and the numbers that they stand for.

GGUF's blocks are random bytes, which the gguf package decodes. The other formats are drawn as numbers, and then laid
out by their definitions."""

from __future__ import annotations

from dataclasses import dataclass

import gguf
import numpy as np
from gemm.problem import Brief
from numerics import FP8_VALUES, rounded, to_bits

E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
# The bytes of a block at which its f16 numbers start, and the size of those that makes weights of about 0.1.
GGUF_SCALES = {
    "q4_0": ((0,), 2e-2),
    "q4_1": ((0, 2), 2e-2),
    "q5_0": ((0,), 1e-2),
    "q5_1": ((0, 2), 1e-2),
    "q8_0": ((0,), 1e-3),
    "q4_k": ((0, 2), 5e-4),
    "q5_k": ((0, 2), 3e-4),
    "q6_k": ((208,), 1e-4),
    "gguf_mxfp4": ((), 0),
}
WITH_OFFSETS = ("q4_1", "q5_1", "q4_k", "q5_k")
FORMATS = ("gptq", "gptq_v2", "awq", "mxfp4", "nvfp4", "fp8", *GGUF_SCALES)


@dataclass(frozen=True, repr=False)
class Weights(Brief):
    format: str
    n: int
    k: int
    matrices: int = 1
    group: int = 128  # of GPTQ, AWQ and FP8
    scale_kind: str = "f16"  # of GPTQ and AWQ
    has_zeros: bool = True  # of GPTQ
    g_idx: str = ""  # "sorted", "shuffled", or "random", which makes groups of unequal sizes
    scale_rows: int = 1  # that share one of FP8's scales, or NVFP4's global one; 0 means all
    seed: int = 0


@dataclass
class Checkpoint:
    format: str  # as dirk.pack names it
    tensors: dict  # by name: the type, and the bits as (matrix, row, column)
    values: np.ndarray  # (matrix, n, k), exactly
    magnitudes: np.ndarray  # the greatest term of each, which bounds what rounding does to it
    group_size: int = 0


def nibbles(codes, axis, item, order=None):
    """Packs neighbours along an axis into items, from the lowest nibble."""
    count = 2 * np.dtype(item).itemsize
    codes = np.moveaxis(codes, axis, -1)
    codes = np.pad(codes, [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % count)])
    codes = codes.reshape(*codes.shape[:-1], -1, count)[..., order or range(count)].astype(item)
    words = np.bitwise_or.reduce(codes << 4 * np.arange(count, dtype=item), -1)
    return np.ascontiguousarray(np.moveaxis(words, -1, axis))


def spread(scales, block, shape):
    return np.repeat(np.repeat(scales, block[0], 1), block[1], 2)[:, : shape[1], : shape[2]]


def draw_gguf(weights, shape, random):
    name = weights.format.removeprefix("gguf_")
    kind = gguf.GGMLQuantizationType[name.upper()]
    block, size = gguf.GGML_QUANT_SIZES[kind]
    data = random.integers(0, 256, (*shape[:2], weights.k // block, size), np.uint8)
    starts, scale = GGUF_SCALES[weights.format]
    for start in starts:
        data[..., start : start + 2] = (random.standard_normal((*data.shape[:3], 1)) * scale).astype("f2").view("u1")
    if not starts:
        data[..., 0] = random.integers(118, 128, data.shape[:3])
    data = data.reshape(*shape[:2], -1)
    values = gguf.dequantize(data, kind).astype(np.float64)
    magnitudes = np.abs(values)
    if name in WITH_OFFSETS:
        magnitudes = 2 * np.repeat(magnitudes.reshape(*shape[:2], -1, 32).max(-1), 32, -1)
    return Checkpoint(name, {"data": ("u8", data)}, values, magnitudes)


def draw_integers(weights, shape, random):
    matrices, n, k = shape
    groups = -(-k // weights.group)
    g_idx = np.tile(np.arange(k) // weights.group, (matrices, 1))
    if weights.g_idx == "shuffled":
        g_idx = random.permuted(g_idx, axis=1)
    elif weights.g_idx == "random":
        g_idx = random.integers(0, groups, g_idx.shape)
    codes = random.integers(0, 16, (matrices, k, n), np.int8)
    scales = rounded(random.standard_normal((matrices, groups, n)) * 0.02, weights.scale_kind)
    stored_zeros = random.integers(0, 16, scales.shape, np.int8)
    zeros = stored_zeros + (weights.format == "gptq") if weights.has_zeros else np.full_like(stored_zeros, 8)
    values = np.stack([(s[g] * (q - z[g])).T for q, s, z, g in zip(codes, scales, zeros, g_idx)])

    order = [0, 2, 4, 6, 1, 3, 5, 7] if weights.format == "awq" else None
    tensors = {"data": ("s32", nibbles(codes, 2 if order else 1, np.uint32, order))}
    tensors["scales"] = (weights.scale_kind, to_bits(scales, weights.scale_kind))
    if weights.has_zeros:
        tensors["zeros"] = ("s32", nibbles(stored_zeros, 2, np.uint32, order))
    if weights.g_idx:
        tensors["g_idx"] = ("s32", g_idx[:, None].astype(np.uint32))
    return Checkpoint(weights.format, tensors, values, np.abs(values), 0 if weights.g_idx else weights.group)


def draw_fp4(weights, shape, random):
    matrices, n, k = shape
    codes = random.integers(0, 16, shape, np.uint8)
    tensors = {"data": ("u8", nibbles(codes, 2, np.uint8))}
    if weights.format == "mxfp4":
        powers = random.integers(116, 131, (matrices, n, -(-k // 32)), np.uint8)
        tensors["scales"] = ("u8", powers)
        scales = spread(2.0 ** (powers - 127.0), (1, 32), shape)
    else:
        bits = random.integers(0, 127, (matrices, n, -(-k // 16)), np.uint8)
        global_scale = rounded(random.uniform(1e-4, 1e-3, (matrices, n if weights.scale_rows else 1, 1)), "f32")
        tensors |= {"scales": ("e4m3", bits), "global_scale": ("f32", to_bits(global_scale, "f32"))}
        scales = spread(FP8_VALUES["e4m3"][bits], (1, 16), shape) * global_scale
    values = E2M1[codes] * scales
    return Checkpoint(weights.format, tensors, values, np.abs(values))


def draw_fp8(weights, shape, random):
    matrices, n, k = shape
    codes = random.integers(0, 127, shape, np.uint8) | random.integers(0, 2, shape, np.uint8) << 7
    block = (weights.scale_rows or n, weights.group)
    scales = rounded(random.uniform(1e-5, 1e-3, (matrices, -(-n // block[0]), -(-k // block[1]))), "f32")
    values = FP8_VALUES["e4m3"][codes] * spread(scales, block, shape)
    tensors = {"data": ("e4m3", codes), "scales": ("f32", to_bits(scales, "f32"))}
    return Checkpoint("fp8", tensors, values, np.abs(values), weights.group)


def draw(weights):
    shape = (weights.matrices, weights.n, weights.k)
    drawers = {"gptq": draw_integers, "gptq_v2": draw_integers, "awq": draw_integers}
    drawers |= {"mxfp4": draw_fp4, "nvfp4": draw_fp4, "fp8": draw_fp8}
    return drawers.get(weights.format, draw_gguf)(weights, shape, np.random.default_rng([weights.seed, *shape]))

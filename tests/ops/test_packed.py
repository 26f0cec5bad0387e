"""Products with packed weights, through the C API, beside the gguf package and the formats' definitions."""

from dataclasses import replace

import numpy as np
import pytest
from environment import DEVICE
from gemm.memory import Memory
from gemm.tilings import TilingHandle
from hypothesis import given, settings
from hypothesis import strategies as st
from libdirk import Handle
from packed import FORMATS, Product, Weights, check

IS_GPU = DEVICE != "sim"


@pytest.fixture(scope="module")
def ampere():
    with Handle("sm_80") as opened:
        yield opened


def depth(format, k):
    """The nearest k from there on that the format can have."""
    unit = 256 if format.endswith("_k") else 8 if format in ("gptq", "gptq_v2", "awq", "mxfp4", "nvfp4", "fp8") else 32
    return -(-k // unit) * unit


@pytest.mark.parametrize("kind", ["f16", "bf16"])
@pytest.mark.parametrize("format", FORMATS)
def test_every_weight_is_decoded(handle, format, kind):
    k = depth(format, 160)
    check(handle, Product(Weights(format, 24, k), k, kind, picks=True))


@pytest.mark.parametrize("format", FORMATS)
def test_the_portable_kernel(ampere, format):
    kind = ("f16", "bf16")[FORMATS.index(format) % 2]
    check(ampere, Product(Weights(format, 72, depth(format, 200)), 5, kind))

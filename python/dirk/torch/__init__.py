"""Dirk's kernels as PyTorch operators and layers. docs/python.md is the manual."""

from ._attention import attention
from ._convert import convert
from ._cutlass import (
    GaussianInitConfig,
    RandomInitConfig,
    ScalarInitConfig,
    TensorInitType,
    convert_cute_tensor,
    create_and_permute_torch_tensor,
    current_stream,
    cute_tensor_like,
    default_stream,
    dtype,
    from_dlpack,
    get_leading_dim,
    matrix,
)
from ._dispatch import Count, counts, disable, enable
from ._experts import experts
from ._functions import conv, conv_transpose, linear, matmul
from ._layers import Conv1d, Conv2d, Conv3d, ConvTranspose1d, ConvTranspose2d, ConvTranspose3d, Linear
from ._prepare import prepare
from ._transformers import register_experts

__all__ = [
    "Conv1d",
    "Conv2d",
    "Conv3d",
    "ConvTranspose1d",
    "ConvTranspose2d",
    "ConvTranspose3d",
    "Count",
    "GaussianInitConfig",
    "Linear",
    "RandomInitConfig",
    "ScalarInitConfig",
    "TensorInitType",
    "attention",
    "conv",
    "conv_transpose",
    "convert",
    "convert_cute_tensor",
    "counts",
    "create_and_permute_torch_tensor",
    "current_stream",
    "cute_tensor_like",
    "default_stream",
    "disable",
    "dtype",
    "enable",
    "experts",
    "from_dlpack",
    "get_leading_dim",
    "linear",
    "matmul",
    "matrix",
    "prepare",
    "register_experts",
]

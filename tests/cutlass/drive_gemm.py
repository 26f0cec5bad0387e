"""Runs one of the GEMM examples on a (M, K), b (N, K) and a result of (M, N), each with a last mode of batches."""

import dirk
import settings
from dirk import cute
from dirk.cute import runtime


def operand(name, leading, dtype):
    """The file holds the modes from slowest to fastest."""
    tensor = runtime.load(f"{name}.npy", dirk.dtype(dtype))
    tensor = tensor.permute(1, 2, 0) if leading == 1 else tensor.permute(2, 1, 0)
    if settings.example == "sgemm":
        tensor = runtime.from_dlpack(tensor[None, None, 0])
    if settings.dynamic:
        tensor.mark_layout_dynamic(leading).mark_compact_shape_dynamic(leading, divisibility=16 // tensor.dtype.bytes)
    return tensor


types = (settings.inputs, settings.inputs, settings.output)
a, b, c = [operand(*x) for x in zip("abc", settings.leading, types)]
stream, extra = runtime.make_fake_stream(), ()
accumulator = dirk.Int32 if a.dtype.is_integer else dirk.Float32
clusters = dirk.utils.HardwareInfo().get_max_active_clusters(cute.size(settings.cluster))

if settings.example == "sgemm":
    from sgemm import SGemm

    cute.compile[cute.GenerateLineInfo](SGemm(), a, b, c, stream=stream)(a, b, c)
else:
    if settings.example == "tensorop_gemm":
        from tensorop_gemm import TensorOpGemm

        gemm = TensorOpGemm(a.dtype, c.dtype, accumulator, (2, 2, 1), settings.leading[2] == 0)
    elif settings.example == "dense_gemm":
        from dense_gemm import HopperWgmmaGemmKernel

        gemm = HopperWgmmaGemmKernel(accumulator, settings.tile, settings.cluster)
    elif settings.example == "dense_gemm_persistent":
        from dense_gemm_persistent import HopperWgmmaGemmPersistentKernel

        gemm, extra = (
            HopperWgmmaGemmPersistentKernel(accumulator, settings.tile, settings.cluster, 2, True),
            (clusters,),
        )
    elif settings.example == "dense_gemm_fp8_2xacc":
        from dense_gemm_fp8_2xacc import HopperFP8WarpSpecialized2xAccGemmKernel

        gemm = HopperFP8WarpSpecialized2xAccGemmKernel(settings.tile, settings.cluster, 1, False)
        extra = (runtime.from_list([0.5]), runtime.from_list([2.0]), clusters)
    else:
        from dense_gemm_fp8_gelu_persistent import HopperFP8GeluPersistentGemmKernel

        gemm = HopperFP8GeluPersistentGemmKernel(accumulator, settings.tile, settings.cluster, 1, True)
        extra = (0.125, True, clusters)
    gemm(a, b, c, *extra, stream)
runtime.save("out.npy", c)

import dirk
from dirk import Float32, Int32
from dirk.cute import runtime
from fmha import HopperFusedMultiHeadAttentionForward, fmha_utils
from settings import causal, dtype, persistent, scale

# (batch, position, key's head, query's head within that, feature)
q, k, v = [runtime.load(f"{name}.npy", dirk.dtype(dtype)) for name in "qkv"]
o, lse = runtime.zeros(q.shape, q.dtype), runtime.zeros((*q.shape[:4], 1))
tensors = [x.permute(1, 4, 3, 2, 0).mark_layout_dynamic(1) for x in (q, k, v, o, lse)]
if v.dtype.width == 8:  # wgmma needs its positions contiguous, and the file has them last
    tensors[2] = v.permute(4, 1, 3, 2, 0).mark_layout_dynamic(0)
mask = fmha_utils.MaskEnum.WINDOW_MASK if causal else fmha_utils.MaskEnum.RESIDUAL_MASK
attention = HopperFusedMultiHeadAttentionForward(Float32, Float32, (64, 128, q.shape[4]), persistent, mask)
attention(
    *tensors, scale * 1.4426950408889634, scale, 1.0, None, Int32(0) if causal else None, runtime.make_fake_stream()
)
runtime.save("out.npy", o)

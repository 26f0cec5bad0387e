import dirk
from dirk.cute import runtime
from flash_attention_v2 import FlashAttentionForwardAmpere
from settings import block, causal, dtype, scale

q, k, v = [runtime.load(f"{name}.npy", dirk.dtype(dtype)) for name in "qkv"]
o = runtime.zeros(q.shape, q.dtype)
tensors = [x.mark_layout_dynamic(3).mark_compact_shape_dynamic(3, (0, 1, 2, 3), 8) for x in (q, k, v, o)]
FlashAttentionForwardAmpere(q.shape[3], *block, 128, causal)(*tensors, scale, runtime.make_fake_stream())
runtime.save("out.npy", o)

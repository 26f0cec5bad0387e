import dirk
from dirk.cute import runtime
from hstu_attention import HSTUAttentionForwardAmpere
from settings import block, causal, dtype

q, k, v, bias = [runtime.load(f"{name}.npy", dirk.dtype(dtype)) for name in ("q", "k", "v", "bias")]
o = runtime.zeros(q.shape, q.dtype)
tensors = [x.mark_layout_dynamic(3).mark_compact_shape_dynamic(3, (0, 1, 2, 3), 8) for x in (q, k, v, o, bias)]
batches, queries, heads, features = q.shape
attention = HSTUAttentionForwardAmpere(
    q.dtype, batches, queries, k.shape[1], heads, features, *block, 128, causal, causal, causal
)
attention(*tensors, runtime.make_fake_stream())
runtime.save("out.npy", o)

"""dirk.attention, dirk.torch.attention, and scaled_dot_product_attention under enable(), against PyTorch in f64."""

import contextlib

import dirk
import dirk.torch as ours
import numpy as np
import pytest
import torch
from built import ON_SIMULATOR, TORCH_DEVICE
from dirk.torch import _rule
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention as sdpa

FORWARD, BACKWARD = "scaled_dot_product_attention", "scaled_dot_product_attention_backward"


@pytest.fixture(autouse=True)
def _fresh():
    torch.manual_seed(0)
    ours.counts(reset=True)


def normal(*shape, dtype=torch.float16):
    return torch.randn(shape, device=TORCH_DEVICE).to(dtype)


def inputs(queries=24, keys=40, size=32, kv_heads=2, **options):
    """Each has its tokens before its heads, as a model's projections give them."""
    shapes = (queries, 4), (keys, kv_heads), (keys, kv_heads)
    return [normal(2, *shape, size, **options).transpose(1, 2) for shape in shapes]


def integers(*values):
    return torch.tensor(values, dtype=torch.int32, device=TORCH_DEVICE)


def exact(q, k, v, mask=None, **options):
    mask = mask.double() if mask is not None and mask.is_floating_point() else mask
    with sdpa_kernel(SDPBackend.MATH):
        return sdpa(q.double(), k.double(), v.double(), mask, enable_gqa=q.dim() > 2, **options)


def assert_near(got, wanted):
    """To a few roundings of the largest element."""
    assert got.shape == wanted.shape
    assert (got.double() - wanted).abs().max() <= 2 * torch.finfo(got.dtype).eps * wanted.abs().max()


def with_gradients(function, tensors):
    leaves = [x.detach().requires_grad_() for x in tensors]
    out = function(*leaves)
    weights = torch.linspace(-1, 1, 17, device=TORCH_DEVICE)[torch.arange(out.numel()) * 7 % 17].view(out.shape)
    return [out.detach(), *torch.autograd.grad(out, leaves, weights.to(out.dtype))]


@pytest.mark.parametrize("leading", [(), (3,), (2, 3), (2, 2, 3)], ids=str)
def test_shapes_are_those_of_pytorch(leading):
    q, k, v = normal(*leading, 20, 32), normal(*leading, 30, 32), normal(*leading, 30, 16)
    assert_near(dirk.attention(q, k, v, True, 0.3), exact(q, k, v, is_causal=True, scale=0.3))


def test_what_is_broadcast():
    q, k, v = inputs()
    mask, bias = normal(24, 40) > -1, normal(2, 1, 1, 40)
    assert_near(dirk.attention(q, k[:1], v[:1, :1], bias=mask), exact(q, k[:1], v[:1, :1], mask))
    assert_near(dirk.attention(q, k, v, bias=bias), exact(q, k, v, bias))
    assert_near(dirk.attention(q, k, v, scale=0), exact(q, k, v, scale=0))


def test_a_window_and_the_log_sum_exp():
    q, k, v = inputs(kv_heads=4)
    after = torch.arange(40, device=TORCH_DEVICE) - torch.arange(16, 40, device=TORCH_DEVICE)[:, None]
    for options, mask in [
        ({"window": 5}, after.abs() < 5),
        ({"window": 5, "causal": True}, (after > -5) & (after <= 0)),
        ({"window": (None, 3)}, after < 3),
    ]:
        out, lse = dirk.attention(q, k, v, align_ends=True, lse=True, **options)
        assert_near(out, exact(q, k, v, mask))
        scores = (q.double() @ k.double().mT / 32**0.5).masked_fill(~mask, -torch.inf)
        torch.testing.assert_close(lse, scores.logsumexp(-1).float())


def test_a_packed_batch():
    q, k, v = [normal(50, heads, 32).transpose(0, 1) for heads in (4, 2, 2)]
    starts = integers(0, 13, 13, 45)
    out = dirk.attention(q, k, v, True, query_starts=starts, key_starts=starts, max_queries=32, max_keys=32)
    for rows in (slice(0, 13), slice(13, 45)):
        assert_near(out[:, rows], exact(q[:, rows], k[:, rows], v[:, rows], is_causal=True))
    assert not out[:, 45:].any()


def test_a_paged_cache_aligns_the_ends():
    q, k, v = normal(1, 4, 1, 32), normal(5, 2, 16, 32), normal(5, 2, 16, 32)
    out = dirk.attention(q, k, v, True, page_table=integers([3, 1]), key_lengths=integers(20))
    assert_near(out, exact(q, *[torch.cat([x[3], x[1]], 1)[None, :, :20] for x in (k, v)]))


def test_fp8_with_scales():
    q, k, v = inputs(dtype=torch.float8_e4m3fn)
    scales = [torch.rand(shape, device=TORCH_DEVICE) + 0.5 for shape in ((2, 4), (2,), ())]
    out = dirk.attention(q, k, v, q_scale=scales[0], k_scale=scales[1], v_scale=scales[2])
    assert out.dtype == torch.bfloat16
    assert_near(out, exact(*[x.double() * scale[..., None, None] for x, scale in zip((q, k, v), scales)]))


def test_a_function_with_data():
    q, k, v = inputs()
    slopes = torch.tensor([0.5, 0.25, 0.125, 0], device=TORCH_DEVICE)
    text = """
from dirk import Float32, cute
def score(x, head, query, key, data):
    return x - (cute.make_ptr(Float32, data, cute.AddressSpace.gmem) + head).load() * abs(query - key)
"""
    distances = (torch.arange(24)[:, None] - torch.arange(40)).abs().to(TORCH_DEVICE)
    out = dirk.attention(q, k, v, function=text, function_data=slopes)
    assert_near(out, exact(q, k, v, -slopes[:, None, None] * distances))


@pytest.mark.sim_only
def test_numpy_with_negative_strides():
    q, k, v = [x.numpy() for x in inputs()]
    out = dirk.attention(q[::-1], k[::-1, :, ::-1], v[::-1, :, ::-1])
    assert_near(torch.from_numpy(np.ascontiguousarray(out[::-1])), exact(*map(torch.from_numpy, (q, k, v))))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda: {"k": normal(2, 2, 40, 16)}, "k must have q's head size"),
        (lambda: {"k": normal(3, 2, 40, 32)}, "does not broadcast"),
        (lambda: {"bias": normal(24, 41)}, "does not broadcast"),
        (lambda: {"window": 0}, "at least 1"),
        (lambda: {"window": (1, 2, 3)}, "a pair"),
        (lambda: {"sinks": normal(4)}, "sinks must be of float32"),
        (lambda: {"key_lengths": integers(1, 2, 3)}, "a contiguous vector of 2"),
        (lambda: {"query_starts": integers(0, 5, 9)}, "a packed tensor must have the shape"),
        (lambda: {"max_keys": 8}, "this call has none"),
        (lambda: {"k_scale": normal(1, dtype=torch.float32)}, "only for tensors of e4m3"),
        (lambda: {"out": normal(2, 4, 24, 16)}, "the result has"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(dirk.ArgumentError, match=message):
        dirk.attention(**dict(zip("qkv", inputs())) | options())


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("deviation", [1, 6])
def test_the_error_is_near_that_of_pytorchs_flash_kernel(dtype, deviation):
    """At the larger deviation of the scores, one key rules most rows."""
    q, k, v = inputs(64, 640, 64, dtype=dtype)
    q, wanted = q * deviation, exact(q * deviation, k, v)
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        own, peers = dirk.attention(q, k, v) - wanted, sdpa(q, k, v, enable_gqa=True) - wanted
    assert own.abs().max() <= 2 * peers.abs().max()
    assert own.norm() <= 1.25 * peers.norm()


def test_gradients():
    q, k, v = inputs()
    got = with_gradients(lambda *x: ours.attention(*x, causal=True), (q, k[:1], v[:1]))
    assert got[0].transpose(1, 2).is_contiguous()
    for pair in zip(got, with_gradients(lambda *x: exact(*x, is_causal=True), (q, k[:1], v[:1]))):
        assert_near(*pair)


def test_gradients_through_the_sinks_and_the_log_sum_exp():
    def own(q, k, v, sinks):
        out, lse = ours.attention(q, k, v, sinks=sinks, lse=True)
        return out + lse[..., None].half()

    def plain(q, k, v, sinks):
        scores = torch.cat([q @ k.mT / 32**0.5, sinks[:, None, None].expand(2, 4, 24, 1)], -1)
        return scores.softmax(-1)[..., :-1] @ v + scores.logsumexp(-1, keepdim=True)

    tensors = [*inputs(kv_heads=4), normal(4) + 2]
    for pair in zip(with_gradients(own, tensors), with_gradients(plain, [x.double() for x in tensors])):
        assert_near(*pair)


def test_gradients_that_are_lacking_are_refused():
    q, k, v = [x.requires_grad_() for x in inputs()]
    with pytest.raises(dirk.UnsupportedError, match="no gradient for its bias"):
        ours.attention(q, k, v, bias=normal(24, 40).requires_grad_())
    with pytest.raises(dirk.UnsupportedError, match="with a function has no gradient"):
        ours.attention(q, k, v, function="def score(x):\n    return x").sum().backward()
    (d_q,) = torch.autograd.grad(ours.attention(q, k, v).sum(), q, create_graph=True)
    with pytest.raises(dirk.UnsupportedError, match="no second derivative"):
        d_q.sum().backward()


def test_compiled_whole_and_under_autocast():
    def layer(q, k, v):
        return ours.attention(q * 2, k, v, True, window=9).flatten(2)

    tensors = inputs(dtype=torch.float32)
    with torch.autocast(TORCH_DEVICE, torch.float16):
        got = with_gradients(torch.compile(layer, backend="aot_eager", fullgraph=True), tensors)
        torch.testing.assert_close(got, with_gradients(layer, tensors), rtol=0, atol=0)


BACKENDS = ["FLASH_ATTENTION"] if ON_SIMULATOR else ["FLASH_ATTENTION", "CUDNN_ATTENTION", "EFFICIENT_ATTENTION"]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("is_masked", [False, True])
def test_either_pass_of_pytorchs_function(backend, is_masked):
    """Either library's backward pass follows the other's forward pass, and the strides are PyTorch's."""
    if is_masked and backend == "FLASH_ATTENTION" and not ON_SIMULATOR:
        pytest.skip("this kernel takes no mask")
    tensors = inputs(40, 40, kv_heads=4 if backend == "EFFICIENT_ATTENTION" else 2)
    mask = normal(2, 1, 40, 40) > -1 if is_masked else None
    wanted = with_gradients(lambda *x: exact(*x, mask, is_causal=not is_masked), tensors)

    def run(forward, backward):
        def function(*x):
            with forward(), sdpa_kernel(getattr(SDPBackend, backend)):
                return sdpa(*x, mask, is_causal=not is_masked, enable_gqa=x[1].shape[1] < 4)

        with backward():
            return with_gradients(function, tensors)

    def forced():
        return ours.enable(force=True)

    strides = [x.stride() for x in run(contextlib.nullcontext, contextlib.nullcontext)]
    for passes in [(forced, forced), (forced, ours.disable), (ours.disable, forced)]:
        got = run(*passes)
        assert [x.stride() for x in got] == strides
        for pair in zip(got, wanted):
            assert_near(*pair)
    counts = ours.counts()
    assert [(counts[name].taken, counts[name].passed) for name in (FORWARD, BACKWARD)] == [(2, 0), (2, 0)]


def test_a_batch_invariant_token_has_the_bits_that_it_has_in_a_prompt():
    q, k, v = inputs(200, 200)
    with ours.enable(batch_invariant=True):
        whole = sdpa(q, k, v, is_causal=True, enable_gqa=True)
        assert torch.equal(sdpa(q[1:, :, -1:], k[1:], v[1:], enable_gqa=True), whole[1:, :, -1:])
    assert ours.counts()[FORWARD].taken == 2


def test_what_dirk_lacks_goes_to_pytorch():
    with ours.enable(force=True):
        for tensors in (inputs(dtype=torch.float32, kv_heads=4), inputs(size=20, kv_heads=4))[: 1 + ON_SIMULATOR]:
            torch.testing.assert_close(sdpa(*tensors).double(), exact(*tensors), atol=2e-3, rtol=0)
        if not ON_SIMULATOR:  # On the CPU, dropout never reaches a fused kernel.
            sdpa(*inputs(kv_heads=4), dropout_p=0.5)
    count = ours.counts()[FORWARD]
    assert (count.taken, len(count.reasons)) == (0, 2)
    assert count.reasons["Dirk lacks the types"] == 1


def test_a_model_is_prepared_and_vmapped():
    class Attending(torch.nn.Module):
        def forward(self, q, k, v):
            return sdpa(q, k, v, is_causal=True)

    tensors = inputs(kv_heads=4, keys=24)
    with ours.enable(force=True):
        assert ours.prepare(Attending(), *[x.detach().requires_grad_() for x in tensors]) == 2
        out = torch.vmap(Attending())(*[torch.stack([x, x.flip(0)]) for x in tensors])
    assert ours.counts()[FORWARD].taken > 0
    assert_near(out[1].flip(0), exact(*tensors, is_causal=True))


def test_the_rule_for_a_gpu():
    def reason(queries, keys, bias=None, is_backward=False):
        return _rule.against_attention(torch.empty(2, 8, queries, 64, device="meta"), keys, bias, is_backward)

    mask = torch.empty(2, 1, 2048, 2048, dtype=torch.float16, device="meta")
    assert not any([reason(1, 9000), reason(4096, 4096), reason(2048, 2048, mask), reason(1, 2047, mask[..., :1, 1:])])
    assert not any(reason(*lengths, is_backward=True) for lengths in ((4096, 4096), (4096, 77), (197, 197)))
    assert "backward" in reason(1536, 1536, is_backward=True)
    assert "split their keys" in reason(64, 9000)
    assert "with a mask" in reason(2048, 2048, mask, is_backward=True)
    assert "with a mask" in reason(2048, 2047, mask[..., 1:].contiguous())
    assert not reason(512, 511, mask[..., :512, :511].contiguous(), is_backward=True)

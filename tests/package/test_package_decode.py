"""dirk.attention on a paged cache, as an engine calls it."""

import dirk as package
import pytest
import torch
from built import TORCH_DEVICE
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

PAGE_SIZE = 16


def numbers(seed, *shape, dtype=torch.bfloat16):
    return torch.randn(shape, generator=torch.Generator(TORCH_DEVICE).manual_seed(seed), device=TORCH_DEVICE).to(dtype)


def paged(cache, table):
    """The tokens of (sequence, head, token, element) as vLLM keeps them, viewed as (page, head, token, element)."""
    pages = cache.transpose(1, 2).unflatten(1, (-1, PAGE_SIZE)).flatten(0, 1)
    return pages[table.flatten().argsort()].contiguous().transpose(1, 2)


def shuffled_table(sequences, keys):
    pages = torch.randperm(sequences * keys // PAGE_SIZE, generator=torch.Generator().manual_seed(0))
    return pages.int().view(sequences, -1).to(TORCH_DEVICE)


def exact(q, k, v, lengths):
    rows = q.double().view(*k.shape[:2], -1, q.shape[3])
    scores = rows @ k.double().mT * q.shape[3] ** -0.5
    is_unused = torch.arange(k.shape[2], device=q.device) >= lengths.view(-1, 1, 1, 1)
    return (scores.masked_fill(is_unused, -torch.inf).softmax(-1).nan_to_num() @ v.double()).view(*q.shape[:3], -1)


def assert_near(got, wanted):
    errors, sizes = ((got - wanted).flatten(1).norm(dim=1), wanted.flatten(1).norm(dim=1))
    assert (errors <= 2**-8 * sizes).all(), errors / sizes


def test_a_paged_cache_in_an_engines_layout():
    q, k, v, table = numbers(1, 2, 4, 1, 64), numbers(2, 2, 2, 96, 64), numbers(3, 2, 2, 96, 64), shuffled_table(2, 96)
    lengths = torch.tensor([70, 5], dtype=torch.int32, device=TORCH_DEVICE)
    got = package.attention(q, paged(k, table), paged(v, table), causal=True, page_table=table, key_lengths=lengths)
    assert_near(got, exact(q, k, v, lengths))


@pytest.mark.gpu
@pytest.mark.parametrize(("heads", "kv_heads", "size"), [(32, 8, 128), (16, 1, 576), (128, 1, 576)])
def test_one_graph_serves_every_step(heads, kv_heads, size):
    sequences, keys, value_size = 40, 2048, min(size, 512)
    q, k = numbers(1, sequences, heads, 1, size), numbers(2, sequences, kv_heads, keys, size)
    v = k[..., :value_size] if size == 576 else numbers(3, *k.shape)
    table, lengths = shuffled_table(sequences, keys), torch.ones(sequences, dtype=torch.int32, device=TORCH_DEVICE)
    k_pages = paged(k, table)
    v_pages = k_pages[..., :value_size] if size == 576 else paged(v, table)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        got = package.attention(q, k_pages, v_pages, page_table=table, key_lengths=lengths)
    for step in range(12):
        lengths.copy_((numbers(step, sequences).float().abs() ** (step % 4) * 60 * step).clamp(max=keys))
        graph.replay()
        first = got.clone()
        assert_near(first, exact(q, k, v, lengths))
        graph.replay()
        assert torch.equal(got, first)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize(("sequences", "queries", "keys"), [(1, 1, 32768), (16, 1, 1024), (4, 8, 4096)])
def test_the_error_is_at_most_twice_that_of_pytorchs_flash_kernel(dtype, sequences, queries, keys):
    q = 3 * numbers(1, sequences, 64, queries, 128, dtype=dtype)
    k, v = (numbers(seed, sequences, 8, keys, 128, dtype=dtype) for seed in (2, 3))
    table, wanted = shuffled_table(sequences, keys), exact(q, k, v, torch.tensor([keys], device=TORCH_DEVICE))
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        theirs = scaled_dot_product_attention(q, k, v, enable_gqa=True) - wanted
    ours = package.attention(q, paged(k, table), paged(v, table), page_table=table) - wanted
    assert ours.norm() <= 2 * theirs.norm() and ours.abs().max() <= 2 * theirs.abs().max()

"""A problem of attention, the data that its seed gives it, and a drawer of random ones."""

from __future__ import annotations

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
from numerics import rounded

# A function of the scores in the kernel language, and the same in NumPy.
FUNCTION = """
def score(x, sequence, head, query, key, queries, keys):
    if (query + 2 * key + sequence) % 7 == 3:
        return -float("inf")
    return x - 0.03125 * (head + 1) * abs(key - query - (keys - queries))
"""


def function(x, sequence, head, query, key, queries, keys):
    sloped = x - 0.03125 * (head + 1) * abs(key - query - (keys - queries))
    return np.where((query + 2 * key + sequence) % 7 == 3, -np.inf, sloped)


@dataclass(frozen=True)
class Problem:
    queries: tuple  # of each sequence. Unequal ones are packed
    keys: tuple  # likewise, unless the cache is "lengths" or "paged"
    heads: int = 1
    kv_heads: int = 1
    head_size: int = 64
    value_size: int = 0  # 0 is the head size. With a head size of 576, v is the start of k
    kind: str = "bf16"  # of q
    cache_kind: str = ""  # of k and v, if it is not q's
    packs_queries: bool = False  # even if they are equal
    cache: str = "plain"  # "plain", "packed", "lengths", "packed lengths" or "paged"
    page_size: int = 16
    causal: bool = False
    align_ends: bool = False
    window_before: int = 0
    window_after: int = 0
    scale: float = 0
    soft_cap: float = 0
    sinks: bool = False
    bias: str = ""  # its type
    bias_repeats: tuple = ()  # the axes along which it is broadcast
    function: bool = False
    lse: bool = True
    d_lse: bool = False
    batch_invariant: bool = False
    unordered: bool = False
    layout: str = "heads first"  # "heads first", "tokens first", "padded", or "awkward", which needs copies
    magnitude: float = 1  # of q
    seed: int = 0

    def __post_init__(self):
        filled = {
            "value_size": self.value_size or (512 if self.head_size == 576 else self.head_size),
            "cache_kind": self.cache_kind or self.kind,
            "packs_queries": self.packs_queries or len(set(self.queries)) > 1,
            "cache": "packed" if self.cache == "plain" and len(set(self.keys)) > 1 else self.cache,
        }
        for name, value in filled.items():
            object.__setattr__(self, name, value)

    @property
    def out_kind(self):
        return self.kind if self.kind != "e4m3" else ("bf16", "f16")[self.seed % 2]

    def but(self, **changes):
        return replace(self, **changes)


def make_data(problem):
    """In f64. Each tensor is a list with an array of (head, token, element) for each sequence."""
    p, random = problem, np.random.default_rng(problem.seed)

    def tensors(heads, lengths, size, kind, magnitude=1):
        return [rounded(random.standard_normal((heads, n, size)) * magnitude, kind) for n in lengths]

    def scales(heads, kind):
        return rounded(random.uniform(0.5, 1.5, (len(p.queries), heads)), "f32") if kind == "e4m3" else None

    data = SimpleNamespace(
        q=tensors(p.heads, p.queries, p.head_size, p.kind, p.magnitude),
        k=tensors(p.kv_heads, p.keys, p.head_size, p.cache_kind),
        v=tensors(p.kv_heads, p.keys, p.value_size, p.cache_kind),
        d_out=tensors(p.heads, p.queries, p.value_size, p.out_kind),
        d_lse=tensors(p.heads, p.queries, 1, "f32") if p.d_lse else None,
        sinks=rounded(random.uniform(-2, 4, p.heads), "f32") if p.sinks else None,
        q_scale=scales(p.heads, p.kind),
        k_scale=scales(p.kv_heads, p.cache_kind),
        v_scale=scales(p.kv_heads, p.cache_kind),
        bias=None,
    )
    if p.head_size == 576:
        data.v = [k[..., :512] for k in data.k]
    if p.bias:
        whole = (len(p.queries), p.heads, max(p.queries), max(p.keys))
        shape = [1 if axis in p.bias_repeats else extent for axis, extent in enumerate(whole)]
        is_seen = random.random(shape) < 0.7
        added = np.where(is_seen, rounded(2 * random.standard_normal(shape), p.bias), -np.inf)
        data.bias = is_seen.astype(float) if p.bias == "u8" else added
    return data


def draw(seed, most_tokens=300, backward=False, **fixed):
    """A random problem that the pass takes, without pages. Lengths gather round the edges of tiles."""
    random = np.random.default_rng([seed, backward])

    def pick(*choices):
        return choices[random.integers(len(choices))]

    def chance(probability):
        return bool(random.random() < probability)

    def length():
        near_edge = 64 * int(random.integers(1, most_tokens // 64 + 1)) + pick(-1, 0, 0, 1)
        return pick(near_edge, int(random.integers(most_tokens)), int(random.integers(most_tokens)), pick(0, 1, 2, 17))

    def lengths(is_ragged):
        return tuple(length() for _ in range(sequences)) if is_ragged else (length(),) * sequences

    sequences, kv_heads, causal = pick(1, 1, 2, 3), pick(1, 1, 2), chance(0.5)
    cache = pick("plain", "plain", "packed", "lengths", "packed lengths")
    head_size = pick(64, 128, 256, 8 * int(random.integers(1, 33)), 8 * int(random.integers(1, 17)))
    sizes = pick(*[(head_size, head_size)] * 5, (192, 128), (head_size, 8 * int(random.integers(1, 33))))
    drawn = {
        "queries": lengths(chance(0.4)),
        "keys": lengths(cache != "plain"),
        "heads": kv_heads * pick(1, 1, 2, 3),
        "kv_heads": kv_heads,
        "head_size": sizes[0],
        "value_size": sizes[1],
        "kind": pick("bf16", "f16") if backward else pick("bf16", "bf16", "f16", "f16", "e4m3"),
        "cache": cache,
        "causal": causal,
        "align_ends": chance(0.5),
        "window_before": pick(0, 0, 0, 1, int(random.integers(2, most_tokens))),
        "window_after": 0 if causal else pick(0, 0, int(random.integers(1, most_tokens))),
        "scale": pick(0, 0, 0, 0, 0, 0.25, -0.125),
        "soft_cap": pick(0, 0, 0, 2.5),
        "sinks": chance(0.25),
        "bias": pick("f16", "bf16", "f32", "u8", "u8") if chance(0.25) else "",
        "bias_repeats": tuple(axis for axis in range(3) if chance(0.4)),
        "function": not backward and chance(0.12),
        "lse": backward or chance(0.7),
        "d_lse": backward and chance(0.2),
        "batch_invariant": not backward and chance(0.2),
        "unordered": backward and chance(0.4),
        "layout": pick("heads first", "heads first", "tokens first", "tokens first", "padded", "awkward"),
        "seed": seed,
    }
    return Problem(**(drawn | fixed))

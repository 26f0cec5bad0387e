"""The decoding kernel: few queries, paged and FP8 caches, and MLA."""

import numpy as np
import pytest
from libdirk import Handle

from .problems import Problem, draw
from .trial import check_forward

STEP = Problem((1, 1, 1), (200, 0, 77), heads=8, kv_heads=2, head_size=128, cache="paged", causal=True, align_ends=True)
LATENT = STEP.but(queries=(1, 1), keys=(150, 33), heads=16, kv_heads=1, head_size=576, value_size=512)
CASES = {
    "step": STEP,
    "sixteen rows": STEP.but(queries=(4, 4, 4), kind="f16", cache_kind="f16", page_size=48),
    "thirty-two rows": STEP.but(queries=(7, 8, 0), sinks=True),
    "wgmma": STEP.but(queries=(8, 8, 8), heads=14),
    "fp8": STEP.but(cache_kind="e4m3"),
    "mla": LATENT,
    "mla wgmma": LATENT.but(heads=72),
    "mla fp8": LATENT.but(cache_kind="e4m3"),
    "invariant": STEP.but(keys=(2100, 0, 77), head_size=32, value_size=32, batch_invariant=True),
}


@pytest.mark.parametrize("name", CASES)
def test_usual_cases(handle, name):
    check_forward(handle, CASES[name])


def draw_step(seed, **fixed):
    """A problem with few queries, in any kind of cache."""
    random = np.random.default_rng([seed, 2])

    def pick(*choices):
        return choices[random.integers(len(choices))]

    drawn = draw(seed, cache="lengths")
    sequences, cache = pick(1, 2, 3, 5), pick("paged", "paged", "paged", "plain", "lengths", "packed lengths")
    keys = tuple(pick(*drawn.keys, int(random.integers(600))) for _ in range(sequences))
    queries = tuple(pick(1, 1, 2, 3, 8, 0, 21 if cache == "paged" else 5) for _ in range(sequences))
    changes = {
        "queries": pick(queries, (max(queries[0], 1),) * sequences),
        "keys": keys[:1] * sequences if cache == "plain" else keys,
        "packs_queries": False,
        "heads": drawn.kv_heads * pick(1, 2, 4, 7, 8),
        "cache": cache,
        "cache_kind": pick(drawn.kind, drawn.kind, "e4m3"),
        "page_size": pick(16, 16, 32, 48, 256),
        "align_ends": pick(True, True, True, False),
        "batch_invariant": cache == "paged" and drawn.batch_invariant,
    }
    if seed % 8 == 7:
        changes |= {"head_size": 576, "value_size": 512, "layout": "tokens first", "keys": changes["keys"][:2]}
        changes["queries"] = changes["queries"][:2]
    return drawn.but(**(changes | fixed))


@pytest.mark.parametrize("seed", range(40))
def test_drawn_problems(handle, seed):
    check_forward(handle, draw_step(seed))


@pytest.mark.parametrize("seed", range(100, 108))
@pytest.mark.parametrize("card", ["sim:a100", "sim:rtx4090"])
def test_other_cards(card, seed):
    with Handle(device=card) as handle:
        check_forward(handle, draw_step(seed))

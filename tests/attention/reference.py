"""Attention in f64, from its definition, with a bound on what rounding may add to each result.

A kernel rounds the probabilities, and in the backward pass the scores' gradients, to the type that it multiplies in.
Each bound takes those roundings as independent, and allows so many standard deviations that none is ever met."""

from types import SimpleNamespace

import numpy as np
from numerics import FORMATS

from .problems import function

DEVIATIONS = 5  # in units of the largest rounding error, so about 9 standard deviations
TANH_ERROR = 2.0**-11  # of the hardware's tanh, relative


def unit_roundoff(kind):
    return 2.0 ** -FORMATS[kind].precision


def visible(problem, queries, keys):
    own = np.arange(queries)[:, None] + (keys - queries if problem.align_ends else 0)
    after = np.arange(keys) - own
    is_seen = np.ones((queries, keys), bool)
    if problem.causal:
        is_seen &= after <= 0
    if problem.window_before:
        is_seen &= -after < problem.window_before
    if problem.window_after:
        is_seen &= after < problem.window_after
    return is_seen


def product_error(a, b):
    """Of a @ b, where the elements of `a` are the bounds of independent errors."""
    return np.minimum(a @ np.abs(b), DEVIATIONS * np.sqrt(np.square(a) @ np.square(b)))


def forward(problem, data, sequence):
    """All that the forward pass of one sequence makes, as arrays of (head, query, ...)."""
    p, group = problem, problem.heads // problem.kv_heads

    def real(name, repeats):
        values, scales = getattr(data, name)[sequence], getattr(data, f"{name}_scale")
        return np.repeat(values if scales is None else values * scales[sequence, :, None, None], repeats, 0)

    q, k, v = real("q", 1), real("k", group), real("v", group)
    queries, keys, scale = q.shape[1], k.shape[1], p.scale or p.head_size**-0.5
    scores, slope = scale * q @ k.mT, scale
    # The tensor cores add FP8 products with 13 bits of fraction.
    score_error = abs(scale) * (np.abs(q) @ np.abs(k).mT) * 2.0 ** (-12 if p.kind == "e4m3" else -21)
    if p.soft_cap:
        tanh = np.tanh(scores / p.soft_cap)
        scores, slope = p.soft_cap * tanh, scale * (1 - tanh**2)
        score_error = score_error + TANH_ERROR * np.abs(scores)
    if p.function:
        head, query, key = np.ogrid[: p.heads, :queries, :keys]
        scores = function(scores, sequence, head, query, key, queries, keys)
    if p.bias:
        bias = np.broadcast_to(data.bias, (len(p.queries), p.heads, max(p.queries), max(p.keys)))
        bias = bias[sequence, :, :queries, :keys]
        scores = np.where(bias != 0, scores, -np.inf) if p.bias == "u8" else scores + bias
    scores = np.where(visible(p, queries, keys), scores, -np.inf)
    sinks = np.broadcast_to(data.sinks[:, None, None] if p.sinks else -np.inf, (p.heads, queries, 1))
    everything = np.concatenate([scores, sinks], -1)
    top = np.maximum(everything.max(-1, keepdims=True), -1e300)
    weights = np.exp(everything - top)
    total = weights.sum(-1, keepdims=True)
    weights /= np.maximum(total, 1e-300)
    probabilities, sink_probabilities = weights[..., :-1], weights[..., -1:]
    with np.errstate(divide="ignore"):
        lse = top + np.log(total)

    lse_error = (probabilities * score_error).sum(-1, keepdims=True) + 2.0**-19 * (1 + np.abs(top) * (total > 0))
    drift = probabilities * (score_error + lse_error)
    least = {"f16": 2.0**-25, "e4m3": 2.0**-17}.get(p.kind, 0)  # what a weight loses that is subnormal
    rounding = np.maximum(probabilities * unit_roundoff(p.kind), least * (probabilities > 0))
    summing = 2.0 ** (-10 if p.kind == "e4m3" else -19) * probabilities
    out_error = product_error(rounding, v) + (drift + summing) @ np.abs(v)
    out = probabilities @ v
    return SimpleNamespace(**locals())


def backward(problem, data, sequence, out):
    """The gradients of one sequence, each as a pair of its value and its bound. `out` is as the kernel is given it."""
    f, d_out, unit = forward(problem, data, sequence), data.d_out[sequence], unit_roundoff(problem.kind)
    delta = (d_out * out).sum(-1, keepdims=True) - (data.d_lse[sequence] if problem.d_lse else 0)
    d_probabilities = d_out @ f.v.mT - delta
    d_scores = f.probabilities * d_probabilities * f.slope
    cancelling = 2.0**-20 * (np.abs(d_out) @ np.abs(f.v).mT + np.abs(d_out * out).sum(-1, keepdims=True))
    slope_error = 2 * TANH_ERROR * abs(f.scale) if problem.soft_cap else 0
    drift = (f.drift * np.abs(d_probabilities) + f.probabilities * cancelling) * np.abs(f.slope)
    drift = drift + f.probabilities * np.abs(d_probabilities) * slope_error
    rounding = np.maximum(2 * unit * np.abs(d_scores), f.least * (f.probabilities > 0))

    def by_kv_head(x):
        return x.reshape(problem.kv_heads, f.group, *x.shape[1:]).sum(1)

    d_sinks = -f.sink_probabilities * delta
    d_sinks_error = np.abs(d_sinks) * (f.lse_error + 2.0**-16) + f.sink_probabilities * 2.0**-16 * problem.value_size
    return {
        "d_q": (d_scores @ f.k, product_error(rounding, f.k) + drift @ np.abs(f.k)),
        "d_k": (by_kv_head(d_scores.mT @ f.q), by_kv_head(product_error(rounding.mT, f.q) + drift.mT @ np.abs(f.q))),
        "d_v": (
            by_kv_head(f.probabilities.mT @ d_out),
            by_kv_head(product_error(f.rounding.mT, d_out) + f.drift.mT @ np.abs(d_out)),
        ),
        "d_sinks": (d_sinks.sum((1, 2)), d_sinks_error.sum((1, 2))),
    }

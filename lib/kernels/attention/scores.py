"""What becomes of the dot product of a query and a key before the softmax.

A score is a logit times a positive `factor`, which also turns it into a power of two: the softmax takes
exp2(logit * factor). So in plain attention the logit is the dot product itself, and scaling costs no instruction."""

from __future__ import annotations

import _core
from dirk import Float32, Int32, Numeric, Uint8, cute

from ..common.conversions import convert
from .form import Form
from .problem import HeadTensor, Sequence

LOG2_E = 1.4426950408889634
LEAST_FACTOR = 2.0**-126
HIDDEN = -float("inf")  # the logit of a key that is not seen


def has_whole_scores(form: Form) -> bool:
    """Whether the logits are the scores themselves, so that the factor is LOG2_E."""
    return form.has_function or form.bias not in ("void", "u8") or not form.has_positive_scale


def _scale_of(scales: HeadTensor | None, sequence: Sequence, head: Int32) -> Float32:
    return scales.load(sequence.index, head) if scales else Float32(1)


class Scores:
    """The scores of one head of one sequence. Making it reads the scales of FP8."""

    def __init__(self, sequence: Sequence, head: Int32) -> None:
        problem = sequence.problem
        self.problem, self.form, self.sequence, self.head = problem, problem.form, sequence, head
        kv_head = problem.kv_head_of(head)
        self.value_scale = _scale_of(problem.v_scale, sequence, kv_head)
        self.scale = problem.scale
        if problem.q_scale or problem.k_scale:
            self.scale *= _scale_of(problem.q_scale, sequence, head) * _scale_of(problem.k_scale, sequence, kv_head)
        self.scale_over_cap = self.scale / problem.soft_cap if self.form.has_soft_cap else None
        self.unit = problem.soft_cap if self.form.has_soft_cap else self.scale  # what `capped` leaves out of a score
        self.factor = Float32(LOG2_E) if has_whole_scores(self.form) else max(self.unit * LOG2_E, LEAST_FACTOR)

    def sink(self) -> Float32 | None:
        """The head's sink, as a score."""
        return self.problem.sinks.load(0, self.head) if self.problem.sinks else None

    def capped(self, product: Float32) -> Float32:
        """Under a soft cap this is the tanh t, and the score's derivative by the product is scale * (1 - t * t)."""
        return cute.math.tanh(product * self.scale_over_cap, fastmath=True) if self.form.has_soft_cap else product

    def logit(self, capped: Float32, query: Int32, key: Int32, bias: Numeric | None = None) -> Float32:
        """Applies the user's function and the bias, but not the window. The query and the key may lie past the
        sequence's ends, though it must have at least one query. The caller may have loaded the bias."""
        x = capped * self.unit if has_whole_scores(self.form) else capped
        query, key = min(query, self.sequence.queries - 1), min(key, max(self.sequence.keys - 1, 0))
        if self.form.has_function:
            x = self._apply_users_function(x, query, key)
        if not self.problem.bias:
            return x
        if bias is None:
            bias = self.problem.bias.load(self.sequence.index, self.head, query, key)
        if bias.dtype is Uint8:
            return x if bias != 0 else Float32(HIDDEN)
        return x + convert(bias, Float32)

    def _apply_users_function(self, x: Float32, query: Int32, key: Int32) -> Float32:
        """The function gets those of the coordinates that it has parameters for."""
        import user_text

        if not hasattr(user_text, "score"):
            _core.fail("name", "the function's text must define a function named score, such as 'def score(x):'")
        sequence = self.sequence
        known = {"sequence": sequence.index, "head": self.head, "query": query, "key": key}
        known |= {"queries": sequence.queries, "keys": sequence.keys, "data": self.problem.function_data}
        parameters = [name for name, _ in _core.parameters(user_text.score)[1:]]
        result = user_text.score(x, **{name: known[name] for name in parameters if name in known})
        if not isinstance(result, (int, float, Numeric)):
            raise TypeError(f"the score function must return a number, not {type(result).__name__}")
        return Float32(result)

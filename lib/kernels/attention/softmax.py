"""The online softmax, which sees a row's logits one block at a time. It keeps their maximum so far, and the sum of
their weights relative to that. When the maximum rises, whatever was added up before must be corrected."""

from __future__ import annotations

from dirk import Float32, Uint32, cute
from dirk.cute import arch

from .scores import HIDDEN, LOG2_E, Scores, has_whole_scores

QUAD = 4  # the lanes that hold one row of an MMA's accumulators
HUGE = 2.0**25  # a power from here on is no longer exact to within 1
LOWEST = -3.4028234663852886e38


def reduce_as_tree(values: list, combine: object, chains: int = 4) -> Float32:
    """A few independent chains keep the pipeline full."""
    partial = list(values[:chains])
    for i, value in enumerate(values[chains:]):
        partial[i % chains] = combine(partial[i % chains], value)
    while len(partial) > 1:
        partial = [*partial[2:], combine(partial[0], partial[1])]
    return partial[0]


def add_up(values: list) -> Float32:
    return reduce_as_tree(values, lambda a, b: a + b)


class RowSoftmax:
    """One row, which a quad shares. A kernel whose rows lie otherwise overrides the two methods `across_lanes`.

    The weights are scaled by 2^`headroom`, which lets FP8 keep smaller ones."""

    def __init__(self, scores: Scores, headroom: int = 0) -> None:
        self.factor = scores.factor
        self.own_factor = scores.factor  # unless the row's logits are huge
        self.is_whole = has_whole_scores(scores.form)
        self.headroom = headroom
        self.maximum = Float32(LOWEST if self.is_whole else HIDDEN)
        self.power = Float32(HIDDEN)  # a weight is exp2(logit * factor - power). Whole scores leave it out
        self.sum = Float32(0)  # of this lane's weights

    def max_across_lanes(self, value: Float32) -> Float32:
        return arch.warp_reduction_max(value, QUAD)

    def sum_across_lanes(self, value: Float32) -> Float32:
        return arch.warp_reduction_sum(value, QUAD)

    def update(self, logits: list) -> tuple:
        """Takes this lane's logits of a block. Returns their weights, and the correction by which to multiply what the
        earlier weights have added up. A block that is all HIDDEN changes no bit."""
        correction = self.raise_to(self.maximum_with(logits))
        weights = self.weights(logits)
        self.sum = cute.math.fma(self.sum, correction, add_up(weights))
        return weights, correction

    def maximum_with(self, logits: list) -> Float32:
        return max(self.max_across_lanes(reduce_as_tree(logits, max)), self.maximum)

    def weights(self, logits: list) -> list:
        """Relative to the maximum as it stands. One instruction scales a logit and subtracts the power. But a bias may
        be f32's lowest number, which would overflow if it were multiplied first."""
        if not self.is_whole:
            return [arch.exp2(cute.math.fma(x, self.own_factor, -self.power)) for x in logits]
        return [arch.exp2(cute.math.fma(x - self.maximum, self.factor, Float32(self.headroom))) for x in logits]

    def raise_to(self, maximum: Float32) -> Float32:
        """Gives the correction. The power is rounded, and for a huge one that error alone would overflow a weight. Such
        a row's logits are far apart or equal, so its factor can be rounded up to a power of two, which is exact."""
        previous, self.maximum = self.maximum, maximum
        if self.is_whole:
            return arch.exp2((previous - maximum) * self.factor)
        rounded_up = Uint32((self.factor.bitcast(Uint32) + 0x7FFFFF) & 0x7F800000).bitcast(Float32)
        self.own_factor = self.factor if abs(maximum * self.factor) < HUGE else rounded_up
        previous = self.power
        self.power = max(cute.math.fma(maximum, self.own_factor, Float32(-self.headroom)), LOWEST)
        return arch.exp2(previous - self.power)

    def finish(self, sink: Float32 | None = None, excess: Float32 | None = None) -> tuple:
        """Returns what to multiply the row's accumulators by, and its log-sum-exp. If the row has seen no key and has
        no sink, they are 0 and minus infinity. `excess` is what this lane adds to the sum that divides the row."""
        total = self.sum_across_lanes(self.sum)
        log_total = cute.math.log2(total, fastmath=True)
        if self.is_whole:
            lse = cute.math.fma(log_total - self.headroom, Float32(1 / LOG2_E), self.maximum)
        else:
            is_huge = abs(self.power) >= HUGE
            lse = (self.maximum * self.factor if is_huge else self.power + log_total) * (1 / LOG2_E)
        divisor = total if excess is None else self.sum_across_lanes(self.sum + excess)
        multiplier = arch.rcp_approx(divisor) if total != 0 else Float32(0)
        if sink is None:
            return multiplier, lse
        larger = max(lse, sink, LOWEST)
        own = arch.exp2((lse - larger) * LOG2_E)
        both = own + arch.exp2((sink - larger) * LOG2_E)
        share = own * arch.rcp_approx(both) if both != 0 else Float32(0)
        return multiplier * share, cute.math.fma(cute.math.log2(both, fastmath=True), Float32(1 / LOG2_E), larger)

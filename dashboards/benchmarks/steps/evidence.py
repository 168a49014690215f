"""How strongly the points on the two sides of a cut differ in level.

It is a two-sample t-test, as twice the log of its likelihood ratio, which allows for what real noise does: it differs
from side to side, it comes in runs, and its level wanders. Values are in units of the least noise there can be, and
have had their spikes removed.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dashboards.benchmarks.steps.noise import CAP, WINDOW, Indexes, Values

OWN_SHARE = 0.75  # of its own variance, which a side is given where that is more than the two have in common
WANDER = 0.01  # of the noise's variance, which no number of points averages away

# Noise that carries over from one point to the next looks like a shift. It takes many points to measure.
CORRELATION_WINDOW = 120
USUAL_CORRELATION = 0.1
USUAL_CORRELATION_WEIGHT = 10  # in points
MAX_CORRELATION = 0.7

# Scatter is at most this multiple of the squared moves between neighbours. More is a slope, which must not hide itself.
MOST_SCATTER = 1.0
MOST_SCATTER_FOR_CORRELATION = 1.5

RECORD_POINTS = 24  # a record is held against so many earlier points
LEAST_RECORD_POINTS = 12
RECORD_MARGIN = 1.25  # in mean moves from one point to the next


@dataclass(frozen=True)
class Memory:
    """What other stretches say of the noise, for when those at a cut are short. A weight is a number of points."""

    variance: float = 0.0
    variance_weight: int = 0
    correlation: float = 0.0
    correlation_weight: int = 0

    def after(self, stretch: Values) -> Self:
        """A later stretch crowds out the earlier ones."""
        recent = stretch[-WINDOW - 1 :]
        kept = min(self.variance_weight, WINDOW + 1 - len(recent))
        variance_weight = kept + len(recent) - 1
        variance = (kept * self.variance + _scatter(recent)) / variance_weight

        if _scatter(stretch) <= len(stretch):  # without noise there is no correlation to measure
            return type(self)(variance, variance_weight, self.correlation, self.correlation_weight)

        own_weight = len(stretch) - 1
        weight = self.correlation_weight + own_weight
        correlation = (self.correlation_weight * self.correlation + own_weight * _own_correlation(stretch)) / weight
        return type(self)(variance, variance_weight, correlation, min(weight, CORRELATION_WINDOW))


class _Side(NamedTuple):
    """Each field has an entry for every cut that is tried."""

    points: Indexes
    mean: Values
    scatter: Values  # the sum of squared distances from the mean
    moves: Values  # the sum of squared differences between neighbours


class _Sums:
    """Running totals, from which any side's figures are one subtraction."""

    def __init__(self, values: Values) -> None:
        centred = values - values[0]
        self.values = running_totals(centred)
        self.squares = running_totals(centred**2)
        self.moves = running_totals(np.diff(centred) ** 2)

    def side(self, starts: Indexes, ends: Indexes, most_scatter: float = MOST_SCATTER) -> _Side:
        points = ends - starts
        mean = (self.values[ends] - self.values[starts]) / points
        moves = self.moves[ends - 1] - self.moves[starts]
        scatter = self.squares[ends] - self.squares[starts] - points * mean**2
        return _Side(points, mean, np.minimum(scatter, most_scatter * moves), moves)


def running_totals(values: Values) -> Values:
    """Entry n is the sum of the first n values."""
    return np.concatenate([[0.0], np.cumsum(values)])


def evidence(values: Values, cuts: Indexes, ends: Indexes, memory: Memory) -> Values:
    """For each cut and end: the points from the cut to the end, against those before the cut."""
    sums = _Sums(values)
    before = sums.side(np.maximum(cuts - WINDOW, 0), cuts)
    after = sums.side(cuts, ends)
    long_before = sums.side(np.maximum(cuts - CORRELATION_WINDOW, 0), cuts, MOST_SCATTER_FOR_CORRELATION)

    borrowed = np.minimum(memory.variance_weight, WINDOW - before.points)
    freedom = before.points + after.points - 2 + borrowed
    variance = np.maximum((before.scatter + after.scatter + borrowed * memory.variance) / freedom, 1)
    correlation = _correlation(long_before, after, memory)

    doubt = _variance_of_mean(before, variance, correlation) + _variance_of_mean(after, variance, correlation)
    t_squared = (after.mean - before.mean) ** 2 / (doubt + WANDER * variance)
    return freedom * np.log1p(t_squared / freedom)


def breaks_record(values: Values, cuts: Indexes, run_length: int) -> NDArray[np.bool_]:
    """For each cut: whether the whole run after it is well clear of all the recent points.

    This assumes nothing of the noise's shape, so it sees a step away from a second mode, which only widens a variance.
    """
    recent = values[np.maximum(cuts[:, None] - 1 - np.arange(RECORD_POINTS), 0)]
    run = values[cuts[:, None] + np.arange(run_length)]
    gap = np.maximum(run.min(axis=1) - recent.max(axis=1), recent.min(axis=1) - run.max(axis=1))

    mean_move = np.abs(np.diff(recent)).sum(axis=1) / (np.minimum(cuts, RECORD_POINTS) - 1)
    return (cuts >= LEAST_RECORD_POINTS) & (gap > RECORD_MARGIN * np.maximum(mean_move, 1))


def inflation(residuals: Values) -> float:
    """By how much their correlation multiplies the variance of a mean. They are in noise widths."""
    clipped = residuals.clip(-CAP, CAP)
    correlation = min(max(_own_correlation(clipped), 0), MAX_CORRELATION)
    return (1 + correlation) / (1 - correlation)


def _scatter(values: Values) -> float:
    return float(np.sum((values - values.mean()) ** 2))


def _own_correlation(values: Values) -> float:
    scatter = _scatter(values)
    return 1 - float(np.sum(np.diff(values) ** 2)) / (2 * scatter) if scatter else 0.0


def _correlation(before: _Side, after: _Side, memory: Memory) -> Values:
    """Between each point and the next, by von Neumann's ratio."""
    weight = before.points + after.points - 2
    scatter = before.scatter + after.scatter
    ratio = (before.moves + after.moves) / (2 * np.maximum(scatter, 1))
    measured = np.where(scatter > weight, 1 - ratio, 0)

    expected = memory.correlation_weight * memory.correlation + USUAL_CORRELATION_WEIGHT * USUAL_CORRELATION
    total_weight = weight + memory.correlation_weight + USUAL_CORRELATION_WEIGHT
    return ((weight * measured + expected) / total_weight).clip(0, MAX_CORRELATION)


def _variance_of_mean(side: _Side, common_variance: Values, correlation: Values) -> Values:
    """As for a first-order autoregression."""
    variance = np.maximum(common_variance, OWN_SHARE * side.scatter / (side.points - 1))
    in_the_long_run = (1 + correlation) / (1 - correlation)
    for_few_points = 2 * correlation * (1 - correlation**side.points) / (side.points * (1 - correlation) ** 2)
    return variance * (in_the_long_run - for_few_points) / side.points

"""How far a series strays from its levels. A cut is the index of the first point of a stretch.

Real noise changes as machines come and go, so it is always measured near the point in question.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
Indexes = NDArray[np.intp]

WINDOW = 40  # points on each side of a cut that say what the level and the noise are there
CAP = 3.3  # in noise widths; a point further out costs no more

# A deviation is a spike if it is SPIKE_FACTOR times the one at BULK_QUANTILE: 3.7 widths, if the noise is normal.
BULK_QUANTILE = 0.85
SPIKE_FACTOR = 2.6

# Among neighbours, a point is held against their median. That follows any run of three, but no shorter one.
NEIGHBOURS = 5
NEIGHBOUR_SPIKE_FACTOR = 3.3  # larger, since a point pulls that median towards itself
FIRST_POINTS = 10  # these share one measure, as the very first have nothing before them


def median(values: Values) -> float:
    """Several times quicker than numpy's own on arrays this short."""
    ordered = np.sort(values)
    middle = (len(values) - 1) / 2
    return float(ordered[math.floor(middle)] + ordered[math.ceil(middle)]) / 2


def stretch_medians(values: Values, cuts: Sequence[int]) -> list[float]:
    return [median(stretch) for stretch in np.split(values, cuts)]


def residuals_of(values: Values, cuts: Sequence[int]) -> Values:
    """How far each point is from the median of its stretch."""
    return np.concatenate([stretch - median(stretch) for stretch in np.split(values, cuts)])


def capped_costs(distances: Values) -> Values:
    """The distances are in noise widths."""
    return np.minimum(distances**2, CAP**2)


def spread(residuals: Values, levels: int) -> float:
    """A standard deviation about so many fitted levels, which counts a second mode as noise, but not a rare spike."""
    sizes = np.sort(np.abs(residuals))
    without_spikes = sizes[sizes <= SPIKE_FACTOR * sizes[_bulk_index(len(sizes))]]
    freedom = max(1, len(sizes) - levels)
    return math.sqrt(float(np.mean(without_spikes**2)) * len(sizes) / freedom)


def spike_limits(values: Values) -> Values:
    """How far each point may be from its neighbours. Only the past says, or a verdict would waver as points come."""
    deviations = np.abs(values - _neighbour_medians(values))
    known = np.arange(1, len(values) + 1).clip(min=min(FIRST_POINTS, len(values)))[:, None]

    # Where fewer than WINDOW points are known, they are gone through more than once.
    recent = (known - 1 - np.arange(WINDOW)) % known
    bulk = np.sort(deviations[recent], axis=1)[:, _bulk_index(WINDOW)]
    return NEIGHBOUR_SPIKE_FACTOR * bulk


def without_spikes(values: Values, limits: Values) -> Values:
    usual = _neighbour_medians(values)
    return np.where(np.abs(values - usual) > limits, usual, values)


def _neighbour_medians(values: Values) -> Values:
    width = min(NEIGHBOURS, len(values))
    starts = (np.arange(len(values)) - width // 2).clip(0, len(values) - width)
    return np.sort(values[starts[:, None] + np.arange(width)], axis=1)[:, width // 2]


def _bulk_index(count: int) -> int:
    return int(BULK_QUANTILE * (count - 1) + 0.5)

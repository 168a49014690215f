"""Cutting a series into the level stretches that cost least.

A point costs its squared distance from its stretch's level, up to a cap, so outliers neither cause nor hide a cut. Each
cut costs a penalty. Both are in units of the noise, which is measured on the series itself. A cut is the index of the
first point of a stretch.

The costs are tuned values. `./run bench changepoints` measures what a change to one of them finds and loses.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

MIN_HISTORY = 5  # points before the first cut, without which noise cannot be judged
CONFIRMING_POINTS = 3  # in every later stretch, so that one or two odd nights are never a level

CAP = 3.3  # in noise widths; a point further out costs no more
PENALTY = 26.0  # more than two points at the cap can save (21.8), and less than three can (32.7)
REFINED_PENALTY = PENALTY * 0.72  # later passes widen the noise for their doubts, and must not charge for them twice
REFINEMENTS = 3  # the most times that the noise is measured again from the latest cuts

# The search takes time in proportion to levels × cuts × points.
LEVELS_PER_NOISE_WIDTH = 4
MAX_LEVELS = 160
MAX_CUTS = 40
ROUNDING_ERROR = 1e-9  # a smaller saving is none

# A deviation is a spike if it is SPIKE_FACTOR times the one at BULK_QUANTILE: 3.7 widths, if the noise is normal.
BULK_QUANTILE = 0.85
SPIKE_FACTOR = 2.6

# Noise that carries over from one point to the next wanders, which looks like a shift.
CORRELATION_CLIP = 2.5  # in noise widths, so that a pair of spikes does not pass for correlation
CORRELATION_IGNORED = 0.1  # about what chance gives on a hundred independent points
MAX_CORRELATION = 0.6  # a shift that is not yet cut also looks like correlation, and must not hide itself
NEARLY_ZERO = 1e-300


class Segmentation(NamedTuple):
    cuts: list[int]
    noise: float  # one standard deviation
    inflation: float  # by how much the noise's correlation multiplies the variance of a mean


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


def segment(values: Values, noise_floor: float) -> Segmentation:
    """Cuts and noise each depend on the other, so they are found in turns."""
    # A shift barely touches the differences between neighbours, and each of those holds the noise of two points.
    noise = max(noise_floor, _spread(np.diff(values)) / math.sqrt(2))
    cuts = _cheapest_cuts(values, noise, PENALTY)
    inflation = 1.0

    for _ in range(REFINEMENTS):
        residuals = residuals_of(values, cuts)
        fitted_parameters = 2 * len(cuts) + 1  # a place for each cut, and a level for each stretch
        freedom = len(values) - fitted_parameters
        noise = max(noise_floor, _spread(residuals) * math.sqrt(len(values) / freedom))

        measured = _autocorrelation(residuals, noise) if noise > noise_floor else 0
        inflation = _inflation(measured, fitted_parameters / len(values))
        if not cuts:
            break

        # Three points at the cap must still be able to pay for a cut, so doubts widen the noise, not the penalty.
        short_series_doubt = 1 + 2 / freedom
        widened_noise = noise * math.sqrt(inflation) * short_series_doubt
        refined = _cheapest_cuts(values, widened_noise, REFINED_PENALTY)
        if refined == cuts:
            break
        cuts = refined

    return Segmentation(cuts, noise, inflation)


def _spread(deviations: Values) -> float:
    """A standard deviation that counts a second mode as noise, but not a rare spike."""
    sizes = np.sort(np.abs(deviations))
    bulk_index = int(BULK_QUANTILE * (len(sizes) - 1) + 0.5)
    without_spikes = sizes[sizes <= SPIKE_FACTOR * sizes[bulk_index]]
    return math.sqrt(float(np.mean(without_spikes**2)))


def _autocorrelation(residuals: Values, noise: float) -> float:
    """Between each point and the next."""
    reach = CORRELATION_CLIP * noise
    clipped = np.clip(residuals, -reach, reach)
    clipped -= clipped.mean()

    covariance = float(clipped[1:] @ clipped[:-1])
    variance = float(clipped @ clipped)
    return covariance / max(variance, NEARLY_ZERO)


def _inflation(measured_correlation: float, parameters_per_point: float) -> float:
    # Every fitted parameter takes some correlation out of the residuals, which is put back here.
    correlation = measured_correlation + parameters_per_point - CORRELATION_IGNORED
    correlation = min(max(correlation, 0), MAX_CORRELATION)
    return (1 + correlation) / (1 - correlation)


def _cheapest_cuts(values: Values, noise: float, penalty: float) -> list[int]:
    """Exact, over a grid of levels."""
    scaled = values / noise
    levels = _candidate_levels(scaled)

    # cost[level, n] is that of the first n points, all at that level. A stretch's cost is a difference of two.
    cost = np.zeros((len(levels), len(values) + 1))
    np.cumsum(capped_costs(scaled - levels[:, None]), axis=1, out=cost[:, 1:])

    return _trace_back(cost, _least_costs(cost, penalty))


def _candidate_levels(scaled: Values) -> Values:
    """A fine grid wherever there are points, or evenly spaced quantiles if that would be too many."""
    grid = np.unique(np.round(scaled * LEVELS_PER_NOISE_WIDTH)) / LEVELS_PER_NOISE_WIDTH
    if len(grid) <= MAX_LEVELS:
        return grid

    ranks = np.linspace(0, len(scaled) - 1, MAX_LEVELS).astype(int)
    return np.unique(np.sort(scaled)[ranks])


def _least_costs(cost: Values, penalty: float) -> Values:
    """For each n, the least that the first n points can cost. Each pass allows one more cut."""
    least = cost.min(axis=0)
    least[:MIN_HISTORY] = np.inf

    for _ in range(MAX_CUTS):
        # For each level and each end, the best place to begin a last stretch that is long enough.
        cheapest_start = np.minimum.accumulate(least - cost, axis=1)[:, :-CONFIRMING_POINTS]
        with_another_cut = (cost[:, CONFIRMING_POINTS:] + cheapest_start).min(axis=0) + penalty

        so_far = least[CONFIRMING_POINTS:]  # a view, so writing to it changes `least`
        if not (with_another_cut < so_far - ROUNDING_ERROR).any():
            break
        np.minimum(so_far, with_another_cut, out=so_far)

    return least


def _trace_back(cost: Values, least: Values) -> list[int]:
    """The cuts that give the least cost, found from the last to the first."""
    cuts = []
    end = len(least) - 1

    while end >= MIN_HISTORY + CONFIRMING_POINTS:
        uncut = cost[:, end].min()
        if least[end] >= uncut - ROUNDING_ERROR:
            break

        starts = end - CONFIRMING_POINTS + 1
        last_stretch = (cost[:, end, None] - cost[:, :starts]).min(axis=0)
        end = int((least[:starts] + last_stretch).argmin())
        cuts.append(end)

    return cuts[::-1]

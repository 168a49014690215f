"""Change points: lasting shifts of level, which outliers neither cause nor hide.

`segmentation` proposes cuts, and `drift` joins those that follow one slope. Here the small ones are dropped, the rest
are measured, and the newest points, too few to be a stretch, are judged apart.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dashboards.benchmarks.steps.drift import continues_slope, find_drifts
from dashboards.benchmarks.steps.evidence import inflation
from dashboards.benchmarks.steps.modes import LONGEST_WAIT
from dashboards.benchmarks.steps.noise import (
    FIRST_POINTS,
    WINDOW,
    Values,
    median,
    residuals_of,
    spread,
    stretch_medians,
)
from dashboards.benchmarks.steps.segmentation import CONFIRMING_POINTS, MIN_HISTORY, segment

MIN_CHANGE = 0.02  # the default; a smaller shift may be real, but is seldom worth anyone's time
MAX_POINTS = 2000  # the newest, which is over five years of nights
MAX_VALUE = 1e150  # the square of a larger one could overflow

# Steps are divided by the noise, so an exactly repeatable metric is given a little.
RELATIVE_NOISE_FLOOR = 1e-5
ABSOLUTE_NOISE_FLOOR = 1e-100  # for a series of zeros

REPEATS = 5  # equal values that show a metric to be exactly repeatable
REPEATS_CHECKED = 30  # a stray value further back than this is forgiven
SMALLEST_MOVE = 1e-12  # anything less is rounding, even where every change is asked for

PRESENT = 60  # the newest points, whose noise is the series' own now
FAR_OUT = 3.5  # noise widths, which normal noise passes about once in 2,000 points
Z_95 = 1.96  # standard errors on each side of a 95% interval
MEDIAN_ERROR = 1.25  # a median's standard error, as a multiple of a mean's


@dataclass(frozen=True)
class Shift:
    index: int  # of the first point at the new level
    before: float
    after: float
    percent: float | None  # None from a level of zero
    margin: float | None  # half the 95% interval of `percent`
    drift: bool = False
    continues_slope: bool = False  # from the shift before it, rather than being a step of its own


class Level(NamedTuple):
    start: int  # the index of its stretch's first point
    value: float  # the stretch's median


@dataclass(frozen=True)
class Detection:
    shifts: list[Shift]
    levels: list[Level]
    noise: float  # a standard deviation, of late: relative to the level if `relative`, else in the series' unit
    relative: bool = True
    unconfirmed: Shift | None = None  # the last few points are far out, but too few to tell

    @property
    def present_level(self) -> float | None:
        return self.levels[-1].value if self.levels else None

    def noise_at(self, level: float) -> float:
        """One standard deviation, in the series' unit."""
        return self.noise * level if self.relative else self.noise


@dataclass(frozen=True)
class _Sample:
    """The points that can be used, and how noisy they are. A cut is an index into `values`."""

    values: Values
    indexes: NDArray[np.intp]  # where each value stands among all the points
    relative: bool
    cuts: list[int]  # all of them, however small
    residuals: Values  # of the logarithms, if `relative`
    noise_floor: float

    def noise(self, start: int, end: int) -> float:
        start = max(start, 0)
        levels = 1 + bisect_left(self.cuts, end) - bisect_right(self.cuts, start)
        return max(self.noise_floor, spread(self.residuals[start:end], levels))

    def shift(self, cut: int, before: Values, after: Values, drift: bool = False) -> Shift:
        index = int(self.indexes[cut])
        old = median(before)
        new = median(after)
        if not old:
            return Shift(index, old, new, percent=None, margin=None, drift=drift)

        start = max(cut - WINDOW, 0)
        end = cut + WINDOW
        noise = self.noise(start, end)
        error = noise * math.sqrt(inflation(self.residuals[start:end] / noise))
        half_interval = Z_95 * MEDIAN_ERROR * error * math.sqrt(1 / len(before) + 1 / len(after))
        scale = new if self.relative else 1
        return Shift(
            index,
            old,
            new,
            percent=100 * _relative_change(old, new),
            margin=100 * half_interval * scale / abs(old),
            drift=drift,
        )


def detect(points: Sequence[float | None], min_change: float = MIN_CHANGE) -> Detection:
    """Indexes count every point, though missing, NaN and infinite ones play no part."""
    every_value = np.array(points, dtype=float)
    indexes = np.flatnonzero(np.abs(every_value) < MAX_VALUE)[-MAX_POINTS:]
    values = every_value[indexes]
    if len(values) <= MIN_HISTORY:
        levels = [Level(0, median(values))] if len(values) else []
        return Detection(shifts=[], levels=levels, noise=0.0)

    # A timing's noise grows with its level, and logarithms make it the same at every level.
    relative = bool(values.min() > 0)
    transformed = np.log(values) if relative else values
    noise_floor = _noise_floor(values, relative)
    cuts = segment(transformed, noise_floor)
    sample = _Sample(values, indexes, relative, cuts, residuals_of(transformed, cuts), noise_floor)
    noise = sample.noise(len(values) - PRESENT, len(values))

    drifts = find_drifts(transformed, cuts, noise_floor)
    drift_steps = _later_steps(cuts, drifts)
    kept = without_small(values, [cut for cut in cuts if cut not in drift_steps], min_change)
    if first_move := _break_of_repeats(values, _last_start(kept), min_change):
        kept.append(first_move)

    # A drift is one shift, but its level is still followed step by step.
    first_drift = min(drifts.keys() & set(kept), default=math.inf)
    followed_steps = [step for step in drift_steps if step > first_drift]
    level_cuts = sorted({*kept, *followed_steps})

    shifts = [
        replace(shift, continues_slope=continues_slope(transformed, kept, number, noise_floor))
        for number, shift in enumerate(_shifts(sample, kept, cuts, drifts))
    ]
    return Detection(
        shifts=shifts,
        levels=_levels(sample, level_cuts),
        noise=noise if noise > noise_floor else 0.0,
        relative=relative,
        unconfirmed=_unconfirmed(sample, _last_start(kept), _last_start(level_cuts), min_change),
    )


def _noise_floor(values: Values, relative: bool) -> float:
    if relative:
        return RELATIVE_NOISE_FLOOR

    largest = float(np.abs(values).max())
    return max(RELATIVE_NOISE_FLOOR * largest, ABSOLUTE_NOISE_FLOOR)


def _last_start(cuts: Sequence[int]) -> int:
    """Where the last stretch begins."""
    return cuts[-1] if cuts else 0


def _relative_change(before: float, after: float) -> float:
    if before:
        return (after - before) / abs(before)
    return math.inf if after else 0.0


def _later_steps(cuts: Sequence[int], drifts: dict[int, int]) -> set[int]:
    """The cuts that only continue a drift."""
    steps: set[int] = set()
    for first, last in drifts.items():
        steps.update(cut for cut in cuts if first < cut <= last)
    return steps


def without_small(values: Values, cuts: Sequence[int], min_change: float) -> list[int]:
    """Dropping a cut moves the levels beside it, so they go one at a time, the smallest first."""
    kept = list(cuts)
    levels = stretch_medians(values, kept)
    while kept:
        sizes = [abs(_relative_change(before, after)) for before, after in pairwise(levels)]
        smallest = min(sizes)
        if smallest >= min_change and smallest > 0:
            break

        number = sizes.index(smallest)
        del kept[number]
        start, end = [0, *kept, len(values)][number : number + 2]
        levels[number : number + 2] = [median(values[start:end])]
    return kept


def _break_of_repeats(values: Values, stretch_start: int, min_change: float) -> int | None:
    """An exactly repeatable metric needs no confirmation, unless it has strayed and come back before."""
    least_move = max(min_change, SMALLEST_MOVE)
    first_unconfirmed = len(values) - CONFIRMING_POINTS + 1

    for cut in range(first_unconfirmed, len(values)):
        level = values[cut - 1]
        earlier = values[stretch_start:cut]
        has_moved = all(abs(_relative_change(level, value)) >= least_move for value in values[cut:])
        if has_moved and len(earlier) >= REPEATS and (earlier[-REPEATS_CHECKED:] == level).all():
            return cut
    return None


def _shifts(sample: _Sample, kept: list[int], every_cut: list[int], drifts: dict[int, int]) -> list[Shift]:
    stretch_ends = dict(pairwise([*every_cut, len(sample.values)]))
    neighbours = pairwise(np.split(sample.values, kept))

    shifts = []
    for cut, (before, after) in zip(kept, neighbours, strict=True):
        if cut in drifts:
            # A drift is as large as the whole way to its last step.
            last_step = drifts[cut]
            after = sample.values[last_step : stretch_ends[last_step]]
        shifts.append(sample.shift(cut, before, after, drift=cut in drifts))
    return shifts


def _levels(sample: _Sample, cuts: list[int]) -> list[Level]:
    medians = stretch_medians(sample.values, cuts)
    return [Level(int(sample.indexes[start]), value) for start, value in zip([0, *cuts], medians, strict=True)]


def _unconfirmed(sample: _Sample, shift_start: int, level_start: int, min_change: float) -> Shift | None:
    """The last shift and the last level begin at the same point, except after a drift."""
    far_out = _count_far_out(sample, sample.values[level_start:], min_change)
    if not far_out:
        return None

    cut = len(sample.values) - far_out
    return sample.shift(cut, sample.values[shift_start:cut], sample.values[cut:])


def _count_far_out(sample: _Sample, stretch: Values, min_change: float) -> int:
    """How many of the last points, too few to confirm a shift, lie far out on one side."""
    if len(stretch) <= MIN_HISTORY:
        return 0

    level = median(stretch)
    scale = level if sample.relative else 1

    # The points in question must not widen the noise, unless the series is too short to do without them.
    settled = max(len(sample.values) - LONGEST_WAIT, min(len(sample.values), FIRST_POINTS))
    noise = sample.noise(settled - PRESENT, settled)
    reach = max(FAR_OUT * noise * scale, min_change * abs(level))

    newest_first = stretch[::-1][:LONGEST_WAIT] - level
    side = np.sign(newest_first[0])
    return len(list(takewhile(lambda distance: side * distance > reach, newest_first)))

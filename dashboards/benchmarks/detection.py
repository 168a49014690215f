"""Change points: lasting shifts of level, which outliers neither cause nor hide.

The series is cut into the level stretches that cost least, where a point costs its squared distance from its level, up
to a cap, and each cut costs a penalty. The noise that scales both is measured on the series itself.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

MIN_CHANGE = 0.02
CONFIRMING_POINTS = 3
MIN_HISTORY = 5  # points before the first change, without which noise cannot be judged
REPEATS = 5  # equal values that show a metric to be exactly repeatable
MAX_POINTS = 2000  # the newest
CAP = 3.3  # in noise widths; a point further out costs no more
PENALTY = 26.0
MAX_LEVELS, MAX_CUTS = 160, 40


@dataclass(frozen=True)
class Shift:
    index: int  # of the first point at the new level
    before: float
    after: float
    percent: float | None  # None from a level of zero
    margin: float | None  # half the 95% interval of `percent`
    drift: bool = False


@dataclass(frozen=True)
class Detection:
    shifts: list[Shift]
    levels: list[tuple[int, float]]  # where each stretch starts, and its median
    noise: float  # a standard deviation: relative to the level if `relative`, else in the series' unit
    relative: bool = True
    unconfirmed: Shift | None = None  # the last point or two are far out, but too few to tell


def _median(values: Values) -> float:
    ordered, middle = np.sort(values), (len(values) - 1) / 2
    return float(ordered[math.floor(middle)] + ordered[math.ceil(middle)]) / 2


def _spread(deviations: Values) -> float:
    """A standard deviation that counts a second mode as noise, but not a rare spike."""
    sizes = np.sort(np.abs(deviations))
    limit = 2.6 * sizes[int(0.85 * (len(sizes) - 1) + 0.5)]
    return math.sqrt(float(np.mean(sizes[sizes <= limit] ** 2)))


def _residuals(values: Values, cuts: Sequence[int]) -> Values:
    return np.concatenate([part - _median(part) for part in np.split(values, cuts)])


def _cuts(values: Values, noise: float, penalty: float) -> list[int]:
    """The best cuts, exactly, over a grid of levels. Each pass allows one more cut."""
    scaled = values / noise
    levels = np.unique(np.round(scaled * 4)) / 4
    if len(levels) > MAX_LEVELS:
        levels = np.unique(np.sort(scaled)[np.linspace(0, len(scaled) - 1, MAX_LEVELS).astype(int)])
    cost = np.zeros((len(levels), len(values) + 1))
    np.cumsum(np.minimum((scaled - levels[:, None]) ** 2, CAP**2), axis=1, out=cost[:, 1:])
    best = cost.min(axis=0)
    best[:MIN_HISTORY] = np.inf
    for _ in range(MAX_CUTS):
        cheapest_start = np.minimum.accumulate(best - cost, axis=1)[:, :-CONFIRMING_POINTS]
        with_cut = (cost[:, CONFIRMING_POINTS:] + cheapest_start).min(axis=0) + penalty
        if not (with_cut < best[CONFIRMING_POINTS:] - 1e-9).any():
            break
        np.minimum(best[CONFIRMING_POINTS:], with_cut, out=best[CONFIRMING_POINTS:])
    cuts, end = list[int](), len(values)
    while end >= MIN_HISTORY + CONFIRMING_POINTS and best[end] < cost[:, end].min() - 1e-9:
        starts = end - CONFIRMING_POINTS + 1
        end = int((best[:starts] + (cost[:, end, None] - cost[:, :starts]).min(axis=0)).argmin())
        cuts.insert(0, end)
    return cuts


def _segment(values: Values, floor: float) -> tuple[list[int], float, float]:
    """The cuts, the noise, and by how much its correlation widens the error of a mean."""
    noise = max(floor, _spread(np.diff(values)) / math.sqrt(2))
    cuts, inflation = _cuts(values, noise, PENALTY), 1.0
    for _ in range(3):
        residuals = _residuals(values, cuts)
        freedom = len(values) - 2 * len(cuts) - 1
        noise = max(floor, _spread(residuals) * math.sqrt(len(values) / freedom))
        clipped = np.clip(residuals, -2.5 * noise, 2.5 * noise)
        clipped -= clipped.mean()
        correlation = float(clipped[1:] @ clipped[:-1]) / max(float(clipped @ clipped), 1e-300) if noise > floor else 0
        correlation = min(max(correlation + (1 + 2 * len(cuts)) / len(values) - 0.1, 0), 0.6)
        inflation = (1 + correlation) / (1 - correlation)
        if not cuts:
            break
        # Three points at the cap must still be able to pay for a cut, so correlation widens the noise instead.
        again = _cuts(values, noise * math.sqrt(inflation) * (1 + 2 / freedom), PENALTY * 0.72)
        if again == cuts:
            break
        cuts = again
    return cuts, noise, inflation


def _is_drift(values: Values, cuts: Sequence[int], noise: float) -> bool:
    """Whether one ramp fits a staircase about as well as its steps do."""
    steps = np.minimum((_residuals(values, cuts) / noise) ** 2, CAP**2).sum()
    positions, medians = np.arange(len(values)), [_median(part) for part in np.split(values, cuts)]
    tamed = values - _residuals(values, cuts) + np.clip(_residuals(values, cuts), -CAP * noise, CAP * noise)
    ramps = []
    for start in np.linspace(0, cuts[0], 4):
        for end in np.linspace(cuts[-1] + 1, len(values), 3):
            ramp = np.clip(positions, start, end)
            ramp = ramp - ramp.mean()
            fitted = tamed.mean() + ramp * (ramp @ tamed) / (ramp @ ramp)
            ramps.append(np.minimum(((values - fitted) / noise) ** 2, CAP**2).sum())
    return bool(min(ramps) < steps + 4 * (len(medians) - 2))


def _drifts(values: Values, cuts: list[int], noise: float) -> dict[int, int]:
    """The first and last cut of each staircase that is really a slope."""
    edges, found = [0, *cuts, len(values)], {}
    rising = [_median(after) > _median(before) for before, after in pairwise(np.split(values, cuts))]
    first = 0
    while first < len(cuts):
        last = first
        while last + 1 < len(cuts) and rising[last + 1] == rising[first]:
            last += 1
        start, end = edges[first], edges[last + 2]
        if last > first and _is_drift(values[start:end], [cut - start for cut in cuts[first : last + 1]], noise):
            found[cuts[first]] = cuts[last]
        first = last + 1
    return found


def _change(before: float, after: float) -> float:
    return (after - before) / abs(before) if before else math.inf if after else 0.0


def _shift(index: int, before: Values, after: Values, error: float, relative: bool, drift: bool = False) -> Shift:
    old, new = _median(before), _median(after)
    if not old:
        return Shift(index, old, new, None, None, drift)
    margin = 1.96 * 1.25 * error * math.sqrt(1 / len(before) + 1 / len(after))  # a median's error is 1.25 of a mean's
    return Shift(index, old, new, 100 * _change(old, new), 100 * margin * (new if relative else 1) / abs(old), drift)


def _without_small(raw: Values, cuts: list[int], min_change: float) -> list[int]:
    cuts = list(cuts)
    while cuts:
        sizes = [abs(_change(_median(before), _median(after))) for before, after in pairwise(np.split(raw, cuts))]
        if min(sizes) >= min_change and min(sizes) > 0:
            break
        del cuts[sizes.index(min(sizes))]
    return cuts


def _break_of_repeats(raw: Values, start: int, min_change: float) -> int | None:
    """An exactly repeatable metric needs no confirmation, unless it has strayed and come back before."""
    for index in range(len(raw) - CONFIRMING_POINTS + 1, len(raw)):
        earlier, level = raw[start:index], raw[index - 1]
        moved = all(abs(_change(level, value)) >= max(min_change, 1e-12) for value in raw[index:])
        if len(earlier) >= REPEATS and moved and (earlier[-30:] == level).all():
            return index
    return None


def detect(points: Sequence[float | None], min_change: float = MIN_CHANGE) -> Detection:
    """Indexes count every point, though missing, NaN and infinite ones play no part."""
    everything = np.array(points, dtype=float)
    positions = np.flatnonzero(np.abs(everything) < 1e150)[-MAX_POINTS:]
    raw = everything[positions]
    if len(raw) <= MIN_HISTORY:
        return Detection([], [(0, _median(raw))] if len(raw) else [], 0.0)
    relative = bool(raw.min() > 0)
    values = np.log(raw) if relative else raw
    floor = max(1e-5 * (1 if relative else float(np.abs(raw).max())), 1e-100)
    cuts, noise, inflation = _segment(values, floor)
    drifts = _drifts(values, cuts, noise)
    steps = {cut for first, last in drifts.items() for cut in cuts if first < cut <= last}
    ends = dict(pairwise([*cuts, len(raw)]))
    kept = _without_small(raw, [cut for cut in cuts if cut not in steps], min_change)
    if repeated := _break_of_repeats(raw, kept[-1] if kept else 0, min_change):
        kept.append(repeated)
    parts, error = np.split(raw, kept), noise * math.sqrt(inflation)
    shifts = [
        _shift(int(positions[cut]), before, raw[drifts[cut] : ends[drifts[cut]]], error, relative, drift=True)
        if cut in drifts
        else _shift(int(positions[cut]), before, after, error, relative)
        for cut, (before, after) in zip(kept, pairwise(parts), strict=True)
    ]
    drawn = sorted({*kept, *(step for step in steps if any(first in kept and first < step for first in drifts))})
    levels = [(int(positions[at]), _median(part)) for at, part in zip([0, *drawn], np.split(raw, drawn), strict=True)]
    tail = _far_out(raw[drawn[-1] if drawn else 0 :], noise, relative, min_change)
    unconfirmed = _shift(int(positions[-tail]), parts[-1][:-tail], raw[-tail:], error, relative) if tail else None
    return Detection(shifts, levels, noise if noise > floor else 0.0, relative, unconfirmed)


def _far_out(stretch: Values, noise: float, relative: bool, min_change: float) -> int:
    """How many of the last points, too few to confirm a shift, lie far out on one side."""
    if len(stretch) <= MIN_HISTORY:
        return 0
    level = _median(stretch)
    reach = max(3.5 * noise * (level if relative else 1), min_change * abs(level))
    sides = [np.sign(value - level) * (abs(value - level) > reach) for value in stretch[-2:]]
    return 0 if not sides[1] else 2 if sides[0] == sides[1] else 1

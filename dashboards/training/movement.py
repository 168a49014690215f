"""Whether a curve moved, by Student's t-test across seeds. Pure; docs/wandb.md states the rule and its measured rates.

The points of one curve follow from each other, so each seed gives one number: its mean over the last steps.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

import numpy as np

from dashboards.training.straying import GRID_POINTS, Straying, on_grid, straying
from ingest.models.training import Curve

FALSE_ALARMS = 0.05  # for all of a commit's curves together
JUDGED_SHARE = 0.25  # of the steps, at their end
MIN_SEEDS = 2
MIN_BASELINE_SEEDS = 3
SAME_LENGTH = 0.1  # runs whose last steps differ by more are not alike
STEADY_WITHIN = 0.15  # of the curve's scale: "did not move" needs the whole 95% interval inside this


class Shift(StrEnum):
    ROSE = "rose"
    FELL = "fell"
    NAN = "nan"
    STEADY = "steady"
    UNCLEAR = "unclear"


@dataclass
class Movement:
    shift: Shift
    reason: str = ""  # why it is unclear
    base: float | None = None
    value: float | None = None
    margin: float | None = None  # on either side of their difference, at 95%
    first_step: float | None = None
    last_step: float | None = None
    strayed: Straying | None = None  # other than in the direction of its shift
    seeds: int = 0
    nan_seeds: int = 0
    overflowed: bool = False  # those ended in infinity

    @property
    def is_large(self) -> bool:
        if self.base is None or self.value is None:
            return False
        return abs(self.value - self.base) > STEADY_WITHIN * abs(self.base)


def movement(own: Sequence[Curve], baseline: Sequence[Curve], comparisons: int, min_change: float) -> Movement:
    """Each curve is of another seed. `min_change` is the share of the level below which a move is not worth telling."""
    diverged = [curve for curve in own if curve.ends_in_nan]
    moved = _shifted(own, baseline, comparisons, min_change)
    moved.seeds = len(own)
    moved.nan_seeds = len(diverged)
    moved.overflowed = bool(diverged) and all(curve.overflowed for curve in diverged)
    if moved.base is not None:
        moved.strayed = straying(own, baseline, above=moved.shift != Shift.ROSE, below=moved.shift != Shift.FELL)

    if moved.shift == Shift.STEADY and (reason := unrest(moved, own)):
        moved.shift = Shift.UNCLEAR
        moved.reason = f"its mean over the judged steps did not move, but {reason}"
    return moved


def unrest(moved: Movement, own: Sequence[Curve]) -> str:
    """Why a good mean is no all-clear."""
    if any(curve.has_late_nan for curve in own):
        return "some of its last values are NaN or infinite"
    return "the curve strayed far from the default branch's" if moved.strayed else ""


def _end(curve: Curve) -> float:
    return curve.steps[-1] if curve.last_step is None else curve.last_step


def _shifted(own: Sequence[Curve], baseline: Sequence[Curve], comparisons: int, min_change: float) -> Movement:
    if not baseline:
        return Movement(Shift.UNCLEAR, "the default branch does not log it")
    if any(curve.ends_in_nan for curve in baseline):
        return Movement(Shift.UNCLEAR, "it ends in NaN on the default branch")
    if not own:
        return Movement(Shift.UNCLEAR, "the pull request does not log it")
    if any(curve.ends_in_nan for curve in own):
        return Movement(Shift.NAN)

    if len(own) < MIN_SEEDS:
        return Movement(Shift.UNCLEAR, f"it has only 1 finished seed, and needs {MIN_SEEDS}")
    if len(baseline) < MIN_BASELINE_SEEDS:
        reason = f"the default branch has only {len(baseline)} of the {MIN_BASELINE_SEEDS} seeds that it needs"
        return Movement(Shift.UNCLEAR, reason)

    ends = [curve.steps[-1] for curve in (*own, *baseline)]
    first = max(curve.steps[0] for curve in (*own, *baseline))
    if max(ends) - min(ends) > SAME_LENGTH * abs(max(ends)) or first > min(ends):
        last = sorted(map(_end, (*own, *baseline)))
        reason = f"the runs cover different steps, ending from {last[0]:,.0f} to {last[-1]:,.0f}"
        return Movement(Shift.UNCLEAR, reason)
    return _tested(own, baseline, np.linspace(first, min(ends), GRID_POINTS), comparisons, min_change)


def _tested(
    own: Sequence[Curve], baseline: Sequence[Curve], steps: np.ndarray, comparisons: int, min_change: float
) -> Movement:
    judged = steps[-round(JUDGED_SHARE * len(steps)) :]
    after = on_grid(own, judged).mean(axis=1)
    before = on_grid(baseline, judged).mean(axis=1)
    base = float(before.mean())
    value = float(after.mean())
    size = abs(value - base)

    freedom = len(after) + len(before) - 2
    variance = (len(after) * after.var() + len(before) * before.var()) / freedom
    error = math.sqrt(variance * (1 / len(after) + 1 / len(before)))
    margin = error * critical_t(freedom, FALSE_ALARMS)
    strict_margin = error * critical_t(freedom, FALSE_ALARMS / max(1, comparisons))

    # A reward may end near zero, so how far the curve travels counts too.
    scale = max(abs(base), float(np.ptp(on_grid(baseline, steps).mean(axis=0))))
    worth_telling = min_change * abs(base)

    reason = ""
    if size > max(strict_margin, worth_telling):
        shift = Shift.ROSE if value > base else Shift.FELL
    elif size > max(margin, worth_telling):
        shift = Shift.UNCLEAR
        reason = "it may have moved, and more seeds would settle it"
    elif size + margin > max(STEADY_WITHIN * scale, worth_telling):
        shift = Shift.UNCLEAR
        reason = "its seeds differ so much that they could hide a large move"
    else:
        shift = Shift.STEADY
    return Movement(shift, reason, base, value, margin, float(judged[0]), min(map(_end, (*own, *baseline))))


@lru_cache(maxsize=1000)
def critical_t(freedom: int, chance: float) -> float:
    """Student's t lies further from zero than this with that chance."""
    # With t = sqrt(freedom) tan(angle), the angle's density is a power of its cosine.
    angles = np.linspace(0, math.pi / 2, 20_001)
    density = np.cos(angles) ** (freedom - 1)
    area = np.concatenate([[0], np.cumsum(density[1:] + density[:-1])])
    angle = np.interp(1 - chance, area / area[-1], angles)
    return math.sqrt(freedom) * math.tan(angle)

"""Where seeds lie far outside the default branch's, at any step. Pure.

A mean over the last steps hides a collapse that came before or after them, swings, and a seed that failed alone.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ingest.models.training import Curve

GRID_POINTS = 100
NEARBY = 0.02  # of the steps: a seed may be this early or late
LASTING = 0.03  # of the steps, for which one seed alone must be out

# Far is beyond the baseline's range by all of these.
FAR_RANGES = 1.5
FAR_OF_LEVEL = 0.15
FAR_OF_RISE = 0.05  # for a level near zero


@dataclass
class Straying:
    seeds: int
    first_step: float
    last_step: float
    value: float  # where it is furthest out
    base: float  # there
    swings: bool  # one seed is out on both sides


def on_grid(curves: Sequence[Curve], steps: np.ndarray) -> np.ndarray:
    """A row for each curve, which keeps its last value past its end. W&B samples each run at other steps."""
    return np.array([np.interp(steps, curve.steps, curve.values) for curve in curves])


def straying(own: Sequence[Curve], baseline: Sequence[Curve], above: bool, below: bool) -> Straying | None:
    """On the sides that are asked for."""
    first = max(curve.steps[0] for curve in (*own, *baseline))
    ends = np.array([curve.steps[-1] for curve in own])
    steps = np.linspace(first, ends.max(), min(GRID_POINTS, max(len(curve.steps) for curve in own)))
    values = on_grid(own, steps)
    base = on_grid(baseline, steps)

    low, high = _limits(base)
    has_step = steps <= ends[:, None]
    is_above = (values > high) & has_step & above
    is_below = (values < low) & has_step & below
    is_out = is_above | is_below

    lasts = is_out.sum(axis=1) >= LASTING * len(steps)
    ends_out = is_out[np.arange(len(own)), has_step.sum(axis=1) - 1]
    has_strayed = lasts | ends_out | is_out.all(axis=0).any()
    if not has_strayed.any():
        return None

    is_out &= has_strayed[:, None]
    distances = np.abs(values - base.mean(axis=0)) * is_out
    seed, place = np.unravel_index(distances.argmax(), distances.shape)
    out_at = steps[is_out.any(axis=0)]
    return Straying(
        seeds=int(has_strayed.sum()),
        first_step=float(out_at[0]),
        last_step=float(out_at[-1]),
        value=float(values[seed, place]),
        base=float(base[:, place].mean()),
        swings=bool(is_above[seed].any() and is_below[seed].any()),
    )


def _limits(base: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    reach = math.ceil(NEARBY * base.shape[1])
    padded = np.pad(base, [(0, 0), (reach, reach)], mode="edge")
    nearby = sliding_window_view(padded, 2 * reach + 1, axis=1)
    low = nearby.min(axis=(0, 2))
    high = nearby.max(axis=(0, 2))

    # A few seeds may happen to agree at one step.
    width = np.maximum(high - low, np.median(high - low))
    level = base.mean(axis=0)
    far = np.maximum(FAR_RANGES * width, FAR_OF_LEVEL * np.abs(level)).clip(FAR_OF_RISE * np.ptp(level))
    return low - far, high + far

"""Telling a slope from a staircase. Level stretches can only follow a slope in steps, which are not separate shifts."""

from collections.abc import Sequence
from itertools import groupby, pairwise

import numpy as np

from dashboards.benchmarks.steps.noise import CAP, Values, capped_costs, residuals_of, spread, stretch_medians

# A slope begins somewhere before its first step, and ends somewhere after its last. This many places are tried.
RAMP_STARTS = 4
RAMP_ENDS = 3
STEP_ALLOWANCE = 4  # each step after the first has a place and a level to fit noise with, so a ramp may cost this more


def find_drifts(values: Values, cuts: list[int], noise_floor: float) -> dict[int, int]:
    """The last cut of each staircase that is really a slope, by its first cut."""
    rises = [after > before for before, after in pairwise(stretch_medians(values, cuts))]
    edges = [0, *cuts, len(values)]

    drifts = {}
    for _, same_way in groupby(range(len(cuts)), key=lambda number: rises[number]):
        numbers = list(same_way)
        if len(numbers) == 1:
            continue

        # From the stretch before the first step to the stretch after the last.
        start = edges[numbers[0]]
        end = edges[numbers[-1] + 2]
        steps = [cuts[number] - start for number in numbers]
        if _is_slope(values[start:end], steps, noise_floor):
            drifts[start + steps[0]] = start + steps[-1]

    return drifts


def continues_slope(values: Values, cuts: list[int], number: int, noise_floor: float) -> bool:
    """Whether a cut and the one before it follow one slope, which they can in a staircase that is none as a whole."""
    if not number:
        return False

    edges = [0, *cuts, len(values)]
    start, previous, cut, end = edges[number - 1 : number + 3]
    around = values[start:end]
    steps = [previous - start, cut - start]
    first, middle, last = stretch_medians(around, steps)
    return (middle > first) == (last > middle) and _is_slope(around, steps, noise_floor)


def _is_slope(values: Values, steps: Sequence[int], noise_floor: float) -> bool:
    """Whether one ramp fits a staircase about as well as its steps do."""
    residuals = residuals_of(values, steps)
    noise = max(noise_floor, spread(residuals, levels=len(steps) + 1))
    staircase_cost = capped_costs(residuals / noise).sum()

    # Least squares would follow an outlier, so the ramp is fitted to points that are pulled in to the cap.
    reach = CAP * noise
    pulled_in = values - residuals + np.clip(residuals, -reach, reach)

    ramp_costs = []
    for start in np.linspace(0, steps[0], RAMP_STARTS):
        for end in np.linspace(steps[-1] + 1, len(values), RAMP_ENDS):
            distances = (values - _fit_ramp(pulled_in, start, end)) / noise
            ramp_costs.append(capped_costs(distances).sum())

    allowance = STEP_ALLOWANCE * (len(steps) - 1)
    return bool(min(ramp_costs) < staircase_cost + allowance)


def _fit_ramp(values: Values, start: float, end: float) -> Values:
    """The closest line that is level until `start`, straight from there to `end`, and level after it."""
    ramp = np.clip(np.arange(len(values)), start, end)
    ramp = ramp - ramp.mean()
    return values.mean() + ramp * (ramp @ values) / (ramp @ ramp)

"""How often the rule for training curves raises a false alarm, and how often it sees a planted move. Simulated."""

from argparse import ArgumentParser
from collections import Counter
from typing import NamedTuple

import numpy as np

from dashboards.training.movement import FALSE_ALARMS, Shift, movement
from ingest.models.training import Curve

STEPS = 100
MIN_CHANGE = 0.02
SEED_SPREAD = 0.03  # of the level that a seed reaches
WANDER = np.tril(0.8 ** np.subtract.outer(np.arange(STEPS), np.arange(STEPS)).clip(0))  # each step recalls the last
SLACK = 0.02  # of chance, in a thousand trials


class Case(NamedTuple):
    seeds: int = 3
    baseline_seeds: int = 3
    curves: int = 2
    drop: float = 0  # of the first curve, as a share of its level
    noise: str = "normal"
    mishap: str = ""  # of the first curve, in every seed


def _level(dice: np.random.Generator, noise: str, is_own: bool) -> float:
    if noise == "heavy tails":
        return 1 + SEED_SPREAD * dice.standard_t(3)
    if noise == "1 seed in 10 collapses" and dice.random() < 0.1:
        return dice.uniform(0.2, 0.7)
    wider = 3 if noise == "own seeds 3 times wider" and is_own else 1
    return 1 + wider * SEED_SPREAD * dice.normal()


def _curve(dice: np.random.Generator, level: float) -> Curve:
    """Sampled at steps of its own, as W&B does."""
    steps = 10 * np.arange(STEPS) + dice.integers(0, 10, STEPS)
    values = level * (1 - np.exp(-steps / 200)) + WANDER @ dice.normal(0, 0.01, STEPS)
    return Curve(steps.tolist(), values.tolist())


def _with_mishap(curve: Curve, mishap: str) -> Curve:
    values = np.array(curve.values)
    if mishap == "collapses and recovers":
        values[30:50] *= 0.5
    if mishap == "collapses in the last 2%":
        values[-2:] *= 0.5
    if mishap == "swings at the end":
        values[-24:] *= np.resize([1.5, 1.5, 0.5, 0.5], 24)
    return Curve(curve.steps, values.tolist())


def _trial(dice: np.random.Generator, case: Case) -> str:
    shifts = []
    for number in range(case.curves):
        left = 1 - case.drop if number == 0 else 1
        own = [_curve(dice, left * _level(dice, case.noise, is_own=True)) for _ in range(case.seeds)]
        own = [_with_mishap(curve, case.mishap) for curve in own] if number == 0 else own
        baseline = [_curve(dice, _level(dice, case.noise, is_own=False)) for _ in range(case.baseline_seeds)]
        shifts.append(movement(own, baseline, case.curves, MIN_CHANGE).shift)

    has_moved = shifts[0] == Shift.FELL if case.drop else bool({Shift.FELL, Shift.ROSE} & set(shifts))
    if has_moved:
        return "moved"
    return "steady" if set(shifts) == {Shift.STEADY} else "unclear"


def shares(case: Case, trials: int) -> dict[str, float]:
    """Of pull requests, by what is said of them."""
    dice = np.random.default_rng(1)
    counts = Counter(_trial(dice, case) for _ in range(trials))
    return {said: counts[said] / trials for said in ("moved", "unclear", "steady")}


CASES = (
    Case(seeds=2),
    Case(),
    Case(seeds=5, baseline_seeds=5),
    Case(curves=8),
    Case(noise="heavy tails"),
    Case(noise="1 seed in 10 collapses"),
    Case(noise="own seeds 3 times wider"),
    Case(seeds=2, noise="own seeds 3 times wider"),
    *(Case(drop=drop) for drop in (0.05, 0.1, 0.2)),
    *(Case(seeds=2, drop=drop) for drop in (0.1, 0.2)),
    Case(seeds=5, baseline_seeds=5, drop=0.1),
    Case(curves=8, drop=0.2),
    *(Case(mishap=each) for each in ("collapses and recovers", "collapses in the last 2%", "swings at the end")),
)


def main() -> bool:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000, help="pull requests for each row")
    trials = parser.parse_args().trials

    all_hold = True
    print(f"{'seeds':8}{'curves':8}{'drop':6}{'noise':26}{'moved':>8}{'cannot tell':>13}{'did not move':>14}")
    for case in CASES:
        found = shares(case, trials)
        setting = (
            f"{case.seeds} / {case.baseline_seeds:<4}{case.curves:<8}{case.drop:<6.0%}{case.mishap or case.noise:26}"
        )
        print(f"{setting}{found['moved']:8.1%}{found['unclear']:13.1%}{found['steady']:14.1%}")
        if case.noise == "normal" and not (case.drop or case.mishap) and found["moved"] > FALSE_ALARMS + SLACK:
            all_hold = False
    return all_hold

import math
import random

import pytest

from bench.training import Case, shares
from ciwatch.demo.training import learning_curve
from dashboards.training import wording
from dashboards.training.movement import Shift, critical_t, movement
from ingest.models.training import Curve
from ingest.wandb.contents import curve_of


def flat(*levels, last=100):
    return [Curve([0, last], [level, level]) for level in levels]


BASE = flat(0.99, 1, 1.01)
NAN = Curve([0], [1], ends_in_nan=True)


@pytest.mark.parametrize(
    ("freedom", "chance", "in_tables"), [(1, 0.05, 12.706), (3, 0.05, 3.182), (4, 0.01, 4.604), (30, 0.001, 3.646)]
)
def test_critical_values_are_students(freedom, chance, in_tables):
    assert critical_t(freedom, chance) == pytest.approx(in_tables, abs=0.002)


@pytest.mark.parametrize(
    ("own", "baseline", "shift", "reason"),
    [
        (flat(0.8, 0.81), BASE, Shift.FELL, ""),
        (flat(1.2, 1.21), BASE, Shift.ROSE, ""),
        (flat(1, 1.01, 0.99), BASE, Shift.STEADY, ""),
        (flat(0, 0), flat(0, 0, 0), Shift.STEADY, ""),
        (flat(1.01, 1.01), flat(1, 1, 1), Shift.STEADY, ""),  # certain, and too small to tell of
        (flat(0.964, 0.974, 0.984), BASE, Shift.UNCLEAR, "more seeds"),
        (flat(0.5, 1, 1.5), BASE, Shift.UNCLEAR, "could hide"),
        (flat(0.1), BASE, Shift.UNCLEAR, "only 1 finished seed"),
        (flat(0.1, 0.1), flat(1, 1), Shift.UNCLEAR, "only 2 of the 3"),
        (flat(0.1, 0.1, last=50), BASE, Shift.UNCLEAR, "different steps"),
        ([], BASE, Shift.UNCLEAR, "does not log"),
        ([NAN], BASE, Shift.NAN, ""),
        ([NAN], [*BASE, NAN], Shift.UNCLEAR, "NaN on the default branch"),
        ([Curve([5], [2])] * 2, [Curve([5], [1])] * 3, Shift.ROSE, ""),
    ],
)
def test_what_is_said(own, baseline, shift, reason):
    found = movement(own, baseline, comparisons=2, min_change=0.02)
    assert found.shift == shift
    assert reason in found.reason


def test_a_rising_curve_is_compared_at_the_same_steps():
    def line(last):
        return Curve([0, last], [0, last])

    assert movement([line(92)] * 3, [line(100)] * 3, 1, 0.02).shift == Shift.STEADY


def trained(seed, change=lambda _step, value: value, steps=200, finals=()):
    values = learning_curve(random.Random(seed), 0.3, 2.4, 0.005, 200)
    rows = [{"_step": step, "r": change(step, values[min(step, 199)])} for step in range(steps)]
    return curve_of(rows, "r", finals)


@pytest.mark.parametrize(
    ("options", "seeds", "shift", "told"),
    [
        ({}, 3, Shift.STEADY, ""),
        ({"steps": 218}, 3, Shift.STEADY, ""),
        ({"finals": ["NaN"]}, 3, Shift.NAN, "ended in NaN"),  # the samples missed it
        ({"finals": ["NaN"], "steps": 0}, 3, Shift.NAN, "ended in NaN"),
        ({"finals": ["Infinity"]}, 1, Shift.NAN, "ended in infinity in 1 of 3 seeds"),
        ({"change": lambda step, value: math.nan if step > 195 else value}, 3, Shift.UNCLEAR, "NaN"),
        ({"change": lambda step, value: math.nan if step == 50 else value}, 3, Shift.STEADY, ""),
        ({"change": lambda step, value: value if step % 9 else "NaN", "finals": ["NaN"]}, 3, Shift.UNCLEAR, "NaN"),
        ({"change": lambda step, value: 0 if step > 200 else value, "steps": 218}, 3, Shift.UNCLEAR, "as far as 0,"),
        ({"change": lambda step, value: value / 10 if 50 < step < 140 else value}, 3, Shift.UNCLEAR, "between steps 5"),
        ({"change": lambda step, value: value + (step >= 150) * (-1) ** (step // 5)}, 3, Shift.UNCLEAR, "swung"),
        ({"change": lambda _step, value: value / 10}, 2, Shift.UNCLEAR, "in 2 of 3 seeds"),
    ],
)
def test_what_a_mean_would_hide_is_told(options, seeds, shift, told):
    own = [trained(seed, **options) if seed < seeds else trained(seed) for seed in range(3)]
    found = movement(own, [trained(seed) for seed in (3, 4, 5)], comparisons=2, min_change=0.02)
    assert found.shift == shift
    assert told in wording.alarm(found) + found.reason
    assert found.last_step in (None, 199)


def test_false_alarms_are_rare_and_a_large_drop_is_seen():
    assert shares(Case(), trials=200)["moved"] <= 0.07
    assert shares(Case(drop=0.2), trials=50)["moved"] >= 0.9

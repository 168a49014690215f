import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboards.benchmarks.detection import detect


def noisy(*stretches, seed=1, spread=0.01):
    dice = random.Random(seed)
    return [level * dice.gauss(1, spread) for level, length in stretches for _ in range(length)]


def changes(values):
    return [shift.index for shift in detect(values).shifts]


@pytest.mark.parametrize("seed", range(10))
def test_a_shift_is_unconfirmed_for_two_nights_and_then_stays_put(seed):
    values = noisy((100, 30), (90, 30), seed=seed)
    assert [(changes(values[:n]), detect(values[:n]).unconfirmed.index) for n in (31, 32)] == [([], 30)] * 2
    assert all(changes(values[:n]) == [30] for n in range(34, 61))
    shift = detect(values).shifts[0]
    assert abs(shift.percent + 10) <= 1.5 * shift.margin < 1.5


def test_a_large_shift_is_usually_confirmed_on_its_third_night():
    assert sum(changes(noisy((100, 30), (90, 3), seed=seed)) == [30] for seed in range(100)) >= 85


def test_outliers_neither_make_nor_hide_a_shift():
    values = noisy((100, 30), (95, 30))
    values[10] = values[20] = values[21] = values[45] = 900
    assert changes(values) == [30]


def test_a_steady_drift_is_one_finding():
    values = [value * (1 + 0.004 * max(0, n - 20)) for n, value in enumerate(noisy((100, 90)))]
    assert [shift.drift for shift in detect(values).shifts] == [True]


def test_an_exactly_repeatable_metric_is_flagged_at_once():
    assert changes([4.1] * 8 + [4.4]) == [8]


def test_a_shift_under_two_percent_is_none():
    assert changes(noisy((100, 30), (101.5, 30), spread=0.001)) == []


def test_missing_zero_and_negative_values():
    assert changes([None, math.nan, *noisy((-5, 10)), math.inf, *noisy((-7, 10))]) == [13]
    assert [(shift.index, shift.percent) for shift in detect([0] * 9 + [3] * 5).shifts] == [(9, None)]


@given(st.integers(0, 1000), st.sampled_from([1e-9, 1e3, 1e12]))
def test_the_unit_does_not_matter(seed, scale):
    values = noisy((100, 20), (110, 20), seed=seed)
    assert changes([scale * value for value in values]) == changes(values)


@given(st.lists(st.none() | st.floats(), max_size=40))
def test_any_values_give_ordered_changes_at_real_points(values):
    found = changes(values)
    assert found == sorted(set(found))
    assert all(math.isfinite(values[index]) for index in found)

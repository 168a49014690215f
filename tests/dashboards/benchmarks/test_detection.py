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


@pytest.mark.parametrize("before", [5, 12, 60])
@pytest.mark.parametrize("nights", [3, 4, 5, 8])
def test_a_short_regression_stays_in_the_history_on_every_night_after_its_fix(before, nights):
    values = noisy((100, before), (120, nights), (100, 30), seed=before + nights, spread=0.004)
    fixed = before + nights
    assert all(changes(values[:n]) == [before] for n in range(before + 3, fixed + 3))
    assert all(changes(values[:n]) == [before, fixed] for n in range(fixed + 3, len(values)))


@pytest.mark.parametrize(("bad", "good"), [(3, 3), (4, 7), (8, 4), (15, 15)])
def test_a_regression_that_lands_again_is_confirmed_on_its_third_night(bad, good):
    values = noisy((100, 20), (120, bad), (100, good), (120, 25))
    again = 20 + bad + good
    assert all(changes(values[:n]) == [20, 20 + bad, again] for n in range(again + 3, len(values)))


def test_short_regressions_stay_though_a_third_visit_is_taken_for_a_machine():
    visits = [(120, 4), (100, 8)] * 3
    assert changes(noisy((100, 12), *visits, spread=0.004)) == [12, 16, 24, 28]


@pytest.mark.parametrize("seed", range(5))
def test_a_run_on_a_machine_that_was_seen_before_is_unconfirmed_until_it_has_lasted(seed):
    history = [(100, 9), (115, 1), (100, 12), (115, 2), (100, 14)]
    visit = noisy(*history, (115, 5), (100, 20), seed=seed)
    assert not any(changes(visit[:n]) for n in range(10, len(visit)))
    assert detect(visit[:42]).unconfirmed.index == 38
    assert changes(noisy(*history, (115, 7), seed=seed)) == [38]


def test_a_step_away_from_a_second_mode_is_confirmed_on_its_third_night():
    two_modes = [(100, 4), (80, 2), (100, 3), (80, 3), (100, 5), (80, 1), (100, 4), (80, 2), (100, 6)]
    assert changes(noisy(*two_modes, (112, 3))) == [30]


@pytest.mark.parametrize("seed", range(5))
def test_later_noise_hides_no_earlier_shift_and_later_calm_finds_none(seed):
    calm = noisy((100, 30), (104, 30), seed=seed, spread=0.004)
    assert changes(calm + noisy((104, 150), seed=seed, spread=0.08))[:1] == [30]
    assert changes(noisy((100, 60), seed=seed, spread=0.08) + noisy((100, 200), seed=seed, spread=0.004)) == []


def test_the_noise_is_that_of_the_newest_points():
    values = noisy((100, 200), spread=0.08) + noisy((100, 70), spread=0.005)
    assert detect(values).noise == pytest.approx(0.005, rel=0.25)


def test_a_step_among_the_first_points_hides_no_later_one():
    assert changes(noisy((500, 4), (100, 20), (110, 4))) == [24]


def test_a_change_that_takes_two_nights_to_arrive_begins_on_the_first():
    assert changes(noisy((100, 12), (120, 2), (150, 12))) == [12]


def test_every_step_of_a_long_history_is_found():
    levels = [(100 if number % 2 else 130, 15) for number in range(100)]
    assert changes(noisy(*levels)) == list(range(15, 1500, 15))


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

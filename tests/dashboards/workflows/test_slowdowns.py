import random

import pytest

from dashboards.workflows.slowdowns import Point, rises

HOUR = 3600


def series(levels, every_h=8, noise=0.03, seed=0, machine=lambda n: n, branch=lambda n: n, pool=lambda n: 1):
    dice = random.Random(seed)
    return [
        Point(level * dice.lognormvariate(0, noise), n, n * every_h * HOUR, branch(n), pool(n), machine(n))
        for n, level in enumerate(levels)
    ]


STEP = [600] * 30 + [900] * 20


@pytest.mark.parametrize("seed", range(5))
def test_a_clear_step_is_found_between_its_two_runs(seed):
    [rise] = rises(series(STEP, seed=seed), on_default=True)
    assert (rise.last_quick.run, rise.first_slow.run, rise.moved) == (29, 30, False)
    assert rise.after_s / rise.before_s == pytest.approx(1.5, rel=0.05)


def test_four_nights_are_enough():
    assert len(rises(series([600] * 10 + [900] * 4, every_h=24), on_default=True)) == 1


def test_a_stray_just_before_the_change_widens_the_range():
    levels = [600] * 10 + [900] + [600] * 18 + [900] + [900] * 20  # the change is at 30
    [rise] = rises(series(levels), on_default=True)
    assert rise.last_quick.run < 30 <= rise.first_slow.run


@pytest.mark.parametrize(
    "points",
    [
        pytest.param(series([600] * 30 + [680] * 30), id="a small share"),
        pytest.param(series([20] * 30 + [60] * 30), id="a few seconds"),
        pytest.param(series([900] * 30 + [600] * 30), id="quicker"),
        pytest.param(series([600] * 30 + [900] * 20 + [600] * 3), id="mended"),
        pytest.param(series([600] * 200 + [900] * 40, every_h=1), id="a bad weekend"),
        pytest.param(series([900] * 40 + [600] * 12 + [900] * 20), id="the end of a quick spell"),
        pytest.param(
            series([600] * 29 + [900] * 20 + [600] + [900] * 9, machine=lambda n: 29 <= n != 49),
            id="a slow machine takes over",
        ),
    ],
)
def test_these_are_no_slowdowns(points):
    assert rises(points, on_default=True) == []


@pytest.mark.parametrize("slow_share", [0.1, 0.3, 0.5, 0.7])
def test_a_cache_that_is_cold_at_random_makes_none(slow_share):
    for seed in range(25):
        dice = random.Random(seed)
        levels = [1800 if dice.random() < slow_share else 600 for _ in range(60)]
        assert rises(series(levels, noise=0.1, seed=seed), on_default=True) == []


def test_one_slow_pull_request_is_no_slowdown():
    assert rises(series(STEP, branch=lambda n: min(n, 30)), on_default=False) == []
    assert len(rises(series(STEP), on_default=False)) == 1


@pytest.mark.parametrize("place", ["pool", "machine"])
def test_a_move_to_other_runners_is_told(place):
    [rise] = rises(series(STEP, **{place: lambda n: n >= 30}), on_default=True)
    assert rise.moved


@pytest.mark.parametrize("every", [3, 5, 10])
def test_a_cache_that_sometimes_missed_and_now_always_does_is_found(every):
    levels = [900 if n % every == 1 or n >= 24 else 180 for n in range(40)]
    [rise] = rises(series(levels, every_h=12), on_default=True)
    assert rise.last_quick.run < 24 <= rise.first_slow.run
    assert (rise.before_s, rise.after_s) == pytest.approx((180, 900), rel=0.1)


def test_one_more_cold_spell_is_no_slowdown():
    assert rises(series(([180] * 30 + [900] * 12) * 3), on_default=True) == []

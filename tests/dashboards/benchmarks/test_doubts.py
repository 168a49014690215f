"""Where the code and the machine overlap, a change keeps its size and its whole range. Pure, on seeded values."""

import random
from datetime import timedelta

import pytest

from dashboards.benchmarks.continuity import percent_left
from dashboards.benchmarks.machines.judging import judge, witness_of
from dashboards.benchmarks.machines.terms import Doubt, Excuse
from dashboards.benchmarks.machines.together import Peers
from dashboards.benchmarks.series import Point
from dashboards.benchmarks.trends import _level_changes, _state
from ingest.models import Series
from tests.support.building import NOW

SPEEDS = {"a": 1, "b": 1.15, "c": 0.8, "d": 1}
SERIES = Series(id=1, repository_id=1, benchmark="matmul", metric="time", better="lower")
NIGHTS = 60


def step(factor, start, end=NIGHTS):
    return [factor if start <= night < end else 1 for night in range(NIGHTS)]


FLAT = step(1, 0)


@pytest.fixture(params=range(3))
def job(request):
    """One series beside five others. `common` moves all six, and `own` only the one."""
    dice = random.Random(request.param)

    def judged(machines, own=FLAT, common=FLAT, shas=range(NIGHTS), sign=1):
        def points(levels):
            values = [SPEEDS[name] * common[n] * levels[n] * dice.gauss(1, 0.007) for n, name in enumerate(machines)]
            return [
                Point(NOW + timedelta(days=n), values[n] ** sign, str(shas[n]), None, None, None, name)
                for n, name in enumerate(machines)
            ]

        witnesses = [witness_of(points(FLAT), sign, 0.02) for _ in range(5)]
        return judge(points(own), 0.02, Peers(lambda: witnesses, sign))

    return judged


def changes_of(judged):
    return _level_changes(SERIES, judged.points, judged.detection.shifts, [], judged.circumstances)


def ranges(judged):
    return [(int(change.previous_sha), int(change.sha), change.doubt) for change in changes_of(judged)]


@pytest.mark.parametrize("visit", ["b" * 10, "c" * 10, "b" * 5 + "c" * 5])
@pytest.mark.parametrize("start", [12, 22])
def test_a_step_at_either_end_of_a_machines_only_turn_has_the_whole_range(job, visit, start):
    for nights in (3, 13):
        judged = job("a" * 12 + visit + "a" * nights, common=step(1.1, start))
        assert ranges(judged) == [(11, 22, Doubt.UNPLACED)]
        assert judged.detection.shifts[0].percent == pytest.approx(10, abs=2.5)
        assert [speed.machine for speed in judged.machines.speeds if speed.is_compared] == ["a"]


@pytest.mark.parametrize("start", [12, 22])
def test_a_second_turn_places_it(job, start):
    judged = job("a" * 12 + "b" * 10 + "a" * 8 + "b", common=step(1.1, start))
    assert [each[:2] for each in ranges(judged)] == [(start - 1, start)]


def test_a_step_within_a_turn_is_placed(job):
    assert ranges(job("a" * 12 + "b" * 10 + "a" * 8, step(1.1, 17))) == [(16, 17, Doubt.NONE)]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_faster_machine_that_may_hide_a_regression_says_so(job, sign):
    machines = "b" * 22 + "a" * 10
    judged = job(machines, step(1.15, 22), sign=sign)
    (spell,) = judged.machines.spells
    assert (spell.excuse, spell.machine) == (Excuse.LEFT_BEHIND, "a")
    assert spell.percent == pytest.approx(100 * (1.15**sign - 1), abs=2.5)
    assert _state(SERIES, judged.points, judged, []).status == "unconfirmed"
    assert job(machines, sign=sign).machines.spells == []


def test_the_old_machines_return_does_not_blame_its_own_night(job):
    assert ranges(job("b" * 22 + "a" * 10 + "b" * 4, step(1.15, 22))) == [(21, 32, Doubt.UNPLACED)]


@pytest.mark.parametrize(("own", "doubt"), [(1.4, Doubt.BEYOND_MACHINE), (1.05, Doubt.NEW_MACHINE)])
def test_far_more_than_a_new_machine_did_to_the_others_is_a_regression(job, own, doubt):
    assert ranges(job("a" * 22 + "b" * 4, step(own, 22))) == [(21, 22, doubt)]


def test_a_machine_that_joins_with_a_step_is_no_witness_against_the_other(job):
    judged = job("a" * 22 + "ddd" + "ad" * 5, step(1.2, 22))
    assert ranges(judged) == [(21, 22, Doubt.NONE)]
    assert judged.machines.spells == []


def test_a_common_move_on_one_commit_is_not_the_codes(job):
    shas = [min(night, 21) for night in range(NIGHTS)]
    assert ranges(job("a" * 25, common=step(1.25, 22), shas=shas)) == [(21, 21, Doubt.SAME_COMMIT)]


@pytest.mark.parametrize("since", ["", "a", "aa"])
def test_a_doubt_lasts_until_another_machine_shows_the_level(job, since):
    judged = job("aaaabbbb" * 3 + "bb" + since, common=step(1.2, 22, 26))
    assert ranges(judged) == [(21, 22, Doubt.ALL_ON_ONE)]


@pytest.mark.parametrize(("spell", "own"), [(1.2, 1.2), (1.5, 1.1), (1.1, 1.3)])
@pytest.mark.parametrize("start", [22, 23, 25])
def test_a_regression_in_a_spell_has_its_own_size_and_a_range_that_holds_it(job, spell, own, start):
    (change,) = changes_of(job("a" * 35, step(own, start), step(spell, 22, 25)))
    assert change.is_open
    assert change.percent == pytest.approx(100 * (own - 1), abs=2.5)
    assert int(change.previous_sha) < start <= int(change.sha)


def test_a_regression_that_was_mended_in_part_says_what_is_left(job):
    changes = changes_of(job("a" * 40, [1] * 20 + [1.44] * 10 + [1.2] * 10))
    assert [percent_left(change, changes) for change in changes] == [pytest.approx(20, abs=2), None]

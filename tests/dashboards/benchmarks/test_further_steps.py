"""Each regression opens once and closes once, however the detector reads the points as they arrive."""

import random
from datetime import timedelta

import pytest

from dashboards.benchmarks.continuity import finding_keys
from dashboards.benchmarks.detection import Shift
from dashboards.benchmarks.diagnoses import of_regressions
from dashboards.benchmarks.models import LevelChange
from dashboards.benchmarks.recovery import has_recovered
from dashboards.benchmarks.series import Point, detection_of
from dashboards.benchmarks.trends import _level_changes
from dashboards.findings.models import Finding, Problem
from dashboards.notify.models import Alert
from ingest.models import Series
from tests.support.benchmarks import measured, titles
from tests.support.building import NOW

SERIES = Series(id=1, repository_id=1, benchmark="llama", metric="value", better="higher")
STEADY = [1000] * 15


def day(number):
    return NOW + timedelta(days=number)


def points_of(values):
    return [Point(day(number), value, str(number), None, None, None) for number, value in enumerate(values)]


def replay(levels, seed, spread=0.002):
    """A night at a time. "+15" is the opening of the finding of commit 15, and "-15" its closing."""
    dice = random.Random(seed)
    points = points_of([level * dice.gauss(1, spread) for level in levels])
    changes, were_open, news = [], set(), []
    for count in range(len(STEADY), len(points) + 1):
        changes = _level_changes(SERIES, points[:count], detection_of(SERIES, points[:count]).shifts, changes)
        are_open = {change.finding_key.rpartition(":")[2] for change in changes if change.is_open_regression}
        news += [f"+{key}" for key in sorted(are_open - were_open)] + [
            f"-{key}" for key in sorted(were_open - are_open)
        ]
        were_open = are_open
    return news


@pytest.mark.parametrize("gap", range(1, 11))
def test_each_fall_opens_and_closes_once(gap):
    for seed in range(10 if gap == 3 else 2):  # at three, the second fall can hide the first for a night
        news = replay(STEADY + [850] * gap + [600] * 6 + [1000] * 4, seed)
        if gap < 3:
            assert [each[0] for each in news] == ["+", "-"]
        else:
            assert news == ["+15", f"+{15 + gap}", "-15", f"-{15 + gap}"]


@pytest.mark.parametrize("seed", range(5))
def test_a_faint_fall_and_a_drift_open_once_but_a_fall_after_a_drift_is_its_own(seed):
    assert len(replay([1000] * 20 + [970] * 25, seed, spread=0.01)) == 1

    drift = STEADY + [1000 - 10 * night for night in range(20)]
    assert replay(drift + [600] * 5, seed)[1:] == ["+35"]


@pytest.mark.parametrize(
    ("shifts", "commits"),
    [
        ([(13, 1000, 850)], ["15"]),
        ([(22, 1000, 850)], ["15"]),
        ([(12, 1000, 850), (16, 850, 600)], ["15", "16"]),  # the nearer one is not the same move
        ([(12, 1200, 1000), (16, 1000, 850)], ["12", "15"]),
        ([(15, 1000, 850), (18, 850, 1000), (21, 1000, 850)], ["15", "18", "21"]),
    ],
)
def test_a_known_change_goes_on_as_one_change(shifts, commits):
    known = LevelChange(repository_id=1, at=day(15), before=1000, after=850, is_open=True, finding_key="benchmark:1:15")
    found = [Shift(*shift, percent=None, margin=None) for shift in shifts]
    assert finding_keys(1, points_of([0] * 30), found, [known]) == [f"benchmark:1:{commit}" for commit in commits]


def test_two_changes_of_one_series_count_as_one_series(db):
    steps = [LevelChange(series=SERIES, before=10, after=9, percent=-10)] * 2
    assert of_regressions(steps, explain=False).title.en == "llama regressed \N{MINUS SIGN}10.0%"


def alerts():
    return list(Alert.objects.exclude(key="").order_by("id").values_list("event", "key"))


@pytest.mark.parametrize("decision", ["acknowledge", "mute", "intended"])
def test_what_was_decided_of_one_regression_does_not_hold_for_the_next(project, client, slack, decision):
    measured(project, *[10] * 12, *[12] * 4, last_day=-4)
    project.sync()
    project.sync(at=day(4))
    first = Problem.objects.get()
    if decision == "intended":
        client.post("/benchmarks/intended", {"key": first.key, "action": "mark"})
    else:
        client.post(first.path, {"action": decision})
    assert titles() == []

    measured(project, *[16] * 4, last_day=-8)
    project.sync(at=day(8))
    second = Problem.objects.exclude(pk=first.pk).get()
    assert titles() == [second.title]
    assert "other series" not in second.title

    # Were it taken for a part of the first, its values would still not have come back.
    finding = Finding.objects.get(key=second.key)
    finding.key += "0"
    assert not has_recovered(finding)

    measured(project, *[10] * 4, last_day=-12)
    project.sync(at=day(12))
    assert [event for event, key in alerts() if key == second.key] == ["opened", "resolved"]
    ending = "closed" if decision == "intended" else "resolved"
    assert [event for event, key in alerts() if key == first.key] == ["opened", ending]

from datetime import timedelta
from typing import NamedTuple

import pytest

from dashboards.findings.diagnosis import Cost, Diagnosis
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding, Problem
from dashboards.problems.harm import MINOR, harm_of
from dashboards.problems.selection import most_pressing
from dashboards.roles.models import Role
from tests.support.building import NOW, ago

WORST = {"days": 400, "weight": 10_000, "runs": 400, "runner_s": 10**9}


def harm(kind, role=Role.TESTS, days=0, weight=1, seen_at=NOW, now=NOW, **cost):
    finding = Finding(kind=kind, weight=weight, began_at=ago(days), evidence_at=seen_at)
    return harm_of(Problem(diagnosis=Diagnosis(cost=Cost(**cost))), finding, role, now)


def test_what_it_blocks_comes_first():
    kinds = ("sync", "widespread", "broken", "nightly", "missed", "flaky")
    scores = [harm(kind).score for kind in kinds]

    assert scores == sorted(set(scores), reverse=True)
    assert harm("nightly", Role.CRITICAL, days=9).score > harm("broken").score


@pytest.mark.parametrize("kind", FindingKind.values)
def test_the_worst_housekeeping_is_minor(kind):
    assert harm(kind, Role.HOUSEKEEPING, **WORST).score < harm(kind, **WORST).score
    assert harm(kind, Role.HOUSEKEEPING, **WORST).score < MINOR <= harm("flaky", weight=0).score


def test_a_new_break_leads_and_old_ones_follow_by_time_and_cost():
    breaks = [harm("nightly"), harm("nightly", **WORST), harm("nightly", days=9, runs=9), harm("nightly", days=4)]

    assert breaks == sorted(set(breaks), reverse=True)
    assert (
        breaks[1].reason
        == "It breaks a test nightly. It has lasted over four weeks and has cost over 100 runner-hours."
    )


def test_harm_changes_a_few_times_in_a_problems_life():
    harms = {harm("nightly", now=NOW + timedelta(hours=hours)) for hours in range(60 * 24)}

    assert len(harms) == 4


def test_who_is_disturbed():
    assert harm("nightly", Role.UNKNOWN).concern == "alert"
    assert harm("nightly", Role.IGNORED, **WORST).concern == "ignore"
    assert harm("nightly", Role.HOUSEKEEPING, days=2).concern == "list"
    assert harm("nightly", Role.HOUSEKEEPING, days=3).concern == "alert"
    assert harm("nightly", Role.HOUSEKEEPING, days=6, seen_at=ago(6)).concern == "list"
    assert harm("unsteady", **WORST).concern == "list"
    assert harm("unsteady", **WORST).score < MINOR
    assert [harm("all_red", weight=count).concern for count in (4, 5)] == ["list", "alert"]


class Row(NamedTuple):
    harm: float
    kind: str
    workflows: list[str]
    repository_id: int = 1


def test_no_workflow_crowds_out_the_other_nightlies_and_housekeeping_comes_last():
    wide = [Row(85 - n, "nightly", ["wide"]) for n in range(10)]
    others = [Row(70, "nightly", ["second"]), Row(65, "nightly", ["third"])]
    chore = Row(9, "missed", ["stale"])

    assert most_pressing([*wide, *others, chore], 3) == [wide[0], *others]
    assert most_pressing([*wide, *others, chore], 5) == [*wide[:3], *others]
    assert most_pressing([*others, chore], 5) == [*others, chore]


def test_another_workflow_comes_before_a_second_word_on_one_that_is_shown():
    red, missed, other = Row(70, "nightly", ["a"]), Row(45, "missed", ["a"]), Row(42, "missed", ["b"])

    assert most_pressing([red, missed, other], 2) == [red, other]


def test_no_kind_crowds_out_the_rest():
    broken = [Row(110 - n, "broken", [f"workflow {n}"]) for n in range(10)]
    others = [Row(48, "benchmark", []), Row(42, "runner", [])]

    assert most_pressing([*broken, *others], 5) == [*broken[:3], *others]

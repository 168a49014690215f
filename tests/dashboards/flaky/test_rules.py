"""Properties of the judgement and of its arithmetic, with no database."""

import random
from datetime import date
from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboards.flaky import days
from dashboards.flaky.patterns import Patterns
from dashboards.flaky.rates import interval
from dashboards.flaky.rows import FailureRow
from dashboards.flaky.rules.judgement import judge
from dashboards.flaky.rules.terms import DEFAULT_BRANCH, Execution, ExecutionFailure, Reason
from dashboards.flaky.wording import REASON_TEXT
from tests.support.building import NOW

ROUNDING = 1e-9


class Event(NamedTuple):
    failed: bool
    branch: str
    commit: int


histories = st.lists(
    st.builds(Event, st.booleans(), st.sampled_from([DEFAULT_BRANCH, "#1", "#2"]), st.integers(0, 5)),
    max_size=30,
)


def execution_at(hour, branch=DEFAULT_BRANCH, commit=0):
    return Execution(
        session_id=hour, at=3600 * hour, variant=1, run=hour, attempt=1, branch=branch, code=(branch, commit)
    )


def judged(events_by_hour, interrupted_at=()):
    """The test's spells, and the reason for each of its failures."""
    failures = []
    passes = []
    for hour, event in events_by_hour:
        execution = execution_at(hour, event.branch, event.commit)
        if event.failed:
            failures.append(ExecutionFailure(id=hour, execution=execution, signature=7))
        else:
            passes.append(execution)

    interruptions = [
        ExecutionFailure(id=hour, execution=execution_at(hour), signature=7, reason=Reason.INTERRUPTED)
        for hour in interrupted_at
    ]
    spells = judge(failures + interruptions, passes).spells
    return spells, {failure.id: failure.reason for failure in failures}


@given(histories, st.integers())
def test_the_order_of_arrival_changes_no_judgement(history, seed):
    in_order = list(enumerate(history))
    shuffled = random.Random(seed).sample(in_order, len(in_order))

    assert judged(shuffled) == judged(in_order)


@given(histories, st.sets(st.integers(0, 30)))
def test_interruptions_change_no_judgement(history, gaps):
    on_even_hours = [(2 * number, event) for number, event in enumerate(history)]
    odd_hours = [2 * gap + 1 for gap in gaps]

    assert judged(on_even_hours, interrupted_at=odd_hours) == judged(on_even_hours)


@given(st.integers(0, 500), st.integers(1, 500))
def test_an_interval_holds_its_rate_and_narrows_with_more_runs(failures, passes):
    executions = failures + passes
    wide = interval(failures, executions)
    narrow = interval(10 * failures, 10 * executions)

    assert narrow.low - ROUNDING <= failures / executions <= narrow.high + ROUNDING
    assert wide.low - ROUNDING <= narrow.low
    assert narrow.high <= wide.high + ROUNDING


def test_a_window_holds_its_first_day_and_not_its_last():
    early = days.pack({0: days.Totals(1, 1, 1, 1), 1: days.Totals(4, 3, 2, 60)})
    late = days.pack({2: days.Totals(5, 1, 0, 30), 3: days.Totals(9, 9, 9, 9)})

    totals = days.within([early, b"", late], since=date(1970, 1, 2), until=date(1970, 1, 4))

    assert totals == [days.Totals(4, 3, 2, 60), days.Totals(), days.Totals(5, 1, 0, 30)]


def test_every_reason_can_be_put_into_words():
    assert set(REASON_TEXT) == set(Reason)


def test_a_flake_is_not_blamed_on_the_sound_machines_because_the_others_are_suspect():
    failures = []
    passes = []
    for hour in range(200):
        execution = execution_at(hour)
        execution.machine = "abcd"[hour % 4]
        if hour % 5:
            passes.append(execution)
        else:
            reason = Reason.MACHINE if execution.machine in "ab" else None
            failures.append(ExecutionFailure(id=hour, execution=execution, signature=7, reason=reason))
    judge(failures, passes)

    assert {failure.reason for failure in failures if failure.execution.machine in "cd"} == {Reason.COMMIT}


@pytest.mark.parametrize("interrupted", [False, True])
def test_an_error_is_shared_only_with_a_test_that_failed(interrupted):
    own = FailureRow(
        id=1,
        test_id=1,
        session_id=1,
        outcome="failed",
        position=0,
        interrupted=False,
        signature_id=7,
        text="Test failed",
        category="test",
        generic=True,
        variant_id=1,
        runner="m0",
        at=NOW,
        job_created_at=NOW,
        tests_failed=1,
        tests_executed=4,
    )
    other = own._replace(id=2, test_id=2, session_id=2, interrupted=interrupted)

    assert Patterns([own, other], windows={}).is_shared(own) is not interrupted

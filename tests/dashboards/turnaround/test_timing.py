"""The pure part. Times are minutes after the push."""

from datetime import timedelta
from itertools import count

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboards.turnaround import packed
from dashboards.turnaround.grouping import rounds_of
from dashboards.turnaround.light import limit_of
from dashboards.turnaround.stages import Stage, has_skipped, time_stages
from dashboards.turnaround.terms import Ending, KnownAttempt, PushJob, PushRun, RunHistory, Split, State
from dashboards.turnaround.timing import time_push
from tests.support.building import NOW

IDS = count(1)
CONCLUSIONS = {
    Ending.GREEN: "success",
    Ending.RED: "failure",
    Ending.CANCELLED: "cancelled",
    Ending.SKIPPED: "skipped",
    Ending.UNFINISHED: "",
}


def at(minutes):
    return NOW + timedelta(minutes=minutes)


def minutes(**parts):
    return Split(**{name: 60 * value for name, value in parts.items()})


def job(created, started, ended, ending=Ending.GREEN, name="test", attempt=1, setup=0, is_copy=False):
    ran = ending != Ending.SKIPPED and not is_copy
    return PushJob(
        id=next(IDS),
        name=name,
        attempt=attempt,
        conclusion=CONCLUSIONS[ending],
        ending=ending,
        created_at=at(created),
        started_at=at(started),
        completed_at=None if ending == Ending.UNFINISHED else at(ended),
        is_copy=is_copy,
        wait_s=60 * (started - created) if ran else None,
        duration_s=60 * (ended - started) if ran else None,
        setup_s=None if setup is None else 60 * setup,
    )


def run(created=0, conclusion="success", workflow=1, sha="a", attempt=1, event="pull_request", fork=1):
    times = at(created), at(created + 1)
    return PushRun(next(IDS), workflow, event, fork, "topic", sha, None, attempt, conclusion, bool(conclusion), *times)


def history(conclusion, *jobs, attempts=None, may_fail=(), **options):
    known = {number: KnownAttempt(ended, at(begun)) for number, (ended, begun) in (attempts or {}).items()}
    last = max([1, *known, *(each.attempt for each in jobs)])
    return RunHistory(run(conclusion=conclusion, attempt=last, **options), known, jobs, frozenset(may_fail))


def timed(*histories):
    return time_push(NOW, histories)


def test_the_split_follows_the_chain_of_the_workflow_that_ends_last():
    chain = job(0, 2, 12, name="build", setup=3), job(0, 1, 5, name="lint"), job(12, 32, 60, setup=5)
    timing = timed(history("success", job(0, 30, 40), workflow=2), history("success", *chain))
    assert timing.green.split == minutes(waiting=22, setup=8, testing=30)
    assert (timing.state, timing.green.run.workflow_id, timing.failure) == (State.PASSED, 1, None)


def test_without_steps_set_up_is_not_told_from_testing():
    assert timed(history("success", job(0, 2, 12, setup=None))).green.split == minutes(waiting=2, undivided=10)


def test_a_partial_rerun_and_the_wait_for_a_person_are_retrying():
    first = job(0, 1, 10, Ending.RED), job(0, 0, 20, name="slow")
    second = job(80, 85, 95, attempt=2), job(80, 0, 20, name="slow", attempt=2, is_copy=True)
    timing = timed(history("success", *first, *second, attempts={1: ("failure", 0), 2: ("success", 80)}))
    assert timing.failure.split == minutes(waiting=1, testing=9)
    assert timing.green.split == minutes(testing=20, retrying=75, idle=60)
    assert timing.work_s == 30 * 60


def test_a_rerun_after_all_green_changes_nothing():
    jobs = job(0, 0, 10), job(50, 50, 60, Ending.RED, attempt=2)
    timing = timed(history("failure", *jobs, attempts={1: ("success", 0), 2: ("failure", 50)}))
    assert (timing.state, timing.green.split.whole, timing.failure) == (State.PASSED, 600, None)


def test_approval_is_waiting():
    assert timed(history("action_required")).state == State.UNAPPROVED
    attempts = {1: ("action_required", 0), 2: ("success", 300)}
    timing = timed(history("success", job(300, 301, 310, attempt=2), attempts=attempts))
    assert timing.green.split == minutes(waiting=301, testing=9, approval=300)


def test_an_attempt_that_is_gone_may_hold_the_first_failure():
    passed = timed(history("success", job(60, 60, 70, attempt=2), attempts={2: ("success", 60)}))
    assert (passed.green.split, passed.failure) == (minutes(testing=10, retrying=60), None)
    failed = timed(history("failure", job(60, 60, 70, Ending.RED, attempt=2), attempts={2: ("failure", 60)}))
    assert (failed.state, failed.failure) == (State.FAILED, None)


def test_a_rerun_that_is_dated_by_its_own_start_needs_another_run_to_date_the_push():
    assert timed(history("success", job(0, 0, 9, attempt=2), attempts={2: ("success", 0)})).state == State.UNKNOWN
    late = history("success", job(60, 60, 70, attempt=2), attempts={2: ("success", 60)}, created=60, workflow=2)
    assert timed(history("success", job(0, 0, 5)), late).green.split == minutes(testing=10, retrying=60)


@pytest.mark.parametrize(
    ("conclusion", "endings", "state"),
    [
        ("cancelled", [Ending.RED, Ending.CANCELLED], State.FAILED),
        ("", [Ending.RED, Ending.UNFINISHED], State.FAILED),
        ("startup_failure", [], State.FAILED),
        ("cancelled", [Ending.GREEN, Ending.CANCELLED], State.SUPERSEDED),
        ("failure", [Ending.CANCELLED], State.SUPERSEDED),
        ("", [Ending.GREEN], State.RUNNING),
        ("success", [Ending.RED, Ending.GREEN], State.PASSED),
        ("success", [Ending.SKIPPED], State.UNTESTED),
        ("success", [], State.UNKNOWN),
    ],
)
def test_how_a_push_ended(conclusion, endings, state):
    timing = timed(history(conclusion, *(job(0, 0, 5 + n, ending) for n, ending in enumerate(endings))))
    assert (timing.state, bool(timing.failure)) == (state, state == State.FAILED)


def test_a_job_that_may_fail_is_not_the_first_failure_unless_nothing_else_is():
    optional = job(0, 0, 1, Ending.RED, name="optional")
    both = history("failure", optional, job(0, 0, 9, Ending.RED), may_fail=["optional"])
    assert timed(both).failure.split.whole == 540
    assert timed(history("failure", optional, may_fail=["optional"])).failure.split.whole == 60
    assert timed(history("cancelled", optional, may_fail=["optional"])).state == State.SUPERSEDED


def test_a_new_run_mends_a_red_one_only_by_doing_its_work():
    red = history("failure", job(0, 0, 10, Ending.RED))
    assert timed(red, history("success", job(30, 30, 40), created=30)).green.split.retrying == 30 * 60
    dodging = history("success", job(30, 30, 31, name="filter"), job(31, 31, 31, Ending.SKIPPED), created=30)
    assert timed(red, dodging).state == State.FAILED


def test_a_twin_that_replaces_a_run_at_once_is_no_retry():
    timing = timed(history("cancelled"), history("success", job(1, 1, 60), created=1))
    assert timing.green.split == minutes(waiting=1, testing=59)


def test_tests_that_only_a_rerun_came_to_are_testing():
    first = job(0, 0, 5, Ending.RED, name="build"), job(5, 5, 5, Ending.SKIPPED)
    second = job(60, 60, 66, name="build", attempt=2), job(66, 68, 98, attempt=2)
    timing = timed(history("success", *first, *second, attempts={1: ("failure", 0), 2: ("success", 60)}))
    assert timing.green.split == minutes(waiting=2, testing=35, retrying=61, idle=55)


def stages_of(*histories):
    (push,) = [each for each in rounds_of([each.run for each in histories], ()) if not each.is_later]
    return [
        Stage(each.at, [history for history in histories if history.run in each.runs]) for each in (push, *push.later)
    ]


def staged(*histories):
    return time_stages(stages_of(*histories))


def labelled(conclusion, ending, length=30, **options):
    return history(conclusion, job(120, 121, 121 + length, ending), created=120, workflow=2, **options)


FILTERED = {  # what the gated workflow does until it is given its label
    "nothing": list,
    "skips its job": lambda: [history("success", job(0, 0, 1, name="if"), job(1, 1, 1, Ending.SKIPPED), workflow=2)],
    "skips its steps": lambda: [history("success", job(0, 0, 1), workflow=2)],
}


@pytest.mark.parametrize("before", FILTERED.values(), ids=FILTERED)
def test_tests_that_a_label_starts_decide_the_push_and_are_timed_from_then(before):
    pushed = [history("success", job(0, 1, 3, name="lint")), *before()]
    passed = staged(*pushed, labelled("success", Ending.GREEN))
    assert (passed.green.split, passed.is_staged) == (minutes(waiting=1, testing=30), True)
    failed = staged(*pushed, labelled("failure", Ending.RED))
    assert (failed.state, failed.green, failed.failure.split.whole) == (State.FAILED, None, 31 * 60)
    assert staged(*pushed, labelled("", Ending.UNFINISHED)).state == State.RUNNING
    assert staged(*pushed, labelled("cancelled", Ending.CANCELLED)).state == State.SUPERSEDED


def test_a_later_stage_neither_mends_nor_shortens_nor_spoils_by_repeating():
    assert staged(history("failure", job(0, 0, 9, Ending.RED)), labelled("success", Ending.GREEN)).state == State.FAILED
    assert staged(history("success", job(0, 0, 60)), labelled("success", Ending.GREEN, 1)).green.split.whole == 3600
    repeated = staged(history("success", job(0, 0, 20), workflow=2), labelled("failure", Ending.RED))
    assert (repeated.green.split.whole, repeated.failure, repeated.is_staged) == (1200, None, False)


@pytest.mark.parametrize("tests_workflow", [1, 2])
def test_a_day_as_a_draft_is_neither_a_failure_nor_retrying(tests_workflow):
    refusals = [history("failure", job(n, n, n + 0.1, Ending.RED, name="draft"), created=n) for n in (0, 300)]
    guard = history("success", job(1440, 1440, 1440.1, name="draft"), created=1440)
    tests = history("success", job(1440, 1441, 1471), created=1440, workflow=tests_workflow)
    timing = staged(*refusals, guard, tests)
    assert (timing.green.split, timing.failure) == (minutes(waiting=1, testing=30), None)


def test_a_quick_failure_stands_if_it_is_run_again_or_no_work_follows():
    red = job(0, 0, 0.5, Ending.RED)
    rerun = history("success", red, job(60, 60, 90, attempt=2), attempts={1: ("failure", 0), 2: ("success", 60)})
    assert staged(rerun).failure.split.whole == 30
    assert staged(history("failure", red), history("success", job(60, 60, 61), created=60)).failure.split.whole == 30


def test_only_what_never_ran_was_skipped():
    filtered = FILTERED["skips its job"]()
    assert has_skipped(stages_of(*filtered), set())
    assert has_skipped(stages_of(history("success", job(0, 0, 1))), {2})
    assert not has_skipped(stages_of(*filtered, labelled("success", Ending.GREEN)), {2})


@pytest.mark.parametrize("complete", [1, 3, 20])
def test_lint_alone_is_light_however_few_pushes_are_given_the_label(complete):
    passed = packed.CODES[State.PASSED]
    pushes = [(passed, True, 480, 0, 0)] * 6 + [(passed, False, 4080, 0, 0)] * complete
    limit = limit_of(np.array(pushes, packed.PUSH))
    assert limit.of(has_skipped=False) < 480 < limit.of(has_skipped=True) < 4080


SPANS = st.tuples(*[st.integers(0, 30)] * 4, st.sampled_from(list(CONCLUSIONS)), st.integers(1, 3), st.booleans())
RUNS = st.tuples(
    st.sampled_from(["success", "failure", "cancelled", ""]), st.integers(1, 2), st.lists(SPANS, max_size=6)
)


@given(st.lists(RUNS, min_size=1, max_size=3))
def test_the_parts_are_never_negative_and_end_with_a_job(runs):
    histories = []
    ends = {60}  # of a run that could not start
    for conclusion, workflow, spans in runs:
        jobs = []
        for created, wait, length, setup, ending, attempt, has_steps in spans:
            start = 100 * (attempt - 1) + created + wait
            known_setup = min(setup, length) if has_steps else None
            jobs.append(job(start - wait, start, start + length, ending, attempt=attempt, setup=known_setup))
            ends |= {60 * (start + length), 60 * (start - wait)}
        histories.append(history(conclusion, *jobs, workflow=workflow))

    timing = timed(*histories)
    assert bool(timing.green) == (timing.state == State.PASSED)
    for reached in filter(None, [timing.green, timing.failure]):
        assert min(reached.split) >= 0
        assert reached.split.whole in ends
        assert reached.split.idle <= reached.split.retrying


def grouped(*runs, chores=()):
    """Each round as its runs' places, and whether it is later."""
    rounds = rounds_of(reversed(runs), chores)
    return [([runs.index(each) for each in found.runs], found.is_later) for found in rounds]


def test_a_push_is_the_runs_that_begin_together_on_a_commit():
    runs = run(), run(2, workflow=2), run(3, sha="b"), run(3, workflow=2, sha="b"), run(4, fork=2)
    assert grouped(*runs) == [([0, 1], False), ([2, 3], False), ([4], False)]


def test_what_starts_later_is_a_retry_a_round_of_its_own_or_a_chore():
    runs = run(conclusion="failure"), run(60), run(120, workflow=2), run(180), run(240, workflow=9)
    assert grouped(*runs, chores={9}) == [([0, 1], False), ([2], True), ([3], True)]


def test_a_run_that_reports_the_base_commit_joins_the_push_that_started_it():
    target = {"event": "pull_request_target", "sha": "base", "workflow": 2}
    runs = run(0, **target), run(0), run(60, sha="b"), run(60, **target)
    assert grouped(*runs) == [([0, 1], False), ([2, 3], False)]


def test_a_push_run_counts_only_on_a_commit_that_a_pull_request_proposes():
    runs = run(event="push", workflow=2), run(), run(60, event="push", workflow=2, sha="b")
    assert grouped(*runs) == [([0, 1], False)]


def test_times_join_runs_only_where_commits_tie_none():
    alone = run(), run(13, workflow=2, sha="b"), run(15, sha="c"), run(200, workflow=2, sha="d", attempt=2)
    assert grouped(*alone) == [([0, 1], False), ([2, 3], False)]
    assert grouped(run(), run(workflow=2), run(1, workflow=3, sha="b")) == [([0, 1], False), ([2], False)]

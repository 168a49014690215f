"""The slowest tests, the slowing ones, and jobs that drift towards their timeout."""

import warnings
from collections.abc import Sequence
from datetime import datetime, timedelta
from statistics import median
from typing import NamedTuple

import numpy as np
from django.db import transaction
from django.db.models import QuerySet
from numpy.typing import NDArray
from pyroaring import BitMap

from dashboards.flaky.models import JobTiming, TestTiming
from ingest.github.lookups import file_texts
from ingest.models import Session, Variant, Workflow
from ingest.parsers.workflow_file import timeout_s
from ingest.results.passes import all_seconds, load_sets
from ingest.work.keys import Asker

SESSIONS_READ = 160  # a variant's shards each run only some tests, so each test needs several times its own share
SESSIONS_SEARCHED = 5000  # the newest, for those of the default branch
RECENT = 5  # executions, whose median two odd ones cannot move

SLOW_TEST_S = 1.0  # a quicker test is not worth listing
SLOWING_FACTOR = 1.3  # well beyond the 7% steps in which durations are stored
SLOWING_S = 1.0  # and by enough to matter
TESTS_KEPT = 50  # of the slowest and of the slowing, in each variant

LONG_JOB_S = 600  # a shorter job is not worth a request for its workflow file
GROWING_FACTOR = 1.1  # less may be noise, which is not to be extrapolated
FILE_MAX_AGE = timedelta(days=1)  # a timeout is seldom edited


class TimedSession(NamedTuple):
    at: datetime
    passed_id: int
    durations: bytes | memoryview
    job_id: int | None
    job_seconds: int | None
    job_conclusion: str | None


class TimedJob(NamedTuple):
    at: datetime
    seconds: float


class Durations(NamedTuple):
    """A row for each session, newest first, and a column for each test."""

    test_ids: NDArray[np.uint32]
    seconds: NDArray[np.float32]  # NaN where the test did not pass, or its time is unknown


def rebuild(variant: Variant) -> None:
    stored = Session.objects.filter(variant=variant)
    if edge := stored.order_by("-at").values_list("at", flat=True)[SESSIONS_SEARCHED:].first():
        stored = stored.filter(at__gte=edge)
    # Another branch may have changed the tests, so it counts only where the default branch never runs them.
    sessions = _newest(stored.filter(run__on_default=True)) or _newest(stored)

    tests = _test_timings(variant, [session for session in sessions if session.durations])
    job = _job_timing(variant, _passed_jobs(sessions))

    with transaction.atomic():
        TestTiming.objects.filter(variant=variant).delete()
        TestTiming.objects.bulk_create(tests)
        JobTiming.objects.filter(variant=variant).delete()
        JobTiming.objects.bulk_create([job] if job else [])


def _newest(sessions: QuerySet[Session]) -> list[TimedSession]:
    newest_first = sessions.order_by("-at", "-position")
    rows = newest_first.values_list("at", "passed_id", "durations", "job_id", "job__duration_s", "job__conclusion")
    return [TimedSession._make(values) for values in rows[:SESSIONS_READ]]


def _test_timings(variant: Variant, sessions: Sequence[TimedSession]) -> list[TestTiming]:
    if not sessions:
        return []

    durations = _slow_durations(sessions)
    # 1 at a test's newest execution, 2 at the one before: a shard runs only some tests, so each counts its own.
    age = np.cumsum(~np.isnan(durations.seconds), axis=0)
    executions = age[-1]

    recent = _medians(durations.seconds, age <= RECENT, at_least=1)
    in_older_half = age > np.maximum(RECENT, executions // 2)
    earlier = _medians(durations.seconds, in_older_half, at_least=RECENT)

    growth = recent - earlier
    is_slowing = (recent >= SLOWING_FACTOR * earlier) & (growth >= SLOWING_S)
    added = np.where(is_slowing, growth, 0)

    slowest = np.argsort(-recent)[:TESTS_KEPT]
    slowing = [column for column in np.argsort(-added)[:TESTS_KEPT] if added[column]]

    timings = []
    for column in sorted({*slowest, *slowing}):
        newest_row = int(np.argmax(age[:, column] > 0))
        timing = TestTiming(
            variant=variant,
            repository_id=variant.repository_id,
            test_id=int(durations.test_ids[column]),
            seconds=float(recent[column]),
            earlier_s=None if np.isnan(earlier[column]) else float(earlier[column]),
            added_s=float(added[column]),
            last_run=sessions[newest_row].at,
        )
        timings.append(timing)
    return timings


def _slow_durations(sessions: Sequence[TimedSession]) -> Durations:
    """Of the tests that were slow at least once."""
    passed_sets = load_sets(session.passed_id for session in sessions)
    test_ids = np.array(BitMap.union(*passed_sets.values()).to_array())

    seconds = np.full((len(sessions), len(test_ids)), np.nan, np.float32)
    for row, session in enumerate(sessions):
        passed_ids = np.array(passed_sets[session.passed_id].to_array())
        columns = test_ids.searchsorted(passed_ids)
        seconds[row, columns] = all_seconds(bytes(session.durations))

    longest = np.nan_to_num(seconds).max(axis=0)
    slow = np.flatnonzero(longest >= SLOW_TEST_S)
    return Durations(test_ids[slow], seconds[:, slow])


def _medians(seconds: NDArray[np.float32], wanted: NDArray[np.bool_], at_least: int) -> NDArray[np.float32]:
    """Each test's median over the wanted executions, or NaN where it has too few."""
    chosen = np.where(wanted, seconds, np.nan)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a new test has no earlier executions
        medians = np.nanmedian(chosen, axis=0)

    executions = np.count_nonzero(~np.isnan(chosen), axis=0)
    return np.where(executions >= at_least, medians, np.nan)


def _passed_jobs(sessions: Sequence[TimedSession]) -> list[TimedJob]:
    """Each job once, however many sessions it had."""
    by_id = {}
    for session in sessions:
        if session.job_conclusion == "success" and session.job_seconds:
            by_id[session.job_id] = TimedJob(session.at, session.job_seconds)
    return list(by_id.values())


def _job_timing(variant: Variant, jobs: Sequence[TimedJob]) -> JobTiming | None:
    # A variant with a step is a job's further suite, and the first one already times the job.
    if variant.step or not variant.workflow or len(jobs) < RECENT:
        return None

    recent = _typical(jobs[:RECENT])
    if recent.seconds < LONG_JOB_S:
        return None

    older_half = jobs[max(RECENT, len(jobs) // 2) :]
    earlier = _typical(older_half) if len(older_half) >= RECENT else None
    limit_s = _timeout_of(variant, variant.workflow)

    return JobTiming(
        variant=variant,
        repository_id=variant.repository_id,
        seconds=recent.seconds,
        earlier_s=earlier.seconds if earlier else None,
        limit_s=limit_s,
        days_left=_days_until(limit_s, recent, earlier) if limit_s and earlier else None,
        last_run=jobs[0].at,
    )


def _typical(jobs: Sequence[TimedJob]) -> TimedJob:
    middle = jobs[len(jobs) // 2]
    return TimedJob(middle.at, median(job.seconds for job in jobs))


def _days_until(limit_s: float, recent: TimedJob, earlier: TimedJob) -> float | None:
    """If the job goes on growing as it has. None if it does not grow."""
    days = (recent.at - earlier.at) / timedelta(days=1)
    if days <= 0 or recent.seconds <= GROWING_FACTOR * earlier.seconds:
        return None

    seconds_a_day = (recent.seconds - earlier.seconds) / days
    return max(0, (limit_s - recent.seconds) / seconds_a_day)


def _timeout_of(variant: Variant, workflow: Workflow) -> float | None:
    """None until the workflow's file has arrived, which then has the variant timed again."""
    branch = variant.repository.default_branch
    asker = Asker(variant_id=variant.pk)
    texts = file_texts(variant.repository_id, workflow.path, [branch], asker, FILE_MAX_AGE)
    return timeout_s(texts.get(branch) or "", variant.job)

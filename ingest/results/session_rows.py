"""Test sessions into rows."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import reduce
from operator import or_
from typing import NamedTuple

from django.db.models import QuerySet

from ingest import names
from ingest.models import Session, Signature, TestFailure, TestSet, Variant
from ingest.models.base import batches, content_id
from ingest.models.results import QUARANTINED
from ingest.parsers import quarantine, types
from ingest.parsers.logs.sessions import UNEXPLAINED
from ingest.parsers.signatures import make_error
from ingest.parsers.text import storable
from ingest.parsers.types import FAILING, PASSING
from ingest.results import passes
from ingest.results.legs import Legs
from ingest.results.merging import SourcedSession
from ingest.results.origin import Origin
from ingest.results.shared_rows import ROWS_A_STATEMENT, add_missing, signature_of

MAX_COUNT = 10**8  # a log can claim any number, and the sum of many must still fit a column
MAX_ERROR_TEXT = 500


class Moved(NamedTuple):
    variant_ids: set[int]  # that lost or gained sessions
    since: datetime


def forget_sessions(sessions: QuerySet[Session]) -> set[int]:
    """Returns the variants that lost some."""
    variant_ids = set(sessions.values_list("variant_id", flat=True))
    if variant_ids:
        sessions.delete()
    return variant_ids


def save_sessions(origin: Origin, sessions: Sequence[SourcedSession], test_ids: Mapping[str, int]) -> set[int]:
    """Returns the variants that gained some."""
    if not sessions:
        return set()

    variants = _variants(origin, [sourced.session for sourced in sessions])
    rows = []
    failures = []
    for position, sourced in enumerate(sessions):
        row = _session_row(origin, sourced, variants[position], position, test_ids)
        rows.append(row)
        failures += _failure_rows(row, sourced.session, test_ids)

    add_missing(Variant, variants)
    sets = [each for row in rows for each in (row.passed, row.unexplained_xfails, row.files) if each]
    add_missing(TestSet, sets)
    add_missing(Signature, [failure.signature for failure in failures])
    Session.objects.bulk_create(rows)
    TestFailure.objects.bulk_create(failures, batch_size=ROWS_A_STATEMENT)
    return {variant.pk for variant in variants}


def refile_sessions(sessions: QuerySet[Session], legs: Legs) -> Moved | None:
    """Moves those that reading would now give another variant."""
    columns = ("id", "at", "repository_id", "job__name", "variant_id", "variant__workflow_id", "variant__job")
    variants = {}
    session_ids = defaultdict(list)  # by their new variant
    left_ids = set()
    times = []
    for row in sessions.values_list(*columns, "variant__step", named=True):
        workflow_id = row.variant__workflow_id
        job = legs.name(workflow_id, row.job__name) if row.job__name else names.family(row.variant__job)
        if job != row.variant__job:
            variant = _variant(row.repository_id, workflow_id, job, row.variant__step)
            variants[variant.pk] = variant
            session_ids[variant.pk].append(row.id)
            left_ids.add(row.variant_id)
            times.append(row.at)
    if not variants:
        return None

    add_missing(Variant, list(variants.values()))
    for variant_id, ids in session_ids.items():
        for batch in batches(ids):
            Session.objects.filter(pk__in=batch).update(variant_id=variant_id)
    return Moved(left_ids | variants.keys(), since=min(times))


def _variants(origin: Origin, sessions: Sequence[types.Session]) -> list[Variant]:
    """A suite that runs again after passing is another variant. So it is after failing, unless that is a retry."""
    workflow_id = origin.run.workflow_id if origin.run else None
    job = Legs().name(origin.job.run.workflow_id, origin.label) if origin.job else names.family(origin.label)

    not_retried = _not_retried(origin, sessions)
    variants = []
    # For each step and test, a bit for each session that named it and was not retried.
    ran_in: dict[str, dict[str, int]] = defaultdict(dict)
    for position, session in enumerate(sessions):
        is_first_step = session.step == sessions[0].step
        step = "" if is_first_step else origin.step_names.get(session.step or 0, "")
        earlier = {test.id: ran_in[step].get(test.id, 0) for test in session.tests}
        with_this_one = {bits: bits | 1 << position for bits in set(earlier.values())}
        repeats = reduce(or_, with_this_one, 0).bit_count()
        if position in not_retried:
            ran_in[step].update((test_id, with_this_one[bits]) for test_id, bits in earlier.items())
        if repeats:
            step = f"{step} #{repeats + 1}".strip()
        variants.append(_variant(origin.repository_id, workflow_id, job, step))
    return variants


def _not_retried(origin: Origin, sessions: Sequence[types.Session]) -> set[int]:
    """The positions of the sessions that passed, and of those whose failure stood though the suite then passed.

    A retry that passes turns its step green. If the step is red all the same, the suite ran under other settings.
    """
    red_steps = {step.number for step in origin.job.steps if step.conclusion == "failure"} if origin.job else set()
    last_of_step = {session.step: session for session in sessions}

    positions = set()
    for position, session in enumerate(sessions):
        last = last_of_step[session.step]
        failure_stood = session.step in red_steps and _has_passed(last) and _runs_more_than_the_failures(last, session)
        if failure_stood or _has_passed(session):
            positions.add(position)
    return positions


def _has_passed(session: types.Session) -> bool:
    return session.complete and not any(test.outcome in FAILING for test in session.tests)


def _runs_more_than_the_failures(later: types.Session, earlier: types.Session) -> bool:
    """Running only what failed is a retry, even in a project that keeps the step red."""
    return len(later.tests) > sum(test.outcome in FAILING for test in earlier.tests)


def _variant(repository_id: int, workflow_id: int | None, job: str, step: str) -> Variant:
    return Variant(
        id=content_id(repository_id, workflow_id, job, step),
        repository_id=repository_id,
        workflow_id=workflow_id,
        job=job,
        step=step,
    )


def _session_row(
    origin: Origin, sourced: SourcedSession, variant: Variant, position: int, test_ids: Mapping[str, int]
) -> Session:
    session = sourced.session
    named_passes = [test for test in session.tests if test.outcome in PASSING]
    named_failures = [test for test in session.tests if test.outcome in FAILING]
    packed = passes.pack({test_ids[test.id]: test.seconds for test in named_passes})
    xfailed = dict.fromkeys(test_ids[name] for name in quarantine.unexplained_xfails(session))

    counts = Counter(session.counts)
    passed = counts["passed"] + counts["xpassed"]
    failed = max(counts["failed"] + counts["error"], len(named_failures))
    unnamed_passes = max(0, passed - len(named_passes))
    files = dict.fromkeys(map(passes.file_key, session.files))
    return Session(
        repository_id=origin.repository_id,
        variant=variant,
        run=origin.run,
        job=origin.job,
        file_id=sourced.file_id,
        position=position,
        at=origin.at,
        framework=storable(session.framework, 40),
        complete=session.complete,
        stopped_early=session.stopped_early,
        counts={name: count for name, count in counts.items() if count},
        executed=min(passed + failed + counts["xfailed"], MAX_COUNT),
        failed=min(failed, MAX_COUNT),
        unnamed_passes=min(unnamed_passes, MAX_COUNT),
        line=session.line,
        passed=packed.tests,
        durations=packed.durations,
        unexplained_xfails=passes.pack(xfailed).tests if xfailed else None,
        unnamed_xfails=min(quarantine.unnamed_xfails(session), MAX_COUNT),
        files=passes.pack(files).tests if files else None,
    )


def _failure_rows(row: Session, session: types.Session, test_ids: Mapping[str, int]) -> list[TestFailure]:
    failures = []
    failed_before = 0
    seen = set()  # tests that share a name share a history, in which a session is one execution
    for test in session.tests:
        failed = test.outcome in FAILING
        if test.id not in test_ids or not (failed or test.retries or test.failed_in_quarantine):
            continue
        if test_ids[test.id] in seen:
            continue
        seen.add(test_ids[test.id])
        error = test.error or _error_not_given(test)
        failure = TestFailure(
            session=row,
            test_id=test_ids[test.id],
            outcome=QUARANTINED if test.failed_in_quarantine else test.outcome.value,
            retries=test.retries,
            position=failed_before,
            interrupted=test.interrupted,
            signature=signature_of(error),
            text=storable(error.text, MAX_ERROR_TEXT),
            line=error.line or test.line,
        )
        failures.append(failure)
        if failed:
            failed_before += 1
    return failures


def _error_not_given(test: types.TestResult) -> types.Error:
    if test.failed_in_quarantine:
        return quarantine.error_not_given(test.id)
    return make_error(types.Category.TEST, UNEXPLAINED, where=test.id)

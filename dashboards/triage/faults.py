"""What failed in a change's jobs: each test that failed for good, and the job where its tests do not explain it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from dashboards.queue.nodes import machine_of
from dashboards.triage.overruns import hang_symptom
from dashboards.triage.terms import NO_SIGNATURE, Check, Fault, JobCheck, Result, RunFacts, Symptom, TestCheck, Trial
from dashboards.verdicts.legs import STARVED_AFTER_S
from ingest.models import RED, Failure, Job, LogState, Session, TestFailure
from ingest.parsers.identity import base_name
from ingest.parsers.patterns import Pattern
from ingest.parsers.stop_words import say_no_runner
from ingest.parsers.types import FAILING, Category, Step
from ingest.results.passes import load_sets

MAX_TEST_FAILURES = 5000  # bounds the work for a change that breaks everything
TELLING_WORDS = 5
_WORD = Pattern(r"\pL{2,}")
_OF_SOME_TEST = Pattern(r"(?i)\btests?\b|assert|expect|not (?:close|equal)|exit|signal|check failed|did not|Failed: ")
UNREAD: dict[str, str] = {
    LogState.OWED: "Its log has not been read yet.",
    LogState.STORED: "Its log has not been read yet.",
    LogState.UNWANTED: "Its log was not pulled, because of the --logs setting.",
    LogState.EXPIRED: "GitHub had already deleted its log.",
    LogState.MISSING: "GitHub has no log for it.",
}


def has_failed(job: Job) -> bool:
    """A job that was only cancelled has not."""
    if job.conclusion not in RED:
        return False
    if job.conclusion != "cancelled" or got_no_runner(job):
        return True
    return bool(job.cause and job.cause.signature.category != Category.CANCELLED)


def got_no_runner(job: Job) -> bool:
    if say_no_runner(job.explanations):
        return True
    waited = (job.completed_at or job.created_at) - job.created_at
    return job.abandoned and waited.total_seconds() >= STARVED_AFTER_S


def failed_steps(steps: Iterable[Step]) -> frozenset[str]:
    return frozenset(step.name for step in steps if step.conclusion == "failure")


def hanging_tests(job_ids: Sequence[int]) -> dict[int, frozenset[str]]:
    """By job."""
    interrupted = TestFailure.objects.filter(session__job_id__in=job_ids, interrupted=True)
    by_job: dict[int, frozenset[str]] = defaultdict(frozenset)
    for job_id, name in interrupted.values_list("session__job_id", "test__name"):
        by_job[job_id] |= {base_name(name)}
    return by_job


def faults_of(jobs: Sequence[Job]) -> dict[int, list[Fault]]:
    """By job, in their order. Each job has failed or overrun, and has none if nothing has been read for it yet."""
    failures = _lasting_failures(jobs)
    hanging = hanging_tests([job.pk for job in jobs])

    by_job = {}
    for job in jobs:
        is_nested = len({failure.session.framework for failure in failures[job.pk]}) > 1
        faults = [_test_fault(job, failure, is_nested) for failure in failures[job.pk]]
        if got_no_runner(job):
            faults = [_no_runner_fault(job)]
        elif not has_failed(job):
            faults.append(_hang_fault(job, hanging[job.pk]))
        elif job.cause and not _is_explained(job, failures[job.pk]):
            faults.append(_job_fault(job, hanging[job.pk]))
        by_job[job.pk] = faults
    return by_job


def _lasting_failures(jobs: Sequence[Job]) -> dict[int, list[TestFailure]]:
    """By job. A test that a script ran again counts once, and not at all if it then passed."""
    rows = TestFailure.objects.filter(session__job__in=jobs, outcome__in=FAILING, interrupted=False)
    rows = rows.select_related("test", "signature", "session").defer("session__durations")
    last_tries = {}
    for failure in rows.order_by("session__job_id", "session__position", "position")[:MAX_TEST_FAILURES]:
        last_tries[failure.session.job_id or 0, failure.session.variant_id, failure.test_id] = failure

    retried = Session.objects.filter(job__in=jobs, position__gt=0)
    later_sessions = defaultdict(list)
    for session in retried.values_list("job_id", "variant_id", "position", "passed_id", "failed", named=True):
        later_sessions[session.job_id, session.variant_id].append(session)
    passed = load_sets(session.passed_id for sessions in later_sessions.values() for session in sessions)

    by_job = defaultdict(list)
    for (job_id, variant_id, test_id), failure in last_tries.items():
        later = [
            session for session in later_sessions[job_id, variant_id] if session.position > failure.session.position
        ]
        if not any(test_id in passed[session.passed_id] for session in later):
            by_job[job_id].append(failure)
    return by_job


def _is_explained(job: Job, failures: Sequence[TestFailure]) -> bool:
    cause = job.failure
    is_of_tests = bool(cause.test_name) or cause.signature.category == Category.TEST
    return bool(failures) and (is_of_tests or any(failure.signature_id == cause.signature_id for failure in failures))


def _trial(job: Job, check: Check, symptom: Symptom) -> Trial:
    run = RunFacts.of(job.run)
    return Trial(
        check,
        run,
        job.attempt,
        job.started_at or job.created_at,
        job.pk,
        machine_of(job.runner),
        Result.FAILED,
        symptom,
    )


def _test_fault(job: Job, failure: TestFailure, is_nested: bool) -> Fault:
    symptom = Symptom(failure.signature_id, failure.text)
    return Fault(
        trial=_trial(job, TestCheck(job.run.workflow_id, failure.session.variant_id, failure.test_id), symptom),
        symptom=symptom,
        job=job.name,
        pool=job.pool,
        category=failure.signature.category,
        is_generic=failure.signature.generic,
        test=failure.test.name,
        is_nested=is_nested,
        has_later_errors=bool(job.cause and job.cause.test_name and job.cause.complaints),
        line=failure.line,
        retries=failure.retries,
    )


def _job_fault(job: Job, stuck_in: frozenset[str]) -> Fault:
    cause = job.failure
    symptom = Symptom(
        cause.signature_id, cause.text, () if cause.test_name else cause.complaints, failed_steps(job.steps), stuck_in
    )
    return Fault(
        trial=_trial(job, JobCheck.of(job), symptom),
        symptom=symptom,
        job=job.name,
        pool=job.pool,
        category=Category.RUNNER_LOST if has_vanished(job) else cause.signature.category,
        is_generic=cause.signature.generic,
        is_certain=cause.certain and not _may_be_of_any_test(cause),
        no_log="" if cause.certain else UNREAD.get(job.log_state, ""),
        detail=cause.detail,
        step=cause.step,
        line=cause.line,
    )


def _may_be_of_any_test(cause: Failure) -> bool:
    """A count of failed tests does not say which, nor does a bare assertion. `sccache startup timed out` says what."""
    if not cause.signature.generic or cause.signature.category != Category.TEST:
        return False
    return bool(_OF_SOME_TEST.search(cause.text)) or len(_WORD.findall(cause.text)) < TELLING_WORDS


def has_vanished(job: Job) -> bool:
    """A runner that is lost sends neither its log nor the end of its step."""
    is_cut_off = any(step.started_at and not step.conclusion for step in job.steps) and not failed_steps(job.steps)
    return is_cut_off and not (job.has_log or job.failure.certain)


def _hang_fault(job: Job, stuck_in: frozenset[str]) -> Fault:
    symptom = hang_symptom(job.steps, stuck_in)
    return Fault(
        trial=_trial(job, JobCheck.of(job), symptom),
        symptom=symptom,
        job=job.name,
        pool=job.pool,
        category=Category.TIMEOUT,
        is_generic=True,
        line=job.cause.line if job.cause else None,
    )


def _no_runner_fault(job: Job) -> Fault:
    symptom = Symptom(job.cause.signature_id if job.cause else NO_SIGNATURE, "No runner took the job.")
    return Fault(
        trial=_trial(job, JobCheck.of(job), symptom),
        symptom=symptom,
        job=job.name,
        pool=job.pool,
        category=Category.NO_RUNNER,
        is_generic=False,
    )

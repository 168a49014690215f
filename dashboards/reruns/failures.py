"""Whether every failure of an attempt is a flake, the infrastructure's, or follows from those. Triage labels them."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from dashboards.reruns.reasons import Judgement, Reason
from dashboards.triage import changes
from dashboards.triage.answer import rerun_helps
from dashboards.triage.faults import UNREAD, failed_steps, has_failed, has_vanished
from dashboards.triage.items import Item, items_of
from dashboards.triage.labels import Label
from ingest.models import RED, Failure, Job, LogState, Run, TestFailure
from ingest.parsers.patterns import Pattern
from ingest.parsers.stop_words import say_no_runner
from ingest.parsers.types import FAILING, Category

# Fail-fast stops the others as a job fails, which may be before its last steps. GitHub gives them five minutes.
STOPPED_BEFORE = timedelta(minutes=2)
STOPPED_AFTER = timedelta(minutes=6)

_ON_PURPOSE = Pattern(r"(?i)cancell?ed by @|higher priority waiting request")
_ENDED_BY_GITHUB = (Category.TIMEOUT, Category.RUNNER_LOST, Category.NO_RUNNER)
_BY_LABEL = {
    Label.NEW: Reason.NEW,
    Label.DEFAULT: Reason.DEFAULT,
    Label.FIXED: Reason.DEFAULT,
    Label.WIDESPREAD: Reason.WIDESPREAD,
}


def cancellation(conclusion: str, jobs: Sequence[Job]) -> Judgement | None:
    """Unless GitHub itself stopped them: by fail-fast, at a time limit, or for want of a runner."""
    stopped = [job for job in jobs if job.conclusion == "cancelled"]
    unexplained = [job for job in stopped if not _was_ended_by_github(job)]
    if conclusion == "cancelled":
        is_deliberate = bool(unexplained) or not stopped
    else:
        is_deliberate = not all(_may_be_fail_fast(job, jobs) for job in unexplained)

    if is_deliberate or any(_ON_PURPOSE.search(text) for job in stopped for text in job.explanations):
        return Judgement(Reason.CANCELLED, "It was stopped before all its jobs had ended.")
    return None


def _was_ended_by_github(job: Job) -> bool:
    return say_no_runner(job.explanations) or bool(job.cause and job.cause.signature.category in _ENDED_BY_GITHUB)


def _may_be_fail_fast(job: Job, jobs: Sequence[Job]) -> bool:
    stopped_at = job.completed_at or job.created_at
    # A gate fails just after any cancellation, and is not what stopped the others.
    beside = [other for other in jobs if other.pk != job.pk and other.created_at < stopped_at]
    ends = [other.completed_at for other in beside if has_failed(other)]
    return any(end and end - STOPPED_BEFORE <= stopped_at <= end + STOPPED_AFTER for end in ends)


def missing_log(jobs: Sequence[Job]) -> Judgement | None:
    for job in jobs:
        if job.conclusion not in RED or job.log_state not in UNREAD:
            continue
        is_coming = job.log_state in (LogState.OWED, LogState.STORED)
        if is_coming or not _never_had_one(job):
            return Judgement(Reason.NO_LOG, f"{job.name}: {UNREAD[job.log_state]}", may_change=is_coming)
    return None


def _never_had_one(job: Job) -> bool:
    """A lost runner sends no log."""
    if job.log_state != LogState.MISSING or not job.cause:
        return False
    return job.cause.signature.category in (Category.RUNNER_LOST, Category.NO_RUNNER) or has_vanished(job)


def judge_failures(run: Run, jobs: Sequence[Job], known_until: datetime | None = None) -> Judgement:
    """`jobs` are the attempt's final ones, each with its `run` set."""
    if not any(map(has_failed, jobs)):
        return Judgement(Reason.UNCLEAR, "No job failed.")

    items = items_of(changes.of_run(run, known_until), jobs)
    judgement = judge_items(items)
    if judgement.reason == Reason.OUTAGE:
        return _repeated_fault(run, jobs, items) or judgement
    if not judgement.is_granted:
        return judgement
    return _hidden_failure(run, jobs, items, known_until) or _repeated_fault(run, jobs, items) or judgement


def judge_items(items: Sequence[Item]) -> Judgement:
    """`items` are those of one run, the most pressing first."""
    helps = rerun_helps(items)
    own = [item for item in items if item.label != Label.FOLLOWS]
    if not own:
        return Judgement(Reason.UNCLEAR, "Its jobs failed only because others were stopped.")

    # The one to name is one that a re-run would not mend, if there is any.
    for item in sorted(own, key=lambda item: item.rerun_helps is not False):
        if item.label in _BY_LABEL:
            return Judgement(_BY_LABEL[item.label] if item.sure else Reason.UNCLEAR, _said(item), helps)
    for item in own:
        if not item.rerun_helps:
            detail = f"{_said(item)} This job has met it at least twice in a row."
            return Judgement(Reason.OUTAGE, detail, helps, may_change=True)
        if item.more_tests and item.label == Label.FLAKY:
            return Judgement(Reason.UNCLEAR, f"{item.job}: Too many tests failed to check them all.")

    first_of_each = {item.label: item for item in reversed(own)}
    detail = " ".join(_said(first_of_each[label]) for label in Label if label in first_of_each)
    if fault := first_of_each.get(Label.INFRASTRUCTURE):
        return Judgement(Reason.INFRASTRUCTURE, detail, helps, fault.signature_id)
    return Judgement(Reason.FLAKY, detail, helps)


def _said(item: Item) -> str:
    return f"{item.job}: {item.reason}"


def _hidden_failure(run: Run, jobs: Sequence[Job], items: Sequence[Item], until: datetime | None) -> Judgement | None:
    """One that triage has no job for: it was in a job that was then stopped, or in a report of an unknown job."""
    judged_jobs = {item.job_id for item in items}
    for job in jobs:
        if job.conclusion != "cancelled" or job.pk in judged_jobs:
            continue
        if job.tests_failed:
            return Judgement(Reason.UNCLEAR, f"{job.name}: Tests had failed in it before it was stopped.")
        if failed_steps(job.steps):
            return Judgement(Reason.UNCLEAR, f"{job.name}: A step had failed in it before it was stopped.")

    loose = TestFailure.objects.filter(session__run=run, session__job=None, outcome__in=FAILING)
    if until:
        loose = loose.filter(session__at__lte=until)
    if loose.exclude(test_id__in={item.test_id for item in items if item.test_id}).exists():
        return Judgement(Reason.UNCLEAR, "A report whose job is not known has other failed tests.")
    return None


def _repeated_fault(run: Run, jobs: Sequence[Job], items: Sequence[Item]) -> Judgement | None:
    attempt = max(job.attempt for job in jobs)
    faults = {item.signature_id: item for item in items if item.label == Label.INFRASTRUCTURE}
    if attempt == 1 or not faults:
        return None

    earlier = Failure.objects.filter(job__run=run, job__attempt__lt=attempt, signature__in=faults)
    if signature_id := earlier.order_by("job_id").values_list("signature_id", flat=True).first():
        return Judgement(Reason.REPEATED, f"{_said(faults[signature_id])} An earlier attempt had it too.")
    return None

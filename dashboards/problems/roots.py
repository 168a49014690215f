"""A pool that is down, or a bad machine, is the root of what fails through it. Only what is certain is joined to it."""

from collections.abc import Sequence
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding, Problem, error_cause
from dashboards.queue.findings import pool_key
from dashboards.queue.nodes import ran_on
from dashboards.queue.now import LONGEST_JOB, STALLED_AFTER_S
from dashboards.queue.pools import name_of
from ingest.models import Failure, Job

RECENT_FAILURES = 20  # of a machine, whose jobs are looked for on its peers
_AFTER_OUTAGE = "after:"  # with a pool's key, the cause of the nightlies that have not run since it came back


def is_root(kind: str) -> bool:
    return kind in (FindingKind.POOL, FindingKind.RUNNER)


def cause_of(finding: Finding, own_cause: str, problem: Problem | None, roots: Sequence[Finding]) -> str:
    """The one that it is gathered under. `problem` is the open one that it is now part of."""
    if finding.kind not in (FindingKind.NIGHTLY, FindingKind.JOB):
        return own_cause
    if problem and problem.is_silenced and problem.cause == own_cause:
        return own_cause  # or it would lose what people have decided about it

    for root in roots:
        if root.kind == FindingKind.RUNNER and _has_failed_through(finding, root):
            return root.cause
    return _outage_of(finding, problem, roots) or own_cause


def _outage_of(finding: Finding, problem: Problem | None, roots: Sequence[Finding]) -> str | None:
    was_in_outage = problem is not None and problem.cause != finding.cause
    starved = _starved_jobs(finding) if roots or was_in_outage else []
    pool_names = {name_of(job.pool) for job in starved}
    if len(pool_names) != 1:
        return None

    key = pool_key(finding.repository_id, pool_names.pop())
    present_cause = problem.cause if problem else ""
    if any(root.key == key for root in roots) and (present_cause == key or not _has_worked_after(starved)):
        return key
    # They stay one problem, with one closing. It is no longer the pool's, so that its next outage is news.
    return _AFTER_OUTAGE + key if present_cause in (key, _AFTER_OUTAGE + key) else None


def _starved_jobs(finding: Finding) -> list[Job]:
    """None unless every job that it breaks waited in vain."""
    job_ids = {broken.job_id or 0 for broken in finding.diagnosis.breaks}
    jobs = list(Job.objects.filter(pk__in=job_ids).defer("notes"))
    return jobs if len(jobs) == len(job_ids) and all(map(_got_no_runner, jobs)) else []


def _got_no_runner(job: Job) -> bool:
    return not job.has_started and (job.abandoned or job.status == "queued")


def _has_worked_after(starved: Sequence[Job]) -> bool:
    """Whether their pool has run anything since the last hour of their wait."""
    since = min(job.completed_at or timezone.now() for job in starved) - timedelta(seconds=STALLED_AFTER_S)
    served = Job.objects.filter(
        pool__in={job.pool for job in starved}, created_at__gte=since - LONGEST_JOB, wait_s__isnull=False
    )
    return served.filter(Q(is_live=True) | Q(completed_at__gt=since)).exists()


def _has_failed_through(finding: Finding, runner: Finding) -> bool:
    """With the machine's own error, which no other has had, in a job that others then passed."""
    signature_id = runner.diagnosis.signature_id
    if signature_id is None or finding.cause != error_cause(signature_id):
        return False

    since = min(finding.began_at, runner.began_at)
    failures = Failure.objects.filter(repository_id=finding.repository_id, signature_id=signature_id, at__gte=since)
    if failures.exclude(ran_on(runner.subject, "job__")).exists():
        return False

    # A job that only this machine ever runs would fail there alone for a mistake in the code too.
    passes = Job.objects.filter(repository_id=finding.repository_id, conclusion="success", is_copy=False)
    passes = passes.exclude(runner="").exclude(ran_on(runner.subject))
    recent = failures.order_by("-at").values_list("job__run__workflow_id", "job__name", "at")[:RECENT_FAILURES]
    return any(
        passes.filter(run__workflow_id=workflow_id, name=name, created_at__gte=at).exists()
        for workflow_id, name, at in recent
    )

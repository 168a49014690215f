"""An error that is breaking unrelated pull requests needs a maintainer, since each author can only wait."""

from collections.abc import Iterable
from datetime import timedelta

from django.db.models import Count, QuerySet
from django.utils import timezone

from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding, error_cause
from dashboards.findings.publish import publish
from dashboards.kit import words
from dashboards.kit.scope import link
from dashboards.triage import changes
from dashboards.triage.faults import faults_of
from dashboards.triage.labels import Label
from dashboards.triage.outbreak_diagnosis import diagnose
from dashboards.triage.precedents import Precedents
from dashboards.triage.rules import widespread
from dashboards.triage.rules.assessment import assess
from dashboards.triage.rules.widespread import Outbreak
from dashboards.triage.terms import Fault
from ingest.models import Failure, Job, Repository, Workflow
from ingest.models.base import batches
from ingest.parsers.types import Category
from ingest.work.keys import RepositoryKey
from ingest.work.types import Task

MAX_ERRORS = 10  # that are judged at a time: those on the most pull requests
SUBJECT_LENGTH = 80
QUIET_AFTER = timedelta(days=3)  # more than a weekend
_GROUP = "widespread:"


def open_findings(repository_id: int) -> QuerySet[Finding]:
    return Finding.objects.filter(group=f"{_GROUP}{repository_id}", is_open=True)


def may_bear_on_findings(job: Job, has_cause: bool) -> bool:
    if timezone.now() - job.created_at > QUIET_AFTER + timedelta(days=1):
        return False
    return (has_cause and bool(job.run.pull_request)) or open_findings(job.repository_id).exists()


def watch_pull_requests(task: Task[RepositoryKey]) -> None:
    """Only the errors of the jobs that were just read are looked at, and those that have a finding."""
    repository = task.repository()
    open_keys = set(open_findings(repository.pk).values_list("key", flat=True))
    signature_ids = {int(key.rpartition(":")[2]) for key in open_keys}
    for batch in batches(task.ids()):
        signature_ids.update(Failure.objects.filter(pk__in=batch).values_list("signature_id", flat=True))

    findings = []
    ended = set()
    for job in _newest_jobs(repository, signature_ids):
        key = f"{_GROUP}{repository.pk}:{job.failure.signature_id}"
        fault, outbreak = _outbreak(repository, job, is_open=key in open_keys)
        if fault and outbreak and outbreak.ended_by:
            ended.add(key)
        elif fault and outbreak:
            findings.append(_finding(key, repository, fault, outbreak))

    # One that nobody has tried for days has not been seen to end.
    publish(f"{_GROUP}{repository.pk}", findings, has_recovered=lambda finding: finding.key in ended)


def _newest_jobs(repository: Repository, signature_ids: set[int]) -> Iterable[Job]:
    """One for each of those errors that enough pull requests have had lately."""
    causes = Failure.objects.filter(
        repository=repository, at__gte=timezone.now() - QUIET_AFTER, job__run__pull_request__isnull=False
    )
    counts: list[tuple[int, int]] = []
    for batch in batches(list(signature_ids)):
        of_errors = causes.filter(signature_id__in=batch).exclude(signature__category=Category.CANCELLED)
        counted = of_errors.values("signature_id").annotate(pulls=Count("job__run__pull_request", distinct=True))
        counts += counted.filter(pulls__gte=widespread.MIN_AUTHORS).values_list("pulls", "signature_id")

    for _pulls, signature_id in sorted(counts, reverse=True)[:MAX_ERRORS]:
        newest = causes.filter(signature_id=signature_id).order_by("-at", "-job_id").values_list("job_id", flat=True)
        yield from Job.objects.select_related("run__workflow", "failure__signature").filter(pk__in=list(newest[:1]))


def _outbreak(repository: Repository, job: Job, is_open: bool) -> tuple[Fault | None, Outbreak | None]:
    faults = [fault for fault in faults_of([job])[job.pk] if fault.symptom.signature_id == job.failure.signature_id]
    if not faults:
        return None, None

    change = changes.of_pull_request(repository, job.run.pull_request or 0)
    record = Precedents(change, faults[:1]).record(faults[0], job)
    label = assess(record).label
    # That the default branch turns out to share the error does not end it for the pull requests.
    goes_on = is_open and label in (Label.DEFAULT, Label.FIXED)
    if label != Label.WIDESPREAD and not goes_on:
        return None, None
    return faults[0], widespread.outbreak_of(record)


def _finding(key: str, repository: Repository, fault: Fault, outbreak: Outbreak) -> Finding:
    diagnosis = diagnose(fault, outbreak)
    is_specific = fault.is_certain and not fault.is_generic
    return Finding(
        key=key,
        cause=error_cause(fault.symptom.signature_id) if is_specific else key,
        kind=FindingKind.WIDESPREAD,
        repository=repository,
        workflow=Workflow.objects.get(pk=fault.trial.run.workflow_id).name,
        subject=words.shortened(diagnosis.error, SUBJECT_LENGTH),
        diagnosis=diagnosis,
        path=link("failure", fault.symptom.signature_id, repo=repository.full_name),
        weight=len(outbreak.pull_requests),
        began_at=outbreak.failures[0].at,
        evidence_at=outbreak.failures[-1].at,
    )

"""The rows of a signature's page, and of a pull request's or a commit's."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Exists, OuterRef

from dashboards.kit.scope import Scope
from dashboards.verdicts.runs import verdicts_of
from ingest.models import Failure, Run, TestFailure

RECENT_JOBS = 200  # the list of jobs has the rest


@dataclass
class Occurrence:
    """A job that failed with the signature."""

    cause: Failure
    at: datetime
    job: str
    workflow: str
    branch: str
    runner: str
    test: str  # that the cause names, if any
    interrupted: bool  # that test was stopped, and did not fail
    followers: int  # tests that failed after it


@dataclass
class RunRow:
    id: int
    workflow: str
    verdict: str
    reason: str
    at: datetime


def latest_occurrences(scope: Scope, signature_id: int) -> list[Occurrence]:
    interruption = TestFailure.objects.filter(
        session__job=OuterRef("job"), test__name=OuterRef("test_name"), interrupted=True
    )
    causes = (
        Failure.objects.filter(signature_id=signature_id, repository_id__in=scope.ids)
        .select_related("signature", "job__run__workflow")
        .annotate(interrupted=Exists(interruption))
        .order_by("-at")
    )
    return [_occurrence(cause, cause.interrupted) for cause in causes[:RECENT_JOBS]]


def run_rows(runs: Sequence[Run]) -> list[RunRow]:
    verdicts = verdicts_of(runs)
    return [
        RunRow(
            id=run.pk,
            workflow=run.workflow.name,
            verdict=verdicts[run.pk].verdict,
            reason=verdicts[run.pk].reason,
            at=run.created_at,
        )
        for run in runs
    ]


def _occurrence(cause: Failure, interrupted: bool) -> Occurrence:
    job = cause.job
    run = job.run
    return Occurrence(
        cause=cause,
        at=cause.at,
        job=job.name,
        workflow=run.workflow.name,
        branch=f"#{run.pull_request}" if run.pull_request else run.branch,
        runner=job.runner,
        test=cause.test_name,
        interrupted=interrupted,
        followers=max(0, (job.tests_failed or 0) - 1),
    )

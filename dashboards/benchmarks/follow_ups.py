"""What may show that a series has stopped reporting, or has come back."""

from collections.abc import Iterator

from dashboards.benchmarks.models import Trend
from dashboards.events import SeriesJudged
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding
from ingest import events
from ingest.models import Run
from ingest.work.keys import WorkflowKey
from ingest.work.types import Piece

WorkflowPieces = Iterator[Piece[WorkflowKey]]


def workflows_of_series(event: SeriesJudged) -> WorkflowPieces:
    for workflow_id in sorted(event.workflow_ids):
        yield Piece(WorkflowKey(workflow_id), event.repository_id)


def workflow_that_measures(event: events.JobRead | events.RunFinished) -> WorkflowPieces:
    run = event.run
    if run.on_default and run.finished and Trend.objects.filter(workflow_id=run.workflow_id).exists():
        yield Piece(WorkflowKey(run.workflow_id), run.repository_id)


def workflow_with_new_files(event: events.RunFilesStored) -> WorkflowPieces:
    measuring = Trend.objects.filter(repository_id=event.repository_id).values("workflow_id")
    runs = Run.objects.filter(pk=event.run_id, on_default=True, workflow_id__in=measuring)
    for workflow_id in runs.values_list("workflow_id", flat=True):
        yield Piece(WorkflowKey(workflow_id), event.repository_id)


def workflows_with_stops(event: events.Polled) -> WorkflowPieces:
    """They age out."""
    findings = Finding.objects.filter(repository_id=event.repository.pk, kind=FindingKind.STOPPED, is_open=True)
    for group in sorted(set(findings.values_list("group", flat=True))):
        yield Piece(WorkflowKey(int(group.rpartition(":")[2])), event.repository.pk)

"""When a workflow's advice is worked out again."""

from collections.abc import Iterator
from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from dashboards.config import POOLS
from dashboards.events import FleetsReplayed, JobDaysChanged
from dashboards.workflows.follow_ups import STUDY_TURN
from ingest import events
from ingest.models import Workflow
from ingest.work.keys import WorkflowKey
from ingest.work.types import Piece

WorkflowPieces = Iterator[Piece[WorkflowKey]]

LAST_TURN = STUDY_TURN - timedelta(days=1)  # it can take seconds, and nobody waits for it
FRESH_FOR = timedelta(days=1)  # its pools change even while it does not run


def workflow_with_new_runs(event: JobDaysChanged) -> WorkflowPieces:
    yield _piece(event.workflow_id, event.repository_id)


def workflow_of_green_job(event: events.JobRead) -> WorkflowPieces:
    """Its log may time its tests."""
    if event.run.conclusion == "success" and event.job.tests_run:
        yield _piece(event.run.workflow_id, event.run.repository_id)


def workflows_owed_advice(_event: FleetsReplayed) -> WorkflowPieces:
    return _pieces(Workflow.objects.filter(advice__is_owed=True))


def workflows_with_old_advice(event: events.Polled) -> WorkflowPieces:
    is_old = Q(advice__at__lt=timezone.now() - FRESH_FOR, advice__is_replayed=True)
    return _pieces(Workflow.objects.filter(is_old | Q(advice__is_owed=True), repository=event.repository))


def workflows_that_may_name_tests(event: events.TextsRedacted) -> WorkflowPieces:
    return _pieces(Workflow.objects.filter(repository_id=event.repository_id, advice__is_replayed=True))


def workflows_in_new_pools(event: events.SettingsChanged) -> WorkflowPieces:
    if POOLS.name in event.sections:
        yield from _pieces(Workflow.objects.filter(advice__isnull=False))


def _pieces(workflows: QuerySet[Workflow]) -> WorkflowPieces:
    for workflow_id, repository_id in workflows.values_list("id", "repository_id"):
        yield _piece(workflow_id, repository_id)


def _piece(workflow_id: int, repository_id: int) -> Piece[WorkflowKey]:
    return Piece(WorkflowKey(workflow_id), repository_id, at=LAST_TURN)

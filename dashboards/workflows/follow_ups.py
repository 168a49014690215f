"""Which of the workflows' pieces of work an event calls for."""

from collections.abc import Iterator
from datetime import UTC, datetime

from dashboards.events import JobDaysChanged
from ingest import events
from ingest.models import RED
from ingest.work.keys import WorkflowKey
from ingest.work.types import Piece

WorkflowPieces = Iterator[Piece[WorkflowKey]]

# Within a priority the newest goes first. These make no finding, so they pass for older than any announcement.
DAYS_TURN = datetime(2001, 1, 1, tzinfo=UTC)
STUDY_TURN = datetime(2000, 1, 1, tzinfo=UTC)


def day_of_run(event: events.RunStored | events.JobsStored | events.RunFinished | events.JobRead) -> WorkflowPieces:
    """A first attempt counts only once it has ended."""
    run = event.run
    if run.finished or run.attempt > 1:
        day = run.created_at.astimezone(UTC).date()
        yield Piece(WorkflowKey(run.workflow_id), run.repository_id, at=DAYS_TURN, parts=[day])


def day_of_finished_run(event: events.JobsStored) -> WorkflowPieces:
    """GitHub may correct a job after its run has ended."""
    if event.run.finished:
        yield from day_of_run(event)


def day_of_red_job(event: events.JobRead) -> WorkflowPieces:
    """Its cause tells whether it hung, or only followed another."""
    if event.job.conclusion in RED:
        yield from day_of_run(event)


def days_with_new_legs(event: events.LegsChanged) -> WorkflowPieces:
    days = {created_at.astimezone(UTC).date() for created_at in event.runs.values()}
    yield Piece(WorkflowKey(event.workflow_id), event.repository_id, at=DAYS_TURN, parts=days)


def changed_jobs(event: JobDaysChanged) -> WorkflowPieces:
    yield Piece(WorkflowKey(event.workflow_id), event.repository_id, at=STUDY_TURN, parts=event.job_ids)

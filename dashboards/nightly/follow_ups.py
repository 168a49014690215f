"""Which schedules an event calls on to be judged again."""

from collections.abc import Iterator

from django.db.models import QuerySet
from django.utils import timezone

from dashboards.config import TIME_ZONE
from dashboards.nightly import crons, streaks
from dashboards.nightly.models import Schedule
from ingest import events
from ingest.models import RED, Run
from ingest.work.events import WorkSetAside
from ingest.work.keys import QuestionKey, WorkflowKey
from ingest.work.types import Piece, Stage

RunEvent = events.JobsStored | events.RunFinished | events.JobRead
SchedulePieces = Iterator[Piece[WorkflowKey]]


def _pieces_for(schedules: QuerySet[Schedule]) -> SchedulePieces:
    for row in schedules.values_list("workflow_id", "repository_id", named=True):
        yield Piece(WorkflowKey(row.workflow_id), row.repository_id)


def schedules_that_were_due(event: events.Polled) -> SchedulePieces:
    """If no run has come, the night was missed."""
    return _pieces_for(Schedule.objects.filter(repository=event.repository, next_check__lte=timezone.now()))


def schedules_of_repository(event: events.HistoryChanged) -> SchedulePieces:
    return _pieces_for(Schedule.objects.filter(repository_id=event.repository_id))


def changed_workflow(event: events.WorkflowChanged) -> SchedulePieces:
    yield Piece(WorkflowKey(event.workflow_id), event.repository_id)


def schedule_with_new_legs(event: events.LegsChanged) -> SchedulePieces:
    return _pieces_for(Schedule.objects.filter(pk=event.workflow_id))


def schedule_that_started_run(event: events.RunStored) -> SchedulePieces:
    run = event.run
    if run.event == "schedule":
        yield Piece(WorkflowKey(run.workflow_id), run.repository_id)


def file_of_new_night(event: events.RunStored) -> Iterator[Piece[QuestionKey]]:
    """Judging would ask for it anyway, and then have to be done again."""
    run = event.run
    if run.event == "schedule" and run.repository.is_fresh(run.created_at):
        if question := crons.open_question_of(run):
            yield Piece(question, run.repository_id)


def schedule_of_run(event: RunEvent | events.LooseFileRead) -> SchedulePieces:
    run = event.run
    if run and run.event == "schedule":
        yield Piece(WorkflowKey(run.workflow_id), run.repository_id)
    elif run and run.event == "workflow_dispatch":  # it may show a fix
        yield from _pieces_for(Schedule.objects.filter(pk=run.workflow_id))


def nightlies_that_broke_nearby(event: events.JobRead) -> SchedulePieces:
    """A failure on the default branch may be the sibling of a nightly that was judged before it."""
    job = event.job
    if not (event.has_cause and event.run.on_default):
        return
    around = (job.created_at - streaks.TOGETHER, job.created_at + streaks.TOGETHER)
    nearby = Run.objects.filter(repository_id=job.repository_id, event="schedule", created_at__range=around)
    for workflow_id in set(nearby.filter(conclusion__in=RED).values_list("workflow_id", flat=True)):
        yield Piece(WorkflowKey(workflow_id), job.repository_id)


def schedule_that_asked(event: events.QuestionAnswered) -> SchedulePieces:
    if event.asker.workflow_id:
        yield Piece(WorkflowKey(event.asker.workflow_id), event.repository_id)


def schedules_that_may_be_waiting(event: WorkSetAside) -> SchedulePieces:
    """A night is not reported while its jobs, logs or files are on their way."""
    if event.repository_id and event.kind.stage in (Stage.FETCH, Stage.READ):
        yield from _pieces_for(Schedule.objects.filter(repository_id=event.repository_id))


def schedules_in_new_time_zone(event: events.SettingsChanged) -> SchedulePieces:
    """Findings spell out their days."""
    if TIME_ZONE.name in event.sections:
        yield from _pieces_for(Schedule.objects.all())

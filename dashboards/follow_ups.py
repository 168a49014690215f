"""Which pieces of work an event calls for. dashboards/pipeline.py ties each of these to its event and its kind."""

from collections.abc import Iterator

from django.db.models import QuerySet
from django.utils import timezone

from dashboards.config import BENCHMARKS, NODES, POOLS, QUARANTINE, TIME_ZONE
from dashboards.events import (
    AlertsAdded,
    Announced,
    DigestWritten,
    FindingsChanged,
    IntentionsChanged,
    QuarantineChanged,
    RolesChanged,
    TestsJudged,
    TrainingJudged,
)
from dashboards.findings.models import Problem
from dashboards.flaky.quarantine import keeper
from dashboards.kinds import DELIVER, SEND_LETTER, ChannelKey, FindingKey, LetterKey, VariantChange, WeekKey
from dashboards.nightly import crons, streaks
from dashboards.nightly.models import Schedule
from dashboards.notify import digest, write_back
from dashboards.notify.config import CHANNELS, WRITE_BACK, channels
from dashboards.notify.models import Alert
from dashboards.triage import all_red, pushes
from dashboards.triage import findings as outbreaks
from dashboards.triage.changes import pull_request_of
from ingest import events
from ingest.models import RED, Repository, Run, Session, Work, Workflow
from ingest.work.events import WorkSetAside
from ingest.work.keys import Everything, PullRequestKey, QuestionKey, RepositoryKey, WorkflowKey
from ingest.work.types import Piece, Priority, Stage

RunEvent = events.JobsStored | events.RunFinished | events.JobRead
RepositoryPieces = Iterator[Piece[RepositoryKey]]
SchedulePieces = Iterator[Piece[WorkflowKey]]


def everything(_event: object) -> Iterator[Piece[Everything]]:
    yield Piece(Everything())


# Repositories, and their days


def every_repository(_event: object) -> RepositoryPieces:
    for repository_id in Repository.objects.values_list("id", flat=True):
        yield Piece(RepositoryKey(repository_id), repository_id)


def polled_repository(event: events.Polled) -> RepositoryPieces:
    yield Piece(RepositoryKey(event.repository.pk), event.repository.pk)


def repository_of_event(event: events.HistoryChanged | FindingsChanged | RolesChanged) -> RepositoryPieces:
    yield Piece(RepositoryKey(event.repository_id), event.repository_id)


def repository_of_run(event: RunEvent) -> RepositoryPieces:
    yield Piece(RepositoryKey(event.run.repository_id), event.run.repository_id)


def days_of_jobs(event: events.JobsStored) -> RepositoryPieces:
    repository_id = event.run.repository_id
    yield Piece(RepositoryKey(repository_id), repository_id, parts=event.days)


def day_of_job(event: events.JobRead) -> RepositoryPieces:
    job = event.job
    yield Piece(RepositoryKey(job.repository_id), job.repository_id, parts=[job.created_on])


def days_of_moved_jobs(event: events.PoolsChanged | events.LegsChanged) -> RepositoryPieces:
    yield Piece(RepositoryKey(event.repository_id), event.repository_id, parts=event.days)


def repository_of_moved_jobs(event: events.PoolsChanged) -> RepositoryPieces:
    yield Piece(RepositoryKey(event.repository_id), event.repository_id)


def run_started_by_comment(event: RunEvent) -> RepositoryPieces:
    run = event.run
    if run.event == "issue_comment" and run.pull_request:
        yield Piece(RepositoryKey(run.repository_id), run.repository_id, parts=[run.pk])


def repository_with_outbreak(event: events.Polled) -> RepositoryPieces:
    if outbreaks.open_findings(event.repository.pk).exists():
        yield from polled_repository(event)


def job_that_may_show_outbreak(event: events.JobRead) -> RepositoryPieces:
    job = event.job
    if outbreaks.may_bear_on_findings(job, event.has_cause):
        yield Piece(RepositoryKey(job.repository_id), job.repository_id, parts=[job.pk])


# Roles


def workflow_of_finished_run(event: RunEvent | events.LooseFileRead) -> Iterator[Piece[WorkflowKey]]:
    if event.run and event.run.finished:
        yield Piece(WorkflowKey(event.run.workflow_id), event.run.repository_id)


def workflows_without_role(event: events.Polled) -> Iterator[Piece[WorkflowKey]]:
    """Those that an earlier release stored, and that have not run since."""
    return _pieces_for_workflows(Workflow.objects.filter(repository=event.repository, inferred_role=None))


def workflows_in_new_pools(event: events.SettingsChanged) -> Iterator[Piece[WorkflowKey]]:
    if POOLS.name in event.sections:
        yield from _pieces_for_workflows(Workflow.objects.all())


def _pieces_for_workflows(workflows: QuerySet[Workflow]) -> Iterator[Piece[WorkflowKey]]:
    for workflow_id, repository_id in workflows.values_list("id", "repository_id"):
        yield Piece(WorkflowKey(workflow_id), repository_id)


# Pull requests that are all red


def repository_of_pull_request_run(event: RunEvent) -> RepositoryPieces:
    if event.run.event in pushes.EVENTS and timezone.now() - event.run.created_at < pushes.WINDOW:
        yield from repository_of_run(event)


def repository_of_red_pull_request_job(event: events.JobRead) -> RepositoryPieces:
    if event.job.conclusion in RED and event.run.finished:
        yield from repository_of_pull_request_run(event)


def repository_if_all_red(event: FindingsChanged) -> RepositoryPieces:
    """Another finding may now explain it."""
    if all_red.open_findings(event.repository_id).exists():
        yield from repository_of_event(event)


def repository_long_all_red(event: events.Polled) -> RepositoryPieces:
    """Nobody has pushed for so long that the finding is withdrawn."""
    if all_red.open_findings(event.repository.pk).filter(evidence_at__lt=timezone.now() - all_red.QUIET_AFTER).exists():
        yield from polled_repository(event)


# Schedules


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


# Tests and benchmarks


def merged_tests(event: events.TestsMerged) -> RepositoryPieces:
    yield Piece(RepositoryKey(event.repository_id), event.repository_id, parts=event.test_ids)


def changed_variants(event: events.SessionsChanged) -> RepositoryPieces:
    if event.variant_ids:
        parts = [VariantChange.part(variant_id, event.since) for variant_id in event.variant_ids]
        yield Piece(RepositoryKey(event.repository_id), event.repository_id, parts=parts)


def variants_that_failed_before_rerun(event: events.RunStored) -> RepositoryPieces:
    """A flake is charged with the re-run, whichever jobs that repeats."""
    run = event.run
    if run.attempt > 1:
        for variant_id, at in Session.objects.filter(run=run, failed__gt=0).values_list("variant_id", "at"):
            yield from changed_variants(events.SessionsChanged(run.repository_id, {variant_id}, since=at))


def variant_that_asked(event: events.QuestionAnswered) -> RepositoryPieces:
    if event.asker.variant_id:
        part = VariantChange.part(event.asker.variant_id, since=timezone.now())  # no session has changed
        yield Piece(RepositoryKey(event.repository_id), event.repository_id, parts=[part])


def tests_under_new_settings(event: events.SettingsChanged) -> RepositoryPieces:
    """With no parts, no test is judged again, and only the findings are written anew."""
    if TIME_ZONE.name in event.sections or QUARANTINE.name in event.sections:
        yield from every_repository(event)


def repository_of_quarantine(event: QuarantineChanged) -> RepositoryPieces:
    """Findings are held or let go, and other parameter sets may need one of their own."""
    yield Piece(RepositoryKey(event.repository_id), event.repository_id)


def quarantine_with_duties(event: events.Polled | TestsJudged) -> RepositoryPieces:
    if keeper.has_duties(event.repository):
        yield Piece(RepositoryKey(event.repository.pk), event.repository.pk)


def changed_series(event: events.SeriesChanged) -> RepositoryPieces:
    if event.series_ids:
        yield Piece(RepositoryKey(event.repository_id), event.repository_id, parts=event.series_ids)


def repository_of_intentions(event: IntentionsChanged) -> RepositoryPieces:
    """With no parts, no series is judged again, and only the findings are written anew."""
    yield Piece(RepositoryKey(event.repository_id), event.repository_id)


def series_that_asked(event: events.QuestionAnswered) -> RepositoryPieces:
    if event.asker.series_id:
        yield Piece(RepositoryKey(event.repository_id), event.repository_id, parts=[event.asker.series_id])


def series_under_new_settings(event: events.SettingsChanged) -> RepositoryPieces:
    if {BENCHMARKS.name, TIME_ZONE.name, NODES.name}.isdisjoint(event.sections):
        return
    for repository in Repository.objects.all():
        series_ids = set(repository.series_set.values_list("id", flat=True))
        yield from changed_series(events.SeriesChanged(repository.pk, series_ids))


# Problems


def repository_of_findings(event: FindingsChanged) -> RepositoryPieces:
    yield Piece(RepositoryKey(event.repository_id), event.repository_id)


def repository_with_new_owners(event: events.CodeownersFetched) -> RepositoryPieces:
    yield Piece(RepositoryKey(event.repository_id), event.repository_id)


def repository_with_problems(event: events.Polled) -> RepositoryPieces:
    if Problem.objects.filter(repository=event.repository, is_open=True).exists():
        yield from polled_repository(event)


# Telling people


def week_without_digest(_event: events.Polled) -> Iterator[Piece[WeekKey]]:
    if week := digest.unwritten_week():
        yield Piece(WeekKey(week))


def letters(event: DigestWritten) -> Iterator[Piece[LetterKey]]:
    for letter_id in event.letter_ids:
        yield Piece(LetterKey(letter_id))


def channel_unless_backing_off(event: AlertsAdded) -> Iterator[Piece[ChannelKey]]:
    refused = Alert.objects.filter(channel=event.channel_id, sent_at=None).exclude(error="")
    if not refused.exists():
        yield Piece(ChannelKey(event.channel_id))


def channels_under_new_settings(event: events.SettingsChanged) -> Iterator[Piece[ChannelKey]]:
    """A channel may have been mended, or its quiet hours moved."""
    if CHANNELS.name in event.sections or TIME_ZONE.name in event.sections:
        yield from channels_with_waiting_alerts(event)


def everything_if_any_is_unsent(_event: object) -> Iterator[Piece[Everything]]:
    if Work.objects.filter(kind__in=(DELIVER.name, SEND_LETTER.name)).exists():
        yield Piece(Everything())


def channels_with_waiting_alerts(_event: object) -> Iterator[Piece[ChannelKey]]:
    for channel_id in channels():
        if Alert.objects.filter(channel=channel_id, sent_at=None).exists():
            yield Piece(ChannelKey(channel_id))


def outdated_issues(_event: Announced) -> Iterator[Piece[FindingKey]]:
    for issue in write_back.outdated_issues():
        yield Piece(FindingKey(issue.key), issue.schedule.repository_id)


def pull_request_of_run(event: RunEvent) -> Iterator[Piece[PullRequestKey]]:
    is_reread = isinstance(event, events.JobRead) and event.priority == Priority.REPARSE
    if not is_reread and WRITE_BACK.get():
        yield from _pull_request(event.run.repository_id, pull_request_of(event.run), event.run)


def comments_that_it_may_outdate(event: events.JobRead) -> Iterator[Piece[PullRequestKey]]:
    """The default branch may have been mended, or an error may prove to be widespread."""
    job = event.job
    if not (WRITE_BACK.get() and (event.run.on_default or event.has_cause)) or event.priority == Priority.REPARSE:
        return
    if job.repository.is_fresh(job.completed_at or job.created_at):
        for number in write_back.commented_and_red_in(event.run.workflow_id, job.repository_id):
            yield from _pull_request(job.repository_id, number, run=None)


def pull_request_of_file(event: events.LooseFileRead) -> Iterator[Piece[PullRequestKey]]:
    return _pull_request(event.repository_id, event.pull_request, event.run)


def pull_request_that_was_trained(event: TrainingJudged) -> Iterator[Piece[PullRequestKey]]:
    if WRITE_BACK.get() and write_back.has_training_to_tell(event.repository_id, event.number):
        yield from _pull_request(event.repository_id, event.number, run=None)


def _pull_request(repository_id: int, number: int | None, run: Run | None) -> Iterator[Piece[PullRequestKey]]:
    if not (number and WRITE_BACK.get()):
        return
    repository = Repository.objects.get(pk=repository_id)
    if write_back.writes_on_pull_requests(repository) and (run is None or repository.is_fresh(run.updated_at)):
        yield Piece(PullRequestKey(repository_id, number), repository_id)

"""Which pieces of work an event calls for. dashboards/pipeline.py ties each of these to its event and its kind."""

from collections.abc import Iterator

from django.db.models import QuerySet
from django.utils import timezone

from dashboards.config import BENCHMARKS, NODES, POOLS, QUARANTINE, TIME_ZONE
from dashboards.events import (
    FindingsChanged,
    IntentionsChanged,
    QuarantineChanged,
    RolesChanged,
    TestsJudged,
)
from dashboards.findings.models import Problem
from dashboards.flaky.quarantine import keeper
from dashboards.kinds import VariantChange
from dashboards.triage import all_red, pushes
from dashboards.triage import findings as outbreaks
from ingest import events
from ingest.models import RED, Repository, Session, Workflow
from ingest.work.keys import Everything, RepositoryKey, WorkflowKey
from ingest.work.types import Piece

RunEvent = events.JobsStored | events.RunFinished | events.JobRead
RepositoryPieces = Iterator[Piece[RepositoryKey]]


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

"""When re-runs are decided, followed and tried on the past. dashboards/pipeline.py ties each of these to its event."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from dashboards.config import POOLS, TIME_ZONE, WORKFLOWS
from dashboards.events import RolesChanged
from dashboards.notify.config import WRITE_BACK
from dashboards.reruns import policy
from dashboards.reruns.look_back import Fact, piece_with
from dashboards.reruns.models import Decision, Rerun, RerunBasis
from ingest import events
from ingest.models import RED, Repository
from ingest.work.keys import Everything, RepositoryKey, RunKey
from ingest.work.types import Piece

RunPieces = Iterator[Piece[RunKey]]
FactPieces = Iterator[Piece[RepositoryKey]]

_EVERYTHING = Fact(at_s=0)


def switches_under_new_settings(event: events.SettingsChanged) -> Iterator[Piece[Everything]]:
    if WRITE_BACK.name in event.sections:
        yield Piece(Everything())


def switch_that_is_behind(event: events.Polled) -> Iterator[Piece[Everything]]:
    """The repository is new, was renamed, or was restored."""
    is_on = RerunBasis.objects.filter(pk=event.repository.pk, on_since__isnull=False).exists()
    if is_on != policy.settings_for(event.repository).rerun:
        yield Piece(Everything())


def _of_runs(repository_id: int, run_ids: Iterable[int]) -> RunPieces:
    for run_id in run_ids:
        yield Piece(RunKey(run_id), repository_id)


def run_that_just_failed(event: events.RunFinished) -> RunPieces:
    run = event.run
    has_failed = run.conclusion in RED or run.attempt > 1
    if has_failed and run.repository.is_news(run.updated_at) and policy.settings_for(run.repository).rerun:
        yield from _of_runs(run.repository_id, [run.pk])


def run_that_waits_for_job(event: events.JobRead) -> RunPieces:
    run = event.run
    if event.job.conclusion in RED and policy.settings_for(run.repository).rerun:
        if Decision.objects.filter(run=run, is_open=True).exists():
            yield from _of_runs(run.repository_id, [run.pk])


def undecided_runs(event: events.Polled) -> RunPieces:
    undecided = Decision.objects.filter(repository=event.repository, is_open=True)
    return _of_runs(event.repository.pk, undecided.values_list("run_id", flat=True))


def run_that_was_asked_for(event: events.RunFinished) -> RunPieces:
    run = event.run
    if run.attempt > 1 and run.reruns.filter(is_followed=True).exists():
        yield from _of_runs(run.repository_id, [run.pk])


def unsettled_reruns(event: events.Polled) -> RunPieces:
    followed = Rerun.objects.filter(repository=event.repository, is_followed=True)
    return _of_runs(event.repository.pk, followed.values_list("run_id", flat=True))


def repository_not_looked_at(event: events.Polled) -> FactPieces:
    """It is new, or an earlier release stored its runs."""
    if not RerunBasis.objects.filter(pk=event.repository.pk, looked_from__isnull=False).exists():
        yield piece_with(event.repository.pk)


def _seconds(time: datetime) -> int:
    return int(time.timestamp())


def fact_of_new_run(event: events.RunStored) -> FactPieces:
    """It may supersede others, or be the re-run of one."""
    run = event.run
    if event.is_new_stage and run.attempt > 1:
        yield piece_with(run.repository_id, Fact(_seconds(run.updated_at), run_id=run.pk))
    if event.is_first_seen:
        yield piece_with(run.repository_id, Fact(_seconds(run.created_at)))


def fact_of_finished_run(event: events.RunFinished) -> FactPieces:
    run = event.run
    if run.conclusion in RED or run.attempt > 1:
        yield piece_with(run.repository_id, Fact(_seconds(run.updated_at), run_id=run.pk))


def fact_of_job(event: events.JobFinished | events.JobRead) -> FactPieces:
    """A pass on another branch bears only on its own workflow. Its log may come hours late."""
    job = event.job
    if job.conclusion != "skipped":
        workflow_id = 0 if job.conclusion in RED or job.run.on_default else job.run.workflow_id
        yield piece_with(job.repository_id, Fact(_seconds(job.completed_at or job.created_at), workflow_id))


def fact_of_file(event: events.LooseFileRead) -> FactPieces:
    if event.run:
        yield piece_with(event.repository_id, Fact(_seconds(event.run.created_at), event.run.workflow_id))


def all_under_new_settings(event: events.SettingsChanged) -> FactPieces:
    if {WRITE_BACK.name, POOLS.name, WORKFLOWS.name, TIME_ZONE.name} & set(event.sections):
        for repository_id in Repository.objects.values_list("id", flat=True):
            yield piece_with(repository_id, _EVERYTHING)


def all_under_new_roles(event: RolesChanged) -> FactPieces:
    yield piece_with(event.repository_id, _EVERYTHING)

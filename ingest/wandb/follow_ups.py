"""Which of W&B's work an event calls for. Without a [[wandb]] entry, none of these makes a query."""

from collections.abc import Iterator

from django.db.models import QuerySet
from django.utils import timezone

from ingest import events
from ingest.models import Repository, TrainingRun, WandbProject
from ingest.wandb.config import WANDB, allowed_for
from ingest.wandb.listing import COMMIT_PART, JOB_PART
from ingest.wandb.placing import SHORT_SHA
from ingest.wandb.projects import project_id
from ingest.work.keys import ProjectKey
from ingest.work.types import Piece

Pieces = Iterator[Piece[ProjectKey]]


def _piece(repository_id: int, path: str, *parts: str) -> Piece[ProjectKey]:
    return Piece(ProjectKey(repository_id, path), repository_id, parts=parts)


def _runs(repository: Repository, path: str) -> QuerySet[TrainingRun]:
    return TrainingRun.objects.filter(project_id=project_id(repository.pk, path))


def projects_due(event: events.Polled) -> Pieces:
    repository = event.repository
    for path in allowed_for(repository):
        resting = WandbProject.objects.filter(pk=project_id(repository.pk, path), next_listing_at__gt=timezone.now())
        if not resting.exists():
            yield _piece(repository.pk, path)


def projects_with_runs_due(event: events.Polled) -> Pieces:
    """While a project is in trouble, only its listing tries again."""
    for path in allowed_for(event.repository):
        if _runs(event.repository, path).filter(next_fetch_at__lte=timezone.now(), project__error="").exists():
            yield _piece(event.repository.pk, path)


def its_projects(event: events.ScanBegan) -> Pieces:
    for path in allowed_for(event.repository):
        yield _piece(event.repository.pk, path)


def projects_under_new_settings(event: events.SettingsChanged) -> Pieces:
    if WANDB.name in event.sections and WANDB.get():
        for repository in Repository.objects.all():
            yield from its_projects(events.ScanBegan(repository))


def project_with_new_places(event: events.TrainingWanted) -> Pieces:
    yield _piece(event.repository_id, event.path)


def runs_of_job(event: events.TrainingLaunched) -> Pieces:
    job = event.job
    for path in allowed_for(job.repository):
        yield _piece(job.repository_id, path, f"{JOB_PART}{job.pk}")


def runs_of_commit(event: events.RunStored | events.RunFinished) -> Pieces:
    """By its end, a fork's run has also been tied to its pull request."""
    run = event.run
    if not WANDB.get() or (isinstance(event, events.RunStored) and not event.is_first_seen):
        return
    short_sha = run.sha[:SHORT_SHA]
    for path in allowed_for(run.repository):
        if _runs(run.repository, path).filter(short_sha=short_sha).exists():
            yield _piece(run.repository_id, path, COMMIT_PART + short_sha)

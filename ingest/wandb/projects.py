"""What listing and fetching share: a project's row, its rate limit, its trouble, and how often to ask."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import NamedTuple

from django.utils import timezone

from ingest.errors import NotYet, UserError, in_words
from ingest.models import WandbProject
from ingest.models.base import content_id
from ingest.wandb.client import RateLimited
from ingest.wandb.config import Wandb, allowed_for
from ingest.work.keys import ProjectKey
from ingest.work.types import Task

SHORTEST_PAUSE = timedelta(minutes=2)
LONGEST_PAUSE = timedelta(minutes=30)
PAUSES_A_WAIT = 10  # so news comes at most a tenth later than it might
WORTH_WAITING = timedelta(seconds=20)  # `sync` sits out a rate limit that is this short,
MAX_WAITS = 5  # but not again and again


class Followed(NamedTuple):
    project: WandbProject
    settings: Wandb


def project_id(repository_id: int, path: str) -> int:
    return content_id("wandb", repository_id, path)


def followed(task: Task[ProjectKey]) -> Followed | None:
    """None once the settings no longer allow it."""
    repository = task.repository()
    settings = allowed_for(repository).get(task.key.path)
    if not settings:
        return None
    project, _ = WandbProject.objects.get_or_create(
        id=project_id(repository.pk, settings.path), repository=repository, path=settings.path
    )
    project.repository = repository
    return Followed(project, settings)


def pause_after(waited: timedelta) -> timedelta:
    return max(SHORTEST_PAUSE, min(waited / PAUSES_A_WAIT, LONGEST_PAUSE))


def update(project: WandbProject, **values: object) -> None:
    WandbProject.objects.filter(pk=project.pk).update(**values)
    for name, value in values.items():
        setattr(project, name, value)


@contextmanager
def asking(project: WandbProject, task: Task[ProjectKey]) -> Iterator[None]:
    """Keeps to the rate limit, and keeps what went wrong for the pages to show."""
    now = timezone.now()
    if project.blocked_until and project.blocked_until > now:
        raise _wait(project.blocked_until - now, task)

    try:
        yield
    except RateLimited as limit:
        update(project, blocked_until=timezone.now() + limit.pause)
        raise _wait(limit.pause, task) from None
    except UserError as error:
        update(project, error=in_words(error))
        raise
    if project.error:
        update(project, error="")


def _wait(pause: timedelta, task: Task[ProjectKey]) -> NotYet:
    return NotYet(pause, essential=pause <= WORTH_WAITING and task.waits < MAX_WAITS)

"""What listing and fetching share: a project's row, its rate limit, its trouble, and how often to ask."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from ingest.errors import NotYet, Unavailable, UserError, in_words
from ingest.events import TrainingChanged, TrainingWanted
from ingest.models import Launch, WandbProject
from ingest.models.base import content_id
from ingest.models.training import GOING
from ingest.wandb.client import RateLimited
from ingest.wandb.config import Wandb, allowed_for
from ingest.work.keys import ProjectKey
from ingest.work.types import Task
from ingest.work.wiring import emit

SHORTEST_PAUSE = timedelta(minutes=2)
LONGEST_PAUSE = timedelta(minutes=30)
PAUSES_A_WAIT = 10  # so news comes at most a tenth later than it might
WORTH_WAITING = timedelta(seconds=20)  # `sync` sits out a rate limit that is this short,
MAX_WAITS = 5  # but not again and again
ALL_WAITS = timedelta(seconds=40)
OUTAGE_TRIES = 5  # which take some seconds
SLOW_TRY = timedelta(seconds=5)  # is not repeated
OUTAGE_PAUSE = timedelta(minutes=5)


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
def asking(project: WandbProject, settings: Wandb, task: Task[ProjectKey]) -> Iterator[None]:
    """Keeps to the rate limit, and keeps what went wrong for the pages to show."""
    now = timezone.now()
    if project.blocked_until and project.blocked_until > now:
        raise _wait(project.blocked_until - now, task)

    try:
        yield
    except RateLimited as limit:
        update(project, blocked_until=timezone.now() + limit.pause)
        wait = _wait(limit.pause, task)
        if not wait.essential:
            _note_trouble(project, settings, in_words(limit))
        raise wait from None
    except UserError as error:
        _note_trouble(project, settings, in_words(error))
        if isinstance(error, Unavailable) and (task.tries + 1 >= OUTAGE_TRIES or timezone.now() - now > SLOW_TRY):
            update(project, next_listing_at=timezone.now() + OUTAGE_PAUSE)
            raise UserError(str(error)) from None  # so the queue sets it aside, and `sync` ends
        raise
    _note_trouble(project, settings, "")


def _note_trouble(project: WandbProject, settings: Wandb, error: str) -> None:
    """What is said of the runs that are awaited depends on whether there is any."""
    if error == project.error:
        return
    since = (project.listed_until or project.repository.since) - settings.wait
    launches = Launch.objects.filter(repository_id=project.repository_id, ended_at__gte=since)
    numbers = set(launches.values_list("job__run__pull_request", flat=True))
    going = project.runs.filter(next_fetch_at__isnull=False, state__in=GOING)
    numbers.update(going.values_list("pull_request", flat=True))

    with transaction.atomic():
        update(project, error=error)
        emit(TrainingChanged(project.repository_id, set(filter(None, numbers))))
        if not error:
            emit(TrainingWanted(project.repository_id, project.path))


def _wait(pause: timedelta, task: Task[ProjectKey]) -> NotYet:
    is_brief = pause <= WORTH_WAITING and pause * (task.waits + 1) <= ALL_WAITS
    return NotYet(pause, essential=is_brief and task.waits < MAX_WAITS)

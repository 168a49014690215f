"""Which repositories ciwatch follows."""

import time
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TypeVar

from django.db import transaction
from django.utils import timezone

from ingest.config import REPOSITORIES
from ingest.errors import Unavailable, UserError
from ingest.events import FilesListed, JobFinished
from ingest.github import client
from ingest.github.description import DESCRIPTION, describe
from ingest.github.listing import enqueue_poll, enqueue_scan
from ingest.github.owners import look_up
from ingest.github.quota import RateLimited
from ingest.github.wanted import wants_log
from ingest.models import FollowedName, Job, LogState, Quota, Repository, Watch
from ingest.work import kinds
from ingest.work.keys import NameKey
from ingest.work.queue import enqueue
from ingest.work.types import Piece, Task
from ingest.work.wiring import emit

LOOK_AGAIN = timedelta(hours=1)
DEFAULT_HISTORY = timedelta(days=30)
TRIES = 5
RETRY_PAUSE_S = 0.2  # longer by this much each time
NEW_TOKEN_PAUSE_S = 1.5  # GitHub may take some seconds to know the token that it has just given an App
T = TypeVar("T")


def check_readable(full_name: str) -> None:
    try:
        client.get(f"/repos/{full_name}/actions/runs", per_page=1)
    except client.Refused:
        raise UserError(
            f"The token may not read Actions in {full_name}; give it the Actions read permission."
        ) from None


def patiently(ask: Callable[[], T], notice: Callable[[str], None] | None = None) -> T:
    """For commands, which unlike workers may sleep. With `notice` to tell, a rate limit is waited out too."""
    failures = 0
    while True:
        if notice:
            _wait_for_quota(notice)
        try:
            return ask()
        except RateLimited:
            if not notice:
                raise UserError("The token's rate limit is used up; try again when it has reset.") from None
        except Unavailable as error:
            failures += 1
            if failures == TRIES:
                raise
            is_token_new = isinstance(error, client.Rejected) and client.is_app()
            time.sleep((NEW_TOKEN_PAUSE_S if is_token_new else RETRY_PAUSE_S) * failures)


def _wait_for_quota(notice: Callable[[str], None]) -> None:
    now = timezone.now()
    blocked_until = Quota.current().blocked_until
    if blocked_until and blocked_until > now:
        seconds = (blocked_until - now).total_seconds()
        notice(f"Waiting {seconds:.0f} s for GitHub's rate limit.")
        time.sleep(seconds)


def follow_name(name: str, since: datetime, logs: str | None = None, extend: bool = False) -> str:
    """Returns why some of an owner's repositories could not be seen, if that is so."""
    is_owner = name.endswith("/*")
    found = look_up(name)
    for payload in found.repositories:
        repository = Repository.objects.filter(pk=payload.id).first()
        if not repository:
            if not is_owner:
                check_readable(payload.full_name)
            repository = Repository(id=payload.id, since=since, added_at=timezone.now())
        describe(repository, payload)
        follow(repository, since, logs, extend)

    if is_owner:
        values: dict[str, object] = {"checked_at": timezone.now(), "problem": found.problem}
        if logs:
            values["logs"] = logs
        FollowedName.objects.update_or_create(name=name.lower(), defaults=values)
    return found.problem


@transaction.atomic
def follow(repository: Repository, since: datetime, logs: str | None = None, extend: bool = False) -> None:
    """Start following a repository or, if `extend`, widen the history that is pulled for it."""
    wants_other_logs = logs is not None and logs != repository.logs
    repository.logs = logs or repository.logs
    if extend:
        repository.since = min(repository.since, since)

    if repository._state.adding:
        repository.save()
    else:
        repository.save(update_fields=[*DESCRIPTION, "since", "logs"])
        if wants_other_logs:
            _pull_what_was_unwanted(repository)
    Watch.objects.filter(run__repository=repository).update(next_look_at=None)  # someone is asking now
    enqueue_poll(repository.pk)
    enqueue_scan(repository.pk)


def _pull_what_was_unwanted(repository: Repository) -> None:
    unpulled = repository.job_set.filter(log_state=LogState.UNWANTED, is_copy=False)
    for job in unpulled.select_related("run__repository").iterator():
        if wants_log(job):
            Job.objects.filter(pk=job.pk).update(log_state=LogState.OWED)
            emit(JobFinished(job))
    for run in repository.run_set.filter(has_jobs=True).select_related("workflow").iterator():
        emit(FilesListed(run))


def follow_newcomers(task: Task[NameKey]) -> None:
    name = task.key.name
    followed = FollowedName.objects.filter(name=name).first()
    if not followed or not (name.endswith("/*") or name in _configured_names()):
        return

    found = look_up(name)
    FollowedName.objects.filter(name=name).update(problem=found.problem)
    for payload in found.repositories:
        if not Repository.objects.filter(pk=payload.id).exists():
            now = timezone.now()
            repository = Repository(id=payload.id, since=now - DEFAULT_HISTORY, added_at=now)
            describe(repository, payload)
            follow(repository, repository.since, followed.logs)


def _configured_names() -> set[str]:
    return {name.lower() for name in REPOSITORIES.get()}


def enqueue_names(checked_before: datetime | None = None) -> None:
    """An organisation gains repositories, and ciwatch.toml gains names, while ciwatch runs."""
    now = timezone.now()
    checked_before = checked_before or now - LOOK_AGAIN
    checked_at = dict(FollowedName.objects.values_list("name", "checked_at"))
    owners = {name for name in checked_at if name.endswith("/*")}
    stored = {name.lower() for name in Repository.objects.values_list("full_name", flat=True)}
    for name in (owners | _configured_names()) - stored:
        if name not in checked_at or checked_at[name] < checked_before:
            with transaction.atomic():
                FollowedName.objects.update_or_create(name=name, defaults={"checked_at": now})
                enqueue(kinds.FOLLOW, Piece(NameKey(name)))

"""Which repositories ciwatch follows."""

import time
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TypeVar

from django.db import transaction
from django.utils import timezone

from ingest.config import REPOSITORIES
from ingest.errors import Unavailable, UserError
from ingest.github import client
from ingest.github.listing import describe, owe_listings
from ingest.github.payloads import RepositoryPayload, parsed
from ingest.github.runs import owe_files
from ingest.github.store import log_work
from ingest.models import FollowedName, Job, LogState, Quota, Repository
from ingest.work import Priority, Task, kind, owe, periodic

LOOK_AGAIN, DEFAULT_HISTORY = timedelta(hours=1), timedelta(days=30)
TRIES = 5
T = TypeVar("T")


def look_up(name: str) -> list[RepositoryPayload]:
    """`OWNER/REPO`, or every live repository of `OWNER/*`."""
    owner, _, rest = name.partition("/")
    try:
        if rest != "*":
            return parsed([client.get(f"/repos/{name}").data], RepositoryPayload)
        try:
            rows = list(client.every(f"/orgs/{owner}/repos"))
        except client.Refused:
            rows = list(client.every(f"/users/{owner}/repos"))
        return [payload for payload in parsed(rows, RepositoryPayload) if not payload.archived]
    except client.Refused as refusal:
        if refusal.status != 404:
            raise
        raise UserError(
            f"GitHub shows this token no {name}; check the spelling, and that the token can see it."
        ) from None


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
        now = timezone.now()
        if notice and (wait := ((Quota.current().blocked_until or now) - now).total_seconds()) > 0:
            notice(f"Waiting {wait:.0f} s for GitHub's rate limit.")
            time.sleep(wait)
        try:
            return ask()
        except client.RateLimited:
            if not notice:
                raise UserError("The token's rate limit is used up; try again when it has reset.") from None
        except Unavailable:
            if (failures := failures + 1) == TRIES:
                raise
            time.sleep(0.2 * failures)


def follow_name(name: str, since: datetime, logs: str | None = None, extend: bool = False) -> None:
    for payload in look_up(name):
        repository = Repository.objects.filter(pk=payload.id).first()
        if not repository and not name.endswith("*"):
            check_readable(payload.full_name)
        repository = repository or Repository(id=payload.id, since=since, added_at=timezone.now())
        describe(repository, payload)
        follow(repository, since, logs, extend)
    if name.endswith("*"):
        values = {"checked_at": timezone.now()} | ({"logs": logs} if logs else {})
        FollowedName.objects.update_or_create(name=name.lower(), defaults=values)


@transaction.atomic
def follow(repository: Repository, since: datetime, logs: str | None = None, extend: bool = False) -> None:
    """Start following a repository or, if `extend`, widen the history that is pulled for it."""
    new, widened = repository._state.adding, logs not in (None, repository.logs)
    repository.since, repository.logs = (
        min(repository.since, since) if extend else repository.since,
        logs or repository.logs,
    )
    repository.save(
        update_fields=None if new else ["full_name", "html_url", "default_branch", "private", "since", "logs"]
    )
    if widened and not new:
        _owe_unpulled_files(repository)
    owe_listings(repository)


def _owe_unpulled_files(repository: Repository) -> None:
    for job in repository.job_set.filter(log_state=LogState.UNWANTED).select_related("run__repository").iterator():
        owed = log_work(job.run, job)
        if job.log_state == LogState.OWED:
            Job.objects.filter(pk=job.pk).update(log_state=LogState.OWED)
            owe(*owed)
    for run in repository.run_set.filter(has_jobs=True).select_related("workflow").iterator():
        owe_files(run)


@kind("follow", needs_github=True)
def follow_newcomers(task: Task) -> None:
    followed = FollowedName.objects.filter(name=task.key).first()
    if not followed or not (task.key.endswith("*") or task.key in map(str.lower, REPOSITORIES.get())):
        return
    for payload in look_up(task.key):
        if not Repository.objects.filter(pk=payload.id).exists():
            repository = Repository(id=payload.id, since=timezone.now() - DEFAULT_HISTORY, added_at=timezone.now())
            describe(repository, payload)
            follow(repository, repository.since, followed.logs)


@periodic
def owe_names() -> None:
    """An organisation gains repositories, and ciwatch.toml gains names, while ciwatch runs."""
    now, checked = timezone.now(), dict(FollowedName.objects.values_list("name", "checked_at"))
    names = {name for name in checked if name.endswith("*")} | {name.lower() for name in REPOSITORIES.get()}
    for name in names - {name.lower() for name in Repository.objects.values_list("full_name", flat=True)}:
        if name not in checked or checked[name] <= now - LOOK_AGAIN:
            with transaction.atomic():
                FollowedName.objects.update_or_create(name=name, defaults={"checked_at": now})
                owe(follow_newcomers.owed(name, None, Priority.NEW_RUN))

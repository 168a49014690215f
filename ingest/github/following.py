"""Which repositories ciwatch follows."""

import time
from collections.abc import Callable
from datetime import datetime
from typing import TypeVar

from django.db import transaction
from django.utils import timezone

from ingest.errors import Unavailable, UserError
from ingest.github import client
from ingest.github.listing import describe, owe_listings
from ingest.github.payloads import RepositoryPayload, parsed
from ingest.github.runs import owe_files
from ingest.github.store import log_work
from ingest.models import Job, LogState, Repository
from ingest.work import owe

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
        raise UserError(f"GitHub shows this token no {name}; check the spelling, and that the token can see it.") from None


def check_readable(full_name: str) -> None:
    try:
        client.get(f"/repos/{full_name}/actions/runs", per_page=1)
    except client.Refused:
        raise UserError(f"The token may not read Actions in {full_name}; give it the Actions read permission.") from None


def patiently(ask: Callable[[], T], tries: int = 4) -> T:
    """For commands, which unlike workers may sleep."""
    for tried in range(1, tries):
        try:
            return ask()
        except Unavailable:
            time.sleep(0.2 * tried)
    return ask()


@transaction.atomic
def follow(payload: RepositoryPayload, since: datetime, logs: str | None = None, extend: bool = True) -> Repository:
    """Start following a repository or, if `extend`, widen the history that is pulled for it."""
    repository = Repository.objects.filter(pk=payload.id).first()
    repository = repository or Repository(id=payload.id, since=since, added_at=timezone.now())
    describe(repository, payload)
    if extend:
        repository.since = min(repository.since, since)
    widened = logs is not None and logs != repository.logs and not repository._state.adding
    repository.logs = logs or repository.logs
    repository.save()
    if widened:
        _owe_unpulled_files(repository)
    owe_listings(repository)
    return repository


def _owe_unpulled_files(repository: Repository) -> None:
    for job in repository.job_set.filter(log_state=LogState.UNWANTED).select_related("run__repository").iterator():
        owed = log_work(job.run, job)
        if job.log_state == LogState.OWED:
            Job.objects.filter(pk=job.pk).update(log_state=LogState.OWED)
            owe(*owed)
    for run in repository.run_set.filter(has_jobs=True).select_related("workflow").iterator():
        owe_files(run)

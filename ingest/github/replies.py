"""Remembering GitHub's answers. With its ETag, asking again for an answer that has not changed costs no quota."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import msgspec
from django.db import transaction
from django.utils import timezone

from ingest.github import client
from ingest.models import CachedReply, Repository
from ingest.models.base import content_id

MAX_PAGES = 1000
ETAGS_KEPT = timedelta(days=45)  # longer than a run can be re-run, and so than its page is asked for

# Stores the rows in a page's JSON, and returns their times.
StorePage = Callable[[Repository, Any], Sequence[datetime]]


class ListedPage(NamedTuple):
    """What is needed of a page once its rows are stored."""

    oldest: datetime | None = None
    has_next: bool = False
    total: int = 0  # rows in the whole listing

    def reaches(self, horizon: datetime) -> bool:
        """Whether no later page can hold a row as new as that."""
        return not self.has_next or (self.oldest is not None and self.oldest < horizon)


class Remembered(NamedTuple):
    page: ListedPage
    etag: str
    changed_at: datetime  # when GitHub last sent it whole


@dataclass(frozen=True)
class Page:
    """One page of a listing under a repository."""

    repository: Repository
    path: str
    query: dict[str, object]
    name: str = ""  # to remember it by, if its query changes while its rows stay

    @property
    def _reply_id(self) -> int:
        # With a longer history, rows that were passed over are wanted.
        since = self.repository.since.timestamp()
        return content_id(self.repository.pk, since, self.path, self.name or sorted(self.query.items()))

    def remembered(self) -> Remembered | None:
        cached = CachedReply.objects.filter(pk=self._reply_id).first()
        if not cached:
            return None
        return Remembered(msgspec.convert(cached.content or [], ListedPage), cached.etag, cached.fetched_at)

    def store(self, store: StorePage) -> ListedPage:
        before = self.remembered()
        path = f"{self.repository.api_path}/{self.path}"
        reply = client.request("GET", path, {"per_page": client.PAGE_SIZE, **self.query}, before.etag if before else "")
        if before and reply.unchanged:
            return before.page

        with transaction.atomic():
            times = store(self.repository, reply.data)
            total = reply.data.get("total_count", 0) if isinstance(reply.data, dict) else 0
            page = ListedPage(oldest=min(times, default=None), has_next=reply.has_next, total=total)
            remember(self._reply_id, self.repository.pk, reply.etag, page)
        return page


def stamp(time: datetime) -> str:
    """As a query takes it."""
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def remember(reply_id: int, repository_id: int, etag: str = "", content: object = None) -> None:
    reply = CachedReply(
        id=reply_id,
        repository_id=repository_id,
        etag=etag,
        content=msgspec.to_builtins(content),
        fetched_at=timezone.now(),
    )
    CachedReply.objects.bulk_create(
        [reply], update_conflicts=True, unique_fields=["id"], update_fields=["etag", "content", "fetched_at"]
    )


def forget_old_etags(repository: Repository) -> None:
    old = CachedReply.objects.filter(repository=repository, fetched_at__lt=timezone.now() - ETAGS_KEPT)
    old.exclude(etag="").delete()

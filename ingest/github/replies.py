"""Remembering GitHub's answers. With its ETag, asking again for an answer that has not changed costs no quota."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from django.db import transaction
from django.utils import timezone

from ingest.github import client
from ingest.models import CachedReply, Repository
from ingest.models.base import content_id

MAX_PAGES = 1000

# Stores the rows in a page's JSON, and returns their times.
StorePage = Callable[[Repository, Any], Sequence[datetime]]


class ListedPage(NamedTuple):
    """What is needed of a page once its rows are stored."""

    oldest: datetime | None = None
    has_next: bool = False
    total: int = 0  # rows in the whole listing


def remember(reply_id: int, repository_id: int, etag: str = "", content: object = None) -> None:
    CachedReply(
        id=reply_id,
        repository_id=repository_id,
        etag=etag,
        content=msgspec.to_builtins(content),
        fetched_at=timezone.now(),
    ).save()


def etag_of(reply_id: int) -> str:
    return CachedReply.objects.filter(pk=reply_id).values_list("etag", flat=True).first() or ""


def store_page(repository: Repository, path: str, store: StorePage, **query: object) -> ListedPage:
    reply_id = content_id(repository.pk, repository.since.timestamp(), path, sorted(query.items()))
    cached = CachedReply.objects.filter(pk=reply_id).first()
    etag = cached.etag if cached else ""
    reply = client.request("GET", f"{repository.api_path}/{path}", {"per_page": client.PAGE_SIZE, **query}, etag)
    if cached and reply.unchanged:
        return msgspec.convert(cached.content or [], ListedPage)

    with transaction.atomic():
        times = store(repository, reply.data)
        total = reply.data.get("total_count", 0) if isinstance(reply.data, dict) else 0
        page = ListedPage(oldest=min(times, default=None), has_next=reply.has_next, total=total)
        remember(reply_id, repository.pk, reply.etag, page)
    return page


def store_pages_back_to(
    horizon: datetime, repository: Repository, path: str, store: StorePage, **query: object
) -> None:
    for number in range(1, MAX_PAGES):
        page = store_page(repository, path, store, page=number, **query)
        if not page.has_next or (page.oldest and page.oldest < horizon):
            return

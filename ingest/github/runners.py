"""The runners that could take a repository's jobs: its own, and its organisation's."""

from datetime import timedelta
from functools import partial
from itertools import count

import msgspec
from django.utils import timezone
from msgspec import Struct

from ingest.github import client
from ingest.github.payloads import RunnerPayload
from ingest.github.permissions import Feature, if_permitted, path_needing
from ingest.github.replies import remember
from ingest.models import CachedReply, Repository
from ingest.models.base import content_id
from ingest.work.keys import RepositoryKey
from ingest.work.types import Task

MAX_PAGES = 100
KEPT_FOR_EACH_FURTHER_PAGE = timedelta(minutes=4)  # every page changes all the time, as runners take jobs


class _Runner(Struct):
    """One of Repository.runners."""

    name: str
    status: str
    busy: bool
    labels: list[str]


class _Page(Struct):
    etag: str
    has_next: bool
    runners: list[_Runner]


def list_runners(task: Task[RepositoryKey]) -> None:
    repository = task.repository()
    listings = []
    for feature in (Feature.RUNNERS, Feature.ORGANISATION_RUNNERS):
        if path := path_needing(repository, feature):
            listings.append(if_permitted(repository, feature, partial(_listed, repository, path), always_exists=True))

    seen = [listing for listing in listings if listing is not None]
    by_name = {runner.name: runner for listing in seen for runner in listing}
    runners = msgspec.to_builtins(list(by_name.values())) if seen else None
    if runners != repository.runners:
        Repository.objects.filter(pk=repository.pk).update(runners=runners)


def _listed(repository: Repository, path: str) -> list[_Runner]:
    """An organisation's listing is remembered once, for all its repositories."""
    reply_id = content_id("runners", path.lower())
    cached = CachedReply.objects.filter(pk=reply_id).first()
    pages = msgspec.convert(cached.content, list[_Page]) if cached else []

    kept_for = KEPT_FOR_EACH_FURTHER_PAGE * (len(pages) - 1)
    if not cached or not kept_for or cached.fetched_at + kept_for <= timezone.now():
        pages = _read_pages(path, pages)
        remember(reply_id, repository.pk, content=pages)
    return [runner for page in pages for runner in page.runners]


def _read_pages(path: str, before: list[_Page]) -> list[_Page]:
    pages: list[_Page] = []
    for index in count():
        known = before[index] if index < len(before) else None
        reply = client.get(path, known.etag if known else "", per_page=client.PAGE_SIZE, page=index + 1)
        pages.append(known if known and reply.unchanged else _page(reply))
        if not pages[-1].has_next or len(pages) == MAX_PAGES:
            break
    return pages


def _page(reply: client.Reply) -> _Page:
    runners = []
    for payload in client.rows_of(reply.data, RunnerPayload, "runners"):
        labels = sorted({label.name.lower() for label in payload.labels})
        runners.append(_Runner(payload.name, payload.status, payload.busy, labels))
    return _Page(reply.etag, reply.has_next, runners)

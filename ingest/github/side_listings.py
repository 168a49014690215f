"""The listings beside that of the runs. Each is work of its own, so one that fails holds up nothing else.

Artifacts and pull requests are listed back to where the last listing began, so the cost follows what is new. Each
page is a piece that enqueues the next, so a failure loses no ground.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from ingest.github import client, listed_rows
from ingest.github.permissions import Feature, if_permitted
from ingest.github.replies import MAX_PAGES, ListedPage, Page, StorePage
from ingest.models import Listing, Repository
from ingest.work import kinds
from ingest.work.keys import PageKey, RepositoryKey
from ingest.work.queue import enqueue
from ingest.work.types import Piece, Priority, Task, WorkKind

OVERLAP = timedelta(minutes=15)  # a row can appear in a listing some time after it was created


@dataclass(frozen=True)
class _NewestFirst:
    kind: WorkKind[PageKey]
    path: str
    store: StorePage
    query: dict[str, object] = field(default_factory=dict)
    needs: Feature | None = None


_ARTIFACTS = _NewestFirst(kinds.LIST_ARTIFACTS, "actions/artifacts", listed_rows.artifacts)
_PULLS = _NewestFirst(
    kinds.LIST_PULLS,
    "pulls",
    listed_rows.pull_requests,
    query={"state": "all", "sort": "updated", "direction": "desc"},
    needs=Feature.PULLS,
)


def list_artifacts(task: Task[PageKey]) -> None:
    _list_page(_ARTIFACTS, task)


def list_pulls(task: Task[PageKey]) -> None:
    _list_page(_PULLS, task)


def list_workflows(task: Task[RepositoryKey]) -> None:
    repository = task.repository()
    for number in range(1, MAX_PAGES):
        if not Page(repository, "actions/workflows", {"page": number}).store(listed_rows.workflows).has_next:
            return


def _list_page(listing: _NewestFirst, task: Task[PageKey]) -> None:
    repository = task.repository()
    started = timezone.now()
    progress = Listing.objects.filter(repository=repository, name=listing.path)
    back_to = task.key.back_to or _horizon(repository, progress.first())

    page = _store(listing, repository, task.key.page)
    if page is None:
        progress.delete()  # so that all of it is listed, if the permission is granted
        return

    with transaction.atomic():
        if not task.key.back_to:
            times = {"listed_from": repository.since, "listed_until": started}
            Listing.objects.update_or_create(repository=repository, name=listing.path, defaults=times)
        if not page.reaches(back_to) and task.key.page < MAX_PAGES:
            is_history = not repository.is_news(page.oldest) or back_to <= repository.since
            priority = Priority.LISTING if is_history else task.priority
            enqueue(listing.kind, Piece(PageKey(repository.pk, task.key.page + 1, back_to), repository.pk, priority))


def _horizon(repository: Repository, progress: Listing | None) -> datetime:
    if not progress or progress.listed_from > repository.since:
        return repository.since
    return progress.listed_until - OVERLAP


def _store(listing: _NewestFirst, repository: Repository, number: int) -> ListedPage | None:
    """None if the token may not see it."""

    def store() -> ListedPage:
        try:
            return Page(repository, listing.path, {"page": number, **listing.query}).store(listing.store)
        except client.Refused as refusal:
            if refusal.is_past_the_last_page and number > 1:
                return ListedPage()
            raise

    if listing.needs:
        return if_permitted(repository, listing.needs, store, always_exists=True)
    return store()

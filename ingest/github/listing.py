"""Finding out what is new: a poll each minute, and an hourly scan for re-runs of older runs.

Listings are read unfiltered, because filtered ones come from a search index that lags and stops at 1,000 results.
"""

from datetime import UTC, datetime, timedelta
from functools import partial

from django.db import transaction
from django.db.models import Q, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from ingest.errors import NotYet, in_words
from ingest.events import HistoryChanged, Polled
from ingest.github import client, listed_rows
from ingest.github.payloads import RepositoryPayload, parsed
from ingest.github.permissions import Feature, if_permitted
from ingest.github.replies import ListedPage, store_page, store_pages_back_to
from ingest.models import LogMode, Repository, Work
from ingest.work import kinds
from ingest.work.keys import RepositoryKey, ScanKey
from ingest.work.queue import enqueue, try_again_now
from ingest.work.types import Piece, Task
from ingest.work.wiring import emit

POLL_EVERY = timedelta(minutes=1)
SCAN_EVERY = timedelta(hours=1)
RERUN_WINDOW = timedelta(days=31)  # GitHub allows a re-run for 30 days
OVERLAP = timedelta(minutes=30)  # a run can appear in the listing some time after it was created
DESCRIPTION = ["full_name", "html_url", "default_branch", "private"]


def poll(task: Task[RepositoryKey]) -> None:
    repository = task.repository()
    try:
        _poll(repository)
    except NotYet:
        raise
    except Exception as error:
        _note_trouble(repository.pk, in_words(error))
        raise


def _poll(repository: Repository) -> None:
    started = timezone.now()
    horizon = (repository.listed_until or started) - OVERLAP
    store_pages_back_to(horizon, repository, "actions/runs", listed_rows.runs)
    if repository.listed_until:  # until then, the first scan lists them
        _list_pulls_and_artifacts(repository, horizon)

    list_runners = partial(store_page, repository, "actions/runners", listed_rows.runners)
    may_list_runners = if_permitted(repository, Feature.RUNNERS, list_runners) is not None
    runners = (repository.runners or []) if may_list_runners else None

    with transaction.atomic():
        row = Repository.objects.filter(pk=repository.pk)
        row.update(listed_until=started, runners=runners, error="", failing_since=None)
        if repository.error:
            # GitHub is back, so what failed meanwhile is worth waiting for again.
            try_again_now(Work.objects.filter(repository_id=repository.pk, lapses=0).exclude(error=""))
        emit(Polled(repository))


def _note_trouble(repository_id: int, message: str) -> None:
    """For the pages, and for the alert that ciwatch cannot sync."""
    since = Coalesce("failing_since", Value(timezone.now()))
    Repository.objects.filter(pk=repository_id).exclude(error=message).update(error=message, failing_since=since)


def note_polls_set_aside() -> None:
    """A poll that overruns, or kills its worker, cannot note that itself."""
    for repository_id in Repository.objects.filter(paused=False, error="").values_list("id", flat=True):
        key = str(RepositoryKey(repository_id))
        if stopped := Work.objects.filter(kind=kinds.POLL.name, key=key, set_aside=True, claimed=False).first():
            _note_trouble(repository_id, stopped.error)


def _list_pulls_and_artifacts(repository: Repository, horizon: datetime) -> None:
    if repository.logs == LogMode.NONE:
        return
    newest_first = {"state": "all", "sort": "updated", "direction": "desc"}
    list_pulls = partial(store_pages_back_to, horizon, repository, "pulls", listed_rows.pull_requests, **newest_first)
    if_permitted(repository, Feature.PULLS, list_pulls)
    store_pages_back_to(horizon, repository, "actions/artifacts", listed_rows.artifacts)


def scan(task: Task[ScanKey]) -> None:
    """One page, which enqueues the next."""
    repository = task.repository()
    key = task.key
    has_history = repository.listed_from is not None and repository.listed_from <= repository.since
    horizon = repository.since
    if has_history:
        horizon = max(horizon, timezone.now() - RERUN_WINDOW)

    if key == ScanKey(repository.pk):
        refresh_repository(repository)
        store_pages_back_to(horizon, repository, "actions/workflows", listed_rows.workflows)

    query = {"created": f"<={key.created_before}"} if key.created_before else {}
    page = store_page(repository, "actions/runs", listed_rows.runs, page=key.page, **query)
    following = _following(key, page, horizon)
    if not following:
        _list_pulls_and_artifacts(repository, horizon)

    reached = page.oldest if following and page.oldest else horizon
    with transaction.atomic():
        if not repository.listed_from or reached < repository.listed_from:
            Repository.objects.filter(pk=repository.pk).update(listed_from=reached)
        if following:
            enqueue(kinds.SCAN, Piece(following, repository.pk))
        elif not has_history:
            emit(HistoryChanged(repository.pk))


def _following(key: ScanKey, page: ListedPage, horizon: datetime) -> ScanKey | None:
    if not page.oldest or page.oldest < horizon:
        return None
    if page.has_next:
        return ScanKey(key.repository_id, key.page + 1, key.created_before)

    # Where GitHub will page no further, the listing starts again from the oldest run so far.
    is_cut_short = page.total > key.page * client.PAGE_SIZE
    edge = f"{page.oldest.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    if is_cut_short and edge != key.created_before:
        return ScanKey(key.repository_id, created_before=edge)
    return None


def refresh_repository(repository: Repository) -> None:
    """By id, so that a rename is followed even if another repository has taken the old name."""
    reply = client.get(f"/repositories/{repository.pk}")
    for payload in parsed([reply.data], RepositoryPayload):
        describe(repository, payload)
        repository.save(update_fields=DESCRIPTION)


def describe(repository: Repository, payload: RepositoryPayload) -> None:
    repository.full_name = payload.full_name
    repository.html_url = payload.html_url if payload.html_url.startswith(("https://", "http://")) else ""
    repository.default_branch = payload.default_branch
    repository.private = payload.private


@transaction.atomic
def enqueue_poll(repository_id: int) -> None:
    Repository.objects.filter(pk=repository_id).update(poll_owed_at=timezone.now())
    enqueue(kinds.POLL, Piece(RepositoryKey(repository_id), repository_id))


@transaction.atomic
def enqueue_scan(repository_id: int) -> None:
    Repository.objects.filter(pk=repository_id).update(scan_owed_at=timezone.now())
    enqueue(kinds.SCAN, Piece(ScanKey(repository_id), repository_id))


def enqueue_due_listings() -> None:
    now = timezone.now()
    due = Q(poll_owed_at=None) | Q(poll_owed_at__lte=now - POLL_EVERY)
    for repository in Repository.objects.filter(due, paused=False):
        enqueue_poll(repository.pk)
        if not repository.scan_owed_at or repository.scan_owed_at <= now - SCAN_EVERY:
            enqueue_scan(repository.pk)

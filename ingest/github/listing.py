"""Finding out what is new: a poll each minute, and an hourly scan, of which the first lists the history.

Runs are listed unfiltered, because filtered listings come from a search index that lags and stops at 1,000 results.
"""

import logging
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from ingest.errors import NotYet, Unavailable, in_words
from ingest.events import HistoryChanged, Polled, ScanBegan
from ingest.github import client, listed_rows, reruns, watching
from ingest.github.description import needs_check_while_polls_wait, refresh_repository
from ingest.github.replies import MAX_PAGES, ListedPage, Page, forget_old_etags, stamp
from ingest.models import Repository, Work
from ingest.work import kinds
from ingest.work.keys import RepositoryKey, ScanKey
from ingest.work.queue import enqueue, try_again_now
from ingest.work.types import Piece, Task
from ingest.work.wiring import emit

POLL_EVERY = timedelta(minutes=1)
SCAN_EVERY = timedelta(hours=1)
OVERLAP = timedelta(minutes=30)  # a run can appear in the listing some time after it was created
log = logging.getLogger(__name__)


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
    try:
        refresh_repository(repository)
    except Unavailable as error:  # the runs may still be served
        log.info("%s is taken to be as it was: %s", repository.full_name, error)

    last_page = _list_new_runs(repository, horizon=(repository.listed_until or started) - OVERLAP)
    listed_back_to = last_page.oldest if last_page.has_next else None
    # The first poll has only just seen its runs.
    looks = list(watching.looks_due(repository, listed_back_to)) if repository.listed_until else []

    with transaction.atomic():
        Repository.objects.filter(pk=repository.pk).update(listed_until=started, error="", failing_since=None)
        if repository.error:
            # GitHub is back, so what failed meanwhile is worth waiting for again.
            try_again_now(Work.objects.filter(repository_id=repository.pk, lapses=0).exclude(error=""))
        emit(Polled(repository, looks))


def _list_new_runs(repository: Repository, horizon: datetime) -> ListedPage:
    """Returns the last page that was read."""
    page = _runs_page(repository, 1)
    for number in range(2, MAX_PAGES):
        if page.reaches(horizon):
            break
        try:
            page = _runs_page(repository, number)
        except client.Refused as refusal:
            if not refusal.is_past_the_last_page:
                raise
            _leave_rest_to_scan(repository, page)
            break
    return page


@transaction.atomic
def _leave_rest_to_scan(repository: Repository, last_page: ListedPage) -> None:
    """More runs have come since the last poll than GitHub pages through."""
    Repository.objects.filter(pk=repository.pk).update(listed_from=last_page.oldest)
    Work.objects.filter(kind=kinds.SCAN.name, repository_id=repository.pk).delete()  # it would pass over the gap
    enqueue_scan(repository.pk)


def _runs_page(repository: Repository, number: int, created_before: str | None = None) -> ListedPage:
    query = {"created": f"<={created_before}"} if created_before else {}
    return Page(repository, "actions/runs", {"page": number, **query}).store(listed_rows.runs)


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


def scan(task: Task[ScanKey]) -> None:
    """While history is missing, it lists one page of it, and enqueues the next."""
    repository = task.repository()
    is_first_page = task.key == ScanKey(repository.pk)
    if is_first_page and not task.tries and not task.waits:
        forget_old_etags(repository)
        emit(ScanBegan(repository))

    if repository.listed_from is None or repository.listed_from > repository.since:
        if not (is_first_page and _has_later_page(repository)):
            _list_history(repository, task.key)
    elif is_first_page:
        reruns.enqueue_sweep(repository)


def _has_later_page(repository: Repository) -> bool:
    """A backfill that waits for the quota goes on where it is, rather than from the start each hour."""
    scans = Work.objects.filter(kind=kinds.SCAN.name, repository_id=repository.pk, done=False)
    return scans.exclude(key=str(ScanKey(repository.pk))).exists()


def _list_history(repository: Repository, key: ScanKey) -> None:
    try:
        page = _runs_page(repository, key.page, key.created_before)
    except client.Refused as refusal:
        if not refusal.is_past_the_last_page or key.page == 1:
            raise
        oldest = repository.listed_from
        following = _by_date(key, oldest) if oldest else None
    else:
        if not page.oldest and _is_stale(repository, key):
            raise client.bad_answer("listed none of the older runs, though it has some")
        oldest = page.oldest
        following = _following(key, page, repository.since)

    reached = oldest if following and oldest else repository.since
    with transaction.atomic():
        if not repository.listed_from or reached < repository.listed_from:
            Repository.objects.filter(pk=repository.pk).update(listed_from=reached)
        if following:
            enqueue(kinds.SCAN, Piece(following, repository.pk))
        else:
            emit(HistoryChanged(repository.pk))
            reruns.enqueue_sweep(repository)  # which gets the ETags that make the later ones free


def _is_stale(repository: Repository, key: ScanKey) -> bool:
    """Of an empty page. A listing by date begins with a run that is stored already."""
    if not key.created_before:
        return False
    return repository.run_set.filter(created_at__lte=datetime.fromisoformat(key.created_before)).exists()


def _following(key: ScanKey, page: ListedPage, horizon: datetime) -> ScanKey | None:
    if not page.oldest or page.oldest < horizon:
        return None
    if page.has_next:
        return ScanKey(key.repository_id, key.page + 1, key.created_before)
    is_cut_short = page.total > key.page * client.PAGE_SIZE
    return _by_date(key, page.oldest) if is_cut_short else None


def _by_date(key: ScanKey, oldest: datetime) -> ScanKey | None:
    """Where GitHub will page no further, the listing starts again from the oldest run so far."""
    edge = stamp(oldest)
    return None if edge == key.created_before else ScanKey(key.repository_id, created_before=edge)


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
        if needs_check_while_polls_wait(repository):
            enqueue(kinds.CHECK_STILL_PUBLIC, Piece(RepositoryKey(repository.pk), repository.pk))
        if not repository.scan_owed_at or repository.scan_owed_at <= now - SCAN_EVERY:
            enqueue_scan(repository.pk)

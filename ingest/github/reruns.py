"""Noticing re-runs of old runs. A re-run keeps its place in the listing, and GitHub has no way to ask what changed.

Each poll asks for the old runs that are going. An hourly sweep catches the rest. It asks by spans of time, whose pages
stay as they are when new runs come, so that nearly all its requests are free.
"""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from ingest.github import client, listed_rows
from ingest.github.replies import Page, Remembered, stamp
from ingest.models import Repository
from ingest.work import kinds
from ingest.work.keys import RepositoryKey, SpanKey
from ingest.work.queue import enqueue
from ingest.work.types import Piece, Task

RERUN_WINDOW = timedelta(days=31)  # GitHub allows a re-run for 30 days
FILTERED_PAGES = 10  # all that GitHub gives of a filtered listing
WIDEST_SPAN_S = 2**22  # 48 days; halving it always gives whole seconds
RUNS_A_SPAN = 200  # a fuller span is halved, so that one new run costs two pages at most
REST_FOR_EACH_DAY_OF_AGE = timedelta(hours=1)  # where asking is not free; nearly all re-runs come on the first day


class _Span(NamedTuple):
    start: datetime
    end: datetime

    @classmethod
    def of(cls, key: SpanKey) -> "_Span":
        start = datetime.fromtimestamp(key.start_s, UTC)
        return cls(start, start + timedelta(seconds=key.length_s - 1))


def first_run_out_of_sight(repository: Repository) -> datetime | None:
    """When the newest run beyond a poll's one page was created. None if no such run can be re-run."""
    recent = repository.run_set.filter(created_at__gte=_horizon(repository)).order_by("-created_at")
    beyond = recent.values_list("created_at", flat=True)[client.PAGE_SIZE : client.PAGE_SIZE + 1]
    return next(iter(beyond), None)


def list_going(task: Task[RepositoryKey]) -> None:
    repository = task.repository()
    edge = first_run_out_of_sight(repository)
    if not edge:
        return

    # A run says "queued" while any of its jobs is, even if others are running.
    for status in ("in_progress", "queued"):
        query = {"status": status, "created": f"{stamp(_horizon(repository))}..{stamp(edge)}"}
        for number in range(1, FILTERED_PAGES + 1):
            page = Page(repository, "actions/runs", {**query, "page": number}, name=f"{status} {number}")
            if not page.store(listed_rows.runs).has_next:
                break


def enqueue_sweep(repository: Repository) -> None:
    if first_run_out_of_sight(repository):
        current_s = int(timezone.now().timestamp()) // WIDEST_SPAN_S * WIDEST_SPAN_S
        _enqueue_spans(repository, [current_s - WIDEST_SPAN_S, current_s], WIDEST_SPAN_S)
        enqueue(kinds.LIST_GOING, Piece(RepositoryKey(repository.pk), repository.pk))  # the first poll came too soon


def sweep(task: Task[SpanKey]) -> None:
    repository = task.repository()
    key = task.key
    span = _Span.of(key)

    def page(number: int) -> Page:
        return Page(repository, "actions/runs", {"created": f"{stamp(span.start)}..{stamp(span.end)}", "page": number})

    before = page(1).remembered()
    if before and before.page.total > RUNS_A_SPAN and key.length_s > 1:
        first = before.page  # it was too full, and still is
    elif before and not task.tries and not task.waits and _is_resting(span, before):
        return
    else:
        first = page(1).store(listed_rows.runs)

    if first.total > RUNS_A_SPAN and key.length_s > 1:
        half_s = key.length_s // 2
        _enqueue_spans(repository, [key.start_s, key.start_s + half_s], half_s)
    elif first.has_next:
        for number in range(2, FILTERED_PAGES + 1):
            if not page(number).store(listed_rows.runs).has_next:
                break


def _is_resting(span: _Span, before: Remembered) -> bool:
    """An App gets a new token each hour, and with it every request counts again."""
    now = timezone.now()
    valid_since = client.etags_valid_since()
    is_free = valid_since is None or valid_since <= before.changed_at
    rest = REST_FOR_EACH_DAY_OF_AGE * (now - span.end).days
    return not is_free and now < before.changed_at + rest


def _horizon(repository: Repository) -> datetime:
    return max(repository.since, timezone.now() - RERUN_WINDOW)


def _enqueue_spans(repository: Repository, starts_s: list[int], length_s: int) -> None:
    for start_s in starts_s:
        key = SpanKey(repository.pk, start_s, length_s)
        span = _Span.of(key)
        if span.end >= _horizon(repository) and span.start <= timezone.now():
            enqueue(kinds.SWEEP, Piece(key, repository.pk, at=min(span.end, timezone.now())))

"""What every page does: find its scope, explain a bad address, offer its tables as CSV, and say how fresh it is."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import wraps
from typing import Any, TypeVar

from django.db.models import Count, Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from dashboards.config import TIME_ZONE
from dashboards.kit.scope import DEFAULT_WINDOW, Scope
from dashboards.kit.tables import Table
from ingest.errors import UserError
from ingest.models import Quota, Repository
from ingest.work import KINDS, Priority, pending

M = TypeVar("M", bound=Model)
STALE_AFTER = timedelta(minutes=10)
WINDOWS = {"7d": "7 days", "14d": "14 days", "30d": "30 days", "90d": "90 days", "365d": "A year"}
NAVIGATION = {
    "home": "Today",
    "nightly": "Nightlies",
    "failures": "Failures",
    "flaky": "Flaky tests",
    "queue": "Queue",
    "benchmarks": "Benchmarks",
}


@dataclass
class Page:
    template: str
    title: str
    context: dict[str, Any] = field(default_factory=dict)
    live: bool = False  # refreshes every few seconds


@dataclass
class Freshness:
    checked_at: datetime | None
    stale: bool
    arriving: int
    finishes_in_s: float | None
    errors: list[Repository]


def freshness(scope: Scope) -> Freshness:
    watched = [each for each in scope.repositories.values() if not each.paused]
    checked_at = min((each.listed_until for each in watched if each.listed_until), default=None)
    history = pending().filter(repository_id__in=scope.ids, priority__gte=Priority.READ)
    kinds = dict(history.values_list("kind").annotate(Count("id")).order_by())
    # A run's jobs bring more work of their own, so this is the least that it will take.
    requests = sum(number for name, number in kinds.items() if KINDS[name].needs_github)
    seconds = None
    if requests:
        quota = Quota.current()
        usable = 0.85 * (quota.limit or 10**9)
        beyond = requests - max(0, (quota.remaining or 0) - (quota.limit or 0) * 0.15) if quota.limit else 0
        until_reset = (quota.resets_at - timezone.now()).total_seconds() if quota.resets_at else 0
        seconds = max(requests * quota.seconds_a_request, until_reset + 3600 * (beyond // usable) if beyond > 0 else 0)
    stale = bool(checked_at and timezone.now() - checked_at > STALE_AFTER)
    return Freshness(checked_at, stale, sum(kinds.values()), seconds, [each for each in watched if each.error])


def scope_of(request: HttpRequest) -> Scope:
    return Scope.of(request.GET.dict(), public_only=getattr(request, "public_only", False))


def find(scope: Scope, rows: QuerySet[M], **lookup: Any) -> M:
    """What this reader may not see does not exist."""
    too_large = any(isinstance(value, int) and value >= 2**63 for value in lookup.values())
    row = None if too_large else rows.filter(repository_id__in=list(scope.visible), **lookup).first()
    if row is None:
        raise Http404
    return row


def find_repository(scope: Scope, owner: str, name: str) -> Repository:
    for repository in scope.visible.values():
        if repository.full_name.lower() == f"{owner}/{name}".lower():
            return repository
    raise Http404


def page(area: str) -> Callable[[Callable[..., Page | HttpResponse]], Callable[..., HttpResponse]]:
    def decorate(view: Callable[..., Page | HttpResponse]) -> Callable[..., HttpResponse]:
        @wraps(view)
        def respond(request: HttpRequest, **arguments: Any) -> HttpResponse:
            try:
                scope = scope_of(request)
                result = view(request, scope, **arguments)
            except UserError as error:
                return render(request, "problem.html", {"title": "That cannot be shown", "problem": error}, status=400)
            if isinstance(result, HttpResponse):
                return result
            for table in result.context.values():
                if isinstance(table, Table) and table.name == request.GET.get("csv"):
                    return table.as_csv()
            return render(request, result.template, _frame(scope, area, result) | result.context)

        return respond

    return decorate


def _frame(scope: Scope, area: str, result: Page) -> dict[str, Any]:
    fresh, window = freshness(scope), scope.get("since") or DEFAULT_WINDOW
    return {
        "title": result.title,
        "scope": scope,
        "area": area,
        "navigation": [(name, title, scope.link(name)) for name, title in NAVIGATION.items()],
        "window": window,
        "windows": WINDOWS | ({} if window in WINDOWS else {window: f"Since {scope.since}"}),
        "kept": {key: value for key, value in scope.parameters.items() if key not in ("repo", "since", "page")},
        "fresh": fresh,
        "refresh_s": 3 if result.live or fresh.arriving or not fresh.checked_at else 30,
        "time_zone": TIME_ZONE.get(),
    }

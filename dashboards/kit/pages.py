"""What every page does: find its scope, explain a bad address, offer its tables as CSV, and draw its frame."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from http import HTTPStatus
from typing import Any, NamedTuple, TypeVar

from django.db.models import BigIntegerField, Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from dashboards.config import TIME_ZONE
from dashboards.kit import past, pickers
from dashboards.kit.confirmations import confirmations
from dashboards.kit.exports import as_csv
from dashboards.kit.freshness import Freshness, freshness
from dashboards.kit.scope import CARRIED, Scope
from dashboards.kit.tables import Table
from ingest.errors import UserError
from ingest.models import Repository

M = TypeVar("M", bound=Model)

LIVE_REFRESH_S = 3  # while something on the page is on its way
IDLE_REFRESH_S = 30

_OWNER = "owner"  # in a scope's memo: the repository of the thing that its page is about

NAVIGATION = {
    "home": "Today",
    "problems": "Problems",
    "branch": "Branch",
    "pulls": "Pull requests",
    "workflows": "Workflows",
    "nightly": "Nightlies",
    "failures": "Failures",
    "flaky": "Flaky tests",
    "queue": "Queue",
    "benchmarks": "Benchmarks",
}
# These are about ciwatch itself, so a public reader is not led to them.
OWN_NAVIGATION = {"alerts": "Alerts", "status": "Status"}


@dataclass
class Page:
    template: str
    title: str
    context: dict[str, Any] = field(default_factory=dict)
    live: bool = False  # refreshes every few seconds
    status: int = HTTPStatus.OK


class NavigationLink(NamedTuple):
    area: str
    text: str
    url: str


View = Callable[..., Page | HttpResponse]
DjangoView = Callable[..., HttpResponse]


def scope_of(request: HttpRequest) -> Scope:
    public_only = getattr(request, "public_only", False)
    return Scope.of(request.GET.dict(), public_only)


def find(scope: Scope, rows: QuerySet[M], **lookup: object) -> M:
    """What this reader may not see does not exist."""
    for value in lookup.values():
        if isinstance(value, int) and value > BigIntegerField.MAX_BIGINT:
            raise Http404

    row = rows.filter(repository_id__in=list(scope.visible), **lookup).first()
    if row is None:
        raise Http404
    scope.memo.setdefault(_OWNER, scope.visible[row.serializable_value("repository_id")])
    return row


def find_repository(scope: Scope, owner: str, name: str) -> Repository:
    wanted = f"{owner}/{name}".lower()
    for repository in scope.visible.values():
        if repository.full_name.lower() == wanted:
            scope.memo.setdefault(_OWNER, repository)
            return repository
    raise Http404


def nothing_about(title: str, sentence: str) -> Page:
    """For a thing that exists, but not within the scope. `sentence` goes on with "in this window"."""
    return Page("nothing.html", title, {"sentence": sentence})


def page(area: str) -> Callable[[View], DjangoView]:
    """For a view that takes the request, its scope and the route's arguments. `area` is lit in the navigation."""

    def decorate(view: View) -> DjangoView:
        @wraps(view)
        def respond(request: HttpRequest, **arguments: object) -> HttpResponse:
            try:
                asked = scope_of(request)
            except UserError as error:
                return _refuse_scope(request, error, area)

            route = (request.resolver_match and request.resolver_match.url_name) or ""
            scope = asked.up_to_now() if route in past.ABOUT_NOW else asked
            try:
                result = view(request, scope, **arguments)
            except UserError as error:
                return _explain(request, error)

            if isinstance(result, HttpResponse):
                return result
            if table := _table_for_csv(request, result):
                return as_csv(table, scope, result.title)

            owner = scope.memo.get(_OWNER)
            if owner and owner.pk not in scope.repositories and request.method == "GET":
                return _in_repository(request, owner)

            context = _frame(scope, area, result) | _choices(asked, owner, area, route)
            context |= {"confirmations": confirmations(request)} | result.context
            return render(request, result.template, context, status=result.status)

        return respond

    return decorate


def _in_repository(request: HttpRequest, owner: Repository) -> HttpResponse:
    """The same page, at an address that does not claim another repository."""
    query = request.GET.copy()
    query["repo"] = owner.full_name
    return redirect(f"{request.path}?{query.urlencode()}")


def _refuse_scope(request: HttpRequest, error: UserError, area: str) -> HttpResponse:
    """A page that only hands the scope on does without it. On Settings, its repository may just have been removed."""
    request.has_bad_scope = True  # type: ignore[attr-defined]
    if area in NAVIGATION | OWN_NAVIGATION or request.method != "GET":
        return _explain(request, error)

    query = request.GET.copy()
    for name in CARRIED:
        query.pop(name, None)
    return redirect(f"{request.path}?{query.urlencode()}".removesuffix("?"))


def _explain(request: HttpRequest, error: UserError) -> HttpResponse:
    context = {"title": "That cannot be shown", "problem": error}
    return render(request, "problem.html", context, status=400)


def _table_for_csv(request: HttpRequest, shown: Page) -> Table | None:
    for value in shown.context.values():
        if isinstance(value, Table) and value.name == request.GET.get("csv"):
            return value
    return None


def _refresh_s(shown: Page, fresh: Freshness) -> int:
    if shown.live or fresh.arriving or not fresh.checked_at:
        return LIVE_REFRESH_S
    return IDLE_REFRESH_S


def _choices(asked: Scope, owner: Repository | None, area: str, route: str) -> dict[str, object]:
    """What base.html shows of the repository and the window."""
    return {
        "repository_picker": pickers.repository_picker(asked, owner, area),
        "window_picker": pickers.window_picker(asked),
        "caveat": past.caveat(asked, route),
    }


def _frame(scope: Scope, area: str, shown: Page) -> dict[str, object]:
    """What base.html needs."""
    fresh = freshness(scope)
    areas = NAVIGATION | OWN_NAVIGATION if scope.sees_everything else NAVIGATION

    return {
        "title": shown.title,
        "scope": scope,
        "area": area,
        "navigation": [NavigationLink(name, text, scope.link(name)) for name, text in areas.items()],
        "needs_repository": area in NAVIGATION,
        "fresh": fresh,
        "refresh_s": _refresh_s(shown, fresh),
        "time_zone": TIME_ZONE.get(),
    }

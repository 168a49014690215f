"""The lists of problems."""

from typing import NamedTuple

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from dashboards.kit.pages import Page, page
from dashboards.kit.scope import Scope
from dashboards.kit.tables import Subject, Table, paging
from dashboards.problem_pages import me
from dashboards.problems import report
from dashboards.problems.lists import NOBODY, Listing, Lists
from dashboards.problems.tables import CSV_COLUMNS

ROWS = 25  # each takes several lines

_ALWAYS_OFFERED = (Listing.OPEN, Listing.MINE, Listing.ACKNOWLEDGED, Listing.MUTED, Listing.RESOLVED)
_MEANINGS = {
    Listing.OPEN: "What needs a person, most harmful first",
    Listing.MINE: "Not yet resolved, and assigned to you or owned by you",
    Listing.ACKNOWLEDGED: "Somebody knows. Quiet until it ends, fails in a new way, or reaches its date",
    Listing.MUTED: "Quiet until its date, even if it ends and returns",
    Listing.RESOLVED: "Over, latest first",
    Listing.QUARANTINED: "Their tests are in quarantine",
    Listing.INTENDED: "Changes that somebody marked as intended",
    Listing.IGNORED: "They break only workflows that the settings ignore",
    Listing.ALL: "In any state, most harmful first",
}
_ORDERS = {"-began_at": "Newest first", "began_at": "Oldest first"}


class Tab(NamedTuple):
    text: str
    size: int
    url: str
    is_current: bool


@page("problems")
def list_problems(request: HttpRequest, scope: Scope) -> Page:
    filters = report.ProblemFilters.of(scope)
    listing = Listing.named(filters.state)
    asked = paging(request, CSV_COLUMNS, size=ROWS)
    lists = Lists(scope, asked.search, filters.owner, me.names_of(request))
    counts = lists.counts()
    rows = report.page_of(lists.of(listing), scope, asked)
    # The state is a tab, and stays when the filter is cleared.
    table = Table(
        request, asked, CSV_COLUMNS, rows, counts[listing], filters=report.ProblemFilters(owner=filters.owner)
    )

    owners = Lists(scope).owners()
    chosen = me.chosen_names(request)
    context = {
        "listing": listing,
        "meaning": _MEANINGS[listing],
        "tabs": _tabs(scope, listing, counts),
        "table": table.about(Subject(has_window=listing in (Listing.RESOLVED, Listing.ALL)), listing),
        "owner": filters.owner,
        "owner_choices": list(dict.fromkeys([*owners, filters.owner or NOBODY, NOBODY])),
        "orders": {"": "Last resolved first" if listing == Listing.RESOLVED else "Most harmful first"} | _ORDERS,
        "my_names": me.names_of(request),
        "chosen_names": chosen,
        "name_choices": list(dict.fromkeys([*chosen, *owners])),
    }
    return Page("problems/list.html", "Problems", context)


@page("problems")
def choose_my_names(request: HttpRequest, scope: Scope) -> HttpResponse:
    """It changes only a preference of this browser, so viewers may do it too."""
    response = redirect(scope.link("problems", state=Listing.MINE))
    me.remember(response, request.GET.getlist("me"))
    return response


def _tabs(scope: Scope, current: Listing, counts: dict[Listing, int]) -> list[Tab]:
    """A rarer state has a tab while something is in it."""
    tabs = []
    for listing in Listing:
        if listing in (*_ALWAYS_OFFERED, current) or (counts[listing] and listing != Listing.ALL):
            url = scope.link("problems", state=listing, q=scope.get("q"), owner=scope.get("owner"))
            tabs.append(Tab(listing.capitalize(), counts[listing], url, listing == current))
    return tabs

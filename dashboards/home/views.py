from django.http import HttpRequest

from dashboards.home import report, search
from dashboards.home.definitions import definitions_html
from dashboards.home.today import is_being_judged, select_findings, worst_silenced
from dashboards.kit.pages import Page, page
from dashboards.kit.scope import Scope
from dashboards.problems.lists import Listing, Lists
from dashboards.problems.rows import row_of
from dashboards.queue.report import fleets_in

MAX_SEARCH_LENGTH = 1000  # as long as a stored error

_SET_ASIDE = (Listing.ACKNOWLEDGED, Listing.MUTED, Listing.QUARANTINED, Listing.IGNORED)


@page("home")
def today(_request: HttpRequest, scope: Scope) -> Page:
    findings = select_findings(scope, show_all=bool(scope.get("all")))
    counts = Lists(scope).counts()
    advised_fleets = (fleet for fleet in fleets_in(scope.last_week()) if fleet.advice)

    context = {
        "problems": [row_of(problem, scope) for problem in findings.shown],
        "silenced": [] if findings.shown else [row_of(problem, scope) for problem in worst_silenced(scope)],
        "is_being_judged": not findings.shown and is_being_judged(scope),
        "more": findings.left_out,
        "headlines": report.headlines(scope.last_week()),
        "fleet": next(advised_fleets, None),
        "set_aside": [(listing, counts[listing]) for listing in _SET_ASIDE if counts[listing]],
    }
    return Page("home/today.html", "What needs you today", context)


@page("home")
def find_anything(_request: HttpRequest, scope: Scope) -> Page:
    text = scope.get("q").strip()[:MAX_SEARCH_LENGTH]
    results = search.search(scope, text) if text else {}
    return Page("home/search.html", "Search", {"text": text, "results": results})


@page("definitions")
def definitions(_request: HttpRequest, _scope: Scope) -> Page:
    return Page("home/definitions.html", "How each figure is defined", {"text": definitions_html()})

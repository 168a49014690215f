from django.http import HttpRequest

from dashboards.findings.models import Mute
from dashboards.home import report, search
from dashboards.home.definitions import definitions_html
from dashboards.home.today import select_findings
from dashboards.kit.pages import Page, page
from dashboards.kit.scope import Scope
from dashboards.queue.report import fleets_in

MAX_SEARCH_LENGTH = 1000  # as long as a stored error


@page("home")
def today(_request: HttpRequest, scope: Scope) -> Page:
    findings = select_findings(scope, show_all=bool(scope.get("all")))
    advised_fleets = (fleet for fleet in fleets_in(scope.last_week()) if fleet.advice)

    context = {
        "findings": findings.shown,
        "more": findings.left_out,
        "headlines": report.headlines(scope),
        "fleet": next(advised_fleets, None),
        "mutes": Mute.objects.in_force().filter(repository_id__in=scope.ids).count(),
    }
    return Page("home/today.html", "What needs you today", context)


@page("home")
def find_anything(_request: HttpRequest, scope: Scope) -> Page:
    text = scope.get("q").strip()[:MAX_SEARCH_LENGTH]
    results = search.search(scope, text) if text else {}
    return Page("home/search.html", "Search", {"text": text, "results": results})


@page("status")
def definitions(_request: HttpRequest, _scope: Scope) -> Page:
    return Page("home/definitions.html", "How each figure is defined", {"text": definitions_html()})

"""One problem's page, to which its forms are posted too."""

from datetime import timedelta
from http import HTTPStatus

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods

from dashboards.benchmarks.detail import SharedRegressions
from dashboards.bisection import offers
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Hold, Problem
from dashboards.kit.confirmations import Reversal, confirm, way_back
from dashboards.kit.pages import Page, page
from dashboards.kit.scope import Scope
from dashboards.problem_pages import acts, evidence, me, quarantining
from dashboards.problem_pages.detail import detail_of, find_problem
from dashboards.problem_pages.issue import CannotWrite
from dashboards.problems.lists import Lists
from ingest.errors import Unavailable, UserError

USUAL_MUTE = timedelta(days=7)
USUAL_LENGTHS = {"Tomorrow": timedelta(days=1), "A week": USUAL_MUTE, "30 days": timedelta(days=30)}
_WITHOUT_COST = (FindingKind.BENCHMARK, FindingKind.STOPPED, FindingKind.SYNC)  # they spoil no run

# What the link to the area's page says.
_AREA_PAGES: dict[str, str] = {
    FindingKind.SYNC: "Status",
    FindingKind.POOL: "The queue now",
    FindingKind.RUNNER: "The machine",
    FindingKind.JOB: "The branch",
    FindingKind.BENCHMARK: "The series",
    FindingKind.STOPPED: "The series",
    **dict.fromkeys(
        (FindingKind.NIGHTLY, FindingKind.UNTESTED, FindingKind.MISSED, FindingKind.UNSTEADY), "The nightly"
    ),
    **dict.fromkeys((FindingKind.BROKEN, FindingKind.FLAKY), "The test"),
}


@require_http_methods(["GET", "HEAD", "POST"])
@page("problems")
def show_problem(request: HttpRequest, scope: Scope, problem_id: int) -> Page | HttpResponse:
    problem = find_problem(scope, problem_id)
    if request.method != "POST":
        return _page(request, scope, problem)

    try:
        outcome = acts.perform(problem, acts.Act.of_form(request.POST.dict()), request.user.get_username())
    except CannotWrite as refusal:
        return _page(request, scope, problem, why_no_issue=str(refusal))
    except UserError as error:
        messages.error(request, str(error))
        shown = _page(request, scope, problem)
        shown.status = HTTPStatus.SERVICE_UNAVAILABLE if isinstance(error, Unavailable) else HTTPStatus.BAD_REQUEST
        return shown

    reversal = outcome.reversal
    fields = reversal.model_dump(mode="json", exclude_defaults=True) if reversal else None
    confirm(request, outcome.sentence, Reversal(problem.path, fields) if fields else None)
    return redirect(way_back(request) or problem.path)


def _page(request: HttpRequest, scope: Scope, problem: Problem, why_no_issue: str = "") -> Page:
    source = evidence.source_of(problem.diagnosis, scope)
    detail = detail_of(problem, scope)
    today = acts.local_today()
    my_names = me.names_of(request)
    lead = offers.leading(problem, detail.bisections)
    context = {
        "problem": detail,
        "repository": problem.repository,
        "changes": detail.changes,
        "offer": offers.offer_for(problem),
        "lead": lead,
        "heir": problem.joined,
        "regressions": SharedRegressions.under(problem.key) if problem.kind == FindingKind.BENCHMARK else None,
        "forms": quarantining.forms_of(problem, scope),
        "is_intended": problem.hold == Hold.INTENDED,
        "why_closed": problem.diagnosis.why_closed.en,
        "area_page": _AREA_PAGES.get(problem.kind, "More about it"),
        "source": source,
        "excerpt": evidence.in_context(source) if source else [],
        "chart": evidence.chart_of_series(problem),
        "has_cost": problem.kind not in _WITHOUT_COST,
        "typed": request.POST,  # so that a refused form loses nothing
        "first_day": today,
        "last_day": acts.latest_day(),
        "usual_day": today + USUAL_MUTE,
        "usual_days": {text: today + length for text, length in USUAL_LENGTHS.items()},
        "my_name": next(iter(me.account_names(request)), ""),
        "assignees": list(dict.fromkeys([*my_names, *problem.owners, *Lists(scope).owners()])),
        "why_no_issue": why_no_issue,
    }
    return Page("problems/problem.html", problem.title, context, live=bool(lead and not lead.answer))

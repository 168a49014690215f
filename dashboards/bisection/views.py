"""The list of bisections, and one bisection's page, to which its forms are posted too."""

import math
from collections.abc import Mapping
from http import HTTPStatus

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods, require_POST

from dashboards.bisection import acts, report, wording
from dashboards.bisection.config import MOST_GPU_HOURS, MOST_RUNS, settings_for
from dashboards.bisection.models import UNDER_WAY, Bisection, State
from dashboards.bisection.planning.plans import GPU_MARGIN, why_it_cannot_write
from dashboards.bisection.planning.targets import of_problem
from dashboards.bisection.results import chance
from dashboards.bisection.spending import Spent, gpu_hours
from dashboards.findings.models import Problem
from dashboards.kit.pages import Page, find, page
from dashboards.kit.scope import Scope, whole_number
from dashboards.kit.tables import Table, paging
from dashboards.kit.words import HOUR_S
from ingest.errors import UserError

NONE_YET = "No bisection was asked for in this window. A problem's page offers one, and so does `ciwatch bisect`."
MOST_COMMITS_SHOWN = 120  # of a longer range, the likeliest and those that were tried
FURTHER_RUNS = 4  # that it is offered when it has stopped


@page("problems")
def list_bisections(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, report.COLUMNS)
    found = report.bisections(scope, asked)
    table = Table(request, asked, report.COLUMNS, found.bisections, found.total, NONE_YET)
    is_live = any(row.state in UNDER_WAY for row in found.bisections)
    return Page("bisection/list.html", "Bisections", {"table": table}, live=is_live)


@require_POST
@page("problems")
def plan_for_problem(request: HttpRequest, scope: Scope, problem_id: int) -> HttpResponse:
    problem = find(scope, Problem.objects.select_related("repository"), pk=problem_id)
    try:
        subject = of_problem(problem)
    except UserError as error:
        messages.error(request, str(error))
        return redirect(problem.path)
    return redirect(acts.ask(acts.unsaved(subject, request.user.get_username())).path)


def find_bisection(scope: Scope, bisection_id: int) -> Bisection:
    return find(scope, Bisection.objects.select_related("repository", "workflow"), pk=bisection_id)


@require_http_methods(["GET", "HEAD", "POST"])
@page("problems")
def show_bisection(request: HttpRequest, scope: Scope, bisection_id: int) -> Page | HttpResponse:
    bisection = find_bisection(scope, bisection_id)
    if request.method != "POST":
        return _page(request, scope, bisection)
    try:
        return redirect(_perform(bisection, request.POST.dict(), request.user.get_username()).path)
    except UserError as error:
        messages.error(request, str(error))
        shown = _page(request, scope, bisection)
        shown.status = HTTPStatus.BAD_REQUEST
        return shown


def _perform(bisection: Bisection, form: Mapping[str, str], author: str) -> Bisection:
    match form.get("action"):
        case "start" | "continue" as action:
            acts.start(bisection.pk, _budget(form), author, continues=action == "continue")
        case "cancel":
            acts.cancel(bisection.pk, author)
        case "plan":
            return acts.plan_again(bisection, author)
        case _:
            raise UserError("The action must be one of start, continue, cancel and plan.")
    return bisection


def _budget(form: Mapping[str, str]) -> acts.Budget:
    try:
        hours = float(form.get("max_gpu_hours", ""))
    except ValueError:
        raise UserError("The GPU-hours must be a number, such as 12.5.") from None
    return acts.Budget(whole_number(form.get("max_runs", "").strip(), "The runs"), hours, "wait_for_idle" in form)


def _proposed(bisection: Bisection) -> acts.Budget:
    """For one that has stopped, enough to get further."""
    if not bisection.started_at:
        return acts.Budget(bisection.max_runs, bisection.max_gpu_hours)
    spent = Spent.of(bisection)
    hours = math.ceil((spent.gpu_s + FURTHER_RUNS * spent.next_gpu_s * GPU_MARGIN) / HOUR_S)
    runs = min(max(bisection.max_runs, spent.runs + FURTHER_RUNS), MOST_RUNS)
    return acts.Budget(runs, max(bisection.max_gpu_hours, hours))


def _page(request: HttpRequest, scope: Scope, bisection: Bisection) -> Page:
    detail = report.detail_of(bisection, scope)
    likeliest = sorted(detail.commits, key=lambda row: -row.probability)[:MOST_COMMITS_SHOWN]
    shown = {row.sha for row in likeliest} | {trial.sha for trial in detail.trials}
    commits = [(row, chance(row.probability)) for row in reversed(detail.commits) if row.sha in shown]
    proposed = _proposed(bisection)
    is_planned = bisection.state == State.PLANNED
    context = {
        "bisection": detail,
        "repository": bisection.repository,
        "is_under_way": bisection.state in UNDER_WAY,
        "is_outdated": is_planned and acts.is_outdated(bisection),
        "why_not": why_it_cannot_write(bisection.repository, settings_for(bisection.workflow)),
        "falls_short": wording.budget_falls_short(bisection) if is_planned else "",
        "commits": commits,
        "hidden_commits": len(detail.commits) - len(commits),
        "environment": chance(detail.environment_probability or 0),
        "gone": chance(detail.gone_probability or 0),
        "trials": [(trial, gpu_hours(trial.gpu_hours)) for trial in detail.trials],
        "spent_hours": gpu_hours(detail.gpu_hours),
        "budget_hours": gpu_hours(detail.max_gpu_hours),
        "is_partial": bisection.usage.is_partial and bool(detail.gpu_hours),
        "typed": request.POST,
        "proposed_runs": request.POST.get("max_runs", proposed.max_runs),
        "proposed_hours": request.POST.get("max_gpu_hours", f"{proposed.max_gpu_hours:g}"),
        "most_runs": MOST_RUNS,
        "most_hours": MOST_GPU_HOURS,
    }
    is_tidying = any(trial.branch or not trial.verdict for trial in detail.trials)
    is_live = bisection.state in (State.PLANNING, *UNDER_WAY) or is_tidying
    return Page("bisection/bisection.html", f"Bisection of the {detail.kind} {detail.target}", context, live=is_live)

import json
from dataclasses import replace

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from dashboards.kit.confirmations import way_back
from dashboards.kit.pages import Page, page
from dashboards.kit.scope import Scope, link, whole_number
from dashboards.kit.tables import SIDE_TABLE_ROWS, Table, paging
from dashboards.reruns import policy, tables
from dashboards.reruns.advice import RequestRow
from dashboards.reruns.costs import ASSUMPTIONS
from dashboards.reruns.models import Asker, Outcome, Rerun, State
from dashboards.reruns.reasons import Reason, in_sentence
from dashboards.reruns.report import RerunFilters, reruns
from dashboards.reruns.routes import chosen_attempt, find_run
from dashboards.reruns.sending import ask
from dashboards.reruns.tallies import live_in_words

_LEVELS = {State.REFUSED: messages.ERROR, State.SENT: messages.WARNING}
_LIMITS = {
    "rerun_times": "for each run",
    "rerun_gpu_hours": "in any 24 hours, in each repository",
    "rerun_count": "in any 24 hours",
    "rerun_count_per_author": "and for each pull request",
    "rerun_fork_share": "of the hours and the count, for all forks",
}
_CHOICES = {
    "trial": "from while it was off",
    "live": "from while it was on",
    "rerun": "chosen for a re-run",
    "left": "left alone",
    "any": "re-run",
    **{value: in_sentence(label) for value, label in (*Reason.choices, *Outcome.choices)},
}


@page("flaky")
def show_reruns(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, tables.COLUMNS)
    filters = RerunFilters.of(scope)
    report = reruns(scope, asked, filters)
    table = Table(
        request, asked, tables.COLUMNS, report.runs, report.total, "No such run in this window.", filters=filters
    )
    if not report.live:
        table = replace(table, columns=[column for column in table.columns if column.name != "gpu_s"])

    chosen = [filters.mode, filters.state, filters.reason, filters.outcome]
    context: dict[str, object] = {
        "report": report,
        "table": table,
        "live_headline": live_in_words(report.live) if report.live else "",
        "chosen": "; ".join(_CHOICES[value] for value in chosen if value in _CHOICES),
        "requests": _requests(request, scope),
        "assumptions": ASSUMPTIONS,
        "settings": _settings_to_paste(scope),
    }
    for mode, tally in (("live", report.live), ("trial", report.trial)):
        if tally and tally.left:
            context[f"{mode}_left"] = Table.of(request, mode, tables.left_columns(scope, mode), tally.left)
    return Page("reruns/reruns.html", "Re-runs", context, live=bool(report.trial and report.trial.pending))


def _requests(request: HttpRequest, scope: Scope) -> Table:
    asked = paging(request, tables.REQUEST_COLUMNS, "requests", SIDE_TABLE_ROWS)
    made = Rerun.objects.filter(repository_id__in=scope.ids, **scope.during("asked_at"))
    shown = asked.of_query(made.select_related("run__workflow", "repository").order_by("-asked_at", "-id"))
    rows = [RequestRow.of(rerun, scope.sees_everything) for rerun in shown]
    return Table(request, asked, tables.REQUEST_COLUMNS, rows, made.count(), name="requests")


def _settings_to_paste(scope: Scope) -> str:
    """With the limits by which the look back went."""
    by_settings: dict[str, list[str]] = {}
    for repository in scope.repositories.values():
        settings = policy.settings_for(repository)
        if settings.rerun:
            continue
        lines = [f"{name} = {getattr(settings, name):g}  # {remark}" for name, remark in _LIMITS.items()]
        if settings.rerun_workflows != policy.DEFAULTS.rerun_workflows:
            lines.append(f"rerun_workflows = {json.dumps(settings.rerun_workflows, ensure_ascii=False)}")
        by_settings.setdefault("\n".join(lines), []).append(repository.full_name)

    entries = [
        f"[[write_back]]\nrepositories = {json.dumps(names)}\nrerun = true\n{limits}"
        for limits, names in by_settings.items()
    ]
    return "\n\n".join(entries)


@require_POST
@page("workflows")
def rerun(request: HttpRequest, _scope: Scope, run_id: int) -> HttpResponse:
    run = find_run(request, run_id)
    # The one that the page showed, so that an old page cannot re-run a newer attempt.
    attempt = chosen_attempt(run, whole_number(request.POST.get("attempt", ""), "The attempt"))
    row = RequestRow.of(ask(run, attempt, Asker.BUTTON, request.user.get_username()))
    messages.add_message(request, _LEVELS.get(row.state, messages.SUCCESS), row.sentence)
    return redirect(way_back(request) or link("run", run.pk))

"""The form that marks regressions as intended, on a series' page and on a problem's."""

from dataclasses import dataclass
from datetime import datetime

from django import forms
from django.db.models import TextChoices
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from dashboards.benchmarks import marking
from dashboards.benchmarks.models import LevelChange
from dashboards.benchmarks.ranges import ANCHOR, change_path
from dashboards.findings.actions import Remark
from dashboards.findings.models import Problem
from dashboards.kit import words
from dashboards.kit.confirmations import Reversal, confirm
from dashboards.kit.pages import page
from dashboards.kit.scope import Scope
from ingest.errors import UserError


class Action(TextChoices):
    MARK = "mark"
    UNDO = "undo"


class MarkingForm(forms.Form):
    action = forms.ChoiceField(choices=Action.choices)
    key = forms.CharField(max_length=2000)
    # From a series' page. A change's id would not last until the form is sent.
    series = forms.IntegerField(required=False)
    at = forms.DateTimeField(required=False)
    together = forms.BooleanField(required=False)  # with the other series that regressed at that commit
    note = forms.CharField(max_length=500, required=False)
    link = forms.URLField(max_length=500, required=False, assume_scheme="https")


@dataclass
class _Asked:
    action: str
    key: str
    series: int | None
    at: datetime | None
    together: bool
    note: str
    link: str


@require_POST
@page("benchmarks")
def mark_or_undo(request: HttpRequest, scope: Scope) -> HttpResponse:
    asked = _read_form(request)
    changes = _meant(asked, list(marking.regressions_under(asked.key).filter(repository_id__in=list(scope.visible))))
    if not changes:
        raise UserError("That regression is no longer found. Go back and load the page again.")

    remark = Remark(author=request.user.get_username(), text=asked.note, link=asked.link)
    regressions = words.count(len(changes), "regression")
    if asked.action == Action.MARK:
        newly_marked = marking.mark(changes, remark)
        # Undoing would also take back what was marked before.
        reversal = _reversal(request) if len(newly_marked) == len(changes) else None
        confirm(request, f"Marked {regressions} as intended, with no expiry. A further one still alerts.", reversal)
    else:
        marking.unmark(changes, remark)
        confirm(request, f"Undone: {regressions} no longer marked as intended.")
    return redirect(_origin(asked, changes[0]))


def _read_form(request: HttpRequest) -> _Asked:
    form = MarkingForm(request.POST)
    if not form.is_valid():
        name, problems = next(iter(form.errors.items()))
        raise UserError(f"The {name} is not right: {problems[0]} Go back and correct it.")
    return _Asked(**form.cleaned_data)


def _meant(asked: _Asked, under_key: list[LevelChange]) -> list[LevelChange]:
    if asked.series is None:
        return under_key

    own = [change for change in under_key if change.series_id == asked.series]
    if not own:
        return []
    # The steps of a staircase can share a key, and a new point may have moved them.
    nearest = min(own, key=lambda change: abs(change.at - (asked.at or change.at)))
    others = [change for change in under_key if change.series_id != asked.series]
    return [nearest, *others] if asked.together else [nearest]


def _reversal(request: HttpRequest) -> Reversal:
    fields = {name: request.POST.get(name, "") for name in ("key", "series", "at", "together")}
    return Reversal(request.path, fields | {"action": Action.UNDO.value})


def _origin(asked: _Asked, change: LevelChange) -> str:
    problem = None if asked.series else Problem.objects.filter(findings__key=asked.key).first()
    return problem.path if problem else change_path(change).removesuffix(ANCHOR)  # the confirmation is at the top

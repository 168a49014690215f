"""`POST /mute`, which names what it acts on by the key of a finding, a test or a benchmark."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django import forms
from django.db import transaction
from django.db.models import Q, TextChoices
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.views.decorators.http import require_POST

from dashboards.benchmarks import marking
from dashboards.findings import actions
from dashboards.findings.models import TEST_KEY, Finding, Problem, Silence
from dashboards.flaky.models import Departure, finding_key
from dashboards.flaky.quarantine import stays
from dashboards.kit.pages import find, page
from dashboards.kit.scope import Scope, link, whole_number
from dashboards.nightly.models import Schedule
from ingest.errors import UserError
from ingest.models import Test

BENCHMARK_KEY = "benchmark:"
NIGHTLY_KEY = "nightly:"


class Action(TextChoices):
    ACKNOWLEDGE = "acknowledge"
    MUTE = "mute"
    CLEAR = "clear"


class MuteForm(forms.Form):
    key = forms.CharField(max_length=2000)
    action = forms.ChoiceField(choices=Action.choices)
    note = forms.CharField(max_length=500, required=False)
    link = forms.URLField(max_length=500, required=False, assume_scheme="https")
    days = forms.IntegerField(min_value=1, max_value=365, required=False)
    also = forms.CharField(max_length=20_000, required=False)  # the ids of further tests, with commas between


@dataclass
class _Asked:
    key: str
    action: str
    note: str
    link: str
    days: int | None
    also: str
    author: str

    @property
    def until(self) -> datetime | None:
        return timezone.now() + timedelta(days=self.days) if self.days else None

    @property
    def remark(self) -> actions.Remark:
        return actions.Remark(author=self.author, text=self.note, link=self.link)


@require_POST
@page("home")
def mute(request: HttpRequest, scope: Scope) -> HttpResponse:
    asked = _read_form(request)
    with transaction.atomic():
        if asked.key.startswith(TEST_KEY):
            path = _act_on_tests(scope, asked)
        elif asked.key.startswith(BENCHMARK_KEY):
            path = _act_on_benchmark(scope, asked)
        else:
            path = _act_on_finding(scope, asked).path
    return redirect(path)


def _read_form(request: HttpRequest) -> _Asked:
    form = MuteForm(request.POST)
    if not form.is_valid():
        name, problems = next(iter(form.errors.items()))
        raise UserError(f"The {name} is not right: {problems[0]} Go back and correct it.")
    return _Asked(**form.cleaned_data, author=request.user.get_username())


def _act_on_finding(scope: Scope, asked: _Asked) -> Finding:
    findings = Finding.objects.filter(_named_by(asked.key))
    finding = find(scope, findings.order_by("-is_open", "-changed_at"))

    if asked.action != Action.CLEAR:  # all that is open, or else the last that was
        findings = findings.filter(Q(is_open=True) | Q(pk=finding.pk))
    problems = Problem.objects.filter(pk__in=findings.values("problem_id"))
    _act_on_problems(problems, asked)
    return finding


def _named_by(key: str) -> Q:
    """A nightly's key stands for all that is wrong with that nightly."""
    if not key.startswith(NIGHTLY_KEY) or not key.removeprefix(NIGHTLY_KEY).isdecimal():
        return Q(key=key)
    workflow_id = whole_number(key.removeprefix(NIGHTLY_KEY), "The nightly")
    return Q(key=key) | Q(group=Schedule(pk=workflow_id).finding_group)


def _act_on_problems(problems: Iterable[Problem], asked: _Asked) -> None:
    for problem in problems:
        if asked.action == Action.CLEAR:
            actions.undo(problem, asked.remark)
        else:
            how = Silence.ACKNOWLEDGED if asked.action == Action.ACKNOWLEDGE else Silence.MUTED
            actions.silence(problem, how, asked.until, asked.remark)


def _act_on_tests(scope: Scope, asked: _Asked) -> str:
    """To mute a test by its key is to quarantine it, with or without a finding. The other actions replace that."""
    test_id = whole_number(asked.key.removeprefix(TEST_KEY), "The test")
    test = find(scope, Test.objects.all(), pk=test_id)
    test_ids = stays.with_further_tests(test, asked.also)

    if asked.action == Action.MUTE:
        stays.put_in(test.repository_id, test_ids, asked.until, asked.remark)
    else:
        stays.release(test.repository_id, test_ids, Departure.RELEASED, asked.author)
        keys = list(map(finding_key, test_ids))
        _act_on_problems(Problem.objects.filter(Q(findings__key__in=keys) | Q(cause__in=keys)).distinct(), asked)
    return link("test", test.pk)


def _act_on_benchmark(scope: Scope, asked: _Asked) -> str:
    """To acknowledge regressions is to mark them as intended, which any can be, with or without a finding."""
    regressions = list(marking.regressions_under(asked.key).filter(repository_id__in=list(scope.visible)))
    if not regressions or asked.action == Action.MUTE:
        return _act_on_finding(scope, asked).path

    if asked.action == Action.ACKNOWLEDGE:
        marking.mark(regressions, asked.remark)
    else:
        marking.unmark(regressions, asked.remark)
        _act_on_problems(Problem.objects.filter(findings__key=asked.key), asked)

    finding = Finding.objects.filter(key=asked.key).first()
    return finding.path if finding else link("series", regressions[0].series_id)

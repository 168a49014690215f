from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from django import forms
from django.db import transaction
from django.db.models import TextChoices
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.views.decorators.http import require_POST

from dashboards.events import TestsMuted
from dashboards.findings import actions
from dashboards.findings.models import TEST_KEY, Finding, Mute, Problem, Silence
from dashboards.kit.pages import find, page
from dashboards.kit.scope import Scope, link, whole_number
from ingest.errors import UserError
from ingest.models import Test
from ingest.work.wiring import emit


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


class _Subject(NamedTuple):
    repository_id: int
    path: str


def _read_form(request: HttpRequest) -> _Asked:
    form = MuteForm(request.POST)
    if not form.is_valid():
        name, problems = next(iter(form.errors.items()))
        raise UserError(f"The {name} is not right: {problems[0]} Go back and correct it.")
    return _Asked(**form.cleaned_data)


def _subject(scope: Scope, key: str) -> _Subject:
    # Any test can be quarantined, with or without a finding.
    if key.startswith(TEST_KEY):
        test_id = whole_number(key.removeprefix(TEST_KEY), "The test")
        test = find(scope, Test.objects.all(), pk=test_id)
        return _Subject(test.repository_id, link("test", test.pk))

    finding = find(scope, Finding.objects.all(), key=key)
    return _Subject(finding.repository_id, finding.path)


def _further_keys(asked: _Asked, subject: _Subject) -> list[str]:
    """Of the other parameter sets that were asked for with a test."""
    if not (asked.also and asked.key.startswith(TEST_KEY)):
        return []
    test_ids = [whole_number(text, "The test") for text in asked.also.split(",")]
    tests = Test.objects.filter(repository_id=subject.repository_id).in_bulk(test_ids)
    return [f"{TEST_KEY}{test_id}" for test_id in tests]


def _clear(key: str) -> None:
    Mute.objects.filter(key=key).delete()
    for problem in Problem.objects.filter(findings__key=key):
        actions.undo(problem, actions.Remark())


def _store(key: str, asked: _Asked, subject: _Subject, author: str) -> None:
    until = timezone.now() + timedelta(days=asked.days) if asked.days else None
    values = {
        "repository_id": subject.repository_id,
        "acknowledged": asked.action == Action.ACKNOWLEDGE,
        "note": asked.note,
        "link": asked.link,
        "made_at": timezone.now(),
        "until": until,
        "author": author,
    }
    Mute.objects.update_or_create(key=key, defaults=values)
    how = Silence.ACKNOWLEDGED if asked.action == Action.ACKNOWLEDGE else Silence.MUTED
    for problem in Problem.objects.filter(findings__key=key):
        actions.silence(problem, how, until, actions.Remark(author=author, text=asked.note, link=asked.link))


@require_POST
@page("home")
def mute(request: HttpRequest, scope: Scope) -> HttpResponse:
    asked = _read_form(request)
    subject = _subject(scope, asked.key)

    with transaction.atomic():
        for key in (asked.key, *_further_keys(asked, subject)):
            if asked.action == Action.CLEAR:
                _clear(key)
            else:
                _store(key, asked, subject, request.user.get_username())
        if asked.key.startswith(TEST_KEY):
            emit(TestsMuted(subject.repository_id))
    return redirect(subject.path)

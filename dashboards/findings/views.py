from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from django import forms
from django.db.models import TextChoices
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.views.decorators.http import require_POST

from dashboards.events import FindingsChanged
from dashboards.findings.models import TEST_KEY, Finding, Mute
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


@dataclass
class _Asked:
    key: str
    action: str
    note: str
    link: str
    days: int | None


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


def _clear(key: str) -> None:
    Mute.objects.filter(key=key).delete()
    emit(FindingsChanged())


def _store(asked: _Asked, subject: _Subject, author: str) -> None:
    until = timezone.now() + timedelta(days=asked.days) if asked.days else None
    values = {
        "repository_id": subject.repository_id,
        "acknowledged": asked.action == Action.ACKNOWLEDGE,
        "note": asked.note,
        "link": asked.link,
        "until": until,
        "author": author,
    }
    Mute.objects.update_or_create(key=asked.key, defaults=values)


@require_POST
@page("home")
def mute(request: HttpRequest, scope: Scope) -> HttpResponse:
    asked = _read_form(request)
    subject = _subject(scope, asked.key)

    if asked.action == Action.CLEAR:
        _clear(asked.key)
    else:
        _store(asked, subject, request.user.get_username())
    return redirect(subject.path)

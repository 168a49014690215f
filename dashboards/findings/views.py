from datetime import timedelta

from django import forms
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.views.decorators.http import require_POST

from dashboards.findings.models import Finding, Mute
from dashboards.kit.pages import find, page
from dashboards.kit.scope import Scope, link, whole_number
from ingest.errors import UserError
from ingest.models import Test
from ingest.work import Priority, later, owe


class MuteForm(forms.Form):
    key = forms.CharField(max_length=2000)
    action = forms.ChoiceField(choices=[(name, name) for name in ("acknowledge", "mute", "clear")])
    note = forms.CharField(max_length=500, required=False)
    link = forms.URLField(max_length=500, required=False, assume_scheme="https")
    days = forms.IntegerField(min_value=1, max_value=365, required=False)


@require_POST
@page("home")
def mute(request: HttpRequest, scope: Scope) -> HttpResponse:
    form = MuteForm(request.POST)
    if not form.is_valid():
        name, problems = next(iter(form.errors.items()))
        raise UserError(f"The {name} is not right: {problems[0]} Go back and correct it.")
    key, action, days = (form.cleaned_data[name] for name in ("key", "action", "days"))
    if key.startswith("test:"):  # any test can be quarantined, with or without a finding
        test = find(scope, Test.objects.all(), pk=whole_number(key[5:], "The test"))
        repository_id, path = test.repository_id, link("test", test.pk)
    elif finding := Finding.objects.filter(key=key, repository_id__in=list(scope.visible)).first():
        repository_id, path = finding.repository_id, finding.path
    else:
        raise Http404
    if action == "clear":
        Mute.objects.filter(key=key).delete()
        owe(later("announce", "all", None, Priority.ANNOUNCE))
    else:
        values = {"repository_id": repository_id, "acknowledged": action == "acknowledge"}
        values |= {"note": form.cleaned_data["note"], "link": form.cleaned_data["link"]}
        values |= {
            "until": timezone.now() + timedelta(days=days) if days else None,
            "author": request.user.get_username(),
        }
        Mute.objects.update_or_create(key=key, defaults=values)
    return redirect(path)

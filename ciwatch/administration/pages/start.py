"""The first start, and the credentials that it and other pages take."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from ciwatch.administration import saving
from ciwatch.administration.channel_form import TYPES, ChannelForm
from ciwatch.administration.credentials import CREDENTIALS, GITHUB_TOKEN, Credential
from ciwatch.administration.fields import MAX_TEXT
from ciwatch.administration.first_steps import RepositoryForm, Step, next_step
from ciwatch.administration.pages import channels, repositories
from ciwatch.administration.pages.frame import author_of, back, saying_errors, settings_page, shown
from dashboards.kit.confirmations import confirm
from dashboards.kit.pages import Page
from dashboards.kit.scope import Scope
from ingest import variables
from ingest.errors import UserError
from ingest.models import Repository

REPOSITORIES_TRIED = 3  # with a new token, while someone waits


@require_safe
@settings_page
def first_page(_request: HttpRequest, scope: Scope) -> Page:
    if scope.visible or next_step() not in (Step.TOKEN, Step.REPOSITORY):
        return repositories.listed(scope, RepositoryForm())
    return _steps(scope)


@settings_page
def start(request: HttpRequest, scope: Scope) -> Page | HttpResponse:
    if request.method != "POST":
        return _steps(scope)

    if request.POST.get("type") in TYPES:
        channel_form = ChannelForm(request.POST["type"], request.POST)
        if not channels.save(request, channel_form, None):
            return _steps(scope, channel_form=channel_form)
    else:
        repository_form = RepositoryForm(request.POST)
        if not repositories.add(request, repository_form):
            return _steps(scope, repository_form=repository_form)
    return redirect(scope.link("settings-start"))


def _steps(scope: Scope, **forms: object) -> Page:
    return shown(scope, "", "start", forms, "Set up ciwatch")


@require_POST
@settings_page
def credential(request: HttpRequest, scope: Scope, slug: str) -> HttpResponse:
    if slug not in CREDENTIALS:
        raise Http404
    chosen = CREDENTIALS[slug]
    with saying_errors(request):
        if "remove" in request.POST:
            saving.put_secret(chosen.variable, "", f"Removed the {chosen.noun}", author_of(request))
            confirm(request, f"The {chosen.noun} was removed.")
        else:
            _replace(request, chosen, request.POST.get("value", "").strip())
    return back(request, scope, "repositories")


def _replace(request: HttpRequest, chosen: Credential, value: str) -> None:
    if chosen.set_by:
        raise UserError(f"{chosen.set_by} is set where ciwatch runs, and wins; change it there.")
    if not (value and value.isprintable() and len(value) <= 2 * MAX_TEXT):
        raise UserError(f"Nothing was saved; give the {chosen.noun}, on one line.")

    try:
        with variables.trying({chosen.variable: value}):
            found = chosen.check()
    except UserError as error:
        raise UserError(f"Nothing was saved. {error}") from None

    change = f"Set the {chosen.noun}" if chosen.is_secret else f"Set the {chosen.noun} to {value}"
    saving.put_secret(chosen.variable, value, change, author_of(request))
    confirm(request, f"The {chosen.noun} is saved. {found}".strip())
    if chosen is GITHUB_TOKEN:
        for repository in Repository.objects.filter(paused=False)[:REPOSITORIES_TRIED]:
            repositories.tell_permissions(request, repository)

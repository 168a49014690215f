"""What the pages of Settings share: the menu, who is acting, and the way back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from http import HTTPStatus
from typing import Any, NamedTuple

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from ciwatch.administration.catalogue import TOPICS
from ciwatch.models import NO_LOGIN
from dashboards.kit.confirmations import way_back
from dashboards.kit.pages import DjangoView, Page, View, page
from dashboards.kit.scope import Scope
from ingest import settings_file
from ingest.errors import UserError, in_words


class MenuItem(NamedTuple):
    title: str
    url: str
    is_current: bool


def settings_page(view: View) -> DjangoView:
    """No copy is kept, since one may show a new token or link."""
    return never_cache(page("settings")(view))


def action(topic: str) -> Callable[[Callable[..., None]], DjangoView]:
    """For a form that changes something, says how that went, and leads back to its page."""

    def decorate(act: Callable[..., None]) -> DjangoView:
        @wraps(act)
        def respond(request: HttpRequest, scope: Scope, **arguments: object) -> HttpResponse:
            with saying_errors(request):
                act(request, **arguments)
            return back(request, scope, topic)

        return require_POST(settings_page(respond))

    return decorate


@contextmanager
def saying_errors(request: HttpRequest) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        messages.error(request, in_words(error))


def posted(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


def author_of(request: HttpRequest) -> str:
    return request.user.get_username() or NO_LOGIN


def back(request: HttpRequest, scope: Scope, topic: str) -> HttpResponse:
    return redirect(way_back(request) or scope.link("settings-topic", topic))


def shown(scope: Scope, topic: str, template: str, context: dict[str, Any], title: str = "") -> Page:
    menu = [MenuItem(each.title, scope.link("settings-topic", slug), slug == topic) for slug, each in TOPICS.items()]
    frame = {
        "menu": menu,
        "topic_url": scope.link("settings-topic", topic) if topic else "",
        "settings_problems": list(filter(None, (settings_file.problem(), settings_file.stored_problem()))),
    }
    is_refused = any(isinstance(value, forms.BaseForm) and value.errors for value in context.values())
    status = HTTPStatus.BAD_REQUEST if is_refused else HTTPStatus.OK
    return Page(f"settings/{template}.html", title or TOPICS[topic].title, frame | context, status=status)

"""Channels: their list, their form, and a test message."""

from typing import NamedTuple

from django.http import Http404, HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from ciwatch.administration import saving, wording
from ciwatch.administration.catalogue.telling import CHANNELS
from ciwatch.administration.channel_form import TYPES, ChannelForm
from ciwatch.administration.editors import Values, id_of
from ciwatch.administration.pages.entries import save_entry
from ciwatch.administration.pages.frame import action, back, posted, saying_errors, settings_page, shown
from ciwatch.administration.pages.topics import topic_page
from dashboards.kit.confirmations import confirm
from dashboards.kit.pages import Page
from dashboards.kit.scope import Scope
from dashboards.notify import config, health
from dashboards.notify.channels import send_test_message
from dashboards.notify.health import ChannelHealth, health_of
from ingest import variables
from ingest.errors import UserError


class ShownChannel(NamedTuple):
    name: str
    type: str
    routing: list[wording.Fact]
    health: ChannelHealth | None  # None if it is not in force
    set_in: str = ""  # unless it was set here
    id: str = ""
    warning: str = ""


def _routing(values: Values) -> list[wording.Fact]:
    return wording.facts_of(CHANNELS, {name: value for name, value in values.items() if name not in ("name", "type")})


def _channels() -> list[ShownChannel]:
    outside = config.channels_set_outside()
    found = []
    for name, channel in outside.items():
        set_in = "ciwatch.toml" if channel in config.CHANNELS.in_file() else channel.url_variable
        values = channel.model_dump(mode="json", exclude_unset=True)
        found.append(ShownChannel(name, TYPES[channel.type].title, _routing(values), health_of(channel), set_in))

    stored = CHANNELS.in_browser()
    for values, warning in zip(stored, CHANNELS.warnings(stored), strict=True):
        in_force = None if values["name"] in outside else config.channels().get(values["name"])
        found.append(
            ShownChannel(
                name=values["name"],
                type=TYPES[values["type"]].title,
                routing=_routing(values),
                health=health_of(in_force) if in_force else None,
                id=id_of(values),
                warning=warning,
            )
        )
    return found


@require_safe
@settings_page
def listed(_request: HttpRequest, scope: Scope) -> Page:
    return topic_page(scope, "channels", "channels", channels=_channels(), types=TYPES)


@settings_page
def new(request: HttpRequest, scope: Scope, type_name: str) -> Page | HttpResponse:
    if type_name not in TYPES:
        raise Http404
    return _form_page(request, scope, ChannelForm(type_name, posted(request)), None)


@settings_page
def edit(request: HttpRequest, scope: Scope, entry_id: str) -> Page | HttpResponse:
    with saying_errors(request):
        stored = saving.stored_entry(CHANNELS, entry_id)
        return _form_page(request, scope, ChannelForm(stored["type"], posted(request), stored), entry_id)
    return back(request, scope, "channels")


def _form_page(request: HttpRequest, scope: Scope, form: ChannelForm, entry_id: str | None) -> Page | HttpResponse:
    if form.is_bound and save(request, form, entry_id):
        return back(request, scope, "channels")
    title = f"{form.type.title} channel: {'add' if entry_id is None else 'edit'}"
    return shown(scope, "channels", "channel", {"form": form}, title)


def save(request: HttpRequest, form: ChannelForm, replacing: str | None) -> bool:
    """Whether it was saved. If it is to be tested, only one that takes the message is."""
    is_tested = "test" in request.POST
    if is_tested and form.is_valid():
        try:
            with variables.trying(form.secrets):
                send_test_message(form.settings)
        except UserError as error:
            again = " What is secret has to be typed again." if any(form.secrets.values()) else ""
            form.add_error(None, f"The test message failed, so nothing was saved. {health.as_of_one_try(error)}{again}")

    if not save_entry(request, CHANNELS, form, replacing, form.secrets):
        return False
    if is_tested:
        health.note_passed(form.settings)
        confirm(request, f"{form.settings.id} took a test message.")
    elif form.secrets or form.values.get("to") != form.stored.get("to"):
        health.note_untried(form.settings)
    return True


@action("channels")
def test(request: HttpRequest) -> None:
    channel = config.channels().get(request.POST.get("name", ""))
    if not channel:
        raise UserError("That channel has been removed, or renamed.")
    try:
        health.send_test(channel)
    except UserError as error:
        raise UserError(f"The test message to {channel.id} failed. {error}") from None
    confirm(request, f"{channel.id} took a test message.")

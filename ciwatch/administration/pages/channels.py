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
from dashboards.notify import config
from dashboards.notify.channels import ChannelHealth, health_of, send_test_message
from dashboards.notify.mending import note_working
from ingest import variables
from ingest.errors import UserError, in_words


class ShownChannel(NamedTuple):
    name: str
    type: str
    routing: list[wording.Fact]
    health: ChannelHealth | None  # None if it is not in force
    set_in: str = ""  # unless it was set here
    id: str = ""
    is_undecryptable: bool = False


def _routing(values: Values) -> list[wording.Fact]:
    return wording.facts_of(CHANNELS, {name: value for name, value in values.items() if name not in ("name", "type")})


def _channels() -> list[ShownChannel]:
    outside = config.channels_set_outside()
    found = []
    for name, channel in outside.items():
        set_in = "ciwatch.toml" if channel in config.CHANNELS.in_file() else channel.url_variable
        values = channel.model_dump(mode="json", exclude_unset=True)
        found.append(ShownChannel(name, TYPES[channel.type].title, _routing(values), health_of(channel), set_in))

    for values in CHANNELS.in_browser():
        in_force = None if values["name"] in outside else config.channels().get(values["name"])
        secret_names = [value for name, value in values.items() if name.endswith("_env")]
        found.append(
            ShownChannel(
                name=values["name"],
                type=TYPES[values["type"]].title,
                routing=_routing(values),
                health=health_of(in_force) if in_force else None,
                id=id_of(values),
                is_undecryptable=any(map(variables.is_undecryptable, secret_names)),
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
            again = " Enter its address again." if form.cleaned_data.get("address") else ""
            form.add_error(None, f"The test message failed, so nothing was saved. {_as_of_one_try(error)}{again}")

    if not save_entry(request, CHANNELS, form, replacing, form.secrets):
        return False
    if is_tested:
        _note_passed(request, form.settings.id)
    return True


@action("channels")
def test(request: HttpRequest) -> None:
    channel = config.channels().get(request.POST.get("name", ""))
    if not channel:
        raise UserError("That channel has been removed, or renamed.")
    try:
        send_test_message(channel)
    except UserError as error:
        raise UserError(f"The test message to {channel.id} failed. {_as_of_one_try(error)}") from None
    _note_passed(request, channel.id)


def _note_passed(request: HttpRequest, channel_id: str) -> None:
    note_working(channel_id)
    confirm(request, f"{channel_id} took a test message.")


def _as_of_one_try(error: UserError) -> str:
    """The outbox retries an alert, and nothing retries a test."""
    return in_words(error).replace("this is being retried", "try again in a moment")

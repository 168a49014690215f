"""A channel's form, which also takes its address and its secret."""

from secrets import token_hex
from typing import NamedTuple

from django import forms
from django.http import QueryDict

from ciwatch.administration.catalogue.telling import CHANNELS
from ciwatch.administration.credentials import check_stays_here
from ciwatch.administration.editors import Values
from ciwatch.administration.fields import Secret, check_is_no_secret
from ciwatch.administration.forms import SettingsForm
from dashboards.notify.config import BROWSER_PREFIX, channels, channels_set_outside
from ingest.errors import UserError
from ingest.parsers.patterns import Pattern
from ingest.variables import is_undecryptable, variable

_ADDRESS = Pattern(r"https?://[^\s/?#]+(/\S*)?")
_KEPT = "It is stored, and is never shown. Leave this empty to keep it."


class ChannelType(NamedTuple):
    title: str
    without: tuple[str, ...]  # the inputs that mean nothing to it
    address: str = ""  # where its address comes from, if it has one
    secret: str = ""
    needs_secret: bool = False


TYPES = {
    "slack": ChannelType("Slack", ("to", "keyword"), address="From the Incoming Webhooks of a Slack app."),
    "lark": ChannelType(
        "Lark",
        ("to",),
        address="From the settings of a custom bot in a Lark or Feishu group.",
        secret="Only if the bot checks signatures.",
    ),
    "email": ChannelType("Email", ("keyword", "mention")),
    "webhook": ChannelType(
        "Webhook",
        ("to", "keyword", "mention"),
        address="It is sent JSON.",
        secret="With which each request is signed.",
        needs_secret=True,
    ),
}


class ChannelForm(SettingsForm):
    def __init__(self, type_name: str, data: QueryDict | None = None, stored: Values | None = None) -> None:
        self.type_name = type_name
        self.type = TYPES[type_name]
        self.stored = stored or {}
        self.secrets: dict[str, str] = {}  # those that were typed, by their variables; an empty one is to go

        hidden = {"type": type_name} | {name: value for name, value in self.stored.items() if name.endswith("_env")}
        free_name = {} if type_name in channels() else {"name": type_name}
        super().__init__(
            CHANNELS, data, stored or free_name, hidden=hidden, without=self.type.without, auto_id=f"{type_name}-%s"
        )
        self.fields["name"].required = True
        self.fields["name"].validators.append(check_is_no_secret)
        if stored and stored["name"] not in channels_set_outside():
            self.fields["name"].disabled = True
            self.fields["name"].help_text = "It stays, since what the channel was told is kept under its name."
        self._add_secret_fields()
        self.order_fields(["name", "address", "secret", "without_secret"])

    def _add_secret_fields(self) -> None:
        has_address = bool(variable(self.stored.get("url_env", "")))
        has_secret = bool(variable(self.stored.get("secret_env", "")))
        if self.type.address:
            help_text = _KEPT if has_address else self.type.address
            self.fields["address"] = Secret(label="Webhook address", help_text=help_text, required=not has_address)
        if self.type.secret:
            help_text = _KEPT if has_secret else self.type.secret
            is_lost = is_undecryptable(self.stored.get("secret_env", "")) and not self.data.get("without_secret")
            required = is_lost or (self.type.needs_secret and not has_secret)
            self.fields["secret"] = Secret(label="Signing secret", help_text=help_text, required=required)
        if "secret_env" in self.stored and not self.type.needs_secret:
            self.fields["without_secret"] = forms.BooleanField(label="Forget the signing secret", required=False)

    def clean_name(self) -> str:
        name = " ".join(self.cleaned_data["name"].split())
        if name in channels() and name != self.stored.get("name"):
            raise forms.ValidationError("Another channel has this name.")
        return name

    def clean_address(self) -> str:
        address = self.cleaned_data["address"]
        if not address:
            return ""
        if not (_ADDRESS.fullmatch(address) and address.isprintable()):
            raise forms.ValidationError("Give the whole address, which starts with https:// and holds no space.")
        try:
            check_stays_here(address)
        except UserError as error:
            raise forms.ValidationError(str(error)) from None
        return address

    def clean(self) -> None:
        if self.cleaned_data.get("without_secret"):
            self.secrets[self.hidden.pop("secret_env")] = ""
        for field, setting in (("address", "url_env"), ("secret", "secret_env")):
            if typed := self.cleaned_data.get(field):
                # The form never chooses the name, or it could have any variable of the server sent somewhere.
                name = self.hidden.setdefault(setting, BROWSER_PREFIX + token_hex(8).upper())
                self.secrets[name] = typed
        super().clean()

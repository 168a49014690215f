"""What a page says once, after a person has acted, with a way to take the action back."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec
from django.contrib import messages
from django.http import HttpRequest
from django.utils.http import url_has_allowed_host_and_scheme
from msgspec import Struct


class Reversal(Struct, frozen=True):
    """The form that Undo posts."""

    path: str
    fields: Mapping[str, str]


class Confirmation(NamedTuple):
    text: str
    look: str  # its class in the style sheet
    reversal: Reversal | None


_LOOKS = {messages.WARNING: "warn", messages.ERROR: "bad"}


def confirm(request: HttpRequest, text: str, reversal: Reversal | None = None) -> None:
    messages.success(request, text, extra_tags=msgspec.json.encode(reversal).decode())


def way_back(request: HttpRequest) -> str:
    """The page of ours that the form was on, if it says."""
    path = request.POST.get("next", "")
    is_ours = path.startswith("/") and path.isprintable() and url_has_allowed_host_and_scheme(path, allowed_hosts=None)
    return path if is_ours else ""


def confirmations(request: HttpRequest) -> list[Confirmation]:
    """Reading them uses them up, so a page that only refreshes itself leaves them for the one that is awaited."""
    if "HX-Request" in request.headers:
        return []

    found = []
    for message in messages.get_messages(request):
        reversal = msgspec.json.decode(message.extra_tags or "null", type=Reversal | None)
        found.append(Confirmation(message.message, _LOOKS.get(message.level, "good"), reversal))
    return found

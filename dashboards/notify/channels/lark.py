"""Lark's and Feishu's custom bots. They report failure inside an HTTP 200."""

import base64
import hashlib
import hmac
import os
import time
from collections.abc import Sequence

from dashboards.kit.words import shortened
from dashboards.notify import wording
from dashboards.notify.channels.http import JsonObject, encoded, post
from dashboards.notify.config import Channel
from dashboards.notify.mentions import ids_to_mention
from dashboards.notify.message import Item, Message, Mood, Undeliverable, all_findings_url, fenced
from ingest.variables import secret

MAX_BYTES = 19_000  # of 20 KB, leaving room for the signature
MAX_ITEMS = 12  # as on Slack
MAX_TITLE = 200  # a header shows only a few lines
THROTTLED = 11232

_COLOURS = {
    Mood.GOOD: "green",
    Mood.BAD: "red",
    Mood.PLAIN: "blue",
}
# The codes with which trying again does not help.
_CURES = {
    19001: "The hook is not valid; copy its address again.",
    19021: "The signature was refused; check the secret (the channel's, or LARK_SECRET) and this machine's clock.",
    19022: "This machine's address is not on the bot's allow list; add it.",
    19024: "The bot requires a keyword; set the channel's `keyword`, in Settings or ciwatch.toml.",
}


class _CardRefused(Undeliverable):
    """With a code that does not say why."""


def send(channel: Channel, message: Message) -> None:
    if ids_to_mention(channel, message.items):
        try:
            _send_card(channel, payload(message, channel))
            return
        except Undeliverable as error:
            if not (error.permanent or isinstance(error, _CardRefused)):
                raise
        # One id that the group does not know may fail the whole card.
        channel = channel.model_copy(update={"mention": False})
    _send_card(channel, payload(message, channel))


def _send_card(channel: Channel, document: JsonObject) -> None:
    if key := _signing_key(channel):
        timestamp = str(int(time.time()))
        document["timestamp"] = timestamp
        document["sign"] = signature(timestamp, key)

    reply = post(channel, encoded(document))
    try:
        code = int(reply.json()["code"])
    except (ValueError, KeyError, TypeError):
        raise Undeliverable(f"Its answer is not Lark's; check {channel.address_in_words}.") from None

    if code in _CURES:
        raise Undeliverable(f"Lark answered code {code}. {_CURES[code]}", permanent=True)
    if code == THROTTLED:
        raise Undeliverable(f"Lark answered code {code}. It is throttling; this is being retried.")
    if code:
        raise _CardRefused(f"Lark answered code {code}. It is throttling, or refused the card; this is being retried.")


def _signing_key(channel: Channel) -> str:
    if channel.secret_env:
        return secret(channel.secret_env)
    return "" if channel.is_from_browser else os.environ.get("LARK_SECRET", "").strip()


def signature(timestamp: str, key: str) -> str:
    """Lark signs an empty message, with the timestamp as a part of the key."""
    signed = hmac.new(f"{timestamp}\n{key}".encode(), b"", hashlib.sha256)
    return base64.b64encode(signed.digest()).decode()


def payload(message: Message, channel: Channel) -> JsonObject:
    """The card with the most items that fits."""
    for shown in range(MAX_ITEMS, 0, -1):
        document = _card(message, channel, shown)
        if len(encoded(document)) <= MAX_BYTES:
            break
    return document


def _card(message: Message, channel: Channel, shown: int) -> JsonObject:
    elements = []
    for item in message.items[:shown]:
        elements.extend(_item_elements(message, item))
        elements.extend(_mentions(channel, [item]))
        elements.append(_button(item.url, message.say(wording.OPEN_LINK)))

    if left_out := message.items[shown:]:
        elements.append(_button(all_findings_url(), message.say(wording.MORE, len(left_out))))
        elements.extend(_mentions(channel, left_out))

    title = f"{channel.keyword} {message.title}".strip()
    header = {
        "template": _COLOURS[message.mood],
        "title": _plain(shortened(title, MAX_TITLE)),
    }
    return {"msg_type": "interactive", "card": {"header": header, "elements": elements}}


def _item_elements(message: Message, item: Item) -> list[JsonObject]:
    heading = message.heading(item) if message.is_list else ""  # otherwise it is the card's title
    elements = [_paragraph([heading, message.origin(item)] if heading or item.repository else [item.title])]
    if item.error:
        elements.append({"tag": "markdown", "content": _without_tags(fenced(item.error))})
    if lines := message.lines(item):
        elements.append(_paragraph(lines))
    return elements


def _mentions(channel: Channel, items: Sequence[Item]) -> list[JsonObject]:
    tags = " ".join(f"<at id={each}></at>" for each in ids_to_mention(channel, items))
    return [{"tag": "div", "text": {"tag": "lark_md", "content": tags}}] if tags else []


def _paragraph(lines: Sequence[str]) -> JsonObject:
    return {"tag": "div", "text": _plain("\n".join(filter(None, lines)))}


def _button(url: str, text: str) -> JsonObject:
    button = {"tag": "button", "text": _plain(text), "url": url, "type": "default"}
    return {"tag": "action", "actions": [button]}


def _plain(text: str) -> JsonObject:
    return {"tag": "plain_text", "content": _without_tags(text)}


def _without_tags(text: str) -> str:
    return text.replace("<", "＜")  # so that no client ever sees an <at> tag

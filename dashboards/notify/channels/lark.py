"""Lark's and Feishu's custom bots. They report failure inside an HTTP 200."""

import base64
import hashlib
import hmac
import os
import time

from dashboards.kit.words import shortened
from dashboards.notify.channels.http import JsonObject, encoded, post
from dashboards.notify.config import Channel
from dashboards.notify.message import Item, Message, Mood, Undeliverable, all_findings_url
from ingest.config import secret

MAX_BYTES = 19_000  # of 20 KB, leaving room for the signature
MAX_ITEMS = 12  # as on Slack
MAX_TITLE = 200  # a header shows only a few lines

_COLOURS = {
    Mood.GOOD: "green",
    Mood.BAD: "red",
    Mood.PLAIN: "blue",
}
# The codes with which trying again does not help.
_CURES = {
    19001: "The hook is not valid; copy its address again.",
    19021: "The signature was refused; check the secret (LARK_SECRET) and this machine's clock.",
    19022: "This machine's address is not on the bot's allow list; add it.",
    19024: "The bot requires a keyword; set `keyword` for the channel in ciwatch.toml.",
}


def send(channel: Channel, message: Message) -> None:
    document = payload(message, channel.keyword)
    if key := _signing_key(channel):
        timestamp = str(int(time.time()))
        document["timestamp"] = timestamp
        document["sign"] = signature(timestamp, key)

    reply = post(channel, encoded(document))
    try:
        code = int(reply.json()["code"])
    except (ValueError, KeyError, TypeError):
        raise Undeliverable(f"Its answer is not Lark's; check {channel.url_variable}.") from None

    if code:
        cure = _CURES.get(code, "It is throttling, or refused the card; this is being retried.")
        raise Undeliverable(f"Lark answered code {code}. {cure}", permanent=code in _CURES)


def _signing_key(channel: Channel) -> str:
    if channel.secret_env:
        return secret(channel.secret_env)
    return os.environ.get("LARK_SECRET", "").strip()


def signature(timestamp: str, key: str) -> str:
    """Lark signs an empty message, with the timestamp as a part of the key."""
    signed = hmac.new(f"{timestamp}\n{key}".encode(), b"", hashlib.sha256)
    return base64.b64encode(signed.digest()).decode()


def payload(message: Message, keyword: str = "") -> JsonObject:
    """The card with the most items that fits."""
    for shown in range(MAX_ITEMS, 0, -1):
        document = _card(message, keyword, shown)
        if len(encoded(document)) <= MAX_BYTES:
            break
    return document


def _card(message: Message, keyword: str, shown: int) -> JsonObject:
    elements = []
    for item in message.items[:shown]:
        elements.append(_paragraph(message, item))
        elements.append(_button(item.url, message.wording.open_link))

    left_out = len(message.items) - shown
    if left_out > 0:
        elements.append(_button(all_findings_url(), message.wording.more.format(left_out)))

    title = f"{keyword} {message.title}".strip()
    header = {
        "template": _COLOURS[message.mood],
        "title": _plain(shortened(title, MAX_TITLE)),
    }
    return {"msg_type": "interactive", "card": {"header": header, "elements": elements}}


def _paragraph(message: Message, item: Item) -> JsonObject:
    lines = [item.repository, *message.lines(item)]
    if message.is_list:  # otherwise the heading is the card's title
        lines.insert(0, message.heading(item))

    text = "\n".join(filter(None, lines))
    return {"tag": "div", "text": _plain(text or item.title)}


def _button(url: str, text: str) -> JsonObject:
    button = {"tag": "button", "text": _plain(text), "url": url, "type": "default"}
    return {"tag": "action", "actions": [button]}


def _plain(text: str) -> JsonObject:
    return {"tag": "plain_text", "content": text.replace("<", "＜")}  # so that no client ever sees an <at> tag

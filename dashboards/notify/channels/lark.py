"""Lark's and Feishu's custom bots. They report failure inside an HTTP 200."""

import base64
import hashlib
import hmac
import os
import time
from typing import Any

from dashboards.kit.words import shortened
from dashboards.notify.channels.http import encoded, post
from dashboards.notify.config import Channel
from dashboards.notify.message import Message, Undeliverable, absolute
from ingest.config import secret

MAX_BYTES = 19_000  # of 20 KB, leaving room for the signature
MAX_ITEMS = 12
_COLOURS = {"good": "green", "bad": "red", "plain": "blue"}
_CURES = {
    19001: "The hook is not valid; copy its address again.",
    19021: "The signature was refused; check the secret (LARK_SECRET) and this machine's clock.",
    19022: "This machine's address is not on the bot's allow list; add it.",
    19024: "The bot requires a keyword; set `keyword` for the channel in ciwatch.toml.",
}


def signature(timestamp: str, key: str) -> str:
    return base64.b64encode(hmac.new(f"{timestamp}\n{key}".encode(), b"", hashlib.sha256).digest()).decode()


def _plain(text: str) -> dict[str, str]:
    return {"tag": "plain_text", "content": text.replace("<", "＜")}  # so that no client ever sees an <at> tag


def _button(url: str, text: str) -> dict[str, Any]:
    return {"tag": "action", "actions": [{"tag": "button", "text": _plain(text), "url": url, "type": "default"}]}


def payload(message: Message, keyword: str = "", shown: int = MAX_ITEMS) -> dict[str, Any]:
    elements: list[dict[str, Any]] = []
    for item in message.items[:shown]:
        lines = [message.heading(item) * message.is_list, item.repository, *message.lines(item)]
        elements += [
            {"tag": "div", "text": _plain("\n".join(filter(None, lines)) or item.title)},
            _button(item.url, message.word("open")),
        ]
    if more := len(message.items[shown:]):
        elements.append(_button(absolute("/?all=1"), message.word("more", more)))
    title = shortened(f"{keyword} {message.title}".strip(), 200)
    card = {"header": {"template": _COLOURS[message.mood], "title": _plain(title)}, "elements": elements}
    document = {"msg_type": "interactive", "card": card}
    return document if shown == 1 or len(encoded(document)) <= MAX_BYTES else payload(message, keyword, shown - 1)


def send(channel: Channel, message: Message) -> None:
    document = payload(message, channel.keyword)
    if key := secret(channel.secret_env) if channel.secret_env else os.environ.get("LARK_SECRET", "").strip():
        timestamp = str(int(time.time()))
        document |= {"timestamp": timestamp, "sign": signature(timestamp, key)}
    reply = post(channel, encoded(document))
    try:
        code = int(reply.json()["code"])
    except (ValueError, KeyError, TypeError):
        raise Undeliverable(f"Its answer is not Lark's; check {channel.url_variable}.") from None
    if code:
        cure = _CURES.get(code, "It is throttling, or refused the card; this is being retried.")
        raise Undeliverable(f"Lark answered code {code}. {cure}", permanent=code in _CURES)

"""Slack's incoming webhooks. A stranger's text goes only in plain_text, where nothing is a mention or markup."""

from html import escape
from typing import Any

from dashboards.kit.words import shortened
from dashboards.notify.channels.http import encoded, post
from dashboards.notify.config import Channel
from dashboards.notify.message import Message, absolute

MAX_ITEMS = 12  # at three blocks each, within Slack's 50
_MARKS = {"good": "✅", "bad": "🔴", "plain": "📋"}


def _escaped(text: str, length: int) -> str:
    while len(escape(text, quote=False)) > length:
        text = shortened(text, min(length, len(text) * 9 // 10))
    return escape(text, quote=False)


def _plain(text: str, length: int) -> dict[str, Any]:
    return {"type": "plain_text", "text": _escaped(text, length), "emoji": False}


def _link(url: str, text: str) -> dict[str, Any]:
    target = escape(url, quote=False).replace("|", "%7C")
    return {"type": "context", "elements": [{"type": "mrkdwn", "text": f"<{target}|{text}>", "verbatim": True}]}


def payload(message: Message) -> dict[str, Any]:
    blocks = [{"type": "header", "text": _plain(f"{_MARKS[message.mood]} {message.title}", 150)}]
    for item in message.items[:MAX_ITEMS]:
        whole_heading = [message.heading(item)] if message.is_list or len(message.title) > 140 else []
        if lines := [*whole_heading, *message.lines(item)]:
            blocks.append({"type": "section", "text": _plain("\n".join(lines), 3000)})
        blocks.append(_link(item.url, " · ".join(filter(None, (item.repository, message.word("open"))))))
    if more := len(message.items[MAX_ITEMS:]):
        blocks.append(_link(absolute("/?all=1"), message.word("more", more)))
    # The notification text is parsed for bare mentions.
    return {"text": _escaped(message.title.replace("@", "@\u200b"), 300), "mrkdwn": False, "blocks": blocks}


def send(channel: Channel, message: Message) -> None:
    post(channel, encoded(payload(message)))

"""Slack's incoming webhooks. A stranger's text goes only in plain_text, where nothing is a mention or markup."""

from html import escape

from dashboards.kit.words import shortened
from dashboards.notify.channels.http import JsonObject, encoded, post
from dashboards.notify.config import Channel
from dashboards.notify.message import Item, Message, Mood, all_findings_url

MAX_ITEMS = 12  # at three blocks each, within Slack's 50
MAX_HEADER = 150  # Slack's limit, in characters
MAX_SECTION = 3000  # likewise
MAX_NOTIFICATION = 300  # more than a phone shows
LONG_TITLE = 140  # the header may cut a longer one, so it is repeated whole below

_MARKS = {
    Mood.GOOD: "✅",
    Mood.BAD: "🔴",
    Mood.PLAIN: "📋",
}


def send(channel: Channel, message: Message) -> None:
    post(channel, encoded(payload(message)))


def payload(message: Message) -> JsonObject:
    header = f"{_MARKS[message.mood]} {message.title}"
    blocks: list[JsonObject] = [{"type": "header", "text": _plain(header, MAX_HEADER)}]
    for item in message.items[:MAX_ITEMS]:
        blocks.extend(_item_blocks(message, item))

    left_out = len(message.items) - MAX_ITEMS
    if left_out > 0:
        blocks.append(_link(all_findings_url(), message.wording.more.format(left_out)))

    # The notification text is parsed for bare mentions.
    notification = message.title.replace("@", "@\u200b")
    return {"text": _escaped(notification, MAX_NOTIFICATION), "mrkdwn": False, "blocks": blocks}


def _item_blocks(message: Message, item: Item) -> list[JsonObject]:
    lines = message.lines(item)
    if message.is_list or len(message.title) > LONG_TITLE:
        lines.insert(0, message.heading(item))

    blocks: list[JsonObject] = []
    if lines:
        blocks.append({"type": "section", "text": _plain("\n".join(lines), MAX_SECTION)})

    label = message.wording.open_link
    if item.repository:
        label = f"{item.repository} · {label}"
    blocks.append(_link(item.url, label))
    return blocks


def _plain(text: str, length: int) -> JsonObject:
    return {"type": "plain_text", "text": _escaped(text, length), "emoji": False}


def _link(url: str, label: str) -> JsonObject:
    target = escape(url, quote=False).replace("|", "%7C")
    element = {"type": "mrkdwn", "text": f"<{target}|{label}>", "verbatim": True}
    return {"type": "context", "elements": [element]}


def _escaped(text: str, length: int) -> str:
    """Slack counts the escaped text, and cutting that could split an entity. So the text loses a tenth at a time."""
    while len(escape(text, quote=False)) > length:
        nine_tenths = len(text) * 9 // 10
        text = shortened(text, min(length, nine_tenths))
    return escape(text, quote=False)

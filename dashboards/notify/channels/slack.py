"""Slack's incoming webhooks. A stranger's text is escaped, and goes only in plain_text or in a block of code."""

from collections.abc import Sequence
from html import escape

from requests import Response

from dashboards.kit.words import shortened
from dashboards.notify import wording
from dashboards.notify.channels.http import JsonObject, encoded, post
from dashboards.notify.config import Channel
from dashboards.notify.mentions import ids_to_mention
from dashboards.notify.message import Item, Message, Mood, Undeliverable, all_findings_url, fenced

MAX_ITEMS = 12
MAX_BLOCKS = 48  # of Slack's 50; two are kept for what is left out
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
    reply = post(channel, encoded(payload(message, channel)))
    if _is_from_something_else(reply):
        raise Undeliverable(f"Its answer is not Slack's; check {channel.address_in_words}.", permanent=True)


def _is_from_something_else(reply: Response) -> bool:
    """A sign-in page and Lark's refusal both come with a 200. Chats that imitate Slack need not answer "ok"."""
    if reply.text.lstrip().startswith("<"):
        return True
    try:
        answer = reply.json()
    except ValueError:
        return False
    return isinstance(answer, dict) and (answer.get("ok") is False or answer.get("code") not in (None, 0, 200))


def payload(message: Message, channel: Channel) -> JsonObject:
    header = f"{_MARKS[message.mood]} {message.title}"
    blocks: list[JsonObject] = [{"type": "header", "text": _plain(header, MAX_HEADER)}]
    shown = 0
    for item in message.items[:MAX_ITEMS]:
        of_item = _item_blocks(message, item, channel)
        if len(blocks) + len(of_item) > MAX_BLOCKS:
            break
        blocks.extend(of_item)
        shown += 1

    if left_out := message.items[shown:]:
        blocks.append(_link(all_findings_url(), message.say(wording.MORE, len(left_out))))
        if mentions := _mentions(channel, left_out):
            blocks.append(_markup(mentions))

    # The notification text is parsed for bare mentions.
    title = _escaped(message.title.replace("@", "@\u200b"), MAX_NOTIFICATION)
    notification = f"{title} {_mentions(channel, message.items)}".strip()
    return {"text": notification, "mrkdwn": False, "blocks": blocks}


def _item_blocks(message: Message, item: Item, channel: Channel) -> list[JsonObject]:
    blocks = []
    if message.is_list or len(message.title) > LONG_TITLE:
        blocks.append(_section(message.heading(item)))
    if item.error:
        blocks.append(_markup(_escaped(fenced(item.error), MAX_SECTION)))
    if lines := message.lines(item):
        blocks.append(_section("\n".join(lines)))
    if mentions := _mentions(channel, [item]):
        blocks.append(_markup(mentions))

    label = " · ".join(filter(None, (message.origin(item), message.say(wording.OPEN_LINK))))
    blocks.append(_link(item.url, label))
    return blocks


def _mentions(channel: Channel, items: Sequence[Item]) -> str:
    ids = ids_to_mention(channel, items)
    return " ".join(f"<!subteam^{each}>" if each.startswith("S") else f"<@{each}>" for each in ids)


def _section(text: str) -> JsonObject:
    return {"type": "section", "text": _plain(text, MAX_SECTION)}


def _markup(text: str) -> JsonObject:
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}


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

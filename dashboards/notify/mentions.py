"""Whom a message mentions. Only an id from ciwatch.toml can be one; an owner's name merely chooses among them."""

from collections.abc import Iterable, Sequence

from dashboards.notify.config import MENTIONS, Channel
from dashboards.notify.message import Item
from dashboards.problems.owner_rules import plain_name

MAX_MENTIONS = 50  # in one place of a message


def ids_of(channel: Channel, owners: Iterable[str]) -> list[str]:
    if not channel.mention:
        return []

    names = {plain_name(owner) for owner in owners}
    ids: list[str] = []
    for mention in MENTIONS.get():
        if names.intersection(map(plain_name, mention.owner)):
            ids.extend(mention.ids_in(channel.type))
    return list(dict.fromkeys(ids))[:MAX_MENTIONS]


def ids_to_mention(channel: Channel, items: Sequence[Item]) -> list[str]:
    return ids_of(channel, (owner for item in items if item.asks_for_its_owners for owner in item.owners))

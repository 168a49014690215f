"""When the digest goes, and to whom: once a week, also across restarts, and late rather than never."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, time, timedelta
from typing import NamedTuple

from django.db import transaction
from django.template.loader import render_to_string
from django.utils import timezone

from dashboards.config import zone
from dashboards.events import DigestWritten
from dashboards.kinds import TIME_PUSHES, WeekKey
from dashboards.kit.scope import Scope, link
from dashboards.notify.backlog import Backlog
from dashboards.notify.config import DAYS, DIGEST, Channel, channels, digest_recipients
from dashboards.notify.digest_content import Content, compose
from dashboards.notify.digest_of_owners import Whose, compose_for
from dashboards.notify.message import Item, absolute
from dashboards.notify.models import Digest, Letter, Unsubscribed
from dashboards.notify.outbox import Outgoing, add_alerts
from dashboards.notify.subscriptions import UNSUBSCRIBE_PLACEHOLDER
from dashboards.notify.wording import Occasion
from dashboards.problems.owner_rules import is_any_of
from ingest.config import matches
from ingest.errors import NotYet
from ingest.models import Repository
from ingest.models.base import content_id
from ingest.work.queue import pending
from ingest.work.types import Task
from ingest.work.wiring import emit

# After a restart, the digest waits for the facts to catch up, but for no more than about ten minutes.
CATCH_UP_WAITS = 120
FIRST_WAIT_S = 0.2  # each wait is this much longer than the last
LONGEST_WAIT_S = 5

RepositoryIds = frozenset[int]


class _Audience(NamedTuple):
    """Those who are mailed the same digest."""

    repository_ids: RepositoryIds
    whose: Whose


class _Card(NamedTuple):
    """The digest in brief, for a chat channel."""

    channel: Channel
    audience: _Audience
    content: Content  # in its language


def last_due(now: datetime) -> datetime:
    settings = DIGEST.get()
    today = now.astimezone(zone()).date()
    days_since = (today.weekday() - DAYS.index(settings.day)) % len(DAYS)

    due = datetime.combine(today - timedelta(days=days_since), time(settings.hour), zone())
    return due if due <= now else due - timedelta(weeks=1)


def unwritten_week() -> str | None:
    """The week whose digest is due and not yet written.

    Digests go by their ISO week, so that moving the day or the hour does not send one twice.
    """
    due = last_due(timezone.now())
    week = f"{due:%G-W%V}"
    was_watching = Repository.objects.filter(added_at__lt=due).exists()
    return week if was_watching and not _is_written(week) else None


def _is_written(key: str) -> bool:
    return Digest.objects.filter(key__startswith=key).exists()


def write_weekly(task: Task[WeekKey]) -> None:
    is_behind = Backlog().has_current_work() or pending().filter(kind=TIME_PUSHES.name).exists()
    if task.waits < CATCH_UP_WAITS and is_behind:
        wait_s = min(FIRST_WAIT_S * (task.waits + 1), LONGEST_WAIT_S)
        raise NotYet(timedelta(seconds=wait_s), essential=True)
    write(task.key.week)


def write(key: str, only_owner: str = "") -> list[Letter]:
    """Stores a digest for each audience and has it sent, unless that was done under this key before.

    With `only_owner`, that is done only for the recipients and channels that take this owner's problems.
    """
    # Composing reads many reports, so it is done outside the transaction.
    scope = Scope.of({})
    audiences = _audiences(scope)
    if only_owner:
        audiences = {each: to for each, to in audiences.items() if each.whose.includes([only_owner])}
    cards = _cards(scope, only_owner)
    for card in cards:
        if not card.audience.whose:  # its figures lead to the whole digest of their week
            audiences.setdefault(card.audience, [])
    contents = {each: content_for(_narrowed(scope, each.repository_ids), each.whose) for each in audiences}

    with transaction.atomic():
        if _is_written(key):
            return []

        letters = []
        paths = {}
        for audience, addresses in audiences.items():
            digest = _store(key, audience, contents[audience])
            paths[audience] = link("digest", digest.pk)
            unsent = [Letter(digest=digest, address=address) for address in addresses]
            letters.extend(Letter.objects.bulk_create(unsent))
        emit(DigestWritten([letter.pk for letter in letters]))

        for card in cards:
            path = link("home") if card.audience.whose else paths[card.audience]
            items = [_overview(card.content, card.channel.language, path), *card.content.top]
            add_alerts(card.channel, [Outgoing(item) for item in items])
    return letters


def content_for(scope: Scope, whose: Whose, language: str = "en") -> Content:
    return compose_for(scope, whose, language) if whose else compose(scope, language)


def has_readers(only_owner: str = "") -> bool:
    groups = [group for group in digest_recipients() if not only_owner or is_any_of(group.owners, [only_owner])]
    return bool(groups or _channels(only_owner))


def _audiences(scope: Scope) -> dict[_Audience, list[str]]:
    """An address gets one digest of all the repositories that it is listed for, and one for each list of owners."""
    wanted: dict[tuple[str, Whose], set[int]] = defaultdict(set)
    for group in digest_recipients():
        ids = _matching(scope, group.repositories)
        whose = Whose(tuple(sorted(group.owners)))
        for address in group.to:
            wanted[address.lower(), whose].update(ids)

    unsubscribed = set(Unsubscribed.objects.values_list("address", flat=True))
    audiences: dict[_Audience, list[str]] = defaultdict(list)
    audiences[_Audience(frozenset(scope.ids), Whose())] = []  # the page of past digests has one even with no readers
    for (address, whose), wanted_ids in wanted.items():
        if wanted_ids and address not in unsubscribed:
            audiences[_Audience(frozenset(wanted_ids), whose)].append(address)
    return audiences


def _matching(scope: Scope, patterns: Sequence[str]) -> RepositoryIds:
    repositories = scope.repositories.values()
    return frozenset(repository.pk for repository in repositories if matches(patterns, repository.full_name))


def _narrowed(scope: Scope, ids: RepositoryIds) -> Scope:
    repositories = {pk: repository for pk, repository in scope.repositories.items() if pk in ids}
    return replace(scope, repositories=repositories)


def _channels(only_owner: str) -> list[Channel]:
    wanting = [channel for channel in channels().values() if channel.digest]
    return [channel for channel in wanting if not only_owner or channel.takes([only_owner])]


def _cards(scope: Scope, only_owner: str) -> list[_Card]:
    cards = []
    for channel in _channels(only_owner):
        if ids := _matching(scope, channel.repositories):
            whose = Whose(channel.owners, channel.unowned)
            content = content_for(_narrowed(scope, ids), whose, channel.language)
            cards.append(_Card(channel, _Audience(ids, whose), content))
    return cards


def _overview(content: Content, language: str, path: str) -> Item:
    sentences = [*content.notes, *(headline.sentence for headline in content.headlines)]
    sentences += [headline.note for headline in content.headlines if headline.note]
    return Item(
        Occasion.DIGEST,
        content.period.in_language(language),
        details=[sentence.in_language(language) for sentence in sentences],
        path=path,
    )


def _store(key: str, audience: _Audience, content: Content) -> Digest:
    repository_ids = sorted(audience.repository_ids)
    return Digest.objects.create(
        key=f"{key} {content_id(repository_ids, *audience.whose.owners)}",
        repository_ids=repository_ids,
        created_at=timezone.now(),
        subject=content.subject,
        html=rendered(content, "html"),
        text=rendered(content, "txt"),
    )


def rendered(content: Content, suffix: str, unsubscribe: str = UNSUBSCRIBE_PLACEHOLDER) -> str:
    context = {"digest": content, "home": absolute(""), "unsubscribe": unsubscribe}
    return render_to_string(f"notify/digest.{suffix}", context)

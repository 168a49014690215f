"""When the digest goes, and to whom: once a week, also across restarts, and late rather than never."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime, time, timedelta

from django.core import signing
from django.db import transaction
from django.template.loader import render_to_string
from django.utils import timezone

from dashboards.config import zone
from dashboards.events import DigestWritten
from dashboards.kinds import LetterKey, WeekKey
from dashboards.kit.scope import Scope, link
from dashboards.notify.backlog import Backlog
from dashboards.notify.channels.email import mail
from dashboards.notify.config import DAYS, DIGEST, channels, digest_recipients
from dashboards.notify.digest_content import Content, compose
from dashboards.notify.message import Event, Item, Undeliverable, absolute
from dashboards.notify.models import Digest, Letter, Unsubscribed
from dashboards.notify.outbox import enqueue
from ingest.config import matches
from ingest.errors import NotYet, Unavailable
from ingest.models import Repository
from ingest.models.base import content_id
from ingest.work.types import Task
from ingest.work.wiring import emit

UNSUBSCRIBE = "https://unsubscribe.invalid/"  # stands for each reader's own link in the stored copy
SALT = "digest-unsubscribe"
CATCH_UP_TRIES = 120  # of five seconds, for which it waits for the facts after a restart


def last_due(now: datetime) -> datetime:
    settings, local = DIGEST.get(), now.astimezone(zone())
    day = local.date() - timedelta(days=(local.weekday() - DAYS.index(settings.day)) % 7)
    due = datetime.combine(day, time(settings.hour), zone())
    return due if due <= now else due - timedelta(days=7)


def _week(due: datetime) -> str:
    """So that moving the day or the hour does not send a week's digest twice."""
    return f"{due:%G-W%V}"


def week_owed() -> str | None:
    due = last_due(timezone.now())
    is_watched = Repository.objects.filter(added_at__lt=due).exists()
    if is_watched and not Digest.objects.filter(key__startswith=_week(due)).exists():
        return _week(due)
    return None


def write_weekly(task: Task[WeekKey]) -> None:
    if task.waits < CATCH_UP_TRIES and Backlog().has_current_work():
        raise NotYet(timedelta(seconds=min(5, 0.2 * (task.waits + 1))), essential=True)
    write(task.key.week)


def audiences(scope: Scope) -> dict[frozenset[int], list[str]]:
    """Each address gets one digest, of all the repositories that it is listed for."""
    wanted: dict[str, set[int]] = defaultdict(set)
    for group in digest_recipients():
        for address in group.to:
            wanted[address.lower()] |= {
                key for key, each in scope.repositories.items() if matches(group.repositories, each.full_name)
            }
    gone, found = (
        set(Unsubscribed.objects.values_list("address", flat=True)),
        defaultdict[frozenset[int], list[str]](list),
    )
    found[frozenset(scope.ids)] = []  # the page of past digests has one even if nobody is mailed
    for address, ids in wanted.items():
        if ids and address not in gone:
            found[frozenset(ids)].append(address)
    return found


def _narrowed(scope: Scope, ids: frozenset[int]) -> Scope:
    return replace(scope, repositories={key: each for key, each in scope.repositories.items() if key in ids})


def rendered(content: Content, suffix: str, unsubscribe: str = UNSUBSCRIBE) -> str:
    return render_to_string(
        f"notify/digest.{suffix}", {"digest": content, "home": absolute(""), "unsubscribe": unsubscribe}
    )


def write(key: str) -> list[Letter]:
    scope, letters = Scope.of({}), []
    contents = {ids: (compose(_narrowed(scope, ids)), addresses) for ids, addresses in audiences(scope).items()}
    cards = [
        (channel, compose(_narrowed(scope, ids)))
        for channel in channels().values()
        if channel.digest
        and (ids := frozenset(k for k, r in scope.repositories.items() if matches(channel.repositories, r.full_name)))
    ]
    with transaction.atomic():
        if Digest.objects.filter(key__startswith=key).exists():
            return []
        for ids, (content, addresses) in contents.items():
            row = Digest(key=f"{key} {content_id(sorted(ids))}", repository_ids=sorted(ids), created_at=timezone.now())
            row.subject, row.html, row.text = content.subject, rendered(content, "html"), rendered(content, "txt")
            row.save()
            letters += Letter.objects.bulk_create([Letter(digest=row, address=address) for address in addresses])
        for channel, content in cards:
            figures = [f"{each.title}: {each.text}, {each.change}" for each in content.headlines]
            items = [Item(Event.DIGEST, content.period, details=figures, path=link("digests")), *content.top]
            enqueue(channel, [(item, "", None) for item in items])
        emit(DigestWritten([letter.pk for letter in letters]))
    return letters


def send_letter(task: Task[LetterKey]) -> None:
    letter = Letter.objects.select_related("digest").filter(pk=task.key.letter_id, sent_at=None).first()
    if not letter:
        return
    url = absolute(link("unsubscribe", signing.dumps(letter.address, salt=SALT)))
    text, html = (body.replace(UNSUBSCRIBE, url) for body in (letter.digest.text, letter.digest.html))
    headers = {"List-Unsubscribe": f"<{url}>", "List-Unsubscribe-Post": "List-Unsubscribe=One-Click"}
    # The same id on a repeat lets a mailbox drop the duplicate.
    headers["Message-ID"] = f"<{content_id(letter.digest.key, letter.address)}@ciwatch>"
    try:
        mail([letter.address], letter.digest.subject, text, html, headers)
    except Undeliverable as error:
        raise (error if error.permanent or task.tries >= 4 else Unavailable(str(error))) from None
    Letter.objects.filter(pk=letter.pk).update(sent_at=timezone.now())

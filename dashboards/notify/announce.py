"""From findings to alerts: each opens once and resolves once, and history is never replayed."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from dashboards.findings.models import Finding, FindingKind, Mute
from dashboards.findings.publish import publish, ranked
from dashboards.kit import words
from dashboards.kit.scope import link
from dashboards.notify.config import channels
from dashboards.notify.message import Event, Item
from dashboards.notify.models import Alert, Introduction
from dashboards.notify.outbox import enqueue
from dashboards.notify.write_back import issue_work
from ingest.config import matches
from ingest.errors import NotYet
from ingest.models import Repository
from ingest.work import ANALYSES, Change, Owed, Priority, Task, kind, on_change, owe, pending, periodic

REMIND_AFTER = timedelta(days=14)
REMINDED = (FindingKind.NIGHTLY, FindingKind.UNTESTED, FindingKind.MISSED, FindingKind.SYNC)
FLAPPING, FLAPPING_WITHIN = 3, timedelta(days=7)  # openings
# How long a flapping finding must stay closed before that is believed.
CALM_FOR = {FindingKind.POOL: timedelta(hours=12), FindingKind.SYNC: timedelta(hours=12)}
DEFAULT_CALM = timedelta(hours=60)
SETTLE = timedelta(seconds=20)  # the longest wait for related analyses, so that a burst is one message
SYNC_TROUBLE_AFTER = timedelta(minutes=30)
_NOT_FACTS = ("announce", "deliver", "poll", "digest", "letter", "issue", "comment", "status")


@on_change
def _owed(change: Change) -> Iterator[Owed]:
    if change.polled:  # time alone ends mutes, and brings reminders
        yield announce.owed("all", None, Priority.ANNOUNCE)


@periodic
def watch_syncing() -> None:
    failing = Repository.objects.filter(paused=False, failing_since__lte=timezone.now() - SYNC_TROUBLE_AFTER)
    found = [
        Finding(
            key=f"sync:{each.pk}",
            kind=FindingKind.SYNC,
            repository=each,
            subject=each.full_name,
            title=f"ciwatch cannot sync {each.full_name}",
            details=[each.error, f"Its pages show things as they stood on {words.moment(each.listed_until)}."],
            next_step="Run `ciwatch doctor`.",
            path=link("status"),
            began_at=each.failing_since or timezone.now(),
            evidence_at=each.failing_since or timezone.now(),
        )
        for each in failing
    ]
    if found or Finding.objects.filter(group="sync", is_open=True).exists():
        publish("sync", found)


class Standing:
    """How far each repository's facts and analyses have got."""

    def __init__(self) -> None:
        self.repositories = Repository.objects.filter(paused=False).in_bulk()
        self.introductions = Introduction.objects.in_bulk()
        self.owed = set(pending().exclude(kind__in=_NOT_FACTS).values_list("repository_id", "priority").distinct())

    def is_busy(self, repository_id: int, *, upto: int, start: int = 0) -> bool:
        return any(owner in (repository_id, None) and start <= priority <= upto for owner, priority in self.owed)

    def newcomers(self) -> list[Repository]:
        return [each for each in self.repositories.values() if each.pk not in self.introductions and not each.error]

    def reparse_to_absorb(self, repository: Repository) -> datetime | None:
        known = self.introductions.get(repository.pk)
        return repository.reparsed_at if known and repository.reparsed_at != known.reparse_absorbed else None


@kind("announce")
def announce(_task: Task) -> None:
    standing, now = Standing(), timezone.now()
    muted = set(Mute.objects.in_force().values_list("key", flat=True))
    newcomers = standing.newcomers()
    ready = all(each.listed_from and not standing.is_busy(each.pk, upto=Priority.DEFAULT_LOG) for each in newcomers)
    introduced, waiting, events = newcomers if ready else [], bool(newcomers) and not ready, []
    with transaction.atomic():
        findings = Finding.objects.filter(Q(is_open=True) | Q(told_open=True), repository__paused=False)
        for finding in ranked(list(findings.select_related("repository"))):
            repository = finding.repository
            if finding.kind != FindingKind.SYNC and _must_wait(finding, standing, introduced, now):
                waiting = True
            elif event := _event(finding, repository in introduced, standing.reparse_to_absorb(repository), muted, now):
                events.append((finding, event))
        _write(events, introduced, now)
        for repository in standing.repositories.values():
            if standing.reparse_to_absorb(repository) and not standing.is_busy(repository.pk, upto=Priority.REPARSE):
                Introduction.objects.filter(pk=repository.pk).update(reparse_absorbed=repository.reparsed_at)
    if waiting:
        raise NotYet(timedelta(seconds=0.5), essential=True)


def _must_wait(finding: Finding, standing: Standing, introduced: list[Repository], now: datetime) -> bool:
    repository = finding.repository
    if repository.pk not in standing.introductions and repository not in introduced:
        history_is_in = repository.listed_from and not standing.is_busy(
            repository.pk, start=Priority.LISTING, upto=Priority.RUN
        )
        if not (history_is_in and repository.is_news(finding.began_at)):
            return not repository.error
    if standing.reparse_to_absorb(repository) and standing.is_busy(repository.pk, upto=Priority.REPARSE):
        return finding.evidence_at < (repository.reparsed_at or now)
    return now - finding.changed_at < SETTLE and any(priority <= ANALYSES[1] for _, priority in standing.owed)


def _event(
    finding: Finding, first_summary: bool, reparsed_at: datetime | None, muted: set[str], now: datetime
) -> Event | None:
    """Also notes what has been told, where that changes without a message."""
    repository, row = finding.repository, Finding.objects.filter(pk=finding.pk)
    only_reread = bool(reparsed_at and finding.evidence_at < reparsed_at)
    if not finding.is_open:
        if finding.key in muted or only_reread:
            row.update(told_open=False)
            return None
        recent = [time for time in finding.openings if now - datetime.fromisoformat(time) < FLAPPING_WITHIN]
        flapping = len(recent) >= FLAPPING and now - finding.changed_at < CALM_FOR.get(
            FindingKind(finding.kind), DEFAULT_CALM
        )
        return None if flapping else Event.RESOLVED
    if finding.key in muted:
        return None
    if not finding.told_open:
        is_news = repository.is_news(finding.evidence_at) and finding.evidence_at >= (
            repository.reparsed_at or finding.evidence_at
        )
        return Event.SUMMARY if first_summary else Event.OPENED if is_news else None
    if finding.fingerprint != finding.told_fingerprint:
        # A fingerprint also changes when older history arrives, or when a flapping finding opens again.
        reopened = (
            finding.openings and finding.told_at and datetime.fromisoformat(finding.openings[-1]) > finding.told_at
        )
        if not (only_reread or reopened) and repository.is_news(finding.evidence_at):
            return Event.CHANGED
        row.update(told_fingerprint=finding.fingerprint)
    overdue = finding.told_at and now - finding.told_at >= REMIND_AFTER
    return Event.REMINDER if overdue and finding.kind in REMINDED else None


def _write(events: list[tuple[Finding, Event]], introduced: list[Repository], now: datetime) -> None:
    for channel in channels().values():
        told = Alert.objects.filter(channel=channel.id)
        items: list[tuple[Item, str, int | None]] = [
            (Item.of(finding, event), finding.key, finding.repository_id)
            for finding, event in events
            # A channel hears of an end only if it heard of the beginning.
            if (
                _last_event(told.filter(key=finding.key)) not in (None, Event.RESOLVED)
                if event == Event.RESOLVED
                else channel.wants(finding)
            )
        ]
        names = [each.full_name for each in introduced if matches(channel.repositories, each.full_name)]
        if names and not any(item.event == Event.SUMMARY for item, *_ in items):
            items.append(
                (Item(Event.SUMMARY, f"Nothing needs attention in {words.listing(names)}."), "", introduced[0].pk)
            )
        enqueue(channel, items)
    for finding, event in events:
        told_now = {"told_open": event != Event.RESOLVED, "told_fingerprint": finding.fingerprint, "told_at": now}
        Finding.objects.filter(pk=finding.pk).update(**told_now)
    Introduction.objects.bulk_create(
        [Introduction(repository_id=each.pk, reparse_absorbed=each.reparsed_at) for each in introduced]
    )
    owe(*issue_work())


def _last_event(alerts: QuerySet[Alert]) -> str | None:
    return alerts.order_by("-id").values_list("event", flat=True).first()

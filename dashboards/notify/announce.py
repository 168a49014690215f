"""From findings to alerts: each opens once and resolves once, and history is never replayed."""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from dashboards.events import Announced
from dashboards.findings.models import Finding, FindingKind, Mute
from dashboards.findings.publish import ranked
from dashboards.kit import words
from dashboards.notify.backlog import Backlog
from dashboards.notify.config import Channel, channels
from dashboards.notify.message import Item
from dashboards.notify.models import Alert, Introduction
from dashboards.notify.outbox import Outgoing, add_alerts
from dashboards.notify.wording import Occasion
from ingest.config import matches
from ingest.errors import NotYet
from ingest.models import Repository
from ingest.work.keys import Everything
from ingest.work.types import Task
from ingest.work.wiring import emit

REMIND_AFTER = timedelta(days=14)
REMINDED = (FindingKind.NIGHTLY, FindingKind.UNTESTED, FindingKind.MISSED, FindingKind.SYNC)
# These weigh many logs together, so their newest fact does not say what ended them.
FROM_MANY_LOGS = (FindingKind.BROKEN, FindingKind.FLAKY, FindingKind.RUNNER, FindingKind.WIDESPREAD)
FLAPPING_OPENINGS = 3
FLAPPING_WITHIN = timedelta(days=7)
# How long a flapping finding must stay closed before that is believed.
CALM_FOR: dict[str, timedelta] = {FindingKind.POOL: timedelta(hours=12), FindingKind.SYNC: timedelta(hours=12)}
DEFAULT_CALM = timedelta(hours=60)  # two more nights
SETTLE = timedelta(seconds=20)  # the longest wait for related analyses, so that a burst is one message
LOOK_AGAIN = timedelta(seconds=0.5)


class _News(NamedTuple):
    finding: Finding
    occasion: Occasion


class _Standing:
    """How far each repository's facts have got, and what its channels know of it."""

    def __init__(self) -> None:
        self.now = timezone.now()
        self.backlog = Backlog()
        self.repositories = list(Repository.objects.filter(paused=False))
        self.introductions = Introduction.objects.in_bulk()
        self.muted = set(Mute.objects.in_force().values_list("key", flat=True))

        # Repositories that were added together get one first summary.
        self.newcomers = [repository for repository in self.repositories if self._is_newcomer(repository)]
        all_arrived = all(map(self._has_arrived, self.newcomers))
        self.to_introduce = self.newcomers if all_arrived else []

    def _is_newcomer(self, repository: Repository) -> bool:
        return repository.pk not in self.introductions and not repository.error

    def _has_arrived(self, repository: Repository) -> bool:
        return bool(repository.listed_from) and not self.backlog.has_work_for_first_summary(repository.pk)

    def is_absorbing_reparse(self, repository: Repository) -> bool:
        introduction = self.introductions.get(repository.pk)
        return introduction is not None and introduction.reparse_absorbed != repository.reparsed_at

    def _is_rereading(self, repository: Repository) -> bool:
        if self.backlog.has_rereading_to_start(repository.pk):
            return True
        return self.is_absorbing_reparse(repository) and self.backlog.has_anything(repository.pk)

    def was_only_reread(self, finding: Finding) -> bool:
        """Whether it changed because old facts were read again, and not by a new one."""
        repository = finding.repository
        if not (repository.reparsed_at and self.is_absorbing_reparse(repository)):
            return False
        if not finding.is_open and finding.kind in FROM_MANY_LOGS:
            return True  # it may have, and a false "recovered" is worse than none
        return finding.evidence_at < repository.reparsed_at

    def must_wait(self, finding: Finding) -> bool:
        if finding.kind == FindingKind.SYNC:
            return False

        repository = finding.repository
        if repository.pk not in self.introductions and repository not in self.to_introduce:
            # It belongs in the first summary, unless it is known to have begun since.
            runs_are_in = repository.listed_from and not self.backlog.has_runs_to_list(repository.pk)
            if not (runs_are_in and repository.is_news(finding.began_at)):
                return not repository.error
        if self._is_rereading(repository):
            # A night that today's rules read would seem to differ from those that are not yet read again.
            return self.was_only_reread(finding) or _has_changed_since_told(finding)
        return self.now - finding.changed_at < SETTLE and self.backlog.has_current_work()


def announce(_task: Task[Everything]) -> None:
    standing = _Standing()
    waiting = standing.newcomers != standing.to_introduce
    news = []
    with transaction.atomic():
        findings = Finding.objects.filter(Q(is_open=True) | Q(told_open=True), repository__paused=False)
        for finding in ranked(list(findings.select_related("repository"))):
            if standing.must_wait(finding):
                waiting = True
            elif occasion := _occasion(finding, standing):
                news.append(_News(finding, occasion))

        for channel in channels().values():
            _tell(channel, news, standing.to_introduce)
        _note_as_told(news, standing)
        emit(Announced())
    if waiting:
        raise NotYet(LOOK_AGAIN, essential=True)


def _occasion(finding: Finding, standing: _Standing) -> Occasion | None:
    """Also notes what has been told, where that changes without a message."""
    if not finding.is_open:
        return _closing(finding, standing)
    if finding.key in standing.muted:
        return None
    if not finding.told_open:
        return _opening(finding, standing)

    if _has_changed_since_told(finding):
        # A fingerprint also changes when older history arrives, or when a flapping finding opens again.
        is_news = finding.repository.is_news(finding.evidence_at) and not standing.was_only_reread(finding)
        if is_news and not _reopened_since_told(finding):
            return Occasion.CHANGED
        Finding.objects.filter(pk=finding.pk).update(told_fingerprint=finding.fingerprint)

    is_overdue = finding.told_at is not None and standing.now - finding.told_at >= REMIND_AFTER
    return Occasion.REMINDER if is_overdue and finding.kind in REMINDED else None


def _opening(finding: Finding, standing: _Standing) -> Occasion | None:
    if finding.repository in standing.to_introduce:
        return Occasion.SUMMARY
    return Occasion.OPENED if finding.repository.is_fresh(finding.evidence_at) else None


def _closing(finding: Finding, standing: _Standing) -> Occasion | None:
    if finding.key in standing.muted or standing.was_only_reread(finding):
        Finding.objects.filter(pk=finding.pk).update(told_open=False)
        return None

    recent_openings = [time for time in _openings(finding) if standing.now - time < FLAPPING_WITHIN]
    is_calm = standing.now - finding.changed_at >= CALM_FOR.get(finding.kind, DEFAULT_CALM)
    if len(recent_openings) >= FLAPPING_OPENINGS and not is_calm:
        return None
    return Occasion.RESOLVED


def _openings(finding: Finding) -> list[datetime]:
    return [datetime.fromisoformat(time) for time in finding.openings]


def _has_changed_since_told(finding: Finding) -> bool:
    return finding.is_open and finding.told_open and finding.fingerprint != finding.told_fingerprint


def _reopened_since_told(finding: Finding) -> bool:
    openings = _openings(finding)
    return bool(openings and finding.told_at and openings[-1] > finding.told_at)


def _tell(channel: Channel, news: list[_News], introduced: list[Repository]) -> None:
    outgoing = []
    for finding, occasion in news:
        if _wants(channel, finding, occasion):
            outgoing.append(Outgoing(Item.of(finding, occasion), finding.key, finding.repository_id))

    names = [repository.full_name for repository in introduced if matches(channel.repositories, repository.full_name)]
    has_summary = any(alert.item.event == Occasion.SUMMARY for alert in outgoing)
    if names and not has_summary:
        all_clear = Item(Occasion.SUMMARY, f"Nothing needs attention in {words.listing(names)}.")
        outgoing.append(Outgoing(all_clear, repository_id=introduced[0].pk))
    add_alerts(channel, outgoing)


def _wants(channel: Channel, finding: Finding, occasion: Occasion) -> bool:
    if occasion != Occasion.RESOLVED:
        return channel.wants(finding)
    # A channel hears of an end only if it heard of the beginning.
    told = Alert.objects.filter(channel=channel.id, key=finding.key)
    last_occasion = told.order_by("-id").values_list("event", flat=True).first()
    return last_occasion not in (None, Occasion.RESOLVED)


def _note_as_told(news: list[_News], standing: _Standing) -> None:
    for finding, occasion in news:
        Finding.objects.filter(pk=finding.pk).update(
            told_open=occasion != Occasion.RESOLVED, told_fingerprint=finding.fingerprint, told_at=standing.now
        )
    for repository in standing.to_introduce:
        Introduction.objects.create(repository=repository, reparse_absorbed=repository.reparsed_at)
    for repository in standing.repositories:
        if standing.is_absorbing_reparse(repository) and not standing.backlog.has_anything(repository.pk):
            Introduction.objects.filter(pk=repository.pk).update(reparse_absorbed=repository.reparsed_at)

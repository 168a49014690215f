"""From problems to alerts: each opens once and resolves once, and history is never replayed."""

from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from dashboards.branch.findings import is_old_news
from dashboards.events import Announced
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Concern, Ending, Happening, HistoryEntry, Problem, State
from dashboards.notify.audience import Audience, News
from dashboards.notify.backlog import Backlog
from dashboards.notify.config import Channel, channels
from dashboards.notify.message import Item
from dashboards.notify.models import Introduction
from dashboards.notify.outbox import Outgoing, add_alerts
from dashboards.notify.wording import CLOSINGS, Occasion
from dashboards.problems.life import WORSE
from dashboards.problems.roots import is_root
from ingest.config import matches
from ingest.errors import NotYet
from ingest.models import Repository
from ingest.work.keys import Everything
from ingest.work.types import Task
from ingest.work.wiring import emit

REMIND_AFTER = timedelta(days=14)
REREAD_WAITS = timedelta(days=3)  # for a message to go along with
SPREAD_IS_NEWS_FOR = timedelta(hours=1)  # a channel that is added later is not told of it
FLAPPING_OPENINGS = 3
FLAPPING_WITHIN = timedelta(days=7)
SETTLE = timedelta(seconds=20)  # the longest wait for related analyses, so that a burst is one message
LOOK_AGAIN = timedelta(seconds=0.5)

_TOLD = ("told_open", "told_fingerprint", "told_responsible", "told_at", "heard_by")
_OWED_A_CLOSING = Q(told_open=True) | ~Q(heard_by=[])  # an assignee may be told of what nobody else was


class _Standing:
    """How far each repository's facts have got, and what its channels know of it."""

    def __init__(self) -> None:
        self.now = timezone.now()
        self.backlog = Backlog()
        self.repositories = list(Repository.objects.filter(paused=False))
        self.introductions = Introduction.objects.in_bulk()
        spreads = HistoryEntry.objects.filter(what=Happening.SPREAD, at__gte=self.now - SPREAD_IS_NEWS_FOR)
        self.spread_ids = set(spreads.filter(problem__is_open=True).values_list("problem_id", flat=True))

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

    def was_only_reread(self, problem: Problem) -> bool:
        """Whether it changed because old facts were read again, and not by a new one."""
        repository = problem.repository
        if not (repository.reparsed_at and self.is_absorbing_reparse(repository)):
            return False
        if not problem.is_open and problem.policy.is_from_many_logs:
            return True  # it may have, and a false "recovered" is worse than none
        return problem.evidence_at < repository.reparsed_at

    def has_just_spread(self, problem: Problem) -> bool:
        """Whether one that was announced has broken something more, by a new fact."""
        if not (problem.pk in self.spread_ids and problem.told_open and _is_alerting(problem)):
            return False
        return problem.repository.is_news(problem.evidence_at) and not self.was_only_reread(problem)

    def must_wait(self, problem: Problem) -> bool:
        if problem.kind == FindingKind.SYNC:
            return False

        repository = problem.repository
        if repository.pk not in self.introductions and repository not in self.to_introduce:
            # It belongs in the first summary, unless it is known to have begun since.
            runs_are_in = repository.listed_from and not self.backlog.has_runs_to_list(repository.pk)
            if not (runs_are_in and repository.is_news(problem.began_at)):
                return not repository.error
        if self._is_rereading(repository):
            # A night that today's rules read would seem to differ from those that are not yet read again.
            return self.was_only_reread(problem) or _has_changed_since_told(problem)
        return self.now - problem.changed_at < SETTLE and self.backlog.has_current_work()


def announce(_task: Task[Everything]) -> None:
    standing = _Standing()
    waiting = standing.newcomers != standing.to_introduce
    news = []
    with transaction.atomic():
        _hand_over_joined()
        problems = Problem.objects.filter(Q(is_open=True) | _OWED_A_CLOSING, repository__paused=False)
        # Few have anything to say, so a diagnosis is loaded only for those.
        for problem in problems.by_harm().defer("diagnosis", "ways").prefetch_related("repository"):
            if standing.must_wait(problem):
                waiting = True
            elif occasion := _occasion(problem, standing) or _handover(problem):
                news.append(News(problem, occasion))
            elif standing.has_just_spread(problem):
                news.append(News(problem, Occasion.OPENED, is_for_latecomers=True))

        audience = Audience(news)
        news = _without_idle(news, audience)
        if all(_can_wait_for_other_news(each, standing) for each in news):
            news = []
        for channel in channels().values():
            _tell(channel, news, audience, standing.to_introduce)
        _note_as_told(news, standing)
        emit(Announced())
    if waiting:
        raise NotYet(LOOK_AGAIN, essential=True)


def _hand_over_joined() -> None:
    """Who heard of a problem that proved to be part of another will hear when that one ends."""
    for problem in Problem.objects.filter(_OWED_A_CLOSING, is_open=False, joined__isnull=False).order_by("changed_at"):
        heir = Problem.objects.get(pk=problem.joined_id or 0)
        heir.heard_by = sorted({*heir.heard_by, *problem.heard_by})
        if problem.told_open and not heir.told_open and not is_root(heir.kind):  # a root is news in its own right
            heir.told_open = True
            heir.told_at = problem.told_at
            heir.told_fingerprint = heir.fingerprint
        heir.save(update_fields=_TOLD)
        Problem.objects.filter(pk=problem.pk).update(told_open=False, heard_by=[])


def _occasion(problem: Problem, standing: _Standing) -> Occasion | None:
    """Also notes what has been told, where that changes without a message."""
    if not problem.is_open:
        return _closing(problem, standing)
    if not _is_alerting(problem):
        return None
    if not problem.told_open:
        return _opening(problem, standing)

    if _has_changed_since_told(problem):
        # A fingerprint also changes when older history arrives, or when a flapping problem opens again.
        is_news = problem.repository.is_news(problem.evidence_at) and not standing.was_only_reread(problem)
        if is_news and not _reopened_since_told(problem):
            return Occasion.WORSENED if problem.fingerprint == WORSE else Occasion.CHANGED
        problem.told_fingerprint = problem.fingerprint
        problem.save(update_fields=["told_fingerprint"])

    is_overdue = problem.told_at is not None and standing.now - problem.told_at >= REMIND_AFTER
    return Occasion.REMINDER if is_overdue and problem.policy.is_reminded else None


def _is_alerting(problem: Problem) -> bool:
    return problem.state == State.OPEN and problem.concern == Concern.ALERT


def _handover(problem: Problem) -> Occasion | None:
    """A person's assigning it is always news. That its owners change is so only if it has been announced."""
    if not problem.is_open or problem.responsible == problem.told_responsible:
        return None
    if problem.assignee:
        return Occasion.ASSIGNED if problem.state != State.MUTED else None
    is_announced = problem.told_open and _is_alerting(problem)
    return Occasion.ASSIGNED if is_announced else None


def _opening(problem: Problem, standing: _Standing) -> Occasion | None:
    if problem.repository in standing.to_introduce:
        return Occasion.SUMMARY
    if is_old_news(problem.kind, problem.repository_id, problem.evidence_at):
        return None
    return Occasion.OPENED if problem.repository.is_fresh(problem.evidence_at) else None


def _closing(problem: Problem, standing: _Standing) -> Occasion | None:
    if problem.ending == Ending.JOINED:
        return None
    if standing.was_only_reread(problem) and problem.ending != Ending.REREAD:
        problem.ending = Ending.REREAD
        Problem.objects.filter(pk=problem.pk, is_open=False).update(ending=problem.ending)

    recent_openings = [time for time in problem.openings if standing.now - time < FLAPPING_WITHIN]
    is_calm = standing.now - problem.changed_at >= problem.policy.calm_for
    if len(recent_openings) >= FLAPPING_OPENINGS and not is_calm:
        return None
    return Occasion.RESOLVED if problem.ending == Ending.RECOVERED else Occasion.CLOSED


def _can_wait_for_other_news(news: News, standing: _Standing) -> bool:
    """An upgrade or a reparse is worth no message of its own."""
    return news.problem.ending == Ending.REREAD and standing.now - news.problem.changed_at < REREAD_WAITS


def _has_changed_since_told(problem: Problem) -> bool:
    return problem.is_open and problem.told_open and problem.fingerprint not in ("", problem.told_fingerprint)


def _reopened_since_told(problem: Problem) -> bool:
    return bool(problem.openings and problem.told_at and problem.openings[-1] > problem.told_at)


def _without_idle(news: Sequence[News], audience: Audience) -> list[News]:
    """What is only for some channels, and finds none, is just noted, so that it does not pass for a message."""
    kept = []
    for each in news:
        if each.is_general or audience.has_anyone_for(each):
            kept.append(each)
        elif each.occasion == Occasion.ASSIGNED:
            Problem.objects.filter(pk=each.problem.pk).update(told_responsible=each.problem.responsible)
    return kept


def _tell(channel: Channel, news: Sequence[News], audience: Audience, introduced: list[Repository]) -> None:
    outgoing = []
    for each in news:
        problem = each.problem
        if audience.includes(channel, each):
            item = Item.of(problem, each.occasion, channel.language)
            outgoing.append(Outgoing(item, problem.key, problem.repository_id))
            if channel.id not in problem.heard_by:
                problem.heard_by = [*problem.heard_by, channel.id]

    names = [repository.full_name for repository in introduced if matches(channel.repositories, repository.full_name)]
    has_summary = any(alert.item.event == Occasion.SUMMARY for alert in outgoing)
    if names and not has_summary:
        all_clear = Item.all_clear(names, channel.language, is_for_some=channel.routes_by_owner)
        outgoing.append(Outgoing(all_clear, repository_id=introduced[0].pk))
    add_alerts(channel, outgoing)


def _note_as_told(news: Sequence[News], standing: _Standing) -> None:
    for each in news:
        problem, occasion = each.problem, each.occasion
        problem.told_responsible = problem.responsible
        if each.is_general:
            problem.told_open = occasion not in CLOSINGS
            problem.told_fingerprint = problem.fingerprint
            problem.told_at = standing.now
        if occasion in CLOSINGS:
            problem.heard_by = []
        problem.save(update_fields=_TOLD)

    for repository in standing.to_introduce:
        Introduction.objects.create(repository=repository, reparse_absorbed=repository.reparsed_at)
    for repository in standing.repositories:
        if standing.is_absorbing_reparse(repository) and not standing.backlog.has_anything(repository.pk):
            Introduction.objects.filter(pk=repository.pk).update(reparse_absorbed=repository.reparsed_at)

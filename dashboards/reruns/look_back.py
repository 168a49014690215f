"""What the policy would have done while it was off. It asks GitHub nothing, and gives way to all other work.

A fact makes stale the decisions on the runs that ended after it, so the order of arrival does not matter.
"""

import time
from collections import Counter
from datetime import UTC, datetime, timedelta

from django.db import transaction
from django.db.models import Max, Min, QuerySet
from django.utils import timezone

from dashboards import kinds
from dashboards.reruns import limits, policy
from dashboards.reruns.attempts import note_attempts
from dashboards.reruns.judging import Judge
from dashboards.reruns.limits import Party, Spend
from dashboards.reruns.models import Decision, Outcome, Progress, RerunBasis
from dashboards.reruns.reasons import GRANTED, Reason
from ingest.models import RED, Attempt, Repository
from ingest.models.base import batches
from ingest.work.keys import Key, RepositoryKey
from ingest.work.queue import enqueue, names_of, pending
from ingest.work.types import Lane, Piece, Stage, Task
from ingest.work.wiring import pipeline

REACH = timedelta(days=31)  # before the newest run
PIECE_S = 0.5
PIECE_ATTEMPTS = 200
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


class Fact(Key, frozen=True):
    """A part of noting failed runs: something that happened then has become known."""

    at_s: int  # since the epoch; 0 has everything judged again
    workflow_id: int = 0  # if it bears on no other
    run_id: int = 0  # if that run may have a new red attempt, or a new outcome


def piece_with(repository_id: int, *facts: Fact) -> Piece[RepositoryKey]:
    """Dated long ago, it goes after all else of its priority."""
    return Piece(RepositoryKey(repository_id), repository_id, at=LONG_AGO, parts=[str(fact) for fact in facts])


def note_facts(task: Task[RepositoryKey]) -> None:
    repository_id = task.key.repository_id
    basis = policy.basis_of(repository_id)
    facts = [Fact.parse(part) for part in task.parts]
    note_attempts(basis, sorted({fact.run_id for fact in facts if fact.run_id}))

    earliest = {fact.workflow_id: fact.at_s for fact in sorted(facts, key=lambda fact: -fact.at_s)}
    for workflow_id, at_s in earliest.items():
        later = _tried(repository_id).filter(ended_at__gte=datetime.fromtimestamp(at_s, UTC))
        if workflow_id:
            later = later.filter(run__workflow_id=workflow_id)
        later.exclude(progress=Progress.STALE).update(progress=Progress.STALE)

    if not basis.looked_from or _unfinished(repository_id).exists():
        enqueue(kinds.LOOK_BACK, piece_with(repository_id))


def look_back(task: Task[RepositoryKey]) -> None:
    repository = task.repository()
    if _are_analyses_due():
        # History goes before them. This comes back by way of their lane, so it needs no pause.
        enqueue(kinds.NOTE_FAILED_RUNS, piece_with(repository.pk))
        return

    basis = policy.basis_of(repository.pk)
    if not basis.looked_from:
        _begin(repository, basis)
    if _judge_some(repository):
        enqueue(kinds.LOOK_BACK, piece_with(repository.pk))
    else:
        _apply_limits(repository)


def _tried(repository_id: int) -> QuerySet[Decision]:
    return Decision.objects.filter(repository_id=repository_id, is_live=False)


def _unfinished(repository_id: int) -> QuerySet[Decision]:
    return _tried(repository_id).exclude(progress=Progress.DONE)


def _are_analyses_due() -> bool:
    """Only those that any worker that looks back would take too. It would give way to others for ever."""
    now = timezone.now()
    analyses = [kind for kind in pipeline().kinds if kind.stage == Stage.ANALYSE]
    analyses = [kind for kind in analyses if not kind.slow and not kind.needs_github]
    due = pending().filter(kind__in=names_of(analyses), due_at__lte=now, leased_until__lte=now)
    # One that is dated still earlier would never have its turn before this came back.
    ahead = due.filter(age__lt=-int(LONG_AGO.timestamp()))
    return ahead.filter(priority__range=(Lane.ANALYSIS.first, Lane.ANALYSIS.last)).exists()


def _begin(repository: Repository, basis: RerunBasis) -> None:
    """With the runs that are stored already."""
    newest = repository.run_set.aggregate(at=Max("created_at"))["at"]
    basis.looked_from = (newest or timezone.now()) - REACH
    red = Attempt.objects.filter(run__repository=repository, run__updated_at__gte=basis.looked_from, conclusion__in=RED)
    note_attempts(basis, sorted(set(red.values_list("run_id", flat=True))))
    basis.save(update_fields=["looked_from"])
    # A run that finished meanwhile was passed over, since nothing was being looked at yet.
    note_attempts(basis, sorted(set(red.filter(run__decision=None).values_list("run_id", flat=True))))


def _judge_some(repository: Repository) -> bool:
    """Returns whether there may be more."""
    stale = _unfinished(repository.pk).filter(progress__lt=Progress.JUDGED)
    decisions = list(stale.select_related("run__workflow").order_by("-ended_at")[:PIECE_ATTEMPTS])
    if not decisions:
        return False

    judge = Judge(repository)
    deadline = time.monotonic() + PIECE_S
    for decision in decisions:
        row = Decision.objects.filter(pk=decision.pk)
        row.update(progress=Progress.JUDGING)
        decision.run.repository = repository
        ruling = judge.rule(decision.run, decision.attempt, known_until=decision.ended_at)
        columns = ruling.as_columns()
        if not ruling.judgement.is_granted:
            columns["reason"] = ruling.judgement.reason
        row.filter(progress=Progress.JUDGING).update(progress=Progress.JUDGED, **columns)
        if time.monotonic() > deadline:
            return True
    return len(decisions) == PIECE_ATTEMPTS


def _apply_limits(repository: Repository) -> None:
    """In the order of time, from the first decision that was judged anew."""
    judged = _unfinished(repository.pk).filter(progress=Progress.JUDGED)
    start = judged.aggregate(at=Min("ended_at"))["at"]
    if not start:
        return

    settings = policy.settings_for(repository)
    good = _tried(repository.pk).filter(ground__in=GRANTED).select_related("run").order_by("ended_at", "run", "attempt")
    before = good.filter(reason__in=GRANTED, ended_at__lt=start)
    granted = list(before.filter(ended_at__gt=start - limits.DAY))
    times = Counter(before.filter(run__updated_at__gte=start).values_list("run_id", flat=True))

    changed: dict[str, list[int]] = {}
    for decision in good.filter(ended_at__gte=start):
        now = decision.ended_at
        granted = [each for each in granted if now - each.ended_at < limits.DAY]
        reason = (
            limits.by_attempt(decision.attempt, times[decision.run_id], settings)
            or limits.exceeded(_wanted(decision), [_spend(each, now) for each in granted], settings)
            or Reason(decision.ground)
        )
        if reason in GRANTED:
            granted.append(decision)
            times[decision.run_id] += 1
        if reason != decision.reason:
            changed.setdefault(reason, []).append(decision.pk)

    with transaction.atomic():
        for value, ids in changed.items():
            for batch in batches(ids):
                Decision.objects.filter(pk__in=batch).update(reason=value)
        judged.update(progress=Progress.DONE)


def _wanted(decision: Decision) -> Spend:
    return Spend(decision.ended_at, Party.of(decision.run), decision.estimate_gpu_s or 0, decision.signature_id)


def _spend(decision: Decision, now: datetime) -> Spend:
    """As it would have stood by now, had it cost just its estimate."""
    is_over = now > decision.ended_at + timedelta(seconds=decision.estimate_runner_s or 0)
    gpu_s = (decision.estimate_gpu_s or 0) * (1 if is_over else limits.HEADROOM)
    rerun_s = (decision.waited_s or 0) + (decision.estimate_runner_s or 0)
    has_failed = decision.outcome == Outcome.FAILED and now > decision.ended_at + timedelta(seconds=rerun_s)
    return Spend(decision.ended_at, Party.of(decision.run), gpu_s, decision.signature_id if has_failed else None)

"""The moves that nobody asks for: a stay's date comes, or the policy lets a test in or out."""

from datetime import date, datetime, timedelta

from django.db import transaction
from django.db.models import Max, Q
from django.utils import timezone

from dashboards.config import QUARANTINE
from dashboards.flaky import days
from dashboards.flaky.dropped import dropped_among
from dashboards.flaky.models import Departure, Stay, TestState
from dashboards.flaky.quarantine import stays
from dashboards.flaky.quarantine.policy import GONE_AFTER, LOOKS_BACK, Standing, decide
from dashboards.flaky.quarantine.readiness import readiness
from dashboards.flaky.rules.terms import State
from dashboards.kinds import JUDGE_TESTS, RESUME_QUARANTINE
from dashboards.kit import words
from dashboards.kit.scope import first_of_last
from ingest.errors import NotYet
from ingest.models import Repository, Session
from ingest.work.keys import RepositoryKey
from ingest.work.queue import enqueue, pending
from ingest.work.types import Lane, Piece, Task

LOOK_AGAIN = timedelta(seconds=2)


def has_duties(repository: Repository) -> bool:
    return _is_policys_concern(repository) or Stay.objects.expired().filter(repository=repository).exists()


def keep_quarantine(task: Task[RepositoryKey]) -> None:
    repository = task.repository()
    stays.end_expired(repository.pk)
    if not _is_policys_concern(repository):
        return

    if _is_judging_incomplete(repository):
        # That kind goes after all history, so no alert waits for it meanwhile.
        enqueue(RESUME_QUARANTINE, Piece(task.key, repository.pk))
    else:
        _apply_policy(repository)


def resume(task: Task[RepositoryKey]) -> None:
    repository = task.repository()
    if _is_judging_incomplete(repository):
        raise NotYet(LOOK_AGAIN, essential=True)
    _apply_policy(repository)


def _is_policys_concern(repository: Repository) -> bool:
    if QUARANTINE.get().covers(repository.full_name):
        return True
    return Stay.objects.unended().filter(repository=repository, by_policy=True).exists()


def _is_judging_incomplete(repository: Repository) -> bool:
    """With part of the history, the places would go to whichever tests happened to arrive first."""
    owed = pending().filter(repository_id=repository.pk).exclude(kind=RESUME_QUARANTINE.name)
    return owed.filter(Q(priority__gte=Lane.HISTORY.first) | Q(kind=JUDGE_TESTS.name)).exists()


@transaction.atomic
def _apply_policy(repository: Repository) -> None:
    stays.take_turn(repository.pk)
    stays.end_expired(repository.pk)

    now = timezone.now()
    moves = decide(QUARANTINE.get(), repository.full_name, _standings(repository, now), now)
    for test_id, why in moves.leaving.items():
        stays.release(repository.pk, [test_id], why)
    for test in moves.entering:
        stays.admit_by_policy(repository.pk, test.test_id, _why_it_enters(test))


def _why_it_enters(test: Standing) -> str:
    cost = f", which cost {words.duration(test.lost_s)} of runner time" if test.lost_s else ""
    return f"It flaked {words.count(test.flakes, 'time')} within {LOOKS_BACK.days} days{cost}."


def _standings(repository: Repository, now: datetime) -> list[Standing]:
    present = Stay.objects.unended().filter(repository=repository)
    inside = present.filter(by_policy=True).values("test_id")
    outside = Q(state=State.FLAKY, last_seen__gte=now - LOOKS_BACK) & ~Q(test__in=present.values("test_id"))
    judged = TestState.objects.filter(Q(test__in=inside) | outside, repository=repository)
    states = list(judged.select_related("test").defer("reasons"))

    inside_ids = set(inside.values_list("test_id", flat=True))
    ended = Stay.objects.filter(repository=repository, left_at__isnull=False, test__in=judged.values("test_id"))
    last_stays = {stay.test_id: stay for stay in ended.order_by("left_at")}
    dropped = dropped_among({trial.variant_id for state in states for trial in state.recovery.trials})
    newest = Session.objects.filter(repository=repository).aggregate(at=Max("at"))["at"] or now

    standings = []
    for state in states:
        last_stay = last_stays.get(state.pk)
        is_inside = state.pk in inside_ids
        lately = days.since(state.days, _first_day_that_counts(last_stay, now))
        ready = readiness(state.recovery.trials, dropped)
        was_persons = last_stay and last_stay.departure in (Departure.RELEASED, Departure.EXPIRED)
        standing = Standing(
            test_id=state.pk,
            name=state.test.name,
            state=state.state,
            is_inside=is_inside,
            flakes=lately.failures,
            lost_s=days.all_time(state.days).seconds if is_inside else lately.seconds,
            is_failing=state.recovery.is_failing,
            is_ready=bool(ready and ready.is_ready),
            is_gone=bool(state.recovery.last_ran_at and newest - state.recovery.last_ran_at > GONE_AFTER),
            let_out_by_person_at=last_stay.left_at if last_stay and was_persons else None,
        )
        standings.append(standing)

    # Pruning, or reading logs again, may have left a test with no failure at all.
    unjudged = inside_ids - {state.pk for state in states}
    return standings + [Standing(test_id=test_id, name="", state="", is_inside=True) for test_id in unjudged]


def _first_day_that_counts(last_stay: Stay | None, now: datetime) -> date:
    """The flakes that earned one stay do not earn another."""
    first = first_of_last(LOOKS_BACK.days, now.date())
    if last_stay and last_stay.left_at:
        return max(first, last_stay.left_at.date() + timedelta(days=1))
    return first

"""What an editor, a token or a command asks of a bisection. Asking twice does what asking once does."""

import math
from datetime import timedelta
from typing import NamedTuple

from django.db import IntegrityError, transaction
from django.utils import timezone

from dashboards.bisection import course, results
from dashboards.bisection.config import MOST_GPU_HOURS, MOST_RUNS, settings_for
from dashboards.bisection.endings import problem_of
from dashboards.bisection.models import UNDER_WAY, UNSTARTED, Bisection, State
from dashboards.bisection.planning.plans import settings_id_of, why_it_cannot_write
from dashboards.bisection.planning.targets import Subject
from dashboards.bisection.spending import Spent, gpu_hours
from dashboards.findings.actions import Remark, record
from dashboards.findings.models import Happening
from dashboards.kit import words
from dashboards.kit.languages import Text
from dashboards.notify.message import absolute
from ingest.errors import UserError

PLAN_HOLDS = timedelta(days=1)  # workflows change

_CANCELLED = Text("It was cancelled.", "已被取消。")


class Budget(NamedTuple):
    """In all, with what is spent already. None leaves it as it is."""

    max_runs: int | None = None
    max_gpu_hours: float | None = None
    wait_for_idle: bool | None = None


def unsaved(subject: Subject, author: str) -> Bisection:
    return Bisection(
        repository=subject.workflow.repository,
        workflow=subject.workflow,
        problem=subject.problem,
        key=subject.key,
        target=subject.target,
        good_sha=subject.good_sha,
        bad_sha=subject.bad_sha,
        asked_by=author,
        asked_at=timezone.now(),
    )


def ask(asked: Bisection) -> Bisection:
    """Stores it, to be planned unless it is. If the same is under way, that is returned instead."""
    same = Bisection.objects.filter(key=asked.key)
    fields = [field.name for field in Bisection._meta.concrete_fields if not field.primary_key]
    with transaction.atomic():
        try:
            with transaction.atomic():
                asked.save()
        except IntegrityError:
            same.filter(state__in=UNSTARTED).update(**{name: getattr(asked, name) for name in fields})
        bisection = same.filter(state__in=UNSTARTED + UNDER_WAY).first() or same.latest("pk")
        course.wake(bisection.pk)
    return bisection


def plan_again(bisection: Bisection, author: str) -> Bisection:
    subject = Subject(bisection.workflow, bisection.target, bisection.good_sha, bisection.bad_sha, bisection.problem)
    return ask(unsaved(subject, author))


def is_outdated(bisection: Bisection) -> bool:
    if bisection.state == State.PLANNED and timezone.now() - bisection.asked_at > PLAN_HOLDS:
        return True
    return bisection.settings_id != settings_id_of(bisection.workflow)


@transaction.atomic
def start(bisection_id: int, budget: Budget, author: str, continues: bool = False) -> None:
    """Starting and continuing are kept apart, so that neither spends what only the other was to."""
    bisection = Bisection.objects.select_for_update(no_key=True).get(pk=bisection_id)
    if continues and not bisection.started_at:
        raise UserError("It was never started, so it cannot be continued; look at its plan, and start it.")
    if bisection.state in UNDER_WAY:
        _check_same_budget(bisection, budget)
        return
    if bisection.can_go_on and not continues:
        raise UserError(f"It was started before, and is {bisection.state}; continue it if it is to go on.")
    _check_startable(bisection)
    set_budget(bisection, budget)

    same = Bisection.objects.filter(key=bisection.key).exclude(pk=bisection.pk)
    if other := same.filter(state__in=UNDER_WAY).first():
        raise UserError(f"Bisection {other.pk} is searching the same range; follow that one.")
    same.filter(state__in=UNSTARTED).delete()

    is_first = not bisection.started_at
    bisection.queued_at = timezone.now()
    if is_first:
        bisection.started_by = author
        bisection.started_at = bisection.queued_at
    else:
        bisection.continued_by = author
    bisection.state = State.QUEUED
    bisection.ended_at = None
    bisection.can_go_on = False
    bisection.save()
    _record(bisection, Happening.BISECTING, author, f"{'' if is_first else 'Continued. '}Up to {_spend(bisection)}.")
    course.wake(bisection.pk)


def _check_same_budget(bisection: Bisection, budget: Budget) -> None:
    own = Budget(bisection.max_runs, bisection.max_gpu_hours, bisection.waits_for_idle)
    if any(asked is not None and asked != kept for asked, kept in zip(budget, own, strict=True)):
        raise UserError(
            f"Bisection {bisection.pk} is already under way, with up to {_spend(bisection)}, and stays so. "
            "To change that, cancel it, and continue it with the new budget."
        )


def _spend(bisection: Bisection) -> str:
    return f"{words.count(bisection.max_runs, 'run')} and {gpu_hours(bisection.max_gpu_hours)} GPU-hours"


def _check_startable(bisection: Bisection) -> None:
    if bisection.state == State.PLANNING:
        raise UserError("Its plan is not ready; ask again in a few seconds. Plans are made by a worker.")
    if bisection.state == State.REFUSED:
        raise UserError(bisection.plan.obstacles[0].text)
    if bisection.state != State.PLANNED and not bisection.can_go_on:
        raise UserError("This bisection cannot go on; plan a new one.")
    if bisection.repository.paused:
        raise UserError(f"The repository is paused; run `ciwatch repo resume {bisection.repository.full_name}`.")
    if reason := why_it_cannot_write(bisection.repository, settings_for(bisection.workflow)):
        raise UserError(reason)
    if bisection.state == State.PLANNED and is_outdated(bisection):
        raise UserError("Its plan is over a day old, or the settings have changed since; plan it again.")


def set_budget(bisection: Bisection, budget: Budget, is_proposal: bool = False) -> None:
    """It is not saved. A proposal may be too small to start with."""
    if budget.max_runs is not None:
        bisection.max_runs = budget.max_runs
    if budget.max_gpu_hours is not None:
        bisection.max_gpu_hours = budget.max_gpu_hours
    if budget.wait_for_idle is not None:
        bisection.waits_for_idle = budget.wait_for_idle

    spent = Spent.of(bisection)
    if not spent.runs < bisection.max_runs <= MOST_RUNS:
        made = f"It has made {words.count(spent.runs, 'run')}. " if spent.runs else ""
        raise UserError(f"{made}Give it a budget of {spent.runs + 1} to {MOST_RUNS} runs in all.")
    if not (math.isfinite(bisection.max_gpu_hours) and 0 < bisection.max_gpu_hours <= MOST_GPU_HOURS):
        raise UserError(f"Give it a budget of GPU-hours above 0, and of {MOST_GPU_HOURS:,} at most.")
    if spent.hours_needed > bisection.max_gpu_hours and not is_proposal:
        needed = gpu_hours(math.ceil(100 * spent.hours_needed) / 100)
        raise UserError(f"That budget is too small for one more run; give it at least {needed} GPU-hours in all.")


@transaction.atomic
def cancel(bisection_id: int, author: str) -> None:
    """A worker then cancels its run, and removes its branch."""
    bisection = Bisection.objects.select_for_update(no_key=True).get(pk=bisection_id)
    if bisection.state not in UNSTARTED + UNDER_WAY:
        return

    bisection.can_go_on = bisection.state in UNDER_WAY
    bisection.state = State.CANCELLED
    bisection.cancelled_by = author
    bisection.ended_at = timezone.now()
    bisection.waiting = ""
    if bisection.can_go_on:
        bisection.result = results.undecided(bisection, list(bisection.trials.all()), _CANCELLED)
        _record(bisection, Happening.NOT_BISECTING, author)
    bisection.save()
    course.wake(bisection.pk)


def _record(bisection: Bisection, what: Happening, author: str, text: str = "") -> None:
    if problem := problem_of(bisection):
        record(problem, what, Remark(author=author, text=text, link=absolute(bisection.path)))

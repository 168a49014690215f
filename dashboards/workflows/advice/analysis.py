"""Working out a workflow's advice, after the roll-ups and fleets on which it rests."""

import math
from collections.abc import Sequence
from datetime import timedelta
from statistics import median

from django.db.models import Q
from django.utils import timezone

from dashboards import kinds
from dashboards.paths import planning
from dashboards.paths.changes import Traffic
from dashboards.paths.names import matrix_of
from dashboards.paths.plays import Play
from dashboards.workflows.advice import sample, wording
from dashboards.workflows.advice.knowledge import JobKnowledge
from dashboards.workflows.advice.room import Room
from dashboards.workflows.advice.shapes import WorkflowAdvice
from dashboards.workflows.advice.suggestions import suggestion
from dashboards.workflows.models import Advice
from ingest.models import Workflow
from ingest.results.legs import Legs
from ingest.work.keys import WorkflowKey
from ingest.work.queue import pending
from ingest.work.types import Task

LEAST_RUNS = 5
SHORTEST_S = 300  # a quicker workflow needs no advice
LONG_KIND_S = 900
AGREES_WITHIN = 0.15  # of the measured median
FLEET_CHANGED = 0.05  # of it, by which today's machines would move it

OVERDUE = timedelta(days=2)  # so that a server that is never idle still gets to it
_FLEET_WORK = [kinds.ROLL_UP_QUEUE.name, kinds.STUDY_MACHINES.name, kinds.REPLAY_FLEETS.name]


def advise(task: Task[WorkflowKey]) -> None:
    """If what it rests on is about to change, it is only marked as owed, and the end of that work asks again."""
    workflow = Workflow.objects.filter(pk=task.key.workflow_id).first()
    if not workflow:
        return

    now = timezone.now()
    first = {"repository_id": workflow.repository_id, "at": now}
    stored, _is_new = Advice.objects.get_or_create(workflow=workflow, defaults=first)
    own = Advice.objects.filter(pk=workflow.pk)
    own.update(is_owed=True)  # before looking, so that work which ends meanwhile sees it

    needed = Q(kind__in=_FLEET_WORK) | Q(kind=kinds.ROLL_UP_WORKFLOW.name, key=str(task.key))
    if now - stored.at > OVERDUE or not pending().filter(needed, tries=0).exists():
        advice = advice_for(workflow)
        is_replayed = advice.replayed_p50_s is not None
        own.update(summary=advice.model_dump(mode="json"), at=now, is_replayed=is_replayed, is_owed=False)


def advice_for(workflow: Workflow) -> WorkflowAdvice:
    legs = Legs()
    plays = sample.green_plays(workflow.pk, legs)
    if len(plays) < LEAST_RUNS:
        return WorkflowAdvice(notes=[wording.too_few_runs(LEAST_RUNS)])
    if median(play.measured_s for play in plays) < SHORTEST_S:
        plays = _long_kind(plays) or plays
    if median(play.measured_s for play in plays) < SHORTEST_S:
        return _measured(plays, notes=[wording.quick_already(SHORTEST_S)])

    room = Room.of(workflow.repository_id, {task.pool for play in plays for task in play.tasks})
    covered = [play for play in plays if play.begun + play.measured_s >= room.since]
    if len(covered) < LEAST_RUNS:
        covered, room = plays, room.since_at_least(plays[0].begun)

    traffic = sample.traffic_around(workflow.pk, covered, room.pools, legs)
    if len(traffic.plays) < LEAST_RUNS:
        return _measured(plays, notes=[wording.too_busy(sample.MAX_RIVALS)])
    return _replayed(workflow, traffic, room)


def _long_kind(plays: Sequence[Play]) -> list[Play]:
    """Where most runs exit early, the advice is for the rest. A few that met a queue are no kind."""
    long = [play for play in plays if max(task.run_s for task in play.tasks) >= LONG_KIND_S]
    return long if len(long) >= max(LEAST_RUNS, len(plays) / 5) else []


def _measured(plays: Sequence[Play], notes: Sequence[str] = ()) -> WorkflowAdvice:
    return WorkflowAdvice(
        runs=len(plays),
        start=plays[0].begun_at,
        end=plays[-1].begun_at,
        measured_p50_s=median(play.measured_s for play in plays),
        without_waiting_p50_s=planning.without_waiting_s(plays),
        notes=list(notes),
    )


def _replayed(workflow: Workflow, traffic: Traffic, room: Room) -> WorkflowAdvice:
    advice = _measured(traffic.plays)
    measured_s = advice.measured_p50_s or 0

    for trusted in room.from_strictest():
        replayed_s = planning.median_s(traffic, trusted.limits)
        if abs(replayed_s - measured_s) <= AGREES_WITHIN * measured_s:
            break
    # The replay's own small error would otherwise be counted as a gain or a loss.
    scale = measured_s / replayed_s

    today = trusted.as_it_is_now()
    today_s = scale * planning.median_s(traffic, today.limits)
    if not math.isfinite(today_s) or abs(today_s - measured_s) < FLEET_CHANGED * measured_s:
        today_s = measured_s
    advice.replayed_p50_s = replayed_s
    advice.present_p50_s = round(today_s)

    knowledge = JobKnowledge(workflow.name, traffic, today)
    if waiter := planning.longest_waiter(traffic.plays):
        advice.waits_most_in = waiter.pool
        advice.takes_turns = matrix_of(waiter.name) if knowledge.takes_turns(waiter.name) else None

    plan = planning.plan(traffic, today.limits, knowledge)
    before_s = today_s
    for stage in plan.stages:
        advice.suggestions.append(suggestion(stage, before_s, scale * stage.median_s, knowledge, today))
        before_s = scale * stage.median_s
    advice.notes = wording.why_no_more(plan, scale, knowledge)
    return advice

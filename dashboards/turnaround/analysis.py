"""Timing the pushes of one day. Only those whose runs have changed are timed again."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, date, timedelta

from django.db import transaction

from dashboards.events import AllowedFailuresChanged
from dashboards.kinds import DayKey
from dashboards.kit.rollups import ONE_DAY
from dashboards.kit.scope import start_of
from dashboards.roles.lookup import Roles
from dashboards.turnaround import facts
from dashboards.turnaround.figures import packed_day
from dashboards.turnaround.grouping import Round, may_test, rounds_of
from dashboards.turnaround.models import PushDay, TimedPush
from dashboards.turnaround.stages import Stage, has_skipped, time_stages
from dashboards.turnaround.terms import TARGET_EVENT, RunHistory
from ingest.models.base import batches, content_id
from ingest.work.types import Task
from ingest.work.wiring import emit

ALLOWED_FOR = timedelta(days=7)  # after a job failed in a green run
PUSHES_AT_ONCE = 50  # whose jobs are in memory together


def time_pushes(task: Task[DayKey]) -> None:
    repository = task.repository()
    day = task.key.day
    if start_of(day) + ONE_DAY <= repository.since:
        return  # its runs were pruned, and its roll-up stays

    runs = facts.runs_around(repository.pk, day)
    roles = Roles([repository.pk])
    chores = {run.workflow_id for run in runs if not roles.may_test(run.workflow_id)}
    pushed = [each for each in rounds_of(runs, chores) if not each.is_later]
    rounds = [each for each in pushed if each.at.astimezone(UTC).date() == day]
    allowed = facts.failed_in_green_runs([run for each in rounds for run in each.every_run])
    may_fail = _may_fail(repository.pk, day, allowed)

    stored = {push.pk: push for push in TimedPush.objects.filter(repository=repository, day=day)}
    changed_run_ids = set(task.ids())
    kept = []
    outdated = []
    for each in rounds:
        push = stored.get(each.runs[0].id)
        is_same = push and push.fingerprint == _fingerprint(each, chores, may_fail)
        if push and is_same and changed_run_ids.isdisjoint(push.run_ids):
            kept.append(push)
        else:
            outdated.append(each)

    timed = []
    for batch in batches(outdated, PUSHES_AT_ONCE):
        testing = [[run for run in each.every_run if may_test(run, chores)] for each in batch]
        for each, histories in zip(batch, facts.histories_of(testing, may_fail), strict=True):
            push = _timed(each, histories, chores)
            push.repository = repository
            push.fingerprint = _fingerprint(each, chores, may_fail)
            timed.append(push)

    with transaction.atomic():
        for ids in batches(sorted(stored.keys() - {push.pk for push in kept})):
            TimedPush.objects.filter(pk__in=ids).delete()
        TimedPush.objects.bulk_create(timed)
        _roll_up(task.key, sorted([*kept, *timed], key=lambda push: push.pk), allowed)


def _may_fail(repository_id: int, day: date, allowed: Sequence[tuple[int, str]]) -> facts.MayFail:
    earlier = PushDay.objects.filter(repository_id=repository_id, day__gte=day - ALLOWED_FOR, day__lt=day)
    by_workflow = defaultdict(set)
    for of_day in (allowed, *earlier.values_list("may_fail", flat=True)):
        for workflow_id, name in of_day:
            by_workflow[workflow_id].add(name)
    return {workflow_id: frozenset(names) for workflow_id, names in by_workflow.items()}


def _fingerprint(each: Round, chores: Collection[int], may_fail: facts.MayFail) -> int:
    runs = [
        (run.id, run.attempt, run.conclusion, run.has_jobs, run.pull_request, run.workflow_id in chores)
        for run in each.every_run
    ]
    allowed = [sorted(may_fail.get(run.workflow_id, ())) for run in each.every_run]
    return content_id(runs, allowed)


def _stages(pushed: Round, histories: Sequence[RunHistory]) -> list[Stage]:
    rounds = (pushed, *pushed.later)
    return [Stage(each.at, [history for history in histories if history.run in each.runs]) for each in rounds]


def _timed(each: Round, histories: Sequence[RunHistory], chores: Collection[int]) -> TimedPush:
    stages = _stages(each, histories)
    timing = time_stages(stages)
    skipped = {run.workflow_id for run in each.every_run if run.conclusion == "skipped"}
    first = each.runs[0]
    push = TimedPush(
        run_id=first.id,
        day=each.at.astimezone(UTC).date(),
        at=each.at,
        run_ids=[run.id for run in each.every_run],
        branch=first.branch,
        sha=next((run.sha for run in each.runs if run.event != TARGET_EVENT), first.sha),
        pull_request=each.number,
        is_staged=timing.is_staged,
        has_skipped=has_skipped(stages, skipped.difference(chores)),
        state=timing.state,
        work_s=timing.work_s,
    )
    if timing.green:
        push.green_s = timing.green.split.whole
        push.green_split = list(timing.green.split)
    if timing.failure:
        push.failure_s = timing.failure.split.whole
        push.failure_split = list(timing.failure.split)
        push.failed_workflow_id = timing.failure.run.workflow_id
        push.failed_job = timing.failure.job

    if verdict := timing.green or timing.failure:
        push.verdict_s = verdict.split.whole
        push.rank_s = verdict.split.whole
        push.decided_by_id = verdict.run.workflow_id
        push.deciding_run_id = verdict.run.id
        if verdict.run.event != TARGET_EVENT:
            push.sha = verdict.run.sha
    return push


def _roll_up(key: DayKey, pushes: Sequence[TimedPush], allowed: Sequence[tuple[int, str]]) -> None:
    row = PushDay.objects.filter(repository_id=key.repository_id, day=key.day)
    may_fail = [list(job) for job in allowed]
    if may_fail != (row.values_list("may_fail", flat=True).first() or []):
        emit(AllowedFailuresChanged(key.repository_id, key.day))

    row.delete()
    if pushes:
        day = packed_day(key.repository_id, key.day, pushes)
        day.may_fail = may_fail
        day.save()

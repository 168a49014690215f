"""After the request: whether it started, what it costs, and stopping one of the policy's that costs too much."""

from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from dashboards.kit import words
from dashboards.reruns import limits, policy, sending
from dashboards.reruns.automatic import reopen
from dashboards.reruns.costs import Cost, Meter, usage_of_attempt
from dashboards.reruns.ledger import spent_today
from dashboards.reruns.limits import Party
from dashboards.reruns.models import CANCELLED_IT, Asker, Decision, Rerun, State
from dashboards.reruns.reasons import Judgement, Reason
from ingest.errors import NotYet
from ingest.github import client
from ingest.github.writing import Ability, ReadOnly, write
from ingest.models import Run
from ingest.work.keys import RunKey
from ingest.work.types import Task

LAG = timedelta(minutes=5)  # after which an attempt that GitHub does not show is taken never to have started
GIVE_UP_AFTER = timedelta(hours=1)
CLOCK_SLACK = timedelta(minutes=1)
LOOK_AGAIN = timedelta(seconds=2)
QUICK_LOOKS = 4  # each after twice as long; then the polls take over
# A fork's re-run is stopped at so many times its runner time, GPUs or not, but not before the least.
FORK_OVERRUN = 3
LEAST_OVERRUN_S = 1800
FORCE_AFTER = timedelta(minutes=5)  # a job with `if: always()` outlasts a cancellation

NEVER_STARTED = "GitHub's answer was lost, and no new attempt showed within five minutes."


def follow_reruns(task: Task[RunKey]) -> None:
    run = Run.objects.select_related("repository").filter(pk=task.key.run_id).first()
    if not run:
        return

    followed = run.reruns.filter(is_followed=True).order_by("id")
    if followed.filter(attempt__gte=run.attempt).exists():
        with suppress(client.Refused):  # it was deleted, and is given up in time
            sending.refresh(run)

    for rerun in followed.all():
        if run.attempt > rerun.attempt:
            _follow_attempt(run, rerun)
        else:
            _await_attempt(rerun)

    is_awaited = followed.filter(attempt__gte=run.attempt, asked_at__gt=timezone.now() - CLOCK_SLACK).exists()
    if is_awaited and task.waits < QUICK_LOOKS:
        raise NotYet(LOOK_AGAIN * 2**task.waits)


@transaction.atomic
def _await_attempt(rerun: Rerun) -> None:
    waited = timezone.now() - rerun.asked_at
    row = Rerun.objects.filter(pk=rerun.pk)
    if waited > LAG and row.filter(state=State.SENT).update(state=State.LOST, remark=NEVER_STARTED):
        if rerun.asker == Asker.POLICY:
            reopen(rerun, Judgement(Reason.REFUSED, NEVER_STARTED, may_change=True))
    if waited > GIVE_UP_AFTER:
        row.update(is_followed=False)


def _follow_attempt(run: Run, rerun: Rerun) -> None:
    row = Rerun.objects.filter(pk=rerun.pk, is_followed=True)
    if rerun.state != State.STARTED and not _note_start(run, rerun):
        row.update(is_followed=False)
        return

    cost = Meter(run.repository).cost(usage_of_attempt(run, rerun.attempt + 1))
    is_over = run.has_jobs or run.jobs.filter(attempt__gt=rerun.attempt + 1).exists()
    is_assumed = cost.is_assumed or (rerun.is_assumed and not is_over)  # until then its reservation counts
    row.update(gpu_s=cost.gpu_s, is_assumed=is_assumed, is_settled=is_over, is_followed=not is_over)
    if rerun.asker == Asker.POLICY and not is_over and _costs_too_much(run, rerun, cost):
        _stop(run, rerun)


@transaction.atomic
def _note_start(run: Run, rerun: Rerun) -> bool:
    """Of a request with no answer. Returns whether the new attempt is its own, by when that began."""
    policy.lock_budget(run.repository_id)
    row = Rerun.objects.filter(pk=rerun.pk).exclude(state=State.REFUSED)
    began = run.attempts.filter(number=rerun.attempt + 1).values_list("started_at", flat=True).first()
    is_in_time = not began or began <= rerun.asked_at + LAG
    if is_in_time and sending.holder_of(run, rerun.attempt) in (None, rerun):
        if row.update(state=State.STARTED, remark="") and rerun.asker == Asker.POLICY:
            decision = Decision.objects.filter(run=run, attempt=rerun.attempt, estimate_gpu_s__isnull=False)
            decision.filter(reason__in=(Reason.REFUSED, Reason.BY_PERSON)).update(reason=F("ground"), detail="")
            decision.update(is_open=False)
        return True

    if row.filter(state=State.SENT).update(state=State.LOST, remark=NEVER_STARTED) and rerun.asker == Asker.POLICY:
        reopen(rerun, Judgement(Reason.REFUSED, NEVER_STARTED))
    return False


def _costs_too_much(run: Run, rerun: Rerun, cost: Cost) -> bool:
    party = Party.of(run)
    if party.is_fork and cost.runner_s > max(FORK_OVERRUN * rerun.reserved_runner_s, LEAST_OVERRUN_S):
        return True
    if cost.gpu_s <= rerun.reserved_gpu_s:
        return False
    return limits.over_budget(spent_today(run.repository_id), party, policy.settings_for(run.repository)) is not None


def _stop(run: Run, rerun: Rerun) -> None:
    now = timezone.now()
    if rerun.stopped_at and now - rerun.stopped_at < FORCE_AFTER:
        return

    row = Rerun.objects.filter(pk=rerun.pk)
    action = "force-cancel" if rerun.stopped_at else "cancel"
    try:
        sending.refresh(run)
        if run.finished or run.attempt != rerun.attempt + 1:
            return  # a later attempt is somebody else's
        write(run.repository, Ability.ACTIONS, "POST", f"/actions/runs/{run.pk}/{action}")
    except (client.Refused, ReadOnly):
        row.update(stopped_at=now, remark="It ran past what the budget allows, and GitHub would not cancel it.")
    else:
        remark = f"{CANCELLED_IT} on {words.moment(now)}: it ran longer than usual, and past its allowance."
        row.update(stopped_at=now, remark=remark)

"""Asking GitHub for a trial's run, at most once: the trial is marked as sent before the request is."""

from collections.abc import Sequence
from datetime import timedelta
from http import HTTPStatus

from django.db import transaction
from django.utils import timezone

from dashboards.bisection.models import Bisection, Phase, State, Trial
from dashboards.bisection.terms import Yielding, short
from dashboards.bisection.trials import branches, closing, runs
from dashboards.bisection.trials.judging import silent
from dashboards.bisection.waiting import Wait
from ingest.errors import NotYet, Unavailable, UserError
from ingest.github import client, dispatches
from ingest.github.payloads import RunPayload
from ingest.github.writing import Ability, write
from ingest.models import Dispatch

RUN_DETAILS = "return_run_details"
FORGOTTEN_AFTER = timedelta(days=1)  # a run can say for weeks that it is queued
LOOK_AGAIN = timedelta(seconds=30)
# What GitHub says of a workflow's file, which another commit may have otherwise.
_OF_THE_FILE = ("trigger", "input", "parse")


def send(bisection: Bisection, trial: Trial) -> None:
    repository = bisection.repository
    earlier = list(runs.newest_runs(bisection.workflow))
    _yield_to_own_runs(bisection, earlier)
    if trial.branch:
        branches.make(repository, trial)
    if not _mark_as_sent(bisection, trial, after_run_id=max((run.id for run in earlier), default=0)):
        return

    try:
        reply = _post(bisection, trial)
    except (NotYet, client.Rejected):
        _mark_as_unsent(trial)
        raise
    except Unavailable:
        return  # it may have arrived, so its run is looked for
    except UserError as refusal:
        _mark_as_unsent(trial)
        _note_refusal(bisection, trial, refusal)
        return

    run_id = reply.data.get("workflow_run_id") if isinstance(reply.data, dict) else None
    trial.note(acknowledged_at=timezone.now(), has_run=True)
    if isinstance(run_id, int):
        adopt(trial, run_id)


def _yield_to_own_runs(bisection: Bisection, listed: Sequence[RunPayload]) -> None:
    """A dispatch would cancel them, or take their place in the queue."""
    yields_to = bisection.way.yields_to
    going = [run for run in listed if run.status != "completed" and run.updated_at > timezone.now() - FORGOTTEN_AFTER]
    if yields_to == Yielding.DEFAULT_BRANCH:
        going = [run for run in going if run.head_branch == bisection.repository.default_branch]
    if going and yields_to != Yielding.NONE:
        raise Wait(f"It waits for a run of {bisection.workflow.name} that has the same concurrency group.", LOOK_AGAIN)


@transaction.atomic
def _mark_as_sent(bisection: Bisection, trial: Trial, after_run_id: int) -> bool:
    """False if another worker has, or if the bisection has ended meanwhile."""
    if not Bisection.objects.select_for_update(no_key=True).filter(pk=bisection.pk, state=State.GOING).first():
        return False
    if not Trial.objects.filter(pk=trial.pk, phase=Phase.PREPARED).update(phase=Phase.SENT):
        return False
    dispatch = Dispatch.objects.create(
        repository=bisection.repository,
        workflow=bisection.workflow,
        branch=trial.branch or bisection.repository.default_branch,
        sha=trial.sha,
        after_run_id=after_run_id,
        sent_at=timezone.now(),
    )
    trial.note(dispatch=dispatch)
    return True


@transaction.atomic
def _mark_as_unsent(trial: Trial) -> None:
    """GitHub has said that it made no run."""
    dispatch_id = trial.dispatch_id or 0
    dispatches.settle(dispatch_id, own_ids=[])
    trial.note(phase=Phase.PREPARED, dispatch=None)
    Dispatch.objects.filter(pk=dispatch_id).delete()


def _post(bisection: Bisection, trial: Trial) -> client.Reply:
    way = bisection.way
    repository = bisection.repository
    path = f"/actions/workflows/{bisection.workflow_id}/dispatches"
    inputs = way.inputs | ({way.input: trial.sha} if way.input else {})
    body = {"ref": trial.branch or repository.default_branch, "inputs": inputs}
    try:
        return write(repository, Ability.ACTIONS, "POST", path, body | {RUN_DETAILS: True})
    except client.Refused as refusal:
        if RUN_DETAILS not in refusal.reason:  # which an older Enterprise Server does not know
            raise
    return write(repository, Ability.ACTIONS, "POST", path, body)


def _note_refusal(bisection: Bisection, trial: Trial, refusal: UserError) -> None:
    if not isinstance(refusal, client.Refused):
        raise refusal
    reason = refusal.reason.lower()
    is_of_the_file = any(word in reason for word in _OF_THE_FILE) and "disabled" not in reason
    if refusal.status == HTTPStatus.UNPROCESSABLE_ENTITY and is_of_the_file and trial.branch and trial.position:
        closing.note_verdict(trial, silent(f"GitHub would not dispatch it at this commit: {refusal.reason}"))
        closing.end(trial)
        return
    raise UserError(
        f"GitHub would not dispatch {bisection.workflow.name} for {short(trial.sha)} ({refusal.reason}); "
        "mend the workflow or [[bisect]] in ciwatch.toml."
    )


@transaction.atomic
def adopt(trial: Trial, run_id: int) -> None:
    dispatches.settle(trial.dispatch_id or 0, own_ids=[run_id])
    trial.note(phase=Phase.FOLLOWED, run_id=run_id, has_run=True, moved_at=timezone.now())

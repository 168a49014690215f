"""Finding a dispatch's run when GitHub did not name it. A person may have started the same workflow meanwhile."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from dashboards.bisection.models import Bisection, Phase, Trial
from dashboards.bisection.terms import short
from dashboards.bisection.trials import closing, reading, runs
from dashboards.bisection.trials.dispatching import adopt
from dashboards.bisection.waiting import Wait, pause_after
from ingest.github import client, dispatches
from ingest.github.payloads import RunPayload
from ingest.models import Dispatch

LISTED_WITHIN = timedelta(minutes=10)  # a run that has not shown by then was never made
LISTED_TOGETHER = timedelta(seconds=5)  # after which a run that was made is among those listed
MADE_WITHIN = timedelta(minutes=5)  # of the request, by GitHub's clock and ours
LONGEST_DOUBT = timedelta(days=1)
LOGS_ASKED = 2  # of a run, for the commit that it checked out

_UNTIL_LISTED = "If none shows within ten minutes of the dispatch, it stops looking, and the search can go on."
_UNTIL_IT_ENDS = "A run that may be it is going; its log will tell when it ends, or a day at most is waited."


def seek(bisection: Bisection, trial: Trial) -> None:
    dispatch = Dispatch.objects.get(pk=trial.dispatch_id or 0)
    age = timezone.now() - dispatch.sent_at
    listed = runs.newest_runs(bisection.workflow, back_to_id=dispatch.after_run_id)
    candidates = [run for run in listed if dispatches.may_be_run_of(dispatch, run)]
    if trial.branch and candidates:  # nobody else knows the branch
        return adopt(trial, min(run.id for run in candidates))

    candidates = _kept(dispatch, candidates, _plausible(dispatch, candidates))
    if titled := [run for run in candidates if short(trial.sha) in run.display_title]:
        return adopt(trial, min(titled, key=lambda run: abs(run.created_at - dispatch.sent_at)).id)
    is_alone = len(candidates) == 1 and not dispatch.other_ids
    if is_alone and trial.acknowledged_at and timezone.now() - trial.acknowledged_at >= LISTED_TOGETHER:
        return adopt(trial, candidates[0].id)

    commits = {run.id: _commit_tested(bisection, run) for run in candidates}
    if proven := [run for run in candidates if commits[run.id] and trial.sha.startswith(commits[run.id])]:
        # A person's run tests the tip too, so for that commit the log proves something only of a run that is alone.
        if len(candidates) == 1 or (len(proven) == 1 and proven[0].head_sha != trial.sha):
            return adopt(trial, proven[0].id)
    if not (is_alone and trial.acknowledged_at):
        own = [run for run in candidates if not commits[run.id] or run in proven]
        candidates = _kept(dispatch, candidates, own)

    is_open = any(run.status != "completed" for run in candidates) or (is_alone and trial.acknowledged_at)
    patience = LONGEST_DOUBT if is_open else LISTED_WITHIN if not candidates else LISTED_TOGETHER
    if age < patience:
        until = _UNTIL_IT_ENDS if is_open else _UNTIL_LISTED
        raise Wait(f"GitHub did not say which run it made, so ciwatch is looking for it. {until}", pause_after(age))
    return _give_up(trial, candidates)


def _plausible(dispatch: Dispatch, candidates: Sequence[RunPayload]) -> list[RunPayload]:
    login = _own_login() if candidates else ""
    in_time = [run for run in candidates if abs(run.created_at - dispatch.sent_at) <= MADE_WITHIN]
    return [run for run in in_time if not (login and run.actor) or run.actor.login.lower() == login.lower()]


def _own_login() -> str:
    """An App has none to ask for."""
    with suppress(client.Refused):
        return "" if client.is_app() else client.get("/user").data.get("login", "")
    return ""


def _kept(dispatch: Dispatch, candidates: Sequence[RunPayload], own: list[RunPayload]) -> list[RunPayload]:
    if others := [run.id for run in candidates if run not in own]:
        dispatches.disown(dispatch.pk, others)
    return own


def _commit_tested(bisection: Bisection, payload: RunPayload) -> str:
    """Empty until the run has ended, and if no log says. So a run that is in doubt is never cancelled."""
    if payload.status != "completed" or not bisection.way.is_checkout_told:
        return ""
    run = runs.unstored(bisection.workflow, payload.id)
    run.created_at = payload.created_at
    ran = [job for job in runs.jobs_in(run, runs.job_pages(run).payloads) if job.ran]
    ran.sort(key=lambda job: job.name != bisection.target.shown_job)
    commits = (reading.log_of(bisection, job).environment.commit for job in ran[:LOGS_ASKED])
    return next(filter(None, commits), "")


@transaction.atomic
def _give_up(trial: Trial, doubtful: Sequence[RunPayload]) -> None:
    """A run in doubt stays out: it would be worse to take an old commit's failure for the branch's."""
    if not Trial.objects.select_for_update().filter(pk=trial.pk, phase=Phase.SENT).first():
        return
    dispatches.settle(trial.dispatch_id or 0, own_ids=[run.id for run in doubtful])
    if doubtful:
        trial.note(has_run=True)
        closing.end(trial, "Its run could not be told from a person's. Show the commit in the workflow's `run-name`.")
    elif trial.acknowledged_at:
        closing.end(trial, "GitHub accepted the dispatch, but no run of this commit was found.")
    else:
        closing.end(trial, "The dispatch was not answered, and GitHub made no run of this commit.")

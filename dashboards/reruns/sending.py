"""Asking GitHub for a re-run. Its row is stored first, and only one row can hold an attempt, so it is asked once."""

from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from dashboards.kinds import FOLLOW_RERUN
from dashboards.reruns import policy, refusals
from dashboards.reruns.models import HOLDING, Asker, Rerun, State
from ingest.errors import Unavailable, UserError, in_words
from ingest.github import client
from ingest.github.payloads import RunPayload, parsed
from ingest.github.quota import RateLimited
from ingest.github.run_rows import store_runs
from ingest.github.writing import Ability, why_read_only, write
from ingest.models import Run
from ingest.work.keys import RunKey
from ingest.work.queue import enqueue
from ingest.work.types import Piece, Priority

DOUBLE_CLICK = timedelta(minutes=1)
UNANSWERED = "GitHub's answer was lost, so it may or may not have started. ciwatch will find out within five minutes."


def refresh(run: Run) -> None:
    """Stores the run as GitHub now has it, and brings `run` up to that."""
    reply = client.get(f"{run.repository.api_path}/actions/runs/{run.pk}")
    store_runs(run.repository, parsed([reply.data], RunPayload))
    run.refresh_from_db(fields=["attempt", "status", "conclusion", "updated_at", "has_jobs"])


def holder_of(run: Run, attempt: int) -> Rerun | None:
    return run.reruns.filter(attempt=attempt, state__in=HOLDING).first()


def request_for(run: Run, attempt: int, asker: Asker, name: str = "") -> Rerun:
    """Not stored yet."""
    return Rerun(repository=run.repository, run=run, attempt=attempt, asker=asker, name=name, asked_at=timezone.now())


def hold(rerun: Rerun) -> None:
    """Under the budget's lock, and only if nothing holds its attempt. Whoever dies after this, it is followed up."""
    rerun.state = State.SENT
    rerun.is_followed = True
    rerun.asked_at = timezone.now()
    rerun.save()
    enqueue(FOLLOW_RERUN, Piece(RunKey(rerun.run_id), rerun.repository_id))


def send(rerun: Rerun) -> None:
    """It notes what became of it. Call it outside any transaction."""
    try:
        write(rerun.repository, Ability.ACTIONS, "POST", f"/actions/runs/{rerun.run_id}/rerun-failed-jobs")
    except (UserError, RateLimited) as error:
        if isinstance(error, Unavailable) and not isinstance(error, client.Rejected):
            _note(rerun, State.SENT, UNANSWERED)
        else:
            _note(rerun, State.REFUSED, _in_words(error))
    else:
        _note(rerun, State.STARTED, "")
    enqueue(FOLLOW_RERUN, Piece(RunKey(rerun.run_id), rerun.repository_id, Priority.URGENT))


def _note(rerun: Rerun, state: State, remark: str) -> None:
    row = Rerun.objects.filter(pk=rerun.pk)
    if state == State.REFUSED:  # even if a worker has meanwhile taken somebody else's attempt for this one's
        row.update(state=state, remark=remark, is_followed=False, gpu_s=None)
    else:
        row.filter(state=State.SENT).update(state=state, remark=remark)
    rerun.refresh_from_db(fields=["state", "remark"])


def _in_words(error: Exception) -> str:
    if isinstance(error, client.Refused):
        return refusals.explained(error)
    return refusals.RATE_LIMITED if isinstance(error, RateLimited) else in_words(error)


def ask(run: Run, attempt: int, asker: Asker, name: str) -> Rerun:
    """At a person's word, so neither the rules nor the budget stand in its way."""
    rerun = request_for(run, attempt, asker, name)
    objection = "" if holder_of(run, attempt) else _objection(run, attempt)
    with transaction.atomic():
        policy.lock_budget(run.repository_id)
        if holder := holder_of(run, attempt):
            return _as_duplicate(rerun, holder)
        if objection:
            rerun.state = State.REFUSED
            rerun.remark = objection
            rerun.save()
            return rerun
        hold(rerun)

    send(rerun)
    if rerun.state == State.STARTED:
        with suppress(UserError, RateLimited):  # a worker looks too
            refresh(run)  # so that the next page has the new attempt
    return rerun


def _objection(run: Run, attempt: int) -> str:
    if reason := why_read_only(run.repository, Ability.ACTIONS):
        return reason
    try:
        refresh(run)
    except (UserError, RateLimited) as error:
        return _in_words(error)
    return refusals.foreseen(run, attempt)


def _as_duplicate(rerun: Rerun, holder: Rerun) -> Rerun:
    """A double click is one request, and is not recorded twice."""
    rerun.state = State.DUPLICATE
    rerun.remark = "A re-run had already been asked for, so no second one was."
    is_same_hand = (holder.asker, holder.name) == (rerun.asker, rerun.name)
    if not (is_same_hand and rerun.asked_at - holder.asked_at < DOUBLE_CLICK):
        rerun.save()
    return rerun

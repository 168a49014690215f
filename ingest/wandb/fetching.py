"""Reading the runs that have a place, again and again until they end."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from ingest.errors import NotYet, Unavailable, in_words
from ingest.models import TrainingRun, WandbProject
from ingest.models.training import GOING, TrainingState
from ingest.results.launches import clean
from ingest.wandb import client, contents, rows
from ingest.wandb.config import Wandb
from ingest.wandb.projects import SHORTEST_PAUSE, asking, followed, pause_after
from ingest.work.keys import ProjectKey
from ingest.work.types import Task

RUNS_AT_ONCE = 24
SILENT_AFTER = timedelta(minutes=30)  # the client sends a heartbeat twice a minute
RESUMED_WITHIN = timedelta(days=1)  # a scheduler may start a crashed or preempted run again
FOLLOWED_FOR = timedelta(days=30)
MAX_TRIES = 6  # for a run that is missing or unreadable; they take an hour
QUIET_TRIES = 2  # an error that passes within these is not told

_STATES = {
    "pending": TrainingState.PENDING,
    "running": TrainingState.RUNNING,
    "finished": TrainingState.FINISHED,
    "crashed": TrainingState.CRASHED,
    "failed": TrainingState.FAILED,
    "killed": TrainingState.KILLED,
    "preempting": TrainingState.PREEMPTED,
    "preempted": TrainingState.PREEMPTED,
}
_MAY_RESUME = (TrainingState.CRASHED, TrainingState.PREEMPTED, TrainingState.SILENT)
_READ_FIELDS = ("state", "problem", "tries", "next_fetch_at", "experiment", "seed", "settings", "summary", "curves")


def fetch_runs(task: Task[ProjectKey]) -> None:
    found = followed(task)
    if not found:
        return
    project, settings = found

    due = project.runs.filter(next_fetch_at__lte=timezone.now()).order_by("tries", "-created_at", "name")
    runs = list(due[: RUNS_AT_ONCE + 1])
    if not runs:
        return

    read = []
    try:
        with asking(project, settings, task):
            for run in runs[:RUNS_AT_ONCE]:
                _read(project, settings, run)
                read.append(run)
    finally:
        _store(project, settings, read)
    if len(runs) > RUNS_AT_ONCE:
        raise NotYet(timedelta(), essential=True)


@transaction.atomic
def _store(project: WandbProject, settings: Wandb, runs: list[TrainingRun]) -> None:
    rows.lock(project)
    for run in runs:
        run.save(update_fields=[*rows.LISTED_FIELDS, *_READ_FIELDS])
    rows.settle(project, settings, [run.pk for run in runs], were_read=True)


def _read(project: WandbProject, settings: Wandb, run: TrainingRun) -> None:
    try:
        payload = client.run(settings.project, run.name)
        if payload:
            _take(project, settings, run, payload)
        else:
            _try_later(run, TrainingState.MISSING)
    except client.BadAnswer as error:
        _try_later(run, TrainingState.UNREADABLE, in_words(error))
    except client.RateLimited:
        raise
    except Unavailable:
        project.runs.filter(pk=run.pk).update(tries=1)  # if only this run fails, the others go first next time
        raise


def _try_later(run: TrainingRun, state: TrainingState, problem: str = "") -> None:
    """One bad answer does not undo what is known of a run."""
    run.tries += 1
    run.problem = problem
    is_given_up = run.tries >= MAX_TRIES
    run.next_fetch_at = None if is_given_up else timezone.now() + SHORTEST_PAUSE * 2 ** (run.tries - 1)
    is_told = state == TrainingState.MISSING or run.tries > QUIET_TRIES
    if is_given_up or (is_told and run.state == TrainingState.UNREAD):
        run.state = state


def _take(project: WandbProject, settings: Wandb, run: TrainingRun, payload: client.RunPayload) -> None:
    try:
        config = contents.document_of(payload.config)
        summary = contents.document_of(payload.summary_metrics)
    except ValueError:
        raise client.BadAnswer("Its config or its summary is not a JSON object.") from None
    keys = contents.curve_keys(summary, settings)
    history = client.history(settings.project, run.name, keys) if keys else {}

    listed = rows.row_of(project, payload)
    for name in rows.LISTED_FIELDS:
        setattr(run, name, getattr(listed, name))

    run.experiment, run.seed, run.settings = contents.identity_of(config, payload.job_type or "", settings)
    run.summary = contents.summary_of(summary, keys)
    curves = {
        clean(key): contents.curve_of(history.get(key, []), key, contents.finals_of(summary, key)) for key in keys
    }
    run.curves = {key: curve for key, curve in curves.items() if curve}

    now = timezone.now()
    run.state = state_of(run, settings.wait, now)
    run.problem = f"W&B gives its state as “{run.reported_state}”." if run.state == TrainingState.UNREADABLE else ""
    run.tries = 0
    run.next_fetch_at = _next_fetch_at(run, now)


def state_of(run: TrainingRun, wait: timedelta, now: datetime) -> TrainingState:
    state = _STATES.get(run.reported_state, TrainingState.UNREADABLE)
    age = now - run.created_at
    if state == TrainingState.RUNNING and now - (run.heartbeat_at or run.created_at) > SILENT_AFTER:
        return TrainingState.SILENT
    if state == TrainingState.RUNNING and age > FOLLOWED_FOR:
        return TrainingState.OVERDUE
    if state == TrainingState.PENDING and age > wait:
        return TrainingState.OVERDUE
    return state


def _next_fetch_at(run: TrainingRun, now: datetime) -> datetime | None:
    last_sign = min(run.heartbeat_at or run.created_at, run.created_at + FOLLOWED_FOR)
    if run.state in GOING or (run.state in _MAY_RESUME and now - last_sign < RESUMED_WITHIN):
        return now + pause_after(now - run.created_at)
    return None

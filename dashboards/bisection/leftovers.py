"""Leaving nothing on GitHub when a repository is paused or removed, whether or not a worker runs."""

from contextlib import suppress
from datetime import timedelta
from http import HTTPStatus

from django.db.models import Q

from dashboards.bisection import course, endings
from dashboards.bisection.models import UNDER_WAY, Bisection, Phase, Trial
from dashboards.kinds import REMOVE_LEFTOVER, BisectionKey, LeftoverKey
from ingest.errors import NotYet, Unavailable, UserError
from ingest.github import client
from ingest.models import Repository
from ingest.work.queue import enqueue
from ingest.work.types import Piece, Task

LOOK_AGAIN = timedelta(minutes=5)


def work_keys(repository: Repository) -> list[str]:
    return [str(BisectionKey(pk)) for pk in repository.bisection_set.values_list("pk", flat=True)]


def wind_up(repository: Repository) -> list[Trial]:
    """For a repository that has been paused. Returns the trials of which something may be left."""
    trials = Trial.objects.filter(bisection__repository=repository)
    untidy = trials.filter(Q(may_have_branch=True) | Q(phase=Phase.FOLLOWED, run_has_ended=False, cancelled_at=None))
    busy = Bisection.objects.filter(
        Q(state__in=UNDER_WAY) | Q(pk__in=untidy.values("bisection")), repository=repository
    )
    for bisection_id in list(busy.values_list("pk", flat=True)):
        if bisection := course.loaded(bisection_id):
            endings.stop(bisection, endings.PAUSED)
            bisection.refresh_from_db(fields=["state"])
            course.wake(bisection_id)
            with suppress(UserError, NotYet):
                course.tidy_up(bisection, list(bisection.trials.all()))
    return list(untidy)


def hand_over(repository: Repository, trials: list[Trial]) -> None:
    """To work that outlives the repository's rows."""
    keys = [LeftoverKey(repository.full_name, trial.run_id or 0, trial.branch or None) for trial in trials]
    enqueue(REMOVE_LEFTOVER, *(Piece(key, essential=False) for key in keys))


def remove_leftover(task: Task[LeftoverKey]) -> None:
    key = task.key
    try:
        if key.run_id:
            with suppress(client.Refused):  # it has ended by now
                client.request("POST", f"/repos/{key.full_name}/actions/runs/{key.run_id}/cancel")
        if key.branch:
            client.request("DELETE", f"/repos/{key.full_name}/git/refs/heads/{key.branch}")
    except Unavailable:
        raise NotYet(LOOK_AGAIN) from None
    except client.Refused as refusal:
        if not refusal.is_gone and refusal.status != HTTPStatus.UNPROCESSABLE_ENTITY:
            raise UserError(f"The branch {key.branch} of {key.full_name} is left over; delete it on GitHub.") from None

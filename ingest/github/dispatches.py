"""Keeping the runs that ciwatch dispatched out of its facts, by whichever way they arrive."""

from collections.abc import Collection, Sequence

from django.db import transaction

from ingest.github.payloads import RunPayload
from ingest.models import Artifact, Dispatch, KeptOutRun, Repository, Run
from ingest.models.dispatches import TRIAL_BRANCHES
from ingest.work import kinds
from ingest.work.keys import RunKey
from ingest.work.queue import enqueue
from ingest.work.types import Piece, Priority

DISPATCHED = "workflow_dispatch"


def without_trials(repository: Repository, payloads: Sequence[RunPayload]) -> list[RunPayload]:
    """Call it in the transaction that stores the rest."""
    left_out = {payload.id for payload in payloads if _is_on_trial_branch(repository, payload)}
    keep_out(repository.pk, left_out)

    if dispatched := [payload for payload in payloads if payload.event == DISPATCHED]:
        left_out |= _held(repository, dispatched)  # first, since it waits for whoever is naming a dispatch's run
        left_out |= kept_out([payload.id for payload in dispatched])
    return [payload for payload in payloads if payload.id not in left_out]


def _is_on_trial_branch(repository: Repository, payload: RunPayload) -> bool:
    """A fork may name its branch as it likes, and its pull request still counts."""
    is_from_fork = payload.head_repository is not None and payload.head_repository.id != repository.pk
    return (payload.head_branch or "").startswith(TRIAL_BRANCHES) and not is_from_fork


def _held(repository: Repository, payloads: Sequence[RunPayload]) -> set[int]:
    held = set()
    for dispatch in Dispatch.objects.select_for_update().filter(repository=repository, is_sought=True).order_by("id"):
        if ids := {payload.id for payload in payloads if may_be_run_of(dispatch, payload)}:
            dispatch.held_ids = sorted({*dispatch.held_ids, *ids})
            dispatch.save(update_fields=["held_ids"])
            held |= ids
    return held


def may_be_run_of(dispatch: Dispatch, run: RunPayload) -> bool:
    if (run.event, run.workflow_id, run.head_branch) != (DISPATCHED, dispatch.workflow_id, dispatch.branch):
        return False
    return run.id > dispatch.after_run_id and run.id not in dispatch.other_ids


def kept_out(run_ids: Collection[int]) -> set[int]:
    return set(KeptOutRun.objects.filter(pk__in=run_ids).values_list("id", flat=True))


def keep_out(repository_id: int, run_ids: Collection[int]) -> None:
    if run_ids:
        rows = [KeptOutRun(id=run_id, repository_id=repository_id) for run_id in sorted(run_ids)]
        KeptOutRun.objects.bulk_create(rows, ignore_conflicts=True)
        # Its artifacts may have been listed first.
        unstored = set(run_ids) - set(Run.objects.filter(pk__in=run_ids).values_list("id", flat=True))
        Artifact.objects.filter(run_id__in=unstored).delete()


@transaction.atomic
def disown(dispatch_id: int, run_ids: Collection[int]) -> None:
    """These are somebody else's, and are stored after all."""
    dispatch = Dispatch.objects.select_for_update().get(pk=dispatch_id)
    _let_in(dispatch, set(run_ids) & set(dispatch.held_ids))
    dispatch.held_ids = sorted(set(dispatch.held_ids) - set(run_ids))
    dispatch.other_ids = sorted({*dispatch.other_ids, *run_ids})
    dispatch.save(update_fields=["held_ids", "other_ids"])


@transaction.atomic
def settle(dispatch_id: int, own_ids: Collection[int]) -> None:
    """The search for its run is over. There are several ids only if nothing told them apart."""
    dispatch = Dispatch.objects.select_for_update().get(pk=dispatch_id)
    keep_out(dispatch.repository_id, own_ids)
    _let_in(dispatch, set(dispatch.held_ids) - set(own_ids))
    dispatch.held_ids = []
    dispatch.is_sought = False
    dispatch.save(update_fields=["held_ids", "is_sought"])


def _let_in(dispatch: Dispatch, run_ids: Collection[int]) -> None:
    """Their page of the listing has its ETag by now, and may never be read again."""
    pieces = [Piece(RunKey(run_id), dispatch.repository_id, Priority.NEW_RUN) for run_id in run_ids]
    enqueue(kinds.REFRESH_RUN, *pieces)

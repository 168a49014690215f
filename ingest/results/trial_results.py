"""Telling the results that a bisection's run sends by itself, which must not pass for the branch's."""

from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from ingest.models import Dispatch, KeptOutRun, Repository, Run

LATE_RESULTS = timedelta(hours=48)  # a job on another scheduler may send them this long after its run
JUST_ENDED = timedelta(minutes=10)


def is_upload_of_trial(repository: Repository, commit: str, run_id: int | None) -> bool:
    """`run_id` is that of the run which sends it, if it says."""
    now = timezone.now()
    dispatches = Dispatch.objects.filter(repository=repository)
    if run_id:
        if KeptOutRun.objects.filter(pk=run_id, repository=repository).exists():
            return True
        if repository.run_set.filter(pk=run_id).exists():
            return False
        dispatches = dispatches.filter(is_sought=True, after_run_id__lt=run_id)
        if any(run_id in dispatch.held_ids or not commit for dispatch in dispatches):
            return True
    if not commit:
        return False

    # A run that was given its commit as an input still has the branch's tip in GITHUB_SHA.
    if dispatches.filter(Q(sha__startswith=commit) | Q(head_sha__startswith=commit), ended_at=None).exists():
        return not _ran_since(repository, commit, now - JUST_ENDED)
    if dispatches.filter(sha__startswith=commit, ended_at__gte=now - LATE_RESULTS).exists():
        return not _ran_since(repository, commit, now - LATE_RESULTS)
    return False


def _ran_since(repository: Repository, commit: str, since: datetime) -> bool:
    """Whether an ordinary run of the commit may be the sender."""
    runs = repository.run_set.filter(sha__gte=commit, sha__lt=commit + "g")
    return runs.filter(Q(updated_at__gte=since) | ~Q(status="completed")).exists()


def was_written_by_trial(run: Run, written_at: datetime) -> bool:
    """Of a file under a key that the run shares with later ones of its workflow."""
    if written_at <= run.updated_at:
        return False
    begun = Dispatch.objects.filter(workflow_id=run.workflow_id, sent_at__lte=written_at)
    return begun.filter(Q(ended_at=None) | Q(ended_at__gte=written_at)).exists()

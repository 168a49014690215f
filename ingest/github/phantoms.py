"""Jobs that GitHub lists as queued, although their own run shows that they wait for nothing."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from django.db.models import Count

from ingest.models import Job, Run

RUNS_COMPARED = 20  # enough to hold one in which both legs of a name got to run


def phantom_ids(run: Run, jobs: Collection[Job]) -> set[int]:
    """Of the queued jobs that have already started, or are the twin of one that has."""
    if run.finished:
        return set()

    by_name = defaultdict(list)
    for job in jobs:
        if job.attempt >= run.attempt and not job.is_copy:
            by_name[job.name].append(job)

    found = {job.pk for job in jobs if job.status == "queued" and job.has_started}
    for namesakes in by_name.values():
        twin = _twin_among(namesakes)
        if twin and not _is_shared_by_legs(run, twin.name):
            found.add(twin.pk)
    return found


def _twin_among(namesakes: Sequence[Job]) -> Job | None:
    """Twins come in pairs. More jobs of one name, or other labels, mean a matrix."""
    if len(namesakes) != 2:
        return None

    idle, real = sorted(namesakes, key=lambda job: job.has_started)
    if idle.status != "queued" or idle.has_started or not real.has_started:
        return None
    # A job that asks only for a runner group shows no pool while it is queued.
    return idle if idle.pool in (real.pool, "") else None


def _is_shared_by_legs(run: Run, name: str) -> bool:
    """Two legs of a matrix look just like twins while one waits. But in other runs, both have got a runner."""
    earlier = Run.objects.filter(workflow_id=run.workflow_id, created_at__lte=run.created_at)
    run_ids = list(earlier.order_by("-created_at").values_list("id", flat=True)[:RUNS_COMPARED])
    picked_up = Job.objects.filter(run_id__in=run_ids, name=name, is_copy=False).exclude(runner="")
    return picked_up.values("run_id", "attempt").annotate(legs=Count("id")).filter(legs__gt=1).exists()

from collections import defaultdict
from collections.abc import Sequence

from ingest.models import Job, Run
from ingest.models.base import batches


def final_jobs(runs: Sequence[Run]) -> dict[int, list[Job]]:
    """Each job as it last really ran: a partial re-run copies the others, and the copies hold nothing."""
    by_id = {run.pk: run for run in runs}
    latest: dict[int, dict[str, list[Job]]] = defaultdict(dict)
    for batch in batches(list(by_id)):
        jobs = (
            Job.objects.filter(run__in=batch).select_related("failure__signature").order_by("attempt", "is_copy", "id")
        )
        for job in jobs:
            job.run = by_id[job.run_id]
            namesakes = latest[job.run_id].get(job.name)
            if not namesakes or (not job.is_copy and namesakes[0].attempt < job.attempt):
                latest[job.run_id][job.name] = [job]
            elif not job.is_copy:
                namesakes.append(job)
    return {run.pk: [job for namesakes in latest[run.pk].values() for job in namesakes] for run in runs}

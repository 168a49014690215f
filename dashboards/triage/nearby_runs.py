"""The runs and jobs that a fault is compared with. Their number does not grow with history."""

from collections.abc import Collection
from datetime import datetime, timedelta
from itertools import takewhile

from django.db.models import Q, QuerySet

from dashboards.triage.terms import RunFacts
from ingest import names
from ingest.models import Run

LOOK_BACK = timedelta(days=30)
# Of each workflow, for the default branch and again for all else.
RUNS_BEFORE = 60
RUNS_AFTER = 40
NEWEST_RUNS = 10


def runs_around(workflow_id: int, moment: datetime, known_until: datetime | None = None) -> list[RunFacts]:
    runs = Run.objects.filter(workflow_id=workflow_id).exclude(conclusion="skipped")
    if known_until:
        runs = runs.filter(created_at__lte=known_until)
    found = []
    for on_default in (True, False):
        of_kind = runs.filter(on_default=on_default)
        before = of_kind.filter(created_at__range=(moment - LOOK_BACK, moment))
        after = of_kind.filter(created_at__gt=moment)
        found += facts_of(before.order_by("-created_at")[:RUNS_BEFORE])
        first_after = facts_of(after.order_by("created_at")[:RUNS_AFTER])
        found += first_after
        if len(first_after) == RUNS_AFTER:
            found += facts_of(after.order_by("-created_at")[:NEWEST_RUNS])
    return found


def job_ended_by(moment: datetime | None, path: str = "") -> Q:
    """`path` leads to the job. With no moment, it holds for all."""
    return Q((f"{path}completed_at__lte", moment)) if moment else Q()


def session_ended_by(moment: datetime | None, path: str = "") -> Q:
    """A report whose job is not known counts from the end of its run."""
    if not moment:
        return Q()
    is_loose = Q((f"{path}job", None), (f"{path}run__updated_at__lte", moment))
    return job_ended_by(moment, f"{path}job__") | is_loose


def facts_of(runs: QuerySet[Run]) -> list[RunFacts]:
    return [RunFacts._make(row) for row in runs.values_list(*RunFacts._fields)]


def named_like(job_names: Collection[str]) -> Q:
    """A name with a hash in it is found by what stands before the hash."""
    plain = {name for name in job_names if names.identity(name) == name}
    wanted = Q(name__in=plain)
    for start in {_lasting_start(name) for name in set(job_names) - plain}:
        wanted |= Q(name__startswith=start)
    return wanted


def _lasting_start(name: str) -> str:
    same = takewhile(lambda pair: pair[0] == pair[1], zip(name, names.identity(name), strict=False))
    return name[: len(list(same))]

"""How far a streak reaches back beyond the nights that are analysed.

The database counts these, from conclusions alone: a green run ends the streak, whether or not it tested.
"""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime

from django.db.models import Count, Exists, F, Min, OuterRef, Q, QuerySet

from dashboards.nightly.legs import Earlier
from ingest.models import Job, Run
from ingest.names import identity
from ingest.parsers.types import Category
from ingest.results.legs import Legs

MAX_NAMES = 500  # that a query lists

_STOPPED = (Category.TIMEOUT, Category.NO_RUNNER, Category.RUNNER_LOST)  # GitHub calls these cancelled
_RED_JOB = Q(conclusion__in=("failure", "timed_out")) | Q(failure__signature__category__in=_STOPPED)
_RED_RUN = Q(conclusion__in=("failure", "timed_out", "startup_failure"))


def earlier_red_nights(oldest: Run) -> Earlier:
    runs = _runs_before(oldest)
    if last_green := runs.filter(conclusion="success").order_by("-created_at").first():
        runs = runs.filter(created_at__gt=last_green.created_at)

    has_red_job = Exists(Job.objects.filter(_RED_JOB, run=OuterRef("pk"), attempt=OuterRef("attempt")))
    red = runs.filter(_RED_RUN | Q(has_red_job)).aggregate(nights=Count("id"), began_at=Min("created_at"))
    return Earlier(**red)


def earlier_red_jobs(oldest: Run, job_names: Mapping[str, set[str]]) -> dict[str, Earlier]:
    """`job_names` are those of each leg's jobs on one night."""
    if not job_names:
        return {}

    jobs = Job.objects.filter(run__in=_runs_before(oldest), attempt=F("run__attempt"))
    names = {name for of_leg in job_names.values() for name in of_leg}
    if len(names) <= MAX_NAMES and all(identity(name) == name for name in names):
        jobs = jobs.filter(name__in=names)

    legs = Legs()
    red_at: dict[str, set[datetime]] = defaultdict(set)
    green_at: dict[str, set[datetime]] = defaultdict(set)
    for times, outcome in ((red_at, _RED_JOB), (green_at, Q(conclusion="success"))):
        for name, at in jobs.filter(outcome).values_list("name", "run__created_at"):
            times[legs.name(oldest.workflow_id, name)].add(at)

    found = {}
    for leg in job_names:
        last_pass = max(green_at[leg] - red_at[leg], default=None)  # one red shard makes the night red
        streak = [at for at in red_at[leg] if not last_pass or at > last_pass]
        found[leg] = Earlier(len(streak), min(streak, default=None), passed_at=last_pass, starts=tuple(streak))
    return found


def _runs_before(oldest: Run) -> QuerySet[Run]:
    return Run.objects.filter(workflow_id=oldest.workflow_id, event="schedule", created_at__lt=oldest.created_at)

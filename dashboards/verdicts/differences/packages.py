"""The packages that differ between two jobs."""

from collections import Counter
from collections.abc import Mapping
from itertools import pairwise

from dashboards.verdicts.differences.imports import packages_named_in
from dashboards.verdicts.differences.types import PackageChange
from ingest.models import Job, Run

CHURN_RUNS = 8  # about a week of nights shows which packages always move
MIN_ROUTINE_CHANGES = 2  # one change is no habit

Versions = Mapping[str, str]  # by the package's canonical name


def package_changes(
    before: Job, old: Versions, after: Job, new: Versions, error: str | None = None
) -> list[PackageChange]:
    """The likeliest culprit first: of this `error`, or else of the later job's cause."""
    routine = _routine_packages(before)
    if error is None:
        error = f"{after.cause.text}\n{after.cause.detail}" if after.cause else ""
    named = packages_named_in(error, installed={*old, *new})

    changes = []
    for name in _changed_names(old, new):
        change = PackageChange(
            name=name,
            before=old.get(name),
            after=new.get(name),
            in_traceback=name in named,
            routine=name in routine,
        )
        changes.append(change)
    return sorted(changes, key=_likeliest_first)


def _likeliest_first(change: PackageChange) -> tuple[bool, bool, bool, str]:
    return change.routine, not change.in_traceback, not change.in_both_runs, change.name


def _changed_names(old: Versions, new: Versions) -> list[str]:
    return [name for name in {*old, *new} if old.get(name) != new.get(name)]


def _routine_packages(job: Job) -> set[str]:
    """Those that changed in at least half of the runs up to this job's, as nightly builds do."""
    earlier_runs = Run.objects.filter(
        workflow_id=job.run.workflow_id,
        event=job.run.event,
        created_at__lte=job.run.created_at,
    )
    run_ids = list(earlier_runs.order_by("-created_at").values_list("id", flat=True)[:CHURN_RUNS])
    namesakes = Job.objects.filter(run__in=run_ids, name=job.name).order_by("created_at")
    history = [versions for versions in namesakes.values_list("environment__packages", flat=True) if versions]

    times_changed: Counter[str] = Counter()
    for old, new in pairwise(history):
        times_changed.update(_changed_names(old, new))

    chances = len(history) - 1
    least = max(MIN_ROUTINE_CHANGES, chances / 2)
    return {name for name, times in times_changed.items() if times >= least}

"""Jobs of which too little is known to say what they wasted, and a day's roll-up of them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from django.db.models import QuerySet

from dashboards.kit.rollups import DayJob
from dashboards.queue import job_ids
from dashboards.queue.models import Gap, GapDay, WasteKind
from dashboards.queue.waste import waste_kind
from ingest.github.time_limits import those_that_may_have_timed_out
from ingest.models import RED, Job, LogState
from ingest.models.base import batches
from ingest.parsers.types import Category

_FAULTS = (WasteKind.HANG, WasteKind.INFRASTRUCTURE)

# The kinds of waste that each gap may hide.
HIDES: dict[str, tuple[WasteKind, ...]] = {
    Gap.UNREAD: _FAULTS,
    Gap.LOST_LOG: _FAULTS,
    Gap.UNREAD_RERUN: _FAULTS,
    Gap.UNTOLD_STOP: (WasteKind.HANG,),
    Gap.NO_STEPS: (WasteKind.SETUP,),
    Gap.UNRECORDED: (*_FAULTS, WasteKind.SETUP),
}
# These jobs are waste in any case, so the total is sure. Meanwhile they count under this kind.
COUNTED_AS: dict[str, WasteKind] = {Gap.UNREAD_RERUN: WasteKind.RERUN, Gap.UNTOLD_STOP: WasteKind.SUPERSEDED}

_WAS_READ = (LogState.READ, LogState.PRUNED)
_WILL_NOT_COME = (LogState.EXPIRED, LogState.MISSING)


class _Missing(NamedTuple):
    """What is lacking of a day's jobs, by their ids."""

    logs: dict[int, str]  # with the log's state
    reasons_for_stops: set[int]
    steps: set[int]


def gap_days(jobs: Sequence[DayJob], of_day: QuerySet[Job], reruns: Collection[int]) -> list[GapDay]:
    """`of_day` holds the same jobs, and `reruns` are the ids of those that passed on a re-run."""
    finished = [job for job in jobs if job.duration_s]
    missing = _missing(finished, of_day)

    groups = defaultdict(list)
    for job in finished:
        kind = waste_kind(job.category, job.conclusion, job.id in reruns)
        if gap := _gap_in_cause(job, kind, missing):
            groups[job.pool, gap].append(job)
        if kind is None and job.id in missing.steps:
            groups[job.pool, Gap.NO_STEPS].append(job)

    return [
        GapDay(
            pool=pool,
            gap=gap,
            jobs=len(members),
            seconds=sum(job.duration_s or 0 for job in members),
            job_ids=job_ids.pack([job.id for job in members]),
        )
        for (pool, gap), members in groups.items()
    ]


def _missing(jobs: Sequence[DayJob], of_day: QuerySet[Job]) -> _Missing:
    without_steps = of_day.filter(setup_s=0, steps=[]).values_list("id", flat=True)
    missing = _Missing(logs={}, reasons_for_stops=set(), steps=set(without_steps))
    for batch in batches([job.id for job in jobs if job.conclusion in RED]):
        red = Job.objects.filter(pk__in=batch)
        missing.logs.update(red.exclude(log_state__in=_WAS_READ).values_list("id", "log_state"))
        missing.reasons_for_stops.update(those_that_may_have_timed_out(red).values_list("id", flat=True))
    return missing


def _gap_in_cause(job: DayJob, kind: WasteKind | None, missing: _Missing) -> Gap | None:
    if kind in _FAULTS:
        return None
    if kind is WasteKind.SUPERSEDED:
        return Gap.UNTOLD_STOP if job.id in missing.reasons_for_stops else None

    if job.id not in missing.logs or job.category not in (None, Category.UNKNOWN):
        return None
    if kind is WasteKind.RERUN:
        return Gap.UNREAD_RERUN
    return Gap.LOST_LOG if missing.logs[job.id] in _WILL_NOT_COME else Gap.UNREAD

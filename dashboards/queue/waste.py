"""Runner time that bought nothing: why, and a day's roll-up of it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from dashboards.kit.rollups import DayJob
from dashboards.queue import job_ids
from dashboards.queue.models import WasteDay, WasteKind
from ingest.models import Job
from ingest.parsers.types import MACHINE_FAULTS, Category

WASTE_TITLES: dict[str, str] = {
    WasteKind.HANG: "Hangs",
    WasteKind.INFRASTRUCTURE: "Infrastructure failures",
    WasteKind.RERUN: "Flaky failures that were re-run",
    WasteKind.SUPERSEDED: "Superseded runs",
    WasteKind.SETUP: "Set-up steps",
}
_INFRASTRUCTURE = {*MACHINE_FAULTS, Category.NETWORK}


class _Loss(NamedTuple):
    """One job's."""

    kind: WasteKind
    seconds: int
    job: str = ""  # its leg; empty for time that is spread over every job, where the workflow is the offender
    step: str = ""


def waste_kind(category: str | None, conclusion: str, rerun_passed: bool) -> WasteKind | None:
    """Why a whole job's time bought nothing. Each job has one reason at most, so each hour counts once."""
    if category == Category.TIMEOUT:
        return WasteKind.HANG
    if category in _INFRASTRUCTURE:
        return WasteKind.INFRASTRUCTURE
    if rerun_passed:
        return WasteKind.RERUN
    if conclusion == "cancelled":
        return WasteKind.SUPERSEDED
    return None


def waste_days(jobs: Sequence[DayJob], reruns: Collection[int]) -> list[WasteDay]:
    """`reruns` are the ids of the jobs that passed on a re-run."""
    hung = Job.objects.in_bulk([job.id for job in jobs if job.category == Category.TIMEOUT])

    rows: dict[tuple[str, int, WasteKind, str, str], WasteDay] = {}
    ids = defaultdict(list)
    for job in jobs:
        loss = _loss(job, job.id in reruns, hung)
        if not loss.seconds:
            continue

        key = (job.pool, job.workflow_id, loss.kind, loss.job, loss.step)
        if key not in rows:
            rows[key] = WasteDay(
                pool=job.pool, workflow_id=job.workflow_id, kind=loss.kind, job=loss.job, step=loss.step
            )
        row = rows[key]
        row.jobs += 1
        row.seconds += loss.seconds
        ids[key].append(job.id)

    for key, row in rows.items():
        row.job_ids = job_ids.pack(ids[key])
    return list(rows.values())


def _loss(job: DayJob, rerun_passed: bool, hung: dict[int, Job]) -> _Loss:
    kind = waste_kind(job.category, job.conclusion, rerun_passed)
    if kind is None:
        return _Loss(WasteKind.SETUP, job.setup_s)

    whole_job_s = job.duration_s or 0
    if kind is WasteKind.SUPERSEDED:
        return _Loss(kind, whole_job_s)

    if kind is WasteKind.HANG:
        # The steps before the one that hung did their work.
        step = job.failed_step or ""
        return _Loss(kind, _seconds_in(hung[job.id], step) or whole_job_s, job.leg, step)
    return _Loss(kind, whole_job_s, job.leg)


def _seconds_in(job: Job, step_name: str) -> int:
    for step in job.steps:
        end = step.completed_at or job.completed_at
        if step.name == step_name and step.started_at and end:
            seconds = round((end - step.started_at).total_seconds())
            return max(0, min(seconds, job.duration_s or 0))
    return 0

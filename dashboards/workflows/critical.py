"""A workflow's critical paths over a window."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dashboards.kit.scope import Scope
from dashboards.workflows import packing
from dashboards.workflows.figures import did_the_work, percentiles
from dashboards.workflows.models import WorkflowDay, WorkflowJob, WorkflowShortcuts
from dashboards.workflows.packing import Records
from dashboards.workflows.shapes import CriticalJob
from ingest.models import Run
from ingest.models.base import batches


class Total(NamedTuple):
    job_id: int
    held_s: float
    waited_s: float
    ran_s: float

    @property
    def seconds(self) -> float:
        return self.held_s + self.waited_s + self.ran_s


class Holder(CriticalJob):
    """A job on the critical paths of the runs that did the work."""

    runs: int  # on whose path it lies
    held_p50_s: float | None
    waited_p50_s: float | None
    ran_p50_s: float | None
    typical_run_id: int | None  # in which it took its median time, unless that has been pruned


@dataclass(frozen=True)
class Paths:
    runs: int
    holders: list[Holder]
    usual_waiting_share: float  # of the median run's time


def totals(stretches: Records) -> list[Total]:
    """By job, largest first."""
    job_ids, places = np.unique(stretches["job"], return_inverse=True)
    sums = [np.bincount(places, stretches[part]).tolist() for part in ("held", "waited", "ran")]
    found = map(Total._make, zip(job_ids.tolist(), *sums, strict=True))
    return sorted((total for total in found if total.seconds), key=lambda total: -total.seconds)


def job_names(ids: list[int]) -> dict[int, str]:
    names: dict[int, str] = {}
    for batch in batches(ids):
        names.update(WorkflowJob.objects.filter(pk__in=batch).values_list("id", "name"))
    return names


def shares(found: list[Total], names: Mapping[int, str]) -> list[CriticalJob]:
    whole_s = sum(total.seconds for total in found)
    return [
        CriticalJob(
            job=names[total.job_id],
            share=total.seconds / whole_s,
            held_share=total.held_s / whole_s,
            waiting_share=total.waited_s / whole_s,
            running_share=total.ran_s / whole_s,
        )
        for total in found
    ]


def shortcuts_of(workflow_id: int) -> list[int]:
    return WorkflowShortcuts.objects.filter(pk=workflow_id).values_list("shapes", flat=True).first() or []


def worked_stretches(scope: Scope, workflow_id: int) -> Records:
    """Of the whole green runs that did the work, oldest first. `packing.STRETCH` has the fields."""
    days = WorkflowDay.objects.filter(workflow_id=workflow_id, **scope.days).order_by("day")
    stretches = packing.unpack_all(days.values_list("stretches", flat=True), packing.STRETCH)
    return stretches[did_the_work(stretches["shape"], shortcuts_of(workflow_id))]


def paths_of(scope: Scope, workflow_id: int) -> Paths:
    stretches = worked_stretches(scope, workflow_id)
    found = totals(stretches)
    jobs = shares(found, job_names([total.job_id for total in found]))
    holders = [_holder(job, stretches[stretches["job"] == each.job_id]) for job, each in zip(jobs, found, strict=True)]
    _forget_pruned(holders)

    run_ids, places = np.unique(stretches["run"], return_inverse=True)
    waited_s = np.bincount(places, stretches["waited"])
    whole_s = np.bincount(places, _lengths(stretches))
    usual = float(np.median(waited_s / np.maximum(whole_s, 1))) if len(run_ids) else 0.0
    return Paths(runs=len(run_ids), holders=holders, usual_waiting_share=usual)


def _lengths(stretches: Records) -> Records:
    lengths: Records = stretches["held"] + stretches["waited"] + stretches["ran"]
    return lengths


def _forget_pruned(holders: list[Holder]) -> None:
    for batch in batches(holders):
        runs = Run.objects.filter(pk__in=[holder.typical_run_id for holder in batch])
        stored = set(runs.values_list("id", flat=True))
        for holder in batch:
            if holder.typical_run_id not in stored:
                holder.typical_run_id = None


def _holder(job: CriticalJob, stretches: Records) -> Holder:
    by_length = np.argsort(_lengths(stretches), kind="stable")
    return Holder(
        **dict(job),
        runs=len(np.unique(stretches["run"])),
        held_p50_s=percentiles(stretches["held"], 50)[0],
        waited_p50_s=percentiles(stretches["waited"], 50)[0],
        ran_p50_s=percentiles(stretches["ran"], 50)[0],
        typical_run_id=int(stretches["run"][by_length[len(by_length) // 2]]),
    )

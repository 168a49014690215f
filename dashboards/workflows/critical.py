"""A workflow's critical paths over a window."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dashboards.kit.scope import Scope
from dashboards.workflows import packing
from dashboards.workflows.figures import did_the_work, percentiles
from dashboards.workflows.models import WorkflowDay, WorkflowJob, WorkflowShortcuts
from dashboards.workflows.names import shared_name
from dashboards.workflows.packing import Records
from dashboards.workflows.run_kinds import long_ones
from dashboards.workflows.shapes import CriticalJob
from ingest.models import Run
from ingest.models.base import batches


class Total(NamedTuple):
    job_id: int
    name_ids: Sequence[int]  # those for which its summary name stands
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
    median_s: float | None
    kinds: "Kinds | None" = None


class Kinds(NamedTuple):
    quick: Paths
    long: Paths
    latest: Paths | None  # one of those, if it has followed the other


def totals(records: Records) -> list[Total]:
    """By job, largest first. `packing.PATH_TOTAL` has the fields."""
    job_ids, places = np.unique(records["job"], return_inverse=True)
    own_names = defaultdict(list)
    for job_id, name_id in set(zip(records["job"].tolist(), records["name"].tolist(), strict=True)):
        own_names[job_id].append(name_id)

    name_ids = [own_names[job_id] for job_id in job_ids.tolist()]
    sums = [np.bincount(places, records[part]).tolist() for part in ("held", "waited", "ran")]
    found = map(Total._make, zip(job_ids.tolist(), name_ids, *sums, strict=True))
    return sorted((total for total in found if total.seconds), key=lambda total: -total.seconds)


def worked_totals(records: Records, shortcuts: Sequence[int]) -> list[Total]:
    return totals(records[did_the_work(records["shape"], shortcuts)])


def job_names(found: Iterable[Total]) -> dict[int, str]:
    names: dict[int, str] = {}
    for batch in batches(list({name_id for total in found for name_id in (total.job_id, *total.name_ids)})):
        names.update(WorkflowJob.objects.filter(pk__in=batch).values_list("id", "name"))
    return names


def _name(total: Total, names: Mapping[int, str]) -> str:
    return shared_name(names[total.job_id], [names[name_id] for name_id in total.name_ids])


def shares(found: list[Total], names: Mapping[int, str], most: int | None = None) -> list[CriticalJob]:
    whole_s = sum(total.seconds for total in found)
    return [
        CriticalJob(
            job=_name(total, names),
            share=total.seconds / whole_s,
            held_share=total.held_s / whole_s,
            waiting_share=total.waited_s / whole_s,
            running_share=total.ran_s / whole_s,
        )
        for total in found[:most]
    ]


def shortcuts_of(workflow_id: int) -> list[int]:
    return WorkflowShortcuts.objects.filter(pk=workflow_id).values_list("shapes", flat=True).first() or []


def paths_of(scope: Scope, workflow_id: int) -> Paths:
    """Of the whole green runs that did the work."""
    days = WorkflowDay.objects.filter(workflow_id=workflow_id, **scope.days).order_by("day")
    rows = list(days.values_list("stretches", "path_totals"))
    shortcuts = shortcuts_of(workflow_id)
    stretches = packing.unpack_all((packed for packed, _ in rows), packing.STRETCH)
    stretches = stretches[did_the_work(stretches["shape"], shortcuts)]

    found = worked_totals(packing.unpack_all((packed for _, packed in rows), packing.PATH_TOTAL), shortcuts)
    by_id = job_names(found)
    names = {total.job_id: _name(total, by_id) for total in found}
    stretches = stretches[np.isin(stretches["job"], list(names))]

    paths = _paths(stretches, names)
    _forget_pruned(paths.holders)
    return replace(paths, kinds=_kinds(stretches, names))


def _paths(stretches: Records, names: Mapping[int, str]) -> Paths:
    by_job = {job_id: own for job_id in names if len(own := stretches[stretches["job"] == job_id])}
    found = [
        Total(job_id, [job_id], *(float(own[part].sum()) for part in ("held", "waited", "ran")))
        for job_id, own in by_job.items()
    ]
    found = sorted((total for total in found if total.seconds), key=lambda total: -total.seconds)
    holders = [_holder(job, by_job[total.job_id]) for job, total in zip(shares(found, names), found, strict=True)]

    run_ids, places = np.unique(stretches["run"], return_inverse=True)
    waited_s = np.bincount(places, stretches["waited"])
    whole_s = np.bincount(places, _lengths(stretches))
    usual = float(np.median(waited_s / np.maximum(whole_s, 1))) if len(run_ids) else 0.0
    return Paths(runs=len(run_ids), holders=holders, usual_waiting_share=usual, median_s=percentiles(whole_s, 50)[0])


def _kinds(stretches: Records, names: Mapping[int, str]) -> Kinds | None:
    """By running time, since a long wait makes no other kind of run."""
    _, firsts, places = np.unique(stretches["run"], return_index=True, return_inverse=True)
    is_long = long_ones(np.bincount(places, stretches["ran"]))
    if is_long is None:
        return None

    quick = _paths(stretches[~is_long[places]], names)
    long = _paths(stretches[is_long[places]], names)
    in_order = is_long[np.argsort(firsts)]
    if np.count_nonzero(np.diff(in_order)) > 1:
        return Kinds(quick, long, latest=None)
    return Kinds(quick, long, latest=long if in_order[-1] else quick)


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

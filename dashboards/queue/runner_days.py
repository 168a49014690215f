"""A day's jobs into what each runner, and each node, made of them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from django.db.models import Q

from dashboards.kit.rollups import DayJob, kind_of
from dashboards.queue.models import JobCounts, MachineDay, NodeDay, RunnerDay
from dashboards.queue.nodes import ran_on
from ingest import names
from ingest.models.base import content_id
from ingest.parsers.types import MACHINE_FAULTS, Category
from ingest.pools.labels import FOLDED_MARKS, is_folded


class _Work(NamedTuple):
    """One kind of job at one commit."""

    kind: tuple[int, str]
    sha: str


class MachineRows(NamedTuple):
    runners: list[RunnerDay]
    nodes: list[NodeDay]


def machine_rows(jobs: Sequence[DayJob], nodes: Mapping[str, str]) -> MachineRows:
    """`nodes` are by runner. A runner that is on one keeps its own row too, which shows whether it is long-lived."""
    self_hosted = [job for job in jobs if job.runner in nodes or _may_last(job)]
    blamed_ids = _blamed_on_machines([job for job in self_hosted if job.has_failed_on_runner], nodes)

    of_runners: dict[str, RunnerDay] = {}
    of_nodes: dict[str, NodeDay] = {}
    for job in self_hosted:
        node = nodes.get(job.runner, "")
        if node:
            if node not in of_nodes:
                of_nodes[node] = NodeDay(runner=node, by_job={})
            _add(of_nodes[node], job, is_blamed=job.id in blamed_ids)
        if _may_last(job):
            if job.runner not in of_runners:
                of_runners[job.runner] = RunnerDay(runner=job.runner, node=node, by_job={})
            _add(of_runners[job.runner], job, is_blamed=job.id in blamed_ids)
    return MachineRows(list(of_runners.values()), list(of_nodes.values()))


def counted_for(machine: str) -> Q:
    """The condition on a job that `machine_rows` adds it to this machine's, once it is picked up."""
    in_folded_pool = Q(*(Q(pool__contains=mark) for mark in FOLDED_MARKS), _connector=Q.OR)
    return ran_on(machine) & (~in_folded_pool | Q(on_node__isnull=False))


def lone_runners(jobs: Sequence[DayJob], nodes: Mapping[str, str]) -> list[str]:
    """Those that took just one of these jobs, and are on no node."""
    taken = Counter(job.runner for job in jobs if _may_last(job) and job.runner not in nodes)
    return [runner for runner, count in taken.items() if count == 1]


def _may_last(job: DayJob) -> bool:
    return not (names.is_hosted(job.pool, job.runner) or is_folded(job.pool))


def _add(row: MachineDay, job: DayJob, is_blamed: bool) -> None:
    row.jobs += 1
    row.busy_s += job.duration_s or 0
    if job.has_failed_on_runner:
        _add_failure(row, job, is_blamed)
    elif job.conclusion == "success":
        _add_pass(row, job)


def _blamed_on_machines(failed: Sequence[DayJob], nodes: Mapping[str, str]) -> set[int]:
    """The ids of the failures that count against their machine.

    A commit that is simply broken fails again and again. So unless the fault is plainly the machine's, a failure counts
    only if that work failed nowhere else, and then only once.
    """
    by_work = defaultdict(list)
    for job in failed:
        by_work[_Work(kind_of(job), job.sha)].append(job)

    blamed = {job.id for job in failed if job.category in MACHINE_FAULTS}
    for failures in by_work.values():
        machines = {nodes.get(job.runner, job.runner) for job in failures}
        if len(machines) == 1:
            blamed.add(failures[0].id)
    return blamed


def _add_failure(row: MachineDay, job: DayJob, is_blamed: bool) -> None:
    cause = job.category or Category.UNKNOWN.value
    row.failures += 1
    row.causes[cause] = row.causes.get(cause, 0) + 1

    if is_blamed:
        counts = _counts_of_kind(row, job)
        counts.jobs += 1
        counts.failures += 1
        if job.category in MACHINE_FAULTS:
            counts.faults += 1


def _add_pass(row: MachineDay, job: DayJob) -> None:
    counts = _counts_of_kind(row, job)
    counts.jobs += 1
    counts.passes += 1
    counts.passed_seconds += job.duration_s or 0


def _counts_of_kind(row: MachineDay, job: DayJob) -> JobCounts:
    kind_id = str(content_id(kind_of(job)))
    return row.by_job.setdefault(kind_id, JobCounts())

"""A day's runs into the workflow's roll-up."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from dashboards.paths.critical import critical_path, end_of
from dashboards.paths.names import summary_name
from dashboards.workflows import packing
from dashboards.workflows.facts import FAILED, JobFacts, RunFacts, busy_s, count_outcome
from dashboards.workflows.models import WorkflowDay, WorkflowJob
from dashboards.workflows.names import depth_of, is_named_for_extra, is_named_for_gate, step_identity
from dashboards.workflows.shortcuts import Shape, merged, shape_of
from ingest import names


class _Stretch(NamedTuple):
    """As `packing.STRETCH`."""

    run: int
    shape: int
    job: int
    held: int
    waited: int
    ran: int


def workflow_day(runs: Sequence[RunFacts]) -> tuple[WorkflowDay, set[str]]:
    """And the names of the jobs to which it refers."""
    row = WorkflowDay(busy_s=busy_s([job for facts in runs for job in facts.jobs]))
    shapes = []
    timings = []
    stretches = []
    own_names = []  # of each stretch's job, by id
    job_names = set()

    for facts in runs:
        run = facts.run
        if run.finished and not count_outcome(row, run.conclusion):
            row.not_run += 1
        row.hung += facts.has_hung
        row.only_cancelled += facts.was_only_cancelled

        jobs = [job for job in facts.last_jobs if job.completed_at and not job.is_copy]
        shape = _shape(facts, jobs) if jobs else None
        if shape:
            shapes.append(shape)
        if run.conclusion != "success" or not jobs:
            continue

        begun = _begun(facts, jobs)
        shape_id = shape.id if shape else packing.PARTIAL
        timings.append((round((max(map(end_of, jobs)) - begun).total_seconds()), shape_id))
        repeated = [job for job in jobs if not job.is_carried_over]
        if any(job.is_carried_over and job.conclusion != "skipped" for job in jobs):
            begun = min((job.created_at for job in repeated), default=begun)
        for stretch in critical_path(repeated, begun):
            name = summary_name(stretch.job.name)
            own_name = names.identity(stretch.job.name)
            job_names |= {name, own_name}
            own_names.append(WorkflowJob.id_of(run.workflow_id, own_name))
            seconds = map(round, (stretch.held_s, stretch.waited_s, stretch.ran_s))
            stretches.append(_Stretch(run.pk, shape_id, WorkflowJob.id_of(run.workflow_id, name), *seconds))

    row.shapes = merged(shapes)
    row.timings = packing.pack(timings, packing.TIMING)
    row.stretches = packing.pack(stretches, packing.STRETCH)
    row.path_totals = packing.pack(_totals(stretches, own_names), packing.PATH_TOTAL)
    row.triggers = packing.pack(_triggers(runs), packing.TRIGGER)
    return row, job_names


def _begun(facts: RunFacts, jobs: Sequence[JobFacts]) -> datetime:
    first_job = min(job.created_at for job in jobs)
    return min(facts.begun or first_job, first_job)


def _is_partial(facts: RunFacts) -> bool:
    """GitHub copies the jobs that a re-run leaves out, but the copies can be missing."""
    last_jobs = facts.last_jobs
    if any(job.is_carried_over and job.conclusion != "skipped" for job in last_jobs):
        return True
    repeated = {summary_name(job.name) for job in last_jobs}
    return any(job.conclusion == "success" and summary_name(job.name) not in repeated for job in facts.jobs)


def _shape(facts: RunFacts, jobs: Sequence[JobFacts]) -> Shape | None:
    """Only of a whole run that passed or failed."""
    passed = facts.run.conclusion == "success"
    if not (passed or facts.run.conclusion in FAILED) or _is_partial(facts):
        return None

    ran = [job for job in jobs if job.conclusion != "skipped"]
    failures = [end_of(job) for job in jobs if job.conclusion in FAILED]
    if failures and not passed:
        ran = [job for job in ran if job.created_at < min(failures)]  # a later one may run only on a failure

    ran_ids = {job.id for job in ran}
    shape = shape_of(
        ran=(summary_name(job.name) for job in ran),
        skipped_jobs=(summary_name(job.name) for job in jobs if job.id not in ran_ids),
        skipped_steps=(name for job in ran for name in skipped_steps(job)) if passed else (),
        seconds=[_length_s(job) for job in ran],
        passed=passed,
    )
    return shape._replace(
        core_s=sum(core_s(job, _length_s(job)) for job in ran if not is_named_for_gate(job.name)),
        depth=max((depth_of(job.name, job.pool) for job in ran), default=0),
        is_extra=bool(ran) and is_named_for_extra(max(ran, key=_length_s).name),
    )


def core_s(job: JobFacts, length_s: int) -> float:
    """Without its set-up."""
    return max(0, length_s - sum(step.seconds or 0 for step in job.steps if names.is_setup(step.name)))


def _length_s(job: JobFacts) -> int:
    """A pass that names no runner has no duration of its own, yet it did something."""
    if job.duration_s is None and job.conclusion == "success":
        return max(1, round((end_of(job) - (job.started_at or job.created_at)).total_seconds()))
    return job.duration_s or 0


def skipped_steps(job: JobFacts) -> list[str]:
    return [step_identity(step.name) for step in job.steps if step.conclusion == "skipped"]


def _totals(stretches: Sequence[_Stretch], own_names: Sequence[int]) -> list[tuple[int, ...]]:
    totals: dict[tuple[int, int, int], tuple[int, int, int]] = {}
    for stretch, name in zip(stretches, own_names, strict=True):
        key = (stretch.shape, stretch.job, name)
        held, waited, ran = totals.get(key, (0, 0, 0))
        totals[key] = (held + stretch.held, waited + stretch.waited, ran + stretch.ran)
    return [(*key, *seconds) for key, seconds in totals.items()]


def _triggers(runs: Sequence[RunFacts]) -> list[tuple[bytes, int, int]]:
    ended = [facts.run for facts in runs if facts.run.finished]
    passed = Counter(run.event for run in ended if run.conclusion == "success")
    failed = Counter(run.event for run in ended if run.conclusion in FAILED)
    return [(event.encode(errors="replace"), passed[event], failed[event]) for event in sorted(passed | failed)]

"""A day's runs into the roll-ups of their jobs and steps."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from dashboards.workflows import packing
from dashboards.workflows.facts import FAILED, JobFacts, RunFacts, busy_s, count_outcome
from dashboards.workflows.models import JobDay, StepDay
from dashboards.workflows.names import is_named_for_extra, step_identity
from dashboards.workflows.packing import mark
from dashboards.workflows.run_days import core_s, skipped_steps
from dashboards.workflows.shortcuts import Shape, merged, shape_of
from ingest.models import Run
from ingest.parsers.types import Step
from ingest.results.legs import Legs

NO_PASS = -1


class _Execution(NamedTuple):
    run: Run
    job: JobFacts
    has_hung: bool


def job_days(runs: Sequence[RunFacts], legs: Legs) -> dict[str, JobDay]:
    """By the job's name."""
    by_name = defaultdict(list)
    for facts in runs:
        hung_ids = facts.hung_ids
        for job in filter(_was_executed, facts.jobs):
            by_name[legs.name(facts.run.workflow_id, job.name)].append(_Execution(facts.run, job, job.id in hung_ids))
    return {name: _job_day(executions) for name, executions in by_name.items()}


def _was_executed(job: JobFacts) -> bool:
    if job.is_copy:
        return False
    if job.conclusion == "cancelled":
        return job.wait_s is not None
    return job.conclusion == "success" or job.conclusion in FAILED


def _job_day(executions: Sequence[_Execution]) -> JobDay:
    jobs = [execution.job for execution in executions]
    row = JobDay(busy_s=busy_s(jobs), with_steps=sum(bool(job.steps) for job in jobs))
    steps: dict[str, StepDay] = {}
    shapes = []
    timings = []
    passes: list[tuple[object, ...]] = []

    for run, job, has_hung in executions:
        count_outcome(row, job.conclusion)
        row.hung += has_hung
        if job.conclusion != "success" or job.duration_s is None:
            _add_steps(steps, job.steps, NO_PASS)
            continue

        step_seconds = _add_steps(steps, job.steps, len(passes))
        shape = _shape(job, job.duration_s)
        shapes.append(shape)
        timings.append((job.duration_s, shape.id))
        place = (mark(run.head_repository_id, run.branch), mark(job.pool), mark(job.runner))
        passes.append((run.pk, int(run.created_at.timestamp()), run.on_default, *place, mark(step_seconds)))

    row.shapes = merged(shapes)
    row.timings = packing.pack(timings, packing.TIMING)
    row.passes = packing.pack(passes, packing.PASS)
    row.waits = packing.pack([job.wait_s for job in jobs if job.wait_s is not None], packing.WAIT)
    row.steps = list(steps.values())
    return row


def _shape(job: JobFacts, duration_s: int) -> Shape:
    shape = shape_of((), (), skipped_steps(job), [duration_s], passed=True)
    longest = max(job.steps, key=lambda step: step.seconds or 0, default=None)
    is_extra = longest is not None and is_named_for_extra(longest.name)
    return shape._replace(core_s=core_s(job, duration_s), is_extra=is_extra)


def _add_steps(rows: dict[str, StepDay], steps: Sequence[Step], place: int) -> list[int]:
    """Of one execution, which has this place among the day's passes. Returns the durations that it added."""
    added = []
    times_seen: dict[str, int] = defaultdict(int)
    for step in steps:
        name = step_identity(step.name)
        times_seen[name] += 1
        if times_seen[name] > 1:
            name = f"{name} #{times_seen[name]}"

        row = rows.get(name) or rows.setdefault(name, StepDay(name))
        seconds = step.seconds
        if not count_outcome(row, step.conclusion) or seconds is None:
            continue

        whole_seconds = max(0, round(seconds))
        row.busy_s += whole_seconds
        if step.conclusion == "success":
            row.seconds.append(whole_seconds)
            row.in_passes.append(place)
            added.append(whole_seconds)
    return added

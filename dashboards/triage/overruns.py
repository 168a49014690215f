"""Cancelled jobs that had hung. GitHub does not always say so, and a person may stop one before its time limit."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from dashboards.triage.nearby_runs import job_ended_by, named_like, runs_around
from dashboards.triage.terms import HUNG, JobCheck, Symptom
from ingest import names
from ingest.models import Job
from ingest.parsers.types import Step

TIMES_THE_LONGEST = 1.5  # pass
LEAST_OVERRUN_S = 600
LEAST_PASSES = 3
LIMIT_STEP_S = 300  # people set limits in whole steps of this
STOP_S = 30  # that it takes to stop a job


def has_overrun(duration_s: int | None, passes_s: Sequence[int]) -> bool:
    if len(passes_s) < LEAST_PASSES:
        return False
    longest = max(passes_s)
    if duration_s and duration_s > longest and duration_s % LIMIT_STEP_S <= STOP_S:
        return True  # it was stopped at what looks like a time limit
    return (duration_s or 0) >= max(TIMES_THE_LONGEST * longest, longest + LEAST_OVERRUN_S)


def hang_symptom(steps: Sequence[Step], stuck_in: frozenset[str]) -> Symptom:
    stopped = frozenset(step.name for step in steps if step.conclusion == "cancelled")
    return Symptom(HUNG, "It was cancelled after running longer than any of its passes.", stuck_in=stuck_in or stopped)


def those_that_overran(jobs: Sequence[Job], known_until: datetime | None = None) -> list[Job]:
    by_run = defaultdict(list)
    for job in jobs:
        if job.conclusion == "cancelled" and (job.duration_s or 0) >= LEAST_OVERRUN_S:
            by_run[job.run].append(job)

    passes_s = defaultdict(list)
    for run, cancelled in by_run.items():
        nearby = [other.id for other in runs_around(run.workflow_id, run.created_at, known_until)]
        passed = Job.objects.filter(
            named_like([job.name for job in cancelled]), run_id__in=nearby, conclusion="success"
        )
        for name, duration_s in passed.filter(job_ended_by(known_until), is_copy=False).values_list(
            "name", "duration_s"
        ):
            passes_s[JobCheck(run.workflow_id, names.identity(name))].append(duration_s or 0)

    candidates = [job for cancelled in by_run.values() for job in cancelled]
    return [job for job in candidates if has_overrun(job.duration_s, passes_s[JobCheck.of(job)])]

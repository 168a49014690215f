"""Sampling a workflow's latest runs, and storing the role that they show."""

from collections.abc import Sequence

from django.db import transaction

from dashboards.events import RolesChanged
from dashboards.queue.pools import name_of, settings_of
from dashboards.roles.models import InferredRole
from dashboards.roles.rules import Sample, SeenJob, cast
from ingest import names
from ingest.models import Job, Measurement, Run, Session, Workflow
from ingest.work.keys import WorkflowKey
from ingest.work.types import Task
from ingest.work.wiring import emit

# Of each of the two samples.
MAX_RUNS = 40
MAX_JOBS = 300

_JOB_FIELDS = ("name", "conclusion", "duration_s", "steps", "pool", "runner", "runner_group", "environment__facts")


def infer_role(task: Task[WorkflowKey]) -> None:
    workflow = Workflow.objects.filter(pk=task.key.workflow_id).first()
    if not workflow:
        return

    casting = cast(_sample(workflow))
    stored = InferredRole.objects.filter(workflow=workflow).values_list("role", "reason").first()
    if stored == casting:
        return
    with transaction.atomic():
        InferredRole(workflow=workflow, role=casting.role, reason=casting.reason).save()
        if not stored or stored[0] != casting.role:
            emit(RolesChanged(workflow.repository_id))


def _sample(workflow: Workflow) -> Sample:
    """Scheduled runs are sampled apart, since pull requests may start a nightly far more often, and skip its tests."""
    runs = Run.objects.filter(workflow=workflow).only("event", "sha", "tested_sha").order_by("-created_at", "-id")
    latest = list(runs[:MAX_RUNS])
    scheduled = list(runs.filter(event="schedule")[:MAX_RUNS])
    sampled = {*latest, *scheduled}

    if Session.objects.filter(run__in=sampled, executed__gt=0).exists():
        return Sample(workflow.name, has_test_results=True)  # nothing else could change its role

    commits = {run.tested_sha or run.sha for run in sampled}
    measured = Measurement.objects.filter(sha__in=commits, run_id__in=[run.pk for run in sampled])
    unscheduled = [run for run in latest if run.event != "schedule"]
    return Sample(
        name=workflow.name,
        events=frozenset(run.event for run in sampled),
        jobs=[*_jobs_of(scheduled), *_jobs_of(unscheduled)],
        has_measurements=measured.exists(),
    )


def _jobs_of(runs: Sequence[Run]) -> list[SeenJob]:
    jobs = Job.objects.filter(run__in=runs, is_copy=False, status="completed").select_related("environment")
    return [_seen(job) for job in jobs.only(*_JOB_FIELDS).order_by("-id")[:MAX_JOBS]]


def _seen(job: Job) -> SeenJob:
    return SeenJob(
        name=names.identity(job.name),
        conclusion=job.conclusion,
        seconds=job.duration_s if job.ran else None,
        steps=[step.name for step in job.steps],
        skipped_a_step=any(step.conclusion == "skipped" for step in job.steps),
        pool=name_of(job.pool),
        on_accelerator=_is_on_accelerator(job),
        is_self_hosted=not names.is_hosted(job.pool, job.runner),
    )


def _is_on_accelerator(job: Job) -> bool:
    settings = settings_of(job.pool)
    if settings.gpu is not None:
        return settings.gpu
    if settings.gpus is not None:
        return settings.gpus > 0

    has_listed_one = bool(job.environment and job.environment.facts.get("gpu_count"))
    return has_listed_one or names.names_accelerator(job.pool) or names.names_accelerator(job.runner_group)

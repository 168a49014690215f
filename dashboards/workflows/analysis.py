"""The workflows' steps in the pipeline."""

from datetime import date

from django.db import transaction

from dashboards.events import JobDaysChanged
from dashboards.kit.rollups import ONE_DAY
from dashboards.kit.scope import start_of
from dashboards.workflows import facts, job_study
from dashboards.workflows.job_days import job_days
from dashboards.workflows.models import JobDay, WorkflowDay, WorkflowJob, WorkflowShortcuts
from dashboards.workflows.run_days import workflow_day
from dashboards.workflows.shortcuts import shortcuts_over_time
from ingest.models import Workflow
from ingest.models.base import batches
from ingest.results.legs import Legs
from ingest.work.keys import WorkflowKey
from ingest.work.types import Task
from ingest.work.wiring import emit

SHORTCUT_DAYS = 400  # the newest on which it ran, which covers the longest window that pages offer
ROWS_A_STATEMENT = 500


def roll_up_days(task: Task[WorkflowKey]) -> None:
    workflow = Workflow.objects.select_related("repository").filter(pk=task.key.workflow_id).first()
    if not workflow:
        return

    legs = Legs()
    for day in task.days():
        if start_of(day) + ONE_DAY > workflow.repository.since:  # a day that was pruned keeps its roll-ups
            _roll_up(workflow, day, legs)

    newest = WorkflowDay.objects.filter(workflow=workflow).order_by("-day")[:SHORTCUT_DAYS]
    shapes = shortcuts_over_time(dict(newest.values_list("day", "shapes")))
    WorkflowShortcuts.objects.update_or_create(workflow=workflow, defaults={"shapes": shapes})


def _roll_up(workflow: Workflow, day: date, legs: Legs) -> None:
    runs = facts.runs_of(workflow.pk, day)
    whole, critical_names = workflow_day(runs)
    jobs = job_days(runs, legs)

    owner = {"repository_id": workflow.repository_id, "workflow_id": workflow.pk}
    ids = {name: WorkflowJob.id_of(workflow.pk, name) for name in sorted({*critical_names, *jobs})}
    for name, job_day in jobs.items():
        job_day.job_id = ids[name]
    for row in (whole, *jobs.values()):
        row.repository_id = workflow.repository_id
        row.workflow_id = workflow.pk
        row.day = day

    with transaction.atomic():
        named = [WorkflowJob(id=job_id, name=name, **owner) for name, job_id in ids.items()]
        WorkflowJob.objects.bulk_create(named, ignore_conflicts=True, batch_size=ROWS_A_STATEMENT)

        old_days = JobDay.objects.filter(workflow=workflow, day=day)
        changed_ids = {*old_days.values_list("job_id", flat=True), *(ids[name] for name in jobs)}
        old_days.delete()
        JobDay.objects.bulk_create(jobs.values(), batch_size=ROWS_A_STATEMENT)

        WorkflowDay.objects.filter(workflow=workflow, day=day).delete()
        if runs:
            whole.save()
        if changed_ids:
            emit(JobDaysChanged(workflow.repository_id, workflow.pk, changed_ids))


def study_jobs(task: Task[WorkflowKey]) -> None:
    for batch in batches(task.ids()):
        for job in list(WorkflowJob.objects.filter(pk__in=batch)):
            job_study.study(job)

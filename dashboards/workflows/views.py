from dataclasses import replace

from django.http import HttpRequest

from dashboards.kit.pages import Page, find, page
from dashboards.kit.scope import Scope
from dashboards.kit.tables import MAIN_TABLE, Subject, Table, paging
from dashboards.workflows import charts, critical, jobs, report, tables
from dashboards.workflows.advice.report import advice_context
from dashboards.workflows.advice.split import has_durations
from dashboards.workflows.figures import comparable
from dashboards.workflows.models import WorkflowJob
from dashboards.workflows.wording import by_trigger, why_so_long
from ingest.models import Workflow
from ingest.names import readable

NO_JOBS = "No job of these runs is known to have run."
NO_STEPS = "GitHub listed no steps of this job in this window, so they are unknown."


@page("workflows")
def list_workflows(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, tables.COLUMNS)
    filters = report.WorkflowFilters.of(scope)
    found = report.workflows(scope, asked, filters)
    columns = tables.workflow_columns(scope, found.workflows)

    context = {
        "table": Table(
            request, asked, columns, found.workflows, found.total, "No run ended in this window.", filters=filters
        ),
        "is_compared": any(row.previous for row in found.workflows),
        "is_covered": bool(comparable(scope)),
    }
    return Page("workflows/list.html", "Workflows", context)


def _own_scope(scope: Scope, workflow: Workflow) -> Scope:
    """A workflow's page shows it whichever repository is chosen."""
    return replace(scope, repositories={workflow.repository_id: scope.visible[workflow.repository_id]})


@page("workflows")
def show_workflow(request: HttpRequest, scope: Scope, workflow_id: int) -> Page:
    workflow = find(scope, Workflow.objects.select_related("repository"), pk=workflow_id)
    scope = _own_scope(scope, workflow)
    context: dict[str, object] = {"workflow": workflow, "is_covered": bool(comparable(scope))}

    for row in report.workflow_rows(scope, Workflow.objects.filter(pk=workflow.pk)):
        paths = critical.paths_of(scope, workflow.pk)
        job_rows = jobs.job_rows(scope, workflow)
        subject = Subject(tables.fields_of(workflow))
        holders = Table.of(request, "critical", tables.holder_columns(scope, paths.holders), paths.holders)
        table = Table.of(request, MAIN_TABLE, tables.job_columns(scope, row, job_rows), job_rows, NO_JOBS)
        context |= {
            "figures": row,
            "why": why_so_long(row, paths),
            "by_trigger": by_trigger(row),
            "slowdowns": row.slowdowns,
            "paths": paths,
            "critical": holders.about(subject, "critical path"),
            "charts": charts.daily(report.workflow_by_day(scope, workflow), critical.shortcuts_of(workflow.pk), ()),
            "table": table.about(subject, "jobs"),
        }
    context |= advice_context(scope, workflow.pk)
    return Page("workflows/workflow.html", workflow.name, context)


@page("workflows")
def show_job(request: HttpRequest, scope: Scope, workflow_id: int, job_id: int) -> Page:
    """Or, with `step`, one of its steps."""
    job = find(scope, WorkflowJob.objects.select_related("workflow__repository"), pk=job_id, workflow_id=workflow_id)
    scope = _own_scope(scope, job.workflow)
    steps = jobs.steps_of(scope, job)
    slowdowns = report.slowdowns_in(scope, job=job)[workflow_id]
    step = scope.get("step")

    whole = next(iter(jobs.job_rows(scope, job.workflow, only=job)), None)
    figures = next((row for row in steps.rows if row.step == step), None) if step else whole
    by_day = steps.days.get(step, {}) if step else jobs.job_by_day(scope, job)
    own_slowdowns = [slowdown for slowdown in slowdowns if (slowdown.step or "") == step]
    columns = tables.step_columns(
        lambda name: scope.link("workflow-job", workflow_id, job_id, step=name), steps.rows, slowdowns
    )
    subject = Subject(tables.fields_of(job.workflow) | {"job": job.name})

    context = {
        "workflow": job.workflow,
        "job": job,
        "step": step,
        "can_split": not step and has_durations(job.workflow, job.name),
        "is_covered": bool(comparable(scope)),
        "figures": figures,
        "slowdowns": own_slowdowns if step else slowdowns,
        "charts": charts.daily(by_day, job.shortcuts, own_slowdowns),
        "notable_runs": {} if step else jobs.notable_runs(scope, job),
        "executions": whole.runs if whole else 0,
        "with_steps": steps.executions,
        "table": Table.of(request, MAIN_TABLE, columns, steps.rows, NO_STEPS).about(subject, "steps"),
    }
    return Page("workflows/job.html", step or readable(job.name), context)

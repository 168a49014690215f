"""The `workflows` report."""

from collections import defaultdict
from collections.abc import Sequence
from urllib.parse import quote

from django.db.models import F, QuerySet, Sum

from dashboards.kit.reports import EVERY_ROW, Filters, Paging
from dashboards.kit.rollups import Joined
from dashboards.kit.scope import Scope
from dashboards.workflows import critical, packing, triggers
from dashboards.workflows.figures import Tally, comparable, figures_of, summed_by
from dashboards.workflows.jobs import TallyByDay, job_rows
from dashboards.workflows.models import Slowdown, WorkflowDay
from dashboards.workflows.shapes import SlowdownRow, WorkflowRow, WorkflowsReport
from ingest.models import Repository, Workflow


class WorkflowFilters(Filters):
    workflow: str = ""


NO_FILTERS = WorkflowFilters()


def workflows(scope: Scope, paging: Paging = EVERY_ROW, filters: WorkflowFilters = NO_FILTERS) -> WorkflowsReport:
    """Each workflow's runs, durations, runner time and critical path, and its jobs that became slower."""
    chosen = Workflow.objects.filter(repository_id__in=scope.ids)
    if filters.workflow:
        chosen = chosen.filter(name=filters.workflow)

    rows = [row for row in workflow_rows(scope, chosen) if paging.finds(row.workflow, row.path)]
    shown = paging.of_list(rows)
    if filters.workflow:
        by_id = chosen.in_bulk()
        for row in shown:
            row.jobs = job_rows(scope, by_id[row.workflow_id])
    return WorkflowsReport(since=scope.since, total=len(rows), workflows=shown)


def workflow_rows(scope: Scope, chosen: QuerySet[Workflow]) -> list[WorkflowRow]:
    """Of those that ran in the window, the most runner time first."""
    days = WorkflowDay.objects.filter(workflow__in=chosen)
    more = (Sum("not_run"), Joined("path_totals"), Joined("triggers"))
    now = summed_by(days.filter(**scope.days), "workflow_id", *more)
    before = summed_by(days.filter(**scope.previous().days, repository__in=comparable(scope)), "workflow_id")

    listed = chosen.values_list("id", "name", "path", "repository_id", "shortcuts__shapes", named=True)
    shortcuts_by_id = {workflow.id: workflow.shortcuts__shapes or () for workflow in listed}
    paths = {key: packing.unpack(each.more[1], packing.PATH_TOTAL) for key, each in now.items()}
    totals = {key: critical.totals(records) for key, records in paths.items()}
    worked = {key: critical.worked_totals(records, shortcuts_by_id.get(key, ())) for key, records in paths.items()}
    names = critical.job_names(total for key in now for total in (*totals[key], *worked[key][:1]))
    slowdowns = slowdowns_in(scope, job__workflow__in=chosen)

    rows = []
    for workflow in listed:
        if workflow.id not in now:
            continue
        shortcuts: Sequence[int] = shortcuts_by_id[workflow.id]
        tally, (not_run, _, packed_triggers) = now[workflow.id]
        by_trigger = triggers.trigger_rows(packing.unpack(packed_triggers, packing.TRIGGER))
        row = WorkflowRow(
            **dict(figures_of(tally, shortcuts)),
            previous=figures_of(before[workflow.id].tally, shortcuts) if workflow.id in before else None,
            workflow=workflow.name,
            workflow_id=workflow.id,
            path=workflow.path,
            repository=scope.name(workflow.repository_id),
            not_run=not_run,
            critical=critical.shares(totals[workflow.id], names),
            worked_critical=next(iter(critical.shares(worked[workflow.id], names, most=1)), None),
            triggers=by_trigger,
            triggers_differ=triggers.differ(by_trigger),
            slowdowns=slowdowns[workflow.id],
        )
        rows.append(row)
    return sorted(rows, key=lambda row: (-(row.runner_s or 0), row.workflow, row.workflow_id))


def workflow_by_day(scope: Scope, workflow: Workflow) -> TallyByDay:
    days = WorkflowDay.objects.filter(workflow=workflow, **scope.days).order_by("day")
    return {row.day: Tally.of(row) for row in days.values_list("day", *Tally._fields, named=True)}


def slowdowns_in(scope: Scope, **lookup: object) -> defaultdict[int, list[SlowdownRow]]:
    """By workflow, the largest first."""
    recent = Slowdown.objects.filter(**scope.during("first_slow_at"), **lookup).select_related("job")
    found = defaultdict(list)
    for slowdown in recent.order_by(F("before_s") - F("after_s"), "job_id", "step"):
        found[slowdown.job.workflow_id].append(_slowdown_row(slowdown, scope.visible[slowdown.repository_id]))
    return found


def _slowdown_row(slowdown: Slowdown, repository: Repository) -> SlowdownRow:
    shas = (slowdown.before_sha, slowdown.after_sha)
    has_commits = all(shas) and slowdown.before_sha != slowdown.after_sha
    return SlowdownRow(
        job=slowdown.job.name,
        job_id=slowdown.job_id,
        step=slowdown.step or None,
        before_s=slowdown.before_s,
        after_s=slowdown.after_s,
        percent=100 * (slowdown.after_s / max(slowdown.before_s, 1) - 1),
        last_quick_at=slowdown.last_quick_at,
        first_slow_at=slowdown.first_slow_at,
        on_default=slowdown.on_default,
        before_sha=slowdown.before_sha or None,
        after_sha=slowdown.after_sha or None,
        commits_url=f"{repository.html_url}/compare/{quote('...'.join(shas), safe='')}" if has_commits else None,
        gradual=slowdown.is_gradual,
        moved=slowdown.moved,
    )

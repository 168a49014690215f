"""The figures of a workflow's jobs, and of a job's steps."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

from django.db.models import QuerySet

from dashboards.kit.rollups import Joined
from dashboards.kit.scope import Scope
from dashboards.workflows import packing
from dashboards.workflows.figures import Tally, comparable, did_the_work, figures_of, percentiles, summed_by
from dashboards.workflows.job_days import NO_PASS
from dashboards.workflows.models import JobDay, StepDay, WorkflowJob
from dashboards.workflows.shapes import Figures, JobRow, StepRow
from ingest.models import Run, Workflow

WHOLE = 1  # a shape that is no shortcut

TallyByDay = dict[date, Tally]


@dataclass(frozen=True)
class Steps:
    rows: list[StepRow]
    days: dict[str, TallyByDay]  # by the step's name
    executions: int  # of the job, of which GitHub listed the steps


def _before(scope: Scope, days: QuerySet[JobDay], repository_id: int) -> QuerySet[JobDay]:
    if repository_id not in comparable(scope):
        return days.none()
    return days.filter(**scope.previous().days)


def job_rows(scope: Scope, workflow: Workflow, only: WorkflowJob | None = None) -> list[JobRow]:
    """The most runner time first."""
    days = JobDay.objects.filter(job=only) if only else JobDay.objects.filter(workflow=workflow)
    in_window = days.filter(**scope.days)
    now = summed_by(in_window, "job_id", Joined("waits"))
    before = summed_by(_before(scope, days, workflow.repository_id), "job_id")

    rows = []
    for job in WorkflowJob.objects.filter(pk__in=in_window.values("job_id")):
        if job.pk not in now:  # it has just come
            continue
        tally, (waits,) = now[job.pk]
        row = JobRow(
            **dict(figures_of(tally, job.shortcuts)),
            previous=figures_of(before[job.pk].tally, job.shortcuts) if job.pk in before else None,
            job=job.name,
            job_id=job.pk,
            wait_p50_s=percentiles(packing.unpack(waits, packing.WAIT), 50)[0],
        )
        rows.append(row)
    return sorted(rows, key=lambda row: (-(row.runner_s or 0), row.job))


def job_by_day(scope: Scope, job: WorkflowJob) -> TallyByDay:
    days = JobDay.objects.filter(job=job, **scope.days).order_by("day")
    return {row.day: Tally.of(row) for row in days.values_list("day", *Tally._fields, named=True)}


def notable_runs(scope: Scope, job: WorkflowJob) -> dict[str, int]:
    """Of those in which it passed and did the work, and that have not been pruned."""
    days = JobDay.objects.filter(job=job, **scope.days).order_by("day")
    rows = list(days.only("timings", "passes"))
    timings = packing.unpack_all((row.timings for row in rows), packing.TIMING)
    has_worked = did_the_work(timings["shape"], job.shortcuts)
    run_ids = packing.unpack_all((row.passes for row in rows), packing.PASS)["run"][has_worked].tolist()
    if not run_ids:
        return {}

    notable = {"latest": run_ids[-1], "slowest": run_ids[timings["seconds"][has_worked].argmax()]}
    stored = set(Run.objects.filter(pk__in=notable.values()).values_list("id", flat=True))
    return {name: run_id for name, run_id in notable.items() if run_id in stored}


def steps_of(scope: Scope, job: WorkflowJob) -> Steps:
    """In the order of its latest day."""
    days = JobDay.objects.filter(job=job)
    now, executions = _step_days(days.filter(**scope.days))
    before, _ = _step_days(_before(scope, days, job.repository_id))

    def figures(by_day: TallyByDay) -> Figures:
        return figures_of(Tally.total(by_day.values()), job.shortcuts)

    rows = [
        StepRow(
            **dict(figures(by_day)),
            previous=figures(before[name]) if name in before else None,
            step=name,
        )
        for name, by_day in now.items()
    ]
    return Steps(rows, now, executions)


def _step_days(days: QuerySet[JobDay]) -> tuple[dict[str, TallyByDay], int]:
    """A step that was always skipped is left out."""
    by_name: dict[str, TallyByDay] = defaultdict(dict)
    executions = 0
    for row in days.order_by("-day").values_list("day", "steps", "timings", "with_steps", named=True):
        executions += row.with_steps
        shapes = packing.unpack(row.timings, packing.TIMING)["shape"].tolist()
        for step in row.steps:
            if step.passed or step.failed or step.cancelled:
                by_name[step.name][row.day] = _tally(step, shapes)
    return dict(by_name), executions


def _tally(step: StepDay, shapes: list[int]) -> Tally:
    """A step's pass has the shape of its job's, so that it is set apart when that is."""
    own_shapes = [WHOLE if place == NO_PASS else shapes[place] for place in step.in_passes]
    timings = packing.pack(list(zip(step.seconds, own_shapes, strict=True)), packing.TIMING)
    is_timed = bool(step.busy_s or step.seconds)
    return Tally(step.passed, step.failed, step.cancelled, step.busy_s if is_timed else None, timings)

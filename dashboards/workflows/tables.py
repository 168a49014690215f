"""The columns of workflows, jobs and steps. Under a figure stands that of the previous period, where there is one."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from django.utils.html import format_html, format_html_join

from dashboards.kit import marks, words
from dashboards.kit.reports import ASCENDING, DESCENDING, Column, CsvField
from dashboards.kit.scope import Scope
from dashboards.workflows.critical import Holder
from dashboards.workflows.shapes import Compared, JobRow, SlowdownRow, StepRow, WorkflowRow
from dashboards.workflows.wording import by_trigger, short_name
from ingest.models import Workflow
from ingest.names import readable

LEAST_HELD = 0.01  # of the time; GitHub always takes a second or so to create a job


def _was(field: str, show: Callable[[Any], str]) -> Callable[[Compared], str]:
    def note(row: Compared) -> str:
        before = getattr(row.previous, field, None)
        return "" if before is None else f"was {show(before)}"

    return note


def _figure(field: str, title: str, show: Callable[[Any], str], term: str = "") -> Column:
    return Column(field, title, show, numeric=True, note=_was(field, show), term=term)


def _skipped(row: Compared) -> str:
    return f"median {words.duration(row.skipped_work_p50_s)}" if row.skipped_work else ""


def _success_note(row: Compared, more: Sequence[str] = ()) -> str:
    lines = [row.about_verdicts, _was("success_rate", words.percent)(row), *more]
    return format_html_join("", "<small>{}</small>", zip(filter(None, lines)))


RUNS = replace(_figure("runs", "Runs", words.plain), csv=("passed", "failed", "cancelled"))
SUCCESS = replace(_figure("success_rate", "Success", words.percent, "success-rate"), note=_success_note)
MEDIAN = _figure("worked_p50_s", "Median", words.duration, "duration")
P90 = _figure("worked_p90_s", "p90", words.duration)
SKIPPED = Column("skipped_work", "Skipped the work", numeric=True, note=_skipped, term="skipped-the-work")
RUNNER_TIME = _figure("runner_s", "Runner time", words.runner_time, "runner-time")
MOST_RUNNER_TIME = replace(RUNNER_TIME, default_order=DESCENDING)

COLUMNS = (Column("workflow", "Workflow"), RUNS, SUCCESS, MEDIAN, P90, SKIPPED, MOST_RUNNER_TIME)


def fields_of(workflow: Workflow) -> dict[str, object]:
    """For the CSV of a table on one of its pages."""
    return {"repository": workflow.repository.full_name, "workflow": workflow.name, "workflow_id": workflow.pk}


def _marked(name: str, url: str, slower: str) -> str:
    link = format_html('<a href="{}">{}</a>', url, name)
    return format_html("{} {}", link, marks.badge("regression", slower)) if slower else link


def workflow_columns(scope: Scope, rows: Sequence[WorkflowRow]) -> list[Column]:
    namesakes = Counter((row.repository, row.workflow) for row in rows)

    def name(row: WorkflowRow) -> str:
        slower = len({slowdown.job_id for slowdown in row.slowdowns})
        text = f"{words.count(slower, 'job')} slower" if slower else ""
        return _marked(row.workflow, scope.link("workflow", row.workflow_id), text)

    def place(row: WorkflowRow) -> str:
        repository = row.repository if len(scope.ids) > 1 else ""
        path = row.path if namesakes[row.repository, row.workflow] > 1 else ""
        return f"{repository} {path}".strip()

    critical = Column(
        "critical_job", "Longest on the critical path", html=_holder, note=_share, sortable=False, term="critical-path"
    )
    url = CsvField("url", lambda row: scope.link("workflow", row.workflow_id))
    figures = [
        MEDIAN,
        replace(SUCCESS, note=lambda row: _success_note(row, by_trigger(row))),
        P90,
        RUNS,
        SKIPPED,
        MOST_RUNNER_TIME,
    ]
    return [
        Column("workflow", "Workflow", html=name, note=place, csv=("repository", "workflow_id", "path", url)),
        *figures,
        critical,
    ]


def _holder(row: WorkflowRow) -> str:
    return short_name(row.critical_job) if row.critical_job else words.UNKNOWN


def _share(row: WorkflowRow) -> str:
    return f"{words.percent(row.worked_critical.share)} of the time" if row.worked_critical else ""


def _with_skipped(rows: Sequence[Compared]) -> list[Column]:
    return [SKIPPED] if any(row.skipped_work for row in rows) else []


def job_columns(scope: Scope, workflow: WorkflowRow, rows: Sequence[JobRow]) -> list[Column]:
    slower = {slowdown.job_id for slowdown in workflow.slowdowns}

    def url(row: JobRow) -> str:
        return scope.link("workflow-job", workflow.workflow_id, row.job_id)

    def name(row: JobRow) -> str:
        return _marked(readable(row.job), url(row), "slower" if row.job_id in slower else "")

    wait = Column("wait_p50_s", "Median wait", words.duration, numeric=True, term="wait")
    job = Column("job", "Job", html=name, csv=(CsvField("url", url),))
    return [job, MEDIAN, SUCCESS, P90, RUNS, *_with_skipped(rows), wait, MOST_RUNNER_TIME]


def step_columns(
    url_of: Callable[[str], str], rows: Sequence[StepRow], slowdowns: Collection[SlowdownRow]
) -> list[Column]:
    """`rows` are in the order in which they run."""
    slower = {slowdown.step for slowdown in slowdowns}
    numbers = {row.step: number for number, row in enumerate(rows, 1)}

    def number(row: StepRow) -> int:
        return numbers[row.step]

    def name(row: StepRow) -> str:
        marked = _marked(words.plain(row.step), url_of(row.step), "slower" if row.step in slower else "")
        return format_html("{}. {}", number(row), marked)

    fields = (CsvField("number", number), CsvField("url", lambda row: url_of(row.step)))
    step = Column("step", "Step", html=name, rank=number, default_order=ASCENDING, csv=fields)
    return [step, MEDIAN, SUCCESS, P90, RUNS, RUNNER_TIME]


def holder_columns(scope: Scope, holders: Sequence[Holder]) -> list[Column]:
    def part(field: str, title: str, median: str) -> Column:
        def note(holder: Holder) -> str:
            return f"median {words.duration(getattr(holder, median))}"

        return Column(field, title, words.percent, numeric=True, note=note)

    def example(holder: Holder) -> str:
        if holder.typical_run_id is None:
            return words.UNKNOWN
        return format_html('<a href="{}">A typical run</a>', scope.link("run", holder.typical_run_id))

    is_held = sum(holder.held_share for holder in holders) >= LEAST_HELD
    return [
        Column("job", "Job", readable),
        Column("share", "Share", words.percent, numeric=True, default_order=DESCENDING),
        part("running_share", "Running", "ran_p50_s"),
        part("waiting_share", "Waiting for a runner", "waited_p50_s"),
        *([part("held_share", "Not yet created", "held_p50_s")] if is_held else []),
        Column("runs", "Runs", numeric=True),
        Column("typical_run_id", "Timeline", html=example, sortable=False),
    ]

"""Every report. A line here gives it `GET /api/v1/NAME` and `ciwatch report NAME`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import get_type_hints

from dashboards.benchmarks import report as benchmarks
from dashboards.benchmarks import tables as benchmark_tables
from dashboards.bisection import report as bisection
from dashboards.branch import report as branch
from dashboards.failures import report as failures
from dashboards.failures import tables as failure_tables
from dashboards.flaky import report as flaky
from dashboards.flaky import slow
from dashboards.flaky import tables as flaky_tables
from dashboards.flaky.quarantine import tables as quarantine_tables
from dashboards.home import report as home
from dashboards.home import tables as home_tables
from dashboards.kit.reports import Column, Filters, Paging, Report, sort_keys
from dashboards.kit.scope import Scope
from dashboards.nightly import report as nightly
from dashboards.nightly import tables as nightly_tables
from dashboards.problems import report as problems
from dashboards.problems import tables as problem_tables
from dashboards.quarantine import report as quarantine
from dashboards.queue import report as queue
from dashboards.queue import tables as queue_tables
from dashboards.queue import waste_report, waste_tables
from dashboards.reruns import report as reruns
from dashboards.reruns import tables as rerun_tables
from dashboards.training import report as training
from dashboards.triage import recent
from dashboards.triage import report as triage
from dashboards.triage import tables as triage_tables
from dashboards.turnaround import report as turnaround
from dashboards.turnaround import tables as turnaround_tables
from dashboards.workflows import report as workflows
from dashboards.workflows import tables as workflow_tables
from dashboards.workflows.advice import report as advice

# The filters that every API route and `ciwatch report` accept, whether or not the report has them.
COMMON_FILTERS = ("workflow", "pool", "state", "category")


@dataclass(frozen=True)
class ReportSpec:
    build: Callable[..., Report]  # takes a scope, paging, and the filters if it has any
    rows: str = ""  # the report's field that is sorted and paged
    columns: Sequence[Column] = ()
    filters: type[Filters] | None = None
    other_sort_keys: Sequence[str] = ()  # fields that the API sorts by, though no column shows them
    search_columns: Sequence[Column] = ()  # that a terminal shows for a search, if they differ
    is_about_now: bool = False  # so it ignores the window's end

    @property
    def shape(self) -> type[Report]:
        return get_type_hints(self.build)["return"]

    @property
    def sort_keys(self) -> list[str]:
        return [*sort_keys(self.columns), *self.other_sort_keys]

    def run(self, scope: Scope, paging: Paging) -> Report:
        if self.rows:
            paging.check_sort(self.sort_keys)
        if self.is_about_now:
            scope = scope.up_to_now()

        report = self.build(scope, paging, self.filters.of(scope)) if self.filters else self.build(scope, paging)
        report.until = scope.last_day if scope.is_past else None
        return report


def _without(columns: Sequence[Column], picture: str) -> list[Column]:
    """A terminal cannot show a strip or a sparkline."""
    return [column for column in columns if column.name != picture]


REPORTS = {
    "branch": ReportSpec(branch.branch, rows="commits", columns=branch.COLUMNS, filters=branch.BranchFilters),
    "nightly": ReportSpec(
        nightly.nightly,
        rows="nightlies",
        columns=_without(nightly_tables.COLUMNS, "nights"),
        filters=nightly.NightlyFilters,
        other_sort_keys=(
            "workflow_id",
            "repository",
            "reason",
            "longest_streak",
            "tests_last_ran",
            "cron_source",
            "note",
            "fixed_in_run_id",
        ),
    ),
    "workflows": ReportSpec(
        workflows.workflows,
        rows="workflows",
        columns=workflow_tables.COLUMNS,
        filters=workflows.WorkflowFilters,
        other_sort_keys=("passed", "failed", "cancelled", "duration_p50_s", "duration_p90_s"),
    ),
    "flaky": ReportSpec(
        flaky.flaky,
        rows="tests",
        columns=_without(flaky_tables.COLUMNS, "trend"),
        filters=flaky.FlakyFilters,
        other_sort_keys=(
            "test_id",
            "repository",
            "repository_id",
            "executions",
            "lost_s",
            "evidence",
            "error",
            "first_seen",
            "days",
        ),
    ),
    "quarantined": ReportSpec(
        quarantine.quarantined, rows="tests", columns=quarantine_tables.COLUMNS, is_about_now=True
    ),
    "slow": ReportSpec(slow.slow, rows="tests", columns=flaky_tables.SLOW_COLUMNS, is_about_now=True),
    "failures": ReportSpec(
        failures.failures,
        rows="groups",
        columns=failure_tables.COLUMNS,
        search_columns=failure_tables.SEARCH_COLUMNS,
        filters=failures.FailureFilters,
    ),
    "flaky-jobs": ReportSpec(
        failures.flaky_jobs,
        rows="jobs",
        columns=failure_tables.FLAKY_JOB_COLUMNS,
        filters=failures.FailureFilters,
        other_sort_keys=("jobs",),
    ),
    "triage": ReportSpec(
        triage.triage,
        rows="failures",
        columns=triage_tables.FAILURE_COLUMNS,
        filters=triage.TriageFilters,
        is_about_now=True,
    ),
    "pulls": ReportSpec(recent.pulls, rows="pulls", columns=triage_tables.PULL_COLUMNS_IN_TERMINAL),
    "training": ReportSpec(
        training.training, rows="commits", columns=training.COLUMNS, filters=training.TrainingFilters
    ),
    "turnaround": ReportSpec(
        turnaround.turnaround,
        rows="pushes",
        columns=turnaround_tables.PUSH_COLUMNS_IN_TERMINAL,
        filters=turnaround.PushFilters,
        other_sort_keys=("verdict_s",),
    ),
    "queue": ReportSpec(
        queue.queue,
        rows="pools",
        columns=queue_tables.POOL_COLUMNS,
        filters=queue.PoolFilters,
        other_sort_keys=("wait_mean_s", "abandoned_wait_p50_s", "busy_s"),
    ),
    "runners": ReportSpec(
        queue.runners,
        rows="runners",
        columns=queue_tables.RUNNER_COLUMNS,
        other_sort_keys=("evidence", "failures", "failure_rate_of_peers", "busy_s", "gpu_model"),
    ),
    "waste": ReportSpec(
        waste_report.waste,
        rows="offenders",
        columns=waste_tables.OFFENDER_COLUMNS_IN_TERMINAL,
        filters=queue.PoolFilters,
        other_sort_keys=("repository", "job", "step"),
    ),
    "benchmarks": ReportSpec(
        benchmarks.benchmarks,
        rows="series",
        columns=_without(benchmark_tables.COLUMNS, "spark"),
        filters=benchmarks.BenchmarkFilters,
        other_sort_keys=("title",),
    ),
    "advice": ReportSpec(
        advice.advice, rows="workflows", columns=advice.COLUMNS, filters=advice.AdviceFilters, is_about_now=True
    ),
    "bisections": ReportSpec(bisection.bisections, rows="bisections", columns=bisection.COLUMNS),
    "reruns": ReportSpec(reruns.reruns, rows="runs", columns=rerun_tables.COLUMNS, filters=reruns.RerunFilters),
    "summary": ReportSpec(home.summary),
    "findings": ReportSpec(
        home.findings,
        rows="findings",
        columns=home_tables.FINDING_COLUMNS,
        other_sort_keys=("key", "next_step", "path", "began_at", "weight", "repository_id", "harm"),
        is_about_now=True,
    ),
    "problems": ReportSpec(
        problems.problems,
        rows="problems",
        columns=problem_tables.COLUMNS,
        filters=problems.ProblemFilters,
        other_sort_keys=("harm", "silent_until"),
    ),
}

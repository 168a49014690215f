"""The report's rows."""

from datetime import datetime

from pydantic import BaseModel, Field

from dashboards.kit import words
from dashboards.kit.reports import Report


class Figures(BaseModel):
    """Of a workflow's runs, or of the executions of a job or a step."""

    runs: int = Field(description="Passed, failed and cancelled")
    passed: int
    failed: int
    cancelled: int
    hung: int = Field(description="Of the cancelled, those that hung or lacked a runner. Not counted for a step")
    only_cancelled: int = Field(
        description="Of the failed runs, those in which only a gate failed, over a cancellation"
    )
    success_rate: float | None = Field(description="Of those that passed or failed, as GitHub concluded them")
    success_rate_by_verdict: float | None = Field(description="With `hung` as failed, and without `only_cancelled`")
    worked_success_rate: float | None = Field(
        description="As `success_rate`, without the passes that skipped the real work"
    )
    duration_p50_s: float | None = Field(description="Of all that passed")
    duration_p90_s: float | None
    worked: int = Field(description="Passes that did the real work, as a whole, and whose duration is known")
    worked_p50_s: float | None
    worked_p90_s: float | None
    skipped_work: int = Field(description="Passes that skipped the real work")
    skipped_work_p50_s: float | None
    partial_reruns: int = Field(description="Passes whose last attempt repeated only some jobs")
    untimed: int = Field(description="Passes whose duration is not known, as when GitHub lists no jobs")
    runner_s: int | None = Field(description="In every attempt, whatever its outcome")

    @property
    def about_verdicts(self) -> str:
        """Empty where GitHub's conclusions do not mislead."""
        changes = []
        if self.hung:
            changes.append(f"with {self.hung:,} that hung or lacked a runner")
        if self.only_cancelled:
            verb = "was" if self.only_cancelled == 1 else "were"
            changes.append(f"without {self.only_cancelled:,} that {verb} only cancelled")
        if self.success_rate_by_verdict in (None, self.success_rate):
            return ""
        return f"{words.percent(self.success_rate_by_verdict)} {', and '.join(changes)}"


class Compared(Figures):
    previous: Figures | None = Field(description="Null unless history covers the period before, and it ran then")


class CriticalJob(BaseModel):
    job: str
    share: float = Field(description="Of the time on the critical paths; the next three add up to it")
    held_share: float = Field(description="Before GitHub created the job")
    waiting_share: float
    running_share: float


class TriggerRow(BaseModel):
    event: str = Field(description="As GitHub names it")
    passed: int
    failed: int
    success_rate: float

    @property
    def decided(self) -> int:
        return self.passed + self.failed


class SlowdownRow(BaseModel):
    job: str
    job_id: int
    step: str | None = Field(description="Null for the whole job")
    before_s: float
    after_s: float
    percent: float
    last_quick_at: datetime
    first_slow_at: datetime
    on_default: bool = Field(description="Whether the default branch's runs show it. If not, there is no commit range")
    before_sha: str | None
    after_sha: str | None
    commits_url: str | None
    gradual: bool
    moved: bool = Field(description="It moved to another pool or to other machines at the same time")


class StepRow(Compared):
    step: str


class JobRow(Compared):
    job: str
    job_id: int
    wait_p50_s: float | None


class WorkflowRow(Compared):
    workflow: str
    workflow_id: int
    path: str
    repository: str
    not_run: int = Field(description="Runs that were skipped, await approval, or ended in some other way")
    critical: list[CriticalJob] = Field(description="Of all green runs, largest first")
    worked_critical: CriticalJob | None = Field(description="The largest, of the green runs that did the work")
    triggers: list[TriggerRow] = Field(description="The most runs first")
    triggers_differ: bool = Field(description="Whether their success rates are far apart")
    slowdowns: list[SlowdownRow] = Field(description="That began in the window, and still hold")
    jobs: list[JobRow] | None = Field(default=None, description="Only if `workflow` is given")

    @property
    def critical_job(self) -> str | None:
        return self.worked_critical.job if self.worked_critical else None


class WorkflowsReport(Report):
    workflows: list[WorkflowRow]

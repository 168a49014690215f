"""What stands beside the button: whether a re-run would help, why, what it costs, and who has asked for one."""

from collections.abc import Sequence
from datetime import datetime

from django.utils import timezone
from pydantic import BaseModel, Field

from dashboards.kit import words
from dashboards.reruns import failures, refusals
from dashboards.reruns.costs import ASSUMPTIONS, Meter, expected_usage
from dashboards.reruns.judging import jobs_of
from dashboards.reruns.models import Asker, Rerun, State
from dashboards.reruns.reasons import Judgement
from dashboards.reruns.sending import holder_of
from dashboards.reruns.succession import superseded
from dashboards.triage.faults import has_failed
from dashboards.triage.items import Item
from ingest.github.writing import Ability, why_read_only
from ingest.models import RED, Job, Run

_ANSWERS = {
    True: "A re-run is likely to help.",
    False: "A re-run is unlikely to help.",
    None: "ciwatch cannot tell whether a re-run would help.",
}
_BY = {
    Asker.BUTTON: ("{}, with the button", "Someone, with the button"),
    Asker.API: ("The API token {}", "An API token"),
    Asker.COMMAND: ("{}, on the command line", "Someone, on the command line"),
    Asker.POLICY: ("", "ciwatch, automatically"),
}
_LOOKS = {State.STARTED: "sent", State.SENT: "pending", State.REFUSED: "failed", State.LOST: "failed"}


def gpu_hours(seconds: float | None) -> str:
    """With a decimal, so that a small cost does not read as none."""
    if seconds is None:
        return words.UNKNOWN
    hours = seconds / words.HOUR_S
    if 0 < hours < 0.05:
        return "under 0.1"
    return f"{hours:,.1f}" if 0 < hours < 100 else f"{hours:,.0f}"


class Advice(BaseModel):
    run_id: int
    attempt: int
    workflow: str
    helps: bool | None = Field(description="Whether a re-run is likely to pass")
    why: str
    superseded: str = Field(description="What has taken the run's place, if anything")
    jobs: int = Field(description="That would run: the failed ones, and those that need them")
    gpu_s: float
    runner_s: float
    assumed: bool = Field(description="A job's length, or a pool's number of GPUs, is not known")
    obstacle: str = Field(description="Why nobody can re-run it now")
    read_only: str = Field(description="Why ciwatch's GitHub token cannot")
    github_url: str

    @property
    def answer(self) -> str:
        return _ANSWERS[self.helps]

    @property
    def cost(self) -> str:
        jobs = words.count(self.jobs, "job")
        runner_time = words.runner_time(self.runner_s)
        if not self.gpu_s:
            return f"It would run {jobs}, on no GPU, for about {runner_time} of runner time."
        sentence = f"It would run {jobs} for about {runner_time} of runner time: {gpu_hours(self.gpu_s)} GPU-hours"
        if self.assumed:
            return f"{sentence}. {ASSUMPTIONS}"
        return f"{sentence}."


def can_be_advised(run: Run) -> bool:
    return run.has_jobs and run.conclusion in RED


def advice_on(run: Run, meter: Meter | None = None, items: Sequence[Item] | None = None) -> Advice | None:
    """On its latest attempt, if a job of that is red. `items` are its failures, if they are already labelled."""
    jobs = jobs_of(run, run.attempt) if can_be_advised(run) else []
    usages = expected_usage(run, jobs)
    if not usages:
        return None

    judgement = failures.judge_items(items) if items else _judgement(run, jobs)
    cost = (meter or Meter(run.repository)).cost(usages)
    newer = superseded(run, by=timezone.now())
    is_asked = holder_of(run, run.attempt) is not None
    return Advice(
        run_id=run.pk,
        attempt=run.attempt,
        workflow=run.workflow.name,
        helps=judgement.helps,
        why=judgement.detail,
        superseded=newer.detail if newer else "",
        jobs=len(usages),
        gpu_s=cost.gpu_s,
        runner_s=cost.runner_s,
        assumed=cost.is_assumed,
        obstacle="A re-run has been asked for." if is_asked else refusals.foreseen(run, run.attempt),
        read_only=why_read_only(run.repository, Ability.ACTIONS),
        github_url=run.html_url,
    )


def _judgement(run: Run, jobs: Sequence[Job]) -> Judgement:
    cancelled = failures.cancellation(run.conclusion, jobs)
    if cancelled and not any(map(has_failed, jobs)):
        return cancelled
    judgement = failures.judge_failures(run, jobs)
    if judgement.helps is False:
        return judgement
    return cancelled or failures.missing_log(jobs) or judgement


class RequestRow(BaseModel):
    repository: str
    run_id: int
    workflow: str
    number: int
    attempt: int = Field(description="The one that failed")
    asked_at: datetime
    asker: Asker
    by: str
    state: State
    remark: str
    gpu_s: float | None = Field(description="What it has cost so far")
    settled: bool
    assumed: bool = Field(description="A pool's number of GPUs is not known, so that is the most it is likely to be")

    @classmethod
    def of(cls, rerun: Rerun, with_name: bool = True) -> "RequestRow":
        named, nameless = _BY[Asker(rerun.asker)]
        return cls(
            repository=rerun.repository.full_name,
            run_id=rerun.run_id,
            workflow=rerun.run.workflow.name,
            number=rerun.run.number,
            attempt=rerun.attempt,
            asked_at=rerun.asked_at,
            asker=Asker(rerun.asker),
            by=named.format(rerun.name) if rerun.name and with_name else nameless,
            state=State(rerun.state),
            remark=rerun.remark,
            gpu_s=rerun.gpu_s,
            settled=rerun.is_settled,
            assumed=rerun.is_assumed,
        )

    @property
    def look(self) -> str:
        return _LOOKS.get(self.state, "quiet")

    @property
    def state_text(self) -> str:
        return self.state.label

    @property
    def sentence(self) -> str:
        return self.remark or "GitHub is running the failed jobs again."


def requests_for(run: Run, with_names: bool = True, most: int = 20) -> list[RequestRow]:
    """Newest first."""
    return [RequestRow.of(rerun, with_names) for rerun in run.reruns.order_by("-asked_at", "-id")[:most]]

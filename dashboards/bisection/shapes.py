"""A bisection as the API gives it."""

from datetime import datetime

from pydantic import BaseModel, Field

from dashboards.bisection.models import State
from dashboards.kit.reports import Report

_LOOKS = {State.GOING: "running", State.QUEUED: "queued", State.DONE: "success", State.STOPPED: "waiting"}


class BisectionRow(BaseModel):
    id: int | None = Field(description="Null in a dry run")
    path: str | None
    repository: str
    workflow: str
    problem_id: int | None
    kind: str = Field(description="job, test or benchmark")
    target: str
    good_sha: str
    bad_sha: str
    state: str = Field(description=f"One of {', '.join(State.values)}")
    waiting: str | None = Field(description="For what")
    answer: str | None = Field(description="commit, several, environment, gone or undecided, once it has ended")
    headline: str | None
    evidence: str | None
    culprits: list[str] = Field(description="The commit, or those of which it is one")
    probability: float | None = Field(description="Of the answer")
    runs: int
    gpu_hours: float | None = Field(description="Null if its pools' GPUs are not known")
    max_runs: int
    max_gpu_hours: float
    asked_by: str | None = Field(description="Null if nobody had to sign in, and for the public")
    asked_at: datetime
    started_by: str | None
    started_at: datetime | None
    continued_by: str | None
    cancelled_by: str | None
    ended_at: datetime | None

    @property
    def look(self) -> str:
        return _LOOKS.get(State(self.state), "")


class CommitRow(BaseModel):
    sha: str
    title: str
    author: str | None
    pull_request: int | None
    merged: int = Field(description="Other commits that it brings in")
    why: str | None = Field(description="It is a suspect")
    probability: float
    good_runs: int
    bad_runs: int
    silent_runs: int


class TrialRow(BaseModel):
    number: int
    sha: str
    verdict: str | None = Field(description="good, bad or silent; null while it goes")
    why: str
    value: float | None
    is_verified: bool = Field(description="Its log showed that this commit was checked out")
    gpu_hours: float | None
    run_id: int | None
    url: str | None
    branch: str | None = Field(description="Its temporary one, while that may exist")
    created_at: datetime


class CautionRow(BaseModel):
    text: str
    snippet: str | None = Field(description="That would cure it")


class BisectionDetail(BisectionRow):
    range: str
    what_is_bad: str
    how: str | None
    cost: str | None
    expected_runs: float | None
    expected_gpu_hours: float | None = Field(description="Of the whole workflow")
    wait_for_idle: bool
    can_continue: bool
    obstacles: list[CautionRow]
    warnings: list[CautionRow]
    recipe: str | None = Field(description="For `git bisect`; null if the range is empty or runs backwards")
    compare_url: str
    environment_probability: float | None
    gone_probability: float | None
    commits: list[CommitRow] = Field(
        description="Oldest first, without the last good one. Empty while the runs may not have tested their commits"
    )
    trials: list[TrialRow]


class BisectionsReport(Report):
    bisections: list[BisectionRow]

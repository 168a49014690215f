"""The report's parts."""

from datetime import date, datetime
from typing import NamedTuple, Self

from pydantic import BaseModel, Field

from dashboards.kit import words
from dashboards.kit.scope import link
from dashboards.turnaround.terms import Split, State


class Part(NamedTuple):
    name: str
    seconds: float | None
    style: str  # its class in the style sheet


class Parts(BaseModel):
    """Those that are known add up to the whole."""

    waiting_s: float = Field(description="For a runner, another run or an approval")
    setup_s: float | None = Field(description="null if no job's steps are known")
    testing_s: float | None = Field(description="The rest of those jobs' time; null likewise")
    undivided_s: float = Field(description="Set-up and testing together, of jobs whose steps are not known")
    retrying_s: float = Field(description="What further tries added")
    approval_s: float = Field(description="The part of waiting that is known to be for an approval")
    idle_s: float = Field(description="The part of retrying that is known to be before somebody started a try")

    @classmethod
    def of(cls, split: Split) -> Self:
        rounded = Split._make(round(seconds, 1) for seconds in split)
        is_divided = bool(split.setup or split.testing or not split.undivided)
        return cls(
            waiting_s=rounded.waiting,
            setup_s=rounded.setup if is_divided else None,
            testing_s=rounded.testing if is_divided else None,
            undivided_s=rounded.undivided,
            retrying_s=rounded.retrying,
            approval_s=rounded.approval,
            idle_s=rounded.idle,
        )

    @property
    def named(self) -> list[Part]:
        parts = [Part("waiting", self.waiting_s, "waiting")]
        if self.setup_s is not None:
            parts += [Part("set-up", self.setup_s, "setup"), Part("testing", self.testing_s, "testing")]
        if self.undivided_s:
            parts.append(Part("set-up and testing", self.undivided_s, "undivided"))
        return [*parts, Part("retrying", self.retrying_s, "retrying")]

    @property
    def text(self) -> str:
        return ", ".join(f"{part.name} {words.duration(part.seconds)}" for part in self.named if part.seconds)


class Times(BaseModel):
    pushes: int
    p50_s: float | None
    p90_s: float | None
    mean_s: float | None


class Period(BaseModel):
    green: Times = Field(description="To all green, of the pushes that did the real work")
    failure: Times = Field(description="To the first failure, also of pushes that passed later")
    light: Times = Field(description="To all green, of the pushes that skipped the real work")
    untimed_failures: int = Field(description="Failed pushes whose first failure may be in an attempt that is gone")
    states: dict[State, int] = Field(description="How many are in each")


class Day(BaseModel):
    day: date
    passed: int
    green_p50_s: float | None
    green_p90_s: float | None
    failures: int
    failure_p50_s: float | None


class Wait(BaseModel):
    """The workflow in which most of a split's waiting was spent."""

    workflow_id: int
    workflow: str
    share: float = Field(description="Of the waiting")


class FirstFailure(BaseModel):
    repository: str
    workflow_id: int
    workflow: str
    job: str | None = Field(description="Empty if the run failed without a job; null if its runs were pruned")
    pushes: int = Field(description="On which it was the first to fail")
    share: float
    failure_p50_s: float | None = Field(description="Of those pushes")


class LastWorkflow(BaseModel):
    repository: str
    workflow_id: int
    workflow: str
    pushes: int = Field(description="That passed, and on which it was the last to turn green")
    share: float
    green_p50_s: float | None = Field(description="Of those pushes")


class PushRow(BaseModel):
    repository: str
    pr: int | None = Field(description="null if GitHub has not said which it is")
    title: str = Field(description="Empty if it is not known")
    branch: str
    sha: str
    at: datetime
    state: State
    staged: bool = Field(description="Some of its tests were started later, and are timed from then")
    verdict_s: float | None = Field(description="To all green if that came, and otherwise to the first failure")
    green_s: float | None
    failure_s: float | None
    split: Parts | None = Field(description="Of `verdict_s`")
    workflow: str | None = Field(description="That decided the verdict")
    run_id: int | None

    @property
    def split_words(self) -> str:
        return self.split.text if self.split else ""

    @property
    def url(self) -> str:
        owner, name = self.repository.split("/")
        return link("pull", owner, name, self.pr) if self.pr else self.commit_url

    @property
    def commit_url(self) -> str:
        return link("commit", *self.repository.split("/"), self.sha or "unknown")

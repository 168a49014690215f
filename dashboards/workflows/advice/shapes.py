"""The advice, as it is stored and reported."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from dashboards.paths.planning import is_worth_it


class AdvisedChange(BaseModel):
    kind: Literal["split", "balance", "sooner"]
    jobs: list[str]
    without: str | None = Field(default=None, description="The job that they would no longer wait for")
    parts: int | None = Field(default=None, description="How many jobs the first one's work is dealt to")
    has_durations: bool = Field(default=False, description="Whether that is by its tests' own durations")


class Suggestion(BaseModel):
    """Each comes on top of those before it."""

    action: str
    changes: list[AdvisedChange]
    before_p50_s: float
    after_p50_s: float
    extra_runner_s: float = Field(description="For each green run")
    assumptions: list[str]


class WorkflowAdvice(BaseModel):
    runs: int = Field(default=0, description="The green runs that were replayed")
    start: datetime | None = None
    end: datetime | None = None
    measured_p50_s: float | None = None
    replayed_p50_s: float | None = Field(default=None, description="With nothing changed")
    present_p50_s: float | None = Field(default=None, description="On the machines that belong now")
    without_waiting_p50_s: float | None = Field(default=None, description="If no job waited for a runner")
    waits_most_in: str | None = Field(default=None, description="A pool, by its labels")
    takes_turns: str | None = Field(default=None, description="A matrix whose jobs wait there for each other")
    suggestions: list[Suggestion] = []
    notes: list[str] = Field(default=[], description="Why there is no advice, or no more")

    @property
    def is_worth_hardware(self) -> bool:
        return is_worth_it(self.present_p50_s or 0, self.without_waiting_p50_s or 0)

    @property
    def has_fleet_changed(self) -> bool:
        return self.present_p50_s is not None and self.present_p50_s != round(self.measured_p50_s or 0)

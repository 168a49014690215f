"""What is said of one commit of a pull request. It is stored as it is, and the API gives it as it is."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from dashboards.training.movement import Movement
from ingest.models.training import Curve


class Outcome(StrEnum):
    """Most pressing first. A curve's is never `waiting` or `incomplete`."""

    WORSE = "worse"
    WAITING = "waiting"  # no run has appeared, or one is still to be read
    TRAINING = "training"
    INCOMPLETE = "incomplete"  # runs never came, or gave no result
    CHANGED = "changed"  # and which way is better is not known
    UNCLEAR = "unclear"
    BETTER = "better"
    STEADY = "steady"

    @property
    def rank(self) -> int:
        return list(Outcome).index(self)

    @property
    def text(self) -> str:
        return _BADGES[self][0]

    @property
    def look(self) -> str:
        return _BADGES[self][1]


MOVED = (Outcome.WORSE, Outcome.CHANGED, Outcome.BETTER)

_BADGES = {
    Outcome.WORSE: ("Got worse", "regression"),
    Outcome.WAITING: ("No results yet", "waiting"),
    Outcome.TRAINING: ("Still training", "running"),
    Outcome.INCOMPLETE: ("Results missing", "waiting"),
    Outcome.CHANGED: ("Moved", "change"),
    Outcome.UNCLEAR: ("Can't tell", "missed"),
    Outcome.BETTER: ("Got better", "improvement"),
    Outcome.STEADY: ("Did not move", "passed"),
}


@dataclass
class JudgedCurve:
    key: str
    outcome: Outcome
    movement: Movement


@dataclass
class JudgedExperiment:
    name: str
    seeds: int  # that finished
    baseline_seeds: int
    baseline_commits: list[str]  # newest first
    baseline_at: datetime | None
    other_settings: list[str]  # in which it differs from its baseline
    curves: list[JudgedCurve]
    reason: str = ""  # why none of its curves can be judged
    descends_from_baseline: bool | None = None  # None if that is not known, or a merge was trained


@dataclass
class ListedRun:
    project: str
    name: str
    title: str
    experiment: str
    seed: str
    state: str
    is_result: bool
    note: str  # why it is none
    found_by: str
    is_left_out: bool = False  # for the runs that a job names


@dataclass
class Judged:
    outcome: Outcome
    answer: str
    is_conclusive: bool  # every run gave a result, and every curve could be judged
    experiments: list[JudgedExperiment]
    runs: list[ListedRun]
    ci_run_ids: list[int]
    waits_until: datetime | None  # for runs that have not appeared
    marked_answer: str = ""  # with whatever a run chose, such as a name, between backticks

    @property
    def after_badge(self) -> str:
        return without_badge(self.answer, self.outcome)

    @property
    def needs_a_look(self) -> bool:
        """A curve with no better side moved far."""
        curves = [curve for experiment in self.experiments for curve in experiment.curves]
        return any(curve.outcome == Outcome.CHANGED and curve.movement.is_large for curve in curves)


def without_badge(answer: str, outcome: Outcome) -> str:
    """So that "Can't tell" is not said twice in a row."""
    opening = f"{outcome.text} for "
    return f"For {answer.removeprefix(opening)}" if answer.startswith(opening) else answer


@dataclass
class Band:
    steps: list[float] = field(default_factory=list)
    low: list[float] = field(default_factory=list)
    mean: list[float] = field(default_factory=list)
    high: list[float] = field(default_factory=list)


@dataclass
class Plot:
    experiment: str
    key: str
    seeds: dict[str, Curve]  # by their labels
    band: Band

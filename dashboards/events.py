"""The conclusions that lead to more work. dashboards/pipeline.py says which."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from datetime import date

from ingest.models import Repository
from ingest.work.wiring import Event


@dataclass(frozen=True)
class RunnerDaysChanged(Event):
    """What machines did on some day was rolled up anew, or removed with its repository."""


@dataclass(frozen=True)
class JobDaysChanged(Event):
    repository_id: int
    workflow_id: int
    job_ids: Set[int]  # of WorkflowJobs


@dataclass(frozen=True)
class FleetsReplayed(Event):
    """Every pool's capacity is as its stored jobs show it."""


@dataclass(frozen=True)
class MachinesStudied(Event):
    """It is known again which machines are long-lived."""


@dataclass(frozen=True)
class RolesChanged(Event):
    """A workflow has proved to test, or to keep house."""

    repository_id: int


@dataclass(frozen=True)
class FindingsChanged(Event):
    """One opened, changed or closed."""

    repository_id: int


@dataclass(frozen=True)
class ProblemsChanged(Event):
    """One opened, changed or closed, was assigned, or is no longer silenced."""


@dataclass(frozen=True)
class TestsJudged(Event):
    repository: Repository


@dataclass(frozen=True)
class QuarantineChanged(Event):
    """A test entered or left, or its stay was renewed."""

    repository_id: int


@dataclass(frozen=True)
class SeriesJudged(Event):
    repository_id: int
    workflow_ids: Set[int]  # that measure them


@dataclass(frozen=True)
class IntentionsChanged(Event):
    """A regression was marked as intended, or no longer is."""

    repository_id: int


@dataclass(frozen=True)
class AllowedFailuresChanged(Event):
    """Other jobs than was known failed in that day's green runs of pull requests."""

    repository_id: int
    day: date


@dataclass(frozen=True)
class TrainingJudged(Event):
    """Something else is now said of a pull request's training."""

    repository_id: int
    number: int


@dataclass(frozen=True)
class Announced(Event):
    """The channels have been told all that there is to tell for now."""


@dataclass(frozen=True)
class AlertsAdded(Event):
    channel_id: str


@dataclass(frozen=True)
class DigestWritten(Event):
    letter_ids: Sequence[int]

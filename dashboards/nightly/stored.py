"""The shapes of a schedule's JSON columns.

Times are kept as ISO 8601 text in UTC. They sort as text, so a page that picks a window need not parse them all.
"""

from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from msgspec import UNSET, Struct, UnsetType, field

from dashboards.verdicts.differences.types import RunDifferences
from dashboards.verdicts.types import Verdict


class StoredNight(NamedTuple):
    due_text: str
    run_id: int | None  # None if it was missed
    verdict: Verdict
    reason: str

    @property
    def due(self) -> datetime:
        return datetime.fromisoformat(self.due_text)


class LegNight(NamedTuple):
    """How one leg did on one night."""

    verdict: Verdict
    job_id: int | None
    reason: str


# By family, a cell for each of the latest nights. It is None where the leg did not run.
LegGrid = dict[str, list[LegNight | None]]


class JobState(StrEnum):
    """The most pressing first."""

    RED = "red"
    UNSTEADY = "unsteady"
    UNTESTED = "untested"
    NO_RESULT = "no result"
    ALLOWED = "allowed to fail"
    FOLLOWS = "follows"
    PASSING = "passing"
    GONE = "gone"


# The letters of StoredJob.outcomes.
PASSED = "p"
NOT_PASSED = "x"  # red, or untested
NO_RESULT = "-"


class StoredTrouble(Struct, kw_only=True):
    """One of a red job's. See memory.py."""

    began_at: datetime
    is_later: bool  # the job was red before it began
    errors: list[int]  # the signatures that it has had; the one that leads comes first


class StoredJob(Struct, kw_only=True, omit_defaults=True):
    name: str
    state: JobState
    streak: int = 0
    outcomes: str = ""  # a letter for each of the schedule's nights
    last_pass: str | None = None
    last_passed_as: str | None = None  # its name then, if that was another
    job_id: int | None = None  # that shows why it is red
    # Positions among the table's comparisons.
    changes: int | None = None  # from its last pass to the first night of its streak
    changes_with_error: int | None = None  # from the night before its present error, if it was red by then
    troubles: list[StoredTrouble] = []


class JobTable(Struct):
    jobs: list[StoredJob] = []
    comparisons: list[dict[str, object]] = []  # RunDifferences; jobs that broke together often share one

    def comparison(self, position: int | None) -> RunDifferences | None:
        return None if position is None else RunDifferences.model_validate(self.comparisons[position])


class CronSource(StrEnum):
    FILE = "file"
    INFERRED = "inferred"  # from the runs, since the file cannot be read
    REMOVED = "removed"
    UNKNOWN = "unknown"


class StoredSibling(Struct):
    """A run of another workflow that the same error broke."""

    workflow: str
    run_id: int


class Summary(Struct, kw_only=True):
    """What holds for a schedule in any window. `report.Nightly` gives these fields under the same names."""

    streak: int
    longest_streak: int
    time_to_recover_s: float | None
    last_pass: str | None
    tests_last_ran: str | None
    changes: dict[str, object] | None = None  # a RunDifferences, which pydantic writes and reads
    siblings: list[StoredSibling] | UnsetType = UNSET  # set only during a streak
    fixed_in_run_id: int | UnsetType | None = UNSET  # likewise
    cron: list[str]
    cron_source: CronSource
    note: str

    @property
    def differences(self) -> RunDifferences | None:
        """Between the last pass and the first night of the streak."""
        return RunDifferences.model_validate(self.changes) if self.changes else None


class Sample(Struct):
    """How many there are, and the first few by name."""

    count: int
    first: list[str]


class Turnover(Struct):
    """A night's failing tests, or its causes, against the night before."""

    new: Sample
    continuing: Sample
    fixed: Sample

    def by_state(self) -> dict[str, Sample]:
        return {"new": self.new, "continuing": self.continuing, "fixed": self.fixed}


class StreakNight(Struct, kw_only=True):
    run_id: int
    at_text: str = field(name="at")
    # The job, if any, that fails in a way that no earlier night of the streak did.
    new_failure_job_id: int | None = field(name="news")
    tests: Turnover
    causes: Turnover

    @property
    def at(self) -> datetime:
        return datetime.fromisoformat(self.at_text)

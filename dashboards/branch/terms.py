"""What is kept of a job, of a run and of a commit. The rules work on these, and never on the database."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

WHOLE_RUN = ""  # stands for a job's name, where a run has none to show

JobKey = tuple[int, str]  # a workflow's id, and a job's identity
Sizes = list[list[tuple[int, int]]]  # for each of some commits: each workflow's id, and how many of its jobs ran


class JobState(StrEnum):
    """Of several jobs that share a cell, the earliest state here is the cell's."""

    FAILED = "failed"
    INFRASTRUCTURE = "infrastructure"
    RUNNING = "running"
    FLAKY = "flaky"
    FOLLOWS = "follows"  # it failed only because another did
    ALLOWED = "allowed"  # it failed, and may
    UNKNOWN = "unknown"  # its run is over, and GitHub has not said how it ended
    CANCELLED = "cancelled"
    UNTESTED = "untested"
    PASSED = "passed"
    SKIPPED = "skipped"
    NOT_RUN = "not_run"


RED = frozenset({JobState.FAILED, JobState.INFRASTRUCTURE})
GREEN = frozenset({JobState.PASSED, JobState.FLAKY})
DECIDED = RED | GREEN | {JobState.ALLOWED, JobState.UNTESTED}


class CommitState(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    STILL_RED = "still_red"  # nothing failed on it, but a red job has not passed since
    RUNNING = "running"
    UNSETTLED = "unsettled"  # a job was cancelled, or lost to the infrastructure
    PARTIAL = "partial"  # what ran passed, and much of the usual did not run
    UNTESTED = "untested"


class Light(StrEnum):
    """Of the branch, while a commit is its newest."""

    GREEN = "green"
    RED = "red"
    UNKNOWN = "unknown"


class Trigger(StrEnum):
    """The one that says most about a commit comes first."""

    PUSH = "push"
    SCHEDULE = "schedule"
    OTHER = "other"  # as by hand, with whatever inputs somebody chose

    @classmethod
    def of(cls, event: str) -> "Trigger":
        return cls(event) if event in (cls.PUSH, cls.SCHEDULE) else cls.OTHER

    @property
    def rank(self) -> int:
        return list(Trigger).index(self)


class Cell(Struct, frozen=True, omit_defaults=True):
    """How one job of a run ended, after all attempts."""

    job: str  # its identity
    state: JobState
    id: int | None = None
    name: str = ""  # as GitHub shows it, if that is not its identity
    note: str = ""  # its error, or whatever else explains its state
    failures: int = 0  # attempts that it failed
    signature_id: int | None = None  # if the error is specific
    in_tests: bool = False  # it failed in a step that tests
    tests_failed: int = 0
    is_awaited: bool = False  # its log is still to be read
    is_rerunning: bool = False  # so its state is that of the attempt before
    had_passed: bool = False  # in an attempt before the one that failed
    is_outside: bool = False  # its error may be a service's, a credential's, a machine's or a new release's
    failed_step: int | None = None  # the name's hash
    skipped_steps: tuple[int, ...] = ()  # likewise, of a job that is green

    @property
    def shown_name(self) -> str:
        return self.name or self.job


class Sheet(NamedTuple):
    """A run, with its cells."""

    run_id: int
    workflow_id: int
    sha: str
    position: int  # of its commit
    event: str
    created_at: datetime
    is_finished: bool
    cells: Sequence[Cell]

    @property
    def trigger(self) -> Trigger:
        return Trigger.of(self.event)


class RedJob(Struct, frozen=True):
    workflow_id: int
    job: str
    trigger: Trigger  # the most telling that it has failed in
    failed_at: datetime  # when its latest failing run was created
    is_certain: bool  # or else only the infrastructure has failed it
    in_tests: bool
    ran_always: bool  # its workflow had run on every recent commit
    absences: int = 0  # runs since that did not have it
    failed_step: int | None = None
    had_passed: bool = False  # only a re-run has failed, so the commits stand as they did
    is_chosen: bool = False  # its workflow picks other jobs from push to push
    kin: list[str] = []  # the jobs beside it whose names differ only in versions


class Dropped(Struct, frozen=True):
    """A job that stopped running while it was red."""

    workflow_id: int
    job: str
    failed_at: datetime
    dropped_at: datetime


class Push(Struct, frozen=True):
    """What has run of a push, whose runs some histories list under different hashes."""

    at: datetime
    workflow_ids: list[int]
    size: list[tuple[int, int]]
    states: list[JobState]  # those that leave it open


class Leave(Struct, frozen=True):
    """A job failed, and its run passed all the same."""

    workflow_id: int
    job: str
    seen_at: datetime


class Carried(Struct, frozen=True, omit_defaults=True):
    """All that the next commit needs to know of those before it."""

    red: list[RedJob] = []
    allowed: list[Leave] = []
    sizes: Sizes = []  # of the last tested commits
    dropped: list[Dropped] = []
    rosters: list[tuple[int, list[int]]] = []  # by workflow: a hash of the jobs' names, for each of its last pushes
    push: Push | None = None
    is_split: bool = False  # the last push came under several hashes
    tests_pushes: bool = False
    first_run_at: datetime | None = None  # until a day has passed, in which every nightly has had its turn
    has_seen_a_day: bool = False
    light: Light = Light.UNKNOWN


class Spot(Struct, frozen=True):
    """One result of a job."""

    sha: str
    position: int
    run_id: int
    job_id: int | None
    at: datetime


class Break(Struct, frozen=True, kw_only=True):
    """A job that is red at the branch's newest commit."""

    workflow_id: int
    trigger: Trigger
    cell: Cell  # of its latest failure
    is_certain: bool
    first: Spot
    latest: Spot
    last_green: Spot | None  # None if no pass is known
    failures: int  # since then, counting each attempt
    failed_runs: int
    needed: int  # so many failures in a row are no longer this job's usual luck
    is_steady: bool  # it has not been failing on and off
    absences: int
    has_later_run: bool  # that is over, and whose jobs have not arrived
    recent: list[Spot]  # its latest failures that have been read, newest first
    is_outside: bool = False  # as its first or its latest error is
    is_chosen: bool = False
    failed_again_on: str = ""  # a commit that had passed, and that fails like this when it is run again
    error_since: str = ""  # the commit that its error came with, if it began with another
    former_names: list[str] = []
    commits_between: int = 0  # the last green one and the first red one
    commits_since: int = 0  # its latest failure

"""What the timing of a push is told, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, StrEnum, auto
from typing import NamedTuple

TARGET_EVENT = "pull_request_target"
PULL_REQUEST_EVENTS = ("pull_request", TARGET_EVENT)
LIGHT_SHARE = 0.1  # of the runner time that the real work takes


class State(StrEnum):
    """Stored by their places too, so a new one goes last."""

    PASSED = "passed"
    FAILED = "failed"
    SUPERSEDED = "superseded"
    RUNNING = "running"
    UNAPPROVED = "unapproved"
    UNTESTED = "untested"
    UNKNOWN = "unknown"
    LIGHT = "light"  # only shown: it is stored as passed


class Ending(Enum):
    """Of a job, or of an attempt."""

    GREEN = auto()
    RED = auto()
    CANCELLED = auto()
    SKIPPED = auto()
    UNFINISHED = auto()
    UNAPPROVED = auto()
    UNKNOWN = auto()


class PushRun(NamedTuple):
    id: int
    workflow_id: int
    event: str
    head_repository_id: int | None
    branch: str
    sha: str
    pull_request: int | None
    attempt: int
    conclusion: str
    has_jobs: bool
    created_at: datetime
    updated_at: datetime

    @property
    def trigger(self) -> tuple[int, str]:
        return self.workflow_id, self.event

    @property
    def head(self) -> tuple[int | None, str, str]:
        return self.head_repository_id, self.branch, self.sha


class PushJob(NamedTuple):
    id: int
    name: str
    attempt: int
    conclusion: str
    ending: Ending
    created_at: datetime
    started_at: datetime | None
    completed_at: datetime | None
    is_copy: bool
    wait_s: int | None
    duration_s: int | None
    setup_s: int | None  # None if its steps are not known


class KnownAttempt(NamedTuple):
    conclusion: str
    started_at: datetime | None


@dataclass(frozen=True)
class RunHistory:
    run: PushRun
    attempts: dict[int, KnownAttempt]  # by their numbers
    jobs: Sequence[PushJob]
    may_fail: frozenset[str] = frozenset()  # the identities of jobs that have failed in green runs


class Split(NamedTuple):
    """In seconds. The first five add up to the whole."""

    waiting: float = 0
    setup: float = 0
    testing: float = 0
    undivided: float = 0  # jobs whose steps are not known
    retrying: float = 0
    approval: float = 0  # a part of waiting
    idle: float = 0  # a part of retrying: until somebody started the next try

    @property
    def whole(self) -> float:
        return self.waiting + self.setup + self.testing + self.undivided + self.retrying

    def plus(self, other: "Split") -> "Split":
        return Split._make(mine + theirs for mine, theirs in zip(self, other, strict=True))


class Reached(NamedTuple):
    """A verdict, and the run that decided it."""

    split: Split
    run: PushRun
    job: str = ""  # the identity of the one that failed


class Timing(NamedTuple):
    state: State
    green: Reached | None = None
    failure: Reached | None = None
    work_s: int = 0  # the runner time of its jobs, each counted once
    is_staged: bool = False  # some of its tests were started later

"""The terms in which the rules think: a fault here, and the trials of the same test or job elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from ingest import names
from ingest.models import Job, Run
from ingest.parsers.types import Complaint

DEFAULT_BRANCH = "default"
# In place of a signature's id, none of which is negative.
NO_SIGNATURE = -1
HUNG = -2


class JobCheck(NamedTuple):
    workflow_id: int
    identity: str

    @classmethod
    def of(cls, job: Job) -> "JobCheck":
        return cls(job.run.workflow_id, names.identity(job.name))


class TestCheck(NamedTuple):
    workflow_id: int
    variant_id: int
    test_id: int


Check = JobCheck | TestCheck  # what outcomes are compared within


class RunFacts(NamedTuple):
    """Its fields are those of a Run."""

    id: int
    workflow_id: int
    created_at: datetime
    sha: str
    event: str
    branch: str
    on_default: bool
    pull_request: int | None
    actor: str
    title: str
    repository_id: int
    head_repository_id: int | None

    @classmethod
    def of(cls, run: Run) -> "RunFacts":
        return cls._make(getattr(run, name) for name in cls._fields)

    @property
    def is_from_fork(self) -> bool:
        return self.head_repository_id not in (None, self.repository_id)

    @property
    def is_the_teams(self) -> bool:
        """Anyone can make another's log say anything. A fork that was deleted has no id."""
        return self.head_repository_id == self.repository_id or not self.event.startswith("pull_request")

    @property
    def change(self) -> str:
        """Whose code it tested."""
        if self.on_default:
            return DEFAULT_BRANCH
        return f"#{self.pull_request}" if self.pull_request else f"branch {self.branch}"


class Symptom(NamedTuple):
    """What a failure looked like."""

    signature_id: int
    text: str
    complaints: Sequence[Complaint] = ()
    failed_steps: frozenset[str] = frozenset()
    stuck_in: frozenset[str] = frozenset()  # the tests that were running when it was stopped


class Result(Enum):
    PASSED = auto()
    FAILED = auto()
    ABSENT = auto()  # its suite ran to the end without it


class Trial(NamedTuple):
    """One execution of a test or a job."""

    check: Check
    run: RunFacts
    attempt: int
    at: datetime
    job_id: int | None
    runner: str  # or its node, if it is on one
    result: Result
    symptom: Symptom | None = None
    was_retried: bool = False  # it failed, and passed within the same job

    @property
    def passed(self) -> bool:
        return self.result is Result.PASSED

    def is_sibling_of(self, other: "Trial") -> bool:
        """Two jobs of one attempt may share an identity, and then neither is a retry of the other."""
        return (self.run.id, self.attempt) == (other.run.id, other.attempt) and self.job_id != other.job_id


@dataclass(frozen=True, kw_only=True)
class Fault:
    """One thing that failed in the change that is being judged."""

    trial: Trial
    symptom: Symptom
    job: str
    pool: str
    category: str
    is_generic: bool  # its signature alone could not identify it
    is_certain: bool = True  # or else no error stood out
    no_log: str = ""  # why, if it was not read
    test: str = ""
    is_nested: bool = False  # among test runners that start each other, of which the inner is heard only if it fails
    has_later_errors: bool = False  # its job also failed outside its tests
    detail: str = ""  # the lines that lead up to it
    step: str = ""
    line: int | None = None
    retries: int = 0


@dataclass(frozen=True, kw_only=True)
class Base:
    """How the tested code stands to the default branch."""

    at: datetime  # it holds the default branch as it was then, or older if it was not merged with it
    is_merged_with_default: bool
    branched_by: datetime  # the change existed by then
    other_branch: str = ""  # that it goes into, if not the default one
    landed_at: datetime | None  # from then on, the default branch may hold the change itself


@dataclass(frozen=True, kw_only=True)
class Record:
    """All that is known about one fault. Trials are oldest first, and only failures that are like it are among them."""

    fault: Fault
    base: Base
    own: Sequence[Trial]  # of its check, in this change
    others: Sequence[Trial]  # of its check, in every other change
    of_job: Sequence[Trial]  # the same for its job as a whole, whichever test met the error
    sighted_in_kin: Sequence[Trial]  # failures of other checks with its signature, in every other change
    kin_on_default: Sequence[Trial]  # of the few such checks that failed on the default branch, there
    siblings: Sequence[Fault]  # with its signature, in other jobs of this commit
    has_baseline: bool  # its job has ended on the default branch
    is_known_flake: bool = False  # its test is flaky, with this error
    is_flaky_otherwise: bool = False
    on_suspect: bool = False
    has_pool_served: bool = True  # some runner has taken a job of its pool
    unlike_on_default: Trial | None = None  # the default branch's last trial, if it failed otherwise

    @cached_property
    def sightings(self) -> list[Trial]:
        """Of its error in its check, in other changes."""
        return [trial for trial in self.others if trial.symptom]

    @cached_property
    def sightings_anywhere(self) -> list[Trial]:
        return sorted([*self.sightings, *self.sighted_in_kin], key=lambda trial: trial.at)

    @cached_property
    def passes(self) -> list[Trial]:
        """Of its check, in other changes."""
        return [trial for trial in self.others if trial.passed]

    @cached_property
    def repeats(self) -> list[Trial]:
        """Its failures in this change since it last passed here, in re-runs and earlier commits. It is the last."""
        this = self.fault.trial
        streak: list[Trial] = []
        for trial in self.own:
            if trial.at >= this.at:
                break
            if trial.passed:
                streak = []
            elif trial.symptom:
                streak.append(trial)
        return [*streak, this]

    @cached_property
    def pass_since_it_began(self) -> Trial | None:
        """Newer code of others passed while this change was failing, and before anybody else had the error."""
        first = self.repeats[0]
        shown_at = min((trial.at for trial in self.sightings if trial.at > first.at), default=None)
        for trial in self.passes:
            is_later = trial.at > first.at and trial.run.created_at > first.run.created_at
            if is_later and (shown_at is None or trial.at < shown_at):
                return trial
        return None


def last_of_each_run(trials: Sequence[Trial]) -> list[Trial]:
    """In the order of their code: a re-run of an old commit says nothing of a newer one."""
    by_run: dict[int, Trial] = {}
    for trial in trials:
        last = by_run.get(trial.run.id)
        if not (last and last.symptom and last.is_sibling_of(trial)):
            by_run[trial.run.id] = trial
    return sorted(by_run.values(), key=lambda trial: (trial.run.created_at, trial.run.id))


def is_same_test(check: Check, other: Check) -> bool:
    return isinstance(check, TestCheck) and isinstance(other, TestCheck) and check.test_id == other.test_id

"""What the rules speak of."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

DEFAULT_BRANCH = ""  # whatever its name in the repository
DAY_S = 86400


class State(StrEnum):
    FLAKY = "flaky"
    RECOVERED = "recovered"
    BROKEN = "broken"
    FIXED = "fixed"


class Reason(StrEnum):
    """Why a failure is evidence of a flake, or why it is discounted. wording.py has a sentence for each."""

    RETRY = "retry"
    ATTEMPT = "attempt"
    COMMIT = "commit"
    ISOLATED = "isolated"
    ALIKE = "alike"

    MACHINE = "machine"
    HARDWARE = "hardware"
    TRIGGER = "trigger"
    OUTAGE = "outage"
    INTERRUPTED = "interrupted"
    MASS = "mass"
    FIXTURE = "fixture"
    CASCADE = "cascade"
    SPELL = "spell"
    OWN_CHANGE = "own-change"
    UNEXPLAINED = "unexplained"


# Strongest first.
EVIDENCE = (Reason.RETRY, Reason.ATTEMPT, Reason.COMMIT, Reason.ISOLATED, Reason.ALIKE)


class Period(NamedTuple):
    start: float
    end: float


@dataclass
class Past:
    """What a test's settled history shows, which the executions at hand may no longer."""

    flake_signatures: set[int] = field(default_factory=set)
    places: set[tuple[int, str]] = field(default_factory=set)  # each with its variant; the test is known to run there
    unfixed: dict[int, Period] = field(default_factory=dict)  # as in Spells


class Order(NamedTuple):
    """Sorts executions by time, and breaks ties without ids, which depend on the order of arrival."""

    at: float
    run: int
    attempt: int
    variant: int
    place: str


@dataclass(slots=True, eq=False, kw_only=True)
class Execution:
    """A session in which the test ran, as far as judging needs it."""

    session_id: int
    at: float  # seconds since the epoch
    variant: int
    run: int
    attempt: int
    branch: str  # DEFAULT_BRANCH, a pull request or another branch
    code: Hashable  # equal only where the same code is known to have run
    packages: int | None = None  # a digest of what was installed, if the log says
    queued_at: float = 0  # when its run was created, which dates the code
    trigger: str = ""  # its run's event
    machine: str = ""  # a self-hosted runner's name, or its node's
    gpu: str = ""  # the model, if the log says
    tests_failed: int = 0
    tests_executed: int = 0
    tests_skipped: int = 0
    job_id: int | None = None
    job_name: str = ""  # its identity
    matrix: str = ""  # what that has in common with its numbered siblings, if it has a number
    place: str = ""  # the shard, and the session's position in its job
    finished: bool = True  # it got to its last test
    quiet: bool = False  # finished, with passes that it does not name
    lacks_a_shard: bool = False  # its attempt does; see inference.py
    unnamed_xfails: int = 0  # any of them may be a failure in quarantine
    xpasses: int = 0

    on_default: bool = field(init=False)
    order: Order = field(init=False)

    def __post_init__(self) -> None:
        # Worked out once, since every test of a variant is judged on the same executions.
        self.on_default = self.branch == DEFAULT_BRANCH
        self.order = Order(self.at, self.run, self.attempt, self.variant, self.place)

    def ran_same_code_as(self, other: "Execution") -> bool:
        """And with no sign that a dependency moved, or that the GPU was of another model."""
        if self.code != other.code:
            return False
        if self.gpu and other.gpu and self.gpu != other.gpu:
            return False
        if self.packages is None or other.packages is None:
            return True
        return self.packages == other.packages


@dataclass(slots=True, eq=False, kw_only=True)
class ExecutionFailure:
    """The test failed in an execution, or passed only on a retry."""

    id: int  # of the stored TestFailure
    execution: Execution
    signature: int
    generic: bool = False  # the error alone could not identify a fault
    passed_on_retry: bool = False
    error_is_hidden: bool = False  # it failed in quarantine, and the output does not say how
    follows: bool = False  # another test had already failed in the session
    same_error_as_first: bool = False  # as the first test to fail in the session
    own_error: bool = True  # no other test in the repository has failed with this error
    of_shared_fixture: bool = False  # its set-up or teardown failed, and another test's with the same error
    remote: bool = False  # a service elsewhere did not answer
    in_outage: bool = False  # nor did it for another test, at about that time

    # Judging sets these. The first reason given stands, and a machine fault or an interruption is given beforehand.
    reason: Reason | None = None
    witness: Execution | None = None  # the pass that makes it evidence
    witness_is_inferred: bool = False

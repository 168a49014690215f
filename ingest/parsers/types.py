"""What every parser returns. Line numbers start at 1 and count the line feeds of the raw file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

import msgspec


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    SKIPPED = "skipped"
    XFAILED = "xfailed"
    XPASSED = "xpassed"


class Excuse(StrEnum):
    """Why an `xfailed` test did not fail its job."""

    QUARANTINE = "quarantine"
    OWN_MARK = "own-mark"  # the project expects it to fail
    UNKNOWN = "unknown"


class Category(StrEnum):
    TEST = "test"
    OOM = "oom"
    NCCL = "nccl"
    GPU = "gpu"
    CRASH = "crash"
    NETWORK = "network"
    DISK = "disk"
    TIMEOUT = "timeout"
    CANCELLED = "cancelled"
    RUNNER_LOST = "runner-lost"
    NO_RUNNER = "no-runner"  # GitHub gave up on a job that no runner took
    BUILD = "build"
    DEPENDENCY = "dependency"
    LINT = "lint"
    SCRIPT = "script"  # a step's own command went wrong, outside any test
    UNKNOWN = "unknown"


class Better(StrEnum):
    HIGHER = "higher"
    LOWER = "lower"


class MarkerKind(StrEnum):
    UNTESTED = "untested"  # the job says that it tested nothing
    SUBMITTED = "submitted"  # the work went to another scheduler, such as Slurm
    EXCLUDED = "excluded"  # a list outside the repository removed a test


FAILING = frozenset({Outcome.FAILED, Outcome.ERROR})
PASSING = frozenset({Outcome.PASSED, Outcome.XPASSED})
MACHINE_FAULTS = frozenset({Category.GPU, Category.DISK, Category.RUNNER_LOST})
COUNT_NAMES = (*(outcome.value for outcome in Outcome), "rerun")
MAX_COMPLAINTS = 200  # that are kept of one job
MAX_OTHER_ERRORS = 20


class Complaint(NamedTuple):
    """One thing that a linter or a compiler objected to, or an error beside failed tests. Stored as an array."""

    line: int
    text: str


class OtherError(NamedTuple):
    """One in a failed step that is not the job's cause, and that its passes do not show. Stored as an array."""

    line: int | None
    text: str
    category: Category
    stands_alone: bool = False  # it cannot have followed from the cause


@dataclass(slots=True)
class Error:
    """The innermost error of a test or a job."""

    category: Category
    text: str
    signature: str  # masked; includes the test or step when `generic`
    generic: bool = False  # the error alone could not identify a fault
    line: int | None = None
    detail: str = ""  # the end of the traceback, a few KB at most
    test_id: str = ""  # for a job's cause: the first test that failed
    step: int | None = None  # the step's number in GitHub's list
    evidence: list[int] = field(default_factory=list)  # the few lines that explain it, in order, with `line`
    certain: bool = True  # False when nothing stood out, and the evidence is only the step's last lines
    bare_verdict: bool = False  # the runner said that a test failed, and not why
    by_rule: bool = False  # a user's rule chose it
    corrected_by: str = ""  # the form of the correction that chose it
    complaints: Sequence[Complaint] = ()  # for a job's cause


class TestResult(msgspec.Struct, gc=False):
    """A log can name a quarter of a million, and a Struct is made several times faster than a dataclass."""

    id: str
    outcome: Outcome  # the final one
    retries: int = 0
    seconds: float | None = None
    line: int | None = None
    error: Error | None = None  # of the last failed try, also when a retry passed
    interrupted: bool = False  # running when the job was cancelled, timed out or lost its runner
    excuse: Excuse = Excuse.UNKNOWN
    # Where a log and a report spell it differently:
    filed_as: str = ""  # the spelling that identifies it, if that is not `id`
    former_id: str = ""  # one that may have been stored as a test of its own

    fixture_s: float = 0  # the part of `seconds` that went on its setup and teardown, where a log says

    @property
    def failed_in_quarantine(self) -> bool:
        return self.excuse == Excuse.QUARANTINE and self.outcome == Outcome.XFAILED


@dataclass(slots=True)
class Session:
    """One invocation of a test runner."""

    framework: str
    complete: bool = False
    counts: dict[str, int] = field(default_factory=dict)  # by COUNT_NAMES; what was seen, if incomplete
    tests: list[TestResult] = field(default_factory=list)  # the named ones, in execution order
    files: list[str] = field(default_factory=list)  # every file that ran, where dots name those and no tests
    stopped_early: bool = False  # -x or --maxfail: a test that is not named may never have run
    is_verbose: bool = False  # pytest named each test as it ran
    lists_quarantine: bool = False  # it names every failure in quarantine, so its other xfails are the project's own
    seconds: float | None = None
    line: int | None = None
    last_line: int | None = None
    step: int | None = None
    started_at: datetime | None = None


@dataclass(slots=True)
class Environment:
    packages: dict[str, str] = field(default_factory=dict)  # by canonical name
    python: str = ""
    cpu_model: str = ""
    gpu_model: str = ""
    gpu_count: int | None = None
    driver: str = ""
    cuda: str = ""
    cann: str = ""  # Ascend's toolkit
    rocm: str = ""
    image: str = ""
    image_digest: str = ""
    runner_version: str = ""
    node: str = ""  # the machine's own name, where the log gives one
    commit: str = ""  # really checked out or tested; may be abbreviated
    base_commit: str = ""  # that GitHub merged a pull request into, for this run
    pull_request: int | None = None
    extra_commits: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class FormerName:
    """What an earlier release called a metric."""

    benchmark: str
    metric: str
    parameters: dict[str, str]


@dataclass(slots=True)
class Metric:
    benchmark: str
    metric: str
    value: float  # may be NaN or infinite
    unit: str = ""
    better: Better | None = None
    parameters: dict[str, str] = field(default_factory=dict)
    hardware: str = ""
    unmeasured: str = ""  # why, if it is so. Its value then means nothing
    is_better_inferred: bool = False  # from its unit or name, since nobody stated it
    baseline: float | None = None
    line: int | None = None
    measured_at: datetime | None = None  # with `commit`, only for files that hold a history
    commit: str = ""
    last_digit: float | None = None  # only for what a known tool printed in a log: how far it may be rounded
    former_name: FormerName | None = None
    host: str = ""  # with `cpu`, where the file says what measured it. Neither tells series apart
    cpu: str = ""

    @property
    def is_printed(self) -> bool:
        return self.last_digit is not None


@dataclass(slots=True)
class Marker:
    kind: MarkerKind
    text: str
    line: int


@dataclass(slots=True)
class Link:
    """A line of the form `name: https://…`."""

    name: str
    url: str
    line: int


class WandbLink(NamedTuple):
    """To a run in Weights & Biases. Stored as an array."""

    host: str
    project: str  # ENTITY/PROJECT, in lower case
    name: str  # the run's id


@dataclass(slots=True)
class WandbMentions:
    tag_sets: list[list[str]] = field(default_factory=list)  # a run that the job starts has all the tags of one
    links: list[WandbLink] = field(default_factory=list)
    experiments: int = 0  # that it submitted, if it says


@dataclass(slots=True)
class Stamp:
    """When and where a report says that its tests ran."""

    at: datetime | None = None  # some moment of the run, read as UTC if it has no zone
    has_zone: bool = False
    seconds: float = 0  # for which the run is known to have gone on after that
    host: str = ""


@dataclass(slots=True)
class Reading:
    """Everything read from one file."""

    kind: str  # "log", "junit", "pytest-benchmark", …, or "unknown"
    problems: list[str] = field(default_factory=list)
    sessions: list[Session] = field(default_factory=list)
    cause: Error | None = None
    wants_annotations: bool = False  # GitHub's could change the cause
    other_errors: list[OtherError] = field(default_factory=list)
    environment: Environment = field(default_factory=Environment)
    metrics: list[Metric] = field(default_factory=list)
    as_written: list[Metric] = field(default_factory=list)  # with those that were not measured, in their places
    notices: list[str] = field(default_factory=list)  # what was left out or assumed, though the file is sound
    markers: list[Marker] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    artifact_ids: list[int] = field(default_factory=list)  # those that the log says it uploaded
    wandb: WandbMentions = field(default_factory=WandbMentions)
    lines: int = 0
    stamp: Stamp = field(default_factory=Stamp)

    @property
    def tests(self) -> list[TestResult]:
        tests = []
        for session in self.sessions:
            tests += session.tests
        return tests


class Step(NamedTuple):
    """Jobs store their steps as arrays in this order."""

    number: int
    name: str
    conclusion: str = ""
    started_at: datetime | None = None
    completed_at: datetime | None = None

    @property
    def seconds(self) -> float | None:
        if not (self.started_at and self.completed_at):
            return None
        return (self.completed_at - self.started_at).total_seconds()


@dataclass(frozen=True, slots=True)
class Correction:
    """Someone's word that a line is the cause, wherever it appears."""

    form: str  # as `novelty.line_form` gives it
    category: Category


@dataclass(frozen=True, slots=True)
class JobContext:
    """What GitHub says about the job whose log is being read. Every part is optional."""

    conclusion: str = ""
    repository: str = ""
    steps: tuple[Step, ...] = ()
    annotations: tuple[str, ...] = ()
    corrections: tuple[Correction, ...] = ()  # later ones win


NO_CONTEXT = JobContext()

"""What a bisection stores of its question, its plan and its result. A new field needs a default."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from dashboards.bisection.search.belief import SURE, USUAL_ENVIRONMENT_SHARE, Question
from dashboards.bisection.search.noise import Failing, Levels
from dashboards.kit.languages import NOTHING, Text
from ingest.names import readable

SHORT_SHA = 7


def short(sha: str) -> str:
    return sha[:SHORT_SHA]


class Kind(StrEnum):
    JOB = "job"
    TEST = "test"
    BENCHMARK = "benchmark"


class Target(Struct, kw_only=True):
    """What is bad, and how. It holds all that judging a run takes, so it outlives the runs that it came from."""

    kind: Kind
    job: str = ""  # as Legs names it; empty for a benchmark whose file no job is known to have written
    shown_job: str = ""  # one of its names on GitHub
    example_job_id: int | None = None  # that was bad
    event: str = "schedule"  # that starts the workflow's own runs
    artifacts: list[str] = []  # that are known to be the job's

    test: str = ""  # also of a job that fails through one
    signature_ids: list[int] = []
    error: str = ""
    category: str = ""
    step: str = ""  # that fails
    time_limit_s: int | None = None  # that it runs into
    usual_tests: int = 0
    test_steps: list[str] = []
    usual_skips: int = 0  # in a run in which the test was not among them

    series_id: int | None = None
    series: str = ""
    unit: str = ""

    @property
    def name(self) -> str:
        if self.kind == Kind.JOB:
            return readable(self.job)
        return self.series or self.test


class Commit(Struct, kw_only=True):
    sha: str
    title: str = ""
    author: str | None = None
    pull_request: int | None = None
    merged: int = 0  # other commits that it brings in
    weight: float = 1
    why: str = ""  # it is a suspect


class Caution(Struct, frozen=True):
    text: str
    snippet: str = ""  # that would cure it


class Yielding(StrEnum):
    """The runs of its workflow with which a dispatch would share a concurrency group."""

    NONE = "none"
    DEFAULT_BRANCH = "default-branch"
    ALL = "all"


class Way(Struct, kw_only=True):
    """Of dispatching."""

    input: str = ""  # that takes the commit; or else a branch is made
    inputs: dict[str, str] = {}
    yields_to: Yielding = Yielding.NONE
    is_checkout_told: bool = True  # the last checkout in a log is of the commit that is tested
    doubt: str = ""  # why a job may test other code than it checks out
    cancels_rest: bool = True


class Usage(Struct, kw_only=True):
    """Of one whole run of the workflow."""

    run_s: float | None = None
    gpu_s: float | None = None
    is_partial: bool = False  # some pool may have more GPUs than is known
    pools: list[str] = []  # the scarce ones, by their raw names


class Plan(Struct, kw_only=True):
    commits: list[Commit] = []  # oldest first, without the last good one
    failing: Failing | None = None
    levels: Levels | None = None
    environment_share: float = USUAL_ENVIRONMENT_SHARE
    sure: float = SURE
    way: Way | None = None
    usage: Usage | None = None
    expected_runs: float | None = None
    most_runs: int | None = None  # in nine searches of ten
    changes_workflow: bool = False  # one of its commits does
    is_backwards: bool = False  # the bad commit is the older one
    obstacles: list[Caution] = []
    warnings: list[Caution] = []

    @property
    def question(self) -> Question:
        weights = [commit.weight for commit in self.commits]
        return Question(weights, self.levels or self.failing or Failing(), self.environment_share, self.sure)


class Answer(StrEnum):
    COMMIT = "commit"
    SEVERAL = "several"
    ENVIRONMENT = "environment"
    GONE = "gone"
    UNDECIDED = "undecided"


class Result(Struct, kw_only=True):
    answer: Answer = Answer.UNDECIDED
    headline: Text = NOTHING
    evidence: Text = NOTHING
    positions: list[int] = []  # of the commits that it names
    probability: float | None = None


class SeenJob(Struct, kw_only=True):
    """Of a trial's run."""

    id: int
    name: str
    pool: str
    has_ended: bool
    started_at: datetime | None = None  # on a runner
    completed_at: datetime | None = None

"""What the rules are told about a job, and what they answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from dashboards.kit.languages import NOTHING, Text


class Verdict(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    HUNG = "hung"
    STARVED = "starved"
    UNTESTED = "untested"
    SUPERSEDED = "superseded"
    MISSED = "missed"
    RUNNING = "running"


# Where a run has several of these, the first one here is its verdict.
RED = (Verdict.FAILED, Verdict.HUNG, Verdict.STARVED)
# The others say nothing about the code: the run never started, was cancelled, or is still going.
DECISIVE = (Verdict.PASSED, Verdict.UNTESTED, *RED)
WORST_FIRST = (*RED, Verdict.UNTESTED, Verdict.MISSED, Verdict.SUPERSEDED, Verdict.RUNNING, Verdict.PASSED)


@dataclass
class JobFacts:
    id: int
    family: str
    conclusion: str
    category: str = ""  # of its cause
    error: str = ""
    error_is_specific: bool = False  # it says more than that the job failed
    step: str = ""  # where it ended
    waited_s: float | None = None  # if it never got a runner
    given_up_on: bool = False  # by GitHub, since no runner took it
    tests_run: int | None = None
    tests_failed: int = 0  # without those that were interrupted
    tests_finished: bool = True
    all_skipped: bool = False  # a test runner ran, and ran nothing
    untested_marker: str = ""  # the line of its log that says that it tested nothing
    test_steps: Sequence[str] = ()
    steps: dict[str, str] = field(default_factory=dict)  # conclusions by name


@dataclass
class Judgement:
    """Of a run, or of one of its legs. A leg is the jobs of one family, such as the shards of a suite."""

    verdict: Verdict
    reason: Text = NOTHING
    job_id: int | None = None  # the one that shows why
    is_vague: bool = False  # it failed, and the reason does not say how
    legs: dict[str, "Judgement"] = field(default_factory=dict)  # of a run, by family
    is_partial: bool = False  # a run that is untested only because a job that was red did not test

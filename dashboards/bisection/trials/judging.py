"""What a run says of its commit. It is bad only in the same way, and good only if the thing really ran. It is pure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from msgspec.structs import replace

from dashboards.bisection.search.noise import Levels, Verdict
from dashboards.bisection.terms import Kind, Target
from dashboards.findings.diagnosis import is_symptom
from dashboards.kit import words
from dashboards.verdicts.legs import ENOUGH_TESTS
from ingest.models import RED
from ingest.parsers.identity import match_key, one_ends_the_other, tail
from ingest.parsers.types import FAILING, MACHINE_FAULTS, PASSING, Category, Error, Session, Step, TestResult
from ingest.results.shared_rows import signature_of

MAX_ERROR = 200
RUN_OUTCOMES = ("passed", "failed", "error", "xfailed", "xpassed")

# How some reasons begin, by which a stored trial is known.
PASSED = "The test passed"
PASSED_IN_RED = f"{PASSED}, though the job failed in another way"
FAILED = "The test failed in the same way"
NO_BUILD = "It does not build"

_NOT_THE_COMMITS = {*MACHINE_FAULTS, Category.CANCELLED, Category.NO_RUNNER, Category.NETWORK}


@dataclass
class JobReading:
    """One of the jobs in question."""

    conclusion: str
    steps: Sequence[Step] = ()
    has_log: bool = True
    cause: Error | None = None
    sessions: list[Session] = field(default_factory=list)
    untested_marker: str = ""
    commit: str = ""  # that it checked out
    values: list[float] = field(default_factory=list)  # of the benchmark

    @property
    def failed_step(self) -> str:
        return next((step.name for step in self.steps if step.conclusion in RED), "")


class Judgement(NamedTuple):
    verdict: Verdict
    why: str
    value: float | None = None
    is_mishap: bool = False  # another run of the same commit may well speak


def silent(why: str, is_mishap: bool = False) -> Judgement:
    return Judgement(Verdict.SILENT, why, is_mishap=is_mishap)


def judge(target: Target, levels: Levels | None, jobs: Sequence[JobReading]) -> Judgement:
    if levels:
        return _of_benchmark(target, levels, jobs)

    results = results_of(target, jobs)
    failures = [test for test in results if test.outcome in FAILING or test.failed_in_quarantine]
    # Of a suite that ran twice, as a retry, the job's end shows which counts.
    is_retried = results and results[-1].outcome in PASSING and all(job.conclusion == "success" for job in jobs)
    if is_retried:
        failures = []
    for test in failures:
        if is_same_error(target, test.error) or not (target.signature_ids or test.interrupted):
            return Judgement(Verdict.BAD, f"{FAILED}{_quoted(test.error)}")

    has_passed = not failures and any(test.outcome in PASSING for test in results)
    if target.kind == Kind.JOB and not (has_passed and is_symptom(target.category, target.error)):
        for job in jobs:
            if why := _how_it_failed_alike(target, job):
                return Judgement(Verdict.BAD, why)

    if has_passed:
        return _passed(jobs, f"{PASSED}.")
    if failures and not failures[0].interrupted:
        error = failures[0].error
        is_mishap = error is not None and error.category in _NOT_THE_COMMITS
        return silent(f"The test failed in another way{_quoted(error)}", is_mishap)
    if results and not failures:
        return silent("The test was skipped, or expected to fail.")
    if target.test and not results and _has_passed_unnamed(target, jobs):
        return _passed(jobs, f"{PASSED}, as far as dots show: its suite ran to the end without its failing.")
    return _why_not_green(jobs) or _of_green(target, jobs)


def judge_test(target: Target, job: JobReading) -> Judgement:
    """Of the test alone, in any job."""
    return judge(replace(target, kind=Kind.TEST), None, [job])


def results_of(target: Target, jobs: Sequence[JobReading]) -> list[TestResult]:
    return [test for job in jobs for session in job.sessions for test in session.tests if _is_it(target, test)]


def _passed(jobs: Sequence[JobReading], why: str) -> Judgement:
    if red := next((job for job in jobs if job.conclusion == "failure"), None):
        why = f"{PASSED_IN_RED}{_quoted(red.cause)}"
    return Judgement(Verdict.GOOD, why)


def _is_it(target: Target, test: TestResult) -> bool:
    """A log and a report may spell it differently."""
    if not target.test:
        return False
    if match_key(target.test) in (match_key(name) for name in (test.id, test.filed_as, test.former_id) if name):
        return True
    is_alike = test.id[-1:] == target.test[-1:] and tail(test.id) == tail(target.test)
    return is_alike and one_ends_the_other(test.id, target.test)


def is_same_error(target: Target, error: Error | None) -> bool:
    return error is not None and signature_of(error).pk in target.signature_ids


def _quoted(error: Error | None) -> str:
    return f": {words.shortened(error.text, MAX_ERROR)}" if error and error.text else "."


def _how_it_failed_alike(target: Target, job: JobReading) -> str:
    if job.conclusion not in RED:
        return ""
    tests = [test for session in job.sessions for test in session.tests if test.outcome in FAILING]
    for error in (job.cause, *(test.error for test in tests)):
        if is_same_error(target, error):
            return f"It failed in the same way{_quoted(error)}"

    category = job.cause.category if job.cause else Category.UNKNOWN
    is_in_same_step = not target.step or job.failed_step == target.step
    where = f" in “{target.step}”" if target.step else ""
    if target.category == Category.TIMEOUT and category == Category.TIMEOUT and is_in_same_step and not target.test:
        return f"It timed out{where}."
    is_known_way = bool(target.signature_ids) or target.category == Category.TIMEOUT
    if not is_known_way and job.conclusion == "failure" and is_in_same_step and category not in _NOT_THE_COMMITS:
        return f"It failed{where}{_quoted(job.cause)}"
    return ""


def _has_passed_unnamed(target: Target, jobs: Sequence[JobReading]) -> bool:
    """Dots do not say which tests were skipped, so there must be no more skips than when it is known to have run."""
    ran = [job for job in jobs if job.conclusion != "skipped"]
    sessions = [session for job in ran for session in job.sessions]
    if not all(job.sessions for job in ran) or not all(each.complete and not each.stopped_early for each in sessions):
        return False

    path = target.test.partition("::")[0]
    if path == target.test:  # a file that could not be collected
        return any(test.id.startswith(f"{path}::") for each in sessions for test in each.tests) or any(
            path in each.files for each in sessions
        )
    if any(test.id == path for session in sessions for test in session.tests):
        return False
    quiet = [each for each in sessions if each.counts.get("passed", 0) > _named_passes(each)]
    skips = sum(session.counts.get("skipped", 0) for session in sessions)
    has_run_file = any(not session.files or path in session.files for session in quiet)
    return has_run_file and skips <= target.usual_skips and tests_run(jobs) >= ENOUGH_TESTS * target.usual_tests


def _named_passes(session: Session) -> int:
    return sum(test.outcome in PASSING for test in session.tests)


def tests_run(jobs: Sequence[JobReading]) -> int:
    return sum(session.counts.get(outcome, 0) for job in jobs for session in job.sessions for outcome in RUN_OUTCOMES)


def _why_not_green(jobs: Sequence[JobReading]) -> Judgement | None:
    if not jobs:
        return silent("The run had no such job.")
    if all(job.conclusion == "skipped" for job in jobs):
        return silent("The job was skipped.")

    # The other shards of one that fails are often cancelled for it.
    red = [job for job in jobs if job.conclusion not in ("success", "skipped")]
    job = min(red, key=lambda job: job.conclusion != "failure", default=None)
    if not job:
        return None
    category = job.cause.category if job.cause else Category.CANCELLED
    if category == Category.CANCELLED:
        return silent("The job was cancelled.", is_mishap=True)
    if not job.has_log and job.steps:
        return silent("The job failed, and GitHub has no log to show how.", is_mishap=True)
    how = NO_BUILD if category == Category.BUILD else "It failed in another way"
    return silent(f"{how}{_quoted(job.cause)}", is_mishap=category in _NOT_THE_COMMITS)


def _of_green(target: Target, jobs: Sequence[JobReading]) -> Judgement:
    if marker := next((job.untested_marker for job in jobs if job.untested_marker), ""):
        return silent(f"The job passed without testing. Its log says “{marker}”.")
    if any(job.conclusion == "skipped" for job in jobs):
        return silent("Some of the job's shards were skipped.")

    steps = [step for job in jobs for step in job.steps if step.name == target.step]
    if steps and all(step.conclusion == "skipped" for step in steps):
        return silent(f"The job passed, but the step “{target.step}” was skipped.")
    if (target.test or target.usual_tests) and not all(job.has_log or job.sessions for job in jobs):
        return silent("The job passed, and GitHub has no log to show what it ran.", is_mishap=True)
    if target.kind == Kind.TEST:
        return silent("The job passed, but nothing shows that the test ran.")

    count = tests_run(jobs)
    if count < ENOUGH_TESTS * target.usual_tests:
        return silent(f"The job passed, but ran {count:,} of the usual {words.count(target.usual_tests, 'test')}.")
    if target.test and not count:
        return silent("The job passed, but ran no test.")
    if target.test and _may_have_skipped_it(target, jobs):
        return silent("The job passed, but skipped more tests than usual, and does not say which.")
    return Judgement(Verdict.GOOD, f"The job passed, with {words.count(count, 'test')}." if count else "It passed.")


def _may_have_skipped_it(target: Target, jobs: Sequence[JobReading]) -> bool:
    sessions = [session for job in jobs for session in job.sessions]
    skips = sum(session.counts.get("skipped", 0) for session in sessions)
    named = sum(test.outcome == "skipped" for session in sessions for test in session.tests)
    return skips > max(named, target.usual_skips)


def _of_benchmark(target: Target, levels: Levels, jobs: Sequence[JobReading]) -> Judgement:
    """A job that fails may have measured it all the same, as when it checks a threshold."""
    values = [value for job in jobs for value in job.values]
    if not values:
        return _why_not_green(jobs) or silent("The job passed, but did not measure it on the same hardware.")
    if not all(map(math.isfinite, values)):
        return silent("It measured NaN or infinity.")

    return of_value(target, levels, median(values))


def of_value(target: Target, levels: Levels, value: float) -> Judgement:
    verdict = levels.read(0, value).verdict
    good, bad, measured = (words.quantity(each, target.unit) for each in (levels.good, levels.bad, value))
    return Judgement(verdict, f"It measured {measured}; good is {good}, and bad is {bad}.", value)

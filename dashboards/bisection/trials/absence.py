"""What a run says when its job did not run the test: it may not exist yet, or run in another job. It is pure."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from dashboards.bisection.search.noise import Verdict
from dashboards.bisection.terms import Target
from dashboards.bisection.trials import judging
from dashboards.bisection.trials.judging import JobReading, Judgement, silent
from dashboards.verdicts.legs import ENOUGH_TESTS
from ingest.parsers.types import FAILING, PASSING, Session


class Absence(StrEnum):
    """How the reason for such a verdict begins, by which later trials and the result know it."""

    UNWRITTEN = "The test does not exist at this commit"
    UNCOLLECTED = "The job ran its tests to the end, and this one was not among them"
    PASSED_ELSEWHERE = "The job did not run the test, which passed"
    FAILED_ELSEWHERE = "The job did not run the test, which failed in the same way"


def absence_in(why: str) -> Absence | None:
    return next((each for each in Absence if why.startswith(each)), None)


class Known(NamedTuple):
    """From the file, and from the trials so far."""

    is_unwritten: bool = False
    ran_earlier: bool = False  # in this job, at an earlier commit
    is_first: bool = False  # this is the last good commit
    always_failed_elsewhere: bool = False  # even at the last good commit


def is_missing(target: Target, jobs: Sequence[JobReading]) -> bool:
    """The job worked, and would have shown the test if it had collected it."""
    ran = [job for job in jobs if job.conclusion != "skipped"]
    sessions = [session for job in ran for session in job.sessions]
    path = target.test.partition("::")[0]
    if not ran or judging.results_of(target, ran) or judging.tests_run(ran) < ENOUGH_TESTS * target.usual_tests:
        return False
    if not all(job.sessions and job.conclusion in ("success", "failure") and not job.untested_marker for job in ran):
        return False
    if not all(each.complete and not each.stopped_early and _would_show(each, path) for each in sessions):
        return False

    # After a failure or a skipped step, the command that runs its file may never have been reached.
    has_run_file = any(test.id.startswith(f"{path}::") for session in sessions for test in session.tests)
    is_cut_short = any(
        step.conclusion == "skipped" and step.name in (target.step, *target.test_steps)
        for job in ran
        for step in job.steps
    )
    is_green = all(job.conclusion == "success" for job in jobs)
    return not is_cut_short and (is_green or has_run_file)


def _would_show(session: Session, path: str) -> bool:
    if any(test.id == path for test in session.tests):  # its file could not be collected, or was skipped whole
        return False
    counted = sum(session.counts.get(outcome, 0) for outcome in (*judging.RUN_OUTCOMES, "skipped"))
    is_other_files = bool(session.files) and not any(path.endswith(f) or f.endswith(path) for f in session.files)
    return len(session.tests) >= counted or is_other_files


def judge(
    target: Target, own: Sequence[JobReading], others: Mapping[str, JobReading], known: Known
) -> Judgement | None:
    """None if its absence says nothing. `others` are the run's other jobs, by their names."""
    failed_at = _where_it_failed(target, own, others)
    if failed_at:
        # What failed there all along is not this break, which is then the move itself.
        is_old = known.is_first or known.always_failed_elsewhere
        return Judgement(Verdict.GOOD if is_old else Verdict.BAD, f"{Absence.FAILED_ELSEWHERE} {failed_at}.")
    for name, job in others.items():
        if judging.judge_test(target, job).verdict == Verdict.GOOD and judging.results_of(target, [job]):
            return Judgement(Verdict.GOOD, f"{Absence.PASSED_ELSEWHERE} in the job “{name}”.")

    if known.ran_earlier:  # it was taken out for a while, perhaps because it was failing
        return None
    failures = [test for job in own for each in job.sessions for test in each.tests if test.outcome in FAILING]
    if twin := next((test for test in failures if judging.is_same_error(target, test.error)), None):
        return silent(f"The test did not run, but {twin.id} failed in the same way, and may be it by an older name.")
    if known.is_unwritten:
        return Judgement(Verdict.GOOD, f"{Absence.UNWRITTEN}.")
    if any(test.outcome not in PASSING for test in judging.results_of(target, list(others.values()))):
        return silent("The test ran in another job, where it was skipped or failed in another way.")
    return Judgement(Verdict.GOOD, f"{Absence.UNCOLLECTED}.")


def _where_it_failed(target: Target, own: Sequence[JobReading], others: Mapping[str, JobReading]) -> str:
    for name, job in others.items():
        if judging.judge_test(target, job).verdict == Verdict.BAD:
            return f"in the job “{name}”"

    name = target.test.partition("::")[2]
    for test in (test for job in own for session in job.sessions for test in session.tests):
        is_namesake = bool(name) and test.id.partition("::")[2] == name
        if is_namesake and test.outcome in FAILING and judging.is_same_error(target, test.error):
            return f"as {test.id}"
    return ""

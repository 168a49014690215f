"""Is this failure mine? In doubt the answer is yes: nothing is waved through on a signature that could be anyone's."""

from dashboards.failures.labels import Assessment, Label, Rerun
from dashboards.failures.precedents import Precedents
from dashboards.flaky.models import TestState
from dashboards.flaky.rules.terms import State
from dashboards.kit import words
from ingest.models import Job, TestFailure
from ingest.parsers.logs.sessions import UNEXPLAINED
from ingest.parsers.types import MACHINE_FAULTS, Category


def _new(reason: str, rerun: Rerun = Rerun.UNLIKELY) -> Assessment:
    return Assessment(Label.NEW, rerun, reason)


UNKNOWN_ELSEWHERE = _new("It is not known on the default branch, nor as a flake.")
NOT_CHECKED = _new("Too many tests failed to check each one.")


def is_infrastructure(category: str, has_failed_tests: bool) -> bool:
    """Any other category, such as a build, lint or script error, is the author's own."""
    if category == Category.NETWORK:
        # Inside a test, it may be the test's own server that is broken.
        return not has_failed_tests
    return category in MACHINE_FAULTS or category == Category.NO_RUNNER


def assess_infrastructure(job: Job, precedents: Precedents) -> Assessment:
    category = job.failure.signature.category
    if category == Category.NO_RUNNER:  # no code ran, however often it happens
        return Assessment(Label.INFRASTRUCTURE, Rerun.LIKELY, "No runner took the job.")
    if precedents.came_back_on_rerun(job):
        return _new(f"It looks like a {category} fault, but it came back on a re-run.", Rerun.UNSURE)

    reason = f"The cause is a {category} fault."
    if precedents.ran_on_suspect(job):
        reason += _suspicion(job)
    return Assessment(Label.INFRASTRUCTURE, Rerun.LIKELY, reason)


def assess_job(job: Job, precedents: Precedents) -> Assessment:
    """For a job that failed with no test to blame."""
    if not precedents.default_branch.job_ended_alike(job):
        assessment = UNKNOWN_ELSEWHERE
    elif job.failure.signature.generic:
        assessment = _new("The job also fails on the default branch, but the error is too generic to call it the same.")
    else:
        reason = "The same job last ended with the same error on the default branch."
        assessment = Assessment(Label.DEFAULT, Rerun.UNLIKELY, reason)

    return _doubted_if_on_suspect(assessment, job, precedents)


def assess_test(job: Job, failure: TestFailure, precedents: Precedents, in_mass_failure: bool) -> Assessment:
    state = precedents.test_states.get(failure.test_id)
    flaky = state if state and state.state == State.FLAKY else None

    if flaky and failure.signature_id in flaky.flake_signatures and not in_mass_failure:
        assessment = _as_known_flake(job, failure, flaky, precedents)
    elif on_default := precedents.default_branch.unfixed_failure_like(failure):
        assessment = _as_failing_on_default(failure, on_default)
    elif flaky:
        assessment = _new("The test is flaky, but has not flaked in this way.")
    else:
        assessment = UNKNOWN_ELSEWHERE

    return _doubted_if_on_suspect(assessment, job, precedents)


def _as_known_flake(job: Job, failure: TestFailure, state: TestState, precedents: Precedents) -> Assessment:
    if precedents.came_back_on_rerun(job):
        return _new("The test is flaky, but it failed on a re-run too.")
    if failure.signature.generic:
        return _new("The test is flaky, but this error is too generic to call it that flake.", Rerun.UNSURE)

    times = words.count(state.failures, "time")
    return Assessment(Label.FLAKY, Rerun.LIKELY, f"It has flaked with this error before ({times} in all).")


def _as_failing_on_default(failure: TestFailure, on_default: TestFailure) -> Assessment:
    # A generic signature is not enough, but the very same words are, if the log gave any.
    same_words = failure.text == on_default.text and failure.text != UNEXPLAINED
    if failure.signature.generic and not same_words:
        return _new("The test also fails on the default branch, but the error is too generic to call it the same.")

    reason = f"It failed the same way on the default branch on {words.moment(on_default.session.at)}."
    return Assessment(Label.DEFAULT, Rerun.UNLIKELY, reason)


def _doubted_if_on_suspect(assessment: Assessment, job: Job, precedents: Precedents) -> Assessment:
    if assessment.label == Label.NEW and precedents.ran_on_suspect(job):
        return _new(assessment.reason + _suspicion(job), Rerun.UNSURE)
    return assessment


def _suspicion(job: Job) -> str:
    return f" It ran on {job.runner}, which fails more than its peers."

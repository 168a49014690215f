"""Whether a finding that is over was seen to recover. A test that is skipped, xfailed or removed was not."""

from collections.abc import Collection

from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding
from dashboards.nightly.evidence import Evidence
from dashboards.nightly.failed_tests import failed_tests, has_excused, jobs_that_left_tests_failing, reaches
from dashboards.nightly.legs import LATELY, Leg, Reach, Result
from dashboards.verdicts.runs import short_test_name
from dashboards.verdicts.types import Verdict


def has_recovered(evidence: Evidence, finding: Finding) -> bool:
    """A job that was removed or renamed has not, nor one that is red in another finding."""
    if finding.kind == FindingKind.MISSED:
        return not evidence.history.missed

    legs = legs_of(evidence, finding)
    if finding.kind == FindingKind.UNTESTED:
        return bool(legs) and all(leg.results and _is_honest(evidence, leg, leg.results[-1]) for leg in legs)
    return bool(legs) and all(_is_well(evidence, leg, finding) for leg in legs)


def legs_of(evidence: Evidence, finding: Finding) -> list[Leg]:
    """Those that still run."""
    past = evidence.past
    names = [broken.job for broken in finding.diagnosis.breaks]
    if not names or "" in names:
        return [past.nightly]
    return [past.legs[name] for name in names if name in past.legs and not past.legs[name].is_gone]


def _is_well(evidence: Evidence, leg: Leg, finding: Finding) -> bool:
    """The job passes, or the finding's tests do while others keep it red."""
    tests = finding.diagnosis.tests
    latest = leg.streak[-1] if leg.streak else leg.last_pass
    if not (latest and _is_honest(evidence, leg, latest)):
        return False
    if leg.streak and (not tests or any(test.name in latest.tests for test in tests)):
        return False

    jobs = evidence.past.jobs_of(leg, latest)
    (reach,) = reaches([jobs])
    failed_on = _last_failures(evidence, leg, finding)
    unseen = {test_id: result for test_id, result in failed_on.items() if test_id not in reach.passed}
    if failed_on and not unseen:
        return True
    if not unseen:
        return not leg.streak or (reach.is_complete and reach.has_unnamed_passes)

    if has_excused(jobs, unseen.keys()):
        return False
    if reach.has_unnamed_passes:
        last_red = max(unseen.values(), key=lambda result: result.night)
        (before,) = reaches([evidence.past.jobs_of(leg, last_red)])
        return (reach.is_complete or not leg.streak) and not _only_excuses_more(reach, before)

    # Where some of its output is lacking, a green job is taken at its word.
    names_every_pass = reach.is_complete and all(job.tests_run is not None for job in jobs)
    return not (leg.streak or names_every_pass or reach.excused)


def _last_failures(evidence: Evidence, leg: Leg, finding: Finding) -> dict[int, Result]:
    """By the id of each of the finding's tests that failed in this job, the last night on which it did."""
    test_ids = _able_to_pass(evidence, leg, finding)
    if not test_ids:
        return {}

    red = [result for spell in leg.spells for result in spell if evidence.due(result.night) <= finding.evidence_at]
    jobs = {job.pk: result for result in red for job in evidence.past.jobs_of(leg, result) if job.tests_failed}
    latest = sorted({result.night for result in jobs.values()})[-LATELY:]
    by_job = failed_tests([job_id for job_id, result in jobs.items() if result.night in latest])
    return {test.id: jobs[job_id] for job_id, tests in by_job.items() for test in tests.values() if test.id in test_ids}


def _able_to_pass(evidence: Evidence, leg: Leg, finding: Finding) -> Collection[int]:
    """A file that could not be collected, or a class that could not be set up, is no test and never passes by name."""
    tests = finding.diagnosis.tests
    in_files = {test.id for test in tests if short_test_name(test.name) != test.name}
    earlier = [result for result in leg.passes if evidence.due(result.night) < finding.began_at]
    if len(in_files) == len(tests) or not earlier:
        return in_files

    (reach,) = reaches([evidence.past.jobs_of(leg, earlier[-1])])
    return in_files | {test.id for test in tests if test.id in reach.passed}


def _only_excuses_more(now: Reach, before: Reach) -> bool:
    """Of output that only counts. No more tests pass than did, and more are left out."""
    return before.is_complete and now.excused > before.excused and now.pass_count <= before.pass_count


def _is_honest(evidence: Evidence, leg: Leg, result: Result) -> bool:
    """It is red, or it is green with its tests run and none left failing."""
    if result.verdict != Verdict.PASSED:
        return result.verdict != Verdict.UNTESTED
    with_failures = [job.pk for job in evidence.past.jobs_of(leg, result) if job.tests_failed]
    return not jobs_that_left_tests_failing(with_failures)

"""Publishing what a schedule's nights mean. Each trouble keeps its problem, and none ends in a false recovery."""

from collections.abc import Sequence

from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding
from dashboards.findings.publish import publish
from dashboards.nightly.breaks import Break
from dashboards.nightly.evidence import Evidence
from dashboards.nightly.failed_tests import jobs_that_left_tests_failing
from dashboards.nightly.legs import Leg, Result
from dashboards.nightly.models import Schedule
from dashboards.nightly.red import red_finding
from dashboards.nightly.unsteady import unsteady_finding
from dashboards.nightly.useless import useless_findings
from dashboards.verdicts.types import Verdict


def publish_for(schedule: Schedule, evidence: Evidence) -> None:
    history = evidence.history
    if history.is_retired:
        publish(schedule.finding_group, [], has_recovered=lambda _finding: False)
        return

    stored = Finding.objects.filter(group=schedule.finding_group, kind=FindingKind.NIGHTLY, is_open=True)
    were_red = list(stored.order_by("began_at", "key"))

    found = []
    for each in evidence.standing.breaks:
        finding = red_finding(evidence, each, is_fixed=bool(schedule.summary.fixed_in_run_id))
        finding.replaces = _predecessor(evidence, each, were_red)
        found.append(finding)

    if unsteady := unsteady_finding(evidence):
        if history.streak and not found:
            unsteady.replaces = next((earlier.key for earlier in were_red if _is_of_a_release(earlier)), "")
        found.append(unsteady)
    found.extend(useless_findings(evidence))

    newest_fact = max((night.run.updated_at for night in history.nights if night.run), default=None)
    publish(schedule.finding_group, found, newest_fact, lambda finding: _has_recovered(evidence, finding))


def _is_of_a_release(finding: Finding) -> bool:
    """Before nightlies were judged by job, one finding stood for all that was red, and named none of it."""
    return not finding.diagnosis.breaks


def _predecessor(evidence: Evidence, found: Break, were_red: Sequence[Finding]) -> str:
    """The key of the finding that has covered these jobs until now. A job that has only just broken has none."""
    names = {leg.name for leg in found.legs}
    for earlier in were_red:
        covered = {broken.job for broken in earlier.diagnosis.breaks}
        if _is_of_a_release(earlier):
            goes_on = True
        elif "" in covered:  # the nightly as a whole
            goes_on = found.is_whole
        else:
            is_old = all(evidence.began_at(leg) <= earlier.evidence_at for leg in found.legs)
            goes_on = is_old and bool(names & covered)
        if goes_on:
            return earlier.key
    return ""


def _has_recovered(evidence: Evidence, finding: Finding) -> bool:
    """A job that was removed or renamed has not, nor one that is red in another finding."""
    if finding.kind == FindingKind.MISSED:
        return not evidence.history.missed

    past = evidence.past
    names = [broken.job for broken in finding.diagnosis.breaks]
    if not names or "" in names:
        legs = [past.nightly]
    else:
        legs = [past.legs[name] for name in names if name in past.legs and not past.legs[name].is_gone]

    if finding.kind == FindingKind.UNTESTED:
        return bool(legs) and all(leg.results and _is_honest(evidence, leg, leg.results[-1]) for leg in legs)
    return bool(legs) and all(
        leg.last_pass and not leg.streak and _is_honest(evidence, leg, leg.last_pass) for leg in legs
    )


def _is_honest(evidence: Evidence, leg: Leg, result: Result) -> bool:
    """It is red, or it is green with its tests run and none left failing."""
    if result.verdict != Verdict.PASSED:
        return result.verdict != Verdict.UNTESTED
    with_failures = [job.pk for job in evidence.past.jobs_of(leg, result) if job.tests_failed]
    return not jobs_that_left_tests_failing(with_failures)

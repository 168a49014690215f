"""Publishing what a schedule's nights mean. Each trouble keeps its problem, and none ends in a false recovery."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import GOES_ON_IN, Finding
from dashboards.findings.publish import publish
from dashboards.nightly.breaks import Break
from dashboards.nightly.evidence import Evidence
from dashboards.nightly.legs import Leg, Result
from dashboards.nightly.models import Schedule
from dashboards.nightly.recovery import has_recovered, legs_of
from dashboards.nightly.red import red_finding, speak_of_tests_only
from dashboards.nightly.unsteady import unsteady_finding
from dashboards.nightly.useless import useless_findings


def publish_for(schedule: Schedule, evidence: Evidence) -> None:
    history = evidence.history
    if history.is_retired:
        publish(schedule.finding_group, [], has_recovered=lambda _finding: False)
        return

    stored = Finding.objects.filter(group=schedule.finding_group, kind=FindingKind.NIGHTLY, is_open=True)
    were_red = list(stored.order_by("began_at", "key"))

    by_key = {earlier.key: earlier for earlier in were_red}
    by_job = defaultdict(list)
    for earlier in were_red:
        for broken in earlier.diagnosis.breaks:
            by_job[broken.job].append(earlier)

    found = []
    heirs: dict[str, str] = {}  # from the key of an earlier finding to that of the one that has its trouble now
    for each in evidence.standing.breaks:
        finding = red_finding(evidence, each, is_fixed=bool(schedule.summary.fixed_in_run_id))
        held = _held_in(evidence, each, by_job)
        heirs |= dict.fromkeys(held, finding.key)
        finding.replaces = _predecessor(evidence, each, sorted(were_red, key=lambda earlier: earlier.key not in held))
        if finding.key in by_key:
            _keep_onset(evidence, finding, by_key[finding.key])
        found.append(finding)

    if unsteady := unsteady_finding(evidence):
        if history.streak and not found:
            unsteady.replaces = next((earlier.key for earlier in were_red if _is_of_a_release(earlier)), "")
        found.append(unsteady)
    over = [earlier for earlier in were_red if all(earlier.key not in (each.key, each.replaces) for each in found)]
    for finding in useless_findings(evidence):
        tests = set(finding.diagnosis.tests)  # that a green job hides
        finding.replaces = next((earlier.key for earlier in over if tests.intersection(earlier.diagnosis.tests)), "")
        found.append(finding)

    for earlier in over:
        if earlier.diagnosis.tests and any(leg.streak for leg in legs_of(evidence, earlier)):
            speak_of_tests_only(evidence, earlier)
            earlier.save(update_fields=["subject", "diagnosis"])

    newest_fact = max((night.run.updated_at for night in history.nights if night.run), default=None)
    publish(
        schedule.finding_group,
        found,
        newest_fact,
        lambda finding: finding.key not in heirs and has_recovered(evidence, finding),
    )
    for key in heirs.keys() - {finding.key for finding in found}:
        Finding.objects.filter(key=key).update(cause=GOES_ON_IN + heirs[key])


def _held_in(evidence: Evidence, found: Break, by_job: Mapping[str, Sequence[Finding]]) -> set[str]:
    """The keys of the earlier findings whose trouble was, on their last night, in what is now this break."""
    keys = set()
    for leg in found.legs:
        shows_tests = any(result.tests for result in evidence.past.legs[leg.name].streak)
        for earlier in [earlier for name in leg.names for earlier in by_job.get(name, ())]:
            by_then = [result for result in leg.streak if evidence.known_at(result.night) <= earlier.evidence_at]
            if by_then and (not shows_tests or _shows(by_then[-1], earlier)):
                keys.add(earlier.key)
    return keys


def _shows(result: Result, finding: Finding) -> bool:
    ways = {str(fault.way.signature_id or fault.way.verdict) for fault in result.faults}
    ways |= {str(test.signature_id) for test in result.tests.values()}
    named = {test.name for test in finding.diagnosis.tests}
    return finding.fingerprint in ways or (bool(named) and named <= result.tests.keys())


def _keep_onset(evidence: Evidence, finding: Finding, stored: Finding) -> None:
    """It would otherwise move along with the first night that is analysed, and so would all others that are as old."""
    goes_on = stored.fingerprint == finding.fingerprint and finding.began_at <= stored.evidence_at
    if goes_on and stored.fingerprint_at and stored.fingerprint_at < evidence.history.runs[0].created_at:
        finding.fingerprint_at = stored.fingerprint_at


def _is_of_a_release(finding: Finding) -> bool:
    """Before nightlies were judged by job, one finding stood for all that was red, and named none of it."""
    return not finding.diagnosis.breaks


def _predecessor(evidence: Evidence, found: Break, were_red: Sequence[Finding]) -> str:
    """The key of the finding that has covered these jobs until now. A job that has only just broken has none."""
    for earlier in were_red:
        covered = {broken.job for broken in earlier.diagnosis.breaks}
        if _is_of_a_release(earlier):
            goes_on = True
        elif "" in covered:  # the nightly as a whole
            goes_on = found.is_whole
        else:
            is_old = all(evidence.began_at(leg) <= earlier.evidence_at for leg in found.legs)
            goes_on = is_old and any(covered.intersection(leg.names) and _was_in(leg, earlier) for leg in found.legs)
        if goes_on:
            return earlier.key
    return ""


def _was_in(leg: Leg, earlier: Finding) -> bool:
    """What began in a job that was red already is not the trouble that the job had before."""
    if not leg.part.is_later:
        return True
    named = {test.name for test in earlier.diagnosis.tests}
    return any(named & result.tests.keys() if named else not result.tests for result in leg.streak)

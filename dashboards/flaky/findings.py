"""The flaky and broken tests that need a person."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from copy import copy
from datetime import datetime, timedelta

from django.db.models import Max
from django.utils import timezone

from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import TEST_KEY, Finding, Hold, Problem, error_cause
from dashboards.findings.publish import publish
from dashboards.flaky import days
from dashboards.flaky.diagnoses import Diagnoses, subject_of, together
from dashboards.flaky.models import Stay, TestState, finding_key
from dashboards.flaky.rules.terms import State
from dashboards.kit.scope import link
from dashboards.suspects.inquiries import Inquiries
from ingest.models import Session, Signature
from ingest.models.base import content_id
from ingest.parsers.identity import base_name

FLAKES_WORTH_A_FINDING = 2  # one could be anything
FORGOTTEN_AFTER = timedelta(days=30)  # a test that has not failed for this long was fixed, renamed or removed
SECONDS_WORTH_A_FAILURE = 3600  # in ranking, an hour of lost runner time weighs as much as one failure
_IN_QUARANTINE = "since-muted:"  # before the key of a test that broke there; stored findings have this spelling


def publish_findings(repository_id: int) -> None:
    """A test's flaky parameter sets share one, and so do its broken ones. A quarantined set has its own."""
    troubled = _troubled_tests(repository_id)
    inquiries = Inquiries(repository_id, _group(repository_id))
    found = _Findings(repository_id, troubled, inquiries).all()
    inquiries.save()

    still_troubled = {finding_key(state.pk) for state in troubled}
    still_troubled |= {_IN_QUARANTINE + finding_key(state.pk) for state in troubled if state.state == State.BROKEN}
    newest = Session.objects.filter(repository_id=repository_id).aggregate(at=Max("at"))["at"]

    def has_recovered(finding: Finding) -> bool:
        return finding.key not in still_troubled and not _was_left_out(finding)

    publish(_group(repository_id), found, newest, has_recovered)


def with_tests_as_one(findings: Sequence[Finding]) -> list[Finding]:
    """Takes the findings of one problem. Those of tests give way to one that speaks for them all, and is not stored."""
    kept = list(findings)
    for kind in (FindingKind.BROKEN, FindingKind.FLAKY):
        of_tests = [finding for finding in kept if finding.kind == kind and finding.diagnosis.tests]
        if len(of_tests) > 1:
            joint = copy(of_tests[0])
            diagnoses = [finding.diagnosis for finding in of_tests]
            joint.subject, joint.diagnosis = together(diagnoses, are_broken=kind == FindingKind.BROKEN)

            others = {finding.key for finding in of_tests[1:]}
            kept = [joint if each.key == joint.key else each for each in kept if each.key not in others]
    return kept


def _was_left_out(finding: Finding) -> bool:
    states = TestState.objects.filter(pk__in=[test.id for test in finding.diagnosis.tests]).only("trouble")
    return any(state.trouble.is_left_out for state in states)


def _group(repository_id: int) -> str:
    return f"tests:{repository_id}"


def _troubled_tests(repository_id: int) -> list[TestState]:
    """The one that failed first comes first."""
    states = TestState.objects.filter(
        repository_id=repository_id,
        state__in=(State.FLAKY, State.BROKEN),
        last_seen__gte=timezone.now() - FORGOTTEN_AFTER,
    )
    return list(states.select_related("test").defer("reasons").order_by("first_seen", "test__name"))


class _Findings:
    def __init__(self, repository_id: int, troubled: Sequence[TestState], inquiries: Inquiries) -> None:
        self._troubled = troubled
        self._diagnoses = Diagnoses(repository_id, inquiries)
        self._signatures = Signature.objects.in_bulk({state.trouble.signature_id for state in troubled} - {None})

        open_findings = Finding.objects.filter(group=_group(repository_id), is_open=True)
        self._open_causes = dict(open_findings.values_list("key", "cause"))

        stays = Stay.objects.in_force().filter(repository_id=repository_id)
        self._quarantined_at = dict(stays.values_list("test_id", "decided_at"))

        # Earlier releases acknowledged one parameter set at a time. It stays a problem by itself while that lasts.
        silenced = Problem.objects.silenced().filter(repository_id=repository_id, cause__startswith=TEST_KEY)
        self._acknowledged_alone = set(silenced.values_list("cause", flat=True))

    def all(self) -> list[Finding]:
        findings = []
        by_test: dict[Hashable, list[TestState]] = defaultdict(list)
        for state in self._troubled:
            key = finding_key(state.pk)
            if state.pk in self._quarantined_at:
                findings += self._of_quarantined(state, self._quarantined_at[state.pk])
            elif state.state == State.BROKEN and state.in_nightly:
                continue  # it is that nightly's finding
            elif key in self._acknowledged_alone:
                findings += self._of_acknowledged(state)
            else:
                by_test[base_name(state.test.name), state.state].append(state)

        for parameter_sets in filter(_needs_a_person, by_test.values()):
            findings.append(self._finding(parameter_sets, self._cause(parameter_sets)))
        return findings

    def _of_quarantined(self, state: TestState, decided_at: datetime) -> list[Finding]:
        held = self._finding([state], _own_cause(Hold.QUARANTINED, state), Hold.QUARANTINED)
        if not (state.broken_since and state.broken_since > decided_at):
            return [held]

        # Whoever quarantined a flake did not mean this too. No job turns red for it, not even a nightly's.
        broken = self._finding([state], self._cause([state]))
        broken.key = _IN_QUARANTINE + broken.key
        broken.diagnosis = self._diagnoses.broken_in_quarantine(state, state.broken_since)
        return [held, broken]

    def _of_acknowledged(self, state: TestState) -> list[Finding]:
        """An earlier release told of a later break under a key of its own, which goes on while the break does."""
        key = finding_key(state.pk)
        findings = [self._finding([state], cause=key)]
        if state.broken_since and _IN_QUARANTINE + key in self._open_causes:
            findings.append(self._finding([state], self._cause([state])))
            findings[-1].key = _IN_QUARANTINE + key
        return findings

    def _cause(self, parameter_sets: Sequence[TestState]) -> str:
        first = parameter_sets[0]
        signature = self._signatures.get(first.trouble.signature_id)
        if first.state == State.BROKEN and signature and not signature.generic:
            troubles = [state.trouble for state in parameter_sets]
            if all(trouble.signature_id == signature.pk and not trouble.has_other_errors for trouble in troubles):
                return error_cause(signature.pk)
        return _own_cause(first.state, first)

    def _finding(self, parameter_sets: Sequence[TestState], cause: str, hold: str = "") -> Finding:
        first = parameter_sets[0]
        holder = self._key_holder(parameter_sets, cause)
        totals = days.all_time(b"".join(state.days for state in parameter_sets))
        broken_since = min((state.broken_since for state in parameter_sets if state.broken_since), default=None)

        if broken_since:
            diagnosis = self._diagnoses.broken(parameter_sets, broken_since)
        else:
            diagnosis = self._diagnoses.flaky(parameter_sets, is_quarantined=bool(hold))

        now = timezone.now()
        return Finding(
            key=finding_key(holder.pk),
            cause=cause,
            kind=FindingKind.BROKEN if broken_since else FindingKind.FLAKY,
            repository_id=first.repository_id,
            workflow=diagnosis.breaks[0].workflow if diagnosis.breaks else "",
            subject=subject_of(parameter_sets),
            diagnosis=diagnosis,
            path=link("test", holder.pk),
            weight=totals.failures + totals.seconds / SECONDS_WORTH_A_FAILURE,
            hold=hold,
            fingerprint=first.state,
            began_at=broken_since or first.first_seen or now,
            evidence_at=max(state.last_seen or now for state in parameter_sets),
        )

    def _key_holder(self, parameter_sets: Sequence[TestState], cause: str) -> TestState:
        """A set that has a key keeps it. One that comes from another problem goes first, to bring that along."""
        holders = [state for state in parameter_sets if finding_key(state.pk) in self._open_causes]
        arriving = [state for state in holders if self._open_causes[finding_key(state.pk)] != cause]
        return (arriving or holders or parameter_sets)[0]


def _own_cause(trouble: str, state: TestState) -> str:
    """Shared by a test's parameter sets, so that their problem goes on whichever of them holds the key."""
    return f"{trouble}:{content_id(base_name(state.test.name))}"


def _needs_a_person(parameter_sets: Sequence[TestState]) -> bool:
    is_broken = parameter_sets[0].state == State.BROKEN
    return is_broken or sum(state.failures for state in parameter_sets) >= FLAKES_WORTH_A_FINDING

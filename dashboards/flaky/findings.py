"""The flaky and broken tests that need a person."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from datetime import timedelta

from django.db.models import Max
from django.utils import timezone

from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding, Hold, Mute
from dashboards.findings.publish import publish
from dashboards.flaky import days
from dashboards.flaky.models import TestState, finding_key
from dashboards.flaky.rules.terms import State
from dashboards.flaky.wording import REASON_TEXT
from dashboards.kit import words
from dashboards.kit.scope import link
from ingest.models import Session
from ingest.parsers.identity import base_name

FLAKES_WORTH_A_FINDING = 2  # one could be anything
FORGOTTEN_AFTER = timedelta(days=30)  # a test that has not failed for this long was fixed, renamed or removed
_SINCE_MUTED = "since-muted:"
SECONDS_WORTH_A_FAILURE = 3600  # in ranking, an hour of lost runner time weighs as much as one failure


def publish_findings(repository_id: int) -> None:
    """A test's flaky parameter sets share one, and so do its broken ones.

    A set that is muted or acknowledged has its own, so that exactly those sets fall silent that someone asked for.
    """
    group = f"tests:{repository_id}"
    open_keys = set(Finding.objects.filter(group=group, is_open=True).values_list("key", flat=True))

    silenced = dict(Mute.objects.in_force().filter(repository_id=repository_id).values_list("key", "made_at"))

    troubled = _troubled_tests(repository_id)
    together: dict[Hashable, list[TestState]] = defaultdict(list)
    for state in troubled:
        key = finding_key(state.pk)
        together[key if key in silenced else (base_name(state.test.name), state.state)].append(state)

    findings = []
    for parameter_sets in together.values():
        if _needs_a_person(parameter_sets) or finding_key(parameter_sets[0].pk) in silenced:
            findings.append(_finding_of(parameter_sets, open_keys))
            findings[-1].hold = Hold.QUARANTINED if findings[-1].key in silenced else ""  # BRIDGE

    for state in troubled:
        muted_at = silenced.get(finding_key(state.pk))
        if muted_at and state.state == State.BROKEN and state.broken_since and state.broken_since > muted_at:
            findings.append(_broken_since_muted(state))

    newest = Session.objects.filter(repository_id=repository_id).aggregate(at=Max("at"))["at"]
    still_troubled = {finding_key(state.pk) for state in troubled}
    still_troubled |= {_SINCE_MUTED + finding_key(state.pk) for state in troubled if state.state == State.BROKEN}
    publish(group, findings, newest, has_recovered=lambda finding: finding.key not in still_troubled)


def _broken_since_muted(state: TestState) -> Finding:
    """Whoever muted a flake did not mean this too. It has a key of its own, which the test's mute does not silence."""
    finding = _finding_of([state], open_keys=set())
    finding.key = _SINCE_MUTED + finding.key
    finding.title = f"{finding.subject} has broken on the default branch since it was muted"
    finding.next_step = "Find the commit that broke it. To silence this too, undo the mute and mute it again."
    return finding


def _troubled_tests(repository_id: int) -> list[TestState]:
    """The one that failed first comes first."""
    states = TestState.objects.filter(
        repository_id=repository_id,
        state__in=(State.FLAKY, State.BROKEN),
        last_seen__gte=timezone.now() - FORGOTTEN_AFTER,
    )
    # A test that breaks a nightly is that nightly's finding.
    states = states.exclude(state=State.BROKEN, in_nightly=True)
    return list(states.select_related("test").defer("reasons").order_by("first_seen", "test__name"))


def _needs_a_person(parameter_sets: Sequence[TestState]) -> bool:
    is_broken = parameter_sets[0].state == State.BROKEN
    return is_broken or sum(state.failures for state in parameter_sets) >= FLAKES_WORTH_A_FINDING


def _finding_of(parameter_sets: Sequence[TestState], open_keys: set[str]) -> Finding:
    first = parameter_sets[0]
    subject = base_name(first.test.name) if len(parameter_sets) > 1 else first.test.name
    holder = _key_holder(parameter_sets, open_keys)
    totals = days.all_time(b"".join(state.days for state in parameter_sets))

    if first.state == State.BROKEN:
        kind = FindingKind.BROKEN
        title = f"{subject} is broken on the default branch"
        explanation = f"It has failed every time on the default branch since {words.day(first.broken_since)}."
        next_step = "Find the commit that broke it."
    else:
        kind = FindingKind.FLAKY
        title = f"{subject} is flaky"
        explanation = _how_it_flakes(first, totals)
        next_step = "Fix it, or mute it to put it in quarantine."

    now = timezone.now()
    return Finding(
        key=finding_key(holder.pk),
        kind=kind,
        repository_id=first.repository_id,
        workflow=first.workflows[0] if first.workflows else "",
        subject=subject,
        title=title,
        details=[explanation, first.error],
        next_step=next_step,
        path=link("test", holder.pk),
        weight=totals.failures + totals.seconds / SECONDS_WORTH_A_FAILURE,
        fingerprint=first.state,
        began_at=first.broken_since or first.first_seen or now,
        evidence_at=max(state.last_seen or now for state in parameter_sets),
    )


def _key_holder(parameter_sets: Sequence[TestState], open_keys: set[str]) -> TestState:
    """The key stays with the same parameter set, so that the finding does not close and open again."""
    for state in parameter_sets:
        if finding_key(state.pk) in open_keys:
            return state
    return parameter_sets[0]


def _how_it_flakes(state: TestState, totals: days.Totals) -> str:
    text = f"It failed {totals.failures:,} of {totals.executions:,} times: {REASON_TEXT[state.evidence]}."
    if totals.reruns:
        reruns = words.count(totals.reruns, "re-run")
        text += f" That cost {reruns} and {words.hours(totals.seconds)} of runner time."
    return text

"""The flaky and broken tests that need a person."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from django.db.models import Max
from django.utils import timezone

from dashboards.findings.models import Finding, FindingKind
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
SECONDS_WORTH_A_FAILURE = 3600  # in ranking, an hour of lost runner time weighs as much as one failure


def publish_findings(repository_id: int) -> None:
    """One for each test, with all its parameter sets."""
    group = f"tests:{repository_id}"
    open_keys = set(Finding.objects.filter(group=group, is_open=True).values_list("key", flat=True))

    findings = []
    for name, parameter_sets in _troubled_tests(repository_id).items():
        if finding := _finding_of(name, parameter_sets, open_keys):
            findings.append(finding)

    newest = Session.objects.filter(repository_id=repository_id).aggregate(at=Max("at"))["at"]
    publish(group, findings, newest)


def _troubled_tests(repository_id: int) -> dict[str, list[TestState]]:
    """By the name without parameters. The parameter set that failed first comes first."""
    states = TestState.objects.filter(
        repository_id=repository_id,
        state__in=(State.FLAKY, State.BROKEN),
        last_seen__gte=timezone.now() - FORGOTTEN_AFTER,
    )
    # A test that breaks a nightly is that nightly's finding.
    states = states.exclude(state=State.BROKEN, in_nightly=True)

    by_name = defaultdict(list)
    for state in states.select_related("test").defer("reasons").order_by("first_seen", "test__name"):
        by_name[base_name(state.test.name)].append(state)
    return by_name


def _finding_of(name: str, parameter_sets: Sequence[TestState], open_keys: set[str]) -> Finding | None:
    broken = [state for state in parameter_sets if state.state == State.BROKEN]
    if not broken and sum(state.failures for state in parameter_sets) < FLAKES_WORTH_A_FINDING:
        return None

    subject = name if len(parameter_sets) > 1 else parameter_sets[0].test.name
    holder = _key_holder(parameter_sets, open_keys)
    members = broken or parameter_sets
    first = members[0]
    totals = days.all_time(b"".join(state.days for state in members))

    if broken:
        kind = FindingKind.BROKEN
        title = f"{subject} is broken on the default branch"
        explanation = f"It has failed every time on the default branch since {words.day(first.broken_since)}."
        next_step = "Find the commit that broke it."
        linked = first
    else:
        kind = FindingKind.FLAKY
        title = f"{subject} is flaky"
        explanation = _how_it_flakes(first, totals)
        next_step = "Fix it, or mute it to put it in quarantine."
        linked = holder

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
        path=link("test", linked.pk),
        weight=totals.failures + totals.seconds / SECONDS_WORTH_A_FAILURE,
        fingerprint=first.state,
        began_at=first.broken_since or first.first_seen or now,
        evidence_at=max(state.last_seen or now for state in members),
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

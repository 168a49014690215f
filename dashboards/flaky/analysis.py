from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from dashboards.findings.models import Finding, FindingKind
from dashboards.findings.publish import publish
from dashboards.flaky import timing
from dashboards.flaky.evidence import DEFAULT, State
from dashboards.flaky.history import History
from dashboards.flaky.models import TestState
from dashboards.flaky.report import EVIDENCE_TEXT, totals_of
from dashboards.kit import words
from dashboards.kit.scope import link
from ingest.models import Session, Variant
from ingest.models.base import batches
from ingest.parsers.identity import base_name
from ingest.work.keys import RepositoryKey
from ingest.work.types import Task

FLAKES_WORTH_A_FINDING = 2
FORGOTTEN_AFTER = timedelta(days=30)  # a test that has not failed for this long was fixed, renamed or removed


def judge_tests(task: Task[RepositoryKey]) -> None:
    repository, variants = task.repository(), set(task.ids())
    history, states = History(repository.pk, variants), []
    for test in sorted(history.failures):
        state, judgement = history.judge(test)
        failed_in = [history.rows[miss.sitting.id] for miss in judgement.counted if miss.sitting.line == DEFAULT]
        state.in_nightly = bool(failed_in) and all(row.event == "schedule" for row in failed_in[-3:])
        state.broken_since = datetime.fromtimestamp(judgement.broken_since, UTC) if judgement.broken_since else None
        states.append(state)
    with transaction.atomic():
        for batch in batches(sorted(history.failures)):
            TestState.objects.filter(test__in=batch).delete()
        TestState.objects.filter(repository=repository, test__failures=None).delete()
        TestState.objects.bulk_create(states, batch_size=500)
        newest = Session.objects.filter(repository=repository).aggregate(at=Max("at"))["at"]
        publish(f"tests:{repository.pk}", _findings(repository.pk), newest)
    for variant in Variant.objects.filter(pk__in=variants).select_related("workflow", "repository"):
        timing.rebuild(variant)


def _findings(repository_id: int) -> list[Finding]:
    """One for each test with all its parameter sets. A test that breaks a nightly is that nightly's finding."""
    states = TestState.objects.filter(repository_id=repository_id, state__in=(State.FLAKY, State.BROKEN))
    by_base = defaultdict(list)
    recent = states.filter(last_seen__gte=timezone.now() - FORGOTTEN_AFTER).exclude(state=State.BROKEN, in_nightly=True)
    for state in recent.select_related("test").defer("reasons").order_by("first_seen", "test__name"):
        by_base[base_name(state.test.name)].append(state)
    known = set(Finding.objects.filter(group=f"tests:{repository_id}", is_open=True).values_list("key", flat=True))
    found = []
    for name, members in by_base.items():
        # The key stays with the same member, so that the finding does not close and open again.
        holder = next((state for state in members if f"test:{state.pk}" in known), members[0])
        broken = [state for state in members if state.state == State.BROKEN]
        if broken or sum(state.failures for state in members) >= FLAKES_WORTH_A_FINDING:
            found.append(_finding(name if len(members) > 1 else members[0].test.name, holder.pk, broken or members))
    return found


def _finding(name: str, test_id: int, members: Sequence[TestState]) -> Finding:
    first, broken = members[0], members[0].state == State.BROKEN
    totals = [totals_of(state) for state in members]
    failures, executions, reruns, seconds = (
        sum(each[key] for each in totals) for key in ("failures", "executions", "reruns", "seconds")
    )
    if broken:
        how = f"It has failed every time on the default branch since {words.day(first.broken_since)}."
    else:
        how = f"It failed {failures:,} of {executions:,} times: {EVIDENCE_TEXT[first.evidence]}."
        how += (
            f" That cost {words.count(reruns, 're-run')} and {words.hours(seconds)} of runner time." if reruns else ""
        )
    return Finding(
        key=f"test:{test_id}",
        kind=FindingKind.BROKEN if broken else FindingKind.FLAKY,
        repository_id=first.repository_id,
        workflow=next(iter(first.workflows), ""),
        subject=name,
        title=f"{name} is {'broken on the default branch' if broken else 'flaky'}",
        details=[how, first.error],
        next_step="Find the commit that broke it." if broken else "Fix it, or mute it to put it in quarantine.",
        path=link("test", first.pk if broken else test_id),
        weight=failures + seconds / 3600,
        fingerprint="broken" if broken else "flaky",
        began_at=first.broken_since or first.first_seen or timezone.now(),
        evidence_at=max(state.last_seen or timezone.now() for state in members),
    )

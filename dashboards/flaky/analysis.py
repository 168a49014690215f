"""Judges and times a repository's tests again when some of its variants have new sessions."""

from collections.abc import Collection, Sequence

from django.db import transaction

from dashboards.events import TestsJudged
from dashboards.flaky import chapters, timing
from dashboards.flaky.findings import publish_findings
from dashboards.flaky.history import History
from dashboards.flaky.models import TestRecord, TestState
from dashboards.flaky.quarantine.output import store_unexplained_failures
from dashboards.flaky.summary import Summaries
from dashboards.flaky.windows import windows_of
from dashboards.kinds import VariantChange
from ingest.models import Variant
from ingest.models.base import batches
from ingest.work.keys import RepositoryKey
from ingest.work.types import Task
from ingest.work.wiring import emit

STATES_A_STATEMENT = 500  # each holds a few kilobytes of reasons and days


def judge_tests(task: Task[RepositoryKey]) -> None:
    repository = task.repository()
    changed_since = VariantChange.earliest(task.parts)
    variants = Variant.objects.select_related("workflow", "repository").in_bulk(list(changed_since))
    store_unexplained_failures(repository.pk, changed_since)
    for variant in variants.values():
        chapters.bring_up_to_date(variant, changed_since[variant.pk])

    history = History(windows_of(repository.pk))
    history.find_dropped_legs()
    due = _due_for_judging(repository.pk, history, variants)
    states = _states_of(repository.pk, history, due)
    with transaction.atomic():
        for test_ids in batches(due):
            TestState.objects.filter(test__in=test_ids).delete()
        TestState.objects.bulk_create(states, batch_size=STATES_A_STATEMENT)
        publish_findings(repository.pk)
        emit(TestsJudged(repository))

    for variant in variants.values():
        timing.rebuild(variant)


def _due_for_judging(repository_id: int, history: History, changed_variants: Collection[int]) -> list[int]:
    states = TestState.objects.filter(repository_id=repository_id).exclude(patterns=0)
    digests = dict(states.values_list("pk", "patterns"))
    due = {test_id for test_id in {*digests, *history.failures} if digests.get(test_id) != history.digest_of(test_id)}

    # A new pass may be evidence about a recent failure, and adds to the executions of a test that has a rate.
    for test_id, failures in history.failures.items():
        if any(row.variant_id in changed_variants and not row.is_mass_victim for row in failures):
            due.add(test_id)
    for variant_ids in batches(list(changed_variants)):
        counted = TestRecord.objects.filter(variant__in=variant_ids, replaced_in=None, is_counted=True)
        due.update(counted.values_list("test_id", flat=True))
    return sorted(due)


def _states_of(repository_id: int, history: History, test_ids: Sequence[int]) -> list[TestState]:
    history.load(test_ids)
    summaries = Summaries(repository_id)

    states = []
    for test_id in test_ids:
        test = history.judge(test_id)
        # Pruning, or reading a log again, may have left it with no failure.
        if test.failures or test.records:
            states.append(summaries.state_of(test, history.digest_of(test_id)))
    return states

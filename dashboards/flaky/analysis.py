"""Judges and times a repository's tests again when some of its variants have new sessions."""

from django.db import transaction

from dashboards.flaky import timing
from dashboards.flaky.findings import publish_findings
from dashboards.flaky.history import History
from dashboards.flaky.models import TestState
from ingest.models import Variant
from ingest.models.base import batches
from ingest.work.keys import RepositoryKey
from ingest.work.types import Task

STATES_A_STATEMENT = 500  # each holds a few kilobytes of reasons and days


def judge_tests(task: Task[RepositoryKey]) -> None:
    repository = task.repository()
    variant_ids = set(task.ids())

    history = History(repository.pk, variant_ids)
    states = [history.judge(test_id) for test_id in history.test_ids]
    with transaction.atomic():
        _replace_states(repository.pk, states)
        publish_findings(repository.pk)

    for variant in Variant.objects.filter(pk__in=variant_ids).select_related("workflow", "repository"):
        timing.rebuild(variant)


def _replace_states(repository_id: int, states: list[TestState]) -> None:
    for test_ids in batches([state.test_id for state in states]):
        TestState.objects.filter(test__in=test_ids).delete()

    # Pruning, or reading a log again, may have left a test with no failure.
    TestState.objects.filter(repository_id=repository_id, test__failures=None).delete()
    TestState.objects.bulk_create(states, batch_size=STATES_A_STATEMENT)

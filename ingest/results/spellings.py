"""The row of each test, under whichever of its spellings a log or a report gives."""

from collections.abc import Iterable, Mapping, Sequence

from django.db import transaction

from ingest.events import TestsMerged
from ingest.models import Test
from ingest.models.base import batches, content_id
from ingest.parsers.identity import match_key
from ingest.parsers.text import storable
from ingest.parsers.types import FAILING, Outcome, Session, TestResult
from ingest.results.shared_rows import MAX_TEST_NAME, ROWS_A_STATEMENT, stored_ids
from ingest.work.wiring import emit


def ids_of_tests(repository_id: int, sessions: Iterable[Session]) -> dict[str, int]:
    """By their names, adding those that are new. Safe outside a transaction: a test without results harms nothing."""
    tests = [test for session in sessions for test in session.tests if test.outcome != Outcome.SKIPPED]
    spellings = {test.id: test.id for test in tests} | {test.id: test.filed_as for test in tests if test.filed_as}
    keys = {name: _key(repository_id, spelling) for name, spelling in spellings.items()}

    ids = stored_ids(Test, "key", list(keys.values()))
    new = {key: name for name, key in sorted(keys.items()) if key not in ids}
    if new:
        rows = [Test(repository_id=repository_id, key=key, name=storable(new[key], MAX_TEST_NAME)) for key in new]
        Test.objects.bulk_create(rows, ignore_conflicts=True, batch_size=ROWS_A_STATEMENT)
        ids |= stored_ids(Test, "key", list(new))

    test_ids = {name: ids[key] for name, key in keys.items()}
    _improve_names(tests, test_ids)
    _forward_other_spellings(repository_id, tests, test_ids)
    return test_ids


def _key(repository_id: int, spelling: str) -> int:
    return content_id(repository_id, match_key(spelling))


def _improve_names(tests: Sequence[TestResult], test_ids: Mapping[str, int]) -> None:
    """A report leaves the path to be guessed, and a log has it right. It matters once people look at the test."""
    failed = [test for test in tests if test.outcome in FAILING or test.retries or test.failed_in_quarantine]
    by_id = {test_ids[test.id]: test for test in failed}
    for batch in batches(list(by_id)):
        for test_id, stored in list(Test.objects.filter(pk__in=batch).values_list("id", "name")):
            test = by_id[test_id]
            name = storable(test.id, MAX_TEST_NAME)
            is_logged = test.line is not None
            if name != stored and (is_logged or ("::" in name and "::" not in stored)):
                Test.objects.filter(pk=test_id).update(name=name)


def _forward_other_spellings(repository_id: int, tests: Sequence[TestResult], test_ids: Mapping[str, int]) -> None:
    """A spelling that once made a test of its own may have been muted, or linked to."""
    successors = {}  # by the spelling's key
    for test in tests:
        if test.former_id:
            successors[_key(repository_id, test.former_id)] = test_ids[test.id]
        if test.filed_as:
            successors[_key(repository_id, test.id)] = test_ids[test.id]

    in_use = set(test_ids.values()) if successors else set()
    for keys in batches(list(successors)):
        separate = Test.objects.filter(key__in=keys, merged_into=None)
        merged = {
            test_id: successors[key] for test_id, key in separate.values_list("id", "key") if test_id not in in_use
        }
        if merged:
            _merge(repository_id, merged)


@transaction.atomic
def _merge(repository_id: int, successors: Mapping[int, int]) -> None:
    rows = [Test(pk=test_id, merged_into_id=successor) for test_id, successor in successors.items()]
    Test.objects.bulk_update(rows, ["merged_into"])
    emit(TestsMerged(repository_id, set(successors)))

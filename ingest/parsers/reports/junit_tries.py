"""Cases of one suite that share a name: the tries of one test, or several tests."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ingest.parsers.documents import Element
from ingest.parsers.logs.sessions import UNEXPLAINED
from ingest.parsers.reports.junit_dialects import Dialect, may_be_tries
from ingest.parsers.signatures import make_error
from ingest.parsers.types import FAILING, Category, Outcome, TestResult


class Case(NamedTuple):
    element: Element
    test: TestResult


def with_tries_joined(suite: Element, cases: Sequence[Case], dialect: Dialect) -> list[TestResult]:
    if len({case.test.id for case in cases}) == len(cases):
        return [case.test for case in cases]

    namesakes = defaultdict(list)
    for case in cases:
        namesakes[case.test.id, case.element.get("file"), case.element.get("line")].append(case)
    groups = list(namesakes.values())

    if dialect == Dialect.PYTEST:
        return _of_pytest(suite, groups)
    if dialect == Dialect.GO and any(map(_shows_go_count, groups)):
        return [_worst([case.test for case in group]) for group in groups]

    tests = []
    for group in groups:
        results = [case.test for case in group]
        if dialect == Dialect.GO and not any(test.outcome in FAILING for test in results):
            tests.append(results[-1])  # it ran again with a subtest that failed
        elif _are_tries(results, dialect) and may_be_tries(group[0].element, dialect):
            failures = [test for test in results[:-1] if test.outcome in FAILING]
            tests.append(_last_try([*failures, results[-1]]))
        else:
            tests += results
    return tests


def _are_tries(results: Sequence[TestResult], dialect: Dialect) -> bool:
    """Tries end with the first pass. In Go a name is one test's, and a parent passes again with each subtest."""
    if results[-1].outcome == Outcome.SKIPPED:
        return False
    return dialect == Dialect.GO or all(test.outcome in FAILING for test in results[:-1])


def _shows_go_count(group: Sequence[Case]) -> bool:
    """`-count` repeats every test, and then one failure fails it. gotestsum repeats only what failed."""
    is_subtest = "/" in group[0].element.get("name", "")
    return len(group) > 1 and not is_subtest and all(case.test.outcome == Outcome.PASSED for case in group)


def _of_pytest(suite: Element, groups: Sequence[Sequence[Case]]) -> list[TestResult]:
    """pytest-rerunfailures writes a failed try as a bare pass, but the suite does not count it as a test."""
    executions = [_without_teardowns([case.test for case in group]) for group in groups]
    counts_them_all = suite.get("tests") == str(sum(map(len, executions)))  # as under `--dist each`
    return [_worst(results) if counts_them_all else _last_try(results) for results in executions]


def _without_teardowns(results: Sequence[TestResult]) -> list[TestResult]:
    """pytest repeats a failed case when its teardown fails too."""
    kept = [results[0]]
    for test in results[1:]:
        if not (kept[-1].outcome in FAILING and test.outcome == Outcome.ERROR):
            kept.append(test)
    return kept


def _worst(results: Sequence[TestResult]) -> TestResult:
    return next((test for test in results if test.outcome in FAILING), results[-1])


def _last_try(tries: Sequence[TestResult]) -> TestResult:
    last = tries[-1]
    if len(tries) == 1:
        return last

    last.retries += len(tries) - 1
    errors = (test.error for test in reversed(tries) if test.error)
    last.error = next(errors, None) or make_error(Category.TEST, UNEXPLAINED, where=last.id)
    return last

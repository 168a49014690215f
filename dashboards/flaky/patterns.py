"""What only a look across all the recent failures can tell about one of them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import timedelta
from functools import cache
from itertools import groupby, pairwise
from math import comb
from operator import attrgetter

from django.db.models import Count

from dashboards.flaky.rows import FailureRow
from dashboards.flaky.windows import Windows, sessions_in
from dashboards.queue.nodes import machine_of
from ingest.parsers.patterns import Pattern
from ingest.parsers.signatures import mask
from ingest.parsers.types import FAILING, Category, Outcome

# Leaving failures out takes less proof than naming a suspect machine does.
MIN_OCCASIONS = 3  # on which the error struck a further test on the machine
MAX_CHANCE = 0.02  # that so many would fall to the machine, given its share of the work
MAX_TRIALS = 500  # keeps the binomial coefficients within a float

OUTAGE_WITHIN = timedelta(minutes=30)  # two tests that fail to reach a service this close together share a cause
_LOCAL = Pattern(r"(?i)in use|EADDRINUSE|listen|allocated|refused|localhost|127\.0\.0\.1|0\.0\.0\.0|DistNetworkError")


class Patterns:
    """Errors are compared by their masked text, since a generic signature differs from test to test."""

    def __init__(self, failures: Sequence[FailureRow], windows: Windows) -> None:
        self._in_outage = _in_outages(failures)
        self._error_of = cache(mask)
        self._first_errors: dict[int, str] = {}  # by session
        self._fixture_errors = Counter(
            (failure.session_id, self._error_of(failure.text)) for failure in failures if _is_in_a_fixture(failure)
        )

        by_error: dict[str, list[FailureRow]] = defaultdict(list)
        for failure in failures:
            if failure.interrupted:
                continue

            error = self._error_of(failure.text)
            by_error[error].append(failure)
            if failure.position == 0 and failure.outcome in FAILING:
                self._first_errors[failure.session_id] = error

        self._shared_errors: set[str] = set()
        self._machine_bound: set[int] = set()
        for error, alike in by_error.items():
            by_test = group_by_test(alike)
            if len(by_test) > 1:
                self._shared_errors.add(error)
                self._machine_bound |= _bound_to_a_machine(by_test.values(), windows)

    def is_shared(self, failure: FailureRow) -> bool:
        """Whether other tests have failed with this error."""
        return self._error_of(failure.text) in self._shared_errors

    def is_machine_bound(self, failure: FailureRow) -> bool:
        return failure.id in self._machine_bound

    def is_in_outage(self, failure: FailureRow) -> bool:
        return failure.id in self._in_outage

    def is_of_shared_fixture(self, failure: FailureRow) -> bool:
        """Whether a fixture gave the same error to another test of its session."""
        return _is_in_a_fixture(failure) and self._fixture_errors[failure.session_id, self._error_of(failure.text)] > 1

    def repeats_first_error(self, failure: FailureRow) -> bool:
        """Whether it has the error of the first test to fail in its session."""
        return self._error_of(failure.text) == self._first_errors.get(failure.session_id)


def group_by_test(failures: Iterable[FailureRow]) -> dict[int, list[FailureRow]]:
    by_test = defaultdict(list)
    for failure in failures:
        by_test[failure.test_id].append(failure)
    return by_test


def is_remote(failure: FailureRow) -> bool:
    """Whether it could not reach a service. A port that is taken, or a server of its own, is the test's affair."""
    return failure.category == Category.NETWORK and not _LOCAL.search(failure.text)


def _is_in_a_fixture(failure: FailureRow) -> bool:
    """Other runners also call it an error when the test's own body raises."""
    return failure.outcome == Outcome.ERROR and failure.framework == "pytest"


def _in_outages(failures: Iterable[FailureRow]) -> set[int]:
    remote = sorted(filter(is_remote, failures), key=attrgetter("at", "test_id"))
    turns = [list(rows) for _test_id, rows in groupby(remote, attrgetter("test_id"))]

    ids: set[int] = set()
    for earlier, later in pairwise(turns):
        ids.update(failure.id for failure in earlier if later[0].at - failure.at <= OUTAGE_WITHIN)
        ids.update(failure.id for failure in later if failure.at - earlier[-1].at <= OUTAGE_WITHIN)
    return ids


def _bound_to_a_machine(tests: Iterable[list[FailureRow]], windows: Windows) -> set[int]:
    """One error that strikes test after test on one machine, and those tests nowhere else, is the machine's.

    Takes each test's failures with that error, and returns the ids of those that are a machine's.
    """
    confined: dict[str, list[FailureRow]] = defaultdict(list)
    occasions = set()  # tests that were first struck in the same session count once
    for failures in tests:
        runner = machine_of(failures[0].runner)
        if runner and all(machine_of(failure.runner) == runner for failure in failures):
            confined[runner] += failures
            first_struck_at = min(failure.at for failure in failures)
            occasions.add((runner, first_struck_at))

    bound: set[int] = set()
    for runner, hits in Counter(runner for runner, _at in occasions).items():
        if hits < MIN_OCCASIONS:
            continue

        share = _share_of_the_work(runner, confined[runner], windows)
        if _chance_of_at_least(hits, len(occasions), share) < MAX_CHANCE:
            bound.update(failure.id for failure in confined[runner])
    return bound


def _share_of_the_work(runner: str, failures: Sequence[FailureRow], windows: Windows) -> float:
    """Of the sessions in these failures' variants."""
    variant_ids = {failure.variant_id for failure in failures}
    by_runner: Counter[str] = Counter()
    for sessions in sessions_in(windows[variant_id] for variant_id in variant_ids):
        for name, count in sessions.values_list("job__runner").annotate(Count("id")).order_by():
            by_runner[machine_of(name)] += count
    return by_runner[runner] / max(1, by_runner.total())


def _chance_of_at_least(hits: int, trials: int, share: float) -> float:
    """The upper tail of the binomial distribution."""
    if trials > MAX_TRIALS:
        hits = hits * MAX_TRIALS // trials
        trials = MAX_TRIALS

    chance = 0.0
    for count in range(hits, trials + 1):
        chance += comb(trials, count) * share**count * (1 - share) ** (trials - count)
    return chance

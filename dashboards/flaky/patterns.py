"""What only a look across all of a repository's failures can tell about one of them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from math import comb
from typing import Any

from django.db.models import Count

from ingest.models import Session
from ingest.parsers.signatures import mask
from ingest.parsers.types import FAILING

MIN_TESTS, CHANCE = 3, 0.02
MAX_TRIALS = 500


def _at_least(hits: int, trials: int, share: float) -> float:
    if trials > MAX_TRIALS:
        hits, trials = hits * MAX_TRIALS // trials, MAX_TRIALS
    return sum(comb(trials, n) * share**n * (1 - share) ** (trials - n) for n in range(hits, trials + 1))


class Patterns:
    def __init__(self, failures: Sequence[Any]) -> None:
        self.error_of = cache(mask)
        self.first_errors = {
            row.session_id: self.error_of(row.text) for row in failures if not row.position and row.outcome in FAILING
        }
        by_error: dict[str, dict[int, list[Any]]] = defaultdict(lambda: defaultdict(list))
        for row in failures:
            by_error[self.error_of(row.text)][row.test_id].append(row)
        self.shared = {error for error, tests in by_error.items() if len(tests) > 1}
        self.machine_bound = {id_ for tests in by_error.values() for id_ in _bound_to_a_machine(list(tests.values()))}

    def of(self, row: Any) -> tuple[bool, bool]:
        """Whether other tests have this failure's error, and whether it is one machine's doing."""
        return self.error_of(row.text) in self.shared, row.id in self.machine_bound


def _bound_to_a_machine(by_test: Sequence[list[Any]]) -> list[int]:
    """One error that strikes test after test on one machine, and those tests nowhere else, is the machine's.

    Leaving failures out takes less proof than naming a suspect does.
    """
    confined = [rows for rows in by_test if rows[0].runner and all(row.runner == rows[0].runner for row in rows)]
    occasions = Counter(runner for runner, _ in {(rows[0].runner, min(row.at for row in rows)) for rows in confined})
    bound = []
    for runner, hits in occasions.items():
        if hits >= MIN_TESTS:
            own = [row for rows in confined for row in rows if row.runner == runner]
            sessions = Session.objects.filter(variant__in={row.variant for row in own})
            work = Counter(dict(sessions.values_list("job__runner").annotate(Count("id")).order_by()))
            if _at_least(hits, occasions.total(), work[runner] / max(1, work.total())) < CHANCE:
                bound += [row.id for row in own]
    return bound

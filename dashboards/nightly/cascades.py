"""Errors that strike whichever tests happen to run after a failure, as in a shuffled suite that one test spoils.

Coming after another failure proves nothing, since a second break in a red job does so too. Moving about does.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from dashboards.nightly.legs import STAYS_RED, FailedTest, Result


@dataclass
class _Error:
    struck: set[int] = field(default_factory=set)  # the ids of all its tests so far
    latest: set[int] = field(default_factory=set)  # of the last night that had it, or that ran to its end
    steady_nights: int = 0  # in a row, with just those tests
    has_spread: bool = False
    has_spared: bool = False  # a test that it had struck
    is_independent: bool = False

    def note(self, tests: list[FailedTest], failing_ids: set[int], result: Result) -> None:
        test_ids = {test.id for test in tests}
        absent = self.latest - failing_ids
        self.has_spared |= any(result.reach.is_complete or test_id in result.reach.passed for test_id in absent)
        self.has_spread |= bool(self.struck and test_ids - self.struck)
        if not (test_ids or result.reach.is_complete):
            return

        self.steady_nights = self.steady_nights + 1 if test_ids == self.latest else 1
        self.latest = test_ids
        self.struck |= test_ids
        has_come_first = any(not test.follows for test in tests)
        has_settled = bool(test_ids) and self.steady_nights >= STAYS_RED
        self.is_independent |= has_come_first or has_settled


class Cascades:
    """Of one job's streak, as far as its nights have been noted."""

    def __init__(self) -> None:
        self._errors: dict[int, _Error] = defaultdict(_Error)

    def note(self, result: Result) -> None:
        tonight = defaultdict(list)
        for test in result.tests.values():
            if test.is_specific:  # any other signature names its test, and so cannot move
                tonight[test.signature_id].append(test)

        failing_ids = {test.id for test in result.tests.values()}
        still_there = [signature_id for signature_id, error in self._errors.items() if error.latest]
        for signature_id in {*still_there, *tonight}:
            self._errors[signature_id].note(tonight[signature_id], failing_ids, result)

    def is_victim(self, test: FailedTest) -> bool:
        error = self._errors.get(test.signature_id)
        return error is not None and error.has_spread and error.has_spared and not error.is_independent

    def may_be_victim(self, test: FailedTest) -> bool:
        """Its error has neither come first, nor kept to the same tests."""
        error = self._errors.get(test.signature_id)
        return error is not None and error.steady_nights == 1 and not error.is_independent

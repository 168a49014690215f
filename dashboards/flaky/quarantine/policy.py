"""Which tests the team's policy lets in and out. These rules are pure; keeper.py applies them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from dashboards.config import QuarantinePolicy
from dashboards.flaky.models import Departure
from dashboards.flaky.rules.terms import State
from ingest.config import matches

LOOKS_BACK = timedelta(days=14)  # for the flakes that earn a place
GONE_AFTER = timedelta(days=30)  # of the repository's other tests running without it
PERSON_HOLDS_FOR = timedelta(days=30)  # after they release a test, or the date that they chose has come


@dataclass(frozen=True, kw_only=True)
class Standing:
    """Of a test that the policy let in, or of a flaky one that is outside."""

    test_id: int
    name: str
    state: str
    is_inside: bool = False
    flakes: int = 0  # lately, and since it last left
    lost_s: float = 0  # by those
    is_failing: bool = False  # on the default branch, which may be the start of a break
    is_ready: bool = False
    is_gone: bool = False
    let_out_by_person_at: datetime | None = None


class Moves(NamedTuple):
    leaving: dict[int, Departure]  # by test
    entering: list[Standing]


def decide(policy: QuarantinePolicy, repository: str, tests: Sequence[Standing], now: datetime) -> Moves:
    """A costlier newcomer displaces nobody: a test in quarantine costs nothing, so the two would swap for ever."""
    inside = sorted((test for test in tests if test.is_inside), key=_costliest_first)
    if not policy.covers(repository):
        return Moves({test.test_id: Departure.SETTINGS for test in inside}, [])

    leaving = {test.test_id: why for test in inside if (why := _why_it_leaves(policy, test))}
    staying = [test for test in inside if test.test_id not in leaving]
    leaving |= {test.test_id: Departure.SETTINGS for test in staying[policy.max_tests :]}

    room = max(0, policy.max_tests - len(staying))
    candidates = [test for test in tests if not test.is_inside and _may_enter(policy, test, now)]
    return Moves(leaving, sorted(candidates, key=_costliest_first)[:room])


def _why_it_leaves(policy: QuarantinePolicy, test: Standing) -> Departure | None:
    if test.state == State.BROKEN:
        return Departure.BROKEN
    if matches(policy.never, test.name):
        return Departure.SETTINGS
    if test.state not in (State.FLAKY, State.RECOVERED):
        return Departure.NOT_FLAKY
    if test.is_ready:
        return Departure.READY
    return Departure.GONE if test.is_gone else None


def _may_enter(policy: QuarantinePolicy, test: Standing, now: datetime) -> bool:
    if test.let_out_by_person_at and now - test.let_out_by_person_at < PERSON_HOLDS_FOR:
        return False
    if test.state != State.FLAKY or test.is_failing or _why_it_leaves(policy, test):
        return False
    return test.flakes >= policy.min_flakes and test.name.isprintable()  # the list has one name a line


def _costliest_first(test: Standing) -> tuple[float, int, str]:
    return -test.lost_s, -test.flakes, test.name

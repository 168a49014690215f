"""What an editor's form asks to have done with a test and its parameter sets."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from dashboards.flaky.models import Departure, Stay, TestState
from dashboards.flaky.quarantine import stays
from dashboards.flaky.rules.terms import State
from dashboards.kit import words
from dashboards.kit.confirmations import Reversal
from dashboards.kit.scope import link
from dashboards.problem_pages.acts import checked_remark, end_of
from ingest.errors import UserError
from ingest.models import Test

_MAX_NAME = 100  # characters, in a confirmation


class Moved(NamedTuple):
    sentence: str
    reversal: Reversal | None = None


def move(test: Test, form: Mapping[str, str], author: str) -> Moved:
    test_ids = stays.with_further_tests(test, form.get("also", ""))
    match form.get("action"):
        case "quarantine":
            return _quarantine(test, test_ids, form, author)
        case "release":
            return _release(test, test_ids, author)
        case "restore":
            return _restore(test, test_ids)
    raise UserError("The action must be quarantine, release or restore.")


def _quarantine(test: Test, asked_ids: set[int], form: Mapping[str, str], author: str) -> Moved:
    until = end_of(form.get("until", ""))
    remark = checked_remark(author, form.get("note", ""), form.get("link", ""))

    # A break is hidden only by someone whose form said so. It may have begun since the page was drawn.
    states = TestState.objects.filter(repository_id=test.repository_id, state=State.BROKEN)
    broken_ids = asked_ids.intersection(states.values_list("pk", flat=True))
    if test.pk in broken_ids and form.get("unless_broken"):
        raise UserError("The test has meanwhile broken on the default branch; open its page to decide again.")
    left_out = set() if test.pk in broken_ids else broken_ids
    test_ids = asked_ids - left_out

    is_renewal = bool(_inside(test, test_ids))
    stays.put_in(test.repository_id, test_ids, until, remark)

    lasting = f"until {words.day(until)}" if until else "with no end date"
    sentence = f"It is in quarantine {lasting}{_with_others(test_ids)}."
    if left_out:
        sentence += f" That leaves out {words.count(len(left_out), 'broken parameter set')}."
    return Moved(sentence, None if is_renewal else _reversal("release", test_ids))


def _release(test: Test, asked_ids: set[int], author: str) -> Moved:
    test_ids = _inside(test, asked_ids)
    if not stays.release(test.repository_id, test_ids, Departure.RELEASED, author):
        return Moved("It was not in quarantine.")
    sentence = f"{_named(test, test_ids)} is released from quarantine{_with_others(test_ids)}."
    return Moved(sentence, _reversal("restore", test_ids))


def _restore(test: Test, asked_ids: set[int]) -> Moved:
    stays.restore(test.repository_id, asked_ids)
    test_ids = _inside(test, asked_ids)
    if not test_ids:
        raise UserError("That release can no longer be undone; the test’s page can put it in quarantine again.")
    return Moved(f"{_named(test, test_ids)} is back in quarantine{_with_others(test_ids)}.")


def _inside(test: Test, test_ids: set[int]) -> set[int]:
    in_force = Stay.objects.in_force().filter(repository_id=test.repository_id)
    return test_ids.intersection(in_force.values_list("test_id", flat=True))


def _named(test: Test, moved_ids: Collection[int]) -> str:
    """The list has many tests, so "it" would not say which."""
    moved = test if test.pk in moved_ids else Test.objects.get(pk=min(moved_ids))
    return words.shortened(moved.name, _MAX_NAME)


def _with_others(test_ids: Collection[int]) -> str:
    return f", with {words.count(len(test_ids) - 1, 'other parameter set')}" if len(test_ids) > 1 else ""


def _reversal(action: str, test_ids: Collection[int]) -> Reversal:
    first, *others = sorted(test_ids)
    return Reversal(link("move-test", first), {"action": action, "also": ",".join(map(str, others))})

"""Quarantine's plugin, and what to make of expected failures whose reason the output does not give.

Today's plugin always says which are its own. The first release's does not under xdist, on a narrow terminal, or in
quiet output, where it does not even name the test.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from importlib.resources import files
from operator import attrgetter
from typing import NamedTuple

from django.db import transaction

from dashboards.flaky.models import Stay
from dashboards.flaky.rules.terms import Execution
from ingest.models import Session, Signature, Test, TestFailure
from ingest.models.results import QUARANTINED
from ingest.parsers.quarantine import error_not_given
from ingest.results.passes import load_sets
from ingest.results.shared_rows import add_missing, signature_of

_EMPTY_LIST = "frozenset([])"


def plugin_for(names: Sequence[str]) -> str:
    source = files("dashboards.flaky.quarantine").joinpath("plugin.py").read_text()
    listed = "".join(f"    {name!r},\n" for name in names)
    return source.replace(_EMPTY_LIST, f"frozenset([\n{listed}])", 1)


@transaction.atomic
def store_unexplained_failures(repository_id: int, changed_since: Mapping[int, datetime]) -> None:
    """A test that is named as an expected failure, with no reason, failed if it was in quarantine. Takes variants."""
    stays = list(Stay.objects.filter(repository_id=repository_id))
    if not stays:
        return

    for variant_id, since in changed_since.items():
        changed = Session.objects.filter(variant_id=variant_id, at__gte=since, unexplained_xfails__isnull=False)
        sessions = list(changed.values_list("id", "at", "unexplained_xfails_id"))
        xfailed = load_sets(set_id for _id, _at, set_id in sessions)
        for stay in stays:
            struck = [pk for pk, at, set_id in sessions if stay.test_id in xfailed[set_id] and stay.covers(at)]
            if struck:
                stored = TestFailure.objects.filter(session__in=changed, test_id=stay.test_id)
                _store_failures(stay.test_id, set(struck) - set(stored.values_list("session_id", flat=True)))


def _store_failures(test_id: int, session_ids: Collection[int]) -> None:
    error = error_not_given(Test.objects.get(pk=test_id).name)
    signature = signature_of(error)
    add_missing(Signature, [signature])
    TestFailure.objects.bulk_create(
        TestFailure(
            session_id=pk, test_id=test_id, outcome=QUARANTINED, position=0, signature=signature, text=error.text
        )
        for pk in sorted(session_ids)
    )


class Doubts(NamedTuple):
    no_passes: set[Execution]  # the test may have failed in these
    latest_at: float  # of those that speak against its having recovered


def doubts_about(
    quiet: Sequence[Execution], failed: Collection[Execution], passed: Iterable[Execution], xfailed: Sequence[Execution]
) -> Doubts:
    """The last three are the executions that name the test.

    Where it is named, the unnamed xfails are other tests'. Any more than those may be its own.
    """
    no_passes = set(xfailed)
    latest_at = max((execution.at for execution in xfailed), default=-math.inf)
    if not any(execution.unnamed_xfails for execution in quiet):
        return Doubts(no_passes, latest_at)

    named = {*failed, *passed, *xfailed}
    by_place = defaultdict(list)
    for execution in {*quiet, *failed}:
        by_place[execution.variant, execution.place].append(execution)

    for executions in by_place.values():
        doubtful = _with_further_xfails(sorted(executions, key=attrgetter("order")), named)
        no_passes.update(doubtful)

        # When a test in quarantine passes, it is an xpass. A new mark on a test that always fails brings none.
        most_xpasses = max(execution.xpasses for execution in executions)
        latest_at = max([latest_at, *(execution.at for execution in doubtful if execution.xpasses < most_xpasses)])
    return Doubts(no_passes, latest_at)


def _with_further_xfails(oldest_first: Sequence[Execution], named: Collection[Execution]) -> list[Execution]:
    found = []
    of_others = oldest_first[0].unnamed_xfails
    for execution in oldest_first:
        if execution in named or execution.unnamed_xfails <= of_others:
            of_others = execution.unnamed_xfails
        else:
            found.append(execution)
    return found

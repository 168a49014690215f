"""A job that its own `if:` skips on purpose is untested, and yet needs nobody."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise

from dashboards.nightly.evidence import Evidence
from dashboards.nightly.legs import Leg, Result
from dashboards.verdicts.types import Verdict

WEEK = timedelta(days=7, hours=12)  # with room for a change of clocks, or a late start


def is_meant(evidence: Evidence, leg: Leg, pause: Sequence[Result]) -> bool:
    """`pause` is its latest results, all untested. A job that ran and left out its tests is never excused."""
    tested = [result for result in leg.results if result.verdict != Verdict.UNTESTED]
    if not tested or not all(_was_skipped(evidence, leg, result) for result in pause):
        return False
    return _has_nothing_new(evidence, tested[-1], pause) or _keeps_its_rhythm(evidence, tested, pause)


def _was_skipped(evidence: Evidence, leg: Leg, result: Result) -> bool:
    if jobs := evidence.past.jobs_of(leg, result):
        return all(job.conclusion == "skipped" for job in jobs)
    run = evidence.history.nights[result.night].run
    return run is not None and run.conclusion == "skipped"


def _has_nothing_new(evidence: Evidence, last: Result, pause: Sequence[Result]) -> bool:
    """It passed on this very commit. Packages and machines change too, so that holds only for a while."""
    runs = [evidence.history.nights[result.night].run for result in (last, *pause)]
    is_one_commit = len({run.sha for run in runs if run}) == 1
    return last.verdict == Verdict.PASSED and is_one_commit and _between(evidence, last, pause[-1]) <= WEEK


def _keeps_its_rhythm(evidence: Evidence, tested: Sequence[Result], pause: Sequence[Result]) -> bool:
    """Other jobs test every night, and this one never has on two in a row."""
    if any(later.night - earlier.night == 1 for earlier, later in pairwise(tested)):
        return False
    if not any(job.tests_run for job in evidence.history.jobs_of(evidence.history.nights[pause[-1].night])):
        return False

    longest = max([WEEK, *(_between(evidence, earlier, later) for earlier, later in pairwise(tested))])
    return _between(evidence, tested[-1], pause[-1]) <= longest


def _between(evidence: Evidence, earlier: Result, later: Result) -> timedelta:
    return evidence.due(later.night) - evidence.due(earlier.night)

"""What other runs, on commits of the range, rule out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dashboards.kit.languages import Text
from dashboards.suspects.rules import wording
from dashboards.suspects.rules.commits import Range
from dashboards.suspects.rules.terms import Trial

# What is left of a weight.
PASSED_ELSEWHERE = 0.4
CLEARED_BY_HAND = 0.05


class Doubt(NamedTuple):
    """Evidence for a commit that does not rule it out. It always keeps its author from being named."""

    share: float
    why: Text


@dataclass
class Narrowing:
    ruled_out: dict[str, Text] = field(default_factory=dict)  # each with why
    doubted: dict[str, Doubt] = field(default_factory=dict)
    is_unsteady: bool = False  # it comes and goes, so the runs rule out nothing
    is_contradicted: bool = False  # it has even passed on a commit that has the fault, by another run
    fails_on_base: bool = False  # the last good commit now fails alike


def narrow(commits: Range, trials: Sequence[Trial], is_flaky: bool) -> Narrowing:
    """A run on the base counts only if it came after the pass."""
    manual = [trial for trial in trials if trial.is_manual]
    trials = [trial for trial in trials if not trial.is_manual]
    passes = {trial.sha for trial in trials if trial.has_passed and trial.is_like_for_like} - {commits.base}
    failures = {trial.sha for trial in trials if not trial.has_passed}
    included = {sha: commits.included_in(sha) for sha in {trial.sha for trial in trials}}
    failed_inside = failures - {commits.base}
    contradicts = any(included[passed] & {*failed_inside, commits.head} for passed in passes)
    if is_flaky or contradicts:
        return Narrowing(is_unsteady=True, is_contradicted=contradicts)

    found = Narrowing(fails_on_base=commits.base in failures)
    for sha in (commits.base, *commits.shas):  # so the nearest run is the one that is named
        if sha in passes:
            found.ruled_out = dict.fromkeys(included[sha], wording.passed_on(sha)) | found.ruled_out
        if sha in failures:
            later = commits.commits.keys() - included[sha]
            found.ruled_out = dict.fromkeys(later, wording.failed_on(sha)) | found.ruled_out

    # Where it passes elsewhere on a commit that fails here, that other job does not show the fault at all.
    elsewhere = {trial.sha for trial in trials if trial.has_passed and not trial.is_like_for_like}
    if not any(included[sha] & {*failed_inside, commits.head} for sha in elsewhere):
        for sha in filter(elsewhere.__contains__, commits.shas):
            doubt = Doubt(PASSED_ELSEWHERE, wording.passed_elsewhere(sha))
            found.doubted = dict.fromkeys(included[sha], doubt) | found.doubted
    found.doubted |= _by_hand(commits, manual, {*failed_inside, commits.head})
    return found


def _by_hand(commits: Range, manual: Sequence[Trial], failing: set[str]) -> dict[str, Doubt]:
    passes = {trial.sha for trial in manual if trial.has_passed and trial.is_like_for_like}
    failures = {trial.sha for trial in manual if not trial.has_passed}
    included = {sha: commits.included_in(sha) for sha in passes | failures}
    # A pass on a commit that also fails says nothing of which commit it was, only that it may be none.
    is_contradicted = any(included[sha] & (failing | failures) for sha in passes)
    share = 1.0 if is_contradicted else CLEARED_BY_HAND

    doubted: dict[str, Doubt] = {}
    for sha in (commits.base, *commits.shas):
        if sha in passes:
            doubted = dict.fromkeys(included[sha], Doubt(share, wording.passed_by_hand(sha))) | doubted
        if sha in failures:
            later = commits.commits.keys() - included[sha]
            doubted = dict.fromkeys(later, Doubt(share, wording.failed_by_hand(sha))) | doubted
    return doubted

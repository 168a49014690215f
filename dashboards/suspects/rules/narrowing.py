"""What other runs, on commits of the range, rule out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from dashboards.kit.languages import Text
from dashboards.suspects.rules import wording
from dashboards.suspects.rules.commits import Range
from dashboards.suspects.rules.terms import Trial


@dataclass
class Narrowing:
    ruled_out: dict[str, Text] = field(default_factory=dict)  # each with why
    doubted: dict[str, Text] = field(default_factory=dict)
    is_unsteady: bool = False  # it comes and goes, so the runs rule out nothing
    is_contradicted: bool = False  # it has even passed on a commit that has the fault, by another run
    fails_on_base: bool = False  # the last good commit now fails alike


def narrow(commits: Range, trials: Sequence[Trial], is_flaky: bool) -> Narrowing:
    """A run on the base counts only if it came after the pass."""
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
            found.doubted = dict.fromkeys(included[sha], wording.passed_elsewhere(sha)) | found.doubted
    return found

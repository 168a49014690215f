"""The weak evidence of a flake: nobody ran it again, but one error keeps coming and going with no change to blame."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from dashboards.flaky.rules.terms import EVIDENCE, ExecutionFailure, Past, Reason
from dashboards.flaky.rules.timelines import (
    Streak,
    Timeline,
    Timelines,
    ends_with,
    on_default_branch,
    streaks_in,
    times_passed,
)

EPISODES_NEEDED = 3  # two could be two short breaks
LONGEST_EPISODE = 2  # failures in a row; one more may be a spell


def mark_recurrences(timelines: Timelines, failures: Sequence[ExecutionFailure], past: Past) -> None:
    """Marks the errors that recur, and then the other failures that have the error of a proven flake."""
    proven = past.flake_signatures | {failure.signature for failure in failures if failure.reason in EVIDENCE}
    reproduced = {failure.signature for failure in failures if failure.reason == Reason.OWN_CHANGE}

    for signature, episodes in _episodes_by_signature(timelines).items():
        if signature in proven:
            continue
        if _may_be_separate_breaks(episodes, reproduced=signature in reproduced):
            continue

        if len(_unrelated(episodes, timelines)) >= EPISODES_NEEDED:
            proven.add(signature)
            for failure in episodes:
                failure.reason = Reason.ISOLATED

    for failure in failures:
        is_alike = bool(proven) if failure.error_is_hidden else failure.signature in proven
        if not failure.reason and is_alike:
            failure.reason = Reason.ALIKE


def _episodes_by_signature(timelines: Timelines) -> dict[int, list[ExecutionFailure]]:
    """An episode is a brief streak of one error. Its first failure stands for it."""
    episodes = defaultdict(list)
    for timeline in timelines.values():
        for streak in streaks_in(timeline):
            if not _is_brief(streak, timeline):
                continue

            unexplained = [failure for failure in streak if not failure.reason]
            for signature, alike in groupby(unexplained, attrgetter("signature")):
                episodes[signature].append(next(alike))
    return episodes


def _is_brief(streak: Streak, timeline: Timeline) -> bool:
    if ends_with(timeline, streak[-1]):
        # It may yet grow.
        return len(streak) == 1

    failed_again_when_rerun = len({failure.execution.run for failure in streak}) < len(streak)
    return len(streak) <= LONGEST_EPISODE and not failed_again_when_rerun


def _may_be_separate_breaks(episodes: Sequence[ExecutionFailure], reproduced: bool) -> bool:
    """Unrelated pull requests can each really break a test, and a generic error cannot tell those breaks apart."""
    if any(failure.execution.on_default for failure in episodes):
        return False
    return episodes[0].generic or reproduced


def _unrelated(episodes: Sequence[ExecutionFailure], timelines: Timelines) -> list[ExecutionFailure]:
    """At most one for each other branch, and each set apart from the one before."""
    unrelated: list[ExecutionFailure] = []
    branches = set()
    for failure in sorted(episodes, key=attrgetter("execution.order")):
        execution = failure.execution
        if not execution.on_default and execution.branch in branches:
            continue
        if unrelated and not _are_apart(unrelated[-1], failure, timelines):
            continue

        unrelated.append(failure)
        branches.add(execution.branch)
    return unrelated


def _are_apart(earlier: ExecutionFailure, later: ExecutionFailure, timelines: Timelines) -> bool:
    """By a pass on the default branch, so that one short break, seen in several places, counts once."""
    if earlier.execution.run == later.execution.run:
        return False

    timeline = timelines[earlier.execution.variant]
    passed_at = times_passed(on_default_branch(timeline) or timeline)
    return any(earlier.execution.at < at < later.execution.at for at in passed_at)

"""Spells of being broken: streaks of failures that the test's flake rate does not explain."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from operator import attrgetter

from dashboards.flaky.rules.terms import DAY_S, Execution, ExecutionFailure, Past, Period, Reason
from dashboards.flaky.rules.timelines import (
    Streak,
    Timeline,
    Timelines,
    ends_with,
    on_default_branch,
    streaks_in,
    times_passed,
)

BROKEN_AFTER = 3  # failures in a row, or branches in a streak; a flake often fails twice running
STALE_BRANCH_S = 14 * DAY_S  # for which a branch may still carry a break that the default branch has fixed

LONGEST_OUTAGE_S = DAY_S  # a service that stays away for longer is the project's to work around

MIN_FLAKES_FOR_A_RATE = 3  # fewer say too little about how often the error comes
MAX_FLAKES_A_STREAK = 2  # so that a second break does not pass for a high flake rate
MIN_EXPECTED_STREAKS = 0.05  # a streak that fewer than one such history in 20 would hold is not luck


@dataclass
class Spells:
    reached_default_branch: bool = False
    # By variant, from the first failure to the latest of a spell that the default branch is still in.
    unfixed: dict[int, Period] = field(default_factory=dict)

    @property
    def broken_since(self) -> float | None:
        return min((period.start for period in self.unfixed.values()), default=None)


def discount_spells(timelines: Timelines, failures: Sequence[ExecutionFailure]) -> Spells:
    """Marks the failures of each spell, and those of the branches that inherited it."""
    spells: list[Streak] = []
    result = Spells()
    for variant, timeline in timelines.items():
        on_default = _without_overtaken_passes(on_default_branch(timeline))
        for spell in _lasting_spells(on_default, timeline):
            spells.append(spell)
            if ends_with(on_default, spell[-1]) and not _is_outage(spell):
                result.unfixed[variant] = Period(spell[0].execution.at, spell[-1].execution.at)
        spells += _wide_spells(timeline)

    for together in _by_error_across_variants(timelines):
        for spell in _scattered_spells(together):
            spells.append(spell)
            if ends_with(together, spell[-1]) and not _is_outage(spell):
                _note_unfixed(spell, result)

    for spell in filter(_is_outage, spells):
        for failure in spell:
            failure.reason = Reason.OUTAGE

    for spell in filterfalse(_is_outage, spells):
        _discount_inherited(spell, timelines, failures)
        for failure in spell:
            failure.reason = Reason.SPELL
            if failure.execution.on_default:
                result.reached_default_branch = True
    return result


def continue_spells(spells: Spells, past: Past, passes: Sequence[Execution]) -> None:
    """A spell from before the executions at hand is unfixed until the test passes, even if it no longer runs."""
    for variant, earlier in past.unfixed.items():
        on_default = [execution for execution in passes if execution.variant == variant and execution.on_default]
        if not any(execution.at > earlier.end for execution in on_default):
            recent = spells.unfixed.get(variant, earlier)
            spells.unfixed[variant] = Period(min(earlier.start, recent.start), max(earlier.end, recent.end))


def _is_outage(spell: Streak) -> bool:
    is_brief = spell[-1].execution.at - spell[0].execution.at < LONGEST_OUTAGE_S
    return is_brief and all(failure.remote for failure in spell)


def _without_overtaken_passes(on_default: Timeline) -> Timeline:
    """An older commit that passes late, in a re-run or after a long wait, does not show that a newer one is mended."""
    failed_codes = set()
    newest_failure_at = -math.inf  # by when its run was created
    kept = []
    for observation in on_default:
        execution = observation.execution
        if observation.failed:
            failed_codes.add(execution.code)
            newest_failure_at = max(newest_failure_at, execution.queued_at)
        if execution.queued_at >= newest_failure_at or execution.code in failed_codes:
            kept.append(observation)
    return kept


def _lasting_spells(on_default: Timeline, timeline: Timeline) -> list[Streak]:
    spells = []
    for streak in streaks_in(on_default):
        if len(streak) >= BROKEN_AFTER and not _is_explained(streak, timeline):
            spells.append(streak)
    return spells


def _wide_spells(timeline: Timeline) -> list[Streak]:
    """A nightly may see a short break once or never, while every pull request in between fails."""
    spells = []
    for streak in streaks_in(timeline):
        branches = {failure.execution.branch for failure in streak}
        if len(branches) >= BROKEN_AFTER and not _is_explained(streak, timeline):
            spells.append(streak)
    return spells


def _by_error_across_variants(timelines: Timelines) -> Iterator[Timeline]:
    """For each error that the default branch has had in several variants, its outcomes in all of those."""
    on_default = {variant: _without_overtaken_passes(on_default_branch(each)) for variant, each in timelines.items()}
    variants_of = defaultdict(set)  # by signature
    for variant, timeline in on_default.items():
        for observation in timeline:
            if observation.failure:
                variants_of[observation.failure.signature].add(variant)

    for variants in {frozenset(variants) for variants in variants_of.values() if len(variants) > 1}:
        observations = [observation for variant in variants for observation in on_default[variant]]
        yield sorted(observations, key=attrgetter("execution.order"))


def _scattered_spells(together: Timeline) -> list[Streak]:
    """Under fail-fast only the quickest leg reports a break, so that no one variant need show it often."""
    spells = []
    for streak in streaks_in(together):
        runs = {failure.execution.run for failure in streak}
        signatures = {failure.signature for failure in streak}
        if len(runs) >= BROKEN_AFTER and len(signatures) == 1 and not _is_explained(streak, together):
            spells.append(streak)
    return spells


def _note_unfixed(spell: Streak, spells: Spells) -> None:
    for failure in spell:
        at = failure.execution.at
        known = spells.unfixed.get(failure.execution.variant, Period(at, at))
        spells.unfixed[failure.execution.variant] = Period(min(known.start, at), max(known.end, at))


def _is_explained(streak: Streak, timeline: Timeline) -> bool:
    """Whether, at the rate at which this error comes and goes at other times, such a streak was to be expected."""
    signatures = {failure.signature for failure in streak}
    first = streak[0].execution.at
    last = streak[-1].execution.at
    at_other_times = [observation for observation in timeline if not first <= observation.execution.at <= last]

    flakes = 0
    for other_streak in streaks_in(at_other_times):
        alike = [failure for failure in other_streak if failure.signature in signatures]
        flakes += min(len(alike), MAX_FLAKES_A_STREAK)
    if flakes < MIN_FLAKES_FOR_A_RATE:
        return False

    passes = len(times_passed(at_other_times))
    rate = flakes / (flakes + passes)
    expected_streaks = rate ** len(streak) * passes
    return expected_streaks >= MIN_EXPECTED_STREAKS


def _discount_inherited(spell: Streak, timelines: Timelines, failures: Sequence[ExecutionFailure]) -> None:
    """Failures with the spell's error, in any variant, while it lasted or on a branch that lacks the fix."""
    period = _period_of(spell, timelines[spell[0].execution.variant])
    signatures = {failure.signature for failure in spell}

    for failure in failures:
        if failure.reason or failure.passed_on_retry or failure.signature not in signatures:
            continue

        during = period.start < failure.execution.at < period.end
        if during or _lacks_the_fix(failure.execution, period.end, timelines):
            failure.reason = Reason.SPELL


def _period_of(spell: Streak, timeline: Timeline) -> Period:
    """From the last pass on the default branch before the spell to the first one after it."""
    first = spell[0].execution.at
    last = spell[-1].execution.at
    passed_at = times_passed(on_default_branch(timeline))

    if not passed_at:
        # Nothing dates the break, so it is taken to be a day older than its first failure.
        end = math.inf if ends_with(timeline, spell[-1]) else last + 1
        return Period(first - DAY_S, end)

    before = [at for at in passed_at if at < first]
    after = [at for at in passed_at if at > last]
    return Period(max(before, default=-math.inf), min(after, default=math.inf))


def _lacks_the_fix(execution: Execution, fixed_at: float, timelines: Timelines) -> bool:
    """Whether it ran on another branch soon after the fix, with code on which the test never passed."""
    if execution.on_default:
        return False
    if not fixed_at <= execution.at < fixed_at + STALE_BRANCH_S:
        return False

    for observation in timelines.get(execution.variant, ()):
        if not observation.failure and observation.execution.ran_same_code_as(execution):
            return False
    return True

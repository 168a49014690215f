"""Whether one test is flaky, broken or neither, and why. docs/figures.md gives the definitions."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import groupby

BROKEN_AFTER = 3
ISOLATED_NEEDED = 3
STALE_BRANCH_S = 14 * 86400  # for which a branch may still carry a break that the default branch has fixed
DEFAULT = ""  # the line of work that is the default branch


class State(StrEnum):
    FLAKY = "flaky"
    RECOVERED = "recovered"
    BROKEN = "broken"
    FIXED = "fixed"


class Reason(StrEnum):
    """Evidence, strongest first, and then what is discounted."""

    RETRY = "retry"
    ATTEMPT = "attempt"
    COMMIT = "commit"
    ISOLATED = "isolated"
    ALIKE = "alike"
    MACHINE = "machine"
    INTERRUPTED = "interrupted"
    MASS = "mass"
    CASCADE = "cascade"
    SPELL = "spell"
    OWN_CHANGE = "own-change"
    UNEXPLAINED = "unexplained"


EVIDENCE = (Reason.RETRY, Reason.ATTEMPT, Reason.COMMIT, Reason.ISOLATED, Reason.ALIKE)


@dataclass(slots=True, eq=False)
class Sitting:
    """A session, as far as judging needs it."""

    id: int
    at: float
    variant: int
    run: int
    attempt: int
    line: str  # of work: DEFAULT, a pull request or a branch
    code: Hashable  # equal only where the same code is known to have run
    packages: int | None = None
    failed: int = 0
    executed: int = 0
    place: Hashable = None  # the shard, and the session's position in its job
    quiet: bool = False  # complete, with passes that it does not name


@dataclass(slots=True, eq=False)
class Miss:
    """A failure, or a pass that needed a retry."""

    sitting: Sitting
    signature: int
    generic: bool = False
    passed_on_retry: bool = False
    follows: bool = False  # another test had already failed in the session
    same_error_as_first: bool = False
    own_error: bool = True  # no other test in the repository has failed with this error
    reason: Reason | None = None  # given beforehand for a machine fault or an interruption
    witness: Sitting | None = None  # the pass that makes it evidence
    inferred: bool = False
    id: int = 0


@dataclass
class Judgement:
    state: State | None
    flakes: list[Miss]
    counted: list[Miss]  # the failures behind the state
    executions: list[Sitting]
    broken_since: float | None = None
    inferred: set[Sitting] = field(default_factory=set)


Outcome = tuple[Sitting, Miss | None]


def interval(failures: int, executions: int) -> tuple[float, float]:
    """Wilson's 95% interval."""
    if not executions:
        return 0.0, 1.0
    rate, z2 = min(1.0, failures / executions), 1.96**2 / executions
    reach = math.sqrt(rate * (1 - rate) * z2 + z2**2 / 4)
    return max(0.0, (rate + z2 / 2 - reach) / (1 + z2)), min(1.0, (rate + z2 / 2 + reach) / (1 + z2))


def inferred_passes(misses: Sequence[Miss], named: Sequence[Sitting], quiet: Iterable[Sitting]) -> list[Sitting]:
    """Quiet output names no passes. A complete session where the test is known to run, without its failure, is one."""
    places = {(miss.sitting.variant, miss.sitting.place) for miss in misses}
    seen = {(s.variant, s.run, s.attempt) for s in (*named, *(miss.sitting for miss in misses))}
    found = {}
    for sitting in quiet:
        if (sitting.variant, sitting.place) in places and (
            key := (sitting.variant, sitting.run, sitting.attempt)
        ) not in seen:
            found[key] = sitting
    return list(found.values())


def judge(misses: Sequence[Miss], named_passes: Sequence[Sitting], quiet: Iterable[Sitting] = ()) -> Judgement:
    """Sets each miss's reason. The result does not depend on the order of the arguments' items."""
    misses = sorted(misses, key=lambda miss: _order(miss.sitting))
    inferred = set(inferred_passes(misses, named_passes, sorted(quiet, key=_order)))
    missed = {miss.sitting for miss in misses}
    passes = [sitting for sitting in (*named_passes, *inferred) if sitting not in missed]
    _discount_followers(misses, passes)
    timelines: dict[int, list[Outcome]] = defaultdict(list)
    outcomes: list[Outcome] = [(sitting, None) for sitting in passes]
    outcomes += [(miss.sitting, miss) for miss in misses if not miss.reason or _may_show_a_break(miss)]
    for outcome in sorted(outcomes, key=lambda outcome: _order(outcome[0])):
        timelines[outcome[0].variant].append(outcome)
    timelines = {variant: line for variant, line in timelines.items() if any(miss for _, miss in line)}
    spells, broken_since = _find_spells(timelines, misses)
    timelines = {variant: [o for o in line if not (o[1] and o[1].reason)] for variant, line in timelines.items()}
    for timeline in timelines.values():
        _find_reversals(timeline, inferred)
    _find_isolated(timelines, misses)
    flakes = [miss for miss in misses if miss.reason in EVIDENCE]
    if broken_since is not None or (spells and not flakes):
        counted = [miss for miss in misses if miss.reason == Reason.SPELL]
        state = State.FIXED if broken_since is None else State.BROKEN
        return Judgement(state, flakes, counted, _executions(timelines, counted), broken_since, inferred)
    executions = _executions(timelines, flakes)
    return Judgement(_flaky_state(flakes, executions), flakes, flakes, executions, None, inferred)


def _order(sitting: Sitting) -> tuple[float, int, int, int, str]:
    return sitting.at, sitting.run, sitting.attempt, sitting.variant, str(sitting.place)


def _failed(outcome: Outcome) -> bool:
    return bool(outcome[1] and not outcome[1].passed_on_retry)


def _executions(timelines: dict[int, list[Outcome]], counted: Sequence[Miss]) -> list[Sitting]:
    variants = {miss.sitting.variant for miss in counted}
    passes = [sitting for variant in variants for sitting, miss in timelines.get(variant, ()) if not miss]
    return sorted([*passes, *(miss.sitting for miss in counted)], key=lambda sitting: sitting.at)


def _flaky_state(flakes: Sequence[Miss], executions: Sequence[Sitting]) -> State | None:
    if not flakes:
        return None
    since = sum(sitting.at > flakes[-1].sitting.at for sitting in executions)
    # One more execution than was seen, so that a test which flaked on its first run does not get a rate of 1.
    rate = len(flakes) / (len(executions) - since + 1)
    return State.RECOVERED if (1 - rate) ** since <= 0.05 else State.FLAKY


def _discount_followers(misses: Sequence[Miss], passes: Sequence[Sitting]) -> None:
    for miss in misses:
        if not miss.reason and miss.sitting.executed >= 10 and miss.sitting.failed > miss.sitting.executed / 2:
            miss.reason = Reason.MASS
    by_signature = defaultdict(list)
    for miss in misses:
        if not miss.reason and not miss.passed_on_retry:
            by_signature[miss.signature].append(miss)
    for alike in by_signature.values():
        if all(miss.follows for miss in alike):
            # Where nearly every session has some failure, coming after one says nothing.
            beside = [s.failed > 0 for s in passes if s.variant == alike[0].sitting.variant]
            chance = (sum(beside) / len(beside)) ** len(alike) if beside else 0
            if chance < 0.2 or not all(miss.own_error for miss in alike):
                for miss in alike:
                    miss.reason = Reason.CASCADE


def _may_show_a_break(miss: Miss) -> bool:
    """The first failure of a mass failure may be its cause, and two tests may be broken at once."""
    if miss.reason == Reason.MASS:
        return not miss.follows
    return miss.reason == Reason.CASCADE and (miss.own_error or miss.same_error_as_first)


def _streaks(outcomes: Iterable[Outcome]) -> list[list[Miss]]:
    return [[miss for _, miss in group if miss] for failed, group in groupby(outcomes, _failed) if failed]


def _find_spells(timelines: dict[int, list[Outcome]], misses: Sequence[Miss]) -> tuple[list[list[Miss]], float | None]:
    """Marks the streaks that the test's flake rate does not explain, and the branches that inherited them."""
    spells, broken_since = [], None
    for timeline in timelines.values():
        on_default = [outcome for outcome in timeline if outcome[0].line == DEFAULT]
        lasting = [streak for streak in _streaks(on_default) if len(streak) >= BROKEN_AFTER]
        # A nightly may see a short break once or never, while every pull request in between fails.
        wide = [streak for streak in _streaks(timeline) if len({miss.sitting.line for miss in streak}) >= BROKEN_AFTER]
        for streak in (*lasting, *wide):
            if not _is_explained(streak, timeline):
                spells.append(streak)
                if on_default and streak[-1] is on_default[-1][1] and any(streak is each for each in lasting):
                    broken_since = min(streak[0].sitting.at, broken_since or math.inf)
    for spell in spells:
        start, end = _bounds(spell, timelines[spell[0].sitting.variant])
        signatures = {miss.signature for miss in spell}
        for miss in misses:
            stale = miss.sitting.line != DEFAULT and end <= miss.sitting.at < end + STALE_BRANCH_S
            within = start < miss.sitting.at < end or (stale and not _passes_on_its_code(miss, timelines))
            if within and miss.signature in signatures and not miss.reason and not miss.passed_on_retry:
                miss.reason = Reason.SPELL
        for miss in spell:
            miss.reason = Reason.SPELL
    return [spell for spell in spells if any(miss.sitting.line == DEFAULT for miss in spell)], broken_since


def _bounds(spell: Sequence[Miss], timeline: Sequence[Outcome]) -> tuple[float, float]:
    """From the last pass on the default branch before the spell to the first one after it."""
    first, last = spell[0].sitting.at, spell[-1].sitting.at
    passes = [outcome[0].at for outcome in timeline if outcome[0].line == DEFAULT and not _failed(outcome)]
    if not passes:
        return first - 86400, max([last + 1, *[math.inf for outcome in timeline[-1:] if outcome[1] is spell[-1]]])
    return max((at for at in passes if at < first), default=-math.inf), min(
        (at for at in passes if at > last), default=math.inf
    )


def _passes_on_its_code(miss: Miss, timelines: dict[int, list[Outcome]]) -> bool:
    return any(not other and _same(sitting, miss.sitting) for sitting, other in timelines.get(miss.sitting.variant, ()))


def _is_explained(streak: Sequence[Miss], timeline: Sequence[Outcome]) -> bool:
    """Whether, at the rate at which this error comes and goes at other times, such a streak was to be expected."""
    signatures, first, last = {miss.signature for miss in streak}, streak[0].sitting.at, streak[-1].sitting.at
    others = [outcome for outcome in timeline if not first <= outcome[0].at <= last]
    # Each other streak counts at most twice, so that a second break does not pass for a high flake rate.
    flakes = sum(min(2, sum(miss.signature in signatures for miss in each)) for each in _streaks(others))
    passes = sum(not _failed(outcome) for outcome in others)
    return flakes >= 3 and (flakes / (flakes + passes)) ** len(streak) * passes >= 0.05


def _same(one: Sitting, other: Sitting) -> bool:
    """The same code, and no sign that a dependency moved."""
    return one.code == other.code and (one.packages == other.packages or None in (one.packages, other.packages))


def _find_reversals(timeline: Sequence[Outcome], inferred: set[Sitting]) -> None:
    passes_by_code, by_line = defaultdict(list), defaultdict(list)
    for outcome in timeline:
        by_line[outcome[0].line].append(outcome)
        if not _failed(outcome):
            passes_by_code[outcome[0].code].append(outcome[0])
    for line, outcomes in by_line.items():
        for streak in _streaks(outcomes):
            for miss in streak:
                own = miss.sitting
                passes = [sitting for sitting in passes_by_code[own.code] if _same(sitting, own)]
                reruns = [sitting for sitting in passes if sitting.run == own.run and sitting.attempt >= own.attempt]
                reruns = [sitting for sitting in reruns if _order(sitting) > _order(own)]
                # A pass and then failures that last is how a dependency's release looks.
                brief = len(streak) == 1 and outcomes[-1][1] is not miss
                others = [sitting for sitting in passes if brief or (sitting.at > own.at and len(streak) == 1)]
                if witnesses := reruns or others:
                    miss.witness, miss.inferred = witnesses[0], witnesses[0] in inferred
                    same_job = reruns and reruns[0].attempt == own.attempt
                    miss.reason = Reason.RETRY if same_job else Reason.ATTEMPT if reruns else Reason.COMMIT
                elif line != DEFAULT and len(streak) > 1:
                    miss.reason = Reason.OWN_CHANGE
    for _, retried in timeline:
        if retried and retried.passed_on_retry:
            retried.reason = Reason.RETRY


def _find_isolated(timelines: dict[int, list[Outcome]], misses: Sequence[Miss]) -> None:
    """Failures that nobody re-ran are evidence if one error keeps coming and going where no change explains it."""
    episodes = defaultdict(list)
    for timeline in timelines.values():
        for streak in _streaks(timeline):
            if (len(streak) <= 2 and timeline[-1][1] is not streak[-1]) or len(streak) == 1:
                for signature, alike in groupby([m for m in streak if not m.reason], lambda miss: miss.signature):
                    episodes[signature].append(next(alike))
    proven = {miss.signature for miss in misses if miss.reason in EVIDENCE}
    reproduced = {miss.signature for miss in misses if miss.reason == Reason.OWN_CHANGE}
    for signature, found in episodes.items():
        if signature not in proven and _are_unrelated(found, timelines, signature in reproduced):
            proven.add(signature)
            for miss in found:
                miss.reason = Reason.ISOLATED
    for miss in misses:
        if not miss.reason and miss.signature in proven:
            miss.reason = Reason.ALIKE
        elif not miss.reason:
            miss.reason = Reason.UNEXPLAINED if miss.sitting.line == DEFAULT else Reason.OWN_CHANGE


def _are_unrelated(found: Sequence[Miss], timelines: dict[int, list[Outcome]], reproduced: bool) -> bool:
    def separated(earlier: Miss, later: Miss) -> bool:
        """By a pass on the default branch, so that one short break, seen in several places, counts once."""
        timeline = timelines[earlier.sitting.variant]
        anchors = [o for o in timeline if o[0].line == DEFAULT] or timeline
        return any(earlier.sitting.at < o[0].at < later.sitting.at and not _failed(o) for o in anchors)

    apart: list[Miss] = []
    for miss in sorted(found, key=lambda miss: _order(miss.sitting)):
        again = miss.sitting.line != DEFAULT and any(other.sitting.line == miss.sitting.line for other in apart)
        if not again and (not apart or (miss.sitting.run != apart[-1].sitting.run and separated(apart[-1], miss))):
            apart.append(miss)
    # Unrelated pull requests can each really break a test, and a generic error cannot tell those breaks apart.
    anchored = any(miss.sitting.line == DEFAULT for miss in found) or not (found[0].generic or reproduced)
    return len(apart) >= ISOLATED_NEEDED and anchored

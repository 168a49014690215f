"""Choosing among clues, by signals that hold in any project."""

import math
from collections.abc import Sequence
from itertools import pairwise

from msgspec.structs import replace

from ingest.parsers.logs.clues.clue import Clue
from ingest.parsers.logs.clues.forms import Kind
from ingest.parsers.logs.clues.wrappers import is_abort, is_death_notice, is_echo, is_vague, speaks_of_a_tool
from ingest.parsers.logs.prefixes import Mark
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Category

# How surely a line of each form is an error that stops a step. Only the differences matter.
STRENGTH = {
    Kind.DIAGNOSTIC: 105,
    Kind.VERDICT: 92,
    Kind.FATAL_WARNING: 85,
    Kind.EXCEPTION: 80,
    Kind.ASSERTION: 78,
    Kind.COMPLAINT: 68,
    Kind.LABELLED: 64,
    Kind.FAILED_TEST: 60,
    Kind.LOGGED: 48,
    Kind.DIFFERENCE: 44,
    Kind.WORDED: 36,
    Kind.PLAIN: 25,
    Kind.SUCCESS: 0,
}
CLEAR = STRENGTH[Kind.ASSERTION]  # from here up, a line needs nothing else to speak for it
WRAPPER_STRENGTH = 10
EXPLAINED_WRAPPER_STRENGTH = 52  # a rule knows something in it, such as the signal that killed the process
PLAYED_DOWN_PENALTY = 32
ECHO_PENALTY = 15
VAGUE_PENALTY = 30  # puts it just under a line that gives a reason in any words
OUTLIVED_PENALTY = 46  # the next thing that a tool said of itself is that it ended well
WORK_WENT_ON_PENALTY = 12  # its tool failed, but a later one ended well
UNCONFIRMED_PENALTY = 15  # such as a probe of the compiler, which is meant to fail
DIED_OF_OTHER_CAUSE_PENALTY = 70  # of a tool's error, when the step went on to a death of its own
LAST_WORD_BONUS = 20  # a shell stops at the command that fails, so a complaint that ends the step is why
AFTER_FAILED_TEST_BONUS = 16
AFTER_FAILED_TEST_LINES = 6

# A line that a rule knows is at least a labelled error. Faults of the machine explain the errors around them.
RULE_BONUS = 8
ROOT_FAULT_BONUS = 28
ROOT_FAULTS = frozenset({Category.DISK, Category.GPU, Category.OOM, Category.RUNNER_LOST})
FATAL_FAULTS = frozenset({Category.CRASH, Category.TIMEOUT, Category.NCCL})
_NAMED_FAULTS = ROOT_FAULTS | FATAL_FAULTS | {Category.NETWORK, Category.DEPENDENCY}

# A step dies of its last errors. The penalty grows by so much each time the distance from the end doubles.
PENALTY_PER_DOUBLING = 6
NEAR_LINES = 8
# Once a tool has said that it failed, what follows is mostly clearing up, and counts for little.
WEIGHT_OF_AFTERMATH = 0.15

MIN_LIST_LENGTH = 4
LIST_GAP = 40  # lines; enough for an error with its quoted source
# Within so many lines, a build that a compiler has stopped says so, and a script whose command complained ends.
_REACHES = {Kind.DIAGNOSTIC: 500, Kind.COMPLAINT: 15}
BURST_GAP = 200  # lines; exceptions further apart belong to different events
# Errors of these kinds come in runs with at most such gaps, and the first of a run explains the rest.
_RUN_GAPS = {Kind.DIAGNOSTIC: 400, Kind.VERDICT: 400, Kind.LABELLED: 4, Kind.LOGGED: 4, Kind.FAILED_TEST: 30}
DEATH_REACH = 30  # lines from a fault to the word that its process died

_OF_LINKER = Pattern(r"undefined reference|\bld(?:\.\w+)?: ")


def strength(clue: Clue) -> int:
    names_fault = clue.category in _NAMED_FAULTS
    if clue.is_wrapper:
        return EXPLAINED_WRAPPER_STRENGTH if names_fault else WRAPPER_STRENGTH

    points = STRENGTH[clue.kind]
    if clue.category and clue.kind is not Kind.LOGGED:
        points = max(points, STRENGTH[Kind.LABELLED])

    if clue.category in ROOT_FAULTS or clue.category in FATAL_FAULTS:
        points += ROOT_FAULT_BONUS
    elif names_fault:
        points += RULE_BONUS

    if clue.is_played_down and clue.kind is not Kind.FATAL_WARNING:
        points -= PLAYED_DOWN_PENALTY
    elif clue.kind is Kind.LABELLED and not clue.category and is_vague(clue.text):
        points -= VAGUE_PENALTY
    return points


def scores(clues: Sequence[Clue], end: int) -> list[float]:
    """Each clue's strength, given its neighbours and its distance from `end`, which is a position."""
    found = []
    last_failed_test = -math.inf
    has_wrapper = any(clue.is_wrapper for clue in clues)  # then it may only be clearing up after a failure
    death = own_death(clues, end)
    for clue, penalty in zip(clues, _penalties_for_what_follows(clues, end), strict=True):
        score = strength(clue) - penalty
        if clue.kind is Kind.FAILED_TEST:
            last_failed_test = clue.position
        elif clue.position - last_failed_test <= AFTER_FAILED_TEST_LINES:
            score += AFTER_FAILED_TEST_BONUS
        if clue.kind is Kind.COMPLAINT and clue.position == end and not has_wrapper:
            score += LAST_WORD_BONUS
        if clue.raised and is_echo(clue.text):
            score -= ECHO_PENALTY
        if death and clue.line < death.line and _is_of_another_program(clue):
            score -= DIED_OF_OTHER_CAUSE_PENALTY
        found.append(score)
    return found


def _is_of_another_program(clue: Clue) -> bool:
    return clue.kind in (Kind.DIAGNOSTIC, Kind.COMPLAINT) and clue.category not in ROOT_FAULTS | FATAL_FAULTS


def own_death(clues: Sequence[Clue], end: int) -> Clue | None:
    """What ended the step, if no compiler, linter or test before it can have led to that.

    Such a tool was then only probed, or allowed to fail.
    """
    for clue in reversed(clues):
        if end - clue.position > NEAR_LINES:
            break
        if clue.is_wrapper:
            if clue.category in (Category.OOM, Category.CRASH):
                return clue
            end = clue.position
        elif clue.ends_traceback and clue.raised:
            is_own = not (clue.chained or clue.is_played_down or speaks_of_a_tool(clue.text))
            return clue if is_own else None
        elif strength(clue) >= STRENGTH[Kind.LOGGED]:
            break
    return None


def _penalties_for_what_follows(clues: Sequence[Clue], end: int) -> list[float]:
    penalties = []
    next_wrapper = end
    is_outlived = False
    work_went_on = False
    for clue in reversed(clues):
        distance = next_wrapper - clue.position + (end - next_wrapper) * WEIGHT_OF_AFTERMATH
        penalty = PENALTY_PER_DOUBLING * math.log2(1 + max(distance, 0) / NEAR_LINES)
        if distance > _REACHES.get(clue.kind, math.inf):
            penalty += UNCONFIRMED_PENALTY
        if is_outlived and clue.kind is not Kind.VERDICT:
            penalty += OUTLIVED_PENALTY
        elif work_went_on:
            penalty += WORK_WENT_ON_PENALTY
        penalties.append(penalty)

        if clue.kind is Kind.SUCCESS:
            is_outlived = True
            work_went_on = True
        elif clue.is_wrapper and not clue.is_played_down:
            next_wrapper = clue.position
            is_outlived = False
    return penalties[::-1]


def best_of_step(clues: Sequence[Clue], end: int, min_score: float = -math.inf) -> Clue | None:
    """The error that a step died of. None if no clue reaches `min_score`."""
    if not clues:
        return None

    scored = scores(clues, end)
    index = max(reversed(range(len(clues))), key=scored.__getitem__)
    if scored[index] < min_score:
        return None

    best = clues[index]
    if best.raised and not best.is_wrapper:
        best = _root_exception(_burst_around(clues, best), best)
    elif best.category in FATAL_FAULTS:
        best = _reason_behind(clues[:index], best)
    elif not best.is_wrapper:
        best = _first_of_run(clues[:index], best)

    best = _first_of_list(clues, best)
    return next((clue for clue in clues if clue.text == best.text and strength(clue) >= strength(best)), best)


def _first_of_run(earlier: Sequence[Clue], best: Clue) -> Clue:
    gap = _RUN_GAPS.get(best.kind, 0)
    first = best
    reach = best.position
    for clue in reversed(earlier):
        begins_report = clue.kind is Kind.FAILED_TEST and best.kind in (Kind.LABELLED, Kind.LOGGED)
        if reach - clue.position > gap or begins_report or clue.kind is Kind.SUCCESS:
            break
        if clue.kind is best.kind and _can_lead_to(clue, best):
            reach = clue.position
            if strength(clue) >= strength(best):
                first = clue
    return first


def _can_lead_to(earlier: Clue, later: Clue) -> bool:
    """Linking comes last, so a linker's error before a compiler's belongs to another build."""
    return not _OF_LINKER.search(earlier.text) or bool(_OF_LINKER.search(later.text))


def _first_of_list(clues: Sequence[Clue], best: Clue) -> Clue:
    """Many errors of one shape are a tool's list of faults. Its first stays the same when it grows."""
    earlier = [clue for clue in clues if clue.line < best.line]
    listed = [best]
    for above, clue in reversed(list(pairwise([best, *earlier]))):
        if clue.kind is Kind.SUCCESS or listed[-1].position - clue.position > LIST_GAP:
            break
        if clue.kind is not best.kind or strength(clue) < strength(best):
            continue

        # Exceptions are a list only under tests' names. Elsewhere a program outlives all but its last.
        is_sibling = above.kind is Kind.FAILED_TEST if best.raised else clue.text[:2] == best.text[:2]
        if is_sibling:
            listed.append(clue)

    return listed[-1] if len(listed) >= MIN_LIST_LENGTH else best


def _reason_behind(earlier: Sequence[Clue], fault: Clue) -> Clue:
    """A process often aborts, or a collective gives up, because of an exception just before."""
    near = [clue for clue in earlier if fault.position - clue.position <= NEAR_LINES]
    exceptions = [clue for clue in near if clue.raised and strength(clue) >= CLEAR]
    if fault.category == Category.TIMEOUT:
        return fault
    if exceptions:
        return exceptions[-1]
    if not is_death_notice(fault.text):
        return fault

    in_reach = [clue for clue in earlier if fault.position - clue.position <= DEATH_REACH]
    last_words = [clue for clue in in_reach if _may_be_last_words(clue)]
    if faults := [clue for clue in last_words if clue.category in ROOT_FAULTS | FATAL_FAULTS]:
        return min(faults, key=lambda clue: clue.rank)

    # A program aborts on purpose, having said why. Other signals come unannounced.
    just_before = [clue for clue in last_words if fault.position - clue.position <= NEAR_LINES]
    if just_before and is_abort(fault.text):
        return replace(just_before[-1], category=just_before[-1].category or fault.category)
    return fault


def _may_be_last_words(clue: Clue) -> bool:
    is_error = not clue.is_wrapper and not clue.is_played_down and strength(clue) >= STRENGTH[Kind.LOGGED]
    return is_error and clue.kind is not Kind.FAILED_TEST and not is_death_notice(clue.text)


def _burst_around(clues: Sequence[Clue], member: Clue) -> list[Clue]:
    """The exceptions of one event."""
    burst: list[Clue] = []
    for clue in clues:
        if not clue.raised or (clue.is_played_down and clue is not member):
            continue
        if burst and clue.position - burst[-1].position > BURST_GAP and not clue.is_wrapper:
            if clue.line > member.line:
                break
            burst = []
        burst.append(clue)
    return burst


def _root_exception(burst: Sequence[Clue], best: Clue) -> Clue:
    chains = chains_of(burst)
    several_processes = any(clue.is_wrapper or Mark.PROCESS in clue.parts.marks for clue in burst)
    if several_processes:
        return _first_to_fail([_telling(chain) for chain in chains])

    own_chain = next(chain for chain in chains if any(clue is best for clue in chain))
    return _telling(own_chain)


def chains_of(exceptions: Sequence[Clue]) -> list[list[Clue]]:
    """Exceptions that led to each other within one process, without the wrappers."""
    chains: list[list[Clue]] = []
    open_chains: dict[str, list[Clue]] = {}
    for clue in exceptions:
        process = clue.parts.process
        if not clue.chained or process not in open_chains:
            open_chains[process] = []
            chains.append(open_chains[process])
        if not clue.is_wrapper:
            open_chains[process].append(clue)
    return [chain for chain in chains if chain]


def _telling(chain: Sequence[Clue]) -> Clue:
    """The one that a rule knows best, or else the last: Python's outermost, and Java's root cause."""
    known = min(chain, key=lambda clue: clue.rank)
    return known if known.category else chain[-1]


def _first_to_fail(exceptions: Sequence[Clue]) -> Clue:
    """Of several processes, the first to raise is the cause, and a collective's error is only its effect."""
    own = [clue for clue in exceptions if not is_echo(clue.text)] or exceptions
    faults = [clue for clue in own if clue.category in ROOT_FAULTS]
    if faults:
        return min(faults, key=lambda clue: clue.rank)
    return next((clue for clue in own if clue.category != Category.NCCL), own[0])


def innermost_of_test(clues: Sequence[Clue], wrapped: bool = False) -> Clue | None:
    """What pytest marks is the test's own error. Its output counts only when that error is a wrapper.

    `wrapped` says that the clues are only what the test's processes printed, without its own exception.
    """
    if by_rule := [clue for clue in clues if clue.by_rule]:
        return min(by_rule, key=lambda clue: clue.rank)

    marked = [clue for clue in clues if clue.marked]
    if own := [clue for clue in marked if not clue.is_wrapper]:
        return _telling(own)

    wrappers = marked or [clue for clue in clues if clue.is_wrapper and (clue.raised or clue.category)]
    telling = [clue for clue in clues if not clue.is_wrapper and strength(clue) >= STRENGTH[Kind.LOGGED]]
    errors = [clue for clue in telling if clue.kind is not Kind.FAILED_TEST]
    inner = best_of_step(errors, clues[-1].position) if errors else None
    if not inner:
        if wrappers:  # a launcher says of which signal a rank died
            wrappers = [*(clue for clue in clues if clue.category and "(exitcode: -" in clue.text), *wrappers]
        return min(reversed(wrappers), key=lambda clue: clue.rank, default=None)

    if inner.raised and (wrapped or wrappers):
        return _first_to_fail([_telling(chain) for chain in chains_of(_burst_around(clues, inner))])
    return inner


def roots_in_order(clues: Sequence[Clue]) -> list[Clue]:
    """The exceptions that a run of tests printed, each once however many processes repeated it."""
    exceptions = [clue for clue in clues if clue.raised and not clue.is_played_down and not is_echo(clue.text)]
    roots: list[Clue] = []
    for chain in chains_of(exceptions):
        root = _telling(chain)
        if not roots or roots[-1].text != root.text:
            roots.append(root)
    return roots

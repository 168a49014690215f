"""How a commit stands, from its own runs and from what the commit before it carried."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from statistics import median_low
from typing import NamedTuple

from dashboards.branch.memory import LEAVE_LASTS, Memory, ran_always
from dashboards.branch.results import as_at_first, merged
from dashboards.branch.terms import (
    DECIDED,
    GREEN,
    RED,
    Carried,
    Cell,
    CommitState,
    JobKey,
    JobState,
    Light,
    Push,
    RedJob,
    Sheet,
    Sizes,
    Trigger,
)

USUAL_FROM = 8  # tested commits
NEARLY_A_DAY = timedelta(hours=22)  # schedules start late
ONE_PUSH = timedelta(seconds=10)  # in which all its runs are created

_UNSETTLED = frozenset({JobState.INFRASTRUCTURE, JobState.CANCELLED, JobState.UNKNOWN, JobState.FOLLOWS})
_OPEN = _UNSETTLED | {JobState.RUNNING}


class Judged(NamedTuple):
    state: CommitState
    carried: Carried


def judge(before: Carried, at: datetime, sheets: Sequence[Sheet], retired: Collection[int] = ()) -> Judged:
    """`sheets` are the commit's runs of workflows that test, oldest first."""
    memory = Memory(before)
    sheets = [memory.learn(sheet) for sheet in sheets]

    # Where pushes are tested, they alone turn the light: a nightly tries few commits, and often other things.
    pushed = [sheet for sheet in sheets if sheet.trigger == Trigger.PUSH and sheet.cells]
    tests_pushes = before.tests_pushes or bool(pushed)
    leading = pushed if tests_pushes else sheets
    earlier_sizes = before.sizes if tests_pushes == before.tests_pushes else []

    results = merged(sheets)
    first_results = merged([as_at_first(sheet) for sheet in leading])
    leading_results = {key: _at_best(cell, results.get(key)) for key, cell in first_results.items()}
    size = Counter(key[0] for key, cell in leading_results.items() if cell.state in DECIDED - {JobState.UNTESTED})
    has_run = {sheet.workflow_id for sheet in leading}
    leading_states = _states(leading_results.values())

    start = _start_of_push(before.push, at, has_run) if pushed else None
    if start:
        earlier_sizes = earlier_sizes[:-1] if start.size else earlier_sizes
        size.update(dict(start.size))
        has_run.update(start.workflow_ids)
        leading_states.update(start.states)
    sizes = [*earlier_sizes, sorted(size.items())][-USUAL_FROM:] if size else earlier_sizes
    push = Push(at, sorted(has_run), sorted(size.items()), sorted(leading_states & _OPEN)) if pushed else None

    memory.forget(at, sizes, retired)
    red = list(memory.red.values())
    blocking = [each for each in red if (each.trigger == Trigger.PUSH or not tests_pushes) and not each.had_passed]
    usual = _usual(earlier_sizes, retired)
    first_run_at = before.first_run_at or (sheets[0].created_at if sheets else None)
    has_seen_a_day = before.has_seen_a_day or tests_pushes or _spans_a_day(first_run_at, sheets)
    is_too_early = not has_seen_a_day and any(sheet.trigger == Trigger.SCHEDULE for sheet in sheets)
    is_partial = is_too_early or _is_partial(leading_results, size, usual)

    state = _state(_states(results.values()), blocking, is_tested=bool(size), is_partial=is_partial or bool(start))
    leading_state = _state(leading_states, blocking, is_tested=bool(size), is_partial=is_partial)
    # A commit that path filters spared has changed nothing that the rest would test. A nightly has no such filter.
    was_spared = tests_pushes and not any(ran_always(pk, earlier_sizes) for pk in usual.keys() - has_run)
    # Where each run has a hash of its own, a nightly's is no new commit.
    is_split = bool(start) if pushed else before.is_split
    stays_green = (was_spared or (is_split and not pushed)) and before.light == Light.GREEN
    carried = Carried(
        red=sorted(red, key=lambda each: (each.workflow_id, each.job)),
        allowed=[leave for _key, leave in sorted(memory.allowed.items()) if at - leave.seen_at < LEAVE_LASTS],
        sizes=sizes,
        dropped=[each for _key, each in sorted(memory.dropped.items())],
        rosters=sorted(memory.rosters.items()),
        push=push or (before.push if before.push and at - before.push.at <= ONE_PUSH else None),
        is_split=is_split,
        tests_pushes=tests_pushes,
        first_run_at=None if has_seen_a_day else first_run_at,
        has_seen_a_day=has_seen_a_day,
        light=_light(leading_state, blocking, stays_green),
    )
    return Judged(state, carried)


def _start_of_push(push: Push | None, at: datetime, workflow_ids: set[int]) -> Push | None:
    """Other workflows that began in the same moment under another hash are the same push's."""
    return push if push and at - push.at <= ONE_PUSH and workflow_ids.isdisjoint(push.workflow_ids) else None


def _spans_a_day(first_run_at: datetime | None, sheets: Sequence[Sheet]) -> bool:
    return first_run_at is not None and any(sheet.created_at - first_run_at >= NEARLY_A_DAY for sheet in sheets)


def _at_best(pushed: Cell, of_all_runs: Cell | None) -> Cell:
    """Another run of the commit may have made good what its push did not pass."""
    return of_all_runs if of_all_runs and of_all_runs.state in GREEN else pushed


def _usual(sizes: Sizes, retired: Collection[int]) -> dict[int, int]:
    """How many jobs each workflow runs, for those that run on most commits."""
    by_commit = [dict(size) for size in sizes]
    workflow_ids = {workflow_id for size in by_commit for workflow_id in size if workflow_id not in retired}
    usual = {pk: median_low(size.get(pk, 0) for size in by_commit) for pk in workflow_ids}
    return {pk: jobs for pk, jobs in usual.items() if jobs}


def _is_partial(results: dict[JobKey, Cell], size: Counter[int], usual: dict[int, int]) -> bool:
    with_untested = {key[0] for key, cell in results.items() if cell.state == JobState.UNTESTED}
    return any(2 * size[pk] <= jobs or (pk in with_untested and size[pk] < jobs) for pk, jobs in usual.items())


def _states(cells: Collection[Cell]) -> set[JobState]:
    return {JobState.RUNNING if cell.is_rerunning and cell.state not in RED else cell.state for cell in cells}


def _state(states: set[JobState], blocking: Sequence[RedJob], is_tested: bool, is_partial: bool) -> CommitState:
    if JobState.FAILED in states:
        return CommitState.FAILED
    if JobState.RUNNING in states:
        return CommitState.RUNNING
    if any(each.is_certain for each in blocking):
        return CommitState.STILL_RED
    if states & _UNSETTLED or blocking:
        return CommitState.UNSETTLED
    if not is_tested:
        return CommitState.PARTIAL if states & GREEN else CommitState.UNTESTED
    return CommitState.PARTIAL if is_partial else CommitState.PASSED


def _light(state: CommitState, blocking: Sequence[RedJob], stays_green: bool) -> Light:
    if state == CommitState.FAILED or any(each.is_certain for each in blocking):
        return Light.RED
    if state == CommitState.PASSED:
        return Light.GREEN
    return Light.GREEN if stays_green and state in (CommitState.PARTIAL, CommitState.UNTESTED) else Light.UNKNOWN

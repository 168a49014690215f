"""A stage of a plan, with what it would cost and what it takes for granted."""

from collections.abc import Iterator
from typing import NamedTuple

from dashboards.kit import words
from dashboards.paths import planning
from dashboards.paths.changes import Change, Deal, Sooner, Traffic
from dashboards.paths.planning import Stage
from dashboards.queue.pools import name_of
from dashboards.workflows.advice.knowledge import JobKnowledge
from dashboards.workflows.advice.room import Room, at_its_peak
from dashboards.workflows.advice.shapes import AdvisedChange, Suggestion
from dashboards.workflows.advice.wording import action, long_tests, quoted

NOTABLY_LONGER = 1.05


class _Needed(NamedTuple):
    assumption: str = ""
    condition: str = ""  # ends the action, where all of its gain is at stake


def suggestion(stage: Stage, before_s: float, after_s: float, knowledge: JobKnowledge, room: Room) -> Suggestion:
    changes = [_advised(change, stage.before) for change in stage.changes]
    assumptions = [text for change in stage.changes for text in _assumptions(change, stage, knowledge)]
    needed = _room_needed(stage, after_s, knowledge, room)
    return Suggestion(
        action=action(changes) + needed.condition,
        changes=changes,
        before_p50_s=round(before_s),
        after_p50_s=round(after_s),
        extra_runner_s=round(max(0, stage.after.runner_s - stage.before.runner_s)),
        assumptions=list(filter(None, dict.fromkeys([*assumptions, needed.assumption]))),
    )


def _advised(change: Change, before: Traffic) -> AdvisedChange:
    if isinstance(change, Sooner):
        return AdvisedChange(kind="sooner", jobs=change.names, without=change.without)

    first = change.names[0]
    return AdvisedChange(
        kind="split" if change.factor > 1 else "balance",
        jobs=change.names,
        parts=change.factor * planning.shards_of(first, before),
        has_durations=bool(change.divisions[first].tests),
    )


def _assumptions(change: Change, stage: Stage, knowledge: JobKnowledge) -> Iterator[str]:
    if isinstance(change, Deal):
        yield from _of_deal(change, knowledge, is_alone=len(stage.changes) == 1)
        return

    other = quoted([change.without])
    yield f"Nothing that {other} makes or decides is needed. ciwatch sees only the order in which jobs ran."
    if wasted := change.spent_in_vain(stage.before):
        time = words.duration(sum(job.run_s for job in wasted))
        yield f"The replay includes {time} of runner time more, in the runs that {other} stopped."


def _of_deal(deal: Deal, knowledge: JobKnowledge, is_alone: bool) -> Iterator[str]:
    of_jobs = "" if is_alone else f" of {quoted(deal.names)}"
    divisions = deal.divisions.values()
    if not all(division.tests for division in divisions):
        if all(map(knowledge.is_known_to_test, deal.names)):
            yield f"The tests{of_jobs} divide about evenly. Their durations are not known."
        else:
            yield f"The work{of_jobs} divides about evenly. No test results have been read that could show it."

    for sentence in long_tests(deal):
        yield f"{sentence} None of that is a fixture that other tests share, which each part would repeat."

    fixed = words.duration(max(division.fixed_s for division in divisions))
    if all(division.is_fixed_known for division in divisions):
        yield f"Each part{of_jobs} repeats the {fixed} that is spent outside the tests."
    else:
        yield f"Each part{of_jobs} repeats {fixed} of set-up. That is a guess, since the steps are not known."


def _room_needed(stage: Stage, after_s: float, knowledge: JobKnowledge, room: Room) -> _Needed:
    """In the pools whose capacity cannot be told."""
    more_jobs = [change for change in stage.changes if isinstance(change, Sooner) or change.factor > 1]
    used = {pool for change in more_jobs for name in change.names for pool in knowledge.pools_of(name)}
    pools = sorted(used & room.untold, key=name_of)
    if not pools:
        return _Needed()

    named = words.listing(dict.fromkeys(map(name_of, pools)))
    condition = f", if {named} has room for more jobs at once"
    if not room.peaks.keys() >= set(pools):
        return _Needed(f"There is room in {named}, which has run too few jobs to show its capacity.", condition)

    limits = [*room.limits, *(at_its_peak(pool, stage.before, room.peaks[pool]) for pool in pools)]
    full_s = after_s * planning.median_s(stage.after, limits) / stage.median_s
    most = words.listing(str(room.peaks[pool]) for pool in pools)
    if full_s <= NOTABLY_LONGER * after_s:
        return _Needed(f"{named} can run as many jobs at once as it has before ({most}), which is enough.")
    full = words.duration(full_s)
    return _Needed(
        f"{named} can run more at once than it has before ({most}). If not, the median is {full}.", condition
    )

"""A stage of a plan, with what it would cost and what it takes for granted."""

from collections.abc import Iterator

from dashboards.kit import words
from dashboards.paths import planning
from dashboards.paths.changes import Change, Deal, Sooner, Traffic
from dashboards.paths.planning import Stage
from dashboards.queue.pools import name_of
from dashboards.workflows.advice.knowledge import JobKnowledge
from dashboards.workflows.advice.room import Room, at_its_peak
from dashboards.workflows.advice.shapes import AdvisedChange, Suggestion
from dashboards.workflows.advice.wording import action, quoted

NOTABLY_LONGER = 1.05


def suggestion(stage: Stage, before_s: float, after_s: float, knowledge: JobKnowledge, room: Room) -> Suggestion:
    changes = [_advised(change, stage.before) for change in stage.changes]
    assumptions = [text for change in stage.changes for text in _assumptions(change, stage, knowledge)]
    assumptions += _of_pools(stage, after_s, knowledge, room)
    return Suggestion(
        action=action(changes),
        changes=changes,
        before_p50_s=round(before_s),
        after_p50_s=round(after_s),
        extra_runner_s=round(max(0, stage.after.runner_s - stage.before.runner_s)),
        assumptions=list(dict.fromkeys(assumptions)),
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

    fixed = words.duration(max(division.fixed_s for division in divisions))
    if all(division.is_fixed_known for division in divisions):
        yield f"Each part{of_jobs} repeats the {fixed} that is spent outside the tests."
    else:
        yield f"Each part{of_jobs} repeats {fixed} of set-up. That is a guess, since the steps are not known."


def _of_pools(stage: Stage, after_s: float, knowledge: JobKnowledge, room: Room) -> Iterator[str]:
    more_jobs = [change for change in stage.changes if isinstance(change, Sooner) or change.factor > 1]
    pools = {pool for change in more_jobs for name in change.names for pool in knowledge.pools_of(name)} & room.untold
    if not pools:
        return

    named = words.listing(sorted(set(map(name_of, pools))))
    text = f"There is room for the extra jobs in {named}, whose capacity cannot be told."
    if room.peaks.keys() >= pools:
        limits = [*room.limits, *(at_its_peak(pool, stage.before, room.peaks[pool]) for pool in sorted(pools))]
        full_s = after_s * planning.median_s(stage.after, limits) / stage.median_s
        most = words.listing(str(room.peaks[pool]) for pool in sorted(pools, key=name_of))
        if full_s > NOTABLY_LONGER * after_s:
            text += f" With no more at once than have been seen ({most}), the median would be {words.duration(full_s)}."
        else:
            text = f"{named} can run as many jobs at once as it has before ({most}), which is enough."
    yield text

"""The advice's sentences."""

from collections.abc import Sequence

from dashboards.kit import words
from dashboards.paths.planning import LEAST_GAIN, Plan
from dashboards.queue.pools import name_of
from dashboards.workflows.advice.knowledge import JobKnowledge
from dashboards.workflows.advice.shapes import AdvisedChange
from dashboards.workflows.wording import short_name


def quoted(job_names: Sequence[str]) -> str:
    return words.listing(f"“{short_name(name)}”" for name in job_names)


def action(changes: Sequence[AdvisedChange]) -> str:
    text = ", and ".join(map(_action, changes))
    return text[0].upper() + text[1:]


def _action(change: AdvisedChange) -> str:
    jobs = quoted(change.jobs)
    if change.kind == "sooner":
        return f"start {jobs} without waiting for {quoted([change.without or ''])}"
    if change.kind == "balance":
        return f"even out the {change.parts} shards of {jobs}"
    if len(change.jobs) > 1:
        return f"split each of {jobs} in two"
    if change.parts and change.parts > 2:
        return f"deal {jobs} to {change.parts} shards in place of {change.parts // 2}"
    return f"split {jobs} in two"


def too_few_runs(least: int) -> str:
    return (
        f"Advice takes {least} runs that did the work and passed at the first attempt, since a long job last came or "
        "went. There are too few."
    )


def quick_already(shortest_s: float) -> str:
    return f"It takes under {words.duration(shortest_s)}, so there is little to gain."


def too_busy(most_jobs: int) -> str:
    return f"Its pools ran over {most_jobs:,} jobs during its last few runs, which is more than is replayed."


def why_no_more(plan: Plan, scale: float, knowledge: JobKnowledge) -> list[str]:
    notes = []
    if plan.undividable:
        notes.append(_why_not_split(plan.undividable, knowledge))
    if plan.in_vain:
        jobs = quoted(plan.in_vain.changes[0].names)
        after = words.duration(scale * plan.in_vain.median_s)
        notes.append(f"Splitting {jobs} would not be worth it: the median would be {after}.")
    if not plan.stages and not notes:
        notes.append(f"No split or earlier start that was tried would save {LEAST_GAIN:.0%} of the time.")
    return notes


def _why_not_split(name: str, knowledge: JobKnowledge) -> str:
    job = quoted([name])
    if not knowledge.may_test(name):
        return f"{job} holds runs up most. It is not known to run tests, so whether it can be split cannot be told."
    pools = words.listing(sorted(set(map(name_of, knowledge.pools_of(name)))))
    return f"{job} holds runs up most. What splitting it would do cannot be told: no replay of {pools} gives its waits."

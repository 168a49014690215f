"""The advice's sentences."""

from collections.abc import Sequence
from operator import itemgetter

from dashboards.kit import words
from dashboards.paths.changes import Change, Deal
from dashboards.paths.planning import LEAST_GAIN, Plan
from dashboards.queue.pools import name_of
from dashboards.workflows.advice.knowledge import JobKnowledge
from dashboards.workflows.advice.shapes import AdvisedChange
from dashboards.workflows.wording import short_name

LONG_TEST = 0.4  # of all the tests' time
FEW_TESTS = 4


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
        f"Advice takes {least} runs that did the work and passed at the first attempt, since the workflow last changed "
        "much. There are too few."
    )


def quick_already(shortest_s: float) -> str:
    return f"It takes under {words.duration(shortest_s)}, so there is little to gain."


def too_busy(most_jobs: int) -> str:
    return f"Its pools ran over {most_jobs:,} jobs during its last few runs, which is more than is replayed."


def why_no_more(plan: Plan, scale: float, knowledge: JobKnowledge) -> list[str]:
    notes = []
    if plan.undividable and not knowledge.mostly_waits(plan.undividable):
        notes.append(_why_not_split(plan.undividable, knowledge))
    if plan.in_vain:
        jobs = quoted(plan.in_vain.changes[0].names)
        after = words.duration(scale * plan.in_vain.median_s)
        notes.append(f"Splitting {jobs} would not be worth it: the median would be {after}.")
        notes += long_tests(plan.in_vain.changes[0])
    if not (plan.stages or plan.undividable or notes):
        notes.append(f"No split or earlier start that was tried would save {LEAST_GAIN:.0%} of the time.")
    return notes


def long_tests(change: Change) -> list[str]:
    """A test that no split can shorten. A report does not show how much of it is a fixture."""
    sentences = []
    for division in change.divisions.values() if isinstance(change, Deal) else ():
        test, seconds = max(division.tests.items(), key=itemgetter(1), default=("", 0))
        if seconds > LONG_TEST * sum(division.tests.values()) and len(division.tests) > FEW_TESTS:
            sentences.append(f"One test, {quoted([test])}, takes {words.duration(seconds)}.")
    return sentences


def _why_not_split(name: str, knowledge: JobKnowledge) -> str:
    job = quoted([name])
    if not knowledge.may_test(name):
        return f"{job} holds runs up most. It is not known to run tests, so whether it can be split cannot be told."
    if knowledge.takes_turns(name):
        return f"{job} holds runs up most. Its parts would only take turns, as its matrix does."
    pools = words.listing(sorted(set(map(name_of, knowledge.pools_of(name)))))
    return f"{job} holds runs up most. It is short of runners in {pools}, so what a split would do cannot be told."

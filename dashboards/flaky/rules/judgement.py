"""Applies the rules in order: first what discounts a failure, and then the evidence."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from dashboards.flaky.rules.inference import infer_passes
from dashboards.flaky.rules.recurrences import mark_recurrences
from dashboards.flaky.rules.reversals import mark_reversals
from dashboards.flaky.rules.spells import Spells, continue_spells, discount_spells
from dashboards.flaky.rules.surroundings import discount_confined
from dashboards.flaky.rules.terms import Execution, ExecutionFailure, Past, Reason
from dashboards.flaky.rules.timelines import timelines_of, without_discounted
from dashboards.flaky.rules.victims import (
    discount_cascades,
    discount_mass_failures,
    discount_outages,
    discount_shared_fixtures,
    may_show_a_break,
)

RECOVERED_BY_LUCK = 0.05  # the most that the chance of its latest passes may be, at its old rate


@dataclass
class Judgement:
    passes: list[Execution]  # named and inferred
    spells: Spells


def judge(
    failures: Sequence[ExecutionFailure],
    named_passes: Sequence[Execution],
    quiet: Iterable[Execution] = (),
    past: Past | None = None,
) -> Judgement:
    """Sets each failure's reason. The result does not depend on the order of the arguments' items."""
    past = past or Past()
    failures = sorted(failures, key=attrgetter("execution.order"))
    failed = [failure.execution for failure in failures]
    inferred_passes = infer_passes(failed, named_passes, quiet, past.places)
    passes = _own_passes([*named_passes, *inferred_passes], failed)

    discount_mass_failures(failures)
    discount_outages(failures)
    discount_shared_fixtures(failures)
    discount_cascades(failures, passes)

    possible_breaks = [failure for failure in failures if not failure.reason or may_show_a_break(failure)]
    timelines = timelines_of(passes, possible_breaks)
    spells = discount_spells(timelines, failures)
    retried = [failure.execution for failure in failures if failure.passed_on_retry]
    continue_spells(spells, past, [*passes, *retried])
    discount_confined(timelines, failures)

    timelines = {variant: without_discounted(timeline) for variant, timeline in timelines.items()}
    for timeline in timelines.values():
        mark_reversals(timeline, inferred_passes)
    mark_recurrences(timelines, failures, past)
    _discount_the_rest(failures)
    return Judgement(passes, spells)


def _own_passes(passes: Iterable[Execution], failed: Sequence[Execution]) -> list[Execution]:
    """A job that passed beside the one that failed is another leg, whatever its name, and no second try."""
    with_failure = set(failed)
    failed_jobs = defaultdict(set)
    for execution in failed:
        failed_jobs[execution.variant, execution.run, execution.attempt].add(execution.job_id)

    own = []
    for execution in passes:
        job_ids = failed_jobs.get((execution.variant, execution.run, execution.attempt))
        if not job_ids or (execution.job_id in job_ids and execution not in with_failure):
            own.append(execution)
    return own


def _discount_the_rest(failures: Sequence[ExecutionFailure]) -> None:
    for failure in failures:
        if not failure.reason:
            failure.reason = Reason.UNEXPLAINED if failure.execution.on_default else Reason.OWN_CHANGE


def has_recovered(flakes: int, passes_before: int, passes_since: int) -> bool:
    """The passes are those before and since the last flake."""
    # One more execution than was seen, so that a test which flaked on its first run does not get a rate of 1.
    old_rate = flakes / (flakes + passes_before + 1)
    return (1 - old_rate) ** passes_since <= RECOVERED_BY_LUCK

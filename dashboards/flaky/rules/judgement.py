"""Applies the rules in order: first what discounts a failure, then the evidence, then the test's state."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from dashboards.flaky.rules.recurrences import mark_recurrences
from dashboards.flaky.rules.reversals import mark_reversals
from dashboards.flaky.rules.spells import Spells, discount_spells
from dashboards.flaky.rules.terms import EVIDENCE, Execution, ExecutionFailure, Reason, State
from dashboards.flaky.rules.timelines import Timelines, timelines_of, without_discounted
from dashboards.flaky.rules.victims import discount_cascades, discount_mass_failures, may_show_a_break

RECOVERED_BY_LUCK = 0.05  # the most that the chance of its latest passes may be, at its old rate


@dataclass
class Judgement:
    state: State | None
    flakes: list[ExecutionFailure]
    counted: list[ExecutionFailure]  # the failures behind the state, oldest first
    executions: list[Execution]  # those failures, and the passes in their variants
    broken_since: float | None = None


def judge(
    failures: Sequence[ExecutionFailure],
    named_passes: Sequence[Execution],
    quiet: Iterable[Execution] = (),
) -> Judgement:
    """Sets each failure's reason. The result does not depend on the order of the arguments' items."""
    failures = sorted(failures, key=attrgetter("execution.order"))
    inferred_passes = _infer_passes(failures, named_passes, quiet)
    with_failure = {failure.execution for failure in failures}
    passes = [execution for execution in (*named_passes, *inferred_passes) if execution not in with_failure]

    discount_mass_failures(failures)
    discount_cascades(failures, passes)

    possible_breaks = [failure for failure in failures if not failure.reason or may_show_a_break(failure)]
    timelines = timelines_of(passes, possible_breaks)
    spells = discount_spells(timelines, failures)

    timelines = {variant: without_discounted(timeline) for variant, timeline in timelines.items()}
    for timeline in timelines.values():
        mark_reversals(timeline, inferred_passes)
    mark_recurrences(timelines, failures)
    _discount_the_rest(failures)

    return _conclude(failures, timelines, spells)


def _infer_passes(
    failures: Sequence[ExecutionFailure],
    named_passes: Sequence[Execution],
    quiet: Iterable[Execution],
) -> set[Execution]:
    """Quiet output names no passes. A complete session where the test is known to run, without its failure, is one."""
    failed = [failure.execution for failure in failures]
    places = {(execution.variant, execution.place) for execution in failed}
    named_in = {(execution.variant, execution.run, execution.attempt) for execution in (*named_passes, *failed)}

    by_attempt = {}
    for execution in sorted(quiet, key=attrgetter("order")):
        attempt = (execution.variant, execution.run, execution.attempt)
        if (execution.variant, execution.place) in places and attempt not in named_in:
            by_attempt[attempt] = execution
    return set(by_attempt.values())


def _discount_the_rest(failures: Sequence[ExecutionFailure]) -> None:
    for failure in failures:
        if not failure.reason:
            failure.reason = Reason.UNEXPLAINED if failure.execution.on_default else Reason.OWN_CHANGE


def _conclude(failures: Sequence[ExecutionFailure], timelines: Timelines, spells: Spells) -> Judgement:
    flakes = [failure for failure in failures if failure.reason in EVIDENCE]
    is_broken = spells.broken_since is not None
    was_only_broken = spells.reached_default_branch and not flakes

    if is_broken or was_only_broken:
        in_spells = [failure for failure in failures if failure.reason == Reason.SPELL]
        return Judgement(
            state=State.BROKEN if is_broken else State.FIXED,
            flakes=flakes,
            counted=in_spells,
            executions=_executions_beside(in_spells, timelines),
            broken_since=spells.broken_since,
        )

    executions = _executions_beside(flakes, timelines)
    return Judgement(state=_flaky_state(flakes, executions), flakes=flakes, counted=flakes, executions=executions)


def _executions_beside(failures: Sequence[ExecutionFailure], timelines: Timelines) -> list[Execution]:
    executions = [failure.execution for failure in failures]
    variants = {execution.variant for execution in executions}
    for variant in variants:
        for observation in timelines.get(variant, ()):
            if not observation.failure:
                executions.append(observation.execution)
    return executions


def _flaky_state(flakes: Sequence[ExecutionFailure], executions: Sequence[Execution]) -> State | None:
    if not flakes:
        return None

    last_flake_at = flakes[-1].execution.at
    passes_since = len([execution for execution in executions if execution.at > last_flake_at])
    executions_before = len(executions) - passes_since

    # One more execution than was seen, so that a test which flaked on its first run does not get a rate of 1.
    old_rate = len(flakes) / (executions_before + 1)
    chance = (1 - old_rate) ** passes_since
    return State.RECOVERED if chance <= RECOVERED_BY_LUCK else State.FLAKY

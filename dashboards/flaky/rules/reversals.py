"""The strong evidence of a flake: the test both failed and passed on the same code."""

from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

from dashboards.flaky.rules.terms import DEFAULT_BRANCH, Execution, ExecutionFailure, Reason
from dashboards.flaky.rules.timelines import Streak, Timeline, ends_with, streaks_in


class Reversal(NamedTuple):
    reason: Reason
    witness: Execution


def mark_reversals(timeline: Timeline, inferred_passes: Collection[Execution]) -> None:
    """Also discounts the failures of a branch that fails again and again with no such pass."""
    failed = [observation.execution for observation in timeline if observation.failed]
    by_branch: dict[str, Timeline] = {execution.branch: [] for execution in failed}
    passes_by_code: dict[Hashable, list[Execution]] = {execution.code: [] for execution in failed}
    for observation in timeline:
        execution = observation.execution
        if execution.branch in by_branch:
            by_branch[execution.branch].append(observation)
        if execution.code in passes_by_code and not observation.failed:
            passes_by_code[execution.code].append(execution)

    for branch, on_branch in by_branch.items():
        for streak in streaks_in(on_branch):
            for failure in streak:
                reversal = _reversal_of(failure, streak, on_branch, passes_by_code[failure.execution.code])
                if reversal:
                    failure.reason = reversal.reason
                    failure.witness = reversal.witness
                    failure.witness_is_inferred = reversal.witness in inferred_passes
                elif branch != DEFAULT_BRANCH and len(streak) > 1:
                    failure.reason = Reason.OWN_CHANGE

    for observation in timeline:
        if observation.failure and observation.failure.passed_on_retry:
            observation.failure.reason = Reason.RETRY


def _reversal_of(
    failure: ExecutionFailure, streak: Streak, on_branch: Timeline, passes: Sequence[Execution]
) -> Reversal | None:
    failed = failure.execution
    comparable = [passed for passed in passes if passed.ran_same_code_as(failed)]

    for passed in comparable:
        if _is_rerun_of(passed, failed):
            reason = Reason.RETRY if passed.attempt == failed.attempt else Reason.ATTEMPT
            return Reversal(reason, passed)

    # A pass and then failures that last is how a dependency's release looks. So a pass in another run counts only
    # for a lone failure that the test is known to have got over.
    if len(streak) > 1:
        return None

    branch_passed_again = not ends_with(on_branch, failure)
    for passed in comparable:
        if branch_passed_again or passed.at > failed.at:
            return Reversal(Reason.COMMIT, passed)
    return None


def _is_rerun_of(later: Execution, earlier: Execution) -> bool:
    return later.run == earlier.run and later.attempt >= earlier.attempt and later.order > earlier.order

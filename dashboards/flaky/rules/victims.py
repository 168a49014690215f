"""Failures that are another failure's doing: those of a mass failure, an outage, a fixture and a cascade."""

from collections import defaultdict
from collections.abc import Sequence

from dashboards.flaky.rules.terms import Execution, ExecutionFailure, Reason
from dashboards.verdicts.mass_failure import is_mass_failure

# Where nearly every session has some failure, coming after one says nothing. Below this chance it is no coincidence.
COINCIDENCE = 0.2


def discount_mass_failures(failures: Sequence[ExecutionFailure]) -> None:
    for failure in failures:
        if failure.reason:
            continue

        execution = failure.execution
        if is_mass_failure(executed=execution.tests_executed, failed=execution.tests_failed):
            failure.reason = Reason.MASS


def discount_outages(failures: Sequence[ExecutionFailure]) -> None:
    for failure in failures:
        if not failure.reason and failure.in_outage:
            failure.reason = Reason.OUTAGE


def discount_shared_fixtures(failures: Sequence[ExecutionFailure]) -> None:
    """Even the first of its tests: with that one in quarantine, the next would fail instead."""
    for failure in failures:
        if not failure.reason and failure.of_shared_fixture:
            failure.reason = Reason.FIXTURE


def discount_cascades(failures: Sequence[ExecutionFailure], passes: Sequence[Execution]) -> None:
    by_signature = defaultdict(list)
    for failure in failures:
        if not failure.reason and not failure.passed_on_retry:
            by_signature[failure.signature].append(failure)

    for alike in by_signature.values():
        if _is_cascade(alike, passes):
            for failure in alike:
                failure.reason = Reason.CASCADE


def may_show_a_break(failure: ExecutionFailure) -> bool:
    """Whether a discounted failure may still be part of a spell of being broken."""
    if failure.reason == Reason.MASS:
        # The first failure of a mass failure may be its cause.
        return not failure.follows

    if failure.reason == Reason.CASCADE:
        # Two tests may be broken at once.
        return failure.own_error or failure.same_error_as_first

    # A service may be gone for good, and a fixture broken.
    return failure.reason in (Reason.OUTAGE, Reason.FIXTURE)


def _is_cascade(alike: Sequence[ExecutionFailure], passes: Sequence[Execution]) -> bool:
    """Whether an error only ever comes after another test has failed, and not by chance."""
    if not all(failure.follows for failure in alike):
        return False
    if not all(failure.own_error for failure in alike):
        return True

    share = _share_with_other_failures(passes, alike[0].execution.variant)
    return share ** len(alike) < COINCIDENCE


def _share_with_other_failures(passes: Sequence[Execution], variant: int) -> float:
    """How often some other test failed when this one passed."""
    in_variant = [execution for execution in passes if execution.variant == variant]
    if not in_variant:
        return 0

    with_failures = [execution for execution in in_variant if execution.tests_failed]
    return len(with_failures) / len(in_variant)

"""What a test has shown since it last failed. Judging stores it, and quarantine decides by it."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from datetime import UTC, datetime

from dashboards.flaky.history import JudgedTest
from dashboards.flaky.passes import Passes
from dashboards.flaky.records import Recovery, Tally, Trial
from dashboards.flaky.rules.terms import EVIDENCE, Reason

# Any other failure may be the old trouble, even if nothing proves that.
_NOT_ITS_OWN = (Reason.MACHINE, Reason.INTERRUPTED, Reason.MASS, Reason.OUTAGE, Reason.FIXTURE)


def recovery_of(
    test: JudgedTest,
    counted: Tally,
    passes: Mapping[int, Passes],
    settled_by_name: Callable[[int], Passes],
) -> Recovery:
    """`counted` are its flakes, or else the failures of its spells. The last two give a variant's passes."""
    own = [item.failure.execution.at for item in test.failures if item.failure.reason not in _NOT_ITS_OWN]
    clean_since = max([counted.last_at, test.doubted_at, *own])

    named = {execution for execution in test.named_passes if execution.at > clean_since}
    named_since = Counter(execution.variant for execution in test.passes if execution in named)
    failures = _failures_by_variant(test, counted.reasons)

    trials = []
    for variant_id, all_passes in passes.items():
        settled = settled_by_name(variant_id)
        trial = Trial(
            variant_id=variant_id,
            failures=failures[variant_id],
            passes_before=int(all_passes.counts[all_passes.since <= counted.last_at].sum()),
            passes_since=named_since[variant_id] + int(settled.counts[settled.since > clean_since].sum()),
        )
        trials.append(trial)

    last_passes = [float(each.since[each.counts > 0].max(initial=0)) for each in passes.values()]
    return Recovery(
        trials=trials,
        is_failing=_is_failing(test),
        last_ran_at=datetime.fromtimestamp(max([clean_since, *last_passes]), UTC),
        doubted_at=datetime.fromtimestamp(test.doubted_at, UTC) if test.doubted_at > 0 else None,
    )


def _failures_by_variant(test: JudgedTest, reasons: Collection[Reason]) -> Counter[int]:
    are_flakes = any(reason in EVIDENCE for reason in reasons)
    failures = Counter(item.row.variant_id for item in test.failures if item.failure.reason in reasons)
    for variant_id, record in test.records.items():
        if settled := record.flakes if are_flakes else record.spells:
            failures[variant_id] += settled.failures
    return failures


def _is_failing(test: JudgedTest) -> bool:
    failed_at = {}  # by variant
    for failure, row, _session in test.failures:
        if failure.execution.on_default and failure.reason not in _NOT_ITS_OWN:
            failed_at[row.variant_id] = None if failure.passed_on_retry else failure.execution.at

    unanswered = {variant_id: at for variant_id, at in failed_at.items() if at}
    for execution in test.passes:
        if execution.on_default and execution.at > unanswered.get(execution.variant, execution.at):
            del unanswered[execution.variant]
    return bool(unanswered)

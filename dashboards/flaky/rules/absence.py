"""A broken test that was skipped or deleted no longer breaks the default branch, though it was never mended."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from dashboards.flaky.rules.terms import Execution

RUNS_WITHOUT_IT = 3
FULL_SHARE = 0.8  # of the tests of the run in which it last failed; a run of fewer may just not have chosen it


def is_left_out(executions: Iterable[Execution], failed_at: float, maybe_failed: Collection[Execution]) -> bool:
    """Whether the default branch has run the whole suite without it several times since it last failed.

    Takes the executions of a variant in which it has not passed since.
    """
    by_attempt = defaultdict(list)
    for execution in executions:
        if execution.on_default:
            by_attempt[execution.run, execution.attempt].append(execution)

    last_red = next((each for each in by_attempt.values() if any(part.at == failed_at for part in each)), [])
    runs = set()
    for attempt in by_attempt.values():
        is_later = all(execution.at > failed_at for execution in attempt)
        is_plain = not any(execution in maybe_failed for execution in attempt)
        if is_later and is_plain and _is_as_full(attempt, last_red):
            runs.add(attempt[0].run)
    return len(runs) >= RUNS_WITHOUT_IT


def _is_as_full(attempt: Sequence[Execution], earlier: Sequence[Execution]) -> bool:
    """The earlier one is empty once its chapter is settled."""
    if earlier and (attempt[0].trigger != earlier[0].trigger or attempt[0].queued_at < earlier[0].queued_at):
        return False
    if len(attempt) < len(earlier) or not all(execution.finished for execution in attempt):
        return False
    return _size(attempt) >= FULL_SHARE * _size(earlier) or _size(attempt) == _size(earlier) - 1


def _size(attempt: Sequence[Execution]) -> int:
    return sum(execution.tests_executed + execution.tests_skipped for execution in attempt)

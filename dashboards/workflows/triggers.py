"""A workflow's success rate by what began its runs."""

from collections.abc import Sequence
from math import sqrt

from dashboards.workflows.packing import Records
from dashboards.workflows.shapes import TriggerRow

LEAST_RUNS = 3  # on each side
LEAST_GAP = 0.25
LEAST_ODD_RUNS = 2  # that make the gap
LEAST_ERRORS = 2  # standard errors, so that chance seldom makes the gap


def trigger_rows(triggers: Records) -> list[TriggerRow]:
    """The most runs first. `packing.TRIGGER` has the fields."""
    rows = []
    for event in set(triggers["event"].tolist()):
        own = triggers[triggers["event"] == event]
        passed = int(own["passed"].sum())
        failed = int(own["failed"].sum())
        rate = passed / (passed + failed)
        rows.append(TriggerRow(event=event.decode(errors="replace"), passed=passed, failed=failed, success_rate=rate))
    return sorted(rows, key=lambda row: (-row.decided, row.event))


def differ(rows: Sequence[TriggerRow]) -> bool:
    """Whether some trigger fares so unlike the rest that the overall rate misleads."""
    passed = sum(row.passed for row in rows)
    decided = sum(row.decided for row in rows)
    for row in rows:
        others = decided - row.decided
        if min(row.decided, others) < LEAST_RUNS:
            continue

        gap = abs(row.success_rate - (passed - row.passed) / others)
        overall = passed / decided
        error = sqrt(overall * (1 - overall) * (1 / row.decided + 1 / others))
        if gap >= max(LEAST_GAP, LEAST_ERRORS * error, LEAST_ODD_RUNS / min(row.decided, others)):
            return True
    return False

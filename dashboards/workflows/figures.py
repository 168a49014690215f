"""From the roll-ups' counts and timings to the figures that workflows, jobs and steps share."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from django.db.models import Exists, OuterRef, QuerySet, Sum

from dashboards.kit.rollups import Joined
from dashboards.kit.scope import Scope
from dashboards.workflows import packing
from dashboards.workflows.models import WorkflowDay
from dashboards.workflows.packing import Records
from dashboards.workflows.shapes import Figures
from ingest.models import Repository


class Tally(NamedTuple):
    """The roll-ups' columns, of one day or of many."""

    passed: int
    failed: int
    cancelled: int
    busy_s: int | None
    timings: bytes | memoryview
    hung: int = 0
    only_cancelled: int = 0

    @classmethod
    def of(cls, row: Any) -> "Tally":
        return cls(row.passed, row.failed, row.cancelled, row.busy_s, row.timings, row.hung, row.only_cancelled)

    @classmethod
    def total(cls, tallies: Collection["Tally"]) -> "Tally":
        busy = [tally.busy_s for tally in tallies if tally.busy_s is not None]
        return cls(
            passed=sum(tally.passed for tally in tallies),
            failed=sum(tally.failed for tally in tallies),
            cancelled=sum(tally.cancelled for tally in tallies),
            busy_s=sum(busy) if busy else None,
            timings=b"".join(tally.timings for tally in tallies),
            hung=sum(tally.hung for tally in tallies),
            only_cancelled=sum(tally.only_cancelled for tally in tallies),
        )


class Summed(NamedTuple):
    tally: Tally
    more: list[Any]  # whatever else was asked for


def summed_by(days: QuerySet[Any], key: str, *more: Sum | Joined) -> dict[int, Summed]:
    """The database adds the days up, since a page may cover thousands."""
    sums = [*(Joined(field) if field == "timings" else Sum(field) for field in Tally._fields), *more]
    rows = days.values_list(key).annotate(**{f"sum_{place}": each for place, each in enumerate(sums)}).order_by()
    size = 1 + len(Tally._fields)
    return {row[0]: Summed(Tally(*row[1:size]), list(row[size:])) for row in rows}


def percentiles(seconds: Records, *percents: int) -> list[float | None]:
    """Several times quicker than numpy's own, and with the same answers."""
    if not len(seconds):
        return [None] * len(percents)

    ordered = np.sort(seconds)
    found: list[float | None] = []
    for percent in percents:
        rank, fraction = divmod((len(ordered) - 1) * percent, 100)
        low = float(ordered[rank])
        high = float(ordered[rank + 1]) if fraction else low
        found.append(round(low + (high - low) * fraction / 100, 1))
    return found


def did_the_work(shapes: Records, shortcuts: Sequence[int]) -> Records:
    whole: Records = shapes != packing.PARTIAL
    return whole & ~np.isin(shapes, shortcuts) if shortcuts else whole


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def figures_of(tally: Tally, shortcuts: Sequence[int] = ()) -> Figures:
    timings = packing.unpack(tally.timings, packing.TIMING)
    seconds = timings["seconds"]
    is_partial = timings["shape"] == packing.PARTIAL
    has_worked = did_the_work(timings["shape"], shortcuts)
    worked = seconds[has_worked]
    skipped = seconds[~(has_worked | is_partial)]

    p50, p90 = percentiles(seconds, 50, 90)
    worked_p50, worked_p90 = (p50, p90) if len(worked) == len(seconds) else percentiles(worked, 50, 90)
    decided = tally.passed + tally.failed
    return Figures(
        runs=decided + tally.cancelled,
        passed=tally.passed,
        failed=tally.failed,
        cancelled=tally.cancelled,
        hung=tally.hung,
        only_cancelled=tally.only_cancelled,
        success_rate=_share(tally.passed, decided),
        success_rate_by_verdict=_share(tally.passed, decided + tally.hung - tally.only_cancelled),
        worked_success_rate=_share(tally.passed - len(skipped), decided - len(skipped)),
        duration_p50_s=p50,
        duration_p90_s=p90,
        worked=len(worked),
        worked_p50_s=worked_p50,
        worked_p90_s=worked_p90,
        skipped_work=len(skipped),
        skipped_work_p50_s=percentiles(skipped, 50)[0],
        partial_reruns=len(seconds) - len(worked) - len(skipped),
        untimed=tally.passed - len(seconds),
        runner_s=tally.busy_s,
    )


def comparable(scope: Scope) -> list[int]:
    """The ids of the repositories whose history covers the previous period.

    Runs that begin only late in it may be all that GitHub still has, and would look like a quiet spell.
    """
    if "comparable" not in scope.memo:
        before = scope.previous()
        middle = before.since + (before.until - before.since) / 2
        early_days = WorkflowDay.objects.filter(repository=OuterRef("pk"), day__lte=middle)
        listed = Repository.objects.filter(Exists(early_days), pk__in=scope.ids, listed_from__lte=before.start)
        scope.memo["comparable"] = list(listed.values_list("id", flat=True))
    return scope.memo["comparable"]

"""How a series that took another's place stands against it. A rename must not hide a regression."""

import math
from statistics import median
from typing import NamedTuple

from dashboards.benchmarks.comparison import BASE_POINTS, BEYOND_NOISE
from dashboards.benchmarks.machines.allowance import on_one_machine
from dashboards.benchmarks.models import ChangeKind, Stop, Trend
from dashboards.benchmarks.series import Point, change_kind, points_of, settings_of
from dashboards.benchmarks.titles import titles_of
from dashboards.kit import words
from ingest.models import Measurement, Series

MAX_PREDECESSORS = 3

_VERDICTS = {
    ChangeKind.REGRESSION: "That is worse, beyond the noise. Nothing alerts, since the two may measure other work.",
    ChangeKind.IMPROVEMENT: "That is better, beyond the noise, if the two measure the same work.",
    ChangeKind.CHANGE: "That is beyond the noise.",
}


class Levels(NamedTuple):
    sentence: str = ""
    is_worse: bool = False


class Rename(NamedTuple):
    stop: Stop
    old_title: str
    new_title: str
    levels: Levels


def rename_of(stop: Stop) -> Rename | None:
    old = Trend.objects.filter(pk=stop.pk, last_at=stop.last_at).select_related("series").first()
    new = stop.successor
    if not (old and new):
        return None

    measured = Measurement.objects.filter(on_default=True, value__isnull=False)
    last = points_of(measured.filter(series=old.pk).order_by("-at", "pk")[:BASE_POINTS])
    first = points_of(measured.filter(series=new, at__gt=stop.last_at).order_by("at", "pk")[:BASE_POINTS])
    levels = _levels(old, new, last[old.pk], first[new.pk]) if last and first else Levels()
    titles = titles_of([old.series, new])
    return Rename(stop, titles[old.pk].text, titles[new.pk].text, levels)


def renames_into(series_id: int) -> list[Rename]:
    stops = Stop.objects.filter(successor=series_id).select_related("successor").order_by("-last_at", "pk")
    return [rename for stop in stops[:MAX_PREDECESSORS] if (rename := rename_of(stop))]


def _levels(old: Trend, new: Series, last: list[Point], first: list[Point]) -> Levels:
    alike = on_one_machine(old.machines, last, first, old.noise)
    before = median(point.value or 0 for point in alike.base)
    after = median(point.value or 0 for point in alike.head)
    ended = words.quantity(before, old.series.unit)
    began = words.quantity(after, new.unit)
    said = f"The old one ended at {ended}, and the new one began at {began}"
    if old.series.unit != new.unit or not before:
        return Levels(f"{said}.")

    said += f": {words.signed(100 * (after - before) / abs(before))}"
    said += ", with the machines' speeds allowed for." if old.machines.differ else "."
    if alike.noise is None:
        return Levels(said)

    noise = alike.noise * math.sqrt(1 / len(last) + 1 / len(first))
    worth_telling = abs(before) * settings_of(new).min_change_percent / 100
    if abs(after - before) <= max(BEYOND_NOISE * noise, worth_telling):
        return Levels(f"{said} That is within the noise.")
    if alike.is_doubtful or old.series.hardware != new.hardware:
        return Levels(f"{said} It ran on another machine, so the code cannot be told from the machine.")
    kind = change_kind(new, before, after)
    return Levels(f"{said} {_VERDICTS[kind]}", is_worse=kind == ChangeKind.REGRESSION)

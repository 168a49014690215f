"""What a series' page and its row in the API say beside its values: of its machines, and of what is missing."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from django import template
from pydantic import BaseModel, Field

from dashboards.benchmarks.finding_keys import stop_key
from dashboards.benchmarks.machines import wording
from dashboards.benchmarks.machines.terms import Machines
from dashboards.benchmarks.models import LevelChange, Stop, Trend, WithdrawnChange
from dashboards.benchmarks.renames import rename_of
from dashboards.findings.models import Problem
from ingest.models import Run
from ingest.models.base import batches

MAX_LISTED = 10

register = template.Library()


class SpeedRow(BaseModel):
    name: str | None = Field(description="A runner, a node or a processor's model; null where it is not known")
    since: datetime
    points: int
    percent: float | None = Field(description="Its values against the reference's; null if they were never compared")
    is_reference: bool = Field(description="Levels are given as on this one")


class WithdrawnRow(BaseModel):
    at: datetime
    sha: str
    percent: float | None
    why: str = Field(description="noise, machines or spell")
    reason: str


class _Doubt(NamedTuple):
    change: LevelChange
    sentence: str


def machine_rows(machines: Machines) -> list[SpeedRow]:
    reference = next((speed for speed in machines.speeds if speed.machine == machines.reference), None)
    most_used = sorted(machines.speeds, key=lambda speed: (speed is not reference, -speed.points))[:MAX_LISTED]
    return [
        SpeedRow(
            name=speed.machine or None,
            since=speed.since,
            points=speed.points,
            percent=100 * (speed.factor - 1) if speed.is_compared or speed is reference else None,
            is_reference=speed is reference,
        )
        for speed in most_used
    ]


def withdrawn_rows(series_ids: Sequence[int]) -> dict[int, list[WithdrawnRow]]:
    """By the series' id, oldest first."""
    rows = defaultdict(list)
    for batch in batches(series_ids):
        for change in WithdrawnChange.objects.filter(series__in=batch).order_by("at"):
            reason = wording.retracted(change).en
            row = WithdrawnRow(at=change.at, sha=change.sha, percent=change.percent, why=change.why, reason=reason)
            rows[change.series_id].append(row)
    return rows


def successors_of(series_ids: Sequence[int]) -> dict[int, int | None]:
    successors: dict[int, int | None] = {}
    for batch in batches(series_ids):
        successors.update(Stop.objects.filter(pk__in=batch).values_list("pk", "successor_id"))
    return successors


@register.inclusion_tag("benchmarks/remarks.html")
def remarks_on_series(trend: Trend | None) -> dict[str, object]:
    if not trend:
        return {}

    doubted = LevelChange.objects.filter(series_id=trend.pk).exclude(doubt="").order_by("-at")[:MAX_LISTED]
    stop = Stop.objects.filter(pk=trend.pk, last_at=trend.last_at).select_related("successor").first()
    problems = Problem.objects.filter(findings__key=stop_key(stop.last_run_id)) if stop else Problem.objects.none()
    return {
        "notes": wording.notes_on(trend.machines),
        "doubts": [_Doubt(change, wording.doubted(change).sentence.en) for change in doubted],
        "withdrawn": withdrawn_rows([trend.pk])[trend.pk][::-1][:MAX_LISTED],
        "stop": stop,
        "replaced": rename_of(stop) if stop and stop.successor else None,
        "has_first_run": bool(stop and Run.objects.filter(pk=stop.run_id).exists()),
        "problem": problems.first(),
    }

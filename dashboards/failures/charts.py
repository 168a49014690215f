from collections import Counter
from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

from django.db.models import QuerySet, Sum

from dashboards.failures.models import FailureDay
from dashboards.kit.charts import Chart, axis
from dashboards.kit.scope import Scope


class DayTotals(NamedTuple):
    day: date
    jobs: int
    on_default: int


def jobs_of_signature(scope: Scope, signature_id: int) -> Chart:
    days = FailureDay.objects.filter(**scope.days, signature_id=signature_id)
    return jobs_by_day([days], scope.link("jobs", state="failed", signature=signature_id))


def jobs_by_day(roll_ups: Iterable[QuerySet[FailureDay]], jobs_url: str) -> Chart:
    """`jobs_url` lists exactly their jobs. Without one, the bars lead nowhere."""
    days = _day_totals(roll_ups)

    bars = {"type": "bar", "x": [totals.day for totals in days]}
    on_default = {
        "name": "Default branch",
        "y": [totals.on_default for totals in days],
        "customdata": [f"{jobs_url}&branch=default&day={totals.day}" for totals in days] if jobs_url else None,
        "marker": {"color": "@bad"},
    }
    elsewhere = {
        "name": "Other branches",
        "y": [totals.jobs - totals.on_default for totals in days],
        "customdata": [f"{jobs_url}&branch=other&day={totals.day}" for totals in days] if jobs_url else None,
        "marker": {"color": "@muted"},
    }

    layout = {"barmode": "stack", "xaxis": {"type": "date"}, "yaxis": axis("Failed jobs")}
    return Chart("Failed jobs for each day", [bars | on_default, bars | elsewhere], layout, height=220)


def _day_totals(roll_ups: Iterable[QuerySet[FailureDay]]) -> list[DayTotals]:
    jobs: Counter[date] = Counter()
    on_default: Counter[date] = Counter()
    for days in roll_ups:
        for totals in map(DayTotals._make, days.values_list("day").annotate(Sum("jobs"), Sum("on_default"))):
            jobs[totals.day] += totals.jobs
            on_default[totals.day] += totals.on_default
    return [DayTotals(day, jobs[day], on_default[day]) for day in sorted(jobs)]

from datetime import date
from typing import NamedTuple

from django.db.models import Sum

from dashboards.failures.models import FailureDay
from dashboards.kit.charts import Chart, axis
from dashboards.kit.scope import Scope


class DayTotals(NamedTuple):
    day: date
    jobs: int
    on_default: int


def jobs_by_day(scope: Scope, signature_id: int | None = None) -> Chart:
    """Of one signature, or of all."""
    days = _day_totals(scope, signature_id)
    jobs_url = scope.link("jobs", state="failed", signature=signature_id)

    bars = {
        "type": "bar",
        "x": [totals.day for totals in days],
    }
    on_default = {
        "name": "Default branch",
        "y": [totals.on_default for totals in days],
        "customdata": [f"{jobs_url}&branch=default&day={totals.day}" for totals in days],
        "marker": {"color": "@bad"},
    }
    elsewhere = {
        "name": "Other branches",
        "y": [totals.jobs - totals.on_default for totals in days],
        "customdata": [f"{jobs_url}&branch=other&day={totals.day}" for totals in days],
        "marker": {"color": "@muted"},
    }

    layout = {"barmode": "stack", "xaxis": {"type": "date"}, "yaxis": axis("Failed jobs")}
    return Chart("Failed jobs for each day", [bars | on_default, bars | elsewhere], layout, height=220)


def _day_totals(scope: Scope, signature_id: int | None) -> list[DayTotals]:
    days = FailureDay.objects.filter(**scope.days)
    if signature_id is not None:
        days = days.filter(signature_id=signature_id)

    totals = days.values_list("day").annotate(Sum("jobs"), Sum("on_default")).order_by("day")
    return [DayTotals._make(values) for values in totals]

from django.db.models import QuerySet, Sum

from dashboards.failures.models import FailureDay
from dashboards.kit.charts import Chart, axis
from dashboards.kit.scope import Scope


def jobs_by_day(scope: Scope, days: QuerySet[FailureDay], signature: int | None = None) -> Chart:
    rows = list(days.values_list("day").annotate(Sum("jobs"), Sum("on_default")).order_by("day"))
    url = scope.link("jobs", state="failed", signature=signature)
    shared = {"type": "bar", "x": [row[0] for row in rows], "customdata": [f"{url}&day={row[0]}" for row in rows]}
    traces = [
        shared | {"name": "Default branch", "y": [row[2] for row in rows], "marker": {"color": "@bad"}},
        shared | {"name": "Other branches", "y": [row[1] - row[2] for row in rows], "marker": {"color": "@muted"}},
    ]
    return Chart(
        "Failed jobs for each day",
        traces,
        {"barmode": "stack", "xaxis": {"type": "date"}, "yaxis": axis("Failed jobs")},
        220,
    )

from collections.abc import Sequence

from django.http import HttpRequest

from dashboards.benchmarks import charts, report, tables
from dashboards.benchmarks.comparison import Sides, compare_sides
from dashboards.benchmarks.detail import SeriesDetail, changed_with, siblings_of
from dashboards.benchmarks.diagnoses import differences_at, suspects_at
from dashboards.benchmarks.models import Status
from dashboards.benchmarks.series import better_of, default_points, detection_of
from dashboards.kit.charts import Chart
from dashboards.kit.pages import Page, find, page
from dashboards.kit.scope import Scope
from dashboards.kit.tables import MAIN_TABLE, Table, paging
from ingest.models import Series

# In pixels.
PREVIEW_HEIGHT = 260
FULL_HEIGHT = 360

NO_SERIES = (
    "No results on the default branch in this window. They come from logs, artifacts, buckets or `ciwatch upload`."
)


@page("benchmarks")
def all_series(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, tables.COLUMNS)
    found = report.benchmarks(scope, asked, report.BenchmarkFilters.of(scope))
    first = Series.objects.filter(pk=found.series[0].id).first() if found.series else None

    context = {
        "table": Table(request, asked, tables.COLUMNS, found.series, found.total, NO_SERIES),
        "first": first,
        "chart": chart_of(first, [], PREVIEW_HEIGHT) if first else None,
        "filters": {"state": Status.values},
    }
    return Page("benchmarks/list.html", "Benchmarks", context)


@page("benchmarks")
def one_series(request: HttpRequest, scope: Scope, series_id: int) -> Page:
    series = find(scope, Series.objects.select_related("repository"), pk=series_id)
    detail = SeriesDetail.of(series)
    siblings = siblings_of(series, request.GET.getlist("with"))
    overlaid = [sibling.series for sibling in siblings if sibling.is_overlaid]

    level_changes = detail.listed_changes()
    explained = detail.change_to_explain(scope.get("change"))
    differences = None
    if explained:
        differences = suspects_at(explained) or differences_at(explained, ask=scope.sees_everything)

    context = {
        "series": series,
        "repository": series.repository,
        "trend": detail.trend,
        "better": better_of(series),
        "chart": chart_of(series, overlaid, FULL_HEIGHT),
        "siblings": siblings,
        "level_changes": level_changes,
        "finding_keys": [listed.change.finding_key for listed in level_changes],
        "explained": explained,
        "same_commit": changed_with(explained) if explained else None,
        "changes": differences,
        "is_intended": detail.is_intended,
    }
    return Page("benchmarks/series.html", str(series), context, live=bool(differences and differences.awaited))


@page("benchmarks")
def compare(request: HttpRequest, scope: Scope) -> Page:
    sides = Sides.parse(scope.get("head"), scope.get("base"))
    rows = compare_sides(scope.repositories.values(), sides)

    empty = "Nothing was measured there." if sides.has_head else "Give a pull request or a commit."
    table = Table.of(request, MAIN_TABLE, tables.COMPARISON_COLUMNS, rows, empty)
    return Page("benchmarks/compare.html", "Compare benchmarks", {"table": table})


def chart_of(series: Series, others: Sequence[Series], height: int) -> Chart | None:
    points = default_points([each.pk for each in (series, *others)])
    own_points = points.get(series.pk)
    if not own_points:
        return None

    overlays = [charts.Overlay(other, points[other.pk]) for other in others if other.pk in points]
    changes = list(series.changes.order_by("at"))
    return charts.history(series, own_points, detection_of(series, own_points), changes, overlays, height)

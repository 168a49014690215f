from collections.abc import Mapping, Sequence

from django.http import HttpRequest

from dashboards.benchmarks import charts, report, tables
from dashboards.benchmarks.detail import ListedChange, SeriesDetail, changed_with, differences_of
from dashboards.benchmarks.facets import facets_of
from dashboards.benchmarks.machines.allowance import as_judged
from dashboards.benchmarks.models import Status
from dashboards.benchmarks.overlays import MAX_OVERLAYS, overlays_of
from dashboards.benchmarks.series import better_of, default_points, detection_of
from dashboards.benchmarks.titles import title_of
from dashboards.kit.charts import Chart
from dashboards.kit.pages import Page, find, page
from dashboards.kit.scope import ALL_TIME, Scope
from dashboards.kit.tables import Table, paging
from ingest.models import Series

# In pixels.
PREVIEW_HEIGHT = 290
FULL_HEIGHT = 390

OWN_LINE = "Measured"
NO_SERIES = "No results on the default branch. They come from logs, artifacts, buckets or `ciwatch upload`."


def _kept(scope: Scope) -> dict[str, str]:
    return {name: scope.get(name) for name in ("repo", "since") if scope.get(name)}


@page("benchmarks")
def all_series(request: HttpRequest, scope: Scope) -> Page:
    kept = _kept(scope)
    columns = tables.linked_columns(kept)
    asked = paging(request, columns)
    filters = report.BenchmarkFilters.of(scope)
    found = report.benchmarks(scope, asked, filters)

    first = found.series[0] if found.series and found.series[0].points > 1 else None
    series = Series.objects.select_related("repository").filter(pk=first.id).first() if first else None

    if filters.state:
        empty = "No series is in that state in this window."
    else:
        empty = "None in this window." if found.older_series else NO_SERIES
    context = {
        "report": found,
        "all_time": scope.link("benchmarks", since=ALL_TIME, q=asked.search, state=filters.state, sort=asked.sort),
        "table": Table(request, asked, columns, found.series, found.total, empty),
        "first": first,
        "chart": chart_of(series, PREVIEW_HEIGHT, kept) if series else None,
        "filters": {"state": Status.values},
    }
    return Page("benchmarks/list.html", "Benchmarks", context)


@page("benchmarks")
def one_series(request: HttpRequest, scope: Scope, series_id: int) -> Page:
    series = find(scope, Series.objects.select_related("repository"), pk=series_id)
    kept = _kept(scope)
    title = title_of(series)
    detail = SeriesDetail.of(series)
    trend = detail.trend

    overlays = overlays_of(series, trend.last_value if trend else None, request.GET.getlist("with"))
    points = default_points([series.pk, *overlays.drawn_ids])
    own_points = points.get(series.pk, [])
    lines = [charts.Line(overlays.own_legend if overlays.drawn else OWN_LINE, own_points)]
    lines += [charts.Line(each.legend, points[each.series_id]) for each in overlays.drawn if each.series_id in points]

    chosen = detail.choose(scope.get("change"), own_points)
    listed = detail.with_others(detail.listed_changes(kept, chosen.change))
    explained = next((each for each in listed if each.is_chosen), None)
    differences = differences_of(explained, ask=scope.sees_everything) if explained else None

    context = {
        "series": series,
        "repository": series.repository,
        "rest": title.rest,
        "facets": list(facets_of(series.parameters, series.hardware).items()),
        "trend": trend,
        "is_older": bool(trend and trend.last_at < scope.start),
        "better": better_of(series),
        "chart": _chart(series, title.text, lines, listed, FULL_HEIGHT),
        "overlays": overlays,
        "max_overlays": MAX_OVERLAYS,
        "level_changes": listed,
        "finding_keys": [each.change.finding_key for each in listed],
        "explained": explained,
        "remark": chosen.remark,
        "same_commit": changed_with(explained.change, kept) if explained else None,
        "changes": differences,
        "is_intended": detail.is_intended,
        "is_fixed": bool(trend and trend.status == Status.IMPROVEMENT and listed and listed[0].fixes),
    }
    return Page("benchmarks/series.html", title.text, context, live=bool(differences and differences.awaited))


def chart_of(series: Series, height: int, kept: Mapping[str, str], token: str = "") -> Chart | None:
    """For another page than its own. `token` names the change to stress."""
    line = charts.Line(OWN_LINE, default_points([series.pk]).get(series.pk, []))
    detail = SeriesDetail.of(series)
    listed = detail.listed_changes(kept, detail.choose(token, line.points).change)
    return _chart(series, title_of(series).text, [line], listed, height)


def _chart(
    series: Series, title: str, lines: Sequence[charts.Line], listed: Sequence[ListedChange], height: int
) -> Chart | None:
    if not lines[0].points:
        return None
    detection = detection_of(series, as_judged(series.pk, lines[0].points))
    return charts.history(series, title, lines, detection, listed, height)

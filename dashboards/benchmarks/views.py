from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from django.http import HttpRequest

from dashboards.benchmarks import charts, misses, report, tables
from dashboards.benchmarks.chart_machines import machine_names
from dashboards.benchmarks.close_up import close_up
from dashboards.benchmarks.detail import ListedChange, SeriesDetail, changed_with, differences_of
from dashboards.benchmarks.facets import facets_of
from dashboards.benchmarks.machines.allowance import as_judged, machines_of_series, on_reference
from dashboards.benchmarks.models import Status
from dashboards.benchmarks.ordering import BY_TITLE
from dashboards.benchmarks.overlays import MAX_OVERLAYS, overlays_of
from dashboards.benchmarks.renames import renames_into
from dashboards.benchmarks.series import better_of, default_points, detection_of
from dashboards.benchmarks.stopped.failing import failing_since
from dashboards.benchmarks.titles import title_of
from dashboards.kit.charts import Chart
from dashboards.kit.pages import Page, find, page
from dashboards.kit.reports import Paging
from dashboards.kit.scope import ALL_TIME, Scope, carried
from dashboards.kit.tables import Table, paging
from ingest.models import Series

# In pixels.
PREVIEW_HEIGHT = 290
FULL_HEIGHT = 390
CLOSE_UP_HEIGHT = 300

OWN_LINE = "Measured"
NO_SERIES = "No results on the default branch. They come from logs, artifacts, buckets or `ciwatch upload`."


class _Charts(NamedTuple):
    whole: Chart | None = None
    close_up: Chart | None = None  # of the chosen change, if it cannot be seen in the whole


@page("benchmarks")
def all_series(request: HttpRequest, scope: Scope) -> Page:
    kept = carried(scope.parameters)
    columns = tables.linked_columns(kept)
    asked = paging(request, columns)
    filters = report.BenchmarkFilters.of(scope)
    # The column is named after the stored name, which its CSV gives, but it shows the title.
    found = report.benchmarks(scope, replace(asked, sort=asked.sort.replace("name", BY_TITLE)), filters)

    pressing = found if asked.is_opening else report.benchmarks(scope, Paging(limit=1, search=asked.search), filters)
    first = pressing.series[0] if pressing.series and pressing.series[0].points > 1 else None
    series = Series.objects.select_related("repository").filter(pk=first.id).first() if first else None

    empty = "None in this window." if found.older_series or scope.is_past else NO_SERIES
    context = {
        "report": found,
        "all_time": scope.link(
            "benchmarks", since=ALL_TIME, q=asked.search, state=filters.state, sort=scope.get("sort")
        ),
        "table": Table(request, asked, columns, found.series, found.total, empty, filters=filters),
        "first": first,
        "past_figure": report.headline(scope) if scope.is_past else None,
        "chart": chart_of(series, PREVIEW_HEIGHT, kept) if series else None,
        "filters": {"state": Status.values},
    }
    return Page("benchmarks/list.html", "Benchmarks", context)


@page("benchmarks")
def one_series(request: HttpRequest, scope: Scope, series_id: int) -> Page:
    series = find(scope, Series.objects.select_related("repository"), pk=series_id)
    kept = carried(scope.parameters)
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
    drawn = _charts(series, title.text, lines, listed, FULL_HEIGHT)

    context = {
        "series": series,
        "repository": series.repository,
        "rest": title.rest,
        "facets": list(facets_of(series.parameters, series.hardware).items()),
        "trend": trend,
        "is_older": bool(trend and trend.last_at < scope.start),
        "better": better_of(series),
        "replaces": renames_into(series.pk),
        "failing": failing_since([trend]).get(series.pk) if trend else None,
        "misses": misses.since_last_point([series.pk]).get(series.pk),
        "chart": drawn.whole,
        "close_up": drawn.close_up,
        "overlays": overlays,
        "max_overlays": MAX_OVERLAYS,
        "level_changes": listed,
        "finding_keys": [each.change.finding_key for each in listed if each.is_regression],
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
    drawn = _charts(series, title_of(series).text, [line], listed, height)
    return drawn.close_up if token and drawn.close_up else drawn.whole


def _charts(
    series: Series, title: str, lines: Sequence[charts.Line], listed: Sequence[ListedChange], height: int
) -> _Charts:
    points = lines[0].points
    if not points:
        return _Charts()

    machines = machines_of_series(series.pk)
    own = lines[0]._replace(machines=machine_names(points))
    if machines.differ:
        own = own._replace(reference=machines.reference, on_reference=on_reference(machines, points))
    detection = detection_of(series, as_judged(series.pk, points))
    whole = charts.history(series, title, [own, *lines[1:]], detection, listed, height)

    chosen = [each for each in listed if each.is_chosen]
    near = close_up(points, detection, chosen[0].change) if chosen else None
    if not near:
        return _Charts(whole)
    part = slice(near.start, near.end)
    line = charts.Line(OWN_LINE, points[part], own.machines[part], own.reference, own.on_reference[part])
    return _Charts(
        whole, charts.history(series, f"{title}, close up,", [line], near.detection, chosen, CLOSE_UP_HEIGHT)
    )

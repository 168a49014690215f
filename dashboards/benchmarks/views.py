import re

from django.http import HttpRequest

from dashboards.benchmarks import charts, comparison, findings, report, tables
from dashboards.benchmarks.analysis import detection_of
from dashboards.benchmarks.models import LevelChange, Status, Trend
from dashboards.benchmarks.series import better_of, default_points
from dashboards.findings.publish import mute_of
from dashboards.kit.charts import Chart
from dashboards.kit.pages import Page, find, page
from dashboards.kit.scope import Scope, whole_number
from dashboards.kit.tables import Table, paging
from ingest.errors import UserError
from ingest.models import Series

MAX_OVERLAYS = 5


def _chart(series: Series, overlays: list[Series], height: int) -> Chart | None:
    points = default_points([series.pk, *(other.pk for other in overlays)])
    if not (own := points.get(series.pk)):
        return None
    others = [(other, points[other.pk]) for other in overlays if other.pk in points]
    return charts.history(series, own, detection_of(series, own), list(series.changes.order_by("at")), others, height)


@page("benchmarks")
def all_series(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, tables.COLUMNS)
    found = report.benchmarks(scope, asked, report.BenchmarkFilters.of(scope))
    first = Series.objects.filter(pk=found.series[0].id).first() if found.series else None
    empty = (
        "No results on the default branch in this window. They come from logs, artifacts, buckets or `ciwatch upload`."
    )
    context = {
        "table": Table(request, asked, tables.COLUMNS, found.series, found.total, empty),
        "first": first,
        "chart": _chart(first, [], 260) if first else None,
        "filters": {"state": Status.values},
    }
    return Page("benchmarks/list.html", "Benchmarks", context)


def _at_the_same_commit(change: LevelChange) -> list[LevelChange]:
    others = LevelChange.objects.filter(repository_id=change.repository_id, finding_key=change.finding_key)
    return list(others.exclude(series_id=change.series_id).select_related("series").order_by("series_id")[:20])


@page("benchmarks")
def one_series(request: HttpRequest, scope: Scope, series_id: int) -> Page:
    series = find(scope, Series.objects.select_related("repository"), pk=series_id)
    alike = Series.objects.filter(
        repository=series.repository, benchmark=series.benchmark, metric=series.metric, unit=series.unit
    )
    siblings = sorted(alike.exclude(pk=series.pk).exclude(trend=None)[:40], key=str)
    chosen = [other for other in siblings if str(other.pk) in request.GET.getlist("with")][:MAX_OVERLAYS]
    changes = list(series.changes.select_related("series").order_by("-at"))
    standing = [change for change in changes if change.is_open and change.kind == "regression"]
    explained = next(
        (each for each in changes if str(each.run_id) == scope.get("change")), next(iter(standing or changes), None)
    )
    trend = Trend.objects.filter(series=series).first()
    key = (
        f"bounds:{series.pk}"
        if trend and trend.status in (Status.NAN, Status.LIMIT)
        else standing[0].finding_key
        if standing
        else ""
    )
    what = findings.what_changed(explained, ask=scope.sees_everything) if explained else None
    context = {
        "series": series,
        "repository": series.repository,
        "trend": trend,
        "better": better_of(series),
        "chart": _chart(series, chosen, 360),
        "siblings": [(other, other in chosen) for other in siblings],
        "level_changes": [(change, findings.size(change)) for change in changes[:20]],
        "explained": explained,
        "same_commit": _at_the_same_commit(explained) if explained else None,
        "changes": what,
        "mute_key": key,
        "mute": mute_of(key),
    }
    return Page("benchmarks/series.html", str(series), context, live=bool(what and what.awaited))


@page("benchmarks")
def compare(request: HttpRequest, scope: Scope) -> Page:
    head, base = (scope.get(name).strip().lower().removeprefix("#") for name in ("head", "base"))
    rows = []
    is_pull = head.isdecimal() and len(head) < 7
    if any(sha and not re.fullmatch(r"[0-9a-f]{7,64}", sha) for sha in (base, "" if is_pull else head)):
        raise UserError("Give a pull request's number, or a commit's SHA with 7 digits or more.")
    for repository in scope.repositories.values() if head else ():
        rows += comparison.against_default(
            repository, whole_number(head, "The number") if is_pull else None, head, base
        )
    empty = "Nothing was measured there." if head else "Give a pull request or a commit."
    return Page(
        "benchmarks/compare.html",
        "Compare benchmarks",
        {"table": Table.of(request, "rows", comparison.COLUMNS, rows, empty)},
    )

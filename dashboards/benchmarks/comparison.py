"""A pull request, a commit or two commits, against the default branch's noise."""

import math
from dataclasses import dataclass
from statistics import median

from django.db.models import Q, Window
from django.db.models.functions import DenseRank

from dashboards.benchmarks.models import Trend
from dashboards.benchmarks.series import Point, kind_of, points_of, settings_of
from dashboards.kit import marks, words
from dashboards.kit.reports import Column
from dashboards.kit.scope import link
from ingest.models import Measurement, Repository, Series
from ingest.models.base import batches

BEYOND_NOISE = 3.5  # standard deviations, since a pull request is compared on many series at once
BASE_POINTS = 5


@dataclass
class Compared:
    series_id: int
    name: str
    unit: str
    base: float | None
    value: float | None
    percent: float | None
    noise_percent: float | None
    verdict: str


COLUMNS = (
    Column("name", "Series", link=lambda row: link("series", row.series_id)),
    Column("base", "Base", html=lambda row: words.quantity(row.base, row.unit), numeric=True),
    Column("value", "This", html=lambda row: words.quantity(row.value, row.unit), numeric=True),
    Column("percent", "Change", words.signed, numeric=True),
    Column(
        "noise_percent",
        "Noise",
        lambda noise: words.UNKNOWN if noise is None else f"± {noise:.1f}%",
        True,
        term="noise",
    ),
    Column("verdict", "Verdict", html=lambda row: marks.badge(row.verdict)),
)


def _at_commit(repository: Repository, sha: str) -> dict[int, list[Point]]:
    alike = Q(sha__gte=sha, sha__lt=sha + "g") | Q(sha=sha[:7])
    return points_of(Measurement.objects.filter(alike, series__repository=repository))


def _level(points: list[Point]) -> float | None:
    values = [point.value for point in points if point.value is not None]
    return median(values) if values else None


def _levels_before(head: dict[int, list[Point]]) -> dict[int, list[Point]]:
    """The default branch as it stood when the head was measured."""
    at, found = max(points[-1].at for points in head.values()), dict[int, list[Point]]()
    for ids in batches(list(head)):
        earlier = Measurement.objects.filter(series__in=ids, on_default=True, at__lt=at)
        edge = list(earlier.order_by("-at").values_list("at", flat=True)[3 * BASE_POINTS * len(ids) :][:1])
        recent = (earlier.filter(at__gte=edge[0]) if edge else earlier).alias(
            age=Window(DenseRank(), partition_by="series_id", order_by="-at")
        )
        found |= points_of(recent.filter(age__lte=BASE_POINTS + 2))  # the head's own commit may be among them
    return {
        key: [point for point in points if not point.sha or point.sha != head[key][-1].sha][-BASE_POINTS:]
        for key, points in found.items()
    }


def against_default(
    repository: Repository, pull_request: int | None = None, sha: str = "", base: str = ""
) -> list[Compared]:
    if pull_request:
        every = points_of(
            Measurement.objects.filter(pull_request=pull_request, on_default=False, series__repository=repository)
        )
        head = {key: [point for point in points if point.sha == points[-1].sha] for key, points in every.items()}
    else:
        head = _at_commit(repository, sha)
    if not head:
        return []
    bases = _at_commit(repository, base) if base else _levels_before(head)
    series, trends = Series.objects.in_bulk(head), Trend.objects.defer("spark").in_bulk(head)
    rows = [_compared(series[key], trends.get(key), bases.get(key, []), points) for key, points in head.items()]
    order = ("nan", "regression", "change", "improvement", "within noise", "too little history", "no base")
    return sorted(rows, key=lambda row: (order.index(row.verdict), -abs(row.percent or 0), row.name))


def _compared(series: Series, trend: Trend | None, base: list[Point], head: list[Point]) -> Compared:
    before, after = _level(base), _level(head)
    row = Compared(series.pk, str(series), series.unit, before, after, None, None, "no base")
    if after is None:
        row.verdict = "nan"
    elif before is not None:
        row.percent, row.verdict = 100 * (after - before) / abs(before) if before else None, "too little history"
        if trend and trend.noise is not None:
            noise = trend.noise * math.sqrt(1 / len(head) + 1 / len(base))
            row.noise_percent = 100 * noise / abs(before) if before else None
            least = max(BEYOND_NOISE * noise, abs(before) * settings_of(series).min_change_percent / 100)
            row.verdict = kind_of(series, before, after) if abs(after - before) > least else "within noise"
    return row

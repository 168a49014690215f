"""Series in the order of their titles, which are not stored, and are dear to make for thousands."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from django.db.models import QuerySet

from dashboards.benchmarks.models import Trend
from dashboards.benchmarks.titles import Title, subject_of, titles_of
from dashboards.kit.reports import Paging
from ingest.models.base import batches

BY_TITLE = "title"
BY_STATUS = "status"


class Listed(NamedTuple):
    trends: list[Trend]
    titles: Mapping[int, Title]


class _Place(NamedTuple):
    """All that is needed to sort a series, but for its place among its siblings."""

    rank: int  # of its status, or 0 if that does not count
    subject: str  # how its title begins


def page_of(trends: QuerySet[Trend], paging: Paging) -> Listed:
    """By default the most pressing come first, and those of one status by title."""
    if paging.sort_key in ("", BY_STATUS, BY_TITLE):
        return _by_title(trends, paging)

    shown = paging.of_query(trends.order_by("rank", "name", "pk").select_related("series"))
    return Listed(shown, titles_of(trend.series for trend in shown))


def _by_title(trends: QuerySet[Trend], paging: Paging) -> Listed:
    is_backwards = paging.sort == f"-{BY_TITLE}"
    places = _places(trends, paging)
    in_order = sorted(places, key=places.__getitem__, reverse=is_backwards)

    # Only the series on the page get titles, and their siblings, which may belong there instead.
    unsorted = replace(paging, sort="")
    on_page = {places[pk] for pk in unsorted.of_list(in_order)}
    near = [pk for pk in in_order if places[pk] in on_page]
    if not near:
        return Listed([], {})

    found: list[Trend] = []
    for batch in batches(near):
        found += Trend.objects.filter(pk__in=batch).select_related("series")
    titles = titles_of(trend.series for trend in found)
    found.sort(key=lambda trend: (places[trend.pk], titles[trend.pk].text.casefold(), trend.pk), reverse=is_backwards)

    from_near = replace(unsorted, offset=paging.offset - in_order.index(near[0]))
    return Listed(from_near.of_list(found), titles)


def _places(trends: QuerySet[Trend], paging: Paging) -> dict[int, _Place]:
    direction = -1 if paging.descending else 1
    weight = 0 if paging.sort_key == BY_TITLE else direction
    rows = trends.values_list("pk", "rank", "series__benchmark", "series__metric")
    return {pk: _Place(weight * rank, subject_of(benchmark, metric).casefold()) for pk, rank, benchmark, metric in rows}

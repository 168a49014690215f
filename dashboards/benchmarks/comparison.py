"""A pull request, a commit or two commits, against the default branch's noise."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import median
from typing import NamedTuple

from django.db.models import F, Q, QuerySet

from dashboards.benchmarks.newest_points import newest_before
from dashboards.benchmarks.series import Point, change_kind, points_of, settings_of
from dashboards.kit.scope import whole_number
from ingest.errors import UserError
from ingest.models import Measurement, Repository, Series
from ingest.models.base import batches
from ingest.parsers.patterns import Pattern

BEYOND_NOISE = 3.5  # standard deviations, since a pull request is compared on many series at once
BASE_POINTS = 5  # enough for a steady median, and few enough to be the branch as it stood
SPARE_POINTS = 2  # fetched as well, because the head's own commit may be among the newest
ROWS_PER_SERIES = 3 * BASE_POINTS  # looked through, on average, so that a series long unmeasured has no base
SHORT_SHA = 7  # digits

_SHA = Pattern(r"[0-9a-f]{7,64}")

PointsBySeries = dict[int, list[Point]]


class ComparisonVerdict(StrEnum):
    """Most pressing first."""

    NAN = "nan"
    REGRESSION = "regression"
    CHANGE = "change"
    IMPROVEMENT = "improvement"
    WITHIN_NOISE = "within noise"
    TOO_LITTLE_HISTORY = "too little history"
    NO_BASE = "no base"


_VERDICT_RANKS = {verdict: rank for rank, verdict in enumerate(ComparisonVerdict)}


@dataclass
class Compared:
    series_id: int
    name: str
    unit: str
    base: float | None
    value: float | None
    percent: float | None
    noise_percent: float | None
    verdict: ComparisonVerdict


class Sides(NamedTuple):
    """What a reader asked to compare. Empty until they name a head."""

    pull_request: int | None = None
    sha: str = ""
    base: str = ""

    @classmethod
    def parse(cls, head: str, base: str) -> "Sides":
        head = _bare(head)
        base = _sha_or_empty(_bare(base))
        if head.isdecimal() and len(head) < SHORT_SHA:
            return cls(pull_request=whole_number(head, "The number"), base=base)
        return cls(sha=_sha_or_empty(head), base=base)

    @property
    def has_head(self) -> bool:
        return self.pull_request is not None or bool(self.sha)


def _bare(text: str) -> str:
    return text.strip().lower().removeprefix("#")


def _sha_or_empty(text: str) -> str:
    if text and not _SHA.fullmatch(text):
        raise UserError("Give a pull request's number, or a commit's SHA with 7 digits or more.")
    return text


def compare_sides(repositories: Iterable[Repository], sides: Sides) -> list[Compared]:
    if not (sides.pull_request or sides.sha):
        return []

    return _compare_in([repository.pk for repository in repositories], sides)


def against_default(
    repository: Repository,
    pull_request: int | None = None,
    sha: str = "",
    base: str = "",
) -> list[Compared]:
    """The head is the pull request, or else the commit `sha`. The commit `base` stands in for the default branch."""
    return _compare_in([repository.pk], Sides(pull_request, sha, base))


def _compare_in(repository_ids: Sequence[int], sides: Sides) -> list[Compared]:
    """One repository after another. They share their queries, which take longer to build than to answer."""
    of_head = _of_pull_request(repository_ids, sides.pull_request) if sides.pull_request else _of_commit(sides.sha)
    heads = _at_last_commit(points_of(of_head)) if sides.pull_request else points_of(of_head)
    if not heads:
        return []

    at_base = points_of(_of_commit(sides.base)) if sides.base else None
    measured = Series.objects.filter(pk__in=of_head.values("series_id"), repository__in=repository_ids)
    by_repository = defaultdict(list)
    for series in measured.annotate(noise=F("trend__noise")).order_by("pk"):
        if series.pk in heads:  # another may have been measured just now
            by_repository[series.repository_id].append(series)

    rows = []
    for repository_id in repository_ids:
        if own := by_repository[repository_id]:
            own_heads = {series.pk: heads[series.pk] for series in own}
            bases = _default_branch_before(own_heads) if at_base is None else at_base
            compared = [_compare(series, series.noise, bases.get(series.pk, []), heads[series.pk]) for series in own]
            rows += sorted(compared, key=_most_pressing_first)
    return rows


def _most_pressing_first(row: Compared) -> tuple[int, float, str]:
    return _VERDICT_RANKS[row.verdict], -abs(row.percent or 0), row.name


def _of_pull_request(repository_ids: Sequence[int], number: int) -> QuerySet[Measurement]:
    return Measurement.objects.filter(pull_request=number, on_default=False, series__repository__in=repository_ids)


def _at_last_commit(measured: PointsBySeries) -> PointsBySeries:
    """For each series, the last commit at which it was measured."""
    heads = {}
    for series_id, points in measured.items():
        last_sha = points[-1].sha
        heads[series_id] = [point for point in points if point.sha == last_sha]
    return heads


def _of_commit(sha: str) -> QuerySet[Measurement]:
    """In any repository. Given one, SQLite would go through all its measurements."""
    begins_with_it = Q(sha__gte=sha, sha__lt=sha + "g")  # a range can use the index, and "g" follows every digit
    is_its_short_form = Q(sha=sha[:SHORT_SHA])
    return Measurement.objects.filter(begins_with_it | is_its_short_form)


def _default_branch_before(heads: PointsBySeries) -> PointsBySeries:
    """The default branch as it stood when the head was measured."""
    measured_at = max(points[-1].at for points in heads.values())

    bases = {}
    for series_ids in batches(list(heads)):
        newest = newest_before(series_ids, measured_at, BASE_POINTS + SPARE_POINTS, ROWS_PER_SERIES * len(series_ids))
        for series_id, points in newest.items():
            head_sha = heads[series_id][-1].sha
            at_other_commits = [point for point in points if not point.sha or point.sha != head_sha]
            bases[series_id] = at_other_commits[-BASE_POINTS:]
    return bases


def _compare(series: Series, point_noise: float | None, base: Sequence[Point], head: Sequence[Point]) -> Compared:
    before = _level(base)
    after = _level(head)
    percent = None
    noise_percent = None

    if after is None:
        verdict = ComparisonVerdict.NAN
    elif before is None:
        verdict = ComparisonVerdict.NO_BASE
    elif point_noise is None:
        verdict = ComparisonVerdict.TOO_LITTLE_HISTORY
        percent = _percent_of(before, after - before)
    else:
        noise = point_noise * math.sqrt(1 / len(head) + 1 / len(base))  # of the difference
        verdict = _judge_difference(series, before, after, noise)
        percent = _percent_of(before, after - before)
        noise_percent = _percent_of(before, noise)

    return Compared(
        series_id=series.pk,
        name=str(series),
        unit=series.unit,
        base=before,
        value=after,
        percent=percent,
        noise_percent=noise_percent,
        verdict=verdict,
    )


def _level(points: Sequence[Point]) -> float | None:
    values = [point.value for point in points if point.value is not None]
    return median(values) if values else None


def _percent_of(level: float, amount: float) -> float | None:
    return 100 * amount / abs(level) if level else None


def _judge_difference(series: Series, before: float, after: float, noise: float) -> ComparisonVerdict:
    worth_telling = abs(before) * settings_of(series).min_change_percent / 100
    if abs(after - before) > max(BEYOND_NOISE * noise, worth_telling):
        return ComparisonVerdict(change_kind(series, before, after))
    return ComparisonVerdict.WITHIN_NOISE

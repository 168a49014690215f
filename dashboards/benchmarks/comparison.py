"""A pull request, a commit or two commits, against the default branch's noise."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from statistics import median
from typing import NamedTuple

from django.db.models import F, Q, QuerySet

from dashboards.benchmarks import misses
from dashboards.benchmarks.machines.allowance import on_one_machine
from dashboards.benchmarks.machines.handovers import is_beyond, is_left_behind
from dashboards.benchmarks.machines.kinship import family_of, sign_of, witnesses_among
from dashboards.benchmarks.newest_points import newest_before
from dashboards.benchmarks.scaling import Scaling, Shown, scaling_of
from dashboards.benchmarks.series import Point, change_kind, points_of, settings_of
from dashboards.benchmarks.titles import Title, titles_of
from ingest.models import Measurement, Repository, Series
from ingest.models.base import batches

BEYOND_NOISE = 3.5  # standard deviations, since a pull request is compared on many series at once
BASE_POINTS = 5  # enough for a steady median, and few enough to be the branch as it stood
SPARE_POINTS = 2  # fetched as well, because the head's own commit may be among the newest
ROWS_PER_SERIES = 3 * BASE_POINTS  # looked through, on average, so that a series long unmeasured has no base
SHORT_SHA = 7  # digits
LONGEST_SHA = 64

PointsBySeries = dict[int, list[Point]]


class ComparisonVerdict(StrEnum):
    """Most pressing first."""

    NAN = "nan"
    REGRESSION = "regression"
    CHANGE = "change"
    OTHER_MACHINE = "other machine"  # the code cannot be told from the machine
    NOT_MEASURED = "not measured"  # its case was skipped, or gave a time of zero
    IMPROVEMENT = "improvement"
    WITHIN_NOISE = "within noise"
    TOO_LITTLE_HISTORY = "too little history"
    NO_BASE = "no base"


_VERDICT_RANKS = {verdict: rank for rank, verdict in enumerate(ComparisonVerdict)}


@dataclass
class Compared:
    series_id: int
    name: str
    title: Title
    unit: str
    base: float | None
    value: float | None
    percent: float | None
    noise_percent: float | None
    verdict: ComparisonVerdict
    scaling: Scaling = field(default_factory=Scaling)


class _Judged(NamedTuple):
    series: Series
    row: Compared
    is_doubtful: bool  # its machine is not known to the default branch


def against_default(
    repository: Repository,
    pull_request: int | None = None,
    sha: str = "",
    base: str = "",
) -> list[Compared]:
    """The head is the pull request, or else the commit `sha`. The commit `base` stands in for the default branch."""
    is_of_head = _in_pull_request([repository.pk], pull_request) if pull_request else _at_commit(sha)
    heads = points_of(Measurement.objects.filter(is_of_head))
    if pull_request:
        heads = _at_last_commit(heads)
    missed = misses.newer_than(heads, is_of_head)
    heads |= missed
    if not heads:
        return []

    of_head = Measurement.stored.filter(is_of_head)
    measured = Series.objects.filter(pk__in=of_head.values("series_id"), repository=repository)
    with_noise = measured.annotate(noise=F("trend__noise"), machines=F("trend__machines")).order_by("pk")
    own = [series for series in with_noise if series.pk in heads]  # another may have been measured just now
    if not own:
        return []

    own_heads = {series.pk: heads[series.pk] for series in own}
    bases = points_of(of_commit(base)) if base else _default_branch_before(own_heads)
    titles = titles_of(own)
    judged = [_compare(each, titles[each.pk], each.noise, bases.get(each.pk, []), heads[each.pk]) for each in own]
    for series, row in zip(own, (each.row for each in judged), strict=True):
        own_base = Shown(row.base, bases.get(series.pk, []))
        own_head = Shown(row.value, heads[series.pk])
        row.scaling = scaling_of(series.machines, series.unit, own_base, own_head)
        if series.pk in missed:
            row.verdict = ComparisonVerdict.NOT_MEASURED

    if any(each.is_doubtful for each in judged):
        by_sitting = defaultdict(list)
        for each in judged:
            last = heads[each.series.pk][-1]
            by_sitting[last.job_id, last.runner, last.processor].append(each)
        for together in by_sitting.values():
            _hold_against_witnesses(together)
    return sorted((each.row for each in judged), key=_most_pressing_first)


def _hold_against_witnesses(together: Sequence[_Judged]) -> None:
    """The unrelated timings of one job show what an unknown machine does."""
    moves = {}
    for series, row, _ in together:
        if sign_of(series) and row.base and row.value and min(row.base, row.value) > 0:
            moves[series.pk] = sign_of(series) * math.log(row.value / row.base)
    chosen = witnesses_among(each.series for each in together if each.series.pk in moves)
    witnesses = [(family_of(series), moves[series.pk]) for series in chosen]

    for series, row, is_doubtful in together:
        if not (is_doubtful and series.pk in moves and row.noise_percent is not None):
            continue
        own_family = family_of(series)
        theirs = [move for family, move in witnesses if family != own_family]
        reach = BEYOND_NOISE * row.noise_percent / 100
        if row.verdict == ComparisonVerdict.OTHER_MACHINE and is_beyond(moves[series.pk], theirs, reach):
            row.verdict = ComparisonVerdict(change_kind(series, row.base or 0, row.value or 0))
        elif is_left_behind(moves[series.pk], theirs, reach):
            row.verdict = ComparisonVerdict.OTHER_MACHINE


def _most_pressing_first(row: Compared) -> tuple[int, float, str]:
    return _VERDICT_RANKS[row.verdict], -abs(row.percent or 0), row.name


def of_pull_request(repository_ids: Sequence[int], number: int) -> QuerySet[Measurement]:
    return Measurement.objects.filter(_in_pull_request(repository_ids, number))


def _in_pull_request(repository_ids: Sequence[int], number: int) -> Q:
    return Q(pull_request=number, on_default=False, series__repository__in=repository_ids)


def _at_last_commit(measured: PointsBySeries) -> PointsBySeries:
    """For each series, the last commit at which it was measured."""
    heads = {}
    for series_id, points in measured.items():
        last_sha = points[-1].sha
        heads[series_id] = [point for point in points if point.sha == last_sha]
    return heads


def of_commit(sha: str) -> QuerySet[Measurement]:
    """In any repository. Given one, SQLite would go through all its measurements."""
    return Measurement.objects.filter(_at_commit(sha))


def _at_commit(sha: str) -> Q:
    begins_with_it = Q(sha__gte=sha, sha__lt=sha + "g")  # a range can use the index, and "g" follows every digit
    is_its_short_form = Q(sha__in=[sha[:length] for length in range(SHORT_SHA, min(len(sha), LONGEST_SHA))])
    return begins_with_it | is_its_short_form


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


def _compare(
    series: Series, title: Title, point_noise: float | None, base: Sequence[Point], head: Sequence[Point]
) -> _Judged:
    base, head, point_noise, is_doubtful = on_one_machine(getattr(series, "machines", None), base, head, point_noise)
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
        if is_doubtful and verdict != ComparisonVerdict.WITHIN_NOISE:
            verdict = ComparisonVerdict.OTHER_MACHINE
        percent = _percent_of(before, after - before)
        noise_percent = _percent_of(before, noise)

    row = Compared(
        series_id=series.pk,
        name=str(series),
        title=title,
        unit=series.unit,
        base=before,
        value=after,
        percent=percent,
        noise_percent=noise_percent,
        verdict=verdict,
    )
    return _Judged(series, row, is_doubtful)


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

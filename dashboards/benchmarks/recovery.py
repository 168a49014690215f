"""Whether a benchmark's finding ended because its values came back, or only because the settings excuse them."""

from dashboards.benchmarks.finding_keys import is_change_key, out_of_bounds_key
from dashboards.benchmarks.machines import wording
from dashboards.benchmarks.machines.terms import ON_ONE_MACHINE
from dashboards.benchmarks.models import ChangeKind, LevelChange, WithdrawnChange
from dashboards.benchmarks.series import change_kind, is_past_limit, latest_level, recent_points, settings_of
from dashboards.config import Benchmark
from dashboards.findings.models import Finding
from dashboards.kit.languages import NOTHING, Text
from ingest.models import Measurement, Series

BLIP_SHARE = 1 / 2  # of a change, that noise may seem to leave, since only a few points on each side are compared


def has_recovered(finding: Finding) -> bool:
    """Of the series that the finding names, since that is the one that the alert would call well."""
    named = Series.objects.filter(trend__repository_id=finding.repository_id, trend__name=finding.subject)
    for series in named:
        if not settings_of(series).alert:
            continue
        if finding.key == out_of_bounds_key(series.pk):
            return _is_back_in_bounds(series, finding)
        if is_change_key(finding.key) and _level_has_returned(series, finding):
            return True
    return False


def why_closed(finding: Finding) -> Text:
    """Of a regression that is over, if it is known not to have recovered."""
    named = Series.objects.filter(trend__repository_id=finding.repository_id, trend__name=finding.subject)
    if withdrawn := WithdrawnChange.objects.filter(series__in=named, finding_key=finding.key).order_by("pk").first():
        return wording.retracted(withdrawn)

    changes = LevelChange.objects.filter(series__in=named, finding_key=finding.key)
    unseen = changes.filter(is_open=False, doubt__in=ON_ONE_MACHINE).order_by("at").first()
    return wording.not_measured_again(unseen.machine) if unseen else NOTHING


def _level_has_returned(series: Series, finding: Finding) -> bool:
    if why_closed(finding):
        return False

    changes = list(LevelChange.objects.filter(series=series, finding_key=finding.key))
    if changes:
        return all(change.kind == ChangeKind.REGRESSION and not change.is_open for change in changes)

    # The change is no longer found. It may have been a blip, or be too small to count now, or be part of another.
    return finding.weight >= settings_of(series).min_change_percent and _was_blip(series, finding)


def _was_blip(series: Series, finding: Finding) -> bool:
    points = recent_points([series.pk]).points.get(series.pk, [])
    before = latest_level([point for point in points if point.at < finding.began_at])
    now = latest_level(points)
    if before is None or now is None:
        return False

    is_worse = change_kind(series, before, now) == ChangeKind.REGRESSION
    size = abs(before) * finding.weight / 100
    return not is_worse or abs(now - before) <= BLIP_SHARE * size


def _is_back_in_bounds(series: Series, finding: Finding) -> bool:
    """Not if the value that the finding was about would pass today, for then it is the limit that moved."""
    settings = settings_of(series)
    blamed = Measurement.objects.filter(series=series, on_default=True, at=finding.evidence_at)
    was_out = any(_is_out(value, settings) for value in blamed.values_list("value", flat=True))
    return was_out and not _is_out(series.trend.last_value, settings)


def _is_out(value: float | None, settings: Benchmark) -> bool:
    return value is None or is_past_limit(settings, value)

"""What there is to tell about one series: its changes of level, and the series to hold it against."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dashboards.benchmarks.diagnoses import describe_size
from dashboards.benchmarks.finding_keys import out_of_bounds_key
from dashboards.benchmarks.models import OUT_OF_BOUNDS, LevelChange, Trend
from ingest.models import Series

# As many as the page has room for.
MAX_CHANGES = 20
MAX_SIBLINGS = 40
MAX_OVERLAYS = 5  # the palette has no more colours


class Sibling(NamedTuple):
    """The same metric of the same benchmark, with other parameters or on other hardware."""

    series: Series
    is_overlaid: bool


class ListedChange(NamedTuple):
    change: LevelChange
    size: str


@dataclass(frozen=True)
class SeriesDetail:
    trend: Trend | None  # None if it was measured only off the default branch
    changes: list[LevelChange]  # newest first

    @classmethod
    def of(cls, series: Series) -> "SeriesDetail":
        return cls(
            trend=Trend.objects.filter(series=series).first(),
            changes=list(series.changes.order_by("-at")),
        )

    @property
    def open_regression(self) -> LevelChange | None:
        return next((change for change in self.changes if change.is_open_regression), None)

    @property
    def finding_key(self) -> str:
        """Of the finding that a mute would silence. Empty if nothing is wrong."""
        if self.trend and self.trend.status in OUT_OF_BOUNDS:
            return out_of_bounds_key(self.trend.pk)

        regression = self.open_regression
        return regression.finding_key if regression else ""

    def listed_changes(self) -> list[ListedChange]:
        return [ListedChange(change, describe_size(change)) for change in self.changes[:MAX_CHANGES]]

    def change_to_explain(self, asked_run_id: str) -> LevelChange | None:
        """The one that the reader picked, or else the most pressing."""
        if not self.changes:
            return None

        for change in self.changes:
            if str(change.run_id) == asked_run_id:
                return change
        return self.open_regression or self.changes[0]


def siblings_of(series: Series, asked_ids: Collection[str]) -> list[Sibling]:
    alike = Series.objects.filter(
        repository_id=series.repository_id,
        benchmark=series.benchmark,
        metric=series.metric,
        unit=series.unit,
    )
    others = sorted(alike.exclude(pk=series.pk).exclude(trend=None)[:MAX_SIBLINGS], key=str)

    asked = [other for other in others if str(other.pk) in asked_ids]
    overlaid = asked[:MAX_OVERLAYS]
    return [Sibling(other, other in overlaid) for other in others]


def changed_with(change: LevelChange) -> Sequence[LevelChange]:
    """The other series that changed at the same commit."""
    together = LevelChange.objects.filter(repository_id=change.repository_id, finding_key=change.finding_key)
    others = together.exclude(series_id=change.series_id).select_related("series")
    return list(others.order_by("series_id")[:MAX_CHANGES])

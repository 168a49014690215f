"""What there is to tell about one series: its changes of level, and the series to hold it against."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dashboards.benchmarks.diagnoses import describe_size
from dashboards.benchmarks.intended import Acceptance, Intentions
from dashboards.benchmarks.marking import regressions_under
from dashboards.benchmarks.models import ChangeKind, LevelChange, Status, Trend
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
    acceptance: Acceptance
    others: int  # series that regressed at the same commit

    @property
    def is_regression(self) -> bool:
        return self.change.kind == ChangeKind.REGRESSION


class SharedRegressions(NamedTuple):
    """Those under one finding's key."""

    key: str
    intended: list[ListedChange]
    unmarked: int

    @classmethod
    def under(cls, key: str) -> "SharedRegressions | None":
        changes = list(regressions_under(key))
        if not changes:
            return None

        intentions = Intentions([changes[0].repository_id])
        others = len({change.series_id for change in changes}) - 1
        listed = [ListedChange(each, describe_size(each), intentions.of(each), others) for each in changes]
        intended = [each for each in listed if each.acceptance.is_whole]
        return cls(key, intended, unmarked=len(listed) - len(intended))


@dataclass(frozen=True)
class SeriesDetail:
    trend: Trend | None  # None if it was measured only off the default branch
    changes: list[LevelChange]  # newest first
    intentions: Intentions

    @classmethod
    def of(cls, series: Series) -> "SeriesDetail":
        return cls(
            trend=Trend.objects.filter(series=series).first(),
            changes=list(series.changes.order_by("-at")),
            intentions=Intentions([series.repository_id]),
        )

    @property
    def open_regression(self) -> LevelChange | None:
        """The newest that nobody has accepted."""
        regressions = (change for change in self.changes if change.is_open_regression)
        return next((change for change in regressions if not self.intentions.cover(change)), None)

    @property
    def is_intended(self) -> bool:
        return bool(self.trend and self.trend.status == Status.REGRESSION and not self.open_regression)

    def listed_changes(self) -> list[ListedChange]:
        """The newest, and every regression."""
        older_regressions = [change for change in self.changes[MAX_CHANGES:] if change.kind == ChangeKind.REGRESSION]
        changes = [*self.changes[:MAX_CHANGES], *older_regressions]

        alike = LevelChange.objects.filter(
            repository_id__in={change.repository_id for change in changes},
            finding_key__in={change.finding_key for change in changes},
            kind=ChangeKind.REGRESSION,
        ).exclude(series__in={change.series_id for change in changes})
        others = Counter(key for key, _ in alike.values_list("finding_key", "series_id").distinct())
        return [
            ListedChange(change, describe_size(change), self.intentions.of(change), others[change.finding_key])
            for change in changes
        ]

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
    # A drift that is read as steps is several changes of one series.
    newest = {other.series_id: other for other in others.order_by("series_id", "at")[:MAX_CHANGES]}
    return list(newest.values())

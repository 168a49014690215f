"""What there is to tell about one series' changes of level."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dashboards.benchmarks.continuity import SAME_CHANGE_WITHIN
from dashboards.benchmarks.diagnoses import describe_size, differences_at, suspects_at
from dashboards.benchmarks.intended import Acceptance, Intentions
from dashboards.benchmarks.marking import regressions_under
from dashboards.benchmarks.models import ChangeKind, LevelChange, Status, Trend
from dashboards.benchmarks.ranges import CommitRange, change_path, commit_range, token_of, undone_by
from dashboards.benchmarks.series import Point
from dashboards.benchmarks.titles import titles_of
from dashboards.verdicts.differences import RunDifferences
from ingest.models import Series

MAX_OTHER_SERIES = 20  # as many as the page has room for


class ListedChange(NamedTuple):
    change: LevelChange
    size: str
    acceptance: Acceptance
    path: str
    commits: CommitRange
    ended_by: LevelChange | None = None
    fixes: Sequence[LevelChange] = ()  # the regressions that it ended, oldest first
    is_chosen: bool = False
    others: int = 0  # series that regressed at the same commit

    @property
    def is_regression(self) -> bool:
        return self.change.kind == ChangeKind.REGRESSION

    @property
    def outcome(self) -> str:
        """Empty while it stands as it was found."""
        if not self.change.is_open:
            return "fixed" if self.is_regression else "undone"
        return "intended" if self.acceptance.is_whole else ""


class OtherChange(NamedTuple):
    """Of another series than the page's."""

    change: LevelChange
    title: str
    path: str


class AcceptedChange(NamedTuple):
    other: OtherChange
    size: str
    acceptance: Acceptance


class SharedRegressions(NamedTuple):
    """Those under one finding's key."""

    key: str
    intended: list[AcceptedChange]
    unmarked: int

    @classmethod
    def under(cls, key: str) -> "SharedRegressions | None":
        changes = list(regressions_under(key))
        if not changes:
            return None

        intentions = Intentions([changes[0].repository_id])
        covered = _titled([change for change in changes if intentions.cover(change)], kept={})
        intended = [AcceptedChange(each, describe_size(each.change), intentions.of(each.change)) for each in covered]
        return cls(key, intended, unmarked=len(changes) - len(intended))


class Chosen(NamedTuple):
    change: LevelChange | None
    remark: str = ""  # if it is not quite the one that was asked for


@dataclass(frozen=True)
class SeriesDetail:
    series: Series
    trend: Trend | None  # None if it was measured only off the default branch
    changes: list[LevelChange]  # newest first
    intentions: Intentions

    @classmethod
    def of(cls, series: Series) -> "SeriesDetail":
        return cls(
            series=series,
            trend=Trend.objects.filter(series=series).first(),
            changes=list(series.changes.order_by("-at", "-pk")),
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

    def listed_changes(self, kept: Mapping[str, str], chosen: LevelChange | None = None) -> list[ListedChange]:
        """Newest first. Their links keep the parameters in `kept`."""
        oldest_first = self.changes[::-1]
        ends = {change.pk: undone_by(change, oldest_first) for change in oldest_first}
        fixes = defaultdict(list)
        for change in oldest_first:
            if change.kind == ChangeKind.REGRESSION and (end := ends[change.pk]):
                fixes[end.pk].append(change)
        return [
            ListedChange(
                change=change,
                size=describe_size(change),
                acceptance=self.intentions.of(change),
                path=change_path(change, **kept),
                commits=commit_range(change, self.series.repository.html_url),
                ended_by=ends[change.pk],
                fixes=fixes[change.pk],
                is_chosen=change is chosen,
            )
            for change in self.changes
        ]

    def with_others(self, listed: Sequence[ListedChange]) -> list[ListedChange]:
        alike = LevelChange.objects.filter(
            repository_id=self.series.repository_id,
            finding_key__in={change.finding_key for change in self.changes},
            kind=ChangeKind.REGRESSION,
        ).exclude(series=self.series)
        others = Counter(key for key, _ in alike.values_list("finding_key", "series_id").distinct())
        return [each._replace(others=others[each.change.finding_key]) for each in listed]

    def choose(self, token: str, points: Sequence[Point]) -> Chosen:
        """The one that the reader picked, or else the most pressing. A link may be older than the newest points."""
        if not token:
            return Chosen(self.open_regression or next(iter(self.changes), None))

        by_token = {token_of(change): change for change in self.changes}
        if token in by_token:
            return Chosen(by_token[token])

        tokens = [token_of(point) for point in points]
        if token in tokens:
            asked = tokens.index(token)
            near = [each for place, each in enumerate(tokens) if abs(place - asked) <= SAME_CHANGE_WITHIN]
            if len(moved := by_token.keys() & near) == 1:
                remark = "No change begins any more where this link leads. This one begins a few points from there."
                return Chosen(by_token[moved.pop()], remark)
        return Chosen(None, "The change that this link leads to is no longer found. Later points can take one back.")


def differences_of(change: ListedChange, ask: bool) -> RunDifferences | None:
    """None if there are neither runs nor commits to compare."""
    found = change.change
    if not (change.commits.url or (found.run_id and found.previous_run_id)):
        return None

    # Its finding may be led by another step, or by a series that was last measured at another commit.
    suspected = suspects_at(found)
    if suspected and (suspected.before_sha, suspected.after_sha) == (found.previous_sha, found.sha):
        return suspected
    return differences_at(found, ask)


def changed_with(change: LevelChange, kept: Mapping[str, str]) -> list[OtherChange]:
    """The other series that changed at the same commit, or on the same day if no commit is known."""
    together = LevelChange.objects.filter(repository_id=change.repository_id, finding_key=change.finding_key)
    others = together.exclude(series_id=change.series_id).select_related("series")
    # A drift that is read as steps is several changes of one series.
    newest = {other.series_id: other for other in others.order_by("series_id", "at")[:MAX_OTHER_SERIES]}
    return _titled(list(newest.values()), kept)


def _titled(changes: Sequence[LevelChange], kept: Mapping[str, str]) -> list[OtherChange]:
    titles = titles_of(change.series for change in changes)
    return [OtherChange(change, titles[change.series_id].text, change_path(change, **kept)) for change in changes]

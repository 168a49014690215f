"""For how much of a window a branch was green."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from django.utils import timezone
from pydantic import BaseModel, Field

from dashboards.branch.rows import Line, position_at, seconds_of
from dashboards.branch.terms import Light
from dashboards.kit import words
from dashboards.kit.languages import NOTHING, Text
from dashboards.kit.reports import Headline
from dashboards.kit.scope import Scope

LIGHT_LASTS = timedelta(days=14)  # with no new commit; an older state is unknown
WORTH_A_MENTION = 0.005
WELL_KNOWN = 0.8  # of the time; below this, a share says how much it leaves out


class GreenTime(BaseModel):
    green_s: int = 0
    red_s: int = 0
    unknown_s: int = 0
    before_history_s: int = Field(default=0, description="The part of unknown_s before the first commit")
    share: float | None = Field(default=None, description="Of the time that was green or red")

    @classmethod
    def of(cls, green_s: int, red_s: int, unknown_s: int) -> "GreenTime":
        share = green_s / (green_s + red_s) if green_s + red_s else None
        return cls(green_s=green_s, red_s=red_s, unknown_s=unknown_s, share=share)

    @classmethod
    def together(cls, parts: Sequence["GreenTime"]) -> "GreenTime":
        return cls.of(
            green_s=sum(part.green_s for part in parts),
            red_s=sum(part.red_s for part in parts),
            unknown_s=sum(part.unknown_s for part in parts),
        )

    @property
    def gaps_s(self) -> int:
        """The unknown time within the history, if it is worth a mention."""
        gaps_s = self.unknown_s - self.before_history_s
        return gaps_s if gaps_s >= WORTH_A_MENTION * (self.green_s + self.red_s) else 0

    @property
    def unknown_share(self) -> float:
        return self.unknown_s / (self.green_s + self.red_s + self.unknown_s or 1)


def green_time(scope: Scope, line: Line) -> GreenTime:
    """Nothing is known of the time since GitHub was last asked."""
    scope = replace(scope, since=scope.drawn_since)
    end = min(scope.end, timezone.now())
    known_until = min(end, scope.visible[line.repository_id].listed_until or scope.start)

    turns = line.commits().filter(is_turn=True).values_list("position", "light")
    first = position_at(scope.start)
    before = turns.filter(position__lt=first).order_by("-position")[:1]
    within = turns.filter(position__gte=first, position__lt=position_at(known_until)).order_by("position")
    seconds = _seconds_by_light([*before, *within], scope.start, known_until)

    green_s, red_s = seconds[Light.GREEN], seconds[Light.RED]
    time = GreenTime.of(green_s, red_s, max(0, int((end - scope.start).total_seconds()) - green_s - red_s))
    if within and not before:
        time.before_history_s = max(0, seconds_of(within[0][0]) - int(scope.start.timestamp()))
    return time


def _seconds_by_light(turns: Iterable[tuple[int, str]], start: datetime, end: datetime) -> Counter[str]:
    seconds: Counter[str] = Counter()
    start_s, until_s = int(start.timestamp()), int(end.timestamp())
    for position, light in reversed(list(turns)):
        since_s = max(seconds_of(position), start_s)
        stale_s = seconds_of(position) + int(LIGHT_LASTS.total_seconds())
        seconds[light] += max(0, min(until_s, stale_s) - since_s)
        until_s = since_s
    return seconds


def _of_default_branches(scope: Scope) -> GreenTime:
    return GreenTime.together([green_time(scope, Line.of(each)) for each in scope.repositories.values()])


def headline(week: Scope) -> Headline:
    time = _of_default_branches(week)
    note = NOTHING
    if time.share is not None and 1 - time.unknown_share < WELL_KNOWN:
        unknown = words.percent(time.unknown_share)
        note = Text(f"its state is unknown for {unknown} of the time", f"有 {unknown} 的时间状态未知")

    return Headline(
        title=Text("Time that the default branch was green", "默认分支保持通过的时间占比"),
        value=time.share,
        before=_of_default_branches(week.previous()).share,
        show=words.percent,
        meaning="green-time",
        url=week.link("branch"),
        higher_is_better=True,
        note=note,
    )

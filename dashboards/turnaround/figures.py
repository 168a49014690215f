"""A window's figures, from the packed days."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date
from functools import cached_property

import numpy as np

from dashboards.kit.scope import Scope
from dashboards.turnaround import packed
from dashboards.turnaround.models import PushDay
from dashboards.turnaround.packed import CODES, Array
from dashboards.turnaround.shapes import Day, LastWorkflow, Parts, Period, Times
from dashboards.turnaround.terms import Split, State
from ingest.models import Workflow

LIGHT_SHARE = 0.1  # of a full push's runner time
USUAL_DAYS = 30  # the latest with any push, whatever the window, so that a push is light on every page or on none


def light_limits(repository_ids: Iterable[int]) -> dict[int, float]:
    """By repository: the runner time below which a green push has skipped the real work."""
    limits = {}
    for repository_id in repository_ids:
        latest = PushDay.objects.filter(repository_id=repository_id).order_by("-day")
        pushes = packed.unpack(latest.values_list("pushes", flat=True)[:USUAL_DAYS], packed.PUSH)
        own = pushes[~pushes["is_later"]]

        # Where most real work fails, most green pushes are light, and the red ones show what a full one takes.
        of_green = _percentile(own["work_s"][own["state"] == CODES[State.PASSED]], 75)
        of_red = _percentile(own["work_s"][own["state"] == CODES[State.FAILED]], 50)
        limits[repository_id] = LIGHT_SHARE * max(of_green or 0, of_red or 0)
    return limits


def _percentile(values: Array, percent: int) -> float | None:
    if not len(values):
        return None
    ordered = np.sort(values)
    below, share = divmod((len(ordered) - 1) * percent / 100, 1)  # numpy's own takes ten times as long for a few
    lower = float(ordered[int(below)])
    upper = float(ordered[min(int(below) + 1, len(ordered) - 1)])
    return round(lower + share * (upper - lower), 1)


def _mean(splits: Array, pushes: int) -> Parts | None:
    if not pushes:
        return None
    return Parts.of(Split._make((splits.sum(axis=0, dtype=np.float64) / pushes).tolist()))


class Window:
    """Its times and counts."""

    MORE_COLUMNS: tuple[str, ...] = ()

    def __init__(self, scope: Scope, limits: Mapping[int, float]) -> None:
        self._scope = scope
        columns = ("repository_id", "day", "pushes", *self.MORE_COLUMNS)
        self._rows = list(PushDay.objects.filter(**scope.days).order_by("day").values_list(*columns, named=True))
        self._counts = [len(row.pushes) // packed.PUSH.itemsize for row in self._rows]
        pushes = packed.unpack((row.pushes for row in self._rows), packed.PUSH)
        limit_of_each = np.repeat([limits[row.repository_id] for row in self._rows], self._counts)

        self._pushes = pushes
        is_green = pushes["state"] == CODES[State.PASSED]
        is_light = is_green & (pushes["work_s"] < limit_of_each)
        self._states = np.where(is_light, CODES[State.LIGHT], pushes["state"])
        self._states[pushes["is_later"]] = CODES[State.LATER]

        self._passed = self._states == CODES[State.PASSED]
        self._had_failure = ~np.isnan(pushes["failure_s"]) & ~pushes["is_later"]
        self._passed_later = pushes["is_later"] & is_green & ~is_light

    def period(self) -> Period:
        counts = np.bincount(self._states, minlength=len(CODES))
        return Period(
            green=self._times("green", self._passed),
            failure=self._times("failure", self._had_failure),
            light=self._times("green", self._states == CODES[State.LIGHT]),
            later=self._times("green", self._passed_later),
            untimed_failures=int(np.sum((self._states == CODES[State.FAILED]) & ~self._had_failure)),
            states={state: int(counts[code]) for state, code in CODES.items()},
        )

    def _times(self, verdict: str, chosen: Array) -> Times:
        seconds = self._pushes[f"{verdict}_s"][chosen]
        if not len(seconds):
            return Times(pushes=0, p50_s=None, p90_s=None, mean_s=None)
        return Times(
            pushes=len(seconds),
            p50_s=_percentile(seconds, 50),
            p90_s=_percentile(seconds, 90),
            mean_s=round(float(seconds.mean(dtype=np.float64)), 1),
        )


class DetailedWindow(Window):
    """It reads several times as much."""

    MORE_COLUMNS = ("greens", "failures")

    @cached_property
    def _greens(self) -> Array:
        """Of the pushes that passed, and did the real work."""
        greens = packed.unpack((row.greens for row in self._rows), packed.GREEN)
        return greens[self._passed[self._pushes["state"] == CODES[State.PASSED]]]

    def green_split(self) -> Parts | None:
        return _mean(self._greens["split"], len(self._greens))

    def failure_split(self) -> Parts | None:
        totals = packed.unpack((row.failures for row in self._rows), packed.TOTAL)
        return _mean(totals["split"], int(self._had_failure.sum()))

    def days(self) -> list[Day]:
        """Those with any push."""
        day_of_each = np.repeat([row.day.toordinal() for row in self._rows], self._counts)
        ordinals, starts, counts = np.unique(day_of_each, return_index=True, return_counts=True)
        days = []
        for ordinal, start, count in zip(ordinals, starts, counts, strict=True):
            of_day = slice(start, start + count)
            green = self._pushes["green_s"][of_day][self._passed[of_day]]
            failure = self._pushes["failure_s"][of_day][self._had_failure[of_day]]
            day = Day(
                day=date.fromordinal(ordinal),
                passed=len(green),
                green_p50_s=_percentile(green, 50),
                green_p90_s=_percentile(green, 90),
                failures=len(failure),
                failure_p50_s=_percentile(failure, 50),
            )
            days.append(day)
        return days

    def last_workflows(self) -> list[LastWorkflow]:
        """Most often first."""
        last_ids = self._greens["workflow_id"].copy()  # side by side, they compare faster
        seconds = self._pushes["green_s"][self._passed]
        workflows = Workflow.objects.filter(repository_id__in=self._scope.ids, pk__in=np.unique(last_ids).tolist())
        namesakes = defaultdict(list)
        for workflow_id, repository_id, name in workflows.values_list("id", "repository_id", "name"):
            namesakes[repository_id, name].append(seconds[last_ids == workflow_id])

        rows = []
        for (repository_id, name), of_each in namesakes.items():
            own = np.concatenate(of_each)
            row = LastWorkflow(
                repository=self._scope.name(repository_id),
                workflow=name,
                pushes=len(own),
                share=len(own) / len(seconds),
                green_p50_s=_percentile(own, 50),
            )
            rows.append(row)
        return sorted(rows, key=lambda row: (-row.pushes, row.repository, row.workflow))

"""A window's figures, from the packed days."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
from django.db.models import Q, QuerySet

from dashboards.kit.scope import Scope
from dashboards.turnaround import packed
from dashboards.turnaround.light import Limit
from dashboards.turnaround.models import PushDay, TimedPush
from dashboards.turnaround.packed import CODES, Array, percentile
from dashboards.turnaround.shapes import Day, FirstFailure, LastWorkflow, Parts, Period, Times, Wait
from dashboards.turnaround.terms import Split, State
from ingest.models import Workflow

MOST_FIRST_FAILURES = 10  # jobs


def _mean(splits: Array, pushes: int) -> Parts | None:
    if not pushes:
        return None
    return Parts.of(Split._make((splits.sum(axis=0, dtype=np.float64) / pushes).tolist()))


def _packed_anew(pushes: QuerySet[TimedPush]) -> list[PushDay]:
    by_day = defaultdict(list)
    for push in pushes.defer("run_ids").order_by("day", "at", "pk"):
        by_day[push.repository_id, push.day].append(push)
    return [packed_day(repository_id, day, own) for (repository_id, day), own in by_day.items()]


def packed_day(repository_id: int, day: date, pushes: Sequence[TimedPush]) -> PushDay:
    return PushDay(
        repository_id=repository_id,
        day=day,
        pushes=packed.pack_pushes(pushes),
        greens=packed.pack_greens(pushes),
        failures=packed.pack_failures(pushes),
        first_failures=packed.pack_first_failures(pushes),
    )


class Window:
    """Its times and counts."""

    MORE_COLUMNS: tuple[str, ...] = ()

    def __init__(self, scope: Scope, limits: Mapping[int, Limit], only: Q | None = None) -> None:
        """`only` picks some of the pushes, which takes longer, since their days have to be packed anew."""
        self._scope = scope
        self._rows: list[Any]
        if only:
            self._rows = _packed_anew(TimedPush.objects.filter(only, **scope.days))
        else:
            columns = ("repository_id", "day", "pushes", *self.MORE_COLUMNS)
            self._rows = list(PushDay.objects.filter(**scope.days).order_by("day").values_list(*columns, named=True))
        self._counts = [len(row.pushes) // packed.PUSH.itemsize for row in self._rows]
        pushes = packed.unpack((row.pushes for row in self._rows), packed.PUSH)
        of_rows = [limits[row.repository_id] for row in self._rows]
        any_s = np.repeat([limit.any_s for limit in of_rows], self._counts)
        skipping_s = np.repeat([limit.skipping_s for limit in of_rows], self._counts)
        limit_of_each = np.where(pushes["has_skipped"], skipping_s, any_s)

        self._pushes = pushes
        is_green = pushes["state"] == CODES[State.PASSED]
        is_light = is_green & (pushes["work_s"] < limit_of_each)
        self._states = np.where(is_light, CODES[State.LIGHT], pushes["state"])

        self._passed = self._states == CODES[State.PASSED]
        self._had_failure = ~np.isnan(pushes["failure_s"])

    def period(self) -> Period:
        counts = np.bincount(self._states, minlength=len(CODES))
        return Period(
            green=self._times("green", self._passed),
            failure=self._times("failure", self._had_failure),
            light=self._times("green", self._states == CODES[State.LIGHT]),
            untimed_failures=int(np.sum((self._states == CODES[State.FAILED]) & ~self._had_failure)),
            states={state: int(counts[code]) for state, code in CODES.items()},
        )

    def _times(self, verdict: str, chosen: Array) -> Times:
        seconds = self._pushes[f"{verdict}_s"][chosen]
        if not len(seconds):
            return Times(pushes=0, p50_s=None, p90_s=None, mean_s=None)
        return Times(
            pushes=len(seconds),
            p50_s=percentile(seconds, 50),
            p90_s=percentile(seconds, 90),
            mean_s=round(float(seconds.mean(dtype=np.float64)), 1),
        )


class DetailedWindow(Window):
    """It reads several times as much."""

    MORE_COLUMNS = ("greens", "failures", "first_failures")

    @cached_property
    def _greens(self) -> Array:
        """Of the pushes that passed, and did the real work."""
        greens = packed.unpack((row.greens for row in self._rows), packed.GREEN)
        return greens[self._passed[self._pushes["state"] == CODES[State.PASSED]]]

    @cached_property
    def _first_failures(self) -> Array:
        return packed.unpack((row.first_failures for row in self._rows), packed.FIRST_FAILURE)

    @cached_property
    def _workflows(self) -> dict[int, Workflow]:
        return Workflow.objects.filter(repository_id__in=self._scope.ids).only("name", "repository_id").in_bulk()

    def green_wait(self) -> Wait | None:
        waiting_s = self._greens["split"][:, Split._fields.index("waiting")]
        return self._longest_wait(self._greens["workflow_id"], waiting_s)

    def failure_wait(self) -> Wait | None:
        return self._longest_wait(self._first_failures["workflow_id"], self._first_failures["waiting_s"])

    def _longest_wait(self, workflow_ids: Array, waiting_s: Array) -> Wait | None:
        if not waiting_s.any():
            return None
        ids, places = np.unique(workflow_ids, return_inverse=True)
        totals = np.bincount(places, weights=waiting_s)
        workflow = self._workflows.get(int(ids[totals.argmax()]))
        if not workflow:
            return None
        return Wait(workflow_id=workflow.pk, workflow=workflow.name, share=float(totals.max() / totals.sum()))

    def first_failures(self) -> list[FirstFailure]:
        """The jobs that most often fail first."""
        failures = self._first_failures
        seconds = self._pushes["failure_s"][self._had_failure]
        job_keys = failures["job_key"].copy()
        keys, counts = np.unique(job_keys, return_counts=True)
        commonest = keys[np.argsort(-counts, kind="stable")[:MOST_FIRST_FAILURES]]
        places = [np.flatnonzero(job_keys == key) for key in commonest]

        # The newest push names the job. It may have been pruned.
        newest = [failures[own[-1]] for own in places]
        pushes = TimedPush.objects.filter(pk__in=[int(failure["push_id"]) for failure in newest])
        names = dict(pushes.values_list("pk", "failed_job"))

        rows = []
        for own, failure in zip(places, newest, strict=True):
            if workflow := self._workflows.get(int(failure["workflow_id"])):
                row = FirstFailure(
                    repository=self._scope.name(workflow.repository_id),
                    workflow_id=workflow.pk,
                    workflow=workflow.name,
                    job=names.get(int(failure["push_id"])),
                    pushes=len(own),
                    share=len(own) / len(seconds),
                    failure_p50_s=percentile(seconds[own], 50),
                )
                rows.append(row)
        return rows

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
                green_p50_s=percentile(green, 50),
                green_p90_s=percentile(green, 90),
                failures=len(failure),
                failure_p50_s=percentile(failure, 50),
            )
            days.append(day)
        return days

    def last_workflows(self) -> list[LastWorkflow]:
        """Most often first."""
        last_ids = self._greens["workflow_id"].copy()  # side by side, they compare faster
        seconds = self._pushes["green_s"][self._passed]
        namesakes: dict[tuple[int, str], dict[int, Array]] = defaultdict(dict)
        for workflow_id in np.unique(last_ids).tolist():
            if workflow := self._workflows.get(workflow_id):
                namesakes[workflow.repository_id, workflow.name][workflow_id] = seconds[last_ids == workflow_id]

        rows = []
        for (repository_id, name), by_id in namesakes.items():
            own = np.concatenate(list(by_id.values()))
            row = LastWorkflow(
                repository=self._scope.name(repository_id),
                workflow_id=max(by_id, key=lambda workflow_id: len(by_id[workflow_id])),
                workflow=name,
                pushes=len(own),
                share=len(own) / len(seconds),
                green_p50_s=percentile(own, 50),
            )
            rows.append(row)
        return sorted(rows, key=lambda row: (-row.pushes, row.repository, row.workflow))

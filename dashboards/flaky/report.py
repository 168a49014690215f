from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from itertools import groupby
from types import SimpleNamespace
from typing import Literal

import numpy as np
from django.db.models import F
from django.utils import timezone
from pydantic import BaseModel, Field

from dashboards.findings.models import Mute
from dashboards.flaky.evidence import interval
from dashboards.flaky.history import DAY
from dashboards.flaky.models import JobTiming, TestState, TestTiming
from dashboards.kit import words
from dashboards.kit.reports import EVERY_ROW, Filters, Headline, Paging, Report
from dashboards.kit.rollups import Joined
from dashboards.kit.scope import Scope
from dashboards.queue.pools import Pools
from ingest.models import Test
from ingest.models.base import batches
from ingest.parsers.identity import base_name

EVIDENCE_TEXT = {
    "retry": "it passed on a retry within the job",
    "attempt": "it passed when the job was run again",
    "commit": "it both passed and failed on one commit",
    "isolated": "one error keeps coming and going with no change to explain it",
    "alike": "it has the same error as the proven flakes",
}
DISCOUNT_TEXT = {
    "machine": "the machine was at fault",
    "interrupted": "the job was cancelled or timed out while the test ran",
    "mass": "over half of the session failed",
    "cascade": "this error only ever comes after another test has failed",
    "spell": "the test was broken at the time",
    "own-change": "the branch's own change may have caused it",
    "unexplained": "it has not recurred, so nothing shows it to be a flake",
}
_ORDER = ("broken", "flaky", "recovered", "fixed")
_EPOCH = date(1970, 1, 1)
_SUMMED = ("executions", "failures", "reruns", "seconds")
_DETAILS = ("evidence", "first_seen", "last_seen", "cause", "error", "workflows")


class FlakyFilters(Filters):
    workflow: str = Field(default="", description="A workflow's name")
    pool: str = Field(default="", description="A pool's name")
    state: str = Field(default="", description="flaky, recovered, broken or fixed")


UNFILTERED = FlakyFilters()


class FlakyTest(BaseModel):
    id: str
    test_id: int
    repository: str
    state: Literal["flaky", "recovered", "broken", "fixed"]
    new: bool = Field(description="First seen in the last 7 days")
    muted: bool
    failures: int = Field(description="In the window, without those that were discounted")
    executions: int
    rate: float | None
    rate_low: float = Field(description="With rate_high, the 95% interval")
    rate_high: float
    reruns: int
    lost_s: float
    gpu_lost_s: float
    evidence: str
    cause: str
    error: str
    first_seen: datetime
    last_seen: datetime
    trend: list[int] = Field(description="Failures in each of up to 15 equal parts of the window")


class FlakyReport(Report):
    tests: list[FlakyTest]


def totals_of(state: TestState) -> dict[str, int]:
    days = np.frombuffer(state.days, DAY)
    return {name: int(days[name].sum()) for name in _SUMMED}


def _totals_within(scope: Scope, packed: Sequence[bytes | memoryview]) -> list[list[int]]:
    """Executions, failures, re-runs and seconds, for all tests at once."""
    days = np.frombuffer(b"".join(packed), DAY)
    within = (days["day"] >= (scope.since - _EPOCH).days) & (days["day"] < (scope.until - _EPOCH).days)
    owners = np.repeat(np.arange(len(packed)), np.array([len(each) // DAY.itemsize for each in packed], int))
    sums = [np.bincount(owners, days[name] * within, len(packed)) for name in _SUMMED]
    return np.array(sums, np.int64).T.tolist()


def _add_details(rows: Sequence[SimpleNamespace]) -> list[SimpleNamespace]:
    """A test that was judged away meanwhile is left out."""
    details = {
        values["pk"]: values
        for ids in batches([row.test_id for row in rows])
        for values in TestState.objects.filter(pk__in=ids).exclude(state="").values("pk", *_DETAILS)
    }
    return [SimpleNamespace(**vars(row) | details[row.test_id]) for row in rows if row.test_id in details]


def _candidates(scope: Scope, paging: Paging, filters: FlakyFilters) -> list[SimpleNamespace]:
    """Light rows, ranked by harm. Only a page of them is made into report rows."""
    states = TestState.objects.filter(repository_id__in=scope.ids, last_seen__gte=scope.start).exclude(state="")
    if filters.state:
        states = states.filter(state=filters.state)
    pools, workflow = Pools(scope), filters.workflow
    wanted_pools = set(pools.raw_names(filters.pool)) if filters.pool else None
    needed = {paging.sort.removeprefix("-"), "workflows" if workflow else "", "error" if paging.search else ""}
    fields = ("test_id", "repository_id", "state", "pools", "days", *needed.intersection(_DETAILS))
    rows = [
        SimpleNamespace(**values)
        for values in states.values(*fields, id=F("test__name"))
        if (not workflow or workflow in values["workflows"])
        and (not wanted_pools or wanted_pools.intersection(values["pools"]))
        and (not paging.search or paging.finds(values["id"], values["error"]))
    ]
    for row, totals in zip(rows, _totals_within(scope, [row.days for row in rows]), strict=True):
        row.executions, row.failures, row.reruns, row.lost_s = totals
        row.rate = row.failures / row.executions if row.executions else None
        row.gpu_lost_s, row.repository = pools.gpu_seconds(row.pools[0], row.lost_s), scope.name(row.repository_id)
    rows.sort(
        key=lambda row: (_ORDER.index(row.state), -row.gpu_lost_s, -row.lost_s, -row.reruns, -row.failures, row.id)
    )
    return rows


def _row(row: SimpleNamespace, scope: Scope, muted: set[str]) -> FlakyTest:
    days, first, end = np.frombuffer(row.days, DAY), (scope.since - _EPOCH).days, (scope.until - _EPOCH).days
    trend = np.histogram(
        days["day"], max(1, min(15, end - first)), (first, max(end, first + 1)), weights=days["failures"]
    )[0]
    week_ago = timezone.now() - timedelta(days=7)
    low, high = interval(row.failures, row.executions)
    new = row.first_seen > week_ago > scope.visible[row.repository_id].since
    return FlakyTest(
        **vars(row), new=new, muted=f"test:{row.test_id}" in muted, rate_low=low, rate_high=high, trend=trend.tolist()
    )


def _muted(scope: Scope) -> set[str]:
    return set(Mute.objects.in_force().filter(repository_id__in=scope.ids).values_list("key", flat=True))


class Folded(FlakyTest):
    """A test's worst parameter set, with the others under it."""

    others: list[FlakyTest]


def flaky(scope: Scope, paging: Paging = EVERY_ROW, filters: FlakyFilters = UNFILTERED) -> FlakyReport:
    """Flaky and broken tests that failed in the window, most harmful first. Filters: workflow, pool, state."""
    rows, muted = _candidates(scope, paging, filters), _muted(scope)
    return FlakyReport(
        since=scope.since,
        total=len(rows),
        tests=[_row(row, scope, muted) for row in _add_details(paging.of_list(rows))],
    )


def folded(scope: Scope, paging: Paging, filters: FlakyFilters) -> tuple[list[Folded], int]:
    groups, muted = defaultdict(list), _muted(scope)
    for row in Paging(paging.sort).of_list(_candidates(scope, paging, filters)):
        groups[row.repository_id, base_name(row.id)].append(row)
    shown = Paging("", paging.limit, paging.offset).of_list(list(groups.values()))
    whole = [_row(row, scope, muted) for row in _add_details([row for members in shown for row in members[:50]])]
    rows = (alike for _, alike in groupby(whole, lambda row: (row.repository, base_name(row.id))))
    return [Folded(**vars(first), others=others) for first, *others in rows], len(groups)


def headline(week: Scope) -> Headline:
    states = TestState.objects.filter(repository_id__in=week.ids, last_seen__gte=week.previous().start)
    packed = states.filter(state__in=("flaky", "recovered")).aggregate(all=Joined("days"))["all"] or b""

    def flakes(scope: Scope) -> int:
        return _totals_within(scope, [packed])[0][_SUMMED.index("failures")]

    known = Test.objects.filter(repository_id__in=week.ids).exists()
    before = flakes(week.previous()) if known and week.previous().is_covered() else None
    return Headline("Flaky failures", flakes(week) if known else None, before, words.plain, "flaky", week.link("flaky"))


def quarantined(scope: Scope, filters: FlakyFilters, include_flaky: bool) -> list[str]:
    """Muted tests, and if asked every flaky one. A broken test is never added by itself."""
    keys = Mute.objects.in_force().filter(repository_id__in=scope.ids, acknowledged=False, key__startswith="test:")
    names = set(
        Test.objects.filter(pk__in=[int(key[5:]) for key in keys.values_list("key", flat=True)]).values_list(
            "name", flat=True
        )
    )
    if include_flaky:
        names |= {row.id for row in _candidates(scope, EVERY_ROW, filters) if row.state == "flaky"}
    return sorted(name for name in names if name.isprintable())


class SlowTest(BaseModel):
    id: str
    test_id: int
    variant: str
    seconds: float
    earlier_s: float | None
    added_s: float


class DriftingJob(BaseModel):
    variant: str
    seconds: float
    earlier_s: float | None
    limit_s: float | None
    days_left: float | None


class SlowReport(Report):
    tests: list[SlowTest]
    jobs: list[DriftingJob]


def slow(scope: Scope, paging: Paging = EVERY_ROW) -> SlowReport:
    """The slowing and the slowest tests, and jobs that grow or are near their timeout."""
    where = {"repository_id__in": scope.ids, "last_run__gte": scope.start}
    timings = TestTiming.objects.filter(**where, **({"test__name__icontains": paging.search} if paging.search else {}))
    ordered = timings.order_by("-added_s", "-seconds", "variant_id", "test_id").prefetch_related(
        "test", "variant__workflow"
    )
    tests = [
        SlowTest(
            id=t.test.name,
            test_id=t.test_id,
            variant=str(t.variant),
            seconds=t.seconds,
            earlier_s=t.earlier_s,
            added_s=t.added_s,
        )
        for t in paging.of_query(ordered, {"id": "test__name"})
    ]
    jobs = [
        DriftingJob(
            variant=str(j.variant), seconds=j.seconds, earlier_s=j.earlier_s, limit_s=j.limit_s, days_left=j.days_left
        )
        for j in JobTiming.objects.filter(**where).select_related("variant__workflow")
        if j.seconds > 0.75 * (j.limit_s or np.inf) or j.seconds > 1.15 * (j.earlier_s or np.inf)
    ]
    jobs.sort(key=lambda job: (-job.seconds / (job.limit_s or np.inf), job.variant))
    return SlowReport(since=scope.since, total=timings.count(), tests=tests, jobs=jobs)

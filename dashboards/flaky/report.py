from collections import defaultdict
from datetime import date, datetime, timedelta
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
from django.db.models import F
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from pydantic import BaseModel, Field

from dashboards.findings.models import Mute
from dashboards.flaky.evidence import interval
from dashboards.flaky.history import DAY
from dashboards.flaky.models import JobTiming, TestState, TestTiming
from dashboards.kit import marks, words
from dashboards.kit.reports import EVERY_ROW, Column, Headline, Paging, Report, report
from dashboards.kit.scope import Scope, link
from dashboards.queue.pools import Pools
from ingest.models import Test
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
_FIELDS = ("test_id", "repository_id", "state", "evidence", "first_seen", "last_seen", "cause", "error", "workflows")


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


def totals_since(packed: bytes | memoryview, first_day: int, end_day: int = 2**31 - 1) -> dict[str, int]:
    days = np.frombuffer(packed, "<i4").reshape(-1, len(DAY.names or ()))
    start, end = days[:, 0].searchsorted((first_day, end_day))
    return dict(zip(DAY.names or (), days[start:end].sum(axis=0).tolist(), strict=True))


def _candidates(scope: Scope, paging: Paging) -> list[SimpleNamespace]:
    """Light rows, ranked by harm. Only a page of them is made into report rows."""
    states = TestState.objects.filter(repository_id__in=scope.ids, last_seen__gte=scope.start).exclude(state="")
    if scope.get("state"):
        states = states.filter(state=scope.get("state"))
    pools, rows = Pools(scope), []
    first, end = (scope.since - _EPOCH).days, (scope.until - _EPOCH).days
    wanted_pools = set(pools.raw_names(scope.get("pool")))
    for values in states.values(*_FIELDS, "pools", "days", id=F("test__name")):
        row = SimpleNamespace(**values)
        in_workflow = not scope.get("workflow") or scope.get("workflow") in row.workflows
        if in_workflow and (not scope.get("pool") or wanted_pools & set(row.pools)) and paging.finds(row.id, row.error):
            totals = totals_since(row.days, first, end)
            row.failures, row.executions, row.reruns, row.lost_s = (
                totals[k] for k in ("failures", "executions", "reruns", "seconds")
            )
            row.rate, row.gpu_lost_s = (
                row.failures / row.executions if row.executions else None,
                pools.gpu_seconds(row.pools[0], row.lost_s),
            )
            row.repository = scope.name(row.repository_id)
            rows.append(row)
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


def _name(row: Any) -> str:
    name = format_html('<a href="{}">{}</a>', link("test", row.test_id), marks.code(row.id))
    if not getattr(row, "others", None):
        return name
    items = (
        (link("test", each.test_id), each.id[len(base_name(each.id)) :], each.failures, each.state)
        for each in row.others
    )
    others = format_html_join("", '<li><a href="{}"><code>{}</code></a> failed {}× ({})</li>', items)
    summary = words.count(len(row.others), "more parameter set")
    return format_html("{}<details><summary>{}</summary><ul>{}</ul></details>", name, summary, others)


COLUMNS = (
    Column("id", "Test", html=_name, note=lambda row: f"{row.repository} · {words.shortened(row.error, 110)}"),
    Column(
        "state",
        "State",
        html=lambda row: marks.badge(row.state),
        note=lambda row: "muted" if row.muted else "new this week" if row.new else "",
        term="flaky",
    ),
    Column("cause", "Cause"),
    Column("failures", "Failures", numeric=True, note=lambda row: f"of {row.executions:,}"),
    Column(
        "rate", "Rate", words.percent, True, note=lambda r: f"{words.percent(r.rate_low)}–{words.percent(r.rate_high)}"
    ),
    Column(
        "trend", "Trend", html=lambda row: marks.sparkline(row.trend, "Failures over the window", True), sortable=False
    ),
    Column("reruns", "Re-runs", numeric=True, term="harm"),
    Column(
        "gpu_lost_s", "GPU-hours lost", words.hours, numeric=True, note=lambda row: f"{words.hours(row.lost_s)} runner"
    ),
    Column("last_seen", "Last seen", words.day, numeric=True, note=lambda row: f"first {words.day(row.first_seen)}"),
)


@report("flaky", "tests", [column for column in COLUMNS if column.name != "trend"])
def flaky(scope: Scope, paging: Paging = EVERY_ROW) -> FlakyReport:
    """Flaky and broken tests that failed in the window, most harmful first. Filters: workflow, pool, state."""
    rows, muted = _candidates(scope, paging), _muted(scope)
    return FlakyReport(
        since=scope.since, total=len(rows), tests=[_row(row, scope, muted) for row in paging.of_list(rows)]
    )


def folded(scope: Scope, paging: Paging) -> tuple[list[Folded], int]:
    groups, muted = defaultdict(list), _muted(scope)
    for row in Paging(paging.sort).of_list(_candidates(scope, paging)):
        groups[row.repository_id, base_name(row.id)].append(row)
    shown = Paging("", paging.limit, paging.offset).of_list(list(groups.values()))
    rows = [[_row(row, scope, muted) for row in members[:50]] for members in shown]
    return [Folded(**vars(first), others=others) for first, *others in rows], len(groups)


def headline(week: Scope) -> Headline:
    states = TestState.objects.filter(repository_id__in=week.ids, last_seen__gte=week.previous().start)
    packed = list(states.filter(state__in=("flaky", "recovered")).values_list("days", flat=True))
    days = np.frombuffer(b"".join(packed), DAY)

    def flakes(scope: Scope) -> int | None:
        within = (days["day"] >= (scope.since - _EPOCH).days) & (days["day"] < (scope.until - _EPOCH).days)
        return int(days["failures"][within].sum())

    known = Test.objects.filter(repository_id__in=week.ids).exists()
    before = flakes(week.previous()) if known and week.previous().is_covered() else None
    return Headline("Flaky failures", flakes(week) if known else None, before, words.plain, "flaky", week.link("flaky"))


def quarantined(scope: Scope) -> list[str]:
    """Muted tests, and with `include=flaky` every flaky one. A broken test is never added by itself."""
    keys = Mute.objects.in_force().filter(repository_id__in=scope.ids, acknowledged=False, key__startswith="test:")
    names = set(
        Test.objects.filter(pk__in=[int(key[5:]) for key in keys.values_list("key", flat=True)]).values_list(
            "name", flat=True
        )
    )
    if scope.get("include") == "flaky":
        names |= {row.id for row in _candidates(scope, EVERY_ROW) if row.state == "flaky"}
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


SLOW_COLUMNS = (
    Column("id", "Test", html=_name, note=lambda row: row.variant, term="slow-tests"),
    Column("seconds", "Takes", words.duration, numeric=True),
    Column("earlier_s", "Took", words.duration, numeric=True),
    Column("added_s", "Slower by", lambda seconds: words.duration(seconds or None), numeric=True),
)


@report("slow", "tests", SLOW_COLUMNS)
def slow(scope: Scope, paging: Paging = EVERY_ROW) -> SlowReport:
    """The slowing and the slowest tests, and jobs that grow or are near their timeout."""
    where = {"repository_id__in": scope.ids, "last_run__gte": scope.start}
    timings = TestTiming.objects.filter(**where, **({"test__name__icontains": paging.search} if paging.search else {}))
    sorts = {"id": "test__name", "seconds": "seconds", "earlier_s": "earlier_s", "added_s": "added_s"}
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
        for t in paging.of_query(ordered, sorts)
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

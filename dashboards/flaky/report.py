"""The flaky and broken tests: as a report, folded for the page, as a weekly figure, and as a quarantine list."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from django.utils import timezone
from pydantic import BaseModel, Field

from dashboards.findings.models import TEST_KEY, Finding, Problem
from dashboards.flaky import days
from dashboards.flaky.ignored import heeded_days
from dashboards.flaky.models import Stay, TestState
from dashboards.flaky.ranking import Candidate, FlakyFilters, StateName, ranked
from dashboards.flaky.rates import interval
from dashboards.flaky.rules.terms import State
from dashboards.kit import words
from dashboards.kit.languages import Text
from dashboards.kit.reports import EVERY_ROW, Headline, Paging, Report
from dashboards.kit.scope import Scope
from ingest.models import Test
from ingest.models.base import batches
from ingest.parsers.identity import base_name

NEW_FOR = timedelta(days=7)  # so that each weekly digest calls a test new once
MAX_PARAMETER_SETS = 50  # listed under one test; some tests have thousands
UNFILTERED = FlakyFilters()


class FlakyTest(BaseModel):
    id: str
    test_id: int
    repository: str
    state: StateName
    new: bool = Field(description="First seen in the 7 days up to the window's end")
    muted: bool = Field(description="It is in quarantine, or its problem is muted or acknowledged")
    quarantined: bool
    failures: int = Field(description="In the window, without those that were discounted")
    executions: int
    rate: float | None
    rate_low: float = Field(description="With rate_high, the 95% interval")
    rate_high: float
    reruns: int
    lost_s: float
    gpu_lost_s: float
    gpus_assumed: bool = Field(description="Its pool's GPUs are not known, so gpu_lost_s is only a lower bound")
    evidence: str
    cause: str
    error: str
    workflows: list[str]
    first_seen: datetime
    last_seen: datetime
    trend: list[int] = Field(description="Failures in each of up to 15 equal parts of the window")


class FlakyReport(Report):
    tests: list[FlakyTest]


class FoldedTest(FlakyTest):
    """A test's worst parameter set, with the others under it."""

    others: list[FlakyTest]


class Details(NamedTuple):
    """What is loaded only for the tests on the page."""

    test_id: int
    evidence: str
    cause: str
    error: str
    workflows: list[str]
    first_seen: datetime
    last_seen: datetime


def flaky(scope: Scope, paging: Paging = EVERY_ROW, filters: FlakyFilters = UNFILTERED) -> FlakyReport:
    """Flaky and broken tests that failed in the window, most harmful first. Filters: workflow, pool, state."""
    candidates = ranked(scope, paging, filters)
    tests = _report_rows(paging.of_list(candidates), scope)
    return FlakyReport(since=scope.since, total=len(candidates), tests=tests)


def folded(scope: Scope, paging: Paging, filters: FlakyFilters) -> FlakyReport:
    """As `flaky`, but a test and all its parameter sets take one row."""
    candidates = replace(paging, limit=None, offset=0).of_list(ranked(scope, paging, filters))
    by_test = defaultdict(list)
    for candidate in candidates:
        by_test[_without_parameters(candidate)].append(candidate)

    shown = []
    for parameter_sets in Paging(limit=paging.limit, offset=paging.offset).of_list(list(by_test.values())):
        shown += parameter_sets[:MAX_PARAMETER_SETS]

    tests: list[FlakyTest] = []
    for _test, rows in groupby(_report_rows(shown, scope), _without_parameters):
        worst, *others = rows
        tests.append(FoldedTest(**vars(worst), others=others))
    return FlakyReport(since=scope.since, total=len(by_test), tests=tests)


def headline(week: Scope) -> Headline:
    week_before = week.previous()
    states = TestState.objects.filter(
        repository_id__in=week.ids,
        last_seen__gte=week_before.start,
        state__in=(State.FLAKY, State.RECOVERED),
    )
    every_day = heeded_days(states, week)

    flakes = None
    flakes_before = None
    if Test.objects.filter(repository_id__in=week.ids).exists():
        flakes = _failures_within(week, every_day)
        if week_before.is_covered():
            flakes_before = _failures_within(week_before, every_day)

    title = Text("Flaky failures", "不稳定测试的失败次数")
    return Headline(title, flakes, flakes_before, words.plain, "flaky", week.link("flaky"))


def failures_of_test(scope: Scope, state: TestState) -> Headline:
    [totals] = days.within([state.days], scope.since, scope.until)
    return Headline(
        title=Text("Failures in the window", "时间范围内的失败次数"),
        value=totals.failures,
        before=None,
        show=lambda failures: f"{failures:,} of {totals.executions:,}",
        meaning="flaky",
        url=scope.link("test", state.pk),
    )


def quarantined(scope: Scope, filters: FlakyFilters, include_flaky: bool) -> list[str]:
    """The tests in quarantine, and if asked every flaky one. A broken test is never added by itself."""
    stays = Stay.objects.in_force().filter(repository_id__in=scope.ids)
    names = set(stays.values_list("test__name", flat=True))

    if include_flaky:
        names.update(test.id for test in ranked(scope, EVERY_ROW, filters) if test.state == State.FLAKY)

    # The list has one name a line.
    return sorted(name for name in names if name.isprintable())


def why_none_is_listed(scope: Scope) -> str:
    known = Test.objects.filter(repository_id__in=scope.ids).count()
    if known:
        return f"None of the {known:,} tests seen so far is flaky or broken here. A failure alone is not evidence."
    return "No test has been named yet. Results come from job logs and report artifacts, which may still be arriving."


def _without_parameters(test: Candidate | FlakyTest) -> tuple[str, str]:
    return test.repository, base_name(test.id)


def _failures_within(scope: Scope, packed: days.Packed) -> int:
    [totals] = days.within([packed], scope.since, scope.until)
    return totals.failures


def _silenced_test_ids(scope: Scope) -> set[int]:
    problems = Problem.objects.silenced().filter(repository_id__in=scope.ids)
    findings = Finding.objects.filter(problem__in=problems, key__startswith=TEST_KEY)
    named = {test.id for diagnosis in findings.values_list("diagnosis", flat=True) for test in diagnosis.tests}
    keys = problems.filter(key__startswith=TEST_KEY).values_list("key", flat=True)
    return named | {int(key.removeprefix(TEST_KEY)) for key in keys}


def _report_rows(candidates: Sequence[Candidate], scope: Scope) -> list[FlakyTest]:
    in_quarantine = set(Stay.objects.in_force().filter(repository_id__in=scope.ids).values_list("test_id", flat=True))
    silenced = _silenced_test_ids(scope)
    details_by_test = _load_details([candidate.test_id for candidate in candidates])

    rows = []
    for candidate in candidates:
        # A test that was judged away meanwhile is left out.
        if details := details_by_test.get(candidate.test_id):
            is_quarantined = candidate.test_id in in_quarantine
            rows.append(_report_row(candidate, details, scope, is_quarantined, candidate.test_id in silenced))
    return rows


def _load_details(test_ids: Sequence[int]) -> dict[int, Details]:
    by_test = {}
    for batch in batches(test_ids):
        states = TestState.objects.filter(pk__in=batch).exclude(state="")
        for details in map(Details._make, states.values_list(*Details._fields)):
            by_test[details.test_id] = details
    return by_test


def _report_row(
    candidate: Candidate, details: Details, scope: Scope, is_quarantined: bool, is_silenced: bool
) -> FlakyTest:
    # In a history that is itself this young, every test would be new.
    history_began = scope.visible[candidate.repository_id].since
    is_new = history_began < min(timezone.now(), scope.end) - NEW_FOR < details.first_seen
    likely_rate = interval(candidate.failures, candidate.executions)

    return FlakyTest(
        id=candidate.id,
        test_id=candidate.test_id,
        repository=candidate.repository,
        state=candidate.state,
        new=is_new,
        muted=is_quarantined or is_silenced,
        quarantined=is_quarantined,
        failures=candidate.failures,
        executions=candidate.executions,
        rate=candidate.rate,
        rate_low=likely_rate.low,
        rate_high=likely_rate.high,
        reruns=candidate.reruns,
        lost_s=candidate.lost_s,
        gpu_lost_s=candidate.gpu_lost_s,
        gpus_assumed=candidate.gpus_assumed,
        evidence=details.evidence,
        cause=details.cause,
        error=details.error,
        workflows=details.workflows,
        first_seen=details.first_seen,
        last_seen=details.last_seen,
        trend=days.trend(candidate.days, scope.drawn_since, scope.until),
    )

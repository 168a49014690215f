"""What the weekly digest says. Every figure comes from the reports that the pages show."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

from dashboards.benchmarks.report import benchmarks
from dashboards.branch import green_time
from dashboards.findings.models import Problem
from dashboards.flaky.ignored import ignored_test_ids
from dashboards.flaky.report import FlakyTest, flaky
from dashboards.home.report import headlines
from dashboards.kit import words
from dashboards.kit.carrying import carrying
from dashboards.kit.languages import Text, zh_day
from dashboards.kit.reports import Headline, Paging
from dashboards.kit.scope import Scope
from dashboards.nightly.report import nightly
from dashboards.notify.message import Item, absolute, tidy
from dashboards.notify.wording import Occasion
from dashboards.problems.selection import most_pressing
from dashboards.queue.report import queue
from dashboards.queue.waste import WASTE_TITLES
from dashboards.queue.waste_report import waste
from dashboards.roles.models import Role
from dashboards.turnaround import report as turnaround
from dashboards.verdicts.types import Verdict
from ingest.models import Measurement, Session

# The digest should be read in a minute or two; its links lead to the rest.
TOP_FINDINGS = 3
SHORT_LIST = 5
LONG_LIST = 10
NAMED_REPOSITORIES = 5
_NO_TESTS = "Not known: no test was read for this week."
MAX_NAME = 110  # characters: two lines of the mail

SERIES_LOOKED_AT = 200  # the report puts those that changed first
# A change is confirmed some nights after it begins, so one from late last week is this week's news.
CONFIRMATION_DELAY = timedelta(days=3)


@dataclass(frozen=True)
class Row:
    name: str
    figure: str
    path: str
    size: float | None = None  # draws a bar
    bar_percent: int = 0

    @property
    def url(self) -> str:
        return absolute(self.path)


@dataclass(frozen=True)
class Part:
    title: str
    rows: list[Row]
    empty: str


@dataclass(frozen=True)
class Content:
    subject: str
    period: Text
    repositories: str
    top: list[Item]
    headlines: list[Headline]
    parts: list[Part]
    notes: list[Text] = field(default_factory=list)  # under its title


def compose(scope: Scope, language: str = "en") -> Content:
    """The language is that of its problems, which a channel is sent. The mail is in English."""
    week = scope.whole_week()  # with today in it, its figures would change after it was sent
    findings = list(Problem.objects.needing_a_person().filter(repository_id__in=scope.ids).by_harm())
    state = "all quiet"
    if findings:
        state = f"{words.count(len(findings), 'thing needs', 'things need')} attention"

    ignored_ids = ignored_test_ids(week.previous())
    tests = [test for test in flaky(week).tests if test.test_id not in ignored_ids]
    earlier_tests = [test for test in flaky(week.previous()).tests if test.test_id not in ignored_ids]
    return Content(
        subject=f"CI this week: {state}",
        period=period_of(week),
        repositories=repositories_of(scope),
        top=top_items(findings, language),
        headlines=[*headlines(week), turnaround.headline(week), green_time.headline(week)],
        parts=[
            _nightlies(week),
            _failing_tests(week, tests, earlier_tests),
            _fixed_tests(week, [*earlier_tests, *tests]),
            _waits(week),
            _losses(week),
            _benchmarks(week),
        ],
    )


def period_of(week: Scope) -> Text:
    last_day = week.last_day
    return Text(f"{words.day(week.since)} to {words.day(last_day)}", f"{zh_day(week.since)}至{zh_day(last_day)}")


def repositories_of(scope: Scope) -> str:
    names = [repository.full_name for repository in scope.repositories.values()]
    return words.listing(names, NAMED_REPOSITORIES)


def top_items(by_harm: Sequence[Problem], language: str) -> list[Item]:
    return [Item.of(problem, Occasion.DIGEST, language) for problem in most_pressing(by_harm, TOP_FINDINGS)]


def _part(title: str, rows: Sequence[Row], empty: str, whole_bar: float | None = None) -> Part:
    """Makes the names fit to send, and scales the bars: to `whole_bar`, or else to the largest."""
    if whole_bar is None:
        whole_bar = max((row.size or 0 for row in rows), default=0)

    finished = []
    for row in rows:
        bar_percent = round(100 * row.size / whole_bar) if row.size else 0
        finished.append(replace(row, name=tidy(row.name, MAX_NAME), bar_percent=bar_percent))
    return Part(title, finished, empty)


def _against(now: str, before: str) -> str:
    if before == words.UNKNOWN:
        return now
    return f"{now} (last week {before})"


def _nightlies(week: Scope) -> Part:
    earlier_rates = {row.workflow_id: row.pass_rate for row in nightly(week.previous()).nightlies}

    rows = []
    for schedule in nightly(week, Paging(limit=LONG_LIST)).nightlies:
        if schedule.role == Role.IGNORED or (schedule.role == Role.HOUSEKEEPING and not schedule.streak):
            continue

        earlier_rate = earlier_rates.get(schedule.workflow_id)
        figure = _against(f"{words.percent(schedule.pass_rate)} passed", words.percent(earlier_rate))
        if schedule.streak:
            figure += f"; red {schedule.streak} in a row"
        elif schedule.verdict != Verdict.PASSED:
            figure += f"; now {schedule.verdict}"
        if schedule.role == Role.HOUSEKEEPING:
            figure += "; housekeeping"

        name = f"{schedule.workflow} ({schedule.repository})"
        rows.append(Row(name, figure, week.link("schedule", schedule.workflow_id), size=schedule.pass_rate))
    return _part("Nightlies", rows, "No test nightly ran.", whole_bar=1)


def _has_tests(week: Scope) -> bool:
    return Session.objects.filter(repository_id__in=week.ids, **week.during("at")).exists()


def _failing_tests(week: Scope, tests: Sequence[FlakyTest], earlier_tests: Sequence[FlakyTest]) -> Part:
    earlier_failures = {test.test_id: test.failures for test in earlier_tests}
    failing = [test for test in tests if test.failures and test.state in ("flaky", "broken")]
    new = [test for test in failing if test.new]
    known = [test for test in failing if not test.new]

    rows = []
    for test in new[:SHORT_LIST] + known[:SHORT_LIST]:
        state = f"new, {test.state}" if test.new else test.state
        now = f"{state}: {test.failures} of {test.executions} failed"
        before = str(earlier_failures.get(test.test_id, 0))
        rows.append(Row(test.id, _against(now, before), week.link("test", test.test_id), size=test.failures))
    return _part("New and worst flaky tests", rows, "No test flaked." if _has_tests(week) else _NO_TESTS)


def _fixed_tests(week: Scope, tests: Sequence[FlakyTest]) -> Part:
    """Those that failed in this week or the one before, and are well now."""
    healed = {test.test_id: test for test in tests if test.state in ("fixed", "recovered")}
    rows = [Row(test.id, test.state, week.link("test", test.test_id)) for test in healed.values()]
    return _part("Fixed tests", rows[:SHORT_LIST], "None this week." if _has_tests(week) else _NO_TESTS)


def _waits(week: Scope) -> Part:
    rows = []
    for pool in queue(week, Paging(limit=SHORT_LIST)).pools:
        figure = _against(f"p90 {words.duration(pool.wait_p90_s)}", words.duration(pool.previous_p90_s))
        rows.append(Row(pool.pool, figure, week.link("pool", pool=pool.pool), size=pool.wait_p90_s))
    return _part("Wait for a runner", rows, "No job ran.")


def _losses(week: Scope) -> Part:
    earlier = {}
    if week.previous().is_covered():
        earlier = {loss.kind: loss.runner_hours for loss in waste(week.previous()).kinds if loss.runner_s is not None}

    report = waste(week)
    path = week.link("waste")
    rows = []
    for loss in report.kinds:
        if loss.runner_s != 0:
            figure = _against(loss.runner_hours, earlier.get(loss.kind, words.UNKNOWN))
            rows.append(Row(WASTE_TITLES[loss.kind], figure, path, size=loss.runner_s))
    if report.lost.jobs:
        rows.append(Row("Their cost, set-up aside", report.lost.money, path))
    return _part("Runner-hours lost", rows, "None.")


def _benchmarks(week: Scope) -> Part:
    lately = replace(week, since=week.since - CONFIRMATION_DELAY)

    rows = []
    for series in benchmarks(lately, Paging(limit=SERIES_LOOKED_AT)).series:
        for change in series.changes:
            if change.at >= lately.start:
                figure = f"{change.kind} {words.signed(change.percent)} on {words.day(change.at)}"
                path = carrying(change.path, week.parameters)
                rows.append(Row(series.title, figure, path, size=abs(change.percent or 0)))
    measured = Measurement.objects.filter(series__repository_id__in=week.ids, on_default=True, **week.during("at"))
    empty = "No level moved." if measured.exists() else "Not known: no result was read for this week."
    return _part("Benchmark changes", rows[:LONG_LIST], empty)

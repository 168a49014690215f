"""What the weekly digest says. Every figure comes from the reports that the pages show."""

from dataclasses import dataclass, field, replace
from datetime import timedelta

from dashboards.benchmarks.report import benchmarks
from dashboards.findings.publish import ranked, unmuted
from dashboards.flaky.report import flaky
from dashboards.home.report import headlines
from dashboards.kit import words
from dashboards.kit.reports import Headline, Paging
from dashboards.kit.scope import Scope, link
from dashboards.nightly.report import nightly
from dashboards.notify.message import Event, Item, absolute, tidy
from dashboards.queue.report import queue, waste
from dashboards.queue.rollup import WASTE

ROWS = 5


@dataclass
class Row:
    name: str
    figure: str
    path: str
    size: float | None = None  # draws a bar
    width: int = 0

    @property
    def url(self) -> str:
        return absolute(self.path)


@dataclass
class Part:
    title: str
    rows: list[Row]
    empty: str
    full: float | None = None  # the size of a whole bar; the largest by default

    def __post_init__(self) -> None:
        largest = self.full or max((row.size or 0 for row in self.rows), default=0)
        for row in self.rows:
            row.name, row.width = tidy(row.name, 110), round(100 * (row.size or 0) / largest) if largest else 0


@dataclass
class Content:
    subject: str
    period: str
    repositories: str
    top: list[Item]
    headlines: list[Headline]
    parts: list[Part] = field(default_factory=list)


def _against(now: str, before: str | None) -> str:
    return f"{now} (last week {before})" if before and before != words.UNKNOWN else now


def _nightlies(week: Scope) -> Part:
    before = {row.workflow_id: row.pass_rate for row in nightly(week.previous()).nightlies}
    rows = [
        Row(
            f"{row.workflow} ({row.repository})",
            _against(f"{words.percent(row.pass_rate)} passed", words.percent(before.get(row.workflow_id)))
            + (
                f"; red {row.streak} in a row"
                if row.streak
                else ""
                if row.verdict == "passed"
                else f"; now {row.verdict}"
            ),
            link("schedule", row.workflow_id),
            row.pass_rate,
        )
        for row in nightly(week, Paging(limit=2 * ROWS)).nightlies
    ]
    return Part("Nightlies", rows, "No scheduled workflow ran.", full=1)


def _tests(week: Scope) -> list[Part]:
    now, before = flaky(week).tests, {test.test_id: test for test in flaky(week.previous()).tests}
    failing = [test for test in now if test.state in ("flaky", "broken") and test.failures]
    chosen = [*[test for test in failing if test.new][:ROWS], *[test for test in failing if not test.new][:ROWS]]
    rows = [
        Row(
            test.id,
            _against(
                f"{'new, ' * test.new}{test.state}: {test.failures} of {test.executions} failed",
                str(getattr(before.get(test.test_id), "failures", 0)),
            ),
            link("test", test.test_id),
            test.failures,
        )
        for test in chosen
    ]
    healed = [test for test in before.values() if test.state in ("fixed", "recovered")]
    fixed = [Row(test.id, test.state, link("test", test.test_id)) for test in healed[:ROWS]]
    return [Part("New and worst flaky tests", rows, "No test flaked."), Part("Fixed tests", fixed, "None this week.")]


def _queue(week: Scope) -> list[Part]:
    waits = [
        Row(
            row.pool,
            _against(f"p90 {words.duration(row.wait_p90_s)}", words.duration(row.previous_p90_s)),
            link("pool", pool=row.pool),
            row.wait_p90_s,
        )
        for row in queue(week, Paging(limit=ROWS)).pools
    ]
    before = {each.kind: each.runner_s for each in waste(week.previous()).kinds} if week.previous().is_covered() else {}
    losses = [
        Row(
            WASTE[each.kind],
            _against(words.hours(each.runner_s), words.hours(before.get(each.kind))),
            link("waste", since="7d"),
            each.runner_s,
        )
        for each in waste(week).kinds
        if each.runner_s
    ]
    return [Part("Wait for a runner", waits, "No job ran."), Part("Runner-hours lost", losses, "None.")]


def _benchmarks(week: Scope) -> Part:
    # A change is confirmed some nights after it begins, so one from late last week is this week's news.
    lately = replace(week, since=week.since - timedelta(days=3))
    rows = [
        Row(
            series.name,
            f"{change.kind} {words.signed(change.percent)} on {words.day(change.at)}",
            link("series", series.id),
            abs(change.percent or 0),
        )
        for series in benchmarks(lately, Paging(limit=200)).series
        for change in series.changes
        if change.at >= lately.start
    ]
    return Part("Benchmark changes", rows[: 2 * ROWS], "No level moved.")


def compose(scope: Scope) -> Content:
    week, findings = scope.last_week(), ranked(list(unmuted(scope)))
    period = f"{words.day(week.since)} to {words.day(week.until - timedelta(days=1))}"
    # The worst of each kind first, so that the three are about different things.
    firsts = list({finding.kind: finding for finding in reversed(findings)}.values())[::-1]
    top = [Item.of(finding, Event.DIGEST) for finding in list(dict.fromkeys([*firsts, *findings]))[:3]]
    state = f"{words.count(len(findings), 'thing needs', 'things need')} attention" if findings else "all quiet"
    names = words.listing((each.full_name for each in scope.repositories.values()), 5)
    parts = [_nightlies(week), *_tests(week), *_queue(week), _benchmarks(week)]
    return Content(f"CI this week: {state}", period, names, top, headlines(scope), parts)

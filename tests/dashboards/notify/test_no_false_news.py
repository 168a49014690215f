"""New settings, and old logs that are read again, change findings. Neither is something that happened in CI."""

import json
from datetime import timedelta

import pytest

from ciwatch.demo.world import Step
from dashboards.notify.models import Alert
from ingest import settings_watch
from ingest.github.listing import enqueue_due_listings
from ingest.models import Failure, Job
from ingest.results.rereading import enqueue_jobs
from ingest.work.kinds import READ_AGAIN
from ingest.work.types import Priority
from ingest.work.wiring import pipeline
from ingest.work.worker import Worker
from tests.support.building import NOW, ago, command, report, suite

SERIES = "[[benchmarks]]\nmatch = 'prefill*'\n"
LIMIT = SERIES + "min_change_percent = 50\nat_most = 0.0105\n"
WRITE_BACK = "[[write_back]]\nrepositories = 'acme/*'\nnightly_issues = true\npull_request_comments = true\n"
RULE = "[[rules.cause]]\npattern = 'is flapping'\ncategory = 'network'\n"
CASE_RULE = """
[[rules.test]]
pattern = 'CASE (?P<id>warmup) OK'
outcome = 'passed'
[[rules.test]]
pattern = 'CASE (?P<id>warmup) BAD'
outcome = 'failed'
"""


def occasions():
    alerts = Alert.objects.exclude(event="summary").order_by("id")
    return [alert.event for alert in alerts]


def open_findings():
    return report("findings")["findings"]


def measure(project, first_day, values_ms):
    """One a day. Day 0 is today."""
    for day, ms in enumerate(values_ms, first_day):
        noise = day % 3 / 100
        results = json.dumps([{"name": "prefill", "unit": "ms", "value": ms + noise}])
        project.push(ago(-day, hours=1), files={"r": results.encode()})


def regress(project):
    measure(project, -11, [10] * 12)
    project.sync()
    measure(project, 1, [11] * 3)
    project.sync(at=NOW + timedelta(days=3))
    assert occasions() == ["opened"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", SERIES + "alert = false"),
        ("", SERIES + "better = 'higher'"),
        ("", SERIES + "min_change_percent = 20"),
        (LIMIT, LIMIT + "alert = false"),
        (LIMIT, LIMIT.replace("0.0105", "0.02")),
    ],
    ids=["no alerts", "direction", "threshold", "no alerts for a limit", "limit"],
)
def test_a_benchmark_that_settings_excuse_has_not_recovered(project, configure, slack, before, after):
    configure(before)
    regress(project)

    configure(after)
    measure(project, 4, [11])  # a new point comes with the new settings, and is no better
    project.sync(at=NOW + timedelta(days=4))

    assert open_findings() == []
    assert occasions() == ["opened", "closed"]


@pytest.mark.parametrize("before", [SERIES, LIMIT], ids=["level", "limit"])
def test_a_benchmark_that_comes_back_has_recovered_though_settings_change(project, configure, slack, before):
    configure(before)
    regress(project)

    configure(before + "at_least = 0.001")
    measure(project, 4, [10] * 3)
    project.sync(at=NOW + timedelta(days=6))

    assert occasions() == ["opened", "resolved"]


def training(link):
    """Without RULE every link fails in one way, and with it each in its own."""
    return Step("Train", 9, [f"the {link} link is flapping", "RuntimeError: the trainer stopped"], "failure")


def fail_nights(project, first_day, links):
    for day, link in enumerate(links, first_day):
        project.night(-day, training(link))
        project.sync(at=NOW + timedelta(days=day))


def signatures():
    return set(Failure.objects.values_list("signature_id", flat=True))


def read_failed_jobs_again():
    """Only these, and with no word to the repository that a reparse is under way."""
    enqueue_jobs(Job.objects.filter(conclusion="failure"), Priority.REPARSE)
    Worker().drain()


def reparse():
    command("reparse")


@pytest.fixture
def streak(project, configure, slack):
    """Two red nights, which have had their one alert and their issue."""
    configure(WRITE_BACK)
    project.night(0, suite())
    project.sync()
    fail_nights(project, 1, ["north", "south"])
    assert occasions() == ["opened"]
    assert len(signatures()) == 1
    return project


@pytest.mark.parametrize("read_again", [reparse, read_failed_jobs_again])
def test_nights_that_are_read_again_are_not_told_again(streak, configure, read_again):
    configure(WRITE_BACK + RULE)
    read_again()
    streak.sync()

    assert len(signatures()) == 2
    assert occasions() == ["opened"]
    assert [issue["state"] for issue in streak.remote.issues] == ["open"]


@pytest.mark.parametrize(("link", "expected"), [("south", ["opened"]), ("west", ["opened", "changed"])])
def test_a_night_that_comes_with_an_upgrade_is_news_only_if_it_differs(streak, configure, monkeypatch, link, expected):
    configure(WRITE_BACK + RULE)
    monkeypatch.setattr(settings_watch, "READERS_VERSION", settings_watch.READERS_VERSION + 1)
    fail_nights(streak, 3, [link])

    assert occasions() == expected
    assert len(streak.remote.issues) == 1


def test_a_night_is_not_held_against_those_that_are_still_to_be_read_again(streak, configure, clock):
    configure(WRITE_BACK + RULE)
    streak.night(-3, training("south"))
    clock.move_to(NOW + timedelta(days=3))

    # The new night is read and judged while the old ones wait their turn.
    settings_watch.notice_changes()
    enqueue_due_listings()
    all_but_rereading = Worker([kind for kind in pipeline().kinds if kind is not READ_AGAIN], rests=False)
    all_but_rereading.drain()
    assert len(signatures()) == 2
    clock.shift(timedelta(minutes=1))
    all_but_rereading.drain()
    streak.sync()

    assert occasions() == ["opened"]


@pytest.mark.parametrize("read_again", [reparse, read_failed_jobs_again])
def test_a_deleted_comment_is_not_posted_again(project, configure, read_again):
    configure(WRITE_BACK)
    project.sync()
    project.pull(NOW + timedelta(minutes=1), Step("Train", 9, ["the north link is flapping"], "failure"))
    project.sync(at=NOW + timedelta(hours=1))
    assert len(project.remote.comments) == 1
    project.remote.comments.clear()
    before = signatures()

    configure(WRITE_BACK + RULE)
    read_again()
    project.sync()

    assert signatures() != before
    assert project.remote.comments == []


def test_a_test_that_is_no_longer_read_as_broken_has_not_recovered(project, configure, slack):
    def push(day, outcome, conclusion):
        project.push(ago(-day, hours=1), Step("Cases", 9, [f"CASE warmup {outcome}"], conclusion))
        project.sync(at=NOW + timedelta(days=day))

    configure(CASE_RULE)
    push(0, "OK", "success")
    for day in (1, 2, 3):
        push(day, "BAD", "failure")
    assert [finding["kind"] for finding in open_findings()] == ["broken"]

    configure(CASE_RULE.replace("warmup", "other"))
    project.push(ago(-4, hours=1), Step("Cases", 9, ["CASE other OK"]))
    project.sync(at=NOW + timedelta(days=4))

    assert open_findings() == []
    assert occasions() == ["opened"]

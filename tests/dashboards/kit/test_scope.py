"""The repository and the window: what they mean, and that they go along with every click."""

import re
from datetime import date, timedelta
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

import pytest
from django.core.management import CommandError
from django.urls import resolve
from lxml import html

from dashboards.kit import past
from dashboards.kit.carrying import carrying
from dashboards.kit.pickers import window_picker
from dashboards.kit.scope import Scope, parse_reach
from dashboards.notify.digest_content import compose
from dashboards.reports import REPORTS
from ingest.errors import UserError
from ingest.models import Run
from tests.support.building import NAME, NOW, Project, ago, command, report, suite
from tests.support.pages import fill

OTHER = "acme/other"
ASKED = {"repo": NAME, "since": "2026-06-08", "until": "2026-06-16"}
BEFORE_ANYTHING = {"since": "2026-01-01", "until": "2026-01-07"}
DETAILS = (
    "job log run test failure pool runner fleet series problem pull commit workflow workflow-job schedule compare jobs"
)


def query_of(address):
    return dict(parse_qsl(urlsplit(address).query, keep_blank_values=True))


def route_of(address):
    return resolve(urlsplit(address).path).url_name


def ways_on(address, page):
    """Where its links and forms lead, as (method, address)."""
    tree = html.fromstring(page.text)
    for link in tree.xpath("//a/@href"):
        if link.startswith(("/", "?")) and not link.startswith("/api/"):
            yield "GET", urljoin(address, link)
    for form in tree.forms:
        action = urljoin(address, form.get("action", ""))
        if form.method == "POST":
            yield "POST", action
        elif not form.xpath("select[@name='since']"):  # which is there to change the window
            yield "GET", f"{urlsplit(action).path}?{urlencode(form.form_values())}"


def chosen(page, name):
    return html.fromstring(page.text).xpath(f"//select[@name='{name}']/option[@selected]/@value")


def text_of(page):
    return " ".join(html.fromstring(page.text).text_content().split())


def walk(client):
    """One page of each route. Returns their addresses, and the ways on that lose the scope."""
    found = {"home": f"/?{urlencode(ASKED)}", "search": f"/search?q=one&{urlencode(ASKED)}"}
    waiting = list(found.values())
    lost = set()
    while waiting:
        address = waiting.pop(0)
        page = client.get(address, follow=True)
        assert page.status_code == 200, address
        for method, way in ways_on(address, page):
            query = query_of(way)
            if not ASKED.items() <= query.items():
                lost.add((route_of(way), query.get("repo"), query.get("since"), query.get("until")))
            elif method == "GET" and "csv" not in query and route_of(way) not in found:
                found[route_of(way)] = way
                waiting.append(way)
    return found, lost


def test_the_scope_outlasts_every_click_and_no_choice_is_a_dead_end(project, github, clock, client):
    fill(project, "one")
    Project(github, clock, OTHER).sync()

    found, lost = walk(client)
    assert set(DETAILS.split()) <= found.keys()
    # These say that they open another: Today's seven days, "the last 30 days", all repositories, or all time.
    assert {(route, repo, since, until) for route, repo, since, until in lost if since != "30d"} <= {
        *((route, NAME, "7d", None) for route in ("nightly", "flaky", "queue", "benchmarks")),
        ("search", "", ASKED["since"], ASKED["until"]),
        ("settings-repository", "", ASKED["since"], ASKED["until"]),  # which removes it
        ("failures", NAME, "2000-01-01", None),
        ("benchmarks", NAME, "all", None),
    }
    assert {(repo, until) for _route, repo, since, until in lost if since == "30d"} == {(NAME, None)}

    for route, address in found.items():
        for change in ({"repo": OTHER}, BEFORE_ANYTHING):
            page = client.get(urlsplit(address).path, query_of(address) | change, follow=True)
            assert page.status_code == 200, (route, change)
            assert chosen(page, "repo") in ([], [page.wsgi_request.GET["repo"]]), route
        # A page with the window's picker shows no row from after the window, or says what is as of now.
        if chosen(page, "since") and 'id="past"' not in page.text:
            assert html.fromstring(page.text).xpath("//tbody/tr") == [], route
        assert ("This page is about now" in page.text) == (route in past.ABOUT_NOW), route

    for route in ("pool", "runner", "failure"):
        assert " in this window and repository." in client.get(f"{found[route].split('#')[0]}&repo={OTHER}").text
    for nowhere in ("/queue/pool?pool=none", "/queue/runner?name=none", "/failures/1", "/queue/fleets/1"):
        assert client.get(nowhere).status_code == 404

    workflow = client.get(f"{found['workflow']}&repo={OTHER}", follow=True)
    assert chosen(workflow, "repo") == [NAME]
    assert ("GET", f"/workflows?{urlencode(ASKED)}") in ways_on(found["workflow"], workflow)

    acted = client.post(found["problem"], {"action": "note", "note": "Seen"})
    assert query_of(acted["Location"]) == ASKED

    for name, spec in REPORTS.items():
        if not spec.is_about_now:
            answer = client.get(f"/api/v1/{name}", BEFORE_ANYTHING).json()
            assert answer["until"] == "2026-01-07"
            assert name in ("problems", "summary") or answer["total"] == 0, name
    assert client.get("/api/v1/findings", BEFORE_ANYTHING).json()["until"] is None
    assert "repo=" not in client.get("/api/v1/problems", ASKED).text


@pytest.mark.parametrize(
    ("address", "carried"),
    [
        ("/jobs/1/log?line=3#L3", "/jobs/1/log?line=3&repo=a%2Fb&since=7d&until=2026-01-07#L3"),
        ("?attempt=2", "?attempt=2&repo=a%2Fb&since=7d&until=2026-01-07"),
        ("/failures?since=all", "/failures?since=all&repo=a%2Fb"),
        ("/search?repo=", "/search?repo=&since=7d&until=2026-01-07"),
        ("/api/v1/docs", "/api/v1/docs"),
        ("//example.com/", "//example.com/"),
        ("https://github.com/a/b", "https://github.com/a/b"),
    ],
)
def test_a_link_keeps_what_it_names_and_other_sites_learn_nothing(address, carried):
    assert carrying(address, {"repo": "a/b", "since": "7d", "until": "2026-01-07"}) == carried


def test_a_wrong_scope_is_not_handed_on_and_markup_in_it_stays_text(db, home, client):
    assert '<a href="/">' in client.get("/queue?since=never").text
    assert client.get("/settings/repositories?repo=acme/removed")["Location"] == "/settings/repositories"
    missing = client.get("/nowhere", {"repo": '"><img src=x>'})
    assert "<img src=x" not in missing.text
    assert "repo=%22%3E%3Cimg" in missing.text


@pytest.mark.parametrize(
    ("asked", "since", "last_day", "label"),
    [
        ({}, "05-19", "06-17", "30 days"),
        ({"since": "7D"}, "06-11", "06-17", "7 days"),
        ({"since": "0d"}, "06-17", "06-17", "1 day"),
        ({"since": "2026-06-01"}, "06-01", "06-17", "Since 1 Jun"),
        ({"since": "7d", "until": "2026-06-07"}, "06-01", "06-07", "1 Jun to 7 Jun"),
        ({"since": "2026-06-01", "until": "9999-12-31"}, "06-01", "06-17", "1 Jun to 17 Jun"),
    ],
)
def test_a_window_has_the_days_that_its_picker_says(db, home, clock, asked, since, last_day, label):
    scope = Scope.of(asked)
    assert (f"{scope.since:%m-%d}", f"{scope.last_day:%m-%d}") == (since, last_day)
    assert scope.since - scope.previous().since == scope.until - scope.since
    picker = window_picker(scope)
    assert picker.options[picker.chosen] == label


@pytest.mark.parametrize("query", ["until=7d", "until=0001-01-01", "since=2026-06-10&until=2026-06-09", "repo=,"])
def test_a_bad_end_is_explained(db, home, clock, client, query):
    assert {client.get(f"{path}?{query}").status_code for path in ("/queue", "/api/v1/queue")} == {400}


def test_seven_days_are_seven_and_pulling_them_takes_in_the_eighth(project):
    for days_ago in range(9):
        project.push(ago(days_ago, hours=1))
    project.sync("--since", "7d", "--logs", "none")

    assert parse_reach("7d").date() == date(2026, 6, 10)
    assert Run.objects.count() == 8
    assert report("summary", "--since", "7d")["runs"] == 7
    ended = report("summary", "--since", "3d", "--until", "2026-06-13")
    assert (ended["since"], ended["until"], ended["runs"], ended["jobs"]) == ("2026-06-11", "2026-06-13", 3, 3)
    with pytest.raises((CommandError, UserError), match="no last day"):
        command("report", "summary", "--until", "soon")


def test_weeks_later_the_digests_links_show_its_figures(project, github, clock, client):
    def add_day(days_ago, wait_s):
        project.remote.commit(ago(days_ago, hours=12), f"Change {days_ago}")
        project.night(days_ago, suite({"test_b": "KeyError"} if days_ago in (0, 3, -1, -2) else None), wait_s=wait_s)
        run = project.pull(ago(days_ago, hours=-1), suite({"test_a": "TimeoutError"}), wait_s=wait_s)
        project.rerun(run, suite())

    for days_ago in (9, 7, 3, 1):
        add_day(days_ago, wait_s=60 * days_ago)
    project.sync()
    for name in (OTHER, "acme/third"):
        other = Project(github, clock, name)
        other.night(2, suite(), wait_s=3000)
        other.sync()
    digest = compose(Scope.of({"repo": f"{NAME},{OTHER}"}))

    for days_ago in (0, -1, -2):
        add_day(days_ago, wait_s=9000)
    project.sync(at=NOW + timedelta(days=21))

    week = {"repo": f"{NAME},{OTHER}", "since": "2026-06-10", "until": "2026-06-16"}
    assert digest.period.en == "10 Jun to 16 Jun"
    for headline in digest.headlines:
        shown = text_of(client.get(headline.url))
        assert query_of(headline.url) == week
        assert "2 repositories" in shown
        assert "10 Jun to 16 Jun" in shown
        assert headline.value is None or headline.text in shown, headline

    rows = [row for part in digest.parts for row in part.rows]
    assert {"schedule", "test", "pool", "waste"} <= {route_of(row.path) for row in rows}
    for row in rows:
        assert week.items() <= query_of(row.path).items()
        if figure := re.search(r"\d+ of \d+|(?<!p)\b\d[\d.]*(%| min| s| h)?", row.figure):
            assert figure[0] in text_of(client.get(row.path)), row


def test_runs_of_pull_requests_without_a_number_are_not_denied(project, client):
    project.pull(ago(1))
    project.pull(ago(2))
    project.sync("--logs", "none")
    assert "Not listed" not in client.get("/pulls").text

    Run.objects.update(pull_request=None)
    page = client.get("/pulls").text
    assert "Not listed: 2 runs of pull requests" in page
    assert "No pull request ran" not in page
    assert report("pulls")["unplaced_runs"] == 2
    assert "No pull request ran" in client.get("/pulls?since=1d").text

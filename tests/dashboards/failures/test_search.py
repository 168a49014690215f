"""Searching errors: from the log to the report, the API, the terminal and the pages."""

import pytest

from ciwatch.demo.world import Step
from dashboards.failures import hits
from dashboards.failures.report import failures
from dashboards.kit.reports import Paging
from dashboards.kit.scope import Scope
from ingest import models
from tests.support.building import Project, ago, command, report, suite

CACHE = "AttributeError: 'DynamicCache' object has no attribute 'seen_tokens'"
DEVICE = "RuntimeError: call aclrtSetDevice failed for /dev/davinci3, error code is 507033"
OTHER_DEVICE = "RuntimeError: call aclrtSetDevice failed for /dev/davinci5, error code is 507053"
ODD = 'ValueError: Größe of "shard_a" isn\'t 100% of C:\\data'


@pytest.fixture
def find(client):
    def find(text, **parameters):
        response = client.get("/api/v1/failures", {"q": text, **parameters})
        assert response.status_code == 200
        return response.json()

    return find


def texts(found):
    return sorted(group["match"]["text"] for group in found["groups"])


def places(listed):
    return {place["name"]: place["jobs"] for place in listed}


def test_any_words_find_their_errors_and_no_others(project, find):
    for day, error in enumerate([CACHE, DEVICE, ODD], 1):
        project.push(ago(day), suite({"test_a": error}))
    project.sync()

    expected = {
        "DynamicCache": [CACHE],
        "SEEN_TOKENS dynamiccache": [CACHE],
        "507033": [DEVICE],
        "/dev/davinci3": [DEVICE],
        "DynamicCache 507033": [],
        "507034": [],
        "code 507034": [],
        "%": [ODD],
        "100%": [ODD],
        "Dynamic%ache": [],
        "Dynamic_ache": [],
        "\\": [ODD],
        'isn\'t "shard_a"': [ODD],
        "' OR 1=1 --": [],
        "GRÖßE": [ODD],
        "Dynamic\0Cache": [CACHE],
        "x" * 60_000: [],
        " ".join(f"word{number}" for number in range(2000)): [],
    }
    for text, errors in expected.items():
        found = find(text)
        assert texts(found) == errors, text[:50]
        assert not found["approximate"]


def test_a_pasted_line_finds_errors_with_other_numbers_and_paths(project, find, client):
    project.push(ago(1), suite({"test_a": DEVICE}))
    project.push(ago(2), suite({"test_a": CACHE}))
    project.sync()

    for line in (
        OTHER_DEVICE,
        OTHER_DEVICE.upper(),
        "failed for /dev/davinci7, error code is 9",
        f"2026-06-01T10:00:00.1234567Z (EngineCore pid=81) [rank3]: {OTHER_DEVICE}",
        f"##[error]{OTHER_DEVICE}",
    ):
        found = find(line)
        assert texts(found) == [DEVICE], line
        assert found["approximate"]

    for path in ("/failures", "/search"):
        assert "numbers, paths and prefixes were ignored" in client.get(path, {"q": OTHER_DEVICE}).text


def test_a_number_tells_of_its_own_jobs_within_the_group(project, find, client):
    project.push(ago(9), suite({"test_a": OTHER_DEVICE}), runner="npu-9")
    project.push(ago(5), suite({"test_a": DEVICE, "test_b": DEVICE}), runner="npu-1")
    run = project.pull(ago(3), suite({"test_a": DEVICE}), fork=True, branch="main", runner="npu-1")
    project.push(ago(1), suite({"test_a": OTHER_DEVICE}), runner="npu-9")
    project.sync()

    (group,) = find("507033")["groups"]
    match = group["match"]
    assert (group["jobs"], match["jobs"], match["jobs_caused"]) == (4, 2, 2)
    assert (match["first_seen"], match["last_seen"]) == ("2026-06-12", "2026-06-14")
    assert places(match["branches"]) == {"main": 1, "main (fork)": 1}
    assert places(match["machines"]) == {"npu-1": 2}
    assert match["pull_requests"] == [{"repository": "acme/trainer", "number": run.pull.number, "jobs": 1}]

    assert report("failures", "--search", "507033")["groups"] == [group]
    shown = [client.get(path, {"q": "507033"}).text for path in ("/failures", "/search", f"/failures/{group['id']}")]
    for text in (*shown, command("report", "failures", "-q", "507033")):
        assert "507033" in text
        assert "npu-1" in text
        assert f"#{run.pull.number}" in text
        assert "npu-9" not in text

    whole = client.get(f"/failures/{group['id']}").context["group"].spread
    assert (whole.jobs, str(whole.first_seen), len(whole.machines)) == (4, "2026-06-08", 2)


def test_an_error_that_was_not_the_jobs_cause_is_found_and_has_a_page(project, find, client):
    project.push(ago(1), suite({"test_a": DEVICE, "test_b": CACHE, "test_c": CACHE}))
    project.sync()
    assert [group["match"] for group in find("")["groups"]] == [None]

    (group,) = find("DynamicCache")["groups"]
    assert (group["jobs"], group["match"]["jobs"], group["match"]["jobs_caused"]) == (0, 1, 0)
    assert group["workflows"] == ["CI"]

    tests = client.get(f"/failures/{group['id']}").context["tests"].rows
    assert [row.test for row in tests] == ["tests/test_x.py::test_b", "tests/test_x.py::test_c"]

    assert [group["jobs"] for group in find("Error", sort="jobs")["groups"]] == [0, 1]
    second = find("Error", sort="signature", limit=1, offset=1)
    assert (second["total"], texts(second)) == (2, [DEVICE])
    assert find("DynamicCache", workflow="Nightly")["total"] == 0
    assert find("DynamicCache", category="disk")["total"] == 0

    models.TestFailure.objects.update(interrupted=True)
    assert find("DynamicCache")["total"] == 0
    assert client.get(f"/failures/{group['id']}").status_code == 404


def test_a_report_whose_job_is_not_known_is_found_and_not_counted_twice(project, find, client):
    project.push(ago(1), suite({"test_a": DEVICE, "test_b": CACHE}))
    project.sync()
    models.Session.objects.update(job=None)
    assert find("507033")["groups"][0]["match"]["jobs"] == 1

    models.Session.objects.update(run=None)
    (group,) = find("DynamicCache")["groups"]
    assert (group["match"]["jobs"], group["match"]["branches"]) == (1, [])
    assert "test_b" in client.get(f"/failures/{group['id']}").text


def test_a_traceback_is_searched(project, find):
    traceback = ["Traceback (most recent call last):", '  File "convert.py", line 8, in reshard', "KeyError: 'lm_head'"]
    project.push(ago(1), Step("Convert", 30, traceback, "failure"))
    project.sync()

    assert texts(find("reshard lm_head")) == ["KeyError: 'lm_head'"]


def test_matches_before_the_window_are_announced(project, find, client):
    project.push(ago(20), suite({"test_a": DEVICE}))
    project.push(ago(1), suite({"test_a": CACHE}))
    project.sync()

    found = find("507033", since="7d")
    assert (found["total"], found["earlier_from"]) == (0, "2026-05-28")
    assert find("507033", since="2026-05-28")["earlier_from"] is None
    assert find("DynamicCache", since="7d")["earlier_from"] is None
    assert "since=2026-05-28" in client.get("/failures", {"q": "507033", "since": "7d"}).text
    assert client.get("/search", {"q": "507033", "since": "7d"}).context["results"]["Errors"][0].text == DEVICE


def test_a_signature_is_found_after_its_jobs_are_gone(project, find, client):
    project.push(ago(1), suite({"test_a": CACHE}))
    project.sync()
    models.Run.objects.all().delete()

    (group,) = find("DynamicCache")["groups"]
    assert (group["jobs"], group["match"]) == (1, None)
    assert "Only its totals are left" in client.get(f"/failures/{group['id']}").text
    assert "seen_tokens" in client.get("/search", {"q": "DynamicCache"}).text
    assert "seen_tokens" in command("report", "failures", "-q", "DynamicCache")


def test_nothing_of_a_hidden_repository_is_told(project, github, clock):
    secret = Project(github, clock, "acme/secret", private=True)
    secret.push(ago(20), suite({"test_a": DEVICE, "test_b": CACHE}), runner="hidden")
    secret.push(ago(2), suite({"test_a": DEVICE, "test_b": CACHE}), runner="hidden")
    project.push(ago(1), suite({"test_a": OTHER_DEVICE}), runner="open")
    secret.sync()
    project.sync()

    public = Scope.of({"since": "7d"}, public_only=True)
    for text in ("507033", "DynamicCache", CACHE):
        found = failures(public, Paging(search=text))
        assert (found.total, found.earlier_from) == (0, None)

    (group,) = failures(public, Paging(search="aclrtSetDevice")).groups
    assert [machine.name for machine in group.match.machines] == ["open"]
    assert group.first_seen == ago(1).date()


@pytest.mark.parametrize("limits", [["MAX_HITS"], ["MAX_CAUSES_SEARCHED", "MAX_TEST_FAILURES_SEARCHED"]])
def test_a_limit_keeps_the_newest_and_is_stated(project, find, client, monkeypatch, limits):
    for day in (3, 2, 1):
        project.push(ago(day), suite({"test_a": DEVICE}))
    project.sync()

    for name in limits:
        monkeypatch.setattr(hits, name, 3)
    assert find("507033")["cut_at"] is None

    for name in limits:
        monkeypatch.setattr(hits, name, 2)
    found = find("507033")
    match = found["groups"][0]["match"]
    assert (match["jobs"], match["last_seen"]) == (2, "2026-06-16")
    assert found["cut_at"]
    assert "may be missing" in client.get("/failures", {"q": "507033"}).text


def test_markup_in_a_match_stays_text(project, find, client):
    markup = "<img src=x>"
    project.push(ago(1), suite({"test_a": DEVICE, "test_b": f"TypeError: {markup}"}), runner=markup)
    project.sync()

    (group,) = find(markup)["groups"]
    for path in ("/failures", "/search", f"/failures/{group['id']}"):
        page = client.get(path, {"q": markup}).text
        assert markup not in page
        assert "TypeError: &lt;img src=x&gt;" in page

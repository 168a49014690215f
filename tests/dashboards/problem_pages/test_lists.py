import csv
from datetime import timedelta
from io import StringIO

from django.contrib.auth.models import User

from dashboards.findings.diagnosis import Breakage, Cost, FailingTest
from tests.support.building import NOW, ago, report


def titles(client, query):
    return [row.title for row in client.get(f"/problems?{query}").context["table"].rows]


def test_each_problem_is_in_the_list_of_its_state(stored, client):
    heir = stored("open", harm=1)
    stored("lapsed", harm=2, silence="muted", silent_until=ago(1))
    stored("acknowledged", silence="acknowledged")
    stored("muted", silence="muted", silent_until=NOW + timedelta(days=1))
    stored("muted and over", silence="muted", is_open=False, changed_at=ago(90))
    stored("resolved", is_open=False)
    stored("long resolved", is_open=False, changed_at=ago(90))
    stored("joined", is_open=False, joined=heir)
    stored("quarantined", hold="quarantined")
    stored("intended", hold="intended")
    stored("ignored", concern="ignore")

    expected = {name: [name] for name in ("acknowledged", "resolved", "quarantined", "intended", "ignored")}
    expected |= {"open": ["lapsed", "open"], "muted": ["muted", "muted and over"], "mine": []}
    assert {state: titles(client, f"state={state}") for state in expected} == expected
    counts = {tab.text.lower(): tab.size for tab in client.get("/problems").context["tabs"]}
    assert counts == {state: len(listed) for state, listed in expected.items()}
    assert titles(client, "state=resolved&since=365d")[0] == "resolved"
    assert report("problems", "--state", "all", "--since", "365d")["total"] == 11
    assert [row["title"] for row in report("findings")["findings"]] == expected["open"]
    assert [client.get(f"{path}?state=odd").status_code for path in ("/problems", "/api/v1/problems")] == [400, 400]


def test_owners_search_mine_and_paging(stored, client):
    stored("a", owners=["@acme/ML", "@ada"], diagnosis={"error": "KeyError: 100%"})
    stored("b", owners=["@acme/ml-infra"])
    stored("c", owners=["@acme/ml-infra"], assignee="ada@example.com")
    stored("d", owners=["张伟"])
    for number in range(30):
        stored(f"unowned {number:02}")

    assert [titles(client, f"owner={name}") for name in ("@acme/ml", "ada", "张伟", "%")] == [["a"], ["a"], ["d"], []]
    assert [row["title"] for row in report("problems", "--owner", "@acme/ml-infra")["problems"]] == ["b", "c"]
    assert [titles(client, f"q={words}") for words in ("keyerror 100%25", "keyerror unowned")] == [["a"], []]
    assert titles(client, "owner=nobody&page=2") == [f"unowned {number}" for number in range(25, 30)]
    rows = list(csv.DictReader(StringIO(client.get("/problems?csv=rows").text)))
    assert (len(rows), rows[0]["error"]) == (34, "KeyError: 100%")

    assert "Who are you?" in client.get("/problems?state=mine").text
    client.get("/problems/me", {"me": ["张伟", "@acme/nobody, "]})
    assert titles(client, "state=mine") == ["d"]
    client.force_login(User.objects.create(username="ada", email="Ada@example.com"))
    assert titles(client, "state=mine") == ["a", "c", "d"]


def test_a_page_links_to_nothing_that_was_pruned_and_unknown_is_not_zero(stored, client):
    gone = {
        "job_id": 404,
        "breaks": [Breakage(workflow="Nightly", job="gpu", job_id=404)],
        "tests": [FailingTest(404, "test_gone")],
        "cost": Cost(runs=3),
    }
    problem = stored("Red", diagnosis=gone)
    page = client.get(problem.path).text
    assert ("no longer stored" in page, "test_gone" in page, '/404"' in page) == (True, True, False)
    assert page.count("not known") == 1
    cost = client.get(f"/api/v1{problem.path}").json()["cost"]
    assert cost == {"runs": 3, "runner_s": None, "pull_requests": None}


def test_a_subjects_page_lists_only_its_own_problems(stored, client):
    stored("A pool stands still", kind="pool")
    stored("A pool stood still", kind="pool", is_open=False)
    stored("A pool was muted", kind="pool", is_open=False, silence="muted")
    stored("It cannot be synced", kind="sync", silence="acknowledged")

    def listed(path):
        return [problem.title for problem in client.get(path).context["first"]]

    assert listed("/queue/now") == ["A pool stands still", "A pool was muted"]
    assert listed("/status") == ["It cannot be synced"]


def test_the_search_box_finds_open_problems(stored, client):
    problem = stored("Nightly hung")
    stored("Weekly hung", is_open=False)
    found = client.get("/search?q=HUNG").context["results"]["Open problems"]
    assert [result.url for result in found] == [problem.path]

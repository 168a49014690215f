"""Tests enter and leave quarantine: at a person's word, on their date, and by the policy."""

import re
from datetime import timedelta

import pytest

from ciwatch.demo.output import Case, pytest_step
from ciwatch.demo.world import Step
from dashboards.findings.models import Problem
from dashboards.flaky.models import Stay, TestState
from dashboards.notify.models import Alert
from ingest.models import Job, Test
from ingest.work.worker import Worker
from tests.support.building import ago, report


def step(*failing):
    errors = {number: f"KeyError: 'rank_{'abc'[number]}'" for number in failing}
    return pytest_step([Case(f"t.py::test_p[{number}]", 2, errors.get(number, "")) for number in range(8)])


@pytest.fixture
def ids(project):
    """Sets 0 and 1 are flaky, and set 2 is broken."""
    for days_ago, failing in ((9, 0), (8, 1), (7, 0), (6, 1)):
        project.rerun(project.push(ago(days_ago), step(failing)), step())
    for days_ago in (3, 2, 1):
        project.push(ago(days_ago), step(2))
    project.sync()
    return [Test.objects.get(name=f"t.py::test_p[{number}]").pk for number in range(3)]


def ask(client, test_id, action, **more):
    response = client.post("/mute", {"key": f"test:{test_id}", "action": action, **more})
    Worker(rests=False).drain()
    return response


def listed():
    return [(finding["kind"], finding["title"].split()[0]) for finding in report("findings")["findings"]]


def quarantined(client):
    return client.get("/api/v1/quarantine").text.split()


def test_quarantining_one_set_leaves_its_siblings_listed(client, ids):
    assert listed() == [("broken", "t.py::test_p[2]"), ("flaky", "t.py::test_p")]

    ask(client, ids[0], "mute")

    assert listed() == [("broken", "t.py::test_p[2]"), ("flaky", "t.py::test_p[1]")]
    assert quarantined(client) == ["t.py::test_p[0]"]


def test_all_the_flaky_sets_are_muted_and_unmuted_at_once(client, ids):
    assert f'value="{ids[1]}"> With its 1 other flaky parameter set' in client.get(f"/tests/{ids[0]}").text

    assert ask(client, ids[0], "mute", also="1,x").status_code == 400
    assert not Stay.objects.exists()

    ask(client, ids[0], "mute", also=ids[1])
    assert listed() == [("broken", "t.py::test_p[2]")]
    assert quarantined(client) == ["t.py::test_p[0]", "t.py::test_p[1]"]
    assert f'value="{ids[1]}"> With its 1 other parameter set' in client.get(f"/tests/{ids[0]}").text

    ask(client, ids[0], "clear", also=ids[1])
    assert set(Problem.objects.values_list("ending", flat=True)) <= {"", "joined"}  # so no channel hears of an end
    assert listed() == [("broken", "t.py::test_p[2]"), ("flaky", "t.py::test_p")]
    assert quarantined(client) == []


def test_quarantine_for_a_flake_does_not_hide_a_later_break(project, client, ids):
    ask(client, ids[0], "mute")
    for hours in (1, 2, 3):
        project.push(ago(hours=-hours), step(0, 2))
    project.sync(at=ago(hours=-4))
    assert ("broken", "t.py::test_p[0]") in listed()

    ask(client, ids[0], "mute")
    assert ("broken", "t.py::test_p[0]") not in listed()
    assert [move.move for move in client.get(f"/tests/{ids[0]}").context["moves"].rows] == ["renewed", "entered"]
    assert report("quarantined")["tests"][0]["not_absorbed"] == 3  # since it first entered


def move(client, test_id, action, **more):
    response = client.post(f"/tests/{test_id}/quarantine", {"action": action, **more}, follow=True)
    Worker(rests=False).drain()
    return response


def test_the_page_quarantines_until_a_date_which_needs_no_run_to_come(project, client, ids):
    assert move(client, ids[0], "quarantine", until="2020-01-01").status_code == 400
    assert move(client, ids[0], "quarantine", link="javascript:alert(1)").status_code == 400

    page = move(client, ids[0], "quarantine", until="2026-06-18", also=ids[1], note="Rank <b>race</b>").text
    assert "It is in quarantine until 18 Jun, with 1 other parameter set." in page
    assert "Rank &lt;b&gt;race" in page
    held = Problem.objects.get(is_open=True, hold="quarantined")
    assert (held.title, held.silence) == ("t.py::test_p is flaky", "")
    assert "Quarantine entered" in client.get(held.path).text
    assert {(row["failures"], row["saved_s"]) for row in report("quarantined")["tests"]} == {(None, None)}

    project.poll(after=timedelta(days=2))
    assert Problem.objects.get(pk=held.pk).state == "open"
    assert "Its date came" in client.get("/flaky/quarantine").text

    client.post(held.path, {"action": "mute"})
    assert quarantined(client) == []
    flags = {test["id"]: (test["muted"], test["quarantined"]) for test in report("flaky")["tests"]}
    assert (flags["t.py::test_p[1]"], flags["t.py::test_p[2]"]) == ((True, False), (False, False))


def send(client, page, form_id):
    """As a browser would send that form, untouched. Returns the page that follows."""
    path, form = re.search(rf'<form id="{form_id}"[^>]* action="([^"]+)">(.*?)</form>', page.text, re.S).groups()
    chosen = re.findall(r'(?:type="hidden"|checked|class="primary") name="(\w+)" value="([^"]*)"', form)
    return client.post(path, dict(chosen), follow=True)


def undo(client, page):
    (confirmation,) = page.context["confirmations"]
    return client.post(confirmation.reversal.path, dict(confirmation.reversal.fields), follow=True)


def test_a_problems_page_quarantines_its_flaky_sets_and_never_a_broken_one(project, client, ids):
    problem = Problem.objects.get(kind="flaky")
    assert "put-in" not in client.get(Problem.objects.get(kind="broken").path).text
    shown = client.get(problem.path)

    page = send(client, shown, "put-in")
    assert page.redirect_chain == [(problem.path, 302)]
    assert quarantined(client) == ["t.py::test_p[0]", "t.py::test_p[1]"]
    assert "Release…" in page.text
    undo(client, page)
    assert quarantined(client) == []

    # The page stays open while a sibling breaks, and then the test itself.
    TestState.objects.filter(pk=ids[1]).update(state="broken")
    assert "That leaves out 1 broken parameter set." in send(client, shown, "put-in").text
    assert quarantined(client) == ["t.py::test_p[0]"]
    TestState.objects.filter(pk=ids[0]).update(state="broken")
    assert send(client, shown, "put-in").status_code == 400


def test_the_list_releases_a_test_and_undo_brings_back_the_same_stay(project, client, ids):
    move(client, ids[0], "quarantine", until="2026-07-18", also=ids[1], note="A race")
    before = list(Stay.objects.order_by("pk").values())

    page = send(client, client.get("/flaky/quarantine"), f"release-{ids[0]}")
    assert page.redirect_chain == [("/flaky/quarantine", 302)]
    assert "t.py::test_p[0] is released from quarantine." in page.text
    assert quarantined(client) == ["t.py::test_p[1]"]
    assert [undo(client, page).status_code for _click in range(2)] == [200, 200]
    assert list(Stay.objects.order_by("pk").values()) == before

    page = send(client, client.get("/flaky/quarantine"), f"release-{ids[0]}")
    project.clock.shift(timedelta(hours=2))
    assert "can no longer be undone" in undo(client, page).text
    assert quarantined(client) == ["t.py::test_p[1]"]


def verbose(seconds=600, **outcomes):
    """As pytest -v prints it with the plugin loaded. Each of a, b and c passes unless it is given an outcome."""
    outcomes = dict.fromkeys("abc", "PASSED") | outcomes
    lines = ["=== test session starts ===", "collected 3 items"]
    for name, outcome in outcomes.items():
        reason = " (quarantined in ciwatch)" if outcome.startswith("X") else ""
        lines.append(f"t.py::test_{name} {outcome}{reason} [100%]")

    failed = [name for name, outcome in outcomes.items() if outcome == "FAILED"]
    lines += ["=== short test summary info ===", *(f"FAILED t.py::test_{n} - KeyError: '{n}'" for n in failed)]
    words = [{"XFAIL": "xfailed", "XPASS": "xpassed"}.get(each, each.lower()) for each in outcomes.values()]
    lines.append(f"=== {', '.join(f'{words.count(word)} {word}' for word in sorted(set(words)))} in 1.00s ===")
    return Step("Tests", seconds, lines, "failure" if failed else "success")


class Pushes:
    """An hour apart, from a day ago."""

    def __init__(self, project):
        self.project, self.at = project, ago(1)

    def push(self, times=1, rerun=False, **outcomes):
        for _ in range(times):
            self.at += timedelta(hours=1)
            run = self.project.push(self.at, verbose(**outcomes))
            if rerun:
                self.project.rerun(run, verbose(), after=timedelta(minutes=1))

    def sync(self):
        self.at += timedelta(hours=1)
        self.project.sync(at=self.at)
        return {row["id"][-1]: row for row in report("quarantined")["tests"]}


def test_what_quarantine_saved_and_when_a_test_is_ready(project, client):
    history = Pushes(project)
    history.push(3, rerun=True, a="FAILED")
    history.push(3, rerun=True, b="FAILED")
    history.sync()
    for name in "ab":
        move(client, Test.objects.get(name=f"t.py::test_{name}").pk, "quarantine")

    history.push(a="XFAIL", b="XFAIL")  # they share this job
    history.push(a="XPASS", b="XPASS")
    history.push(a="XFAIL", b="XPASS")
    history.push(a="XPASS", b="XPASS")
    history.push(a="XFAIL", b="XPASS", c="FAILED")  # it is red anyway
    history.push(14, a="SKIPPED", b="XPASS")
    a, b = map(history.sync().get, "ab")

    job_s = Job.objects.latest("created_at").duration_s
    assert (a["failures"], a["jobs_saved"], a["saved_s"]) == (3, 2, 1.5 * job_s)
    assert (a["ready"], a["passes"]) == (False, 0)
    assert (b["failures"], b["saved_s"], b["ready"], b["passes"]) == (1, 0.5 * job_s, True, b["passes_needed"])
    assert client.get("/flaky/quarantine?csv=rows").text.splitlines()[1].startswith("t.py::test_b,True,,a person,")


def test_the_policy_through_a_backfill_a_break_a_release_and_a_recovery(project, client, home, slack):
    (home / "ciwatch.toml").write_text("[quarantine]\nautomatic = true\nmax_tests = 1\n")
    history = Pushes(project)
    for _ in range(3):
        history.push(rerun=True, a="FAILED", seconds=1500)  # the costliest, and the last to arrive
        history.push(rerun=True, b="FAILED", seconds=900)
        history.push(rerun=True, c="FAILED")
    assert list(history.sync()) == ["a"]
    assert Stay.objects.count() == 1

    history.push(6, a="XFAIL")
    assert list(history.sync()) == ["b"]
    assert Alert.objects.exclude(event="summary").get().item.title == "t.py::test_a is broken on the default branch"
    assert ("broken", "t.py::test_a") in listed()

    move(client, Test.objects.get(name="t.py::test_b").pk, "release")
    assert quarantined(client) == ["t.py::test_c"]

    history.push(30, a="FAILED", c="XPASS")
    assert history.sync() == {}
    assert list(Stay.objects.order_by("id").values_list("departure", flat=True)) == ["broken", "released", "ready"]

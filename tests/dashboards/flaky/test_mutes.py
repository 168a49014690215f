"""A mute silences, and quarantines, exactly the parameter sets that were asked for."""

import pytest

from ciwatch.demo.output import Case, pytest_step
from dashboards.findings.models import Mute
from ingest.models import Test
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

    ask(client, ids[0], "mute", also=ids[1])
    assert listed() == [("broken", "t.py::test_p[2]")]
    assert quarantined(client) == ["t.py::test_p[0]", "t.py::test_p[1]"]
    assert f'value="{ids[1]}"> With its 1 other parameter set' in client.get(f"/tests/{ids[0]}").text

    ask(client, ids[0], "clear", also=ids[1])
    assert listed() == [("broken", "t.py::test_p[2]"), ("flaky", "t.py::test_p")]
    assert quarantined(client) == []


def test_a_garbled_list_of_sets_mutes_nothing(client, ids):
    assert ask(client, ids[0], "mute", also="1,x").status_code == 400
    assert not Mute.objects.exists()


def test_a_mute_for_a_flake_does_not_hide_a_later_break(project, client, ids):
    ask(client, ids[0], "mute")
    for hours in (1, 2, 3):
        project.push(ago(hours=-hours), step(0, 2))
    project.sync(at=ago(hours=-4))
    assert ("broken", "t.py::test_p[0]") in listed()

    ask(client, ids[0], "mute")
    assert ("broken", "t.py::test_p[0]") not in listed()

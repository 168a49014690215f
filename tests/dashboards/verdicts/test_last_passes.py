from datetime import timedelta

from ciwatch.demo.world import Step
from tests.support.building import ago, suite

RED = {"test_a": "ValueError: wrong"}


def test_a_run_is_compared_with_a_real_pass_of_its_own_and_each_attempt_has_its_verdict(project, client):
    tested = project.night(2, suite())
    project.night(1, Step("Unit tests", conclusion="skipped"))
    red_night = project.night(0, suite(RED))

    on_main = project.push(ago(hours=9), suite())
    project.pull(ago(hours=8), suite(), fork=True, branch="patch-1")
    proposal = project.pull(ago(hours=7), suite(RED), branch="patch-1")
    project.rerun(proposal, suite(), after=timedelta(minutes=5))
    project.sync()

    for run, expected in ((red_night, tested), (proposal, on_main)):
        assert client.get(f"/runs/{run.id}").context["last_green"].pk == expected.id
        assert client.get(f"/jobs/{run.attempts[0][0].id}").context["last_pass"].run_id == expected.id

    first, second = (client.get(f"/runs/{proposal.id}", {"attempt": number}).context["judged"] for number in (1, 2))
    assert (first.verdict, first.reason.en) == ("failed", "test_a: ValueError: wrong")
    assert second.verdict == "passed"

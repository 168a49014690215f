"""Whole bisections in which the obvious answer is wrong."""

import hmac
import json

import pytest
from django.utils import timezone

from ciwatch.demo.output import Case, checkout_step, pytest_step
from ciwatch.demo.replies import Replies
from ciwatch.demo.world import LONG_AGO, Job
from dashboards.bisection import acts
from dashboards.bisection.models import Bisection
from dashboards.bisection.planning import targets
from dashboards.findings.models import Problem
from ingest import models
from ingest.work.worker import Worker
from tests.support.bisecting import BY_INPUT, ERROR, FILE, Broken
from tests.support.building import NAME, ago, midnight, suite

TEST = "tests/test_x.py::test_b"


@pytest.fixture
def broken(project, configure):
    configure(BY_INPUT)
    made = Broken(project)
    project.sync()
    return made


def planned(broken, test="", good=0, bad=8):
    workflow = models.Workflow.objects.get(name="Nightly")
    subject = targets.of_names(workflow, "test", test, broken.shas[good], broken.shas[bad])
    bisection = acts.ask(acts.unsaved(subject, "ann"))
    broken.work()
    return Bisection.objects.get(pk=bisection.pk)


def result_of(broken, test="", **budget):
    bisection = planned(broken, test)
    acts.start(bisection.pk, acts.Budget(**budget), "ann")
    return broken.finish(bisection).result


def test_a_test_that_was_added_or_moved(broken, monkeypatch):
    def play(start):
        position = broken.shas.index(start.inputs["commit"])
        own = Case(TEST, 2, ERROR * (position >= 3))
        home = "test" if position >= 5 else earlier_home
        jobs = []
        for name in ("test", "slow"):
            cases = [Case(f"tests/test_x.py::test_{n}") for n in "acd"] + [own] * (name == home)
            jobs.append(Job(name, start.at, [checkout_step(NAME, broken.shas[position]), pytest_step(cases)]))
        return jobs

    broken.project.nightly.play = play
    earlier_home = "slow"
    moved = result_of(broken)
    assert moved.positions == [3]
    assert "which failed in the same way in the job “slow”" in moved.evidence.en
    assert "moved" not in moved.headline.en

    earlier_home = None
    assert result_of(broken, TEST).headline.en.endswith("author-5, which added the test to those that the job runs")

    monkeypatch.setattr(
        "dashboards.bisection.trials.searching.file_text_now",
        lambda _repository, _path, sha: "def test_b():" if broken.shas.index(sha) >= 5 else None,
    )
    assert result_of(broken, TEST).headline.en.endswith("by author-5, which added the test")


def test_runs_that_all_agree_prove_nothing_unless_they_tested_their_commits(broken, client):
    def check(result):
        assert (result.answer, result.probability) == ("undecided", None)
        assert result.headline.en.startswith("Can't tell") and "%" not in result.evidence.en
        detail = client.get(f"/api/v1/bisections/{Bisection.objects.latest('pk').pk}").json()
        assert (detail["environment_probability"], detail["gone_probability"]) == (None, None)

    play = broken.project.nightly.play
    for failing in ({"test_b": ERROR}, None):
        broken.project.nightly.play = lambda start, failing=failing: [Job("test", start.at, [suite(failing)])]
        check(result_of(broken))

    broken.project.nightly.play = play
    broken.culprit = 0
    broken.project.nightly.versions = [(LONG_AGO, FILE + "      - run: pip install trainer\n")]
    broken.remote.commit(timezone.now(), "Test the release")
    result = result_of(broken)
    check(result)
    assert "installs a released version" in result.evidence.en


def test_commits_that_say_nothing_fit_in_the_budget(broken):
    broken.unbuildable = (4, 5)
    assert result_of(broken).positions == [4, 5, 6]
    tried = list(Bisection.objects.get().trials.values_list("position", flat=True))
    assert (tried.count(4), tried.count(5)) == (1, 1)

    def play(start):
        position = broken.shas.index(start.inputs["commit"])
        error = "ValueError: other" if position in (4, 5) else ERROR * (position > 5)
        return [Job("test", start.at, [suite({"test_b": error})])]

    broken.project.nightly.play = play
    assert result_of(broken).positions == [4, 5, 6]
    runs = Bisection.objects.latest("pk").trials.count()
    assert result_of(broken, max_runs=runs - 1).positions == [4, 5, 6]


def test_plans_of_a_narrow_range_and_of_a_file_that_is_no_yaml(broken):
    assert planned(broken, good=3, bad=6).plan.failing.flake_rate == 0

    broken.project.nightly.versions = [(LONG_AGO, "on: [")]
    broken.remote.commit(timezone.now(), "Break the file")
    assert "is no valid YAML on main" in planned(broken).plan.obstacles[0].text


def test_a_problems_suspects_lead_the_search(project, configure):
    configure(BY_INPUT)
    broken = Broken(project)
    broken.remote.runs.clear()
    for number, commit in enumerate(broken.remote.commits[1:], 1):
        commit.files = {"tests/test_x.py" if number == 7 else f"trainer/part_{number}.py": ""}
    for day, torch in ((2, "2.5.0"), (1, "2.5.0"), (0, "2.6.0")):
        jobs = broken.jobs(midnight(day), broken.remote.tip(midnight(day)))
        jobs[0].steps[1].lines = [f"Successfully installed numpy-2.0.0 torch-{torch}"]
        broken.remote.run(project.nightly, "schedule", midnight(day), jobs)
    project.sync()

    changes = Problem.objects.get().diagnosis.changes
    bisection = broken.start()
    question = bisection.plan.question
    weights = {suspect["sha"]: suspect["weight"] for suspect in changes["suspects"]}
    assert question.weights == [weights[sha] for sha in broken.shas[1:]]
    assert question.prior()[1:-1].argmax() + 1 == 7
    assert 0 < question.environment_share == changes["environment_share"] != 0.15
    assert broken.finish(bisection).trials.get(number=2).position in (6, 7)


def test_its_run_is_kept_out_when_it_arrives_by_webhook(broken, client, monkeypatch, configure):
    monkeypatch.setenv("GITHUB_WEBHOOK_SECRET", "shared")

    def deliver(run):
        seen = Replies(broken.github.url, broken.remote, ago(-1))
        for event, payload in (("workflow_job", seen.job(run, 1, run.attempts[0][0])), ("workflow_run", seen.run(run))):
            body = json.dumps({event: payload, "repository": seen.repository()}).encode()
            signature = "sha256=" + hmac.new(b"shared", body, "sha256").hexdigest()
            headers = {"X-GitHub-Event": event, "X-Hub-Signature-256": signature}
            assert client.post("/webhooks/github", body, "application/json", headers=headers).status_code == 200
        Worker(rests=False).drain()
        return models.Run.objects.filter(pk=run.id).exists(), models.Job.objects.filter(run_id=run.id).exists()

    for settings in (BY_INPUT, ""):
        configure(settings)
        bisection = broken.start(max_runs=1)
        assert deliver(broken.runs()[-1]) == (False, False)
        broken.finish(bisection)
        assert deliver(broken.runs()[-1]) == (False, False)
    assert deliver(broken.manual_run())[0]

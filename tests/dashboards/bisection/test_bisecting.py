"""Whole bisections, through the simulated GitHub."""

import json
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from django.utils import timezone

from ciwatch.demo.answers import Answer, refusal
from ciwatch.demo.output import Case, junit
from ciwatch.demo.world import LONG_AGO, Job, Step
from dashboards.bisection import acts, course
from dashboards.bisection.models import Bisection, Trial
from dashboards.bisection.trials import dispatching
from dashboards.findings.models import Problem
from dashboards.kinds import BISECT
from dashboards.notify.models import Alert
from dashboards.queue.now import pools_now
from ingest.errors import UserError
from ingest.models import Artifact, Measurement, Repository, Run, Work
from ingest.results import uploads
from ingest.results.trial_results import was_written_by_trial
from tests.support.bisecting import BY_INPUT, ERROR, FILE, POOLS, Broken
from tests.support.building import NAME, ago, command
from tests.support.tables import exported

RESULTS = json.dumps([{"name": "step", "unit": "ms", "value": 99}]).encode()


@pytest.fixture
def broken(project, configure):
    configure(POOLS)
    made = Broken(project)
    project.sync()
    return made


def tried(broken, bisection):
    return [(broken.shas.index(trial.sha), trial.verdict) for trial in bisection.trials.all()]


def test_from_the_button_to_the_commit(project, configure, client, slack, lark, settings):
    configure(POOLS + '[[channels]]\ntype = "lark"\nlanguage = "zh"\nsecret_env = "LARK_SECRET"\n')
    broken = Broken(project)
    project.ci.versions = [(LONG_AGO, "on: push\njobs:\n  test:\n")]
    project.ci.play = lambda start: [Job("test", start.at, [Step("Test", 3000)])]
    project.sync()
    problem = Problem.objects.get()
    assert "Bisect…" in client.get(problem.path).text

    path = client.post(f"{problem.path}/bisect").url
    assert client.post(f"{problem.path}/bisect").url == path
    broken.work()
    plan = client.get(path).text
    assert "8 commits after" in plan
    assert "The whole workflow takes about 3 GPU-hours a run" in plan
    assert "Each temporary branch may also start CI" in plan
    assert client.post(path, {"action": "start", "max_runs": 9, "max_gpu_hours": 1}).status_code == 400
    assert not broken.runs()

    for _click in range(2):
        client.post(path, {"action": "start", "max_runs": 12, "max_gpu_hours": 40})
    project.sync()  # it neither waits for the bisection nor stores its run
    assert len(broken.runs()) == 1
    bisection = broken.finish(Bisection.objects.get())
    project.sync()

    assert tried(broken, bisection)[0] == (0, "good")
    assert bisection.result.headline.en == f"It began with {broken.shas[5][:7]}, “Change 5 (#5)”, by author-5"
    assert (broken.remote.refs, broken.stored_events()) == ({}, {"schedule"})
    assert {job.conclusion for run in broken.runs("push") for job in run.attempts[0]} == {"cancelled"}
    assert {run.attempts[0][1].conclusion for run in broken.runs()} == {"cancelled"}
    page = client.get(problem.path).text
    assert page.index("It began with") < page.index("The error")
    assert [entry.what for entry in problem.history.order_by("id")] == ["opened", "bisecting", "bisected"]
    told = Alert.objects.filter(event="bisected", sent_at__isnull=False).order_by("channel")
    assert [alert.item.title[:4] for alert in told] == ["问题始于", "It b"]
    assert "It began with" in client.get("/bisections").text
    assert [row["problem_id"] for row in exported(client, "/bisections")] == [str(problem.pk)]
    assert "It began with" in command("bisect", "show", bisection.pk)

    settings.LOGIN_REQUIRED = True
    client.force_login(User.objects.create_user("viewer"))
    page = client.get(problem.path).text
    assert "test=tests/test_x.py::test_b\n" in page and "git bisect run" in page
    assert f"{problem.path}/bisect" not in page
    assert client.post(path, {"action": "plan"}).status_code == 403


def test_each_answer_and_going_on_after_the_budget(broken, configure):
    configure(POOLS + BY_INPUT)
    broken.unbuildable = (4,)
    bisection = broken.finish(broken.start(max_runs=2))
    assert (bisection.state, len(broken.runs())) == ("stopped", 2)
    assert bisection.result.evidence.en.startswith("It has used its budget of 2 runs. Likeliest so far: ")

    with pytest.raises(UserError, match="continue it"):
        acts.start(bisection.pk, acts.Budget(20, 8), "bob")
    acts.start(bisection.pk, acts.Budget(20, 8), "bob", continues=True)
    bisection = broken.finish(bisection)
    assert "budget of 8 GPU-hours" in bisection.result.evidence.en
    assert sum(trial.gpu_s for trial in bisection.trials.all()) <= 8 * 3600

    acts.start(bisection.pk, acts.Budget(20, 60), "bob", continues=True)
    result = broken.finish(bisection).result
    assert (result.answer, result.positions) == ("several", [4, 5])
    assert "does not build" in result.evidence.en

    for broken.culprit, answer in ((0, "environment"), (9, "gone")):
        broken.unbuildable = ()
        assert broken.finish(broken.start()).result.answer == answer
    assert not broken.project.asked("/git/refs")


@pytest.mark.parametrize("answer", ["ignored", "refused", "lost", "killed"])
def test_its_run_is_told_from_a_persons(broken, configure, monkeypatch, answer):
    configure(BY_INPUT)
    theirs = []

    def meddle(request, given):
        if request.path.endswith("/dispatches") and given.status < 300 and not theirs:
            theirs.append(broken.manual_run())
            return Answer(502) if answer == "lost" else None
        return None

    broken.github.meddle = meddle
    if answer in ("ignored", "refused"):
        broken.github.limits.run_details = answer
    with monkeypatch.context() as patch:
        if answer == "killed":
            patch.setattr(dispatching, "adopt", lambda *_arguments: 1 / 0)
        bisection = broken.start(max_runs=1)
    broken.project.poll()
    assert broken.stored_events() == {"schedule"}

    bisection = broken.finish(bisection)
    broken.project.poll()
    assert tried(broken, bisection) == [(0, "good")]
    assert len(broken.runs()) == 2
    assert list(Run.objects.filter(event="workflow_dispatch").values_list("id", "conclusion")) == [
        (theirs[0].id, "failure")
    ]


def test_a_dispatch_that_never_arrived_a_second_worker_and_a_deleted_run(broken):
    def lose(request, _answer):
        if request.path.endswith("/dispatches"):
            del broken.remote.runs[broken.runs()[-1].id]
            return Answer(502)
        return None

    broken.github.meddle = lose
    bisection = broken.start()
    broken.github.meddle = lambda *_arguments: None
    stale = Trial.objects.get()
    dispatching.send(course.loaded(bisection.pk), stale)
    broken.work(5)
    assert len(broken.project.asked("/dispatches")) == 1
    assert "within ten minutes" in Bisection.objects.get().waiting

    broken.work(6)
    del broken.remote.runs[broken.runs()[0].id]
    bisection = broken.finish(bisection)
    assert [trial.why for trial in bisection.trials.all()[:2]] == [
        "The dispatch was not answered, and GitHub made no run of this commit.",
        "Its run was deleted on GitHub.",
    ]
    assert (bisection.result.positions, broken.remote.refs) == ([5], {})


def test_its_branch_and_its_run_go_however_it_ends(broken):
    def is_tidy():
        return not broken.remote.refs and broken.runs()[-1].completed() <= timezone.now()

    bisection = broken.start()
    assert not is_tidy()
    acts.cancel(bisection.pk, "bob")
    assert (broken.finish(bisection).cancelled_by, is_tidy()) == ("bob", True)

    acts.start(bisection.pk, acts.Budget(), "bob", continues=True)
    broken.work()
    command("repo", "pause", NAME)
    assert is_tidy()
    assert "paused" in broken.finish(bisection).result.evidence.en
    command("repo", "resume", NAME)

    play = broken.project.nightly.play
    broken.project.nightly.play = lambda start: [Job("test", start.at, [Step("Test")], wait_s=86000)]
    acts.start(bisection.pk, acts.Budget(), "bob", continues=True)
    broken.work()
    broken.work(13 * 60)
    assert "runners are online" in broken.finish(bisection).result.evidence.en
    assert is_tidy()

    broken.project.nightly.play = play
    broken.remote.may_write = {"contents"}
    acts.start(bisection.pk, acts.Budget(), "bob", continues=True)
    assert "give it Actions write" in broken.finish(bisection).result.evidence.en
    assert is_tidy()
    with pytest.raises(UserError, match="give it Actions write"):
        acts.start(bisection.pk, acts.Budget(), "bob", continues=True)

    broken.remote.may_write = {"contents", "actions"}
    Repository.objects.update(read_only={})
    acts.start(bisection.pk, acts.Budget(), "bob", continues=True)
    broken.work()
    left = dict(broken.remote.refs)
    broken.github.meddle = lambda _request, _answer: Answer(502)
    command("repo", "remove", NAME)
    broken.github.meddle = lambda *_arguments: None
    broken.remote.refs = left
    broken.work()
    assert is_tidy()
    assert not Work.objects.filter(kind__in=[BISECT.name, "leftover"]).exists()


def test_a_run_of_another_commit_or_without_the_job_stops_it(broken, configure):
    configure(BY_INPUT)
    broken.tested = lambda start: start.sha
    bisection = broken.finish(broken.start())
    assert (tried(broken, bisection), bisection.can_go_on) == ([(0, "silent")], False)
    assert "`ref: ${{ inputs.commit }}`" in bisection.result.evidence.en

    broken.project.nightly.play = lambda start: [Job("test", start.at, []), Job("soak", start.at, [Step("Soak")])]
    bisection = broken.finish(broken.start())
    assert tried(broken, bisection) == [(0, "silent")]
    assert "A dispatch does not run the job test" in bisection.result.evidence.en


def test_it_waits_for_an_idle_pool_and_its_turn_and_holds_a_machine_without_an_alert(broken, configure):
    configure(BY_INPUT)
    project = broken.project
    project.push(timezone.now(), Step("Work", 300))
    project.poll()
    first = broken.start(wait_for_idle=True)
    second = json.loads(
        command(
            "bisect",
            "--workflow",
            "nightly",
            "--job",
            "test",
            "--good",
            broken.shas[1],
            "--bad",
            broken.shas[8],
            "--yes",
            "--detach",
            "--json",
        )
    )
    broken.work()
    assert [each.waiting for each in Bisection.objects.order_by("id")] == [
        "It waits for gpu,self-hosted to be idle.",
        f"It waits for bisection {first.pk}, in the same repository.",
    ]
    assert (second["kind"], second["problem_id"], broken.runs()) == ("job", None, [])

    project.nightly.play = lambda start: [Job("test", start.at, [Step("Test", 9000)])]
    for _ in range(2):
        project.poll(timedelta(minutes=6))
    assert len(broken.runs()) == 1
    project.push(timezone.now(), wait_s=9000)
    project.poll(timedelta(minutes=90))
    [pool] = pools_now(Repository.objects.in_bulk())
    assert (pool.longest_s > 3600, pool.stalled) == (True, False)


def test_a_benchmark_through_the_api_and_what_its_runs_upload(project, configure, client):
    configure(BY_INPUT)
    broken = Broken(project, culprit=3, has_benchmark=True)
    project.sync()
    points = Measurement.objects.count()
    tokens = {scope: command("token", "create", scope, "--scope", scope).strip() for scope in ("read", "act")}

    def post(path, scope="act", **body):
        headers = {"Authorization": f"Bearer {tokens[scope]}"}
        return client.post(f"/api/v1/bisections/{path}", body, content_type="application/json", headers=headers)

    asked = {"benchmark": "step", "good": broken.shas[0][:8], "bad": broken.shas[8]}
    assert post("plan", "read", **asked).status_code == 403
    number = post("plan", **asked).json()["id"]
    assert "not ready" in post(number, action="start").json()["detail"]
    broken.work()
    assert "never started" in post(number, action="continue").json()["detail"]
    assert post(number, action="start").json()["started_by"] == "act"
    assert post(number, action="start").status_code == 200
    assert "already under way" in post(number, action="start", max_runs=1).json()["detail"]
    broken.work()
    broken.work(1)

    repository = Repository.objects.get()
    for sent in ({"run_id": broken.runs()[0].id}, {"commit": broken.shas[0]}, {"commit": broken.shas[8]}):
        assert uploads.accept(repository, "r.json", RESULTS, **sent).file.kind == "left-out"
    night = Run.objects.latest("created_at")
    assert [was_written_by_trial(night, at) for at in (timezone.now(), ago(hours=1))] == [True, False]
    assert uploads.accept(repository, "r.json", RESULTS, commit=broken.shas[8], pull_request=7).is_new
    points += 1
    broken.finish(Bisection.objects.get())
    command("prune", "--runs", 400)
    project.sync("--since", "60d")

    found = client.get(f"/api/v1/bisections/{number}").json()
    assert (found["culprits"], found["problem_id"]) == ([broken.shas[3]], Problem.objects.get().pk)
    assert "was bad in 1 of 1 run (12" in found["evidence"]
    assert (Measurement.objects.count(), broken.stored_events()) == (points, {"schedule"})
    assert not Artifact.objects.filter(run_id__in=[run.id for run in broken.runs()]).exists()

    uploads.accept(repository, "r.json", RESULTS.replace(b"step", b"slurm"), commit="abcdef1")
    assert "comes from an upload" in post("plan", **asked | {"benchmark": "slurm"}).json()["detail"]


def test_the_command_plans_refuses_and_follows_without_a_worker(broken, monkeypatch, capsys):
    problem = Problem.objects.get().pk
    plan = command("bisect", "--problem", problem, "--dry-run")
    assert f"tests/test_x.py::test_b fails in the job test, with “{ERROR}”" in plan
    with pytest.raises(UserError, match="add --yes"):
        command("bisect", "--problem", problem)
    for ends, said in (((8, 0), "must come before"), ((8, 8), "no commit is to blame")):
        with pytest.raises(SystemExit):
            call_command("bisect", problem=problem, good=broken.shas[ends[0]], bad=broken.shas[ends[1]])
        printed = capsys.readouterr().out
        assert said in printed and "git bisect" not in printed
    assert not Bisection.objects.exists()

    monkeypatch.setattr(
        "ciwatch.management.bisecting.time.sleep", lambda s: s and broken.clock.shift(timedelta(minutes=11))
    )
    names = (
        "--workflow",
        "Nightly",
        "--test",
        "tests/test_x.py::test_b",
        "--good",
        broken.shas[0],
        "--bad",
        broken.shas[8],
    )
    found = json.loads(command("bisect", *names, "--yes", "--json"))
    assert (found["culprits"], found["problem_id"], broken.remote.refs) == ([broken.shas[5]], problem, {})
    assert json.loads(command("bisect", "list", "--json"))["total"] == 1


def test_a_commit_at_which_it_cannot_be_dispatched_says_nothing_and_costs_nothing(broken):
    commits = broken.remote.commits
    broken.project.nightly.versions += [(commits[4].at, "on: schedule"), (commits[5].at, FILE)]
    bisection = broken.finish(broken.start(max_runs=20))
    assert (bisection.result.positions, broken.remote.refs) == ([4, 5], {})
    assert [trial.has_run for trial in bisection.trials.filter(position=4)] == [False, False]

    broken.github.meddle = lambda request, _answer: refusal(404) if "/compare/" in request.path else None
    assert "force-pushed" in broken.plan().plan.obstacles[0].text


def test_a_test_of_the_default_branch_by_its_report_while_github_fails(project):
    """Only a report names the test, and another leg's report has it too."""
    broken = Broken(project, culprit=6)
    broken.remote.runs.clear()

    def jobs(at, sha):
        errors = {"cuda": ERROR * (broken.shas.index(sha) >= broken.culprit), "rocm": ""}
        made = []
        for name, error in errors.items():
            report = junit([Case("t.py::test_a"), Case("t.py::test_b", 1, error)])
            step = Step("Test", 60 * len(made) + 60, [], "failure" if error else "success")
            made.append(Job(name, at + timedelta(minutes=2 * len(made)), [step], files={name: {"r.xml": report}}))
        return made

    project.ci.versions = [(LONG_AGO, "on: {push: {branches: [main]}, workflow_dispatch: }")]
    project.ci.play = lambda start: jobs(start.at, start.sha)
    for at in (ago(3), ago(2), ago(hours=9), ago(hours=8), ago(hours=7), ago(hours=6)):
        broken.remote.run(project.ci, "push", at, jobs(at, broken.remote.tip(at)))
    project.nightly.state = "deleted"
    project.sync()

    bisection = broken.start()
    broken.github.fault_rate = 0.12
    bisection = broken.finish(bisection)
    assert (bisection.target.kind, bisection.target.job, bisection.result.positions) == ("test", "cuda", [6])
    assert (len(broken.runs()), broken.remote.refs) == (bisection.trials.count(), {})

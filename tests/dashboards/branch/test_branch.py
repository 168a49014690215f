"""The branch's report, page and problems, through the simulated GitHub."""

import random
from datetime import timedelta

import pytest

from ciwatch.config import Retention
from ciwatch.demo.output import install_step
from ciwatch.demo.world import Step
from ciwatch.operations.retention import prune
from dashboards.branch.analysis import judge_branches
from dashboards.branch.follow_ups import run_of_branch
from dashboards.branch.models import Branch, BranchBasis, BranchCommit, BranchRun
from dashboards.findings.models import Finding, Problem
from dashboards.kit.scope import Scope
from dashboards.notify.digest_content import compose
from dashboards.notify.models import Alert
from ingest.events import RunFinished
from ingest.models import Run
from ingest.work.keys import RepositoryKey
from ingest.work.types import Priority, Task
from ingest.work.worker import Worker
from tests.support.building import NOW, ago, report, suite

PASS = Step("Work", 60)
BREAK = Step("Work", 600, ["FileNotFoundError: no <b>rope</b> table in the package"], "failure")
OUTAGE = Step("Work", 600, ["curl: (6) Could not resolve host: github.com"], "failure")


def push(project, at, author="ann", setup=(), **steps):
    project.remote.commit(at, f"Change of {at}", author)
    jobs = [project.job(at, *setup, step, name=name) for name, step in steps.items()]
    return project.remote.run(project.ci, "push", at, jobs)


def told():
    return [(alert.item.event, alert.item.kind) for alert in Alert.objects.order_by("id")][1:]


def forget_branches():
    for model in (Branch, BranchBasis, BranchCommit, BranchRun):
        model.objects.all().delete()


def test_commits_keep_their_order_and_a_break_has_its_commit(project, client):
    chance = Step("Work", 600, ["KeyError: 'seed'"], "failure")  # the same error as later would name nobody
    first = push(project, ago(5), build=chance, docs=PASS)
    setup = [install_step({"torch": "2.7"})]  # or a release may have come in the day between
    green = push(project, ago(4), setup=setup, build=PASS, docs=PASS)
    red = push(project, ago(3), "bob", setup, build=BREAK, docs=OUTAGE)
    last = push(project, ago(2), build=BREAK, docs=PASS)
    project.rerun(first, PASS, name="build", after=timedelta(days=4))
    project.night(1, PASS).sha = green.sha
    project.pull(ago(1), PASS, fork=True, branch="main", name="build")
    for event in ("issue_comment", "workflow_run", "dynamic"):
        project.remote.run(project.ci, event, ago(hours=5), [project.job(ago(hours=5), PASS, name="build")])
    project.sync()

    found = report("branch")
    assert [(commit["sha"], [job["state"] for job in commit["jobs"]]) for commit in found["commits"]] == [
        (last.sha, ["failed", "passed"]),
        (red.sha, ["failed", "infrastructure"]),
        (green.sha, ["passed", "passed", "passed"]),
        (first.sha, ["flaky", "passed"]),
    ]
    [broken] = found["breaks"]
    assert (broken["last_green_sha"], broken["first_red_sha"], broken["author"]) == (green.sha, red.sha, "bob")
    [standing] = found["branches"]
    assert standing["last_green"]["sha"] == green.sha
    assert standing["green_time"]["share"] == pytest.approx(2 / 5, abs=0.001)
    assert compose(Scope.of({})).headlines[-1].text == "44%"  # up to the end of yesterday
    assert report("branch", "--branch", "other")["commits"] == []

    page = client.get("/branch").text
    assert f'href="/jobs/{broken["job_id"]}" aria-label="CI / build: failed. FileNotFoundError: no &lt;b&gt;' in page
    assert "main is red: 1 job fails on pushes." in page


def test_a_broken_job_alerts_once_and_recovers(project, slack):
    push(project, ago(1), build=PASS, docs=PASS)
    project.sync()

    def then(hours, **steps):
        push(project, NOW + timedelta(hours=hours), **steps)
        project.sync(at=NOW + timedelta(hours=hours, minutes=30))
        return told()

    assert then(1, build=BREAK, docs=OUTAGE) == []
    assert then(2, build=BREAK, docs=OUTAGE) == [("opened", "job")]
    assert then(3, build=BREAK, docs=PASS) == [("opened", "job")]
    assert then(4, build=PASS, docs=PASS) == [("opened", "job"), ("resolved", "job")]


def test_a_broken_test_or_a_nightly_with_its_error_is_not_doubled(project):
    push(project, ago(6), unit=suite(), build=PASS)
    project.night(5, PASS)
    for days in (4, 3, 2, 1):
        push(project, ago(days), unit=suite({"test_a": "assert False"}), build=BREAK)
        project.night(days - 1, BREAK)
    project.sync()

    kinds = [
        sorted(problem.findings.filter(is_open=True).values_list("kind", flat=True))
        for problem in Problem.objects.filter(is_open=True)
    ]
    assert sorted(kinds) == [["broken"], ["job", "nightly"]]


def test_a_job_that_was_told_first_goes_on_as_its_broken_test(project, slack):
    push(project, ago(1), unit=suite())
    project.sync()
    for hours in (1, 2):
        push(project, NOW + timedelta(hours=hours), unit=BREAK)
    project.sync(at=NOW + timedelta(hours=3))
    for hours in (4, 5, 6):
        push(project, NOW + timedelta(hours=hours), unit=suite({"test_a": "assert False"}))
    project.sync(at=NOW + timedelta(hours=7))

    assert (Finding.objects.get(is_open=True).kind, told()) == ("broken", [("opened", "job")])


def test_what_an_upgrade_finds_is_listed_and_is_news_when_it_fails_again(project, slack, monkeypatch):
    push(project, ago(1), build=PASS)
    project.sync()
    for hours in (1, 2):
        push(project, NOW + timedelta(hours=hours), build=BREAK)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("dashboards.branch.findings.publish_findings", lambda *_arguments: None)
        project.sync(at=NOW + timedelta(hours=3))
    forget_branches()
    monkeypatch.setattr("dashboards.branch.analysis.FILLED_AT_ONCE", 2)

    project.sync(at=NOW + timedelta(hours=4))
    assert (Finding.objects.get(is_open=True).kind, told()) == ("job", [])

    push(project, NOW + timedelta(hours=5), build=BREAK)
    project.sync(at=NOW + timedelta(hours=6))
    assert told() == [("opened", "job")]


def test_the_order_of_arrival_and_pruning_leave_no_trace(project):
    dice = random.Random(1)
    for days in range(14, 0, -1):
        push(project, ago(days), a=dice.choice([PASS, BREAK]), b=PASS if days > 9 else BREAK)
        project.night(days - 1, dice.choice([PASS, BREAK]))
    project.sync("--logs", "none")
    repository_id = project.remote.id

    def rebuilt(run_ids):
        forget_branches()
        BranchBasis.objects.create(repository_id=repository_id, is_filled=True, began_at=NOW)
        for run_id in run_ids:
            parts = frozenset([str(run_id)])
            judge_branches(Task(RepositoryKey(repository_id), repository_id, Priority.ANNOUNCE, parts=parts))
        return standing()

    def standing():
        rows = BranchCommit.objects.order_by("position").values_list("sha", "state", "is_turn", "carried")
        return list(rows), Branch.objects.get().breaks

    synced = standing()
    run_ids = list(Run.objects.values_list("pk", flat=True))
    assert rebuilt(dice.sample(run_ids, len(run_ids))) == synced

    prune(Retention(runs=6))
    Worker().drain()
    pruned = standing()
    assert len(pruned[0]) < len(synced[0])
    assert rebuilt(Run.objects.values_list("pk", flat=True)) == pruned


def test_a_rerun_mends_nothing_until_it_passes_and_ignored_workflows_are_left_out(project, configure):
    push(project, ago(2), build=PASS)
    run = push(project, ago(hours=1), build=BREAK)
    project.rerun(run, Step("Work", 7200), name="build")
    project.sync()
    project.poll()

    found = report("branch")
    assert (len(found["breaks"]), found["commits"][0]["jobs"][0]["state"]) == (1, "running")

    configure('[[workflows]]\nmatch = "CI"\nimportance = "ignored"')
    project.sync()
    found = report("branch")
    assert (found["breaks"], found["commits"][0]["jobs"], found["branches"][0]["light"]) == ([], [], "unknown")


def test_a_new_push_of_an_earlier_commit_is_the_head(project):
    good = push(project, ago(3), build=PASS)
    push(project, ago(2), build=BREAK)
    project.remote.run(project.ci, "push", ago(1), [project.job(ago(1), PASS, name="build")]).sha = good.sha
    project.sync()

    found = report("branch")
    assert (found["commits"][0]["sha"], found["branches"][0]["light"], found["breaks"]) == (good.sha, "green", [])


@pytest.mark.parametrize(("has_rival", "light", "untied"), [(False, "red", 0), (True, "green", 1)])
def test_a_chained_run_counts_if_only_the_push_can_have_started_it(project, client, has_rival, light, untied):
    push(project, ago(1), build=PASS)
    at = ago(1) + timedelta(minutes=5)
    project.remote.run(project.ci, "workflow_run", at, [project.job(at, BREAK, name="gpu")])
    project.sync()
    if has_rival:
        rival = Run.objects.get(event="push")
        rival.pk, rival.event, rival.on_default = 1, "pull_request", False
        rival.save()
        for piece in run_of_branch(RunFinished(rival)):
            judge_branches(
                Task(piece.key, rival.repository_id, Priority.ANNOUNCE, parts=frozenset(map(str, piece.parts)))
            )

    [standing] = report("branch")["branches"]
    assert (standing["light"], len(standing["untied"])) == (light, untied)
    assert ("CI failed 1 of its last 1 run" in client.get("/branch").text) == has_rival


def test_a_failed_rerun_of_the_newest_commit_is_not_green_and_rewrites_no_time(project, client):
    project.rerun(push(project, ago(2), build=PASS), BREAK, name="build", after=timedelta(days=1))
    project.sync()

    [standing] = report("branch")["branches"]
    assert (standing["light"], standing["green_time"]["share"]) == ("unknown", 1)
    page = client.get("/branch").text
    assert "passed, then failed" in page
    assert "unknown is left out" not in page

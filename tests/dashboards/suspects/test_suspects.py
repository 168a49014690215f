"""Suspects from the simulated GitHub to pages and alerts, and what they cost."""

from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps

from ciwatch.demo.output import checkout_step, install_step
from ciwatch.demo.world import Step
from dashboards.findings.models import Problem
from dashboards.suspects.models import Inquiry
from ingest.models import CachedReply
from ingest.models.base import content_id
from tests.support.benchmarks import results
from tests.support.building import NOW, ago, command, midnight, report, suite

ERROR = "KeyError: 'chunk'"
PATHS = ("docs/index.md", "trainer/plan.py", "trainer/wire.py", "trainer/cli.py")


def red(frame="/__w/trainer/trainer/trainer/wire.py:88: in read"):
    step = suite({"test_a": ERROR})
    at = next(n for n, line in enumerate(step.lines) if f"E   {ERROR}" in line)
    step.lines.insert(at, frame)
    return step


def land(project, first, paths=PATHS, titles=None):
    """A minute apart. The Nth is by devN."""
    return [
        project.remote.commit(first + timedelta(minutes=n), (titles or {}).get(n, f"Work {n}"), f"dev{n}", {path: ""})
        for n, path in enumerate(paths)
    ]


def pushed(project, at, *steps, workflow=None, **options):
    return project.remote.run(workflow or project.ci, "push", at, [project.job(at, *steps, **options)])


def commit_requests(project):
    return [request for request in project.github.requests if "/commits" in request.path]


def changes():
    return report("nightly")["nightlies"][0]["changes"]


def test_a_nightly_has_them_everywhere_and_alerts_once(project, slack, client, capsys):
    project.night(2, suite())
    project.sync(at=ago(1, hours=20))
    shas = land(project, ago(1, hours=18))
    project.night(1, red())
    project.sync(at=ago(1))

    [nightly] = report("nightly")["nightlies"]
    [problem] = Problem.objects.all()
    for each in (nightly["changes"], nightly["jobs"][0]["changes"], problem.diagnosis.changes):
        assert [suspect["sha"] for suspect in each["suspects"]] == [shas[2], shas[1], shas[3], shas[0]]
        assert each["sentence"] == "4 commits"

    said = f"Look first at {shas[2][:7]}, “Work 2”. It touched trainer/wire.py, where the error arose."
    for name in ("nightly", "problems", "findings"):
        command("report", name)
        assert said in capsys.readouterr().err
    for path in (problem.path, problem.area_path):
        assert said in client.get(path).content.decode()
    _summary, alert = map(str, slack.messages)
    assert "It touched trainer/wire.py" in alert and "dev1" not in alert and "dev2" not in alert
    assert problem.diagnosis.next_step.en == f"Look at commit {shas[2][:7]}."

    assert len(commit_requests(project)) == len(PATHS)
    command("reparse")
    project.night(0, suite())
    project.sync(at=NOW)
    assert len(commit_requests(project)) == len(PATHS)
    assert not Inquiry.objects.exists()
    assert said in client.get(problem.path).content.decode()


def test_nothing_is_asked_about_a_break_that_is_over(project):
    project.night(2, suite())
    land(project, ago(2))
    project.night(1, red())
    project.night(0, suite())
    project.sync()
    assert not commit_requests(project)


@pytest.mark.parametrize("kind", ["broken", "job"])
def test_a_break_on_the_default_branch(project, client, kind):
    build = Step("Build", 60, ["/__w/trainer/trainer/trainer/wire.py:3:1: error: expected ';'"], "failure")
    for days in (9, 8, 7):
        project.push(ago(days), suite() if kind == "broken" else Step("Build", 60))
    shas = land(project, ago(6))
    for days in (5, 4, 3, 2):
        if days < 5:
            project.remote.commit(ago(days), f"Later {days}")
        pushed(project, ago(days), red() if kind == "broken" else build)
    project.sync()

    [problem] = Problem.objects.filter(is_open=True)
    assert (problem.kind, problem.diagnosis.changes["suspects"][0]["sha"]) == (kind, shas[2])
    [row] = report("branch")["breaks"]
    assert (row["suspects"][0]["sha"], row["author"]) == (shas[2], None)
    assert "no one commit can be named" not in row["why"]
    assert "It touched trainer/wire.py" in client.get("/branch").content.decode()


def test_a_first_failure_has_suspects_though_it_is_no_problem_yet(project):
    step = Step(
        "Work", 60, ["Traceback (most recent call last):", '  File "trainer/wire.py", line 3', ERROR], "failure"
    )
    project.push(ago(3), Step("Work", 60))
    shas = land(project, ago(2), titles={2: "Work \u202e\x1b"})
    pushed(project, ago(1), step)
    project.sync()

    [row] = report("branch")["breaks"]
    assert row["suspicion"].startswith(f"Look first at {shas[2][:7]}") and row["suspicion"].isprintable()
    assert row["suspects"][0]["title"].isprintable() and not Problem.objects.exists()

    project.push(ago(hours=1), Step("Work", 60))
    project.sync()
    assert not Inquiry.objects.exists()


def test_the_only_commit_of_a_push_is_not_named_beside_a_release(project):
    project.push(ago(3), install_step({"torch": "2.7"}), suite())
    land(project, ago(2), ["trainer/cli.py"])
    pushed(project, ago(1), install_step({"torch": "2.8"}), red(""))
    project.sync()

    [row] = report("branch")["breaks"]
    assert (row["candidates"], row["author"], "dev0" in row["why"]) == (1, None, False)


@pytest.mark.parametrize(("hours", "author"), [(1, "dev0"), (24, None)])
def test_without_packages_the_only_commit_is_named_only_soon_after_a_pass(project, hours, author):
    project.push(ago(1, hours=hours), suite())
    land(project, ago(1, hours=0.5), ["trainer/cli.py"])
    pushed(project, ago(1), red(""))
    project.sync()
    assert report("branch")["breaks"][0]["author"] == author


def test_a_manual_run_counts_for_the_commit_that_it_checked_out(project):
    project.night(1, suite())
    shas = land(project, ago(1), ["trainer/wire.py", "trainer/cli.py"])
    job = project.job(ago(hours=20), checkout_step(project.remote.full_name, shas[0]), suite())
    project.remote.run(project.nightly, "workflow_dispatch", ago(hours=20), [job])
    project.night(0, red())
    project.sync()

    whys = {each["sha"]: each["why"] for each in changes()["suspects"]}
    assert f"A manual run passed on {shas[0][:7]}" in whys[shas[0]]
    assert (changes()["likeliest_sha"] != shas[0], changes()["named_author"]) == (True, None)


def test_a_benchmark_regression(project, client):
    for days in range(20, -1, -1):
        if days == 5:
            shas = land(project, ago(6), ["README.md", "benchmarks/bench_prefill.py", "trainer/cli.py"])
        pushed(project, ago(days, hours=1), files={"r": results((10 if days > 5 else 12) + days % 3 / 100)})
    project.sync()

    [problem] = Problem.objects.all()
    assert [each["sha"] for each in problem.diagnosis.changes["suspects"]] == [shas[1], shas[2], shas[0]]
    assert report("benchmarks")["series"][0]["changes"][0]["suspects"][0]["sha"] == shas[1]
    assert "It touched benchmarks/bench_prefill.py" in client.get(problem.area_path).content.decode()


@pytest.mark.parametrize("merged", ["squash", "rebase", "after another had it", "on top of others"])
def test_the_same_error_on_its_own_pull_request(project, merged):
    project.night(1, suite())
    if merged == "after another had it":
        project.pull(ago(1, hours=3), red(""))
    run = project.pull(ago(1, hours=2) if merged != "on top of others" else ago(1) + timedelta(seconds=90), red(""))
    shas = land(project, ago(1), titles=None if merged == "rebase" else {3: f"Work (#{run.pull.number})"})
    run.pull.commits = project.remote.commits[-1:]
    project.night(0, red(""))
    project.sync()

    first = changes()["suspects"][0]
    if merged == "after another had it":
        assert (first["weight"], changes()["suspicion"]) == (1, "Nothing stands out.")
    else:
        assert first["sha"] == shas[3]
        assert f"its pull request, #{run.pull.number}" in first["why"]
        assert changes()["named_author"] == (None if merged == "on top of others" else "dev3")


def test_pushes_in_between_narrow_the_range_even_if_they_arrive_late(project):
    project.night(1, suite())
    shas = land(project, ago(1), [f"trainer/part{n}.py" for n in range(5)])
    project.night(0, red(""))
    project.sync()
    assert not changes()["stands_out"]

    for n, step in ((1, suite()), (2, red(""))):
        pushed(project, NOW, step).sha = shas[n]
    project.sync(at=NOW + timedelta(hours=1))
    assert (changes()["likeliest_sha"], changes()["named_author"]) == (shas[2], "dev2")


def test_a_release_in_the_traceback_clears_the_only_commit(project):
    project.night(1, install_step({"torch": "2.7"}), suite())
    land(project, ago(1), ["trainer/cli.py"])
    project.night(0, install_step({"torch": "2.8"}), red("/venv/lib/python3.11/site-packages/torch/nn.py:3: in f"))
    project.sync()

    assert changes()["causes"][0]["name"] == "torch 2.7 → 2.8"
    assert "dev0" not in str(report("findings")) + changes()["sentence"]
    assert not commit_requests(project)


@pytest.mark.parametrize(
    ("trouble", "said"),
    [("/compare", "lacks Contents read"), ("/commits/", "lacks Contents read"), ("gone", "could not compare")],
)
def test_what_could_not_be_looked_at_is_said(project, trouble, said):
    good = project.night(1, suite())
    land(project, ago(1))
    project.night(0, red())
    if trouble == "gone":
        good.sha = "f" * 40
    else:
        project.remote.refused |= {trouble}
    project.sync()

    assert said in changes()["caveats"][0]
    assert not changes()["stands_out"]
    assert (said in str(Problem.objects.get().diagnosis.details())) == (trouble != "gone")
    assert all("not looked at" in each["why"] for each in changes()["suspects"])


def test_requests_are_bounded_and_an_earlier_release_is_caught_up_with(project, monkeypatch):
    good = project.night(1, suite())
    shas = land(project, midnight(1) + timedelta(hours=1), ["trainer/wire.py"] * 60)
    project.night(0, red())
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("dashboards.suspects.inquiries.Inquiries.save", lambda *_: None)
        project.sync()
    CachedReply.objects.filter(pk=content_id(project.remote.id, ("span-history", good.sha, shas[-1]))).delete()

    import_module("dashboards.migrations.0033_suspects_of_open_problems").have_them_written_anew(apps, None)
    project.sync()
    about_commits = [each for each in project.github.requests if "/compare/" in each.path or "/commits/" in each.path]
    assert len(about_commits) == 42
    assert (len(changes()["suspects"]), changes()["named_author"]) == (60, None)
    assert "40 requests" in changes()["caveats"][0]

"""Real pytest's log and report spell a test differently. It is one test all the same."""

from functools import cache

import pytest

from ciwatch.demo.world import Step
from dashboards.flaky.quarantine.output import plugin_for
from ingest.models import Repository, Test
from ingest.results import merging
from ingest.results.rereading import enqueue_rereading
from ingest.work.worker import Worker
from tests.support.building import ago, report
from tests.support.quarantine import run_pytest

SUITE = """
def test_flake():
    if FAILS: raise ConnectionError("the stream closed early")
def test_steady(): pass
"""
FLAKE = "pkg/test_it.py::test_flake"


def run_in_package(folder, fails, options, listed=()):
    (folder / "pkg").mkdir(exist_ok=True)
    (folder / "pkg/test_it.py").write_text(SUITE.replace("FAILS", str(fails)))
    return run_pytest(folder, "", plugin_for(listed), f"pkg --junitxml=r.xml {options}")


def push_history(project, folder, options):
    @cache
    def outputs(fails):
        return run_in_package(folder, fails, options).stdout, (folder / "r.xml").read_bytes()

    for number, mark in enumerate(".F.F.F."):
        log, xml = outputs(mark == "F")
        step = Step("Tests", 60, log.decode().splitlines(), "failure" if mark == "F" else "success")
        project.push(ago(9 - number), step, files={"reports": {"r.xml": xml}})
    project.sync()


@pytest.mark.parametrize("verbosity", ["-v", "-q"])
@pytest.mark.parametrize(
    "options", ["-o junit_suite_name=gpu", "--junit-prefix=gpu", "--rootdir=pkg", "--rootdir=pkg --junit-prefix=gpu"]
)
def test_one_history_under_the_logs_name_which_quarantine_finds(project, tmp_path, verbosity, options):
    push_history(project, tmp_path, f"{verbosity} {options}")
    (test,) = report("flaky")["tests"]
    assert (test["id"], test["state"], test["failures"], test["executions"]) == (FLAKE, "flaky", 3, 7)
    assert Test.objects.filter(merged_into=None).count() == 2
    assert run_in_package(tmp_path, True, options, listed=[test["id"]]).returncode == 0


@pytest.mark.parametrize("verbosity", ["-v", "-q"])
def test_mutes_and_links_outlive_a_spelling_that_was_a_test_of_its_own(
    project, client, tmp_path, monkeypatch, verbosity
):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(merging, "_other_spelling", lambda *_: None)
        push_history(project, tmp_path, f"{verbosity} --junit-prefix=gpu")
    twins = list(Test.objects.filter(name__endswith="test_flake"))
    (lost,) = [test for test in twins if test.name.startswith("gpu") == (verbosity == "-v")]
    (kept,) = [test for test in twins if test != lost]
    client.post("/mute", {"key": f"test:{lost.pk}", "action": "mute"})

    enqueue_rereading(Repository.objects.get(), None)
    Worker(rests=False).drain()

    assert [test["id"] for test in report("flaky")["tests"]] == [FLAKE]
    assert report("findings")["findings"] == []
    assert client.get("/api/v1/quarantine").text == f"{FLAKE}\n"
    assert client.get(f"/tests/{lost.pk}").url == f"/tests/{kept.pk}"

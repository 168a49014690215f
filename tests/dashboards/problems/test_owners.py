from datetime import timedelta

import pytest

from dashboards.findings.diagnosis import Breakage, Diagnosis, FailingTest
from dashboards.findings.models import Finding, Problem
from dashboards.problems.file_owners import FileOwners
from dashboards.problems.owners import Owners
from ingest import settings_file
from ingest.errors import UserError
from ingest.github.codeowners import OwnersFile
from ingest.models import Repository, Workflow
from tests.support.building import NOW, report, suite

CODEOWNERS = """* @all
/.github/workflows/nightly.yml @ci
/tests/a/ @a
/tests/b/ @b
/tests/c/ @c
/tests/d/ @d
/tests/old/
"""
FILES = [f"tests/{folder}/test_{name}.py" for folder in ("a", "b", "c", "d", "old") for name in (folder, "same")]
RULES = """
    [[owners]]
    tests = "tests/b"
    owners = "@rule-b"

    [[owners]]
    workflows = "nightly"
    jobs = "gpu*"
    owners = ["@gpu", "ann@example.com"]

    [[owners]]
    pools = "*v100*"
    owners = "@machines"

    [[owners]]
    repositories = "acme/*"
    kinds = "Flaky"
    owners = []
"""


def finding(*tests, kind="nightly", workflow="Nightly", job="", subject="", test_count=0):
    diagnosis = Diagnosis(
        tests=[FailingTest(number, f"{name}::test_it") for number, name in enumerate(tests)],
        test_count=test_count or len(tests),
        breaks=[Breakage(workflow=workflow, job=job)] if job else [],
    )
    return Finding(kind=kind, workflow=workflow, subject=subject, diagnosis=diagnosis)


def ownership(*findings, files=FILES):
    owners = Owners(Repository(full_name="acme/trainer"))
    owners._files = FileOwners(OwnersFile(path="CODEOWNERS", text=CODEOWNERS, source_files=files))
    owners._workflows = [
        Workflow(name="Nightly", path=".github/workflows/nightly.yml"),
        Workflow(name="CI", path=".github/workflows/ci.yml"),
    ]
    return owners.of(findings)


@pytest.mark.parametrize(
    ("findings", "expected"),
    [
        ([finding("tests/a/test_a.py")], ["@a"]),
        ([finding("test_a.py")], ["@a"]),
        ([finding("test_a.py", "test_c.py", "c/test_c.py")], ["@c", "@a"]),
        ([finding(), finding("test_a.py", kind="broken")], ["@a"]),
        ([finding()], ["@ci"]),
        ([finding("test_same.py")], ["@ci"]),
        ([finding("test_a.py", test_count=300)], ["@ci"]),
        ([finding("test_a.py", "test_b.py", "test_c.py", "test_d.py")], ["@ci"]),
        ([finding("test_old.py")], ["@ci"]),
        ([finding("test_old.py", workflow="CI")], []),
        ([finding(kind="pool", job="test")], []),
        ([finding(kind="runner", job="test"), finding("test_a.py")], ["@ci"]),
    ],
)
def test_the_tests_files_decide_and_else_the_workflows(home, findings, expected):
    assert ownership(*findings).owners == expected


@pytest.mark.parametrize(
    ("test", "expected"), [("tests/a/test_a.py", "@a"), ("tests/test_z.py", "@all"), ("a/test_a.py", "@ci")]
)
def test_with_no_list_of_files_a_path_counts_only_if_it_seems_to_start_at_the_root(home, test, expected):
    assert ownership(finding(test), files=None).owners == [expected]


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (finding("tests/b/test_b.py"), ["@rule-b"]),
        (finding("tests/b/test_b.py", "tests/a/test_a.py"), ["@a", "@rule-b"]),
        (finding("tests/a/test_a.py", job="GPU (2)"), ["@gpu", "ann@example.com"]),
        (finding(job="cpu"), ["@ci"]),
        (finding(kind="pool", workflow="", subject="cu12,v100"), ["@machines"]),
        (finding(kind="runner", workflow="", subject="v100-1"), []),
        (finding("tests/a/test_a.py", kind="flaky"), []),
    ],
)
def test_the_first_rule_that_covers_something_wins_over_codeowners(configure, found, expected):
    configure(RULES)

    assert ownership(found).owners == expected


def test_the_reason_names_the_line(home):
    assert ownership(finding("test_a.py")).reason == "Line 3 of CODEOWNERS gives tests/a/test_a.py to @a."


@pytest.mark.parametrize("names", ["'@a @b'", "'@a,@b'", "['@']"])
def test_several_owners_in_one_string_are_refused(names):
    with pytest.raises(UserError, match="is not one owner"):
        settings_file.parse(f"[[owners]]\nowners = {names}".encode())


def owners_shown():
    return [row["owners"] for row in report("findings")["findings"]]


def asked_for_codeowners(project):
    return len(project.asked("CODEOWNERS"))


def test_it_is_fetched_only_for_a_problem_and_once_a_day_and_whole(project):
    padding = b"# A comment that makes the file too large to come with its description.\r\n" * 20_000
    project.remote.files = {
        "CODEOWNERS": b"\xef\xbb\xbf*.md @docs\r\n" + padding + b"* @root\r\n",
        "docs/CODEOWNERS": b"* @never",
    }
    project.night(0, suite())
    project.sync()
    assert asked_for_codeowners(project) == 0

    project.night(-1, suite({"test_a": "KeyError: 'chunk'"}))
    project.sync(at=NOW + timedelta(hours=13))
    assert owners_shown() == [["@root"]]
    assert asked_for_codeowners(project) == 2

    project.remote.files[".github/CODEOWNERS"] = b"* @huge\n" + padding * 3
    project.sync(at=NOW + timedelta(hours=30))
    assert asked_for_codeowners(project) == 2

    project.sync(at=NOW + timedelta(hours=38))
    problem = Problem.objects.get(kind="nightly")
    assert problem.owners == []
    assert "GitHub ignores .github/CODEOWNERS" in problem.owners_reason


def test_a_token_that_may_not_read_it_is_no_error_and_it_is_read_once_it_may(project):
    project.remote.set_codeowners("* @all")
    project.remote.refused = {"/contents"}
    project.night(0, suite({"test_a": "KeyError: 'chunk'"}))
    project.sync()
    assert "needs Contents read" in Problem.objects.get().owners_reason

    project.remote.refused = set()
    project.sync(at=NOW + timedelta(hours=2))
    assert owners_shown() == [["@all"]]

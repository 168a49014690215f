"""What is said of flaky and broken tests, and which of them are one problem."""

from itertools import product

from ciwatch.demo.output import Case, pytest_step
from dashboards.findings.models import Problem, error_cause
from ingest.models import Failure
from tests.support.building import ago

NO_MODULE = "ModuleNotFoundError: No module named 'yaml'"


def step(errors=None, size=70):
    return pytest_step([Case(f"t.py::test_{n:02}", 1, (errors or {}).get(n, "")) for n in range(size)])


def test_one_specific_error_is_one_problem_and_a_generic_one_joins_nothing(project):
    errors = dict.fromkeys(range(25), NO_MODULE)
    for days_ago in (20, 19, 18, 17):  # an earlier break, whose error is the commoner
        project.push(ago(days_ago), step({0: "KeyError: 'rank'"}))
    last_pass = project.push(ago(9), step())
    red = [project.push(ago(days_ago), step(errors)) for days_ago in (3, 2, 1)]
    for days_ago, number in product((3, 2, 1), (30, 31)):
        project.push(ago(days_ago, hours=number / 10), step({number: "assert False"}), name=f"other-{'ab'[number % 2]}")
    project.sync()

    group, *others = Problem.objects.filter(is_open=True).order_by("title")
    assert [problem.title for problem in others] == [
        f"t.py::test_{n} is broken on the default branch" for n in (30, 31)
    ]

    cause = Failure.objects.filter(job__run=red[-1].id).get()
    diagnosis = group.diagnosis
    assert group.cause == error_cause(cause.signature_id)
    assert diagnosis.title.en == "One error breaks 25 tests on the default branch"
    assert diagnosis.recovery.zh == "t.py::test_00 等 25 个测试不再失败"
    assert (diagnosis.error, diagnosis.job_id, diagnosis.test_count) == (NO_MODULE, cause.job_id, 25)
    assert [(each.workflow, each.job, each.job_id) for each in diagnosis.breaks] == [("CI", "test", cause.job_id)]
    assert (diagnosis.changes["before_run_id"], diagnosis.changes["after_run_id"]) == (last_pass.id, red[0].id)
    assert diagnosis.cost.runs == 3
    assert diagnosis.cost.runner_s == 3 * 25 * (cause.job.duration_s // 25)

    project.night(-1, step(errors))
    project.sync(at=ago(-1))
    assert Problem.objects.get(is_open=True, kind="nightly").pk == group.pk


def test_a_flakes_problem_goes_on_when_the_set_that_held_its_key_recovers(project):
    def sets(failing=None):
        return pytest_step([Case(f"t.py::test_p[{n}]", 1, "OSError: lost" * (n == failing)) for n in range(3)])

    for hours, failing in enumerate((0, 1, 1, 0, 0)):
        project.rerun(project.push(ago(1, hours=-hours), sets(failing)), sets())
    project.sync()
    before = Problem.objects.get()
    assert before.diagnosis.reason.zh == "执行 20 次，失败 5 次：重跑作业后通过。"

    for hours in range(1, 9):
        project.rerun(project.push(ago(hours=-hours), sets(1)), sets())
    project.sync(at=ago(hours=-10))

    after = Problem.objects.get()
    assert (after.pk, after.is_open, after.title) == (before.pk, True, "t.py::test_p[1] is flaky")
    assert after.key != before.key

from collections import Counter
from datetime import timedelta
from random import Random

import pytest
from django.utils import timezone

from ciwatch.demo.output import Case, junit, pytest_step
from ciwatch.demo.world import Step
from ingest.models import Job, Session, SourceFile, Variant, Work
from ingest.storage import raw
from ingest.work import kinds
from ingest.work.wiring import pipeline
from ingest.work.worker import Worker
from tests.support.building import NAME, NOW, ago, command

JOBS = 12
FILES_AND_LOGS = (kinds.FETCH_LOG, kinds.FETCH_ARTIFACT)


def cases_of(number):
    return [Case(f"tests/test_{number}.py::test_{name}") for name in "ab"]


def shards(project, at, first_artifact=500, **options):
    """Only their tests say which wrote which report."""
    return [
        project.job(
            at,
            pytest_step(cases_of(number)),
            name=f"shard {number}",
            files={f"reports-{first_artifact + number}": {"r.xml": junit(cases_of(number))}},
            **options,
        )
        for number in range(JOBS)
    ]


def authors():
    return dict(SourceFile.objects.values_list("artifact__name", "job__name"))


RIGHT_AUTHORS = {f"reports-{500 + number}": f"shard {number}" for number in range(JOBS)}


@pytest.fixture
def readings(monkeypatch):
    """How often each stored log and file was opened."""
    counts = Counter()
    opened = raw.opened

    def counted(key):
        counts[key] += 1
        return opened(key)

    monkeypatch.setattr(raw, "opened", counted)
    return counts


@pytest.mark.parametrize("order", ["logs first", "artifacts first", "mixed"])
def test_each_log_and_report_is_read_a_few_times_whatever_the_order(project, readings, order):
    project.remote.run(project.ci, "push", ago(1), shards(project, ago(1)))
    command("repo", "add", NAME)
    Worker([kind for kind in pipeline().kinds if kind not in FILES_AND_LOGS]).drain()

    fetches = Work.objects.filter(kind__in=[kind.name for kind in FILES_AND_LOGS])
    arrivals = list(fetches.order_by("-kind" if order == "logs first" else "kind").values_list("id", flat=True))
    assert len(arrivals) == 2 * JOBS
    if order == "mixed":
        Random(1).shuffle(arrivals)
    fetches.update(due_at=NOW + timedelta(days=1))
    for work_id in arrivals:
        fetches.filter(pk=work_id).update(due_at=timezone.now())
        Worker(rests=False).drain()

    assert authors() == RIGHT_AUTHORS
    assert list(Job.objects.values_list("tests_run", flat=True)) == [2] * JOBS
    assert Session.objects.count() == JOBS
    assert max(readings.values()) == 3  # a log: as it arrives, to be matched, and with its report


def test_a_rerun_whose_jobs_end_one_by_one_is_matched_once(project, readings):
    run = project.remote.run(project.ci, "push", ago(1), shards(project, ago(1)))
    project.sync()
    readings.clear()
    again = [project.job(NOW, Step("Work", 60 * number + 30), name=f"shard {number}") for number in range(5)]
    project.remote.rerun(run, again)
    for minutes in range(1, 7):
        project.sync(at=NOW + timedelta(minutes=minutes))

    assert Job.objects.filter(attempt=2, log_state="read").count() == 5
    assert authors() == RIGHT_AUTHORS
    assert max(readings.values()) == 1


@pytest.mark.parametrize(("status", "age"), [(410, ago(1)), (404, ago(1)), (404, ago(minutes=5))])
def test_a_log_that_does_not_come_holds_up_no_report(project, status, age):
    lost = project.job(age - timedelta(minutes=3), name="lost", log=status)
    project.remote.run(project.ci, "push", lost.created, [*shards(project, age), lost])
    project.sync()
    assert authors() == RIGHT_AUTHORS


def test_a_file_gives_up_its_own_results_once_a_late_log_shows_its_job(project):
    project.remote.run(project.ci, "push", ago(1), shards(project, ago(1)))
    project.sync("--logs", "failed")
    assert Session.objects.filter(job=None).count() == JOBS
    project.sync("--logs", "all")
    assert authors() == RIGHT_AUTHORS
    assert Counter(Session.objects.values_list("job", flat=True)) == dict.fromkeys(project.remote.jobs, 1)


@pytest.mark.parametrize("verbose", [True, False])
def test_a_report_for_each_test_file_counts_each_test_once(project, verbose):
    suites = [cases_of(number) for number in range(4)]
    suites[2][0].error = "KeyError: 'lr'"
    step = pytest_step([case for cases in suites for case in cases], verbose=verbose, durations=False)
    reports = {f"r{number}.xml": junit(cases) for number, cases in enumerate(suites)}
    project.push(ago(1), step, files={"reports": reports})
    project.sync()
    assert Job.objects.values_list("tests_run", "tests_failed").get() == (8, 1)
    assert Session.objects.get().unnamed_passes == 0


def test_each_repeat_of_a_passing_suite_in_a_step_is_numbered(project):
    lines = [line for number in (1, 2, 1, 1, 2) for line in pytest_step(cases_of(number)).lines]
    project.push(ago(1), Step("Test", 60, lines))
    project.sync()
    assert list(Session.objects.order_by("position").values_list("variant__step", flat=True)) == [
        "",
        "",
        "#2",
        "#3",
        "#2",
    ]
    assert Variant.objects.count() == 3

from collections import Counter
from datetime import timedelta
from datetime import timezone as zone
from random import Random

import pytest
from django.utils import timezone

from ciwatch.demo.output import Case, junit, pytest_step
from ciwatch.demo.world import Step
from ingest.models import Job, Session, SourceFile, Variant, Work
from ingest.results.rereading import enqueue_rereading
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


def test_sync_does_not_leave_a_report_that_came_while_the_last_log_was_being_read(project):
    project.remote.run(project.ci, "push", ago(1), shards(project, ago(1)))
    command("repo", "add", NAME)
    Worker([kind for kind in pipeline().kinds if kind is not kinds.READ_JOB], rests=False).drain()
    waiting = Work.objects.filter(kind=kinds.ATTRIBUTE_FILES.name)
    (unwoken,) = waiting.values("due_at", "essential", "waits")

    # Those readings began before there was a file, so they would wake nothing.
    Worker([kinds.READ_JOB], rests=False).drain()
    waiting.update(**unwoken)
    project.sync()

    assert authors() == RIGHT_AUTHORS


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


def stamped(at, seconds=60, host="0a1b2c3d4e5f", error=""):
    """A report that says when it began, and where."""
    stamp = f'timestamp="{at.isoformat()}" ' if at else ""
    report = junit([Case("tests/test_x.py::test_a", error=error)])
    return report.replace(b'name="pytest"', f'name="pytest" {stamp}time="{seconds}" hostname="{host}"'.encode())


def author_of(project, report, uploaded_by="late"):
    """Three jobs overlap, and their logs name no tests. Each is on its own machine."""
    spans = {"early": (0, 300), "middle": (200, 500), "late": (400, 700)}
    jobs = []
    for number, (name, (start, end)) in enumerate(spans.items(), 1):
        files = {"reports": {"r.xml": report}} if name == uploaded_by else {}
        step = Step("Work", end - start)
        jobs.append(project.job(ago(1, seconds=-start), step, name=name, runner=f"gpu-{number}", files=files))
    project.remote.run(project.ci, "push", ago(1), jobs)
    project.sync()
    return authors()["reports"]


EARLY = ago(1, seconds=-60)
OVERLAP = ago(1, seconds=-230)  # of the first two
SHANGHAI = zone(timedelta(hours=8))
KOLKATA = zone(timedelta(hours=5, minutes=30))


@pytest.mark.parametrize(
    ("report", "author"),
    [
        pytest.param(stamped(EARLY), "early", id="UTC"),
        pytest.param(stamped(EARLY.astimezone(SHANGHAI)), "early", id="an offset"),
        pytest.param(stamped(EARLY.astimezone(SHANGHAI).replace(tzinfo=None)), "early", id="no offset"),
        pytest.param(stamped(EARLY.astimezone(KOLKATA).replace(tzinfo=None)), "early", id="half an hour off"),
        pytest.param(stamped(EARLY - timedelta(days=400)), "early", id="a wrong date"),
        pytest.param(stamped(OVERLAP, seconds=200), "middle", id="it outlasts one"),
        pytest.param(stamped(OVERLAP, host="GPU-1.lab.example"), "early", id="the host decides"),
        pytest.param(stamped(None, host="gpu-2"), "middle", id="only a host"),
        pytest.param(stamped(OVERLAP), None, id="either of two"),
        pytest.param(stamped(EARLY, host="gpu-9"), None, id="a machine that none had"),
        pytest.param(stamped(ago(1, hours=3)), None, id="older than the run"),
    ],
)
def test_a_reports_own_time_and_host_count_for_more_than_which_job_ended_last(project, report, author):
    assert author_of(project, report) == author


def test_a_job_that_only_gathers_reports_is_not_their_author(project):
    tested = project.job(ago(1), Step("Work", 300), name="test")
    gathered = project.job(ago(1, seconds=-400), name="merge", files={"all": {"r.xml": stamped(EARLY)}})
    project.remote.run(project.ci, "push", ago(1), [tested, gathered])
    (artifact_id,) = project.remote.artifacts
    gathered.steps[0].lines = [
        f"Artifact all has been successfully uploaded! Final size is 9 bytes. Artifact ID is {artifact_id}"
    ]
    project.sync()
    assert Job.objects.get(name="merge").notes.artifact_ids == [artifact_id]
    assert authors() == {"all": "test"}


def test_what_has_no_job_is_shown_on_the_run(project, client):
    assert author_of(project, stamped(OVERLAP, error="KeyError: 'lr'")) is None
    page = client.get(f"/runs/{Job.objects.first().run_id}").text
    for text in ("Tests without a job", "1 failed", "tests/test_x.py::test_a", "KeyError"):
        assert text in page


def test_reading_again_moves_a_report_that_an_earlier_release_gave_to_the_wrong_job(project):
    author_of(project, stamped(EARLY))
    late = Job.objects.get(name="late")
    SourceFile.objects.update(job=late)
    Session.objects.update(job=late)

    enqueue_rereading(late.repository, None)
    Worker(rests=False).drain()
    assert authors() == {"reports": "early"}
    assert list(Session.objects.values_list("job__name", flat=True)) == ["early"]

"""A run's logs come as one archive, and each must reach its own job."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ciwatch.demo import downloads
from ciwatch.demo.answers import Answer, refusal
from ciwatch.demo.world import Step
from ingest.github.log_owners import LogOwners
from ingest.models import Job
from ingest.parsers import archives
from ingest.storage import raw
from tests.support.building import NOW, ago, report, suite


def singles(project):
    return [int(request.path.split("/")[-2]) for request in project.asked("/logs") if "/jobs/" in request.path]


def archives_asked(project):
    return [request for request in project.asked("/logs") if "/attempts/" in request.path]


def assert_each_has_its_own_log(project):
    for job in Job.objects.filter(is_copy=False):
        assert job.log_state == "read"
        with raw.opened(job.raw_key) as stored:
            assert stored.read() == downloads.log(project.remote.jobs[job.pk], "")


def serve_archive(project, answer):
    project.github.meddle = lambda request, _: answer if "/run-logs/" in request.path else None


def test_one_request_brings_a_runs_logs_and_what_it_lacks_comes_singly(project):
    lacking = project.wide(ago(1), 12, failing=[3]).attempts[0][5]
    lacking.in_archive = False
    project.sync()
    assert (len(archives_asked(project)), singles(project)) == (1, [lacking.id])
    assert_each_has_its_own_log(project)
    assert [(group["category"], group["jobs"]) for group in report("failures")["groups"]] == [("test", 1)]


def test_names_that_mangle_alike_and_namesakes_on_other_runners_are_told_apart(project):
    names = ["a/b", "a:b", "a_b", "same", "same", "测试 (1)"]
    jobs = [project.job(ago(1), suite(size=n + 1), name=name, runner=f"gpu-{n}") for n, name in enumerate(names)]
    project.remote.run(project.ci, "push", ago(1), jobs)
    project.sync()
    assert singles(project) == []
    assert_each_has_its_own_log(project)


def test_namesakes_that_nothing_tells_apart_come_singly(project):
    run = project.wide(ago(1), 6)
    twins = run.attempts[0][:2]
    for job in twins:
        job.name, job.runner = "same", "gpu-0"
    project.sync()
    assert sorted(singles(project)) == [job.id for job in twins]
    assert_each_has_its_own_log(project)


def test_an_earlier_attempts_log_in_a_reruns_archive_is_not_given_to_the_rerun(project):
    run = project.wide(ago(1), 6, failing=range(6))
    first = run.attempts[0]
    again = [project.job(ago(hours=20), suite(), name=job.name, runner=job.runner) for job in first]
    project.remote.rerun(run, again)
    serve_archive(project, Answer(200, downloads.run_logs(first, "")))
    project.sync()
    assert sorted(singles(project)) == [job.id for job in again]
    assert_each_has_its_own_log(project)


@pytest.mark.parametrize(
    ("answer", "tries"),
    [(refusal(404), 1), (refusal(502), 3), (Answer(200, b"PK\x03\x04 cut"), 1), (Answer(200, b"<html>"), 1)],
)
def test_an_archive_that_does_not_come_whole_loses_nothing(project, answer, tries):
    project.wide(ago(1), 6)
    serve_archive(project, answer)
    project.sync()
    assert (len(archives_asked(project)), len(singles(project)), report("summary")["pending"]) == (tries, 6, 0)
    assert_each_has_its_own_log(project)


@pytest.mark.parametrize(("limit", "expected"), [("MAX_MEMBER_BYTES", 1), ("MAX_TOTAL_BYTES", 6)])
def test_what_is_over_an_archives_limits_comes_singly(project, monkeypatch, limit, expected):
    run = project.wide(ago(1), 6)
    run.attempts[0][0].steps[0].lines = ["x" * 100] * 100
    monkeypatch.setattr(archives, limit, 5000 if expected == 1 else 1000)
    project.sync()
    assert len(singles(project)) == expected
    assert_each_has_its_own_log(project)


def test_an_entry_that_is_cut_short_is_not_taken_for_a_lost_runner(project):
    jobs = project.wide(ago(1), 6, failing=[0]).attempts[0]
    entries = {f"{n}_entry.txt": downloads.log(job, "") for n, job in enumerate(jobs)}
    entries["0_entry.txt"] = entries["0_entry.txt"][:700]
    serve_archive(project, Answer(200, downloads.zipped(entries)))
    project.sync()
    assert singles(project) == [jobs[0].id]
    assert_each_has_its_own_log(project)


def test_an_expired_run_costs_two_requests(project):
    project.wide(ago(1), 10, log=410)
    project.sync()
    assert len(project.asked("/logs")) == 2
    assert set(Job.objects.values_list("log_state", flat=True)) == {"expired"}


def test_few_logs_of_many_come_singly(project):
    project.wide(ago(1), 20, failing=[1, 2])
    project.sync("--logs", "failed")
    assert (len(archives_asked(project)), len(singles(project))) == (0, 2)


def test_the_logs_of_a_run_that_is_going_come_singly(project):
    run = project.wide(ago(minutes=30), 7)
    run.attempts[0][0].steps = [Step("Soak", 7200)]
    project.sync()
    assert (len(archives_asked(project)), len(singles(project))) == (0, 6)
    project.sync(at=NOW + timedelta(hours=2))
    assert (len(archives_asked(project)), len(singles(project))) == (0, 7)


def test_the_jobs_of_a_cancelled_run_share_one_request_for_their_annotations(project):
    reason = "Canceling since a higher priority waiting request for ci-main exists"
    timeout = "The job has exceeded the maximum execution time of 10m0s"
    jobs = [
        project.job(ago(1), Step("Work", 630 + n, conclusion="cancelled"), name=f"leg {n}", annotations=[reason])
        for n in range(8)
    ]
    jobs.append(project.job(ago(1), Step("Work", 300, conclusion="cancelled"), name="early", annotations=[timeout]))
    project.remote.run(project.ci, "push", ago(1), jobs)
    project.sync()
    assert len(project.asked("/annotations")) == 2
    assert list(Job.objects.order_by("id").values_list("annotations", flat=True)) == [[reason]] * 8 + [[timeout]]


def test_a_timeout_is_not_lent_to_the_jobs_that_were_cancelled_for_it(project):
    messages = ["The job has exceeded the maximum execution time of 10m0s", 'The job was canceled because "a" failed.']
    jobs = [
        project.job(ago(1), Step("Work", 600 + n, conclusion="cancelled"), name=f"leg {n}", annotations=[message])
        for n, message in enumerate(messages)
    ]
    project.remote.run(project.ci, "push", ago(1), jobs)
    project.sync()
    assert list(Job.objects.order_by("id").values_list("annotations", flat=True)) == [[each] for each in messages]


def test_an_old_failures_annotations_are_asked_for_only_if_its_log_leaves_something_open(project):
    project.push(ago(3), suite({"test_a": "KeyError"}))
    silent = project.push(ago(2), Step("Work", conclusion="failure"), annotations=["ValueError: only GitHub has it"])
    lost = project.push(ago(1), Step("Work", conclusion="failure"), annotations=["It lost communication"], log=404)
    project.sync()
    asked = {int(request.path.split("/")[-2]) for request in project.asked("/annotations")}
    assert asked == {silent.attempts[0][0].id, lost.attempts[0][0].id}
    assert Job.objects.get(run=silent.id).failure.text == "ValueError: only GitHub has it"


def stored_job(number, name, runner="gpu"):
    times = {"created_at": NOW, "started_at": NOW, "completed_at": NOW + timedelta(minutes=9)}
    return Job(id=number, name=name, runner=runner, status="completed", conclusion="success", **times)


def log_of(*lines):
    return "".join(f"\ufeff{NOW:%Y-%m-%dT%H:%M:%S}.1234567Z {line}\r\n" for line in lines).encode()


def test_a_log_that_does_not_name_its_job_goes_by_the_entry_in_either_mangling():
    long_name = "build / " + "x" * 120
    owners = LogOwners([stored_job(1, "unit / lint: all"), stored_job(2, long_name), stored_job(3, "deploy hunter2")])
    unnamed = log_of("Current runner version: '2.330.0'")
    assert owners.owner_of("0_unit _ lint_ all.txt", unnamed).pk == 1
    assert owners.owner_of("-2147483648_unit  lint all.txt", unnamed).pk == 1
    assert owners.owner_of(f"1_{long_name.replace('/', '')[:90]}.txt", unnamed).pk == 2
    assert owners.owner_of("2_deploy hunter2.txt", log_of("Complete job name: deploy ***")).pk == 3
    assert owners.owner_of("3_unit.txt", unnamed) is None


def test_a_step_cannot_claim_another_jobs_name():
    owners = LogOwners([stored_job(1, "a"), stored_job(2, "b")])
    assert owners.owner_of("0_a.txt", log_of("Complete job name: a", "Complete job name: b")).pk == 1
    assert owners.owner_of("0_a.txt", log_of("##[group]Run ./ci.sh", "Complete job name: b")).pk == 1


@given(
    st.lists(st.tuples(st.text("ab/:_ ", min_size=1, max_size=3), st.sampled_from(["x", "y"])), min_size=1, max_size=6),
    st.booleans(),
    st.booleans(),
)
def test_a_log_never_goes_to_another_job(legs, names_job, names_runner):
    jobs = [stored_job(number, name, runner) for number, (name, runner) in enumerate(legs)]
    owners = LogOwners(jobs)
    for job in jobs:
        lines = ["Current runner version: '2.330.0'"]
        lines += [f"Runner name: '{job.runner}'"] if names_runner else []
        lines += [f"Complete job name: {job.name}"] if names_job else []
        entry = f"{job.pk}_{job.name.replace('/', '_').replace(':', '_')}.txt"
        assert owners.owner_of(entry, log_of(*lines)) in (job, None)


@given(st.text(), st.binary())
def test_any_bytes_under_any_name_are_safe(name, data):
    assert LogOwners([stored_job(1, "a")]).owner_of(name, data) is None

from datetime import timedelta
from importlib import import_module
from random import Random
from string import ascii_lowercase, digits

import pytest
from django.apps import apps

from ciwatch.demo.world import Step
from ingest.events import JobsStored
from ingest.models import Job, OneRunLabel, Run, Work, WorkPart
from ingest.pools.labels import endings_of, pool_of, without_run_id
from ingest.work import kinds
from ingest.work.wiring import emit
from ingest.work.worker import Worker
from tests.support.building import NOW, ago, report

RUN = 9876543210
RANDOM = ("k3j9x", "7qw2e", "p0a8z", "qwert", "ab123")  # the last two could be anyone's choice


def pools():
    return {row["pool"]: row["jobs"] for row in report("queue")["pools"]}


def on_ec2(project, labels=RANDOM):
    for number, label in enumerate(labels):
        project.push(ago(2, minutes=number), labels=(label,), runner=f"ip-10-0-0-{number}")


@pytest.mark.parametrize(
    ("label", "run_id", "pool"),
    [
        (f"runs-on={RUN}/runner=2cpu-linux-x64", RUN, "runs-on=*/runner=2cpu-linux-x64"),
        (f"runs-on={RUN}-job-17/cpu=16/image=ubuntu-22", RUN, "runs-on=*-job-*/cpu=16/image=ubuntu-22"),
        (f"cirun-aws-gpu--{RUN}", RUN, "cirun-aws-gpu--*"),
        (f"codebuild-Shop-{RUN}-2", RUN, "codebuild-shop-*-*"),
        (f"gpu{RUN}-4090", RUN, "gpu*-4090"),
        (f"{RUN}-8gpu", RUN, "*-8gpu"),
        (f"host-{RUN}1", RUN, f"host-{RUN}1"),
        ("codebuild-shop-2204-1", 2204, "codebuild-shop-*-*"),
        ("ubuntu-2204", 2204, "ubuntu-2204"),
        ("a100", 100, "a100"),
    ],
)
def test_a_runs_id_is_left_out_of_its_pool(label, run_id, pool):
    assert pool_of([label], "", run_id) == pool
    assert without_run_id(pool, run_id) == pool


@pytest.mark.parametrize("label", ["a100", "h100", "mi300", "mi300x", "4090d", "t4gpu", "arm64", "self-hosted"])
def test_a_label_with_a_meaning_cannot_be_random(label):
    assert list(endings_of(label)) == []


@pytest.mark.parametrize(
    ("pattern", "pool"),
    [
        ("{label}", "(random)"),
        ("runner-{label}{label}", "runner-(random)"),
        ("ci-0b5c1e52-7a3f-4c1d-9e2b-00000000000{number}", "ci-(random)"),
    ],
)
def test_random_labels_are_one_pool(project, pattern, pool):
    on_ec2(project, [pattern.format(label=label, number=number) for number, label in enumerate(RANDOM)])
    project.sync()
    assert pools() == {pool: 5}


def test_a_machine_that_is_named_after_its_label_tells(project):
    for day, label in enumerate(("qwert", "asdfg", "zxcvb"), 1):
        project.push(ago(day), labels=("self-hosted", label), runner=f"ec2-{label}")
    project.sync()
    assert pools() == {"(random),self-hosted": 3}


def test_one_run_may_have_many_labels_and_each_may_serve_several_jobs(project):
    dice = Random(1)
    labels = ["".join(dice.choices(ascii_lowercase + digits, k=5)) for _ in range(40)]
    jobs = [
        project.job(ago(1), name=f"{step} {label}", labels=(label,), runner=f"ip-10-0-0-{number}")
        for number, label in enumerate(labels)
        for step in ("build", "test")
    ]
    project.remote.run(project.ci, "push", ago(1), jobs)
    project.sync("--logs", "none")
    assert pools() == {"(random)": 80}


def test_real_labels_stay_beside_random_ones(project):
    on_ec2(project)
    project.push(ago(1), labels=("t4gpu",), runner="ip-10-0-1-1")
    project.push(ago(1, hours=1), labels=("mac14",), runner="studio-1")
    for hours in (2, 3):
        project.push(ago(1, hours=hours), labels=("c5n9x",), runner="ip-10-0-1-2")
    project.sync()
    assert pools() == {"(random)": 5, "t4gpu": 1, "mac14": 1, "c5n9x": 2}


def test_numbered_machines_that_each_had_one_run_stay_apart(project):
    labels = [f"node{number}" for number in range(6)]
    on_ec2(project, labels)
    project.sync()
    assert pools() == dict.fromkeys(labels, 1)


def test_a_label_is_given_back_once_a_second_run_asks_for_it(project):
    on_ec2(project)
    project.sync()
    project.push(NOW, labels=("qwert",), runner="ip-10-0-1-1")
    project.sync(at=NOW + timedelta(minutes=5))
    assert pools() == {"(random)": 4, "qwert": 2}


def test_a_queued_job_waits_in_the_folded_pool_and_stays_there(project):
    on_ec2(project)
    run = project.push(ago(minutes=1), Step("Work", 600), labels=("zzzzz",), runner="ip-10-0-1-1", wait_s=300)
    seen = []
    for minutes in (0, 2, 6, 20):
        project.sync(at=NOW + timedelta(minutes=minutes))
        seen.append(Job.objects.values_list("status", "pool").get(run=run.id))
    assert seen == [(status, "?????") for status in ("queued", "queued", "in_progress", "completed")]


@pytest.mark.parametrize("seed", range(4))
def test_the_order_in_which_runs_arrive_changes_nothing(project, seed):
    """Until its second run arrives, `c5n9x` is the third label that tells."""
    labels = ["k3j9x", "7qw2e", "c5n9x", "c5n9x", "qwert", *(["p0a8z"] if seed % 2 else [])]
    on_ec2(project, labels)
    project.sync("--logs", "none")
    at_once = dict(Job.objects.values_list("id", "pool"))
    assert set(at_once.values()) == ({"?????", "c5n9x"} if seed % 2 else set(labels))

    jobs = list(Job.objects.order_by("id"))
    Job.objects.all().delete()
    Random(seed).shuffle(jobs)
    for job in jobs:
        job.pool = project.remote.jobs[job.pk].labels[0]
        job.save()
        emit(JobsStored(job.run, set()))
        Worker([kinds.FOLD_LABELS]).drain()
    assert dict(Job.objects.values_list("id", "pool")) == at_once


@pytest.mark.parametrize("pattern", ["cirun-gpu--*", "cirun-gpu--????", "cirun-gpu--1*"])
def test_patterns_for_the_unfolded_labels_still_match(project, configure, pattern):
    configure(f"[[pools]]\nmatch = '?????'\nname = 'EC2'\n[[pools]]\nmatch = '{pattern}'\nname = 'Cirun'")
    on_ec2(project)
    for day in (3, 4):
        run = project.push(ago(day))
        run.attempts[0][0].labels = (f"cirun-gpu--{run.id}",)
    project.sync()
    assert pools() == {"EC2": 5, "Cirun": 2}


def test_an_upgrade_folds_the_jobs_that_are_stored(project):
    on_ec2(project)
    for day in (3, 4):
        run = project.push(ago(day))
        run.attempts[0][0].labels = (f"runs-on={run.id}/cpu=2",)
    project.sync()
    OneRunLabel.objects.all().delete()
    for job in project.remote.jobs.values():
        Job.objects.filter(pk=job.id).update(pool=job.labels[0])
    emit(*(JobsStored(run, {run.created_at.date()}) for run in Run.objects.all()))
    Work.objects.filter(kind=kinds.FOLD_LABELS.name).delete()
    WorkPart.objects.filter(kind=kinds.FOLD_LABELS.name).delete()
    project.sync()
    assert len(pools()) == 7

    import_module("ingest.migrations.0006_one_run_labels").fold_stored_labels(apps, None)
    project.sync()
    assert pools() == {"(random)": 5, "runs-on=*/cpu=2": 2}


def test_a_machine_that_serves_one_runs_jobs_is_part_of_no_fleet(project):
    for number, label in enumerate(RANDOM):
        at = ago(2, hours=number)
        options = {"labels": (label,), "runner": f"ip-10-0-0-{number}"}
        jobs = [project.job(at, name=f"part {part}", wait_s=5 + 61 * part, **options) for part in range(3)]
        project.remote.run(project.ci, "push", at, jobs)
    project.sync()
    assert pools() == {"(random)": 15}
    assert report("queue")["fleets"] == []


def test_a_job_whose_own_machine_never_came_is_not_passed_over_by_other_runs(project):
    project.push(ago(hours=4), labels=("q7x2k",), wait_s=9 * 3600)
    for number, label in enumerate(RANDOM):
        project.push(ago(hours=3, minutes=number), labels=(label,), runner=f"ip-10-0-0-{number}")
    project.sync()
    assert [finding["title"] for finding in report("findings")["findings"]] == ["Nothing is starting in (random)"]

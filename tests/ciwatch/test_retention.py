from datetime import timedelta
from io import BytesIO

import pytest
import time_machine
from django.apps import apps
from django.utils import timezone

from ciwatch.demo.output import install_step
from ciwatch.demo.world import Step
from ciwatch.operations import retention
from dashboards.kinds import JUDGE_SERIES
from ingest.models import Environment, Job, Repository, Signature, TestSet, Work
from ingest.storage import raw
from ingest.work import kinds
from ingest.work.keys import JobKey, RepositoryKey
from ingest.work.queue import enqueue
from ingest.work.types import Piece
from ingest.work.worker import Worker
from tests.support.building import NAME, Project, ago, command, suite
from tests.support.pages import fill
from tests.support.processes import Installation

OF_THE_INSTALLATION = {"Quota", "AppliedSetting", "StageActivity"}


def every_row():
    rows = {}
    for model in apps.get_models():
        if model._meta.app_label in ("ingest", "dashboards") and model.__name__ not in OF_THE_INSTALLATION:
            rows[model.__name__] = set(model.objects.values_list("pk", flat=True))
    return {name: keys for name, keys in rows.items() if keys}


def raw_paths(home):
    return {path for path in home.glob("raw/**/*") if path.is_file()}


def test_nothing_of_a_removed_repository_is_left(project, home):
    fill(project, "one")
    repository_id = project.remote.id
    raw.put(f"{repository_id}/files/1.zst", BytesIO(b"of a worker that died before it stored the row"))
    enqueue(JUDGE_SERIES, Piece(RepositoryKey(repository_id), repository_id, parts=[1]))
    assert {"Signature", "Environment", "TestSet", "Runner", "Fleet", "WorkPart"} <= every_row().keys()

    command("repo", "remove", NAME)
    assert every_row().keys() == {"Work"}
    Worker().drain()
    assert (every_row(), raw_paths(home)) == ({}, set())


def test_what_another_repository_shares_stays(project, github, clock, home):
    def fail_alike(each):
        each.push(ago(1), install_step({"torch": "2"}), suite({"test_a": "KeyError: 'lr'"}))

    other = Project(github, clock, "acme/other")
    fail_alike(other)
    other.sync()
    other.sync()  # a workflow that never ran gets its role at the next poll
    before = every_row(), raw_paths(home)

    fail_alike(project)
    project.push(ago(2), install_step({"torch": "1"}), suite({"test_b": "ValueError: only here"}))
    project.sync()
    assert (Signature.objects.count(), Environment.objects.count()) == (2, 2)

    command("repo", "remove", NAME)
    Worker().drain()
    assert (every_row(), raw_paths(home)) == before


def test_a_removed_repository_leaves_nothing_in_the_bucket(project, configure, s3_server, monkeypatch, clock):
    # The server refuses a request that is signed at another time.
    clock.move_to(time_machine.escape_hatch.time.time())
    for name, value in s3_server.KEYS.items():
        monkeypatch.setenv(name, value)
    bucket = s3_server.new_bucket()
    configure(f"[raw_store]\n{s3_server.settings(bucket)}")
    project.push(timezone.now().replace(microsecond=0) - timedelta(days=1), suite())
    project.sync()
    of_another = f"{project.remote.id}0/logs/1.zst"
    for key in (f"{project.remote.id}/logs/1.zst", of_another):
        raw.put(key, BytesIO(b"a log"))

    command("repo", "remove", NAME)
    assert [each["Key"] for each in s3_server.client.list_objects_v2(Bucket=bucket)["Contents"]] == [of_another]


def test_pruning_keeps_the_errors_of_daily_figures_and_drops_what_nothing_uses(project):
    errors = {"test_a": "KeyError: 'lr'", "test_b": "ValueError: never the cause"}
    project.push(ago(9), install_step({"torch": "1"}), suite(errors))
    project.push(ago(1), install_step({"torch": "2"}), suite())
    project.sync()
    assert [model.objects.count() for model in (Signature, Environment, TestSet)] == [2, 2, 2]

    command("prune", "--runs", 5)
    assert Signature.objects.get().text.startswith("KeyError")
    assert Environment.objects.get().packages["torch"] == "2"
    assert TestSet.objects.count() == 1


def test_removing_waits_for_work_that_is_under_way(project, home, monkeypatch):
    project.push(ago(1), Step("Work"))
    project.sync()
    job = Job.objects.get()
    enqueue(kinds.FETCH_LOG, Piece(JobKey(job.pk), job.repository_id))
    Work.objects.update(claimed=True, leased_until=timezone.now() + timedelta(hours=1))
    finished = []

    def finish(_seconds):
        raw.put(job.raw_key, BytesIO(b"a log"))
        finished.append(Work.objects.all().delete())

    monkeypatch.setattr(retention.time, "sleep", finish)
    retention.remove(Repository.objects.get())
    assert (len(finished), raw_paths(home)) == (1, set())


SWEEP_WHILE_STORING = """
import threading
from django.db import transaction
from ingest.results import shared_rows

wanted, unused = [Signature.objects.create(id=number, generic=False) for number in (1, 2)]
with transaction.atomic():
    shared_rows.add_missing(Signature, [wanted])
    sweeper = threading.Thread(target=shared_rows.forget_unused)
    sweeper.start()
    sweeper.join()
    print("left:", list(Signature.objects.values_list("id", flat=True)))
"""


@pytest.mark.slow
def test_a_shared_row_that_a_worker_is_about_to_use_stays(tmp_path, postgres):
    """Only PostgreSQL lets the two overlap; SQLite has one writer at a time."""
    with Installation(tmp_path, DATABASE_URL=postgres.new_database()) as ciwatch:
        ciwatch.run("repo", "list")  # makes the tables
        assert "left: [1]" in ciwatch.run("shell", "-c", SWEEP_WHILE_STORING).stdout

"""Real Celery workers and the real `sync`: their queues, how they start, and work that tries to stop them."""

import os
import signal
import sys
import time
from datetime import UTC, datetime

import pytest
from prometheus_client.parser import text_string_to_metric_families

from bench.simulated.load import busy_repository
from ciwatch.demo.server import SimulatedGitHub
from ciwatch.demo.world import World
from ciwatch.home import ROOT
from tests.support.processes import Installation, children_of
from tests.support.servers import free_port, until

pytestmark = pytest.mark.slow
RUNS = 4
CELERY = (sys.executable, "-m", "celery", "-A", "ciwatch")
MISBEHAVING = (sys.executable, ROOT / "tests/support/misbehaving.py")
WAYS_TO_MISBEHAVE = 4


@pytest.fixture(scope="module")
def remote():
    world = World()
    busy_repository(world, RUNS, datetime.now(UTC), log_kb=25)
    with SimulatedGitHub(world) as github:
        yield github


def gauge(ciwatch, name):
    """Its values, by their one label."""
    families = text_string_to_metric_families(ciwatch.get("/metrics").text)
    (family,) = [family for family in families if family.name == f"ciwatch_{name}"]
    return {next(iter(sample.labels.values())): sample.value for sample in family.samples}


def kinds_owed(ciwatch):
    return {kind for kind, count in gauge(ciwatch, "work_owed").items() if count}


def start_celery(ciwatch, *arguments):
    ciwatch.start(*arguments, program=CELERY, PYTHONPATH=str(ROOT))


def test_plain_celery_workers_on_redis_each_keep_to_their_queues(remote, redis, postgres, tmp_path):
    services = {"GITHUB_API_URL": remote.url, "REDIS_URL": redis.url, "DATABASE_URL": postgres.new_database()}
    with Installation(tmp_path, **services) as ciwatch:
        ciwatch.run("repo", "add", "simulated/busy")
        ciwatch.serve("web")
        start_celery(ciwatch, "beat")

        start_celery(ciwatch, "worker", "-Q", "fetch", "-c", 1, "-n", "fetch")
        until(lambda: "read" in kinds_owed(ciwatch) and not kinds_owed(ciwatch) & {"scan", "jobs", "log"})
        assert gauge(ciwatch, "work_idle_seconds").keys() == {"fetch"}

        ciwatch.start("worker", "--queues", "read", "--processes", 1)
        until(lambda: "read" not in kinds_owed(ciwatch))
        assert gauge(ciwatch, "work_idle_seconds").keys() == {"fetch", "read"}

        start_celery(ciwatch, "worker", "-Q", "analyse,notify", "-c", 1, "-n", "rest")
        ciwatch.wait_until_idle(RUNS)
        until(lambda: gauge(ciwatch, "work_idle_seconds").keys() == {"fetch", "read", "analyse", "notify"})
        assert "Traceback" not in ciwatch.output.read_text()


@pytest.mark.parametrize("program", [None, CELERY], ids=["ciwatch", "celery"])
def test_a_worker_that_starts_while_postgresql_is_down_waits_for_it(remote, postgres, tmp_path, program):
    with Installation(tmp_path, GITHUB_API_URL=remote.url, DATABASE_URL=postgres.new_database()) as ciwatch:
        ciwatch.run("repo", "add", "simulated/busy")
        ciwatch.serve("web")
        ciwatch.start("beat")

        postgres.stop()
        try:
            worker = ciwatch.start("worker", program=program, PYTHONPATH=str(ROOT))
            until(lambda: worker.poll() is not None or "Waiting up to" in ciwatch.output.read_text())
        finally:
            postgres.start()

        assert worker.poll() is None
        ciwatch.wait_until_idle(RUNS)


def test_a_worker_whose_database_never_comes_says_so_and_fails(tmp_path):
    impatient = "from ciwatch import cli; cli.start_django(); from ciwatch import database; database.PATIENCE_S = 2"
    program = (sys.executable, "-c", f"{impatient}; cli.main()")
    nowhere = f"postgres://ciwatch@127.0.0.1:{free_port()}/ciwatch"
    with Installation(tmp_path, program, DATABASE_URL=nowhere, PYTHONPATH=str(ROOT)) as ciwatch:
        done = ciwatch.run("worker", check=False)

    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].endswith("check DATABASE_URL, and that PostgreSQL is running.")


def test_workers_start_under_spawn(remote, tmp_path):
    force_spawn = "import billiard; billiard.set_start_method('spawn'); from ciwatch.cli import main; main()"
    with Installation(tmp_path, GITHUB_API_URL=remote.url) as ciwatch:
        ciwatch.run("repo", "add", "simulated/busy")
        ciwatch.serve("web")
        ciwatch.start("beat")
        worker = ciwatch.start("worker", program=(sys.executable, "-c", force_spawn), PYTHONPATH=str(ROOT))

        ciwatch.wait_until_idle(RUNS)
        assert "spawn_main" in " ".join(children_of(worker.pid).values())
        assert "Traceback" not in ciwatch.output.read_text()


def test_a_worker_on_the_folder_broker_outlives_its_idle_processes(remote, tmp_path):
    with Installation(tmp_path, GITHUB_API_URL=remote.url) as ciwatch:
        ciwatch.serve("web")
        worker = ciwatch.start("worker")
        until(lambda: len(children_of(worker.pid)) == 2)
        time.sleep(2)  # so that they are waiting for a task; with no beat, none comes
        for pid in children_of(worker.pid):
            os.kill(pid, signal.SIGKILL)

        ciwatch.start("beat")
        ciwatch.run("repo", "add", "simulated/busy")
        ciwatch.wait_until_idle(RUNS)

        worker.send_signal(signal.SIGTERM)
        assert worker.wait(timeout=60) == 0


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_sync_outlasts_work_that_spins_or_kills_it(remote, tmp_path, start_method):
    ciwatch = Installation(tmp_path, MISBEHAVING, GITHUB_API_URL=remote.url, START_METHOD=start_method)
    ciwatch.run("repo", "add", "simulated/busy")
    ciwatch.run("misbehave")

    done = ciwatch.run("sync", check=False)

    assert done.returncode == 1
    assert f"Still owed: {WAYS_TO_MISBEHAVE} pieces of work" in done.stderr
    for function in ("spin_in_python", "spin_in_native_code", "spin_holding_the_interpreter"):
        assert f"in {function}" in done.stderr  # a traceback says where it was
    summary = ciwatch.reports()["summary"]
    assert (summary["runs"], summary["pending"]) == (RUNS, 0)


def test_workers_outlast_work_that_spins_or_kills_them(remote, tmp_path):
    with Installation(tmp_path, MISBEHAVING, GITHUB_API_URL=remote.url) as ciwatch:
        ciwatch.run("repo", "add", "simulated/busy")
        ciwatch.run("misbehave")
        ciwatch.serve("web")
        ciwatch.start("beat")
        ciwatch.start("worker")

        until(lambda: gauge(ciwatch, "work_set_aside")["misbehave"] == WAYS_TO_MISBEHAVE, seconds=300)
        ciwatch.wait_until_idle(RUNS)

        status = ciwatch.get("/status").text
        assert status.count("stopped at its time limit") == 2
        assert status.count("Its worker died or froze") == 2

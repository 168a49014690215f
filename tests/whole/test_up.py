"""`up`, with its real web server, Celery worker and beat."""

import os
import signal
from datetime import UTC, datetime

import pytest
import requests

from bench.simulated.load import busy_repository
from ciwatch.demo.server import SimulatedGitHub
from ciwatch.demo.world import World
from tests.support.processes import Installation, children_of
from tests.support.servers import until

pytestmark = pytest.mark.slow
RUNS = 20


@pytest.fixture(scope="module")
def remote():
    busy_repository(world := World(), RUNS, datetime.now(UTC), log_kb=25)
    with SimulatedGitHub(world) as github:
        yield github


@pytest.fixture(scope="module")
def synced(remote, tmp_path_factory):
    ciwatch = Installation(tmp_path_factory.mktemp("synced"), GITHUB_API_URL=remote.url)
    ciwatch.run("sync", "simulated/busy")
    return ciwatch


def is_gone(pid):
    return pid not in children_of(1) | children_of(os.getpid()) or "defunct" in children_of(1).get(pid, "")


def test_after_kill_9_the_same_command_gives_the_same_database(remote, synced, tmp_path):
    with Installation(tmp_path, GITHUB_API_URL=remote.url) as ciwatch:
        for more in (15, 120):
            goal, up = len(remote.requests) + more, ciwatch.serve("up", "simulated/busy")
            until(lambda goal=goal: len(remote.requests) >= goal, pause=0.01)
            children = children_of(up.pid)
            up.kill()
            up.wait()
            until(lambda children=children: all(map(is_gone, children)))
        ciwatch.serve("up", "simulated/busy")
        ciwatch.wait_until_idle(RUNS)
        assert ciwatch.reports_between_polls() == synced.reports()
        assert "Traceback" not in ciwatch.output.read_text()


def test_a_dead_child_is_restarted_and_ctrl_c_stops_them_all(tmp_path):
    with Installation(tmp_path) as ciwatch:
        up = ciwatch.serve("up")
        assert "Add your first repository" in ciwatch.get("/").text
        assert "already running" in ciwatch.run("up", "--port", ciwatch.port, check=False).stderr
        first = children_of(up.pid)
        for pid in first:
            os.kill(pid, signal.SIGKILL)
        until(lambda: len(children_of(up.pid).keys() - first.keys()) == 3 and ciwatch.get("/healthz").ok)
        second = children_of(up.pid)
        up.send_signal(signal.SIGINT)
        assert (up.wait(), all(map(is_gone, second))) == (0, True)
        with pytest.raises(requests.ConnectionError):
            ciwatch.get("/healthz")
        assert f"ciwatch is at {ciwatch.url}/" in ciwatch.output.read_text()


def test_an_address_beyond_loopback_needs_a_login_and_prints_the_first_link(tmp_path):
    with Installation(tmp_path, CIWATCH_URL="http://ci.example.com") as ciwatch:
        ciwatch.serve("up")
        assert ciwatch.get("/api/v1/summary").status_code == 401
        link = ciwatch.output.read_text().partition("http://ci.example.com")[2].split()[0]
        assert "Save and sign in" in ciwatch.get(link).text


def test_a_backup_made_while_running_restores_into_postgresql_and_back(synced, postgres, tmp_path):
    with synced, Installation(tmp_path / "team", DATABASE_URL=postgres.new_database()) as team:
        synced.serve("up")
        synced.wait_until_idle(RUNS)
        synced.run("backup", tmp_path / "one.zip")
        team.run("restore", tmp_path / "one.zip")
        team.run("reparse")  # needs the raw logs, and the sequences
        team.run("backup", tmp_path / "two.zip")
        again = Installation(tmp_path / "again")
        again.run("restore", tmp_path / "two.zip")
        reports = [each.reports() | {"summary": None} for each in (synced, team, again)]
    assert reports[0]["flaky"]["tests"]
    assert reports[0] == reports[1] == reports[2]


def test_upload_reaches_a_server_with_a_token(remote, tmp_path):
    with Installation(tmp_path / "server", GITHUB_API_URL=remote.url) as server:
        server.run("repo", "add", "simulated/busy")
        token = server.run("token", "create", "slurm", "--scope", "upload").stdout.strip()
        server.serve("web")
        (path := tmp_path / "r.json").write_text('[{"name": "a", "unit": "ms", "value": 1}]')
        node = Installation(tmp_path / "node", CIWATCH_URL=server.url, CIWATCH_TOKEN=token)
        said = [node.run("upload", path, "--repo", "simulated/busy", "--pr", 7).stderr for _ in range(2)]
        assert ["r.json: stored" in said[0], "already stored" in said[1]] == [True, True]
        assert "no base" in server.get("/repos/simulated/busy/pull/7").text

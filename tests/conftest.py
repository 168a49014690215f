import gc
import os
import socket
import time
from datetime import timedelta
from types import SimpleNamespace

import pytest
import time_machine
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from ciwatch.demo.server import SimulatedGitHub
from ciwatch.demo.world import World
from ingest.stored_settings import Snapshot
from tests.support import servers, stand_ins
from tests.support.building import NOW, Project

pytest_plugins = ["tests.support.ordering"]

_AREAS_OF_RULES = "flaky triage nightly problems notify verdicts roles benchmarks branch turnaround reruns suspects"
RULES = ("tests/ingest/github/", *(f"tests/dashboards/{area}/" for area in _AREAS_OF_RULES.split()))
# It is pulled in one transaction, within which PostgreSQL cannot clear away the queue's dead rows.
WHOLE_DEMO = "tests/ciwatch/demo/test_five_workflows.py"

hypothesis_settings.register_profile(
    "seeded", derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="add the slow suites: PostgreSQL, browser, faults, wheel")
    parser.addoption("--fewer-cases", action="store_true", help="leave out tests that give the database little new")


def _further_cases_of_rules(items):
    """They give a rule other facts, and the database the same statements. Every other test keeps its first case."""
    places = {}
    for item in items:
        if item.nodeid.startswith(RULES) and item.get_closest_marker("django_db"):
            in_file = places.setdefault(item.path, {})
            is_first_case = item.originalname not in in_file
            place = in_file.setdefault(item.originalname, len(in_file))
            if not is_first_case or place % 2:
                yield item
        elif item.nodeid.startswith(WHOLE_DEMO):
            yield item


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "db" in item.fixturenames:
            item.add_marker("django_db")  # so that `-m django_db` finds it
    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]
    if config.getoption("--fewer-cases"):
        further = set(_further_cases_of_rules(items))
        config.hook.pytest_deselected(items=list(further))
        items[:] = [item for item in items if item not in further]


def pytest_collection_finish():
    """As ciwatch's command does: the collector need not keep walking what was imported."""
    gc.set_threshold(50_000)
    gc.freeze()


@pytest.fixture(scope="session")
def closed_url():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{holder.getsockname()[1]}"


@pytest.fixture(scope="session", autouse=True)
def _never_the_real_github(closed_url):
    os.environ.update(GITHUB_API_URL=closed_url, GITHUB_TOKEN="test-token")


@pytest.fixture(autouse=True)
def _announce_without_idling(monkeypatch):
    """Most syncs end with the announcement's half-second wait, which adds up to minutes."""
    monkeypatch.setattr("dashboards.notify.announce.LOOK_AGAIN", timedelta(seconds=0.05))


@pytest.fixture(autouse=True)
def _write_without_pausing(monkeypatch):
    monkeypatch.setattr("ingest.github.writing.BETWEEN_WRITES_S", 0)


@pytest.fixture(autouse=True)
def _no_settings_from_another_test(monkeypatch):
    monkeypatch.setattr("ingest.stored_settings._current", Snapshot())


@pytest.fixture
def home(settings, tmp_path):
    settings.CIWATCH_HOME = tmp_path / "home"
    settings.CIWATCH_HOME.mkdir()
    return settings.CIWATCH_HOME


@pytest.fixture
def configure(home):
    return (home / "ciwatch.toml").write_text


@pytest.fixture
def clock(monkeypatch):
    with time_machine.travel(NOW) as traveller:
        # When `sync` has only work that is not due yet, the time passes without being waited for.
        hurried = SimpleNamespace(sleep=traveller.shift, monotonic=time.monotonic)
        monkeypatch.setattr("ciwatch.management.catch_up.time", hurried)
        yield traveller


@pytest.fixture
def github(db, home, clock, monkeypatch):
    with SimulatedGitHub(World()) as server:
        monkeypatch.setenv("GITHUB_API_URL", server.url)
        yield server


@pytest.fixture
def project(github, clock):
    return Project(github, clock)


@pytest.fixture
def slack(monkeypatch):
    with stand_ins.Slack() as server:
        monkeypatch.setenv("SLACK_WEBHOOK_URL", server.url)
        yield server


@pytest.fixture
def lark(monkeypatch):
    with stand_ins.Lark(secret="lark-key") as server:
        monkeypatch.setenv("LARK_WEBHOOK_URL", server.url)
        monkeypatch.setenv("LARK_SECRET", "lark-key")
        yield server


@pytest.fixture
def smtp(monkeypatch):
    with stand_ins.Mail() as server:
        monkeypatch.setenv("EMAIL_URL", server.url)
        yield server


@pytest.fixture
def netrc(tmp_path, monkeypatch):
    """The operator has a login for every host."""
    (tmp_path / "netrc").write_text("default login operator password from-netrc\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))


@pytest.fixture(scope="session")
def s3_server():
    with servers.S3() as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with servers.Postgres() as server:
        yield server


@pytest.fixture
def redis():
    with servers.Redis() as server:
        yield server

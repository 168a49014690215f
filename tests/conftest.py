import gc
import os
import socket
import time
from datetime import timedelta
from types import SimpleNamespace
from unittest import mock

import pytest
import time_machine
from django.core.management.commands import migrate
from django.db import connection
from django.test.utils import setup_databases, teardown_databases
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from ciwatch import database
from ciwatch.demo.server import SimulatedGitHub
from ciwatch.demo.world import World
from ingest.stored_settings import Snapshot
from tests.support import servers, stand_ins
from tests.support.building import NOW, Project

pytest_plugins = ["tests.support.selection", "tests.support.ordering"]

hypothesis_settings.register_profile(
    "seeded", derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")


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


@pytest.fixture(scope="session")
def django_db_setup(django_test_environment, django_db_blocker, django_db_modify_db_settings):
    """The tables are made at once, as at a first start. Taking them through every migration takes ten seconds."""
    with django_db_blocker.unblock():
        # Django's own step would be the `migrate` command.
        with mock.patch.object(migrate.Command, "handle", lambda *_arguments, **_options: None):
            made = setup_databases(verbosity=0, interactive=False, serialized_aliases=())
        database.migrate()
        if connection.vendor == "postgresql":
            # Ids run on from test to test. Findings that tie are ordered by keys, in which "100" comes before "99".
            with connection.cursor() as cursor:
                cursor.execute("SELECT setval('ingest_test_id_seq', 1000000)")
    yield
    with django_db_blocker.unblock():
        teardown_databases(made, verbosity=0)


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

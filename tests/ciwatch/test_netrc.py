"""No request carries a login from the operator's ~/.netrc. Signing in and W&B have their own tests of it."""

import re

import pytest

from ciwatch.home import ROOT
from dashboards.notify.channels.http import post
from dashboards.notify.config import Channel
from ingest.github import client
from ingest.storage import links
from tests.support.building import command
from tests.support.stand_ins import Http

pytestmark = pytest.mark.usefixtures("netrc", "db", "home")


@pytest.fixture
def server():
    with Http() as server:
        yield server


def logins(server):
    return [request.headers.get("Authorization") for request in server.received]


def test_a_download_from_github_also_when_it_is_redirected(server, monkeypatch):
    monkeypatch.setenv("GITHUB_API_URL", server.root)
    server.script = [(302, "", {"Location": f"{server.root}/{name}"}) for name in ("signed", "moved")]
    with client.download("/log", 100) as download:
        assert download.file.read() == b"ok"
    assert logins(server) == ["token test-token", None, None]


def test_a_link_from_a_log(server, configure):
    configure(f"[links]\nallow = '{server.root}/'")
    assert links.fetch(server.url, 100) == b"ok"
    assert logins(server) == [None]


def test_a_channel_sends_only_the_login_in_its_address(server, monkeypatch):
    for url in (server.url, server.url.replace("//", "//me:p%40ss@")):
        monkeypatch.setenv("SLACK_WEBHOOK_URL", url)
        post(Channel(type="slack"), b"{}")
    assert logins(server) == [None, "Basic bWU6cEBzcw=="]


def test_an_upload_sends_its_token(server, settings, monkeypatch, tmp_path):
    settings.CIWATCH_URL = server.root
    monkeypatch.setenv("CIWATCH_TOKEN", "ciw_mine")
    server.script = [(201, {"id": 1, "kind": "benchmarks", "new": True, "problems": []}, {})]
    (tmp_path / "results.json").write_text("[]")
    command("upload", tmp_path / "results.json")
    assert logins(server) == ["Bearer ciw_mine"]


def test_every_request_goes_through_the_one_session():
    direct = re.compile(r"(?<![.\w])requests\.(get|post|put|patch|delete|head|request|[Ss]ession)\(")
    sources = [path for name in ("ciwatch", "dashboards", "ingest") for path in (ROOT / name).rglob("*.py")]
    assert [path.name for path in sources if direct.search(path.read_text())] == []

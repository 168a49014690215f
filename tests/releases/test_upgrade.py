"""Today's code on the store of release 68316e7, opened in place and restored from its backup. See README.md."""

import json
import os
import sqlite3
import time
import zipfile
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest
import requests
import time_machine
from lxml import html

from ciwatch.demo.server import SimulatedGitHub
from ingest.work.wiring import pipeline
from tests.releases import history, interface
from tests.support.processes import Installation
from tests.support.stand_ins import Mail, Slack

HERE = Path(__file__).parent
RELEASE = HERE / "68316e7"
DJANGOS_OWN = ("django_", "auth_permission", "sqlite_", "ciwatch_cache")
MOVED_TO_PROBLEMS = {"title", "details", "next_step", "openings", "told_open", "told_fingerprint", "told_at"}
REWRITTEN = {
    "auth_user": {"is_superuser"},
    "dashboards_teststate": {"patterns"},
    "ingest_work": {"key", "tries"},
    "dashboards_finding": MOVED_TO_PROBLEMS,
    "dashboards_schedule": {"next_check"},
}
MOVED_WHOLE = {"dashboards_mute"}
FORGOTTEN = "a cause that only an older reader would give"


def read_tables(home):
    with closing(sqlite3.connect(home / "ciwatch.sqlite3")) as database:
        database.row_factory = sqlite3.Row
        names = [row["name"] for row in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {name: [dict(row) for row in database.execute(f"SELECT * FROM {name} ORDER BY 1")] for name in names}


def unpack(home):
    with zipfile.ZipFile(RELEASE / "home.zip") as archive:
        archive.extractall(home)
    return home


def raw_files(home):
    return {path.relative_to(home): path.read_bytes() for path in home.glob("raw/**/*.zst")}


@dataclass
class Released:
    tables: dict
    raw_files: dict


@dataclass
class Upgrade:
    ciwatch: Installation
    github: SimulatedGitHub
    slack: Slack
    mail: Mail
    migrated: dict  # the tables, before any work was done
    synced: dict


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    home = unpack(tmp_path_factory.mktemp("released"))
    return Released(read_tables(home), raw_files(home))


@pytest.fixture(scope="module", params=["in place", pytest.param("from the backup", marks=pytest.mark.slow)])
def upgrade(request, tmp_path_factory):
    home = tmp_path_factory.mktemp("upgraded")
    offset = history.UPGRADED.timestamp() - time.time()
    with time_machine.travel(history.UPGRADED), SimulatedGitHub(history.tell()) as github:
        with Slack() as slack, Mail() as mail:
            variables = {
                "PYTHONPATH": os.fspath(HERE / "clock"),
                "CLOCK_OFFSET_S": str(offset),
                "GITHUB_API_URL": github.url,
                "SLACK_WEBHOOK_URL": slack.url,
                "EMAIL_URL": mail.url,
                "CIWATCH_DIGEST_TO": history.READER,
                "CIWATCH_LOGIN": "1",
            }
            with Installation(home, **variables) as ciwatch:
                if request.param == "in place":
                    unpack(home)
                    ciwatch.run("token", "list")  # any command migrates
                else:
                    ciwatch.run("restore", RELEASE / "backup.zip")
                migrated = read_tables(home)

                forget_causes(home)
                ciwatch.run("sync")
                upgrade = Upgrade(ciwatch, github, slack, mail, migrated, read_tables(home))
                ciwatch.serve("web", "--processes", 1)
                yield upgrade


def forget_causes(home):
    """Whatever today's readers make of a log, this shows that they have read it."""
    with closing(sqlite3.connect(home / "ciwatch.sqlite3")) as database, database:
        database.execute("UPDATE ingest_failure SET text = ?", [FORGOTTEN])


@pytest.fixture(scope="module")
def signed_in(upgrade):
    with requests.Session() as session:
        url = f"{upgrade.ciwatch.url}/accounts/login/"
        form = dict(html.fromstring(session.get(url).text).forms[-1].fields)
        session.post(url, form | {"login": history.USER, "password": history.PASSWORD})
        yield lambda path: session.get(upgrade.ciwatch.url + path, allow_redirects=False)


def test_the_store_holds_what_these_tests_are_about(released):
    tables = released.tables
    assert len({row["kind"] for row in tables["ingest_work"] if not row["done"]}) >= 20
    assert {row["sent_at"] is None for row in tables["dashboards_alert"]} == {True, False}
    assert {row["log_state"] for row in tables["ingest_job"]} >= {"owed", "stored", "read"}
    assert any(row["is_open"] for row in tables["dashboards_finding"])
    assert tables["dashboards_mute"]


def test_every_stored_value_survives_the_migrations(released, upgrade):
    for name, old_rows in released.tables.items():
        if name.startswith(DJANGOS_OWN) or name in MOVED_WHOLE or not old_rows:
            continue
        columns = old_rows[0].keys() - REWRITTEN.get(name, set())
        before = [{column: row[column] for column in columns} for row in old_rows]
        after = [{column: row[column] for column in columns} for row in upgrade.migrated[name]]
        assert [row for row in before if row not in after] == [], name


def test_each_finding_becomes_a_problem_with_its_words_and_what_was_told(released, upgrade):
    problems = {row["key"]: row for row in upgrade.migrated["dashboards_problem"]}
    for finding in released.tables["dashboards_finding"]:
        problem = problems[finding["key"]]
        for column in MOVED_TO_PROBLEMS - {"details", "next_step"}:
            assert problem[column] == finding[column]

        diagnosis = json.loads(problem["diagnosis"])
        assert [remark["en"] for remark in diagnosis["remarks"]] == json.loads(finding["details"])
        assert diagnosis["next_step"]["en"] == finding["next_step"]
        assert json.loads(problem["heard_by"]) == (["slack"] if finding["told_open"] else [])


def test_a_muted_test_is_in_quarantine_with_all_that_was_said_of_it(released, upgrade):
    (mute,) = released.tables["dashboards_mute"]
    (stay,) = upgrade.migrated["dashboards_stay"]
    assert f"test:{stay['test_id']}" == mute["key"]
    for column in ("repository_id", "author", "note", "link", "until"):
        assert stay[column] == mute[column]


def test_every_raw_file_and_the_settings_survive(released, upgrade):
    assert released.raw_files.items() <= raw_files(upgrade.ciwatch.home).items()
    assert (upgrade.ciwatch.home / "ciwatch.toml").read_text() == history.SETTINGS


def test_every_piece_of_work_still_has_a_kind_and_a_key_that_it_can_read(upgrade):
    kinds = {kind.name: kind for kind in pipeline().kinds}
    for row in upgrade.migrated["ingest_work"]:
        assert str(kinds[row["kind"]].key_type.parse(row["key"])) == row["key"]


def test_the_work_that_was_left_gets_done(upgrade):
    tables = upgrade.synced
    remote = upgrade.github.world.repositories[0]
    assert [row for row in tables["ingest_work"] if row["error"] or (row["essential"] and not row["done"])] == []
    assert {row["id"] for row in tables["ingest_run"]} == set(remote.runs)
    assert {row["id"]: row["log_state"] for row in tables["ingest_job"]} == dict.fromkeys(remote.jobs, "read")

    failed = {job.id for job in remote.jobs.values() if job.conclusion == "failure"}
    assert {row["job_id"] for row in tables["ingest_failure"]} == failed
    assert len(tables["ingest_measurement"]) == history.NIGHTS + 1  # and one was uploaded

    pulls_that_were_owed_a_comment = {pull.number for pull in remote.pulls[1:]}
    assert pulls_that_were_owed_a_comment <= {comment["number"] for comment in remote.comments}


def test_stored_logs_are_read_again_without_a_request(released, upgrade):
    assert released.tables["ingest_failure"]
    assert FORGOTTEN not in {row["text"] for row in upgrade.synced["ingest_failure"]}

    stored = {row["id"] for row in released.tables["ingest_job"] if row["log_state"] in ("stored", "read")}
    paths = [request.path for request in upgrade.github.requests]
    fetched = {int(path.split("/")[-2]) for path in paths if path.endswith("/logs")}
    assert fetched == set(upgrade.github.world.repositories[0].jobs) - stored


def test_what_was_unsent_is_sent_and_nothing_is_told_twice(released, upgrade):
    alerts = upgrade.synced["dashboards_alert"]
    assert all(alert["sent_at"] for alert in alerts)

    subjects = {row["key"]: row["subject"] for row in upgrade.synced["dashboards_finding"]}
    new_alerts = alerts[len(released.tables["dashboards_alert"]) :]
    # Both began while the release was stopped: a nightly's failure, and one error on five pull requests.
    news = [("AssertionError: assert 3 == 4", "opened"), (history.UNSEEN, "opened")]
    assert sorted((subjects[alert["key"]], alert["event"]) for alert in new_alerts) == news

    told = Counter(name for text in upgrade.slack.texts for name in history.BROKEN_SINCE if f"{name} failed" in text)
    assert told == {history.UNSENT: 1, history.UNSEEN: 1}
    assert [letter["To"] for letter in upgrade.mail.letters] == [history.READER]


def test_what_was_open_stays_the_same_open_problem(upgrade):
    def open_ids(tables):
        return {row["id"] for row in tables["dashboards_problem"] if row["is_open"]}

    assert open_ids(upgrade.migrated)
    assert open_ids(upgrade.migrated) <= open_ids(upgrade.synced)


def test_the_account_signs_in_and_finds_its_mute(upgrade, signed_in):
    path = f"/api/v1/quarantine?repo={history.NAME}"
    assert upgrade.ciwatch.get(path).status_code == 401
    assert signed_in(path).text.split() == [history.MUTED_TEST]


def test_the_first_account_becomes_the_administrator(signed_in):
    assert "Add a repository" in signed_in("/settings").text


def test_the_token_still_uploads(upgrade):
    reply = requests.post(
        f"{upgrade.ciwatch.url}/api/v1/results?repo={history.NAME}&commit=1a2b3c4",
        json=[{"name": history.UPLOADED, "unit": "ms", "value": 8}],
        headers={"Authorization": f"Bearer {history.TOKEN}"},
        timeout=60,
    )
    assert reply.status_code == 201


def test_links_that_were_sent_or_saved_still_open(released, signed_in):
    tables = released.tables
    job_id = tables["ingest_failure"][0]["job_id"]
    paths = ["/", "/status", "/alerts", f"/jobs/{job_id}", f"/jobs/{job_id}/log"]
    paths += [row["path"] for row in tables["dashboards_finding"]]
    for page, table in (
        ("runs", "ingest_run"),
        ("tests", "ingest_test"),
        ("files", "ingest_sourcefile"),
        ("benchmarks", "ingest_series"),
        ("digests", "dashboards_digest"),
    ):
        paths.append(f"/{page}/{tables[table][0]['id']}")

    assert {path: signed_in(path).status_code for path in paths} == dict.fromkeys(paths, 200)


def test_every_name_of_the_release_still_exists(db, home, tmp_path):
    promised = set((RELEASE / "interface.txt").read_text().splitlines())
    assert sorted(promised - interface.names(tmp_path)) == []

"""What a release's mutes of tests become."""

import sqlite3
from contextlib import closing

from tests.releases.test_upgrade import read_tables, unpack
from tests.support.processes import Installation

SAID = {"author": "ann", "note": "A race", "link": "https://example.org/7", "until": "2099-01-01 00:00:00"}


def test_a_mute_is_a_stay_and_an_acknowledgement_waits_for_its_problem(tmp_path):
    before = read_tables(unpack(tmp_path))
    taken = {row["key"] for table in ("dashboards_mute", "dashboards_finding") for row in before[table]}
    muted, acknowledged, *_others = (test for test in before["ingest_test"] if f"test:{test['id']}" not in taken)

    with closing(sqlite3.connect(tmp_path / "ciwatch.sqlite3")) as database, database:
        database.executemany(
            "INSERT INTO dashboards_mute (key, repository_id, acknowledged, author, note, link, until)"
            " VALUES (?, ?, ?, ?, ?, ?, ?)",
            [
                (f"test:{test_id}", muted["repository_id"], is_acknowledged, *SAID.values())
                for test_id, is_acknowledged in ((muted["id"], False), (acknowledged["id"], True), (10**6, False))
            ],
        )
    with Installation(tmp_path) as ciwatch:
        ciwatch.run("token", "list")  # any command migrates
    after = read_tables(tmp_path)

    _its_own, stay = after["dashboards_stay"]
    assert stay | SAID | {"test_id": muted["id"], "left_at": None, "by_policy": False} == stay

    (problem,) = [row for row in after["dashboards_problem"] if row["cause"] == f"test:{acknowledged['id']}"]
    assert (problem["is_open"], problem["silence"], problem["silent_until"]) == (False, "acknowledged", SAID["until"])

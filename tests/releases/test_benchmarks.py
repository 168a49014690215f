"""The release's store has no regression and no suspect machine, so this adds their rows as it would have."""

import sqlite3
from contextlib import closing

from tests.releases.test_upgrade import read_tables, unpack
from tests.support.processes import Installation

ACCEPTED = "benchmark:1000:accepted"
MUTED = "benchmark:1000:muted"


def insert(database, table, **row):
    columns = ", ".join(f'"{name}"' for name in row)
    database.execute(f"INSERT INTO {table} ({columns}) VALUES ({', '.join('?' * len(row))})", list(row.values()))


def add_rows(home, tables):
    told = {name: value for name, value in tables["dashboards_finding"][0].items() if name != "id"}
    change = {
        "repository_id": 1000,
        "series_id": tables["dashboards_trend"][0]["series_id"],
        "kind": "regression",
        "drift": False,
        "is_open": True,
        "at": "2026-06-12 00:05:00",
        "confirmed_at": "2026-06-16 00:05:00",
        "sha": "",
        "previous_sha": "",
        "before": 0.09,
        "after": 0.1,
    }
    lapsed = {
        "repository_id": 1000,
        "note": "Exact softmax",
        "link": "",
        "author": "ana",
        "until": "2026-06-01 00:00:00",
    }

    with closing(sqlite3.connect(home / "ciwatch.sqlite3")) as database, database:
        database.execute("DELETE FROM ingest_work WHERE kind IN ('series', 'machines')")
        insert(database, "dashboards_finding", **told | {"key": "runner:gpu-1", "kind": "runner"})
        for key in (ACCEPTED, MUTED):
            insert(database, "dashboards_finding", **told | {"key": key, "kind": "benchmark"})
            insert(database, "dashboards_levelchange", **change, finding_key=key)
            insert(database, "dashboards_mute", **lapsed, key=key, acknowledged=key == ACCEPTED)


def test_an_acknowledged_regression_is_intended_for_good_and_open_findings_are_written_anew(tmp_path):
    add_rows(unpack(tmp_path), read_tables(tmp_path))
    Installation(tmp_path).run("token", "list")  # any command migrates
    tables = read_tables(tmp_path)

    (intended,) = tables["dashboards_intendedchange"]
    assert (intended["author"], intended["note"], intended["after"]) == ("ana", "Exact softmax", 0.1)
    assert (intended["earliest"], intended["latest"]) == ("2026-06-11 00:05:00", "2026-06-16 00:05:00")

    problems = {row["key"]: row for row in tables["dashboards_problem"]}
    life = ("is_open", "hold", "ending", "silence", "told_open")
    assert [problems[ACCEPTED][name] for name in life] == [False, "intended", "reread", "", True]
    assert [problems[MUTED][name] for name in life] == [True, "", "", "muted", True]

    owed = {(row["kind"], row["key"]) for row in tables["ingest_work"] if not row["done"]}
    assert {("series", "1000"), ("machines", "all")} <= owed

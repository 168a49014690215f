"""Taking and finishing work, in plain SQL: it runs for every piece, and the ORM takes longer than the query."""

import time
from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from django.db import connection
from django.utils import timezone

from ingest.work import ANALYSES, BACKFILL, KINDS, LIVE

LEASE = timedelta(seconds=15)
CONTENDERS = 8  # rows tried in turn, when other workers want the same ones
LIVE_EVERY_S = 0.2  # how often a worker that is busy with history looks for live work


class Claim(NamedTuple):
    id: int
    kind: str
    key: str
    repository_id: int | None
    priority: int
    generation: int
    tries: int
    essential: bool


def _listed(kinds: Collection[str]) -> str:
    """The names are ciwatch's own."""
    return ", ".join(f"'{name}'" for name in kinds) or "''"


class Claims:
    def __init__(self, kinds: Collection[str]) -> None:
        asking = [name for name in kinds if KINDS[name].needs_github]
        # The CASE hides these conditions from the planner, which would sort the table rather than walk the index.
        due = f"""
            FROM ingest_work WHERE CASE WHEN
              NOT done AND due_at <= %(now)s AND leased_until <= %(now)s AND kind IN ({_listed(kinds)})
              AND (repository_id IS NULL OR repository_id NOT IN (SELECT id FROM ingest_repository WHERE paused))
              AND (kind NOT IN ({_listed(asking)}) OR priority < COALESCE((
                  SELECT CASE WHEN blocked_until > %(now)s THEN 0
                              WHEN backfill_blocked_until > %(now)s THEN {BACKFILL[0]:d} END
                  FROM ingest_quota), 1000))
            THEN true END
        """
        newest_first = "ORDER BY priority, age"
        self.live = f"{due} AND priority <= {LIVE[1]:d} {newest_first}"
        self.history = f"{due} AND priority >= {BACKFILL[0]:d} {newest_first}"
        analyses = f"{due} AND priority BETWEEN {ANALYSES[0]:d} AND {ANALYSES[1]:d}"
        self.analyses_in_turn = f"{analyses} ORDER BY due_at"  # so that no stage starves
        self.analyses_in_order = f"{analyses} {newest_first}"
        self.no_live_work_until = 0.0

    def take(self, analyses_first: bool) -> Claim | None:
        order = (self.analyses_in_turn, self.history) if analyses_first else (self.history, self.analyses_in_order)
        just_looked = time.monotonic() < self.no_live_work_until
        for rows in (*order, self.live) if just_looked else (self.live, *order):
            if claim := _lease_first(rows):
                return claim
            if rows is self.live:
                self.no_live_work_until = time.monotonic() + LIVE_EVERY_S
        return None


def _lease_first(rows: str) -> Claim | None:
    now, stored, fields = timezone.now(), connection.ops.adapt_datetimefield_value, ", ".join(Claim._fields)
    times, lease = {"now": stored(now), "until": stored(now + LEASE)}, "UPDATE ingest_work SET leased_until = %(until)s"
    if connection.vendor == "postgresql":
        found = _run(f"{lease} WHERE id = (SELECT id {rows} LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING {fields}", times)
        return Claim._make(found[0]) if found else None
    still_due = f"{lease} WHERE id = %(id)s AND leased_until <= %(now)s AND due_at <= %(now)s"
    while found := _run(f"SELECT {fields} {rows} LIMIT {CONTENDERS}", times):
        for claim in map(Claim._make, found):
            if _changed(still_due, times | {"id": claim.id}):
                return claim
    return None


def release_as_done(claim: Claim) -> bool:
    """False if it was owed again meanwhile."""
    return _changed("DELETE FROM ingest_work WHERE id = %(id)s AND generation = %(generation)s", claim._asdict())


def _run(query: str, values: dict[str, Any]) -> Sequence[Any]:
    with connection.cursor() as cursor:
        cursor.execute(query, values)
        return cursor.fetchall()


def _changed(statement: str, values: dict[str, Any]) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(statement, values)
        return bool(cursor.rowcount)

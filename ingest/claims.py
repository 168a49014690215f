"""Taking and finishing work, in plain SQL: it runs for every piece, and the ORM takes longer than the query."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from django.db import connection
from django.utils import timezone

from ingest.work import ANALYSES, BACKFILL, KINDS, LIVE

LEASE = timedelta(seconds=15)
CONTENDERS = 8  # rows tried in turn, when other workers want the same ones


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
        # The empty string keeps the planner on the index by priority, and off the one by kind.
        due = f"""
            SELECT {", ".join(Claim._fields)} FROM ingest_work
            WHERE NOT done AND due_at <= %(now)s AND leased_until <= %(now)s AND kind || '' IN ({_listed(kinds)})
              AND (repository_id IS NULL OR repository_id NOT IN (SELECT id FROM ingest_repository WHERE paused))
              AND (kind NOT IN ({_listed(asking)}) OR priority < COALESCE((
                  SELECT CASE WHEN blocked_until > %(now)s THEN 0
                              WHEN backfill_blocked_until > %(now)s THEN {BACKFILL[0]:d} END
                  FROM ingest_quota), 1000))
        """
        newest_first = f"ORDER BY priority, age LIMIT {CONTENDERS}"
        self.live = f"{due} AND priority <= {LIVE[1]:d} {newest_first}"
        self.history = f"{due} AND priority >= {BACKFILL[0]:d} {newest_first}"
        analyses = f"{due} AND priority BETWEEN {ANALYSES[0]:d} AND {ANALYSES[1]:d}"
        self.analyses_in_turn = f"{analyses} ORDER BY due_at LIMIT {CONTENDERS}"  # so that no stage starves
        self.analyses_in_order = f"{analyses} {newest_first}"

    def take(self, analyses_first: bool) -> Claim | None:
        order = (self.analyses_in_turn, self.history) if analyses_first else (self.history, self.analyses_in_order)
        now, stored = timezone.now(), connection.ops.adapt_datetimefield_value
        times = {"now": stored(now), "until": stored(now + LEASE)}
        for query in (self.live, *order):
            while rows := _run(query, times):
                for claim in map(Claim._make, rows):
                    if _changed(_LEASE, times | {"id": claim.id}):
                        return claim
        return None


_LEASE = """
    UPDATE ingest_work SET leased_until = %(until)s WHERE id = %(id)s AND leased_until <= %(now)s AND due_at <= %(now)s
"""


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

"""Taking and finishing work, in plain SQL: it runs for every piece, and the ORM takes longer than the query."""

import time
from collections.abc import Collection, Mapping
from datetime import timedelta
from typing import Any, NamedTuple

from django.db import connection
from django.utils import timezone

from ingest.work.types import Lane, Priority, WorkKind

LEASE = timedelta(seconds=15)  # renewed while the work goes on, so this is how long a dead worker's piece waits
CONTENDERS = 8  # rows tried in turn, when other workers want the same ones
LIVE_EVERY_S = 0.2  # how often a worker that is busy with history looks for live work


class Claim(NamedTuple):
    """A row of Work as it was before it was claimed."""

    id: int
    kind: str
    key: str
    repository_id: int | None
    priority: int
    generation: int
    claimed: bool
    tries: int
    lapses: int
    waits: int
    set_aside: bool
    error: str

    @property
    def follows_a_lapse(self) -> bool:
        """The last worker to claim it never let go of it."""
        return self.claimed


_COLUMNS = ", ".join(Claim._fields)
_LEASE = "UPDATE ingest_work SET leased_until = %(until)s, claimed = true"


class Claims:
    """Finds the next piece among some kinds of work."""

    def __init__(self, kinds: Collection[WorkKind[Any]]) -> None:
        due = _due(kinds)
        newest_first = "ORDER BY priority, age"
        self.live = f"{due} AND {_in(Lane.LIVE)} {newest_first}"
        self.history = f"{due} AND {_in(Lane.HISTORY)} {newest_first}"
        self.analyses_in_order = f"{due} AND {_in(Lane.ANALYSIS)} {newest_first}"
        self.analyses_in_turn = f"{due} AND {_in(Lane.ANALYSIS)} ORDER BY due_at"  # so that none starves
        self.no_live_work_until = 0.0

    def take(self, analyses_first: bool) -> Claim | None:
        if analyses_first:
            searches = [self.analyses_in_turn, self.history]
        else:
            searches = [self.history, self.analyses_in_order]

        if time.monotonic() < self.no_live_work_until:
            searches.append(self.live)
        else:
            searches.insert(0, self.live)

        for rows in searches:
            if claim := _claim_first(rows):
                if rows is not self.history:
                    self.no_live_work_until = 0  # an analysis may ask for something that the next one would wait for
                return claim
            if rows is self.live:
                self.no_live_work_until = time.monotonic() + LIVE_EVERY_S
        return None


def _due(kinds: Collection[WorkKind[Any]]) -> str:
    """The CASE hides these conditions from the planner, which would sort the table rather than walk the index."""
    needing_github = [kind for kind in kinds if kind.needs_github]
    return f"""
        FROM ingest_work WHERE CASE WHEN
          NOT done AND due_at <= %(now)s AND leased_until <= %(now)s AND kind IN ({_listed(kinds)})
          AND (repository_id IS NULL OR repository_id NOT IN (SELECT id FROM ingest_repository WHERE paused))
          AND (kind NOT IN ({_listed(needing_github)}) OR NOT EXISTS (
              SELECT 1 FROM ingest_quota WHERE blocked_until > %(now)s
                  OR (routine_blocked_until > %(now)s AND priority = {Priority.ROUTINE:d})
                  OR (backfill_blocked_until > %(now)s AND priority >= {Lane.HISTORY.first:d})))
        THEN true END
    """


def _in(lane: Lane) -> str:
    return f"priority BETWEEN {lane.first:d} AND {lane.last:d}"


def _listed(kinds: Collection[WorkKind[Any]]) -> str:
    """The names are ciwatch's own, so they need no escaping."""
    return ", ".join(f"'{kind.name}'" for kind in kinds) or "''"


def _claim_first(rows: str) -> Claim | None:
    now = timezone.now()
    stored_time = connection.ops.adapt_datetimefield_value
    times = {"now": stored_time(now), "until": stored_time(now + LEASE)}
    if connection.vendor == "postgresql":
        return _claim_by_lock(rows, times)
    return _claim_by_race(rows, times)


def _claim_by_lock(rows: str, times: Mapping[str, object]) -> Claim | None:
    """Unless it is materialized, the planner may run the search once for each row, and so lease them all."""
    first = f"WITH before AS MATERIALIZED (SELECT {_COLUMNS} {rows} LIMIT 1 FOR UPDATE SKIP LOCKED)"
    claims = _fetch(f"{first} {_LEASE} FROM before WHERE ingest_work.id = before.id RETURNING before.*", times)
    return claims[0] if claims else None


def _claim_by_race(rows: str, times: Mapping[str, object]) -> Claim | None:
    """SQLite has no row locks. Of the workers that saw a row, the first to update it has it."""
    if_still_due = f"{_LEASE} WHERE id = %(id)s AND leased_until <= %(now)s AND due_at <= %(now)s AND NOT done"
    while candidates := _fetch(f"SELECT {_COLUMNS} {rows} LIMIT {CONTENDERS}", times):
        for claim in candidates:
            if _changes_a_row(if_still_due, {**times, "id": claim.id}):
                return claim
    return None


def delete_unless_enqueued_again(claim: Claim) -> bool:
    statement = "DELETE FROM ingest_work WHERE id = %(id)s AND generation = %(generation)s"
    return _changes_a_row(statement, {"id": claim.id, "generation": claim.generation})


def _fetch(query: str, values: Mapping[str, Any]) -> list[Claim]:
    with connection.cursor() as cursor:
        cursor.execute(query, values)
        return [Claim._make(row) for row in cursor.fetchall()]


def _changes_a_row(statement: str, values: Mapping[str, Any]) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(statement, values)
        return bool(cursor.rowcount)

"""The last few points of many series at once, for a reader who is waiting."""

from collections.abc import Sequence
from datetime import UTC, datetime

from django.db import connection

from dashboards.benchmarks.series import Point, points_in

# Each series is walked back along its index, so a long history costs nothing. The ORM cannot join on that walk's end.
_NEWEST = """
    WITH edge AS (
        SELECT id, (
            SELECT MIN(at) FROM (
                SELECT DISTINCT at FROM ingest_measurement
                WHERE series_id = series.id AND on_default AND at < %(before)s ORDER BY at DESC LIMIT %(times)s
            ) AS newest
        ) AS since
        FROM ingest_series AS series WHERE id IN ({ids})
    ), cutoff AS (
        SELECT at FROM edge CROSS JOIN ingest_measurement
        WHERE series_id = edge.id AND on_default AND at < %(before)s AND at > (SELECT MIN(since) FROM edge)
        ORDER BY at DESC LIMIT 1 OFFSET %(rows)s
    )
    SELECT series_id, attempt, CAST(at AS TEXT), value, sha, run_id, job_id, baseline, runner, processor
    FROM edge CROSS JOIN ingest_measurement
    WHERE series_id = edge.id AND on_default AND at < %(before)s AND at >= since
        AND at >= COALESCE((SELECT at FROM cutoff), since)
"""


def newest_before(series_ids: Sequence[int], moment: datetime, times: int, rows: int) -> dict[int, list[Point]]:
    """On the default branch: each series at its last `times` times, but none older than the `rows` newest of all."""
    statement = _NEWEST.format(ids=", ".join(f"{series_id:d}" for series_id in series_ids))
    before = connection.ops.adapt_datetimefield_value(moment)
    with connection.cursor() as cursor:
        cursor.execute(statement, {"before": before, "times": times, "rows": rows})
        found = cursor.fetchall()

    # Series share their times, and Django would take longer to read each row's than the query takes.
    moments = {text: datetime.fromisoformat(text).replace(tzinfo=UTC) for text in {row[2] for row in found}}
    return points_in((*row[:2], moments[row[2]], *row[3:]) for row in found)

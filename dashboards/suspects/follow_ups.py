"""When suspects are ranked again. dashboards/pipeline.py ties each of these to its event."""

from collections.abc import Iterator
from datetime import timedelta

from django.db import connection

from dashboards.suspects.analysis import EVERY, RUN
from dashboards.suspects.models import Inquiry
from ingest import events
from ingest.work.keys import RepositoryKey
from ingest.work.types import Piece

LATE_START = timedelta(days=1)  # a run may be started on a commit well after it was pushed

# It is asked for each job that is read, and the ORM takes longer to build it than the database to answer.
_BEARS_ON_ANY = """
    SELECT 1 FROM dashboards_inquiry
    WHERE repository_id = %s AND (before_sha = %s OR after_sha = %s OR failed_at >= %s OR ranking IS NULL) LIMIT 1
"""

Pieces = Iterator[Piece[RepositoryKey]]


def run_that_may_tell(event: events.JobsStored | events.JobRead) -> Pieces:
    """A run that is newer than a break, and on a later commit, says nothing of it."""
    run = event.run
    began_at = run.created_at - LATE_START if run.on_default else run.created_at
    with connection.cursor() as cursor:
        stored_time = connection.ops.adapt_datetimefield_value(began_at)
        cursor.execute(_BEARS_ON_ANY, [run.repository_id, run.sha, run.sha, stored_time])
        bears = cursor.fetchone()
    if bears:
        yield Piece(RepositoryKey(run.repository_id), run.repository_id, parts=[f"{RUN}{run.pk}"])


def every_inquiry(event: events.TextsRedacted | events.PermissionGranted | events.HistoryChanged) -> Pieces:
    repository_id = event.repository.pk if isinstance(event, events.PermissionGranted) else event.repository_id
    if Inquiry.objects.filter(repository_id=repository_id).exists():
        yield Piece(RepositoryKey(repository_id), repository_id, parts=[EVERY])

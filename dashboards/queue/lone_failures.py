"""Where many jobs fail anyway, a machine that spoils results shows only as tests that fail nowhere else."""

from datetime import date, datetime
from typing import NamedTuple

import numpy as np
from django.db.models import F, Q

from dashboards.kit.rollups import ONE_DAY
from dashboards.kit.scope import start_of
from dashboards.queue.arrays import Rows
from dashboards.queue.nodes import machine_of
from dashboards.verdicts.mass_failure import IN_MASS_FAILURE
from ingest.models import TestFailure
from ingest.models.base import content_id
from ingest.models.results import QUARANTINED
from ingest.results.legs import Legs

# The stored form, as in machine_days.py. A way to fail is the content id of a test and a signature.
FAILURE = np.dtype([("way", "<i8"), ("runner", "<i8"), ("kind", "<i8"), ("day", "<i4"), ("at", "<f8"), ("job", "<i8")])


class _FailureRow(NamedTuple):
    test_id: int
    signature_id: int
    job_id: int
    job_name: str
    workflow_id: int
    runner: str
    created_at: datetime


def of_day(repository_id: int, day: date) -> Rows:
    """For each way and machine, the first failure among the day's jobs."""
    legs = Legs()
    firsts = {}
    for row in reversed(_oldest_first(repository_id, day)):
        way = content_id(row.test_id, row.signature_id)
        kind = content_id((row.workflow_id, legs.name(row.workflow_id, row.job_name)))
        runner = content_id(machine_of(row.runner))
        firsts[way, runner] = (way, runner, kind, day.toordinal(), row.created_at.timestamp(), row.job_id)
    return np.array(list(firsts.values()), FAILURE)


def among(failures: Rows) -> Rows:
    """One for each job in which a test first failed in a way that it has on no other machine."""
    _ways, first_rows, ways = np.unique(failures["way"], return_index=True, return_inverse=True)
    on_another_machine = failures["runner"] != failures["runner"][first_rows][ways]
    confined = failures[np.bincount(ways, weights=on_another_machine)[ways] == 0]

    oldest_first = confined[np.lexsort((confined["job"], confined["at"]))]
    firsts = oldest_first[np.unique(oldest_first["way"], return_index=True)[1]]
    return firsts[np.unique(firsts["job"], return_index=True)[1]]


def _oldest_first(repository_id: int, day: date) -> list[_FailureRow]:
    start = start_of(day)
    failures = TestFailure.objects.filter(
        # Given a condition on the sessions too, SQLite would go through all of them for each job.
        session__job__repository_id=repository_id,
        session__job__created_at__gte=start,
        session__job__created_at__lt=start + ONE_DAY,
        interrupted=False,
    )
    joined = failures.exclude(IN_MASS_FAILURE | Q(outcome=QUARANTINED)).annotate(
        job_id=F("session__job_id"),
        job_name=F("session__job__name"),
        workflow_id=F("session__run__workflow_id"),
        runner=F("session__job__runner"),
        created_at=F("session__job__created_at"),
    )
    rows = joined.order_by("created_at", "job_id").values_list(*_FailureRow._fields)
    return list(map(_FailureRow._make, rows))

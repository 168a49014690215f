"""What one schedule's page shows beyond its row on the board."""

from collections.abc import Sequence
from typing import NamedTuple

from dashboards.nightly.models import Schedule
from dashboards.nightly.report import NightlyJob
from dashboards.nightly.stored import StreakNight
from dashboards.verdicts.differences import RunDifferences
from ingest.models import Failure
from ingest.parsers.types import Category

SHOWN_STREAK_NIGHTS = 7  # a week


class RedJob(NamedTuple):
    job: NightlyJob
    cause: Failure | None
    changes: RunDifferences | None  # that came with that cause


def red_job(jobs: Sequence[NightlyJob], asked: str) -> RedJob | None:
    """The one that the reader asked for, or else the most pressing."""
    red = [job for job in jobs if job.streak]
    if not red:
        return None

    job = next((job for job in red if job.job == asked), red[0])
    causes = Failure.objects.filter(job_id=job.job_id or 0).exclude(signature__category=Category.CANCELLED)
    return RedJob(job, causes.select_related("signature", "job").first(), job.changes_with_error or job.changes)


def latest_streak_nights(schedule: Schedule) -> list[StreakNight]:
    """Newest first."""
    return schedule.streak_nights[-SHOWN_STREAK_NIGHTS:][::-1]

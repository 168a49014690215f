"""What one schedule's page shows beyond its row on the board."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from dashboards.kit import words
from dashboards.nightly.models import Schedule
from dashboards.nightly.stored import LegNight, StreakNight
from dashboards.verdicts.streaks import current_streak
from dashboards.verdicts.types import Verdict
from ingest.models import Failure
from ingest.parsers.types import Category

SHOWN_STREAK_NIGHTS = 7  # a week


@dataclass
class LegRow:
    job: str
    state: str
    red: int  # its own streak
    dues: list[datetime]
    nights: list[LegNight | None]  # one for each due time


def leg_rows(schedule: Schedule) -> list[LegRow]:
    """A leg that has just broken comes before one that has always been red, and green legs come last."""
    rows = []
    for family, nights in schedule.legs.items():
        verdicts = [night.verdict for night in nights if night]
        streak = len(current_streak(verdicts))
        dues = [night.due for night in schedule.nights[-len(nights) :]]
        rows.append(LegRow(job=family, state=_leg_state(verdicts, streak), red=streak, dues=dues, nights=nights))

    return sorted(rows, key=lambda row: (row.red == 0, row.red, row.job))


def _leg_state(verdicts: Sequence[Verdict], streak: int) -> str:
    if not streak:
        return ""
    if Verdict.PASSED not in verdicts:
        return "always red"
    return f"red for {words.count(streak, 'night')}"


def latest_streak_nights(schedule: Schedule) -> list[StreakNight]:
    """Newest first."""
    return schedule.streak_nights[-SHOWN_STREAK_NIGHTS:][::-1]


def why_red(schedule: Schedule) -> Failure | None:
    """A cause from the streak's last night: the new one, if there is one."""
    if not schedule.streak_nights:
        return None
    last_red = schedule.streak_nights[-1]

    causes = Failure.objects.filter(job__run_id=last_red.run_id).exclude(signature__category=Category.CANCELLED)
    if last_red.new_failure_job_id:
        causes = causes.filter(job_id=last_red.new_failure_job_id)
    return causes.select_related("signature", "job").order_by("-job__attempt", "job_id").first()

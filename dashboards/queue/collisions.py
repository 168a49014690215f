"""Schedules that usually start in one hour, and wait for it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC
from statistics import fmean

from dashboards.queue.advice import WORTH_ADVICE_S
from dashboards.queue.jobs import FleetJob
from dashboards.queue.machines import Machine
from dashboards.queue.shapes import Collision

HOUR_S = 3600
HOURS_A_DAY = 24
MIN_STARTS = 3  # jobs in one hour of the day, and at least half of the workflow's, before that hour is its habit
QUIET_HOURS = 3  # a schedule that is moved needs room to run, not only to start


def find_collisions(jobs: Sequence[FleetJob], machines: Sequence[Machine]) -> list[Collision]:
    by_workflow = defaultdict(list)
    for job in jobs:
        if job.event == "schedule" and job.runner and job.attempt == 1:
            by_workflow[job.workflow].append(job)

    workflows_by_hour = defaultdict(list)
    for workflow in sorted(by_workflow):
        hour = _usual_hour(by_workflow[workflow])
        if hour is not None:
            workflows_by_hour[hour].append(workflow)

    quietest = _quietest_hour(machines)
    collisions = []
    for hour, workflows in sorted(workflows_by_hour.items()):
        if len(workflows) == 1 or hour == quietest:
            continue

        waits: list[int] = []
        for workflow in workflows:
            waits.extend(job.wait_s or 0 for job in by_workflow[workflow])

        wait_mean_s = round(fmean(waits))
        if wait_mean_s >= WORTH_ADVICE_S:
            collision = Collision(
                hour_utc=hour, workflows=workflows, wait_mean_s=wait_mean_s, quieter_hour_utc=quietest
            )
            collisions.append(collision)
    return collisions


def _usual_hour(jobs: Sequence[FleetJob]) -> int | None:
    starts = Counter(job.created_at.astimezone(UTC).hour for job in jobs)
    hour, times = starts.most_common(1)[0]
    return hour if times >= max(MIN_STARTS, len(jobs) / 2) else None


def _quietest_hour(machines: Sequence[Machine]) -> int:
    """In UTC. The first of the least busy hours in a row."""
    busy_s = _busy_s_by_hour(machines)
    two_days = busy_s + busy_s  # so that the hours may run past midnight
    return min(range(HOURS_A_DAY), key=lambda hour: sum(two_days[hour : hour + QUIET_HOURS]))


def _busy_s_by_hour(machines: Sequence[Machine]) -> list[float]:
    busy_s = [0.0] * HOURS_A_DAY
    for machine in machines:
        for start, end in machine.busy:
            first_hour = int(start // HOUR_S)
            last_hour = int(end // HOUR_S)
            for hour in range(first_hour, last_hour + 1):
                overlap = min(end, (hour + 1) * HOUR_S) - max(start, hour * HOUR_S)
                busy_s[hour % HOURS_A_DAY] += overlap
    return busy_s

"""Roll-ups outlive their jobs and cannot be rebuilt, so how they are stored must not change."""

import json
import struct
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

from django.db.models import TextField
from django.db.models.functions import Cast

from ciwatch.demo.world import Step
from dashboards.queue import half_hours
from dashboards.queue.models import JobCounts, RunnerDay
from tests.support.building import ago


def test_a_machines_counts_are_an_array_of_five(project):
    for hours in (1, 2, 3):
        project.push(ago(1, hours=hours), Step("Work", 60))
    project.push(ago(1, hours=4), Step("Work", 60, ["No space left on device"], "failure"))
    project.push(ago(1, hours=5), Step("Work", 60, ["ValueError: bad"], "failure"))
    project.sync()

    day = RunnerDay.objects.annotate(text=Cast("by_job", TextField())).get()
    assert list(json.loads(day.text).values()) == [[5, 2, 1, 3, 180]]
    assert list(day.by_job.values()) == [JobCounts(jobs=5, failures=2, faults=1, passes=3, passed_seconds=180)]


def test_half_hours_are_48_counts_and_then_48_sums():
    packed = half_hours.pack([half_hours.Wait(datetime(2026, 6, 15, 0, 40, tzinfo=UTC), 90)])

    numbers = struct.unpack("<96f", packed)
    assert {index: number for index, number in enumerate(numbers) if number} == {1: 1, 49: 90}


def test_a_half_hour_falls_in_its_local_hour():
    monday = date(2026, 6, 15)
    packed = half_hours.pack([half_hours.Wait(datetime(2026, 6, 15, 0, 40, tzinfo=UTC), 90)])

    def hour_of_week(zone):
        hours = half_hours.by_hour_of_week({monday: packed}, ZoneInfo(zone))
        return [hour.mean_s for hour in hours].index(90)

    assert hour_of_week("Asia/Kolkata") == 6
    assert hour_of_week("America/Los_Angeles") == 6 * 24 + 17

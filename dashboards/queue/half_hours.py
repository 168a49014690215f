"""A UTC day's waits by the half hour, which is fine enough to lay them on the hours of nearly any time zone."""

from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

HOURS_A_WEEK = 7 * 24
_HALF_HOURS = 48
_HALF_HOUR = timedelta(minutes=30)

# As stored: the jobs of each half hour, and then the seconds that they waited.
_DAY = np.dtype([("jobs", "<f4", _HALF_HOURS), ("wait_s", "<f4", _HALF_HOURS)])


class Wait(NamedTuple):
    created_at: datetime
    seconds: int


class HourOfWeek(NamedTuple):
    jobs: float
    wait_s: float

    @property
    def mean_s(self) -> float | None:
        return self.wait_s / self.jobs if self.jobs else None


def pack(waits: Iterable[Wait]) -> bytes:
    jobs = [0] * _HALF_HOURS
    wait_s = [0] * _HALF_HOURS
    for wait in waits:
        created = wait.created_at.astimezone(UTC)
        half_hour = created.hour * 2 + created.minute // 30
        jobs[half_hour] += 1
        wait_s[half_hour] += wait.seconds
    return np.array((jobs, wait_s), _DAY).tobytes()


def by_hour_of_week(packed_by_day: Mapping[date, bytes], zone: tzinfo) -> list[HourOfWeek]:
    """From Monday's first hour, in that time zone. A day may hold several packed roll-ups, end to end."""
    jobs = np.zeros(HOURS_A_WEEK)
    wait_s = np.zeros(HOURS_A_WEEK)
    for day, packed in packed_by_day.items():
        stored = np.frombuffer(packed, _DAY)
        hours = _hours_of_week(day, zone)
        np.add.at(jobs, hours, stored["jobs"].sum(axis=0))
        np.add.at(wait_s, hours, stored["wait_s"].sum(axis=0))
    return list(map(HourOfWeek, jobs.tolist(), wait_s.tolist()))


def lag_in(zone: tzinfo) -> timedelta:
    """By which the hours here begin late, in the few zones that are a quarter of an hour off the half hours."""
    return (datetime.now(zone).utcoffset() or timedelta()) % _HALF_HOUR


def _hours_of_week(day: date, zone: tzinfo) -> NDArray[np.int_]:
    """Where each of a day's half hours falls."""
    midnight = datetime.combine(day, time(), UTC)

    def shift(half_hour: int) -> int:
        return ((midnight + half_hour * _HALF_HOUR).astimezone(zone).utcoffset() or timedelta()) // _HALF_HOUR

    clocks_change = shift(0) != shift(_HALF_HOURS - 1)
    shifts = [shift(half_hour) for half_hour in range(_HALF_HOURS)] if clocks_change else [shift(0)]
    return (day.weekday() * _HALF_HOURS + np.arange(_HALF_HOURS) + shifts) // 2 % HOURS_A_WEEK

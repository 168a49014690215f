"""Which jobs a report's own time and host allow."""

from functools import lru_cache

from ingest.models import Job
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Stamp

Jobs = dict[int, Job]  # by their ids

DRIFT_S = 30  # between a machine's clock and GitHub's
DAY_S = 86400
ZONE_STEP_S = 1800  # zones are whole or half hours from UTC, but for Nepal's and a few islands'
_NUMBER = Pattern(r"\d+")


def possibly_running(stamp: Stamp, jobs: Jobs) -> Jobs:
    """A time without an offset may be in any zone. One that fits no job may still have the right time of day."""
    if not stamp.at:
        return jobs
    if stamp.has_zone:
        return running_in_utc(stamp, jobs)
    return _running(stamp, jobs, ZONE_STEP_S)


def running_in_utc(stamp: Stamp, jobs: Jobs) -> Jobs:
    """Most machines, and nearly all containers, keep UTC."""
    return _running(stamp, jobs) or _running(stamp, jobs, DAY_S)


def by_the_second(stamp: Stamp, jobs: Jobs) -> Jobs:
    """For the jobs of one machine, of which the next starts as soon as the last has ended."""
    return _running(stamp, jobs, DAY_S, drift_s=0)


def _running(stamp: Stamp, jobs: Jobs, step_s: int | None = None, drift_s: int = DRIFT_S) -> Jobs:
    """Those that ran all the while, if the report's clock may be off by any number of such steps."""
    running = {}
    for job_id, job in jobs.items():
        if not (stamp.at and job.started_at and job.completed_at):
            continue
        into_job_s = (stamp.at - job.started_at).total_seconds() + drift_s
        if step_s:
            into_job_s %= step_s
        room_s = (job.completed_at - job.started_at).total_seconds() + 2 * drift_s - stamp.seconds
        if 0 <= into_job_s <= room_s:
            running[job_id] = job
    return running


def on_host(stamp: Stamp, jobs: Jobs) -> Jobs:
    """Several runners on one machine are often named after it, as in `gpu-7-a`."""
    host = _short(stamp.host)
    if not host:
        return {}

    found = {}
    for job_id, job in jobs.items():
        runner = _short(job.runner)
        if host in (runner, _short(job.notes.node)) or runner.startswith((f"{host}-", f"{host}_")):
            found[job_id] = job
    return found


def not_on_other_hosts(stamp: Stamp, jobs: Jobs) -> Jobs:
    """A report from `gpu-7` is not from the runner `gpu-4`. A container's name says nothing."""
    host = _short(stamp.host)
    if not host:
        return jobs
    return {job_id: job for job_id, job in jobs.items() if _shape(_short(job.runner)) != _shape(host)}


def _short(name: str) -> str:
    return name.lower().partition(".")[0]


@lru_cache(maxsize=2000)  # every file is compared with every job
def _shape(name: str) -> str:
    return _NUMBER.sub("0", name)

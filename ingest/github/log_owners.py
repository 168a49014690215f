"""Which job wrote a log in a run's archive. The archive gives no ids and mangles names, so the log itself must say."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from ingest.models import Job
from ingest.parsers.patterns import Pattern

HEAD_BYTES = 256 * 2**10  # the runner names the job before any step has printed a line
TAIL_BYTES = 64 * 2**10  # after its last words, the runner lists the processes that it ends
CLOCK_SLACK = timedelta(minutes=5)  # a runner whose clock is further off cannot sign in
MASK = "***"  # what GitHub puts for a secret, even within a name
OLD_NAME_LENGTH = 90  # at which the older service cuts an entry's name

_LAST_WORDS = b"Cleaning up orphan processes"
_JOB_LOG = Pattern(r"(?s)-?\d+_([^/]*)\.txt")  # the others are in folders, and hold single steps
_STAMP = r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.\d+)?Z "
_FIRST_STAMP = Pattern(rf"^\x{{feff}}?{_STAMP}")
_JOB_NAME = Pattern(rf"(?m)^\x{{feff}}?{_STAMP}Complete job name: (.*)$")
_RUNNER_NAME = Pattern(rf"(?m)^\x{{feff}}?{_STAMP}Runner name: '(.*)'\r?$")


class _Heading(NamedTuple):
    began_at: datetime
    job: str  # empty if the log does not say, as when the job failed while it was set up
    runner: str  # GitHub's own runners do not say


def runs_to_its_end(log: bytes) -> bool:
    """A log that is cut short looks like that of a lost runner, and only the job's own log can tell which it is."""
    return _LAST_WORDS in log[-TAIL_BYTES:]


def is_job_log(entry_name: str) -> bool:
    return bool(_JOB_LOG.fullmatch(entry_name))


class LogOwners:
    """Give it the jobs of all of a run's attempts: a re-run's archive may hold the logs of an earlier one."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self._jobs = [job for job in jobs if not job.is_copy and job.conclusion != "skipped"]
        self._by_name: dict[str, list[Job]] = defaultdict(list)
        for job in self._jobs:
            self._by_name[job.name.strip()].append(job)

    def owner_of(self, entry_name: str, log: bytes) -> Job | None:
        """None unless exactly one job fits."""
        heading = _heading(log[:HEAD_BYTES].decode(errors="replace"))
        if not heading:
            return None

        if heading.job and MASK not in heading.job and heading.job in self._by_name:
            named = self._by_name[heading.job]
        else:
            named = self._named_like(entry_name)
        fitting = [job for job in named if _fits(job, heading)]
        return fitting[0] if len(fitting) == 1 else None

    def _named_like(self, entry_name: str) -> list[Job]:
        match = _JOB_LOG.fullmatch(entry_name)
        if not match:
            return []
        letters = _letters(match[1])
        may_be_cut = len(match[1].encode("utf-16-le", errors="replace")) // 2 >= OLD_NAME_LENGTH - 1
        if may_be_cut:
            return [job for job in self._jobs if _letters(job.name).startswith(letters)]
        return [job for job in self._jobs if _letters(job.name) == letters]


def _heading(head: str) -> _Heading | None:
    """Only the first line of each form is the runner's. A step can print the same words."""
    stamp = _FIRST_STAMP.match(head)
    if not stamp:
        return None
    try:
        began_at = datetime.fromisoformat(f"{stamp[1]}Z")
    except ValueError:
        return None

    set_up, _, _steps = head.partition("##[group]Run ")
    job = _JOB_NAME.search(set_up)
    runner = _RUNNER_NAME.search(set_up)
    return _Heading(began_at, job=job[2].strip() if job else "", runner=runner[2] if runner else "")


def _fits(job: Job, heading: _Heading) -> bool:
    if heading.runner and job.runner and MASK not in heading.runner and heading.runner != job.runner:
        return False
    if job.completed_at and heading.began_at > job.completed_at + CLOCK_SLACK:
        return False
    if job.status == "completed" and not job.ran:
        return False
    return heading.began_at >= (job.started_at or job.created_at) - CLOCK_SLACK


def _letters(name: str) -> str:
    """What either way of mangling a name leaves alone."""
    return "".join(filter(str.isalnum, name))

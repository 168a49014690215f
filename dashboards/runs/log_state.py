"""Why a job's log has not been read, in words."""

from dataclasses import dataclass

from ingest.models import Job, LogState, Work
from ingest.work import kinds
from ingest.work.keys import JobKey

_SET_ASIDE = {
    kinds.FETCH_LOG.name: "The log could not be fetched, so ciwatch has set it aside, and tries again now and then",
    kinds.READ_JOB.name: "The log could not be read, so ciwatch has set it aside, and tries again now and then",
}
_READING_AGAIN = "The log is about to be read again, so what this page says may change"
_COMPARING = "The log has arrived, and is read as soon as those of the job's last passes have"


@dataclass(frozen=True)
class LogStanding:
    sentence: str = ""  # empty if the log has been read, and no more is owed
    error: str = ""  # of work that was set aside
    is_changing: bool = False  # so the page is worth refreshing


def standing_of(job: Job) -> LogStanding:
    names = [*_SET_ASIDE, kinds.AWAIT_PASSES.name]
    owed = list(Work.objects.filter(kind__in=names, key=str(JobKey(job.pk)), done=False).order_by("kind"))
    for work in owed:
        if work.set_aside and work.kind in _SET_ASIDE:
            return LogStanding(_SET_ASIDE[work.kind], work.error)

    if job.log_state == LogState.READ:
        return LogStanding(_READING_AGAIN, is_changing=True) if owed else LogStanding()
    if any(work.kind == kinds.AWAIT_PASSES.name for work in owed):
        return LogStanding(_COMPARING, is_changing=True)
    return LogStanding(job.get_log_state_display(), is_changing=job.log_state in (LogState.OWED, LogState.STORED))

"""What a demo that carries on does before it serves a page, so that none shows its pause as trouble."""

from contextlib import suppress

from ingest.errors import NotYet
from ingest.github.runs import fetch_jobs
from ingest.models import Job
from ingest.work.activity import activity
from ingest.work.keys import RunKey
from ingest.work.kinds import POLL
from ingest.work.types import Priority, Task
from ingest.work.wiring import pipeline
from ingest.work.worker import Worker

POLLS_S = 20  # at most
TURN_S = 0.2


def do_what_is_overdue() -> None:
    Worker([POLL]).drain(POLLS_S)  # or the pages would warn that GitHub is not being checked
    _look_at_jobs_that_were_going()
    _give_stalled_stages_a_turn()


def _look_at_jobs_that_were_going() -> None:
    """Workers take the newest runs first, and until they came to these, each would seem to have run for days."""
    going = Job.objects.filter(is_live=True, repository__paused=False)
    for run_id, repository_id in set(going.values_list("run_id", "repository_id")):
        with suppress(NotYet):
            fetch_jobs(Task(RunKey(run_id), repository_id, Priority.URGENT))


def _give_stalled_stages_a_turn() -> None:
    """Work that was left at the stop has been due ever since, which the pages take for a worker that is stuck."""
    for each in activity():
        if each.stalled:
            Worker([kind for kind in pipeline().kinds if kind.stage == each.stage]).drain(TURN_S)

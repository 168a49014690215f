"""Why a run cannot be run again, each in a sentence of its own: as far as is known here, and as GitHub says."""

from datetime import timedelta

from django.utils import timezone

from ingest.github.client import Refused
from ingest.models import RED, Run

RERUN_WITHIN = timedelta(days=30)
MAX_RERUNS = 50

RUNNING = "The run is already running; wait until it has ended."
TOO_OLD = "GitHub re-runs nothing that began over 30 days ago; start a new run."
TOO_OFTEN = "GitHub re-runs a run 50 times at most; start a new one."
NOT_RETRIED = "GitHub says that this run cannot be retried, as when no job of it ran; start a new run."
NOTHING_FAILED = "The run has no failed jobs to re-run."
GONE = "GitHub no longer has this run, or hides it from ciwatch's token; check the token with `ciwatch doctor`."
ARCHIVED = "The repository is archived, so nothing can run in it."
RATE_LIMITED = "The rate limit of ciwatch's GitHub token is used up; try again when it has reset."

_BY_WORDS = {
    "already running": RUNNING,
    "over a month ago": TOO_OLD,
    "over 30 days": TOO_OLD,
    "maximum": TOO_OFTEN,
    "cannot be retried": NOT_RETRIED,
    "cannot be rerun": NOT_RETRIED,
    "archived": ARCHIVED,
}


def foreseen(run: Run, attempt: int) -> str:
    """Empty if nothing about the run itself speaks against it."""
    if attempt < run.attempt:
        return f"It has already been re-run: attempt {run.attempt} is the latest."
    if attempt > run.attempt:
        return f"It has no attempt {attempt}; attempt {run.attempt} is the latest."
    if not run.finished:
        return RUNNING
    if run.conclusion == "startup_failure":
        return NOT_RETRIED
    if run.conclusion not in RED:
        return NOTHING_FAILED
    if timezone.now() - run.created_at > RERUN_WITHIN:
        return TOO_OLD
    return TOO_OFTEN if run.attempt > MAX_RERUNS else ""


def explained(refusal: Refused) -> str:
    """A missing permission never gets here: `write` has its own sentence for that."""
    if refusal.is_gone:
        return GONE
    for words, sentence in _BY_WORDS.items():
        if words in refusal.reason.lower():
            return sentence
    return f"GitHub refused with {refusal.status}: “{refusal.reason}”. Try it on GitHub."

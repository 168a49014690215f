"""The text of a job's log or of a stored file."""

from dataclasses import dataclass

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from dashboards.kit.pages import Page, find, page
from dashboards.kit.scope import Scope, whole_number
from dashboards.runs import evidence, excerpt
from dashboards.runs.log_state import standing_of
from ingest.models import RED, Failure, Job, LogState, SourceFile
from ingest.parsers.logs.novelty import NO_BASELINE, Baseline
from ingest.results.corrections import CATEGORIES
from ingest.storage import raw
from ingest.work import kinds
from ingest.work.keys import JobKey
from ingest.work.queue import enqueue
from ingest.work.types import Piece, Priority

FETCHABLE = (LogState.UNWANTED, LogState.OWED)


@dataclass
class Shown:
    """What the page shows of a stored text: a window on it, or the lines that a search found."""

    window: excerpt.Window | None = None
    matches: excerpt.Matches | None = None
    gone: bool = False  # the raw store no longer has it


def _focus(scope: Scope, cause: Failure | None = None) -> excerpt.Focus:
    line = cause.line if cause else None
    if scope.get("line"):
        line = whole_number(scope.get("line"), "The line")

    # The links to the start and to earlier and later lines name a line, but only as a place to look.
    is_chosen = line is not None and line > 1 and not scope.get("browse")
    return excerpt.Focus(
        line=line or 1,
        chosen=line if is_chosen else None,
        evidence=evidence.numbers_of(cause),
        link="?new=1&" if scope.get("new") else "?",
    )


def _read(scope: Scope, raw_key: str, focus: excerpt.Focus, baseline: Baseline = NO_BASELINE) -> Shown:
    search = scope.get("q").strip().partition("\n")[0]
    try:
        with raw.opened(raw_key) as stream:
            if search:
                return Shown(matches=excerpt.search(stream, search))
            if baseline:
                return Shown(window=excerpt.new_window(stream, focus, baseline))
            return Shown(window=excerpt.window(stream, focus))
    except FileNotFoundError:
        return Shown(gone=True)


@page("failures")
def show_log(_request: HttpRequest, scope: Scope, job_id: int) -> Page:
    jobs = Job.objects.select_related("repository", "run", "failure__signature", "failure__correction")
    job = find(scope, jobs, pk=job_id)
    focus = _focus(scope, job.cause)
    passes = evidence.passes_of(job) if job.has_log and scope.get("new") else None
    baseline = passes.baseline if passes else NO_BASELINE
    standing = standing_of(job)

    context = {
        "job": job,
        "cause": job.cause,
        "focus": focus,
        "passes": passes,
        "shown": _read(scope, job.raw_key, focus, baseline) if job.has_log else Shown(),
        "standing": standing,
        "fetchable": job.log_state in FETCHABLE,
        "categories": CATEGORIES if job.conclusion in RED else (),
    }
    return Page("runs/log.html", f"Log of {job.name}", context, live=standing.is_changing)


@page("failures")
def show_file(_request: HttpRequest, scope: Scope, file_id: int) -> Page:
    file = find(scope, SourceFile.objects.all(), pk=file_id)
    focus = _focus(scope)
    context = {
        "file": file,
        "focus": focus,
        "shown": _read(scope, file.raw_key, focus) if file.stored else Shown(),
    }
    return Page("runs/log.html", file.name, context)


@require_POST
@page("failures")
def fetch_log(_request: HttpRequest, scope: Scope, job_id: int) -> HttpResponse:
    found = find(scope, Job.objects.all(), pk=job_id)
    with transaction.atomic():
        unfetched = Job.objects.filter(pk=job_id, log_state__in=FETCHABLE)
        if unfetched.update(log_state=LogState.OWED):
            enqueue(kinds.FETCH_LOG, Piece(JobKey(job_id), found.repository_id, Priority.URGENT))
    return redirect("log", job_id)

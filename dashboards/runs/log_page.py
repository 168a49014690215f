"""The text of a job's log or of a stored file."""

from dataclasses import dataclass

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from dashboards.kit.pages import Page, find, page
from dashboards.kit.scope import Scope, whole_number
from dashboards.runs import excerpt
from ingest.models import Job, LogState, SourceFile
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


def _read(scope: Scope, raw_key: str, default_line: int = 1) -> Shown:
    search = scope.get("q").strip().partition("\n")[0]
    line = default_line
    if scope.get("line"):
        line = whole_number(scope.get("line"), "The line")

    # The links to earlier and later lines name a line, but only as a place to look.
    marked = line > 1 and not scope.get("browse")

    try:
        with raw.opened(raw_key) as stream:
            if search:
                return Shown(matches=excerpt.search(stream, search))
            return Shown(window=excerpt.window(stream, line, marked))
    except FileNotFoundError:
        return Shown(gone=True)


def _line_of_cause(job: Job) -> int:
    if job.cause and job.cause.line:
        return job.cause.line
    return 1


@page("failures")
def show_log(_request: HttpRequest, scope: Scope, job_id: int) -> Page:
    job = find(scope, Job.objects.select_related("repository", "failure"), pk=job_id)
    context = {
        "job": job,
        "cause": job.cause,
        "shown": _read(scope, job.raw_key, _line_of_cause(job)) if job.has_log else Shown(),
        "fetchable": job.log_state in FETCHABLE,
    }
    return Page("runs/log.html", f"Log of {job.name}", context, live=job.log_state == LogState.OWED)


@page("failures")
def show_file(_request: HttpRequest, scope: Scope, file_id: int) -> Page:
    file = find(scope, SourceFile.objects.all(), pk=file_id)
    context = {
        "file": file,
        "shown": _read(scope, file.raw_key) if file.stored else Shown(),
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

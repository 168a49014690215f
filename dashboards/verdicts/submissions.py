"""Runs that hand their work to another scheduler, so that green only means submitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from dashboards.verdicts.final_jobs import final_jobs
from dashboards.verdicts.runs import marker
from ingest.github.lookups import comments_on
from ingest.models import Measurement, Run
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import MarkerKind
from ingest.work.keys import Asker

RESULTS_WITHIN = timedelta(days=3)  # long enough for a cluster's queue over a weekend
ASK_EVERY = timedelta(minutes=10)  # meanwhile; each time costs a request

_RESULT_WORD = Pattern(r"(?i)(?:^|[^\pL\pN_])(results?)(?:$|[^\pL\pN_])")
_IMAGE_LINK_OR_TABLE = Pattern(r"(?i)!\[|https?://|\|")
_IMAGE = Pattern(r"(?s)!\[.*\]\(")


@dataclass
class Submission:
    run: Run
    comment_url: str = ""  # of the comment that holds its results
    uploaded: bool = False  # its results were sent to ciwatch


def submissions(runs: Sequence[Run], ask: bool = False) -> list[Submission]:
    """Those among `runs`. With `ask`, GitHub is asked for comments that may have come since."""
    of_pull_requests = [run for run in runs if run.pull_request]
    jobs = final_jobs(of_pull_requests)

    found = []
    for run in of_pull_requests:
        if any(marker(job, MarkerKind.SUBMITTED) for job in jobs[run.pk]):
            found.append(Submission(run, comment_url=_result_url(run, ask), uploaded=_has_upload(run)))
    return found


def _result_url(run: Run, ask: bool) -> str:
    asker = Asker() if ask else None
    for comment in comments_on(run.repository_id, run.pull_request or 0, asker, _max_age(run)):
        if comment.at <= run.created_at:
            continue
        if comment.text.startswith("/"):
            break  # another request, which the later comments answer
        if holds_results(comment.text):
            return comment.url if comment.url.startswith("http") else ""
    return ""


def _max_age(run: Run) -> timedelta:
    """Of the comments that are known. Once the wait is over, any that were fetched after its end will do."""
    waited = timezone.now() - run.updated_at
    if waited < RESULTS_WITHIN:
        return ASK_EVERY
    return waited - RESULTS_WITHIN


def holds_results(comment: str) -> bool:
    """It shows an image, or says "result" and then gives a link or a table."""
    if _IMAGE.search(comment):
        return True

    word = _RESULT_WORD.search(comment)
    if not word:
        return False
    return bool(_IMAGE_LINK_OR_TABLE.search(comment[word.end(1) :]))


def _has_upload(run: Run) -> bool:
    uploads = Measurement.objects.filter(
        series__repository_id=run.repository_id,
        pull_request=run.pull_request,
        on_default=False,
        job_id=None,
        at__gte=run.created_at,
    )
    return uploads.exists()

"""Listing a run's jobs, page by page. Each page has its ETag, so one that has not changed is free."""

from datetime import timedelta

from django.utils import timezone

from ingest.github import client
from ingest.github.payloads import JobPayload
from ingest.github.replies import remember
from ingest.models import CachedReply, Run
from ingest.models.base import content_id
from ingest.models.fetching import SeenJobPages, SeenPage

# GitHub answers 502 to a large page of jobs, often every time. After each failure the next of these is tried.
PAGE_SIZES = (100, 50, 25, 10)
SMALLER_PAGES_FOR = timedelta(hours=6)  # for the workflow's other runs; the failure may have been a passing one
SMALLEST_USUAL_SIZE = 25  # needing less is more likely an outage
CONCLUSIONS_OF_JOBS = ("success", "failure", "timed_out")
MAX_JOBS = 20_000


class JobPages:
    """What was read stays here if `read` fails, so that it can be stored and need not be paid for again."""

    def __init__(self, run: Run, before: SeenJobPages, failures: int) -> None:
        self._run = run
        self._usual_size = _usual_size(run)
        # After the smallest size comes the largest again, so that an outage does not leave every run on tiny pages.
        size = min(self._usual_size, before.size or self._usual_size, PAGE_SIZES[failures % len(PAGE_SIZES)])
        self.seen = SeenJobPages(size, list(before.pages) if size == before.size else [])
        self.payloads: list[JobPayload] = []  # of the pages that have changed
        self.cost = 0
        self.is_gone = False

    @property
    def may_lack_jobs(self) -> bool:
        """Whether the listing holds fewer than it says, or none though the run's conclusion suggests some."""
        rows = sum(page.rows for page in self.seen.pages)
        if self.is_gone or not rows:
            return self._run.conclusion in CONCLUSIONS_OF_JOBS
        return rows < self.seen.pages[-1].total

    def read(self) -> None:
        try:
            for index in range(MAX_JOBS // self.seen.size):
                if not self._read_page(index).has_next:
                    del self.seen.pages[index + 1 :]
                    return
        except client.Refused as refusal:
            if not refusal.is_gone:
                raise
            self.is_gone = True

    def _read_page(self, index: int) -> SeenPage:
        known = self.seen.pages[index] if index < len(self.seen.pages) else None
        path = f"{self._run.repository.api_path}/actions/runs/{self._run.pk}/jobs"
        query = {"filter": "all", "per_page": self.seen.size, "page": index + 1}
        reply = client.request("GET", path, query, known.etag if known else "")
        if known and reply.unchanged:
            return known

        self.cost += 1
        self.payloads += client.rows_of(reply.data, JobPayload, "jobs")
        total = reply.data.get("total_count")
        page = SeenPage(reply.etag, reply.has_next, len(reply.data["jobs"]), total if isinstance(total, int) else 0)
        self.seen.pages[index : index + 1] = [page]
        if index == 0 and page.has_next:
            self._note_size()
        return page

    def _note_size(self) -> None:
        if SMALLEST_USUAL_SIZE <= self.seen.size < self._usual_size:
            remember(_size_id(self._run), self._run.repository_id, content=self.seen.size)


def _size_id(run: Run) -> int:
    return content_id("jobs a page", run.workflow_id)


def _usual_size(run: Run) -> int:
    noted = CachedReply.objects.filter(pk=_size_id(run), fetched_at__gt=timezone.now() - SMALLER_PAGES_FOR)
    return noted.values_list("content", flat=True).first() or PAGE_SIZES[0]

"""Asking GitHub about runs that are not stored, and stopping them."""

from collections.abc import Iterator
from http import HTTPStatus

from ingest.github import client
from ingest.github.job_pages import JobPages
from ingest.github.job_rows import job_of
from ingest.github.odd_jobs import is_check_run
from ingest.github.payloads import JobPayload, RunPayload
from ingest.github.writing import Ability, write
from ingest.models import Job, Repository, Run, Workflow
from ingest.models.fetching import SeenJobPages

MAX_PAGES = 10
JOBS_A_PAGE = 50  # GitHub often fails at larger pages


def newest_runs(workflow: Workflow, back_to_id: int | None = None) -> Iterator[RunPayload]:
    """Unfiltered, since a filtered listing lags. Without an id, one page."""
    path = f"{workflow.repository.api_path}/actions/workflows/{workflow.pk}/runs"
    for page in range(1, MAX_PAGES + 1):
        reply = client.get(path, per_page=client.PAGE_SIZE, page=page)
        runs = client.rows_of(reply.data, RunPayload, "workflow_runs")
        yield from runs
        if back_to_id is None or not reply.has_next or any(run.id <= back_to_id for run in runs):
            return


def unstored(workflow: Workflow, run_id: int) -> Run:
    """For the code that reads stored runs. It must never be saved."""
    return Run(id=run_id, repository=workflow.repository, workflow=workflow, on_default=False, attempt=1)


def job_pages(run: Run, before: SeenJobPages | None = None) -> JobPages:
    pages = JobPages(run, before or SeenJobPages(JOBS_A_PAGE), failures=0)
    pages.read()
    return pages


def jobs_in(run: Run, payloads: list[JobPayload]) -> list[Job]:
    """A person may re-run it, and that is their affair."""
    return [job_of(run, payload) for payload in payloads if payload.run_attempt == 1 and not is_check_run(payload)]


def cancel(repository: Repository, run_id: int) -> None:
    try:
        write(repository, Ability.ACTIONS, "POST", f"/actions/runs/{run_id}/cancel")
    except client.Refused as refusal:
        if not refusal.is_gone and refusal.status != HTTPStatus.CONFLICT:  # it has ended
            raise

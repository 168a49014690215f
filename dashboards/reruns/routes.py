"""One run's re-runs in the API."""

from http import HTTPStatus

from django.http import HttpRequest
from ninja import Router, Schema, Status
from pydantic import Field

from dashboards.kit.pages import find, scope_of
from dashboards.reruns.advice import Advice, RequestRow, advice_on, requests_for
from dashboards.reruns.models import Asker, State
from dashboards.reruns.sending import ask
from ingest.errors import UserError
from ingest.models import Run

MAX_ATTEMPT = 1000  # far beyond GitHub's own limit, and within the column's

_STATUSES = {
    State.STARTED: HTTPStatus.CREATED,
    State.DUPLICATE: HTTPStatus.OK,
    State.SENT: HTTPStatus.ACCEPTED,
}

router = Router()


class RunReruns(Schema):
    advice: Advice | None = Field(description="null unless its latest attempt has ended with a red job")
    requests: list[RequestRow]


class RerunAnswer(Schema):
    detail: str
    request: RequestRow
    github_url: str


def find_run(request: HttpRequest, run_id: int) -> Run:
    return find(scope_of(request), Run.objects.select_related("repository", "workflow"), pk=run_id)


def chosen_attempt(run: Run, asked: int | None) -> int:
    if asked is not None and not 1 <= asked <= MAX_ATTEMPT:
        raise UserError(f"The run has no attempt {asked}; attempt {run.attempt} is the latest.")
    return asked or run.attempt


@router.get("/runs/{int:run_id}/rerun", response=RunReruns, url_name="rerun-report", summary="Would a re-run help?")
def advice(request: HttpRequest, run_id: int) -> RunReruns:
    run = find_run(request, run_id)
    return RunReruns(advice=advice_on(run), requests=requests_for(run, scope_of(request).sees_everything))


@router.post(
    "/runs/{int:run_id}/rerun",
    response={200: RerunAnswer, 201: RerunAnswer, 202: RerunAnswer, 409: RerunAnswer},
    url_name="rerun-report",
    summary="Re-run the failed jobs, with a token of scope `act`. With `attempt`, sending it again changes nothing.",
)
def rerun(request: HttpRequest, run_id: int, attempt: int | None = None) -> Status[RerunAnswer]:
    run = find_run(request, run_id)
    row = RequestRow.of(ask(run, chosen_attempt(run, attempt), Asker.API, getattr(request, "token_name", "")))
    answer = RerunAnswer(detail=row.sentence, request=row, github_url=run.html_url)
    return Status(int(_STATUSES.get(row.state, HTTPStatus.CONFLICT)), answer)

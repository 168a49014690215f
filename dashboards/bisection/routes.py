"""The API's routes for one bisection. dashboards/reports.py has the list."""

from functools import partial
from typing import Literal

from django.http import HttpRequest
from ninja import Router, Status
from pydantic import BaseModel, ConfigDict, Field

from dashboards.bisection import acts
from dashboards.bisection.planning.asking import Asked, subject_of
from dashboards.bisection.report import detail_of
from dashboards.bisection.shapes import BisectionDetail
from dashboards.bisection.views import find_bisection
from dashboards.kit.pages import scope_of
from ingest.github.following import patiently

router = Router()


class BisectionAct(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt limit must not pass for none

    action: Literal["start", "continue", "cancel"]
    max_runs: int | None = Field(default=None, description="In all. The plan's by default")
    max_gpu_hours: float | None = None
    wait_for_idle: bool | None = None


def _author(request: HttpRequest) -> str:
    return getattr(request, "token_name", "")


@router.post(
    "/bisections/plan",
    response={202: BisectionDetail},
    url_name="bisection-plan",
    summary="Have a bisection planned, with a token of scope `act`. Nothing is spent until it is started.",
)
def plan_bisection(request: HttpRequest, asked: Asked) -> Status[BisectionDetail]:
    subject = patiently(partial(subject_of, asked))  # a tag takes a request
    bisection = acts.ask(acts.unsaved(subject, _author(request)))
    return Status(202, detail_of(bisection, scope_of(request)))


@router.get(
    "/bisections/{int:bisection_id}", response=BisectionDetail, url_name="bisection-report", summary="One bisection."
)
def one_bisection(request: HttpRequest, bisection_id: int) -> BisectionDetail:
    scope = scope_of(request)
    return detail_of(find_bisection(scope, bisection_id), scope)


@router.post(
    "/bisections/{int:bisection_id}",
    response=BisectionDetail,
    url_name="bisection-report",
    summary="Start, continue or cancel a bisection, with a token of scope `act`.",
)
def act_on_bisection(request: HttpRequest, bisection_id: int, act: BisectionAct) -> BisectionDetail:
    bisection = find_bisection(scope_of(request), bisection_id)
    if act.action == "cancel":
        acts.cancel(bisection.pk, _author(request))
    else:
        budget = acts.Budget(act.max_runs, act.max_gpu_hours, act.wait_for_idle)
        acts.start(bisection.pk, budget, _author(request), continues=act.action == "continue")
    return one_bisection(request, bisection_id)

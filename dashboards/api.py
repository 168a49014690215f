"""The JSON API: every report, problems, the quarantine list, and uploads."""

from datetime import UTC, datetime
from typing import Annotated, Any

from django.http import HttpRequest, HttpResponse
from ninja import Query, Schema, Status
from pydantic import Field, create_model

from dashboards.api_base import FILE_BODY, api
from dashboards.benchmarks.older import notes_on_upload
from dashboards.bisection.routes import router as bisection_routes
from dashboards.flaky.quarantine.output import plugin_for
from dashboards.flaky.report import FlakyFilters, quarantined
from dashboards.kit.pages import scope_of
from dashboards.kit.reports import Paging
from dashboards.kit.scope import DEFAULT_WINDOW
from dashboards.problem_pages import acts
from dashboards.problem_pages.detail import ProblemReport, find_problem, problem_report
from dashboards.problem_pages.issue import CannotWrite, filled_in_link
from dashboards.reports import COMMON_FILTERS, REPORTS, ReportSpec
from dashboards.reruns.routes import router as rerun_routes
from dashboards.runs.job_report import JobReport, job_report
from dashboards.workflows.advice.split import durations_file
from ingest.errors import UserError
from ingest.results import uploads

MAX_UPLOAD_BYTES = 20 * 2**20


class Selection(Schema):
    repo: str = Field(default="", description="OWNER/REPO, or several with commas; all by default")
    since: str = Field(default=DEFAULT_WINDOW, description="Days, as in 30d, a date, or all")
    until: str = Field(default="", description="The last UTC day to cover, as a date; today by default")


class PagedSelection(Selection):
    q: str = Field(default="", description="Words that a row must hold")
    sort: str = Field(default="", description="A field's name, with a minus for descending")
    limit: int = Field(default=100, ge=1, le=1000)
    offset: int = Field(default=0, ge=0, le=10**8)

    def paging(self) -> Paging:
        return Paging(self.sort, self.limit, self.offset, self.q.replace("\0", ""))


def _ignored(default: str | int) -> tuple[type, Any]:
    """A parameter that is accepted only so that clients that send it keep working."""
    field = Field(default=default, description="This report ignores it", json_schema_extra={"deprecated": True})
    return type(default), field


def _parameters_of(name: str, spec: ReportSpec) -> type[PagedSelection]:
    fields: dict[str, Any] = {key: _ignored("") for key in COMMON_FILTERS}
    if spec.filters:
        for key, field in spec.filters.model_fields.items():
            fields[key] = (field.annotation, field)

    if spec.rows:
        keys = ", ".join(spec.sort_keys)
        fields["sort"] = (str, Field(default="", description=f"One of {keys}, with a minus for descending"))
    else:
        for key in ("q", "sort", "limit", "offset"):
            fields[key] = _ignored(PagedSelection.model_fields[key].default)

    return create_model(f"{name}-parameters", __base__=PagedSelection, **fields)


def _add_route(name: str, spec: ReportSpec) -> None:
    def answer(request: HttpRequest, parameters: PagedSelection) -> HttpResponse:
        report = spec.run(scope_of(request), parameters.paging())
        return HttpResponse(report.model_dump_json(), content_type="application/json")

    # Ninja reads a route's parameters from its annotations, and each report has its own.
    answer.__annotations__["parameters"] = Annotated[_parameters_of(name, spec), Query(...)]
    route = api.get(f"/{name}", response=spec.shape, operation_id=name, summary=spec.build.__doc__, url_name=name)
    route(answer)


for _name, _spec in REPORTS.items():
    _add_route(_name, _spec)
api.add_router("", bisection_routes)
api.add_router("", rerun_routes)


@api.get(
    "/jobs/{int:job_id}", response=JobReport, url_name="job-report", summary="One job, its cause and the evidence."
)
def job(request: HttpRequest, job_id: int) -> JobReport:
    return job_report(scope_of(request), job_id)


@api.get(
    "/workflows/{int:workflow_id}/test-durations",
    url_name="test-durations",
    summary="How long each test of a job takes, as pytest-split's durations file.",
)
def test_durations(request: HttpRequest, workflow_id: int, job: str = "") -> HttpResponse:
    return durations_file(scope_of(request), workflow_id)


@api.get("/problems/{int:problem_id}", response=ProblemReport, url_name="problem-report", summary="One problem.")
def problem(request: HttpRequest, problem_id: int) -> ProblemReport:
    scope = scope_of(request)
    return problem_report(find_problem(scope, problem_id), scope)


class NoIssue(Schema):
    detail: str
    new_issue_url: str = Field(description="GitHub's form, filled in, for a person to send")


@api.post(
    "/problems/{int:problem_id}",
    response={200: ProblemReport, 409: NoIssue},
    url_name="problem-report",
    summary="Act on a problem, with a token of scope `act`. The answer is the problem as it then stands.",
)
def act_on_problem(request: HttpRequest, problem_id: int, act: acts.Act) -> Status[ProblemReport] | Status[NoIssue]:
    scope = scope_of(request)
    found = find_problem(scope, problem_id)
    try:
        acts.perform(found, act, author=getattr(request, "token_name", ""))
    except CannotWrite as refusal:
        return Status(409, NoIssue(detail=str(refusal), new_issue_url=filled_in_link(found)))
    return Status(200, problem_report(found, scope))


def _quarantined(request: HttpRequest, include: str) -> list[str]:
    scope = scope_of(request)
    return quarantined(scope, FlakyFilters.of(scope), include_flaky=include == "flaky")


@api.get("/quarantine", summary="The tests in quarantine, one node id a line; include=flaky adds every flaky test.")
def quarantine(request: HttpRequest, selection: Query[Selection], include: str = "") -> HttpResponse:
    lines = "".join(f"{name}\n" for name in _quarantined(request, include))
    return HttpResponse(lines, content_type="text/plain; charset=utf-8")


@api.get("/quarantine.py", summary="The same list as a pytest plugin, which marks those tests as expected to fail.")
def quarantine_plugin(request: HttpRequest, selection: Query[Selection], include: str = "") -> HttpResponse:
    return HttpResponse(plugin_for(_quarantined(request, include)), content_type="text/plain; charset=utf-8")


class Upload(Schema):
    repo: str = Field(description="OWNER/REPO")
    name: str = Field(default="results.json", max_length=300, description="The file's name; a table's must end in .csv")
    commit: str = Field(default="", description="What was measured. A file without dates needs this, pr or run_id")
    pr: int | None = Field(default=None, ge=1, lt=2**31)
    run_id: int | None = Field(default=None, ge=1, lt=2**63)
    sender_run_id: int | None = Field(
        default=None, ge=1, lt=2**63, description="The run that sends it. What a bisection's run sends is left out"
    )
    hardware: str = ""
    measured_at: datetime | None = None


class Receipt(Schema):
    id: int
    kind: str
    new: bool
    problems: list[str]
    notes: list[str] = Field(default=[], description="Such as that its results are older than the default window")


def _in_utc_unless_zoned(time: datetime | None) -> datetime | None:
    if time and not time.tzinfo:
        return time.replace(tzinfo=UTC)
    return time


@api.post(
    "/results",
    response={200: Receipt, 201: Receipt},
    summary="The body is one file. Sending it again changes nothing.",
    description="It takes a token of scope `upload`.",
    openapi_extra=FILE_BODY,
)
def results(request: HttpRequest, upload: Query[Upload]) -> Status[Receipt]:
    scope = scope_of(request)
    data = request.read(MAX_UPLOAD_BYTES + 1)
    if len(data) > MAX_UPLOAD_BYTES:
        raise UserError("An upload may be 20 MB at most; compress it with gzip, or split it.")
    if not upload.repo or len(scope.repositories) > 1:
        raise UserError("Say which repository the results are for, with repo=OWNER/REPO.")

    repository = next(iter(scope.repositories.values()))
    file, new = uploads.accept(
        repository,
        upload.name,
        data,
        commit=upload.commit,
        pull_request=upload.pr,
        run_id=upload.run_id,
        hardware=upload.hardware,
        measured_at=_in_utc_unless_zoned(upload.measured_at),
        sender_run_id=upload.sender_run_id,
    )
    receipt = Receipt(
        id=file.pk, kind=file.kind, new=new, problems=file.problems, notes=[*file.notices, *notes_on_upload(file)]
    )
    return Status(201 if new else 200, receipt)

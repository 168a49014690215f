"""W&B's GraphQL API. Every request goes to WANDB_BASE_URL, and no other address is ever tried."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from io import BytesIO
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

import msgspec
import requests
from msgspec import Struct
from requests.auth import HTTPBasicAuth

from ingest.errors import Unavailable, UserError
from ingest.parsers.patterns import Pattern
from ingest.parsers.redact import redact_text
from ingest.parsers.text import printable, size_in_words, storable
from ingest.storage.http import TIMEOUT_S, Session, copy_up_to, in_time
from ingest.variables import secret
from ingest.wandb.config import base_url

MAX_ANSWER_BYTES = 16 * 2**20
MAX_QUOTED = 200
RUNS_A_PAGE = 200
SAMPLES = 500  # of a curve, as the client asks by default
USUAL_PAUSE = timedelta(minutes=1)  # where a rate limit names none
LONGEST_PAUSE = timedelta(hours=1)

_ABOUT = "name displayName state tags commit createdAt heartbeatAt"
_RUNS = f"""query Runs($project: String!, $entity: String!, $cursor: String, $perPage: Int, $order: String,
  $filters: JSONString) {{ project(name: $project, entityName: $entity) {{
    runs(filters: $filters, after: $cursor, first: $perPage, order: $order) {{
      edges {{ node {{ {_ABOUT} }} }} pageInfo {{ endCursor hasNextPage }} }} }} }}"""
_RUN = f"""query Run($project: String!, $entity: String!, $name: String!) {{
  project(name: $project, entityName: $entity) {{ run(name: $name) {{ {_ABOUT} jobType config summaryMetrics }} }} }}"""
_HISTORY = """query RunSampledHistory($project: String!, $entity: String!, $name: String!, $specs: [JSONString!]!) {
  project(name: $project, entityName: $entity) { run(name: $name) { sampledHistory(specs: $specs) } } }"""

_LIMITED = Pattern(r"(?i)rate.?limit|too many requests")
_FORBIDDEN = Pattern(r"(?i)permission|unauthori[sz]ed|forbidden|not logged in")
_NO_PROJECT = Pattern(r"(?i)(?:project|entity)\b.* not found")

T = TypeVar("T")


class RateLimited(Unavailable):
    def __init__(self, pause: timedelta) -> None:
        super().__init__("Weights & Biases is limiting this key's requests; ciwatch waits, and goes on by itself.")
        self.pause = pause


class BadAnswer(Unavailable):
    """The service is there, but this one answer is of no use."""


class RunPayload(Struct, rename="camel"):
    name: str
    created_at: datetime
    display_name: str | None = None
    state: str | None = None
    tags: list[str] | None = None
    commit: str | None = None
    heartbeat_at: datetime | None = None
    job_type: str | None = None
    config: Any = None  # these two are JSON within a string
    summary_metrics: Any = None

    def __post_init__(self) -> None:
        """W&B may leave out the zone."""
        self.created_at = _in_utc(self.created_at)
        self.heartbeat_at = _in_utc(self.heartbeat_at) if self.heartbeat_at else None


class _Edge(Struct):
    node: RunPayload | None = None


class _PageInfo(Struct, rename="camel"):
    end_cursor: str | None = None
    has_next_page: bool = False


class _Runs(Struct, rename="camel"):
    edges: list[_Edge]
    page_info: _PageInfo


class _History(Struct, rename="camel"):
    sampled_history: list[list[dict[str, Any]] | None]


class _Envelope(Struct):
    data: dict[str, dict[str, Any] | None] | None = None
    errors: list[dict[str, Any]] | None = None


class Page(NamedTuple):
    runs: list[RunPayload]
    next_cursor: str | None


def _in_utc(time: datetime) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def runs(path: str, filters: Mapping[str, object], cursor: str | None = None, size: int = RUNS_A_PAGE) -> Page:
    """Newest first."""
    project = _project(path, _RUNS, filters=json.dumps(filters), cursor=cursor, perPage=size, order="-created_at")
    page = _shaped(project.get("runs"), _Runs)
    found = [edge.node for edge in page.edges if edge.node]
    goes_on = page.page_info.has_next_page and page.edges and page.page_info.end_cursor != cursor
    return Page(found, page.page_info.end_cursor if goes_on else None)


def run(path: str, name: str) -> RunPayload | None:
    found = _project(path, _RUN, name=name).get("run")
    return None if found is None else _shaped(found, RunPayload)


def history(path: str, name: str, keys: Sequence[str]) -> dict[str, list[dict[str, Any]]]:
    """The sampled rows of each key. Each has a spec of its own, since one gives only rows that hold all its keys."""
    specs = [json.dumps({"keys": ["_step", key], "samples": SAMPLES}) for key in keys]
    found = _shaped(_project(path, _HISTORY, name=name, specs=specs).get("run"), _History)
    return {key: rows or [] for key, rows in zip(keys, found.sampled_history, strict=False)}


def _shaped(value: object, shape: type[T]) -> T:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise BadAnswer(f"Weights & Biases answered in an unknown form ({_quoted(str(error))}).") from None


def _project(path: str, query: str, **variables: object) -> dict[str, Any]:
    entity, _, name = path.partition("/")
    answer = _post({"query": query, "variables": {"entity": entity, "project": name, **variables}})
    not_found = UserError(
        f"Weights & Biases shows no project {path} to this key; check `project` in [[wandb]], and that the owner of "
        "WANDB_API_KEY may read it."
    )

    # GraphQL reports errors with a 200, and perhaps beside a part of the data.
    if answer.errors:
        message = _quoted(str(answer.errors[0].get("message")))
        if _LIMITED.search(message):
            raise RateLimited(USUAL_PAUSE)
        if _FORBIDDEN.search(message) or _NO_PROJECT.search(message):
            raise not_found
        raise BadAnswer(f"Weights & Biases answered with an error: “{message}”.")
    if answer.data is None:
        raise BadAnswer("The answer holds no data; check that WANDB_BASE_URL is the address of W&B's API.")

    project = answer.data.get("project")
    if project is None:
        raise not_found
    return project


def _post(document: Mapping[str, object]) -> _Envelope:
    url = base_url()
    host = urlsplit(url).netloc
    credentials = HTTPBasicAuth("api", secret("WANDB_API_KEY").encode(errors="replace"))
    body = BytesIO()
    try:
        with in_time(), Session() as session:
            reply = session.post(
                f"{url}/graphql", json=document, auth=credentials, stream=True, allow_redirects=False, timeout=TIMEOUT_S
            )
        with reply:
            _check_status(reply, host)
            is_cut = copy_up_to(reply, body, MAX_ANSWER_BYTES)
    except (requests.RequestException, TimeoutError) as error:
        cause = type(error).__name__
        raise Unavailable(f"{host} cannot be reached ({cause}); check WANDB_BASE_URL and the network.") from None

    if is_cut:
        raise BadAnswer(f"The answer of Weights & Biases is over {size_in_words(MAX_ANSWER_BYTES)}, and was not read.")
    try:
        return _shaped(json.loads(body.getvalue()), _Envelope)  # unlike msgspec, json takes a bare NaN
    except (ValueError, RecursionError):
        raise BadAnswer(f"{host} did not answer in JSON; check that WANDB_BASE_URL is W&B's API.") from None


def _check_status(reply: requests.Response, host: str) -> None:
    status = reply.status_code
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        raise RateLimited(_pause(reply.headers))
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        raise UserError(f"{host} refused WANDB_API_KEY ({status}); set it to a key of that server.")
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        raise Unavailable(f"{host} answered {status}; it is asked again.")
    if HTTPStatus.MULTIPLE_CHOICES <= status < HTTPStatus.BAD_REQUEST:
        raise UserError(f"{host} redirects elsewhere, where the key is not sent; set WANDB_BASE_URL to the API itself.")
    if status not in (HTTPStatus.OK, HTTPStatus.BAD_REQUEST):  # the body of a 400 says what is wrong
        raise UserError(f"{host} answered {status}; check that WANDB_BASE_URL is the address of W&B's API.")


def _pause(headers: Mapping[str, str]) -> timedelta:
    text = headers.get("Retry-After") or headers.get("RateLimit-Reset") or ""
    seconds = text.partition(".")[0]
    if not (seconds.isascii() and seconds.isdecimal()):
        return USUAL_PAUSE
    return min(timedelta(seconds=max(1, int(seconds[:9]))), LONGEST_PAUSE)


def _quoted(text: str) -> str:
    """A server may repeat the key, which need not look like one."""
    without_key = text.replace(secret("WANDB_API_KEY"), "***")
    return printable(storable(redact_text(without_key), MAX_QUOTED))

"""Requests to GitHub. PyGithub signs and sends them; its retries, sleeps and lazy objects stay out of use.

PyGithub is imported on first use, since it is slow to load and most commands never need it.
"""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

import requests
from msgspec import Struct
from urllib3.exceptions import ReadTimeoutError

from ingest.errors import Unavailable, UserError
from ingest.github.credentials import credentials
from ingest.github.payloads import parsed, storable_json
from ingest.github.quota import QuotaKeeper
from ingest.models.base import content_id
from ingest.storage.http import IN_MEMORY_BYTES, TIMEOUT_S, Session, copy_up_to, in_time
from ingest.variables import in_environment, variable

PAGE_SIZE = 100  # the most that GitHub gives
API_VERSION = "2022-11-28"
T = TypeVar("T", bound=Struct)


class Refused(UserError):
    """GitHub understood, and said no."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"GitHub answered {status} ({message[:200]}); check the token's permissions with `doctor`.")
        self.status = status
        self.reason = message[:200]

    @property
    def is_gone(self) -> bool:
        return self.status in (404, 410)

    @property
    def is_past_the_last_page(self) -> bool:
        return self.status == 422


class Rejected(Unavailable):
    """A 401. GitHub gives one to a good token now and then, so it is tried again like an outage."""


@dataclass
class Reply:
    status: int
    headers: Mapping[str, str]
    data: Any

    @property
    def unchanged(self) -> bool:
        return self.status == 304

    @property
    def has_next(self) -> bool:
        return 'rel="next"' in self.headers.get("link", "")

    @property
    def etag(self) -> str:
        return self.headers.get("etag", "")


class Download(NamedTuple):
    file: IO[bytes]
    cut: bool  # at the limit


class _Connection:
    def __init__(self) -> None:
        from github import Github

        from ingest.github.app_token import SharedAppToken

        if not api_url().startswith(("http://", "https://")):
            raise UserError("GITHUB_API_URL is no address; set it to one such as https://HOST/api/v3.")
        auth = credentials(api_url())
        self.auth = auth
        self.app_token = auth if isinstance(auth, SharedAppToken) else None
        self.requester = Github(
            auth=auth,
            base_url=api_url(),
            retry=None,
            lazy=True,
            timeout=TIMEOUT_S,
            api_version=API_VERSION,
            seconds_between_requests=0,
            seconds_between_writes=0,
        ).requester
        self.downloads = Session()
        self.quota = QuotaKeeper()


_local = threading.local()


def _connection() -> _Connection:
    """One for each thread: threads that share a client receive each other's answers."""
    identity = (os.getpid(), api_url(), variable("GITHUB_TOKEN"), os.environ.get("GITHUB_APP_ID"))
    if getattr(_local, "identity", None) != identity:
        _local.connection = _Connection()
        _local.identity = identity
    return _local.connection


def api_url() -> str:
    return os.environ.get("GITHUB_API_URL", "").strip().rstrip("/") or "https://api.github.com"


def check_credentials() -> None:
    """That there are some; only a request can tell whether they are good."""
    _connection()


def is_app() -> bool:
    return _connection().app_token is not None


def token_identity() -> str:
    """A short digest, which tells one token from the next and gives neither away."""
    connection = _connection()
    with _explaining_errors():
        return str(connection.app_token.identity if connection.app_token else content_id(connection.auth.token))


def app_permissions() -> dict[str, str] | None:
    """None unless it is an App's token, and GitHub stated them."""
    app_token = _connection().app_token
    with _explaining_errors():
        return app_token.permissions if app_token else None


def etags_valid_since() -> datetime | None:
    """An ETag holds only for the token that got it. None where the token does not change."""
    app_token = _connection().app_token
    with _explaining_errors():
        return app_token.issued_at if app_token else None


def _host() -> str:
    return urlsplit(api_url()).netloc.rpartition("@")[2]


def _unreachable(reason: str) -> Unavailable:
    return Unavailable(f"GitHub cannot be reached at {_host()} ({reason}); check the network and GITHUB_API_URL.")


def bad_answer(what: str) -> Unavailable:
    cure = "if this lasts, check GitHub's status page, any proxy, and GITHUB_API_URL"
    return Unavailable(f"GitHub at {_host()} {what}; {cure}.")


def request(
    method: str, path: str, query: Mapping[str, object] | None = None, etag: str = "", body: object = None
) -> Reply:
    _connection().quota.check()
    status, headers, text = _send(method, path, query, etag, body)
    _connection().quota.note(status, headers, text or "")
    if status >= 500:
        raise bad_answer(f"answered {status}")
    if status == 401:
        raise _rejected()

    location = headers.get("location", "")
    was_renamed = status == 307 and "/repos/" in path and location.startswith(f"{api_url()}/repositories/")
    if was_renamed:
        return request(method, location.removeprefix(api_url()), query, etag, body)

    data = _data(status, text)
    if status >= 400 or status == 307:
        message = data.get("message", "") if isinstance(data, dict) else ""
        raise Refused(status, str(message))
    return Reply(status, headers, data)


def _rejected() -> Rejected:
    if app_token := _connection().app_token:
        app_token.note_rejected()
        return Rejected("GitHub rejected the App's token; check that the App is still installed, and not suspended.")
    cure = "set GITHUB_TOKEN to it" if in_environment("GITHUB_TOKEN") else "enter it in Settings"
    return Rejected(f"GitHub rejected the token; make a new one and {cure}.")


def try_token() -> None:
    """Raises unless GitHub takes it. It neither waits for the quota nor counts in it, since that may be another's."""
    status, _headers, text = _send("GET", "/rate_limit", None, "", None)
    if status == 401:
        raise Rejected("GitHub rejected this token; check that it is whole, and has not expired.")
    if status not in (200, 404):  # a server that has no rate limit answers 404
        raise bad_answer(f"answered {status}")
    _data(status, text)  # a proxy's login page answers 200 too


def _send(
    method: str, path: str, query: Mapping[str, object] | None, etag: str, body: object
) -> tuple[int, dict[str, str], str]:
    headers = {"If-None-Match": etag} if etag else None
    requester = _connection().requester
    with _explaining_errors(), in_time():
        return requester.requestJson(method, path, parameters=dict(query or {}), headers=headers, input=body)


@contextmanager
def _explaining_errors() -> Iterator[None]:
    from github import GithubException
    from jwt import PyJWTError

    try:
        yield
    except (requests.RequestException, RuntimeError, TimeoutError) as error:
        raise _unreachable(_reason(error)) from None
    except (GithubException, PyJWTError) as error:  # from renewing an App's token
        if getattr(error, "status", 0) >= 500:
            raise bad_answer("failed to give the App a token") from None
        raise UserError(
            "GitHub refused the App's credentials; check its id, installation id and private key."
        ) from None


def _reason(error: Exception) -> str:
    """Never the error's own text, which may quote a signed address."""
    inner = error.args[0] if error.args else None  # requests wraps a timeout within a body in a ConnectionError
    if isinstance(error, requests.Timeout | TimeoutError) or isinstance(inner, ReadTimeoutError):
        return "it is too slow"
    return type(error).__name__


def _data(status: int, text: str) -> Any:
    if not text or status in (302, 304):
        return None
    try:
        return storable_json(text.encode(errors="replace"))
    except ValueError:
        if status < 300:
            raise bad_answer("sent an answer that is not JSON") from None
        return None


def get(path: str, etag: str = "", **query: object) -> Reply:
    return request("GET", path, query, etag)


def rows_of(data: Any, shape: type[T], field: str = "") -> list[T]:
    """The rows of a listing's page. One of which nothing can be read must not pass for an empty one."""
    rows = data.get(field) if field and isinstance(data, dict) else data
    if not isinstance(rows, list):
        raise bad_answer("sent a listing without its rows")
    good = parsed(rows, shape)
    if rows and not good:
        raise bad_answer("sent a listing in which no row can be read")
    return good


def every(path: str, max_pages: int = 100, field: str = "", **query: object) -> Iterator[Any]:
    """The rows of a listing, page after page. Some listings hold them in a `field`."""
    for page in range(1, max_pages + 1):
        reply = request("GET", path, {"per_page": PAGE_SIZE, "page": page, **query})
        yield from reply.data[field] if field else reply.data
        if not reply.has_next:
            return


@contextmanager
def download(path: str, limit: int) -> Iterator[Download]:
    """A log or an artifact. Its signed address never sees the token."""
    location = get(path).headers.get("location")
    if not location:
        raise bad_answer("sent no download address")

    with SpooledTemporaryFile(IN_MEMORY_BYTES) as file:
        try:
            with in_time():
                reply = _connection().downloads.get(location, stream=True, timeout=TIMEOUT_S)
            with reply:
                if reply.status_code in (404, 410):
                    raise Refused(reply.status_code, "no such file")
                if reply.status_code != 200:
                    raise bad_answer(f"sent an address for the file that answered {reply.status_code}")
                cut = copy_up_to(reply, file, limit)
        except (requests.RequestException, TimeoutError) as error:
            problem = f"A download from GitHub's file store failed ({_reason(error)})"
            raise Unavailable(f"{problem}; check that the network lets it through.") from None
        yield Download(file, cut)

"""Requests to GitHub. PyGithub signs and sends them; its retries, sleeps and lazy objects stay out of use."""

import json
import os
import shutil
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any
from urllib.parse import urlsplit

import requests
from django.db.models import F
from django.utils import timezone

from ingest.errors import NotYet, Unavailable, UserError
from ingest.models import Quota

OWNERS_SHARE = 0.10  # of the quota, never used
LIVE_SHARE = 0.05  # more of it, which a backfill leaves for what is happening now
TIMEOUT_S = 30
_local = threading.local()


class Refused(UserError):
    """GitHub understood, and said no."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"GitHub answered {status} ({message[:200]}); check the token's permissions with `doctor`.")
        self.status = status


class RateLimited(NotYet):
    def __init__(self) -> None:
        super().__init__(timedelta(), essential=True)  # the shared quota row holds the wait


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


def api_url() -> str:
    return os.environ.get("GITHUB_API_URL", "").strip().rstrip("/") or "https://api.github.com"


@cache
def _gh_token(host: str) -> str:
    if not shutil.which("gh"):
        return ""
    try:
        command = ["gh", "auth", "token", "--hostname", host.removeprefix("api.")]
        return subprocess.run(command, capture_output=True, text=True, timeout=10, check=True).stdout.strip()
    except (subprocess.SubprocessError, OSError):
        return ""


def _auth() -> Any:
    from github import Auth

    if app_id := os.environ.get("GITHUB_APP_ID"):
        try:
            key = Path(os.environ["GITHUB_APP_PRIVATE_KEY_FILE"]).read_text()
            return Auth.AppAuth(app_id, key).get_installation_auth(int(os.environ["GITHUB_APP_INSTALLATION_ID"]))
        except (KeyError, ValueError, OSError, AssertionError):
            raise UserError(
                "A GitHub App needs GITHUB_APP_INSTALLATION_ID and a readable GITHUB_APP_PRIVATE_KEY_FILE; set both."
            ) from None
    token = os.environ.get("GITHUB_TOKEN", "").strip() or _gh_token(urlsplit(api_url()).hostname or "")
    if not token:
        raise UserError(
            "There is no GitHub token; set GITHUB_TOKEN to one that can read Actions, or run `gh auth login`."
        )
    if not (token.isascii() and token.isprintable()):
        raise UserError("GITHUB_TOKEN holds characters that no token has; copy it again.")
    return Auth.Token(token)


def _requester() -> Any:
    """One for each thread: threads that share a client receive each other's answers."""
    from github import Github

    identity = os.getpid(), api_url(), os.environ.get("GITHUB_TOKEN"), os.environ.get("GITHUB_APP_ID")
    if getattr(_local, "identity", None) != identity:
        if not api_url().startswith(("http://", "https://")):
            raise UserError("GITHUB_API_URL is no address; set it to one such as https://HOST/api/v3.")
        _local.requester = Github(
            auth=_auth(),
            base_url=api_url(),
            retry=None,
            lazy=True,
            timeout=TIMEOUT_S,
            api_version="2022-11-28",
            seconds_between_requests=0,
            seconds_between_writes=0,
        ).requester
        _local.identity, _local.downloads, _local.quota_noted = identity, requests.Session(), 0.0
    return _local.requester


def check_credentials() -> None:
    """That there are some; only a request can tell whether they are good."""
    _requester()


def _unavailable(reason: object) -> Unavailable:
    host = urlsplit(api_url()).netloc.rpartition("@")[2]
    return Unavailable(f"GitHub cannot be reached at {host} ({reason}); check the network and GITHUB_API_URL.")


def request(method: str, path: str, query: Mapping[str, Any] | None = None, etag: str = "", body: Any = None) -> Reply:
    from github import GithubException
    from jwt import PyJWTError

    try:
        status, headers, text = _requester().requestJson(
            method, path, parameters=query, headers={"If-None-Match": etag} if etag else None, input=body
        )
    except (requests.RequestException, RuntimeError) as error:
        raise _unavailable(type(error).__name__) from None
    except (GithubException, PyJWTError) as error:  # from renewing an App's token
        if getattr(error, "status", 0) >= 500:
            raise _unavailable("its token service failed") from None
        raise UserError(
            "GitHub refused the App's credentials; check its id, installation id and private key."
        ) from None
    _note_quota(status, headers, text)
    if status >= 500:
        raise _unavailable(f"it answered {status}")
    if status == 401:
        raise UserError("GitHub rejected the token; make a new one and set GITHUB_TOKEN to it.")
    if status == 307 and headers.get("location", "").startswith(api_url() + "/repositories/") and "/repos/" in path:
        return request(method, headers["location"].removeprefix(api_url()), query, etag, body)  # renamed
    try:
        data = json.loads(text.replace("\\u0000", "\\ufffd")) if text and status not in (302, 304) else None
    except ValueError:
        if status < 300:
            raise _unavailable("its answer is not JSON") from None
        data = None
    if status >= 400 or status == 307:
        raise Refused(status, str(data.get("message", "")) if isinstance(data, dict) else "")
    return Reply(status, headers, data)


def get(path: str, etag: str = "", **query: Any) -> Reply:
    return request("GET", path, query or None, etag)


def every(path: str, key: str | None = None, max_pages: int = 100, **query: Any) -> Iterator[Any]:
    for page in range(1, max_pages + 1):
        reply = get(path, per_page=100, page=page, **query)
        yield from reply.data[key] if key else reply.data
        if not reply.has_next:
            return


def _pace(before: Quota, remaining: int, now: datetime) -> float:
    """Only busy stretches count, since idle ones say nothing about how long a backlog will take."""
    used, seconds = (before.remaining or 0) - remaining, (now - (before.noted_at or now)).total_seconds()
    return (
        0.8 * before.seconds_a_request + 0.2 * seconds / used
        if used > 0 and 0 < seconds < 10
        else before.seconds_a_request
    )


def _note_quota(status: int, headers: Mapping[str, str], text: str) -> None:
    def whole(name: str) -> int | None:
        value = headers.get(name, "")
        return int(float(value)) if value.replace(".", "", 1).isdigit() else None

    now, changes = timezone.now(), dict[str, Any]()
    limit, remaining, reset = (whole(f"x-ratelimit-{name}") for name in ("limit", "remaining", "reset"))
    # A second more, and at least one, in case the two clocks differ.
    resets_at = now + timedelta(seconds=min(3700, max(0, (reset or 0) - now.timestamp())) + 1)
    if limit and remaining is not None and reset:
        if remaining <= limit * (OWNERS_SHARE + LIVE_SHARE):
            changes["backfill_blocked_until"] = resets_at
        if remaining <= limit * OWNERS_SHARE:
            changes["blocked_until"] = resets_at
        if changes or time.monotonic() - _local.quota_noted > 2:
            changes |= {"limit": limit, "remaining": remaining, "resets_at": resets_at, "noted_at": now}
            changes["seconds_a_request"] = _pace(Quota.current(), remaining, now)
            _local.quota_noted = time.monotonic()
    retry_after = whole("retry-after")
    limited = status == 429 or (status == 403 and (retry_after is not None or "rate limit" in (text or "").lower()))
    if limited and retry_after is not None:
        changes["blocked_until"] = now + timedelta(seconds=min(retry_after, 3700))
    elif limited and remaining != 0:
        changes["blocked_until"] = now + timedelta(minutes=2 ** min(Quota.current().refusals, 5))
    if changes or limited:
        Quota.current()
        Quota.objects.update(**changes, refusals=F("refusals") + 1 if limited else 0)
    if limited:
        raise RateLimited


@contextmanager
def download(path: str, limit: int) -> Iterator[tuple[IO[bytes], bool]]:
    """A log or an artifact, and whether it was cut at the limit. Its signed address never sees the token."""
    location = get(path).headers.get("location")
    if not location:
        raise _unavailable("it sent no download address")
    with SpooledTemporaryFile(8 * 2**20) as file:
        try:
            with _local.downloads.get(location, stream=True, timeout=TIMEOUT_S) as reply:
                if reply.status_code in (404, 410):
                    raise Refused(reply.status_code, "no such file")
                if reply.status_code != 200:
                    raise _unavailable(f"its file store answered {reply.status_code}")
                cut = copy_up_to(reply, file, limit)
        except requests.RequestException as error:
            raise _unavailable(f"a download failed with {type(error).__name__}") from None
        yield file, cut


def copy_up_to(reply: requests.Response, file: IO[bytes], limit: int) -> bool:
    """Bytes are counted as they arrive, since a length header may be absent or false."""
    cut = False
    for chunk in reply.iter_content(2**20):
        cut = file.tell() + len(chunk) > limit
        file.write(chunk[: limit - file.tell()])
        if cut:
            break
    file.seek(0)
    return cut

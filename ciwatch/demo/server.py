"""A simulated GitHub on loopback, with its ETags, rate limits, redirects and, on request, its faults."""

import json
import random
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from hashlib import md5
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from ciwatch.demo import downloads
from ciwatch.demo.accounts import Accounts, Apps
from ciwatch.demo.answers import Answer, Limits, refusal
from ciwatch.demo.loopback import LoopbackServer
from ciwatch.demo.replies import Replies
from ciwatch.demo.routes import Routes
from ciwatch.demo.world import Json, Repository, World
from ingest.parsers.patterns import Pattern

PUBLIC_PREFIXES = ("/blobs/", "/files/", "/site/")  # these stand for other hosts than the API's
REPOSITORY_PATH = Pattern(r"/(?:repos/([^/]+/[^/]+)|repositories/(\d+))(.*)")


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    token: str
    etag: str
    body: Json
    status: int = 0


@dataclass
class Write:
    """A request that changed a repository."""

    repository_id: int
    at: datetime
    method: str
    path: str  # under the repository
    body: Json


class Fault(StrEnum):
    ERROR = "error"  # a 502
    CUT = "cut"  # half of the body
    DROP = "drop"  # no answer at all


class Delivery(NamedTuple):
    answer: Answer
    fault: Fault | None


class SimulatedGitHub(LoopbackServer):
    def __init__(
        self, world: World, *, limit: int = 10**6, window_s: float = 3600, fault_rate: float = 0, port: int = 0
    ) -> None:
        self.world = world
        self.limit = limit
        self.window_s = window_s
        self.fault_rate = fault_rate
        self.token: str | None = None  # the only one accepted, if set
        self.scopes: str | None = None  # only a classic token has any
        self.apps = Apps()
        self.limits = Limits()
        # Sees each request with its answer, after any write has happened, and may return another.
        self.meddle: Callable[[Request, Answer], Answer | None] = lambda _request, _answer: None
        self.on_write: Callable[[Write], None] = lambda _write: None  # before the answer is sent
        self.requests: list[Request] = []
        self.used = 0
        self.resets_at = 0

        self._dice = random.Random(0)
        self._lock = threading.Lock()
        handler = type("Handler", (_Handler,), {"github": self})
        super().__init__(handler, port)

    def respond(self, request: Request) -> Delivery:
        with self._lock:
            if request.path.startswith(PUBLIC_PREFIXES):
                answer = self._download(request)
            else:
                answer = self._metered(request)
            answer = self.meddle(request, answer) or answer

            fault = None
            if self._dice.random() < self.fault_rate:
                fault = self._dice.choice(list(Fault))
            if fault == Fault.ERROR:
                answer = Answer(502, b"<html>Bad gateway</html>")

            request.status = answer.status
            self.requests.append(request)
            return Delivery(answer, fault)

    def repeat(self, write: Write) -> None:
        """In a world that was told alike, the same writes in the same order make the same runs, with the same ids."""
        seen = Replies(self.url, self._repository(write.repository_id), write.at)
        Routes(seen, {}, write.body, self.limits).answer(write.method, write.path)

    def _repository(self, id_: int) -> Repository:
        return {repository.id: repository for repository in self.world.repositories}[id_]

    def _download(self, request: Request) -> Answer:
        if request.token:
            return refusal(401, "The file store was sent a token")
        if request.path.startswith("/site/"):
            return Answer(200, b"In a real installation, this link leads to GitHub.", {"Content-Type": "text/plain"})
        if data := self.world.files.get(request.path.removeprefix("/files/")):
            return Answer(200, data)
        try:
            return self._blob(request.path)
        except (LookupError, ValueError):
            return refusal(404)

    def _blob(self, path: str) -> Answer:
        repository_id, kind, id_ = path.removeprefix("/blobs/").split("/")
        repository = self._repository(int(repository_id))
        if kind == "artifacts":
            return Answer(200, downloads.archive(repository.artifacts[int(id_)]))
        if kind == "run-logs":
            run_id, attempt = map(int, id_.split("-"))
            jobs = repository.runs[run_id].real_jobs(attempt)
            return Answer(200, downloads.run_logs(jobs, f"{self.url}/files"))

        job = repository.jobs[int(id_)]
        if isinstance(job.log, int):
            return refusal(404)
        return Answer(200, downloads.log(job, f"{self.url}/files"))

    def _metered(self, request: Request) -> Answer:
        if request.path.endswith("/access_tokens"):
            return self.apps.issue_token()
        if not request.token or self.token not in (None, request.token) or self.apps.rejects(request.token):
            return refusal(401, "Bad credentials")
        if time.time() >= self.resets_at:
            self.used = 0
            self.resets_at = int(time.time() + self.window_s)

        if self.used >= self.limit:
            answer = refusal(403, "API rate limit exceeded")
        else:
            answer = _with_etag(self._api(request), request)
        if answer.status != 304:
            self.used += 1
        self.used = min(self.limit, self.used)

        if self.scopes is not None:
            answer.headers["X-OAuth-Scopes"] = self.scopes
        answer.headers["X-RateLimit-Limit"] = str(self.limit)
        answer.headers["X-RateLimit-Remaining"] = str(self.limit - self.used)
        answer.headers["X-RateLimit-Reset"] = str(self.resets_at)
        return answer

    def _api(self, request: Request) -> Answer:
        if request.path == "/rate_limit":
            return self._rate_limit()
        if match := REPOSITORY_PATH.fullmatch(request.path):
            name, id_, rest = match.groups("")
            return self._under_repository(name, id_, rest, request)
        accounts = Accounts(self.url, self.world, request.query, is_app=request.token in self.apps.issued)
        return accounts.answer(request.path)

    def _rate_limit(self) -> Answer:
        rate = {"limit": self.limit, "used": self.used, "remaining": self.limit - self.used, "reset": self.resets_at}
        return Answer(200, {"resources": {"core": rate, "search": rate}, "rate": rate})

    def _under_repository(self, name: str, id_: str, rest: str, request: Request) -> Answer:
        for repository in self.world.repositories:
            if name.lower() == repository.full_name.lower() or id_ == str(repository.id):
                return self._routed(repository, rest, request)
            if name in repository.former_names:
                status = 301 if request.method == "GET" else 307
                location = f"{self.url}/repositories/{repository.id}{rest}"
                return Answer(status, {"message": "Moved"}, {"Location": location})
        return refusal(404)

    def _routed(self, repository: Repository, path: str, request: Request) -> Answer:
        seen = Replies(self.url, repository, datetime.now(UTC))
        answer = Routes(seen, request.query, request.body, self.limits).answer(request.method, path)
        if request.method != "GET" and answer.status < 300:
            self.on_write(Write(repository.id, seen.now, request.method, path, request.body))
        return answer


def _with_etag(answer: Answer, request: Request) -> Answer:
    """An ETag holds only for the token that got it."""
    if answer.status != 200:
        return answer
    body = json.dumps(answer.body).encode()
    etag = f'W/"{md5(request.token.encode() + body, usedforsecurity=False).hexdigest()}"'
    if etag == request.etag:
        return Answer(304)
    return Answer(200, body, answer.headers | {"ETag": etag, "Content-Type": "application/json; charset=utf-8"})


def _encoded(answer: Answer) -> bytes:
    if isinstance(answer.body, bytes):
        return answer.body
    return json.dumps(answer.body).encode() if answer.body is not None else b""


class _Handler(BaseHTTPRequestHandler):
    github: SimulatedGitHub
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # a worker was killed
            super().handle()

    def _read_request(self) -> Request:
        url = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        _scheme, _, token = self.headers.get("Authorization", "").partition(" ")
        return Request(
            method=self.command,
            path=unquote(url.path),
            query=dict(parse_qsl(url.query)),
            token=token,
            etag=self.headers.get("If-None-Match", ""),
            body=json.loads(sent or "{}"),
        )

    def do_GET(self) -> None:
        answer, fault = self.github.respond(self._read_request())
        self.close_connection = fault in (Fault.CUT, Fault.DROP)
        if fault == Fault.DROP:
            return

        body = _encoded(answer)
        headers = answer.headers | {"Content-Length": str(len(body))}
        self.send_response(answer.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

        if fault == Fault.CUT:
            body = body[: len(body) // 2]
        self.wfile.write(body)

    do_POST = do_PATCH = do_DELETE = do_GET

    def log_message(self, *_arguments: object) -> None:
        """Silent: `requests` is the record."""

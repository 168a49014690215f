"""A simulated GitHub on loopback, with its ETags, rate limits, redirects and, on request, its faults."""

import json
import random
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import md5
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from ciwatch.demo import replies
from ciwatch.demo.replies import Replies
from ciwatch.demo.routes import Answer, Routes, paged, refusal
from ciwatch.demo.world import World


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    token: str
    etag: str
    body: dict[str, Any]
    status: int = 0


class SimulatedGitHub:
    def __init__(self, world: World, *, limit: int = 10**6, window_s: float = 3600, fault_rate: float = 0) -> None:
        self.world, self.limit, self.window_s, self.fault_rate = world, limit, window_s, fault_rate
        self.token: str | None = None  # the only one accepted, if set
        self.listing_cap = 10**9
        # Sees each request with its answer, after any write has happened, and may return another.
        self.meddle: Callable[[Request, Answer], Answer | None] = lambda _request, _answer: None
        self.requests: list[Request] = []
        self.used, self.resets_at = 0, 0.0
        self._dice, self._lock = random.Random(0), threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"github": self}))
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_error: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def respond(self, request: Request) -> tuple[Answer, str]:
        """The answer, and how its delivery is to break."""
        with self._lock:
            public = request.path.startswith(("/blobs/", "/files/", "/site/"))
            answer = self._download(request) if public else self._metered(request)
            answer = self.meddle(request, answer) or answer
            fault = self._dice.choice(("error", "cut", "drop")) if self._dice.random() < self.fault_rate else ""
            answer = Answer(502, b"<html>Bad gateway</html>") if fault == "error" else answer
            request.status = answer.status
            self.requests.append(request)
            return answer, fault

    def _download(self, request: Request) -> Answer:
        if request.token:
            return refusal(401, "The file store was sent a token")
        if request.path.startswith("/site/"):
            return Answer(200, b"In a real installation, this link leads to GitHub.", {"Content-Type": "text/plain"})
        if data := self.world.files.get(request.path.removeprefix("/files/")):
            return Answer(200, data)
        with suppress(LookupError, ValueError):
            _, _, owner, kind, id_ = request.path.split("/")
            repository = {each.id: each for each in self.world.repositories}[int(owner)]
            if kind == "artifacts":
                return Answer(200, replies.archive(repository.artifacts[int(id_)]))
            if not isinstance((job := repository.jobs[int(id_)]).log, int):
                return Answer(200, replies.log(job, f"{self.url}/files"))
        return refusal(404)

    def _metered(self, request: Request) -> Answer:
        if not request.token or self.token not in (None, request.token):
            return refusal(401, "Bad credentials")
        if time.time() >= self.resets_at:
            self.used, self.resets_at = 0, int(time.time() + self.window_s)
        answer = refusal(403, "API rate limit exceeded") if self.used >= self.limit else self._api(request)
        if answer.status == 200:
            answer.body = json.dumps(answer.body).encode()
            answer.headers["ETag"] = f'W/"{md5(answer.body, usedforsecurity=False).hexdigest()}"'
            answer = Answer(304) if answer.headers["ETag"] == request.etag else answer
        self.used = min(self.limit, self.used + (answer.status != 304))
        quota = {"Limit": self.limit, "Remaining": self.limit - self.used, "Reset": int(self.resets_at)}
        answer.headers |= {f"X-RateLimit-{name}": str(value) for name, value in quota.items()}
        return answer

    def _api(self, request: Request) -> Answer:
        now, repositories = datetime.now(UTC), self.world.repositories
        if request.path == "/rate_limit":
            rate = {"limit": self.limit, "used": self.used, "remaining": self.limit - self.used}
            rate["reset"] = int(self.resets_at)
            return Answer(200, {"resources": {"core": rate, "search": rate}, "rate": rate})
        if owner := re.fullmatch(r"/orgs/([^/]+)/repos", request.path):
            owned = [each for each in repositories if each.full_name.lower().startswith(f"{owner[1].lower()}/")]
            return (
                paged(request.query, owned, lambda each: Replies(self.url, each, now).repository())
                if owned
                else refusal(404)
            )
        if match := re.fullmatch(r"/(?:repos/([^/]+/[^/]+)|repositories/(\d+))(.*)", request.path):
            name, id_, rest = match.groups("")
            for each in repositories:
                if name.lower() == each.full_name.lower() or id_ == str(each.id):
                    routes = Routes(Replies(self.url, each, now), request.query, request.body, self.listing_cap)
                    return routes.answer(request.method, rest)
                if name in each.former_names:
                    moved = {"Location": f"{self.url}/repositories/{each.id}{rest}"}
                    return Answer(301 if request.method == "GET" else 307, {"message": "Moved"}, moved)
        return refusal(404)


class _Handler(BaseHTTPRequestHandler):
    github: SimulatedGitHub
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # a worker was killed
            super().handle()

    def do_GET(self) -> None:
        url, sent = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        token, etag = self.headers.get("Authorization", "").partition(" ")[2], self.headers.get("If-None-Match", "")
        request = Request(
            self.command, unquote(url.path), dict(parse_qsl(url.query)), token, etag, json.loads(sent or "{}")
        )
        answer, fault = self.github.respond(request)
        self.close_connection = fault in ("cut", "drop")
        if fault == "drop":
            return
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode() * bool(answer.body)
        self.send_response(answer.status)
        for name, value in (answer.headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)

    do_POST = do_PATCH = do_GET

    def log_message(self, *_arguments: Any) -> None:
        """Silent: `requests` is the record."""

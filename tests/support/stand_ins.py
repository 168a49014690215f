"""Slack, Lark and a mail server on loopback. They refuse what the real services refuse."""

import base64
import email
import email.policy
import hmac
import json
import re
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from tests.support.servers import free_port


class Http:
    """Takes anything. `script` holds (status, body, headers) to give first."""

    path = "/hook/s3cr3t-hook-token"

    def __init__(self):
        self.script, self.received, self.messages, self.lock = [], [], [], threading.Lock()
        stand_in = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                with stand_in.lock:
                    stand_in.received.append(self)
                    status, body, headers = stand_in.script.pop(0) if stand_in.script else stand_in.answer(self)
                with suppress(ConnectionError):
                    self.send_response(status)
                    for name, value in headers.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

            do_GET = do_POST

            def log_message(self, *_arguments):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.root = f"http://127.0.0.1:{self.server.server_port}"
        self.url = self.root + self.path

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_error):
        self.server.shutdown()
        self.server.server_close()

    def answer(self, request):
        self.messages.append(json.loads(request.body or "null"))
        return 200, "ok", {}

    @property
    def texts(self):
        return [json.dumps(message, ensure_ascii=False) for message in self.messages]


class Trickle(Http):
    """Sends the head or the body of its answer a byte at a time, and never ends it."""

    def __init__(self, part="body"):
        super().__init__()
        self.beginning = b"HTTP/1.1 200 OK\r\n" + (b"Content-Length: 9999999\r\n\r\n" if part == "body" else b"Via: ")

    def answer(self, request):
        with suppress(ConnectionError):  # which is how it ends
            request.wfile.write(self.beginning)
            while True:
                request.wfile.write(b"x")
                time.sleep(0.02)
        return 500, "", {}


def _objects(value):
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _objects(item)


class Slack(Http):
    def __init__(self):
        super().__init__()
        self.last, self.pings = float("-inf"), []

    def answer(self, request):
        if abs(time.time() - self.last) < 0.9:
            return 429, "rate_limited", {"Retry-After": "1"}
        message = json.loads(request.body)
        blocks, longest = message.get("blocks", []), {"header": 150, "section": 3000}
        if not (message.get("text") or blocks):
            return 400, "no_text", {}
        sized = all(
            0 < len(block["text"]["text"]) <= longest[block["type"]] for block in blocks if block["type"] in longest
        )
        if len(blocks) > 50 or not sized or any(len(block.get("elements", ())) > 10 for block in blocks):
            return 400, "invalid_blocks", {}
        parsed = [
            message["text"],
            *(o["text"] for o in _objects(blocks) if o.get("type") == "mrkdwn" and not o.get("verbatim")),
        ]
        self.pings += re.findall(r"<[!@][^>]*>?", json.dumps(message)) + re.findall(
            r"@(?:here|channel|everyone)", " ".join(parsed)
        )
        self.last = time.time()
        return super().answer(request)


class Lark(Http):
    def __init__(self, secret="", keyword=""):
        super().__init__()
        self.secret, self.keyword, self.pings, self.times = secret, keyword, [], []
        self.strangers = []  # ids that fail a card which mentions them

    def _code(self, request):
        message, now = json.loads(request.body), time.time()
        if len(request.body) > 20_000 or not message.get("card", {}).get("elements"):
            return 9499
        if any(f"<at id={each}>" in request.body.decode() for each in self.strangers):
            return 11246
        if sum(0 <= now - at < 1 for at in self.times) >= 5:
            return 11232
        if self.secret:
            timestamp = message.get("timestamp")
            sign = base64.b64encode(hmac.digest(f"{timestamp}\n{self.secret}".encode(), b"", "sha256")).decode()
            if not isinstance(timestamp, str) or abs(int(timestamp) - now) > 3600 or message.get("sign") != sign:
                return 19021
        return 0 if self.keyword in request.body.decode() else 19024

    def answer(self, request):
        if not (code := self._code(request)):
            self.times.append(time.time())
            self.pings += re.findall("<at [^>]*>?", request.body.decode())
            super().answer(request)
        return 200, {"code": code, "msg": ""}, {}


class Mail:
    """`unknown` holds the answer to each address that it refuses."""

    def __init__(self, **options):
        self.letters, self.refusals, self.unknown, self.encrypted = [], 0, {}, []
        self.controller = Controller(self, "127.0.0.1", free_port(), server_hostname="localhost", **options)
        self.url = f"smtp://127.0.0.1:{self.controller.port}"

    def __enter__(self):
        self.controller.start()
        return self

    def __exit__(self, *_error):
        self.controller.stop()

    async def handle_RCPT(self, _server, _session, envelope, address, _options):
        if address in self.unknown:
            return self.unknown[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server, session, envelope):
        if self.refusals:
            self.refusals -= 1
            return "451 Try again later"
        self.encrypted.append(bool(session.ssl))
        self.letters.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

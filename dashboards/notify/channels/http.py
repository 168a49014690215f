import json
from typing import Any

import requests

from dashboards.notify.config import Channel
from dashboards.notify.message import Undeliverable, tidy
from ingest.config import secret

TIMEOUT_S = 10


def encoded(document: Any) -> bytes:
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()


def post(channel: Channel, body: bytes, headers: dict[str, str] | None = None) -> requests.Response:
    headers = {"Content-Type": "application/json; charset=utf-8"} | (headers or {})
    try:
        reply = requests.post(
            secret(channel.url_variable), body, headers=headers, timeout=TIMEOUT_S, allow_redirects=False
        )
    except requests.RequestException as error:
        raise Undeliverable(f"It cannot be reached ({type(error).__name__}); check {channel.url_variable}.") from None
    if reply.status_code == 429 or reply.status_code >= 500:
        wait = reply.headers.get("Retry-After", "")
        raise Undeliverable(
            f"It answered {reply.status_code}; this is being retried.",
            min(int(wait), 3600) if wait.isdecimal() else None,
        )
    if reply.status_code >= 300:
        # Only a short code is quoted: an error page may repeat the address.
        code = f" {tidy(reply.text, 40)}" if reply.text.strip().replace("_", "").isalpha() else ""
        raise Undeliverable(f"It answered {reply.status_code}{code}; check {channel.url_variable}.", permanent=True)
    return reply

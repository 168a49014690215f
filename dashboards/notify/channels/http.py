"""What the channels that take JSON over HTTP share."""

import json
from http import HTTPStatus

import requests

from dashboards.notify.config import Channel
from dashboards.notify.message import Undeliverable, tidy
from ingest.storage.http import Session
from ingest.variables import secret

TIMEOUT_S = 10  # a working service answers within a second or two
MAX_RETRY_AFTER_S = 3600  # so that a mistaken header cannot silence a channel for days
MAX_ERROR_CODE = 40  # characters: room for one such as `channel_is_archived`

JsonObject = dict[str, object]


def encoded(document: JsonObject) -> bytes:
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()


def post(channel: Channel, body: bytes, headers: dict[str, str] | None = None) -> requests.Response:
    cure = f"check {channel.address_in_words}"
    try:
        with Session() as session:
            reply = session.post(
                secret(channel.url_variable),
                body,
                headers={"Content-Type": "application/json; charset=utf-8", **(headers or {})},
                timeout=TIMEOUT_S,
                allow_redirects=False,
            )
    except requests.RequestException as error:
        raise Undeliverable(f"It cannot be reached ({type(error).__name__}); {cure}.") from None

    status = reply.status_code
    if status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        raise Undeliverable(f"It answered {status}; this is being retried.", retry_after=_retry_after_s(reply))
    if status >= HTTPStatus.MULTIPLE_CHOICES:
        raise Undeliverable(f"It answered {_status_and_code(reply)}; {cure}.", permanent=True)
    return reply


def _retry_after_s(reply: requests.Response) -> int | None:
    seconds = reply.headers.get("Retry-After", "")
    if not seconds.isdecimal():
        return None
    return min(int(seconds), MAX_RETRY_AFTER_S)


def _status_and_code(reply: requests.Response) -> str:
    """Only a short code is quoted: an error page may repeat the address."""
    is_code = reply.text.strip().replace("_", "").isalpha()
    if is_code:
        return f"{reply.status_code} {tidy(reply.text, MAX_ERROR_CODE)}"
    return str(reply.status_code)

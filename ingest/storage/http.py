"""What all requests and downloads share."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import IO

import requests
from requests.auth import HTTPBasicAuth
from requests.utils import get_auth_from_url

from ingest.alarms import alarm

TIMEOUT_S = 30
CHUNK_BYTES = 2**16  # one must come within the timeout, so the slowest download that works is 2 KB a second
IN_MEMORY_BYTES = 8 * 2**20  # a larger download goes to a temporary file


class Session(requests.Session):
    """Every request goes through one of these, which never reads ~/.netrc. Proxies and certificates still apply.

    Left to itself, requests sends the operator's login from that file, even in place of a token that it was given.
    """

    def __init__(self) -> None:
        super().__init__()
        self.auth = _login_in_address

    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        """At a redirect, where requests would read the file again."""
        if self.should_strip_auth(response.request.url or "", prepared_request.url or ""):
            prepared_request.headers.pop("Authorization", None)


def _login_in_address(request: requests.PreparedRequest) -> requests.PreparedRequest:
    user, password = get_auth_from_url(request.url or "")
    if (user or password) and "Authorization" not in request.headers:
        return HTTPBasicAuth(user, password)(request)
    return request


def in_time() -> AbstractContextManager[None]:
    """A socket's timeout starts again with every byte, so it never ends an answer that trickles. This does.

    HTTP libraries take the error for the socket's own, and report it as they would that.
    """
    return alarm(TIMEOUT_S, TimeoutError)


def each_in_time(chunks: Iterator[bytes]) -> Iterator[bytes]:
    while True:
        with in_time():
            chunk = next(chunks, None)
        if chunk is None:
            return
        yield chunk


def copy_up_to(reply: requests.Response, file: IO[bytes], limit: int) -> bool:
    """Returns whether it was cut. Bytes are counted as they arrive, since a length header may be absent or false."""
    cut = False
    for chunk in each_in_time(reply.iter_content(CHUNK_BYTES)):
        room = limit - file.tell()
        file.write(chunk[:room])
        if len(chunk) > room:
            cut = True
            break
    file.seek(0)
    return cut

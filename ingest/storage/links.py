"""The one way out for an address that a stranger may have written."""

from io import BytesIO
from typing import NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

import requests

from ingest.config import LINKS
from ingest.errors import Unavailable
from ingest.storage.http import TIMEOUT_S, Session, copy_up_to, in_time

MAX_REDIRECTS = 5
MAX_SUGGESTED_FOLDERS = 3
_DEFAULT_PORTS = {"http": 80, "https": 443}


class LinkRefused(Exception):
    """Its message never holds the query, which may be a signature."""


class _Origin(NamedTuple):
    scheme: str
    host: str
    port: int


class _Address(NamedTuple):
    origin: _Origin
    segments: list[str]

    def covers(self, other: "_Address") -> bool:
        return other.origin == self.origin and other.segments[: len(self.segments)] == self.segments


def _parsed(url: str) -> _Address | None:
    """None for an address that a server might understand differently."""
    try:
        split = urlsplit(url)
        origin = _Origin(split.scheme, split.hostname or "", split.port or _DEFAULT_PORTS[split.scheme])
    except (ValueError, KeyError):
        return None

    path = unquote(unquote(split.path))
    if "@" in split.netloc or "\\" in url + path or not (url + path).isprintable():
        return None
    segments = [segment for segment in path.split("/") if segment]
    if any(segment.partition(";")[0] in (".", "..") for segment in segments):
        return None
    return _Address(origin, segments)


def is_allowed(url: str) -> bool:
    target = _parsed(url)
    if not target:
        return False
    prefixes = map(_parsed, LINKS.get().allow)
    return any(prefix and prefix.covers(target) for prefix in prefixes)


def suggested_prefix(url: str) -> str:
    """The folder above the first part that changes from run to run."""
    address = _parsed(url)
    if not address:
        return ""
    prefix = f"{address.origin.scheme}://{urlsplit(url).netloc}/"
    folders = address.segments[:-1]
    for folder in folders[:MAX_SUGGESTED_FOLDERS]:
        if _looks_like_an_id(folder):
            break
        prefix += f"{folder}/"
    return prefix


def _looks_like_an_id(name: str) -> bool:
    digits = [character for character in name if character.isdigit()]
    return len(digits) > len(name) / 3


def fetch(url: str, limit: int) -> bytes:
    for _ in range(MAX_REDIRECTS):
        if not is_allowed(url):
            raise LinkRefused("It leads outside the prefixes in links.allow and was not fetched.")
        host = urlsplit(url).hostname
        try:
            with in_time(), Session() as session:
                reply = session.get(url, stream=True, allow_redirects=False, timeout=TIMEOUT_S)
            with reply:
                if not reply.is_redirect:
                    return _body(reply, host, limit)
                url = urljoin(url, reply.headers["location"])
        except requests.RequestException as error:
            raise Unavailable(f"{host} cannot be reached ({type(error).__name__}).") from None
    raise LinkRefused(f"It redirects more than {MAX_REDIRECTS} times and was not fetched.")


def _body(reply: requests.Response, host: str | None, limit: int) -> bytes:
    if reply.status_code >= 500 or reply.status_code == 429:
        raise Unavailable(f"{host} answered {reply.status_code}.")
    if reply.status_code != 200:
        raise LinkRefused(f"The server answered {reply.status_code}; check that the file is public.")
    file = BytesIO()
    if copy_up_to(reply, file, limit):
        raise LinkRefused("It is larger than artifacts.max_mb and was not read.")
    return file.read()

"""The one way out for an address that a stranger may have written."""

from io import BytesIO
from urllib.parse import unquote, urljoin, urlsplit

import requests

from ingest.config import LINKS
from ingest.errors import Unavailable
from ingest.github.client import TIMEOUT_S, copy_up_to

MAX_REDIRECTS = 5


class LinkRefused(Exception):
    """Its message never holds the query, which may be a signature."""


def _parts(url: str) -> tuple[tuple[str, str, int], list[str]] | None:
    try:
        split = urlsplit(url)
        origin = split.scheme, split.hostname or "", split.port or {"http": 80, "https": 443}[split.scheme]
    except (ValueError, KeyError):
        return None
    path = unquote(unquote(split.path))
    segments = [segment for segment in path.split("/") if segment]
    tricky = "@" in split.netloc or "\\" in url + path or not (url + path).isprintable()
    return (
        None if tricky or any(segment.partition(";")[0] in (".", "..") for segment in segments) else (origin, segments)
    )


def is_allowed(url: str) -> bool:
    target = _parts(url)
    allowed = filter(None, map(_parts, LINKS.get().allow))
    return bool(target) and any(
        target == (origin, [*path, *target[1][len(path) :]]) for origin, path in allowed if target
    )


def suggested_prefix(url: str) -> str:
    """The folder above the first part that changes from run to run."""
    if not (parts := _parts(url)):
        return ""
    folders = parts[1][:-1]
    stable = next((n for n, name in enumerate(folders) if sum(map(str.isdigit, name)) > len(name) / 3), len(folders))
    return f"{parts[0][0]}://{urlsplit(url).netloc}/" + "".join(f"{name}/" for name in folders[: min(stable, 3)])


def fetch(url: str, limit: int) -> bytes:
    for _ in range(MAX_REDIRECTS):
        if not is_allowed(url):
            raise LinkRefused("It leads outside the prefixes in links.allow and was not fetched.")
        try:
            with requests.get(url, stream=True, allow_redirects=False, timeout=TIMEOUT_S) as reply:
                if reply.is_redirect:
                    url = urljoin(url, reply.headers["location"])
                    continue
                if reply.status_code >= 500 or reply.status_code == 429:
                    raise Unavailable(f"{urlsplit(url).hostname} answered {reply.status_code}.")
                if reply.status_code != 200:
                    raise LinkRefused(f"The server answered {reply.status_code}; check that the file is public.")
                file = BytesIO()
                if copy_up_to(reply, file, limit):
                    raise LinkRefused("It is larger than artifacts.max_mb and was not read.")
                return file.read()
        except requests.RequestException as error:
            raise Unavailable(f"{urlsplit(url).hostname} cannot be reached ({type(error).__name__}).") from None
    raise LinkRefused(f"It redirects more than {MAX_REDIRECTS} times and was not fetched.")

"""Refusals that no retry and no permission would cure."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

from ingest.github.client import Refused

_READ_ONLY = ("is locked", "archived")  # in the message of a 403, which otherwise means a missing permission
log = logging.getLogger(__name__)


def is_closed_to_writing(refusal: Refused) -> bool:
    """What is written to was deleted, turned off, locked or archived."""
    if refusal.status == HTTPStatus.FORBIDDEN:
        return any(words in str(refusal) for words in _READ_ONLY)
    return refusal.status == HTTPStatus.GONE


@contextmanager
def unless_closed_to_writing(what: str) -> Iterator[None]:
    """The caller goes on as if it had written, so the next try comes when there is something new to say."""
    try:
        yield
    except Refused as refusal:
        if not is_closed_to_writing(refusal):
            raise
        log.warning("%s was not written: GitHub says that its place is turned off, locked or archived.", what)

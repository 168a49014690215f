"""Masking secrets. GitHub masks only those that it was told of, and only in job logs.

Masking twice changes nothing more. In a test's name the mask ends in a checksum of what it hides, so that two tests
stay two, and so that a test has one id whether it was read from a log or from a report that was masked first.
"""

import hashlib
import html
import json
from collections.abc import Callable, Sequence
from functools import lru_cache

from ingest.parsers.patterns import Match, Pattern
from ingest.parsers.secrets import FINDERS, MASK, may_hold_secret

MAX_PASSES = 3  # a mask can change how the value beside it reads; rarely twice over
CHECKSUM_BYTES = 4  # a thousand cases of one test collide once in ten thousand suites

_KEY_MARKER = Pattern(r"-----(BEGIN|END) [A-Z ]*PRIVATE KEY")
_KEY_OPENING = "-----BEGIN PRIVATE KEY-----"
_TEST_ELEMENT = Pattern(rb"""<test(?:case|suite)(?:\s+[\w:.-]+\s*=\s*(?:"[^"<]*"|'[^'<]*'))+""")
_XML_ATTRIBUTE = Pattern(rb"""([\w:.-]+)\s*=\s*("[^"]*"|'[^']*')""")
_JSON_NAME = Pattern(rb'("(?:nodeid|name|fullname)":\s*)("(?:[^"\\\n]|\\.)*")')
# pytest's and Go's. One that holds markup may run past the end of a string, so it gets the plain mask.
_NAME_IN_LOG = Pattern(rb"""\.py(?:::\w+)+\[[^\n"<&\\]*?\](?:\s|$)|(?:=== [A-Z]+|--- [A-Z]+:) +Test[^\s"<&\\]+""")


def redact(data: bytes) -> bytes:
    """A whole file, in any encoding that extends ASCII. XML and JSON stay well-formed."""
    if not may_hold_secret(data):
        return data

    data = _TEST_ELEMENT.sub(_redact_test_element, data)
    data = _JSON_NAME.sub(_redact_json_name, data)
    data = _NAME_IN_LOG.sub(lambda match: _masked(match[0], _mask_with_checksum), data)
    return _masked(data, _plain_mask)


def redact_text(text: str) -> str:
    """A message or a line of a log."""
    data = text.encode(errors="replace")
    if may_hold_secret(data):
        data = _NAME_IN_LOG.sub(lambda match: _masked(match[0], _mask_with_checksum), data)
        data = _masked(data, _plain_mask)
    return data.decode(errors="replace")


@lru_cache(maxsize=100_000)  # every run of a suite names the same tests
def redact_test_id(test_id: str) -> str:
    data = test_id.encode(errors="replace")
    masked = _masked(data, _mask_with_checksum)
    return test_id if masked == data else masked.decode(errors="replace")


def redact_lines(lines: Sequence[str]) -> list[str]:
    """Neighbouring lines of a log, each of which stays a line. A private key, for one, runs over many."""
    if not may_hold_secret("\n".join(lines).encode(errors="replace")):
        return list(lines)

    data = "\n".join(map(redact_text, lines)).encode(errors="replace")
    return _masked(data, _mask_each_line).decode(errors="replace").split("\n")


def redact_last_lines(text: str) -> str:
    """Lines that were cut from a log, perhaps in the middle of a private key."""
    marker = _KEY_MARKER.search(text)
    if marker and marker[1] == "END":
        return redact_text(_KEY_OPENING + text).removeprefix(_KEY_OPENING)
    return redact_text(text)


def redact_url(url: str) -> str:
    """A query may be a signature under any name, so all of it goes. Two addresses stay two."""
    address, _, query = url.encode(errors="replace").partition(b"?")
    redacted = _masked(address, _mask_with_checksum)
    if query:
        redacted += b"?" + (query if query.startswith(MASK) else _mask_with_checksum(query))
    return redacted.decode(errors="replace")


def _mask_each_line(secret: bytes) -> bytes:
    return b"\n".join(MASK if line else b"" for line in secret.split(b"\n"))


def _plain_mask(_secret: bytes) -> bytes:
    return MASK


def _mask_with_checksum(secret: bytes) -> bytes:
    checksum = hashlib.sha256(secret).digest()[:CHECKSUM_BYTES]
    return MASK + checksum.hex().encode()


def _masked(data: bytes, mask: Callable[[bytes], bytes]) -> bytes:
    if not may_hold_secret(data):
        return data

    for _ in range(MAX_PASSES):
        masked = _masked_once(data, mask)
        if masked == data:
            break
        data = masked
    return data


def _masked_once(data: bytes, mask: Callable[[bytes], bytes]) -> bytes:
    for find in FINDERS:
        pieces = []
        position = 0
        for span in find(data):
            pieces.append(data[position : span.start])
            pieces.append(mask(data[span.start : span.end]))
            position = span.end
        pieces.append(data[position:])
        data = b"".join(pieces)
    return data


def _redact_test_element(match: Match[bytes]) -> bytes:
    if not may_hold_secret(match[0]):
        return match[0]
    return _XML_ATTRIBUTE.sub(_redact_xml_name, match[0])


def _redact_xml_name(attribute: Match[bytes]) -> bytes:
    if attribute[1] not in (b"name", b"classname"):
        return attribute[0]

    name = html.unescape(attribute[2][1:-1].decode(errors="replace"))
    redacted = redact_test_id(name)
    if redacted == name:
        return attribute[0]
    return attribute[1] + b'="' + html.escape(redacted).encode("ascii", errors="xmlcharrefreplace") + b'"'


def _redact_json_name(field: Match[bytes]) -> bytes:
    try:
        name = json.loads(field[2])
    except ValueError:
        return field[0]

    redacted = redact_test_id(name)
    if redacted == name:
        return field[0]
    return field[1] + json.dumps(redacted).encode()

"""A signature is an error with everything that varies between its occurrences masked."""

import re

from ingest.parsers.identity import base_name
from ingest.parsers.types import Category, Error

MAX_SIGNATURE = 240
_MASKS = [
    (re.compile(r"(https?://[\w.-]+)[^\s'\")]*"), r"\1"),
    (re.compile(r"(?<![\w:/.])(?:[A-Za-z]:\\|\.{0,2}/)[\w.@+~-]+(?:[/\\][\w.@+~-]*)+"), "<path>"),
    (re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b0x[0-9a-fA-F]+\b|\btmp\w{6,}"), "<id>"),
    (re.compile(r"\b(?=[a-f]{0,63}\d)(?=\d{0,63}[a-f])[0-9a-f]{7,64}\b"), "<id>"),
    (re.compile(r"(?<![A-Za-z\d])-?\d+(?:[.,:]\d+)*(?:e[+-]?\d+)?|(?<=[a-z])\d{3,}|(?<=rank)\d+"), "N"),
    (re.compile(r"N ?(?:[KMGT]i?B|bytes)\b"), "N bytes"),
    (re.compile(r"N(?:, ?N)+"), "N"),
    (re.compile(r"(?<=out of memory)\. .*"), ""),  # the rest is an inventory of that moment's memory
    (re.compile(r"\s+"), " "),
]
_GENERIC = re.compile(
    r"^(?:\w*\.)*\w*(?:Error|Exception|Failed)?:? ?(?:N|None|False|True)?$"
    r"|^(?:AssertionError: )?assert\b|^AssertionError: .{0,12}(?: != | is not )|(?:are )?not (?:close|equal)\b"
    r"|exit(?:ed)?(?: with)? ?(?:code|status)|\bsignal\b|Timeout|timed out|Segmentation fault|Aborted|Killed"
    r"|check failed|[Tt]est failed|^Failure$|was canceled|out of range$|'NoneType' object",
)


def mask(text: str) -> str:
    text = text[:1000]
    for pattern, replacement in _MASKS:
        text = pattern.sub(replacement, text)
    return text.strip()[:MAX_SIGNATURE]


def make_error(
    category: Category, text: str, *, where: str = "", line: int | None = None, detail: str = "", vague: bool = False
) -> Error:
    """`where` is the test or step, which a signature includes when the text alone names no fault."""
    signature = mask(text)
    generic = vague or bool(_GENERIC.search(signature))
    if generic and where:
        signature = f"{signature} in {base_name(where)[:MAX_SIGNATURE]}"
    return Error(category, text[:1000], signature, generic, line, detail)

"""What the JavaScript runners print alike."""

from ingest.parsers.logs.runners.lines import Line, until
from ingest.parsers.patterns import Pattern

EXTENSION = r"\.(?:[cm]?[jt]sx?|vue|svelte)"

# A stack frame, an excerpt of the source, or the heading of a diff.
_END_OF_MESSAGE = Pattern(r"^\s*(?:at |❯ |>? *\d+ ?\||[-+] (?:Expected|expected|Snapshot)\b|Require stack:)")


def javascript_message(printed: list[Line]) -> list[Line]:
    return list(until(_END_OF_MESSAGE, printed))


def javascript_id(owner: str, title: str) -> str:
    """`::` makes it match the class name and name of a JUnit report."""
    return f"{owner}::{title}" if owner else title

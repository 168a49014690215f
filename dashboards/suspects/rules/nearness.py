"""How near a patch comes to the code that failed."""

from collections.abc import Iterable
from enum import Enum

from ingest.parsers.diffs import ChangedFile
from ingest.parsers.patches import name_key

BESIDE = 3  # lines
NEARBY = 30  # as far as a function reaches, or as later commits may have moved it


class Nearness(Enum):
    INSIDE = "inside"  # the frame's function, or beside its line
    NEAR = "near"
    ELSEWHERE = "elsewhere"
    UNKNOWN = "unknown"  # the log has no line, or GitHub no patch

    @property
    def share(self) -> float:
        """What is left of the file's weight."""
        return {Nearness.NEAR: 0.6, Nearness.ELSEWHERE: 0.25}.get(self, 1.0)


def nearness(file: ChangedFile, lines: Iterable[int], functions: Iterable[str]) -> Nearness:
    keys = {name_key(function) for function in functions if function}
    gaps = [max(edit.first - line, line - edit.last) for line in lines if line for edit in file.edits]
    if file.is_removed or file.former_path or not file.edits:
        return Nearness.UNKNOWN
    if any(keys.intersection(edit.scopes) for edit in file.edits) or any(gap <= BESIDE for gap in gaps):
        return Nearness.INSIDE
    if gaps:
        return Nearness.NEAR if min(gaps) <= NEARBY else Nearness.ELSEWHERE
    return Nearness.ELSEWHERE if keys and all(edit.scopes for edit in file.edits) else Nearness.UNKNOWN


def adds_line(file: ChangedFile, line: int) -> bool:
    return any(edit.is_new and edit.first <= line <= edit.last for edit in file.edits)

"""What GitHub says that a commit, or a range of them, changes."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from ingest.parsers.patches import MAX_PATCH, Edit, read_patch, removed_lines
from ingest.parsers.patterns import Pattern

MAX_FILES = 300  # as many as GitHub lists at once
MAX_PATCHES = 400_000  # characters that are read of all the patches of one answer
MAX_TITLE = 200

_REVERTS = Pattern(r"This reverts commit ([0-9a-f]{7,40})")


class ChangedFile(Struct, omit_defaults=True):
    path: str
    former_path: str = ""  # if it was renamed
    is_removed: bool = False
    added: list[int] = []  # as `word_key` gives them
    removed: list[int] = []
    undefined: list[int] = []  # the names whose definitions it takes out, as `name_key` gives them
    edits: list[Edit] = []  # none if their places are not known
    is_cosmetic: bool = False  # it changes only comments, docstrings and blank lines
    is_unread: bool = False  # its patch was too large, to GitHub or to us

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.path, self.former_path) if self.former_path else (self.path,)


class Diff(Struct, omit_defaults=True):
    files: list[ChangedFile] = []

    @property
    def is_whole(self) -> bool:
        return len(self.files) < MAX_FILES


class Lineage(Struct, omit_defaults=True):
    """Where one commit stands in the history."""

    sha: str
    title: str = ""
    parents: list[str] = []
    written: str = ""  # its author's date, which a rebase keeps
    landed_at: datetime | None = None
    reverts: str = ""  # a hash, or the start of one


class History(Struct, omit_defaults=True):
    commits: list[Lineage] = []
    dropped: int = 0  # commits that the base has and the head lacks, as after a forced push


def diff_in(data: dict[str, Any]) -> Diff:
    rows = (data.get("files") or [])[:MAX_FILES]
    patches = []
    room = MAX_PATCHES
    for row in rows:
        patches.append((row.get("patch") or "")[: min(room, MAX_PATCH)])
        room -= len(patches[-1])

    moved = removed_lines(patches)
    return Diff([_changed_file(row, patch, moved) for row, patch in zip(rows, patches, strict=True)])


def _changed_file(row: dict[str, Any], patch: str, moved: set[str]) -> ChangedFile:
    """`patch` is as much of it as there is room to read."""
    facts = read_patch(row["filename"], patch, moved)
    file = ChangedFile(
        path=row["filename"],
        former_path=row.get("previous_filename") or "",
        is_removed=row.get("status") == "removed",
        added=facts.added,
        removed=facts.removed,
        is_unread=patch != row["patch"] if row.get("patch") else bool(row.get("changes")),
    )
    if not file.is_unread:
        file.undefined = facts.undefined
        file.edits = facts.edits
        file.is_cosmetic = facts.is_cosmetic and row.get("status", "modified") == "modified"
    return file


def history_in(rows: list[dict[str, Any]], dropped: int = 0) -> History:
    return History([_lineage(row) for row in rows], dropped)


def _lineage(row: dict[str, Any]) -> Lineage:
    commit = row.get("commit") or {}
    message = commit.get("message") or ""
    landed = (commit.get("committer") or {}).get("date")
    reverted = _REVERTS.search(message)
    return Lineage(
        sha=row["sha"],
        title=message.partition("\n")[0][:MAX_TITLE],
        parents=[parent["sha"] for parent in row.get("parents") or ()],
        written=(commit.get("author") or {}).get("date") or "",
        landed_at=datetime.fromisoformat(landed) if landed else None,
        reverts=reverted[1] if reverted else "",
    )

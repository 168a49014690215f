"""Where a change of level leads: to its place on its series' page, and to the commits between its two sides."""

from collections.abc import Sequence
from datetime import UTC
from typing import NamedTuple

from dashboards.benchmarks.continuity import UNDONE_SHARE
from dashboards.benchmarks.models import LevelChange
from dashboards.benchmarks.series import Point
from dashboards.kit import words
from dashboards.kit.scope import link
from dashboards.verdicts.differences.sentence import SHORT_SHA
from ingest.parsers.patterns import Pattern

ANCHOR = "#change"
MAX_LABEL = 24  # of what a table gave in place of a commit, such as a version

_SHA = Pattern(r"[0-9a-fA-F]{7,64}")


def is_sha(text: str) -> bool:
    return bool(_SHA.fullmatch(text))


def short(commit: str) -> str:
    return commit[:SHORT_SHA] if is_sha(commit) else words.shortened(commit, MAX_LABEL)


def is_same_commit(one: str, other: str) -> bool:
    """An upload may have given only the start of its SHA."""
    if not (is_sha(one) and is_sha(other)):
        return one == other
    return one.lower().startswith(other.lower()) or other.lower().startswith(one.lower())


def token_of(first: Point | LevelChange) -> str:
    """Names a change by its first point, since its row is made anew with every point. An upload has no run."""
    if first.run_id:
        return str(first.run_id)
    return f"{first.at.astimezone(UTC):%Y%m%dT%H%M%S}-{short(first.sha)}".rstrip("-")


def change_path(change: LevelChange, **kept: object) -> str:
    return link("series", change.series_id, **kept, change=token_of(change)) + ANCHOR


class CommitRange(NamedTuple):
    text: str
    url: str = ""  # only where there are two commits to go between


def commit_range(change: LevelChange, repository_url: str) -> CommitRange:
    before = change.previous_sha
    after = change.sha
    if not (before or after):
        return CommitRange("no commits are known")
    if not before:
        return CommitRange(f"at {short(after)}; the commit before is not known")
    if not after:
        return CommitRange(f"after {short(before)}; its own commit is not known")
    if is_same_commit(before, after):
        return CommitRange(f"the same commit, {short(after)}, on both sides")

    text = f"{short(before)} → {short(after)}"
    if repository_url and is_sha(before) and is_sha(after):
        return CommitRange(text, f"{repository_url}/compare/{before}...{after}")
    return CommitRange(text)


def undone_by(change: LevelChange, changes: Sequence[LevelChange]) -> LevelChange | None:
    """The change with which its level returned. `changes` are those of its series, oldest first."""
    if change.is_open or change.after == change.before:
        return None

    for later in changes:
        if later.at > change.at and (later.after - change.before) / (change.after - change.before) <= UNDONE_SHARE:
            return later
    return None

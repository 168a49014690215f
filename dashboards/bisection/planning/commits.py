"""The commits to search: the first-parent chain from the last good one to the first bad one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from urllib.parse import quote

from dashboards.bisection.terms import Commit, short
from ingest.errors import UserError
from ingest.github import client
from ingest.models import Repository
from ingest.parsers.patterns import Pattern
from ingest.parsers.redact import redact_text
from ingest.parsers.text import printable, storable

MAX_COMMITS = 1000  # with those inside merges
MAX_LISTED_FILES = 300  # by GitHub
MAX_TITLE = 200

_PULL_REQUEST = Pattern(r"\(#(\d{1,9})\)$|^Merge pull request #(\d{1,9})")

Row = dict[str, Any]


class NoRange(UserError):
    """There is nothing between the two commits that could be searched."""


class Backwards(NoRange):
    pass


@dataclass
class Range:
    commits: list[Commit]
    members: dict[str, list[str]]  # by a commit of the chain: itself, and those that it merges
    files: set[str] | None = field(default_factory=set)  # that differ between its ends; None if there are too many
    began_at: datetime | None = None  # no earlier run can have had any of its commits
    ended_at: datetime | None = None  # nor all of them


def fetch_range(repository: Repository, good: str, bad: str) -> Range:
    if good == bad:
        raise NoRange(
            f"The same commit, {short(good)}, passed and then failed, so no commit is to blame. "
            "Something outside the repository changed, or it fails only now and then."
        )

    first = _page(repository, good, bad, 1)
    _check_order(first, good, bad)
    total = first.get("total_commits", 0)
    if total > MAX_COMMITS:
        raise NoRange(
            f"The range has {total:,} commits, and may have {MAX_COMMITS:,}; "
            "narrow it with `ciwatch bisect --good SHA --bad SHA`."
        )

    rows = list(first["commits"])
    page = 1
    while len(rows) < total and (more := _page(repository, good, bad, page := page + 1)["commits"]):
        rows += more
    found = chain_of(rows, good, bad)
    files = first.get("files") or []
    found.files = {row["filename"] for row in files} if len(files) < MAX_LISTED_FILES else None
    return found


def _page(repository: Repository, good: str, bad: str, page: int) -> Row:
    try:
        path = f"{repository.api_path}/compare/{quote(good)}...{quote(bad)}"
        return client.get(path, per_page=client.PAGE_SIZE, page=page).data
    except client.Refused as refusal:
        if refusal.is_gone or refusal.status == 422:
            raise NoRange(
                f"GitHub cannot compare {short(good)} with {short(bad)}. If the branch was force-pushed, "
                "name two commits that it still has, with `ciwatch bisect --good SHA --bad SHA`."
            ) from None
        raise NoRange("The commits cannot be listed; give ciwatch's GitHub token Contents read.") from None


def _check_order(comparison: Row, good: str, bad: str) -> None:
    if comparison.get("status") == "behind":
        raise Backwards(f"{short(bad)} is older than {short(good)}; the good commit must come before the bad one.")
    if comparison.get("status") == "diverged":
        base = (comparison.get("merge_base_commit") or {}).get("sha")
        cure = f"If {short(base)}, where they part, was good, give it" if base else "Give a commit before both"
        raise NoRange(
            f"{short(good)} is not among the ancestors of {short(bad)}, as after a force-push. "
            f"{cure} as `--good` to `ciwatch bisect`."
        )


def chain_of(rows: Sequence[Row], good: str, bad: str) -> Range:
    """The good commit may itself have come in through a merge. The chain then begins with that merge."""
    by_sha = {row["sha"]: row for row in rows}
    parents = {sha: [parent["sha"] for parent in row.get("parents", ())] for sha, row in by_sha.items()}
    children = defaultdict(list)
    for sha, own in parents.items():
        for parent in own:
            children[parent].append(sha)
    after_good = set(_reached(good, children, set())) - {good}

    chain = []
    sha = bad
    while sha in after_good:
        after_good.remove(sha)
        chain.append(sha)
        sha = parents[sha][0]
    if not chain:
        raise NoRange(f"GitHub lists no commits that lead from {short(good)} to {short(bad)}; check both.")

    seen: set[str] = set()
    members = {sha: [each for each in _reached(sha, parents, seen) if each in by_sha] for sha in reversed(chain)}
    commits = [_commit(by_sha[sha], len(own) - 1) for sha, own in members.items()]
    return Range(commits, members, began_at=_made_at(by_sha[chain[-1]]), ended_at=_made_at(by_sha[bad]))


def _made_at(row: Row) -> datetime | None:
    date = ((row.get("commit") or {}).get("committer") or {}).get("date")
    return datetime.fromisoformat(date) if date else None


def _reached(start: str, edges: Mapping[str, Sequence[str]], seen: set[str]) -> list[str]:
    reached = []
    waiting = [start]
    while waiting:
        if (sha := waiting.pop()) not in seen:
            seen.add(sha)
            reached.append(sha)
            waiting += edges.get(sha, ())
    return reached


def _commit(row: Row, merged: int) -> Commit:
    details = row.get("commit") or {}
    title = details.get("message", "").partition("\n")[0].strip()
    pull = _PULL_REQUEST.search(title)
    author = (row.get("author") or {}).get("login") or (details.get("author") or {}).get("name")
    return Commit(
        sha=row["sha"],
        title=storable(printable(redact_text(title)), MAX_TITLE),
        author=storable(printable(author), MAX_TITLE) if author else None,
        pull_request=int(pull[1] or pull[2]) if pull else None,
        merged=merged,
    )


def weigh(found: Range, suspects: Sequence[Mapping[str, Any]]) -> None:
    """A merge answers for the suspects inside it. A commit that is not ranked weighs as the least that is."""
    ranked = {suspect["sha"]: suspect for suspect in suspects if suspect.get("weight", 1) >= 0}
    least = min((suspect.get("weight", 1) for suspect in ranked.values()), default=1)
    for commit in found.commits:
        own = [ranked[sha] for sha in found.members[commit.sha] if sha in ranked]
        commit.weight = sum(suspect.get("weight", 1) for suspect in own) if own else least
        if own:
            commit.why = max(own, key=lambda suspect: suspect.get("weight", 1)).get("why", "")

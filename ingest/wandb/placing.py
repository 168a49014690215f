"""Whose a training run is: the default branch's, a pull request's, or nobody's. These rules are pure.

Logs and tags may be a stranger's. So what a pull request's job names is never the default branch's, unless a job of
that branch names it too, and only GitHub says which commits are on that branch.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from enum import StrEnum
from typing import NamedTuple

from ingest.config import matches
from ingest.parsers.patterns import Pattern
from ingest.wandb.config import Wandb

SHORT_SHA = 7
CLOCK_SLACK = timedelta(minutes=5)  # between GitHub's and W&B's

_COMMIT_TAG = Pattern(r"(?:.*-g([0-9a-f]{7,40})|([0-9a-f]{40}))")  # as `git describe` ends, or a whole hash
_PULL_TAG = Pattern(r"pr-(\d{1,9})")


class FoundBy(StrEnum):
    LINK = "link"
    TAG = "tag"
    COMMIT = "commit"


def commit_in(tags: Iterable[str]) -> str:
    found = filter(None, map(_COMMIT_TAG.fullmatch, sorted(tags)))
    return next((match[1] or match[2] for match in found), "")


def pull_request_in(tags: Iterable[str]) -> int | None:
    found = filter(None, map(_PULL_TAG.fullmatch, sorted(tags)))
    return next((int(match[1]) for match in found), None)


def is_same_commit(one: str, other: str) -> bool:
    """Either may be abbreviated."""
    return bool(one and other) and (one.startswith(other) or other.startswith(one))


@dataclass(frozen=True)
class Seen:
    """A run, as a listing shows it."""

    name: str
    tags: frozenset[str]
    commit: str
    created_at: datetime

    @property
    def sha(self) -> str:
        return self.commit or commit_in(self.tags)

    @property
    def contradicts_its_tag(self) -> bool:
        """A job that waited in Slurm starts from whatever its folder holds by then."""
        tagged = commit_in(self.tags)
        return bool(tagged and self.commit) and not is_same_commit(tagged, self.commit)


@dataclass(frozen=True)
class Claimant:
    """A job whose log speaks of W&B."""

    ci_run_id: int
    at: datetime  # of its run
    started_at: datetime
    ended_at: datetime
    on_default: bool
    pull_request: int | None
    sha: str  # that it tested; empty if that is not known
    checked_out: str = ""
    other_commits: frozenset[str] = frozenset()  # of other repositories that it checked out
    tests_a_merge: bool = False  # so the client finds another commit than `sha`
    may_be_strangers: bool = False
    linked: frozenset[str] = frozenset()
    tag_sets: tuple[frozenset[str], ...] = ()

    def links_to(self, run: Seen) -> bool:
        """A link to an older run only refers to it."""
        return run.name in self.linked and -CLOCK_SLACK <= run.created_at - self.started_at <= self._took + CLOCK_SLACK

    def tags_fit(self, run: Seen, wait: timedelta) -> list[frozenset[str]]:
        if not -CLOCK_SLACK <= run.created_at - self.started_at <= self._took + wait:
            return []
        return [tags for tags in self.tag_sets if tags <= run.tags]

    def names_by_tags(self, run: Seen, wait: timedelta) -> bool:
        """Tags that every job prints, such as `ci`, need the commit too."""
        return any(self.has_commit_of(run) or self._are_its_own(tags) for tags in self.tags_fit(run, wait))

    def has_commit_of(self, run: Seen) -> bool:
        return is_same_commit(run.sha, self.sha) or is_same_commit(run.sha, self.checked_out)

    def tested_own_commit(self, run: Seen) -> bool:
        """A run that is started on the default branch can check out anything."""
        if run.sha and run.sha not in self.other_commits:
            return is_same_commit(run.sha, self.sha)
        return not self.checked_out or is_same_commit(self.checked_out, self.sha)

    @property
    def _took(self) -> timedelta:
        return self.ended_at - self.started_at

    def _are_its_own(self, tags: frozenset[str]) -> bool:
        marks = filter(None, [str(self.ci_run_id), self.sha[:SHORT_SHA]])
        return bool(commit_in(tags) or pull_request_in(tags)) or any(mark in tag for mark in marks for tag in tags)


class KnownCommit(NamedTuple):
    sha: str
    first_seen_at: datetime
    pull_request: int | None = None  # None on the default branch


class Known(NamedTuple):
    """What GitHub says of a run's commit and tags."""

    commit: KnownCommit | None = None
    open_pull_request: int | None = None  # that a tag names, if it was open then; TRL also tags a merged one


class Place(NamedTuple):
    """In the names of a TrainingRun's fields."""

    at: datetime | None = None
    commit_at: datetime | None = None
    on_default: bool = False
    pull_request: int | None = None
    sha: str = ""
    ci_run_id: int | None = None
    found_by: str = ""
    ran_other_code: bool = False


NOWHERE = Place()


def place_of(run: Seen, claimants: Sequence[Claimant], known: Known, settings: Wandb) -> Place:
    naming = [each for each in claimants if each.links_to(run) or each.names_by_tags(run, settings.wait)]
    naming.sort(key=lambda each: _fit(each, run), reverse=True)
    may_be_default = not (run.contradicts_its_tag or known.open_pull_request)

    for claimant in naming:
        if claimant.on_default and may_be_default and claimant.tested_own_commit(run):
            return _on_default_by(claimant, run, known)
    for claimant in naming:
        if claimant.pull_request:
            return _on_pull_request_by(claimant, run)
    if any(claimant.may_be_strangers for claimant in naming):
        return NOWHERE

    if settings.by_commit and (place := _by_commit(run, known, may_be_default)):
        return place

    is_of_pull_request = known.commit is not None and known.commit.pull_request is not None
    is_contested = any(each.may_be_strangers and each.tags_fit(run, settings.wait) for each in claimants)
    is_marked = any(matches(settings.baseline_tags, tag) for tag in run.tags)
    if is_marked and may_be_default and not (is_of_pull_request or is_contested):
        commit = known.commit or KnownCommit(run.sha, _day_of(run))
        return Place(commit.first_seen_at, commit.first_seen_at, True, sha=commit.sha, found_by=FoundBy.TAG)
    return NOWHERE


def _fit(claimant: Claimant, run: Seen) -> tuple[bool, bool, bool, datetime, int]:
    is_its_pull_request = claimant.pull_request is not None and claimant.pull_request == pull_request_in(run.tags)
    has_commit = claimant.has_commit_of(run)
    return is_its_pull_request, has_commit, claimant.links_to(run), claimant.started_at, claimant.ci_run_id


def _found_by(claimant: Claimant, run: Seen) -> FoundBy:
    return FoundBy.LINK if claimant.links_to(run) else FoundBy.TAG


def _on_default_by(claimant: Claimant, run: Seen, known: Known) -> Place:
    is_known = known.commit is not None and known.commit.sha == claimant.sha
    return Place(
        at=claimant.at,
        commit_at=known.commit.first_seen_at if known.commit and is_known else claimant.at,
        on_default=True,
        sha=claimant.sha,
        ci_run_id=claimant.ci_run_id,
        found_by=_found_by(claimant, run),
    )


def _on_pull_request_by(claimant: Claimant, run: Seen) -> Place:
    return Place(
        at=claimant.at,
        pull_request=claimant.pull_request,
        sha=claimant.sha or commit_in(run.tags) or run.commit,
        ci_run_id=claimant.ci_run_id,
        found_by=_found_by(claimant, run),
        ran_other_code=run.contradicts_its_tag and not claimant.tests_a_merge,
    )


def _by_commit(run: Seen, known: Known, may_be_default: bool) -> Place | None:
    """For a run that no log names."""
    commit = known.commit
    if run.contradicts_its_tag:
        return None
    if commit and commit.pull_request:
        return Place(commit.first_seen_at, pull_request=commit.pull_request, sha=commit.sha, found_by=FoundBy.COMMIT)
    if commit and may_be_default:
        return Place(commit.first_seen_at, commit.first_seen_at, True, sha=commit.sha, found_by=FoundBy.COMMIT)
    if known.open_pull_request and run.sha and not commit:
        return Place(_day_of(run), pull_request=known.open_pull_request, sha=run.sha, found_by=FoundBy.TAG)
    return None


def _day_of(run: Seen) -> datetime:
    """So that seeds which start one after another share a place."""
    return datetime.combine(run.created_at.astimezone(UTC).date(), time(), UTC)

"""Which commits' files are worth a request. A long range is halved, and the half with the better clue is followed."""

import heapq
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from dashboards.suspects.rules import files
from dashboards.suspects.rules.clues import Clues
from dashboards.suspects.rules.commits import Range
from ingest.parsers.diffs import Diff

MAX_DIFFS = 40  # requests for one range
MAX_BY_TITLE = 8  # of them, in a long range
SMALLEST_SPAN = 3  # halving fewer commits would cost more than looking at each

# How much a span promises that has no clue. One that has promises that clue's weight.
_UNSEEN = 2.0
_DOCUMENTS = 0.5
_NOTHING = 0.0


class Diffs(Protocol):
    """Each gives None for what is not to be had."""

    def of_commit(self, sha: str) -> Diff | None: ...

    def of_span(self, base: str, head: str) -> Diff | None: ...


class Span(NamedTuple):
    shas: frozenset[str]
    diff: Diff


@dataclass
class Seen:
    commits: dict[str, Diff] = field(default_factory=dict)
    spans: list[Span] = field(default_factory=list)  # each before its halves


def search(commits: Range, whole: Diff | None, clues: Clues, skipped: Collection[str], diffs: Diffs) -> Seen:
    """`skipped` are the commits that something else has ruled out."""
    searcher = _Searcher(commits, clues, {*skipped, *commits.merged_by}, diffs)
    if whole is None:
        return searcher.seen

    searcher.seen.spans.append(Span(frozenset(commits.shas), whole))
    if len(commits.shas) == 1 and not commits.dropped:
        searcher.seen.commits[commits.shas[0]] = whole
    elif searcher.promise_of(whole):
        searcher.run(whole)
    return searcher.seen


class _Searcher:
    def __init__(self, commits: Range, clues: Clues, skipped: set[str], diffs: Diffs) -> None:
        self.commits = commits
        self.clues = clues
        self.skipped = skipped
        self.diffs = diffs
        self.seen = Seen()

    def promise_of(self, diff: Diff) -> float:
        found = self.clues.in_diff(diff)
        may_hide_name = bool(self.clues.names) and any(file.is_unread for file in diff.files)
        unseen = _UNSEEN if not diff.is_whole else _NOTHING
        kinds = {files.is_document(file.path) or self.clues.is_idle(file) for file in diff.files}
        if kinds == {True}:
            return found[0].weight if found else unseen
        return max(found[0].weight if found else _NOTHING, unseen, _DOCUMENTS * (True in kinds or may_hide_name))

    def run(self, whole: Diff) -> None:
        wanted = self._wanted(self.commits.shas)
        titles = {sha: clue.weight for sha in wanted if (clue := self.clues.in_title(self.commits.commits[sha].title))}
        by_title = sorted(titles, key=lambda sha: -titles[sha])
        if len(wanted) <= MAX_DIFFS:
            self._look_at([*by_title, *wanted])
        else:
            self._look_at(by_title[:MAX_BY_TITLE])
            self._halve(whole)

    def _wanted(self, shas: Collection[str]) -> list[str]:
        """Newest first."""
        return [sha for sha in self.commits.shas[::-1] if sha in shas and sha not in self.skipped]

    def _look_at(self, shas: Sequence[str]) -> None:
        for sha in shas:
            if sha not in self.seen.commits and (diff := self.diffs.of_commit(sha)) is not None:
                self.seen.commits[sha] = diff

    def _halve(self, whole: Diff) -> None:
        line = self.commits.mainline
        waiting = [(-self.promise_of(whole), len(line), 0)]  # of equal promise, the shorter is nearer an answer
        while waiting:
            _promise, length, start = heapq.heappop(waiting)
            wanted = self._wanted(self._within(start, length))
            if length == 1 or len(wanted) <= SMALLEST_SPAN:
                self._look_at(wanted)
                continue

            first = length // 2
            for half_start, half_length in ((start + first, length - first), (start, first)):
                if promise := self._look_at_span(half_start, half_length):
                    heapq.heappush(waiting, (-promise, half_length, half_start))

    def _within(self, start: int, length: int) -> frozenset[str]:
        line = self.commits.mainline
        earlier = self.commits.included_in(line[start - 1]) if start else set()
        return frozenset(self.commits.included_in(line[start + length - 1]) - earlier)

    def _look_at_span(self, start: int, length: int) -> float:
        shas = self._within(start, length)
        if not self._wanted(shas):
            return _NOTHING

        line = self.commits.mainline
        diff = self.diffs.of_span(self.commits.parents[line[start]][0], line[start + length - 1])
        if diff is None:
            return _NOTHING
        self.seen.spans.append(Span(shas, diff))
        if len(shas) == 1:
            self.seen.commits[line[start]] = diff
        return self.promise_of(diff)

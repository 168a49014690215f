"""The commits of a range, and how they stand to each other."""

from collections.abc import Sequence
from functools import cached_property

from dashboards.verdicts.differences.types import Commit
from ingest.parsers.diffs import History, Lineage
from ingest.parsers.patterns import Pattern

_REVERT = Pattern(r'^Revert "(.+)"(?: \(#\d+\))?$')
_PULL_NUMBER = Pattern(r" \(#\d+\)$")


class Range:
    def __init__(self, base: str, head: str, commits: Sequence[Commit], history: History | None = None) -> None:
        """`commits` are oldest first. Where their parents are not known, each follows the one before."""
        self.base = base
        self.head = head
        self.commits = {commit.sha: commit for commit in commits}
        self.shas = list(self.commits)
        self.dropped = history.dropped if history else 0
        known = {each.sha: each for each in history.commits} if history else {}
        self.lineages = {sha: known.get(sha) or Lineage(sha) for sha in self.shas}
        before = dict(zip(self.shas, [base, *self.shas], strict=False))
        self.parents = {sha: self.lineages[sha].parents or [before[sha]] for sha in self.shas}

    def included_in(self, sha: str) -> set[str]:
        """It, and its ancestors within the range."""
        found: set[str] = set()
        waiting = [sha]
        while waiting:
            each = waiting.pop()
            if each in self.commits and each not in found:
                found.add(each)
                waiting += self.parents[each]
        return found

    @cached_property
    def merged_by(self) -> dict[str, set[str]]:
        """For each merge, the commits of the range that it brought in."""
        merges = {sha: parents for sha, parents in self.parents.items() if len(parents) > 1}
        brought = {sha: self.included_in(sha) - self.included_in(parents[0]) - {sha} for sha, parents in merges.items()}
        return {sha: members for sha, members in brought.items() if members}

    @cached_property
    def mainline(self) -> list[str]:
        """By first parents, oldest first: the states that the branch itself has had."""
        line: dict[str, None] = {}
        sha = self.shas[-1] if self.shas else ""
        while sha in self.commits and sha not in line:
            line[sha] = None
            sha = self.parents[sha][0]
        return list(line)[::-1]

    @cached_property
    def undone(self) -> dict[str, str]:
        """From each reverted commit to its revert. A revert that is itself reverted undoes nothing."""
        undone: dict[str, str] = {}
        for position in reversed(range(len(self.shas))):
            sha = self.shas[position]
            if sha not in undone and (target := self._target_of(sha, self.shas[:position])):
                undone.setdefault(target, sha)
        return undone

    @cached_property
    def pulls(self) -> dict[str, int]:
        """The pull requests that titles name: a squashed commit's own, and a merge's for all that it brought."""
        pulls = {sha: commit.pull_request for sha, commit in self.commits.items() if commit.pull_request}
        for sha in self.mainline:
            if sha in pulls:
                pulls |= dict.fromkeys(self.merged_by.get(sha, set()) - pulls.keys(), pulls[sha])
        return pulls

    def _target_of(self, sha: str, earlier: Sequence[str]) -> str | None:
        if reverted := self.lineages[sha].reverts:
            return next((each for each in earlier if each.startswith(reverted)), None)
        if not (revert := _REVERT.match(self.commits[sha].title)):
            return None
        title = _PULL_NUMBER.sub("", revert[1])
        return next((each for each in earlier[::-1] if _PULL_NUMBER.sub("", self.commits[each].title) == title), None)

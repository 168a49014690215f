"""Each commit's weight, and the reason for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from math import prod, sqrt
from typing import NamedTuple

from dashboards.kit.languages import Text
from dashboards.suspects.rules import files, wording
from dashboards.suspects.rules.clues import Clues
from dashboards.suspects.rules.commits import Range
from dashboards.suspects.rules.narrowing import CLEARED_BY_HAND, Narrowing
from dashboards.suspects.rules.search import Seen, Span
from dashboards.suspects.rules.terms import HEAVIEST, NO_CLUE, REAL, WEAK, Clue, Proof, Sighting
from ingest.parsers.diffs import Diff
from ingest.parsers.patterns import Pattern

ON_OWN_PULL = 30.0
ON_OWN_PULL_WITHIN_RANGE = 10.0  # it may have been merged with the culprit, and so have had the error from that
ON_OWN_PULL_ONCE = 2.0
DOCUMENTS = 0.05
COSMETIC = 0.1
DOCUMENTS_BY_TITLE = 0.5
ELSEWHERE = 0.4  # it touched only what this job does not run
MERGE = 0.3
REVERTED = 0.1
RULED_OUT = 0.01  # of its weight

USUAL_FILES = 15  # a larger commit touches any given file more and more by chance
SAID_TO_BE_LARGE = 40
FURTHER_CLUE = 16.0  # one of this weight doubles the first, and none does more
MAX_REASONS = 3

_DOCUMENTS_TITLE = Pattern(r"(?i)^\[?docs?(?:\]|:|\(|\s*\])")


class Standing(Enum):
    CLUE = auto()
    PLAIN = auto()
    UNSEEN = auto()  # it may hold a clue that was not fetched
    UNLIKELY = auto()
    RULED_OUT = auto()


class Weighed(NamedTuple):
    sha: str
    weight: float
    why: Text
    standing: Standing
    proofs: frozenset[Proof] = frozenset()
    has_real_clue: bool = False
    why_if_named: Text | None = None  # without the edits elsewhere in a file, on which no name rests


@dataclass
class Scales:
    commits: Range
    clues: Clues
    seen: Seen
    narrowing: Narrowing
    sightings: Mapping[str, Sighting]  # by the commits of those pull requests
    is_fetching: bool = False

    def __post_init__(self) -> None:
        self._found = {sha: self.clues.in_diff(diff) for sha, diff in self.seen.commits.items()}
        self._of_spans = {span.shas: self.clues.in_diff(span.diff) for span in self.seen.spans}
        self._have_code = {span.shas for span in self.seen.spans if self._code_in(span.diff)}
        self._reverts = {revert: target for target, revert in self.commits.undone.items()}

    def weigh(self) -> list[Weighed]:
        """The likeliest first, and equals in the order of the range."""
        return sorted(map(self._narrowed, self.commits.shas), key=lambda each: -each.weight)

    def _narrowed(self, sha: str) -> Weighed:
        own = self._by_itself(sha)
        if why := self.narrowing.ruled_out.get(sha):
            return Weighed(sha, own.weight * RULED_OUT, why, Standing.RULED_OUT)
        if doubt := self.narrowing.doubted.get(sha):
            standing = Standing.UNLIKELY if doubt.share <= CLEARED_BY_HAND else own.standing
            return Weighed(sha, own.weight * doubt.share, wording.joined(own.why, doubt.why), standing)
        return own

    def _by_itself(self, sha: str) -> Weighed:
        if revert := self.commits.undone.get(sha):
            return Weighed(sha, REVERTED, wording.reverted_by(revert), Standing.UNLIKELY)
        if target := self._reverts.get(sha):
            return Weighed(sha, REVERTED, wording.reverts(target), Standing.UNLIKELY)

        diff = self.seen.commits.get(sha)
        found = self._found.get(sha, [])
        plain = self._without_clue(sha, diff)
        if plain.weight <= COSMETIC and not found:  # whatever its title or its pull request showed
            return plain

        of_files = [clue._replace(weight=_damped(clue.weight, diff)) for clue in found] if diff else []
        of_title = None if found else self.clues.in_title(self.commits.commits[sha].title)
        clues = sorted(filter(None, [*of_files, of_title, self._of_pull(sha)]), key=lambda clue: -clue.weight)
        if not clues:
            return plain

        reasons = [clue.why for clue in clues[:MAX_REASONS]]
        if diff and found and len(diff.files) >= SAID_TO_BE_LARGE:
            reasons.append(wording.among_many(len(diff.files), diff.is_whole))
        elif plain.standing == Standing.UNSEEN:
            reasons.append(wording.NOT_LOOKED_AT)
        proofs = frozenset(clue.proof for clue in clues if clue.proof)
        weighed = Weighed(sha, _together(clues), wording.joined(*reasons), Standing.CLUE, proofs)
        return weighed._replace(has_real_clue=clues[0].weight >= REAL, why_if_named=_without_elsewhere(clues))

    def _of_pull(self, sha: str) -> Clue | None:
        sighting = self.sightings.get(sha)
        if not sighting:
            return None

        is_its_own = sighting.is_before_range and sighting.was_alone
        weight = ON_OWN_PULL if is_its_own else ON_OWN_PULL_WITHIN_RANGE
        if not sighting.was_last:
            weight = ON_OWN_PULL_ONCE
        if any(sha in members for members in self.commits.merged_by.values()):
            weight = NO_CLUE + (weight - NO_CLUE) / 2  # its merge stands for the whole pull request
        why = wording.on_own_pull(sighting, bool(self.clues.symptom.benchmark))
        return Clue(weight, why, Proof.OWN_PULL if is_its_own and sighting.was_last else None)

    def _without_clue(self, sha: str, diff: Diff | None) -> Weighed:
        if sha in self.commits.merged_by:
            return Weighed(sha, MERGE, wording.MERGE, Standing.UNLIKELY)
        if diff is None:
            return self._unfetched(sha)
        if not diff.files:
            return Weighed(sha, NO_CLUE, wording.NO_FILES, Standing.PLAIN)
        if not diff.is_whole:
            return Weighed(sha, NO_CLUE, wording.MANY_FILES, Standing.UNSEEN)

        code = self._code_in(diff)
        if not code and any(map(self.clues.is_idle, diff.files)):
            return Weighed(sha, COSMETIC, wording.COSMETIC, Standing.UNLIKELY)
        if not code:
            return self._of_documents(sha, wording.DOCUMENTS)
        if self.clues.reach.is_whole and all(map(files.is_workflow, code)):
            return Weighed(sha, ELSEWHERE, wording.OTHER_WORKFLOWS, Standing.UNLIKELY)
        if self.clues.symptom.tests and all(map(files.is_test, code)):
            return Weighed(sha, ELSEWHERE, wording.OTHER_TESTS, Standing.UNLIKELY)
        return Weighed(sha, NO_CLUE, wording.NO_LINK, Standing.PLAIN)

    def _of_documents(self, sha: str, why: Text) -> Weighed:
        place = self.clues.symptom.place
        if files.builds_documents(place):
            return Weighed(sha, WEAK, wording.DOCUMENTS_BUILT, Standing.CLUE)
        if files.checks_text(place):
            return Weighed(sha, NO_CLUE, wording.DOCUMENTS_CHECKED, Standing.PLAIN)
        return Weighed(sha, DOCUMENTS, why, Standing.UNLIKELY)

    def _unfetched(self, sha: str) -> Weighed:
        span = next((span for span in reversed(self.seen.spans) if sha in span.shas), None)
        if span and (unexplained := self._unexplained(span)):
            unseen = len(span.shas - self.seen.commits.keys())
            weight = NO_CLUE + (unexplained.weight - NO_CLUE) / unseen
            why = wording.NOT_YET if self.is_fetching else wording.one_of_span(unseen, unexplained.why)
            return Weighed(sha, weight, why, Standing.UNSEEN)

        is_whole = bool(span and span.diff.is_whole and span.diff.files)
        if span and is_whole and span.shas not in self._have_code:
            return self._of_documents(sha, wording.DOCUMENTS_AROUND)
        is_plain = is_whole and span is not None and not self._of_spans[span.shas]
        standing = Standing.PLAIN if is_plain else Standing.UNSEEN
        if _DOCUMENTS_TITLE.match(self.commits.commits[sha].title) and not files.builds_documents(
            self.clues.symptom.place
        ):
            return Weighed(sha, DOCUMENTS_BY_TITLE, wording.DOCUMENTS_BY_TITLE, standing)
        if is_plain:
            return Weighed(sha, NO_CLUE, wording.NO_LINK_AROUND, standing)
        return Weighed(sha, NO_CLUE, wording.NOT_YET if self.is_fetching else wording.NOT_LOOKED_AT, standing)

    def _unexplained(self, span: Span) -> Clue | None:
        """Its best clue, if no commit that was looked at has one as good."""
        best = next(iter(self._of_spans[span.shas]), None)
        explained = [found[0].weight for sha, found in self._found.items() if found and sha in span.shas]
        if not best or max(explained, default=0) >= best.weight:
            return None
        return best

    def _code_in(self, diff: Diff) -> list[str]:
        changed = [file for file in diff.files if not self.clues.is_idle(file)]
        return [path for file in changed for path in file.paths if not files.is_document(path)]


def _without_elsewhere(clues: Sequence[Clue]) -> Text | None:
    firm = [clue.why for clue in clues if not clue.is_elsewhere]
    if len(firm) == len(clues):
        return None
    return wording.joined(*firm[:MAX_REASONS]) if firm else wording.ALL_THAT_CHANGED


def _damped(weight: float, diff: Diff) -> float:
    return NO_CLUE + (weight - NO_CLUE) * min(1, sqrt(USUAL_FILES / len(diff.files)))


def _together(heaviest_first: Sequence[Clue]) -> float:
    """Clues of one commit are far from independent, so they are not simply multiplied."""
    first, *further = heaviest_first
    return min(HEAVIEST, first.weight * prod(1 + min(1, clue.weight / FURTHER_CLUE) for clue in further))

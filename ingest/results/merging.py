"""A test seen in both a log and a report is one test with one result."""

from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ingest.parsers.identity import match_key, one_ends_the_other, tail
from ingest.parsers.logs.sessions import tally
from ingest.parsers.types import FAILING, Excuse, Outcome, Session, TestResult
from ingest.results.likeness import Outline, Outlines, Totals, likeness


@dataclass
class SourcedSession:
    session: Session
    file_id: int | None = None  # None for the job's log
    folder: Hashable = None  # equal for reports of one format that lie side by side


class _Content(NamedTuple):
    """One invocation may write several formats, and then this is the same in each."""

    totals: Totals
    test_keys: frozenset[str]

    @classmethod
    def of(cls, session: Session) -> "_Content":
        return cls(Totals.of(session), frozenset(match_key(test.id) for test in session.tests))


class _Fit(NamedTuple):
    """A better fit compares as greater."""

    has_no_report_yet: bool
    likeness: float
    earliness: int  # the session's index, with a minus


def merged(logged: list[Session], reports: list[SourcedSession]) -> list[SourcedSession]:
    merger = _Merger(logged)
    for report in merger.with_parts_joined(reports):
        merger.add(report)
    return merger.sessions


class _Merger:
    """Sessions are looked up by what they hold, so that a report meets only those that it may be."""

    def __init__(self, logged: Sequence[Session]) -> None:
        self.sessions = [SourcedSession(session) for session in logged]
        self.outlines = Outlines()
        self.have_a_report: set[int] = set()
        # These two hold indexes of sessions: those that are only logged so far, and the others.
        self.unreported: dict[Outline, deque[int]] = defaultdict(deque)
        self.reported: dict[_Content, dict[Outline, deque[int]]] = defaultdict(dict)
        for index, session in enumerate(logged):
            self.unreported[self.outlines.add(session)].append(index)
        self.logged_totals = {outline.totals for outline in self.unreported}

    def with_parts_joined(self, reports: list[SourcedSession]) -> list[SourcedSession]:
        """Some runners write a report for each file or class. Those that add up to a logged session become one."""
        folders = defaultdict(list)
        for report in reports:
            folders[report.folder].append(report)

        wholes = {folder: whole for folder, parts in folders.items() if (whole := self._joined(parts))}
        if not wholes and len(folders) > 1 and (whole := self._joined(reports)):
            return [whole]
        return [*wholes.values(), *(report for report in reports if report.folder not in wholes)]

    def _joined(self, parts: Sequence[SourcedSession]) -> SourcedSession | None:
        """None unless they are the parts of a logged session."""
        if len(parts) < 2 or all(Totals.of(part.session) in self.logged_totals for part in parts):
            return None

        tests = []
        keys: set[str] = set()
        for part in parts:
            own_keys = _Content.of(part.session).test_keys
            if not keys.isdisjoint(own_keys):
                return None
            keys |= own_keys
            tests += part.session.tests

        first = parts[0]
        is_complete = all(part.session.complete for part in parts)
        whole = Session(first.session.framework, complete=is_complete, counts=tally(tests), tests=tests)
        outline = self.outlines.outline(whole)
        if any(logged.totals == outline.totals for logged in self.outlines.like(outline)):
            return SourcedSession(whole, first.file_id)
        return None

    def add(self, report: SourcedSession) -> None:
        content = _Content.of(report.session)
        index = self._take_best_fit(self.outlines.outline(report.session), content)
        if index is None:
            index = len(self.sessions)
            self.sessions.append(report)
        else:
            self.have_a_report.add(index)
            _absorb(self.sessions[index].session, report.session)

        session = self.sessions[index].session
        twins = self.reported[_Content.of(session)]
        twins.setdefault(self.outlines.outline(session), deque()).append(index)

    def _take_best_fit(self, report: Outline, content: _Content) -> int | None:
        """Of sessions that are alike, the one that has waited longest for a report."""
        scored = [(self.unreported[outline], score) for outline, score in self.outlines.like(report).items()]
        scored += [(indexes, likeness(outline, report)) for outline, indexes in self.reported[content].items()]

        fits = {}
        for indexes, score in scored:
            if indexes and score > 0:
                first = indexes[0]
                fits[_Fit(first not in self.have_a_report, score, earliness=-first)] = indexes
        return fits[max(fits)].popleft() if fits else None


def _absorb(session: Session, report: Session) -> None:
    """The log knows the order, the lines and the retries; the report names every test."""
    by_key: dict[str, TestResult] = {}
    for test in session.tests:
        by_key.setdefault(match_key(test.filed_as or test.id), test)

    unmatched = []
    for reported in report.tests:
        if known := by_key.get(match_key(reported.id)):
            _complete(known, reported)
        else:
            unmatched.append(reported)
    if unmatched:
        session.tests += _absorb_other_spellings(session, report, unmatched)

    if report.complete and not session.complete:
        session.complete = True
        session.counts = tally(session.tests)
    elif not session.counts.get("passed"):  # Go, for one, counts only its failures
        session.counts["passed"] = sum(test.outcome == Outcome.PASSED for test in session.tests)


def _absorb_other_spellings(session: Session, report: Session, unmatched: list[TestResult]) -> list[TestResult]:
    """Returns those that the session does not name at all."""
    reported_keys = {match_key(test.id) for test in report.tests}
    by_tail = defaultdict(list)
    for test in session.tests:
        if match_key(test.filed_as or test.id) not in reported_keys:
            by_tail[tail(test.id)].append(test)
    if not by_tail:
        return unmatched

    is_same_run = Totals.of(session) == Totals.of(report)
    unnamed = []
    # A quiet log names only failures, so those come first, before a namesake that passed.
    for reported in sorted(unmatched, key=lambda test: test.outcome not in FAILING):
        namesakes = by_tail.get(tail(reported.id), [])
        known = _other_spelling(reported, namesakes, is_same_run)
        if known:
            namesakes.remove(known)
            _complete(known, reported)
            _choose_spelling(known, reported, session)
        else:
            unnamed.append(reported)
    return unnamed


def _other_spelling(reported: TestResult, namesakes: Sequence[TestResult], is_same_run: bool) -> TestResult | None:
    for test in namesakes:
        if one_ends_the_other(test.id, reported.id):
            return test

    # Each has a beginning of its own, as when a prefix meets another root folder.
    if is_same_run and len(namesakes) == 1 and (namesakes[0].outcome in FAILING) == (reported.outcome in FAILING):
        return namesakes[0]
    return None


def _choose_spelling(known: TestResult, reported: TestResult, session: Session) -> None:
    """A test must be the same one in a run that passes, and of that only the report or a verbose log names it."""
    if session.is_verbose:
        known.former_id = reported.id
    elif not known.filed_as:
        known.filed_as = reported.id
        known.former_id = reported.former_id


def _complete(known: TestResult, reported: TestResult) -> None:
    if known.outcome not in FAILING or reported.outcome in FAILING:  # or else the retry is a later session in the log
        known.retries = max(known.retries, reported.retries)
    known.seconds = reported.seconds or known.seconds
    if reported.outcome in FAILING and known.outcome not in FAILING:
        known.outcome = reported.outcome
    if known.excuse == Excuse.UNKNOWN:
        known.excuse = reported.excuse
    if reported.error and (not known.error or (known.error.generic and not reported.error.generic)):
        known.error = reported.error

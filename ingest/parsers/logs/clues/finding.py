"""From a passage to its clues: which lines are worth a look, and what each of them is."""

from bisect import bisect_left
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ingest.parsers.logs.clues.categories import RuleMatch, built_in_match
from ingest.parsers.logs.clues.clue import Clue
from ingest.parsers.logs.clues.forms import LOUD_WORDS, NEXT_LINE, STACK_FRAME, Form, Kind, form_of
from ingest.parsers.logs.clues.wrappers import is_wrapper, says_nothing
from ingest.parsers.logs.passages import Passage
from ingest.parsers.logs.prefilter import compile_patterns
from ingest.parsers.logs.prefixes import Line, Mark, split_line
from ingest.parsers.logs.rules import CauseRule, built_in
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Category

# Of the lines with a loud word, so many of the first and of the last are classified. Causes lie at the ends.
FIRST_LOUD_LINES = 300
LAST_LOUD_LINES = 1200
CLASSIFIED_WIDTH = 600  # characters of a line; its form shows at its start
MAX_TRACEBACK_LINES = 600
MAX_HEADED_LINES = 40  # looked at under a heading
FRAME_PATTERN_INDEX = 0

_CHAIN_SENTENCES = ("During handling of the above", "The above exception was")
_MAY_DEPEND_ON_NEXT_LINE = Pattern(rb"^(?:[Ee]rror|[A-Z]{1,5}\d{3,4} |invalid-syntax)")
_PYTHON_EXCEPTION = Pattern(r"^[A-Za-z_][\w.<>]*(?::|$|\()")
_EXIT_STATUS = Pattern(r"^\+ +where .*\.(?:returncode|exitcode|exit_code|ret)$")
_HOOK_RESULT = ("Passed", "Failed", "Skipped")
_WEAK_KINDS = (Kind.PLAIN, Kind.WORDED)


class _Reading(NamedTuple):
    form: Form
    rule: RuleMatch | None
    is_wrapper: bool


@lru_cache(maxsize=4096)  # every rank, and every test that one fault fails, says the same
def _read(body: str) -> _Reading:
    form = form_of(body)
    if form.kind is Kind.NOISE:
        return _Reading(form, None, False)
    return _Reading(form, built_in_match(body), form.kind is not Kind.DIAGNOSTIC and is_wrapper(body))


def rule_for(rules: tuple[CauseRule, ...], text: str) -> RuleMatch | None:
    """The first of a user's rules that fits the line, with or without its prefix."""
    if not rules:
        return None

    body = split_line(text).body
    for rank, rule in enumerate(rules):
        if rule.search(text) or rule.search(body):
            return RuleMatch(rank, rule.category)
    return None


class Finder:
    """Finds the clues of one passage."""

    def __init__(self, passage: Passage, own_rules: tuple[CauseRule, ...], repository: str = "") -> None:
        self.passage = passage
        self.own_rules = own_rules
        self.repository = repository
        self._found: dict[int, Clue] = {}
        self._lines: dict[int, Line] = {}
        self._frames: list[int] = []
        self._finished_stages: dict[str, int] = {}
        self._followed_to: dict[str, int] = {}  # for each process, the end of its last traceback
        self._hook = ""

    def find(self, last_lines: int = 0, is_dismissed: Callable[[int], bool] = lambda _line: False) -> list[Clue]:
        """Lines with a loud word are looked at, and so many last lines whatever their words."""
        for number in self._candidates(last_lines, is_dismissed):
            if number not in self._found:
                self._look_at(number)

        clues = [clue for _number, clue in sorted(self._found.items())]
        return [clue for clue in clues if clue.line > self._finished_stages.get(clue.parts.stage, 0)]

    def position(self, number: int) -> int:
        return number - bisect_left(self._frames, number)

    def clue_at(self, number: int, kind: Kind) -> Clue:
        parts = self._line(number)
        reading = _read(parts.body[:CLASSIFIED_WIDTH])
        clue = Clue(
            line=number,
            parts=parts,
            kind=kind,
            passage=self.passage,
            position=self.position(number),
            form_category=reading.form.category,
            is_wrapper=reading.is_wrapper,
            hook=self._hook,
            repository=self.repository,
        )
        if reading.rule:
            clue.rank = reading.rule.rank
            clue.category = reading.rule.category

        if self.own_rules and (own_rule := rule_for(self.own_rules, self.passage.text(number))):
            clue.rank = own_rule.rank
            clue.category = own_rule.category
            clue.by_rule = True
        return clue

    def _candidates(self, last_lines: int, is_dismissed: Callable[[int], bool]) -> list[int]:
        passage = self.passage
        patterns = (STACK_FRAME, *LOUD_WORDS, *(rule.pattern for rule in (*built_in().cause, *self.own_rules)))
        hits = compile_patterns(patterns).scan(passage.data, passage.line_ends)
        numbers = hits.lines + passage.first

        frames = set(numbers[hits.patterns == FRAME_PATTERN_INDEX].tolist())
        self._frames = sorted(frames)

        loud = [number for number in np.unique(numbers).tolist() if number not in frames and not is_dismissed(number)]
        last = range(max(passage.first, passage.last - last_lines + 1), passage.last + 1)
        quiet = [number for number in last if number not in frames and not is_dismissed(number)]
        return sorted({*loud[:FIRST_LOUD_LINES], *loud[-LAST_LOUD_LINES:], *quiet})

    def _line(self, number: int) -> Line:
        if number not in self._lines:
            self._lines[number] = split_line(self.passage.text(number))
        return self._lines[number]

    def _add(self, number: int, kind: Kind) -> Clue:
        clue = self._found[number] = self.clue_at(number, kind)
        return clue

    def _look_at(self, number: int) -> None:
        line = self._line(number)
        if not line.body:
            return
        if line.stage and line.body.startswith("DONE "):
            self._finished_stages[line.stage] = number
            return
        if Mark.PYTEST in line.marks and self._begins_test_exception(number, line):
            clue = self._add(number, Kind.EXCEPTION)
            clue.marked = True
            if "assert " in line.body and _EXIT_STATUS.search(self._line(number + 1).body):
                clue.is_wrapper = True
            return

        form = self._form(number, line)
        if form.kind is Kind.TRACEBACK:
            self._follow_traceback(number, line)
        elif form.kind is Kind.WHAT_WENT_WRONG:
            self._follow_verdict(number)
        elif form.kind is Kind.FAILED_HOOK:
            self._follow_hook(number)
        elif kind := self._kind(number, line, form):
            clue = self._add(number, kind)
            clue.form_category = form.category
            clue.chained = line.body.startswith("Caused by")
            clue.is_wrapper = clue.is_wrapper and kind is not Kind.DIAGNOSTIC

    def _form(self, number: int, line: Line) -> Form:
        body = line.body[:CLASSIFIED_WIDTH]
        form = _read(body).form
        if form.kind is not Kind.NOISE and _MAY_DEPEND_ON_NEXT_LINE.match(body[:20].encode(errors="replace")):
            with_next = form_of(body + NEXT_LINE + self._line(number + 1).body[:4])
            if with_next.kind in (Kind.DIAGNOSTIC, Kind.EXCEPTION):
                return with_next
        return form

    def _kind(self, number: int, line: Line, form: Form) -> Kind | None:
        """What the line is, given its prefix too. None if it is no clue."""
        if self.own_rules and rule_for(self.own_rules, self.passage.text(number)):
            return Kind.LABELLED
        if form.kind is Kind.NOISE:
            return None
        if form.kind not in _WEAK_KINDS:
            is_logged = form.kind is Kind.LABELLED and Mark.TIMED in line.marks
            return Kind.LOGGED if is_logged else form.kind

        if Mark.ERROR in line.marks or Mark.ANNOTATION in line.marks:
            return Kind.LOGGED if Mark.TIMED in line.marks else Kind.LABELLED

        reading = _read(line.body[:CLASSIFIED_WIDTH])
        gives_status = reading.is_wrapper and not says_nothing(line.body)
        if form.kind is Kind.WORDED or reading.rule or gives_status:
            return Kind.WORDED
        return None

    def _begins_test_exception(self, number: int, line: Line) -> bool:
        """The first of a run of pytest's `E` lines, or the one after the source of a syntax error."""
        if line.body.startswith(('File "', "Traceback")):
            return False
        above = self._line(number - 1)
        if Mark.PYTEST not in above.marks:
            return True
        return above.body.startswith("^") and line.body.startswith(("SyntaxError", "IndentationError", "TabError"))

    def _follow_traceback(self, header_number: int, header: Line) -> None:
        """Whatever ends a Python traceback is an exception, whatever its name. Other processes may talk meanwhile."""
        process = header.process
        if header_number <= self._followed_to.get(process, 0):
            return

        above = [self._line(header_number - distance).body for distance in (1, 2)]
        is_ignored = above[0].startswith("Exception ignored")

        for number in range(header_number + 1, min(header_number + MAX_TRACEBACK_LINES, self.passage.last) + 1):
            self._followed_to[process] = number
            if self._is_frame(number) or self._is_frame(number - 1, and_source=number):
                continue

            line = self._line(number)
            if line.indent > header.indent or line.process != process or not _PYTHON_EXCEPTION.match(line.body):
                continue

            clue = self._add(number, Kind.WORDED if is_ignored else Kind.EXCEPTION)
            clue.ends_traceback = True
            clue.chained = above[1].startswith(_CHAIN_SENTENCES)
            return

    def _is_frame(self, number: int, and_source: int = 0) -> bool:
        """With `and_source`, whether that line is the frame's source. Both are told without cleaning a line."""
        index = bisect_left(self._frames, number)
        if index == len(self._frames) or self._frames[index] != number:
            return False
        return not and_source or b"    " in self.passage.raw(and_source)

    def _follow_verdict(self, heading: int) -> None:
        """Gradle names the failed task, and under it ever deeper reasons. The first that says something counts."""
        numbers = []
        for number in range(heading + 1, heading + MAX_HEADED_LINES):
            body = self._line(number).body
            if body.startswith("* ") or (numbers and not body):
                break
            if body.startswith("> ") or not numbers:
                numbers.append(number)

        for number in numbers[1:] or numbers:
            if not self._add(number, Kind.VERDICT).is_wrapper:
                return

    def _follow_hook(self, banner: int) -> None:
        """pre-commit prints a failed hook's name, how it failed, and then its output."""
        self._hook = self._line(banner).body.removesuffix("Failed").rstrip(".")
        reason = banner
        for number in range(banner + 1, min(banner + MAX_HEADED_LINES, self.passage.last) + 1):
            body = self._line(number).body
            if body.startswith("- files were modified"):
                reason = number
                break
            if body.endswith(_HOOK_RESULT):
                break
            if body and not body.startswith("- ") and form_of(body).kind is not Kind.NOISE:
                reason = number
                break

        if self._form(reason, self._line(reason)).kind in (Kind.DIAGNOSTIC, Kind.EXCEPTION):
            return  # it speaks for itself

        clue = self._add(reason, Kind.VERDICT)
        said = "the hook failed" if reason == banner else clue.text.removeprefix("- ")
        clue.parts = clue.parts._replace(body=f"{self._hook}: {said}")
        clue.form_category = Category.LINT
        clue.is_wrapper = False

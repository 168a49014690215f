"""From a passage to its clues: which lines are worth a look, and what each of them is."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from ingest.parsers.logs.clues import reports
from ingest.parsers.logs.clues.categories import RuleMatch, built_in_match
from ingest.parsers.logs.clues.clue import Clue
from ingest.parsers.logs.clues.forms import LOUD_WORDS, NEXT_LINE, STACK_FRAME, Form, Kind, form_of
from ingest.parsers.logs.clues.lines import Lines
from ingest.parsers.logs.clues.tracebacks import Tracebacks
from ingest.parsers.logs.clues.wrappers import is_echo, is_wrapper, says_nothing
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
FRAME_PATTERN_INDEX = 0

_EXIT_STATUS = Pattern(r"^\+ +where .*\.(?:returncode|exitcode|exit_code|ret)$")
_CONSOLE_HEADINGS = (b"console.error", b"console.warn", b"console.log")  # Jest's, over what a test logs
_FORGIVING = (b"+ true", b"...ignoring", b"(ignored)")  # of a traced shell, Ansible and make
_BIOME_WARNING = ("! ", "⚠", "i ", "ℹ")
_OPEN_STARTS = ("error", "Error", "invalid-syntax", "x ", "× ", "--- ")
_WEAK_KINDS = (Kind.PLAIN, Kind.WORDED)


class _Reading(NamedTuple):
    form: Form
    rule: RuleMatch | None
    is_wrapper: bool


@lru_cache(maxsize=4096)  # every rank, and every test that one fault fails, says the same
def _read(body: str) -> _Reading:
    form = form_of(body)
    if form.kind in (Kind.NOISE, Kind.SUCCESS):
        return _Reading(form, None, False)
    return _Reading(form, built_in_match(body), form.kind is not Kind.DIAGNOSTIC and is_wrapper(body))


@cache
def _built_in_patterns() -> tuple[str, ...]:
    return (STACK_FRAME, *LOUD_WORDS, *(rule.pattern for rule in built_in().cause))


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
        self.lines = Lines(passage)
        self._tracebacks = Tracebacks(self.lines)
        self._finished_stages: dict[str, int] = {}
        self._hook = ""
        self._skip_to = 0
        self._warnings_are_fatal = False

    def find(self, last_lines: int = 0, is_dismissed: Callable[[int], bool] = lambda _line: False) -> list[Clue]:
        """Lines with a loud word are looked at, and so many last lines whatever their words."""
        for number in self._candidates(last_lines, is_dismissed):
            if number not in self._found and number > self._skip_to:
                self._look_at(number)

        clues = [clue for _number, clue in sorted(self._found.items())]
        return [clue for clue in clues if clue.line > self._finished_stages.get(clue.parts.stage, 0)]

    def position(self, number: int) -> int:
        return self.lines.position(number)

    def clue_at(self, number: int, kind: Kind, line: Line | None = None) -> Clue:
        """`line` is given if it was split in some other way than by its prefix's shape."""
        parts = line or self.lines[number]
        reading = _read(parts.body[:CLASSIFIED_WIDTH])
        clue = Clue(
            line=number,
            parts=parts,
            kind=kind,
            passage=self.passage,
            position=self.position(number),
            form_category=reading.form.category,
            is_wrapper=reading.is_wrapper or (Mark.PROCESS in parts.marks and is_echo(parts.body)),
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
        patterns = _built_in_patterns() + tuple(rule.pattern for rule in self.own_rules)
        hits = compile_patterns(patterns).scan(passage.data, passage.line_ends)
        numbers = hits.lines + passage.first

        frames = set(numbers[hits.patterns == FRAME_PATTERN_INDEX].tolist())
        self.lines.frames = sorted(frames)

        loud = [number for number in sorted(set(numbers.tolist()) - frames) if not is_dismissed(number)]
        last = range(max(passage.first, passage.last - last_lines + 1), passage.last + 1)
        quiet = [number for number in last if number not in frames and not is_dismissed(number)]
        return sorted({*loud[:FIRST_LOUD_LINES], *loud[-LAST_LOUD_LINES:], *quiet})

    def _add(self, number: int, kind: Kind, line: Line | None = None) -> Clue:
        self._found[number] = self.clue_at(number, kind, line)
        return self._found[number]

    def _look_at(self, number: int) -> None:
        line = self.lines[number]
        if not line.body:
            return
        if line.stage and line.body.startswith("DONE "):
            self._finished_stages[line.stage] = number
            return
        if Mark.PYTEST in line.marks and self._begins_test_exception(number, line):
            self._add_test_exception(number, line)
            return

        form = self._form(number, line)
        if follow := _FOLLOWERS.get(form.kind):
            follow(self, number)
        elif kind := self._kind(number, line, form):
            clue = self._add(number, kind)
            clue.form_category = form.category
            clue.chained = line.body.startswith("Caused by")
            clue.is_wrapper = clue.is_wrapper and kind is not Kind.DIAGNOSTIC
            if line.stage and clue.is_wrapper and line.body.startswith("ERROR: "):
                self._add_last_words(number)
            elif clue.is_wrapper and line.body.endswith(":"):
                self._add_announced(number)

    def _form(self, number: int, line: Line) -> Form:
        body = line.body[:CLASSIFIED_WIDTH]
        form = _read(body).form
        if form.kind is not Kind.NOISE and _may_depend_on_next_line(body):
            with_next = form_of(body + NEXT_LINE + self.lines[number + 1].body[:4])
            if with_next.kind in (Kind.DIAGNOSTIC, Kind.EXCEPTION, Kind.DIFFERENCE):
                return with_next
        return form

    def _kind(self, number: int, line: Line, form: Form) -> Kind | None:
        """What the line is, given its prefix and neighbours too. None if it is no clue."""
        if self.own_rules and rule_for(self.own_rules, self.passage.text(number)):
            return Kind.LABELLED
        if form.kind is Kind.NOISE:
            return None
        if self._is_shrugged_off(number, line, form.kind):
            return Kind.WORDED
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

    def _is_shrugged_off(self, number: int, line: Line, kind: Kind) -> bool:
        """Whether a neighbouring line shows that this error stopped nothing."""
        if kind is Kind.DIAGNOSTIC:  # Biome gives the severity two lines down
            return " lint/" in line.body and self.lines[number + 2].body.startswith(_BIOME_WARNING)
        if kind not in (Kind.EXCEPTION, Kind.LABELLED, Kind.COMPLAINT):
            return False

        above = self.passage.raw(number - 1).rstrip()
        below = self.passage.raw(number + 1).rstrip()
        return above.endswith(_CONSOLE_HEADINGS) or b"stderr | " in above or below.endswith(_FORGIVING)

    def _begins_test_exception(self, number: int, line: Line) -> bool:
        """The first of a run of pytest's `E` lines, or the one after the source of a syntax error."""
        if line.body.startswith(('File "', "Traceback")):
            return False
        above = self.lines[number - 1]
        if Mark.PYTEST not in above.marks:
            return True
        return above.body.startswith("^") and line.body.startswith(("SyntaxError", "IndentationError", "TabError"))

    def _add_test_exception(self, number: int, line: Line) -> None:
        clue = self._add(number, Kind.EXCEPTION)
        clue.marked = True
        if "assert " in line.body and _EXIT_STATUS.search(self.lines[number + 1].body):
            clue.is_wrapper = True

        for quoted in reports.exceptions_quoted_in(self.lines, number):
            clue.is_wrapper = True
            self._add(quoted, Kind.EXCEPTION).ends_traceback = True

    def _add_last_words(self, ending: int) -> None:
        number = reports.last_words_of_stage(self.lines, ending)
        if number and number not in self._found:
            self._add(number, Kind.WORDED)

    def _add_announced(self, heading: int) -> None:
        """What follows `Build failed:` is the reason, in whatever words."""
        number = reports.first_under(self.lines, heading)
        if not number:
            return

        line = self.lines[number]
        if self._form(number, line).kind in _WEAK_KINDS and not is_wrapper(line.body):
            self._add(number, Kind.LABELLED)

    def _follow_traceback(self, header: int) -> None:
        if raised := self._tracebacks.exception_of(header):
            clue = self._add(raised.number, Kind.WORDED if raised.ignored else Kind.EXCEPTION, raised.line)
            clue.ends_traceback = True
            clue.chained = raised.chained

    def _follow_verdict(self, heading: int) -> None:
        """The first reason that says something counts."""
        for number in reports.gradle_reasons(self.lines, heading):
            if not self._add(number, Kind.VERDICT).is_wrapper:
                return

    def _follow_hook(self, banner: int) -> None:
        self._hook = self.lines[banner].body.removesuffix("Failed").rstrip(".")
        reason = reports.hook_reason(self.lines, banner)
        if self._form(reason, self.lines[reason]).kind in (Kind.DIAGNOSTIC, Kind.EXCEPTION):
            self._look_at(reason)  # it speaks for itself
            return

        clue = self._add(reason, Kind.VERDICT)
        said = "the hook failed" if reason == banner else clue.text.removeprefix("- ")
        clue.parts = replace(clue.parts, body=f"{self._hook}: {said}")
        clue.form_category = Category.LINT
        clue.is_wrapper = False

    def _follow_powershell(self, heading: int) -> None:
        number = reports.powershell_message(self.lines, heading)
        line = self.lines[number]
        self._add(number, Kind.COMPLAINT, replace(line, body=line.body.lstrip("| ")))

    def _follow_diff(self, heading: int) -> None:
        """Its lines are source code, whatever they say. It is as near to the step's end as its own end is."""
        self._skip_to = reports.end_of_diff(self.lines, heading)
        clue = self._add(heading, Kind.DIFFERENCE)
        clue.position = self.position(self._skip_to)
        clue.parts = replace(clue.parts, body=reports.meaning_of_diff(clue.text))

    def _follow_fatal_warnings(self, verdict: int) -> None:
        self._add(verdict, Kind.LABELLED)
        if self._warnings_are_fatal:
            return

        self._warnings_are_fatal = True
        if warning := reports.fatal_warning(self.lines, verdict):
            self._add(warning, Kind.FATAL_WARNING)


_FOLLOWERS = {
    Kind.TRACEBACK: Finder._follow_traceback,
    Kind.WHAT_WENT_WRONG: Finder._follow_verdict,
    Kind.FAILED_HOOK: Finder._follow_hook,
    Kind.POWERSHELL: Finder._follow_powershell,
    Kind.DIFFERENCE: Finder._follow_diff,
    Kind.NO_WARNINGS_ALLOWED: Finder._follow_fatal_warnings,
}


def _may_depend_on_next_line(body: str) -> bool:
    """An error's label, the head of a diff, or a linter's code such as `F401`."""
    first_word = body[:12].partition(" ")[0]
    return body.startswith(_OPEN_STARTS) or (first_word.isupper() and first_word[-1].isdigit())

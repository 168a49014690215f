"""The error that a failed step's output shows, or the admission that it shows none."""

import hashlib
from dataclasses import replace

from ingest.parsers.logs.causes.categories import category_by_context
from ingest.parsers.logs.causes.purposes import purpose_at
from ingest.parsers.logs.causes.steps import LoggedStep
from ingest.parsers.logs.causes.stops import EXIT_CODES, Stop
from ingest.parsers.logs.clues import Clue, Clues, is_wrapper
from ingest.parsers.logs.clues.forms import Kind, form_of
from ingest.parsers.logs.clues.ranking import CLEAR, NEAR_LINES, best_of_step, own_death, strength
from ingest.parsers.logs.clues.wrappers import says_nothing
from ingest.parsers.logs.novelty import Baseline
from ingest.parsers.logs.passages import Passage
from ingest.parsers.logs.prefixes import split_line
from ingest.parsers.patterns import Pattern
from ingest.parsers.signatures import make_error, mask
from ingest.parsers.types import Category, Error

LAST_LINES = 60  # are looked at whatever their words
LAST_LINES_WITH_BASELINE = 300
MAX_NEW_LINES = 25  # among those; with more, the passing log is too unlike this one for a new line to stand out
MIN_SCORE = 26  # what a line that only sounds like trouble keeps within some fifteen lines of the end
SIGNAL_REACH = 30  # lines between an error and the signal that it led to
EVIDENCE_LINES = 5
MAX_FINDINGS = 200  # of a linter, that go into the signature
SCRIPT_QUOTE_LENGTH = 16
ECHO_QUOTE_LENGTH = 6  # shorter, since a variable soon follows

_NAMES_FILE = Pattern(
    r"^(?:(?:Line|Changed) +)?[\w./\\-]+\.[a-z]{1,5}(?:$|[:(]\d)|^[\w./-]+:\d+[: ]| [•-] \S+:\d+:\d+ [•-] "
)
_STATUS_OR_POINTER = Pattern(r"(?i)\bexit|\bcode\b|\berror \d|\babove\b|^\W*(?:found )?\d")
_EXIT_TRAP = Pattern(rb"\+ trap (\w+) (?:\w+ ){0,8}EXIT\b")
_GIVES_UP = Pattern(r"\bexit +[1-9]|sys\.exit\([1-9]|process\.exit\([1-9]")


class StepOutput:
    def __init__(
        self, step: LoggedStep, where: str, clues: Clues, baseline: Baseline, tests_passed: bool = False
    ) -> None:
        """`tests_passed` says that the step's tests ran to their end, so that its error is not theirs."""
        self.step = step
        self.tests_passed = tests_passed
        self.where = where
        self.baseline = baseline
        self.passage = step.output or Passage.of(b"")
        self._is_dismissed = clues.is_dismissed
        self._finder = clues.finder(self.passage)

        self.clues = self._finder.find(LAST_LINES, clues.is_dismissed)
        self.end = self._finder.position(self.passage.last)
        self._drop_complaints_of_exit_trap()
        self._add_own_complaint()

    def has_own_death(self) -> bool:
        return own_death(self.clues, self.end) is not None

    def error(self, otherwise: Category | None = None) -> Error | None:
        """None if nothing stands out. `otherwise` is the category when no rule gives one."""
        clue = self._standing_out() or self._lint_finding()
        signal = EXIT_CODES.get(self.step.exit_code or 0)
        if signal and not (clue and self._led_to(clue, signal)):
            return self._signal_error(signal)
        if not clue:
            return None

        if signal:
            otherwise = signal.category
        category = otherwise or self._category(clue)
        error = clue.error(category, self.where)
        if clue.kind is Kind.PLAIN and not otherwise:
            return replace(error, category=Category.UNKNOWN)
        if clue.kind is Kind.DIAGNOSTIC:
            return self._with_other_findings(error, clue)
        return error

    def wrapper_error(self) -> Error | None:
        """A report that something failed, if it at least says what."""
        wrappers = [clue for clue in self.clues if clue.is_wrapper and not clue.is_played_down]
        near = [clue for clue in wrappers if self.end - clue.position <= LAST_LINES]
        telling = [clue for clue in near if clue.raised or clue.category or clue.kind is Kind.VERDICT]
        if not telling:
            return None
        return telling[0].error(self._category(telling[0]), self.where)

    def admission(self) -> Error | None:
        """The step's last lines, under a signature that claims no more than its exit code does."""
        ending = self.step.failed_at
        numbers = self._last_lines()
        if not numbers and not ending:
            return None

        category = Category.UNKNOWN
        if report := self._own_report(numbers):
            category = self._category(report)
            numbers = [*(number for number in numbers if number < report.line), report.line][-EVIDENCE_LINES:]

        essence = ending.text if ending else "Failure"
        if numbers:
            line = numbers[-1]
            text = f"No error stands out. The step ended after: {split_line(self.passage.text(line)).body}"
        else:
            line = ending.line if ending else self.passage.last
            text = self._silent_ending() or essence

        detail = "\n".join(self.passage.text(number) for number in numbers)
        error = make_error(category, text, where=self.where, line=line, detail=detail, vague=True, essence=essence)
        return replace(error, certain=False, evidence=numbers or [line])

    def _own_report(self, last_lines: list[int]) -> Clue | None:
        """A script's closing word that something failed, where that says more than the lines before it."""
        reports = [clue for clue in self.clues if clue.is_wrapper and clue.line >= max(last_lines, default=0)]
        if not reports or _STATUS_OR_POINTER.search(reports[0].text):
            return None

        last_words = self._finder.lines[last_lines[-1]].body
        is_only_echoing = last_words[:ECHO_QUOTE_LENGTH] in self.step.script
        return reports[0] if is_only_echoing or not says_nothing(reports[0].text) else None

    def _silent_ending(self) -> str:
        """All that is known of a step that printed nothing is what it ran, such as a test of other jobs' results."""
        if not self.step.command or self.step.exit_code is None:
            return ""
        return f"The step printed nothing and exited with code {self.step.exit_code}. It ran: {self.step.command}"

    def _category(self, clue: Clue) -> Category:
        purpose = self._purpose(clue.line)
        if purpose == Category.TEST and self.tests_passed:
            purpose = None
        return category_by_context(clue, self.clues, purpose)

    def _purpose(self, line: int) -> Category | None:
        script = self.step.script if self.step.is_script else self.step.command
        return purpose_at(self.passage, line, self.where, script)

    def _lint_finding(self) -> Clue | None:
        """A linter that fails has found something, even if it only warns, or only names a file."""
        if self._purpose(self.passage.last) != Category.LINT:
            return None

        for number in self._last_numbers(LAST_LINES):
            if _NAMES_FILE.search(self._finder.lines[number].body):
                return self._finder.clue_at(number, Kind.FATAL_WARNING)
        return None

    def _last_numbers(self, count: int) -> range:
        return range(max(self.passage.first, self.passage.last - count), self.passage.last + 1)

    def _standing_out(self) -> Clue | None:
        best = self._best(self.clues)
        if not self.baseline or (best and self._needs_no_baseline(best)):
            return best

        unusual = [clue for clue in self.clues if clue.is_wrapper or not self._is_usual(clue)]
        if found := self._best(unusual) or self._new_line():
            return found
        return best if best and strength(best) >= CLEAR else None

    def _best(self, clues: list[Clue]) -> Clue | None:
        best = best_of_step(clues, self.end, MIN_SCORE)
        if not best or (best.is_wrapper and not best.category):
            return None
        return best

    def _needs_no_baseline(self, clue: Clue) -> bool:
        """A clear error stays the answer whichever passing log is at hand, so that its signature never changes."""
        ends_step = self.end - clue.position <= NEAR_LINES
        return not self._is_usual(clue) or (strength(clue) >= CLEAR and ends_step)

    def _is_usual(self, clue: Clue) -> bool:
        return not clue.by_rule and self.baseline.knows(self.passage.text(clue.line))

    def _new_line(self) -> Clue | None:
        """The first of the last few lines that the job never prints when it passes."""
        numbers = self._last_numbers(LAST_LINES_WITH_BASELINE)
        new = [number for number in numbers if self.baseline.is_new(self.passage.text(number))]
        telling = [number for number in new if self._says_something(number)]
        if not telling or len(telling) > MAX_NEW_LINES:
            return None

        line = telling.pop()
        while telling and telling[-1] == line - 1:
            line = telling.pop()
        return self._finder.clue_at(line, Kind.PLAIN)

    def _last_lines(self) -> list[int]:
        """Without those that only say that the step failed, unless there are no others."""
        numbers = self._last_numbers(LAST_LINES)
        telling = [number for number in numbers if self._says_something(number)]
        printed = [number for number in numbers if self.passage.text(number)]
        return (telling or printed)[-EVIDENCE_LINES:]

    def _says_something(self, number: int) -> bool:
        body = self._finder.lines[number].body
        if self._is_dismissed(number) or is_wrapper(body):
            return False
        return form_of(body).kind not in (Kind.NOISE, Kind.SUCCESS)

    def _drop_complaints_of_exit_trap(self) -> None:
        """A traced shell shows where it begins to clear up, by when the step has already failed."""
        if not any(clue.kind is Kind.COMPLAINT for clue in self.clues):
            return
        trap = _EXIT_TRAP.search(self.passage.data)
        called_at = self.passage.data.rfind(b"+ " + trap[1] + b"\n", trap.end()) if trap else -1
        if called_at >= 0:
            first = self.passage.number_at(called_at)
            self.clues = [clue for clue in self.clues if clue.line < first or clue.kind is not Kind.COMPLAINT]

    def _add_own_complaint(self) -> None:
        """A script that prints a message of its own and then exits has said why, in whatever words."""
        script = self.step.script
        if not _GIVES_UP.search(script) or not (numbers := self._last_lines()):
            return

        clue = self._finder.clue_at(numbers[-1], Kind.WORDED)
        is_known = any(other.line == clue.line for other in self.clues)
        quoted_at = script.find(clue.text[:SCRIPT_QUOTE_LENGTH])
        following = "\n".join(script[quoted_at:].split("\n")[:3])
        if quoted_at >= 0 and not is_known and _GIVES_UP.search(following):
            self.clues = sorted([*self.clues, clue], key=lambda clue: clue.line)

    def _led_to(self, clue: Clue, signal: Stop) -> bool:
        if clue.category or clue.by_rule:
            return signal.category != Category.TIMEOUT or clue.category == Category.TIMEOUT
        return signal.category == Category.CRASH and self.end - clue.position <= SIGNAL_REACH

    def _signal_error(self, signal: Stop) -> Error:
        ending = self.step.ending
        line = ending.line if ending else self.step.last
        essence = ending.text if ending else ""
        error = make_error(signal.category, signal.text, where=self.where, line=line, vague=True, essence=essence)
        return replace(error, evidence=sorted({*self._last_lines(), line}))

    def _with_other_findings(self, error: Error, first: Clue) -> Error:
        """A linter's faults are independent, so one more is another failure. A compiler's follow from its first."""
        others = [clue for clue in self.clues if clue.kind is Kind.DIAGNOSTIC and clue.line > first.line]
        evidence = sorted({*error.evidence, *(clue.line for clue in others[: EVIDENCE_LINES - 1])})
        error = replace(error, evidence=evidence)
        if error.category != Category.LINT:
            return error

        forms = {mask(clue.message().essence) for clue in others[:MAX_FINDINGS]} - {mask(first.message().essence)}
        if not forms:
            return error

        digest = hashlib.sha256("\n".join(sorted(forms)).encode(errors="replace")).hexdigest()[:6]
        return replace(error, signature=f"{error.signature} (and {len(forms)} more, {digest})")

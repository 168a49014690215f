"""What people have said is the cause: corrections, and their own rules. Either wins over what ciwatch finds."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from ingest.parsers import quarantine
from ingest.parsers.logs.causes.steps import LoggedStep
from ingest.parsers.logs.clues.finding import rule_for
from ingest.parsers.logs.clues.messages import DETAIL_LINES, detail_around
from ingest.parsers.logs.novelty import line_form, literal_parts
from ingest.parsers.logs.passages import Passage
from ingest.parsers.logs.prefixes import split_line
from ingest.parsers.logs.rules import Rules
from ingest.parsers.logs.scan import Trigger
from ingest.parsers.logs.sessions import Sessions
from ingest.parsers.signatures import make_error
from ingest.parsers.types import Category, Correction, Error

MAX_HITS = 2000  # the latest are kept, and of each rule or correction only the first in each step
TRIGGER_PARTS = 4  # of a form's words, the longest that a line must hold before its form is worked out
TRIGGER_PART_LENGTH = 24
MAX_DETAIL_BYTES = 16 * 2**10


class _Hit(NamedTuple):
    rank: int  # the lowest wins
    category: Category
    form: str  # empty for a rule
    line: int
    text: str
    before: Passage


class Overrides:
    def __init__(
        self, sessions: Sessions, rules: Rules, corrections: Sequence[Correction], steps: Sequence[LoggedStep]
    ) -> None:
        """`steps` are those that have ended so far, and grow as the log is read."""
        self.sessions = sessions
        self.log = sessions.log
        self.rules = rules.cause
        self.steps = steps
        self._corrections = {correction.form: (-n, correction) for n, correction in enumerate(corrections, 1)}
        self._hits: deque[_Hit] = deque(maxlen=MAX_HITS)
        self._step_of_last_hit: dict[int, int] = {}

    @property
    def triggers(self) -> list[Trigger]:
        triggers: list[Trigger] = [(rule.pattern, self._try_rules) for rule in self.rules]
        triggers += [(_trigger(form), self._try_corrections) for form in self._corrections if literal_parts(form)]
        return triggers

    def _try_rules(self, text: str) -> None:
        if rule := rule_for(self.rules, text):
            self._keep(rule.rank, rule.category, "", text)

    def _try_corrections(self, text: str) -> None:
        if found := self._corrections.get(line_form(text)):
            rank, correction = found
            self._keep(rank, correction.category, correction.form, text)

    def _keep(self, rank: int, category: Category, form: str, text: str) -> None:
        if self.sessions.excused or quarantine.REASON in text:  # that failure did not fail the job
            return
        if self._step_of_last_hit.get(rank) == len(self.steps):
            return

        self._step_of_last_hit[rank] = len(self.steps)
        number = self.log.number
        before = self.log.passage(number - DETAIL_LINES, number).tail(MAX_DETAIL_BYTES)
        self._hits.append(_Hit(rank, category, form, number, text, before))

    def error(self, step: LoggedStep, where: str, only_in_step: bool) -> Error | None:
        """Corrections come before rules, and within each the failed step before the rest of the log."""
        hits = [hit for hit in self._hits if step.holds(hit.line) or not only_in_step]
        if not hits:
            return None

        hit = min(hits, key=lambda hit: (not hit.form, not step.holds(hit.line), hit.rank))
        text = split_line(hit.text).body or hit.text
        detail = detail_around(hit.before, hit.line)
        error = make_error(hit.category, text, where=where, line=hit.line, detail=detail)
        return replace(error, corrected_by=hit.form, by_rule=not hit.form)


@lru_cache(maxsize=4096)
def _trigger(form: str) -> str:
    """A pattern that every line of that form matches."""
    parts = literal_parts(form)
    longest = sorted(range(len(parts)), key=lambda index: -len(parts[index]))[:TRIGGER_PARTS]
    return ".*".join(_spelled_out(parts[index][:TRIGGER_PART_LENGTH]) for index in sorted(longest))


def _spelled_out(literal: str) -> str:
    return "".join(f"\\x{byte:02x}" for byte in literal.encode(errors="replace"))

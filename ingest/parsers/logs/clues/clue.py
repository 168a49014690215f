"""A line that may be the reason for a failure."""

import msgspec
from msgspec.structs import replace

from ingest.parsers.logs.clues.categories import built_in_match, is_own_import
from ingest.parsers.logs.clues.forms import Kind
from ingest.parsers.logs.clues.messages import Message, detail_around, message_at
from ingest.parsers.logs.passages import Passage
from ingest.parsers.logs.prefixes import Line, Mark
from ingest.parsers.signatures import make_error
from ingest.parsers.types import Category, Error

UNRANKED = 10**6
KEPT_LINES = 40  # on either side of a clue that outlives its passage: enough for its message and traceback

# Inside a test these are only ways for the test to fail.
_OUTSIDE_TESTS = frozenset({Category.SCRIPT, Category.LINT})


class Clue(msgspec.Struct, gc=False):
    line: int
    parts: Line
    kind: Kind
    passage: Passage
    position: int = 0  # like `line`, but stack frames are not counted
    category: Category | None = None  # by a rule
    rank: int = UNRANKED  # that rule's place in the list
    by_rule: bool = False  # the rule is a user's
    form_category: Category | None = None
    is_wrapper: bool = False
    marked: bool = False  # pytest shows it as the test's own exception
    ends_traceback: bool = False
    chained: bool = False  # raised while an earlier exception was being handled, or given as its cause
    hook: str = ""  # the pre-commit hook that printed it
    repository: str = ""

    @property
    def text(self) -> str:
        return self.parts.body

    @property
    def raised(self) -> bool:
        return self.kind is Kind.EXCEPTION

    @property
    def is_played_down(self) -> bool:
        """Its logger did not think it an error."""
        marks = self.parts.marks
        return Mark.ERROR not in marks and (Mark.WARNING in marks or Mark.CHATTER in marks)

    def detached(self) -> "Clue":
        """A copy that does not keep a long passage in memory."""
        return replace(self, passage=self.passage.between(self.line - KEPT_LINES, self.line + KEPT_LINES))

    def message(self) -> Message:
        return message_at(self.passage, self.line, self.parts, self.kind, self.ends_traceback)

    def error(self, otherwise: Category, where: str) -> Error:
        """`otherwise` is the category if no rule gives one."""
        message = self.message()
        detail = detail_around(self.passage, message.lines[-1])
        category = self._category(message, detail) or otherwise
        if otherwise == Category.TEST and category in _OUTSIDE_TESTS and not self.by_rule:
            category = Category.TEST

        error = make_error(
            category,
            message.text,
            where=where,
            line=self.line,
            detail=detail,
            vague=self.is_wrapper and not self.category,
            essence=message.essence,
        )
        error.evidence = message.lines
        error.by_rule = self.by_rule
        return error

    def _category(self, message: Message, detail: str) -> Category | None:
        if self.by_rule:
            return self.category

        category = self.category
        match = built_in_match(message.own_text)
        if match and match.rank < self.rank:
            category = match.category

        if category == Category.DEPENDENCY and is_own_import(message.text, detail, self.repository):
            return None
        return category

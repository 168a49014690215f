"""The category of a step's error when no rule knows its text: from its form, its neighbours and the step's command."""

from collections.abc import Sequence

from ingest.parsers.logs.clues import Clue
from ingest.parsers.logs.clues.forms import Kind
from ingest.parsers.types import Category

NEIGHBOUR_LINES = 12  # a tool's message and the line that a rule knows are often parts of one report
FAILED_TEST_REACH = 60  # lines from a failed test's name to its error
LINT_NOTE_REACH = 30  # lines from Clippy's message to the note that names its rule

_KINDS_OF_WORK = frozenset({Category.LINT, Category.TEST, Category.BUILD, Category.DEPENDENCY})


def category_by_context(clue: Clue, clues: Sequence[Clue], purpose: Category | None) -> Category:
    """`purpose` is the kind of work that the failed command does."""
    if clue.hook or (clue.form_category == Category.BUILD and (purpose == Category.LINT or _is_clippy(clue))):
        return Category.LINT
    if clue.form_category:
        return clue.form_category
    if clue.kind is Kind.COMPLAINT:
        return Category.SCRIPT

    if by_neighbours := _category_of_neighbours(clue, clues):
        return by_neighbours

    if clue.kind is Kind.VERDICT:
        return Category.LINT if purpose == Category.LINT else Category.BUILD
    if clue.raised and purpose == Category.LINT:
        return Category.SCRIPT  # the linter broke, and found nothing
    return purpose or Category.SCRIPT


def _is_clippy(clue: Clue) -> bool:
    report = clue.passage.between(clue.line, clue.line + LINT_NOTE_REACH)
    return b"clippy::" in report.data and not clue.text.startswith("error[E")


def _category_of_neighbours(clue: Clue, clues: Sequence[Clue]) -> Category | None:
    """The wrappers that follow an error say what kind of work it stopped."""
    for other in clues:
        distance = other.position - clue.position
        if other.kind is Kind.FAILED_TEST and not other.is_wrapper and -FAILED_TEST_REACH <= distance <= 0:
            return Category.TEST
        if other.category and other.kind is clue.kind and not clue.raised and 0 < abs(distance) <= NEIGHBOUR_LINES:
            return other.category

        stopped_work = other.is_wrapper or clue.kind is Kind.FATAL_WARNING
        if distance > 0 and stopped_work and other.category in _KINDS_OF_WORK:
            return other.category
    return None

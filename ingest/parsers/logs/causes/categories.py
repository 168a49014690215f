"""The category of a step's error when no rule knows its text: from its form, its neighbours and the step's command."""

from collections.abc import Sequence

from ingest.parsers.logs.clues import Clue
from ingest.parsers.logs.clues.forms import Kind
from ingest.parsers.patterns import PatternSet
from ingest.parsers.types import Category

NEIGHBOUR_LINES = 12  # a tool's message and the line that a rule knows are often parts of one report
FAILED_TEST_REACH = 60  # lines from a failed test's name to its error

_LINTERS = (
    r"(?i)\b(?:\w*lint\w*|ruff|flake8|mypy|pyright|black|isort|prettier|clippy|pre-commit|fmt|gofmt|rustfmt|vet"
    r"|format(?:ting)?|checkstyle\w*|spotless\w*|detekt|rubocop|phpstan|phpcs|shellcheck|codespell|typos|biome"
    r"|type-?check|bandit)\b"
)
_COMMANDS = {
    _LINTERS: Category.LINT,
    r"(?i)\b(?:tests?|pytest|unittest|jest|vitest|mocha|rspec|phpunit|ctest|playwright test|e2e)\b": Category.TEST,
    r"(?i)\b(?:build|compile|cmake|mvnw?|gradlew?|bazel|xcodebuild|msbuild|tsc|assemble\w*)\b": Category.BUILD,
    r"(?i)\b(?:install|npm ci|uv sync|restore|mod (?:download|tidy)|dependencies)\b": Category.DEPENDENCY,
}
_COMMAND_PATTERNS = PatternSet(_COMMANDS)
_COMMAND_CATEGORIES = list(_COMMANDS.values())
_KINDS_OF_WORK = frozenset(_COMMAND_CATEGORIES)


def category_by_context(clue: Clue, clues: Sequence[Clue], command: str) -> Category:
    """`command` is the step's name or the first line of its script."""
    purposes = [_COMMAND_CATEGORIES[index] for index in _COMMAND_PATTERNS.matching(command)]
    if clue.hook or (clue.form_category == Category.BUILD and purposes == [Category.LINT]):
        return Category.LINT
    if clue.form_category:
        return clue.form_category
    if clue.kind is Kind.COMPLAINT:
        return Category.SCRIPT

    if by_neighbours := _category_of_neighbours(clue, clues):
        return by_neighbours

    if clue.raised:
        is_assertion = "Assert" in clue.text.partition(":")[0]
        return Category.TEST if is_assertion and Category.TEST in purposes else Category.SCRIPT
    if clue.kind is Kind.VERDICT:
        return Category.BUILD
    return purposes[0] if purposes else Category.SCRIPT


def _category_of_neighbours(clue: Clue, clues: Sequence[Clue]) -> Category | None:
    """The wrappers that follow an error say what kind of work it stopped."""
    for other in clues:
        distance = other.position - clue.position
        if other.kind is Kind.FAILED_TEST and not other.is_wrapper and -FAILED_TEST_REACH <= distance <= 0:
            return Category.TEST
        if other.category and other.kind is clue.kind and not clue.raised and 0 < abs(distance) <= NEIGHBOUR_LINES:
            return other.category
        if distance > 0 and other.is_wrapper and other.category in _KINDS_OF_WORK:
            return other.category
    return None

"""What kind of work a step was doing, by the commands that it ran."""

from ingest.parsers.logs.passages import Passage
from ingest.parsers.logs.prefilter import compile_patterns
from ingest.parsers.patterns import Pattern, PatternSet
from ingest.parsers.types import Category

ECHO_REACH = 2000  # lines back from an error in which its command's echo is looked for

# Where a command has words of several, the first wins: `cargo test --no-build` tests.
_PURPOSES = {
    r"(?i)\b(?:\w*lint\w*|ruff|flake8|mypy|pyright|black|isort|prettier|clippy|pre-commit|prek|fmt|gofmt|rustfmt|vet"
    r"|checkstyle\w*|spotless\w*|detekt|rubocop|phpstan|phpcs|psalm|shellcheck|codespell|cspell|typos|biome|knip"
    r"|type-?check|bandit|semgrep|cppcheck|clang-tidy|staticcheck|(?:flutter|dart) analyze|lychee\w*|link-?check\w*)\b"
    r"|(?:^|[ :]|clang-)format(?:ting)?(?:$|[ :-])": Category.LINT,
    r"(?i)\b(?:(?:npm|pnpm|yarn|cargo|pip|bundler?)[ -]audit|cargo[ -]deny|govulncheck)\b": Category.DEPENDENCY,
    r"(?i)(?:^|[ :/_]|--)(?:tests?|pytest|unittest|jest|vitest|mocha|rspec|phpunit|ctest|cypress|e2e)(?:$|[ :._-])": (
        Category.TEST
    ),
    r"(?i)(?:^|[ :/_])(?:build|compile|cmake|mvnw?|gradlew?|bazel|xcodebuild|fastlane|msbuild|tsc|assemble\w*|sphinx)"
    r"(?:$|[ :._-])": Category.BUILD,
    r"(?i)(?:^| )(?:install|npm ci|uv sync|restore|mod (?:download|tidy)|dependencies)\b": Category.DEPENDENCY,
}
_PATTERNS = PatternSet(_PURPOSES)
_CATEGORIES = list(_PURPOSES.values())

# How npm, Yarn, tox, nox, actions, Gradle and Maven announce a command.
# The trigger finds, natively, the lines that the pattern may match.
_ECHO_TRIGGER = r"> \S+@|\$ |\[command\]|: commands\[|nox > |Execution failed for task |Failed to execute goal "
_ECHO = Pattern(
    rb"(?:\S+Z )?(?:> \S+@\S+ |\$ |\[command\]|\S+: commands\[\d+\]> |nox > |Execution failed for task "
    rb"|\[ERROR\] Failed to execute goal \S*?:)([^(]{1,300})"
)
_SHORT_OPTION = Pattern(r" -[A-Za-z]\S*")  # `-Xlint` and `-Dcheckstyle.skip` name no work
_INSTALLING = Pattern(r"\b(?:install|add)\b")


def purpose_of(command: str) -> Category | None:
    command = _SHORT_OPTION.sub("", command) if " -" in command else command
    found = _PATTERNS.matching(command)
    if not found:
        return None

    # `pip install ruff pytest` runs neither.
    category = _CATEGORIES[found[0]]
    installing = _INSTALLING.search(command)
    if installing and not _PATTERNS.matching(command[: installing.start()]):
        return Category.DEPENDENCY if _CATEGORIES[found[-1]] == Category.DEPENDENCY else None
    return category


def _last_echo(passage: Passage) -> str:
    hits = compile_patterns((_ECHO_TRIGGER,)).scan(passage.data, passage.line_ends)
    for index in sorted(set(hits.lines.tolist()), reverse=True):
        if echo := _ECHO.match(passage.raw(passage.first + index)):
            return echo[1].decode(errors="replace").strip()
    return ""


def purpose_at(output: Passage, line: int, name: str, script: str) -> Category | None:
    """That of the last command announced before the line, or else of the step's script, or else of its name."""
    echoed = _last_echo(output.between(line - ECHO_REACH, line))
    if echoed and (announced := purpose_of(echoed)):
        return announced

    commands = [command for command in script.splitlines() if not command.lstrip().startswith(("#", "echo"))]
    purposes = {purpose_of(command) for command in commands} - {None}
    if len(purposes) == 1:
        return purposes.pop()

    is_unnamed = name == "Run " + script.partition("\n")[0]  # GitHub then names it after its first line
    return None if is_unnamed else purpose_of(name)

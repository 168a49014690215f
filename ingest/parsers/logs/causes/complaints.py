"""What else went wrong in a job. Its cause is only the first error, and another may be a new one."""

from collections.abc import Iterator, Sequence

from ingest.parsers.logs.causes.steps import LoggedStep
from ingest.parsers.logs.clues import Clue, Clues
from ingest.parsers.logs.clues.forms import Kind
from ingest.parsers.logs.passages import Passage
from ingest.parsers.logs.prefixes import split_line
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import MAX_COMPLAINTS, Category, Complaint, Session

COMPLAINING = frozenset({Category.LINT, Category.BUILD})
MAX_STEPS = 5
MAX_LINT_LINES = 3000  # at a step's end

# What linters and formatters say that need not look like an error: a hook's verdict, and a file or a place in one.
_LINT_LINE = Pattern(
    r"\.{4}Failed$|^(?:Fixing|Fixed|[Rr]eformatted|\[warn\]) \S+\.\w+$|^diff --git |^[\w./\\-]+\.[a-z]{1,5}:\d+[: ]"
)
_FATAL = frozenset({Category.CRASH, Category.DEPENDENCY, Category.BUILD})
_CLEARING_UP = b"Exception ignored"
_ASIDE = Pattern(r": note: ")


def complaints_in(steps: Sequence[LoggedStep], clues: Clues, category: Category) -> list[Complaint]:
    """In the order of the log, and MAX_COMPLAINTS at most."""
    if category not in COMPLAINING:
        return []

    by_line: dict[int, str] = {}
    for step in steps[:MAX_STEPS]:
        if not step.output:
            continue
        if category == Category.LINT:
            by_line.update(_lint_lines(step.output))
        for clue in clues.finder(step.output).find(0, clues.is_dismissed):
            if clue.kind in (Kind.DIAGNOSTIC, Kind.FATAL_WARNING):
                by_line[clue.line] = clue.message().essence
    return [Complaint(line, by_line[line]) for line in sorted(by_line)[:MAX_COMPLAINTS]]


def errors_after_tests(steps: Sequence[LoggedStep], sessions: Sequence[Session], clues: Clues) -> list[Complaint]:
    """For a job whose tests failed: the first clear error of each failed step that came after the step's tests."""
    found = []
    for step in steps[:MAX_STEPS]:
        own = [session for session in sessions if step.holds(session.line)]
        if not step.output or not all(session.complete for session in own):
            continue

        tests_end = max((session.last_line or step.last for session in own), default=0)
        rest = step.output.between(tests_end + 1, step.last)
        if _CLEARING_UP in rest.data:
            continue
        later = [clue for clue in clues.finder(rest).find(0, clues.is_dismissed) if _is_clear(clue)]
        found += [Complaint(clue.line, clue.message().essence) for clue in later[:1]]
    return found


def _is_clear(clue: Clue) -> bool:
    if clue.is_wrapper or clue.is_played_down:
        return clue.category == Category.CRASH and not clue.is_played_down
    return (clue.raised and clue.ends_traceback) or clue.kind is Kind.DIAGNOSTIC or clue.category in _FATAL


def _lint_lines(output: Passage) -> Iterator[tuple[int, str]]:
    first = max(output.first, output.last - MAX_LINT_LINES)
    for number, text in enumerate(output.texts(first, output.last), first):
        body = split_line(text).body
        if _LINT_LINE.search(body) and not _ASIDE.search(body):
            yield number, body

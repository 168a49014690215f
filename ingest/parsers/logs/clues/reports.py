"""Reports of several lines, whose heading only says where the error is."""

from ingest.parsers.logs.clues.forms import Kind, form_of
from ingest.parsers.logs.clues.lines import Lines
from ingest.parsers.logs.clues.wrappers import is_wrapper
from ingest.parsers.logs.prefixes import Mark
from ingest.parsers.patterns import Pattern

MAX_HEADED_LINES = 40  # looked at under a heading
MAX_QUOTED_LINES = 300
MAX_DIFF_LINES = 20_000
WARNING_REACH = 500  # lines from a warning to the word that warnings are fatal
WARNING_GAP = 30  # lines; a warning further back than this from the next is some other tool's

_TRACEBACK = "Traceback (most recent call last):"
_HOOK_RESULTS = ("Passed", "Failed", "Skipped")
_DIFF_STARTS = (" ", "+", "-", "@@", "\\", "diff ", "index ", "new ", "old ", "deleted ", "similarity ", "rename ")
_WARNING = Pattern(r"(?i)^\W*(?:##\[)?warn(?:ing)?\b|^w: |\d:?\]? +warning\b|: warning:")


def gradle_reasons(lines: Lines, heading: int) -> list[int]:
    """Gradle names the failed task, and under it ever deeper reasons."""
    numbers: list[int] = []
    for number in lines.after(heading, MAX_HEADED_LINES):
        body = lines[number].body
        if body.startswith("* ") or (numbers and not body):
            break
        if body.startswith("> ") or not numbers:
            numbers.append(number)
    return numbers[1:] or numbers


def first_under(lines: Lines, heading: int) -> int | None:
    """At most one blank line may stand between."""
    return next((number for number in lines.after(heading, 2) if lines[number].body), None)


def exceptions_quoted_in(lines: Lines, first: int) -> list[int]:
    """A test's message may hold the whole traceback of a program that it ran. `first` is pytest's first `E` line."""
    found = []
    is_in_traceback = lines[first].body.endswith(_TRACEBACK)
    for number in lines.after(first, MAX_QUOTED_LINES):
        line = lines[number]
        if Mark.PYTEST not in line.marks:
            break
        if line.body.endswith(_TRACEBACK):
            is_in_traceback = True
        elif is_in_traceback and form_of(line.body).kind is Kind.EXCEPTION:
            found.append(number)
            is_in_traceback = False
    return found


def hook_reason(lines: Lines, banner: int) -> int:
    """pre-commit prints a failed hook's name, how it failed, and then its output. The banner, if it printed none."""
    for number in lines.after(banner, MAX_HEADED_LINES):
        body = lines[number].body
        if body.startswith("- files were modified"):
            return number
        if body.endswith(_HOOK_RESULTS):
            break
        if body and not body.startswith("- ") and form_of(body).kind is not Kind.NOISE:
            return number
    return banner


def powershell_message(lines: Lines, heading: int) -> int:
    """PowerShell names the command, quotes and underlines it, and only then says what is wrong."""
    for number in lines.after(heading, MAX_HEADED_LINES):
        if lines[number].body.endswith("~"):
            return min(number + 1, lines.passage.last)
    return heading


def end_of_diff(lines: Lines, heading: int) -> int:
    last = heading
    for number in lines.after(heading, MAX_DIFF_LINES):
        text = lines.passage.text(number)
        if text and not text.startswith(_DIFF_STARTS):
            break
        last = number
    return last


def meaning_of_diff(heading: str) -> str:
    if heading.startswith("diff --git"):
        return f"{heading.rpartition(' b/')[2]} differs from what is committed"
    return f"{heading.split()[1]} differs from what is expected"


def fatal_warning(lines: Lines, verdict: int) -> int | None:
    """The first of the last run of warnings, before a tool says that it allows none."""
    first = None
    for number in lines.before(verdict, WARNING_REACH):
        if first and first - number > WARNING_GAP:
            break

        raw = lines.passage.raw(number).lower()
        if b"warn" not in raw and b" w: " not in raw:
            continue

        line = lines[number]
        is_npm = line.prefix.startswith("npm")
        if not is_npm and _WARNING.search(line.prefix + line.body) and not is_wrapper(line.body):
            first = number
    return first


def last_words_of_stage(lines: Lines, ending: int) -> int | None:
    """What a stage of a Docker build printed last. Other stages may have gone on meanwhile."""
    stage = lines[ending].stage
    for number in lines.before(ending, MAX_HEADED_LINES):
        line = lines[number]
        is_output = line.stage == stage and "." in line.prefix  # Docker's own lines have no seconds
        if is_output and not is_wrapper(line.body) and form_of(line.body).kind is not Kind.NOISE:
            return number
    return None

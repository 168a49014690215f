"""Single lines of pytest's output. Those that come once a test are taken apart with string methods, for speed."""

from typing import NamedTuple

from ingest.parsers.logs.scan import LineRun
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Outcome

OUTCOMES = {
    "PASSED": Outcome.PASSED,
    "FAILED": Outcome.FAILED,
    "ERROR": Outcome.ERROR,
    "SKIPPED": Outcome.SKIPPED,
    "XFAIL": Outcome.XFAILED,
    "XPASS": Outcome.XPASSED,
}
RERUN = "RERUN"
WORDS = (*OUTCOMES, RERUN)

_UNAMBIGUOUS_WORDS = ("PASSED", "SKIPPED", "XFAIL", "XPASS", RERUN)  # no logger has such a level
_PROGRESS_LETTERS = ".FEsxXRu,-"
_PROGRESS_CHARACTERS = " 0123456789%/"
_ANY_WORD = "|".join(WORDS)
_BRACKET_BEFORE_OUTCOME = Pattern(rf"\] (?:{_ANY_WORD})\b")
_CLOSING_BRACKET = Pattern(r"(\](?:@\S+)?)(?: |$)")
_WORD_BEFORE_PROGRESS = Pattern(rf"(?:^|[^A-Z_])({_ANY_WORD})(?: \(.*\))?(?: \[[\d.]+s\])? *\[[ \d%/]+\]$")
_LISTED = Pattern(
    rf"({_ANY_WORD}|SUBFAIL(?:ED)?)(?:[\[(].*?[\])])* (?:\[[\d.]+s\] )?(?:[\[(].*?[\])] )*"
    r"([^ \t:\[]+\.\w+::[^ \t\[]+(?:\[.*?\](?:@\S+)?)?|\S+\.py)(?: - (.*)| .*)?$"
)
_SUMMARY = Pattern(r"=* ?((?:\d+ [a-z][a-z -]*(?:, )?)+|no tests ran) in ([\d.]+) ?s(?:econds)?(?: \(.*\))? ?=*$")
_COUNTED = frozenset({"passed", "failed", "error", "skipped", "xfailed", "xpassed", "rerun", "deselected", "warning"})


# Most of a long log is runs of these lines. An id in a run holds nothing that could be taken for an outcome.
_PLAIN_ID = r"[^\s:\[]+\.py::[^\s\[]+(?:\[(?:[^\r\n ]| [^\r\n PSFEXR])*\])?"
_SECONDS = r"(?: \[\d+\.\d+s\])?"
_PERCENTAGE = r"(?: +\[[ \d%/]+\])?"
_UNEVENTFUL = (
    rf"{_PLAIN_ID} (?:PASSED{_SECONDS}|SKIPPED{_SECONDS}(?: \([^\r\n]*\))?){_PERCENTAGE}"
    rf"|\[gw\d+\]{_PERCENTAGE} (?:PASSED|SKIPPED) {_PLAIN_ID}"
)
UNEVENTFUL_RESULTS = LineRun("(?:{start}(?:" + _PLAIN_ID + ")?{end})*{start}(?:" + _UNEVENTFUL + "){end}")
LISTED_PASSES = LineRun(r"{start}PASSED [^\s:\[]+\.py::[^\s\[]+(?:\[\S*\])?{end}")
DURATIONS = LineRun(r"{start}\d+\.\d+s (?:call|setup|teardown) +" + _PLAIN_ID + "{end}")


class Listed(NamedTuple):
    """A line of the short summary."""

    word: str
    test_id: str
    message: str


class Duration(NamedTuple):
    test_id: str
    seconds: float
    phase: str


class Progress(NamedTuple):
    """A line of dots."""

    file: str
    letters: str
    has_percentage: bool


class Summary(NamedTuple):
    counts: dict[str, int]
    seconds: float | None


def leading_id(text: str) -> str:
    """The node id that the text begins with, or nothing."""
    first_word, _, rest = text.partition(" ")
    path, _, name = first_word.partition("::")
    if not name or name[0] == "[" or "." not in path or ":" in path or "[" in path:
        return ""

    if "[" not in name or (name[-1] == "]" and (rest.startswith(WORDS) or "]" not in rest)):
        return first_word

    # Parameters may hold anything. An outcome settles where they end, or else the first bracket before a space.
    if settled := _BRACKET_BEFORE_OUTCOME.search(text):
        return text[: settled.start() + 1]
    closing = _CLOSING_BRACKET.search(text)
    return text[: closing.end(1)] if closing else ""


def outcome_after_id(rest: str) -> str:
    """The word that follows a test's name, unless it is the level of a logger that the test let speak."""
    word, _, after = rest.partition(" ")
    if word not in WORDS:
        return late_outcome(rest) if rest else ""

    if word == "ERROR" and after and not _is_progress(after.strip()):
        return late_outcome(after)
    return word


def seconds_after_outcome(rest: str) -> float | None:
    """PyTorch's plugin prints `PASSED [0.5s]`."""
    if "s]" not in rest:
        return None
    return _bracketed_seconds(rest.partition(" ")[2].partition(" ")[0])


def late_outcome(text: str) -> str:
    """The word that follows a test's own output."""
    if text.startswith(_UNAMBIGUOUS_WORDS):
        word = next(word for word in _UNAMBIGUOUS_WORDS if text.startswith(word))
        following = text[len(word) : len(word) + 1]
        if not (following.isalpha() or following in ("_", ":")):
            return word

    if text.startswith("FAILED  "):
        return "FAILED"

    if text.endswith(WORDS):
        word = next(word for word in WORDS if text.endswith(word))
        preceding = text[-len(word) - 1 : -len(word)]
        is_part_of_output = preceding.isupper() or preceding in (" ", "_", "=", ":")
        return "" if is_part_of_output else word

    if "XFAIL (" in text and text.endswith(")"):
        return "XFAIL"
    if text.endswith("]") and (found := _WORD_BEFORE_PROGRESS.search(text)):
        return found[1]
    return ""


def progress(text: str) -> Progress:
    file, _, marks = text.partition(" ")
    if not file.endswith(".py"):
        file = ""
        marks = text

    after = marks.lstrip(_PROGRESS_LETTERS)
    letters = marks[: len(marks) - len(after)]
    return Progress(file, letters, has_percentage=after.endswith("]") and _is_progress(after.lstrip()))


def worker_result(text: str) -> Listed | None:
    """xdist prints `[gw0] [ 50%] PASSED id`."""
    rest = text.partition("] ")[2]
    if rest.startswith("["):
        rest = rest.partition("] ")[2]

    word, _, rest = rest.partition(" ")
    if rest.startswith("["):
        rest = rest.partition("s] ")[2]

    test_id = leading_id(rest) if word in WORDS else ""
    return Listed(word, test_id, "") if test_id else None


def listed(text: str) -> Listed | None:
    word, _, rest = text.partition(" ")
    if word in WORDS and (test_id := leading_id(rest)):
        after = rest[len(test_id) :]
        return Listed(word, test_id, after[3:] if after.startswith(" - ") else "")

    if text.startswith("SKIPPED ["):  # a count and a place, but no test
        return None

    found = _LISTED.match(text)
    return Listed(found[1], found[2], found[3] or "") if found else None


def duration(text: str) -> Duration | None:
    words = text.split(maxsplit=2)
    if len(words) < len(Duration._fields) or words[1] not in ("call", "setup", "teardown"):
        return None

    seconds = _number(words[0].removesuffix("s"))
    test_id = leading_id(words[2])
    return Duration(test_id, seconds, words[1]) if test_id and seconds is not None else None


def summary(text: str) -> Summary | None:
    """A session's last line."""
    found = _SUMMARY.match(text)
    if not found:
        return None

    counts = {}
    for part in found[1].split(", "):
        number, _, name = part.partition(" ")
        if name.removesuffix("s") in _COUNTED and len(number) < 20:
            counts[name.removesuffix("s")] = int(number)

    if not counts and found[1] != "no tests ran":
        return None
    return Summary(counts, _number(found[2]))


def _is_progress(text: str) -> bool:
    """Whether the text is only what pytest adds to an outcome: `[0.5s]`, `[ 50%]` or both."""
    first, _, rest = text.partition(" ")
    if _bracketed_seconds(first) is not None:
        text = rest.strip()
    if not text:
        return True
    return text[0] == "[" and text[-1] == "]" and not text[1:-1].strip(_PROGRESS_CHARACTERS)


def _bracketed_seconds(word: str) -> float | None:
    return _number(word[1:-2]) if word.startswith("[") and word.endswith("s]") else None


def _number(text: str) -> float | None:
    return float(text) if text.isascii() and text.replace(".", "", 1).isdigit() else None

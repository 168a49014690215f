"""Lines that may be the reason for a failure, and the choice of the innermost among them."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from ingest.parsers.logs.rules import CauseRule, Rules, built_in
from ingest.parsers.logs.scan import Log, Trigger, clean
from ingest.parsers.signatures import make_error
from ingest.parsers.types import Category, Error

MAX_CLUES = 8000
BURST_GAP = 200  # lines; errors further apart belong to different events
UNRANKED = 10**6

_PREFIX = re.compile(r"(?:E(?: +|$)|##\[error\]|\[(?:rank|default)\d+\]: ?|\d+: |\[[\d,]+\]<std\w+>:|\s+)*")
_EXCEPTION = re.compile(r"(?:[a-z_]\w*\.)*(?:[A-Z]\w*)?(?:Error|Exception|Expired|Failed|Exit|Timeout|error)(?::|$)")
# These only say that something inside them failed.
_WRAPPER = re.compile(
    r"ChildFailedError|Process(?:Raised|Exited)Exception|CalledProcessError|RayTaskError|BrokenProcessPool"
    r"|Maximum number of attempts|Worker \d+ (?:exited|killed)|Process \d+ exited with|SystemExit|\breturncode\b"
    r"|Error (?:building extension|compiling objects)|failed with returncode|build stopped|Failed building wheel"
)
# What the other ranks say once the first has died.
_ECHO_OF_ANOTHER_RANK = re.compile(
    r"Connection (?:closed|reset) by peer|remote process exited|ncclRemoteError|Broken pipe|SIGTERM|got signal: 15"
)
_HARMLESS = re.compile(
    r"^\++ |^(?:raise|except|if|elif|with|echo|print|#)\b|Warning\b|(?<!=)\bWARN(?:ING)?\b|\bwarning\b|Retrying\b"
    r"|^(?:AssertionError: )?assert\b|^(?:Expected )?[Rr]egex|^(?:PASSED|SKIPPED|XFAIL)|\.py::"
)
_FATAL = re.compile(r"Fatal Python error|\+ Timeout \+|^(?!Assert)[\w.]+Error: ")


@dataclass(slots=True)
class Clue:
    line: int
    text: str
    surroundings: bytes
    raised: bool = False  # an exception's own line
    marked: bool = False  # pytest put its `E` before it
    category: Category | None = None
    rank: int = UNRANKED  # its rule's place in the list

    def error(self, otherwise: Category, where: str) -> Error:
        lines = self.surroundings.split(b"\n")
        detail = "\n".join(clean(line)[:300] for line in (lines[1:] or lines)[-30:])
        return make_error(self.category or otherwise, self.text, where=where, line=self.line, detail=detail)


class Clues:
    def __init__(self, log: Log, rules: Rules) -> None:
        self.log = log
        self.found: list[Clue] = []
        self._last_marked = -1
        self._own_rules = len(rules.cause)
        self.triggers: list[Trigger] = [
            (r"^E( |$)", self._marked),
            (r"[a-z](Error|Exception|Expired)(: |$)|^Exception: ", self._exception),
            *(
                (rule.pattern, partial(self._rule, rank, rule))
                for rank, rule in enumerate((*rules.cause, *built_in().cause))
            ),
        ]

    def _here(self, text: str) -> Clue:
        if not self.found or self.found[-1].line != self.log.number:
            if len(self.found) >= MAX_CLUES:
                del self.found[MAX_CLUES // 4 : MAX_CLUES // 2]
            marked = self._last_marked == self.log.number
            self.found.append(Clue(self.log.number, text, self.log.surroundings(2500, 0), marked=marked))
        return self.found[-1]

    def _marked(self, text: str) -> None:
        if text[:2] not in ("E", "E "):
            return
        first = self._last_marked != self.log.number - 1
        self._last_marked = self.log.number
        if first and (message := text[1:].strip()) and not message.startswith(('File "', "Traceback")):
            self._here(message).raised = True

    def _exception(self, text: str) -> None:
        text = _PREFIX.sub("", text, 1)
        if _EXCEPTION.match(text):
            self._here(text).raised = True

    def _rule(self, rank: int, rule: CauseRule, text: str) -> None:
        message = _PREFIX.sub("", text, 1)
        # Most built-in patterns are unanchored, so the native match has already settled it.
        if rank < self._own_rules:
            if not (rule.search(text) or rule.search(message)):
                return
        elif _HARMLESS.search(message, 0, 200) and not _FATAL.search(message):
            return
        clue = self._here(message)
        if rank < clue.rank:
            clue.category, clue.rank = rule.category, rank
            if "Fatal Python error" in message:
                clue.text = message[message.index("Fatal Python error") :]
            elif "+ Timeout +" in message:
                clue.text = "Timeout"

    def since(self, line: int) -> list[Clue]:
        return self.found[bisect_left(self.found, line, key=lambda clue: clue.line) :]

    def take_since(self, line: int) -> list[Clue]:
        """Remove and return what a test printed: it is that test's error, or nothing if the test passed."""
        if not self.found or self.found[-1].line < line:
            return []
        taken = self.since(line)
        del self.found[-len(taken) :]
        return taken


def is_wrapper(text: str) -> bool:
    return bool(_WRAPPER.search(text, 0, 400))


def innermost(clues: Sequence[Clue]) -> Clue | None:
    """The error that the others follow from."""
    if not clues:
        return None
    own = [clue for clue in clues if not is_wrapper(clue.text)]
    own = [clue for clue in own if not _ECHO_OF_ANOTHER_RANK.search(clue.text)] or own
    if not own:
        return min(reversed(clues), key=lambda clue: clue.rank)
    raised = [clue for clue in own if clue.raised]
    best = min(own, key=lambda clue: (clue.rank, not clue.raised))
    if raised and len(own) < len(clues):
        # Several processes failed. The first to raise is the cause, and a collective's error is only its effect.
        return raised[0] if best.category in (None, Category.NCCL, Category.CRASH) else best
    return best if best.category or not raised else raised[-1]


def innermost_of_test(clues: Sequence[Clue]) -> Clue | None:
    """What pytest marks is the test's own error. Its output counts only when that error is a wrapper."""
    marked = [clue for clue in clues if clue.marked]
    if marked and not all(is_wrapper(clue.text) for clue in marked):
        return innermost(marked)
    return innermost(clues)


def last_burst(clues: Sequence[Clue]) -> Sequence[Clue]:
    """A step dies of its last errors: it outlived the earlier ones."""
    start = len(clues) - 1
    while start > 0 and is_wrapper(clues[start].text):
        start -= 1
    while start > 0 and clues[start].line - clues[start - 1].line <= BURST_GAP:
        start -= 1
    return clues[max(start, 0) :]

"""pytest's terminal output, with its usual plugins."""

import re
from itertools import islice

from ingest.parsers.identity import match_key
from ingest.parsers.logs.clues import Clue, innermost_of_test, is_wrapper
from ingest.parsers.logs.sessions import RunnerReader, Sessions
from ingest.parsers.signatures import make_error
from ingest.parsers.types import FAILING, Category, Outcome, TestResult

_OUTCOMES = {
    "PASSED": Outcome.PASSED,
    "FAILED": Outcome.FAILED,
    "ERROR": Outcome.ERROR,
    "SKIPPED": Outcome.SKIPPED,
    "XFAIL": Outcome.XFAILED,
    "XPASS": Outcome.XPASSED,
}
_WORDS = "PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS|RERUN"
# Parameters may hold anything, so they end at the first bracket that a space or the line's end follows.
_NAME = r"[^ \t:\[]+\.\w+::[^ \t\[]++"
_BRACKETS = r"\[(?:[^\]]*+\])+?"  # as \[.*?\], but trying only at each bracket
_PARAMETERS = rf"{_BRACKETS}(?:@\S+)?(?= |$)"
_ID = rf"{_NAME}(?:{_PARAMETERS})?"
_ID_BEFORE_OUTCOME = rf"{_NAME}(?:{_BRACKETS}(?= (?:{_WORDS})\b)|{_PARAMETERS})?"  # an outcome settles where it ends
_RESULT = re.compile(rf"({_ID_BEFORE_OUTCOME})(?: <- \S+)?(?: ({_WORDS})\b(?: \[([\d.]+)s\])?| |$)")
_WORKER_RESULT = re.compile(rf"\[gw\d+\] (?:\[[ \d%/]+\] )?({_WORDS}) (?:\[[\d.]+s\] )?({_ID})")
_ANY_WORD = re.compile(_WORDS)
_LATE_RESULT = re.compile(
    rf"^(PASSED|SKIPPED|XFAIL|XPASS|RERUN)(?![A-Za-z_:])"
    rf"|(?<![A-Z_])({_WORDS})(?: \(.*\))?(?: \[[\d.]+s\])? *\[[ \d%/]+\]$"
    rf"|(?<![A-Z_ ])({_WORDS})$|^(FAILED)(?:  |$)"
)
_LISTED = re.compile(
    rf"({_WORDS}|SUBFAIL(?:ED)?)(?:[\[(].*?[\])])* (?:\[[\d.]+s\] )?(?:[\[(].*?[\])] )*({_ID}|\S+\.py)(?: - (.*)| .*)?$"
)
_DURATION = re.compile(rf"([\d.]+)s (call|setup|teardown) +({_ID})")
_SECTION = re.compile(r"=+ (.+?) =+$")
_FAILURE_TITLE = re.compile(r"_+ (?:ERROR (collecting|at setup of|at teardown of) )?(\S.*?) _+$")
_SUMMARY = re.compile(r"=* ?((?:\d+ [a-z][a-z -]*(?:, )?)+|no tests ran) in ([\d.]+) ?s(?:econds)?(?: \(.*\))? ?=*$")
_COUNT = re.compile(r"(?:^|, )(\d+) (passed|failed|error|skipped|xfailed|xpassed|rerun|deselected|warning)s?(?=,|$)")
_PROGRESS = re.compile(r"(?:(\S+\.py) )?([.FEsxXRu,-]*) *(\[[ \d%/]+\]$)?")
_FRAME = re.compile(r'File "(.+?\.py)", line \d+,? in (test\w*)')
_LOCATION = re.compile(r"(\S+\.py):\d+: ")
_LETTERS = {".": "passed", "F": "failed", "E": "error", "s": "skipped", "x": "xfailed", "X": "xpassed", "R": "rerun"}


class PytestReader(RunnerReader):
    framework = "pytest"

    def __init__(self, sessions: Sessions) -> None:
        super().__init__(sessions)
        self._reset()
        self.triggers = [
            # Running to the line's end makes one match of a line that has both an id and an outcome.
            (r"(\.[a-z]{1,5}::|PASSED|FAILED|SKIPPED|XFAIL|XPASS|RERUN).*\n|^ERROR( |$)|ERROR +\[", self._result),
            (r"^=+ [a-zA-Z]", self._section),
            (r"^_+ [^_ ]", self._failure_title),
            (r"(passed|failed|errors?|skipped|rerun|deselected|warnings?|tests ran) in \d", self._summary),
            (r"^[^ :]+\.py [.FEsxXR]|^[^ :]+\.py $|^[.FEsxXR]+ +\[[ \d]", self._progress),
            (r"! (stopping after|Interrupted|KeyboardInterrupt|xdist\.dsession|_pytest\.outcomes)", self._stopped),
            (r"Fatal Python error|\+ Timeout \+", self._dying),
        ]

    def _reset(self) -> None:
        self.section = ""  # none while tests are still running
        self.nested = 0
        self.letters: list[str] = []
        self.file = ""  # the one whose dots are being printed
        self.in_workers: dict[str, int] = {}
        self.block: tuple[str, str, int] | None = None  # the failure being printed: title, phase, line
        self.blocks: list[tuple[str, str, int, list[Clue], str]] = []
        self.block_file = ""
        self.timed: dict[str, tuple[float, bool]] = {}
        self.messages: dict[str, tuple[str, int]] = {}
        self.sessions.quoting = False

    def _result(self, text: str) -> None:
        if self.nested:
            return
        if self.section:
            self._listed(text)
        elif match := _RESULT.match(text):
            test_id, word, seconds = match.groups()
            if word and self.session:
                self.running = test_id, self.log.number
                self._outcome(test_id, word, float(seconds) if seconds else None)
            elif self.session or word:
                self._started(test_id, text[match.end() :], word)
        elif match := _WORKER_RESULT.match(text):
            self.running = None
            self.in_workers.pop(match[2], None)
            self._outcome(match[2], match[1])
        elif self.running and (word := _late_word(text)):
            self._outcome(self.running[0], word)
        elif not self.session and (match := _LISTED.match(text)) and "::" in match[2] and not self.sessions.found:
            self.open()  # the output was trimmed to its end
            self.section = "short test summary info"
            self._listed(text)

    def _started(self, test_id: str, rest: str, word: str | None) -> None:
        if self.running and self.running[0] != test_id:
            self.in_workers[self.running[0]] = self.running[1]
        self.start(test_id)
        if word := word or _late_word(rest):
            self._outcome(test_id, word)

    def _outcome(self, test_id: str, word: str, seconds: float | None = None) -> TestResult:
        earlier = self.tests.get(test_id)
        if word == "RERUN":
            test = self.record(test_id, Outcome.FAILED, seconds)
            test.retries += 1
            return test
        if earlier and word == "ERROR" and earlier.outcome == Outcome.FAILED and not earlier.retries:
            self.running = None
            return earlier  # the teardown failed too
        return self.record(test_id, _OUTCOMES[word], seconds)

    def _listed(self, text: str) -> None:
        if self.section.startswith("slowest") and (match := _DURATION.match(text)):
            seconds, called = self.timed.get(match[3], (0.0, False))
            self.timed[match[3]] = seconds + float(match[1]), called or match[2] == "call"
        elif self.section.endswith("test summary info") and (match := _LISTED.match(text)):
            word, test_id, message = match.groups()
            if test_id not in self.tests and "] " in text[match.end(2) :] + " ":
                test_id, message = self._longer_id(text[match.start(2) :]) or (test_id, message)
            known = self.tests.get(test_id)
            if word == "RERUN":
                if not known or test_id in self.messages:
                    (known or self.record(test_id, Outcome.PASSED)).retries += 1
                    self.messages.setdefault(test_id, ("", self.log.number))
                elif not known.retries:
                    known.retries = 1
            elif word != "SKIPPED" or "::" in test_id:
                outcome = _OUTCOMES.get(word, Outcome.FAILED)
                if not known or (outcome in FAILING and known.outcome not in FAILING):
                    self.record(test_id, outcome)
                if message and outcome in FAILING:
                    self.messages[test_id] = message, self.log.number

    def _longer_id(self, text: str) -> tuple[str, str] | None:
        """A known test whose parameters hold a bracket and a space, with the message after it."""
        ends = (end.end() for end in islice(re.finditer(r"\](?= |$)", text), 20))
        return next(((text[:end], text[end:].removeprefix(" - ")) for end in ends if text[:end] in self.tests), None)

    def _section(self, text: str) -> None:
        if not (match := _SECTION.match(text)):
            return
        title = match[1]
        if title == "test session starts":
            if self.block:
                self.nested += 1
            else:
                self.end_of_step(interrupted=False)
                self.open()
        elif not self.nested and (
            title in ("FAILURES", "ERRORS", "PASSES", "XFAILURES", "XPASSES", "RERUNS", "warnings summary")
            or title.endswith(("test summary info", "durations"))
        ):
            self._end_block()
            self.open()
            self.section = title
            self.sessions.quoting = title.isupper()

    def _failure_title(self, text: str) -> None:
        if self.sessions.quoting and not self.nested and (match := _FAILURE_TITLE.match(text)):
            self._end_block()
            self.block = match[2], match[1] or "", self.log.number
            self.block_file = ""
            if not self.tests:  # no line has named a test yet, so the traceback may be all there is
                places = (_LOCATION.match(line) for line in self.log.after(80))
                self.block_file = next((place[1] for place in places if place), "")

    def _end_block(self) -> None:
        if self.block:
            clues = self.clues.take_since(self.block[2])
            if self.section in ("FAILURES", "ERRORS", "RERUNS"):
                self.blocks.append((*self.block, clues, self.block_file))
            self.block = None

    def _progress(self, text: str) -> None:
        if not self.section and (match := _PROGRESS.match(text)) and (self.session or match[3]):
            self.open()
            self.file = match[1] or self.file
            self.letters.append(match[2])

    def _stopped(self, text: str) -> None:
        if self.session and not self.nested:
            self.session.stopped_early = True
            if "KeyboardInterrupt" in text and self.running:
                self.record(self.running[0], Outcome.FAILED).interrupted = True

    def _dying(self, _text: str) -> None:
        """Dots do not name the running test, but the dumped stack does."""
        if self.running or self.section:
            return
        frames = [frame for line in self.log.after(400) if (frame := _FRAME.search(line))]
        if frames and (self.session or any("_pytest" in line for line in self.log.after(400))):
            path, name = frames[0].groups()
            self.start(f"{self.file if self.file and path.endswith(self.file) else path.rpartition('/')[2]}::{name}")

    def _summary(self, text: str) -> None:
        if not (match := _SUMMARY.match(text)):
            return
        counts = {name: int(number) for number, name in _COUNT.findall(match[1])}
        if not counts and match[1] != "no tests ran":
            return
        if self.nested:
            self.nested -= 1
            return
        session = self.open()
        session.seconds = float(match[2])
        self._finish({name: counts.get(name, 0) for name in _LETTERS.values()})
        self.clues.take_since(session.line or 0)  # what is left was printed by tests that passed

    def end_of_step(self, interrupted: bool) -> None:
        if not self.session:
            return
        if not self.section:
            for test_id in self.in_workers if interrupted else ():
                if test_id not in self.tests:
                    self.record(test_id, Outcome.FAILED).interrupted = True
            if self.running:
                self.record(self.running[0], Outcome.FAILED).interrupted = interrupted
        self._finish(None)

    def _finish(self, counts: dict[str, int] | None) -> None:
        self._end_block()
        self._attach_failures()
        self._attach_durations(complete=counts is not None)
        complete, letters = counts is not None, "".join(self.letters)
        if not complete and letters:
            counts = {name: letters.count(letter) for letter, name in _LETTERS.items()}
        self.close(complete, counts)
        self._reset()

    def _attach_failures(self) -> None:
        """A failure's title is the end of its node id, with dots for `::`."""
        by_title: dict[str, list[TestResult]] = {}
        for test in self.tests.values() if self.blocks else ():
            if test.outcome in FAILING or test.retries:
                name, bracket, parameters = (test.id.partition("::")[2] or test.id).partition("[")
                by_title.setdefault(name.replace("::", ".") + bracket + parameters, []).append(test)
        explained: set[str] = set()
        for title, phase, line, clues, file in self.blocks:
            bare = title.removeprefix("[doctest] ")
            candidates = by_title.get(bare) or by_title.get(re.split(r" [\[(]", bare)[0])
            if candidates:
                test = next((test for test in candidates if test.id not in explained), candidates[0])
            elif phase == "collecting" or file or not self.messages:
                name, bracket, parameters = title.partition("[")
                test_id = title if phase == "collecting" or not file else f"{file}::{name.replace('.', '::')}"
                test_id += bracket + parameters if test_id != title else ""
                test = self.record(test_id, Outcome.ERROR if phase else Outcome.FAILED)
                test.line = line
            else:
                continue
            if test.id not in explained and (clue := innermost_of_test(clues)):
                explained.add(test.id)
                if not (test.error and is_wrapper(clue.text)):  # under -s the real error was printed earlier
                    test.error = clue.error(Category.TEST, test.id)
        for test_id, (message, line) in self.messages.items():
            if message and (listed := self.tests.get(test_id)) and not listed.error:
                listed.error = make_error(Category.TEST, message, where=test_id, line=line)

    def _attach_durations(self, complete: bool) -> None:
        """Durations may spell an id from another folder, and are all that quiet output says of a pass."""
        by_name: dict[str, TestResult] = {}
        for test_id, (seconds, called) in self.timed.items():
            test = self.tests.get(test_id)
            if not test:
                by_name = by_name or {_from_file_name(known.id): known for known in self.tests.values()}
                test = by_name.get(_from_file_name(test_id))
                if test and not (test_id.endswith(test.id) or test.id.endswith(test_id)):
                    test = None
            if test:
                test.seconds = seconds
            elif called and complete:
                self.record(test_id, Outcome.PASSED, seconds)


def _late_word(text: str) -> str | None:
    """The outcome that follows a test's own output. The plain search is much the quicker of the two."""
    found = _ANY_WORD.search(text)
    late = found and _LATE_RESULT.search(text, found.start())
    return late[late.lastindex or 0] if late else None


def _from_file_name(test_id: str) -> str:
    path, _, name = test_id.partition("::")
    return match_key(f"{path.rpartition('/')[2]}::{name}")

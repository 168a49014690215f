"""Following a pytest session from its first line to its summary."""

from ingest.parsers import quarantine
from ingest.parsers.logs.clues import Clue, innermost_of_test
from ingest.parsers.logs.pytest import lines
from ingest.parsers.logs.pytest.lines import OUTCOMES, RERUN, Listed
from ingest.parsers.logs.pytest.recap import FailureReport, ListedMessage, Recap
from ingest.parsers.logs.scan import Trigger
from ingest.parsers.logs.sessions import MAX_FAILURES, MAX_TESTS, RunnerReader, Sessions
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import COUNT_NAMES, FAILING, Category, Error, Outcome, TestResult

MAX_BRACKETS_TRIED = 20  # as the end of a listed test's parameters
LINES_TO_FIRST_PLACE = 80  # from a failure's title to the `file.py:12:` of its traceback
LINES_OF_STACK_DUMP = 400
LINES_TO_CRASHED_TEST = 2  # from the title that xdist gives a crash, which is only the file

# Looking up a member of an enum is slow enough to matter once a test.
_PASSED = Outcome.PASSED
_SKIPPED = Outcome.SKIPPED

_SHORT_SUMMARY = "short test summary info"
_FAILURE_SECTIONS = ("FAILURES", "ERRORS", "RERUNS")
_QUARANTINE_SECTIONS = (quarantine.FAILURES_TITLE, quarantine.LIST_TITLE)
_SECTIONS = (*_FAILURE_SECTIONS, *_QUARANTINE_SECTIONS, "PASSES", "XFAILURES", "XPASSES", "warnings summary")
_LETTERS = {".": "passed", "F": "failed", "E": "error", "s": "skipped", "x": "xfailed", "X": "xpassed", "R": "rerun"}

_FAILURE_TITLE = Pattern(r"_+ (?:ERROR (collecting|at setup of|at teardown of) )?(\S.*?) _+$")
_FRAME = Pattern(r'File "(.+?\.py)", line \d+,? in (test\w*)')
_CRASHED_WORKER = Pattern(r"[wW]orker '?gw\d+'? crashed while running ['\"](.+)['\"]$")
_PLACE = Pattern(r"(\S+\.py):\d+: ")


class PytestReader(RunnerReader):
    framework = "pytest"

    def __init__(self, sessions: Sessions) -> None:
        super().__init__(sessions)
        self._reset()
        self._stack_read_to = 0

    @property
    def triggers(self) -> list[Trigger]:
        return [
            # Running to the line's end makes one match of a line that has both an id and an outcome.
            (r"(\.[a-z]{1,5}::|PASSED|FAILED|SKIPPED|XFAIL|XPASS|RERUN).*\n|^ERROR( |$)|ERROR +\[", self._result),
            (r"^=+ [a-zA-Z]", self._section),
            (r"^_+ [^_ ]", self._failure_title),
            (r"(passed|failed|errors?|skipped|rerun|deselected|warnings?|tests ran) in \d", self._summary),
            (r"^[^ :]+\.py [.FEsxXR]|^[^ :]+\.py $|^[.FEsxXR]+ +\[[ \d]", self._progress),
            (r"! (stopping after|Interrupted|KeyboardInterrupt|xdist\.dsession|_pytest\.outcomes)", self._stopped),
            (r"Fatal Python error|\+ Timeout \+", self._dying),
            (r"INTERNALERROR> Traceback|FAIL Required test coverage|ERROR: Coverage failure", self._own_error),
        ]

    @property
    def printing_test(self) -> str:
        return self.report.title if self.report else super().printing_test

    def _reset(self) -> None:
        self.section = ""  # none while tests are still running
        self.nested = 0  # sessions that a failed test ran, whose output is being quoted
        self.letters: list[str] = []
        self.file = ""  # the one whose dots are being printed
        self.files: set[str] = set()  # all whose dots were
        self.in_workers: dict[str, int] = {}
        self.report: FailureReport | None = None  # the one being printed
        self.recap = Recap()
        self.own_error_line = 0  # where pytest itself, and no test, went wrong
        self.sessions.quoting = False
        self.sessions.excused = False

    def error(self, test_id: str, clues: list[Clue], message: str = "") -> Error:
        """What a test prints as it runs never holds its own exception, only those of the processes that it started."""
        if clue := innermost_of_test(clues, wrapped=True):
            return clue.error(Category.TEST, test_id)
        return super().error(test_id, [], message)

    # While the tests run

    def _result(self, text: str) -> None:
        if self.nested:
            return

        if self.section:
            self._recapped(text)
        elif text.startswith("[gw") and (result := lines.worker_result(text)):
            self.running = None
            self.in_workers.pop(result.test_id, None)
            self._outcome(result.test_id, result.word)
            self._read_uneventful_results()
        elif test_id := lines.leading_id(text):
            self._named(test_id, text[len(test_id) + 1 :])
        elif self.running and (word := lines.late_outcome(text)):
            self._outcome(self.running[0], word, text)
        elif not self.sessions.found and "::" in text and (listed := lines.listed(text)) and "::" in listed.test_id:
            self.open()  # the output was trimmed to its end
            self.section = _SHORT_SUMMARY
            self._listed(listed, text)

    def _named(self, test_id: str, rest: str) -> None:
        if rest.startswith("<- "):  # the file that an inherited test is written in
            rest = rest[3:].partition(" ")[2]

        word = lines.outcome_after_id(rest)
        if not self.session and not (word and rest.startswith(word)):
            return

        if self.running and self.running[0] != test_id:
            self._announced(*self.running)

        self.start(test_id)
        if word:
            self._outcome(test_id, word, rest)
            self._read_uneventful_results()

    def _read_uneventful_results(self) -> None:
        """Passes and skips that printed nothing, and xdist's lines that announce a test."""
        run = self.log.take_run(lines.UNEVENTFUL_RESULTS)
        tests = self.tests
        named_before = len(tests)
        all_fit = len(run) <= self.sessions.room

        for number, text in enumerate(run, self.log.number + 1):
            outcome = _SKIPPED
            test_id, word, after = text.partition(" SKIPPED")
            if not word:
                outcome = _PASSED
                test_id, word, after = text.partition(" PASSED")
            if not word:
                self._announced(text, number)
                continue

            seconds = None
            if text[0] == "[":
                test_id = after[1:]
                self.in_workers.pop(test_id, None)
            else:
                timing, unit, _ = after.partition("s]")
                if unit and after[1] == "[":
                    seconds = float(timing[2:])

            if test_id in tests:
                self.record(test_id, outcome, seconds)
            elif all_fit or self.sessions.has_room_for(outcome):
                tests[test_id] = TestResult(test_id, outcome, 0, seconds, number)

        if all_fit:
            self.sessions.named += len(tests) - named_before

    def _announced(self, test_id: str, line: int) -> None:
        if test_id and len(self.in_workers) < MAX_FAILURES:
            self.in_workers[test_id] = line

    def _outcome(self, test_id: str, word: str, printed: str = "") -> None:
        """`printed` is the line that holds the word, without the test's id."""
        seconds = lines.seconds_after_outcome(printed) if printed.startswith(word) else None
        self.open().is_verbose = True
        if word == RERUN:
            self.record(test_id, Outcome.FAILED, seconds).retries += 1
        elif word == "ERROR" and self._has_just_failed(test_id):
            self.running = None  # the teardown failed too
        elif word == "XFAIL":
            test = self.record(test_id, Outcome.XFAILED, seconds)
            test.excuse = quarantine.excuse_on_line(printed.partition(word)[2])
        else:
            self.record(test_id, OUTCOMES[word], seconds)

    def _has_just_failed(self, test_id: str) -> bool:
        test = self.tests.get(test_id)
        return test is not None and test.outcome == Outcome.FAILED and not test.retries

    def _progress(self, text: str) -> None:
        if self.section:
            return

        progress = lines.progress(text)
        if self.session or progress.has_percentage:
            self.open()
            self.file = progress.file or self.file
            self.letters.append(progress.letters)
            if progress.file and len(self.files) < MAX_TESTS:
                self.files.add(progress.file)

    def _stopped(self, text: str) -> None:
        if not self.session or self.nested:
            return

        self.session.stopped_early = True
        if "KeyboardInterrupt" in text and self.running:
            self.record(self.running[0], Outcome.FAILED).interrupted = True

    def _dying(self, _text: str) -> None:
        """Dots do not name the running test, but the dumped stack does."""
        if self.running or self.section or self.log.number <= self._stack_read_to:
            return

        self._stack_read_to = self.log.number + LINES_OF_STACK_DUMP
        stack = list(self.log.after(LINES_OF_STACK_DUMP))
        frames = (_FRAME.search(line) for line in stack if " in test" in line)
        frame = next(filter(None, frames), None)
        if not frame or not (self.session or any("_pytest" in line for line in stack)):
            return

        path, name = frame.groups()
        file = self.file if self.file and path.endswith(self.file) else path.rpartition("/")[2]
        self.start(f"{file}::{name}")

    def _own_error(self, _text: str) -> None:
        if self.session and not self.nested and not self.own_error_line:
            self.own_error_line = self.log.number

    # After they have run

    def _section(self, text: str) -> None:
        if not (text.startswith("=") and text.endswith("=")):
            return

        title = text.strip("= ")
        if title == "test session starts":
            self._session_starts()
        elif not self.nested and (title in _SECTIONS or title.endswith(("test summary info", "durations"))):
            self._end_report()
            self.open().lists_quarantine |= title == quarantine.LIST_TITLE
            self.section = title
            self.recap.first_line = self.recap.first_line or self.log.number
            self.sessions.quoting = title.isupper()
            self.sessions.excused = title in (quarantine.FAILURES_TITLE, "XFAILURES")

    def _session_starts(self) -> None:
        if self.report:
            self.nested += 1
        else:
            self.end_of_step(interrupted=False)
            self.open()

    def _failure_title(self, text: str) -> None:
        title = _FAILURE_TITLE.match(text) if self.sessions.quoting and not self.nested else None
        if not title:
            return

        self._end_report()
        self.report = FailureReport(title=title[2], phase=title[1] or "", line=self.log.number)
        if self.report.title.endswith(".py") and not self.report.phase:
            crashes = map(_CRASHED_WORKER.match, self.log.after(LINES_TO_CRASHED_TEST))
            self.report.test_id = next((crash[1] for crash in crashes if crash), "")
        if not self.tests:  # no line has named a test yet, so the traceback may be all there is
            places = (_PLACE.match(line) for line in self.log.after(LINES_TO_FIRST_PLACE) if ".py:" in line)
            self.report.file = next((place[1] for place in places if place), "")

    def _end_report(self) -> None:
        report = self.report
        if not report:
            return

        self.report = None
        last = (self.own_error_line or self.log.number) - 1
        if self.section in _FAILURE_SECTIONS and len(self.recap.reports) < MAX_FAILURES:
            clue = self.clues.of_report(report.line + 1, last)
            report.clue = clue and clue.detached()
            self.recap.reports.append(report)
        elif self.section == quarantine.FAILURES_TITLE and len(self.recap.quarantined) < MAX_FAILURES:
            if clue := self.clues.of_report(report.line + 1, last):
                self.recap.quarantined.setdefault(report.title, clue.detached())
        self.clues.dismiss(report.line, last)

    def _recapped(self, text: str) -> None:
        if self.section.endswith(("test summary info", quarantine.LIST_TITLE)):
            if listed := lines.listed(text):
                self._listed(listed, text)
                if listed.word == "PASSED":
                    self._read_listed_passes()
        elif self.section.startswith("slowest") and len(self.recap.timings) < MAX_TESTS:
            self._timed(text)

    def _read_listed_passes(self) -> None:
        """Under -rA the summary lists every pass."""
        for number, text in enumerate(self.log.take_run(lines.LISTED_PASSES), self.log.number + 1):
            test_id = text.removeprefix("PASSED ")
            if test_id not in self.tests:
                self.record(test_id, _PASSED).line = number

    def _timed(self, text: str) -> None:
        if duration := lines.duration(text):
            self.recap.add_duration(*duration)

        for following in self.log.take_run(lines.DURATIONS):
            seconds, phase, test_id = following.split(maxsplit=2)
            self.recap.add_duration(test_id, float(seconds[:-1]), phase)

    def _listed(self, listed: Listed, text: str) -> None:
        if listed.test_id not in self.tests and listed.test_id.endswith("]"):
            listed = self._with_longer_id(listed, text)

        if listed.word == RERUN:
            self._listed_rerun(listed.test_id)
            return
        if listed.word == "SKIPPED" and "::" not in listed.test_id:
            return

        if listed.word == "XFAIL":
            self._listed_xfail(listed)
            return

        outcome = OUTCOMES.get(listed.word, Outcome.FAILED)
        known = self.tests.get(listed.test_id)
        if not known or (outcome in FAILING and known.outcome not in FAILING):
            self.record(listed.test_id, outcome)

        if outcome in FAILING and listed.test_id in self.tests:
            self.recap.confirmed.add(listed.test_id)
            if listed.message:
                self.recap.messages[listed.test_id] = ListedMessage(listed.message, self.log.number)

    def _listed_xfail(self, listed: Listed) -> None:
        test = self.tests.get(listed.test_id)
        if not test or test.outcome not in FAILING:
            test = self.record(listed.test_id, Outcome.XFAILED)
        test.excuse = quarantine.excuse_in(listed.message)

        message = quarantine.message_in(listed.message)
        if test.failed_in_quarantine and message and not test.error:
            test.error = self.clues.error_of_message(message, test.id, self.log.number)

    def _listed_rerun(self, test_id: str) -> None:
        """Verbose output has counted the retries already; quiet output has only these lines."""
        known = self.tests.get(test_id)
        if known and test_id not in self.recap.messages:
            known.retries = known.retries or 1
            return

        test = known or self.record(test_id, Outcome.PASSED)
        test.retries += 1
        self.recap.messages.setdefault(test_id, ListedMessage("", self.log.number))

    def _with_longer_id(self, listed: Listed, text: str) -> Listed:
        """A known test whose parameters hold a bracket and a space."""
        rest = text[text.find(listed.test_id) :] + " "
        end = len(listed.test_id)
        for _ in range(MAX_BRACKETS_TRIED):
            end = rest.find("] ", end) + 1
            if not end:
                break
            if rest[:end] in self.tests:
                return Listed(listed.word, rest[:end], rest[end:].removeprefix(" - ").strip())
        return listed

    # The session's end

    def _summary(self, text: str) -> None:
        summary = lines.summary(text)
        if not summary:
            return
        if self.nested:
            self.nested -= 1
            return

        session = self.open()
        session.seconds = summary.seconds
        last_of_tests = (self.own_error_line or self.log.number) - 1
        self._finish({name: summary.counts.get(name, 0) for name in COUNT_NAMES})

        if summary.counts:  # what is left was printed by tests that passed
            self.clues.dismiss(session.line or 0, last_of_tests)

    def end_of_step(self, interrupted: bool) -> None:
        if not self.session:
            return

        if not self.section:
            for test_id in self.in_workers:
                if interrupted and test_id not in self.tests:
                    self.record(test_id, Outcome.FAILED).interrupted = True
            self.fail_running(interrupted)

        self._finish(None)

    def _finish(self, totals: dict[str, int] | None) -> None:
        """`totals` are the summary line's, if the session got that far."""
        complete = totals is not None
        self._end_report()
        self.recap.attach_failures(self)
        self.recap.attach_durations(self, complete)

        letters = "".join(self.letters)
        if totals is not None:
            self.recap.reconcile(self.tests, totals)
            # A test's own output can hide a file's line, and its dots with it.
            if letters.count(".") == totals["passed"]:
                self.open().files = sorted(self.files)
        elif letters:
            totals = {name: letters.count(letter) for letter, name in _LETTERS.items()}

        self.close(complete, totals)
        self._reset()

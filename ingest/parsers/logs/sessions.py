"""What the readers of all test runners share."""

from collections import Counter

from ingest.parsers.logs.clues import Clue, Clues, innermost_of_test
from ingest.parsers.logs.scan import Log, Trigger
from ingest.parsers.signatures import make_error
from ingest.parsers.types import COUNT_NAMES, FAILING, Category, Error, Outcome, Session, TestResult

MAX_TESTS = 250_000  # named in one log; beyond it only failures are kept, up to MAX_FAILURES more
MAX_FAILURES = 10_000
MAX_SESSIONS = 5_000

UNEXPLAINED = "Test failed"  # how the error of a test begins when nothing says why it failed


def tally(tests: list[TestResult]) -> dict[str, int]:
    counts: Counter[str] = Counter([test.outcome for test in tests])
    counts["rerun"] = sum([test.retries for test in tests])
    return {name: counts[name] for name in COUNT_NAMES}


def is_unexplained(error: Error | None) -> bool:
    return error is None or error.text.startswith(UNEXPLAINED)


class Sessions:
    """The sessions of one log."""

    def __init__(self, log: Log, clues: Clues) -> None:
        self.log = log
        self.clues = clues
        self.found: list[Session] = []
        self.named = 0
        self.quoting = False  # pytest is printing a failure, whose captured output may hold other runners' lines
        self.excused = False  # and that failure was in quarantine

    def has_room_for(self, outcome: Outcome) -> bool:
        if self.named < MAX_TESTS or (outcome in FAILING and self.named < MAX_TESTS + MAX_FAILURES):
            self.named += 1
            return True

        self.note(f"The log names over {MAX_TESTS:,} tests; the later ones are counted but not named.")
        return False

    @property
    def room(self) -> int:
        """How many more tests can be named, whatever their outcome."""
        return max(MAX_TESTS - self.named, 0)

    def note(self, problem: str) -> None:
        if problem not in self.log.problems:
            self.log.problems.append(problem)


class RunnerReader:
    """Reads one test runner's output. A subclass lists its triggers, and records results as they appear."""

    framework = ""

    def __init__(self, sessions: Sessions) -> None:
        self.sessions = sessions
        self.log = sessions.log
        self.clues = sessions.clues
        self.session: Session | None = None
        self.tests: dict[str, TestResult] = {}
        self.running: tuple[str, int] | None = None  # a test that has started, and its line

    @property
    def triggers(self) -> list[Trigger]:
        """Not stored, since a reader that holds its own methods is freed only by the garbage collector."""
        return []

    @property
    def printing_test(self) -> str:
        """The test whose output the current line is, if that is known."""
        return self.running[0] if self.running else ""

    def open(self) -> Session:
        if self.session:
            return self.session

        self.session = Session(self.framework, line=self.log.number, started_at=self.log.time())
        if len(self.sessions.found) < MAX_SESSIONS:
            self.sessions.found.append(self.session)
        else:
            self.sessions.note(f"Only the first {MAX_SESSIONS:,} test sessions were read.")
        return self.session

    def start(self, test_id: str) -> None:
        self.open()
        self.running = (test_id, self.log.number)

    def record(self, test_id: str, outcome: Outcome, seconds: float | None = None, message: str = "") -> TestResult:
        """A test's result. What it printed since it started is its error if it failed, and no cause if it passed."""
        if not self.session:
            self.open()

        test = self.tests.get(test_id)
        if test is None:
            test = TestResult(test_id, outcome, 0, seconds, self.log.number)
            if self.sessions.has_room_for(outcome):
                self.tests[test_id] = test
        else:
            test.outcome = outcome
            test.seconds = test.seconds if seconds is None else seconds

        printed: list[Clue] = []
        if self.running and self.running[0] == test_id:
            printed = self._stop_running(self.running[1], outcome)

        if outcome in FAILING and (printed or message):
            test.error = self.error(test_id, printed, message)
        return test

    def _stop_running(self, started: int, outcome: Outcome) -> list[Clue]:
        self.running = None
        if outcome in FAILING:
            return self.clues.take_since(started)

        self.clues.dismiss(started, self.log.number)
        return []

    def error(self, test_id: str, clues: list[Clue], message: str = "") -> Error:
        """The runner's own message, unless the test printed an exception or something that a rule knows."""
        clue = innermost_of_test(clues)
        is_explained = bool(message) and not message.startswith(UNEXPLAINED)
        if clue and (clue.raised or clue.category or not is_explained):
            return clue.error(Category.TEST, test_id)

        error = make_error(Category.TEST, message or UNEXPLAINED, where=test_id, line=self.log.number)
        error.bare_verdict = not is_explained
        return error

    def close(self, complete: bool = False, counts: dict[str, int] | None = None) -> None:
        if not self.session:
            return

        tests = list(self.tests.values())
        for test in tests:
            if not test.error and (test.outcome in FAILING or test.retries):
                test.error = make_error(Category.TEST, UNEXPLAINED, where=test.id, line=test.line)
                test.error.bare_verdict = True

        self.session.tests = tests
        self.session.complete = complete
        self.session.last_line = self.log.number
        self.session.counts = dict.fromkeys(COUNT_NAMES, 0) | counts if counts else tally(tests)

        self.session = None
        self.tests = {}
        self.running = None

    def end_of_step(self, interrupted: bool) -> None:
        """The process is gone, and with it the test that was running."""
        self.fail_running(interrupted)
        self.close()

    def fail_running(self, interrupted: bool) -> None:
        """It has no result, so unless it printed an error, all there is to show is where it started."""
        if self.running:
            test_id, started = self.running
            test = self.record(test_id, Outcome.FAILED)
            test.interrupted = interrupted
            if is_unexplained(test.error):
                test.line = started
                test.error = None

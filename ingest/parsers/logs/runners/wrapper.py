"""Runners whose tests are whole programs, which often hold another runner."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ingest.parsers.logs.runners.base import FAILURE_LINES, LineReader
from ingest.parsers.logs.runners.lines import Line, Stream
from ingest.parsers.signatures import make_error
from ingest.parsers.types import FAILING, Category, Error, Outcome, Session, TestResult


class Mark(NamedTuple):
    """Where a program's output begins."""

    name: str
    line: int
    sessions_before: int


@dataclass
class Output:
    """What one program printed."""

    sessions: list[Session] = field(default_factory=list)
    error: Error | None = None
    last_line: Line | None = None


class WrapperReader(LineReader):
    """The inner runner keeps its own session, and lends its first error to the program that held it."""

    def mark(self, name: str) -> Mark:
        return Mark(name, self.log.number, len(self.sessions.found))

    def last_line_since(self, mark: Mark, stream: Stream) -> Line | None:
        distance_to_mark = self.log.number - mark.line
        for distance, text in enumerate(self.log.before(min(FAILURE_LINES, distance_to_mark - 1)), 1):
            if own_text := stream.own_text(text):
                return Line(self.log.number - distance, own_text)
        return None

    def output_since(self, mark: Mark, stream: Stream, last_line: Line | None) -> Output:
        """The program has ended, and with it any runner inside it."""
        readers = [reader for reader in self.streams.get(stream, {}).values() if reader is not self]
        for reader in readers:
            if reader.session and (reader.session.line or 0) > mark.line:
                reader.end_of_step(interrupted=False)

        inner = [session for session in self.sessions.found[mark.sessions_before :] if session is not self.session]
        if stream != self.stream:  # programs that ran beside this one have begun sessions too
            inner = [session for session in inner if any(reader.latest_session is session for reader in readers)]

        output = Output(inner, last_line=last_line)
        clues = self.clues.take_since(mark.line)
        explained = [test.error for test in _failed_tests(inner) if _is_explained(test)]
        if explained:
            output.error = explained[0]
        elif clues:
            output.error = self.error(mark.name, clues)

        # CMake can make a program of each GoogleTest case, which is then one test and not two.
        self.drop_sessions(mark, [session for session in inner if _names_only(session, mark.name)])
        return output

    def drop_sessions(self, mark: Mark, sessions: list[Session]) -> None:
        dropped = {id(session) for session in sessions}
        later = self.sessions.found[mark.sessions_before :]
        self.sessions.found[mark.sessions_before :] = [session for session in later if id(session) not in dropped]

    def explain_program(self, test: TestResult, output: Output, status: str, category: Category) -> None:
        """`status` is the wrapper's word for how the program ended, and `category` what that word implies."""
        if output.error and category != Category.TIMEOUT:
            test.error = replace(output.error)
        else:
            test.error = _from_status(test, output.last_line, status, category)

        for inner in _failed_tests(output.sessions):
            if not _is_explained(inner):
                inner.error = replace(test.error)

    def heal(self, output: Output) -> None:
        """The program passed on a retry, whose output is not shown. So did the tests inside it."""
        for session in output.sessions:
            for test in _failed_tests([session]):
                test.outcome = Outcome.PASSED
                test.retries += 1

            healed = session.counts.get("failed", 0) + session.counts.get("error", 0)
            session.counts |= {
                "failed": 0,
                "error": 0,
                "passed": session.counts.get("passed", 0) + healed,
                "rerun": session.counts.get("rerun", 0) + healed,
            }


def _names_only(session: Session, test_id: str) -> bool:
    return len(session.tests) == 1 and session.tests[0].id == test_id


def _failed_tests(sessions: list[Session]) -> list[TestResult]:
    failed: list[TestResult] = []
    for session in sessions:
        failed.extend(test for test in session.tests if test.outcome in FAILING)
    return failed


def _is_explained(test: TestResult) -> bool:
    """A test that printed nothing has an error that only points at its result."""
    return test.error is not None and test.error.line != test.line


def _from_status(test: TestResult, last_line: Line | None, status: str, category: Category) -> Error:
    if last_line is None or category == Category.TIMEOUT:
        return make_error(category, status, where=test.id, line=test.line, vague=True)

    text = f"{status}: {last_line.text.strip()}"
    line = test.line if category == Category.CRASH else last_line.number  # last words seldom explain a crash
    return make_error(category, text, where=test.id, line=line, vague=True)

"""Weighing a job's stops, failed tests and output against each other."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial

from ingest.parsers.logs.causes.annotations import annotation_error, explain_tests, informative
from ingest.parsers.logs.causes.complaints import complaints_in, errors_after_tests
from ingest.parsers.logs.causes.failed_tests import error_of_first, failed_count, failed_tests, unexplained_failures
from ingest.parsers.logs.causes.other_errors import OtherErrors
from ingest.parsers.logs.causes.output import StepOutput
from ingest.parsers.logs.causes.overrides import Overrides
from ingest.parsers.logs.causes.steps import LoggedStep, StepReader, step_at
from ingest.parsers.logs.causes.stops import EXIT_CODES, RED, Stop, cause_without_log, failed_step, stop_error, stop_in
from ingest.parsers.logs.clues import innermost_of_test, is_wrapper
from ingest.parsers.logs.novelty import Baseline
from ingest.parsers.logs.passages import Passage
from ingest.parsers.logs.sessions import RunnerReader, Sessions, is_unexplained
from ingest.parsers.patterns import Pattern
from ingest.parsers.signatures import make_error
from ingest.parsers.types import Category, Error, JobContext, OtherError, Session

MAX_SESSION_SECONDS = 10**6  # a log may claim any duration
TERMINATED = 143  # the exit code after SIGTERM, which a runner sends when it is shut down
MAX_EARLIER_STEPS = 3  # tried when the failed step only passes on an earlier one's failure
WRAPPER_REACH = 300  # lines; enough for the tracebacks of a few ranks
CLOSING_LINES = 4  # at a log's end, in which a tool may have said that it failed

_FORGIVEN_TESTS = Pattern(r"test.*\|\| *(?:true|:|echo )")
_VANISHED = Stop(Category.RUNNER_LOST, "The log stops in the middle of a step.")


class CauseFinder:
    def __init__(
        self, sessions: Sessions, readers: Sequence[RunnerReader], context: JobContext, baseline: Baseline
    ) -> None:
        self.log = sessions.log
        self.clues = sessions.clues
        self.sessions = sessions.found
        self.context = context
        self.baseline = baseline
        self.steps = StepReader(self.log, context, partial(_end_sessions, readers))
        self.overrides = Overrides(sessions, self.clues.rules, context.corrections, self.steps.steps)
        self.wants_annotations = False  # the log leaves open something that GitHub's annotations may tell
        self.other_errors: list[OtherError] = []
        self._github_step = failed_step(context)

    def finish(self) -> Error | None:
        self.steps.finish()
        self._place_sessions()
        if self.context.conclusion not in (*RED, ""):
            return None

        logged_annotations = [annotation.text for annotation in self.steps.annotations]
        if unexplained := unexplained_failures(self.sessions):
            explain_tests(unexplained, informative([*self.context.annotations, *logged_annotations]))

        step, *earlier = self.steps.failed() or [self.steps.everything()]
        ended_by_itself = self.steps.whole and step.exit_code not in (None, TERMINATED)
        self.wants_annotations = bool(unexplained or not ended_by_itself or stop_in(logged_annotations))

        error = self._stop(step) or self._failure(step, earlier) or cause_without_log(self.context)
        if not error:
            return None

        was_only_cancelled = error.category == Category.CANCELLED
        if was_only_cancelled:
            error = self._test_error(self.sessions) or error

        error = self._overridden(error, step, only_in_step=was_only_cancelled)
        if not was_only_cancelled:
            beside = OtherErrors(error, self.sessions, self.clues, self.baseline)
            self.other_errors = beside.find(step, self.steps.steps, self.context.steps)

        failed_steps = [each for each in self.steps.steps if each.failed_at] or [step]
        if error.test_id:
            complaints = errors_after_tests(failed_steps, self.sessions, self.clues)
        else:
            complaints = complaints_in(failed_steps, self.clues, error.category)
        return replace(error, step=self._github_step.number if self._github_step else None, complaints=complaints)

    def _place_sessions(self) -> None:
        for session in self.sessions:
            half = timedelta(seconds=min(session.seconds or 0, MAX_SESSION_SECONDS) / 2)
            middle = session.started_at and session.started_at + half
            step = step_at(self.context.steps, middle) or step_at(self.context.steps, session.started_at)
            session.step = step.number if step else None

    def _where(self, step: LoggedStep) -> str:
        return self._github_step.name if self._github_step else step.command and f"Run {step.command}"

    def _overridden(self, found: Error, step: LoggedStep, only_in_step: bool) -> Error:
        chosen = self.overrides.error(step, self._where(step), only_in_step)
        if not chosen:
            return found

        # Where people and ciwatch mean the same error, keep its test, its whole text and its signature.
        is_same = chosen.line in found.evidence or (
            found.by_rule and chosen.by_rule and found.category == chosen.category
        )
        if is_same and found.certain and (chosen.line == found.line or chosen.by_rule):
            return replace(found, category=chosen.category, by_rule=chosen.by_rule, corrected_by=chosen.corrected_by)
        return chosen

    def _stop(self, step: LoggedStep) -> Error | None:
        conclusion = self.context.conclusion
        endings = [step.ending.text] if step.ending else []

        # A step that failed by itself stays the cause, even if the job was stopped afterwards.
        if step.exit_code == TERMINATED:
            endings += [annotation.text for annotation in self.steps.annotations]
        elif step.exit_code is not None and conclusion == "failure":
            return None

        if stop := stop_in([*self.context.annotations, *endings]):
            line = step.ending.line if step.ending else self.log.number
            return stop_error(stop, self._where(step), line or None)
        if conclusion in ("cancelled", "timed_out"):
            return cause_without_log(self.context)
        if self.steps.vanished and conclusion and not self._ends_with_failure():
            return stop_error(_VANISHED, self._where(step), self.log.number)
        return None

    def _ends_with_failure(self) -> bool:
        """A tool had just given up, so the log has only lost the runner's last lines."""
        last = self.log.number
        closing = self.clues.finder(self.log.passage(last - CLOSING_LINES + 1, last)).find(CLOSING_LINES)
        return any(clue.is_wrapper and not clue.is_played_down and not clue.raised for clue in closing)

    def _failure(self, step: LoggedStep, earlier: Sequence[LoggedStep]) -> Error | None:
        sessions = [session for session in self.sessions if step.holds(session.line)]
        tests = failed_tests(sessions)
        test_error = error_of_first(tests.lasting)
        signal = EXIT_CODES.get(step.exit_code or 0)
        timed_out = signal is not None and signal.category == Category.TIMEOUT
        if test_error and (later := self._after_forgiven_tests(step, test_error)):
            return later
        if test_error and not is_unexplained(test_error) and not timed_out:
            return self._behind_wrapper(test_error, step) or test_error

        if not (self.context.conclusion or self.steps.annotations or test_error or tests.unnamed):
            return None  # nothing says that this job failed

        tests_passed = any(session.complete and session.counts.get("passed") for session in sessions)
        output = StepOutput(step, self._where(step), self.clues, self.baseline, tests_passed)
        if test_error and not timed_out:
            return _explained_by_output(test_error, output, signal)
        if tests.unnamed:
            return output.error(Category.TEST) or _count_error(tests.unnamed, self._where(step))

        return (
            output.error()
            or _named(error_of_first(tests.doubtful))
            or self._passed_on(step, earlier)
            or output.wrapper_error()
            or self._annotation_error(step)
            or output.admission()
        )

    def _after_forgiven_tests(self, step: LoggedStep, test_error: Error) -> Error | None:
        """After `pytest || true`, a later command may die of something else."""
        if not _FORGIVEN_TESTS.search(step.script):
            return None

        output = StepOutput(step, self._where(step), self.clues, self.baseline, tests_passed=True)
        error = output.error() if output.has_own_death() else None
        return error if error and (error.line or 0) > (test_error.line or 0) else None

    def _behind_wrapper(self, test_error: Error, step: LoggedStep) -> Error | None:
        """A server that a test started prints into the step's output, where the runner does not see it."""
        line = test_error.line
        if not line or test_error.category != Category.TEST or not is_wrapper(test_error.text.partition("\n")[0]):
            return None

        passage = step.output or Passage.of(b"")
        printed = self.clues.finder(passage.between(line - WRAPPER_REACH, line)).find(0, self.clues.is_dismissed)
        clue = innermost_of_test([clue for clue in printed if not clue.marked], wrapped=True)
        if not clue or clue.is_wrapper or not clue.ends_traceback:
            return None
        return replace(clue.error(Category.TEST, test_error.test_id), test_id=test_error.test_id)

    def _passed_on(self, step: LoggedStep, earlier: Sequence[LoggedStep]) -> Error | None:
        """A step may run the tests, or fail and be forgiven, and leave it to a later one to fail the job."""
        if error := self._test_error([session for session in self.sessions if (session.line or 0) < step.first]):
            return error

        for other in earlier[:MAX_EARLIER_STEPS]:
            if error := StepOutput(other, f"Run {other.command}", self.clues, self.baseline).error():
                return error
        return None

    def _test_error(self, sessions: Sequence[Session]) -> Error | None:
        tests = failed_tests(sessions)
        if tests.lasting:
            return _named(error_of_first(tests.lasting))
        step_name = self._github_step.name if self._github_step else ""
        return _count_error(tests.unnamed, step_name) if tests.unnamed else None

    def _annotation_error(self, step: LoggedStep) -> Error | None:
        """One that GitHub has and the log lacks. Those in the step's own output have been ranked already."""
        self.wants_annotations = True
        logged = {annotation.text.partition("\n")[0] for annotation in self.steps.annotations}
        for text in informative(self.context.annotations):
            if text.partition("\n")[0] not in logged:
                line = step.ending.line if step.ending else None
                return annotation_error(text, Category.UNKNOWN, self._where(step), line)
        return None


def _end_sessions(readers: Sequence[RunnerReader], interrupted: bool) -> None:
    for reader in readers:
        if reader.session:
            reader.end_of_step(interrupted)


def _explained_by_output(test_error: Error, output: StepOutput, signal: Stop | None) -> Error:
    """The runner named the test and no more. Why it failed may be elsewhere in the step."""
    error = output.error(Category.TEST)
    if not error:
        return _named(test_error) or test_error
    if signal and error.line == output.step.last:
        return replace(test_error, category=signal.category, text=f"{test_error.test_id}: {signal.text}")
    return replace(error, test_id=test_error.test_id)


def _named(error: Error | None) -> Error | None:
    """When all that is known is which test failed, say that."""
    if not error or not is_unexplained(error):
        return error
    return replace(error, text=error.test_id + error.text.removeprefix("Test"))


def _count_error(session: Session, where: str) -> Error:
    count = failed_count(session)
    text = "1 test failed" if count == 1 else f"{count} tests failed"
    return make_error(Category.TEST, text, where=where, line=session.line, vague=True, essence="N tests failed")

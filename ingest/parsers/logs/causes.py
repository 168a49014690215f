"""Why a job failed: which step ended it, and the innermost error of that step."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from ingest.parsers.logs.clues import Clue, Clues, innermost, last_burst
from ingest.parsers.logs.scan import Log, Trigger
from ingest.parsers.logs.sessions import RunnerReader, Sessions
from ingest.parsers.signatures import make_error
from ingest.parsers.types import FAILING, PASSING, Category, Error, JobContext, Session, Step

QUEUE_EXPIRY = "while awaiting a runner"
MAX_ENDINGS = 200
# GitHub's own words for stopping a job, in the order in which they overrule each other.
_STOPS = [
    (re.compile(QUEUE_EXPIRY), Category.CANCELLED),
    (re.compile(r"exceeded the maximum execution time|has timed out after|The action has timed out"), Category.TIMEOUT),
    (re.compile(r"lost communication with the server|received a shutdown signal"), Category.RUNNER_LOST),
    (re.compile(r"The operation was canceled|A task was canceled"), Category.CANCELLED),
]
_EXIT = re.compile(r"(?:completed|failed) with exit code (-?\d+)")
_EXIT_CODES = {124: Category.TIMEOUT, 137: Category.OOM} | dict.fromkeys((132, 134, 135, 136, 139), Category.CRASH)
_RED = ("failure", "cancelled", "timed_out")


def stop_in(messages: Sequence[str]) -> tuple[Category, str] | None:
    return next(((category, text) for pattern, category in _STOPS for text in messages if pattern.search(text)), None)


def step_at(steps: Sequence[Step], time: datetime | None) -> Step | None:
    """Steps are timed to the second, so at a border the longer one is the likelier."""
    spans = [
        (step.completed_at - step.started_at if step.completed_at else time - step.started_at, -step.number, step)
        for step in steps
        if time and step.conclusion != "skipped" and step.started_at
        if step.started_at <= time <= (step.completed_at or time)
    ]
    return max(spans, key=lambda span: span[:2])[2] if spans else None


def _failed_step(context: JobContext) -> Step | None:
    return next((step for step in context.steps if step.conclusion in _RED), None)


def cause_without_log(context: JobContext) -> Error | None:
    """What the annotations and the conclusion alone can say."""
    if context.conclusion not in _RED:
        return None
    fallback = {"cancelled": Category.CANCELLED, "timed_out": Category.TIMEOUT}.get(
        context.conclusion, Category.UNKNOWN
    )
    said = next(iter(context.annotations), "Cancelled" if fallback == Category.CANCELLED else "Failure")
    category, text = stop_in(context.annotations) or (fallback, said)
    return _in_step(category, text, _failed_step(context), None)


def _in_step(category: Category, text: str, step: Step | None, line: int | None, command: str = "") -> Error:
    where = step.name if step else command
    if category == Category.RUNNER_LOST and "lost communication" in text:
        text = "The runner lost communication with the server."  # GitHub's sentence holds the machine's name
    elif category == Category.TIMEOUT:
        text = re.sub(r" running on runner .* has exceeded", " has exceeded", text)
    vague = category in (Category.UNKNOWN, Category.TIMEOUT)
    error = make_error(category, text, where=where, line=line, vague=vague)
    return replace(error, step=step.number if step else None)


@dataclass(slots=True)
class Ending:
    """An error that the runner itself printed."""

    line: int
    text: str
    time: datetime | None
    step_line: int
    command: str
    clues: list[Clue]
    final: bool  # it ends a step, unlike an annotation that a tool asked for


class CauseFinder:
    def __init__(self, log: Log, clues: Clues, sessions: Sessions, readers: Sequence[RunnerReader]) -> None:
        self.log, self.clues, self.sessions, self.readers = log, clues, sessions, readers
        self.endings: list[Ending] = []
        self.step_line, self.command = 0, ""
        self.began = self.finished = False
        self.triggers: list[Trigger] = [(r"##\[(group\]Run |endgroup|error)", self._command)]
        self.triggers += [(r"^Current runner version|^Post job cleanup|^Cleaning up orphan proc", self._lifecycle)]

    def _lifecycle(self, text: str) -> None:
        if text.startswith("Current"):
            self.began = True
        else:
            self.finished = True
            self._end_step(interrupted=False)

    def _command(self, text: str) -> None:
        if text.startswith("##[group]Run "):
            # Scripts open groups of this name too; the runner's lists the shell or the action's inputs.
            from_runner = "@" in text
            for line in self.log.after(1000):
                from_runner = from_runner or line.startswith(("shell: ", "with:", "env:"))
                if line.startswith("##["):
                    if from_runner and line.startswith("##[endgroup"):
                        self._end_step(interrupted=False)
                        self.step_line, self.command, self.log.echoing = self.log.number, text[9:90], True
                    return
        elif text.startswith("##[endgroup"):
            self.log.echoing = False
        elif (at := text.find("##[error]")) >= 0:
            self.log.echoing = False
            self._error(text[at + 9 :])

    def _error(self, text: str) -> None:
        stopped = stop_in([text])
        exited = _EXIT.search(text)
        if stopped or exited:
            self._end_step(interrupted=bool(stopped or (exited and exited[1] == "124")))
        final = bool(stopped or exited)
        if len(self.endings) < (2 * MAX_ENDINGS if final else MAX_ENDINGS):
            clues = list(last_burst(self.clues.since(self.step_line)))[:500] if final else []
            ending = Ending(self.log.number, text, self.log.time(), self.step_line, self.command, clues, final)
            self.endings.append(ending)

    def _end_step(self, interrupted: bool) -> None:
        for reader in self.readers:
            if reader.session:
                reader.end_of_step(interrupted)

    def finish(self, context: JobContext) -> Error | None:
        vanished = self.began and not self.finished and not self.endings
        self._end_step(interrupted=vanished or bool(stop_in(context.annotations)) or context.conclusion == "cancelled")
        for session in self.sessions.found:
            middle = session.started_at and session.started_at + timedelta(seconds=min(session.seconds or 0, 10**6) / 2)
            step = step_at(context.steps, middle) or step_at(context.steps, session.started_at)
            session.step = step.number if step else None
        if context.conclusion not in (*_RED, ""):
            return None
        step, ending = _failed_step(context), self._ending(context)
        if stop := stop_in([*context.annotations, *([ending.text] if ending else [])]):
            # A step that failed by itself stays the cause, even if the job was stopped afterwards.
            if not (ending and _EXIT.search(ending.text) and context.conclusion == "failure"):
                line = ending.line if ending else self.log.number or None
                return _in_step(*stop, step, line, ending.command if ending else "")
        if context.conclusion in ("cancelled", "timed_out"):
            return cause_without_log(context)
        if vanished and context.conclusion:
            return _in_step(Category.RUNNER_LOST, "The log stops in the middle of a step.", step, self.log.number)
        error = self._inner_error(ending, step, judged=bool(context.conclusion))
        return replace(error, step=step.number if step else None) if error else cause_without_log(context)

    def _ending(self, context: JobContext) -> Ending | None:
        """The end of the step that failed the job. Steps that may fail, and later clean-ups, print endings too."""
        finals = [ending for ending in self.endings if ending.final]
        if context.conclusion == "cancelled":
            finals = [ending for ending in finals if stop_in([ending.text])] or finals
        if (step := _failed_step(context)) and step.started_at:
            finals = [ending for ending in finals if ending.time and ending.time >= step.started_at] or finals
        return finals[0] if finals else None

    def _inner_error(self, ending: Ending | None, step: Step | None, judged: bool) -> Error | None:
        first, last = (ending.step_line, ending.line) if ending else (0, self.log.number)
        where = step.name if step else ending.command if ending else ""
        sessions = [session for session in self.sessions.found if first <= (session.line or 0) <= last]
        exited = _EXIT.search(ending.text) if ending else None
        by_code = _EXIT_CODES.get(int(exited[1])) if exited else None
        if ending and by_code == Category.TIMEOUT:
            return _in_step(by_code, ending.text, step, ending.line, where)
        if error := _first_failure(sessions):
            killed = by_code and error.text == "Test failed"
            return replace(error, category=by_code) if by_code and killed else error
        annotated = [other for other in self.endings if first <= other.line <= last and not other.final]
        if not (ending or judged or annotated):
            return None  # nothing says that this job failed
        clue = innermost(ending.clues if ending else last_burst(self.clues.found))
        if clue and (clue.category or not by_code):
            return clue.error(Category.UNKNOWN, where)
        # A step may run the tests, and leave it to a later one to fail the job.
        if not by_code and (error := _first_failure([s for s in self.sessions.found if (s.line or 0) < first])):
            return error
        said = ending if by_code or not annotated else annotated[0]
        return _in_step(by_code or Category.UNKNOWN, said.text, step, said.line, where) if said else None


def _first_failure(sessions: list[Session]) -> Error | None:
    """The first test to fail that no later session got to pass."""
    failures = [(index, t) for index, s in enumerate(sessions) for t in s.tests if t.outcome in FAILING and t.error]
    failed = {test.id for _, test in failures}
    last_pass = {t.id: n for n, s in enumerate(sessions) for t in s.tests if t.id in failed and t.outcome in PASSING}
    lasting = [test for index, test in failures if last_pass.get(test.id, -1) < index]
    for test in lasting or [test for _, test in failures]:
        if test.error:
            return replace(test.error, test_id=test.id)
    for session in sessions:
        if failed_count := session.counts.get("failed", 0) + session.counts.get("error", 0):
            return make_error(Category.TEST, f"{failed_count} tests failed", line=session.line, vague=True)
    return None

"""A log's steps, as the runner's own lines mark them, and which of them failed the job."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from ingest.parsers.logs.causes.stops import EXIT_CODES, RED, failed_step, stop_in
from ingest.parsers.logs.passages import Passage
from ingest.parsers.logs.scan import NEIGHBOURHOOD, Log, Trigger
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Category, JobContext, Step

MAX_STEPS = 1000  # past it, only steps that fail are kept, up to as many again
MAX_ANNOTATIONS = 200  # of one log
MAX_ANNOTATION_LINES = 8
MAX_COMMAND = 81
MAX_SCRIPT_BYTES = 8000
KEPT_OUTPUT_BYTES = 32 * 2**20  # of all failed steps together; later ones keep only their last bytes
LAST_BYTES = 32 * 2**10
MAX_LINES_AFTER_FAILING = 12  # an action that prints more after its last error has got over it

_STEP_START = "##[group]Run "
_ANNOTATION = "##[error]"
_RUNNER_ECHO = (b"shell: ", b"with:", b"env:")
_FINDS_NOTHING = Pattern(r"^No (?:files were found with|test report files were found|test results found)")
_EXIT = Pattern(r"(?:completed|failed) with exit code (-?\d{1,10})")
_CONTAINER_EXIT = Pattern(r"failed to run script step.*(?:exit code|Container:) (\d{1,3})")
# Steps that do a job's real work. Unlike uploads and summaries, they do not run once the job has failed.
_WORK = Pattern(
    r"(?m)^(?:actions/(?:setup-|checkout)|\s*(?:(?:python3? -m|uv run|poetry run|npx) )?"
    r"(?:pytest|tox|nox|ctest|jest|vitest|(?:npm|pnpm|yarn)(?: run)? (?:ci|test|build)|cargo (?:build|test)"
    r"|go (?:build|test)|dotnet (?:build|test)|cmake --build|mvn |\./mvnw |\./gradlew (?:build|test|assemble)"
    r"|bazel (?:build|test)|docker build|make(?: -j\S*)?(?:$| all| build| test)|flutter (?:build|test)))"
)


class Annotation(NamedTuple):
    """A line that the runner printed as an error."""

    line: int
    text: str
    time: datetime | None


@dataclass(slots=True)
class LoggedStep:
    first: int  # its first line of output
    command: str = ""  # the first line of its script, or its action
    echo: bytes = b""  # its script or inputs, as the runner printed them
    surroundings: bytes = b""  # its shell and then its environment, likewise
    last: int = 0
    last_annotation: Annotation | None = None  # of those that a tool asked for
    ending: Annotation | None = None  # the runner's word that it failed or was stopped
    exit_code: int | None = None
    is_container_action: bool = False  # which fails without a word from the runner
    went_on: bool = False  # it printed a good deal after its last annotation
    output: Passage | None = field(default=None, repr=False)  # kept only if it may have failed

    @property
    def script(self) -> str:
        echo = Passage.of(self.echo)
        return "\n".join([self.command, *echo.texts(1, echo.last)])

    @property
    def is_script(self) -> bool:
        return b"shell: " in self.echo or bool(self.command and "@" not in self.command and "/" not in self.command)

    @property
    def failed_at(self) -> Annotation | None:
        """An action fails with a message and no exit code, whereas a script may print messages and pass."""
        return self.ending or (None if self.is_script else self.last_annotation)

    def holds(self, line: int | None) -> bool:
        return self.first <= (line or 0) <= self.last


class StepReader:
    def __init__(self, log: Log, context: JobContext, on_end: Callable[[bool], None]) -> None:
        """`on_end` hears that a step's processes are gone, and whether they were interrupted."""
        self.log = log
        self.context = context
        self.on_end = on_end
        self.steps: list[LoggedStep] = []
        self.annotations: list[Annotation] = []
        self.began = False  # the log has the runner's first line
        self.whole: LoggedStep | None = None  # everything before the runner's clearing up, once that has begun
        self.job_was_stopped = context.conclusion in ("cancelled", "timed_out") or bool(stop_in(context.annotations))

        self._current = LoggedStep(first=1)
        self._kept_bytes = 0
        self._may_have_failed = context.conclusion in (*RED, "")

    @property
    def triggers(self) -> list[Trigger]:
        return [
            (r"##\[(group\]Run |endgroup|error)", self._command),
            (r"^Current runner version|^Post job cleanup|^Cleaning up orphan proc", self._lifecycle),
            (r"##\[command\]\S*docker run --name", self._container_action),
        ]

    @property
    def current(self) -> LoggedStep:
        return self._current

    @property
    def vanished(self) -> bool:
        """The log breaks off, with no word of why."""
        return self.began and not self.whole and not self.annotations

    def finish(self) -> None:
        self._end_step(self.log.number, interrupted=self.vanished or self.job_was_stopped)

    def failed(self) -> list[LoggedStep]:
        """The step that failed the job, then the earlier ones whose failure it may only be passing on."""
        failed = [step for step in self.steps if step.failed_at]
        if silent := self._failed_silently(failed):
            return [silent]
        if not failed:
            return []

        stopped = [step for step in failed if not step.went_on]
        chosen = self._named_by_github(failed) or self._first_not_tolerated(stopped or failed)
        earlier = [step for step in failed if step.last < chosen.first]
        return [chosen, *reversed(earlier)]

    def everything(self) -> LoggedStep:
        """For a log that does not say which step failed."""
        return self.whole or self._up_to(self.log.number)

    def _failed_silently(self, failed: Sequence[LoggedStep]) -> LoggedStep | None:
        """The last container action, if nothing else failed, or only steps that found none of its results."""
        if not self.whole or self.context.conclusion != "failure":
            return None
        if not all(step.failed_at and _FINDS_NOTHING.search(step.failed_at.text) for step in failed):
            return None

        return next((step for step in reversed(self.steps) if step.is_container_action), None)

    def _named_by_github(self, failed: Sequence[LoggedStep]) -> LoggedStep | None:
        if self.context.conclusion == "cancelled":
            for step in failed:
                if step.ending and stop_in([step.ending.text]):
                    return step

        named = failed_step(self.context)
        if not named or not named.started_at:
            return None

        since = [step for step in failed if _failed_since(step, named.started_at)]
        ended = [step for step in since if step.ending and not _failed_since(step, named.completed_at, later=True)]
        return next(iter(ended or since), None)

    def _first_not_tolerated(self, failed: Sequence[LoggedStep]) -> LoggedStep:
        """Steps that may fail print the same ending. What tells them apart is that the job's work went on."""
        if len(failed) == 1:
            return failed[0]

        working = (step for step in reversed(self.steps) if step.first <= failed[-1].first)
        last_work = next((step for step in working if _WORK.search(step.script)), None)
        return next(step for step in failed if not last_work or step.first >= last_work.first)

    def _lifecycle(self, text: str) -> None:
        if text.startswith("Current"):
            self.began = True
            return

        self._end_step(self.log.number - 1, interrupted=self.job_was_stopped)
        self._current = LoggedStep(first=self.log.number + 1)
        self.whole = self.whole or self._up_to(self.log.number - 1)

    def _container_action(self, _text: str) -> None:
        self._current.is_container_action = not self._current.is_script

    def _up_to(self, last: int) -> LoggedStep:
        is_needed = self._may_have_failed and not any(step.failed_at for step in self.steps)
        return LoggedStep(first=1, last=last, output=self.log.passage(1, last) if is_needed else None)

    def _command(self, text: str) -> None:
        if text.startswith(_STEP_START):
            self._start_step(text.removeprefix(_STEP_START))
        elif text.startswith("##[endgroup"):
            if self.log.echoing:
                self._current.first = self.log.number + 1
            self.log.echoing = False
        elif _ANNOTATION in text:
            self.log.echoing = False
            self._annotated(text.partition(_ANNOTATION)[2])

    def _start_step(self, command: str) -> None:
        """Scripts open groups of this name too; the runner's lists the shell or the action's inputs."""
        echo = self.log.raw_after(b"##[", NEIGHBOURHOOD)
        from_runner = "@" in command or any(sign in echo for sign in _RUNNER_ECHO)
        if not from_runner or b"##[endgroup" not in echo:
            return

        script, shell, surroundings = echo.partition(b"shell: ")
        self._end_step(self.log.number - 1, interrupted=self.job_was_stopped)
        self._current = LoggedStep(self.log.number + 1, command[:MAX_COMMAND], script[:MAX_SCRIPT_BYTES] + shell)
        self._current.surroundings = surroundings[: surroundings.rfind(b"\n", 0, MAX_SCRIPT_BYTES) + 1]
        self.log.echoing = True

    def _annotated(self, text: str) -> None:
        step = self._current
        annotation = Annotation(self.log.number, text, self.log.time())
        if len(self.annotations) < MAX_ANNOTATIONS:
            self.annotations.append(annotation._replace(text=self._whole_annotation(text)))

        stopped = stop_in([text])
        exited = _EXIT.search(text) if "exit code" in text else None
        if not (stopped or exited):
            step.last_annotation = annotation
            return

        step.ending = annotation
        step.exit_code = _exit_code(step, int(exited[1])) if exited else None
        signal = EXIT_CODES.get(step.exit_code or 0)
        crashed = signal is not None and signal.category == Category.CRASH
        timed_out = signal is not None and signal.category == Category.TIMEOUT
        self._end_step(
            self.log.number, interrupted=bool(stopped) or timed_out or (self.job_was_stopped and not crashed)
        )

        # What follows is the same step's until another begins, and may end it once more.
        self._current = replace(step, ending=None, last_annotation=None, exit_code=None, output=None)

    def _whole_annotation(self, first_line: str) -> str:
        """The runner stamps only the first line of a message."""
        number = self.log.number
        passage = self.log.passage(number, number + MAX_ANNOTATION_LINES)
        texts = [first_line]
        for following in range(number + 1, passage.last + 1):
            if passage.is_stamped(following) or not passage.is_stamped(number):
                break
            texts.append(passage.text(following))
        return "\n".join(texts)

    def _end_step(self, last: int, interrupted: bool) -> None:
        self.on_end(interrupted)

        step = self._current
        step.last = last
        if len(self.steps) >= (2 * MAX_STEPS if step.failed_at else MAX_STEPS):
            return

        if self._may_have_failed and (step.failed_at or step.is_container_action):
            step.output = self._output_of(step)
            step.went_on = _went_on(step, step.output)
        self.steps.append(step)

    def _output_of(self, step: LoggedStep) -> Passage:
        last = step.last
        if step.ending and step.ending.text.startswith("Process completed"):
            last -= 1

        output = self.log.passage(step.first, last)
        if self._kept_bytes > KEPT_OUTPUT_BYTES:
            output = output.tail(LAST_BYTES)
        self._kept_bytes += len(output.data) + output.line_ends.nbytes
        return output


def _went_on(step: LoggedStep, output: Passage) -> bool:
    """The further lines of an annotation do not count. They have no timestamp."""
    if step.ending or not step.last_annotation:
        return False
    last_lines = range(output.last - MAX_LINES_AFTER_FAILING, output.last + 1)
    return all(number > step.last_annotation.line and output.is_stamped(number) for number in last_lines)


def _exit_code(step: LoggedStep, reported: int) -> int:
    """For a job in a container the runner always reports 1, just after the hook has given the real code."""
    inner = _CONTAINER_EXIT.search(step.last_annotation.text) if step.last_annotation else None
    return int(inner[1]) if inner else reported


def _failed_since(step: LoggedStep, time: datetime | None, later: bool = False) -> bool:
    failed_at = step.failed_at and step.failed_at.time
    if not failed_at or not time:
        return False
    return failed_at > time if later else failed_at >= time


def step_at(steps: Sequence[Step], time: datetime | None) -> Step | None:
    """Steps are timed to the second, so at a border the longer one is the likelier."""
    if not time:
        return None

    lengths = {}
    for step in steps:
        completed_at = step.completed_at or time
        if step.conclusion != "skipped" and step.started_at and step.started_at <= time <= completed_at:
            lengths[step] = completed_at - step.started_at

    return max(lengths, key=lambda step: (lengths[step], -step.number), default=None)

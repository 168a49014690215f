"""What the readers of line-oriented runners share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

from ingest.parsers.logs.runners.lines import UNPREFIXED, Line, LineForm, Stream, forms_of, non_blank
from ingest.parsers.logs.scan import LineRun
from ingest.parsers.logs.sessions import RunnerReader, Sessions
from ingest.parsers.patterns import Pattern
from ingest.parsers.signatures import make_error
from ingest.parsers.types import FAILING, Category, Error, Outcome, Session, TestResult

FAILURE_LINES = 200  # how far a reader looks for the text of one failure
MESSAGE_LINES = 6  # enough for an assertion with both its values; the rest of a diff is detail
DETAIL_LINES = 30
DETAIL_WIDTH = 300

# Once its values are masked, such a message fits any test, so its signature needs the test's name.
_BARE_COMPARISON = Pattern(r"(?i)assert|expect|\bwant\b|^Value of: |not equal|^[\w.$]+ at \w+\.\w+:\d+$")

Readers = dict[str, "LineReader"]  # by framework


class Explained(NamedTuple):
    """An error whose lines the scan has not passed yet, so that no rule has given it a category."""

    test_id: str
    error: Error
    first_line: int
    last_line: int


def is_bare_comparison(text: str) -> bool:
    return bool(_BARE_COMPARISON.search(text))


def stated_error(test_id: str, message: Sequence[Line], detail: Sequence[Line]) -> Error:
    """The error that a runner states in these lines."""
    text = " ".join(" ".join(line.text.split()) for line in message)
    detail_lines = [line.text[:DETAIL_WIDTH] for line in detail[:DETAIL_LINES]]
    return make_error(
        Category.TEST,
        text,
        where=test_id,
        line=message[0].number,
        detail="\n".join(detail_lines).strip("\n"),
        vague=is_bare_comparison(text),
    )


class LineReader(RunnerReader):
    """Reads one runner in one stream. A subclass marks its methods with `on`."""

    forms: ClassVar[list[LineForm]]

    def __init_subclass__(cls) -> None:
        cls.forms = forms_of(cls)

    def __init__(self, sessions: Sessions, stream: Stream, streams: Mapping[Stream, Readers]) -> None:
        super().__init__(sessions)
        self.stream = stream
        self.streams = streams
        self.latest_session: Session | None = None
        self.totals: dict[str, int] | None = None  # the runner's own counts, once it has printed them
        self._uncategorised: list[Explained] = []
        self.reset()

    def reset(self) -> None:
        """Set what a subclass remembers during one session."""

    def read(self, form: LineForm, groups: Sequence[str]) -> None:
        if self._uncategorised and self._uncategorised[-1].last_line < self.log.number:
            self._categorise(forget_clues=True)
        form.method(self, *groups)

    def take_run(self, run: LineRun) -> list[str]:
        """None are taken behind a prefix, or while an error waits for the next line to give it a category."""
        if self.stream != UNPREFIXED or self._uncategorised:
            return []
        return self.log.take_run(run)

    def following(self, limit: int = FAILURE_LINES) -> Iterator[Line]:
        for distance, text in enumerate(self.log.after(limit), 1):
            own_text = self.stream.own_text(text)
            if own_text is not None:
                yield Line(self.log.number + distance, own_text)

    def preceding(self, limit: int = FAILURE_LINES) -> Iterator[Line]:
        """Earlier lines, nearest first."""
        for distance, text in enumerate(self.log.before(limit), 1):
            own_text = self.stream.own_text(text)
            if own_text is not None:
                yield Line(self.log.number - distance, own_text)

    def next_text(self) -> str:
        for line in self.following():
            return line.text
        return ""

    def previous_text(self) -> str:
        for line in self.preceding():
            return line.text
        return ""

    def has_failed(self, test_id: str) -> bool:
        return test_id in self.tests and self.tests[test_id].outcome in FAILING

    def explain(self, test: TestResult, message: Sequence[Line], detail: Sequence[Line] = ()) -> None:
        """Make these lines the test's error. If they are all blank, it keeps the error that it had."""
        shown = non_blank(message)[:MESSAGE_LINES]
        if not shown:
            return

        test.error = stated_error(test.id, shown, detail or message)
        self._uncategorised.append(Explained(test.id, test.error, shown[0].number, shown[-1].number))

    def _categorise(self, forget_clues: bool) -> None:
        """Forgotten clues cannot become the job's cause, which matters when their test passes on a retry."""
        first_line = min(explained.first_line for explained in self._uncategorised)
        clues = self.clues.take_since(first_line) if forget_clues else self.clues.since(first_line)
        clue_at = {clue.line: clue for clue in clues}

        for explained in self._uncategorised:
            numbers = range(explained.first_line, explained.last_line + 1)
            own_clues = [clue_at[number] for number in numbers if number in clue_at]
            if own_clues:
                explained.error.category = self.error(explained.test_id, own_clues).category
        self._uncategorised = []

    def open(self) -> Session:
        self.latest_session = super().open()
        return self.latest_session

    def finish(self) -> None:
        """Close a session that ran to its end. Its counts are the runner's totals, or else its named tests."""
        counts = None
        if self.totals is not None:
            counts = self.totals | {"rerun": sum(test.retries for test in self.tests.values())}
        self.close(True, counts)

    def count_named(self, outcome: Outcome) -> int:
        return sum(1 for test in self.tests.values() if test.outcome == outcome)

    def close(self, complete: bool = False, counts: dict[str, int] | None = None) -> None:
        if self._uncategorised:
            self._categorise(forget_clues=False)
        super().close(complete, counts)
        self.totals = None
        self.reset()

    def end_of_step(self, interrupted: bool) -> None:
        """Some runners print their totals before their failures, so a session may still be open after them."""
        if self.totals is None:
            super().end_of_step(interrupted)
        else:
            self.finish()

    def begin(self) -> None:
        """A new run starts, so the one before it is over, whether or not it finished."""
        if self.session:
            self.end_of_step(interrupted=False)

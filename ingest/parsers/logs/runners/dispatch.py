"""Hands each line to the reader of its runner and its process, so that interleaved runs stay apart."""

from collections.abc import Sequence
from functools import cache, partial

from ingest.parsers.logs.runners.base import LineReader, Readers
from ingest.parsers.logs.runners.lines import UNPREFIXED, LineForm, Stream
from ingest.parsers.logs.scan import Trigger
from ingest.parsers.logs.sessions import RunnerReader, Sessions
from ingest.parsers.patterns import Pattern

MAX_STREAMS = 256  # at once; more than any machine runs side by side


@cache
def _pattern_of(form: LineForm) -> Pattern[str]:
    """Compiled on first use, because most logs need few of them."""
    return form.behind_prefix()


class Dispatcher(RunnerReader):
    def __init__(self, sessions: Sessions, runners: Sequence[type[LineReader]]) -> None:
        super().__init__(sessions)
        self.streams: dict[Stream, Readers] = {}
        self.runners = runners

    @property
    def triggers(self) -> list[Trigger]:
        read = self._read
        return [(form.trigger, partial(read, runner, form)) for runner in self.runners for form in runner.forms]

    @property
    def printing_test(self) -> str:
        names = [reader.printing_test for reader in self.streams.get(UNPREFIXED, {}).values()]
        return next(filter(None, names), "")

    def _read(self, runner: type[LineReader], form: LineForm, text: str) -> None:
        if self.sessions.quoting:
            return

        stream = UNPREFIXED
        groups = form.shortcut(text) if form.shortcut else None
        if groups is None:
            match = _pattern_of(form).match(text)
            if not match:
                return
            groups = match.groups("")
            stream = Stream(*groups[:2])
            groups = groups[2:]

        reader = self._reader(runner, stream)
        if reader:
            reader.read(form, groups)
            self.session = self.session or reader.session  # only a reader with a session hears of the step's end

    def _reader(self, runner: type[LineReader], stream: Stream) -> LineReader | None:
        if stream not in self.streams:
            if len(self.streams) >= MAX_STREAMS and not self._forget_an_idle_stream():
                self.sessions.note(f"Tests were read from only {MAX_STREAMS} processes at a time.")
                return None
            self.streams[stream] = {}

        readers = self.streams[stream]
        if runner.framework not in readers:
            readers[runner.framework] = runner(self.sessions, stream, self.streams)
        return readers[runner.framework]

    def _forget_an_idle_stream(self) -> bool:
        for stream, readers in self.streams.items():
            if not any(reader.session for reader in readers.values()):
                del self.streams[stream]
                return True
        return False

    def end_of_step(self, interrupted: bool) -> None:
        for readers in self.streams.values():
            for reader in readers.values():
                if reader.session:
                    reader.end_of_step(interrupted)
        self.streams.clear()
        self.session = None

"""The error in a Rust test's output, whichever runner shows it."""

from ingest.parsers.logs.runners.lines import Line, until
from ingest.parsers.patterns import Pattern

_PANIC = Pattern(r"^\s*thread '.*'.* panicked at ")
_OTHER_ERROR = Pattern(
    r"^\s*(?:Error: |error(?:\[E\d+\])?: |note: test did not panic)|: error: |has overflowed its stack"
)
_END_OF_MESSAGE = Pattern(r"^\s*(?:$|note: run with|stack backtrace:|thread '|test \S+ \.\.\. |-->)")


def rust_message(printed: list[Line]) -> list[Line]:
    for pattern in (_PANIC, _OTHER_ERROR):
        for index, line in enumerate(printed):
            if not pattern.search(line.text):
                continue

            rest = list(until(_END_OF_MESSAGE, printed[index + 1 :]))
            only_a_place = pattern is _PANIC and line.text.endswith(":")  # since Rust 1.73
            return rest if only_a_place and rest else [line, *rest]
    return []

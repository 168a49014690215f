"""The error in a JVM stack trace."""

from ingest.parsers.logs.runners.lines import Line, until
from ingest.parsers.patterns import Pattern

TRACE_LINES = 1000  # Spring's root cause can lie under hundreds of frames

_CAUSE = Pattern(r"^\s*Caused by:\s*")
_END_OF_MESSAGE = Pattern(r"^\s+(?:at |\.\.\. \d+ )|^\s*Caused by:")
_ASSERTION = Pattern(r"^\s*[\w.$]*(?:Assertion\w*Error|ComparisonFailure)")


def jvm_message(trace: list[Line]) -> list[Line]:
    """The root cause, unless the test's own assertion wraps it."""
    if not trace:
        return []

    start = 0
    if not _ASSERTION.search(trace[0].text):
        causes = [index for index, line in enumerate(trace) if _CAUSE.search(line.text)]
        start = max(causes, default=0)

    first = Line(trace[start].number, _CAUSE.sub("", trace[start].text))
    return [first, *until(_END_OF_MESSAGE, trace[start + 1 :])]

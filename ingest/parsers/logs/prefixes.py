"""What launchers, loggers and build tools put before a line, recognised by its shape.

Without it, another process's traceback reads as a traceback, and one error reads the same from every rank.
"""

from enum import StrEnum, auto
from functools import lru_cache

import msgspec

from ingest.parsers.patterns import Pattern, PatternSet

MAX_PREFIX = 300

_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,:]\d+)*(?: ?[AP]M)?(?:Z| ?[+-]\d\d:?\d\d| UTC)?"
_TIME = rf"(?:(?:\d{{4}}[-/])?\d\d[-/]\d\d[T _-])?{_CLOCK}"
_LEVEL = r"(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|CRITICAL|FATAL)"
_PROCESS = r"\([^()]*(?:\([^()]*\))?[^()]*\bpid=\d+[^()]*\)|\[(?:rank|default)\d+\]:?|\[[\d,]+\]<std\w+>:"
_SHAPES = (
    r"##\[(?:error|warning)\]",
    _PROCESS,
    r"#\d+ (?:\d+\.\d+(?: |$))?",  # a stage of a Docker build
    r"\d+\.\d{1,3} ",  # the same, repeated at the build's end
    r"\d+(?:: |:$|>)",  # ctest, srun and MSBuild
    r" *[A-Za-z][\w.-]* +\|(?: |$)",  # a service of Docker Compose
    r"(?:@[\w.-]+/)?[a-z][\w.-]*:[a-z][a-z:-]*:(?: |$)",  # a package's task in a monorepo
    r"[a-z][\w.-]*/[\w./-]+ [a-z][a-z:-]*:(?: |$)",
    r"@[\w.-]+/[\w.-]+:(?: |$)",
    rf"\[?{_TIME}\]?:?(?: +-)?(?: +[\w.]+ +-)?",
    rf"\[?[IWEF]\d{{3,4}} {_CLOCK} +(?:\d+ +)?\S+:\d+\]",  # glog
    rf" *{_LEVEL}(?: +[-|] | |\t|$)",
    rf"\[ *{_LEVEL} *\]:?",
    r"\[[\w.:/@#=,-]+\]:?",  # a thread, a logger's name or a worker
    r"npm (?:ERR!|error|WARN|warn|notice)(?: |$)",
    r"E(?: |$)|INTERNALERROR>",  # pytest
    r"│|\| ",  # a frame drawn around the message
)
_PREFIX = Pattern(("(?:(?:" + "|".join(_SHAPES) + ") ?)+").encode())
_PROCESS_NAME = Pattern(_PROCESS)


class Mark(StrEnum):
    """What a prefix says of its line."""

    ERROR = auto()
    WARNING = auto()
    CHATTER = auto()  # a level below warnings
    TIMED = auto()  # a logger wrote it
    PROCESS = auto()  # one of several processes wrote it
    ANNOTATION = auto()  # GitHub shows it as an error
    PYTEST = auto()  # it is part of a test's own exception


_MARKS = {
    Mark.ERROR: r"\b(?:ERROR|SEVERE|CRITICAL|FATAL)\b|(?i:\[(?:error|fatal|e)\])|npm (?:ERR!|error)|\b[EF]\d{3,4} ",
    Mark.WARNING: r"(?i:\bwarn(?:ing)?\b)|\[W\]|\bW\d{3,4} ",
    Mark.CHATTER: r"\b(?:TRACE|DEBUG|INFO|NOTICE)\b|\[(?:info|debug|I|D)\]|npm notice|\bI\d{3,4} ",
    Mark.TIMED: r"\d:\d\d:\d\d",
    Mark.PROCESS: _PROCESS,
    Mark.ANNOTATION: r"##\[error\]",
    Mark.PYTEST: r"(?:^|[ \]])E(?: |$)",
}
_MARK_NAMES = list(_MARKS)
_MARK_PATTERNS = PatternSet(_MARKS.values())


class Line(msgspec.Struct, frozen=True, gc=False):
    prefix: str
    indent: int
    body: str
    marks: tuple[Mark, ...] = ()

    @property
    def process(self) -> str:
        """The name of the process that wrote it, if a launcher gave one."""
        if Mark.PROCESS in self.marks and (name := _PROCESS_NAME.search(self.prefix)):
            return name[0]
        return ""

    @property
    def stage(self) -> str:
        """The stage of a Docker build that wrote it, such as `#12`."""
        if self.prefix.startswith("#") and self.prefix[1].isdigit():
            return self.prefix.partition(" ")[0]
        return ""


@lru_cache(maxsize=1024)
def _marks_of(prefix: str) -> tuple[Mark, ...]:
    return tuple(_MARK_NAMES[index] for index in _MARK_PATTERNS.matching(prefix))


def split_line(text: str) -> Line:
    """Takes a line as `scan.clean` gives it."""
    head = text[:MAX_PREFIX].encode(errors="replace")
    end = _PREFIX.end_of_match(head, 0, len(head)) if head else None
    if not end:
        body = text.lstrip()
        return Line("", len(text) - len(body), body)

    prefix = head[:end].decode(errors="replace")
    rest = text[len(prefix) :]
    body = rest.lstrip()
    return Line(prefix, len(rest) - len(body), body, _marks_of(prefix))

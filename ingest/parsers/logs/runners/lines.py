"""How a reader declares the lines that it wants, and what may stand before them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ingest.parsers.patterns import Pattern

# Docker's `#12 3.456 ` holds a time, and Maven's `[ERROR] ` a level. Both change from line to line.
_DOCKER = r"(?:(#\d+) \d+\.\d+(?: |$))?"
_LEVEL = r"(?:\[?[\d:.,]+\]? )?\[(?:INFO|WARN|WARNING|ERROR)\](?: |$)"
_LABELS = (
    r"[\w.-]+ +\| ",  # Compose's `web-1  | `
    r"\[[^\]\s]+\]:? ",  # `[web] ` of concurrently, and Yarn's `[web]: `
    r"(?:[\w@./-]+ )?[\w@./:-]+: ",  # Turborepo's `web:test: `, pnpm's `apps/web test: `, Lerna's, Nx's and CTest's
)
_PREFIX = rf"{_DOCKER}(?:{_LEVEL}|({'|'.join(_LABELS)})(?:{_LEVEL})?)?"

_DOCKER_STAMP = Pattern(_DOCKER)
_LEVEL_STAMP = Pattern(_LEVEL)


class Line(NamedTuple):
    number: int
    text: str

    @property
    def indent(self) -> int:
        return len(self.text) - len(self.text.lstrip())


class Stream(NamedTuple):
    """One process's share of a log, known by what a tool writes before each of its lines."""

    docker_step: str = ""
    label: str = ""

    def own_text(self, text: str) -> str | None:
        """The line without its prefix, or None if it is another process's."""
        if self.docker_step:
            stamp = _DOCKER_STAMP.match(text)
            if not stamp or stamp[1] != self.docker_step:
                return None
            text = text[stamp.end() :]

        if text == self.label.rstrip():
            return ""
        if not text.startswith(self.label):
            return None
        text = text[len(self.label) :]

        if "]" in text and (level := _LEVEL_STAMP.match(text)):
            return text[level.end() :]
        return text


UNPREFIXED = Stream()

Groups = tuple[str, ...]
Shortcut = Callable[[str], Groups | None]


@dataclass(frozen=True, eq=False)
class LineForm:
    """A kind of line, and the reader's method that takes its pattern's groups."""

    trigger: str
    body: str
    method: Callable[..., None]
    mid_line: bool
    shortcut: Shortcut | None

    def behind_prefix(self) -> Pattern[str]:
        """Its first two groups are the fields of a Stream."""
        prefix = f"{_PREFIX}|.*?" if self.mid_line else _PREFIX
        return Pattern(f"^(?:{prefix})(?:{self.body})")


def on(
    trigger: str, pattern: str, mid_line: bool = False, shortcut: Shortcut | None = None
) -> Callable[[Callable[..., None]], LineForm]:
    """Call a method with the groups of `pattern`, for each line that starts with it once its prefix is gone.

    `trigger` finds those lines natively. Python runs for every line that it finds, so it must be rare in other text,
    and it cannot be anchored at the start, where the prefix is. `mid_line` also allows any text before the pattern.

    A match costs several times what string methods do. For a line that every passing test prints, `shortcut` gives the
    same groups for its commonest spelling, without a prefix, and None for any other.
    """

    def declare(method: Callable[..., None]) -> LineForm:
        return LineForm(trigger, pattern, method, mid_line, shortcut)

    return declare


def forms_of(reader: type) -> list[LineForm]:
    return [member for member in vars(reader).values() if isinstance(member, LineForm)]


def is_decimal(text: str) -> bool:
    whole, point, fraction = text.partition(".")
    return bool(point) and text.isascii() and whole.isdigit() and fraction.isdigit()


def until(end: Pattern[str], lines: Iterable[Line]) -> Iterator[Line]:
    for line in lines:
        if end.search(line.text):
            return
        yield line


def first_match(pattern: Pattern[str], lines: Iterable[Line]) -> Line | None:
    return next((line for line in lines if pattern.search(line.text)), None)


def non_blank(lines: Iterable[Line]) -> list[Line]:
    return [line for line in lines if line.text]


_COUNT = Pattern(r"(\d{1,9}) ([a-z]+)")


def counts_in(text: str) -> dict[str, int]:
    """The numbers of a summary such as `2 failed, 5 passed`, by the word after each."""
    return {match[2]: int(match[1]) for match in _COUNT.finditer(text)}

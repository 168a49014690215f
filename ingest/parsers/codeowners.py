"""GitHub's CODEOWNERS file. Its patterns are nearly gitignore's, but a gitignore library takes `docs/*` too deep."""

from dataclasses import dataclass

from ingest.parsers.patterns import Pattern, escape

MAX_LINE = 20_000  # characters
MAX_PATTERN = 1000
MAX_TRIED = 20_000  # characters of the patterns that one path nearly fits; only a hostile file has more

_WORD = Pattern(r"(?:\\.?|[^\s\\])+")  # a backslash keeps a space in it
_OWNER = Pattern(r"@\w[\w-]*(?:/\w[\w.-]*)?|[\w.%+'-]+@[\w-]+(?:\.[\w-]+)+")
_VALID_PATTERN = Pattern(r"(?:\\.|[^\\\[\]])+")
_PIECE = Pattern(r"\\.|\*+|\?|[^\\*?]+")
_ANY_FOLDERS = "(?:[^/]+/)*"


@dataclass(frozen=True)
class OwnerLine:
    number: int
    pattern: str
    owners: tuple[str, ...]  # with none, it leaves its files unowned
    plain_part: str  # the longest; every path that matches holds it

    @property
    def names(self) -> list[str]:
        return self.pattern.strip("/").split("/")

    @property
    def is_from_root(self) -> bool:
        return "/" in self.pattern.removesuffix("/") and self.names[0] != "**"

    @property
    def is_blanket(self) -> bool:
        """As `*` and `*.py` are: it names no file or folder."""
        return all(name.startswith("*") for name in self.names)

    def matches(self, path: str) -> bool:
        return bool(Pattern(self._expression()).fullmatch(path))

    def _expression(self) -> str:
        *folders, last = self.names
        expression = "" if self.is_from_root else _ANY_FOLDERS
        for name in folders:
            expression += _ANY_FOLDERS if name == "**" else f"{_name_expression(name)}/"
        expression += _name_expression(last)

        if self.pattern.endswith("/"):
            return f"{expression}/.+"
        if last == "*":
            return expression  # direct children only
        return f"{expression}(?:/.+)?"


@dataclass(frozen=True)
class Codeowners:
    lines: tuple[OwnerLine, ...]

    def line_for(self, path: str) -> OwnerLine | None:
        """The last that matches a file, whose path is from the repository's root."""
        tried = 0
        for line in reversed(self.lines):
            if line.plain_part not in path:
                continue
            if line.matches(path):
                return line
            tried += len(line.pattern)
            if tried > MAX_TRIED:
                break
        return None

    def has_at_root(self, name: str) -> bool:
        """Whether some line says that the root holds a file or folder of this name."""
        return any(line.is_from_root and line.names[0] == name for line in self.lines)


def read_codeowners(text: str) -> Codeowners:
    """A bad line is skipped, as GitHub skips it."""
    lines = []
    for number, line in enumerate(text.split("\n"), 1):
        words = _words(line.partition("#")[0])
        if words and _is_pattern(words[0]) and all(_OWNER.fullmatch(word) for word in words[1:]):
            pattern, *owners = words
            lines.append(OwnerLine(number, pattern, tuple(dict.fromkeys(owners)), _longest_plain_part(pattern)))
    return Codeowners(tuple(lines))


def _words(line: str) -> list[str]:
    if len(line) > MAX_LINE:
        return []
    return _WORD.findall(line) if "\\" in line else line.split()


def _is_pattern(word: str) -> bool:
    """Negation and ranges of characters are gitignore's alone."""
    if len(word) > MAX_PATTERN or word.startswith("!") or word == "/" or "//" in word or "***" in word:
        return False
    return bool(_VALID_PATTERN.fullmatch(word))


def _longest_plain_part(pattern: str) -> str:
    parts = pattern.replace("?", "*").replace("\\", "*").split("*")
    return max((part.strip("/") for part in parts), key=len)


def _name_expression(name: str) -> str:
    return "".join(_piece_expression(piece) for piece in _PIECE.findall(name))


def _piece_expression(piece: str) -> str:
    if piece.startswith("*"):
        return "[^/]*"
    if piece == "?":
        return "[^/]"
    return escape(piece.removeprefix("\\"))

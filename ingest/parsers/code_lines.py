"""The code on a patch's lines, without comments and docstrings. What is in doubt counts as code."""

import keyword
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ingest.parsers.patterns import Pattern

_PYTHON = Pattern(r"\.(?:py|pyi)$")
_HASH = Pattern(
    r"\.(?:sh|bash|ya?ml|toml|cfg|ini|cmake|bzl|rb)$"
    r"|(?:^|/)(?:Dockerfile[^/]*|Makefile|CMakeLists\.txt|BUILD|(?:requirements|constraints)[^/]*(?:/[^/]+)?\.txt)$"
)
_SLASHES = Pattern(r"\.(?:c|cc|cpp|cxx|cu|cuh|h|hh|hpp|hip|go|rs|java|kt|scala|cs|swift|[cm]?[jt]sx?|proto)$")
# Comments that a tool obeys.
_DIRECTIVE = Pattern(r"^#!|\b(?:type: |noqa|pragma|coding[:=]|syntax=|go:\w|\+build|@ts-|CHECK\S*:|RUN:|SBATCH)")
_QUOTES = ('"""', "'''")
_KEYWORDS = frozenset({*keyword.kwlist, *keyword.softkwlist, "type"})
_CONTINUES = ("(", "[", ",", "=", "\\", "+")


def code_of(path: str, lines: Sequence[str], heading: str = "") -> list[str]:
    """One for each line of one side of a hunk, empty where it has none. `heading` follows the hunk's numbers."""
    if _PYTHON.search(path):
        return list(_of_python(lines, is_in_text=_toggles(heading)))
    if _HASH.search(path):
        return [_before_comment(line, "#") for line in lines]
    if _SLASHES.search(path):
        return list(_of_slashes(lines))
    return [line or " " for line in lines]  # in data, even a blank line may matter


def _of_python(lines: Sequence[str], is_in_text: bool) -> Iterator[str]:
    """Text is a long string that the program uses, such as a prompt."""
    is_in_docstring = False
    previous = ""
    for line in lines:
        bare = line.strip()
        code = ""
        if is_in_text:
            code = line or " "
            is_in_text = not _toggles(bare)
        elif is_in_docstring:
            code = line if bare.startswith(">>>") else ""
            is_in_docstring = not _toggles(bare)
        elif bare.removeprefix("r").startswith(_QUOTES) and not previous.endswith(_CONTINUES):
            # Quotes that stand alone may as well end a docstring that began above the hunk.
            is_in_docstring = _toggles(bare) and (bare not in _QUOTES or previous.endswith(":"))
        elif not _is_prose(bare):
            code = _before_comment(line, "#")
            is_in_text = _toggles(code)
        previous = code or previous
        yield code


def _of_slashes(lines: Sequence[str]) -> Iterator[str]:
    is_in_comment = False
    for line in lines:
        bare = line.strip()
        goes_on = bare in ("*", "*/") or (bare.startswith("* ") and _is_prose(bare))
        if is_in_comment or goes_on or bare.startswith("/*"):
            _comment, end, rest = bare.partition("*/")
            is_in_comment = not end and (is_in_comment or not goes_on)
            yield rest
        else:
            yield _before_comment(line, "//").strip()


def _toggles(line: str) -> bool:
    return any(line.count(quotes) % 2 for quotes in _QUOTES)


def _is_prose(line: str) -> bool:
    """Code never has two plain words in a row."""
    for mark in "#'\"":
        line = line.partition(mark)[0]
    are_plain = [word.rstrip(".").isalpha() and word not in _KEYWORDS for word in line.split()]
    return any(one and other for one, other in pairwise(are_plain))


def _before_comment(line: str, mark: str) -> str:
    start = line.find(mark)
    while start >= 0:
        before = line[:start]
        is_quoted = before.count('"') % 2 or before.count("'") % 2
        if not is_quoted and not before[-1:].strip():
            return line.rstrip() if _DIRECTIVE.search(line[start:]) else before.rstrip()
        start = line.find(mark, start + 1)
    return line.rstrip()

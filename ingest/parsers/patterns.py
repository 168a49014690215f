"""The one regular expression engine. RE2 takes time in proportion to the text, so no input can hang a process.

Python's `re` backtracks, and a test keeps it out of the source. RE2's syntax differs in a few ways:

- there is no look-around, back-reference, or possessive or atomic group;
- `\\w`, `\\d`, `\\s` and `\\b` know only ASCII, and `\\pL` is any letter;
- a character is written `\\x{2028}`, and `$` does not match before a final line feed;
- flags go in the pattern, as in `(?i)`.

A single search goes straight to the package's binding of RE2, since its imitation of `re` costs more than the search.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, AnyStr, Generic, Protocol, TypeVar

import re2
from re2 import _re2 as binding

SET_MEMORY_BYTES = 16 * 2**20  # for the states that a set remembers; with too little it keeps working them out again

PatternError = re2.error
Text_co = TypeVar("Text_co", str, bytes, covariant=True)
Span = tuple[int, int]  # in bytes

_NO_SPAN = (-1, -1)
_ANYWHERE = binding.RE2.Anchor.UNANCHORED
_AT_START = binding.RE2.Anchor.ANCHOR_START
_WHOLE = binding.RE2.Anchor.ANCHOR_BOTH


class Match(Protocol[Text_co]):
    """As in `re`, a group that took no part is None."""

    def __getitem__(self, group: int | str) -> Text_co | Any: ...

    def groups(self, default: Any = None) -> tuple[Text_co | Any, ...]: ...

    def groupdict(self) -> Mapping[str, Text_co | Any]: ...

    def start(self, group: int = 0) -> int: ...

    def end(self, group: int = 0) -> int: ...


class _SingleMatch(Generic[AnyStr]):
    """Decodes only the groups and positions that are asked for."""

    __slots__ = ("_data", "_numbers", "_spans", "_text")

    def __init__(self, text: AnyStr, data: bytes, spans: list[Span], numbers: Mapping[str, int]) -> None:
        self._text: AnyStr = text
        self._data = data  # the text as RE2 saw it
        self._spans = spans
        self._numbers = numbers  # of the named groups

    def __getitem__(self, group: int | str) -> AnyStr | Any:
        start, end = self._spans[self._numbers[group] if isinstance(group, str) else group]
        if start < 0:
            return None
        found = self._data[start:end]
        return found if self._text is self._data else found.decode()

    def groups(self, default: Any = None) -> tuple[AnyStr | Any, ...]:
        found = [self[number] for number in range(1, len(self._spans))]
        return tuple([default if group is None else group for group in found])

    def groupdict(self) -> Mapping[str, AnyStr | Any]:
        return {name: self[number] for name, number in self._numbers.items()}

    def start(self, group: int = 0) -> int:
        return self._position(self._spans[group][0])

    def end(self, group: int = 0) -> int:
        return self._position(self._spans[group][1])

    def _position(self, offset: int) -> int:
        if offset < 0 or len(self._text) == len(self._data):
            return offset
        return binding.BytesToCharLen(self._data, 0, offset)


class Pattern(Generic[AnyStr]):
    """A pattern of bytes matches byte by byte, so the text may be in any encoding."""

    def __init__(self, source: AnyStr) -> None:
        options = re2.Options()
        options.log_errors = False
        if isinstance(source, bytes):
            options.encoding = re2.Options.Encoding.LATIN1
        self.source: AnyStr = source
        self._compiled = re2.compile(source, options)
        self._spans_in = self._compiled._regexp.Match
        self._numbers = self._compiled.groupindex

    @property
    def group_names(self) -> list[str]:
        return list(self._numbers)

    @property
    def group_count(self) -> int:
        return self._compiled.groups

    def search(self, text: AnyStr) -> Match[AnyStr] | None:
        return self._first(_ANYWHERE, text)

    def match(self, text: AnyStr) -> Match[AnyStr] | None:
        return self._first(_AT_START, text)

    def fullmatch(self, text: AnyStr) -> Match[AnyStr] | None:
        return self._first(_WHOLE, text)

    def end_of_match(self, data: bytes, start: int, limit: int) -> int | None:
        """Of one that begins at `start` and stays before `limit`. Nothing is copied."""
        if start > limit:
            return None
        end = self._spans_in(_AT_START, data, start, limit)[0][1]
        return None if end < 0 else end

    def finditer(self, text: AnyStr) -> Iterator[Match[AnyStr]]:
        return self._compiled.finditer(_encodable(text))

    def findall(self, text: AnyStr) -> list[AnyStr]:
        """The whole matches, whatever groups the pattern has."""
        return [match[0] for match in self.finditer(text)]

    def split(self, text: AnyStr, maxsplit: int = 0) -> list[AnyStr]:
        return self._compiled.split(_encodable(text), maxsplit)

    def sub(self, replacement: AnyStr | Callable[[Match[AnyStr]], AnyStr], text: AnyStr, count: int = 0) -> AnyStr:
        """A replacement that is text is taken as it stands. To use groups, pass a function."""
        if callable(replacement):
            return self._compiled.sub(replacement, _encodable(text), count)
        return self._compiled.sub(lambda _match: replacement, _encodable(text), count)

    def _first(self, anchor: object, text: AnyStr) -> Match[AnyStr] | None:
        data = text if isinstance(text, bytes) else text.encode("utf-8", "replace")
        spans = self._spans_in(anchor, data, 0, len(data))
        return None if spans[0] == _NO_SPAN else _SingleMatch(text, data, spans, self._numbers)


class PatternSet:
    """Many patterns, searched for at once, for less than one `Pattern.search` costs."""

    def __init__(self, sources: Iterable[str]) -> None:
        options = re2.Options()
        options.log_errors = False
        options.max_mem = SET_MEMORY_BYTES

        self._compiled = re2.Set.SearchSet(options)
        for source in sources:
            self._compiled.Add(source)
        self._compiled.Compile()

    def matching(self, text: str) -> list[int]:
        """The positions of the patterns that are found in the text, in order."""
        return sorted(self._compiled.Match(text.encode("utf-8", "replace")) or ())


def escape(text: str) -> str:
    return re2.escape(_encodable(text))


def _encodable(text: AnyStr) -> AnyStr:
    """RE2 reads UTF-8, which has no place for the half surrogate pairs that JSON can hold."""
    if isinstance(text, bytes) or text.isascii():
        return text
    return text.encode(errors="replace").decode()

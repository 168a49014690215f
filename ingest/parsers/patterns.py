"""The one regular expression engine. RE2 takes time in proportion to the text, so no input can hang a process.

Python's `re` backtracks, and a test keeps it out of the source. RE2's syntax differs in a few ways:

- there is no look-around, back-reference, or possessive or atomic group;
- `\\w`, `\\d`, `\\s` and `\\b` know only ASCII, and `\\pL` is any letter;
- a character is written `\\x{2028}`, and `$` does not match before a final line feed;
- flags go in the pattern, as in `(?i)`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, AnyStr, Generic, Protocol, TypeVar

import re2

SET_MEMORY_BYTES = 16 * 2**20  # for the states that a set remembers; with too little it keeps working them out again

PatternError = re2.error
Text_co = TypeVar("Text_co", str, bytes, covariant=True)


class Match(Protocol[Text_co]):
    """As in `re`, a group that took no part is None."""

    def __getitem__(self, group: int | str) -> Text_co | Any: ...

    def groups(self, default: Any = None) -> tuple[Text_co | Any, ...]: ...

    def groupdict(self) -> Mapping[str, Text_co | Any]: ...

    def start(self, group: int = 0) -> int: ...

    def end(self, group: int = 0) -> int: ...


class Pattern(Generic[AnyStr]):
    """A pattern of bytes matches byte by byte, so the text may be in any encoding."""

    def __init__(self, source: AnyStr) -> None:
        options = re2.Options()
        options.log_errors = False
        if isinstance(source, bytes):
            options.encoding = re2.Options.Encoding.LATIN1
        self.source: AnyStr = source
        self._compiled = re2.compile(source, options)

    @property
    def group_names(self) -> list[str]:
        return list(self._compiled.groupindex)

    def search(self, text: AnyStr) -> Match[AnyStr] | None:
        return self._compiled.search(_encodable(text))

    def match(self, text: AnyStr) -> Match[AnyStr] | None:
        return self._compiled.match(_encodable(text))

    def fullmatch(self, text: AnyStr) -> Match[AnyStr] | None:
        return self._compiled.fullmatch(_encodable(text))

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
        return sorted(self._compiled.Match(text.encode(errors="replace")) or ())


def escape(text: str) -> str:
    return re2.escape(_encodable(text))


def _encodable(text: AnyStr) -> AnyStr:
    """RE2 reads UTF-8, which has no place for the half surrogate pairs that JSON can hold."""
    if isinstance(text, bytes) or text.isascii():
        return text
    return text.encode(errors="replace").decode()

"""Which command of a step's script printed which result, for tools that do not print their arguments.

Results come in the order of their commands, but a command may print none, and other programs may print more. Of all
the ways to pair them, those that assume the fewest such accidents count. A result gets what they all agree on.
"""

import math
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from ingest.parsers.logs.benchmarks.commands import Tool, call_in
from ingest.parsers.logs.benchmarks.shell import Command, Script
from ingest.parsers.patterns import Pattern

MAX_PAIRINGS = 50_000  # results times sources, in one step
ACCIDENT = 2
UNEXPLAINED = 3  # a result for which the script has no command left

_SHOWS_A_FILE = Pattern(r"(?:cat|tail|head|grep) [^<>]*$")
_PRINTS_NO_RESULT = Pattern(
    r"(?:echo|printf|cd|set|export|unset|read|sleep|mkdir|rm|cp|mv|ls|kill|pkill|wait|curl|pip3?|nvidia-smi|date|exit"
    r"|true|break|continue|test|fi|esac|case|cat|shell:)(?: |$)|(?:(?:el)?if )?\[|[}:]|.* --help\b"
)
_REDIRECTED = Pattern(r"(?:[^2>]|\S2)>>? *([^&\s>]+)")

Settings = dict[str, str]
Fits = Callable[[Settings], bool]  # whether a result can be that of a command with these settings


class _Kind(Enum):
    BENCHMARK = auto()
    FILE = auto()  # which may hold any run's result, such as a baseline's
    OTHER = auto()
    NOTHING = auto()


class _Source(NamedTuple):
    kind: _Kind
    settings: Settings
    may_be_silent: bool = True


class Verdict(NamedTuple):
    settings: Settings
    doubt: str = ""  # why the result is not to be kept


class Plan:
    """What in one script may print one tool's results."""

    def __init__(self, script: Script, tool: Tool, has_failed: bool) -> None:
        self._has_failed = has_failed
        self._sources: list[_Source] = []
        self._is_in_order = script.is_whole
        self._is_whole = script.is_whole
        self._stops_at_failure = has_failed
        self._unshown = 0  # outputs that went to files since a file was last shown

        for command in script.commands:
            self._note(command, tool)
        self._sources.append(_Source(_Kind.NOTHING, {}))

    def _note(self, command: Command, tool: Tool) -> None:
        text = command.text
        call = None if text.startswith(("echo ", "printf ")) else call_in(text)
        if call:
            if call.tool == tool:
                self._note_benchmark(command, call.settings)
        elif _SHOWS_A_FILE.match(text):
            self._is_in_order &= self._unshown <= 1
            self._unshown = 0
            self._sources.append(_Source(_Kind.FILE, {}))
        elif not (_PRINTS_NO_RESULT.match(text) or text.endswith("&")):
            self._sources.append(_Source(_Kind.OTHER, {}))

    def _note_benchmark(self, command: Command, settings: Settings) -> None:
        redirected = _REDIRECTED.search(command.text)
        if redirected and redirected[1] == "/dev/null":
            return

        self._unshown += bool(redirected)
        self._is_in_order &= command.is_counted and not command.text.endswith("&")
        self._stops_at_failure &= command.ends_script_if_it_fails

        # In `a || b`, the first may be the one that printed nothing.
        earlier = self._sources[-1] if self._sources else None
        if command.is_fallback and earlier and earlier.kind == _Kind.BENCHMARK:
            self._sources[-1] = earlier._replace(may_be_silent=True)
        self._sources.append(_Source(_Kind.BENCHMARK, settings, command.is_conditional or bool(redirected)))

    def verdicts(self, results: Sequence[Fits]) -> list[Verdict]:
        benchmarks = [source for source in self._sources if source.kind == _Kind.BENCHMARK]
        if not benchmarks or not self._is_whole or len(results) * len(self._sources) > MAX_PAIRINGS:
            return [Verdict({}) for _ in results]
        if not self._is_in_order:
            return [Verdict(_shared([each for each in benchmarks if fits(each.settings)])) for fits in results]

        are_some_missing = len(results) < sum(not source.may_be_silent for source in benchmarks)
        return [_verdict(sources, are_some_missing) for sources in self._likeliest_sources(results)]

    def _likeliest_sources(self, results: Sequence[Fits]) -> list[list[_Source]]:
        """For each result. A state is how many results have been printed, and how many sources are done with."""
        count = len(results)
        width = len(self._sources)
        printing = [[self._cost_of_printing(source, fits) for source in self._sources] for fits in results]
        printing.append([math.inf] * width)

        def moves(printed: int, done: int) -> list[tuple[float, int, int]]:
            source = self._sources[done]
            is_excused = source.may_be_silent or (self._stops_at_failure and printed == count)
            passing = (0 if is_excused else ACCIDENT, printed, done + 1)
            if printing[printed][done] == math.inf:
                return [passing]
            return [passing, (printing[printed][done], printed + 1, done + (source.kind == _Kind.BENCHMARK))]

        to_end = [[math.inf] * (width + 1) for _ in range(count + 1)]
        to_end[count][width] = 0
        states = [(printed, done) for printed in range(count + 1) for done in range(width)]
        for printed, done in reversed(states):
            to_end[printed][done] = min(cost + to_end[row][column] for cost, row, column in moves(printed, done))

        found: list[list[_Source]] = [[] for _ in results]
        reached = {(0, 0)}
        for printed, done in states:
            for cost, row, column in moves(printed, done) if (printed, done) in reached else ():
                if cost + to_end[row][column] == to_end[printed][done]:
                    reached.add((row, column))
                    if row > printed:
                        found[printed].append(self._sources[done])
        return found

    def _cost_of_printing(self, source: _Source, fits: Fits) -> float:
        if source.kind == _Kind.BENCHMARK:
            return 0 if fits(source.settings) else math.inf
        if source.kind == _Kind.FILE and self._has_failed:  # it may be all that was printed
            return 0
        return UNEXPLAINED if source.kind == _Kind.NOTHING else ACCIDENT


def _verdict(sources: Sequence[_Source], are_some_missing: bool) -> Verdict:
    """What the commands share is a name for a result only if it is in the same doubt every night."""
    if any(source.kind == _Kind.FILE for source in sources):
        return Verdict({}, "it may come from a file that the script shows, and not from this run")
    if are_some_missing and any(source.settings != sources[0].settings for source in sources):
        return Verdict({}, "a command of its step gave no result, so it is not known whose this is; add `set -x`")
    return Verdict(_shared(sources))


def _shared(sources: Sequence[_Source]) -> Settings:
    first = sources[0].settings if sources else {}
    return {name: value for name, value in first.items() if all(each.settings.get(name) == value for each in sources)}

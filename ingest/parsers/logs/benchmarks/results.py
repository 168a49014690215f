"""What the readers find, and how results that share their settings are kept apart."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from ingest.parsers.logs.kept import Kept
from ingest.parsers.types import Better, FormerName, Metric
from ingest.parsers.units import conversion

MAX_SERIES = 2000  # from one log
MAX_RESULTS = 2 * MAX_SERIES  # some repeat others, or measured nothing
MAX_NOTICES = 5
MAX_LIKE_RESULTS = 50  # among which a copy's original is looked for
COARSE_RATE = 0.1  # below it, two decimals leave one digit: from 0.04 to 0.03 may be no change at all

NUMBER = r"\d{1,20}(?:\.\d{1,20})?(?:[eE][+-]?\d{1,2})?"


class Figure(NamedTuple):
    name: str
    value: float
    unit: str
    better: Better | None
    last_digit: float  # what one more in the last printed place would add

    @classmethod
    def printed(cls, name: str, text: str, unit: str, better: Better | None, factor: float = 1) -> "Figure":
        """`text` is a NUMBER."""
        digits, _, exponent = text.lower().partition("e")
        places = len(digits.partition(".")[2]) - int(exponent or 0)
        return cls(name, float(text) * factor, unit, better, 10.0**-places * factor)


@dataclass(slots=True)
class Result:
    """One run of one benchmark. With no figures it only keeps its place, so that the next does not take its series."""

    benchmark: str
    settings: dict[str, str]
    line: int
    figures: list[Figure] = field(default_factory=list)
    may_be_a_copy: bool = True  # False where a second run can give the very same figures
    is_disowned: bool = False  # it is not known to be of this run, or of which command
    former_names: dict[str, FormerName] = field(default_factory=dict)  # by the figures' names


class Results:
    def __init__(self, problems: list[str]) -> None:
        self.problems = problems
        self.notices: list[str] = []  # of what the job did not measure, which is no fault in reading it
        self._metrics = Kept[Metric]("figures of benchmarks", MAX_SERIES, problems)
        self._found: list[Result] = []
        self._unmeasured = 0
        self._has_turned_away = False

    @property
    def is_full(self) -> bool:
        """Readers then skip their work."""
        return self._has_turned_away

    def add(self, result: Result) -> None:
        if len(self._found) < MAX_RESULTS:
            self._found.append(result)
        else:
            self._has_turned_away = True

    def not_measured(self, what: str, line: int, why: str) -> None:
        self._unmeasured += 1
        if self._unmeasured <= MAX_NOTICES:
            self.notices.append(f"The {what} at line {line:,} was not measured: {why}.")

    def cut_short(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems.append(problem)

    def metrics(self) -> list[Metric]:
        seen: Counter[tuple[object, ...]] = Counter()
        for result in self._without_copies():
            if result.is_disowned:
                continue
            identity = (result.benchmark, *sorted(result.settings.items()))
            seen[identity] += 1
            settings = result.settings | {"block": str(seen[identity])} if seen[identity] > 1 else result.settings
            for figure in result.figures:
                if math.isfinite(figure.value):
                    self._metrics.add(_metric(result, figure, settings))

        if self._has_turned_away and not self._metrics.has_overflowed:
            self.problems.append(self._metrics.problem)
        if self._unmeasured > MAX_NOTICES:
            self.notices.append(f"Of its other benchmarks, {self._unmeasured - MAX_NOTICES:,} more went unmeasured.")
        return self._metrics.items

    def _without_copies(self) -> list[Result]:
        """Scripts print a result again at their end, often without the lines that gave its settings."""
        originals = []
        with_same_figures: dict[tuple[object, ...], list[Result]] = defaultdict(list)
        for result in sorted(self._found, key=lambda result: result.line):
            earlier = with_same_figures[result.benchmark, *result.figures]
            is_copy = any(result.settings.items() <= each.settings.items() for each in earlier[-MAX_LIKE_RESULTS:])
            if not (is_copy and result.figures and result.may_be_a_copy):
                originals.append(result)
                if result.figures:
                    earlier.append(result)
        return originals


def _metric(result: Result, figure: Figure, settings: dict[str, str]) -> Metric:
    unit, factor = conversion(figure.name, figure.unit)
    return Metric(
        str(result.benchmark),
        figure.name,
        figure.value * factor,
        unit,
        figure.better,
        parameters=dict(settings),
        line=result.line,
        last_digit=figure.last_digit * factor,
        former_name=result.former_names.get(figure.name),
    )

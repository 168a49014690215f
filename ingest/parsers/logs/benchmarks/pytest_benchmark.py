"""The tables that pytest-benchmark prints at the end of a session, one for each group."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ingest.parsers.logs.benchmarks.place import Place, Reader, behind
from ingest.parsers.logs.benchmarks.results import MAX_RESULTS, Figure, Result, Results
from ingest.parsers.logs.scan import Trigger
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Better

MAX_LINES = MAX_RESULTS + 100  # of one table
_RULE = "-" * 20

_HEADER = Pattern(r"Name \(time in ([num]?s)\) +(.+)$")
_TITLE = Pattern(r"benchmark ['\"](.+)['\"]: \d+ tests")
_COLUMN = Pattern(r"OPS \([KM]ops/s\)|\S+")
_DECIMAL = r"\d[\d,]{0,24}\.\d{4}"
_WITH_RATIO = r"(?: \((?:>?[\d.]+|inf)\))?"
_CELLS = {"Outliers": r"\d+;\d+", "Outliers(*)": r"\d+;\d+", "Rounds": r"\d+", "Iterations": r"\d+"}
_STATISTICS = ("Min", "Max", "Mean", "StdDev", "Median", "IQR", "OPS", "OPS (Kops/s)", "OPS (Mops/s)")
# The first that is printed. The median is what is read from its JSON.
_TIMES = {"Median": "time", "Mean": "mean_time", "Min": "min_time"}
_RATES = {"OPS": 1, "OPS (Kops/s)": 1e3, "OPS (Mops/s)": 1e6}

_THIS_RUN = " (NOW)"
_NO_NAME = Pattern(r"NOW|\?{4}|\d{4}")  # under --benchmark-name=trial


class _Table(NamedTuple):
    line: int
    prefix: str
    group: str
    unit: str
    columns: list[str]


class _Case(NamedTuple):
    name: str
    group: str
    line: int
    figure: Figure


class PytestBenchmarkReader(Reader):
    def __init__(self, place: Place, results: Results) -> None:
        super().__init__(place, results)
        self._tables: list[_Table] = []  # of one session; they can be longer than what can be seen ahead
        self._step = place.step

    @property
    def triggers(self) -> list[Trigger]:
        return [(r"Name \(time in ", self._header), (r"Outliers: 1 Standard Deviation from Mean", self._legend)]

    def _header(self, text: str) -> None:
        header = _HEADER.search(text)
        if not header or self.place.is_quoted(text[: header.start()]) or self.results.is_full:
            return
        if self._step is not self.place.step:
            self.finish()
            self._step = self.place.step

        columns = _COLUMN.findall(header[2])
        is_known = len(set(columns)) == len(columns) and set(columns) <= {*_CELLS, *_STATISTICS}
        if is_known and len(self._tables) < MAX_RESULTS:
            title = _TITLE.search(next(self.log.before(1), ""))
            group = title[1] if title else ""
            self._tables.append(_Table(self.log.number, text[: header.start()], group, header[1], columns))

    def _legend(self, _text: str) -> None:
        self.finish()

    def finish(self) -> None:
        cases: list[_Case] = []
        for table in self._tables:
            if len(cases) <= MAX_RESULTS:
                cases += self._cases(table)
        self._tables = []

        in_session = Counter(case.name for case in cases)
        in_group = Counter((case.name, case.group) for case in cases)
        for case in cases:
            if in_group[case.name, case.group] > 1:  # rows are sorted by time, so their order cannot tell
                why = "another has its name; run pytest with --benchmark-name=long"
                self.results.not_measured("benchmark", case.line, why)
            else:
                settings = {"group": case.group} if case.group and in_session[case.name] > 1 else {}
                self.results.add(Result(case.name, settings, case.line, [case.figure]))

    def _cases(self, table: _Table) -> Iterator[_Case]:
        cells = [f" +({_CELLS[name]})" if name in _CELLS else f" +({_DECIMAL}){_WITH_RATIO}" for name in table.columns]
        row = Pattern(r"(\S.*?) " + "".join(cells))

        lines = self.log.passage(table.line + 2, table.line + MAX_LINES)
        for number in range(lines.first, lines.last + 1 if lines.first == table.line + 2 else 0):
            text = behind(table.prefix, lines.text(number)) or ""
            if text.startswith((_RULE, "##[")) or "Name (time in " in text:
                return

            match = row.fullmatch(text)
            if not match:
                continue
            name, *values = match.groups()
            name = name.rstrip().removesuffix(_THIS_RUN)
            is_saved_run = name.endswith(")")  # a test's name ends in a word or a square bracket
            figure = _figure(dict(zip(table.columns, values, strict=True)), table.unit)
            if figure and figure.value and not is_saved_run and not _NO_NAME.fullmatch(name):
                yield _Case(name, table.group, number, figure)


def _figure(cells: dict[str, str], unit: str) -> Figure | None:
    for column, name in _TIMES.items():
        if column in cells:
            return Figure.printed(name, cells[column].replace(",", ""), unit, Better.LOWER)
    for column, factor in _RATES.items():
        if column in cells:
            return Figure.printed("ops", cells[column].replace(",", ""), "ops/s", Better.HIGHER, factor)
    return None

"""Google Benchmark's console table. Its rows come one by one, with whatever the program prints between them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from ingest.parsers.logs.benchmarks.place import Place, Reader, behind, process_of
from ingest.parsers.logs.benchmarks.results import MAX_RESULTS, NUMBER, Figure, Result, Results
from ingest.parsers.logs.benchmarks.stable_names import stable_name
from ingest.parsers.logs.causes.steps import LoggedStep
from ingest.parsers.logs.scan import Trigger
from ingest.parsers.patterns import Pattern
from ingest.parsers.redact import redact_text
from ingest.parsers.types import Better
from ingest.parsers.units import direction

MAX_ROWS = 50_000  # of one table, with its repetitions
MAX_OLD_ROWS = 400  # of a table with its unit in the header, whose rows no trigger can find
MAX_PROCESSES = 256
LINES_TO_PROGRAM = 3
MAX_QUOTED = 100  # characters of a case's name or error, in a notice
SMOKE_TEST_S = 1e-3  # one iteration that is shorter only shows that the benchmark runs

_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_UNIT = "(ns|us|ms|s)"
_HEADER = Pattern(rf"Benchmark +(Time)(?:\({_UNIT}\))? +CPU(?:\(\w+\))? +Iterations(.*)$")
_ROW = Pattern(rf"(\S.*?) +({NUMBER}) {_UNIT} +({NUMBER}) {_UNIT} +(\d{{1,19}})( .*)?")
_OLD_ROW = Pattern(rf"(\S+) +({NUMBER})() +({NUMBER})() +(\d{{1,19}})( .*)?")
_ONE_DIGIT = "0.00"  # how such a time begins; from 0.004 to 0.003 may be no change at all
_ERROR = Pattern(r"(\S.*?) +ERROR OCCURRED: '(.*?)'?$")
_PROGRAM = Pattern(r"Running (\S+)$")

_COUNTER = Pattern(rf"({NUMBER})([kMGTP]|[KMGTP]i|[munp])?(/s|s)")
_OLD_BYTES = Pattern(r"(\S+)B/s")
_OLD_ITEMS = Pattern(r"(\S+) items/s")
_POWERS = {"p": -4, "n": -3, "u": -2, "m": -1, "": 0, "k": 1, "K": 1, "M": 2, "G": 3, "T": 4, "P": 5}
_RATE_UNITS = {"bytes_per_second": "B/s", "items_per_second": "items/s"}


class _Row(NamedTuple):
    name: str
    line: int
    iterations: int  # in an aggregate, the number of repetitions
    figures: list[Figure]


@dataclass(slots=True)
class _Table:
    step: LoggedStep
    prefix: str
    settings: dict[str, str]
    time_ends_at: int  # the column
    counters: list[str]  # their names, where they are columns
    rows: list[_Row] = field(default_factory=list)


@dataclass(slots=True)
class _Program:
    name: str
    settings: dict[str, str] = field(default_factory=dict)  # of the tables that follow its name
    has_table: bool = False


class GoogleBenchmarkReader(Reader):
    def __init__(self, place: Place, results: Results) -> None:
        super().__init__(place, results)
        self._tables: dict[str, _Table] = {}  # by their processes
        self._programs: dict[str, list[_Program]] = {}  # likewise
        self._failed: set[str] = set()  # the cases whose error has been told
        self._step = place.step

    @property
    def triggers(self) -> list[Trigger]:
        return [
            (r"Run on \(\d+ X ", self._context),
            (r"CPU(\(.s\))? +Iterations", self._header),
            (r"\d [num]?s +[\d.e+]+ [num]?s +\d", self._row),
            (r" ERROR OCCURRED: '", self._error),
        ]

    def _leave_earlier_steps(self) -> None:
        if self._step is not self.place.step:
            self.finish()
            self._step = self.place.step

    def _context(self, text: str) -> None:
        self._leave_earlier_steps()
        process = process_of(text)
        lines = [line for line in self.log.before(LINES_TO_PROGRAM) if process_of(line) == process]
        program = next(filter(None, map(_PROGRAM.search, lines)), None)
        if len(self._programs) < MAX_PROCESSES or process in self._programs:
            programs = self._programs.setdefault(process, [])
            if len(programs) < MAX_RESULTS:
                programs.append(_Program(stable_name("/" + program[1].rpartition("/")[2]) if program else ""))

    def _header(self, text: str) -> None:
        header = _HEADER.search(text)
        if not header or self.place.is_quoted(text[: header.start()]) or self.results.is_full:
            return

        self._leave_earlier_steps()
        process = process_of(text)
        self._end(process)
        if len(self._tables) >= MAX_PROCESSES:
            self._end(next(iter(self._tables)))

        program = self._programs.setdefault(process, [_Program("")])[-1]
        program.has_table = True
        table = self._tables[process] = _Table(
            self.place.step,
            prefix=text[: header.start()],
            settings=program.settings,
            time_ends_at=header.end(1) - header.start(),
            counters=[] if "UserCounters..." in header[3] else header[3].split(),
        )
        if header[2]:
            self._old_rows(table, header[2])

    def _old_rows(self, table: _Table, unit: str) -> None:
        for number, line in enumerate(self.log.after(MAX_OLD_ROWS), self.log.number + 1):
            text = behind(table.prefix, line) or ""
            if match := _OLD_ROW.fullmatch(text):
                table.rows.append(_row_of(match.groups(""), number, table, unit))
            elif not text.startswith("---"):
                return

    def _table_of(self, text: str) -> _Table | None:
        table = self._tables.get(process_of(text)) if self._tables else None
        return table if table and table.step is self.place.step else None

    def _row(self, text: str) -> None:
        table = self._table_of(text)
        match = _ROW.fullmatch(behind(table.prefix, text) or "") if table else None
        if not (table and match) or len(table.rows) >= MAX_ROWS:
            return

        # A name may hold spaces, but so does what the program printed without ending its line.
        is_aligned = abs(match.end(3) - table.time_ends_at) <= 1
        if is_aligned or " " not in match[1].replace(", ", ""):
            table.rows.append(_row_of(match.groups(""), self.log.number, table))

    def _error(self, text: str) -> None:
        table = self._table_of(text)
        error = _ERROR.match(behind(table.prefix, text) or "") if table else None
        if error and error[1] not in self._failed and len(self._failed) < MAX_ROWS:
            self._failed.add(error[1])
            name, message = (redact_text(part)[:MAX_QUOTED] for part in error.groups())
            self.results.not_measured(f"benchmark {name}", self.log.number, f"it reported the error '{message}'")

    def _end(self, process: str) -> None:
        if table := self._tables.pop(process, None):
            for name, rows in _cases(table.rows).items():
                self.results.add(Result(name, table.settings, rows[0].line, _medians(rows)))

    def finish(self) -> None:
        for process in list(self._tables):
            self._end(process)
        for programs in self._programs.values():
            _name_tables(programs)
        self._programs = {}


def _name_tables(programs: list[_Program]) -> None:
    """A program's name goes to standard error, which a log may hold after its table rather than before."""
    names = [program.name for program in programs]
    if not names[0] and programs[0].has_table and not programs[-1].has_table:
        names = names[1:]
    for program, name in zip(programs, names, strict=False):
        if name:
            program.settings["program"] = name


def _row_of(groups: tuple[str, ...], line: int, table: _Table, unit: str = "") -> _Row:
    name, real, real_unit, cpu, cpu_unit, iterations, rest = groups
    figures = [
        Figure.printed("real_time", real, "s", Better.LOWER, _SECONDS[real_unit or unit]),
        Figure.printed("cpu_time", cpu, "s", Better.LOWER, _SECONDS[cpu_unit or unit]),
        *_counters(rest, table.counters),
    ]
    is_smoke_test = iterations == "1" and figures[0].value < SMOKE_TEST_S and "/iterations:1" not in name
    coarse = [key for key, text in (("real_time", real), ("cpu_time", cpu)) if text.startswith(_ONE_DIGIT)]
    figures = [figure for figure in figures if figure.name not in coarse]
    return _Row(name, line, int(iterations), [] if is_smoke_test else figures)


def _counters(text: str, columns: list[str]) -> Iterator[Figure]:
    """Rates, and their inverses. Any other counter may as well be a size or a setting."""
    binary = {"bytes_per_second"}  # counted in 1,024s, which older releases do not mark with an `i`
    if columns:
        cells = dict(zip(columns, text.split(), strict=False))
    else:
        cells = {name: value for name, _, value in (word.partition("=") for word in text.split())}
        for name, pattern in (("bytes_per_second", _OLD_BYTES), ("items_per_second", _OLD_ITEMS)):
            if (old := pattern.search(text)) and "=" not in old[1]:
                cells[name] = old[1] + "/s"
                binary.add(name)

    for name, cell in cells.items():
        if not (match := _COUNTER.fullmatch(cell)):
            continue
        value, prefix, per = match.groups("")
        is_binary = prefix.endswith("i") or name in binary
        factor = (1024.0 if is_binary else 1000.0) ** _POWERS[prefix[:1]]
        if per == "s":
            yield Figure.printed(name, value, "s", Better.LOWER, factor)
        else:
            unit = _RATE_UNITS.get(name, "1/s")
            yield Figure.printed(name, value, unit, direction(name, unit), factor)


def _cases(rows: list[_Row]) -> dict[str, list[_Row]]:
    """Each benchmark's repetitions, or the median that was printed of them."""
    by_name = defaultdict(list)
    for row in rows:
        by_name[row.name].append(row)

    cases: dict[str, list[_Row]] = {}
    aggregated = ""
    repetitions = 0
    for name, own in by_name.items():
        base = name.removesuffix("_mean")
        # A benchmark's own name may end so too.
        if base != name and (len(by_name.get(base, ())) > 1 or f"{base}_stddev" in by_name):
            aggregated = base
            repetitions = own[0].iterations
            if chosen := by_name.get(f"{base}_median") or by_name.get(base):
                cases[base] = chosen
        elif not (aggregated and name.startswith(f"{aggregated}_") and own[0].iterations == repetitions):
            cases[name] = own
    return cases


def _medians(rows: list[_Row]) -> list[Figure]:
    by_name = defaultdict(list)
    for row in rows:
        for figure in row.figures:
            by_name[figure.name].append(figure)

    figures = []
    for own in by_name.values():
        value = median(figure.value for figure in own)
        if value:
            figures.append(own[0]._replace(value=value, last_digit=max(figure.last_digit for figure in own)))
    return figures

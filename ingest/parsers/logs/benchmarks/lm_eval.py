"""The Markdown tables of lm-evaluation-harness."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ingest.parsers.logs.benchmarks.place import Place, Reader, is_of_another, process_of
from ingest.parsers.logs.benchmarks.results import NUMBER, Figure, Result, Results
from ingest.parsers.logs.benchmarks.stable_names import stable_name
from ingest.parsers.logs.scan import Trigger
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Better
from ingest.parsers.units import direction

MAX_LINES = 400  # of one table; so many are sure to be within reach
MAX_STRAY_LINES = 3  # in a row, of other processes' output
LINES_TO_MODEL = 6

_HEADER = Pattern(r"\| *(?:Tasks?|Groups) *\| *Version *\|.*\| *Stderr *\|$")
_MODEL_LINE = Pattern(
    r"\b([a-z][\w-]*) \((|None|\{.*?|\w+=.*?)\), (?:gen_kwargs: .*, )?limit: ([^,]+), (?:.*, )?num_fewshot: (\w+)"
)
_MODEL_ARGUMENT = Pattern(r"""(\w+)(?:=|': )'?([^,'{}]+)""")
_MODEL_NAMES = ("pretrained", "model", "model_name", "model_path")
_MODEL_SETTINGS = ("peft", "dtype", "quantization", "tensor_parallel_size", "load_in_4bit", "load_in_8bit")
_UNSET = ("", "none", "None", "False", "auto", "0")

_VALUE = Pattern(rf"-?{NUMBER}")
_SIGN = Pattern(r"\W{0,3}")  # `±`, in whatever encoding
_METRIC = Pattern(r"[A-Za-z][\w@.%/ -]*|\d{3,9}")  # RULER's are the lengths of its contexts
_NOT_A_RESULT = ("samples", "sample_len", "bypass", "alias")
_ARROWS = {"↑": Better.HIGHER, "↓": Better.LOWER}
_HIGHER = Pattern(r"exact|em|mc[12c]|chrf|pass[@_].*|exact_match")  # in releases that print no arrows
_LOWER = ("bits_per_byte", "ter")


class _Row(NamedTuple):
    task: str
    settings: tuple[tuple[str, str], ...]
    figure: Figure


class LmEvalReader(Reader):
    def __init__(self, place: Place, results: Results) -> None:
        super().__init__(place, results)
        self._settings: dict[str, str] = {}  # of the last table of tasks
        self._rows: set[_Row] = set()  # its own, some of which the table of groups repeats

    @property
    def triggers(self) -> list[Trigger]:
        return [(r"\| *Stderr *\|", self._table)]

    def _table(self, text: str) -> None:
        header = _HEADER.search(text)
        if not header or self.place.is_quoted(text[: header.start()]) or self.results.is_full:
            return
        columns = [cell.strip() for cell in header[0].split("|")[1:-1]]
        if not {"Metric", "Value"} <= set(columns):
            return

        process = process_of(text)
        rows = list(self._rows_of(columns, process))
        model = self._model_above(process)
        if columns[0] == "Groups" and not model:
            rows = [row for row in rows if row not in self._rows]
        else:
            self._settings = model | self.place.test_setting()
            self._rows = set(rows)

        by_task = defaultdict(list)
        for row in rows:
            by_task[row.task, row.settings].append(row.figure)
        for (task, settings), figures in by_task.items():
            result = Result(f"lm-eval {task}", self._settings | dict(settings), self.log.number)
            result.may_be_a_copy = not model
            if len({figure.name for figure in figures}) == len(figures):  # or else two tasks share an alias
                result.figures = figures
            self.results.add(result)

    def _model_above(self, process: str) -> dict[str, str]:
        for line in self.log.before(LINES_TO_MODEL):
            if line.endswith("|"):
                break
            match = _MODEL_LINE.search(line) if "num_fewshot: " in line else None
            if match and not is_of_another(line, process):
                return _model_settings(*match.groups(""))
        return {}

    def _rows_of(self, columns: list[str], process: str) -> Iterator[_Row]:
        group = ""
        task = ""
        task_filter = ""
        for cells in self._lines_of(len(columns), process):
            if not cells:  # a damaged row: those that go on from it have lost their task
                group = task = ""
                continue

            by_column = dict(zip(columns, cells, strict=True))
            if name := cells[0].lstrip("- "):
                is_subtask = cells[0].startswith("-")
                group = group if is_subtask else name
                task = f"{group}/{name}" if is_subtask else name
                task_filter = ""
            task_filter = by_column.get("Filter") or task_filter

            figure = _figure(by_column, cells)
            if figure and group:
                settings = {"filter": task_filter, "n_shot": by_column.get("n-shot", "")}
                yield _Row(task, tuple(item for item in settings.items() if item[1] not in _UNSET), figure)

    def _lines_of(self, width: int, process: str) -> Iterator[list[str]]:
        """Each row's cells, counted from the right, since a prefix may hold bars too. Empty for a damaged row."""
        stray = 0
        for count, line in enumerate(self.log.after(MAX_LINES), 1):
            if count == MAX_LINES and line.endswith("|"):
                self.results.cut_short(
                    f"A table was read only for {MAX_LINES:,} lines, up to line {self.log.number:,}."
                )
            if is_of_another(line, process) or "---|" in line or "--:|" in line:
                continue
            if line.startswith("##[") or "Stderr" in line or stray > MAX_STRAY_LINES:
                return

            cells = [cell.strip() for cell in line.split("|")]
            if len(cells) >= width + 2 and not cells[-1] and _SIGN.fullmatch(cells[-3]) and cells[-4]:
                stray = 0
                yield cells[-width - 1 : -1]
                continue

            stray += 1
            is_progress_bar = "%|" in line
            if "|" in line.removeprefix(process) and not is_progress_bar:
                yield []


def _figure(by_column: dict[str, str], cells: list[str]) -> Figure | None:
    name = by_column["Metric"]
    value = by_column["Value"]
    if name in _NOT_A_RESULT or not (_METRIC.fullmatch(name) and _VALUE.fullmatch(value)):
        return None
    if name.isdecimal() and value.startswith("-"):  # a length that was not tried
        return None

    arrows = [_ARROWS[cell] for cell in cells if cell in _ARROWS]
    return Figure.printed(name, value, "", arrows[0] if arrows else _better_by_name(name))


def _better_by_name(name: str) -> Better | None:
    if _HIGHER.fullmatch(name):
        return Better.HIGHER
    return Better.LOWER if name in _LOWER else direction(name, "")


def _model_settings(backend: str, listed: str, limit: str, shots: str) -> dict[str, str]:
    arguments = {match[1]: match[2].strip() for match in _MODEL_ARGUMENT.finditer(listed)}
    model = next((arguments[name] for name in _MODEL_NAMES if name in arguments), "")

    settings = {"backend": backend, "model": stable_name(model), "limit": limit.removesuffix(".0"), "n_shot": shots}
    for name in _MODEL_SETTINGS:
        settings[name] = stable_name(arguments.get(name, ""))
    return {name: value for name, value in settings.items() if value not in _UNSET}

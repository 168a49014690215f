"""The block of results that vLLM's and SGLang's serving benchmarks print, and SGLang's offline one."""

from typing import NamedTuple

from ingest.parsers.logs.benchmarks.announcements import Announcements
from ingest.parsers.logs.benchmarks.commands import REQUESTS_SENT, Tool
from ingest.parsers.logs.benchmarks.former_names import FormerNames
from ingest.parsers.logs.benchmarks.place import Place, Reader, is_of_another, process_of
from ingest.parsers.logs.benchmarks.results import COARSE_RATE, NUMBER, Figure, Result, Results
from ingest.parsers.logs.scan import Trigger
from ingest.parsers.patterns import Match, Pattern
from ingest.parsers.serving_runs import ENDLESS_DATASETS, why_unserved
from ingest.parsers.types import Better

MAX_LINES = 200  # a block has about 40, and the server's own log may be mixed in
LINES_TO_BAR = 6

_TITLE = r"=+ (Serving|Offline Throughput) Benchmark Result ="
_TITLE_LINE = Pattern(_TITLE + "+$")
_LAST_LINE = "=" * 40

# By the names in the tools' JSON. Counts describe the load, and one request decides a peak or a maximum.
_RATES = {
    "Request throughput": "request_throughput",
    "Request goodput": "request_goodput",
    "Input throughput": "input_sequence_throughput",
    "Input token throughput": "input_throughput",
    "Output token throughput": "output_throughput",
    "Total token throughput": "total_token_throughput",
    "Total Token throughput": "total_token_throughput",
    "Total throughput": "total_token_throughput",
    "Acceptance rate": "spec_decode_acceptance_rate",
    "Acceptance length": "spec_decode_acceptance_length",
    "Accept length": "accept_length",
}
_CAN_BE_ZERO = ("request_goodput", "spec_decode_acceptance_rate")  # any other zero stands for "not measured"
_LATENCY = r"(?:Mean|Median|P[\d.]{1,6}) (?:TTFT|TPOT|ITL|E2EL|E2E Latency)|Latency (?:Mean|Median|P\d{1,2})"
_SETTINGS = {
    "Backend": "backend",
    "Model": "model",
    "Dataset": "dataset_name",
    "Task": "task",
    "Resolution": "resolution",
    "Traffic request rate": "request_rate",
    "Request rate": "request_rate",
    "Request rate configured": "request_rate",
    "Max request concurrency": "max_concurrency",
    "Max reqeuest concurrency": "max_concurrency",  # as SGLang 0.4 spells it
    "Maximum request concurrency": "max_concurrency",
}
_COMMON_WORDS = ("Backend", "Model", "Dataset", "Task", "Resolution")  # a server's line may end in one too
_COUNTS = ("Successful requests", "Failed requests", "Benchmark duration", "Total generated tokens")
_LABELS = "|".join([_LATENCY, *_RATES, *_SETTINGS, *_COUNTS])
_ROW = Pattern(rf"(?:^|[^\w.-])({_LABELS})(?: \(([\w/%]+)\))?: +(\S+|not set)$")
# Those of forks and later releases, such as for audio. Their padding tells them from a server's lines.
_FURTHER_ROW = Pattern(
    r"(?:^|[^\w.-])((?:Mean|Median|P[\d.]{1,6})(?: [\w-]+)+|[A-Z][\w-]*(?: [\w-]+)* (?:[Tt]hrough|good)put)"
    r" ?\((ms|[^()]+/s)\):  +(\S+)$"
)
_BAR = Pattern(r"(?:^|[^:] |[^\w ]|\d: )100%\|[^|]*\| *\d+/(\d{1,9}) \[")  # the requests' has no title
_SECTION = Pattern(r"---([A-Z][^=]*?)-+$")
_NUMBER = Pattern(NUMBER)
_REQUESTS = Pattern(r"(\d{1,9})(?:/(\d{1,9}))?")


class _Row(NamedTuple):
    unit: str
    text: str


_Rows = dict[str, _Row]  # by their labels


class _Block(NamedTuple):
    rows: _Rows
    fault: str = ""


class _Unjudged(NamedTuple):
    result: Result
    block: _Block
    sent: int | None  # requests, by the progress bar


class ServingReader(Reader):
    def __init__(self, place: Place, results: Results, announcements: Announcements) -> None:
        super().__init__(place, results)
        self.announcements = announcements
        self._former_names = FormerNames()
        self._unjudged: list[_Unjudged] = []

    @property
    def triggers(self) -> list[Trigger]:
        return [(_TITLE.removeprefix("=+"), self._title)]

    def _title(self, text: str) -> None:
        title = _TITLE_LINE.search(text)
        if not title or self.place.is_quoted(text[: title.start()]) or self.results.is_full:
            return

        process = process_of(text)
        block = self._block(process, is_serving=title[1] == "Serving")
        rows = block.rows
        if not rows:
            return

        tool = self._serving_tool(rows, process) if title[1] == "Serving" else Tool.SGLANG_THROUGHPUT
        stated = {_SETTINGS[label]: row.text for label, row in rows.items() if label in _SETTINGS}
        figures = _figures(rows)
        result = self.announcements.take(tool, process, stated).result(self.log.number, list(figures.values()))
        if title[1] == "Serving":
            former = self._former_names.of_next_block({label: row.text for label, row in rows.items()})
            result.former_names = {figure.name: former[label] for label, figure in figures.items() if former}

        self._unjudged.append(_Unjudged(result, block, self._sent_by_bar(process)))
        self.results.add(result)

    def finish(self) -> None:
        """By now each has its command's settings."""
        refused = set()  # a block that is printed again comes without its command and its bar
        for result, block, sent in self._unjudged:
            fault = block.fault or _fault_of(block.rows, result.settings, sent)
            result.settings.pop(REQUESTS_SENT, None)
            if tuple(result.figures) in refused:
                result.is_disowned = True
            if fault and not result.is_disowned:
                if result.figures and not block.fault:
                    refused.add(tuple(result.figures))
                self.results.not_measured("serving benchmark", result.line, fault)
                result.figures = []

    def _sent_by_bar(self, process: str) -> int | None:
        for line in self.log.before(LINES_TO_BAR):
            if line.endswith(_LAST_LINE) or line.startswith("##[") or "Starting " in line or "Namespace(" in line:
                break
            if not is_of_another(line, process) and (bar := _BAR.search(line)):
                return int(bar[1])
        return None

    def _serving_tool(self, rows: _Rows, process: str) -> Tool:
        """SGLang names its backend, but so do some copies of vLLM's script."""
        tools = [Tool.VLLM_SERVING, Tool.SGLANG_SERVING]
        if "Backend" in rows or "Model" in rows:
            tools.reverse()
        return next((tool for tool in tools if self.announcements.is_awaited(tool, process)), tools[0])

    def _block(self, process: str, is_serving: bool) -> _Block:
        rows: _Rows = {}
        is_of_probes = False  # extra requests, with rows of their own
        for line in self.log.after(MAX_LINES):
            if is_of_another(line, process):
                continue
            if line.endswith(_LAST_LINE):
                return _Block(rows)
            if " Benchmark Result =" in line or line.startswith("##[") or "Namespace(" in line:
                break

            if section := _SECTION.search(line):
                is_of_probes = section[1].startswith("Probe")
            elif not is_of_probes and (match := _ROW.search(line) or (is_serving and _further_row(line))):
                label, unit, value = match.groups("")
                is_padded = f"{label}:  " in line
                if unit == "retokenized" or (label in _COMMON_WORDS and not is_padded):
                    continue
                if rows.setdefault(label, _Row(unit, value)) != (unit, value):
                    return _Block(rows, "its lines are mixed with another's")
        return _Block(rows, "its results are cut short")


def _further_row(line: str) -> Match[str] | None:
    match = _FURTHER_ROW.search(line)
    is_figure = match and (match[2] == "ms") != match[1].endswith("put") and not match[1].startswith("Peak")
    return match if is_figure else None


def _fault_of(rows: _Rows, settings: dict[str, str], sent_by_bar: int | None) -> str:
    requests = _REQUESTS.fullmatch(rows["Successful requests"].text) if "Successful requests" in rows else None
    is_without_output = _value(rows, "Total generated tokens") == 0 and _value(rows, "Output token throughput") == 0
    backend = settings.get("backend", "")
    if not requests:  # a script may have kept only some rows
        are_all_zero = rows.keys() & _RATES.keys() and not any(figure.value for figure in _figures(rows).values())
        return why_unserved(0 if are_all_zero else None, None, is_without_output, backend)

    completed = int(requests[1])
    asked = settings.get("num_prompts" if settings.get("dataset") in ENDLESS_DATASETS else REQUESTS_SENT, "")
    sent = completed
    if (failed := _value(rows, "Failed requests")) is not None:
        sent += int(failed)
    elif requests[2]:
        sent = int(requests[2])
    elif sent_by_bar:
        sent = sent_by_bar
    elif asked.isdecimal():
        sent = int(asked)
    return why_unserved(completed, sent, is_without_output, backend)


def _value(rows: _Rows, label: str) -> float | None:
    row = rows.get(label)
    return float(row.text) if row and _NUMBER.fullmatch(row.text) else None


def _figures(rows: _Rows) -> dict[str, Figure]:
    """By their labels."""
    figures = {}
    for label, row in rows.items():
        if label in _SETTINGS or label in _COUNTS or not _NUMBER.fullmatch(row.text):
            continue

        if label in _RATES:
            figure = Figure.printed(_RATES[label], row.text, row.unit, Better.HIGHER)
        elif label.endswith("put"):
            figure = Figure.printed(label.lower().replace(" ", "_"), row.text, row.unit, Better.HIGHER)
        else:
            name = label.lower().replace(" ", "_") + ("_ms" if row.unit == "ms" else "")
            figure = Figure.printed(name, row.text, row.unit, Better.LOWER)

        if figure.name == "request_throughput" and figure.value < COARSE_RATE:
            figure = _worked_out(figure, rows)
        if figure.value or figure.name in _CAN_BE_ZERO:
            figures[label] = figure
    return figures


def _worked_out(rate: Figure, rows: _Rows) -> Figure:
    completed = _value(rows, "Successful requests")
    seconds = _value(rows, "Benchmark duration")
    if completed and seconds and abs(completed / seconds - rate.value) <= rate.last_digit:
        return rate._replace(value=completed / seconds)
    return rate

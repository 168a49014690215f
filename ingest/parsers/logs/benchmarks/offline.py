"""The lines of `vllm bench throughput`, `vllm bench latency` and SGLang's `bench_one_batch`."""

from dataclasses import dataclass, field

from ingest.parsers.logs.benchmarks.announcements import Announcements, Run
from ingest.parsers.logs.benchmarks.commands import Tool
from ingest.parsers.logs.benchmarks.place import Place, Reader, is_of_another, process_of
from ingest.parsers.logs.benchmarks.results import COARSE_RATE, NUMBER, Figure, Results
from ingest.parsers.logs.causes.steps import LoggedStep
from ingest.parsers.logs.scan import Trigger
from ingest.parsers.patterns import Match, Pattern
from ingest.parsers.types import Better

LINES_OF_PERCENTILES = 12  # there are six
KEPT_PERCENTILES = ("50", "90", "99")

_THROUGHPUT = Pattern(
    rf"Throughput: ({NUMBER}) requests/s, ({NUMBER}) (?:total )?tokens/s(?:, ({NUMBER}) output tokens/s)?$"
)
_RATES = (("requests_per_second", "req/s"), ("tokens_per_second", "tok/s"), ("output_tokens_per_second", "tok/s"))
_LATENCY = Pattern(rf"Avg latency: ({NUMBER}) seconds$")
_PERCENTILE = Pattern(rf"(\d\d)% percentile latency: ({NUMBER}) seconds$")

_PHASE = Pattern(
    rf"(Prefill|Decode|Total)(?: \d+)?\. +(?:Batch size: (\d{{1,9}}), )?(median |avg )?latency: +({NUMBER}) s,"
    rf" (?:median |avg )?throughput: +({NUMBER}) token/s$"
)
_PHASE_FIGURES = {  # as in its JSON
    "Prefill": ("prefill_latency", "prefill_throughput"),
    "Decodemedian ": ("median_decode_latency", "median_decode_throughput"),
    "Decodeavg ": ("avg_decode_latency", "avg_decode_throughput"),
    "Total": ("total_latency", "overall_throughput"),
}


@dataclass(slots=True)
class _Sweep:
    """One call of `bench_one_batch`, which may try several sizes."""

    step: LoggedStep
    is_warming_up: bool = False
    run: Run | None = None
    batch_size: str = ""
    figures: list[Figure] = field(default_factory=list)


class OfflineReader(Reader):
    def __init__(self, place: Place, results: Results, announcements: Announcements) -> None:
        super().__init__(place, results)
        self.announcements = announcements
        self._sweep: _Sweep | None = None

    @property
    def triggers(self) -> list[Trigger]:
        return [
            (r" requests/s, \d", self._throughput),
            (r"Avg latency: \d", self._latency),
            (r"(Warmup|Benchmark) \.\.\.", self._stage),
            (r" s, (median |avg )?throughput: ", self._phase),
        ]

    def _own(self, pattern: Pattern[str], text: str) -> Match[str] | None:
        match = None if self.results.is_full else pattern.search(text)
        return match if match and not self.place.is_quoted(text[: match.start()]) else None

    def _add(self, tool: Tool, text: str, figures: list[Figure]) -> None:
        run = self.announcements.take(tool, process_of(text), {})
        self.results.add(run.result(self.log.number, [figure for figure in figures if figure.value]))

    def _throughput(self, text: str) -> None:
        if match := self._own(_THROUGHPUT, text):
            rates = zip(_RATES, match.groups(), strict=True)
            figures = [Figure.printed(name, value, unit, Better.HIGHER) for (name, unit), value in rates if value]
            self._add(Tool.VLLM_THROUGHPUT, text, [figure for figure in figures if figure.value >= COARSE_RATE])

    def _latency(self, text: str) -> None:
        match = self._own(_LATENCY, text)
        if not match:
            return

        process = process_of(text)
        figures = [Figure.printed("avg_latency", match[1], "s", Better.LOWER)]
        for line in self.log.after(LINES_OF_PERCENTILES):
            if is_of_another(line, process):
                continue
            if "Avg latency" in line:
                break
            if (percentile := _PERCENTILE.search(line)) and percentile[1] in KEPT_PERCENTILES:
                figures.append(Figure.printed(f"p{percentile[1]}_latency", percentile[2], "s", Better.LOWER))

        # Many programs print such a line.
        if len(figures) > 1 or self.announcements.is_awaited(Tool.VLLM_LATENCY, process):
            self._add(Tool.VLLM_LATENCY, text, figures)

    def _current_sweep(self) -> _Sweep:
        if not self._sweep or self._sweep.step is not self.place.step:
            self._sweep = _Sweep(self.place.step)
        return self._sweep

    def _stage(self, text: str) -> None:
        if text.endswith(("Warmup ...", "Benchmark ...")):
            self._sweep = _Sweep(self.place.step, is_warming_up=text.endswith("Warmup ..."))

    def _phase(self, text: str) -> None:
        match = self._own(_PHASE, text)
        sweep = self._current_sweep()
        if not match or sweep.is_warming_up:
            return

        phase, batch_size, statistic, latency, throughput = match.groups("")
        if phase == "Prefill":
            sweep.figures = []
            sweep.batch_size = ""
        elif not sweep.figures:
            return

        sweep.batch_size = batch_size or sweep.batch_size
        if names := _PHASE_FIGURES.get(phase + statistic):
            sweep.figures.append(Figure.printed(names[0], latency, "s", Better.LOWER))
            sweep.figures.append(Figure.printed(names[1], throughput, "tok/s", Better.HIGHER))
        if phase == "Total":
            self._end_batch(sweep, process_of(text))

    def _end_batch(self, sweep: _Sweep, process: str) -> None:
        sweep.run = sweep.run or self.announcements.take(Tool.SGLANG_ONE_BATCH, process, {})
        figures = [figure for figure in sweep.figures if figure.value]
        if len({figure.name for figure in figures}) == len(figures):  # or else two processes' lines were mixed
            result = sweep.run.result(self.log.number, figures)
            if sweep.batch_size:
                result.settings["batch_size"] = sweep.batch_size
            self.results.add(result)
        sweep.figures = []

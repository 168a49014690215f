"""A training's speed: the median of what it reports, once it has warmed up."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from statistics import median

from ingest.parsers.logs.benchmarks import training_lines
from ingest.parsers.logs.benchmarks.place import Place, Reader, process_of
from ingest.parsers.logs.benchmarks.results import MAX_RESULTS, Figure, Result, Results
from ingest.parsers.logs.benchmarks.training_lines import Logger, Report
from ingest.parsers.logs.causes.steps import LoggedStep
from ingest.parsers.logs.scan import Trigger
from ingest.parsers.patterns import Pattern

WARM_UP_SHARE = 0.2  # of its reports, and at least the first, which holds the compiling
MIN_REPORTS = 3  # after the warm-up; the median of fewer cannot outvote one pause for a checkpoint
MAX_REPORTS = 2000  # the last so many are kept
MAX_LAG = 2  # reports by which one rank may print later than another
MAX_PROCESSES = 256
MAX_WASTED_SHARE = 0.1  # of a report's iterations; a skipped one has no optimizer step, and so flatters

# The lists of arguments that the tools print first.
_ARGUMENTS = {
    "num_layers": ("layers", "megatron"),
    "hidden_size": ("hidden_size", "megatron"),
    "seq_length": ("seq_length", "megatron"),
    "tensor_model_parallel_size": ("tp", "megatron"),
    "pipeline_model_parallel_size": ("pp", "megatron"),
    "model_parallel_size": ("tp", "megatron"),
    "pipe_parallel_size": ("pp", "megatron"),
    "micro_batch_size": ("micro_batch_size", "megatron"),
    "global_batch_size": ("batch_size", "megatron"),
    "context_parallel_size": ("cp", "megatron"),
    "expert_model_parallel_size": ("ep", "megatron"),
    "num_experts": ("experts", "megatron"),
    "ffn_hidden_size": ("ffn_hidden_size", "megatron"),
    "params_dtype": ("dtype", "megatron"),
    "fp8": ("fp8", "megatron"),
    "fp4": ("fp4", "megatron"),
    "recompute_granularity": ("recompute", "megatron"),
    "data_parallel_size": ("dp", "megatron"),
    "train_batch_size": ("batch_size", "deepspeed"),
    "zero_optimization_stage": ("zero_stage", "deepspeed"),
}
_ARGUMENT_NAMES = f" ({'|'.join(_ARGUMENTS)}) "
_ARGUMENT = Pattern(_ARGUMENT_NAMES + r"\.* +(?:torch\.|\[)?(\w{1,20})\]?(?:\.{3}|$)")
_UNSET = ("None", "False")
_UNSET_IF_ONE = ("cp", "ep", "dp", "experts")  # so that a release that begins to list one renames no series


@dataclass(slots=True)
class _Training:
    logger: Logger
    result: Result
    step: LoggedStep
    process: str
    last: Report
    last_line: int
    reports: deque[Report] = field(default_factory=lambda: deque(maxlen=MAX_REPORTS))
    ranks: set[str] = field(default_factory=set)  # the other processes that print the same reports
    is_whole: bool = False
    fault: str = ""

    def repeats(self, report: Report) -> bool:
        """Whether a report that does not go on from the last is another rank's, rather than a new training's."""
        if report.position == self.last.position:
            return True
        has_ended = self.last.position[1] == self.last.planned
        recent = [self.reports[-back] for back in range(1, min(MAX_LAG + 1, len(self.reports)) + 1)]
        is_first = report.position == self.reports[0].position
        return any(each.position == report.position for each in recent) and not (has_ended and is_first)

    def sum_up(self) -> None:
        reports = list(self.reports)
        self.reports.clear()
        interval = self.last.position[1] - reports[-2].position[1] if len(reports) > 1 else 0
        self.is_whole = 0 < self.last.planned < self.last.position[1] + max(interval, 1)
        if self.last.batch_size:
            self.result.settings.setdefault("batch_size", self.last.batch_size)

        warm_up = max(1, int(len(reports) * WARM_UP_SHARE))
        warm = [report for before, report in pairwise(reports[warm_up - 1 :]) if _did_its_work(report, before)]
        if len(warm) < MIN_REPORTS <= len(reports) - warm_up:
            self.fault = "its iterations were skipped or gave NaN"

        steady = [report for report in warm if report.batch_size == self.last.batch_size]  # it may be ramped up
        for quantity in dict.fromkeys(quantity for report in steady for quantity in report.values):
            values = [report.values[quantity] for report in steady if report.values.get(quantity)]
            if len(values) >= MIN_REPORTS:
                self.result.figures.append(Figure(quantity.name, median(values), quantity.unit, quantity.better, 0))


def _did_its_work(report: Report, before: Report) -> bool:
    return not report.wasted or report.wasted <= (report.position[1] - before.position[1]) * MAX_WASTED_SHARE


class TrainingReader(Reader):
    def __init__(self, place: Place, results: Results) -> None:
        super().__init__(place, results)
        self._running: dict[tuple[Logger, str], _Training] = {}  # by the process too
        self._ended: list[_Training] = []
        self._arguments: dict[str, dict[str, str]] = {}  # of the next training, by its tool

    @property
    def triggers(self) -> list[Trigger]:
        return [
            (
                r"elapsed time per iteration \(|elapsed_time_per_iteration_ms=",
                partial(self._report, training_lines.megatron),
            ),
            (r"SamplesPerSec=", partial(self._report, training_lines.deepspeed)),
            (r" iter time \(s\): ", partial(self._report, training_lines.deepspeed_pipeline)),
            (r"----- arguments -----", partial(self._begins, "megatron")),
            (r"DeepSpeed info: version=", partial(self._begins, "deepspeed")),
            (_ARGUMENT_NAMES + r"[. ]", self._argument),
        ]

    def _begins(self, benchmark: str, text: str) -> None:
        process = process_of(text)
        for key, training in list(self._running.items()):
            if training.logger.benchmark == benchmark and training.process == process:
                self._end(key)
        self._arguments[benchmark] = {}

    def _argument(self, text: str) -> None:
        if self._arguments and (match := _ARGUMENT.search(text)):
            name, benchmark = _ARGUMENTS[match[1]]
            is_unset = match[2] in _UNSET or (name in _UNSET_IF_ONE and match[2] == "1")
            if benchmark in self._arguments and not is_unset:
                self._arguments[benchmark][name] = match[2]

    def _report(self, read: Callable[[str], Report | None], text: str) -> None:
        report = read(text) if len(self._ended) < MAX_RESULTS else None
        if not report or not report.values or self.place.is_quoted(text[: report.column]):
            return

        process = process_of(text)
        key = (report.logger, process)
        training = self._running.get(key)
        if training and training.step is self.place.step and training.last.planned == report.planned:
            if report.position > training.last.position:
                training.reports.append(report)
                training.last = report
                training.last_line = self.log.number
                return
            if training.repeats(report):
                return

        if training:
            self._end(key)
        if not self._is_a_rank(report, process) and len(self._running) < MAX_PROCESSES:
            self._running[key] = self._new(report, process)

    def _is_a_rank(self, report: Report, process: str) -> bool:
        """Of a training that another process reports. Ranks begin together."""
        for training in self._running.values():
            is_alike = training.logger == report.logger and training.last.planned == report.planned
            if not is_alike or training.step is not self.place.step:
                continue
            if process in training.ranks:
                return True
            begins_with_it = len(training.reports) <= MAX_LAG and training.reports[0].position == report.position
            if begins_with_it and training.reports[0].batch_size == report.batch_size:
                training.ranks.add(process)
                return True
        return False

    def _new(self, report: Report, process: str) -> _Training:
        benchmark = report.logger.benchmark
        settings = self.place.test_setting()
        if report.logger == Logger.DEEPSPEED_PIPELINE:  # DeepSpeed's timer may yet need them
            settings |= self._arguments.get(benchmark, {})
        else:
            settings |= self._arguments.pop(benchmark, {})

        result = Result(benchmark, settings, self.log.number)
        training = _Training(report.logger, result, self.place.step, process, report, self.log.number)
        training.reports.append(report)
        return training

    def _end(self, key: tuple[Logger, str]) -> None:
        training = self._running.pop(key)
        training.sum_up()
        self._ended.append(training)

    def finish(self) -> None:
        for key in list(self._running):
            self._end(key)

        trainings = _once_each(self._ended)
        last_of_step = {training.step.first: training for training in trainings}
        for training in trainings:
            # DeepSpeed does not say how far it means to go, so only what follows shows that it got there.
            may_have_crashed = training.last.planned or last_of_step[training.step.first] is training
            if may_have_crashed and not training.is_whole and self.place.has_failed(training.step):
                if training.result.figures:
                    why = "its step failed, and it is not known to have finished"
                    self.results.not_measured("training", training.result.line, why)
                training.result.figures = []
            if training.fault:
                self.results.not_measured("training", training.result.line, training.fault)
            self.results.add(training.result)


def _once_each(trainings: list[_Training]) -> list[_Training]:
    """In their order. Of loggers whose lines are mixed, the one that says most."""
    kept: list[_Training] = []
    for training in sorted(trainings, key=lambda training: training.result.line):
        previous = kept[-1] if kept else None
        if not previous or previous.logger == training.logger or previous.last_line < training.result.line:
            kept.append(training)
        elif training.logger < previous.logger:
            kept[-1] = training
    return kept

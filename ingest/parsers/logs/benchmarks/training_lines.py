"""The line on which Megatron, GPT-NeoX or DeepSpeed reports the speed of its last iterations."""

from enum import IntEnum
from typing import NamedTuple

from ingest.parsers.logs.benchmarks.results import NUMBER
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Better


class Logger(IntEnum):
    """One training may write through all three. The earlier says more."""

    MEGATRON = 1
    DEEPSPEED = 2
    DEEPSPEED_PIPELINE = 3

    @property
    def benchmark(self) -> str:
        return "megatron" if self == Logger.MEGATRON else "deepspeed"


class Quantity(NamedTuple):
    name: str
    unit: str
    better: Better


ITERATION_TIME = Quantity("iteration_time", "s", Better.LOWER)
SAMPLES = Quantity("samples_per_second", "samples/s", Better.HIGHER)
TOKENS_PER_GPU = Quantity("tokens_per_second_per_gpu", "tok/s", Better.HIGHER)
TFLOPS_PER_GPU = Quantity("tflops_per_gpu", "TFLOPS", Better.HIGHER)


class Report(NamedTuple):
    logger: Logger
    position: tuple[int, int]  # the epoch, where iterations are counted within one, and the iteration
    values: dict[Quantity, float]
    column: int  # at which it begins
    planned: int = 0  # iterations
    batch_size: str = ""
    wasted: int = 0  # of the iterations since the last report, those that were skipped or gave NaN


_FIELDS = {
    "elapsed time per iteration (ms)": (ITERATION_TIME, 1e-3),
    "elapsed time per iteration (s)": (ITERATION_TIME, 1),
    "samples per second": (SAMPLES, 1),
    "samples/sec": (SAMPLES, 1),
    "tokens per gpu per second (tgs)": (TOKENS_PER_GPU, 1),
    "Tokens per second per GPU (Tok/s/GPU)": (TOKENS_PER_GPU, 1),
    "throughput per GPU (TFLOP/s/GPU)": (TFLOPS_PER_GPU, 1),
    "tokens per GPU (tokens/s/GPU)": (TOKENS_PER_GPU, 1),
    "elapsed time per iteration ms": (ITERATION_TIME, 1e-3),
    "tokens per gpu per second tgs": (TOKENS_PER_GPU, 1),
    "TFLOPs": (TFLOPS_PER_GPU, 1),
    "approx flops per GPU": (TFLOPS_PER_GPU, 1),
}
_WASTED = ("number of skipped iterations", "number of nan iterations")
_TERAFLOPS = {"": 1, "MFLOPS": 1e-6, "GFLOPS": 1e-3, "TFLOPS": 1, "PFLOPS": 1e3}  # GPT-NeoX chooses its unit

_ITERATION = Pattern(rf"(?:samples/sec: {NUMBER} \| +)?iteration[ =] *(\d{{1,12}})/ *(\d{{1,12}}) \|")
_VALUE = Pattern(rf" *({NUMBER})(?:/{NUMBER})?([MGTP]FLOPS)? *")  # Primus adds its running average
_COUNT = Pattern(r" *\d{1,12}")
_TIMER = Pattern(
    r"(?:epoch=\d+/micro_step=\d+/global_step=|(\d{1,9})/)(\d{1,12}), "
    rf"(?:RunningAvgSamplesPerSec=[^,]+, Curr)?SamplesPerSec=({NUMBER})(,|$)"
)
_PIPELINE = Pattern(rf"steps: (\d{{1,12}}) loss: .*iter time \(s\): ({NUMBER}) samples/sec: ({NUMBER})$")


def megatron(text: str) -> Report | None:
    match = _ITERATION.search(text)
    if not match:
        return None

    values = {}
    batch_size = ""
    wasted = 0
    for field in text[match.start() :].split("|")[:-1]:  # what follows the last bar may be cut
        label, _, printed = field.strip().replace("=", ":").replace("_", " ").partition(":")  # ALCF writes a_b=1
        if label == "global batch size" and printed.strip().isdecimal():
            batch_size = printed.strip()
        elif label in _WASTED and _COUNT.fullmatch(printed):
            wasted = max(wasted, int(printed))
        elif label in _FIELDS and (value := _VALUE.fullmatch(printed)):
            quantity, factor = _FIELDS[label]
            values[quantity] = float(value[1]) * factor * _TERAFLOPS[value[2] or ""]
    return Report(Logger.MEGATRON, (0, int(match[1])), values, match.start(), int(match[2]), batch_size, wasted)


def deepspeed(text: str) -> Report | None:
    """The speed of the last step. Releases before 0.7 give only their running average."""
    match = _TIMER.search(text)
    if not match:
        return None
    return Report(Logger.DEEPSPEED, (int(match[1] or 0), int(match[2])), {SAMPLES: float(match[3])}, match.start())


def deepspeed_pipeline(text: str) -> Report | None:
    match = _PIPELINE.search(text)
    if not match:
        return None
    values = {ITERATION_TIME: float(match[2]), SAMPLES: float(match[3])}
    return Report(Logger.DEEPSPEED_PIPELINE, (0, int(match[1])), values, match.start())

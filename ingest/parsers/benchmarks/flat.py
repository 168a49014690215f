"""Training and serving tools that write one flat object of numbers."""

from collections.abc import Iterable, Mapping

from ingest.parsers.documents import Json, as_list, has_keys
from ingest.parsers.limits import is_enough
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Metric
from ingest.parsers.units import VALUE, number

# Settings and counters: they describe a run and measure nothing.
_NOT_A_RESULT = Pattern(r"^_|(?:^|[/_])(?:epoch|step|samples|learning_rate|lr|total_flos|grad_norm|tokens_seen)$")
_TRAINER_TIMES = ("train_runtime", "eval_runtime", "test_runtime", "predict_runtime")

# One of these keys says which of vLLM's benchmarks wrote a file, and one of the companions that it was vLLM.
_VLLM_BENCHMARKS = {"request_throughput": "serving", "requests_per_second": "throughput", "avg_latency": "latency"}
_VLLM_COMPANIONS = ("output_throughput", "tokens_per_second", "latencies")
_VLLM_SETTINGS = ("model_id", "request_rate", "max_concurrency")
_VLLM_SECONDS = ("avg_latency", "elapsed_time")
_VLLM_RESULT = Pattern(r"throughput$|per_second$|^(?:mean|median|p\d+)_\w+_ms$|^(?:avg_latency|elapsed_time)$")


def _results(benchmark: str, values: Iterable[tuple[str, object]]) -> list[Metric]:
    metrics = []
    for name, raw in values:
        value = number(raw)
        if value is None or _NOT_A_RESULT.search(name):
            continue
        unit = "s" if name.endswith("runtime") else ""
        metrics.append(Metric(benchmark, name, value, unit))
        if is_enough(metrics):
            break
    return metrics


def trainer_metrics(values: Mapping[str, object]) -> list[Metric]:
    return _results("trainer", values.items())


def trainer(document: Json) -> list[Metric] | None:
    """Hugging Face Trainer's *_results.json, or the last values in its trainer_state.json."""
    if not isinstance(document, dict):
        return None

    if has_keys(document, "log_history", "global_step"):
        last_values = {}
        for entry in document["log_history"]:
            last_values.update(entry.items())
        return trainer_metrics(last_values)

    is_timed = any(key in document for key in _TRAINER_TIMES)
    if is_timed and "_wandb" not in document:
        return trainer_metrics(document)
    return None


def wandb_summary(document: Json) -> list[Metric] | None:
    if not (has_keys(document, "_wandb") or has_keys(document, "_step", "_runtime")):
        return None

    # NaN is the one number that W&B writes as text.
    values = ((name, value) for name, value in document.items() if value == "NaN" or not isinstance(value, str))
    return _results("wandb", values)


def vllm(document: Json) -> list[Metric] | None:
    metrics = []
    for result in as_list(document):
        benchmark = _vllm_benchmark(result)
        if benchmark is None:
            return None
        metrics.extend(_vllm_metrics(f"vllm {benchmark}", result))
        if is_enough(metrics):
            break
    return metrics or None


def _vllm_benchmark(result: Json) -> str | None:
    if not any(has_keys(result, key) for key in _VLLM_COMPANIONS):
        return None
    for key, benchmark in _VLLM_BENCHMARKS.items():
        if key in result:
            return benchmark
    return None


def _vllm_metrics(benchmark: str, result: Json) -> list[Metric]:
    settings = {key: str(result[key]) for key in _VLLM_SETTINGS if result.get(key)}
    if result.get("completed") == 0:  # it then writes zeros for all that it did not measure
        return [Metric(benchmark, VALUE, 0, parameters=settings, unmeasured="no request completed")]

    metrics = []
    for name, raw in result.items():
        value = number(raw)
        if value is None or not _VLLM_RESULT.search(name):
            continue
        unit = "s" if name in _VLLM_SECONDS else ""
        metrics.append(Metric(benchmark, name, value, unit, parameters=settings))
        if is_enough(metrics):
            break
    return metrics

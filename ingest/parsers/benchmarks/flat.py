"""Training and serving tools that write one flat object of numbers."""

from collections.abc import Iterable, Mapping

from ingest.parsers.documents import Json, as_list, has_keys
from ingest.parsers.limits import is_enough
from ingest.parsers.patterns import Pattern
from ingest.parsers.serving_runs import ENDLESS_DATASETS, why_unserved
from ingest.parsers.types import Metric
from ingest.parsers.units import VALUE, number

MAX_STEPS_PER_SECOND = 100  # a Trainer that reports more, and no loss, has counted steps that it did not take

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
    _mark_untrained(metrics)
    return metrics


def _mark_untrained(metrics: list[Metric]) -> None:
    """Resumed at its last step, a Trainer divides all of its steps by the moment that it took to stop."""
    training = {metric.metric.removeprefix("train/"): metric for metric in metrics}
    values = {name: metric.value for name, metric in training.items()}
    is_instant = values.get("train_runtime", 1) < 1 or values.get("train_steps_per_second", 0) > MAX_STEPS_PER_SECOND
    if values.get("train_loss") != 0 or not is_instant:
        return
    for name, metric in training.items():
        if name.startswith("train_"):
            metric.unmeasured = "a loss of zero in next to no time shows that no step was trained"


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
    is_without_output = result.get("total_output_tokens") == 0 and result.get("output_throughput") == 0
    fault = why_unserved(_count(result, "completed"), _sent(result), is_without_output, str(result.get("backend")))
    if fault:
        return [Metric(benchmark, VALUE, 0, parameters=settings, unmeasured=fault)]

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


def _sent(result: Json) -> int | None:
    """How many requests, by the surest sign that the file has."""
    failed = _count(result, "failed")
    if failed is not None:
        return failed + (_count(result, "completed") or 0)
    if isinstance(result.get("errors"), list) and result["errors"]:  # one for each request, empty if it went well
        return len(result["errors"])
    may_run_out = "dataset_name" in result and result["dataset_name"] not in ENDLESS_DATASETS
    return None if may_run_out else _count(result, "num_prompts")


def _count(result: Json, key: str) -> int | None:
    value = number(result.get(key))
    return int(value) if value is not None and value.is_integer() else None

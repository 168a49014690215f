"""Training and serving tools that write one flat object of numbers."""

import re
from collections.abc import Mapping
from typing import Any

from ingest.parsers.types import Metric
from ingest.parsers.units import number

# Settings and counters: they describe a run and measure nothing.
_NOT_A_RESULT = re.compile(r"^_|(^|[/_])(epoch|step|samples|learning_rate|lr|total_flos|grad_norm|tokens_seen)$")
_SERVING_RESULT = re.compile(r"throughput$|per_second$|^(mean|median|p\d+)_\w+_ms$|^(avg_latency|elapsed_time)$")


def _results(benchmark: str, values: Mapping[str, object]) -> list[Metric]:
    return [
        Metric(benchmark, name, value, "s" if name.endswith("runtime") else "")
        for name, raw in values.items()
        if not _NOT_A_RESULT.search(name) and (value := number(raw)) is not None
    ]


def trainer_metrics(values: Mapping[str, object]) -> list[Metric]:
    return _results("trainer", values)


def trainer(document: Any) -> list[Metric] | None:
    """Hugging Face Trainer's *_results.json, or the last values in its trainer_state.json."""
    if not isinstance(document, dict):
        return None
    if "log_history" in document and "global_step" in document:
        return trainer_metrics({name: value for entry in document["log_history"] for name, value in entry.items()})
    timed = any(f"{split}_runtime" in document for split in ("train", "eval", "test", "predict"))
    return trainer_metrics(document) if timed and "_wandb" not in document else None


def wandb_summary(document: Any) -> list[Metric] | None:
    if not (isinstance(document, dict) and ("_wandb" in document or {"_step", "_runtime"} <= document.keys())):
        return None
    return _results(
        "wandb", {name: value for name, value in document.items() if value == "NaN" or not isinstance(value, str)}
    )


def vllm(document: Any) -> list[Metric] | None:
    kinds = {"request_throughput": "serving", "requests_per_second": "throughput", "avg_latency": "latency"}
    companions = ("output_throughput", "tokens_per_second", "latencies")
    metrics = []
    for result in document if isinstance(document, list) else [document]:
        if not (isinstance(result, dict) and any(key in result for key in companions)):
            return None
        if not (kind := next((kind for key, kind in kinds.items() if key in result), None)):
            return None
        settings = {key: str(result[key]) for key in ("model_id", "request_rate", "max_concurrency") if result.get(key)}
        for name, raw in result.items():
            if _SERVING_RESULT.search(name) and (value := number(raw)) is not None:
                unit = "s" if name in ("avg_latency", "elapsed_time") else ""
                metrics.append(Metric(f"vllm {kind}", name, value, unit, parameters=settings))
    return metrics or None

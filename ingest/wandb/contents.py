"""What a run holds: its experiment, its summary and its curves. W&B's JSON in, plain values out."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ingest.config import matches
from ingest.models.training import Curve
from ingest.parsers.benchmarks.flat import wandb_summary
from ingest.parsers.patterns import Pattern
from ingest.parsers.units import direction, number
from ingest.results.launches import clean
from ingest.wandb.config import Wandb

MAX_DEPTH = 5
MAX_KEYS = 5000  # that are looked at
MAX_SETTINGS = 400
MAX_SUMMARIES = 40  # of one run; each becomes a series
MAX_CURVES = 6
MAX_POINTS = 100  # of a stored curve
LARGEST = 1e100  # anything larger has diverged, and its square could overflow
USUAL_GAPS = 3  # a curve that has come back from NaN this often may do so again
UNNAMED = "training"

# By the last part of a key in the config. The first of the names that a run has leads its experiment's.
_NAME_KEYS = ("exp_name", "experiment_name", "experiment", "algo", "algorithm")
_SUBJECT_KEYS = (
    *("model_name", "model_name_or_path", "_name_or_path", "model"),
    *("reward_model", "env_id", "task", "dataset_name", "dataset"),
)
_SEED_KEY = Pattern(r"(?i)(?:^|[._/])seed$")
# These differ between the seeds of one experiment, or hold a secret.
_INCIDENTAL_KEY = Pattern(
    r"(?i)(?:^|[._/])(?:seeds?|rank|port|pid|host|hostname|node|device|id|uuid|name|dir|path|file|time|timestamp|date"
    r"|token|key|secret|password|user|sha|commit|branch|version|process_index|run_number|attempt)$|slurm"
)
_WORD = Pattern(r"[A-Za-z][A-Za-z_-]{0,29}")  # a choice among a few, unlike a path or an id
_OF_ONE_RUN = Pattern(r"(?i)[-_. ]*(?:seed[-_= ]?\d+|\d{4}-\d\d-\d\d(?:[-_T ]\d\d(?:[-:]\d\d){1,2})?|\d{8,})")
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")  # as W&B writes them
_BOOKKEEPING = Pattern(r"(?i)(?:^|[./])_|^(?:system|gradients|parameters)[./]|(?:^|[./_])(?:steps?|episodes?|seed)$")


class Identity(NamedTuple):
    experiment: str
    seed: str  # empty if the config has none
    settings: dict[str, str]  # in which the seeds of one experiment agree


def document_of(value: object) -> dict[str, Any]:
    """Raises ValueError if it is no object."""
    try:
        found = json.loads(value, strict=False) if isinstance(value, str) and value else value or {}
    except RecursionError:
        raise ValueError("nested too deeply") from None
    if not isinstance(found, dict | None):
        raise ValueError("not an object")
    return found or {}


def _leaves(document: Mapping[str, Any], prefix: str = "", depth: int = 1) -> Iterator[tuple[str, object]]:
    for key, value in document.items():
        if not isinstance(value, dict):
            yield prefix + key, value
        elif depth < MAX_DEPTH and "_type" not in value:  # which marks a histogram, a table or an image
            yield from _leaves(value, f"{prefix}{key}.", depth + 1)


def _flat(document: Mapping[str, Any]) -> dict[str, object]:
    return dict(sorted(islice(_leaves(document), MAX_KEYS), key=lambda leaf: leaf[0]))


def _is_named(patterns: tuple[str, ...], key: str) -> bool:
    return bool(patterns) and (matches(patterns, key) or matches(patterns, key.rpartition(".")[2]))


def identity_of(config: Mapping[str, Any], job_type: str, chosen: Wandb) -> Identity:
    unwrapped = {}
    for key, entry in config.items():
        if key != "_wandb":
            unwrapped[key] = entry["value"] if isinstance(entry, dict) and "value" in entry else entry
    values = {key: value for key, value in _flat(unwrapped).items() if isinstance(value, str | int | float)}

    seeds = dict.fromkeys(str(value) for key, value in values.items() if _SEED_KEY.search(key))
    kept = {key: value for key, value in values.items() if not _is_named(chosen.ignored_keys, key)}
    settings = [(clean(key), clean(str(value))) for key, value in kept.items() if _is_setting(key, value)]
    experiment = _experiment(kept, job_type, chosen.experiment_keys)
    return Identity(clean(experiment), clean(", ".join(seeds)), dict(settings[:MAX_SETTINGS]))


def _is_setting(key: str, value: object) -> bool:
    if isinstance(value, str) and not _WORD.fullmatch(value):
        return False
    return not _INCIDENTAL_KEY.search(key)


def _experiment(values: Mapping[str, object], job_type: str, chosen_keys: Sequence[str]) -> str:
    if chosen_keys:
        parts = [str(value) for wanted in chosen_keys for key, value in values.items() if _is_named((wanted,), key)]
    else:
        texts = {key.rpartition(".")[2]: value for key, value in values.items() if isinstance(value, str)}
        names = [texts.get(key, "") for key in _NAME_KEYS]
        name = next(filter(None, [*names, _folder(texts.get("output_dir", "")), job_type]), "")
        subjects = [texts.get(key, "") for key in _SUBJECT_KEYS]
        parts = [_OF_ONE_RUN.sub("", part) for part in (name, *subjects) if not part.startswith("/")]

    first, *rest = list(dict.fromkeys(filter(None, parts))) or [UNNAMED]
    return f"{first} ({', '.join(rest)})" if rest else first


def _folder(output_dir: str) -> str:
    """Hugging Face's Trainer has no other name for an experiment. One with a digit may be of this run alone."""
    name = _OF_ONE_RUN.sub("", output_dir.rstrip("/").rpartition("/")[2])
    return "" if any(map(str.isdigit, name)) else name


def _value(raw: object) -> float | None:
    """None if it is no number. Whatever has diverged is NaN."""
    value = None if isinstance(raw, str) and raw not in _NOT_FINITE else number(raw)
    if value is None:
        return None
    return value if abs(value) < LARGEST else math.nan


def curve_keys(summary: Mapping[str, Any], chosen: Wandb) -> list[str]:
    """A summary has every key that was logged, though `define_metric` may have made it an object."""
    logged = {key for key, raw in _flat(summary).items() if _value(raw) is not None}
    logged |= {key.rpartition(".")[0] for key in logged if key.endswith((".min", ".max", ".mean", ".last"))}
    measured = sorted(key for key in logged if not key.startswith("_"))
    keys = [key for pattern in chosen.curves for key in measured if matches((pattern,), key)]
    return list(dict.fromkeys(keys))[:MAX_CURVES]


def summary_of(summary: Mapping[str, Any], curves: Sequence[str]) -> dict[str, float | None]:
    """If there are too many, the curves' go first, and then those that can get worse."""
    numbers = {key: _value(raw) for key, raw in _flat(summary).items() if not _BOOKKEEPING.search(key)}
    metrics = wandb_summary({"_wandb": {}} | numbers) or []
    metrics.sort(key=lambda each: (each.metric not in curves, direction(each.metric, each.unit) is None, each.metric))
    return {clean(each.metric): None if math.isnan(each.value) else each.value for each in metrics[:MAX_SUMMARIES]}


def finals_of(summary: Mapping[str, Any], key: str) -> list[object]:
    """What the summary says of a curve, which `define_metric` may have made several numbers."""
    names = {key, *(f"{key}.{name}" for name in ("min", "max", "mean", "last"))}
    return [raw for name, raw in _flat(summary).items() if name in names]


def _has_diverged(raw: object) -> bool:
    value = _value(raw)
    return value is not None and math.isnan(value)


def curve_of(rows: Sequence[Mapping[str, Any]], key: str, finals: Sequence[object] = ()) -> Curve | None:
    """The samples may miss the last steps, so `finals` count too."""
    by_step = {}
    for row in rows:
        step = _value(row.get("_step"))
        if step is not None and _value(row.get(key)) is not None and math.isfinite(step):
            by_step[step] = row[key]
    is_final_nan = any(map(_has_diverged, finals))
    if not (by_step or is_final_nan):
        return None

    steps = np.array(sorted(by_step))
    logged = [by_step[step] for step in steps]
    values = np.array([_value(raw) for raw in logged], dtype=float)
    is_finite = np.isfinite(values)

    # A stray NaN, as from an empty batch, is only a gap.
    last_tenth = is_finite[-max(1, len(steps) // 10) :]
    stays_nan = bool(by_step) and not is_finite[-1] and last_tenth.mean() <= 0.5
    gaps = np.sum(~is_finite[:-1] & is_finite[1:])
    diverged = [number(raw) or 0 for raw in (*logged, *finals) if _has_diverged(raw)]
    return Curve(
        steps=_thinned(steps[is_finite]),
        values=_thinned(values[is_finite]),
        ends_in_nan=bool(stays_nan or (is_final_nan and gaps < USUAL_GAPS)),
        overflowed=bool(diverged) and not math.isnan(diverged[-1]),
        has_late_nan=is_final_nan or not last_tenth.all(),
        last_step=max(by_step, default=None),
    )


def _thinned(values: np.ndarray) -> list[float]:
    """The means of neighbours, so that no sample is thrown away."""
    if not len(values):
        return []
    parts = min(len(values), MAX_POINTS)
    edges = np.linspace(0, len(values), parts + 1).astype(int)
    means = np.add.reduceat(values, edges[:-1]) / np.diff(edges)
    return [float(f"{mean:.7g}") for mean in means]

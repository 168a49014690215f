"""One experiment against its baseline: a verdict and a plot for each curve."""

from collections.abc import Sequence

import numpy as np

from dashboards.benchmarks.series import better_of, settings_of
from dashboards.training.movement import GRID_POINTS, Movement, Shift, movement, on_grid
from dashboards.training.shapes import Band, JudgedCurve, JudgedExperiment, Outcome, Plot
from ingest.models import Series, TrainingRun
from ingest.models.training import Curve
from ingest.parsers.types import Better
from ingest.wandb.contents import MAX_CURVES
from ingest.wandb.experiments import Experiment, differing, metric_of

MAX_DRAWN_SEEDS = 6
MAX_OTHER_SETTINGS = 10


def keys_of(experiment: Experiment, baseline: Sequence[TrainingRun]) -> list[str]:
    """The baseline's too, since a curve that is no longer logged has not held steady."""
    keys = {key for run in (*experiment.runs, *baseline) for key in run.curves}
    return sorted(keys)[: 2 * MAX_CURVES]


def judge(experiment: Experiment, baseline: Sequence[TrainingRun], path: str, comparisons: int) -> JudgedExperiment:
    keys = keys_of(experiment, baseline)
    reason = _hindrance(experiment, baseline, keys)
    if reason:
        outcome = Outcome.TRAINING if experiment.is_going else Outcome.UNCLEAR
        curves = [JudgedCurve(key, outcome, Movement(Shift.UNCLEAR, reason)) for key in keys]
    else:
        curves = [_judged_curve(experiment, baseline, path, key, comparisons) for key in keys]

    return JudgedExperiment(
        name=experiment.title,
        seeds=len(experiment.results),
        baseline_seeds=len(baseline),
        baseline_commits=list(dict.fromkeys(run.sha for run in baseline if run.sha)),
        baseline_at=baseline[0].at if baseline else None,
        other_settings=_other_settings(experiment.runs[0], baseline[0]) if baseline else [],
        curves=curves,
        reason=reason,
    )


def _hindrance(experiment: Experiment, baseline: Sequence[TrainingRun], keys: Sequence[str]) -> str:
    if experiment.is_going:
        return "not all of its runs have finished"
    if not experiment.results:
        return "none of its runs gave a result"
    if not keys:
        return "it logs none of the curves that the settings choose"
    if not baseline:
        return "the default branch has no earlier finished run of this experiment"
    return ""


def _other_settings(own: TrainingRun, base: TrainingRun) -> list[str]:
    keys = differing([own.settings, base.settings])[:MAX_OTHER_SETTINGS]
    return [f"{key.rpartition('.')[2]} {base.settings[key]} → {own.settings[key]}" for key in keys]


def _curves(runs: Sequence[TrainingRun], key: str) -> list[Curve]:
    return [run.curves[key] for run in runs if key in run.curves]


def _judged_curve(
    experiment: Experiment, baseline: Sequence[TrainingRun], path: str, key: str, comparisons: int
) -> JudgedCurve:
    # [[benchmarks]] speaks of a curve by the name of its summary's series.
    metric = metric_of(experiment, path, key, 0)
    series = Series(benchmark=metric.benchmark, metric=key, parameters=metric.parameters, better=metric.better or "")

    min_change = settings_of(series).min_change_percent / 100
    moved = movement(_curves(experiment.results, key), _curves(baseline, key), comparisons, min_change)
    return JudgedCurve(key, _outcome(moved.shift, better_of(series)), moved)


def _outcome(shift: Shift, better: str) -> Outcome:
    if shift == Shift.NAN:
        return Outcome.WORSE
    if shift == Shift.STEADY:
        return Outcome.STEADY
    if shift == Shift.UNCLEAR:
        return Outcome.UNCLEAR
    if not better:
        return Outcome.CHANGED
    went = Better.HIGHER if shift == Shift.ROSE else Better.LOWER
    return Outcome.BETTER if went == better else Outcome.WORSE


def plot(experiment: Experiment, baseline: Sequence[TrainingRun], key: str) -> Plot:
    drawn = [run for run in experiment.runs if (run.is_result or run.is_going) and key in run.curves]
    seeds = {_label(run): run.curves[key] for run in drawn[:MAX_DRAWN_SEEDS]}
    return Plot(experiment.title, key, seeds, _band([curve for curve in _curves(baseline, key) if curve.steps]))


def _label(run: TrainingRun) -> str:
    label = f"Seed {run.seed}" if run.seed else f"Run {run.name}"
    return f"{label}, so far" if run.is_going else label


def _band(curves: Sequence[Curve]) -> Band:
    if not curves:
        return Band()
    first = max(curve.steps[0] for curve in curves)
    last = min(curve.steps[-1] for curve in curves)
    if first > last:
        return Band()

    steps = np.linspace(first, last, min(GRID_POINTS, max(len(curve.steps) for curve in curves)))
    values = on_grid(curves, steps)
    return Band(
        steps=_rounded(steps),
        low=_rounded(values.min(axis=0)),
        mean=_rounded(values.mean(axis=0)),
        high=_rounded(values.max(axis=0)),
    )


def _rounded(values: np.ndarray) -> list[float]:
    return [float(f"{value:.6g}") for value in values]
